"""Repairing left and right limbs that the network mixes up for a few frames."""

import numpy as np

from smsnet.tracking.anatomy import Anatomy

LONGEST_SWAP = 0.3
"""Seconds. If the network insists for longer, it was the earlier frames that were wrong."""
_LONGEST_STEP = 0.15
"""Seconds between frames, beyond which legs really do change places."""
_LIMB_JUMP, _JOINT_JUMP = 0.04, 0.08
"""In person sizes. Below these, left and right are too close to tell."""
_MUCH_NEARER = 0.4


class SideKeeper:
    def __init__(self, anatomy: Anatomy, time: float) -> None:
        self._limbs, self._mirror = anatomy.limbs, anatomy.mirror
        self._time, self._agreed_at = time, np.full(len(anatomy.mirror), time)

    def repair(
        self, joints: np.ndarray, scores: np.ndarray, expected: np.ndarray, found: np.ndarray, size: float, time: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """The joints and scores, with those that jumped to their twins put back near where flow `expected` them.

        Once a swap has lasted it stands, and the third value is the order that corrects the earlier joints.
        """
        twin, step, self._time = self._mirror, time - self._time, time
        as_given = np.hypot(*(joints - expected).T)
        if step > _LONGEST_STEP or as_given.max() < _LIMB_JUMP * size:
            self._agreed_at[:] = time
            return joints, scores, None
        if_swapped, weights = np.hypot(*(joints[twin] - expected).T), scores * found
        limbs = self._limbs * (weights * weights[twin])
        limb_jumped = limbs @ as_given > np.maximum(limbs @ if_swapped / _MUCH_NEARER, _LIMB_JUMP * size * limbs.sum(1))
        on_twin = (as_given > np.maximum(if_swapped[twin] / _MUCH_NEARER, _JOINT_JUMP * size)) & found & found[twin]
        swapped = limb_jumped @ self._limbs | (on_twin & on_twin[twin])
        since = np.where(swapped, np.minimum(self._agreed_at, self._agreed_at[twin]), self._agreed_at)
        brief = (swapped | on_twin) & (time - since <= LONGEST_SWAP)
        self._agreed_at[~brief] = time
        own = np.arange(len(twin))
        order = np.where(swapped & brief, twin, own)
        # Both twins on one limb leave nothing to swap, so the stray one stays where flow put it.
        repaired = np.where((brief & ~swapped)[:, None], expected, joints[order])
        return repaired, scores[order], np.where(swapped & ~brief, twin, own)
