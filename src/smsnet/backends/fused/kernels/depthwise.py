"""Depthwise convolutions.

A plane is walked in vertical strips one register wide. Each row is loaded once for each column of taps and added to
the running sums of the output rows that it touches. Lanes that would reach over the left or right edge have their
weight zeroed once for the whole strip, so the inner loop is nothing but loads and multiply-adds.
"""

from typing import Any, NamedTuple

from smsnet.backends.fused.kernels.fixed_point import add_product, coefficient, spread
from smsnet.backends.fused.kernels.headers import CEILINGS, FLOORS, HEADER, HIGHS, LOWS, SCALES, STARTS, write_range
from smsnet.backends.fused.kernels.planes import columns, last_strip
from smsnet.backends.fused.kernels.processor import LANES
from smsnet.backends.fused.kernels.vectors import Pointer, Registers, Value, kernel, lanes_of, moved, traced

TAPS = 4
"""A block of channels' weights has a line each for the sums of their positive and of their negative taps, the largest
size of a tap, and the biases; and from here a line for each tap."""
BLOCK = HEADER + 25 * LANES
"""Room for a block of any stencil, scaled for one picture."""


class Stencil(NamedTuple):
    """Taps as (dy, dx), in the order of their weights."""

    taps: tuple[tuple[int, int], ...]
    stride: int = 1


def rectangle(height: int, width: int, stride: int = 1) -> Stencil:
    return Stencil(tuple((y - height // 2, x - width // 2) for y in range(height) for x in range(width)), stride)


SQUARE, ACROSS, DOWN = rectangle(3, 3), rectangle(1, 5), rectangle(5, 1)
STAR_DILATIONS = (1, 2, 3)
STAR = Stencil(tuple(sorted({(dy * rate, dx * rate) for dy, dx in SQUARE.taps for rate in STAR_DILATIONS})))
"""Holds any sum of 3x3 convolutions with these dilations."""
BACKBONE_STENCILS = (SQUARE, rectangle(5, 5), rectangle(3, 3, 2), rectangle(5, 5, 2))


@traced
def _scale_outputs(planes: Pointer, block: Pointer, given: Pointer, weights: Pointer, activation: Value) -> Value:
    """Gives the factor of the taps. It is as large as the samples allow, which wins back what loose bounds lose."""
    positive, negative, largest, bias = ((weights + line * LANES).load() for line in range(TAPS))
    scale = (given + SCALES).load()
    low, high = (given + LOWS).load() * scale, (given + HIGHS).load() * scale
    bounds = bias + positive * low + negative * high, bias + positive * high + negative * low
    inverse = write_range(block, planes, *bounds, largest * scale, activation)
    (block + STARTS).store(coefficient(bias * inverse, planes))
    return scale * inverse


_scale_taps = traced(lambda planes, target, taps, factor: target.store(coefficient(taps.load() * factor, planes)))


@kernel
def scale(planes: Any, block: Any, given: Any, weights: Any, taps: int, activation: int) -> None:
    """Make a block of weights ready for inputs that the header `given` describes. The two may be the same."""
    factor = _scale_outputs(planes, block, given, weights, activation)
    for tap in range(taps):
        _scale_taps(planes, moved(block, HEADER + tap * LANES), moved(weights, (TAPS + tap) * LANES), factor)


def _build(stencil: Stencil) -> Any:
    taps, stride = stencil
    lag, lead = max(dy // stride for dy, _ in taps), -min(dy // stride for dy, _ in taps)

    def order(lanes: int) -> list[int]:
        """Each lane's output. With a stride the two halves take turns, since that needs only a blend to load."""
        return [lane // 2 + lane % 2 * lanes // 2 if stride == 2 else lane for lane in range(lanes)]

    def load(source: Pointer) -> Value:
        if stride == 1:
            return source.load()
        lanes = source.lanes
        return source.load().pick((lane + lane % 2 * lanes for lane in range(lanes)), (source + (lanes - 1)).load())

    @traced
    def masked_weights(coefficients: Pointer, planes: Pointer, x: Value, width: Value) -> Registers:
        column = columns(x * stride, [stride * lane for lane in order(planes.lanes)], planes)
        edge = width.converted("trunc", column.element)
        weights = [spread(coefficients[HEADER + i * LANES], planes) for i in range(len(taps))]
        inside = {dx: column > -1 - dx if dx < 0 else column < edge - dx for _, dx in taps}
        return tuple(
            inside[dx].select(weight, 0) if dx else weight for (_, dx), weight in zip(taps, weights, strict=True)
        )

    @traced
    def add_rows(sums: Registers, weights: Registers, source: Pointer, width: Value) -> Registers:
        totals = list(sums)
        for row, dx in sorted({(dy % stride, dx) for dy, dx in taps}):
            values = load(source + (width * row + dx))
            for (tap_dy, tap_dx), weight in zip(taps, weights, strict=True):
                if (tap_dy % stride, tap_dx) == (row, dx):
                    place = lag - tap_dy // stride
                    totals[place] = add_product(totals[place], values, weight)
        return tuple(totals)

    @traced
    def store(target: Pointer, samples: Value, limits: Registers) -> None:
        lanes = order(target.lanes)
        target.store(samples.at_least(limits[0]).at_most(limits[1]).pick(map(lanes.index, range(target.lanes))))

    read_limits = traced(
        lambda coefficients, planes: tuple(spread(coefficients[i], planes) for i in (FLOORS, CEILINGS, STARTS))
    )
    first_sums = traced(lambda limits: limits[2:] * (lag + 1 + lead))
    next_sums = traced(lambda sums, limits: (*sums[1:], limits[2]))

    @kernel
    def convolve(planes: Any, targets: Any, sources: Any, count: int, block: Any, height: int, width: int) -> None:
        """`block` points at the first channel's lane. The sizes are the input's."""
        rows, row_length = height // stride, width // stride
        for c in range(count):
            limits = read_limits(moved(block, c), planes)
            for x in range(last_strip(row_length, planes), -1, -lanes_of(planes)):
                masked, sums = masked_weights(moved(block, c), planes, x, width), first_sums(limits)
                strip, output = moved(planes, sources[c] + x * stride), moved(planes, targets[c] + x)
                # What is stored before the first row is whole goes to that row's place, which saves a branch.
                for y in range(rows):
                    sums = add_rows(sums, masked, moved(strip, y * stride * width), width)
                    store(moved(output, max(y - lag, 0) * row_length), sums[0], limits)
                    sums = next_sums(sums, limits)
                for y in range(lag):
                    store(moved(output, max(rows + y - lag, 0) * row_length), sums[0], limits)
                    sums = next_sums(sums, limits)

    return convolve


square, square_5, square_strided, square_5_strided = map(_build, BACKBONE_STENCILS)
across, down, star = map(_build, (ACROSS, DOWN, STAR))
