"""A batch's loss and gradient, by the fastest means that the device has."""

from collections.abc import Callable
from contextlib import ExitStack, closing

import torch
from torch import Tensor

from smsnet.nn.blocks import MultiDilation, ShuffleGated
from smsnet.nn.decoding import normalise
from smsnet.nn.pose import DeepExtractor, FeatureExtractor
from smsnet.training.cpu.sweeps import SAMPLES
from smsnet.training.initial_model import InitialModel
from smsnet.training.losses import Objective, objective_of
from smsnet.training.machine import Machine
from smsnet.training.optimiser import Optimiser
from smsnet.training.recipes import Recipe

Backward = Callable[[Tensor, Tensor], Tensor]
"""From a batch's pixels and targets to its loss, leaving the gradient in the optimiser."""


def choose_backward(
    start: InitialModel, recipe: Recipe, optimiser: Optimiser, batch_size: int, machine: Machine, resources: ExitStack
) -> Backward:
    """`resources` ends any threads that it starts."""
    objective, device = objective_of(recipe), optimiser.gradient.device
    if device.type == "cuda":
        torch.backends.cudnn.benchmark = True
    if machine.compile:
        _compile_blocks(start.network)
    elif device.type == "cpu" and start.spec.blocks and batch_size % SAMPLES == 0:
        from smsnet.training.cpu.network import has_kernels
        from smsnet.training.cpu.shards import ShardedBackward

        if has_kernels(start.network, start.spec.blocks):
            sharded = ShardedBackward(start, objective, optimiser, batch_size, torch.get_num_threads())
            return resources.enter_context(closing(sharded))
    return autograd_backward(start, objective, optimiser)


def autograd_backward(start: InitialModel, objective: Objective, optimiser: Optimiser) -> Backward:
    """Plain PyTorch: any network on any device. CUDA computes in bfloat16 where the card has it."""
    device = optimiser.gradient.device
    in_bfloat16 = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)

    def from_images(images: Tensor, targets: Tensor) -> Tensor:
        optimiser.gradient.zero_()
        with torch.autocast("cuda", torch.bfloat16, enabled=in_bfloat16, cache_enabled=False):
            outputs = start.network(images)
        loss = objective(outputs if isinstance(outputs, list) else [outputs], targets)
        loss.backward()
        return loss.detach()

    run = _CudaGraph(from_images, start.network) if device.type == "cuda" and start.spec.blocks else from_images

    def backward(pixels: Tensor, targets: Tensor) -> Tensor:
        pixels, targets = (part.to(device, non_blocking=device.type == "cuda") for part in (pixels, targets))
        return run(normalise(pixels, start.spec), targets)

    return backward


def _compile_blocks(network: torch.nn.Module) -> None:
    """Block by block: all stacks then share a few small graphs, where one whole stack takes minutes to compile."""
    # The name that every supported PyTorch knows.
    torch._dynamo.config.cache_size_limit = 64
    for module in network.modules():
        if isinstance(module, ShuffleGated | MultiDilation | FeatureExtractor | DeepExtractor):
            module.compile(dynamic=False)


class _CudaGraph:
    """Records the first call and replays it after that. Launching thousands of tiny kernels would starve the GPU."""

    def __init__(self, function: Backward, network: torch.nn.Module) -> None:
        self._function, self._network = function, network
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, images: Tensor, targets: Tensor) -> Tensor:
        if self._graph is None:
            self._inputs = images.clone(), targets.clone()
            self._warm_up()
            self._graph = torch.cuda.CUDAGraph()
            # The loader's thread pins memory meanwhile, which the default mode would take for a fault.
            with torch.cuda.graph(self._graph, capture_error_mode="thread_local"):
                self._loss = self._function(*self._inputs)
        self._inputs[0].copy_(images)
        self._inputs[1].copy_(targets)
        self._graph.replay()
        return self._loss.clone()

    def _warm_up(self) -> None:
        statistics = [(buffer, buffer.clone()) for buffer in self._network.buffers()]
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(3):
                self._function(*self._inputs)
        torch.cuda.current_stream().wait_stream(side)
        for buffer, before in statistics:
            buffer.copy_(before)
