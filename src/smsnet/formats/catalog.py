"""The formats by name, and reading any of them back."""

import json
import os
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from smsnet.core.errors import InputError
from smsnet.core.skeleton import Skeleton
from smsnet.formats import arrays, coco, deeplabcut, native, openpose, table, trc
from smsnet.formats.ledger import DRAFT_MARK
from smsnet.formats.results import Result, Subject, Writer, reading
from smsnet.formats.spreadsheets import sheet_rows


@dataclass(frozen=True)
class ResultFormat:
    """A writer, and how the names of its files end: for a video, for one photo, or for all of a run's photos."""

    writer: Callable[[Path, Subject], Writer] | None
    video: str
    each_photo: str | None = None
    all_photos: str | None = None
    at_end: Callable[[Path, Subject, Iterable[Result]], None] | None = None
    """In place of a writer, for a format whose columns are known only once everyone has been seen."""


FORMATS = {
    "json": ResultFormat(native.JsonWriter, ".json", each_photo=".json"),
    "jsonl": ResultFormat(native.JsonLinesWriter, ".jsonl", all_photos=".jsonl"),
    "csv": ResultFormat(table.CsvWriter, ".csv", all_photos=".csv"),
    "coco": ResultFormat(coco.CocoWriter, ".coco.json", all_photos=".coco.json"),
    "openpose": ResultFormat(openpose.OpenPoseWriter, openpose.FOLDER_ENDING, each_photo="_keypoints.json"),
    "trc": ResultFormat(trc.TrcWriter, trc.FOLDER_ENDING),
    "npz": ResultFormat(None, ".npz", all_photos=".npz", at_end=arrays.write_npz),
    "dlc": ResultFormat(None, ".dlc.csv", all_photos=".dlc.csv", at_end=deeplabcut.write_deeplabcut),
}


def read_results(path: str | os.PathLike[str], skeleton: Skeleton | None = None) -> list[Result]:
    """A result for each photo or frame in a file that `smsnet predict` wrote, or in its OpenPose or TRC folder.

    Give the `skeleton` for COCO results or OpenPose files that do not name their joints, unless those are COCO's.
    """
    path = Path(path)
    if (path.parent / DRAFT_MARK).exists() or (path.parent.parent / DRAFT_MARK).exists():
        warnings.warn(f"{path} is a partial result. Run the same command again to finish it.", stacklevel=2)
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
            first_row = next(sheet_rows(path, ["source", deeplabcut.SCORER]))[1]
            is_deeplabcut = first_row[0].strip().lower() == deeplabcut.SCORER
            return (deeplabcut.read_deeplabcut if is_deeplabcut else table.read_csv)(path, skeleton)
        case ".npz":
            return arrays.read_npz(path, skeleton)
        case ".trc":
            return trc.read_trc([path], skeleton)
        case ".json":
            return _read_json(path, skeleton)
    raise InputError("results are a .json, .jsonl, .csv, .npz or .trc file, or a folder of OpenPose or TRC files")


def _read_json(path: Path, skeleton: Skeleton | None) -> Iterable[Result]:
    document = json.loads(path.read_bytes())
    if not isinstance(document, list):
        if "source" in document:
            return native.read_records([document], skeleton)
        return [openpose.read_openpose(document, path, skeleton)]
    if document and "image_id" in document[0]:
        return coco.CocoResults(document).results(skeleton)
    return native.read_records(document, skeleton)
