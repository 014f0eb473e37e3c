"""The public face: one object for photos, clips and cameras."""

import os
from collections.abc import Generator, Iterable, Sequence
from functools import partial
from typing import Any, overload

import cv2

from smsnet.core.choices import BackendName, SkeletonName
from smsnet.core.errors import InputError
from smsnet.core.frames import Frame
from smsnet.core.geometry import checked_boxes
from smsnet.core.poses import Poses
from smsnet.core.skeleton import Skeleton
from smsnet.core.threads import map_in_order
from smsnet.media.photos import Photo, read_photo
from smsnet.models.catalogue import ModelSource
from smsnet.pipeline import Pipeline, PipelineConfig
from smsnet.pipeline.config import check_count
from smsnet.tracking import Tracker

MOST_DEFAULT_THREADS = 8


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class PoseEstimator:
    """Finds people's joints in photos and clips. One estimator may be called from several threads, or pickled.

    Args:
        model: "tiny", "small", "large", "huge", or the path of a model file or an ONNX export.
        threads: how many cores one call may use; by default all of them, up to eight.
        skeleton: "coco" (17 joints), "full" (also feet, head top, neck) or "mpii"; by default "coco" or a file's own.
        detector: the path of a detector's model file, in place of the model's own or the shipped one.
        threshold: the least score of a detected box.
        max_people: the most people to look for in one picture.
        subjects: how many people or animals are in view, if that is known. The best that many are then kept.
        flip: also run each crop mirrored and average the two, at twice the time.
        fast: small crops for everyone, at about half the time and a lower accuracy.
        exact: turn off every shortcut that trades a little accuracy for speed.
        backend: "fused" (the CPU engine), "torch", or "auto" for the first wherever it can run the model.
        device: a PyTorch device such as "cuda" or "mps".
    """

    def __init__(
        self,
        model: ModelSource = "large",
        threads: int | None = None,
        *,
        skeleton: SkeletonName | None = None,
        detector: ModelSource | None = None,
        threshold: float | None = None,
        max_people: int = PipelineConfig.max_people,
        subjects: int | None = None,
        flip: bool = False,
        fast: bool = False,
        exact: bool = False,
        backend: BackendName = "auto",
        device: str | None = None,
    ) -> None:
        self._arguments = {name: value for name, value in locals().items() if name != "self"}
        threshold = PipelineConfig.box_threshold if threshold is None else threshold
        config = PipelineConfig(threshold, max_people, subjects, flip, fast, exact)
        if threads is not None:
            check_count("threads", threads)
            cv2.setNumThreads(threads)  # OpenCV has only this process-wide setting
        self.threads = threads or min(usable_cores(), MOST_DEFAULT_THREADS)
        self.pipeline = Pipeline(
            model, detector, config, skeleton=skeleton, backend=backend, device=device, threads=self.threads
        )
        self.skeleton: Skeleton = self.pipeline.skeleton

    @overload
    def __call__(self, photo: Photo, boxes: Any = None, *, bgr: bool = False) -> Poses: ...

    @overload
    def __call__(self, photo: list[Any] | tuple[Any, ...], boxes: Any = None, *, bgr: bool = False) -> list[Poses]: ...

    def __call__(self, photo: Any, boxes: Any = None, *, bgr: bool = False) -> Poses | list[Poses]:
        """The people in a photo: a path, bytes, an open file, a PIL image or an array. A list gives a list.

        Args:
            boxes: rows of x1, y1, x2, y2 and perhaps a score. They skip the detector, and give a pose each, in order.
            bgr: whether an array's channels are in OpenCV's order.
        """
        if isinstance(photo, list | tuple):
            if boxes is not None and len(boxes) != len(photo):
                raise InputError(f"There are {len(photo)} photos and {len(boxes)} lists of boxes. Give one a photo.")
            jobs = zip(photo, [None] * len(photo) if boxes is None else boxes, strict=True)
            return list(map_in_order(lambda job: self._poses(*job, bgr=bgr), jobs, self.threads))
        return self._poses(photo, boxes, bgr=bgr)

    def _poses(self, photo: Photo, boxes: Any, *, bgr: bool) -> Poses:
        rgb = read_photo(photo, bgr=bgr)
        if boxes is None:
            return self.pipeline.people(rgb).scored()
        return self.pipeline.observe(rgb, checked_boxes(boxes, (rgb.shape[0], rgb.shape[1]))).scored()

    def tracker(
        self,
        *,
        smooth: bool = True,
        roi: Sequence[float] | None = None,
        ids: Iterable[int] | None = None,
        most_prominent: int | None = None,
    ) -> Tracker:
        """A tracker for one clip or camera, for callers who own the loop: `poses = tracker.update(image, time)`.

        Args:
            smooth: steady the joints and repair left-right swaps; if false, they are the network's own for each frame.
            roi: x1, y1, x2, y2 in pixels. Only people whose box has its centre in this region are given.
            ids: give only these people, numbered as in a run without this option.
            most_prominent: give only this many people: the largest, clearest and most central of the last seconds.
        """
        return Tracker(self.pipeline, smooth=smooth, roi=roi, ids=ids, most_prominent=most_prominent)

    def track(
        self,
        source: Any,
        *,
        smooth: bool = True,
        fps: float | None = None,
        start: float | None = None,
        end: float | None = None,
        stride: int = 1,
        roi: Sequence[float] | None = None,
        ids: Iterable[int] | None = None,
        most_prominent: int | None = None,
        main_person: bool = False,
    ) -> Generator[Frame, None, None]:
        """Each frame of a clip, camera (by index), stream URL or iterable of RGB arrays, with its people's ids.

        The source is opened at once, and closed when the loop is left. The other options are those of `tracker`.

        Args:
            fps: the true rate, in place of the source's own clock, as slow motion needs. For an iterable, 30.
            start, end: the range to read, in seconds.
            stride: take every frame (1), every second frame (2), and so on.
            main_person: short for `most_prominent=1`.
        """
        from smsnet.media.video import Video  # Photos do not wait for FFmpeg.

        tracker = self.tracker(smooth=smooth, roi=roi, ids=ids, most_prominent=1 if main_person else most_prominent)
        return tracker.track(Video(source, fps=fps, start=start, end=end, stride=stride, threads=self.threads))

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self._arguments), ()
