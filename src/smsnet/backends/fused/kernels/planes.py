"""Passes over whole planes: measuring, pooling, up-sampling and gating."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from smsnet.backends.fused.kernels.activations import SILU, silu_in_place
from smsnet.backends.fused.kernels.fixed_point import as_float, pair_sums
from smsnet.backends.fused.kernels.memory import HIGH, LOW, MEAN, SCALE, Memory, clear_slack, stats_at, stats_of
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

Rows = tuple[Value, Value]
_FAINT = 1 / 64
"""Samples that stay below this are raised. Their scale would otherwise crowd out other channels' weights."""


def evens(first: Value, second: Value) -> Value:
    return first.pick(range(0, 2 * first.lanes, 2), second)


def odds(first: Value, second: Value) -> Value:
    return first.pick(range(1, 2 * first.lanes, 2), second)


def doubled(source: Pointer) -> Value:
    """Half a register's worth, each sample twice."""
    return source.load(source.lanes // 2).pick(lane // 2 for lane in range(source.lanes))


def columns(first: Value, offsets: Iterable[int], planes: Pointer) -> Value:
    """Each lane's column, as integers of the samples' size."""
    kind = I32 if planes.element == F32 else I16
    return first.constant([*offsets], kind) + first.converted("trunc", kind)


@inlined
def last_strip(width: int, planes: Any) -> int:
    """Where a row's last strip starts. Going from there to the left repairs what it stores past the row's end."""
    return (width - 1) & -lanes_of(planes)


@traced
def store_rows(target: Pointer, width: Value, rows: Rows) -> None:
    target.store(rows[0])
    (target + width).store(rows[1])


@traced
def copy_stats(memory: Memory, target: Value, source: Value) -> None:
    stats_at(memory, target).store(stats_at(memory, source).load(4))


_no_tally = traced(lambda samples: (samples.zeros(), samples.zeros(), as_float(pair_sums(samples.zeros()))))


@traced
def _tally(tally: Registers, samples: Pointer) -> Registers:
    first, second = samples.load(), (samples + samples.lanes).load()
    sums = pair_sums(first) + pair_sums(second)
    sums = sums if sums.element == F32 else sums.converted("sitofp", F32)
    return tally[0].at_most(first.at_most(second)), tally[1].at_least(first.at_least(second)), tally[2] + sums


@traced
def _record(memory: Memory, address: Value, tally: Registers, share: Value) -> Value:
    """Gives the largest size of a sample."""
    low, high, sums = tally
    # The lows, negated, and the highs share one register from the first fold on.
    low, half = 0 - low, low.lanes // 2
    both = low.pick([*range(half), *range(3 * half, 4 * half)], high).at_least(low.pick(range(half, 3 * half), high))
    while (half := half // 2) > 0:
        both = both.at_least(both.pick(lane ^ half for lane in range(both.lanes)))
    both = as_float(both.pick([0, both.lanes // 2]))
    stats, unit = stats_at(memory, address), 1 / ONE if low.element == I16 else 1.0
    stats[LOW], stats[HIGH], stats[MEAN] = (
        0.0 - both.lane(0),
        both.lane(1),
        sums.reduced(Value.__add__) * (share * unit),
    )
    return both.reduced(Value.at_least)


@traced
def _times(samples: Pointer, factor: Value) -> None:
    samples.store(samples.load().times(factor.converted("fptosi", I16) if samples.element == I16 else factor))


@kernel
def _amplify(memory: Memory, address: int, pixels: int, peak: float) -> None:
    stats, factor = stats_of(memory, address), np.float32(int(0.5 / max(peak, 1 / ONE)))
    stats[SCALE] = stats[SCALE] / factor if peak else 0
    for field in (LOW, HIGH, MEAN):
        stats[field] *= factor
    for pixel in range(0, pixels if peak else 0, lanes_of(memory.planes)):
        _times(moved(memory.planes, address + pixel), factor)


@kernel
def finish(memory: Memory, addresses: Any, count: int, pixels: int, activation: int) -> None:
    """Apply SiLU if that is the activation, zero the slack, and record each plane's range and mean."""
    lanes, share = lanes_of(memory.planes), np.float32(1) / np.float32(pixels)
    for c in range(count):
        if activation == SILU:
            silu_in_place(memory, addresses[c], pixels)
        samples = moved(memory.planes, addresses[c])
        clear_slack(samples, pixels)
        tally = _no_tally(samples)
        for pixel in range(0, pixels, 2 * lanes):
            tally = _tally(tally, moved(samples, pixel))
        peak = _record(memory, addresses[c], tally, share)
        if peak < _FAINT:
            _amplify(memory, addresses[c], pixels, peak)


def _pooling(combine: Callable[[Value, Value], Value]) -> Any:
    @traced
    def pool_register(target: Pointer, source: Pointer, width: Value) -> None:
        left, right = (combine((source + x).load(), (source + width + x).load()) for x in (0, source.lanes))
        target.store(combine(evens(left, right), odds(left, right)))

    @kernel
    def pool(target: Any, source: Any, pixels: int, width: int) -> None:
        for x in range(last_strip(width >> 1, source), -1, -lanes_of(source)):
            top = 0
            while top < pixels:
                pool_register(moved(target, (top >> 2) + x), moved(source, top + 2 * x), width)
                top += 2 * width

    return pool


def _mean(first: Value, second: Value) -> Value:
    return (first + second) * 0.5 if first.element == F32 else first * 0.5 + (second >> 1)


max_pool, mean_pool = _pooling(Value.at_least), _pooling(_mean)


@traced
def _stretch_row(source: Pointer, x: Value, width: Value) -> Value:
    values, lanes = (source + ((x >> 1) - 1)).load(), range(source.lanes)
    near, far = values.pick(lane // 2 + 1 for lane in lanes), values.pick(lane // 2 + 2 * (lane % 2) for lane in lanes)
    column = columns(x, lanes, source)
    inside = (column > 0) & (column < (width - 1).converted("trunc", column.element))
    return near * 0.75 + inside.select(far, near) * 0.25


@traced
def _between(above: Value, here: Value, below: Value) -> Rows:
    centre = here * 0.75
    return above * 0.25 + centre, below * 0.25 + centre


@inlined
def upsample_bilinear(target: Any, source: Any, height: int, width: int) -> None:
    wide = 2 * width
    for x in range(last_strip(wide, source), -1, -lanes_of(source)):
        above = here = _stretch_row(source, x, wide)
        for y in range(height):
            below = _stretch_row(moved(source, min(y + 1, height - 1) * width), x, wide)
            store_rows(moved(target, 2 * y * wide + x), wide, _between(above, here, below))
            above, here = here, below


@traced
def _gated_rows(source: Pointer, gates: Pointer, width: Value) -> Registers:
    gate = doubled(gates)
    return source.load() * gate, (source + width).load() * gate


@inlined
def gate(planes: Any, target: int, source: int, gates: int, pixels: int, width: int) -> None:
    """A plane times an up-sampled one of true values from 0 to 1."""
    for x in range(last_strip(width, planes), -1, -lanes_of(planes)):
        top = 0
        while top < pixels:
            rows = _gated_rows(moved(planes, source + top + x), moved(planes, gates + (top >> 2) + (x >> 1)), width)
            store_rows(moved(planes, target + top + x), width, rows)
            top += 2 * width
