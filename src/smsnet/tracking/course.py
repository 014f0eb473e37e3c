"""Where a person is heading, for finding them again after they were hidden."""

import math

import numpy as np

_STEADYING = 0.2
_LONGEST_IN_A_CROWD = 1.0


def rate(seconds: float, time_constant: float) -> float:
    """The weight of a new value in a running mean that forgets in real time."""
    return 1 - math.exp(-seconds / time_constant)


class Course:
    """A place and a steady velocity, as last seen clear of others: in a crossing, flow may follow the wrong person."""

    def __init__(self, centre: np.ndarray, time: float) -> None:
        self._centre, self._time, self._began = centre, time, time
        self.velocity = np.zeros(2)

    def update(self, centre: np.ndarray, velocity: np.ndarray, time: float, crowded: bool) -> None:
        seconds = time - self._time
        if seconds > (_LONGEST_IN_A_CROWD if crowded else 0):
            share = max(rate(seconds, _STEADYING), seconds / (time - self._began))
            self.velocity = self.velocity + share * (velocity - self.velocity)
            self._centre, self._time = centre, time

    def shift(self, jump: np.ndarray) -> None:
        self._centre = self._centre + jump

    def at(self, time: float) -> np.ndarray:
        return self._centre + self.velocity * (time - self._time)
