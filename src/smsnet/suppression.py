"""Dropping detections that hold nobody, or somebody who is already counted."""

import numpy as np

from smsnet.geometry import box_areas, oks
from smsnet.poses import Poses

SAME_POSE = 0.75
CERTAIN_BOX = 0.7
LEAST_CONFIDENCE = 0.4


def confidence(box_scores: np.ndarray, pose_scores: np.ndarray) -> np.ndarray:
    """One score a detected person. The box counts for less, since it says little about how right the joints are."""
    return np.sqrt(box_scores) * pose_scores


def is_convincing(box_scores: np.ndarray, pose_scores: np.ndarray, threshold: float) -> np.ndarray:
    """A mask of the detections that hold a person. A low box `threshold` lowers this bar too."""
    least = min(LEAST_CONFIDENCE, 0.75 * threshold**0.5)
    return (box_scores >= CERTAIN_BOX) | (confidence(box_scores, pose_scores) >= least)


def distinct_people(poses: Poses, same: float = SAME_POSE) -> list[int]:
    """Indices of the poses that do not repeat a more confident one, the most confident first."""
    areas = box_areas(poses.boxes)
    kept: list[int] = []
    for index in np.argsort(-poses.confidence, kind="stable").tolist():
        likeness = oks(
            poses.keypoints[index],
            poses.keypoints[kept],
            (areas[index] + areas[kept]) / 2,
            poses.skeleton.sigmas,
            poses.scores[index],
        )
        if not (likeness > same).any():
            kept.append(index)
    return kept
