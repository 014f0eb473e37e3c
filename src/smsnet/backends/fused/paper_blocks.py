"""The paper's two blocks as steps, with the settings that the trace gives each."""

from collections.abc import Sequence
from typing import Any

from smsnet.backends.fused import steps
from smsnet.backends.fused.kernels.activations import NONE, RELU
from smsnet.backends.fused.kernels.depthwise import BLOCK, STAR_DILATIONS
from smsnet.backends.fused.kernels.processor import LANES
from smsnet.backends.fused.layout import Channel, Tensor, require
from smsnet.backends.fused.operations import Operations, batch_of, halved
from smsnet.backends.fused.weights import Layer


class PaperBlock:
    """Each method takes the second half of the channels out of `x`."""

    def __init__(self, operations: Operations, block: dict[str, Any]) -> None:
        self._operations, self._block, self._name = operations, block, block["name"]

    def shuffle_gated(self, x: Tensor) -> Tensor:
        operations = self._operations
        first = self._ghost(x)
        operations.layout.release_scratch()
        second = operations.pointwise(first, self._layer("pointwise"), RELU)
        second = operations.depthwise(second, self._layer("depthwise2"), (3, 3), 1, RELU)
        third = operations.depthwise(second, self._layer("depthwise3"), (3, 3), 1, NONE)
        for index, branch in enumerate((first, second, third)):
            self._weigh(branch, f"weighting.{index}")
        gates = operations.weights.gates(f"{self._name}.gate", len(x.channels), float(self._block["gate_factor"]))
        kept = list(map(Channel.times, x.channels, gates))
        return _interleave(Tensor(kept, x.size), first.channels + second.channels + third.channels)

    def multi_dilation(self, x: Tensor) -> Tensor:
        dilations = self._block["dilations"]
        require(dilations and set(dilations) <= set(STAR_DILATIONS), f"the dilations {dilations}")
        made = self._ghost(x, dilations)
        self._weigh(made, "weighting")
        return _interleave(x, made.channels)

    def _layer(self, part: str) -> Layer:
        return Layer(f"{self._name}.{part}.conv", f"{self._name}.{part}.norm", float(self._block["epsilon"]))

    def _weigh(self, made: Tensor, part: str) -> None:
        reduce, expand = (Layer(f"{self._name}.{part}.{layer}") for layer in ("reduce", "expand"))
        self._operations.excite(made.channels, reduce, expand, RELU)

    def _ghost(self, x: Tensor, dilations: Sequence[int] = ()) -> Tensor:
        """A ghost module, and then these dilations side by side or else a plain 3x3."""
        operations, layout, weights = self._operations, self._operations.layout, self._operations.weights
        half = len(x.channels) // 2
        require(half and half % 2 == 0, "a block of odd width")
        layer = self._layer("ghost.primary")
        step = operations.reading(Tensor(x.channels[half:], x.size), layer, RELU, pool=True)
        del x.channels[half:]
        means = layout.scratch_tensor(step.input_count, halved(x.size))
        primary = operations.to_scratch(step._replace(pooled=layout.address_table(means.channels)), layer)
        layer = self._layer("ghost.attention.0")
        step = operations.reading(Tensor(means.channels[:half], means.size), layer, NONE)
        attention = operations.to_scratch(step._replace(is_attention=True), layer)

        count, batch = 2 * primary.output_count, min(batch_of(x.pixels), primary.output_count, LANES)
        require(attention.output_count == count, "an attention of another width than its block")
        if dilations:
            layers = tuple((self._layer(f"dilated.{index}"), rate) for index, rate in enumerate(dilations))
            last_weights = weights.dilated(layers, count)
        else:
            last_weights = weights.depthwise(self._layer("depthwise1"), count, (3, 3), parts=2)
        layout.reserve(floats=7 * BLOCK)
        y, cheap = layout.tensor(count, x.size), layout.scratch(batch, x.pixels)
        gated = layout.scratch(batch, x.pixels) if x.size[1] % operations.lanes else cheap  # in place if rows allow it
        layout.steps.append(
            steps.Ghost(
                *x.size,
                primary=primary.outputs,
                primary_count=primary.output_count,
                attention=attention.outputs,
                batch=batch,
                spare=layout.table([*cheap, *gated, *layout.scratch(2 * batch, means.pixels)]),
                cheap_weights=weights.depthwise(self._layer("ghost.cheap"), primary.output_count, (3, 3)),
                first_weights=weights.depthwise(self._layer("ghost.attention.1"), count, (1, 5), parts=2),
                second_weights=weights.depthwise(self._layer("ghost.attention.2"), count, (5, 1), parts=2),
                is_transposed=weights.transposed,
                last_weights=last_weights,
                is_dilated=bool(dilations),
                outputs=layout.address_table(y.channels),
            )
        )
        return y


def _interleave(kept: Tensor, made: list[Channel]) -> Tensor:
    require(len(kept.channels) == len(made), "a block whose halves differ")
    return Tensor([channel for pair in zip(kept.channels, made, strict=True) for channel in pair], kept.size)
