"""Each operation of a network as steps. Shuffles, gates, sums and nearest up-sampling only edit channel tables."""

import math
from typing import NamedTuple

from smsnet.backends.fused import steps
from smsnet.backends.fused.kernels import activations, eight_bit
from smsnet.backends.fused.kernels.depthwise import BACKBONE_STENCILS, rectangle
from smsnet.backends.fused.kernels.memory import ABSENT, pitch_of
from smsnet.backends.fused.kernels.pointwise import STEM_INPUTS
from smsnet.backends.fused.kernels.processor import GROUP, HAS_VNNI, LANES, TILE
from smsnet.backends.fused.layout import Channel, Layout, Tensor, channel_row
from smsnet.backends.fused.weights import Layer, Weights
from smsnet.core.geometry import Size

CACHED_VALUES = 5000
"""What a kernel may expect to find still in the first-level cache, in four-byte values."""


class Expansion(NamedTuple):
    """A 1x1 convolution of what is in the tiles, which the depthwise convolution after it runs."""

    channels: int
    rows: int
    outputs: int
    weights: int
    activation: int


class NoKernelError(Exception):
    """The model has a part that the engine cannot run."""


def require(condition: object, what: str) -> None:
    if not condition:
        raise NoKernelError(what)


class Operations:
    """Methods may empty the tensors that they are given, so that their planes are free for the result."""

    def __init__(self, weights: Weights, channels_a_row: int, sigmoid: int) -> None:
        self.layout, self.weights, self._channels_a_row = Layout(), weights, channels_a_row
        self._sigmoid = sigmoid
        self._emit = self.layout.steps.append

    def add(self, first: Tensor, second: Tensor) -> Tensor:
        require(first.size == second.size and len(first.channels) == len(second.channels), "a sum of unlike tensors")
        if any(channel.plane is None for channel in first.channels):
            first, second = second, first
        self.settle(first)
        if any(channel.second for channel in second.channels):
            self.settle(second)
        pairs = zip(first.channels, second.channels, strict=True)
        return Tensor([Channel(a.plane, b.plane, b.small, a.gain, b.gain, b.small_gain) for a, b in pairs], first.size)

    def upsample_nearest(self, x: Tensor) -> Tensor:
        channels = [Channel(None, small=channel.plane, small_gain=channel.gain) for channel in self.settle(x).channels]
        return Tensor(channels, (2 * x.size[0], 2 * x.size[1]))

    def upsample_bilinear(self, x: Tensor) -> Tensor:
        return self._resize(x, steps.BILINEAR, (2 * x.size[0], 2 * x.size[1]))

    def max_pool(self, x: Tensor) -> Tensor:
        return self._resize(x, steps.MAX_POOL, _halved(x.size))

    def settle(self, x: Tensor) -> Tensor:
        """Work out the channels that are sums, each into a plane of its own."""
        rows, made = [], []
        for index in [index for index, channel in enumerate(x.channels) if not channel.is_one_plane]:
            rows.append(self._rows(x.channels[index : index + 1])[0])
            # A result may replace one of its terms unless stores run past the ends of rows.
            if x.channels[index].small is None or x.size[1] % (2 * LANES) == 0:
                x.channels[index] = Channel(None)
            x.channels[index] = Channel(self.layout.plane(x.pixels))
            made.append(x.channels[index])
        if made:
            inputs, outputs = self.layout.channel_table(rows), self.layout.address_table(made)
            self._emit(steps.Rearrange(*x.size, inputs, outputs, len(made), steps.MIX))
        return x

    def pointwise(self, x: Tensor, layer: Layer, activation: int) -> Tensor:
        count = self.weights.outputs(layer)
        y = self.layout.tensor(count + -count % GROUP, x.size)
        self._read(x, layer, activation, self.layout.address_table(y.channels), count, into_planes=True)
        return Tensor(y.channels[:count], x.size)

    def pointwise_to_scratch(
        self, x: Tensor, layer: Layer, activation: int, *, pool: bool = False, is_output: bool = False
    ) -> range:
        count = self.weights.outputs(layer)
        addresses = self.layout.scratch(count + -count % GROUP, x.pixels)
        self._read(x, layer, activation, self.layout.table(addresses), count, pool=pool, is_output=is_output)
        return addresses[:count]

    def stem(self, size: Size, layer: Layer, activation: int) -> tuple[Size, Expansion]:
        lines, count = self.layout.scratch(9, size[1]), self.weights.outputs(layer)
        rows = (STEM_INPUTS + 1) // self._channels_a_row
        self.layout.reserve_tiles(rows * pitch_of(size[0] * size[1] // 4))
        self._emit(steps.Patches(*size, self.weights.normalisation(), lines[0]))
        return _halved(size), Expansion(STEM_INPUTS + 1, rows, count, self.weights.stem(layer, count), activation)

    def expansion(self, x: Tensor, layer: Layer, activation: int) -> Expansion:
        step, count = self._read(x, layer, activations.NONE, 0, 0), self.weights.outputs(layer)
        weights = self._weights_for(step.input_count, step.rows, layer, len(x.channels), count)
        return Expansion(step.input_count, step.rows, count, weights, activation)

    def depthwise(
        self,
        x: Tensor,
        layer: Layer,
        kernel: tuple[int, int],
        stride: int,
        activation: int,
        expansion: Expansion | None = None,
    ) -> Tensor:
        require(max(kernel) <= 5 and rectangle(*kernel, stride) in BACKBONE_STENCILS, f"a {kernel} depthwise kernel")
        inputs, rows, count, expand_weights, expand_activation = expansion or (0, 0, len(x.channels), 0, 0)
        table = ABSENT if expansion else self.layout.channel_table(self._rows(x.channels))
        y = self.layout.tensor(count, x.size if stride == 1 else _halved(x.size))
        self._emit(
            steps.Depthwise(
                *x.size,
                inputs=table,
                tile_channels=inputs,
                tile_rows=rows,
                expand_weights=expand_weights,
                expand_activation=expand_activation,
                spare=self.layout.table(self.layout.scratch(GROUP, x.pixels)),
                stencil=BACKBONE_STENCILS.index(rectangle(*kernel, stride)),
                weights=self.weights.depthwise(layer, count, kernel),
                weights_each=1 + math.prod(kernel),
                activation=activation,
                outputs=self.layout.address_table(y.channels),
                output_count=count,
            )
        )
        return y

    def excite(self, made: list[Channel], reduce: Layer, expand: Layer, activation: int, *kernel: int) -> None:
        count, hidden = len(made), self.weights.outputs(reduce)
        layers = (
            self.weights.dense(reduce, (hidden, count, *kernel)),
            self.weights.dense(expand, (count, hidden, *kernel)),
        )
        spare = self.layout.scratch(3, max(count, hidden))[0]
        self._emit(steps.Excite(self.layout.address_table(made), count, hidden, *layers, activation, spare))

    def shuffle_gated(self, x: Tensor, name: str) -> Tensor:
        first = self._ghost(x, name, is_dilated=False)
        self.layout.release_scratch()
        mixed = self.pointwise_to_scratch(first, Layer.conv_norm(f"{name}.pointwise"), activations.RELU)
        count, batch = len(mixed), _batch(x.pixels)
        rest = self.layout.tensor(2 * count, x.size).channels
        second, third = (self.weights.depthwise(Layer.conv_norm(f"{name}.depthwise{i}"), count, (3, 3)) for i in (2, 3))
        spare, outputs = self.layout.table(self.layout.scratch(batch, x.pixels)), self.layout.address_table(rest)
        self._emit(steps.Narrow(*x.size, mixed[0], count, batch, spare, second, third, outputs))
        for index, branch in enumerate((first.channels, rest[:count], rest[count:])):
            self._weigh(branch, f"{name}.weighting.{index}")
        gates = self.weights.gates(f"{name}.gate", len(x.channels))
        return _interleave(list(map(Channel.times, x.channels, gates)), first.channels + rest, x.size)

    def multi_dilation(self, x: Tensor, name: str) -> Tensor:
        made = self._ghost(x, name, is_dilated=True).channels
        self._weigh(made, f"{name}.weighting")
        return _interleave(x.channels, made, x.size)

    def _weigh(self, made: list[Channel], name: str) -> None:
        self.excite(made, Layer(f"{name}.reduce"), Layer(f"{name}.expand"), activations.RELU)

    def _ghost(self, x: Tensor, block: str, *, is_dilated: bool) -> Tensor:
        """Takes the second half of the channels out of `x`."""
        layout, weights, half = self.layout, self.weights, len(x.channels) // 2
        require(half and half % 2 == 0, "a block of odd width")
        small = math.prod(_halved(x.size))

        def part(name: str) -> Layer:
            return Layer.conv_norm(f"{block}.ghost.{name}")

        primary = self.pointwise_to_scratch(
            Tensor(x.channels[half:], x.size), part("primary"), activations.RELU, pool=True
        )
        del x.channels[half:]
        count, batch = 2 * len(primary), _batch(x.pixels)
        attention = layout.scratch(count + -count % GROUP, small)
        reading = layout.steps[-1]
        assert isinstance(reading, steps.Pointwise)
        tiles = reading.input_count, reading.rows
        matrix = self._weights_for(*tiles, part("attention.0"), half, count, pooled=True)
        self._emit(steps.Attention(small, reading.pooled, *tiles, matrix, layout.table(attention), count))
        y, cheap = layout.tensor(count, x.size), layout.scratch(batch, x.pixels)
        gated = layout.scratch(batch, x.pixels) if x.size[1] % LANES else cheap  # in place where rows allow it
        self._emit(
            steps.Ghost(
                *x.size,
                primary=primary[0],
                primary_count=len(primary),
                attention=attention[0],
                batch=batch,
                spare=layout.table([*cheap, *gated, *layout.scratch(batch, small)]),
                cheap_weights=weights.depthwise(part("cheap"), len(primary), (3, 3)),
                attention_weights=weights.attention(f"{block}.ghost.attention", count),
                sigmoid=self._sigmoid,
                last_weights=weights.dilated(f"{block}.dilated", count)
                if is_dilated
                else weights.depthwise(Layer.conv_norm(f"{block}.depthwise1"), count, (3, 3)),
                is_dilated=is_dilated,
                outputs=layout.address_table(y.channels),
            )
        )
        return y

    def _read(
        self,
        x: Tensor,
        layer: Layer,
        activation: int,
        outputs: int,
        count: int,
        *,
        into_planes: bool = False,
        pool: bool = False,
        is_output: bool = False,
    ) -> steps.Pointwise:
        """With a `count` of 0 it only fills the tiles."""
        # These few would make most of the error. A backbone's excited planes peak far above their usual values.
        is_first = not any(isinstance(step, steps.Pointwise) for step in self.layout.steps)
        is_delicate = is_first or is_output or (into_planes and isinstance(self.layout.steps[-1], steps.Excite))
        in_bytes = HAS_VNNI and self._channels_a_row > 1 and not is_delicate
        channels_a_row = eight_bit.CHANNELS_A_ROW if in_bytes else self._channels_a_row
        table = self._rows(x.channels + x.channels[:1] * (-len(x.channels) % max(channels_a_row, 2)))
        rows, width = len(table) // channels_a_row, x.size[1]
        is_upsampled = any(channel.small for channel in x.channels)
        unit = math.lcm(TILE, 4 * LANES, 2 * width if pool or is_upsampled else 1)
        band = min(max(CACHED_VALUES // (rows * unit), 1) * unit, x.pixels) if count else x.pixels
        tiles_end = rows * pitch_of(band)
        self.layout.reserve_tiles(tiles_end + pool * rows * pitch_of(x.pixels // 4))
        step = steps.Pointwise(
            *x.size,
            inputs=self.layout.channel_table(table),
            input_count=len(table),
            rows=rows,
            row_length=width if is_upsampled else 2 * LANES,
            band=band,
            weights=self._weights_for(len(table), rows, layer, len(x.channels), count) if count else 0,
            activation=activation,
            outputs=outputs,
            output_count=count,
            into_planes=into_planes,
            pooled=tiles_end if pool else 0,
        )
        self._emit(step)
        return step

    def _weights_for(
        self, tile_channels: int, rows: int, layer: Layer, inputs: int, outputs: int, *, pooled: bool = False
    ) -> int:
        in_bytes = tile_channels == eight_bit.CHANNELS_A_ROW * rows
        if in_bytes:
            self.layout.reserve_factors(eight_bit.factors_needed(tile_channels, outputs))
        return self.weights.pointwise(layer, inputs, outputs, in_bytes=in_bytes, pooled=pooled)

    def _resize(self, x: Tensor, operation: int, size: Size) -> Tensor:
        inputs = self.layout.channel_table(self._rows(self.settle(x).channels))
        y = Tensor([Channel(self.layout.plane(size[0] * size[1]), gain=channel.gain) for channel in x.channels], size)
        self._emit(steps.Rearrange(*x.size, inputs, self.layout.address_table(y.channels), len(y.channels), operation))
        return y

    @staticmethod
    def _rows(channels: list[Channel]) -> list[tuple[float, ...]]:
        require(all(channel.plane for channel in channels), "up-sampling that is not followed by a sum")
        return list(map(channel_row, channels))


def _halved(size: Size) -> Size:
    require(size[0] % 2 == size[1] % 2 == 0, f"halving a {size[1]}x{size[0]} map")
    return size[0] // 2, size[1] // 2


def _batch(pixels: int) -> int:
    return max(CACHED_VALUES // (2 * pitch_of(pixels)), 1)


def _interleave(kept: list[Channel], made: list[Channel], size: Size) -> Tensor:
    require(len(kept) == len(made), "a block whose halves differ")
    return Tensor([channel for pair in zip(kept, made, strict=True) for channel in pair], size)
