"""What a convolution will write, worked out for one block of outputs at a time, one to a lane.

A header is a few lines, each a register long. The block's weights, scaled for this picture, follow it.
"""

from typing import Any

from smsnet.backends.fused.kernels.activations import RELU, RELU6, curve_scale
from smsnet.backends.fused.kernels.fixed_point import HEADROOM, TINY, coefficient
from smsnet.backends.fused.kernels.memory import HIGH, LOW, SCALE, Memory, clear, stats_of
from smsnet.backends.fused.kernels.processor import LANES
from smsnet.backends.fused.kernels.vectors import Pointer, Value, kernel, moved

SCALES, LOWS, HIGHS, FLOORS, CEILINGS, STARTS, SHIFTS, HEADER = range(0, 8 * LANES, LANES)
"""The planes' statistics; their lows and highs as samples; what sums start from; how far they are shifted right."""


def write_range(header: Pointer, planes: Pointer, low: Value, high: Value, least: Value, activation: Value) -> Value:
    """For results from `low` to `high` before the activation. Gives 1 over the scale, which is at least `least`."""
    is_curve = activation > RELU6
    low, high = low.at_most(0.0), high.at_least(0.0)
    scale = (high.at_least(0.0 - low) * HEADROOM).at_least(least) + TINY
    scale = is_curve.select(curve_scale(scale), scale)
    inverse = 1.0 / scale
    low = (is_curve | (activation < RELU)).select(low, 0.0) * inverse
    high = (is_curve | (activation < RELU6)).select(high, high.at_most(6.0)) * inverse
    for line, values in enumerate((scale, low, high, coefficient(low, planes), coefficient(high, planes))):
        (header + line * LANES).store(values)
    return inverse


@kernel
def to_planes(memory: Memory, addresses: Any, header: Any, count: int) -> None:
    for lane in range(count):
        stats = stats_of(memory, addresses[lane])
        stats[SCALE], stats[LOW], stats[HIGH] = header[SCALES + lane], header[LOWS + lane], header[HIGHS + lane]


@kernel
def from_planes(memory: Memory, header: Any, first_lane: int, addresses: Any, count: int) -> None:
    for line in (SCALES, LOWS, HIGHS):
        clear(moved(header, line))
    for index in range(count):
        stats, lane = stats_of(memory, addresses[index]), moved(header, first_lane + index)
        lane[SCALES], lane[LOWS], lane[HIGHS] = stats[SCALE], stats[LOW], stats[HIGH]
