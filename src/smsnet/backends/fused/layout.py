"""Where things lie in a plan's memory: planes, scratch room and tables."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from smsnet.backends.fused import steps
from smsnet.backends.fused.kernels.memory import ABSENT, ALIGNMENT, TERMS, pitch_of
from smsnet.core.geometry import Size


class Plane:
    """A plane's address, which becomes free again as soon as no tensor holds this object."""

    __slots__ = ("_free", "address")

    def __init__(self, address: int, free: list[int]) -> None:
        self.address, self._free = address, free

    def __del__(self) -> None:
        self._free.append(self.address)


class Channel(NamedTuple):
    """gain x plane + second_gain x second + small_gain x the up-sampled small plane. Readers do the sum."""

    plane: Plane | None
    second: Plane | None = None
    small: Plane | None = None
    gain: float = 1.0
    second_gain: float = 1.0
    small_gain: float = 1.0

    def times(self, factor: float) -> "Channel":
        return Channel(*self[:TERMS], self.gain * factor, self.second_gain * factor, self.small_gain * factor)  # type: ignore[call-arg,arg-type]

    @property
    def is_one_plane(self) -> bool:
        return self.second is None and self.small is None


class Tensor(NamedTuple):
    channels: list[Channel]
    size: Size

    @property
    def pixels(self) -> int:
        return self.size[0] * self.size[1]


class Needs(NamedTuple):
    """How many elements of each kind of memory a plan may touch."""

    planes: int
    scratch: int
    tiles: int
    factors: int


class Layout:
    """Hands out room, and collects the steps and the tables that they name."""

    def __init__(self) -> None:
        self.steps: list[steps.Step] = []
        self._tables = [np.zeros(1, np.int32)]  # the first entry is where the steps start
        self._table_size = 1
        self._free: defaultdict[int, list[int]] = defaultdict(list)
        # Kernels read a few values before a plane, so nothing starts at 0.
        self._planes_end = self._scratch_end = self._most_scratch = ALIGNMENT
        self._most_tiles = self._most_factors = 1

    def plane(self, pixels: int) -> Plane:
        """The plane that was freed last, which is the likeliest to be in the cache."""
        free = self._free[pixels]
        if free:
            return Plane(free.pop(), free)
        self._planes_end += pitch_of(pixels)
        return Plane(self._planes_end - pitch_of(pixels), free)

    def tensor(self, count: int, size: Size) -> Tensor:
        return Tensor([Channel(self.plane(size[0] * size[1])) for _ in range(count)], size)

    def release_scratch(self) -> None:
        self._scratch_end = ALIGNMENT

    def scratch(self, count: int, pixels: int) -> range:
        """The addresses of `count` planes in a row."""
        start = self._scratch_end
        self._scratch_end += count * pitch_of(pixels)
        self._most_scratch = max(self._most_scratch, self._scratch_end)
        return range(start, self._scratch_end, pitch_of(pixels))

    def reserve_tiles(self, size: int) -> None:
        self._most_tiles = max(self._most_tiles, size)

    def reserve_factors(self, size: int) -> None:
        self._most_factors = max(self._most_factors, size)

    def table(self, numbers: Iterable[int] | np.ndarray) -> int:
        self._tables.append(np.asarray(numbers, np.int32).ravel())
        self._table_size += self._tables[-1].size
        return self._table_size - self._tables[-1].size

    def address_table(self, channels: list[Channel]) -> int:
        return self.table([channel.plane.address for channel in channels if channel.plane])

    def channel_table(self, rows: list[tuple[float, ...]]) -> int:
        """A table of `channel_row`s."""
        self.reserve_factors(1 + TERMS * len(rows))
        values = np.array(rows)
        gains = values[:, TERMS:].astype(np.float32).view(np.int32)
        return self.table(np.hstack([values[:, :TERMS].astype(np.int32), gains]))

    def needs(self) -> Needs:
        return Needs(self._planes_end, self._most_scratch, self._most_tiles, self._most_factors)

    def tables(self) -> np.ndarray:
        rows = np.zeros((len(self.steps), steps.ROW_LENGTH), np.int32)
        for row, step in zip(rows, self.steps, strict=True):
            row[: 1 + len(step)] = steps.KINDS.index(type(step)), *step
        self._tables[0][0] = self._table_size
        return np.concatenate([*self._tables, rows.ravel()])


def channel_row(channel: Channel) -> tuple[float, ...]:
    plane, second, small, gain, second_gain, small_gain = channel
    assert plane is not None
    return (
        plane.address,
        second.address if second else ABSENT,
        small.address if small else ABSENT,
        gain,
        second_gain,
        small_gain,
    )
