"""A network's traced blocks, planned on planes with the module's own parameters."""

from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from torch import Tensor, nn

from smsnet.nn.blocks import ConvNorm, Ghost, MultiDilation, ShuffleGated
from smsnet.training.cpu import layers
from smsnet.training.cpu.layers import Raw
from smsnet.training.cpu.sweeps import NONE, RELU, RELU6, SAMPLES, SIGMOID, SILU
from smsnet.training.cpu.tape import Planes, Tape

Block = dict[str, Any]
_ACTIVATIONS = {"none": NONE, "relu": RELU, "relu6": RELU6, "silu": SILU}


def plan_blocks(tape: Tape, network: nn.Module, blocks: Sequence[Block], images: Tensor) -> list[Planes]:
    """Put the network on the tape and return its outputs. Each play reads the eight normalised `images` afresh."""
    readers = Counter(place for block in blocks for place in block["inputs"])
    results: list[Any] = []
    outputs = []
    for place, block in enumerate(blocks):
        kind, inputs = block["kind"], [results[index] for index in block["inputs"]]
        module: Any = network.get_submodule(block["name"]) if "name" in block else None
        # A block that only the next one reads can leave part of its work to that one.
        following = blocks[place + 1] if place + 1 < len(blocks) else {"inputs": []}
        only_reader = following if readers[place] == 1 and place in following["inputs"][-1:] else {}
        result: Any = None
        if kind == "input":
            result = images
        elif kind == "conv":
            norm = network.get_submodule(block["norm"]) if "norm" in block else None
            result = _conv(tape, inputs[0], module, norm, _ACTIVATIONS[block["activation"]])
            if only_reader.get("groups", 1) == 1:
                result = layers.normalised(tape, result)
        elif kind == "squeeze_excite":
            result = _weighted(
                tape, inputs[0], module.conv_reduce, module.conv_expand, _ACTIVATIONS[block["activation"]]
            )
        elif kind == "shuffle_gated":
            result = _shuffle_gated(tape, inputs[0], module, block["gate_factor"])
        elif kind == "multi_dilation":
            result = _multi_dilation(tape, inputs[0], module)
        elif kind == "max_pool":
            result = layers.max_pooled(tape, inputs[0])
        elif kind == "add":
            how = "same" if inputs[0].size == inputs[1].size else blocks[place - 1]["kind"]
            result = layers.resampled(tape, inputs[1], how, plus=inputs[0])
        elif kind == "output":
            outputs.append(inputs[0])
        else:
            result = inputs[0] if only_reader.get("kind") == "add" else layers.resampled(tape, inputs[0], kind)
        results.append(result)
    return outputs


def _conv(tape: Tape, x: Any, conv: nn.Conv2d, norm: nn.Module | None, activation: int) -> Raw | Planes:
    if conv.groups > 1:
        return layers.depthwise(tape, x, [conv], [norm], activation)
    return layers.pointwise(tape, _patches(tape, x, conv) if isinstance(x, Tensor) else x, conv, norm, activation)


def _patches(tape: Tape, images: Tensor, stem: nn.Conv2d) -> Planes:
    """A plane for each colour and tap, which makes the first convolution a 1x1."""
    (height, width), side, stride = images.shape[2:], stem.kernel_size[0], stem.stride[0]
    padded = np.zeros((3, height + side - 1, width + side - 1, SAMPLES), np.float32)
    tape.add(np.copyto, padded[:, side // 2 :, side // 2 :][:, :height, :width], images.permute(1, 2, 3, 0).numpy())
    patches = tape.new(3 * side * side, (height // stride, width // stride))
    taps = patches.values.reshape(3, side, side, *patches.size, SAMPLES)
    for y, x in product(range(side), repeat=2):
        tape.add(np.copyto, taps[:, y, x], padded[:, y : y + height : stride, x : x + width : stride])
    return patches


def _pointwise(tape: Tape, x: Planes, unit: Any) -> Raw:
    return layers.pointwise(tape, x, unit.conv, unit.norm, RELU if unit.relu else NONE)


def _depthwise(tape: Tape, x: Raw | Planes, unit: ConvNorm, out: Planes | None = None) -> Planes:
    return layers.depthwise(tape, x, [unit.conv], [unit.norm], RELU if unit.relu else NONE, out)


def _weighted(tape: Tape, x: Planes, reduce: Any, expand: Any, activation: int, out: Planes | None = None) -> Planes:
    """Squeeze-and-excitation, which the paper calls spatial weighting, of a depthwise convolution's output."""
    assert x.means is not None
    squeezed = layers.normalised(tape, layers.pointwise(tape, x.means, reduce, None, activation))
    return layers.scaled(tape, x, layers.normalised(tape, layers.pointwise(tape, squeezed, expand, None, SIGMOID)), out)


def _ghost(tape: Tape, x: Planes, ghost: Ghost) -> Planes:
    narrow, across, down = list[Any](ghost.attention)
    attention = _depthwise(tape, _pointwise(tape, layers.resampled(tape, x, "average_pool"), narrow), across)
    attention = layers.depthwise(tape, attention, [down.conv], [down.norm], SIGMOID)
    both, half = tape.new(len(attention), x.size), len(attention) // 2
    primary = layers.normalised(tape, _pointwise(tape, x, ghost.primary), out=both[:half])
    _depthwise(tape, primary, ghost.cheap, out=both[half:])
    return layers.attended(tape, both, attention)


def _shuffle_gated(tape: Tape, x: Planes, block: ShuffleGated, gate_factor: float) -> Planes:
    y, half = tape.new(len(x), x.size), len(x) // 2
    first = _depthwise(tape, _ghost(tape, x[half:], block.ghost), block.depthwise1)
    second = _depthwise(tape, _pointwise(tape, first, block.pointwise), block.depthwise2)
    made = y[1::2]
    for branch, weighting in zip(
        (first, second, _depthwise(tape, second, block.depthwise3)), block.weighting, strict=True
    ):
        _weighted(tape, branch, weighting.reduce, weighting.expand, RELU, out=made[: len(branch)])
        made = made[len(branch) :]
    layers.scaled(tape, x[:half], layers.gate_factors(tape, block.gate, half, gate_factor), out=y[::2])
    return y


def _multi_dilation(tape: Tape, x: Planes, block: MultiDilation) -> Planes:
    y, half = tape.new(len(x), x.size), len(x) // 2
    convs, norms = zip(*((unit.conv, unit.norm) for unit in block.dilated), strict=True)
    summed = layers.depthwise(tape, _ghost(tape, x[half:], block.ghost), convs, norms, NONE)
    _weighted(tape, summed, block.weighting.reduce, block.weighting.expand, RELU, out=y[1::2])
    layers.scaled(tape, x[:half], layers.gate_factors(tape, None, half), out=y[::2])
    return y


def has_kernels(network: nn.Module, blocks: Sequence[Block]) -> bool:
    """Whether `plan_blocks` can run these. The kernels check nothing, so this must pass first."""

    def is_supported(block: Block) -> bool:
        if block["kind"] == "squeeze_excite":
            return blocks[block["inputs"][0]].get("groups", 1) > 1
        if block["kind"] != "conv":
            return True
        conv: Any = network.get_submodule(block["name"])
        if (conv.bias is None) != ("norm" in block) or block["kernel"][0] != block["kernel"][1]:
            return False
        side, stride, reads_images = block["kernel"][0], block["stride"], block["inputs"] == [0]
        if conv.groups == 1:
            return side % 2 == 1 if reads_images else side == stride == 1
        is_depthwise = conv.groups == conv.in_channels == conv.out_channels
        return is_depthwise and "norm" in block and not reads_images and side in (3, 5) and stride <= 2

    return bool(blocks) and all(map(is_supported, blocks))
