"""What the networks made of some boxes, before anything is decided."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from smsnet.core.poses import Poses


def confidence(box_scores: Any, pose_scores: Any) -> Any:
    """One score a detected person. The box counts for less, since it says little about how right the joints are."""
    return np.sqrt(box_scores) * pose_scores


@dataclass(frozen=True, eq=False)
class Observations:
    """A pose for each of N boxes. Some may hold nobody, and some the same person.

    Attributes:
        poses: their `confidence` is the pose's own score.
        box_scores: (N,) the detector's or the caller's; 1 for a box that came without one.
        angles: (N,) how far the crop was turned to stand the person upright, in radians clockwise.
    """

    poses: Poses
    box_scores: np.ndarray
    angles: np.ndarray

    @property
    def confidence(self) -> np.ndarray:
        return confidence(self.box_scores, self.poses.confidence)

    def scored(self) -> Poses:
        """The poses, numbered in order, with the confidence of box and pose together."""
        return replace(self.poses, confidence=self.confidence, ids=np.arange(1, len(self) + 1))

    def __len__(self) -> int:
        return len(self.poses)

    def __getitem__(self, rows: Any) -> "Observations":
        return Observations(self.poses[rows], self.box_scores[rows], self.angles[rows])

    def __add__(self, other: "Observations") -> "Observations":
        return Observations(
            Poses.joined(self.poses, other.poses),
            np.concatenate([self.box_scores, other.box_scores]),
            np.concatenate([self.angles, other.angles]),
        )
