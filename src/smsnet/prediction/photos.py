"""Photos to files: read, estimated and drawn on several threads, and written in order on one."""

import hashlib
import math
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from smsnet.core.interrupts import uninterrupted
from smsnet.core.poses import Poses
from smsnet.core.threads import map_in_order
from smsnet.estimator import PoseEstimator
from smsnet.formats.claims import Claim, claim_free, fingerprint, finished, identity_of, stems_for
from smsnet.formats.results import Result, Subject
from smsnet.media.drawing import paint_poses
from smsnet.media.photos import read_photo
from smsnet.media.sources import SourceFile
from smsnet.prediction.outputs import Outputs, ResultFiles, Tally
from smsnet.prediction.problems import problem_with
from smsnet.prediction.progress import ResultLog
from smsnet.prediction.settings import Settings

DRAWING_ENDING = ".pose.jpg"
_LONGEST_JPEG_SIDE = 65_500


class _Task(NamedTuple):
    photo: SourceFile
    owner: str
    job: str
    own_files: list[Path] | None
    """If they are there already."""


class PhotoBatch:
    """Each photo's own files, and the tables that gather all the photos. What an earlier run finished is skipped."""

    def __init__(
        self,
        photos: Sequence[SourceFile],
        open_estimator: Callable[[], PoseEstimator],
        settings: Settings,
        outputs: Outputs,
        tally: Tally,
        on_problem: Callable[[str], None],
    ) -> None:
        self._photos, self._open_estimator, self._settings = photos, open_estimator, settings.for_photos()
        self._outputs, self._tally, self._on_problem = outputs, tally, on_problem
        self._own = {each: each.each_photo for each in outputs.formats("json") if each.each_photo}
        self._gathered = {each: each.all_photos for each in outputs.formats("json") if each.all_photos}
        self._endings = [*self._own.values(), *[DRAWING_ENDING] * outputs.draw]
        self._tables: ResultFiles | None = None
        self._logged: dict[str | None, Result] = {}

    def run(self, workers: int) -> None:
        if not self._own and not self._gathered:
            self._on_problem("TRC holds movement, so it is written only for video. For photos, add another --format.")
            return
        tally, tasks = self._tally, [self._task(photo) for photo in self._photos]
        with ExitStack() as stack:
            held = stack.enter_context(self._claim_tables(tasks)) if self._gathered else None
            with ExitStack() as writing:
                if held and not held.done:
                    writing.callback(self._open_tables(held).close)
                if any(map(self._is_due, tasks)):
                    estimator = self._open_estimator()
                    if workers > 1:  # Any compiling is then on this thread, the only one that a signal can stop.
                        estimator(np.zeros((8, 8, 3), np.uint8))
                outcomes = writing.enter_context(closing(map_in_order(self._look_at, tasks, workers)))
                for task, outcome in zip(tasks, outcomes, strict=True):
                    self._write(task, outcome)
                    tally.on_picture()
            if held:
                if not held.done and (usable := tally.pictures + tally.skipped):
                    held.publish(complete=usable == len(tasks))
                elif not held.done:
                    held.clear()
                tally.files, tally.partial = held.paths + tally.files, None

    def _task(self, photo: SourceFile) -> _Task:
        owner, job = identity_of(photo.path), fingerprint(self._settings.job, str(photo.path), photo.path)
        return _Task(photo, owner, job, finished(self._outputs.folder / photo.subfolder, self._endings, owner, job))

    def _claim_tables(self, tasks: Sequence[_Task]) -> Claim:
        """Another choice of photos gets other files."""
        owner, stems = tasks[0].owner, stems_for(tasks[0].photo.path)
        if len(tasks) > 1:
            owner = hashlib.sha256(b"".join(os.fsencode(task.owner) + b"\0" for task in tasks)).hexdigest()
            try:
                name = Path(os.path.commonpath({Path(task.owner).parent for task in tasks})).name
            except ValueError:  # They are on several drives.
                name = ""
            stems = [name or "photos", f"{name or 'all'}-photos"]
        job, endings = fingerprint([task.job for task in tasks]), list(self._gathered.values())
        return claim_free(self._outputs.folder, stems, endings, owner, job=job, resumable=True)

    def _open_tables(self, held: Claim) -> ResultFiles:
        skeleton, sources = self._open_estimator().skeleton, [str(photo.path) for photo in self._photos]
        log = ResultLog(held.draft_folder, skeleton)
        log.cut()
        self._logged = {result.source: result for result in log}
        subject = Subject(sources, skeleton, most_people=self._settings.most_people)
        self._tables = ResultFiles(dict(zip(self._gathered, held.drafts, strict=True)), subject, log)
        self._tally.partial = held.draft_folder
        return self._tables

    def _is_due(self, task: _Task) -> bool:
        return task.own_files is None or (self._tables is not None and str(task.photo.path) not in self._logged)

    def _look_at(self, task: _Task) -> tuple[Result, bytes | None] | Exception | None:
        """A photo's people and its drawing, or why there are none, or None if neither is needed."""
        if not self._is_due(task):
            return None
        try:
            rgb = read_photo(task.photo.path)
            poses = self._settings.chosen(self._open_estimator()(rgb))
            result = Result(str(task.photo.path), poses, width=rgb.shape[1], height=rgb.shape[0])
            return result, _drawn_jpeg(rgb, poses) if self._outputs.draw and task.own_files is None else None
        except Exception as error:
            return error

    def _write(self, task: _Task, outcome: tuple[Result, bytes | None] | Exception | None) -> None:
        tally, source, paths = self._tally, str(task.photo.path), task.own_files
        with uninterrupted():
            if isinstance(outcome, tuple) and paths is None:
                try:
                    paths = self._write_own(task, *outcome)
                except Exception as error:
                    outcome = error
            if isinstance(outcome, Exception):
                self._on_problem(problem_with(source, outcome))
                return
            if self._tables:
                self._tables.write(outcome[0] if outcome else self._logged[source], logged=source in self._logged)
            if outcome:
                tally.pictures, tally.people = tally.pictures + 1, tally.people + len(outcome[0].poses)
            else:
                tally.skipped += 1
            if len(self._photos) == 1:
                tally.files += paths or []

    def _write_own(self, task: _Task, result: Result, drawing: bytes | None) -> list[Path]:
        folder, stems = self._outputs.folder / task.photo.subfolder, stems_for(task.photo.path)
        with claim_free(folder, stems, self._endings, task.owner, job=task.job) as held:
            subject = Subject([str(task.photo.path)], result.poses.skeleton)
            ResultFiles(dict(zip(self._own, held.drafts, strict=False)), subject).write(result)
            if drawing:
                held.drafts[-1].write_bytes(drawing)
            return held.publish()


def _drawn_jpeg(rgb: np.ndarray, poses: Poses) -> bytes:
    """Spoils `rgb`."""
    rgb = np.require(rgb, requirements=["WRITEABLE", "C"])
    paint_poses(rgb, poses)
    if (shrink := _LONGEST_JPEG_SIDE / max(rgb.shape)) < 1:
        rgb = cv2.resize(rgb, [max(int(side * shrink), 1) for side in rgb.shape[1::-1]], interpolation=cv2.INTER_AREA)
    # To convert in place OpenCV takes a copy, which for a band of rows is small.
    for band in np.array_split(rgb, math.ceil(len(rgb) / 256)):
        cv2.cvtColor(band, cv2.COLOR_RGB2BGR, dst=band)
    return cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()
