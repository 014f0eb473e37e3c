"""Detect, crop, run, decode: the one path from a picture to its people."""

import os
import threading
from collections.abc import Generator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from smsnet import turning
from smsnet.backends import Backend, ModelSource, open_backend
from smsnet.detection import detect_people, detect_turned
from smsnet.errors import InputError
from smsnet.geometry import HALF_PIXEL, checked_boxes, crop_transforms, transform_points, turned_crop, warp
from smsnet.heatmaps import joint_scores, pose_scores
from smsnet.media.photos import Photo, read_photo
from smsnet.poses import Poses
from smsnet.skeleton import Skeleton
from smsnet.suppression import confidence, distinct_people, is_convincing

if TYPE_CHECKING:
    from smsnet.frames import Frame

DEFAULT_THRESHOLD = 0.3
DEFAULT_MAX_PEOPLE = 100
CROPS_AT_ONCE = 64


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _check_settings(threads: object, threshold: object, max_people: object) -> None:
    for name, count in (("threads", 1 if threads is None else threads), ("max_people", max_people)):
        if not isinstance(count, int | np.integer) or count < 1:
            raise InputError(f"{name} is {count!r}, but it must be a whole number from 1 up.")
    if not isinstance(threshold, int | float | np.floating) or not 0 <= threshold <= 1:
        raise InputError(f"threshold is {threshold!r}, but it must be a number from 0 to 1.")


class PoseEstimator:
    """Finds people's joints in photos and clips. One estimator may be called from several threads.

    Args:
        model: "tiny", "small", "large", "huge", "mpii", or the path of a model file or an ONNX export.
        threads: how many cores one call may use; by default all of them, up to eight.
        detector: the path of a detector's model file, in place of the shipped one.
        threshold: the least score of a detected box.
        max_people: the most people to look for in one picture.
        flip: also run each crop mirrored and average the two, at twice the time.
        exact: turn off every shortcut that trades a little accuracy for speed.
        backend: "fused" (the CPU engine), "torch", or "auto" for the first wherever it can run the model.
        device: a PyTorch device such as "cuda" or "mps".
    """

    def __init__(
        self,
        model: ModelSource = "large",
        threads: int | None = None,
        *,
        detector: ModelSource = "detector",
        threshold: float = DEFAULT_THRESHOLD,
        max_people: int = DEFAULT_MAX_PEOPLE,
        flip: bool = False,
        exact: bool = False,
        backend: str = "auto",
        device: str | None = None,
    ) -> None:
        _check_settings(threads, threshold, max_people)
        if threads is not None:
            cv2.setNumThreads(threads)  # OpenCV has only this process-wide setting
        self.threads = min(usable_cores(), 8) if threads is None else threads
        self.threshold, self.max_people, self.flip, self.exact = threshold, max_people, flip, exact
        self._runtime: dict[str, Any] = {"backend": backend, "device": device, "threads": self.threads, "exact": exact}
        self._detector_source, self._opening = detector, threading.Lock()
        self._opened_detector: Backend | None = None
        self.backend = open_backend(model, "pose", **self._runtime)
        assert self.backend.spec.skeleton is not None
        self.skeleton: Skeleton = self.backend.spec.skeleton
        if flip and not self.skeleton.can_mirror:
            raise InputError("The flip test needs left and right pairs, and this model's skeleton has none.")

    def __call__(self, photo: Photo, boxes: Any = None) -> Poses:
        """The people in a photo: a path, bytes, a PIL image or an RGB array.

        With `boxes` (rows of x1, y1, x2, y2) the detector is skipped, and there is one pose a box, in their order.
        """
        rgb = read_photo(photo)
        if boxes is not None:
            return self.locate(rgb, checked_boxes(boxes, (rgb.shape[0], rgb.shape[1])))
        detections = self.detect(rgb)
        people = self.confirm(rgb, detections)
        if not turning.is_worth_turning(people, detections, rgb):
            return people
        both = Poses.joined(people, self._find_turned(rgb, people))
        kept = turning.clearest(both.boxes, both.confidence, np.arange(len(both)) >= len(people))
        return Poses.joined(both[kept[: self.max_people]])

    def track(
        self,
        source: Any,
        *,
        smooth: bool = True,
        fps: float = 30.0,
        start: float | None = None,
        end: float | None = None,
        main_person: bool = False,
    ) -> Generator["Frame", None, None]:
        """Each frame of a clip, camera (by index), stream URL or iterable of RGB arrays, with its people's ids.

        Args:
            smooth: steady the joints over time; if false, they are as each frame gave them.
            fps: the rate of an iterable, which has no times of its own.
            start, end: the range to read, in seconds.
            main_person: follow only the most prominent person.
        """
        from smsnet.tracking import track

        return track(self, source, smooth=smooth, fps=fps, start=start, end=end, main_person=main_person)

    def detect(self, rgb: np.ndarray) -> np.ndarray:
        """Rows of x1, y1, x2, y2, score for an (H, W, 3) uint8 array. Some may hold nobody."""
        return detect_people(self._detector, rgb, self.threshold, self.max_people, exact=self.exact)

    def detect_turned(self, rgb: np.ndarray) -> np.ndarray:
        """As `detect`, for people who lie or are upside down. A sixth column is their turn, in radians clockwise."""
        least = max(self.threshold, turning.LEAST_TURNED_BOX)
        return detect_turned(self._detector, rgb, least, self.max_people, exact=self.exact)

    def confirm(self, rgb: np.ndarray, detections: np.ndarray) -> Poses:
        """The people in `detect`'s rows, the most confident first, without false boxes and duplicates."""
        found, box_scores = self.locate(rgb, detections[:, :4]), detections[:, 4]
        scored = replace(found, confidence=confidence(box_scores, found.confidence))
        people = scored[is_convincing(box_scores, found.confidence, self.threshold)]
        return Poses.joined(people[distinct_people(people)])

    def _find_turned(self, rgb: np.ndarray, known: Poses) -> Poses:
        """Clear poses of people who lie or are upside down. Some may repeat each other, or a less clear `known` one."""
        detections = self.detect_turned(rgb)
        detections = detections[turning.could_be_clearer(detections, known)]
        crops = np.array([turned_crop(row[:4], row[5], self.backend.spec.input_size) for row in detections])
        found = self.locate(rgb, detections[:, :4], crops)
        scored = replace(found, confidence=confidence(detections[:, 4], found.confidence))
        return scored[scored.confidence >= turning.LEAST_TURNED_CONFIDENCE]

    def locate(self, rgb: np.ndarray, boxes: np.ndarray, transforms: np.ndarray | None = None) -> Poses:
        """One pose for each of the (N, 4) boxes, which are taken on trust. Its confidence is the pose's alone.

        `transforms`, (N, 2, 3) maps from crop to picture, replace the usual crops: to turn them, for example.
        """
        if not len(boxes):
            return Poses.empty(self.skeleton)
        size = self.backend.spec.input_size
        if transforms is None:
            transforms = crop_transforms(boxes, size)
        mirror = self.skeleton.mirror if self.flip else None
        batches = [transforms[first : first + CROPS_AT_ONCE] for first in range(0, len(transforms), CROPS_AT_ONCE)]
        joints = np.concatenate(
            [self.backend.joints(np.array([warp(rgb, each, size) for each in batch]), mirror) for batch in batches]
        )
        keypoints = transform_points(joints[..., :2] * size[::-1], transforms) - HALF_PIXEL
        return Poses(keypoints, joint_scores(joints), boxes, pose_scores(joints), self.skeleton)

    @property
    def _detector(self) -> Backend:
        with self._opening:
            if self._opened_detector is None:
                self._opened_detector = open_backend(self._detector_source, "detector", **self._runtime)
        return self._opened_detector
