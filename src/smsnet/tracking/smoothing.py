"""Steady joints without lag: a Kalman filter for each joint, whose movement comes from optical flow.

A filter that sees only the network's joints cannot tell noise from the start of a movement, and so must either shake
or trail. This one is moved by the pixels, and asks the network only to correct it. Lengths are in person sizes.
"""

import numpy as np

from smsnet.tracking.flow import Movement

_NETWORK_ERROR = 0.004
"""Of a joint that scores 1."""
_DRIFT = 0.0006
"""How far a joint may creep unseen in a second."""
_FLOW_NOISE = 0.002
_LIMB_FLOW_ERROR = 0.6
"""The share of a joint's own movement that flow may get wrong, since its window also holds background."""
_BODY_FLOW_ERROR = 0.03
_BRISK = 0.1
"""Person sizes a second, at and above which limbs may be anywhere that the network says."""
_UNKNOWN = 1.0
_LEAP = 0.08
_CLEAR_JOINT = 0.65


class Smoother:
    def __init__(self, joints: np.ndarray, scores: np.ndarray) -> None:
        self.joints = joints
        self._variance = _noise(scores)
        self._briskness = 0.0
        self._leap = _LEAP
        self._doubted = np.zeros(len(joints), bool)

    def move(self, movement: Movement, scores: np.ndarray, size: float, seconds: float) -> float:
        """Moves the joints with the pixels. Returns how far they moved against each other."""
        own = movement.joints - movement.shift
        own_squared, shift_squared = np.square(own / size).sum(1), float(movement.shift @ movement.shift) / size**2
        own_trust = _above_noise(own_squared, 2 * _FLOW_NOISE)
        shift_trust = _above_noise(shift_squared, _FLOW_NOISE / 2)
        self.joints = self.joints + shift_trust * movement.shift + own_trust[:, None] * own
        own_squared *= own_trust**2
        self._variance = self._variance + (
            _LIMB_FLOW_ERROR**2 * own_squared
            + (_BODY_FLOW_ERROR**2 * shift_squared + _DRIFT**2 * seconds)
            + _UNKNOWN * (1 - movement.share) ** 4 * ~movement.found
        )
        self._leap = _LEAP + seconds + 1 - movement.share
        reshaping = float(own_squared @ scores / scores.sum()) ** 0.5
        unseen = (1 - movement.share) ** 2
        self._briskness = min(
            max((reshaping / seconds / _BRISK) ** 2 + unseen, self._briskness * 0.5 ** (seconds / 0.1)), 1
        )
        return reshaping

    def correct(self, joints: np.ndarray, scores: np.ndarray, size: float) -> None:
        surprise = joints - self.joints
        noise, surprise_squared = _noise(scores), np.square(surprise / size).sum(1)
        # While the pixels show a still person, a joint that leaps is the network changing its mind.
        variance = self._variance + self._briskness * surprise_squared * _above_noise(surprise_squared, noise**0.5)
        # An unclear joint that leaps away from where flow put it is believed only if it is still there next time.
        self._doubted = (surprise_squared > self._leap**2) & (scores < _CLEAR_JOINT) & ~self._doubted
        gain = variance / (variance + noise) * ~self._doubted
        self.joints = self.joints + gain[:, None] * surprise
        self._variance = np.where(self._doubted, self._variance, gain * noise)


def _noise(scores: np.ndarray) -> np.ndarray:
    return np.square(_NETWORK_ERROR / np.maximum(scores, 0.2))


def _above_noise(squared: np.ndarray | float, noise: np.ndarray | float) -> np.ndarray:
    """Near 0 for a length within the noise, and near 1 well above it."""
    return np.square(squared) / (np.square(squared) + noise**4)
