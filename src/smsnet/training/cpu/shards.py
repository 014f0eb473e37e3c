"""A batch split into shards of eight samples, each of which one core takes forwards and backwards."""

from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import numpy as np
import torch
from torch import Tensor

from smsnet.core.geometry import Size
from smsnet.nn.decoding import normalise
from smsnet.training.cpu.network import plan_blocks
from smsnet.training.cpu.sweeps import SAMPLES
from smsnet.training.cpu.tape import Tape, play
from smsnet.training.initial_model import InitialModel
from smsnet.training.losses import Objective
from smsnet.training.optimiser import Optimiser


class ShardedBackward:
    """Each shard is normalised by its own statistics, as on several GPUs. The number of threads changes no result."""

    def __init__(
        self, start: InitialModel, objective: Objective, optimiser: Optimiser, batch_size: int, threads: int
    ) -> None:
        self._objective, self._optimiser = objective, optimiser
        self._gradients = torch.zeros(batch_size // SAMPLES, len(optimiser.gradient))
        threads = min(threads, len(self._gradients))
        self._idle: SimpleQueue[_Worker] = SimpleQueue()
        for _ in range(threads):
            self._idle.put(_Worker(start, optimiser))
        self._pool = ThreadPoolExecutor(threads, initializer=_start_thread)
        # PyTorch's own threads would spin between their jobs, on the cores that the shards need.
        torch.set_num_threads(1)

    def __call__(self, pixels: Tensor, targets: Tensor) -> Tensor:
        shards = range(len(self._gradients)), pixels.split(SAMPLES), targets.split(SAMPLES)
        losses = list(self._pool.map(self._run_shard, *shards))
        torch.mean(self._gradients, 0, out=self._optimiser.gradient)
        return torch.stack(losses).mean()

    def close(self) -> None:
        self._pool.shutdown()

    def _run_shard(self, index: int, pixels: Tensor, targets: Tensor) -> Tensor:
        worker = self._idle.get()
        try:
            loss = worker.run(pixels, targets, self._objective, updates_statistics=index == 0)
            self._gradients[index] = worker.gradient
            return loss
        finally:
            self._idle.put(worker)


def _start_thread() -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)


class _Worker:
    """The memory and the tape for one shard at a time."""

    def __init__(self, start: InitialModel, optimiser: Optimiser) -> None:
        self._spec, self.gradient = start.spec, torch.zeros_like(optimiser.gradient)
        self._images = torch.empty(SAMPLES, *start.spec.input_size, 3).permute(0, 3, 1, 2)
        self._tape = Tape(optimiser.views(self.gradient))
        outputs = plan_blocks(self._tape, start.network, start.spec.blocks, self._images)
        self._trained = [output.needs_gradient for output in outputs]
        self._maps = [_as_maps(output.values, output.size) for output in outputs]
        self._slopes = list(map(_as_maps, self._tape.turn_back(outputs), (output.size for output in outputs)))

    def run(self, pixels: Tensor, targets: Tensor, objective: Objective, updates_statistics: bool) -> Tensor:
        self._images.copy_(normalise(pixels, self._spec))
        play(self._tape.forward)
        if updates_statistics:
            play(self._tape.statistics)
        outputs = [maps.contiguous().requires_grad_(on) for maps, on in zip(self._maps, self._trained, strict=True)]
        loss = objective(outputs, targets)
        loss.backward()
        for output, slopes in zip(outputs, self._slopes, strict=True):
            if output.grad is not None:
                slopes.copy_(output.grad)
        play(self._tape.backward)
        return loss.detach()


def _as_maps(planes: np.ndarray, size: Size) -> Tensor:
    """An (N, C, h, w) view."""
    return torch.from_numpy(planes).view(-1, *size, SAMPLES).permute(3, 0, 1, 2)
