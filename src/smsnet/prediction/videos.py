"""A clip, camera or stream to files, frame by frame. A clip that was stopped goes on from its last checkpoint."""

import itertools
import math
import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from smsnet.core.errors import InputError
from smsnet.core.frames import Frame
from smsnet.core.interrupts import stop_requests
from smsnet.estimator import PoseEstimator
from smsnet.formats import openpose
from smsnet.formats.angle_plot import plot_angles
from smsnet.formats.catalog import FORMATS
from smsnet.formats.claims import Claim, claim_free, fingerprint, identity_of, stems_for
from smsnet.formats.results import Result, Subject
from smsnet.media.feeds import VideoInfo
from smsnet.media.live_view import LiveView
from smsnet.media.sources import SourceFile
from smsnet.media.video import Video
from smsnet.prediction.drawn_video import ContinuedRecording, EarlierVideo, Painter
from smsnet.prediction.outputs import Outputs, ResultFiles, Tally
from smsnet.prediction.progress import Checkpoints, ResultLog
from smsnet.prediction.settings import Settings
from smsnet.tracking import Tracker

DRAWING_ENDING = ".pose.mp4"
PLOT_ENDING = ".angles.png"


class VideoJob:
    """One source's work. `on_open` is given the source's facts and the frames done before, and may give a view."""

    def __init__(
        self,
        source: SourceFile | int | str,
        open_estimator: Callable[[], PoseEstimator],
        settings: Settings,
        outputs: Outputs,
        tally: Tally,
        on_open: Callable[[VideoInfo, int], LiveView | None],
        threads: int,
    ) -> None:
        self._source, self._open_estimator, self._settings = source, open_estimator, settings
        self._outputs, self._tally, self._on_open, self._threads = outputs, tally, on_open, threads
        self._location = source.path if isinstance(source, SourceFile) else source
        self._resumable = isinstance(source, SourceFile) and _is_lasting(source.path)
        self._formats = outputs.formats("jsonl")
        self._endings = [each.video for each in self._formats]
        self._endings += [DRAWING_ENDING] * outputs.draw + [PLOT_ENDING] * outputs.angles
        self._fault: InputError | None = None
        self._ids: set[int] = set()

    def run(self) -> None:
        tally, source = self._tally, self._source
        with ExitStack() as stack:
            if isinstance(source, SourceFile):
                video, held = None, stack.enter_context(self._claim_for_file(source))
            else:
                self._open_estimator()  # Before the camera, whose frames do not wait.
                video = stack.enter_context(self._open(self._settings.start))
                held = stack.enter_context(self._claim_for_sitting(video.info))
            if held.done:
                tally.skipped, tally.files = 1, held.paths
                return
            if video and video.info.live:
                # Whenever a live source ends, its results are all that there will be.
                tally.files = held.in_place()
                self._write(held, held.paths, video)
            else:
                tally.partial = held.draft_folder
                self._write(held, held.drafts, video)
                if not (self._fault and held.holds_complete_result()):
                    held.publish(complete=not self._fault)
                    tally.files, tally.partial = held.paths, None
        if self._fault:
            raise self._fault

    def _claim_for_file(self, source: SourceFile) -> Claim:
        """Each stretch of a clip has files of its own."""
        start, end, path = self._settings.start, self._settings.end, source.path
        note = ""
        if start or end is not None:
            note = f"-{start or 0:g}s-{'end' if end in (None, math.inf) else f'{end:g}s'}"

        def name(stem: str, ending: str) -> str:
            return openpose.folder_name(stem, path.stem) if ending == openpose.FOLDER_ENDING else stem + ending

        folder, stems = self._outputs.folder / source.subfolder, [stem + note for stem in stems_for(path)]
        owner, job = identity_of(path) + note, fingerprint(self._settings.job, str(path), path)
        if not self._resumable:
            owner, job = f"{owner} {time.time_ns()}", ""
        return claim_free(folder, stems, self._endings, owner, job=job, resumable=True, name=name)

    def _claim_for_sitting(self, info: VideoInfo) -> Claim:
        name = re.sub(r"\W+", "-", info.name.rpartition("://")[2] if info.live else Path(info.name).stem).strip("-")
        stem, owner = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}", f"{info.name} {time.time_ns()}"
        return claim_free(self._outputs.folder, [stem], self._endings, owner, resumable=not info.live)

    def _open(self, start: float | None) -> Video:
        own = self._settings
        return Video(self._location, start=start, end=own.end, fps=own.fps, stride=own.stride, threads=self._threads)

    def _write(self, held: Claim, places: list[Path], video: Video | None) -> None:
        """However this ends, every data file holds the frames that the tally counts."""
        skeleton, paths = self._open_estimator().skeleton, dict(zip(self._endings, places, strict=True))
        log, checkpoints = ResultLog(held.draft_folder, skeleton), Checkpoints(held.draft_folder)
        tracker, done = self._restored_tracker(log, checkpoints)
        # The source is opened at a frame that is done, which shows that it is read as it was before.
        again = max(done - 1, 0)
        earlier = EarlierVideo(paths[DRAWING_ENDING], again) if done and self._outputs.draw else None
        known = itertools.islice(log, earlier.frames if earlier else again, done)
        ahead = list(itertools.islice(known, 1))
        with ExitStack() as stack:
            video = video or stack.enter_context(self._open(ahead[0].time if ahead else self._settings.start))
            info = replace(video.info, fps=video.info.fps / self._settings.stride)
            view, pictures = self._on_open(info, done), self._until_fault(video)
            if (first := next(pictures, None)) is None:
                raise self._fault or InputError(f"{info.name}: it has no frame between --start and --end.")
            files = self._open_files(stack, paths, info, log)
            recording = None
            if self._outputs.draw:
                sound_from = None if info.live or isinstance(self._location, int) else self._location
                recording = ContinuedRecording(paths[DRAWING_ENDING], info, sound_from, self._threads)
            painter = stack.enter_context(closing(Painter(recording, view, self._threads)))
            if recording and earlier:
                recording.begin_with(earlier, next(iter(log)).time or 0.0)
            pictures = itertools.chain([first], pictures)
            for result, (index, seconds, image) in zip(itertools.chain(ahead, known), pictures, strict=False):
                if result.index != index:
                    checkpoints.discard()
                    raise InputError(f"{info.name}: it cannot be continued. Run the command again, to begin anew.")
                painter.add(Frame(index, seconds, image, result.poses))
            for number, (index, seconds, image) in enumerate(pictures):
                # A signal waits for the end of a frame, but not for the compiler, which the first may need.
                first_poses = None if number else tracker.update(image, seconds)
                with stop_requests() as stop:
                    poses = tracker.update(image, seconds) if first_poses is None else first_poses
                    self._add(files, Result(info.name, poses, index, seconds, *image.shape[1::-1]))
                    painter.add(Frame(index, seconds, image, poses))
                    if self._resumable and (stop.is_set() or checkpoints.is_due()):
                        checkpoints.save(tracker, self._tally.pictures)
                if stop.is_set():
                    raise KeyboardInterrupt

    def _open_files(self, stack: ExitStack, paths: dict[str, Path], info: VideoInfo, log: ResultLog) -> ResultFiles:
        """The data files, written anew from the `log`, so that nothing is left of a frame that a kill cut short."""
        subject = Subject([info.name], log.skeleton, info.fps, self._settings.most_people)
        is_logged = self._resumable or any(each.at_end for each in self._formats)
        files = ResultFiles({each: paths[each.video] for each in self._formats}, subject, log if is_logged else None)
        for result in log:
            self._add(files, result, logged=True)
        stack.callback(files.close)
        if self._outputs.angles:
            stack.callback(plot_angles, paths[FORMATS["csv"].video], paths[PLOT_ENDING])
        return files

    def _restored_tracker(self, log: ResultLog, checkpoints: Checkpoints) -> tuple[Tracker, int]:
        """With the number of frames that it has seen, which the log then holds."""
        own = self._settings
        options: dict[str, Any] = dict(smooth=own.smooth, roi=own.roi, ids=own.ids, most_prominent=own.most_prominent)
        tracker = self._open_estimator().tracker(**options)
        if (done := checkpoints.restore(tracker)) and log.cut(done) == done:
            return tracker, done
        checkpoints.discard()
        return self._open_estimator().tracker(**options), log.cut(0)

    def _until_fault(self, video: Video) -> Iterator[tuple[int, float, np.ndarray]]:
        try:
            yield from video
        except InputError as error:
            self._fault = error

    def _add(self, files: ResultFiles, result: Result, *, logged: bool = False) -> None:
        files.write(result, logged=logged)
        self._ids.update(result.poses.ids.tolist())
        self._tally.pictures, self._tally.people = self._tally.pictures + 1, len(self._ids)
        self._tally.on_picture()


def _is_lasting(path: Path) -> bool:
    """A pipe or /dev/stdin carries another clip each time."""
    return path.is_file() and path.parent not in (Path("/dev"), Path("/dev/fd"))
