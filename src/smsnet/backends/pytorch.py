"""Any model on PyTorch, in batches: CPU, CUDA or MPS."""

import threading
from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np
import torch

from smsnet.core.errors import InputError
from smsnet.models.model_file import ModelFile
from smsnet.nn import load_network
from smsnet.nn.decoding import decode_heatmaps, normalise

_TURNS = {"mps": threading.Lock()}
"""PyTorch's MPS backend has one command queue for the whole process, which two threads at once corrupt."""


def best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


class TorchBackend:
    def __init__(self, model: ModelFile, device: str | None = None, threads: int | None = None) -> None:
        self.spec, self.input_sizes = model.spec, [model.spec.input_size]
        network = load_network(model)
        try:
            self._device = torch.device(device or best_device())
            self._turn = _TURNS.get(self._device.type) or nullcontext()
            with self._turn:
                self._network = network.to(self._device)
        except (RuntimeError, AssertionError, ImportError) as error:
            raise InputError(f"PyTorch cannot use the device {device!r}: {str(error).splitlines()[0]}") from None
        if threads:
            torch.set_num_threads(threads)
        self._batch_size = 4 if self._device.type == "cpu" else 64

    @torch.inference_mode()
    def maps(self, images: np.ndarray) -> np.ndarray:
        with self._turn:
            return torch.cat([self._forward(batch).cpu() for batch in self._batches(images)]).numpy()

    @torch.inference_mode()
    def joints(self, crops: np.ndarray, mirror: Sequence[int] | None = None) -> np.ndarray:
        with self._turn:
            return torch.cat([self._joints(batch, mirror).cpu() for batch in self._batches(crops)]).numpy()

    def _joints(self, batch: torch.Tensor, mirror: Sequence[int] | None) -> torch.Tensor:
        logits = self._forward(batch)
        if mirror is not None:
            logits = (logits + self._forward(batch.flip(3)).flip(3)[:, list(mirror)]) / 2
        return decode_heatmaps(logits)

    def _batches(self, images: np.ndarray) -> list[torch.Tensor]:
        pixels = torch.tensor(np.ascontiguousarray(images), device=self._device)
        return [normalise(batch, self.spec) for batch in pixels.split(self._batch_size)]

    def _forward(self, batch: torch.Tensor) -> torch.Tensor:
        output = self._network(batch)
        return output[-1] if self.spec.kind == "pose" else output
