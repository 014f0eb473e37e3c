"""Gathering the inputs of a 1x1 convolution into tiles.

For each register of pixels, a row of the tiles has two registers: two channels as samples, or four as bytes. Each
channel's bytes span its own range in this picture.
"""

from typing import Any

from smsnet.backends.fused.kernels import channels
from smsnet.backends.fused.kernels.fixed_point import coefficient, interleaved, low_bits, rounded, spread, twice
from smsnet.backends.fused.kernels.memory import ABSENT, HIGH, LOW, MEAN, SCALE, TERMS, Memory, clear, stats_of
from smsnet.backends.fused.kernels.planes import evens, mean_pool
from smsnet.backends.fused.kernels.processor import HAS_DOT_PRODUCTS, IS_ARM
from smsnet.backends.fused.kernels.vectors import (
    F32,
    I16,
    I32,
    ONE,
    Pointer,
    Registers,
    Value,
    inlined,
    kernel,
    lanes_of,
    moved,
    traced,
)

UNIT, CENTRE, RADIUS, USUAL, USUAL_STORED, GAIN, ZERO = range(8, 15)
"""More of a channel's description. The tiles hold its samples times GAIN, plus ZERO; 1 there is worth UNIT. Without
ZERO they lie within RADIUS of CENTRE and their mean is USUAL; USUAL_STORED is with it."""
DESCRIPTION = 16
STEM_INPUTS = 27
_STRAY = 6 / ONE
"""How far the rounding in sums, pooling and up-sampling can take a sample beyond its recorded range."""
_BYTE_STEPS = 253.9
"""With the rounding of both ends, a range of this many steps stays within a byte."""


def _describe_tiles(description: Pointer, gain: Any, zero: Any) -> None:
    low, high, mean = (description[field] * gain for field in (LOW, HIGH, MEAN))
    description[UNIT] = description[SCALE] / gain
    description[CENTRE], description[RADIUS] = (high + low) * 0.5, (high - low) * 0.5 + (_STRAY * gain + 0.5 / ONE)
    description[USUAL], description[USUAL_STORED] = mean, mean + zero


_describe_samples = traced(lambda description: _describe_tiles(description, 1.0, 0.0))


@traced
def _describe_bytes(description: Pointer) -> None:
    low, high = description[LOW] - _STRAY, description[HIGH] + _STRAY
    gain = rounded(_BYTE_STEPS / (high - low) - 0.5).at_most(ONE - 1.0)
    zero = rounded(0.01 - low * gain)
    description[GAIN], description[ZERO] = twice(low_bits(gain)), twice(low_bits(zero))
    _describe_tiles(description, gain * (1 / ONE), (zero - 128.0 * IS_ARM) * (1 / ONE))


@kernel
def prepare(memory: Memory, table: Any, count: int, in_bytes: bool) -> None:
    """Describe the channels that `gather` is about to read."""
    for c in range(count):
        channels.describe(memory, moved(memory.inputs, c * DESCRIPTION), moved(table, 2 * TERMS * c))
    for c in range(count):
        if in_bytes:
            _describe_bytes(moved(memory.inputs, c * DESCRIPTION))
        else:
            _describe_samples(moved(memory.inputs, c * DESCRIPTION))


def _store_pair(tiles: Pointer, first: Value, second: Value, *, interleave: bool) -> None:
    for index, register in enumerate(interleaved(first, second) if interleave else (first, second)):
        (tiles + index * tiles.lanes).store(register)


@traced
def _put_samples(tiles: Pointer, first: Pointer, second: Pointer) -> None:
    _store_pair(tiles, first.load(), second.load(), interleave=tiles.element == I16 and not IS_ARM)


@traced
def _byte_constants(descriptions: Pointer) -> Registers:
    gains, zeros = (
        [descriptions[c * DESCRIPTION + field].spread().viewed_as(I16) for c in range(4)] for field in (GAIN, ZERO)
    )
    return *gains, zeros[0] + (zeros[1] << 8), zeros[2] + (zeros[3] << 8)


@traced
def _put_bytes(tiles: Pointer, sources: tuple[Pointer, ...], pixel: Value, constants: Registers) -> None:
    if tiles.element == F32:
        return  # the exact build has no bytes
    steps = [(source + pixel).load() * gain for source, gain in zip(sources, constants, strict=False)]
    pairs = [steps[2 * i] + (steps[2 * i + 1] << 8) + constants[4 + i] for i in range(2)]
    first, second = (pair ^ -0x7F80 if IS_ARM else pair for pair in pairs)  # ARM's have a sign
    _store_pair(tiles, first, second, interleave=HAS_DOT_PRODUCTS)


@kernel
def _source(memory: Memory, step: Any, c: int, first: int, pixels: int) -> Any:
    """Where a band of a channel lies, once it is worked out if it is a sum. It is pooled too, if the step asks."""
    planes, channel = memory.planes, moved(memory.tables, step.inputs + 2 * TERMS * c)
    address = channel[0] + first
    if channels.is_sum(channel):
        address = memory.tables[step.spare + (c & 3)]
        channels.mix(planes, address, channel, moved(memory.inputs, c * DESCRIPTION), first, pixels, step.width)
    if step.pooled != ABSENT:
        target = moved(planes, memory.tables[step.pooled + c] + (first >> 2))
        mean_pool(target, moved(planes, address), pixels, step.width)
    return moved(planes, address)


@kernel
def gather(memory: Memory, step: Any, tiles: Any, first: int, pixels: int) -> None:
    """Put `pixels` pixels of a step's inputs into the tiles, from pixel `first` on."""
    c = first - first
    while c < step.input_count:
        one, other = _source(memory, step, c, first, pixels), _source(memory, step, c + 1, first, pixels)
        if step.in_bytes:
            sources = (
                one,
                other,
                _source(memory, step, c + 2, first, pixels),
                _source(memory, step, c + 3, first, pixels),
            )
            constants = _byte_constants(moved(memory.inputs, c * DESCRIPTION))
            for pixel in range(0, pixels, lanes_of(tiles)):
                _put_bytes(moved(tiles, 2 * pixel), sources, pixel, constants)
        else:
            for pixel in range(0, pixels, lanes_of(tiles)):
                _put_samples(moved(tiles, 2 * pixel), moved(one, pixel), moved(other, pixel))
        c, tiles = c + (4 if step.in_bytes else 2), moved(tiles, step.pitch)


@traced
def _split_colours(lines: Pointer, line_pitch: Value, rgb: Pointer, means: Pointer) -> None:
    pixels = rgb.load(3 * lines.lanes)
    for colour in range(3):
        values = pixels.pick(range(colour, 3 * lines.lanes, 3))
        if lines.element == I16:
            samples = values.converted("zext", I16) << 7
        else:
            samples = values.converted("zext", I32).converted("sitofp", F32) * (1 / 256)
        (lines + line_pitch * colour).store(samples - spread(coefficient(means[colour], lines), lines))


@traced
def _put_taps(target: Pointer, pitch: Value, lines: Pointer, line_pitch: Value) -> None:
    for dx in range(3):
        source = lines + (dx - 1)
        (target + pitch * dx).store(evens(source.load(), (source + source.lanes).load()))


@inlined
def describe_patches(memory: Memory, table: Any, normalisation: Any) -> None:
    for c in range(STEM_INPUTS):
        stats, colour = stats_of(memory, table[2 * TERMS * c]), c // 3 % 3
        mean = normalisation[colour]
        stats[SCALE], stats[LOW], stats[HIGH], stats[MEAN] = normalisation[3 + colour], -mean, 255 / 256 - mean, 0


@inlined
def cut_patches(
    memory: Memory, target: int, pitch: int, lines: Any, normalisation: Any, top: int, rows: int, width: int
) -> None:
    """Stride-2 3x3 patches of the picture, as 27 planes by row, colour and column. The sizes are the output's."""
    lanes, line_pitch = lanes_of(lines), 2 * width + 4 * lanes_of(lines)
    for line in range(3):
        clear(moved(lines, line * line_pitch - lanes))
    for y in range(rows):
        for dy in range(3):
            row = 2 * (top + y) + dy - 1
            for x in range(0, 2 * width, lanes):
                if row < 0:
                    for line in range(3):
                        clear(moved(lines, line * line_pitch + x))
                else:
                    rgb = moved(memory.image, 3 * (2 * row * width + x))
                    _split_colours(moved(lines, x), line_pitch, rgb, normalisation)
            for line in range(3):
                taps = moved(memory.planes, target + 3 * (3 * dy + line) * pitch + y * width)
                for x in range(0, width, lanes):
                    _put_taps(moved(taps, x), pitch, moved(lines, line * line_pitch + 2 * x), line_pitch)
