"""What tracking needs to know of a body, worked out from any skeleton."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from smsnet.core.skeleton import DEFAULT_SIGMA, Skeleton

SAMPLES_PER_PART = 16
_TRUNK_WORTH = 3.0


@dataclass(frozen=True, eq=False)
class Anatomy:
    """A skeleton as arrays. Most are weights that, multiplied by a person's (K, 2) joints, give points on the body.

    Attributes:
        sigmas, mirror: the skeleton's.
        limbs: (L, K) masks, each a left limb with its right twin, which are mistaken for each other as a whole.
        samples: (P * SAMPLES_PER_PART, K) points on each part: half the trunk, or a bone and its twin.
        parts: (P, K) each part's middle.
        worth: (P,) how much each part's colour says about who this is.
        upward: (K,) the line from the hips to the shoulders, or None without those joints.
    """

    sigmas: np.ndarray
    mirror: np.ndarray
    limbs: np.ndarray
    samples: np.ndarray
    parts: np.ndarray
    worth: np.ndarray
    upward: np.ndarray | None


@cache
def anatomy_of(skeleton: Skeleton) -> Anatomy:
    joint, mirror, sigmas = np.eye(len(skeleton)), skeleton.mirror, np.array(skeleton.sigmas)
    bones = skeleton.edges or [(each, each) for each in range(len(skeleton))]
    trunk = [skeleton.get(f"{side}_{part}") for part in ("hip", "shoulder") for side in ("left", "right")]
    parts, worth, upward = [], [], None
    if None not in trunk:
        left_hip, right_hip, left_shoulder, right_shoulder = joint[np.array(trunk)]
        upward = (left_shoulder + right_shoulder - left_hip - right_hip) / 2
        # The trunk's bones run along its outline, and would miss the shirt.
        bones = [bone for bone in bones if not set(bone) <= set(trunk)]
        for rows in np.split(np.linspace([left_hip, right_hip], [left_shoulder, right_shoulder], 10)[1:-1], 2):
            parts.append(np.concatenate([np.linspace(left, right, 6)[1:-1] for left, right in rows]))
            worth.append(_TRUNK_WORTH)
    for a, b in sorted({min(tuple(sorted(bone)), tuple(sorted(mirror[end] for end in bone))) for bone in bones}):
        ends = joint[[[a, b], [mirror[a], mirror[b]]]]
        parts.append(np.concatenate([np.linspace(start, end, SAMPLES_PER_PART // 2 + 2)[1:-1] for start, end in ends]))
        # A joint's tolerance is a fair measure of how much body there is around it.
        worth.append(sigmas[a] * sigmas[b] / DEFAULT_SIGMA**2)
    samples = np.array(parts)
    return Anatomy(
        sigmas, np.array(mirror), _limbs(skeleton), np.concatenate(samples), samples.mean(1), np.array(worth), upward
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
