"""One row of the pipeline's observations, with what tracking adds to it."""

from dataclasses import dataclass

import numpy as np

from smsnet.core.geometry import box_areas, shared_areas
from smsnet.pipeline import Observations
from smsnet.tracking.anatomy import Anatomy
from smsnet.tracking.appearance import Appearance
from smsnet.tracking.config import TrackerConfig


@dataclass(frozen=True, eq=False)
class Observation:
    """One person's pose in one frame.

    Attributes:
        box: the crop's, fitted to the joints.
        detected: whether the detector saw them in this frame, or the caller did.
        turned: whether the crop was turned to stand them upright.
        covered: the largest share of the box that somebody else's covers.
    """

    joints: np.ndarray
    scores: np.ndarray
    box: np.ndarray
    pose_score: float
    box_score: float
    appearance: Appearance
    detected: bool
    turned: bool
    covered: float

    def noise(self, config: TrackerConfig) -> float:
        """How far the box's centre may be from the person's, in person sizes."""
        return config.position_noise * (1 + config.covered_noise * self.covered)


def described(
    image: np.ndarray, found: Observations, boxes: np.ndarray, detected: np.ndarray, anatomy: Anatomy
) -> list[Observation]:
    """Each row as an `Observation`. `boxes` are the rows' own, then those of anybody else in view."""
    poses, boxes = found.poses, boxes.astype(np.float64)
    joints, scores = poses.keypoints.astype(np.float64), poses.scores.astype(np.float64) + 1e-9
    covered = (shared_areas(boxes, boxes) * (1 - np.eye(len(boxes)))).max(1, initial=0) / (box_areas(boxes) + 1e-9)
    return [
        Observation(
            joints[row],
            scores[row],
            boxes[row],
            float(poses.confidence[row]),
            float(found.box_scores[row]),
            Appearance.of(image, joints[row], scores[row], anatomy),
            bool(detected[row]),
            bool(found.angles[row]),
            float(covered[row]),
        )
        for row in range(len(found))
    ]


def within(boxes: np.ndarray, image: np.ndarray) -> np.ndarray:
    return np.minimum(np.maximum(boxes, 0), image.shape[1::-1] * 2)


def box_size(box: np.ndarray) -> float:
    """The longer side: the "person size" in which the tracker measures every length."""
    x1, y1, x2, y2 = box.tolist()
    return max(x2 - x1, y2 - y1, 1.0)
