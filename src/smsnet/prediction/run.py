"""One run of the command: every source in turn, with a word on how each went."""

import errno
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2

from smsnet.core.errors import InputError, SmsnetError
from smsnet.estimator import PoseEstimator
from smsnet.media.sources import CLIP_SUFFIXES, SourceFile, Sources
from smsnet.prediction.outputs import Outputs, Tally
from smsnet.prediction.photos import predict_photos

Progress = Callable[[str, int | None], AbstractContextManager[Callable[[], None]]]
"""From a title and a total to a context that gives the function to call after each step."""


@dataclass(frozen=True)
class VideoOptions:
    start: float | None = None
    end: float | None = None
    smooth: bool = True
    main_person: bool = False
    view: bool | None = None
    """Whether to serve the live view. By default, for live sources only."""


@dataclass
class Run:
    make_estimator: Callable[[int], PoseEstimator]
    """Given the number of threads for one call."""
    outputs: Outputs
    options: VideoOptions
    cores: int
    say: Callable[[str], None]
    progress: Progress
    problems: int = 0

    def __post_init__(self) -> None:
        self.make_estimator = cache(self.make_estimator)

    def predict(self, sources: Sources) -> None:
        """A source that cannot be read is reported and counted in `problems`. A failure to write ends the run."""
        for problem in sources.problems:
            self._report(problem)
        try:
            if sources.photos:
                self._photos(sources.photos)
            for source in (*sources.clips, *sources.live):
                self._video(source)
        except OSError as error:
            full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            cause = "the disk is full. Make room" if full else f"{error.strerror or error}. Put that right"
            place = self.outputs.folder if full or not error.filename else str(error.filename).removeprefix("file:")
            raise SmsnetError(f"Cannot write to {place}: {cause}, or choose another folder with --out.") from None

    def _photos(self, photos: list[SourceFile]) -> None:
        workers = min(self.cores, len(photos))
        cv2.setNumThreads(self.cores // workers)
        estimator = self.make_estimator(self.cores // workers)
        title = str(photos[0].path) if len(photos) == 1 else "Photos"
        with self._tallied(title, len(photos), "photo") as tally:
            predict_photos(
                estimator,
                photos,
                self.outputs,
                tally,
                workers=workers,
                main_person=self.options.main_person,
                on_problem=self._report,
            )

    def _video(self, source: SourceFile | int | str) -> None:
        # Imported here so that photos do not wait for FFmpeg.
        from smsnet.media.live_view import LiveView
        from smsnet.media.video import Video
        from smsnet.prediction.videos import write_video
        from smsnet.tracking import track_video

        options, threads = self.options, self.cores
        cv2.setNumThreads(1)
        estimator = self.make_estimator(threads)
        location = source.path if isinstance(source, SourceFile) else source
        video = None
        try:
            with ExitStack() as stack:
                video = stack.enter_context(Video(location, start=options.start, end=options.end, threads=threads))
                info, view = video.info, None
                if info.live if options.view is None else options.view:
                    view = stack.enter_context(closing(LiveView()))
                    self.say(f"Watch {info.name} at {view.url} (Ctrl-C stops it).")
                total = info.frames
                if info.duration and (options.start or options.end):
                    seconds = min(options.end or info.duration, info.duration) - (options.start or 0)
                    total = max(round(seconds * info.fps), 0)
                tally = stack.enter_context(self._tallied(info.name, total, "frame"))
                frames = track_video(estimator.pipeline, video, smooth=options.smooth, main_person=options.main_person)
                span = options.start, options.end
                write_video(
                    frames, source, info, estimator.skeleton, self.outputs, tally, span=span, threads=threads, view=view
                )
        except InputError as error:
            unknown = video is None and isinstance(location, Path) and location.suffix.lower() not in CLIP_SUFFIXES
            self._report(f"{error} Nor can it be read as a photo." if unknown else str(error))

    @contextmanager
    def _tallied(self, title: str, total: int | None, unit: str) -> Iterator[Tally]:
        """Shows progress, and then says what was written, however the work ended."""
        tally = Tally()
        try:
            with self.progress(title, total) as tally.on_picture:
                yield tally
        finally:
            if tally.pictures:
                people = {0: "nobody", 1: "1 person"}.get(tally.people, f"{tally.people:,} people")
                pictures = f"{tally.pictures:,} {unit}{'s' * (tally.pictures > 1)}"
                self.say(f"{title}: {people} in {pictures}. The results are in {self.outputs.folder}")
                for path in tally.files:
                    if path.exists():
                        self.say(f"  {path}")

    def _report(self, problem: str) -> None:
        self.problems += 1
        self.say(f"Error: {problem}")
