"""One person through time."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from smsnet.core.geometry import box_centre
from smsnet.pipeline.observations import confidence
from smsnet.tracking.anatomy import Anatomy
from smsnet.tracking.appearance import Appearance
from smsnet.tracking.config import TrackerConfig
from smsnet.tracking.flow import Patch
from smsnet.tracking.motion import MotionModel, rate
from smsnet.tracking.observation import Observation, box_size
from smsnet.tracking.sides import Sides
from smsnet.tracking.smoothing import JointFilter


@dataclass(eq=False)
class Track:
    identity: int
    last: Observation
    box: np.ndarray
    scores: np.ndarray
    size: float
    appearance: Appearance
    motion: MotionModel
    filter: JointFilter
    patch: Patch
    flow_velocity: np.ndarray
    found: np.ndarray
    sides: Sides
    born_at: float
    seen_at: float
    detected_at: float
    box_score: float
    visible: bool = True
    leaving: bool = False
    followed: float = 0.0
    reshaped: float = 0.0
    steadiness: float = 0.0
    prominence: float = 0.0
    chosen: bool = False

    @classmethod
    def starting(
        cls, identity: int, seen: Observation, image: np.ndarray, time: float, anatomy: Anatomy, config: TrackerConfig
    ) -> "Track":
        return cls(
            identity,
            seen,
            seen.box,
            seen.scores,
            box_size(seen.box),
            seen.appearance,
            MotionModel.starting(box_centre(seen.box), config),
            JointFilter.starting(seen.joints, seen.scores, config),
            Patch.around(image, seen.box),
            flow_velocity=np.zeros(2),
            found=np.zeros(len(seen.joints), bool),
            sides=Sides(np.zeros(len(anatomy.limbs))),
            born_at=time,
            seen_at=time,
            detected_at=time,
            box_score=seen.box_score,
        )

    @property
    def confidence(self) -> float:
        return float(confidence(self.box_score, self.last.pose_score))

    def follow(
        self, image: np.ndarray, seconds: float, jump: np.ndarray, anatomy: Anatomy, config: TrackerConfig
    ) -> None:
        """Moves the joints and the box with the pixels, to where they are expected in this frame."""
        weights, guess = self.scores * anatomy.core, self.flow_velocity * seconds + jump
        movement, patch = self.patch.follow(image, self.filter.joints, weights, guess)
        if movement.share < config.flow_holds and math.hypot(*guess) > config.position_noise * self.size:
            stopped = self.patch.follow(image, self.filter.joints, weights, np.zeros(2))
            movement, patch = max((movement, patch), stopped, key=lambda each: each[0].share)
        self.filter.predict(movement, self.size, seconds, config)
        own = np.square(movement.joints - movement.shift).sum(1)
        self.reshaped += math.sqrt(own @ weights / weights.sum()) / self.size
        self.box, self.patch = self.box + np.tile(movement.shift, 2), patch
        self.followed, self.found, self.flow_velocity = (
            movement.share,
            movement.found,
            (movement.shift - jump) / seconds,
        )

    def update(
        self, seen: Observation, image: np.ndarray, time: float, anatomy: Anatomy, config: TrackerConfig
    ) -> None:
        seconds, unbroken = time - self.seen_at, self.followed > config.flow_fails
        self.motion.correct(box_centre(seen.box), config.position_noise * (1 + config.covered_noise * seen.covered))
        if unbroken:
            joints, self.scores, changed = self.sides.repair(seen, self.filter.joints, self.found, self.size, seconds, anatomy, config)
            self.filter.variance[changed] = 1
            self.filter.correct(joints, self.scores, self.size, config)
        else:
            self.scores, self.filter = seen.scores, JointFilter.starting(seen.joints, seen.scores, config)
            self.flow_velocity, self.sides = self.motion.velocity, Sides(np.zeros(len(anatomy.limbs)))
        if not (unbroken and self.patch.fits(seen.box)):
            self.patch = Patch.around(image, seen.box)
        step = min(seconds, config.detect_seconds)
        self.steadiness += (self.followed - self.steadiness) * rate(step, 0.3)
        learning = rate(step, min(time - self.born_at, config.appearance_seconds)) * (1 - seen.covered) ** 2
        self.appearance = self.appearance.blended(seen.appearance, learning)
        self.size += (box_size(seen.box) - self.size) * rate(seconds, 0.3)
        if seen.detected:
            self.detected_at, self.box_score = time, seen.box_score
        self.last, self.box, self.seen_at, self.visible, self.reshaped = seen, seen.box, time, True, 0.0

    def lose(self, image: np.ndarray, config: TrackerConfig) -> None:
        if self.visible:
            ahead = self.motion.centre + config.memory_after_leaving * self.motion.velocity
            self.leaving = bool(((ahead < 0) | (ahead > image.shape[1::-1])).any())
            self.visible, self.followed = False, 0.0

    def expose(self, gain: float) -> None:
        """Brightens or darkens what is remembered of them, as the camera has just done."""
        self.appearance, self.patch.grey = (
            self.appearance.exposed(gain),
            cv2.convertScaleAbs(self.patch.grey, alpha=gain),
        )

    def is_replaced_by(self, seen: Observation, config: TrackerConfig) -> bool:
        """Whether this is a jump cut: someone who stood clear and steady is all at once somebody else."""
        return (
            self.visible
            and self.steadiness > config.steady
            and self.followed < config.sudden * self.steadiness
            and max(seen.covered, self.last.covered) == 0
            and seen.pose_score > config.least_pose
            and math.hypot(*self.motion.velocity) < config.x5 * self.size
            and self.appearance.distance(seen.appearance) > config.least_sudden
        )
