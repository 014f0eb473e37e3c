"""Depthwise convolutions.

A plane is walked in vertical strips one register wide. Each row is loaded once for each column of taps and added to
the running sums of the output rows that it touches. Lanes that would reach over the left or right edge have their
weight zeroed once for the whole strip, so the inner loop is nothing but loads and multiply-adds.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from smsnet.backends.fused.kernels.activations import activate, on_each, relu, sigmoid
from smsnet.backends.fused.kernels.channels import evens, last_strip, no_statistics, positions, record, tally
from smsnet.backends.fused.kernels.memory import facts_of
from smsnet.backends.fused.kernels.processor import LANES
from smsnet.backends.fused.kernels.vectors import I32, Pointer, Value, kernel, moved, traced

Registers = tuple[Value, ...]


class Stencil(NamedTuple):
    """Taps as (dy, dx). A channel's weights are its bias and then one for each tap, in this order."""

    taps: tuple[tuple[int, int], ...]
    stride: int = 1


def rectangle(height: int, width: int, stride: int = 1) -> Stencil:
    return Stencil(tuple((y - height // 2, x - width // 2) for y in range(height) for x in range(width)), stride)


DILATIONS = (1, 2, 3)
SQUARE, ROW, COLUMN = rectangle(3, 3), rectangle(1, 5), rectangle(5, 1)
STAR = Stencil(tuple(sorted({(dy * rate, dx * rate) for dy, dx in SQUARE.taps for rate in DILATIONS})))
BACKBONE_STENCILS = (SQUARE, rectangle(5, 5), rectangle(3, 3, 2), rectangle(5, 5, 2))


@traced
def _store(target: Pointer, values: Value) -> None:
    target.store(values)


def _fixed(function: Callable[[Value], Value]) -> Any:
    return traced(lambda registers, _: tuple(map(function, registers)))


def _build(stencil: Stencil, finish: Any, *, measured: bool) -> Any:
    """A kernel for one stencil. If `measured`, it records each output plane's facts."""
    taps, stride = stencil
    lag, lead = max(dy // stride for dy, _ in taps), -min(dy // stride for dy, _ in taps)
    weights_a_channel = len(taps) + 1

    @traced
    def masked_weights(weights: Pointer, x: Value, width: Value) -> Registers:
        column, edge = positions(x) * stride, width.converted("trunc", I32)
        inside = {dx: (column + dx > -1) & (column + max(dx, 0) < edge) for dx in {0, *(dx for _, dx in taps)}}
        return tuple(inside[dx].select(weights[i].spread(), 0.0) for i, (_, dx) in enumerate([(0, 0), *taps]))

    @traced
    def first_sums(weights: Registers) -> Registers:
        return weights[:1] * (lag + 1 + lead)

    @traced
    def add_rows(sums: Registers, weights: Registers, source: Pointer, width: Value) -> Registers:
        totals = list(sums)
        for row, dx in sorted({(dy % stride, dx) for dy, dx in taps}):
            start = source + (width * row + dx)
            values = start.load() if stride == 1 else evens(start.load(), (start + LANES).load())
            for (tap_dy, tap_dx), weight in zip(taps, weights[1:], strict=True):
                if (tap_dy % stride, tap_dx) == (row, dx):
                    totals[lag - tap_dy // stride] += values * weight
        return tuple(totals)

    @traced
    def next_sums(sums: Registers, weights: Registers) -> Registers:
        return (*sums[1:], weights[0])

    @kernel
    def convolve(
        target: Any, addresses: Any, facts: Any, source: Any, pitch: int, count: int, weights: Any, shape: Any
    ) -> None:
        height, width, activation = shape
        rows, columns = height // stride, width // stride
        for c in range(count):
            plane, statistics = moved(target, addresses[c]), no_statistics(source)
            for x in range(last_strip(columns), -1, -LANES):
                masked = masked_weights(moved(weights, c * weights_a_channel), x, width)
                strip, sums = moved(source, c * pitch + x * stride), first_sums(masked)
                for y in range(rows + lag):
                    if y < rows:
                        sums = add_rows(sums, masked, moved(strip, y * stride * width), width)
                    if y >= lag:
                        values = finish((sums[0],), activation)[0]
                        _store(moved(plane, (y - lag) * columns + x), values)
                        if measured:
                            statistics = tally(statistics, values)
                    sums = next_sums(sums, masked)
            if measured:
                record(facts_of(facts, addresses[c]), statistics, rows * columns)

    return convolve


_unchanged = _fixed(lambda values: values)
square_relu = _build(SQUARE, _fixed(relu), measured=False)
row_plain = _build(ROW, _unchanged, measured=False)
column_sigmoid = _build(COLUMN, _fixed(sigmoid), measured=False)
square_plain = _build(SQUARE, _unchanged, measured=True)
star_plain = _build(STAR, _unchanged, measured=True)
backbone_3, backbone_5, backbone_3_strided, backbone_5_strided = (
    _build(stencil, activate, measured=True) for stencil in BACKBONE_STENCILS
)
