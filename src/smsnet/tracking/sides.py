"""Repairing left and right limbs that the network mixes up for a moment."""

import numpy as np

from smsnet.tracking.anatomy import Anatomy
from smsnet.tracking.config import TrackerConfig


def swapped_limbs(
    joints: np.ndarray, expected: np.ndarray, weights: np.ndarray, size: float, anatomy: Anatomy, config: TrackerConfig
) -> np.ndarray:
    """For each limb: 1 if it is where flow `expected` it, -1 if it is where its twin was, and 0 if that is unclear."""
    limbs = anatomy.limbs * (weights * weights[anatomy.mirror])
    as_given, if_swapped = (limbs @ np.hypot(*(each - expected).T) for each in (joints, joints[anatomy.mirror]))
    apart = np.maximum(as_given, if_swapped) > config.limbs_apart * size * limbs.sum(1)
    return apart * (1.0 * (as_given < config.swap_ratio * if_swapped) - (if_swapped < config.swap_ratio * as_given))
