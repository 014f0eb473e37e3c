"""Running the networks on one frame: on the people who are known, and on the boxes that may hold new ones."""

import math
from itertools import compress

import numpy as np

from smsnet.core.geometry import box_iou
from smsnet.core.poses import KEYPOINT_THRESHOLD, Poses
from smsnet.pipeline import Pipeline
from smsnet.pipeline.config import PipelineConfig
from smsnet.pipeline.observations import confidence
from smsnet.tracking.anatomy import anatomy_of
from smsnet.tracking.crops import box_size, fitted_box, has_area, lean, within
from smsnet.tracking.looks import Looks
from smsnet.tracking.person import Person, Sighting
from smsnet.tracking.presence import CLEAR_POSE

_FAR_FROM_UPRIGHT = math.radians(40)
_TRY_TURNING_EVERY = 0.25
_GRUDGE = 1.0
"""Seconds for which a box that held nobody new is not tried again."""


class Spotter:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._anatomy = pipeline, anatomy_of(pipeline.skeleton)
        self._dismissed = np.empty((0, 6))
        """Rows of x1, y1, x2, y2, score, time."""
        self._turned_at = -math.inf

    def known(self, image: np.ndarray, people: list[Person], boxes: list[np.ndarray], time: float) -> list[Sighting]:
        """A sighting in each person's box."""
        leans = [lean(person.joints, self._anatomy) for person in people]
        angles = [
            each if person.sighting.turned and abs(each) > _FAR_FROM_UPRIGHT / 2 else 0.0
            for person, each in zip(people, leans, strict=True)
        ]
        sightings = []
        for person, box, leaning, angle, sighting in zip(
            people, boxes, leans, angles, self._look(image, boxes, angles), strict=True
        ):
            if np.abs(sighting.box - box).max() > 0.12 * box_size(box) and sighting.quality > KEYPOINT_THRESHOLD:
                # They have outrun the crop, or are lost in it.
                sighting = _clearer(sighting, *self._look(image, [sighting.box], [angle]))
            if abs(leaning) > _FAR_FROM_UPRIGHT and time - person.tried_turning_at > _TRY_TURNING_EVERY:
                # The network knows upright people best, but also knows some who lie or bend just as they are.
                person.tried_turning_at = time
                sighting = _clearer(sighting, *self._look(image, [sighting.box], [0.0 if angle else leaning]))
            sighting.cropped_for = person.identity
            sightings.append(sighting)
        return sightings

    def new(self, image: np.ndarray, detections: np.ndarray, time: float) -> list[Sighting]:
        """The people in the detector's rows, but for those that were lately dismissed and score no better now."""
        self._dismissed = self._dismissed[self._dismissed[:, 5] > time - _GRUDGE]
        if not self._pipeline.config.exact:
            again = (box_iou(detections, self._dismissed) > 0.7) & (detections[:, 4:] < self._dismissed[:, 4] + 0.08)
            detections = detections[~again.any(1)]
        sightings = self._detected(image, detections, [0.0] * len(detections))
        qualities = np.array([each.quality for each in sightings])
        real = self._pipeline.config.is_person(detections[:, 4], qualities)
        clearly_empty = detections[~self._pipeline.config.is_person(detections[:, 4], qualities + 0.08)]
        self._dismissed = np.vstack(
            [self._dismissed, np.column_stack([clearly_empty, np.full(len(clearly_empty), time)])]
        )
        return list(compress(sightings, real))

    def hidden(self, image: np.ndarray, people: list[Person], time: float) -> list[Sighting]:
        """Clear poses where people were last seen, for those whom the detector misses: lying down, or back-lit."""
        boxes = {person: within(person.box, image) for person in people}
        people = [person for person in people if has_area(boxes[person])]
        return [
            each for each in self.known(image, people, [boxes[p] for p in people], time) if each.quality > CLEAR_POSE
        ]

    def with_turned(self, image: np.ndarray, sightings: list[Sighting], time: float) -> list[Sighting]:
        """These, and people who lie or are upside down, who are looked for now and then while nobody is clear."""
        config = self._pipeline.config
        if time - self._turned_at <= _TRY_TURNING_EVERY or any(_confidence(s) > config.clear_person for s in sightings):
            return sightings
        self._turned_at = time
        found = self._pipeline.search_rotated(image, self._pipeline.observe(image, np.empty((0, 5))))
        turned = [self._sighting(image, found.poses, row, True) for row in range(len(found))]
        for sighting, score in zip(turned, found.box_scores.tolist(), strict=True):
            sighting.box_score = score
        return sightings + turned

    def forget(self) -> None:
        self._dismissed, self._turned_at = self._dismissed[:0], -math.inf

    def _detected(self, image: np.ndarray, detections: np.ndarray, angles: list[float]) -> list[Sighting]:
        sightings = self._look(image, list(detections[:, :4]), angles)
        for sighting, score in zip(sightings, detections[:, 4].tolist(), strict=True):
            sighting.box_score = score
        return sightings

    def _look(self, image: np.ndarray, boxes: list[np.ndarray], angles: list[float]) -> list[Sighting]:
        found: dict[int, Sighting] = {}
        for turned in (False, True):
            if rows := [row for row, angle in enumerate(angles) if bool(angle) == turned]:
                poses = self._pipeline.observe(image, np.array(boxes)[rows], np.array(angles)[rows]).poses
                found |= {row: self._sighting(image, poses, index, turned) for index, row in enumerate(rows)}
        return [found[row] for row in range(len(boxes))]

    def _sighting(self, image: np.ndarray, poses: Poses, index: int, turned: bool) -> Sighting:
        joints, scores = poses.keypoints[index].astype(np.float64), poses.scores[index].astype(np.float64) + 1e-9
        box = within(fitted_box(poses.boxes[index].astype(np.float64), joints, scores), image)
        looks = Looks.of(image, joints, scores, self._anatomy)
        return Sighting(joints, scores, float(poses.confidence[index]), box, looks, turned)


def _confidence(sighting: Sighting) -> float:
    """Someone who is followed without the detector counts as having a good box."""
    return float(confidence(np.asarray(sighting.box_score or PipelineConfig.certain_box), np.asarray(sighting.quality)))


def _clearer(*sightings: Sighting) -> Sighting:
    return max(sightings, key=lambda each: each.scores.sum())
