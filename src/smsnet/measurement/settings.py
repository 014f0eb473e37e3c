"""What the user says about a clip, checked before any of it is read."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from smsnet.core.errors import InputError
from smsnet.core.skeleton import Skeleton
from smsnet.measurement.angles import SIGNED
from smsnet.measurement.choice import PLACES
from smsnet.measurement.cleaning import CUTOFF
from smsnet.measurement.repetitions import HEIGHTS

STATURES = (0.45, 2.6)
"""Metres, from a newborn to the tallest."""
_OTHER_UNITS = {"feet": 0.3048, "inches": 0.0254, "centimetres": 0.01, "millimetres": 0.001}
_FARTHEST = 60
"""Metres between two points in one view of a person."""
_NEAREST = 10
"""Pixels."""


@dataclass(frozen=True)
class Settings:
    """See `measure`."""

    height: float | None = None
    distance: Sequence[float] | None = None
    person: int | str | Sequence[int] | None = None
    at: Sequence[float] | None = None
    cutoff: float = CUTOFF
    angles: Mapping[str, Sequence[str]] = field(default_factory=dict)
    count: str | None = None
    facing: str | None = None
    tilt: float | None = None

    def __post_init__(self) -> None:
        if self.height is not None:
            _check_height(self.height)
        if self.distance is not None:
            _check_distance(self.distance)
        if self.height is not None and self.distance is not None:
            raise InputError("Give a height or a distance, but not both: each sets the scale.")
        if self.person is not None and self.at is not None:
            raise InputError("Choose the person by id or by a point, but not both.")
        ids = self.person if isinstance(self.person, Sequence) else [self.person]
        if self.person not in (None, *PLACES) and not (ids and all(isinstance(each, Integral) for each in ids)):
            raise InputError(f"The person is {self.person!r}, but it must be an id, several, or {', '.join(PLACES)}.")
        if self.at is not None and not _are_numbers(self.at, 2):
            raise InputError(f"The point is {self.at!r}, but it must be x and y in pixels.")
        if not _are_numbers([self.cutoff], 1) or self.cutoff < 0.1:
            raise InputError(f"The cut-off is {self.cutoff!r}, but it must be 0.1 Hz or more.")
        if self.facing not in (None, "left", "right"):
            raise InputError(f"The facing is {self.facing!r}, but it must be left or right.")
        if self.tilt is not None and not (_are_numbers([self.tilt], 1) and abs(self.tilt) <= 180):
            raise InputError(f"The tilt is {self.tilt!r}, but it must be degrees from -180 to 180.")

    def check_names(self, skeleton: Skeleton) -> None:
        for name, joints in self.angles.items():
            if not isinstance(name, str) or not name.strip() or name in (*SIGNED, *HEIGHTS):
                raise InputError(f"An angle of your own cannot be called {name!r}. Choose another name.")
            if isinstance(joints, str) or len(joints) != 3 or len({skeleton.find(each) for each in joints}) != 3:
                raise InputError(f"The angle {name} needs three different joints, with its corner in the middle.")
        if self.count not in (None, *(names := [*self.angles, *SIGNED, *HEIGHTS])):
            raise InputError(f"There is no {self.count!r} to count. Choose from {', '.join(names)}.")


def _check_height(height: Any) -> None:
    if not _are_numbers([height], 1):
        raise InputError(f"The height is {height!r}, but it must be a number of metres, such as 1.65.")
    if not STATURES[0] <= height <= STATURES[1]:
        guesses = [
            f" If that is {unit}, give {height * m:.2f}." for unit, m in _OTHER_UNITS.items() if 0.8 < height * m < 2.4
        ]
        raise InputError(f"The height is {height:g}, but it must be in metres, such as 1.65.{''.join(guesses)}")


def _check_distance(distance: Any) -> None:
    if not _are_numbers(distance, 5):
        raise InputError(f"The distance is {distance!r}, but it must be x1, y1, x2, y2 in pixels, and then metres.")
    if math.dist(distance[:2], distance[2:4]) < _NEAREST:
        raise InputError(f"The distance's two points must be at least {_NEAREST} pixels apart. Are they in pixels?")
    if not 0 < distance[4] <= _FARTHEST:
        raise InputError(f"The distance is {distance[4]:g}, but it must be in metres, above 0 and up to {_FARTHEST}.")


def _are_numbers(values: Any, count: int) -> bool:
    if not hasattr(values, "__len__") or len(values) != count:
        return False
    return all(isinstance(each, Real) and math.isfinite(each) for each in values)
