"""Tracking by detection, frame by frame: predict, observe, associate, correct."""

import math
from collections.abc import Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from smsnet.core.errors import InputError
from smsnet.core.frames import Frame
from smsnet.core.geometry import checked_boxes
from smsnet.core.poses import Poses
from smsnet.media.photos import Photo, read_photo
from smsnet.pipeline import Pipeline
from smsnet.tracking.anatomy import Anatomy
from smsnet.tracking.association import associate
from smsnet.tracking.config import TrackerConfig
from smsnet.tracking.observation import Observation, within
from smsnet.tracking.observer import Observer, Schedule
from smsnet.tracking.scene import View
from smsnet.tracking.selection import Selection
from smsnet.tracking.state import flattened, rebuilt
from smsnet.tracking.track import Track

STATE_VERSION = 3


@dataclass
class Progress:
    """The time of the last frame, and the last id that was given out."""

    time: float = -math.inf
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
        self._observer = Observer(pipeline, self._anatomy, self._config, smooth, most_prominent)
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

        time, view = float(time), View.of(rgb)
        self._progress.time, seconds = time, min(time - earlier, self._config.memory_seconds)
        same_scene = self._predict(rgb, view, seconds)
        due = [track for track in self._tracks if track.visible]
        if given is not None:
            seen = self._observer.given(rgb, time, given)
        elif same_scene:
            due, seen = self._observer.observe(rgb, time, self._tracks)
        else:
            due, seen = self._observer.detect(rgb, time, [])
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
        arrays |= flattened(self._progress, "progress") | flattened(self._observer.schedule, "schedule")
        arrays["tracks"] = np.array(len(self._tracks))
        for row, track in enumerate(self._tracks):
            arrays |= flattened(track, f"tracks.{row}")
        return arrays | ({} if self._view is None else flattened(self._view, "view"))

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Goes on from a `state`: with the same model and options, later frames give what they would have given."""
        try:
            if state["version"] != STATE_VERSION or tuple(state["joints"]) != self._pipeline.skeleton.names:
                raise ValueError("it is of another version or skeleton")
            self._progress, self._observer.schedule, self._view, self._tracks = (
                rebuilt(Progress, "progress", state),
                rebuilt(Schedule, "schedule", state),
                rebuilt(View, "view", state) if "view.size" in state else None,
                [rebuilt(Track, f"tracks.{row}", state) for row in range(int(state["tracks"]))],
            )
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"This is not a state that the tracker can go on from: {error}") from None

    def _predict(self, image: np.ndarray, view: View, seconds: float) -> bool:
        """Moves every track to where it is expected in this frame. False if the frame shows another scene."""
        config, time = self._config, self._progress.time
        change = self._view and view.change_since(self._view)
        camera_shift, gain = change or (np.zeros(2), 1.0)
        for track in self._tracks:
            track.motion.predict(seconds, camera_shift, config)
            if gain != 1:
                track.expose(gain)
            if change and track.visible:
                track.follow(image, seconds, camera_shift, self._anatomy, config)
            else:
                track.box = track.box + np.tile(camera_shift, 2)
            x1, y1, x2, y2 = within(track.box, image)
            if not change or min(x2 - x1, y2 - y1) < 1:
                track.lose(image, config)
        if not self._pipeline.config.subjects:
            self._tracks = [track for track in self._tracks if not track.is_forgotten(time, config)]
        return change is not None

    def _correct(self, image: np.ndarray, due: list[Track], seen: list[Observation], *, trusted: bool) -> list[Track]:
        """Gives each observation to a known or a new track. Whoever was due and gets none is hidden."""
        config, time, subjects = self._config, self._progress.time, self._pipeline.config.subjects
        free = [track for track in self._tracks if track in due or not track.visible]
        pairs = associate(free, seen, len(self._tracks), math.inf if subjects else config.gate, self._anatomy, config)
        replaced = sum(free[row].is_replaced_by(seen[column], config) for column, row in pairs.items())
        if not subjects and replaced > sum(track.visible for track in self._tracks) / 2:
            self._tracks, pairs = [], {}
        owners = []
        for column, each in enumerate(seen):
            if column in pairs:
                owners.append(free[pairs[column]])
                owners[-1].update(each, image, time, self._anatomy, config)
            elif trusted or self._is_newcomer(each):
                self._progress.last_id += 1
                owners.append(Track.starting(self._progress.last_id, each, image, time, self._anatomy, config))
                self._tracks.append(owners[-1])
        for track in free:
            if track not in owners:
                track.lose(image, config)
        return owners

    def _is_newcomer(self, seen: Observation) -> bool:
        pose_score = seen.pose_score * (1 - self._config.covered_newcomer * seen.covered)
        return seen.detected and bool(self._pipeline.config.is_person(np.array(seen.box_score), np.array(pose_score)))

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
