"""Reading channels that are sums of scaled planes, and the steps that only rearrange planes."""

from typing import Any

import numpy as np

from smsnet.backends.fused.kernels.memory import ABSENT, MEAN, PEAK, SCALE, TERMS, Memory, clear, facts_of
from smsnet.backends.fused.kernels.processor import LANES
from smsnet.backends.fused.kernels.vectors import F32, I32, Pointer, Value, inlined, kernel, moved, traced

Rows = tuple[Value, Value]


def evens(first: Value, second: Value) -> Value:
    return first.pick(range(0, 2 * LANES, 2), second)


def odds(first: Value, second: Value) -> Value:
    return first.pick(range(1, 2 * LANES, 2), second)


def doubled(source: Pointer) -> Value:
    """Half a register's worth of values, each twice."""
    return source.load(LANES // 2).pick(lane // 2 for lane in range(LANES))


def positions(first: Value) -> Value:
    """Each lane's column, in a register that starts at column `first`."""
    return first.constant(range(LANES), I32) + first.converted("trunc", I32)


@inlined
def last_strip(width: int) -> int:
    """Where a row's last register starts. Going from there to the left repairs what it stores past the row's end."""
    return (width - 1) & -LANES


@traced
def _gain(channel: Pointer, term: Value) -> Value:
    return channel[term + TERMS].viewed_as(F32)


@kernel
def resolve(memory: Memory, channel: Any, factors: Any) -> float:
    """Write the factor of each of the channel's terms, and return a bound on its values."""
    bound = np.float32(0)
    for term in range(TERMS):
        factors[term] = 0
        if channel[term] != ABSENT:
            facts = facts_of(memory.facts, channel[term])
            factors[term] = _gain(channel, term) * facts[SCALE]
            bound += factors[term] * facts[PEAK]
    return bound


@traced
def reader(channel: Pointer, factors: Pointer) -> tuple[Value, ...]:
    return (*(channel[term] for term in range(TERMS)), *(factors[term].spread() for term in range(TERMS)))


@traced
def _both_rows(start: Value) -> Rows:
    return start.spread(), start.spread()


@traced
def _add_rows(rows: Rows, source: Pointer, width: Value, factor: Value) -> Rows:
    return rows[0] + source.load() * factor, rows[1] + (source + width).load() * factor


@traced
def _add_upsampled(rows: Rows, source: Pointer, factor: Value) -> Rows:
    values = doubled(source)
    return rows[0] + values * factor, rows[1] + values * factor


@inlined
def read_rows(planes: Any, channel: Any, top: int, x: int, width: int, start: float) -> Any:
    """`start` plus a register of each of two rows of a `reader`'s channel. `top` is the first row's first pixel."""
    first, second, small, first_factor, second_factor, small_factor = channel
    rows = _add_rows(_both_rows(start), moved(planes, first + top + x), width, first_factor)
    if second != ABSENT:
        rows = _add_rows(rows, moved(planes, second + top + x), width, second_factor)
    if small != ABSENT:
        rows = _add_upsampled(rows, moved(planes, small + (top >> 2) + (x >> 1)), small_factor)
    return rows


@traced
def _store_rows(target: Pointer, width: Value, rows: Rows) -> None:
    target.store(rows[0])
    (target + width).store(rows[1])


@kernel
def mix(memory: Memory, target: Any, channel: Any, pixels: int, width: int) -> float:
    """Work a channel out into one plane, and return a bound on its values."""
    factors = moved(memory.factors, 1)
    bound = resolve(memory, channel, factors)
    terms = reader(channel, factors)
    if channel[TERMS - 1] == ABSENT:
        width = LANES  # rows matter only to up-sampling
    for top in range(0, pixels, 2 * width):
        for x in range(last_strip(width), -1, -LANES):
            _store_rows(moved(target, top + x), width, read_rows(memory.planes, terms, top, x, width, -0.0))
    clear(moved(target, pixels))
    clear(moved(target, pixels + LANES))
    return bound


@traced
def no_statistics(source: Pointer) -> Rows:
    return source.zeros(), source.zeros()


def _tally(statistics: Rows, values: Value) -> Rows:
    return statistics[0] + values, statistics[1].at_least(abs(values))


tally = traced(_tally)


@traced
def _copy(statistics: Rows, target: Pointer, source: Pointer) -> Rows:
    values = source.load()
    target.store(values)
    return _tally(statistics, values)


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
    statistics = no_statistics(source)
    for pixel in range(0, pixels, LANES):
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
    gate = doubled(gates)
    return source.load() * gate, (source + width).load() * gate


@inlined
def gate(target: Any, source: Any, gates: Any, pixels: int, width: int) -> None:
    """A plane times an up-sampled one."""
    for x in range(last_strip(width), -1, -LANES):
        for top in range(0, pixels, 2 * width):
            rows = _gated_rows(moved(source, top + x), moved(gates, (top >> 2) + (x >> 1)), width)
            _store_rows(moved(target, top + x), width, rows)
