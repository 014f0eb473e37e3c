"""The memory that kernels work in.

A channel is a *plane*: height x width samples, row after row, then slack that whole-register loads and stores may run
into. A tensor is a table of channels, so splitting, joining and shuffling move nothing.

A sample times its plane's scale is the true value. Whatever writes a plane first works out bounds on what it will
write, from the range of its inputs in this picture. So nothing is calibrated, and nothing can overflow.
"""

from typing import Any, NamedTuple

from numba.extending import register_jitable

from smsnet.backends.fused.kernels.vectors import Pointer, Value, traced

ALIGNMENT = 64
SCALE, LOW, HIGH, MEAN = range(4)
"""A plane's statistics. The last three are of its samples, and the range always includes 0."""
SAMPLES_A_STATISTIC = 32
TERMS = 3
"""A channel is a weighted sum of up to two planes of its size and one of half its size, up-sampled."""
ABSENT = -1


class Memory(NamedTuple):
    """Pointers. The type of `planes` and `tiles` chooses between the exact and the fixed-point build of each kernel."""

    image: Any  # uint8 RGB
    tables: Any  # int32: steps, channel tables and lists of addresses
    weights: Any  # float32
    planes: Any  # samples: from address 0 up, what blocks hand to one another; below it, scratch for one block
    plane_stats: Any  # float32
    tiles: Any  # samples: the input of a 1x1 convolution
    inputs: Any  # float32: a description of each channel that is being read
    rounded: Any  # four bytes each: a 1x1 convolution's weights, scaled for this picture
    floats: Any  # float32: a step's small vectors, and the network's output


@register_jitable
def pitch_of(pixels: int) -> int:
    """The distance between planes, slack included. An odd number of lines spreads them over the cache's sets."""
    return ((pixels + ALIGNMENT - 1) // ALIGNMENT + 1 | 1) * ALIGNMENT


def stats_at(memory: Memory, address: Value) -> Pointer:
    return memory.plane_stats + (address >> SAMPLES_A_STATISTIC.bit_length() - 1)


stats_of = traced(stats_at)


@traced
def clear(target: Pointer) -> None:
    """Zero one register's worth."""
    target.store(target.zeros())


@traced
def clear_slack(plane: Pointer, pixels: Value) -> None:
    (plane + pixels).store(plane.zeros(2 * plane.lanes))
