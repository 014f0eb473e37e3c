"""The people of each frame in turn, with as little work for the networks as keeps them right."""

import math
from collections.abc import Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from smsnet.core.errors import InputError
from smsnet.core.frames import Frame
from smsnet.core.geometry import box_iou, checked_boxes
from smsnet.core.poses import Poses
from smsnet.media.photos import Photo, read_photo
from smsnet.pipeline import Observations, Pipeline
from smsnet.tracking.anatomy import Anatomy
from smsnet.tracking.association import associate, greedy_pairs
from smsnet.tracking.config import TrackerConfig
from smsnet.tracking.observation import Observation, described, within
from smsnet.tracking.scene import View
from smsnet.tracking.selection import Selection
from smsnet.tracking.state import flattened, rebuilt
from smsnet.tracking.track import Track

STATE_VERSION = 1


@dataclass
class Progress:
    """The times of the last frame, detection and rotated search; and the last id that was given out."""

    time: float = -math.inf
    detected_at: float = -math.inf
    rotated_at: float = -math.inf
    last_id: int = 0


class Tracker:
    """Follows people through one clip or camera. `PoseEstimator.tracker` makes one, and explains the options."""

    def __init__(
        self,
        pipeline: Pipeline,
        config: TrackerConfig | None = None,
        *,
        smooth: bool = True,
        roi: Sequence[float] | None = None,
        ids: Iterable[int] | None = None,
        most_prominent: int | None = None,
    ) -> None:
        self._pipeline, self._config, self._smooth = pipeline, config or TrackerConfig(), smooth
        self._selection = Selection(roi, ids, most_prominent)
        self._anatomy = Anatomy(pipeline.skeleton, pipeline.scored_joints)
        self._progress = Progress()
        self._tracks: list[Track] = []
        self._view: View | None = None

    def track(self, video: Any) -> Generator[Frame, None, None]:
        """Each frame of an open `Video`, with its people. The video is closed when the loop is left."""
        with video:
            for index, time, image in video:
                yield Frame(index, time, image, self.update(image, time))

    def update(self, image: Photo, time: float, boxes: Any = None, *, bgr: bool = False) -> Poses:
        """The people in the next frame, in the order of their ids. After an `InputError` the tracker is as it was.

        Args:
            time: in seconds, on any clock, and later than the last frame's.
            boxes: rows of x1, y1, x2, y2 and perhaps a score. They skip the detector, and give a pose each, in order.
            bgr: whether an array's channels are in OpenCV's order.
        """
        rgb, earlier = read_photo(image, bgr=bgr), self._progress.time
        if not isinstance(time, Real) or not math.isfinite(time):
            raise InputError(f"The time is {time!r}, but it must be a number of seconds.")
        if time <= earlier:
            raise InputError(f"The time is {time}, but it must be later than the last frame's, {earlier}.")
        given = None if boxes is None else checked_boxes(boxes, (rgb.shape[0], rgb.shape[1]))
        self._selection.check(*rgb.shape[1::-1])

        self._progress.time, view = float(time), View.of(rgb)
        seconds = min(self._progress.time - earlier, self._config.memory_seconds)
        same_scene = self._predict(rgb, view, seconds)
        due, seen = self._observe(rgb, same_scene) if given is None else self._observe_given(rgb, given)
        # Nobody outlives a cut. But a picture of nobody may be only a covered lens, so the old view is kept for it.
        if same_scene or seen or not self._tracks:
            self._view = view
            self._tracks = self._tracks if same_scene or self._pipeline.config.subjects else []
        owners = self._correct(rgb, due, seen, trusted=given is not None)
        self._selection.choose(self._tracks, view.size, seconds, self._config)
        return self._poses(rgb, self._tracks if given is None else owners)

    def state(self) -> dict[str, np.ndarray]:
        """All that the tracker remembers, as plain arrays, for `numpy.savez` and `restore`."""
        arrays = {"version": np.array(STATE_VERSION), "joints": np.array(self._pipeline.skeleton.names)}
        arrays |= flattened(self._progress, "progress") | flattened(len(self._tracks), "tracks")
        for row, track in enumerate(self._tracks):
            arrays |= flattened(track, f"tracks.{row}")
        return arrays | ({} if self._view is None else flattened(self._view, "view"))

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Goes on from a `state`: with the same model and options, later frames give what they would have given."""
        try:
            if state["version"] != STATE_VERSION or tuple(state["joints"]) != self._pipeline.skeleton.names:
                raise ValueError("it is of another version or skeleton")
            self._progress, self._view, self._tracks = (
                rebuilt(Progress, "progress", state),
                rebuilt(View, "view", state) if "view.size" in state else None,
                [rebuilt(Track, f"tracks.{row}", state) for row in range(int(state["tracks"]))],
            )
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"This is not a state that the tracker can go on from: {error}") from None

    def _predict(self, image: np.ndarray, view: View, seconds: float) -> bool:
        """Moves every track to where it is expected in this frame. False if the frame shows another scene."""
        config, time = self._config, self._progress.time
        jump = None if self._view is None else view.shift_since(self._view)
        gain = 1.0 if self._view is None or jump is None else view.gain_since(self._view)
        for track in self._tracks:
            track.motion.predict(seconds, np.zeros(2) if jump is None else jump, config)
            if gain != 1:
                track.expose(gain)
            if jump is not None and track.visible:
                track.follow(image, seconds, jump, self._anatomy, config)
            x1, y1, x2, y2 = within(track.box, image)
            if jump is None or min(x2 - x1, y2 - y1) < 1:
                track.lose(image, config)
        if not self._pipeline.config.subjects:
            self._tracks = [
                t
                for t in self._tracks
                if t.visible
                or time - t.seen_at <= (config.memory_after_leaving if t.leaving else config.memory_seconds)
            ]
        return jump is not None

    def _observe(self, image: np.ndarray, same_scene: bool) -> tuple[list[Track], list[Observation]]:
        """The tracks that were looked for in this frame, and what was seen. Flow carries the other visible ones."""
        config, time = self._config, self._progress.time
        visible, waited = [track for track in self._tracks if track.visible], time - self._progress.detected_at
        searching = not visible or any(not t.visible and time - t.seen_at < config.search_for for t in self._tracks)
        interval = config.search_seconds if searching else config.detect_seconds
        failed = visible and np.mean([t.followed for t in visible]) < config.flow_fails
        if same_scene and waited < interval and not self._pipeline.config.exact and not failed:
            due = [track for track in visible if not self._can_be_carried(track, len(visible))]
            if not due:
                return [], []
            found = self._look(image, due, [self._angle(track) for track in due])
            present = self._is_present(found, due)
            if present.all() or (waited < config.search_seconds and len(visible) > config.crowd):
                return due, self._distinct(
                    image, found[present], np.zeros(present.sum(), bool), [t.box for t in visible if t not in due]
                )
        return visible, self._detect(image, visible)

    def _detect(self, image: np.ndarray, visible: list[Track]) -> list[Observation]:
        config, pipeline, progress = self._config, self._pipeline, self._progress
        detections, progress.detected_at = pipeline.detect(image), progress.time
        boxes = within(np.reshape([track.box for track in visible], (-1, 4)), image)
        pairs = greedy_pairs(-box_iou(boxes, detections), -config.same_box_iou)
        columns, rows = list(pairs), list(pairs.values())
        detections[columns, :4] += (1 - config.box_gain) * (boxes[rows] - detections[columns, :4])
        upright = pipeline.observe(image, detections)
        is_person = pipeline.is_person(upright)
        is_person[columns] |= upright.poses.confidence[columns] >= config.least_pose
        missed = [track for row, track in enumerate(visible) if row not in rows]
        leaning = [track for track in visible if abs(self._anatomy.lean(track.filter.joints)) > config.far_lean]
        angles = [0.0] * len(missed) + [self._anatomy.lean(track.filter.joints) for track in leaning]
        own = self._look(image, missed + leaning, angles)
        present = self._is_present(own, missed + leaning)
        own.box_scores[: len(missed)] = np.minimum(own.box_scores[: len(missed)], 0.3)
        found, detected = (
            upright[is_person] + own[present],
            [True] * is_person.sum()
            + [track not in missed for track, p in zip(missed + leaning, present, strict=True) if p],
        )
        if progress.time - progress.rotated_at >= config.detect_seconds:
            progress.rotated_at = progress.time
            found += pipeline.search_rotated(image, upright + own)
        more = len(found) - len(detected)
        return self._distinct(image, found, np.array(detected + [True] * more, bool), [])

    def _observe_given(self, image: np.ndarray, boxes: np.ndarray) -> tuple[list[Track], list[Observation]]:
        self._progress.detected_at = self._progress.time
        seen = described(image, self._pipeline.observe(image, boxes), np.ones(len(boxes), bool), [], self._anatomy)
        return self._tracks, [replace(each, box=box[:4]) for each, box in zip(seen, boxes, strict=True)]

    def _can_be_carried(self, track: Track, people: int) -> bool:
        config, unseen = self._config, self._progress.time - track.seen_at
        if self._selection.most_prominent and not track.chosen:
            return track.followed > config.flow_fails
        crowding = max((self._selection.most_prominent or people) / config.crowd, 1)
        return (
            self._smooth
            and unseen < config.carry_seconds
            and track.followed > config.flow_holds / crowding**0.5
            and track.reshaped < config.carry_reshaping * crowding
        )

    def _angle(self, track: Track) -> float:
        return self._anatomy.lean(track.filter.joints) if track.last.turned else 0.0

    def _look(self, image: np.ndarray, tracks: list[Track], angles: list[float]) -> Observations:
        boxes = np.reshape([[*within(track.box, image), track.box_score] for track in tracks], (-1, 5))
        return self._pipeline.observe(image, boxes, np.array(angles))

    def _is_present(self, found: Observations, tracks: list[Track]) -> np.ndarray:
        """The pose network finds some pose in any crop: the longer someone is undetected, the clearer it must be."""
        config = self._config
        unseen = self._progress.detected_at - np.array([track.detected_at for track in tracks])
        bar = np.interp(unseen, (0, config.undetected_seconds), (config.least_pose, config.clear_pose))
        bar += config.covered_pose * np.array([t.last.covered for t in tracks]) * (unseen > 0)
        return (found.poses.confidence >= bar) | ((unseen == 0) & self._pipeline.is_person(found))

    def _distinct(
        self, image: np.ndarray, found: Observations, detected: np.ndarray, others: list[np.ndarray]
    ) -> list[Observation]:
        kept = self._pipeline.nms(found) if len(found) > 1 else list(range(len(found)))
        return described(image, found[kept], detected[kept], others, self._anatomy)

    def _correct(self, image: np.ndarray, due: list[Track], seen: list[Observation], *, trusted: bool) -> list[Track]:
        """Gives each observation to a known or a new track. Whoever was due and gets none is hidden."""
        config, time, subjects = self._config, self._progress.time, self._pipeline.config.subjects
        free = [track for track in self._tracks if track in due or not track.visible]
        full = subjects and len(self._tracks) >= subjects
        pairs = associate(free, seen, time, self._anatomy, config, math.inf if full else config.gate)
        for column, row in list(pairs.items()):
            if not subjects and free[row].is_replaced_by(seen[column], config):
                self._tracks.remove(free[pairs.pop(column)])
        owners = []
        for column, each in enumerate(seen):
            if column in pairs:
                owners.append(free[pairs[column]])
                owners[-1].update(each, image, time, self._anatomy, config)
            elif trusted or (
                each.detected and (subjects or each.confidence >= config.new_track + config.covered_new * each.covered)
            ):
                self._progress.last_id += 1
                owners.append(Track.starting(self._progress.last_id, each, image, time, self._anatomy, config))
                self._tracks.append(owners[-1])
        for track in free:
            if track not in owners:
                track.lose(image, config)
        for young in [t for t in owners if 0 < time - t.born_at < config.regain_seconds]:
            lost = [t for t in self._tracks if not t.visible and t.seen_at < young.born_at]
            for row in associate(lost, [young.last], time, self._anatomy, config, config.gate).values():
                young.identity, young.born_at = lost[row].identity, lost[row].born_at
                self._tracks.remove(lost[row])
                self._tracks.sort(key=lambda t: t.identity)
        return owners

    def _poses(self, image: np.ndarray, tracks: list[Track]) -> Poses:
        shown = [track for track in tracks if track.visible and track.chosen]
        raw = [not self._smooth and track.seen_at == self._progress.time for track in shown]
        return Poses(
            [track.last.joints if is_raw else track.filter.joints for track, is_raw in zip(shown, raw, strict=True)],
            [track.last.scores if is_raw else track.scores for track, is_raw in zip(shown, raw, strict=True)],
            [within(track.box, image) for track in shown],
            [track.confidence for track in shown],
            self._pipeline.skeleton,
            [track.identity for track in shown],
            image.shape[:2],
        )
