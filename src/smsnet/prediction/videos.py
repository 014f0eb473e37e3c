"""A clip, camera or stream to files, frame by frame."""

import itertools
import math
import re
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from smsnet.core.errors import InputError
from smsnet.core.frames import Frame
from smsnet.core.skeleton import Skeleton
from smsnet.formats.angle_plot import plot_angles
from smsnet.formats.catalog import FORMATS
from smsnet.formats.results import Result, Subject
from smsnet.media.drawing import draw_poses
from smsnet.media.feeds import VideoInfo
from smsnet.media.live_view import LiveView
from smsnet.media.recording import Recording
from smsnet.media.sources import SourceFile
from smsnet.prediction.interrupts import uninterrupted
from smsnet.prediction.outputs import Outputs, Tally, identity_of, stems_for

DRAWING_ENDING = ".pose.mp4"
PLOT_ENDING = ".angles.png"
_MOST_FRAMES_WAITING = 3


def write_video(
    frames: Iterator[Frame],
    source: SourceFile | int | str,
    info: VideoInfo,
    skeleton: Skeleton,
    outputs: Outputs,
    tally: Tally,
    *,
    span: tuple[float | None, float | None] = (None, None),
    threads: int = 1,
    view: LiveView | None = None,
) -> None:
    """However this ends, every file holds the frames that `tally` counts."""
    # Earlier results are replaced only once there is something to put in their place.
    first = next(frames, None)
    if first is None:
        raise InputError(f"{info.name}: it has no frame between the start and the end that were asked for.")
    formats = outputs.formats("jsonl")
    endings = [each.video for each in formats] + [DRAWING_ENDING] * outputs.draw + [PLOT_ENDING] * outputs.angles
    with ExitStack() as stack:
        tally.files = stack.enter_context(outputs.claim(*_name_of(source, info, span), endings))
        paths = dict(zip(endings, tally.files, strict=True))
        writers = [each.writer(paths[each.video], Subject([info.name], skeleton, info.fps)) for each in formats]
        if outputs.angles:
            paths[PLOT_ENDING].write_bytes(b"")
            stack.callback(plot_angles, paths[FORMATS["csv"].video], paths[PLOT_ENDING])
        recording = None
        if outputs.draw:
            sound_from = None if info.live else source.path if isinstance(source, SourceFile) else str(source)
            recording = Recording(paths[DRAWING_ENDING], info, sound_from, threads)
        painter = stack.enter_context(closing(_Painter(recording, view, threads)))
        ids: set[int] = set()
        for frame in itertools.chain([first], frames):
            result = Result(info.name, frame.poses, frame.index, frame.time, *frame.image.shape[1::-1])
            with uninterrupted():
                for writer in writers:
                    writer.write(result)
                ids.update(frame.poses.ids.tolist())
                tally.pictures, tally.people = tally.pictures + 1, len(ids)
                painter.add(frame)
            tally.on_picture()


class _Painter:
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


def _name_of(
    source: SourceFile | int | str, info: VideoInfo, span: tuple[float | None, float | None]
) -> tuple[str, str, list[str]]:
    """Identity, subfolder and stems. Each stretch of a clip, and each sitting at a camera, has files of its own."""
    start, end = span
    note = ""
    if start or end is not None:
        note = f"-{start or 0:g}s-{'end' if end in (None, math.inf) else f'{end:g}s'}"
    if isinstance(source, SourceFile):
        return identity_of(source.path) + note, source.subfolder, stems_for(source.path, note)
    name = re.sub(r"\W+", "-", Path(info.name).stem if not info.live else info.name.rpartition("://")[2]).strip("-")
    return f"{info.name} {time.time_ns()}", "", [f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"]
