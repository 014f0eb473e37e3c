"""People through time: steady identities and steady joints."""

from collections.abc import Generator

from smsnet.core.frames import Frame
from smsnet.media.feeds import USUAL_FPS
from smsnet.media.video import Source, Video
from smsnet.pipeline import Pipeline
from smsnet.tracking.tracker import Tracker

__all__ = ["Frame", "track", "track_video"]


def track(
    pipeline: Pipeline,
    source: Source,
    *,
    smooth: bool = True,
    fps: float = USUAL_FPS,
    start: float | None = None,
    end: float | None = None,
    main_person: bool = False,
) -> Generator[Frame, None, None]:
    """Each frame of a source, with its people. The source is opened at once, and closed when the loop is left."""
    video = Video(source, fps=fps, start=start, end=end, threads=pipeline.threads)
    return track_video(pipeline, video, smooth=smooth, main_person=main_person)


def track_video(
    pipeline: Pipeline, video: Video, *, smooth: bool = True, main_person: bool = False
) -> Generator[Frame, None, None]:
    """`track` for a source that is already open, for a caller that needs its `info` first."""
    tracker = Tracker(pipeline, smooth=smooth, main_person=main_person)
    with video:
        for index, time, image in video:
            yield Frame(index, time, image, tracker.step(image, time))
