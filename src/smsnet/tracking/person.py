"""One person through time, and one sight of a person in one frame."""

import math
from dataclasses import dataclass

import numpy as np

from smsnet.core.geometry import box_centre
from smsnet.pipeline.observations import confidence
from smsnet.tracking.anatomy import Anatomy
from smsnet.tracking.course import Course, rate
from smsnet.tracking.crops import box_size, moved_box
from smsnet.tracking.flow import Patch
from smsnet.tracking.looks import Looks
from smsnet.tracking.sides import SideKeeper
from smsnet.tracking.smoothing import Smoother

MEMORY = 2.0
"""Seconds for which a hidden person's identity is kept: a second's occlusion, its half-hidden ends, and a margin."""
MEMORY_AFTER_LEAVING = 0.6
"""The same for a person who walked out of the picture, since the next one in by that edge is likely someone else."""


@dataclass(eq=False)
class Sighting:
    """What the pose network found in one crop.

    Attributes:
        quality: the pose's own confidence, without the detector's.
        turned: whether the crop was turned to stand the person upright.
        box_score: the detector's score, if it saw this person in this frame.
        cropped_for: the identity whose crop this was. It may have settled on somebody else.
        covered: the share of the box that another person's box covers.
        carried: whether it is only the last sighting, moved along by flow.
    """

    joints: np.ndarray
    scores: np.ndarray
    quality: float
    box: np.ndarray
    looks: Looks
    turned: bool = False
    box_score: float | None = None
    cropped_for: int | None = None
    covered: float = 0.0
    carried: bool = False


class Person:
    """Everything known of one identity.

    Attributes:
        sighting, seen_at: the last sight of them, and its time.
        detection, detected_at: the last sight that the detector vouched for, and its time.
        joints, scores, box: the last sighting's, with left and right repaired and moved along by flow since.
        size, full_size: their box's longer side, and its recent peak from before they ducked or were half hidden.
        standing: their confidence over the last second or so.
        followed: the share of them that flow found in this frame.
        reshaped: how far their joints have moved against each other since the last sighting, in person sizes.
        restlessness: how much their looks usually differ from what is remembered.
    """

    def __init__(self, identity: int, sighting: Sighting, image: np.ndarray, time: float, anatomy: Anatomy) -> None:
        self.identity, self._anatomy = identity, anatomy
        self.sighting = self.detection = sighting
        self.born_at = self.seen_at = self.detected_at = time
        self.best_box_score = sighting.box_score or 0.0
        self.tried_turning_at = -math.inf
        self.joints, self.scores, self.box = sighting.joints, sighting.scores, sighting.box
        self.size, self.velocity = box_size(self.box), np.zeros(2)
        self.full_size, self.standing = self.size, self.confidence / 2
        self.looks, self.restlessness = sighting.looks, 0.1
        self.course = Course(box_centre(self.box), time)
        self.visible, self.followed, self.reshaped = True, 0.0, 0.0
        self.smoother = Smoother(self.joints, self.scores)
        self._sides, self._patch = SideKeeper(anatomy, time), Patch(image, self.box)
        self._found, self._memory = np.zeros(len(self.joints), bool), MEMORY

    @property
    def confidence(self) -> float:
        return float(confidence(np.asarray(self.detection.box_score), np.asarray(self.sighting.quality)))

    def follow(self, image: np.ndarray, seconds: float, jump: np.ndarray) -> None:
        """Moves the joints and the box with the pixels, to where they are expected in this frame."""
        guesses = [jump, self.velocity * seconds] if jump.any() else [self.velocity * seconds]
        if math.hypot(*guesses[0]) > 0.05 * self.size:
            guesses.append(np.zeros(2))
        movement = self._patch.follow(image, self.box, self.joints, self.scores, guesses)
        self.reshaped += self.smoother.move(movement, self.scores, self.size, seconds)
        self.joints, self.box = self.joints + movement.joints, moved_box(self.box, movement.shift)
        self.followed, self._found = movement.share, movement.found
        self.velocity = self.velocity + (movement.shift / seconds - self.velocity) * rate(seconds, 0.03)

    def carried(self) -> Sighting:
        """What stands in for a sighting in a frame where the pose network does not look at them."""
        last = self.sighting
        return Sighting(
            self.joints, self.scores, last.quality, self.box, last.looks, cropped_for=self.identity, carried=True
        )

    def accept(self, sighting: Sighting, image: np.ndarray, time: float) -> None:
        """Takes the sighting as this person."""
        if sighting.box_score is not None:
            self.detection, self.detected_at = sighting, time
            self.best_box_score = max(self.best_box_score, sighting.box_score)
        if sighting.carried and sighting.cropped_for == self.identity:
            return
        crowded = sighting.covered > 0.2
        seconds, self.size = time - self.seen_at, box_size(sighting.box)
        if self.followed > 0.3:
            self._continue(sighting, time)
        else:
            self.joints, self.scores = sighting.joints, sighting.scores
            self._sides, self.smoother = SideKeeper(self._anatomy, time), Smoother(self.joints, self.scores)
            self.velocity = (box_centre(sighting.box) - box_centre(self.sighting.box)) / seconds
        if self.followed <= 0.3 or not self._patch.fits(sighting.box):
            self._patch = Patch(image, sighting.box)
        self.full_size = max(self.size, self.full_size * (1 - rate(seconds, 3.0)))
        self.standing += (self.confidence - self.standing) * rate(min(seconds, 0.2), 1.0)
        self._learn_looks(sighting, min(seconds, 0.2), crowded, time)
        self.course.update(box_centre(sighting.box), self.velocity, time, crowded)
        self.sighting, self.box, self.seen_at, self.visible, self.reshaped = sighting, sighting.box, time, True, 0.0

    def lose(self, image: np.ndarray) -> None:
        ahead = box_centre(self.box) + 0.5 * self.course.velocity
        leaving = ((ahead < 0) | (ahead > image.shape[1::-1])).any()
        self._memory = MEMORY_AFTER_LEAVING if leaving else MEMORY
        self.box, self.visible, self.followed = self.sighting.box, False, 0.0

    def shift(self, jump: np.ndarray) -> None:
        """Moves what is remembered of a hidden person with the camera."""
        self.box = moved_box(self.box, jump)
        self.course.shift(jump)

    def expose(self, gain: float) -> None:
        """Brightens or darkens what is remembered of them, as the camera has just done."""
        self.looks = Looks(self.looks.colours * gain, self.looks.weights)
        self._patch.expose(gain)

    def forgotten(self, time: float) -> bool:
        return not self.visible and time - self.seen_at > self._memory

    def _continue(self, sighting: Sighting, time: float) -> None:
        self.joints, self.scores, retraction = self._sides.repair(
            sighting.joints, sighting.scores, self.joints, self._found, self.size, time
        )
        if retraction is not None:
            self.smoother.joints = self.smoother.joints[retraction]
        self.smoother.correct(self.joints, self.scores, self.size)

    def _learn_looks(self, sighting: Sighting, seconds: float, crowded: bool, time: float) -> None:
        self.restlessness += (self.looks.difference(sighting.looks) - self.restlessness) * rate(seconds, 0.5)
        slowness = 4.0 if crowded else min(time - self.born_at, 1.5)
        self.looks = self.looks.blended(sighting.looks, rate(seconds, slowness))
