"""Steady joints without lag: a Kalman filter for each joint, whose movement comes from optical flow.

A filter that sees only the network's joints cannot tell noise from the start of a movement, and so must either shake
or trail. This one is moved by the pixels, and asks the network only to correct it. Lengths are in person sizes.
"""

import numpy as np

from smsnet.tracking.course import rate
from smsnet.tracking.flow import Movement

_NETWORK_ERROR = 0.004
"""Of a joint that scores 1."""
_DRIFT = 0.0006
"""How far a joint may creep unseen in a second."""
_BODY_FLOW_NOISE, _LIMB_FLOW_NOISE = 0.001, 0.004
_BODY_FLOW_ERROR, _LIMB_FLOW_ERROR = 0.03, 0.6
"""The share of a movement that flow may get wrong. The window about a limb also holds background."""
_BRISK = 0.1
"""Person sizes a second, at and above which limbs may be anywhere that the network says."""
_LEAP = 0.08
_CLEAR_JOINT = 0.65


class Smoother:
    def __init__(self, joints: np.ndarray, scores: np.ndarray) -> None:
        self.joints = joints
        self._variance = _noise(scores)
        self._briskness, self._leap, self._uncorrected_for = 0.0, _LEAP, 0.0
        self._doubted = np.zeros(len(joints), bool)
        # Flow too small to tell from noise is saved up: noise cancels out, and a slow movement adds up.
        self._saved_shift, self._saved_own = np.zeros(2), np.zeros_like(joints)
        self._bias = np.zeros_like(joints)

    def move(self, movement: Movement, scores: np.ndarray, size: float, seconds: float) -> float:
        """Moves the joints with the pixels. Returns how far they moved against each other."""
        shift, own = self._saved_shift + movement.shift, self._saved_own + movement.joints - movement.shift
        shift_squared, own_squared = float(shift @ shift) / size**2, np.square(own / size).sum(1)
        shift_trust = _above_noise(shift_squared, _BODY_FLOW_NOISE)
        own_trust = _above_noise(own_squared, _LIMB_FLOW_NOISE)
        self._saved_shift, self._saved_own = (1 - shift_trust) * shift, (1 - own_trust[:, None]) * own
        self.joints = self.joints + (shift_trust * shift + own - self._saved_own)
        own_squared *= own_trust**2
        missed = 1 - movement.share
        self._variance = self._variance + (
            _LIMB_FLOW_ERROR**2 * own_squared
            + (_BODY_FLOW_ERROR**2 * shift_squared + _DRIFT**2 * seconds)
            + missed**4 * ~movement.found
        )
        reshaping = float(own_squared @ scores / scores.sum()) ** 0.5
        briskness = (reshaping / seconds / _BRISK) ** 2 + missed**2
        self._briskness = min(max(briskness, self._briskness * (1 - rate(seconds, 0.15))), 1)
        self._leap = _LEAP + seconds + missed
        self._uncorrected_for += seconds
        return reshaping

    def correct(self, joints: np.ndarray, scores: np.ndarray, size: float) -> None:
        surprise = joints - self.joints
        noise, surprise_squared = _noise(scores), np.square(surprise / size).sum(1)
        # While the pixels show a still person, a joint that leaps is the network changing its mind.
        variance = self._variance + self._briskness * surprise_squared * _above_noise(surprise_squared, noise**0.5)
        # But one that keeps pulling the same way has moved where flow could not see it, as on plain cloth.
        pull = surprise / (size * np.sqrt(surprise_squared + noise)[:, None])
        self._bias += (pull - self._bias) * min(rate(self._uncorrected_for, 0.4), 0.25)
        variance += 0.15 * noise * np.square(self._bias).sum(1) ** 3
        # An unclear joint that leaps away from where flow put it is believed only if it is still there next time.
        self._doubted = (surprise_squared > self._leap**2) & (scores < _CLEAR_JOINT) & ~self._doubted
        gain = variance / (variance + noise) * ~self._doubted
        self.joints = self.joints + gain[:, None] * surprise
        self._saved_own *= 1 - gain[:, None]
        self._variance, self._uncorrected_for = np.where(self._doubted, self._variance, gain * noise), 0.0


def _noise(scores: np.ndarray) -> np.ndarray:
    return np.square(_NETWORK_ERROR / np.maximum(scores, 0.2))


def _above_noise(squared: np.ndarray | float, noise: np.ndarray | float) -> np.ndarray:
    """Near 0 for a length within the noise, and near 1 well above it."""
    return np.square(squared) / (np.square(squared) + noise**4)
