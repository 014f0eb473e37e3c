"""How a person's joints moved between two frames, read from the pixels by optical flow.

Flow costs a twentieth of the pose network. It places the next crop, tells the smoother movement from noise, shows up
left-right swaps, and notices at once when a person has gone.
"""

from dataclasses import dataclass
from statistics import median

import cv2
import numpy as np

_PERSON_PIXELS = 64
"""The longer side of a person's box in the patch, whatever the frame's size."""
_MARGIN_PIXELS = 14
_WINDOW = (9, 9)
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.02)
_SAME_PIXELS = 11.0
"""The mean difference in grey levels up to which the surroundings of a joint count as found again."""


@dataclass(frozen=True)
class Movement:
    """Pixels moved by the person as a whole, (2,), and by each joint, (K, 2). A joint not `found` moves with the whole.

    `share` is the part of the person that was found, in 0..1.
    """

    shift: np.ndarray
    joints: np.ndarray
    found: np.ndarray
    share: float


class Patch:
    """A small grey picture of one person in the last frame."""

    def __init__(self, image: np.ndarray, box: np.ndarray) -> None:
        self._extent = box[2:] - box[:2]
        self._step = max(float(self._extent.max()), 16.0) / _PERSON_PIXELS
        self._size = (self._extent / self._step).astype(int) + 2 * _MARGIN_PIXELS
        self._origin = self._origin_for(box)
        self._grey = self._sample(image, self._origin)

    def fits(self, box: np.ndarray) -> bool:
        centred = np.abs(self._origin_for(box) - self._origin) + np.abs(box[2:] - box[:2] - self._extent) / 2
        return float(centred.max()) < 0.6 * _MARGIN_PIXELS * self._step

    def expose(self, gain: float) -> None:
        self._grey = cv2.convertScaleAbs(self._grey, alpha=gain)

    def follow(
        self, image: np.ndarray, box: np.ndarray, joints: np.ndarray, weights: np.ndarray, guesses: list[np.ndarray]
    ) -> Movement:
        """Looks for the last frame's joints in this one, about each guess at the shift until one holds."""
        before = ((joints - self._origin) / self._step).astype(np.float32)
        best = None
        for guess in guesses:
            # Sampling the very same pixels of a still person leaves nothing but noise for flow to find.
            origin = self._origin_for(box) + np.rint(guess)
            if np.abs(origin - self._origin).max() < 2 * self._step:
                origin = self._origin
            grey = self._sample(image, origin)
            start = ((joints + guess - origin) / self._step).astype(np.float32)
            after, status, error = cv2.calcOpticalFlowPyrLK(
                self._grey, grey, before, start, None, None, _WINDOW, 2, _STOP, cv2.OPTFLOW_USE_INITIAL_FLOW, 1e-5
            )
            found = (status[:, 0] > 0) & (error[:, 0] < _SAME_PIXELS)
            movement = _agreed(after * self._step + (origin - joints), found, weights, guess)
            if best is None or movement.share > best[0].share:
                best = movement, origin, grey
            if movement.share > 0.6:
                break
        assert best is not None
        movement, self._origin, self._grey = best
        return movement

    def _origin_for(self, box: np.ndarray) -> np.ndarray:
        return np.rint((box[:2] + box[2:] - self._size * self._step) / 2)

    def _sample(self, image: np.ndarray, origin: np.ndarray) -> np.ndarray:
        # Twice the size and then halved, since fine texture sampled sparsely would flicker as it moves.
        half = self._step / 2
        transform = np.array([[half, 0, origin[0]], [0, half, origin[1]]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        large = cv2.warpAffine(image, transform, (2 * self._size).tolist(), None, flags, cv2.BORDER_REPLICATE)
        return cv2.pyrDown(cv2.cvtColor(large, cv2.COLOR_RGB2GRAY))


def _agreed(moves: np.ndarray, found: np.ndarray, weights: np.ndarray, guess: np.ndarray) -> Movement:
    voters = moves[found & (weights >= weights.max() / 3)]
    share = float(weights @ found / (weights.sum() + 1e-9))
    shift = np.array([median(axis) for axis in voters.T.tolist()]) if len(voters) and share > 0.25 else guess
    return Movement(shift, np.where(found[:, None], moves, shift), found, share)
