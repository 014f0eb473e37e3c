"""Non-maximum suppression."""

import numpy as np

from smsnet.core.geometry import box_areas, box_iou, oks
from smsnet.core.poses import Poses


def nms_with_box_voting(cells: np.ndarray, same: float, most: int) -> np.ndarray:
    """Each person's best score, with the mean of the boxes that agree with the best one."""
    cells = cells[np.argsort(-cells[:, 4], kind="stable")]
    is_free = np.ones(len(cells), bool)
    kept: list[list[float]] = []
    while is_free.any() and len(kept) < most:
        best = int(is_free.argmax())
        agrees = box_iou(cells[best : best + 1], cells)[0] > same
        agrees[best] = True
        votes = cells[agrees, 4] ** 2
        kept.append([*(votes @ cells[agrees, :4] / votes.sum()), cells[best, 4]])
        is_free &= ~agrees
    return np.reshape(kept, (-1, 5))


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
