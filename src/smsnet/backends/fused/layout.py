"""Where things lie in a plan's memory: planes, scratch room and tables."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from smsnet.backends.fused import steps
from smsnet.backends.fused.kernels.memory import ABSENT, ALIGNMENT, TERMS, pitch_of
from smsnet.core.geometry import Size

HUGE_PAGE = 2**21


def allocate(count: int, dtype: Any, *, in_huge_pages: bool = False) -> np.ndarray:
    """Zeros that start on a cache line. Huge pages, where NumPy gets them, save a fifteenth of a crop's time."""
    size, boundary = count * np.dtype(dtype).itemsize, HUGE_PAGE if in_huge_pages else 64
    block = np.zeros(size + -size % boundary + boundary, np.uint8)  # NumPy asks for them from two pages' size up
    return block[-block.ctypes.data % boundary :][:size].view(dtype)


class NoKernelError(Exception):
    """The model has a part that the engine cannot run."""


def require(condition: object, what: str) -> None:
    if not condition:
        raise NoKernelError(what)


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

    planes: int = 0
    scratch: int = 0
    tiles: int = 0
    inputs: int = 0
    rounded: int = 0
    floats: int = 0

    def or_more(self, other: "Needs") -> "Needs":
        return Needs(*map(max, self, other))


class Layout:
    """Hands out room, and collects the steps and the tables that they name."""

    def __init__(self) -> None:
        self.steps: list[steps.Step] = []
        self._tables = [np.zeros(1, np.int32)]  # the first entry is where the steps start
        self._table_size = 1
        self._free: defaultdict[int, list[int]] = defaultdict(list)
        self._planes_end = self._scratch_start = 0
        self._needs = Needs(floats=ALIGNMENT)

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
        self._scratch_start = 0

    def scratch(self, count: int, pixels: int) -> range:
        """The addresses of `count` planes in a row, which are free again after the block."""
        self._scratch_start -= count * pitch_of(pixels)
        self.reserve(scratch=-self._scratch_start)
        return range(self._scratch_start, self._scratch_start + count * pitch_of(pixels), pitch_of(pixels))

    def scratch_tensor(self, count: int, size: Size) -> Tensor:
        return Tensor([Channel(Plane(address, [])) for address in self.scratch(count, size[0] * size[1])], size)

    def reserve(self, **sizes: int) -> None:
        self._needs = self._needs.or_more(Needs(**sizes))

    def table(self, numbers: Iterable[int] | np.ndarray) -> int:
        self._tables.append(np.asarray(numbers, np.int32).ravel())
        self._table_size += self._tables[-1].size
        return self._table_size - self._tables[-1].size

    def address_table(self, channels: list[Channel]) -> int:
        return self.table([channel.plane.address for channel in channels if channel.plane])

    def channel_table(self, rows: list[tuple[float, ...]]) -> int:
        """A table of `channel_row`s."""
        values = np.array(rows)
        gains = values[:, TERMS:].astype(np.float32).view(np.int32)
        return self.table(np.hstack([values[:, :TERMS].astype(np.int32), gains]))

    def row(self, step: steps.Step) -> int:
        """A step that another one names, and that does not run by itself."""
        return self.table(_row(step))

    def needs(self) -> Needs:
        # Kernels read a few samples before a plane, and a few after its slack.
        return self._needs._replace(planes=self._planes_end + ALIGNMENT, scratch=self._needs.scratch + ALIGNMENT)

    def tables(self) -> np.ndarray:
        self._tables[0][0] = self._table_size
        return np.concatenate([*self._tables, np.array(list(map(_row, self.steps)), np.int32).ravel()])


def _row(step: steps.Step) -> list[int]:
    return [steps.KINDS.index(type(step)), *step] + [0] * (steps.ROW_LENGTH - 1 - len(step))


def channel_row(channel: Channel) -> tuple[float, ...]:
    require(channel.plane, "up-sampling that is not followed by a sum")
    plane, second, small, gain, second_gain, small_gain = channel
    assert plane is not None
    addresses = plane.address, second.address if second else ABSENT, small.address if small else ABSENT
    return *addresses, gain, second_gain if second else 0, small_gain if small else 0
