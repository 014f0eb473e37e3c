"""What every source of video gives, and the two simple sources: arrays and cameras."""

import itertools
import math
import os
import time
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from smsnet.core.errors import InputError
from smsnet.media.photos import Photo, read_photo

USUAL_FPS = 30.0
CLOCK_SLACK = 1e-6
"""Seconds by which a timestamp may miss a time that was meant to name it."""
_SILENT = 0


class DecodedFrame(NamedTuple):
    number: int
    time: float
    image: np.ndarray


DecodedFrames = Generator[DecodedFrame, None, None]
Feed = Generator[tuple[int, float, Callable[[], np.ndarray]], None, None]
"""Each frame's number, its time on the source's own clock, and a call that makes its image, if that is wanted."""


@dataclass(frozen=True)
class VideoInfo:
    """What is known of a source before it is read.

    Attributes:
        name: the path, the camera, or the URL without its password and query.
        width, height: of the upright frames.
        fps: the mean rate. Frames need not be evenly spaced.
        frames, duration: of the whole source, if it states them. The count may be an estimate.
        live: whether late frames are dropped.
        start_offset: the first frame's time on the file's own clock, which its sound is timed by too. None if no
            sound can go with the frames: the source cannot be opened again, or it was given another clock.
    """

    name: str
    width: int
    height: int
    fps: float
    frames: int | None = None
    duration: float | None = None
    live: bool = False
    start_offset: float | None = None


def open_arrays(arrays: Iterable[Photo]) -> tuple[VideoInfo, Feed]:
    def image_of(number: int, array: Photo) -> np.ndarray:
        try:
            return read_photo(array)
        except InputError as error:
            raise InputError(f"Frame {number}: {error}") from None

    rest = iter(arrays)
    first = [image_of(0, array) for array in itertools.islice(rest, 1)]
    height, width = first[0].shape[:2] if first else (0, 0)
    frames = enumerate(itertools.chain(first, rest))
    feed = ((number, number / USUAL_FPS, partial(image_of, number, array)) for number, array in frames)
    return VideoInfo("frames", width, height, USUAL_FPS), feed


def open_camera(device: int | str) -> tuple[VideoInfo, Feed]:
    """A camera, through OpenCV, which knows each system's way of numbering them."""
    name = f"camera {device}" if isinstance(device, int) else os.fspath(device)
    set_log_level = getattr(cv2.utils, "logging", cv2).setLogLevel  # It moved in OpenCV 4.13.
    log_level = set_log_level(_SILENT)
    try:
        camera = cv2.VideoCapture(device)
    finally:
        set_log_level(log_level)
    working, first = camera.read()
    if not working:
        camera.release()
        raise InputError(
            f"{name}: cannot be opened. Check that it is plugged in, that no other program is using it "
            "and that this one is allowed to. The first camera is 0."
        )
    began = time.perf_counter()

    def read() -> Feed:
        try:
            yield 0, 0.0, partial(cv2.cvtColor, first, cv2.COLOR_BGR2RGB)
            for number in itertools.count(1):
                working, bgr = camera.read()
                elapsed = time.perf_counter() - began
                if not working:
                    raise InputError(f"{name}: lost after {elapsed:.1f} s. Check its cable.")
                yield number, elapsed, partial(cv2.cvtColor, bgr, cv2.COLOR_BGR2RGB)
        finally:
            camera.release()

    fps = camera.get(cv2.CAP_PROP_FPS)
    return VideoInfo(name, first.shape[1], first.shape[0], fps if 0 < fps < math.inf else USUAL_FPS, live=True), read()
