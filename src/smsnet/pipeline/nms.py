"""Non-maximum suppression."""

import numpy as np

from smsnet.core.geometry import box_areas, oks
from smsnet.core.poses import Poses


def oks_nms(poses: Poses, same: float) -> list[int]:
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
