"""Writing H.264 video that browsers play, with each frame at its own time."""

import heapq
import logging
import os
import struct
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace

from smsnet.core.errors import InputError
from smsnet.formats.files import atomic_path
from smsnet.media.containers import open_container, reason
from smsnet.media.feeds import VideoInfo
from smsnet.media.sound import sound_packets

TICK = Fraction(1, 90_000)
# Until it is finished the file is a run of half-second fragments, which plays wherever it is cut off.
_FRAGMENTED = {"movflags": "empty_moov+default_base_moof+skip_trailer", "frag_duration": "500000", "flush_packets": "1"}
# A fixed quantiser needs no look-ahead. Against crf 23 it takes a quarter to a third less time, for 1 to 3 dB.
_ENCODING = {"preset": "ultrafast", "qp": "26", "x264-params": "deblock=1"}
_BT709 = 1
_log = logging.getLogger(__name__)


class Recording:
    """An MP4 file that starts at the first frame added. `sound_from` is the file or URL that `info` describes."""

    def __init__(self, path: Path, info: VideoInfo, sound_from: str | Path | None = None, threads: int = 1) -> None:
        self._path, self._info = path, info
        self._sound_from = None if info.start_offset is None else sound_from
        self._began, self._last_tick = 0.0, -1
        self._frame_ticks = max(round(1 / info.fps / TICK), 1)
        self._container = av.open(_url(path), "w", format="mp4", container_options=_FRAGMENTED)
        rate = Fraction(info.fps).limit_denominator(1001)
        self._stream = self._container.add_stream("libx264", rate, _ENCODING)
        self._stream.time_base = TICK
        codec = self._stream.codec_context
        codec.width, codec.height = info.width + info.width % 2, info.height + info.height % 2
        codec.pix_fmt, codec.time_base, codec.gop_size = "yuv420p", TICK, max(round(2 * info.fps), 1)
        codec.thread_type, codec.thread_count = "SLICE", threads
        # OpenCV converts with BT.601's matrix. Untagged, players would take a large picture's to be BT.709's.
        codec.colorspace, codec.color_range = Colorspace.ITU601, ColorRange.MPEG
        codec.color_primaries = codec.color_trc = _BT709

    def add(self, rgb: np.ndarray, time: float) -> None:
        width, height = self._info.width, self._info.height
        if rgb.shape[:2] != (height, width):
            rgb = cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA)
        if width % 2 or height % 2:
            rgb = cv2.copyMakeBorder(rgb, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        planes = np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420), np.uint8)
        frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
        if self._last_tick < 0:
            self._began = time
        self._last_tick = max(round((time - self._began) / TICK), self._last_tick + 1)
        frame.pts, frame.time_base = self._last_tick, TICK
        self._encode(frame)

    def close(self) -> None:
        """Ends the file. If there is no room to do so, what was written stays playable, without sound."""
        try:
            with self._container:
                if self._last_tick < 0:
                    return
                self._encode(None)
        finally:
            _cut_to_whole_fragments(self._path)
        try:
            self._finish(self._sound_from)
        except (av.FFmpegError, ValueError) as error:
            if isinstance(error, OSError) or self._sound_from is None:
                raise
            cause = error if isinstance(error, InputError) else reason(error)
            _log.warning("%s: its sound cannot be read (%s), so the drawn video is silent.", self._info.name, cause)
            self._finish(None)

    def _encode(self, frame: av.VideoFrame | None) -> None:
        try:
            for packet in self._stream.encode(frame):
                packet.duration = self._frame_ticks
                self._container.mux(packet)
        except av.FFmpegError as error:
            if isinstance(error, OSError):
                raise
            raise InputError(f"{self._info.name}: cannot be drawn ({reason(error)}). Try --no-draw.") from None

    def _finish(self, sound_from: str | Path | None) -> None:
        """Copies the fragments and the sound into an ordinary MP4, in which every player can seek."""
        with atomic_path(self._path) as finished, ExitStack() as stack:
            fragments = stack.enter_context(open_container(self._path))
            output = stack.enter_context(av.open(_url(finished), "w", container_options={"movflags": "faststart"}))
            stream = output.add_stream_from_template(fragments.streams.video[0])
            pictures = (_moved(packet, stream, self._frame_ticks) for packet in fragments.demux() if packet.size)
            tracks: list[Iterator[av.Packet]] = [pictures]
            if sound_from is not None:
                source = stack.enter_context(open_container(sound_from))
                length = float((self._last_tick + self._frame_ticks) * TICK)
                tracks.append(sound_packets(source, output, (self._info.start_offset or 0) + self._began, length))
            for packet in heapq.merge(*tracks, key=lambda packet: (packet.pts or 0) * float(packet.time_base)):
                output.mux(packet)


def _url(path: Path) -> str:
    """FFmpeg would take whatever comes before a colon in a plain name for a protocol."""
    return f"file:{path.absolute()}"


def _moved(packet: av.Packet, stream: av.stream.Stream, usual_duration: int) -> av.Packet:
    """Older FFmpeg reads no durations from the fragments, and a last frame without one is dropped."""
    packet.stream, packet.duration = stream, packet.duration or usual_duration
    return packet


def _cut_to_whole_fragments(path: Path) -> None:
    """An MP4 is a run of boxes, each starting with its size and kind. A fragment ends with an `mdat` box."""
    with suppress(OSError), path.open("r+b") as file:
        length, place, whole = file.seek(0, os.SEEK_END), 0, 0
        while place + 8 <= length:
            file.seek(place)
            size, kind = struct.unpack(">I4s", file.read(8))
            place += max(size, 8)
            if kind == b"mdat" and place <= length:
                whole = place
        file.truncate(whole)
