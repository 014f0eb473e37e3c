"""Joint angles, as they appear in the picture."""

from functools import cache

import numpy as np

from smsnet.core.poses import KEYPOINT_THRESHOLD, Poses
from smsnet.core.skeleton import Skeleton

SIDES = ("left", "right")
CORNERS = {
    "knee": ("hip", "knee", "ankle"),
    "hip": ("shoulder", "hip", "knee"),
    "elbow": ("shoulder", "elbow", "wrist"),
    "shoulder": ("hip", "shoulder", "elbow"),
}
_UP = np.array([0.0, -1.0])


def joint_angles(poses: Poses, threshold: float = KEYPOINT_THRESHOLD) -> dict[str, np.ndarray]:
    """Each angle that the skeleton has joints for, as (N,) degrees from 0 to 180; NaN where a joint is unsure.

    `left_knee` and its like lie between the two bones that meet there, so a straight leg is 180.
    `trunk` is the lean from the picture's vertical: 0 is upright.
    """
    names, corners, trunks = _joints_of_angles(poses.skeleton)
    points = np.where((poses.scores >= threshold)[..., None], poses.keypoints.astype(float), np.nan)
    first, second = (points[:, corners[:, end]] - points[:, corners[:, 1]] for end in (0, 2))
    angles = dict(zip(names, _angle_between(first, second).T, strict=True))
    if len(trunks):
        # From the side, the far shoulder or hip is often hidden, and the near ones are enough.
        angles["trunk"] = _angle_between(np.nansum(points[:, trunks[:, 0]] - points[:, trunks[:, 1]], axis=1), _UP)
    return angles


def angle_names(skeleton: Skeleton) -> list[str]:
    return list(joint_angles(Poses.empty(skeleton)))


@cache
def _joints_of_angles(skeleton: Skeleton) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The corners' names, their (A, 3) joints, and each side's shoulder and hip."""

    def find(side: str, parts: tuple[str, ...]) -> list[int | None]:
        return [skeleton.get(f"{side}_{part}") for part in parts]

    corners = {f"{side}_{name}": find(side, parts) for name, parts in CORNERS.items() for side in SIDES}
    corners = {name: joints for name, joints in corners.items() if None not in joints}
    trunks = [joints for side in SIDES if None not in (joints := find(side, ("shoulder", "hip")))]
    return list(corners), np.array([*corners.values()], int).reshape(-1, 3), np.array(trunks, int).reshape(-1, 2)


def _angle_between(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    sine = np.abs(first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0])
    cosine = (first * second).sum(-1)
    has_length = (sine != 0) | (cosine != 0)
    return np.where(has_length, np.degrees(np.arctan2(sine, cosine)), np.nan)
