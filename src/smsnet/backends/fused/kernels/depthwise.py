"""Depthwise convolutions.

A plane is walked in vertical strips one register wide. Each row is loaded once for each column of taps and added to
the running sums of the output rows that it touches. Lanes that would reach over the left or right edge have their
weight zeroed once for the whole strip, so the inner loop is nothing but loads and multiply-adds.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from smsnet.backends.fused.kernels.activations import activate, gate_values, relu
from smsnet.backends.fused.kernels.channels import evens, last_strip, no_statistics, positions, record, tally
from smsnet.backends.fused.kernels.memory import facts_of
from smsnet.backends.fused.kernels.processor import LANES
from smsnet.backends.fused.kernels.vectors import I32, Pointer, Registers, Value, kernel, moved, traced


class Stencil(NamedTuple):
    """Taps as (dy, dx). A channel's weights are its bias and then one for each tap, in this order.

    With `across`, each row is first convolved at these dx. There follow that convolution's bias, a value that is
    added to its input inside the edges, and its weights.
    """

    taps: tuple[tuple[int, int], ...]
    stride: int = 1
    across: tuple[int, ...] = ()

    @property
    def weight_count(self) -> int:
        return 1 + len(self.taps) + (2 + len(self.across) if self.across else 0)


def rectangle(height: int, width: int, stride: int = 1) -> Stencil:
    return Stencil(tuple((y - height // 2, x - width // 2) for y in range(height) for x in range(width)), stride)


DILATIONS = (1, 2, 3)
SQUARE = rectangle(3, 3)
CROSS = Stencil(rectangle(5, 1).taps, across=(-2, -1, 0, 1, 2))
STAR = Stencil(tuple(sorted({(dy * rate, dx * rate) for dy, dx in SQUARE.taps for rate in DILATIONS})))
BACKBONE_STENCILS = (SQUARE, rectangle(5, 5), rectangle(3, 3, 2), rectangle(5, 5, 2))


_store = traced(lambda target, registers: target.store(registers[0]))


def _fixed(function: Callable[[Value], Value]) -> Any:
    return traced(lambda registers, _: tuple(map(function, registers)))


def _build(stencil: Stencil, finish: Any, *, measured: bool) -> Any:
    """A kernel for one stencil. If `measured`, it records each output plane's facts."""
    taps, stride, across = stencil
    lag, lead = max(dy // stride for dy, _ in taps), -min(dy // stride for dy, _ in taps)
    weight_count = stencil.weight_count

    @traced
    def masked_weights(weights: Pointer, x: Value, width: Value) -> Registers:
        column, edge = positions(x) * stride, width.converted("trunc", I32)
        shifts = [0, *(dx for _, dx in taps), 0, 0, *across][:weight_count]
        inside = {dx: (column + dx > -1) & (column + max(dx, 0) < edge) for dx in set(shifts)}
        masked = [inside[dx].select(weights[i].spread(), 0.0) for i, dx in enumerate(shifts)]
        if across:
            inner = masked.pop(-len(across) - 1)
            masked[0] = sum((weight * inner for weight in masked[-len(across) :]), masked[0])
        return tuple(masked)

    def load(source: Pointer, weights: Registers) -> Value:
        if across:
            bias, *factors = weights[1 + len(taps) :]
            return sum(((source + dx).load() * factor for dx, factor in zip(across, factors, strict=True)), bias)
        return source.load() if stride == 1 else evens(source.load(), (source + LANES).load())

    @traced
    def add_rows(sums: Registers, weights: Registers, source: Pointer, width: Value) -> Registers:
        totals = list(sums)
        for row, dx in sorted({(dy % stride, dx) for dy, dx in taps}):
            values = load(source + (width * row + dx), weights)
            for (tap_dy, tap_dx), weight in zip(taps, weights[1:], strict=False):
                if (tap_dy % stride, tap_dx) == (row, dx):
                    totals[lag - tap_dy // stride] += values * weight
        return tuple(totals)

    first_sums = traced(lambda weights: weights[:1] * (lag + 1 + lead))
    next_sums = traced(lambda sums, weights: (*sums[1:], weights[0]))

    @kernel
    def convolve(
        target: Any, addresses: Any, facts: Any, source: Any, pitch: int, count: int, weights: Any, shape: Any
    ) -> None:
        height, width, activation = shape
        rows, columns = height // stride, width // stride
        for c in range(count):
            statistics = no_statistics(source)
            for x in range(last_strip(columns), -1, -LANES):
                masked = masked_weights(moved(weights, c * weight_count), x, width)
                strip, output = moved(source, c * pitch + x * stride), moved(target, addresses[c] + x - lag * columns)
                sums = first_sums(masked)
                for y in range(rows + lag):
                    if y < rows:
                        sums = add_rows(sums, masked, moved(strip, y * stride * width), width)
                    if y >= lag:
                        finished = finish((sums[0],), activation)
                        _store(moved(output, y * columns), finished)
                        if measured:
                            statistics = tally(statistics, finished)
                    sums = next_sums(sums, masked)
            if measured:
                record(facts_of(facts, addresses[c]), statistics, rows * columns)

    return convolve


_unchanged = _fixed(lambda values: values)
square_relu = _build(SQUARE, _fixed(relu), measured=False)
cross_sigmoid = _build(CROSS, gate_values, measured=False)
square_plain = _build(SQUARE, _unchanged, measured=True)
star_plain = _build(STAR, _unchanged, measured=True)
backbone_3, backbone_5, backbone_3_strided, backbone_5_strided = (
    _build(stencil, activate, measured=True) for stencil in BACKBONE_STENCILS
)
