"""Reading channels that are sums of scaled planes, and the steps that only rearrange planes."""

from functools import reduce
from typing import Any

import numpy as np

from smsnet.backends.fused.kernels.memory import (
    ABSENT,
    LARGEST_HALF,
    MEAN,
    OVERFLOWED,
    PEAK,
    SCALE,
    TERMS,
    Memory,
    clear,
    facts_of,
)
from smsnet.backends.fused.kernels.processor import LANES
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

Rows = tuple[Value, Value]


def evens(first: Value, second: Value) -> Value:
    return first.pick(range(0, 2 * LANES, 2), second)


def odds(first: Value, second: Value) -> Value:
    return first.pick(range(1, 2 * LANES, 2), second)


def positions(first: Value) -> Value:
    """Each lane's column, in a register that starts at column `first`."""
    return first.constant(range(LANES), I32) + first.converted("trunc", I32)


@inlined
def last_strip(width: int, registers: int = 1) -> int:
    """Where a row's last strip starts. Going from there to the left repairs what it stores past the row's end."""
    return (width - 1) & -LANES * registers


@traced
def _gain(channel: Pointer, term: Value) -> Value:
    return channel[term + TERMS].viewed_as(F32)


@kernel
def resolve(memory: Memory, channel: Any, factors: Any) -> Any:
    """Write the factor of each of the channel's terms, and return a bound on its values."""
    bound = np.float32(0)
    for term in range(TERMS):
        factors[term] = 0
        if channel[term] != ABSENT:
            facts = facts_of(memory.facts, channel[term])
            factors[term] = _gain(channel, term) * facts[SCALE]
            bound += factors[term] * facts[PEAK]
            if not facts[PEAK] < LARGEST_HALF:
                memory.facts[OVERFLOWED] = 1
    return bound


def _corners(start: Pointer, width: Value) -> list[Pointer]:
    return [start, start + LANES, start + width, start + width + LANES]


@traced
def _first_term(source: Pointer, width: Value, factor: Value, start: Value) -> Registers:
    return tuple(corner.load() * factor + start for corner in _corners(source, width))


@traced
def _add_term(patch: Registers, source: Pointer, width: Value, factor: Value) -> Registers:
    return tuple(total + corner.load() * factor for total, corner in zip(patch, _corners(source, width), strict=True))


@traced
def _add_upsampled(patch: Registers, source: Pointer, factor: Value) -> Registers:
    values = source.load()
    halves = [values.pick((first + lane) // 2 for lane in range(LANES)) for first in (0, LANES)]
    return tuple(total + half * factor for total, half in zip(patch, halves * 2, strict=True))


@inlined
def read_patch(planes: Any, channel: Any, factors: Any, top: int, x: int, width: int, start: float) -> Any:
    """`start` plus two registers of each of two rows of a channel. `top` is the first row's first pixel."""
    patch = _first_term(moved(planes, channel[0] + top + x), width, factors[0], start)
    if channel[1] != ABSENT:
        patch = _add_term(patch, moved(planes, channel[1] + top + x), width, factors[1])
    if channel[2] != ABSENT:
        patch = _add_upsampled(patch, moved(planes, channel[2] + (top >> 2) + (x >> 1)), factors[2])
    return patch


def store_patch(target: Pointer, width: Value, patch: Registers) -> None:
    for corner, values in zip(_corners(target, width), patch, strict=True):
        corner.store(values)


_store_patch = traced(store_patch)


@traced
def _store_rows(target: Pointer, width: Value, rows: Rows) -> None:
    target.store(rows[0])
    (target + width).store(rows[1])


@kernel
def mix(memory: Memory, target: Any, channel: Any, pixels: int, width: int) -> float:
    """Work a channel out into one plane, and return a bound on its values."""
    factors = moved(memory.factors, 1)
    bound = resolve(memory, channel, factors)
    if channel[TERMS - 1] == ABSENT:
        width = 2 * LANES  # rows matter only to up-sampling
    for top in range(0, pixels, 2 * width):
        for x in range(last_strip(width, 2), -1, -2 * LANES):
            _store_patch(
                moved(target, top + x), width, read_patch(memory.planes, channel, factors, top, x, width, -0.0)
            )
    for register in range(4):
        clear(moved(target, pixels + register * LANES))
    return bound


@traced
def no_statistics(source: Pointer) -> Rows:
    return source.zeros(), source.zeros()


def _tally(statistics: Rows, registers: Registers) -> Rows:
    total, peak = statistics[0] + reduce(Value.__add__, registers), statistics[1]
    if LANES == 16:
        larger_size, all_lanes, usual_rounding = total.new(I32(0b1011)), total.new(I16(-1)), total.new(I32(4))
        name = "llvm.x86.avx512.mask.range.ps.512"
        return total, reduce(
            lambda a, b: instruction(name, F32, a, b, larger_size, a, all_lanes, usual_rounding), (*registers, peak)
        )
    return total, reduce(Value.at_least, (*map(abs, registers), peak))


tally = traced(_tally)


@traced
def _copy(statistics: Rows, target: Pointer, source: Pointer) -> Rows:
    registers = source.load(), (source + LANES).load()
    target.store(registers[0])
    (target + LANES).store(registers[1])
    return _tally(statistics, registers)


@traced
def _totals(statistics: Rows) -> Rows:
    return statistics[0].reduced(Value.__add__), statistics[1].reduced(Value.at_least)


@inlined
def record(facts: Any, statistics: Any, pixels: int) -> None:
    total, peak = _totals(statistics)
    facts[SCALE], facts[PEAK], facts[MEAN] = 1, peak, total / np.float32(pixels)


@kernel
def keep(memory: Memory, address: int, source: Any, pixels: int) -> None:
    """Copy a plane to an address, which may be its own, and record its facts."""
    clear(moved(source, pixels))
    clear(moved(source, pixels + LANES))
    statistics = no_statistics(source)
    for pixel in range(0, pixels, 2 * LANES):
        statistics = _copy(statistics, moved(memory.planes, address + pixel), moved(source, pixel))
    record(facts_of(memory.facts, address), statistics, pixels)


@traced
def _pool_register(target: Pointer, source: Pointer, width: Value) -> None:
    left, right = ((source + x).load().at_least((source + width + x).load()) for x in (0, LANES))
    target.store(evens(left, right).at_least(odds(left, right)))


@inlined
def max_pool(target: Any, source: Any, height: int, width: int) -> None:
    for top in range(0, height * width, 2 * width):
        for x in range(0, width, 2 * LANES):
            _pool_register(moved(target, (top >> 2) + (x >> 1)), moved(source, top + x), width)


@traced
def _stretch_row(source: Pointer, x: Value, width: Value) -> Value:
    values = (source + ((x >> 1) - 1)).load()
    near = values.pick(lane // 2 + 1 for lane in range(LANES))
    far = values.pick(lane // 2 + 2 * (lane % 2) for lane in range(LANES))
    inside = (positions(x) > 0) & (positions(x) < (width - 1).converted("trunc", I32))
    return near * 0.75 + inside.select(far, near) * 0.25


@traced
def _between(above: Value, here: Value, below: Value) -> Rows:
    centre = here * 0.75
    return above * 0.25 + centre, below * 0.25 + centre


@inlined
def upsample_bilinear(target: Any, source: Any, height: int, width: int) -> None:
    wide = 2 * width
    for x in range(last_strip(wide), -1, -LANES):
        above = here = _stretch_row(source, x, wide)
        for y in range(height):
            below = _stretch_row(moved(source, min(y + 1, height - 1) * width), x, wide)
            _store_rows(moved(target, 2 * y * wide + x), wide, _between(above, here, below))
            above, here = here, below


@traced
def _gated_rows(source: Pointer, gates: Pointer, width: Value) -> Rows:
    gate = gates.load(LANES // 2).pick(lane // 2 for lane in range(LANES))
    return source.load() * gate, (source + width).load() * gate


@inlined
def gate(target: Any, source: Any, gates: Any, pixels: int, width: int) -> None:
    """A plane times an up-sampled one."""
    for x in range(last_strip(width), -1, -LANES):
        for top in range(0, pixels, 2 * width):
            rows = _gated_rows(moved(source, top + x), moved(gates, (top >> 2) + (x >> 1)), width)
            _store_rows(moved(target, top + x), width, rows)
