"""Joint accuracy through time, on clips in which one person is labelled on every frame."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from smsnet.core.errors import InputError
from smsnet.core.poses import Poses
from smsnet.core.skeleton import Skeleton

LIMB_JOINTS = tuple(f"{side}_{part}" for part in ("elbow", "wrist", "knee", "ankle") for side in ("left", "right"))
TOLERANCE = 0.1
"""In person sizes: the longer side of the box around a frame's labelled joints."""


@dataclass(frozen=True, eq=False)
class JointTrack:
    """One person's true (T, K, 2) joints, and a (T, K) mask of those that are labelled."""

    skeleton: Skeleton
    keypoints: np.ndarray
    visible: np.ndarray


def read_joint_track(path: str | os.PathLike[str]) -> JointTrack:
    """From JSON with the keys `names`, `keypoints` and `visible`."""
    try:
        labels = json.loads(Path(path).read_bytes())
        skeleton, keypoints = Skeleton.from_names(labels["names"]), np.array(labels["keypoints"], float)
        visible = np.array(labels["visible"], float) > 0
        if keypoints.shape != (*visible.shape, 2) or visible.shape[1:] != (len(skeleton),):
            raise ValueError(f"found {len(skeleton)} names, and the shapes {keypoints.shape} and {visible.shape}")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: expected JSON with names, keypoints (T, K, 2) and visible (T, K): {error}") from None
    return JointTrack(skeleton, keypoints, visible & np.isfinite(keypoints).all(-1))


def limb_errors(truth: JointTrack, found: Sequence[Poses]) -> np.ndarray:
    """(T, J) distances of the `LIMB_JOINTS` in person sizes: NaN where unlabelled, and infinite where nobody is found.

    A skeleton with none of those is scored on all its joints. In each frame, the nearest pose is the one scored.
    """
    names = truth.skeleton.names
    limbs = [joint for joint in map(truth.skeleton.get, LIMB_JOINTS) if joint is not None] or list(range(len(names)))
    own = {joint: index for joint, name in enumerate(names) if (index := found[0].skeleton.get(name)) is not None}
    if lacking := [names[joint] for joint in limbs if joint not in own]:
        raise InputError(f"The model has no joint {lacking[0]!r}. Choose one with the labels' skeleton.")
    # One joint alone gives no size.
    errors = np.where(truth.visible & (truth.visible.sum(1, keepdims=True) > 1), np.inf, np.nan)
    for row, poses, keypoints, visible in zip(errors, found, truth.keypoints, truth.visible, strict=True):
        shared = [joint for joint in own if visible[joint]]
        if len(poses) and shared and visible.sum() > 1:
            gaps = np.linalg.norm(poses.keypoints[:, [own[joint] for joint in shared]] - keypoints[shared], axis=-1)
            row[shared] = gaps[gaps.mean(1).argmin()] / max(np.ptp(keypoints[visible], axis=0).max(), 1)
    return errors[:, limbs]


def percent_correct(errors: np.ndarray, tolerance: float = TOLERANCE) -> float:
    return 100 * float((errors[~np.isnan(errors)] <= tolerance).mean())
