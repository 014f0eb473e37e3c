"""Photos to files: read, estimated and drawn on several threads, and written in order on one."""

import hashlib
import math
import os
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import cv2
import numpy as np

from smsnet.core.errors import InputError
from smsnet.core.geometry import box_areas
from smsnet.core.poses import Poses
from smsnet.estimator import PoseEstimator
from smsnet.formats.growing import write_whole
from smsnet.formats.results import Result, Subject, Writer
from smsnet.media.drawing import paint_poses
from smsnet.media.photos import read_photo
from smsnet.media.sources import SourceFile
from smsnet.prediction.interrupts import uninterrupted
from smsnet.prediction.outputs import Outputs, Tally, identity_of, stems_for

DRAWING_ENDING = ".pose.jpg"
_LONGEST_JPEG_SIDE = 65_500
Outcome = tuple[Result, bytes | None] | InputError
"""A photo's people and its drawing, or why it could not be read."""


def predict_photos(
    estimator: PoseEstimator,
    photos: Sequence[SourceFile],
    outputs: Outputs,
    tally: Tally,
    *,
    workers: int,
    main_person: bool,
    on_problem: Callable[[str], None],
) -> None:
    formats = outputs.formats("json")
    own = {each.each_photo: each.writer for each in formats if each.each_photo}
    gathered = {each.all_photos: each.writer for each in formats if each.all_photos}
    if not own and not gathered:
        on_problem("TRC holds movement, so it is written only for video. For photos, add another --format.")
        return
    endings = [*own, *([DRAWING_ENDING] if outputs.draw else [])]
    with ExitStack() as stack:
        writers: list[Writer] = []
        if gathered:
            subject = Subject([str(photo.path) for photo in photos], estimator.skeleton)
            identity, stems = _name_of_all(photos)
            paths = stack.enter_context(outputs.claim(identity, "", stems, list(gathered)))
            writers = [writer(path, subject) for writer, path in zip(gathered.values(), paths, strict=True)]
            tally.files += paths
        outcomes = _in_order(lambda photo: _look_at(estimator, photo.path, main_person, outputs.draw), photos, workers)
        for photo, outcome in zip(photos, stack.enter_context(closing(outcomes)), strict=True):
            tally.on_picture()
            if isinstance(outcome, InputError):
                on_problem(str(outcome))
                continue
            result, drawing = outcome
            claim = outputs.claim(identity_of(photo.path), photo.subfolder, stems_for(photo.path), endings)
            with uninterrupted(), claim as paths:
                subject = Subject([str(photo.path)], estimator.skeleton)
                for writer in (
                    *writers,
                    *(make(path, subject) for make, path in zip(own.values(), paths, strict=False)),
                ):
                    writer.write(result)
                if drawing:
                    write_whole(paths[-1], drawing)
                tally.pictures += 1
                tally.people += len(result.poses)
                if len(photos) == 1:
                    tally.files += paths


def _look_at(estimator: PoseEstimator, path: Path, main_person: bool, draw: bool) -> Outcome:
    try:
        rgb = read_photo(path)
    except InputError as error:
        return error
    poses = estimator(rgb)
    if main_person and len(poses):
        poses = poses[np.argmax(box_areas(poses.boxes) * poses.confidence)]
    result = Result(str(path), poses, width=rgb.shape[1], height=rgb.shape[0])
    return result, _drawn_jpeg(rgb, poses) if draw else None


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


def _in_order(
    work: Callable[[SourceFile], Outcome], photos: Sequence[SourceFile], workers: int
) -> Generator[Outcome, None, None]:
    """Like a pool's `map`, but only a few photos ahead of the reader, so that finished drawings do not pile up."""
    if workers == 1:
        yield from map(work, photos)
        return
    pool, waiting = ThreadPoolExecutor(workers), deque[Future[Outcome]]()
    try:
        for photo in photos:
            waiting.append(pool.submit(work, photo))
            if len(waiting) > 4 * workers:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _name_of_all(photos: Sequence[SourceFile]) -> tuple[str, list[str]]:
    """The identity and stems of a file about all the photos. Another choice of photos gets another file."""
    if len(photos) == 1:
        return identity_of(photos[0].path), stems_for(photos[0].path)
    digest = hashlib.sha256()
    for photo in photos:
        digest.update(os.fsencode(identity_of(photo.path)) + b"\0")
    folders = {photo.path.parent for photo in photos}
    try:
        name = Path(os.path.commonpath([folder.resolve() for folder in folders])).name
    except ValueError:  # They are on several drives.
        name = ""
    return digest.hexdigest(), [name or "photos", f"{name or 'all'}-photos"]
