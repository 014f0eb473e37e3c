"""What tracking needs to know of a body, worked out from any skeleton."""

import math

import numpy as np

from smsnet.core.poses import KEYPOINT_THRESHOLD
from smsnet.core.skeleton import DEFAULT_SIGMA, Skeleton

SAMPLES_PER_PART = 16
TRUNK_BANDS = 3
PADDING = 0.05
"""From the outermost joints to the box: this share of their extent along that axis, plus this share of the longer."""
MOST_JOINTS, LIKELY_JOINT = 0.7, 0.1
"""With this share of a person's joints sure, the box is drawn anew round all that score this much."""
STEADY_BOX = 0.03
"""A box that would change by less than this share stays, since every new crop moves the joints a little."""


class Anatomy:
    """A skeleton as arrays.

    Attributes:
        core: the joints that decide anything, so that asking for feet does not change who is followed.
        sigmas, mirror: the skeleton's.
        limbs: (L, K) masks, each a left limb with its right twin, which are mistaken for each other as a whole.
        samples: (P, SAMPLES_PER_PART, K) weights that turn joints into points on each part of the body.
        parts: (P, K) weights that turn the joints' scores into how much each part counts.
    """

    def __init__(self, skeleton: Skeleton, scored_joints: int) -> None:
        self.core = np.arange(len(skeleton)) < scored_joints
        self.sigmas, self.mirror, self.limbs = np.array(skeleton.sigmas), np.array(skeleton.mirror), _limbs(skeleton)
        joint = np.eye(len(skeleton))
        bones = [bone for bone in skeleton.edges if max(bone) < scored_joints]
        bones = bones or [(each, each) for each in range(scored_joints)]
        hips, shoulders, ears = (
            [skeleton.get(f"{side}_{part}") for side in ("left", "right")] for part in ("hip", "shoulder", "ear")
        )
        samples, self._upward = [], None
        if None not in hips + shoulders:
            self._upward = (joint[np.array(shoulders)] - joint[np.array(hips)]).mean(0)
            # The trunk's bones run along its outline, and would miss the shirt.
            bones = [bone for bone in bones if not set(bone) <= {*hips, *shoulders}]
            samples += _bands(joint[np.array(hips)], joint[np.array(shoulders)], TRUNK_BANDS)
        if None not in shoulders + ears:
            samples += _bands(joint[np.array(shoulders)], joint[np.array(ears)], 1)
        worth = [1.0] * len(samples)
        twin = skeleton.mirror
        for a, b in sorted({min(tuple(sorted((a, b))), tuple(sorted((twin[a], twin[b])))) for a, b in bones}):
            along = _between(joint[[a, twin[a]]], joint[[b, twin[b]]], SAMPLES_PER_PART // 2)
            samples.append(np.concatenate(along))
            # A joint's tolerance is a fair measure of how much body there is around it, and faces are much alike.
            worth.append(min(self.sigmas[[a, b]].mean() / DEFAULT_SIGMA, 1))
        self.samples = np.array(samples)
        self.parts = self.samples.mean(1) * np.sqrt(worth)[:, None]

    def lean(self, joints: np.ndarray) -> float:
        """Radians clockwise from upright; 0 for a skeleton without hips and shoulders."""
        x, y = (0, -1) if self._upward is None else (self._upward @ joints).tolist()
        return math.atan2(x, -y)

    def fitted_box(self, box: np.ndarray, joints: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """The next crop's box. Centring it on the joints gains a point of joint accuracy over only widening it."""
        sure = joints[self.core & (scores > KEYPOINT_THRESHOLD)]
        if len(sure) < 2:
            return box
        low, high = sure.min(0), sure.max(0)
        extent = high - low
        padding = PADDING * (extent + extent.max())
        low, high = low - padding, high + padding
        # Unsure joints may lie anywhere in the box, and an animal's few joints say little about its outline.
        if self._upward is not None and len(sure) >= MOST_JOINTS * self.core.sum():
            likely = joints[self.core & (scores > LIKELY_JOINT)]
            fitted = np.concatenate([likely.min(0) - padding, likely.max(0) + padding])
            return fitted if np.abs(fitted - box).max() > STEADY_BOX * extent.max() else box
        return np.concatenate([np.minimum(box[:2], low), np.maximum(box[2:], high)])


def _between(start: np.ndarray, end: np.ndarray, count: int) -> np.ndarray:
    return np.linspace(start, end, count + 2)[1:-1]


def _bands(lower: np.ndarray, upper: np.ndarray, count: int) -> list[np.ndarray]:
    """Grids of points across the area between two pairs of joints."""
    side = math.isqrt(SAMPLES_PER_PART)
    return np.split(
        np.concatenate([_between(left, right, side) for left, right in _between(lower, upper, side * count)]), count
    )


def _limbs(skeleton: Skeleton) -> np.ndarray:
    mirror, edges = skeleton.mirror, {frozenset(edge) for edge in skeleton.edges}
    limb_of = {joint: {joint, twin} for joint, twin in enumerate(mirror) if joint != twin}
    # Shoulders and hips are joined to their twins. A bone between two such joints is the trunk, which parts the limbs.
    girdles = {joint for joint in limb_of if frozenset((joint, mirror[joint])) in edges}
    for a, b in skeleton.edges:
        if a in limb_of and b in limb_of and not {a, b} <= girdles:
            joined = limb_of[a] | limb_of[b]
            limb_of.update(dict.fromkeys(joined, joined))
    limbs = sorted({tuple(sorted(limb)) for limb in limb_of.values()})
    return np.array([[joint in limb for joint in range(len(mirror))] for limb in limbs], bool).reshape(-1, len(mirror))
