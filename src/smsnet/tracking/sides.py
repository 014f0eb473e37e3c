"""Repairing left and right limbs that the network mixes up for a moment."""

from dataclasses import dataclass

import numpy as np

from smsnet.tracking.anatomy import Anatomy
from smsnet.tracking.config import TrackerConfig
from smsnet.tracking.observation import Observation


@dataclass(eq=False)
class Sides:
    """For each pair of limbs, the evidence that left and right are the right way round in the track.

    The network earns it by agreeing, and spends it, faster, by disagreeing; the surer it is, the more of either.
    So a side is held only against less evidence than it rests on, and a first frame that was wrong is not held at all.
    """

    evidence: np.ndarray

    def repair(
        self,
        seen: Observation,
        expected: np.ndarray,
        found: np.ndarray,
        size: float,
        seconds: float,
        anatomy: Anatomy,
        config: TrackerConfig,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The joints and scores with limbs put back where flow `expected` them, and a mask of joints that change sides."""
        twin, limbs = anatomy.mirror, anatomy.limbs
        to_own, to_twin = (np.hypot(*(seen.joints - each).T) for each in (expected, expected[twin]))
        apart = np.hypot(*(expected - expected[twin]).T) > config.limbs_apart * size
        astray = apart & (to_twin < config.swap_ratio * to_own)
        sureness = -np.log(1.01 - seen.scores) * seconds
        against, agreeing = (limbs * (astray * sureness)).max(1), limbs @ (apart * sureness) / limbs.sum(1)
        change = np.where(against > 0, -against, config.side_earning * agreeing)
        # Where left and right meet, flow cannot tell which comes out as which.
        self.evidence = (self.evidence + change).clip(0, config.side_evidence) * (limbs @ apart)
        if not astray.any():
            return seen.joints, seen.scores, astray
        held = ((limbs @ (astray & (found | bool(config.x6)))) & (self.evidence > 0)) @ limbs
        # The whole limb is sorted out at once. Where both twins lie on one side, the other stays where flow put it.
        crossed = held & (to_twin < to_own)
        order = np.where(crossed & crossed[twin], twin, np.arange(len(twin)))
        joints = np.where((crossed & ~crossed[twin] & (to_twin < config.swap_ratio * to_own))[:, None], expected, seen.joints[order])
        return joints, seen.scores[order], ((against > 0) @ limbs) & ~held
