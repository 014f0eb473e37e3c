"""The frames of a file or stream, each with its true time, and an error if they end too soon."""

import heapq
import itertools
import logging
import math
import time
import weakref
from collections.abc import Iterator
from functools import partial

import av

from smsnet.core.errors import InputError
from smsnet.media.containers import Location, can_reopen, is_url, open_container, public_name, reason, video_stream
from smsnet.media.feeds import Feed, VideoInfo
from smsnet.media.filters import TimedFrames, deinterlaced
from smsnet.media.frame_rate import frame_rate, states_no_rate
from smsnet.media.upright import UprightConverter

_STATE_THEIR_LENGTH = {"mov", "matroska", "avi", "flv", "asf"}
_SKIPPABLE = {"mov", "matroska"}
_ONE_FRAME_A_PACKET = {"h264", "hevc", "vp9", "av1", "mjpeg", "prores", "dnxhd", "ffv1", "rawvideo"}
_MOST_REORDERED = 16
"""Frames by which H.264 and HEVC may store a frame out of its turn."""
_MOST_HELD_BYTES = 256_000_000
_log = logging.getLogger(__name__)


class Decoder:
    """An open file or stream. Frames well before `start` seconds may be passed over, undecoded.

    With `fps`, `start` is on a clock that has that many frames a second.
    """

    def __init__(self, location: Location, threads: int, start: float, fps: float | None) -> None:
        self._name, self._start, self._given_fps = public_name(location), start, fps
        self._container = container = open_container(location)
        try:
            self._stream = stream = video_stream(container, self._name)
            self._format = container.format.name.partition(",")[0]
            self._live = is_url(location) and not container.duration and not self._has_a_size()
            # Decoding several frames at once holds each back, which a live source cannot afford.
            stream.codec_context.thread_type = "SLICE" if self._live else "AUTO"
            stream.codec_context.thread_count = threads
            self._fps = frame_rate(location, container, stream)
            if fps is None and not self._live and states_no_rate(container, stream):
                _log.warning(
                    "%s: it states no frame rate, so %g is assumed. If that is wrong, give --fps.",
                    self._name,
                    self._fps,
                )
            self._origin: float | None = None
            self._fault: str | None = None
            self._number = -1
            self._stamps_passed: list[int] = []
            self._frames = deinterlaced(self._timed(self._decode()))
            self._first = next(self._frames, None)
            if self._first is None:
                if self._format == "mov" and not self._has_a_size():
                    self._fault = "an MP4 whose index is at its end needs seeking. Give it as a file"
                raise InputError(f"{self._name}: no frame could be read: {self._fault or 'it is empty or damaged'}.")
            self._upright = UprightConverter(self._first[2], stream, self._name)
            self.info = self._describe(with_sound=can_reopen(location) and not self._live)
        except BaseException:
            container.close()
            raise

    def feed(self) -> Feed:
        feed = self._read()
        # A generator that never starts never reaches its `finally`. At exit, another thread may still be reading.
        weakref.finalize(feed, self._container.close).atexit = False
        return feed

    def _read(self) -> Feed:
        assert self._first is not None
        frames, self._first = itertools.chain([self._first], self._frames), None
        began, seconds = time.perf_counter(), 0.0
        try:
            for number, seconds, frame in frames:
                if self._live and self._format == "hls":
                    # Seconds of frames come at once. Unpaced, all but the last of them would count as late.
                    time.sleep(min(max(began + seconds - time.perf_counter(), 0), 1))
                yield number, seconds, partial(self._upright, frame)
        finally:
            self._container.close()
        if self._fault:
            raise InputError(f"{self._name}: {self._fault}. The last frame that could be read is at {seconds:.2f} s.")
        if self._live:
            _log.warning("%s: the sender closed the stream after %.1f s.", self._name, seconds)

    def _has_a_size(self) -> bool:
        return not self._container.format.no_file and self._format != "hls" and (self._container.size or 0) > 0

    def _describe(self, with_sound: bool) -> VideoInfo:
        stream, duration = self._stream, None
        if stream.duration and stream.time_base:
            duration = float(stream.duration * stream.time_base)
        elif self._container.duration:
            duration = self._container.duration / av.time_base
        frames = stream.frames or (round(duration * self._fps) if duration else None)
        sound_start = self._origin if with_sound else None
        size = self._upright.width, self._upright.height
        return VideoInfo(self._name, *size, self._fps, frames, duration, self._live, sound_start)

    def _timed(self, frames: Iterator[tuple[float | None, av.VideoFrame]]) -> TimedFrames:
        """Times from 0 that always rise, even where timestamps are missing or start again."""
        last, shift = None, 0.0
        for stamp, frame in frames:
            if self._live and self._format in ("mpjpeg", "mjpeg", "jpeg_pipe"):
                stamp = time.perf_counter()  # A run of JPEGs has no clock, and FFmpeg makes up 25 fps.
            if last is None:
                self._origin, last = stamp or 0.0, 0.0
            elif stamp is None:
                last += 1 / self._fps
            else:
                seconds = round(stamp - (self._origin or 0.0) + shift, 9)
                if seconds < last - 3 / self._fps:
                    shift += last + 1 / self._fps - seconds
                    seconds = last + 1 / self._fps
                last = seconds if seconds > last else last + 0.01 / self._fps
            yield self._number, last, frame

    def _decode(self) -> Iterator[tuple[float | None, av.VideoFrame]]:
        # AVI stamps frames in the order they are stored, which is not the order they are shown in.
        stored_stamps: list[float] = []
        for packet in itertools.chain(self._from_near_start(self._packets()), [None]):
            try:
                frames = self._stream.codec_context.decode(packet)
            except av.FFmpegError:
                # A recording or stream may begin between keyframes, and a live one may lose a packet.
                if self._number >= 0 and not self._live and not self._stamps_passed:
                    self._fault = self._fault or "some frames are damaged and were left out"
                continue
            if self._format == "avi" and packet is not None and packet.dts is not None:
                heapq.heappush(stored_stamps, self._seconds(packet.dts))
            for frame in frames:
                self._number += 1
                if self._stamps_passed and frame.pts is not None:
                    origin = self._origin or 0.0
                    self._number = sum(origin <= self._seconds(pts) and pts < frame.pts for pts in self._stamps_passed)
                    self._stamps_passed = []
                if stored_stamps:
                    yield heapq.heappop(stored_stamps), frame
                else:
                    yield None if frame.pts is None else self._seconds(frame.pts), frame

    def _from_near_start(self, packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
        """The packets from the last keyframe but one before `start`. Unlike a seek, this can count what it passes.

        The last would not do: frames after a keyframe may build on earlier ones, as in an open GOP or intra refresh.
        """
        codec = self._stream.codec_context
        skippable = self._format in _SKIPPABLE and codec.codec.canonical_name in _ONE_FRAME_A_PACKET and not self._live
        stamps: list[int] = []
        groups: list[list[av.Packet]] = [[]]
        held_bytes, passed, last_key = 0, False, -math.inf
        for packet in packets if skippable and self._start > 0 else ():
            if packet.pts is not None and not packet.is_discard:
                stamps.append(packet.pts)
            if self._origin is None:
                yield packet
                continue
            groups[-1].append(packet)
            held_bytes += packet.size
            if packet.pts is None or held_bytes > _MOST_HELD_BYTES:
                break
            seconds = len(stamps) / self._given_fps if self._given_fps else self._seconds(packet.pts) - self._origin
            if seconds > self._start or packet.pts < last_key - _MOST_REORDERED / self._fps / self._seconds(1):
                break  # Where the clock starts again, stamps no longer give the order.
            if packet.is_keyframe and packet.pts > last_key:
                groups.append([groups[-1].pop()])
                last_key = packet.pts
                if len(groups) > 2:
                    held_bytes -= sum(each.size for each in groups.pop(0))
                    passed = True
        if passed:
            codec.flush_buffers()
            self._stamps_passed = stamps
        while groups:
            yield from groups.pop(0)
        yield from packets

    def _packets(self) -> Iterator[av.Packet]:
        """The video's whole packets. Sound is read too, because a file's stated length may be that of its sound."""
        count, reached, longest_step, cut_short = 0, 0.0, 1 / self._fps, False
        try:
            for packet in self._container.demux():
                count += packet.stream is self._stream and packet.dts is not None
                if not packet.size:
                    continue
                cut_short = packet.is_corrupt
                stamp = packet.dts if packet.pts is None else packet.pts
                if stamp is not None and packet.time_base:
                    end = float((stamp + (packet.duration or 0)) * packet.time_base)
                    longest_step = max(longest_step, end - reached) if reached else longest_step
                    reached = max(reached, end)
                if packet.stream is self._stream and not (cut_short and self._format in _STATE_THEIR_LENGTH):
                    yield packet
        except (av.FFmpegError, OSError) as error:
            self._fault = (
                f"{'the stream was lost or closed' if self._live else 'it is cut off or damaged'} ({reason(error)})"
            )
            return
        if cut_short or self._falls_short(count, reached + max(2 * longest_step, 0.1)):
            self._fault = "it is cut off before its end"

    def _falls_short(self, packets: int, seconds: float) -> bool:
        if self._format == "mov":
            return packets < len(getattr(self._stream, "index_entries", ()))  # PyAV has them from 17 on.
        if self._format == "mpegts" and self._has_a_size():
            return all((self._container.size or 0) % packet_size for packet_size in (188, 192, 204))
        if self._format == "avi":
            return seconds < self._seconds(self._stream.frames)  # FFmpeg shortens the duration to suit the file's size.
        return self._format in _STATE_THEIR_LENGTH and seconds < (self._container.duration or 0) / av.time_base

    def _seconds(self, ticks: int) -> float:
        return float(ticks * (self._stream.time_base or 0))
