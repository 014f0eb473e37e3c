"""What tracking needs to know of a body, worked out from any skeleton."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from smsnet.skeleton import Skeleton

SAMPLES_PER_PART = 5


@dataclass(frozen=True, eq=False)
class Anatomy:
    """Attributes:
    sigmas, mirror: the skeleton's, as arrays.
    limbs: (L, K) masks, each a left limb with its right twin, which are mistaken for each other as a whole.
    parts: (P, K) weights that give each bone's or the trunk's mean over its joints.
    samples: (P * SAMPLES_PER_PART, K) weights that give points on the parts.
    upward: (K,) weights that give the line from the hips to the shoulders, or None without those joints.
    """

    sigmas: np.ndarray
    mirror: np.ndarray
    limbs: np.ndarray
    parts: np.ndarray
    samples: np.ndarray
    upward: np.ndarray | None


@cache
def anatomy_of(skeleton: Skeleton) -> Anatomy:
    joint = np.eye(len(skeleton))
    segments = [(joint[a], joint[b]) for a, b in skeleton.edges] or [(each, each) for each in joint]
    trunk = [skeleton.find(f"{side}_{part}") for part in ("hip", "shoulder") for side in ("left", "right")]
    upward = None
    if None not in trunk:
        left_hip, right_hip, left_shoulder, right_shoulder = joint[np.array(trunk)]
        upward = (left_shoulder + right_shoulder - left_hip - right_hip) / 2
        # The bones run along the trunk's outline, and would miss the shirt.
        for t in (0.25, 0.4, 0.6, 0.75):
            segments.append((t * left_hip + (1 - t) * right_hip, t * left_shoulder + (1 - t) * right_shoulder))
    along = np.linspace(0.1, 0.9, SAMPLES_PER_PART)[:, None]
    samples = np.array([start + along * (end - start) for start, end in segments])
    return Anatomy(
        np.array(skeleton.sigmas),
        np.array(skeleton.mirror),
        _limbs(skeleton),
        samples.mean(1),
        samples.reshape(-1, len(skeleton)),
        upward,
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
