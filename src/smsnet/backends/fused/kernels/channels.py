"""Reading channels, which are sums of scaled planes. A row of a channel table is three addresses, then their gains."""

from typing import Any

from smsnet.backends.fused.kernels.fixed_point import HEADROOM, TINY, coefficient, spread
from smsnet.backends.fused.kernels.memory import ABSENT, HIGH, LOW, MEAN, SCALE, TERMS, Memory, stats_at
from smsnet.backends.fused.kernels.planes import Rows, doubled, last_strip, store_rows
from smsnet.backends.fused.kernels.vectors import F32, Pointer, Value, inlined, kernel, lanes_of, moved, traced

FACTORS = 4
"""A channel's description is the statistics of its sum, as of a plane, and from here the factor of each term."""


@traced
def _describe_plane(memory: Memory, description: Pointer, channel: Pointer) -> None:
    stats = stats_at(memory, channel[0])
    description.store(stats.load(4) * _in_scale(channel[TERMS].viewed_as(F32)))
    description[FACTORS] = coefficient(stats[SCALE] * 0.0 + 1.0, memory.planes)


def _in_scale(gain: Value) -> Value:
    return gain.spread(4).pick([0, 5, 6, 7], gain.constant([1.0] * 4))


@traced
def _describe_sum(memory: Memory, description: Pointer, channel: Pointer) -> None:
    scales, total = [], description.zeros(4)
    for term in range(TERMS):
        stats = stats_at(memory, channel[term])  # an absent term has no gain, and the place of -1 is in the arena
        scales.append(stats[SCALE] * channel[TERMS + term].viewed_as(F32))
        total += stats.load(4) * scales[-1]
    low, high = total.lane(LOW), total.lane(HIGH)
    scale = (high.at_least(0.0 - low) * HEADROOM).at_least(scales[0]).at_least(scales[1]).at_least(scales[2]) + TINY
    inverse = 1.0 / scale
    description.store((total * inverse).pick([4, LOW, HIGH, MEAN], scale.spread(4)))
    for term in range(TERMS):
        description[FACTORS + term] = coefficient(scales[term] * inverse, memory.planes)


@inlined
def is_sum(channel: Any) -> bool:
    return channel[1] != ABSENT or channel[2] != ABSENT


@inlined
def describe(memory: Memory, description: Any, channel: Any) -> None:
    if is_sum(channel):
        _describe_sum(memory, description, channel)
    else:
        _describe_plane(memory, description, channel)


_factors = traced(lambda description, planes: tuple(spread(description[FACTORS + i], planes) for i in range(TERMS)))


@traced
def _first_term(source: Pointer, width: Value, factor: Value) -> Rows:
    return source.load() * factor, (source + width).load() * factor


@traced
def _add_term(rows: Rows, source: Pointer, width: Value, factor: Value) -> Rows:
    return rows[0] + source.load() * factor, rows[1] + (source + width).load() * factor


@traced
def _add_upsampled(rows: Rows, source: Pointer, factor: Value) -> Rows:
    term = doubled(source) * factor
    return rows[0] + term, rows[1] + term


@kernel
def mix(planes: Any, target: int, channel: Any, description: Any, first: int, pixels: int, width: int) -> None:
    """Work out `pixels` pixels of a channel, from pixel `first` on."""
    one, other, small, factors = channel[0], channel[1], channel[2], _factors(description, planes)
    if small == ABSENT:
        width = lanes_of(planes)  # rows matter only to up-sampling
    for x in range(last_strip(width, planes), -1, -lanes_of(planes)):
        top = 0
        while top < pixels:
            rows = _first_term(moved(planes, one + first + top + x), width, factors[0])
            if other != ABSENT:
                rows = _add_term(rows, moved(planes, other + first + top + x), width, factors[1])
            if small != ABSENT:
                rows = _add_upsampled(rows, moved(planes, small + (first + top >> 2) + (x >> 1)), factors[2])
            store_rows(moved(planes, target + top + x), width, rows)
            top += 2 * width


_set_stats = traced(lambda memory, address, description: stats_at(memory, address).store(description.load(4)))


@kernel
def settle(memory: Memory, target: int, channel: Any, pixels: int, width: int) -> None:
    """Work a channel out into one plane, which may be one of its terms."""
    describe(memory, memory.floats, channel)
    mix(memory.planes, target, channel, memory.floats, pixels - pixels, pixels, width)
    _set_stats(memory, target, memory.floats)
