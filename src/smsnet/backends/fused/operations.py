"""Each operation of a network as steps. Shuffles, gates, sums and nearest up-sampling only edit channel tables."""

import math

from smsnet.backends.fused import steps
from smsnet.backends.fused.kernels import rounding
from smsnet.backends.fused.kernels.depthwise import BACKBONE_STENCILS, BLOCK, rectangle
from smsnet.backends.fused.kernels.headers import HEADER
from smsnet.backends.fused.kernels.memory import ABSENT, pitch_of
from smsnet.backends.fused.kernels.processor import GROUP, LANES, TILE
from smsnet.backends.fused.kernels.tiles import DESCRIPTION, STEM_INPUTS
from smsnet.backends.fused.layout import Channel, Layout, Tensor, channel_row, require
from smsnet.backends.fused.weights import Layer, Weights
from smsnet.core.geometry import Size

BAND_SAMPLES = 120_000
"""A band's tiles hold about this many samples, which stay in the second-level cache."""
BATCH_SAMPLES = 8_000
"""And a batch of planes that goes through a chain of kernels this many, which stay in the first."""
LEAST_BATCH = 4
"""Of an expansion, which reads all of the tiles for each batch."""


class Operations:
    """Methods may empty the tensors that they are given, so that their planes are free for the result."""

    def __init__(self, weights: Weights, *, fixed_point: bool) -> None:
        self.layout, self.weights = Layout(), weights
        self._has_bytes, self.lanes = fixed_point and rounding.BYTES != rounding.WORDS, LANES * (1 + fixed_point)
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
        return self._resize(x, steps.MAX_POOL, halved(x.size))

    def settle(self, x: Tensor) -> Tensor:
        """Work out the channels that are sums, each into a plane of its own."""
        rows, made = [], []
        for index in [index for index, channel in enumerate(x.channels) if not channel.is_one_plane]:
            rows.append(channel_row(x.channels[index]))
            # A result may replace one of its terms unless stores run past the ends of rows.
            if x.channels[index].small is None or x.size[1] % self.lanes == 0:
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
        step = self.reading(x, layer, activation)
        self._emit(step._replace(outputs=self.layout.address_table(y.channels), output_count=count))
        return Tensor(y.channels[:count], x.size)

    def output(self, x: Tensor, layer: Layer, activation: int) -> int:
        """Leaves the maps in the floats, and gives their number."""
        step = self.to_scratch(self.reading(x, layer, activation, coarse=False), layer)
        self.layout.reserve(floats=step.output_count * (pitch_of(x.pixels) + 4))
        self._emit(steps.Unpack(x.pixels, step.outputs, step.output_count))
        return step.output_count

    def stem(self, size: Size, layer: Layer, activation: int) -> steps.Pointwise:
        """Fills the tiles, for the depthwise convolution that follows."""
        layout, size = self.layout, halved(size)
        band = _band(STEM_INPUTS + 1, size, by_rows=True)
        taps = layout.scratch_tensor(STEM_INPUTS, (1, band))
        step = self.reading(Tensor(taps.channels, size), layer, activation, coarse=False, whole=True, is_stem=True)
        lines = layout.scratch(3, 2 * size[1] + 4 * self.lanes)[0]
        self._emit(steps.Patches(layout.row(step._replace(band=band)), self.weights.normalisation(), lines))
        return step

    def expansion(self, x: Tensor, layer: Layer, activation: int) -> steps.Pointwise:
        """Fills the tiles, for the depthwise convolution that follows."""
        step = self.reading(x, layer, activation, whole=True)
        self._emit(step)
        return step

    def depthwise(
        self,
        x: Tensor,
        layer: Layer,
        kernel: tuple[int, int],
        stride: int,
        activation: int,
        expansion: steps.Pointwise | None = None,
    ) -> Tensor:
        require(max(kernel) <= 5 and rectangle(*kernel, stride) in BACKBONE_STENCILS, f"a {kernel} depthwise kernel")
        layout, count = self.layout, expansion.output_count if expansion else len(x.channels)
        if expansion:
            source, inputs = steps.EXPANDED, 0
        elif all(channel.is_one_plane and channel.gain == 1 for channel in x.channels):
            source, inputs = steps.PLANES, layout.address_table(x.channels)
        else:
            source, inputs = steps.CHANNELS, layout.channel_table(list(map(channel_row, x.channels)))
        batch = min(max(2 ** int(math.log2(batch_of(x.pixels))), LEAST_BATCH), LANES)
        layout.reserve(floats=BLOCK)
        y = layout.tensor(count, x.size if stride == 1 else halved(x.size))
        self._emit(
            steps.Depthwise(
                *x.size,
                source=source,
                inputs=inputs,
                expansion=layout.row(expansion) if expansion else layout.table([0] * steps.ROW_LENGTH),
                batch=batch,
                spare=layout.table(layout.scratch(batch, x.pixels)),
                stencil=BACKBONE_STENCILS.index(rectangle(*kernel, stride)),
                weights=self.weights.depthwise(layer, count, kernel),
                taps=math.prod(kernel),
                activation=activation,
                outputs=layout.address_table(y.channels),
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
        self.layout.reserve(floats=pitch_of(count) + pitch_of(hidden))
        self._emit(steps.Excite(self.layout.address_table(made), count, hidden, *layers, activation))

    def to_scratch(self, step: steps.Pointwise, layer: Layer) -> steps.Pointwise:
        count = self.weights.outputs(layer)
        outputs = self.layout.table(self.layout.scratch(count + -count % GROUP, step.height * step.width))
        step = step._replace(outputs=outputs, output_count=count)
        self._emit(step)
        return step

    def reading(
        self,
        x: Tensor,
        layer: Layer,
        activation: int,
        *,
        coarse: bool = True,
        whole: bool = False,
        pool: bool = False,
        is_stem: bool = False,
    ) -> steps.Pointwise:
        """A 1x1 convolution that has no outputs yet. It takes bytes if `coarse`, and all pixels at once if `whole`."""
        layout, outputs = self.layout, self.weights.outputs(layer)
        # The first one reads few channels, with little to average its errors out.
        in_bytes = self._has_bytes and coarse and any(isinstance(step, steps.Pointwise) for step in layout.steps)
        products = rounding.BYTES if in_bytes else rounding.WORDS
        table = list(map(channel_row, x.channels + x.channels[:1] * (-len(x.channels) % products.inputs)))
        rows = len(table) // products.inputs * products.rows
        band = x.pixels if whole else _band(2 * rows, x.size, by_rows=pool or any(each.small for each in x.channels))
        blocks = 1 if whole else math.ceil(outputs / LANES)
        layout.reserve(
            tiles=rows * 2 * pitch_of(band),
            inputs=len(table) * DESCRIPTION,
            rounded=blocks * (HEADER + len(table) * LANES),
        )
        shape = (outputs, 3, 3, 3) if is_stem else (outputs, len(x.channels), 1, 1)
        return steps.Pointwise(
            *x.size,
            inputs=layout.channel_table(table),
            input_count=len(table),
            in_bytes=in_bytes,
            band=band,
            pitch=2 * pitch_of(band),
            spare=layout.table(layout.scratch(4 * any(not each.is_one_plane for each in x.channels), band)),
            pooled=ABSENT,
            weights=self.weights.dense(layer, shape, len(table)),
            activation=activation,
        )

    def _resize(self, x: Tensor, operation: int, size: Size) -> Tensor:
        inputs = self.layout.channel_table(list(map(channel_row, self.settle(x).channels)))
        y = Tensor([Channel(self.layout.plane(size[0] * size[1]), gain=channel.gain) for channel in x.channels], size)
        self._emit(steps.Rearrange(*x.size, inputs, self.layout.address_table(y.channels), len(y.channels), operation))
        return y


def halved(size: Size) -> Size:
    require(size[0] % 2 == size[1] % 2 == 0, f"halving a {size[1]}x{size[0]} map")
    return size[0] // 2, size[1] // 2


def _band(samples_a_pixel: int, size: Size, *, by_rows: bool) -> int:
    unit = math.lcm(TILE, 2 * size[1] if by_rows else 1)
    return min(max(BAND_SAMPLES // (samples_a_pixel * unit), 1) * unit, size[0] * size[1])


def batch_of(pixels: int) -> int:
    return max(BATCH_SAMPLES // pitch_of(pixels), 1)
