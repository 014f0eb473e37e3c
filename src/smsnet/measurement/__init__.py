"""A whole track at once: clean-up, angles, scale and events."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any

from smsnet.core.errors import InputError
from smsnet.core.frames import Frame
from smsnet.estimator import PoseEstimator
from smsnet.measurement.analysis import analyse
from smsnet.measurement.cleaning import CUTOFF
from smsnet.measurement.footage import watch
from smsnet.measurement.motion import Motion
from smsnet.measurement.settings import Settings
from smsnet.media.video import Video
from smsnet.models.catalogue import STACKS_BY_SIZE

__all__ = ["CUTOFF", "Motion", "Settings", "measure", "measuring_estimator"]


def measuring_estimator(model: str = "large", threads: int | None = None, **options: Any) -> PoseEstimator:
    """With feet, and with the flip test, without which a clip and its mirror image differ three times as much."""
    if model in STACKS_BY_SIZE:
        options["skeleton"] = options.get("skeleton") or "full"
        return PoseEstimator(model, threads, flip=True, **options)
    estimator = PoseEstimator(model, threads, **options)
    return PoseEstimator(model, threads, flip=True, **options) if estimator.skeleton.can_mirror else estimator


def measure(
    source: str | os.PathLike[str] | Any,
    height: float | None = None,
    *,
    distance: Sequence[float] | None = None,
    person: int | str | Sequence[int] | None = None,
    at: Sequence[float] | None = None,
    estimator: PoseEstimator | None = None,
    start: float | None = None,
    end: float | None = None,
    fps: float | None = None,
    cutoff: float = CUTOFF,
    angles: Mapping[str, Sequence[str]] | None = None,
    count: str | None = None,
    facing: str | None = None,
    tilt: float | None = None,
    progress: Callable[[int, int | None], None] | None = None,
) -> Motion:
    """One person's joints, angles and events in a clip, or in an iterable of RGB arrays.

    Args:
        height: the person's, in metres. It sets the scale.
        distance: or else x1, y1, x2, y2 in pixels, of two points on the person's path, and the metres between them.
        person: an id; several ids that are one person; or "left", "middle" or "right". By default, whoever is in view
            longest and largest.
        at: or else x and y in pixels: whoever is there longest.
        estimator: by default `PoseEstimator(skeleton="full", flip=True)`.
        start, end: the range to read, in seconds.
        fps: the rate at which the frames were taken, for slow motion.
        cutoff: of the low-pass filter, in Hz.
        angles: your own, each a name and three joints, with the corner in the middle.
        count: the angle or height to count repetitions on. By default, the one that tells most.
        facing: "left" or "right", to vouch for a side view that is not recognised.
        tilt: the degrees, anticlockwise, by which the floor is off level in the picture. By default, from the path.
        progress: told after each frame how many are done, and of how many if that is known.
    """
    settings = Settings(height, distance, person, at, cutoff, dict(angles or {}), count, facing, tilt)
    estimator = estimator or measuring_estimator()
    settings.check_names(estimator.skeleton)
    with Video(source, fps=fps, start=start, end=end, threads=estimator.threads) as video:
        info = video.info
        if info.live and end is None:
            raise InputError(f"{info.name}: a live source has no end to measure to. Record a clip, or give an end.")
        seconds = min(info.duration or 0, end or info.duration or 0) - (start or 0)

        def counted(frames: Iterator[Frame]) -> Iterator[Frame]:
            for done, frame in enumerate(frames, 1):
                yield frame
                if progress:
                    progress(done, max(round(seconds * info.fps), done) if seconds > 0 else None)

        with closing(estimator.tracker(smooth=False).track(video)) as frames:
            footage = watch(counted(frames), estimator.skeleton)
    try:
        if not len(footage.times):
            raise InputError("it has no frame between the start and the end that were asked for.")
        return analyse(footage, settings, info.name)
    except InputError as error:
        raise InputError(f"{info.name}: {error}") from None
