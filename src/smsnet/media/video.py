"""Any video that people bring, as timed, upright RGB frames: a file, a camera, a stream or arrays."""

import math
import os
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from numbers import Integral, Real
from typing import Self, TypeGuard

import numpy as np

from smsnet.core.errors import InputError
from smsnet.media.containers import Location, is_url, open_container, public_name
from smsnet.media.decoder import Decoder
from smsnet.media.feeds import CLOCK_SLACK, DecodedFrame, DecodedFrames, Feed, VideoInfo, open_arrays, open_camera
from smsnet.media.photos import Photo
from smsnet.media.read_ahead import read_ahead

__all__ = ["Source", "Video", "VideoInfo", "is_url", "open_container", "probe", "public_name"]

Source = Location | int | Iterable[Photo]


class Video:
    """An open source, to be read once. It closes when its frames end or are let go of, or on `close`.

    Args:
        source: a path, an open file, a camera's index, a stream's URL, or an iterable of RGB arrays.
        fps: the rate at which the frames were taken, as for slow motion: frame n is then at n / fps seconds.
            By default a source keeps its own clock, and an iterable has 30 frames a second.
        start, end: read only the frames with start <= time < end, in seconds on that clock.
        stride: read only the frames whose number is a multiple of this.
        threads: with more than one, frames are decoded while the caller works on earlier ones.

    A frame's number, time and pixels do not depend on `start`, `end` or `stride`.
    """

    def __init__(
        self,
        source: Source,
        *,
        fps: float | None = None,
        start: float | None = None,
        end: float | None = None,
        stride: int = 1,
        threads: int = 1,
    ) -> None:
        start, end = 0.0 if start is None else start, math.inf if end is None else end
        _check_choice(fps, start, end, stride)
        self.info, feed = _open(source, fps, start, threads)
        if fps is not None:
            duration = self.info.frames / fps if self.info.frames else None
            self.info = replace(self.info, fps=float(fps), duration=duration, start_offset=None)
        frames = _chosen(feed, fps, start, end, stride, self.info.name)
        if self.info.live or (threads > 1 and _is_encoded(source)):
            frames = read_ahead(frames, drop_late=self.info.live)
        self._frames = frames

    def __iter__(self) -> DecodedFrames:
        return self._frames

    def close(self) -> None:
        self._frames.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def probe(source: str | os.PathLike[str] | int) -> VideoInfo:
    with Video(source) as video:
        return video.info


def _check_choice(fps: float | None, start: float, end: float, stride: int) -> None:
    if not isinstance(stride, Integral) or stride < 1:
        raise InputError(f"The stride is {stride!r}, but it must be a whole number, 1 or more.")
    if fps is not None and (not isinstance(fps, Real) or not 0 < fps < math.inf):
        raise InputError(f"fps is {fps!r}, but it must be a number above 0.")
    if not isinstance(start, Real) or not 0 <= start < math.inf:
        raise InputError(f"The start is {start!r}, but it must be a number of seconds, 0 or more.")
    if not isinstance(end, Real) or not end > start:
        raise InputError(f"The end is {end!r}, but it must be a number of seconds after the start, {start:g}.")


def _is_encoded(source: Source) -> TypeGuard[Location]:
    return isinstance(source, str | os.PathLike) or hasattr(source, "read")


def _open(source: Source, fps: float | None, start: float, threads: int) -> tuple[VideoInfo, Feed]:
    if isinstance(source, Integral) and not isinstance(source, bool):
        if not 0 <= int(source) < 100:
            raise InputError(f"The camera's index is {source}, but it must be 0 to 99.")
        return open_camera(int(source))
    if isinstance(source, str | os.PathLike) and os.fspath(source).startswith(("/dev/video", "/dev/v4l/")):
        return open_camera(os.fspath(source))
    if _is_encoded(source):
        decoder = Decoder(source, threads, start, fps)
        return decoder.info, decoder.feed()
    if isinstance(source, np.ndarray) and (source.ndim < 3 or (source.ndim == 3 and source.shape[2] <= 4)):
        raise InputError(f"An array of shape {source.shape} is not a run of frames. For one picture, give [array].")
    if not isinstance(source, Iterable) or isinstance(source, bytes | bytearray):
        raise InputError(
            "The source must be a path, an open file, a camera's index, a stream's URL or an iterable of RGB arrays, "
            f"not {type(source).__name__}."
        )
    return open_arrays(source)


def _chosen(feed: Feed, fps: float | None, start: float, end: float, stride: int, name: str) -> DecodedFrames:
    reached_start = start == 0
    with closing(feed):
        for number, own_time, make_image in feed:
            time = own_time if fps is None else number / float(fps)
            if time >= end - CLOCK_SLACK:
                return
            if time >= start - CLOCK_SLACK:
                reached_start = True
                if number % stride == 0:
                    yield DecodedFrame(number, time, make_image())
    if not reached_start:
        raise InputError(f"{name}: it ends before the start that was asked for, {start:g} s.")
