"""One person through time."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from smsnet.core.geometry import box_centre
from smsnet.pipeline.observations import confidence
from smsnet.tracking.anatomy import Anatomy
from smsnet.tracking.appearance import Appearance, appearance_distances
from smsnet.tracking.config import TrackerConfig
from smsnet.tracking.flow import Patch
from smsnet.tracking.motion import MotionModel, rate
from smsnet.tracking.observation import Observation, box_size
from smsnet.tracking.sides import Sides
from smsnet.tracking.smoothing import JointFilter

LATELY = 0.3
"""Seconds over which a size and a patch's change are averaged, and the most that one observation stands for."""


@dataclass(eq=False)
class Track:
    """Everything known of one identity.

    Attributes:
        last, seen_at: the last observation, and its time.
        box_score, detected_at, best_box_score: the detector's last score for them, its time, and the best so far.
        box, scores: the last observation's; the box moved along by flow since, and the scores on their proper sides.
        size: the box's longer side, steadied.
        flow_velocity: how fast flow last saw them move against the background, in pixels a second.
        step: the seconds since the frame before.
        leaving: whether they were lost on their way out of the picture.
        followed: the share of them that flow found in this frame.
        change, usual_change: of their patch's histogram, in this frame and lately.
        reshaped: how far a sure joint has moved against the body since the last observation, in person sizes.
        prominence, chosen: kept by `Selection`.
    """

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
    sides: Sides
    born_at: float
    seen_at: float
    detected_at: float
    box_score: float
    best_box_score: float
    step: float = 0.0
    visible: bool = True
    leaving: bool = False
    followed: float = 0.0
    reshaped: float = 0.0
    change: float = 0.0
    usual_change: float = 1.0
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
            sides=Sides(np.zeros(len(anatomy.limbs))),
            born_at=time,
            seen_at=time,
            detected_at=time,
            box_score=seen.box_score,
            best_box_score=seen.box_score,
        )

    @property
    def confidence(self) -> float:
        return float(confidence(self.box_score, self.last.pose_score))

    def follow(
        self, image: np.ndarray, seconds: float, camera_shift: np.ndarray, anatomy: Anatomy, config: TrackerConfig
    ) -> None:
        """Moves the joints and the box with the pixels, to where they are expected in this frame."""
        weights, guess = self.scores * anatomy.core, self.flow_velocity * seconds + camera_shift
        movement, patch = self.patch.follow(image, self.filter.joints, weights, guess)
        if movement.share < config.flow_holds and math.hypot(*guess) > config.position_noise * self.size:
            # The guess was wrong if they stopped short, or if a camera's clock is uneven.
            stopped = self.patch.follow(image, self.filter.joints, weights, np.zeros(2))
            movement, patch = max((movement, patch), stopped, key=lambda each: each[0].share)
        self.usual_change += (self.change - self.usual_change) * rate(seconds, LATELY)
        self.change = patch.change_since(self.patch)
        self.filter.predict(movement, self.size, seconds, config)
        own = np.hypot(*(movement.joints - movement.shift).T)
        self.reshaped += float((own * weights).max()) / self.size
        self.box, self.patch, self.step = self.box + np.tile(movement.shift, 2), patch, seconds
        self.followed, self.flow_velocity = movement.share, (movement.shift - camera_shift) / seconds

    def update(
        self, seen: Observation, image: np.ndarray, time: float, anatomy: Anatomy, config: TrackerConfig
    ) -> None:
        seconds, unbroken = time - self.seen_at, self.followed > config.flow_fails
        self.motion.correct(box_centre(seen.box), seen.noise(config))
        if unbroken:
            joints, self.scores, mixed = self.sides.repair(
                seen, self.filter.joints, self.size, (seconds, self.step), anatomy, config
            )
            self.filter.correct(joints, self.scores, mixed, config)
            # A limb that is held against the network gets another look in the next frame.
            self.reshaped = 0.0 if np.array_equal(joints, seen.joints) else math.inf
        else:
            self.scores, self.filter = seen.scores, JointFilter.starting(seen.joints, seen.scores, config)
            self.flow_velocity, self.sides, self.reshaped = self.motion.velocity, Sides(0 * self.sides.evidence), 0.0
        if not (unbroken and self.patch.fits(seen.box)):
            self.patch = Patch.around(image, seen.box)
        learning = rate(min(seconds, LATELY), min(time - self.born_at, config.appearance_seconds))
        self.appearance = self.appearance.blended(seen.appearance, learning * (1 - seen.covered) ** 2)
        self.size += (box_size(seen.box) - self.size) * rate(seconds, LATELY)
        if seen.detected:
            self.detected_at, self.box_score = time, seen.box_score
            self.best_box_score = max(self.best_box_score, seen.box_score)
        self.last, self.box, self.seen_at, self.visible = seen, seen.box, time, True

    def lose(self, image: np.ndarray, config: TrackerConfig) -> None:
        if self.visible:
            ahead = self.motion.centre + config.memory_after_leaving * self.motion.velocity
            self.leaving = bool(((ahead < 0) | (ahead > image.shape[1::-1])).any())
            self.visible, self.followed = False, 0.0

    def expose(self, gain: float) -> None:
        """Brightens or darkens what is remembered of them, as the camera has just done."""
        self.appearance = self.appearance.exposed(gain)
        self.patch.grey = cv2.convertScaleAbs(self.patch.grey, alpha=gain)

    def is_forgotten(self, time: float, config: TrackerConfig) -> bool:
        memory = config.memory_after_leaving if self.leaving else config.memory_seconds
        return not self.visible and time - self.seen_at > memory

    def is_replaced_by(self, seen: Observation, config: TrackerConfig) -> bool:
        """Whether someone who stood still and clear of others has all at once become somebody else."""
        return (
            self.visible
            and self.change > max(config.jump_change, config.jump_suddenness * self.usual_change)
            and max(seen.covered, self.last.covered) == 0
            and appearance_distances([self.appearance], [seen.appearance]).item() > config.jump_distance
        )
