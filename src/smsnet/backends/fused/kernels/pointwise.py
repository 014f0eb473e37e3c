"""1x1 convolutions: channels are gathered into tiles, which are then multiplied by the weights.

In the 16-bit build a tile's row holds two channels as int16, which doubles the products that one instruction makes.
The scale comes from a true bound on each picture's values, so nothing is calibrated and nothing can overflow.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from smsnet.backends.fused.kernels import eight_bit
from smsnet.backends.fused.kernels.activations import ROUNDER, activate
from smsnet.backends.fused.kernels.channels import evens, last_strip, odds, read_patch, resolve, store_patch
from smsnet.backends.fused.kernels.memory import TERMS, Memory, clear
from smsnet.backends.fused.kernels.processor import GROUP, HAS_VNNI, LANES, TILE
from smsnet.backends.fused.kernels.vectors import (
    F32,
    I16,
    I32,
    Pointer,
    Registers,
    Value,
    inlined,
    instruction,
    kernel,
    moved,
    traced,
)

LARGEST_INPUT = 16_000
"""Two of these add up within an int16, with room for the rounding of half floats and of each term."""
REGISTERS = TILE // LANES
STEM_INPUTS = 27
_ROUNDER_HIGH_BITS = int(np.float32(ROUNDER).view(np.int32)) >> 16


@traced
def channels_a_row(tiles: Pointer) -> Value:
    return Value(tiles.builder, I32(2 if tiles.element == I32 else 1))


@traced
def _has_bytes(tiles: Pointer) -> Value:
    return Value(tiles.builder, I32(1 if HAS_VNNI and tiles.element == I32 else 0))


@inlined
def holds_bytes(tiles: Any, channels: int, rows: int) -> bool:
    """Known to be false in builds without them, which thus compile to no code for them."""
    return _has_bytes(tiles) != 0 and channels == eight_bit.CHANNELS_A_ROW * rows


@inlined
def _set_unit(memory: Memory, bound: float) -> float:
    """Choose what one step of the tiles is worth, and return its inverse."""
    memory.factors[0] = max(bound, 1e-20) / LARGEST_INPUT if channels_a_row(memory.tiles) == 2 else 1.0
    return np.float32(1) / memory.factors[0]


@inlined
def _start_of_sums(tiles: Any) -> tuple[float, float]:
    """For the two channels of a pair. The second is lowered by what the first one's high bits add to it."""
    return (ROUNDER, ROUNDER - _ROUNDER_HIGH_BITS) if channels_a_row(tiles) == 2 else (-0.0, -0.0)


@kernel
def prepare(memory: Memory, table: Any, channels: int) -> None:
    """Work out the factors that `gather` applies to these channels."""
    factors, bound = moved(memory.factors, 1), np.float32(0)
    for c in range(channels):
        bound = max(bound, resolve(memory, moved(table, 2 * TERMS * c), moved(factors, TERMS * c)))
    scale = _set_unit(memory, bound)
    for term in range(TERMS * channels):
        factors[term] *= scale


def _rows_of_pair(tiles: Pointer, first: Value, second: Value) -> Registers:
    if tiles.element == F32:
        return first, second
    # Both are floats that hold an integer in their low bits. See _start_of_sums for the first one's high bits.
    return (first.viewed_as(I32) + (second.viewed_as(I32) << 16),)


@traced
def _put_pair(tiles: Pointer, pitch: Value, width: Value, first: Registers, second: Registers) -> None:
    registers = [_rows_of_pair(tiles, *pair) for pair in zip(first, second, strict=True)]
    for row, patch in enumerate(zip(*registers, strict=True)):
        store_patch(tiles + pitch * row, width, patch)


@kernel
def clear_last_tile(tiles: Any, rows: int, pitch: int, pixels: int) -> None:
    """Zero what `multiply` reads past the last pixel, so that nothing left by an earlier picture lives on."""
    for row in range(rows):
        for pixel in range(pixels, pixels + -pixels % TILE, LANES):
            clear(moved(tiles, row * pitch + pixel))


@kernel
def gather(memory: Memory, table: Any, channels: int, first: int, pixels: int, width: int, pitch: int) -> None:
    """Put `pixels` pixels of an even number of channels into the tiles, from pixel `first` on."""
    planes, starts = memory.planes, _start_of_sums(memory.tiles)
    for top in range(first, first + pixels, 2 * width):
        for x in range(last_strip(width, 2), -1, -2 * LANES):
            channel, factors, tiles = table, moved(memory.factors, 1), moved(memory.tiles, top + x - first)
            for _ in range(channels // 2):
                one = read_patch(planes, channel, factors, top, x, width, starts[0])
                other = read_patch(planes, moved(channel, 2 * TERMS), moved(factors, TERMS), top, x, width, starts[1])
                _put_pair(tiles, pitch, width, one, other)
                channel, factors = moved(channel, 4 * TERMS), moved(factors, 2 * TERMS)
                tiles = moved(tiles, 2 // channels_a_row(tiles) * pitch)


@traced
def _split_colours(lines: Pointer, line_pitch: Value, rgb: Pointer, normalisation: Pointer) -> None:
    pixels = rgb.load(3 * LANES)
    for colour in range(3):
        values = pixels.pick(range(colour, 3 * LANES, 3)).converted("zext", I32).converted("sitofp", F32)
        (lines + line_pitch * colour).store(values * normalisation[colour] + normalisation[3 + colour])


@traced
def _put_patches(
    tiles: Pointer, pitch: Value, lines: Pointer, line_pitch: Value, scale: Value, starts: Registers
) -> None:
    taps = []
    for line in range(9):
        for dx in (-1, 0, 1):
            source = lines + (line_pitch * line + dx)
            taps.append(evens(source.load(), (source + LANES).load()))
    taps.append(taps[0])
    for tap in range(0, STEM_INPUTS, 2):
        rows = _rows_of_pair(tiles, taps[tap] * scale + starts[0], taps[tap + 1] * scale + starts[1])
        for row, values in enumerate(rows, tap // 2 * len(rows)):
            (tiles + pitch * row).store(values)


@kernel
def gather_patches(
    memory: Memory, lines: Any, line_pitch: int, normalisation: Any, height: int, width: int, pitch: int
) -> None:
    """Put each stride-2 3x3 patch of the picture into the tiles, as 27 channels by row, colour and column."""
    scale, starts = _set_unit(memory, normalisation[6]), _start_of_sums(memory.tiles)
    for x in range(-LANES, 9 * line_pitch, LANES):
        clear(moved(lines, x))
    for y in range(0, height, 2):
        for row in range(0 if y else 1, 3):
            rgb = moved(memory.image, 3 * (y + row - 1) * width)
            for x in range(0, width, LANES):
                _split_colours(moved(lines, 3 * row * line_pitch + x), line_pitch, moved(rgb, 3 * x), normalisation)
        for x in range(0, width, 2 * LANES):
            tiles = moved(memory.tiles, (y * width >> 2) + (x >> 1))
            _put_patches(tiles, pitch, moved(lines, x), line_pitch, scale, starts)


@traced
def _pool_register(target: Pointer, source: Pointer, width: Value) -> None:
    number = I16 if source.element == I32 else F32
    left, right = (
        ((source + x).load().viewed_as(number) + (source + width + x).load().viewed_as(number)).viewed_as(F32)
        for x in (0, LANES)
    )
    even, odd = evens(left, right).viewed_as(number), odds(left, right).viewed_as(number)
    target.store((even >> 1) + (odd >> 1) if number == I16 else (even + odd) * 0.5)


@kernel
def pool_tiles(
    target: Any, target_pitch: int, tiles: Any, pitch: int, rows: int, pixels: int, width: int, in_bytes: bool
) -> None:
    """The mean of each 2x2 square of bytes, or twice that of other numbers."""
    for x in range(2 * last_strip(width >> 1), -1, -2 * LANES):
        for top in range(0, pixels, 2 * width):
            pooled, source = moved(target, (top >> 2) + (x >> 1)), moved(tiles, top + x)
            for row in range(rows):
                places = moved(pooled, row * target_pitch), moved(source, row * pitch), width
                if in_bytes:
                    eight_bit.pool_register(*places)
                else:
                    _pool_register(*places)


def _add_product(total: Value, inputs: Value, weight: Value) -> Value:
    if inputs.element == F32:
        return total + inputs * weight
    pair = weight.viewed_as(I32).spread()
    if HAS_VNNI:
        return instruction(f"llvm.x86.avx512.vpdpwssd.{32 * LANES}", I32, total, inputs, pair)
    name = "llvm.x86.avx512.pmaddw.d.512" if LANES == 16 else "llvm.x86.avx2.pmadd.wd"
    return total + instruction(name, I32, inputs.viewed_as(I16), pair.viewed_as(I16))


def _add_byte_product(total: Value, inputs: Value, weight: Value) -> Value:
    if inputs.element == F32 or not HAS_VNNI:
        return total  # never reached
    return instruction(f"llvm.x86.avx512.vpdpbusd.{32 * LANES}", I32, total, inputs, weight.viewed_as(I32).spread())


@traced
def _no_sums(tiles: Pointer) -> Registers:
    return (tiles.zeros(),) * (GROUP * REGISTERS)


def _on_a_row(add: Callable[[Value, Value, Value], Value]) -> Any:
    def add_products(sums: Registers, tiles: Pointer, weights: Pointer) -> Registers:
        inputs = [(tiles + register * LANES).load() for register in range(REGISTERS)]
        return tuple(add(total, inputs[i % REGISTERS], weights[i // REGISTERS]) for i, total in enumerate(sums))

    return traced(add_products)


_add_products, _add_byte_products = _on_a_row(_add_product), _on_a_row(_add_byte_product)


@traced
def _rescale(sums: Registers, weights: Pointer, unit: Value) -> Registers:
    floats = [total.converted("sitofp", F32) if total.element == I32 else total for total in sums]
    return tuple(
        total * (weights[i // REGISTERS] * unit) + weights[GROUP + i // REGISTERS] for i, total in enumerate(floats)
    )


@traced
def _store_group(target: Pointer, addresses: Pointer, values: Registers) -> None:
    planes = [target + addresses[output] for output in range(GROUP)]
    for i, register in enumerate(values):
        (planes[i // REGISTERS] + i % REGISTERS * LANES).store(register)


@kernel
def multiply(
    target: Any,
    addresses: Any,
    outputs: int,
    tiles: Any,
    rows: int,
    pitch: int,
    pixels: int,
    weights: Any,
    unit: float,
    activation: int,
    in_bytes: bool,
) -> None:
    """For each group of outputs, `weights` holds a line for each row of the tiles, then scales, then biases."""
    for pixel in range(0, pixels, TILE):
        for first in range(0, outputs, GROUP):
            group, sums = moved(weights, first * (rows + 2)), _no_sums(tiles)
            if in_bytes:
                for row in range(rows):
                    sums = _add_byte_products(sums, moved(tiles, row * pitch + pixel), moved(group, row * GROUP))
            else:
                for row in range(rows):
                    sums = _add_products(sums, moved(tiles, row * pitch + pixel), moved(group, row * GROUP))
            values = activate(_rescale(sums, moved(group, rows * GROUP), unit), activation)
            _store_group(moved(target, pixel), moved(addresses, first), values)
