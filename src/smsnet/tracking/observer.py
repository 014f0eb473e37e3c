"""What to ask of the pipeline in each frame: as little as keeps the tracks right."""

import math
from dataclasses import dataclass, replace

import numpy as np

from smsnet.core.geometry import box_iou, box_sides
from smsnet.pipeline import Observations, Pipeline
from smsnet.tracking.anatomy import Anatomy
from smsnet.tracking.association import greedy_pairs
from smsnet.tracking.config import TrackerConfig
from smsnet.tracking.observation import Observation, described, within
from smsnet.tracking.track import Track


@dataclass
class Schedule:
    """When the detector last ran, and the rotated search."""

    detected_at: float = -math.inf
    rotated_at: float = -math.inf


class Observer:
    """Each method gives the tracks that were looked for, and what was seen. Flow carries the other visible tracks."""

    def __init__(
        self, pipeline: Pipeline, anatomy: Anatomy, config: TrackerConfig, smooth: bool, most_prominent: int | None
    ) -> None:
        self._pipeline, self._anatomy, self._config = pipeline, anatomy, config
        self._smooth, self._most_prominent = smooth, most_prominent
        self.schedule = Schedule()

    def observe(self, image: np.ndarray, time: float, tracks: list[Track]) -> tuple[list[Track], list[Observation]]:
        config, waited = self._config, time - self.schedule.detected_at
        visible = [track for track in tracks if track.visible]
        # In a crowd somebody is always hidden, and searching for them found more false people than true ones.
        expected = sum(track.visible or not track.leaving for track in tracks) if len(visible) <= config.crowd else 0
        missing = len(visible) < (self._pipeline.config.subjects or expected or 1)
        if (
            self._pipeline.config.exact
            or waited >= (config.search_seconds if missing else config.detect_seconds)
            or sum(track.followed - config.flow_fails for track in visible) < 0
        ):
            return self.detect(image, time, visible)
        due = [track for track in visible if not self._can_be_carried(track, time, len(visible))]
        if not due:
            return [], []
        found = self._look(image, due, [track.last.turned for track in due], len(visible))
        present = self._is_present(found, due)
        if not present.all() and (waited >= config.search_seconds or len(visible) <= config.crowd):
            return self.detect(image, time, visible)
        return due, self._distinct(image, found[present], 0, [track for track in visible if track not in due])

    def detect(self, image: np.ndarray, time: float, visible: list[Track]) -> tuple[list[Track], list[Observation]]:
        """Looks in every detection, and in the box of every track that the detector missed."""
        config, pipeline, schedule = self._config, self._pipeline, self.schedule
        detections, schedule.detected_at = pipeline.detect(image), time
        boxes = _boxes(visible, image)
        overlaps = box_iou(boxes, detections)
        pairs = greedy_pairs(-overlaps, overlaps > config.same_box_iou)
        columns, rows = list(pairs), list(pairs.values())
        pull = np.where(overlaps[rows, columns] < config.steady_box_iou, 0.5, 0)[:, None]
        detections[columns, :4] = boxes[rows, :4] + pull * (detections[columns, :4] - boxes[rows, :4])
        upright = pipeline.observe(image, detections, small=self._is_small(detections, len(visible)))
        is_person = pipeline.is_person(upright)
        is_person[columns] |= upright.poses.confidence[columns] >= config.least_pose

        leaning = [track for track in visible if abs(self._anatomy.lean(track.filter.joints)) > config.far_lean]
        turned = self._look(image, leaning, [True] * len(leaning), len(visible))
        found = upright[is_person] + turned[turned.poses.confidence >= config.least_pose]
        missed = [track for row, track in enumerate(visible) if row not in rows]
        unseen = self._look(image, missed, [False] * len(missed), len(visible))
        if time - schedule.rotated_at >= (config.rotated_seconds if visible else config.detect_seconds):
            schedule.rotated_at = time
            found += pipeline.search_rotated(image, upright + turned + unseen)
        # Of two poses on one body, the detected one should stay.
        unseen = replace(unseen, box_scores=np.minimum(unseen.box_scores, pipeline.config.box_threshold))
        return visible, self._distinct(image, found + unseen[self._is_present(unseen, missed)], len(found), [])

    def given(self, image: np.ndarray, time: float, boxes: np.ndarray) -> list[Observation]:
        """A pose in each of the caller's boxes, which are taken on trust."""
        self.schedule.detected_at, found = time, self._pipeline.observe(image, boxes)
        found = found[np.sort(np.argsort(-found.confidence)[: self._pipeline.config.subjects])]
        return described(image, found, found.poses.boxes, np.ones(len(found), bool), self._anatomy)

    def _can_be_carried(self, track: Track, time: float, people: int) -> bool:
        config = self._config
        if self._most_prominent and not track.chosen:
            return track.followed > config.flow_fails
        crowding = max(min(self._most_prominent or people, people) / config.crowd, 1)
        return (
            self._smooth
            and time - track.seen_at < min(config.carry_seconds * crowding, config.longest_carry)
            and track.followed > max(config.flow_holds / crowding, config.flow_fails)
            and track.reshaped < config.carry_reshaping * crowding**2
        )

    def _is_small(self, boxes: np.ndarray, people: int) -> np.ndarray:
        may_save = self._smooth and not self._pipeline.config.exact and not self._most_prominent
        return box_sides(boxes) < self._config.small_crop_pixels * people * may_save

    def _look(self, image: np.ndarray, tracks: list[Track], turned: list[bool], people: int) -> Observations:
        boxes, leans = _boxes(tracks, image), [self._anatomy.lean(track.filter.joints) for track in tracks]
        return self._pipeline.observe(image, boxes, np.multiply(leans, turned), self._is_small(boxes, people))

    def _is_present(self, found: Observations, tracks: list[Track]) -> np.ndarray:
        """Any crop gives some pose, so the longer the detector misses someone, the clearer theirs must be."""
        config = self._config
        missed_for = self.schedule.detected_at - np.array([track.detected_at for track in tracks])
        proven = np.array([track.best_box_score for track in tracks]) > config.proven_box
        clear = np.where(proven, config.proven_pose, config.clear_pose)
        least = config.least_pose + (clear - config.least_pose) * np.minimum(missed_for / config.undetected_seconds, 1)
        return (found.poses.confidence >= least) | ((missed_for == 0) & self._pipeline.is_person(found))

    def _distinct(
        self, image: np.ndarray, found: Observations, detected: int, carried: list[Track]
    ) -> list[Observation]:
        """One observation a body. The first `detected` rows have the detector's word."""
        kept = np.array(self._pipeline.nms(found) if len(found) > 1 else range(len(found)), int)
        found = found[kept]
        fitted = map(self._anatomy.fitted_box, found.poses.boxes, found.poses.keypoints, found.poses.scores)
        boxes = np.reshape([*fitted, *(track.box for track in carried)], (-1, 4))
        return described(image, found, within(boxes, image), kept < detected, self._anatomy)


def _boxes(tracks: list[Track], image: np.ndarray) -> np.ndarray:
    return np.reshape([[*within(track.box, image), track.box_score] for track in tracks], (-1, 5))
