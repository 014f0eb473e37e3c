"""The public face: one object for photos, clips and cameras."""

import os
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, overload

import cv2

from smsnet.core.choices import BackendName, SkeletonName
from smsnet.core.errors import InputError
from smsnet.core.frames import Frame
from smsnet.core.geometry import checked_boxes
from smsnet.core.poses import Poses
from smsnet.core.skeleton import Skeleton
from smsnet.media.photos import Photo, read_photo
from smsnet.models.catalogue import ModelSource
from smsnet.pipeline import Pipeline, PipelineConfig
from smsnet.pipeline.config import check_count
from smsnet.tracking import track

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
            with ThreadPoolExecutor(self.threads) as pool:
                return list(
                    pool.map(partial(self._poses, bgr=bgr), photo, [None] * len(photo) if boxes is None else boxes)
                )
        return self._poses(photo, boxes, bgr=bgr)

    def _poses(self, photo: Photo, boxes: Any, *, bgr: bool) -> Poses:
        rgb = read_photo(photo, bgr=bgr)
        if boxes is None:
            return self.pipeline.people(rgb).scored()
        return self.pipeline.observe(rgb, checked_boxes(boxes, (rgb.shape[0], rgb.shape[1]))).scored()

    def track(
        self,
        source: Any,
        *,
        smooth: bool = True,
        fps: float = 30.0,
        start: float | None = None,
        end: float | None = None,
        main_person: bool = False,
    ) -> Generator[Frame, None, None]:
        """Each frame of a clip, camera (by index), stream URL or iterable of RGB arrays, with its people's ids.

        Args:
            smooth: steady the joints over time; if false, they are as each frame gave them.
            fps: the rate of an iterable, which has no times of its own.
            start, end: the range to read, in seconds.
            main_person: follow only the most prominent person.
        """
        return track(self.pipeline, source, smooth=smooth, fps=fps, start=start, end=end, main_person=main_person)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self._arguments), ()
