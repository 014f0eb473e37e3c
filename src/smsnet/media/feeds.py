"""What every source of video gives, and the two simple sources: arrays and cameras."""

import itertools
import math
import os
import time
from collections.abc import Generator, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from smsnet.core.errors import InputError
from smsnet.media.photos import Photo, read_photo

USUAL_FPS = 30.0
CLOCK_SLACK = 1e-6
"""Seconds by which a timestamp may miss a time that was meant to name it."""


class Picture(NamedTuple):
    number: int
    time: float
    image: np.ndarray


Pictures = Generator[Picture, None, None]


@dataclass(frozen=True)
class VideoInfo:
    """What is known of a source before it is read.

    Attributes:
        name: the path, the camera, or the URL without its password and query.
        width, height: of the upright frames.
        fps: the mean rate. Frames need not be evenly spaced.
        frames, duration: of the whole source, if it states them. The count may be an estimate.
        live: whether late frames are dropped.
        start_offset: the first frame's time on the file's own clock, which its sound is timed by too.
    """

    name: str
    width: int
    height: int
    fps: float
    frames: int | None = None
    duration: float | None = None
    live: bool = False
    start_offset: float = 0.0


def open_arrays(arrays: Iterable[Photo], fps: float) -> tuple[VideoInfo, Pictures]:
    def read() -> Pictures:
        for number, array in enumerate(arrays):
            try:
                image = read_photo(array)
            except InputError as error:
                raise InputError(f"Frame {number}: {error}") from None
            yield Picture(number, number / fps, image)

    pictures = read()
    first = list(itertools.islice(pictures, 1))
    height, width = first[0].image.shape[:2] if first else (0, 0)
    return VideoInfo("frames", width, height, fps), (picture for picture in itertools.chain(first, pictures))


def open_camera(device: int | str) -> tuple[VideoInfo, Pictures]:
    """A camera, through OpenCV, which knows each system's way of numbering them."""
    name = f"camera {device}" if isinstance(device, int) else os.fspath(device)
    log_level = cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    try:
        camera = cv2.VideoCapture(device)
    finally:
        cv2.utils.logging.setLogLevel(log_level)
    working, first = camera.read()
    if not working:
        camera.release()
        raise InputError(
            f"{name}: cannot be opened. Check that it is plugged in, that no other program is using it "
            "and that this one is allowed to. The first camera is 0."
        )
    began = time.perf_counter()

    def read() -> Pictures:
        try:
            yield Picture(0, 0.0, cv2.cvtColor(first, cv2.COLOR_BGR2RGB))
            for number in itertools.count(1):
                working, bgr = camera.read()
                elapsed = time.perf_counter() - began
                if not working:
                    raise InputError(f"{name}: lost after {elapsed:.1f} s. Check its cable.")
                yield Picture(number, elapsed, cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB))
        finally:
            camera.release()

    fps = camera.get(cv2.CAP_PROP_FPS)
    return VideoInfo(name, first.shape[1], first.shape[0], fps if 0 < fps < math.inf else USUAL_FPS, live=True), read()
