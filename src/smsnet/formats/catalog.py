"""The formats by name, and reading any of them back."""

import json
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from smsnet.core.errors import InputError
from smsnet.core.skeleton import Skeleton
from smsnet.formats import coco, native, openpose, table, trc
from smsnet.formats.results import Result, Subject, Writer, reading


@dataclass(frozen=True)
class Format:
    """A writer, and how the names of its files end: for a video, for one photo, or for all of a run's photos.

    An ending in "/" is a folder.
    """

    writer: Callable[[Path, Subject], Writer]
    video: str
    each_photo: str | None = None
    all_photos: str | None = None


FORMATS = {
    "json": Format(native.JsonWriter, ".json", each_photo=".json"),
    "jsonl": Format(native.JsonLinesWriter, ".jsonl", all_photos=".jsonl"),
    "csv": Format(table.CsvWriter, ".csv", all_photos=".csv"),
    "coco": Format(coco.CocoWriter, ".coco.json", all_photos=".coco.json"),
    "openpose": Format(openpose.OpenPoseWriter, openpose.FOLDER_ENDING + "/", each_photo="_keypoints.json"),
    "trc": Format(trc.TrcWriter, trc.FOLDER_ENDING + "/"),
}


def read_results(path: str | os.PathLike[str], skeleton: Skeleton | None = None) -> list[Result]:
    """A result for each photo or frame in a file that `smsnet predict` wrote, or in its OpenPose or TRC folder.

    COCO results and OpenPose files do not name their joints: give the `skeleton` of a model with other than COCO's.
    """
    path = Path(path)
    try:
        with reading(path):
            return list(_read(path, skeleton))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None


def _read(path: Path, skeleton: Skeleton | None) -> Iterable[Result]:
    if path.is_dir():
        people = sorted(path.glob("[!.]*.trc"))
        return trc.read_trc(people, skeleton) if people else openpose.read_openpose_folder(path, skeleton)
    match path.suffix.lower():
        case ".jsonl":
            return native.read_json_lines(path, skeleton)
        case ".csv":
            return table.read_csv(path, skeleton)
        case ".trc":
            return trc.read_trc([path], skeleton)
        case ".json":
            return _read_json(path, skeleton)
    raise InputError("results are a .json, .jsonl, .csv or .trc file, or a folder of OpenPose or TRC files")


def _read_json(path: Path, skeleton: Skeleton | None) -> Iterable[Result]:
    document = json.loads(path.read_bytes())
    if not isinstance(document, list):
        if "source" in document:
            return native.read_records([document], skeleton)
        return [openpose.read_openpose(document, path, skeleton)]
    if document and "image_id" in document[0]:
        return coco.read_coco_rows(document, skeleton)
    return native.read_records(document, skeleton)
