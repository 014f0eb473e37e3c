"""Steady joints without lag: a Kalman filter for each joint, whose movement comes from optical flow.

A filter that sees only the network's joints cannot tell noise from the start of a movement, and so must either shake
or trail. This one is moved by the pixels, and asks the network only to correct it.
"""

from dataclasses import dataclass

import numpy as np

from smsnet.tracking.config import TrackerConfig
from smsnet.tracking.flow import Movement

LEAST_SCORE = 0.05
"""Here a joint may already be anywhere on the body."""


@dataclass(eq=False)
class JointFilter:
    """(K, 2) joints in pixels, and their (K,) variance in person sizes."""

    joints: np.ndarray
    variance: np.ndarray

    @classmethod
    def starting(cls, joints: np.ndarray, scores: np.ndarray, config: TrackerConfig) -> "JointFilter":
        return cls(joints, _noise(scores, config))

    def predict(self, movement: Movement, size: float, seconds: float, config: TrackerConfig) -> None:
        own, body = np.hypot(*(movement.joints - movement.shift).T), np.hypot(*movement.shift)
        # Flow errs the same way frame after frame, so its errors add up as lengths, not as variances.
        error = np.sqrt(self.variance) + (own * config.limb_flow_error + body * config.body_flow_error) / size
        unseen = config.drift**2 * seconds + config.unfound_error**2 * ~movement.found
        self.joints, self.variance = self.joints + movement.joints, error**2 + unseen

    def correct(self, joints: np.ndarray, scores: np.ndarray, restarted: np.ndarray, config: TrackerConfig) -> None:
        """The joints in the mask `restarted` are taken as they come."""
        noise = _noise(scores, config)
        gain = np.where(restarted, 1, self.variance / (self.variance + noise))
        self.joints, self.variance = self.joints + gain[:, None] * (joints - self.joints), gain * noise


def _noise(scores: np.ndarray, config: TrackerConfig) -> np.ndarray:
    return np.square(config.joint_noise / np.maximum(scores, LEAST_SCORE) ** 2)
