"""Joints under the marker names that Pose2Sim, Sports2D and their OpenSim models match: LKnee, RBigToe, Neck, Hip."""

import re
from collections.abc import Sequence
from functools import cache

import numpy as np

from smsnet.core.skeleton import COCO, FULL, MPII, Skeleton, side_and_part

_SHIPPED = (COCO, FULL, MPII)
_PARTS = {
    **{part: part.title() for part in ("nose", "eye", "ear", "neck", "thorax", "shoulder", "elbow", "wrist")},
    **{part: part.title() for part in ("hip", "knee", "ankle", "heel")},
    **{"bigtoe": "BigToe", "smalltoe": "SmallToe", "headtop": "Head", "upperneck": "Neck", "pelvis": "Hip"},
}
_MIDPOINTS = {"Neck": "shoulder", "Hip": "hip"}
"""Markers that those programs need, and the pair of joints that stands in where a shipped skeleton lacks one."""


def marker_names(skeleton: Skeleton) -> list[str]:
    """The skeleton's joints, and then any midpoints."""
    return [*_own_markers(skeleton), *_midpoints(skeleton)]


def with_midpoints(points: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """(T, K, 2) joints as (T, M, 2) markers."""
    return np.concatenate(
        [points, *(points[:, pair].mean(1, keepdims=True) for pair in _midpoints(skeleton).values())], 1
    )


def skeleton_of_markers(markers: Sequence[str]) -> Skeleton:
    """Older files have the joints' own names."""
    shipped = (each for each in _SHIPPED if list(markers) in (marker_names(each), list(each.names)))
    return next(shipped, None) or Skeleton.from_names(markers)


def one_word(name: str) -> str:
    return re.sub(r"[^\w.]", "_", name)


@cache
def _own_markers(skeleton: Skeleton) -> list[str]:
    """Only a skeleton with a person's hips is renamed, and only if no two joints would then share a name."""
    own = [one_word(name) for name in skeleton.names]
    parts = map(side_and_part, skeleton.names)
    usual = [
        side[:1].upper() + _PARTS[part] if part in _PARTS else name
        for name, (side, part) in zip(own, parts, strict=True)
    ]
    return usual if {"LHip", "RHip"} <= set(usual) and len(set(usual)) == len(usual) else own


@cache
def _midpoints(skeleton: Skeleton) -> dict[str, list[int]]:
    if skeleton.names not in [each.names for each in _SHIPPED]:
        return {}
    missing = {name: part for name, part in _MIDPOINTS.items() if name not in _own_markers(skeleton)}
    return {name: [skeleton.find(f"{side}_{part}") for side in ("left", "right")] for name, part in missing.items()}
