"""Choosing the one person whom a clip is about."""

import math

import numpy as np

from smsnet.core.geometry import box_centre
from smsnet.tracking.person import Person

_SECONDS_THAT_COUNT = 5.0
_TAKEOVER = 2.0


class MainPerson:
    """The largest, clearest and most central person over the last seconds, so that a passer-by does not take over."""

    def __init__(self) -> None:
        self.identity: int | None = None
        self._prominence: dict[int, float] = {}

    def update(self, people: list[Person], picture_size: np.ndarray, seconds: float) -> None:
        fade = math.exp(-seconds / _SECONDS_THAT_COUNT)
        earlier, self._prominence = self._prominence, {}
        for person in people:
            off_centre = math.hypot(*(box_centre(person.box) / picture_size - 0.5))
            now = person.visible * person.size**2 * person.confidence * max(1 - off_centre, 0.1)
            self._prominence[person.identity] = fade * earlier.get(person.identity, 0.0) + seconds * now
        best = max(self._prominence, key=self._prominence.__getitem__, default=None)
        held = self._prominence.get(self.identity or 0, 0.0)
        if best is None or self._prominence[best] > _TAKEOVER * held:
            self.identity = best
