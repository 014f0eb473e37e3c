"""Repairing left and right limbs that the network mixes up for a moment."""

from dataclasses import dataclass

import numpy as np

from smsnet.tracking.anatomy import Anatomy
from smsnet.tracking.config import TrackerConfig
from smsnet.tracking.observation import Observation


@dataclass(eq=False)
class Sides:
    """For each pair of limbs, the evidence that a track has left and right the right way round.

    The network earns it by agreeing, and spends it faster by disagreeing; the surer it is, the more of either.
    So a side is held only against less evidence than it rests on, and one wrong frame is never held at all.
    """

    evidence: np.ndarray

    def repair(
        self,
        seen: Observation,
        expected: np.ndarray,
        size: float,
        seconds: tuple[float, float],
        anatomy: Anatomy,
        config: TrackerConfig,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The joints and scores, with limbs put back where flow `expected` them; and a mask of limbs that were not.

        `seconds` are since the last observation, all of which agreement vouches for, and since the last frame.
        """
        twin, limbs = anatomy.mirror, anatomy.limbs
        to_own, to_twin = (np.hypot(*(seen.joints - each).T) for each in (expected, expected[twin]))
        apart = anatomy.core & (np.hypot(*(expected - expected[twin]).T) > config.limbs_apart * size)
        on_twin = to_twin < config.swap_ratio * to_own
        sureness, weights = -np.log(1.01 - seen.scores), limbs * (apart * seen.scores)
        against = (limbs * (apart * on_twin * sureness)).max(1)
        agreeing = weights @ sureness / (weights.sum(1) + 1e-9)
        change = np.where(against > 0, -against * seconds[1], config.side_earning * agreeing * seconds[0])
        # Where left and right meet, flow cannot tell which comes out as which.
        self.evidence = (self.evidence + change).clip(0, config.side_evidence) * (limbs @ apart)
        held = ((against > 0) & (self.evidence > 0)) @ limbs
        # A limb is sorted out as a whole. Where both twins lie on one side, the stray stays where flow put it.
        crossed = held & (to_twin < to_own) & (to_twin < to_own)[twin]
        order = np.where(crossed, twin, np.arange(len(twin)))
        joints = np.where((held & on_twin & ~crossed)[:, None], expected, seen.joints[order])
        return joints, seen.scores[order], ((against > 0) @ limbs) & ~held
