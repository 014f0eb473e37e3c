"""Tensors of planes, and the tape: a step's calls with their memory planned once, which every step then plays."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor

from smsnet.backends.fused.layout import allocate
from smsnet.core.geometry import Size
from smsnet.training.cpu.sweeps import LINE, SAMPLES

Calls = list[Callable[[], object]]

BLOCK = 2**25
"""Floats allocated at a time. NumPy asks the system for huge pages for so large an array."""


@dataclass(eq=False)
class _Storage:
    """`filled` says which channels have had a gradient written; the next writer adds to those."""

    values: np.ndarray
    filled: np.ndarray
    gradient: np.ndarray | None = None
    needs_gradient: bool = False


class Planes:
    """Channels of (height x width x 8) floats. A slice shares the values and the gradient of the whole."""

    def __init__(self, tape: "Tape", storage: _Storage, channels: range, size: Size) -> None:
        self._tape, self._storage, self._channels, self.size = tape, storage, channels, size
        self._slice = slice(channels.start, channels.stop, channels.step)
        self.values = storage.values[self._slice]
        self.means: Planes | None = None

    def __len__(self) -> int:
        return len(self._channels)

    def __getitem__(self, channels: slice) -> "Planes":
        return Planes(self._tape, self._storage, self._channels[channels], self.size)

    @property
    def needs_gradient(self) -> bool:
        return self._storage.needs_gradient

    def mark(self) -> None:
        """Note that these values depend on something that is trained."""
        self._storage.needs_gradient = True

    def gradient(self) -> np.ndarray:
        """To read. Channels that nothing depended on are zero."""
        gradient, adds = self.gradient_target()
        if not adds:
            self._tape.add(gradient.fill, 0)
        return gradient

    def gradient_target(self) -> tuple[np.ndarray, bool]:
        """To write, and whether to add to what it holds."""
        storage = self._storage
        if storage.gradient is None:
            storage.gradient = self._tape.borrow(storage.values.shape)
        gradient, filled = storage.gradient[self._slice], storage.filled[self._slice]
        count = np.count_nonzero(filled)
        if 0 < count < len(filled):
            self._tape.add(gradient.__setitem__, ~filled, 0)
        filled.fill(True)
        return gradient, bool(count)

    def take_gradient_of(self, other: "Planes") -> bool:
        """Take over its memory instead of copying it, which is possible if both are whole and this has none yet."""
        ours, theirs = self._storage, other._storage
        if ours.gradient is not None or not self.values.shape == ours.values.shape == theirs.values.shape:
            return False
        other.gradient()
        ours.gradient, theirs.gradient = theirs.gradient, None
        ours.filled.fill(True)
        return True


class Tape:
    """Layers add their forward calls, and a way to add their backward calls, which `turn_back` then uses in reverse.

    Attributes:
        gradients: where each trainable parameter's gradient goes.
        forward, backward: the calls of each pass.
        statistics: the calls that bring the normalisations' running statistics up to date after the forward pass.
    """

    def __init__(self, gradients: dict[Tensor, Tensor]) -> None:
        self.gradients = gradients
        self.forward: Calls = []
        self.backward: Calls = []
        self.statistics: Calls = []
        self._calls = self.forward
        self._undoing: Calls = []
        self._free: dict[tuple[int, ...], list[np.ndarray]] = defaultdict(list)
        self._unused = np.empty(0, np.float32)

    def add(self, function: Callable[..., object], *arguments: Any, **options: Any) -> None:
        self._calls.append(partial(function, *arguments, **options))

    def borrow(self, shape: tuple[int, ...]) -> np.ndarray:
        if free := self._free[shape]:
            return free.pop()
        # An odd number of cache lines from plane to plane keeps the planes from sharing the cache's sets.
        pitch = (shape[1] // LINE + 1 | 1) * LINE
        if len(self._unused) < shape[0] * pitch:
            self._unused = allocate(max(shape[0] * pitch, BLOCK), np.float32)
        buffer, self._unused = np.split(self._unused, [shape[0] * pitch])
        return buffer.reshape(shape[0], pitch)[:, : shape[1]]

    def give_back(self, *buffers: np.ndarray | None) -> None:
        for buffer in buffers:
            if buffer is not None:
                self._free[buffer.shape].append(buffer)

    def new(self, channels: int, size: Size) -> Planes:
        """Unset planes, whose memory is given back when the backward pass has gone past them."""
        storage = _Storage(self.borrow((channels, size[0] * size[1] * SAMPLES)), np.zeros(channels, bool))
        self._undoing.append(lambda: self.give_back(storage.values, storage.gradient))
        return Planes(self, storage, range(channels), size)

    def record(self, backward: Callable[[], object], output: Planes, *inputs: Planes | Tensor | None) -> None:
        """Keep `backward` if any of the inputs or parameters that made `output` needs a gradient."""
        if any(x.needs_gradient if isinstance(x, Planes) else x is not None and x.requires_grad for x in inputs):
            output.mark()
            self._undoing.append(backward)

    def set_gradient(self, parameter: Tensor | None, values: np.ndarray) -> None:
        if parameter is not None and parameter.requires_grad:
            self.add(np.copyto, self.gradients[parameter].numpy().reshape(values.shape), values)

    def turn_back(self, outputs: list[Planes]) -> list[np.ndarray]:
        """End the forward pass and plan the backward one. Returns where the outputs' gradients must be put first."""
        self._calls = self.backward
        targets = [output.gradient_target()[0] for output in outputs]
        while self._undoing:
            self._undoing.pop()()
        return targets


def play(calls: Calls) -> None:
    for call in calls:
        call()
