"""The video with its skeletons drawn, which may go on from what a stopped run left."""

import itertools
from collections import deque
from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import av
from av.bitstream import BitStreamFilterContext

from smsnet.core.errors import InputError
from smsnet.core.frames import Frame
from smsnet.media.containers import open_container
from smsnet.media.drawing import draw_poses
from smsnet.media.live_view import LiveView
from smsnet.media.recording import TICK, Recording

_MOST_FRAMES_WAITING = 3


class Painter:
    """Draws and encodes frames on a second thread, while the first is busy with the next."""

    def __init__(self, recording: Recording | None, view: LiveView | None, threads: int) -> None:
        self._recording, self._view = recording, view
        self._pool = ThreadPoolExecutor(1, "smsnet-painter") if threads > 1 and (recording or view) else None
        self._waiting: deque[Future[None]] = deque()

    def add(self, frame: Frame) -> None:
        if self._pool:
            self._waiting.append(self._pool.submit(self._paint, frame))
            if len(self._waiting) > _MOST_FRAMES_WAITING:
                self._waiting.popleft().result()
        elif self._recording or self._view:
            self._paint(frame)

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()
        if self._recording:
            self._recording.close()
        for painted in self._waiting:
            painted.result()

    def _paint(self, frame: Frame) -> None:
        rgb = draw_poses(frame.image, frame.poses, by_id=True)
        if self._view:
            self._view.show(rgb)
        if self._recording:
            self._recording.add(rgb, frame.time)


class EarlierVideo:
    """What a stopped run drew at `path`, moved aside. Up to `most` of its frames need not be drawn again."""

    def __init__(self, path: Path, most: int) -> None:
        self.path = path.with_name(".earlier.mp4")
        if path.exists() and not self.path.exists():  # Otherwise the last run was stopped while it copied them.
            path.rename(self.path)
        with closing(self.packets()) as packets:
            self.frames = sum(1 for _ in itertools.islice(packets, most))

    def packets(self) -> Generator[av.Packet, None, None]:
        """Its whole frames in order, in the form that the encoder gives. None depends on a later one."""
        with suppress(InputError, av.FFmpegError, IndexError), open_container(self.path) as container:
            stream = container.streams.video[0]
            unpack = BitStreamFilterContext("h264_mp4toannexb", stream)
            for packet in itertools.takewhile(lambda each: each.size and not each.is_corrupt, container.demux(stream)):
                for unpacked in unpack.filter(packet):
                    unpacked.time_base = stream.time_base
                    yield unpacked


class ContinuedRecording(Recording):
    def begin_with(self, earlier: EarlierVideo, first_time: float) -> None:
        """Copies its frames, undecoded, and removes it. `first_time` is that of the first on the source's clock."""
        with closing(earlier.packets()) as packets:
            for packet in itertools.islice(packets, earlier.frames):
                self._began, self._last_tick = first_time, round((packet.pts or 0) * packet.time_base / TICK)
                packet.stream, packet.duration = self._stream, self._frame_ticks
                self._container.mux(packet)
        earlier.path.unlink(missing_ok=True)
