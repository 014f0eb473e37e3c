"""Where a person is heading, for finding them again after they were hidden."""

import math
from dataclasses import dataclass

import numpy as np

from smsnet.tracking.config import TrackerConfig


def rate(seconds: float, time_constant: float) -> float:
    """The weight of a new value in a running mean that forgets in real time."""
    return 1 - math.exp(-seconds / time_constant)


@dataclass(eq=False)
class MotionModel:
    """A constant-velocity Kalman filter of a box's centre.

    Attributes:
        centre, velocity: in pixels, and pixels a second.
        covariance: (2, 2) of position and velocity along either axis, in person sizes.
    """

    centre: np.ndarray
    velocity: np.ndarray
    covariance: np.ndarray

    @classmethod
    def starting(cls, centre: np.ndarray, config: TrackerConfig) -> "MotionModel":
        return cls(centre, np.zeros(2), np.diag([config.position_noise, config.first_speed]) ** 2)

    def predict(self, seconds: float, camera_shift: np.ndarray, config: TrackerConfig) -> None:
        step = np.array([[1, seconds], [0, 1]])
        noise = np.array([[seconds**3 / 3, seconds**2 / 2], [seconds**2 / 2, seconds]]) * config.acceleration**2
        self.centre = self.centre + self.velocity * seconds + camera_shift
        self.covariance = step @ self.covariance @ step.T + noise

    def correct(self, centre: np.ndarray, noise: float) -> None:
        gain, surprise = self.covariance[0] / (self.covariance[0, 0] + noise**2), centre - self.centre
        self.centre, self.velocity = self.centre + gain[0] * surprise, self.velocity + gain[1] * surprise
        self.covariance = self.covariance - gain[:, None] * self.covariance[0]
