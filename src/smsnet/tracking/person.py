"""One person through time, and one sight of a person in one frame."""

import math
from dataclasses import dataclass

import numpy as np

from smsnet.tracking.anatomy import Anatomy
from smsnet.tracking.crops import box_centre, box_size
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
    """What the pose network found in one crop."""

    joints: np.ndarray
    scores: np.ndarray
    quality: float
    """The pose's own confidence, without the detector's."""
    box: np.ndarray
    looks: Looks
    turned: bool = False
    box_score: float | None = None
    """The detector's score, if it saw this person in this frame."""
    cropped_for: "Person | None" = None


class Person:
    def __init__(self, identity: int, sighting: Sighting, image: np.ndarray, time: float, anatomy: Anatomy) -> None:
        self.identity, self._anatomy = identity, anatomy
        self.looks, self.velocity = sighting.looks, np.zeros(2)
        self.box_score, self.detected_at, self.detected_quality = 0.0, time, sighting.quality
        self.born_at = self.seen_at = time
        self._course = time, box_centre(sighting.box), self.velocity
        self._memory = MEMORY
        self.visible = False
        self.followed = 0.0
        """The share of the person that optical flow found in this frame."""
        self.accept(sighting, image, time, crowded=False)

    def follow(self, image: np.ndarray, seconds: float, jump: np.ndarray) -> None:
        """Moves the joints and the box with the pixels, to where they are expected in this frame."""
        guesses = [self.velocity * seconds]
        if jump.any():
            guesses.insert(0, jump)
        if math.hypot(*guesses[0]) > 0.05 * self.size:
            guesses.append(np.zeros(2))
        movement = self._patch.follow(image, self.box, self.joints, self.scores, guesses)
        self._smoother.move(movement, self.scores, self.size, seconds)
        self.joints = self.joints + movement.joints
        self.box = self.box + np.concatenate([movement.shift, movement.shift])
        self.followed, self._found = movement.share, movement.found
        self.reshaped += (
            float(np.abs(movement.joints - movement.shift).max(1) @ self.scores / self.scores.sum()) / self.size
        )
        self.velocity = self.velocity + (movement.shift / seconds - self.velocity) * _rate(seconds, 0.05)

    def accept(self, sighting: Sighting, image: np.ndarray, time: float, crowded: bool) -> None:
        """Takes the sighting as this person. While `crowded`, their colours and course may be another's."""
        joints, scores, seconds = sighting.joints, sighting.scores, time - self.seen_at
        self.size = box_size(sighting.box)
        if self.visible and self.followed > 0.3:
            order = self._sides.order(joints, scores * self._found, self.joints, self.size, time)
            self.joints, self.scores = joints[order], scores[order]
            self._smoother.correct(self.joints, self.scores, self.size)
        else:
            self.joints, self.scores = joints, scores
            self._sides, self._smoother = SideKeeper(self._anatomy), Smoother(joints, scores)
            if seconds:
                self.velocity = (box_centre(sighting.box) - self.last_centre) / seconds
        if not self.visible or not self._patch.fits(sighting.box):
            self._patch = Patch(image, sighting.box)
        if sighting.box_score is not None:
            self.box_score, self.detected_at, self.detected_quality = sighting.box_score, time, sighting.quality
        self.box, self.last_centre = sighting.box, box_centre(sighting.box)
        self.looks = self.looks.blended(sighting.looks, _rate(min(seconds, 0.2), 3.0 if crowded else 0.7))
        if seconds and (not crowded or time - self._course[0] > 1.0):
            steady = self._course[2] + (self.velocity - self._course[2]) * _rate(seconds, min(0.2, time - self.born_at))
            self._course = time, self.last_centre, steady
        self.sighting, self.visible, self.seen_at, self.reshaped = sighting, True, time, 0.0
        sighting.cropped_for = None

    def lose(self, image: np.ndarray) -> None:
        ahead = self.last_centre + 0.3 * self._course[2]
        half = (self.box[2:] - self.box[:2]) / 2
        overhang = np.concatenate([half - ahead, ahead + half - image.shape[1::-1]])
        outward = np.concatenate([-self._course[2], self._course[2]]) > 0.15 * self.size
        self._memory = MEMORY_AFTER_LEAVING if (outward & (overhang > 0)).any() else MEMORY
        self.visible, self.followed = False, 0.0

    def shift(self, jump: np.ndarray) -> None:
        """Moves what is remembered of a hidden person with the camera."""
        self.last_centre = self.last_centre + jump
        self._course = self._course[0], self._course[1] + jump, self._course[2]

    def forgotten(self, time: float) -> bool:
        return not self.visible and time - self.seen_at > self._memory

    def on_course(self, time: float) -> np.ndarray:
        """Where they would be by now, had they kept on as when last seen alone."""
        then, centre, velocity = self._course
        return centre + velocity * (time - then)

    @property
    def smooth_joints(self) -> np.ndarray:
        return self._smoother.joints

    @property
    def confidence(self) -> float:
        return self.sighting.quality * self.box_score


def _rate(seconds: float, time_constant: float) -> float:
    return 1 - math.exp(-seconds / time_constant)
