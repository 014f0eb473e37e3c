"""Repairing left and right limbs that the network swaps for a few frames."""

import numpy as np

from smsnet.tracking.anatomy import Anatomy

LONGEST_SWAP = 0.25
"""Seconds. If the network insists for longer, it was the earlier frames that were wrong."""
_LEAST_JUMP = 0.04
"""The mean jump of a limb's joints, in person sizes, below which left and right are too close to tell."""


class SideKeeper:
    def __init__(self, anatomy: Anatomy) -> None:
        self._limbs, self._mirror = anatomy.limbs, anatomy.mirror
        self._agreed_at = np.full(len(anatomy.limbs), -np.inf)

    def order(
        self, joints: np.ndarray, weights: np.ndarray, expected: np.ndarray, size: float, time: float
    ) -> np.ndarray:
        """The order of the joints that continues the limbs' paths to where they were `expected`."""
        limbs = self._limbs * (weights * weights[self._mirror])
        as_given = limbs @ np.hypot(*(joints - expected).T)
        if_swapped = limbs @ np.hypot(*(joints[self._mirror] - expected).T)
        jumped = (if_swapped < 0.4 * as_given) & (as_given > _LEAST_JUMP * size * limbs.sum(1))
        swapped = jumped & (time - self._agreed_at <= LONGEST_SWAP)
        self._agreed_at[~swapped] = time
        return np.where(swapped @ self._limbs, self._mirror, np.arange(len(joints)))
