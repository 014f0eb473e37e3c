"""One kernel for each kind of step."""

from typing import Any

from smsnet.backends.fused import steps
from smsnet.backends.fused.kernels import channels, depthwise, eight_bit, pointwise
from smsnet.backends.fused.kernels.activations import NONE, SIGMOID, activate, gate_values
from smsnet.backends.fused.kernels.decoding import decode
from smsnet.backends.fused.kernels.memory import ABSENT, MEAN, PEAK, SCALE, TERMS, Memory, facts_of, pitch_of
from smsnet.backends.fused.kernels.processor import GROUP, LANES
from smsnet.backends.fused.kernels.vectors import Pointer, Value, inlined, moved, traced

SQUARE, CROSS, STAR = (stencil.weight_count for stencil in (depthwise.SQUARE, depthwise.CROSS, depthwise.STAR))

# Numba compiles a function once more for each literal that it is called with; this makes a constant a plain integer.
_plain = traced(lambda number: number + 0)


@inlined
def run_patches(memory: Memory, step: steps.Patches) -> None:
    lines, normalisation = moved(memory.scratch, step.lines), moved(memory.weights, step.normalisation)
    pitch = pitch_of(step.height * step.width // 4)
    pointwise.gather_patches(memory, lines, pitch_of(step.width), normalisation, step.height, step.width, pitch)


@inlined
def _weights_for_tiles(memory: Memory, place: int, inputs: int, outputs: int, in_bytes: bool, zero: float) -> Any:
    weights = moved(memory.weights, place)
    return eight_bit.rounded_weights(memory, weights, inputs, outputs, float(zero)) if in_bytes else weights


@inlined
def run_pointwise(memory: Memory, step: steps.Pointwise) -> None:
    inputs, outputs = moved(memory.tables, step.inputs), moved(memory.tables, step.outputs)
    tiles, rows, count = memory.tiles, step.rows, step.output_count
    pixels, pitch = step.height * step.width, pitch_of(step.band)
    in_bytes = pointwise.holds_bytes(tiles, step.input_count, rows)
    if in_bytes:
        eight_bit.prepare(memory, inputs, step.input_count)
    else:
        pointwise.prepare(memory, inputs, step.input_count)
    weights = _weights_for_tiles(memory, step.weights, step.input_count, count, in_bytes, eight_bit.ZERO)
    finish = memory.factors[0], step.activation, in_bytes
    for first in range(0, pixels, step.band):
        band = min(step.band, pixels - first)
        if in_bytes:
            eight_bit.gather(memory, inputs, step.input_count, first, band, step.row_length, pitch)
        else:
            pointwise.gather(memory, inputs, step.input_count, first, band, step.row_length, pitch)
        pointwise.clear_last_tile(tiles, rows, pitch, band)
        if step.pooled:
            pooled = moved(tiles, step.pooled + first // 4)
            pointwise.pool_tiles(pooled, pitch_of(pixels // 4), tiles, pitch, rows, band, step.width, in_bytes)
        if step.into_planes:
            pointwise.multiply(moved(memory.planes, first), outputs, count, tiles, rows, pitch, band, weights, *finish)
        else:
            pointwise.multiply(moved(memory.scratch, first), outputs, count, tiles, rows, pitch, band, weights, *finish)
    if step.into_planes:
        for c in range(count):
            channels.keep(memory, outputs[c], moved(memory.planes, outputs[c]), pixels)


@inlined
def run_attention(memory: Memory, step: steps.Attention) -> None:
    tiles, outputs = moved(memory.tiles, step.pooled), moved(memory.tables, step.outputs)
    rows, pitch, count = step.rows, pitch_of(step.pixels), step.output_count
    in_bytes = pointwise.holds_bytes(tiles, step.input_count, rows)
    weights = _weights_for_tiles(memory, step.weights, step.input_count, count, in_bytes, eight_bit.POOLED_ZERO)
    finish = memory.factors[0], _plain(NONE), in_bytes
    pointwise.clear_last_tile(tiles, rows, pitch, step.pixels)
    pointwise.multiply(memory.scratch, outputs, count, tiles, rows, pitch, step.pixels, weights, *finish)


@inlined
def run_ghost(memory: Memory, step: steps.Ghost) -> None:
    scratch, facts, weights, pixels = memory.scratch, memory.facts, memory.weights, step.height * step.width
    pitch, small_pitch = pitch_of(pixels), pitch_of(pixels // 4)
    shape, small_shape = (step.height, step.width, _plain(NONE)), (step.height // 2, step.width // 2, step.sigmoid)
    cheap = moved(memory.tables, step.spare)
    gated, gates = moved(cheap, step.batch), moved(cheap, 2 * step.batch)
    for first in range(0, step.primary_count, step.batch):
        count, primary = min(step.batch, step.primary_count - first), moved(scratch, step.primary + first * pitch)
        taps = moved(weights, step.cheap_weights + first * SQUARE)
        depthwise.square_relu(scratch, cheap, facts, primary, pitch, count, taps, shape)
        for c, source in ((step.primary_count + first, moved(scratch, cheap[0])), (first, primary)):
            small, taps = (
                moved(scratch, step.attention + c * small_pitch),
                moved(weights, step.attention_weights + c * CROSS),
            )
            depthwise.cross_sigmoid(scratch, gates, facts, small, small_pitch, count, taps, small_shape)
            for i in range(count):
                target, plane = moved(scratch, gated[i]), moved(source, i * pitch)
                channels.gate(target, plane, moved(scratch, gates[i]), pixels, step.width)
            outputs, inputs = moved(memory.tables, step.outputs + c), moved(scratch, gated[0])
            if step.is_dilated:
                taps = moved(weights, step.last_weights + c * STAR)
                depthwise.star_plain(memory.planes, outputs, facts, inputs, pitch, count, taps, shape)
            else:
                taps = moved(weights, step.last_weights + c * SQUARE)
                depthwise.square_plain(memory.planes, outputs, facts, inputs, pitch, count, taps, shape)


@inlined
def run_narrow(memory: Memory, step: steps.Narrow) -> None:
    scratch, spare, pixels = memory.scratch, moved(memory.tables, step.spare), step.height * step.width
    pitch, shape = pitch_of(pixels), (step.height, step.width, _plain(NONE))
    for first in range(0, step.count_each, step.batch):
        count, outputs = min(step.batch, step.count_each - first), moved(memory.tables, step.outputs + first)
        source, taps = (
            moved(scratch, step.inputs + first * pitch),
            moved(memory.weights, step.first_weights + first * SQUARE),
        )
        depthwise.square_relu(scratch, spare, memory.facts, source, pitch, count, taps, shape)
        for i in range(count):
            channels.keep(memory, outputs[i], moved(scratch, spare[i]), pixels)
        source, taps = moved(scratch, spare[0]), moved(memory.weights, step.second_weights + first * SQUARE)
        outputs = moved(outputs, step.count_each)
        depthwise.square_plain(memory.planes, outputs, memory.facts, source, pitch, count, taps, shape)


@inlined
def run_depthwise(memory: Memory, step: steps.Depthwise) -> None:
    scratch, spare, pixels = memory.scratch, moved(memory.tables, step.spare), step.height * step.width
    rows, pitch = step.tile_rows, pitch_of(pixels)
    in_bytes = rows > 0 and pointwise.holds_bytes(memory.tiles, step.tile_channels, rows)
    expand = _weights_for_tiles(
        memory, step.expand_weights, step.tile_channels, step.output_count, in_bytes, eight_bit.ZERO
    )
    source, shape = moved(scratch, spare[0]), (step.height, step.width, step.activation)
    for first in range(0, step.output_count, GROUP):
        count = min(GROUP, step.output_count - first)
        if step.inputs == ABSENT:
            weights, finish = moved(expand, first * (rows + 2)), (memory.factors[0], step.expand_activation, in_bytes)
            pointwise.multiply(scratch, spare, count, memory.tiles, rows, pitch, pixels, weights, *finish)
        else:
            for i in range(count):
                channel = moved(memory.tables, step.inputs + 2 * TERMS * (first + i))
                channels.mix(memory, moved(scratch, spare[i]), channel, pixels, step.width)
        taps = moved(memory.weights, step.weights + first * step.weights_each)
        arguments = (
            memory.planes,
            moved(memory.tables, step.outputs + first),
            memory.facts,
            source,
            pitch,
            count,
            taps,
            shape,
        )
        if step.stencil == 0:
            depthwise.backbone_3(*arguments)
        elif step.stencil == 1:
            depthwise.backbone_5(*arguments)
        elif step.stencil == 2:
            depthwise.backbone_3_strided(*arguments)
        else:
            depthwise.backbone_5_strided(*arguments)


_load = traced(lambda source: (source.load(),))
_store = traced(lambda target, sums: target.store(sums[0]))


@traced
def _add_scaled(sums: tuple[Value], weights: Pointer, factor: Value) -> tuple[Value]:
    return (sums[0] + weights.load() * factor,)


@inlined
def _dense(inputs: Any, input_count: int, weights: Any, first: int) -> Any:
    """A register of outputs. For each register, `weights` holds the biases and then a line for each input."""
    lines = moved(weights, first * (input_count + 1))
    sums = _load(lines)
    for i in range(input_count):
        sums = _add_scaled(sums, moved(lines, (i + 1) * LANES), inputs[i])
    return sums


@inlined
def run_excite(memory: Memory, step: steps.Excite) -> None:
    planes, room = moved(memory.tables, step.planes), pitch_of(max(step.plane_count, step.hidden_count))
    means = moved(memory.scratch, step.spare)
    hidden, scales = moved(means, room), moved(means, 2 * room)
    reduce, expand = moved(memory.weights, step.reduce_weights), moved(memory.weights, step.expand_weights)
    for c in range(step.plane_count):
        means[c] = facts_of(memory.facts, planes[c])[MEAN]
    for first in range(0, step.hidden_count, LANES):
        _store(moved(hidden, first), activate(_dense(means, step.plane_count, reduce, first), step.activation))
    for first in range(0, step.plane_count, LANES):
        _store(moved(scales, first), gate_values(_dense(hidden, step.hidden_count, expand, first), SIGMOID))
    for c in range(step.plane_count):
        facts_of(memory.facts, planes[c])[SCALE] = scales[c]


@inlined
def run_rearrange(memory: Memory, step: steps.Rearrange) -> None:
    for c in range(step.output_count):
        channel, address = moved(memory.tables, step.inputs + 2 * TERMS * c), memory.tables[step.outputs + c]
        target, facts = moved(memory.planes, address), facts_of(memory.facts, address)
        if step.operation == steps.MIX:
            facts[PEAK] = channels.mix(memory, target, channel, step.height * step.width, step.width)
            facts[SCALE] = 1
            continue
        source, source_facts = moved(memory.planes, channel[0]), facts_of(memory.facts, channel[0])
        # Scales are never negative, so they can wait until after a maximum.
        facts[SCALE], facts[PEAK] = source_facts[SCALE], source_facts[PEAK]
        if step.operation == steps.MAX_POOL:
            channels.max_pool(target, source, step.height, step.width)
        else:
            channels.upsample_bilinear(target, source, step.height, step.width)


@inlined
def run_decode(memory: Memory, step: steps.Decode) -> None:
    for joint in range(step.joint_count):
        heatmap = moved(memory.scratch, step.heatmaps + joint * pitch_of(step.height * step.width))
        decode(moved(memory.scratch, step.joints + 4 * joint), heatmap, step.height, step.width)
