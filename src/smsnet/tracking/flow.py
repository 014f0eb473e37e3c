"""How a person's joints moved between two frames, read from the pixels by optical flow.

Flow costs a twentieth of the pose network. It places the next crop, tells the smoother movement from noise, shows up
left-right swaps, and notices at once when a person has gone.
"""

from dataclasses import dataclass
from statistics import median

import cv2
import numpy as np

from smsnet.tracking.observation import box_size

STEP, FEWEST_PIXELS, MOST_PIXELS = 3, 48, 128
"""A patch has a pixel for every `STEP` of the frame's, while that keeps a person's size in it within these limits."""
MARGIN = 0.2
"""Around the box, in person sizes."""
WINDOW, LEVELS = (9, 9), 2
STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.02)
SAME_PIXELS = 11.0
"""The mean difference in grey levels up to which the surroundings of a joint count as found again."""
VOTING_SCORE, LEAST_SHARE = 1 / 3, 0.2
"""The body's shift is the median of the joints that score this share of the best, if this much of it was found."""


@dataclass(frozen=True, eq=False)
class Movement:
    """Pixels moved by the person as a whole, (2,), and by each joint, (K, 2). A joint not `found` moves with the whole.

    `share` is the part of the person that was found, in 0..1.
    """

    shift: np.ndarray
    joints: np.ndarray
    found: np.ndarray
    share: float


@dataclass(eq=False)
class Patch:
    """A small grey picture of one person in the last frame. Its pixel (x, y) is the frame's origin + step * (x, y)."""

    grey: np.ndarray
    origin: np.ndarray
    step: float

    @classmethod
    def around(cls, image: np.ndarray, box: np.ndarray) -> "Patch":
        size = box_size(box)
        step = size / min(max(size / STEP, FEWEST_PIXELS), MOST_PIXELS)
        origin, (width, height) = np.rint(box[:2] - MARGIN * size), (box[2:] - box[:2] + 2 * MARGIN * size) / step
        return cls(_sample(image, origin, step, (round(height), round(width))), origin, step)

    def fits(self, box: np.ndarray) -> bool:
        corners = np.concatenate([self.origin, self.origin + self.step * np.array(self.grey.shape[::-1])])
        return bool(np.abs((box - corners) * (1, 1, -1, -1) / box_size(box) - MARGIN).max() < MARGIN / 2)

    def change_since(self, earlier: "Patch") -> float:
        """Grey levels between the two histograms. Movement, which only rearranges pixels, hardly changes it."""
        return float(cv2.absdiff(*(np.sort(each.grey, None, "stable") for each in (self, earlier))).mean())

    def follow(
        self, image: np.ndarray, joints: np.ndarray, weights: np.ndarray, guess: np.ndarray
    ) -> "tuple[Movement, Patch]":
        """Looks for the last frame's joints in this one, about a guess at the shift. Also gives this frame's patch."""
        # Sampling the very same pixels of a still person leaves nothing but noise for flow to find.
        origin = self.origin + (np.rint(guess) if np.abs(guess).max() > self.step else 0)
        grey = _sample(image, origin, self.step, self.grey.shape)
        before, start = (np.array([joints - self.origin, joints + guess - origin]) / self.step).astype(np.float32)
        after, status, error = cv2.calcOpticalFlowPyrLK(
            self.grey, grey, before, start, None, None, WINDOW, LEVELS, STOP, cv2.OPTFLOW_USE_INITIAL_FLOW, 1e-5
        )
        found = (status[:, 0] > 0) & (error[:, 0] < SAME_PIXELS)
        moves, voters = after * self.step + (origin - joints), found & (weights >= VOTING_SCORE * weights.max())
        share = float(weights @ found / weights.sum())
        agreed = voters.any() and share > LEAST_SHARE
        shift = np.array([median(axis) for axis in moves[voters].T.tolist()]) if agreed else guess
        return Movement(shift, np.where(found[:, None], moves, shift), found, share), Patch(grey, origin, self.step)


def _sample(image: np.ndarray, origin: np.ndarray, step: float, shape: tuple[int, ...]) -> np.ndarray:
    # Twice the size and then halved, since fine texture sampled sparsely would flicker as it moves.
    transform = np.array([[step / 2, 0, origin[0]], [0, step / 2, origin[1]]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    large = cv2.warpAffine(image, transform, (2 * shape[1], 2 * shape[0]), None, flags, cv2.BORDER_REPLICATE)
    return cv2.pyrDown(cv2.cvtColor(large, cv2.COLOR_RGB2GRAY))
