"""From a model file's list of blocks to a plan for one input size."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from smsnet.backends.fused import steps
from smsnet.backends.fused.kernels import activations
from smsnet.backends.fused.layout import Needs, Tensor, require
from smsnet.backends.fused.operations import Operations
from smsnet.backends.fused.paper_blocks import PaperBlock
from smsnet.backends.fused.weights import Layer, Weights
from smsnet.core.geometry import Size
from smsnet.models.model_file import ModelSpec

Block = dict[str, Any]
MOST_VALUES = 2**29
"""The most that one kind of memory may hold, which keeps every address within an int32."""
_ACTIVATIONS = {
    "none": activations.NONE,
    "relu": activations.RELU,
    "relu6": activations.RELU6,
    "silu": activations.SILU,
}


@dataclass(frozen=True)
class Output:
    """One of the network's outputs. Steps up to `trunk_end` are needed by later ones too; the rest are its own."""

    trunk_end: int
    end: int
    map_count: int
    size: Size


@dataclass(frozen=True)
class Plan:
    steps: list[steps.Step]
    tables: np.ndarray
    weights: np.ndarray
    needs: Needs
    outputs: list[Output]
    transposed: bool


def make_plan(spec: ModelSpec, weights: Weights, size: Size, *, fixed_point: bool) -> Plan:
    """Raises NoKernelError if the engine cannot run these blocks."""
    planner = _Planner(spec, Operations(weights, fixed_point=fixed_point), size[::-1] if weights.transposed else size)
    for index in range(len(spec.blocks)):
        planner.plan(index)
    layout = planner.operations.layout
    require(planner.outputs, "a network that could not be traced")
    require(max(layout.needs()) < MOST_VALUES, "a network this large")
    return Plan(layout.steps, layout.tables(), weights.array(), layout.needs(), planner.outputs, weights.transposed)


class _Planner:
    def __init__(self, spec: ModelSpec, operations: Operations, size: Size) -> None:
        self.spec, self.operations, self.size = spec, operations, size
        self.outputs: list[Output] = []
        self._values: dict[int, Tensor] = {}
        self._expansions: dict[int, steps.Pointwise] = {}
        self._readers: defaultdict[int, list[int]] = defaultdict(list)
        for index, block in enumerate(spec.blocks):
            for source in block["inputs"]:
                self._readers[source].append(index)

    def plan(self, index: int) -> None:
        block, operations = self.spec.blocks[index], self.operations
        operations.layout.release_scratch()
        match block["kind"], [self._take(source, index) for source in block["inputs"]]:
            case "input", []:
                y = Tensor([], self.size)
            case "conv", [x] if self._read_only_by(index, "output"):
                y = self._output(x, block)
            case "conv", [x]:
                y = self._convolve(x, block, index)
            case "output", [_] if self.spec.blocks[block["inputs"][0]]["kind"] == "conv":
                return
            case "squeeze_excite", [x] if self._read_only_by(block["inputs"][0], "squeeze_excite"):
                require(self.spec.blocks[block["inputs"][0]]["kind"] == "conv", "an excitation of a sum")
                reduce, expand = (Layer(f"{block['name']}.conv_{part}") for part in ("reduce", "expand"))
                operations.excite(x.channels, reduce, expand, _ACTIVATIONS[block["activation"]], 1, 1)
                y = x
            case "shuffle_gated" | "multi_dilation" as kind, [x]:
                y = getattr(PaperBlock(operations, block), kind)(x)
            case "max_pool" | "upsample_nearest" | "upsample_bilinear" as kind, [x] if x.channels:
                y = getattr(operations, kind)(x)
            case "add", [x, other]:
                y = operations.add(x, other)
                x.channels.clear()
                other.channels.clear()
                if len(self._readers[index]) > 1:
                    operations.settle(y)
            case kind, _:
                require(False, f"a block of kind {kind!r} in this place")
        self._values[index] = y

    def _take(self, source: int, reader: int) -> Tensor:
        """The reader's own copy of a tensor's table. The last reader takes the original, which frees its planes."""
        if reader == self._readers[source][-1]:
            return self._values.pop(source)
        return Tensor(list(self._values[source].channels), self._values[source].size)

    def _read_only_by(self, index: int, kind: str) -> bool:
        return [self.spec.blocks[reader]["kind"] for reader in self._readers[index]] == [kind]

    def _convolve(self, x: Tensor, block: Block, index: int) -> Tensor:
        operations, layer, activation = self.operations, _layer(block), _ACTIVATIONS[block["activation"]]
        source, count = block["inputs"][0], operations.weights.outputs(layer)
        if block["groups"] > 1:
            require(block["groups"] == count and (x.channels or source in self._expansions), "a grouped convolution")
            kernel = int(block["kernel"][0]), int(block["kernel"][1])
            return operations.depthwise(x, layer, kernel, block["stride"], activation, self._expansions.get(source))
        # A convolution that only feeds the next, depthwise, block is run inside that block's step.
        is_fused = self._readers[index] == [index + 1] and self.spec.blocks[index + 1].get("groups", 1) > 1
        is_fused = is_fused and self.spec.blocks[index + 1]["kind"] == "conv"
        if self.spec.blocks[source]["kind"] == "input":
            require(is_fused and (block["kernel"], block["stride"]) == ([3, 3], 2), "this stem")
            step = operations.stem(x.size, layer, activation)
        else:
            _require_pointwise(x, block)
            if not is_fused:
                return operations.pointwise(x, layer, activation)
            step = operations.expansion(x, layer, activation)
        self._expansions[index] = step._replace(output_count=count)
        return Tensor([], (step.height, step.width))

    def _output(self, x: Tensor, block: Block) -> Tensor:
        _require_pointwise(x, block)
        layout = self.operations.layout
        trunk_end = len(layout.steps)
        maps = self.operations.output(x, _layer(block), _ACTIVATIONS[block["activation"]])
        count, stride = (len(self.spec.skeleton), 4) if self.spec.skeleton else (5, 8)
        if maps != count or (x.size[0] * stride, x.size[1] * stride) != self.size:
            raise ValueError(f"its output has {maps} maps of {x.size}, not {count} at 1/{stride} of the input")
        if self.spec.kind == "pose":
            layout.steps.append(steps.Decode(*x.size, count))
        self.outputs.append(Output(trunk_end, len(layout.steps), count, x.size))
        return Tensor([], x.size)


def _layer(block: Block) -> Layer:
    return Layer(block["name"], block.get("norm"), float(block.get("epsilon", 0)))


def _require_pointwise(x: Tensor, block: Block) -> None:
    is_pointwise = (block["kernel"], block["stride"], block["groups"]) == ([1, 1], 1, 1)
    require(x.channels and is_pointwise, f"a full {block['kernel']} convolution")
