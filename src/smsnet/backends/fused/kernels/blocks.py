"""One kernel for each kind of step."""

from typing import Any

from smsnet.backends.fused import steps
from smsnet.backends.fused.kernels import activations, channels, depthwise, headers, planes, pointwise, tiles
from smsnet.backends.fused.kernels.activations import NONE, RELU, RELU6, SIGMOID, SILU, activated
from smsnet.backends.fused.kernels.decoding import decode
from smsnet.backends.fused.kernels.depthwise import BLOCK, TAPS
from smsnet.backends.fused.kernels.fixed_point import as_float
from smsnet.backends.fused.kernels.memory import MEAN, SCALE, TERMS, Memory, pitch_of, stats_of
from smsnet.backends.fused.kernels.processor import LANES
from smsnet.backends.fused.kernels.vectors import Pointer, Value, kernel, merged, moved, traced

SQUARE, LINE, STAR = (len(each.taps) for each in (depthwise.SQUARE, depthwise.DOWN, depthwise.STAR))

_MILD_GAIN = 16
"""Under taps whose sizes add up to no more than this, ReLU6's limit is a close enough bound, and saves measuring."""

# Numba compiles a function once more for each literal that it is called with; this makes a constant a plain integer.
_plain = traced(lambda number: number + 0)


@merged
def run_patches(memory: Memory, step: steps.Patches, reading: steps.Pointwise) -> None:
    table, normalisation = moved(memory.tables, reading.inputs), moved(memory.weights, step.normalisation)
    tiles.describe_patches(memory, table, normalisation)
    tiles.prepare(memory, table, reading.input_count, reading.in_bytes)
    rows, lines, width = reading.band // reading.width, moved(memory.planes, step.lines), reading.width
    for top in range(0, reading.height, rows):
        count = min(rows, reading.height - top)
        tiles.cut_patches(memory, table[0], pitch_of(reading.band), lines, normalisation, top, count, width)
        tiles.gather(memory, reading, moved(memory.tiles, 2 * top * width), _plain(0), count * width)


@merged
def run_pointwise(memory: Memory, step: steps.Pointwise) -> None:
    outputs, count, pixels = moved(memory.tables, step.outputs), step.output_count, step.height * step.width
    if not step.is_attention:
        tiles.prepare(memory, moved(memory.tables, step.inputs), step.input_count, step.in_bytes)
    pointwise.round_weights(memory, step, _plain(0), count)
    for first in range(0, pixels, step.band):
        band = min(step.band, pixels - first)
        tiles.gather(memory, step, memory.tiles, first, band)
        pointwise.multiply(memory, step, _plain(0), count, outputs, first, band)
    if not step.is_attention:
        planes.finish(memory, outputs, count, pixels, step.activation)


@merged
def _block_of(memory: Memory, weights: int, taps: int, first: int) -> Any:
    return moved(memory.weights, weights + first * (TAPS + taps))


@kernel
def _scale_gated(memory: Memory, step: steps.Ghost, blocks: Any, given: Any, half: int, first: int, count: int) -> None:
    """Three blocks, for channels of one half: the attention's two convolutions, and the last one."""
    arena, c, block = (
        memory.planes,
        half * step.primary_count + first,
        half * (step.primary_count + LANES - 1 & -LANES) + first,
    )
    second, last, taps = moved(blocks, BLOCK), moved(blocks, 2 * BLOCK), STAR if step.is_dilated else SQUARE
    headers.from_planes(memory, blocks, _plain(0), moved(memory.tables, step.attention + c), count)
    depthwise.scale(
        arena, blocks, blocks, _block_of(memory, step.first_weights, LINE, block), _plain(LINE), _plain(NONE)
    )
    depthwise.scale(
        arena, second, blocks, _block_of(memory, step.second_weights, LINE, block), _plain(LINE), _plain(SIGMOID)
    )
    depthwise.scale(arena, last, given, _block_of(memory, step.last_weights, taps, block), taps, _plain(NONE))
    headers.to_planes(memory, moved(memory.tables, step.outputs + c), last, count)


@kernel
def _run_gated(memory: Memory, step: steps.Ghost, blocks: Any, sources: Any, c: int, count: int) -> None:
    arena, height, width, pixels = memory.planes, step.height, step.width, step.height * step.width
    gated = moved(memory.tables, step.spare + step.batch)
    halfway, gates = moved(gated, step.batch), moved(gated, 2 * step.batch)
    attention, outputs = moved(memory.tables, step.attention + c), moved(memory.tables, step.outputs + c)
    first = arena, halfway, attention, count, blocks, height >> 1, width >> 1
    second = arena, gates, halfway, count, moved(blocks, BLOCK), height >> 1, width >> 1
    if step.is_transposed:
        depthwise.down(*first)
        depthwise.across(*second)
    else:
        depthwise.across(*first)
        depthwise.down(*second)
    for i in range(count):
        activations.sigmoid_in_place(moved(arena, gates[i]), blocks[BLOCK + headers.SCALES + i], pixels >> 2)
    for i in range(count):
        planes.gate(arena, gated[i], sources[i], gates[i], pixels, width)
    last = arena, outputs, gated, count, moved(blocks, 2 * BLOCK), height, width
    if step.is_dilated:
        depthwise.star(*last)
    else:
        depthwise.square(*last)
    planes.finish(memory, outputs, count, pixels, _plain(NONE))


@merged
def run_ghost(memory: Memory, step: steps.Ghost) -> None:
    """The primary channels make the first half of the outputs, and the cheap ones that come of them the second."""
    cheap, of_cheap = moved(memory.tables, step.spare), memory.floats
    of_first_half, of_second_half = moved(of_cheap, BLOCK), moved(of_cheap, 4 * BLOCK)
    for first in range(0, step.primary_count, LANES):
        primary, in_block = moved(memory.tables, step.primary + first), min(LANES, step.primary_count - first)
        headers.from_planes(memory, of_cheap, _plain(0), primary, in_block)
        _scale_gated(memory, step, of_first_half, of_cheap, _plain(0), first, in_block)
        taps = _block_of(memory, step.cheap_weights, SQUARE, first)
        depthwise.scale(memory.planes, of_cheap, of_cheap, taps, _plain(SQUARE), _plain(RELU))
        _scale_gated(memory, step, of_second_half, of_cheap, _plain(1), first, in_block)
        for lane in range(0, in_block, step.batch):
            count, sources = min(step.batch, in_block - lane), moved(primary, lane)
            depthwise.square(memory.planes, cheap, sources, count, moved(of_cheap, lane), step.height, step.width)
            _run_gated(memory, step, moved(of_second_half, lane), cheap, step.primary_count + first + lane, count)
            _run_gated(memory, step, moved(of_first_half, lane), sources, first + lane, count)


@merged
def _expand(memory: Memory, step: steps.Pointwise, spare: Any, first: int, count: int, taps: Any) -> None:
    pixels, lane = step.height * step.width, first % LANES
    if lane == 0:
        pointwise.round_weights(memory, step, first, _plain(LANES))
    pointwise.multiply(memory, step, lane, count, spare, _plain(0), pixels)
    for i in range(count):
        if step.activation == SILU:
            activations.silu_in_place(memory, spare[i], pixels)
        elif step.activation != RELU6 or taps[lane + i] - taps[LANES + lane + i] > _MILD_GAIN:
            planes.finish(memory, moved(spare, i), _plain(1), pixels, step.activation)


@merged
def run_depthwise(memory: Memory, step: steps.Depthwise, expansion: steps.Pointwise) -> None:
    spare, pixels, block = moved(memory.tables, step.spare), step.height * step.width, memory.floats
    for first in range(0, step.output_count, step.batch):
        count, sources, lane = min(step.batch, step.output_count - first), spare, first % LANES
        taps, outputs = (
            _block_of(memory, step.weights, step.taps, first - lane),
            moved(memory.tables, step.outputs + first),
        )
        if step.source == steps.EXPANDED:
            _expand(memory, expansion, spare, first, count, taps)
        elif step.source == steps.CHANNELS:
            for i in range(count):
                channel = moved(memory.tables, step.inputs + 2 * TERMS * (first + i))
                channels.settle(memory, spare[i], channel, pixels, step.width)
        else:
            sources = moved(memory.tables, step.inputs + first)
        headers.from_planes(memory, block, lane, sources, count)
        depthwise.scale(memory.planes, block, block, taps, step.taps, step.activation)
        headers.to_planes(memory, outputs, moved(block, lane), count)
        arguments = memory.planes, outputs, sources, count, moved(block, lane), step.height, step.width
        if step.stencil == 0:
            depthwise.square(*arguments)
        elif step.stencil == 1:
            depthwise.square_5(*arguments)
        elif step.stencil == 2:
            depthwise.square_strided(*arguments)
        else:
            depthwise.square_5_strided(*arguments)
        planes.finish(memory, outputs, count, pixels if step.stencil < 2 else pixels >> 2, step.activation)


_load = traced(lambda source: source.load())
_store = traced(lambda target, values: target.store(values))
_add_scaled = traced(lambda sums, weights, factor: sums + weights.load() * factor)


@merged
def _dense(target: Any, count: int, inputs: Any, input_count: int, weights: Any, activation: int) -> None:
    """For each register of outputs, `weights` holds the biases and then a line for each input."""
    for first in range(0, count, LANES):
        lines = moved(weights, first * (input_count + 1))
        sums = _load(lines)
        for i in range(input_count):
            sums = _add_scaled(sums, moved(lines, (i + 1) * LANES), inputs[i])
        _store(moved(target, first), activated(sums, activation))


@merged
def run_excite(memory: Memory, step: steps.Excite) -> None:
    addresses, count = moved(memory.tables, step.planes), step.plane_count
    means, hidden = memory.floats, moved(memory.floats, pitch_of(count))
    for c in range(count):
        stats = stats_of(memory, addresses[c])
        means[c] = stats[MEAN] * stats[SCALE]
    _dense(hidden, step.hidden_count, means, count, moved(memory.weights, step.reduce_weights), step.activation)
    _dense(means, count, hidden, step.hidden_count, moved(memory.weights, step.expand_weights), _plain(SIGMOID))
    for c in range(count):
        stats_of(memory, addresses[c])[SCALE] *= means[c]


@merged
def run_rearrange(memory: Memory, step: steps.Rearrange) -> None:
    pixels = step.height * step.width
    for c in range(step.output_count):
        channel, output = moved(memory.tables, step.inputs + 2 * TERMS * c), moved(memory.tables, step.outputs + c)
        if step.operation == steps.MIX:
            channels.settle(memory, output[0], channel, pixels, step.width)
            planes.finish(memory, output, _plain(1), pixels, _plain(NONE))
            continue
        # Scales are never negative, so they can wait until after a maximum.
        planes.copy_stats(memory, output[0], channel[0])
        target, source = moved(memory.planes, output[0]), moved(memory.planes, channel[0])
        if step.operation == steps.MAX_POOL:
            planes.max_pool(target, source, pixels, step.width)
            planes.finish(memory, output, _plain(1), pixels >> 2, _plain(NONE))
        else:
            planes.upsample_bilinear(target, source, step.height, step.width)


@traced
def _put_floats(target: Pointer, samples: Pointer, scale: Value) -> None:
    target.store(as_float(samples.load(LANES)) * scale)


@merged
def run_unpack(memory: Memory, step: steps.Unpack) -> None:
    for c in range(step.map_count):
        address, target = memory.tables[step.maps + c], moved(memory.floats, c * pitch_of(step.pixels))
        scale = stats_of(memory, address)[SCALE]
        for pixel in range(0, step.pixels, LANES):
            _put_floats(moved(target, pixel), moved(memory.planes, address + pixel), scale)


@merged
def run_decode(memory: Memory, step: steps.Decode) -> None:
    pitch = pitch_of(step.height * step.width)
    for joint in range(step.joint_count):
        target = moved(memory.floats, step.joint_count * pitch + 4 * joint)
        decode(target, moved(memory.floats, joint * pitch), step.height, step.width)
