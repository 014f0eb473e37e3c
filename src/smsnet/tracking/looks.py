"""The colours of a person's parts, which tell people apart when their places cannot."""

from dataclasses import dataclass

import numpy as np

from smsnet.tracking.anatomy import SAMPLES_PER_PART, Anatomy

_WHOLLY_DIFFERENT = 50.0
# Hue is counted more than brightness, which changes with every shadow.
_RGB_TO_OPPONENTS = np.array([[0.2, 0.7, 0.35], [0.2, -0.7, 0.35], [0.2, 0.0, -0.7]])


@dataclass(frozen=True)
class Looks:
    """(P, 3) colours, and (P,) weights for how well each part was seen."""

    colours: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, image: np.ndarray, joints: np.ndarray, scores: np.ndarray, anatomy: Anatomy) -> "Looks":
        x, y = (anatomy.samples @ joints + 0.5).astype(int).T
        pixels = image[np.minimum(np.maximum(y, 0), len(image) - 1), np.minimum(np.maximum(x, 0), image.shape[1] - 1)]
        # The middle half of each part's values, since some samples miss a thin limb.
        ranked = np.sort((pixels @ _RGB_TO_OPPONENTS).reshape(-1, SAMPLES_PER_PART, 3), 1)
        colours = ranked[:, SAMPLES_PER_PART // 4 : -SAMPLES_PER_PART // 4].sum(1) / (SAMPLES_PER_PART // 2)
        return cls(colours, np.sqrt(anatomy.worth) * (anatomy.parts @ scores))

    def difference(self, other: "Looks") -> float:
        """0 for the same colours and 1 for wholly different ones, over the parts seen in both."""
        weights = self.weights * other.weights
        gaps = np.minimum(np.sqrt(np.square(self.colours - other.colours).sum(1)) / _WHOLLY_DIFFERENT, 1)
        # With little seen in both, the answer leans to "cannot tell".
        return float((gaps @ weights + 0.3 * 0.1) / (weights.sum() + 0.1))

    def blended(self, newer: "Looks", rate: float) -> "Looks":
        kept, added = (1 - rate) * self.weights, rate * newer.weights
        share = (added / (kept + added + 1e-12))[:, None]
        return Looks(self.colours + share * (newer.colours - self.colours), kept + added)
