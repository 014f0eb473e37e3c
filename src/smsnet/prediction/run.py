"""One run of the command: every source in turn, with a word on how each went."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import cv2

from smsnet.core.errors import InputError, SmsnetError
from smsnet.core.interrupts import stopping_gently
from smsnet.estimator import MOST_DEFAULT_THREADS, PoseEstimator, usable_cores
from smsnet.media.sources import CLIP_SUFFIXES, FoundSources, SourceFile
from smsnet.prediction.outputs import Outputs, Tally
from smsnet.prediction.photos import PhotoBatch
from smsnet.prediction.problems import SetupError, problem_with
from smsnet.prediction.settings import Settings

if TYPE_CHECKING:
    from smsnet.media.feeds import VideoInfo

Progress = Callable[[str, int | None], AbstractContextManager[Callable[[], None]]]
"""From a title and a total to a context that gives the function to call after each step."""


@dataclass
class Run:
    settings: Settings
    outputs: Outputs
    threads: int | None
    view: bool | None
    """Whether to serve the live view. By default, for live sources only."""
    say: Callable[[str], None]
    progress: Progress
    problems: int = 0
    _estimators: dict[int, PoseEstimator] = field(default_factory=dict)

    def predict(self, sources: FoundSources) -> None:
        """A source that fails is reported and counted in `problems`. A failure to write ends the run."""
        cores = self.threads or min(usable_cores(), MOST_DEFAULT_THREADS)
        for problem in sources.problems:
            self._report(problem)
        try:
            with stopping_gently():
                if sources.photos:
                    self._photos(sources.photos, cores)
                for source in (*sources.clips, *sources.live):
                    self._video(source, cores)
        except KeyboardInterrupt:
            self.say("Stopped." + " The same command goes on from here." * bool(sources.photos or sources.clips))
            raise

    def _estimator(self, threads: int, opencv_threads: int) -> PoseEstimator:
        """Opened when first needed, so that a run with nothing left to do ends at once."""
        if threads not in self._estimators:
            try:
                estimator = PoseEstimator(threads=threads, **self.settings.estimator)
                _ = estimator.pipeline.detector
            except SmsnetError as error:
                raise SetupError(str(error)) from None
            self._estimators[threads] = estimator
            cv2.setNumThreads(opencv_threads)
        return self._estimators[threads]

    def _photos(self, photos: list[SourceFile], cores: int) -> None:
        workers = min(cores, len(photos))
        open_estimator = partial(self._estimator, cores // workers, cores // workers)
        title = str(photos[0].path) if len(photos) == 1 else "Photos"
        with self._tallied(title, "photo") as tally, self.progress(title, len(photos)) as tally.on_picture:
            PhotoBatch(photos, open_estimator, self.settings, self.outputs, tally, self._report).run(workers)

    def _video(self, source: SourceFile | int | str, cores: int) -> None:
        # Imported here so that photos do not wait for FFmpeg.
        from smsnet.media.containers import public_name
        from smsnet.media.live_view import LiveView
        from smsnet.prediction.videos import VideoJob

        path, opened = source.path if isinstance(source, SourceFile) else None, False
        title = f"camera {source}" if isinstance(source, int) else public_name(path or str(source))

        def on_open(info: "VideoInfo", frames_done: int) -> LiveView | None:
            nonlocal opened
            opened = True
            if frames_done:
                self.say(f"{title}: going on after {_counted(frames_done, 'frame')}.")
            view = None
            if info.live if self.view is None else self.view:
                view = stack.enter_context(closing(LiveView()))
                self.say(f"Watch {title} at {view.url} (Ctrl-C stops it).")
            tally.on_picture = stack.enter_context(self.progress(title, self._frames_in(info)))
            return view

        cv2.setNumThreads(1)
        try:
            with self._tallied(title, "frame") as tally, ExitStack() as stack:
                open_estimator = partial(self._estimator, cores, 1)
                VideoJob(source, open_estimator, self.settings, self.outputs, tally, on_open, cores).run()
        except Exception as error:
            unread = isinstance(error, InputError) and not opened and str(error).startswith(title)
            unknown = unread and path and path.suffix.lower() not in CLIP_SUFFIXES
            self._report(problem_with(title, error) + " Nor can it be read as a photo." * bool(unknown))

    def _frames_in(self, info: "VideoInfo") -> int | None:
        own = self.settings
        if info.duration and (own.start or own.end):
            return max(round((min(own.end or info.duration, info.duration) - (own.start or 0)) * info.fps), 0)
        return info.frames and -(-info.frames // own.stride)

    @contextmanager
    def _tallied(self, title: str, unit: str) -> Iterator[Tally]:
        """Says what was written, however the work ended."""
        tally = Tally()
        try:
            yield tally
        finally:
            people = {0: "nobody", 1: "1 person"}.get(tally.people, f"{tally.people:,} people")
            news = [f"{people} in {_counted(tally.pictures, unit)}"] if tally.pictures else []
            if tally.skipped:
                news.append("done before" if unit == "frame" else f"{_counted(tally.skipped, unit)} done before")
            if news:
                where = f"Partial results are in {tally.partial}" if tally.partial else None
                self.say(f"{title}: {', and '.join(news)}. {where or f'The results are in {self.outputs.folder}'}")
                for path in tally.files:
                    if path.exists():
                        self.say(f"  {path}")

    def _report(self, problem: str) -> None:
        self.problems += 1
        self.say(f"Error: {problem}")


def _counted(count: int, unit: str) -> str:
    return f"{count:,} {unit}{'s' * (count > 1)}"
