"""Tiles whose rows hold four channels as bytes, for processors that multiply those twice as fast as int16.

A byte is too coarse for one scale to suit all channels, so each channel gets its own, from the bound on its values in
this picture. Those scales go into the weights, which are therefore rounded anew for every picture.
"""

from typing import Any

import numpy as np

from smsnet.backends.fused.kernels.activations import ROUNDER
from smsnet.backends.fused.kernels.channels import evens, last_strip, odds, read_patch, resolve, store_patch
from smsnet.backends.fused.kernels.memory import TERMS, Memory
from smsnet.backends.fused.kernels.processor import GROUP, LANES
from smsnet.backends.fused.kernels.vectors import (
    F32,
    I8,
    I16,
    I32,
    Pointer,
    Registers,
    Value,
    inlined,
    kernel,
    moved,
    traced,
)

CHANNELS_A_ROW = 4
LINE = GROUP * CHANNELS_A_ROW
"""The weights that one row of the tiles has in one group of outputs."""
LARGEST, ZERO = 127, 128
POOLED_ZERO = ZERO + 0.5
"""Pooling takes two averages that round up."""
# A sum is worked out in 256ths of a step, in the low half of a float, and only then cut to its high byte.
_START = ROUNDER + 256 * (ZERO + 0.5)
_SMALLEST_HALF = 2.0**-24


def factors_needed(channels: int, outputs: int) -> int:
    """After the terms' factors come each channel's unit and then the rounded weights."""
    return 1 + (TERMS + 1) * channels + (outputs + -outputs % GROUP) * (channels // CHANNELS_A_ROW + 2)


@kernel
def prepare(memory: Memory, table: Any, channels: int) -> None:
    """Work out the factors that `gather` applies, and what one step of each channel is worth."""
    memory.factors[0], units = 1, moved(memory.factors, 1 + TERMS * channels)
    for c in range(channels):
        factors = moved(memory.factors, 1 + TERMS * c)
        bound = resolve(memory, moved(table, 2 * TERMS * c), factors)
        # Storing a tiny value as a half float can round it up to far beyond its bound.
        units[c] = (bound + _SMALLEST_HALF * (factors[0] + factors[1] + factors[2]) + 1e-20) / LARGEST
        scale = np.float32(256) / units[c]
        for term in range(TERMS):
            factors[term] *= scale


def _high_bytes(*sums: Value) -> Value:
    first, second, third, fourth = (each.viewed_as(I32) for each in sums)
    even, odd = (low & 0xFFFF | high << 16 for low, high in ((first, third), (second, fourth)))
    return even >> 8 & 0x00FF00FF | odd & ~0x00FF00FF


@traced
def _put_row(tiles: Pointer, width: Value, patches: tuple[Registers, ...]) -> None:
    store_patch(tiles, width, tuple(map(_high_bytes, *patches)))


@inlined
def _read(memory: Memory, table: Any, c: int, top: int, x: int, width: int) -> Any:
    channel, factors = moved(table, 2 * TERMS * c), moved(memory.factors, 1 + TERMS * c)
    return read_patch(memory.planes, channel, factors, top, x, width, _START)


@kernel
def gather(memory: Memory, table: Any, channels: int, first: int, pixels: int, width: int, pitch: int) -> None:
    """Put `pixels` pixels of a multiple of four channels into the tiles, from pixel `first` on."""
    for top in range(first, first + pixels, 2 * width):
        for x in range(last_strip(width, 2), -1, -2 * LANES):
            tiles = moved(memory.tiles, top + x - first)
            for c in range(0, channels, CHANNELS_A_ROW):
                patches = (
                    _read(memory, table, c, top, x, width),
                    _read(memory, table, c + 1, top, x, width),
                    _read(memory, table, c + 2, top, x, width),
                    _read(memory, table, c + 3, top, x, width),
                )
                _put_row(tiles, width, patches)
                tiles = moved(tiles, pitch)


def _average(first: Value, second: Value) -> Value:
    first, second = (each.viewed_as(I8).converted("zext", I16) for each in (first, second))
    return (first + second + 1 >> 1).converted("trunc", I8).viewed_as(I32)


@traced
def pool_register(target: Pointer, source: Pointer, width: Value) -> None:
    left, right = (_average((source + x).load(), (source + width + x).load()) for x in (0, LANES))
    target.store(_average(evens(left, right), odds(left, right)))


def _weights_of_steps(weights: Pointer, units: Pointer) -> Value:
    return weights.load(LINE) * units.load(CHANNELS_A_ROW).pick(lane % CHANNELS_A_ROW for lane in range(LINE))


def _by_output(line: Value, combine: Any) -> Value:
    for distance in (1, 2):
        line = combine(line, line.pick(lane ^ distance for lane in range(LINE)))
    return line


_no_line = traced(lambda weights: weights.zeros(LINE))
_raise_peaks = traced(lambda peaks, weights, units: peaks.at_least(abs(_weights_of_steps(weights, units))))
_scales = traced(lambda peaks: _by_output(peaks, Value.at_least) * (1 / LARGEST) + 1e-30)
_inverse = traced(lambda scales: 1.0 / scales)


@traced
def _round_line(sums: Value, target: Pointer, weights: Pointer, units: Pointer, inverse_scales: Value) -> Value:
    rounded = _weights_of_steps(weights, units) * inverse_scales + ROUNDER
    target.store(rounded.viewed_as(I32).converted("trunc", I8).viewed_as(F32))
    return sums + (rounded - ROUNDER)


@traced
def _end_group(target: Pointer, biases: Pointer, scales: Value, sums: Value, zero: Value) -> None:
    scales, sums = (line.pick(range(0, LINE, CHANNELS_A_ROW)) for line in (scales, _by_output(sums, Value.__add__)))
    target.store(scales)
    (target + GROUP).store(biases.load(GROUP) - scales * sums * zero)


@kernel
def rounded_weights(memory: Memory, weights: Any, channels: int, outputs: int, zero: float) -> Any:
    """As `multiply` takes them, for tiles in which 0 is `zero`. A group of `weights` is its lines, then its biases."""
    units, rows = moved(memory.factors, 1 + TERMS * channels), channels // CHANNELS_A_ROW
    for first in range(0, outputs, GROUP):
        group, target = moved(weights, first * (channels + 1)), moved(units, channels + first * (rows + 2))
        peaks = sums = _no_line(weights)
        for row in range(rows):
            peaks = _raise_peaks(peaks, moved(group, row * LINE), moved(units, row * CHANNELS_A_ROW))
        scales = _scales(peaks)
        inverse_scales = _inverse(scales)
        for row in range(rows):
            line, its_units = moved(group, row * LINE), moved(units, row * CHANNELS_A_ROW)
            sums = _round_line(sums, moved(target, row * GROUP), line, its_units, inverse_scales)
        _end_group(moved(target, rows * GROUP), moved(group, rows * LINE), scales, sums, zero)
    return moved(units, channels)
