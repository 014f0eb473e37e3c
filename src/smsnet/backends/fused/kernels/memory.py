"""The memory that kernels work in.

A channel is a *plane*: height x width values, row after row, then slack that whole-register loads and stores may run
into. A tensor is a table of channels, so splitting, joining and shuffling move nothing.
"""

from typing import Any, NamedTuple

from numba.extending import register_jitable

from smsnet.backends.fused.kernels.vectors import Pointer, Value, traced

ALIGNMENT = 64
SCALE, PEAK, MEAN = range(3)
OVERFLOWED = 0
"""The entry of `facts`, before any plane's, that is set when a value may have been too large for a half float."""
LARGEST_HALF = 65_000
TERMS = 3
"""A channel is a weighted sum of up to two planes of its size and one of half its size, up-sampled."""
ABSENT = -1


class Memory(NamedTuple):
    """Pointers. The types of `planes` and `tiles` choose between the exact and the 16-bit builds of each kernel."""

    image: Any  # uint8 RGB
    tables: Any  # int32: steps, channel tables and lists of addresses
    weights: Any  # float32
    planes: Any  # float32 or half floats: what blocks hand to one another
    facts: Any  # float32: for each plane, a scale that readers still have to apply, a bound on its values, their mean
    scratch: Any  # float32: planes that live within one block
    tiles: Any  # float32, or int32 holding two channels' int16: the input of a 1x1 convolution
    factors: Any  # float32: the value of one step of `tiles`, then the factor of each term of the channels being read


@register_jitable
def pitch_of(pixels: int) -> int:
    """The distance between planes, slack included. An odd number of lines spreads them over the cache's sets."""
    return ((pixels + ALIGNMENT - 1) // ALIGNMENT + 1 | 1) * ALIGNMENT


@traced
def facts_of(facts: Pointer, address: Value) -> Pointer:
    return facts + (address >> 4)


@traced
def clear(target: Pointer) -> None:
    """Zero one register's worth."""
    target.store(target.zeros())
