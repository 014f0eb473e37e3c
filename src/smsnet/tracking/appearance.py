"""The colours of a person's parts, which tell people apart when their places cannot."""

from dataclasses import dataclass

import numpy as np

from smsnet.tracking.anatomy import SAMPLES_PER_PART, Anatomy

# Log levels keep dark clothes apart, and brightness counts for less than hue, since it changes with every shadow.
# On the MOT clips this ranks a stranger above the same person in 3% of pairs, against 5% for plain levels.
LOG_LEVELS = np.log(np.arange(256) + 30.0)
RGB_TO_OPPONENTS = 3 * np.array([[0.1, 0.7, 0.35], [0.1, -0.7, 0.35], [0.1, 0.0, -0.7]])
"""Scaled so that colours 1 apart are wholly different."""


@dataclass(frozen=True, eq=False)
class Appearance:
    """(P, 3) colours, and (P,) weights for how well each part was seen."""

    colours: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, image: np.ndarray, joints: np.ndarray, scores: np.ndarray, anatomy: Anatomy) -> "Appearance":
        x, y = np.moveaxis((anatomy.samples @ joints + 0.5).astype(int), -1, 0)
        pixels = image[np.minimum(np.maximum(y, 0), len(image) - 1), np.minimum(np.maximum(x, 0), image.shape[1] - 1)]
        # The middle half of each part's values, since some samples miss a thin limb.
        ranked, quarter = np.sort(LOG_LEVELS[pixels] @ RGB_TO_OPPONENTS, 1), SAMPLES_PER_PART // 4
        return cls(ranked[:, quarter:-quarter].mean(1), anatomy.parts @ scores)

    def blended(self, newer: "Appearance", rate: float) -> "Appearance":
        kept, added = (1 - rate) * self.weights, rate * newer.weights
        return Appearance(
            self.colours + (added / (kept + added))[:, None] * (newer.colours - self.colours), kept + added
        )

    def exposed(self, gain: float) -> "Appearance":
        return Appearance(self.colours + np.log(gain) * RGB_TO_OPPONENTS.sum(0), self.weights)


def appearance_distances(first: list[Appearance], second: list[Appearance]) -> np.ndarray:
    """(N, M): 0 for the same colours and 1 for wholly different ones, over the parts seen in both."""
    gaps = np.array([each.colours for each in first])[:, None] - np.array([each.colours for each in second])
    weights = np.array([each.weights for each in first])[:, None] * np.array([each.weights for each in second])
    return (np.minimum(np.sqrt(np.square(gaps).sum(-1)), 1) * weights).sum(-1) / weights.sum(-1)
