"""How well identities are kept: IDF1, HOTA and id switches from MOTChallenge files, scored by TrackEval."""

import csv
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from smsnet.core.errors import InputError, MissingExtraError
from smsnet.core.frames import Frame
from smsnet.core.geometry import box_iou

POOLED = "(pooled)"
_EXPECTED = "A line of a MOT file starts with frame (from 1), id, left, top, width and height, with commas between."


@dataclass(frozen=True)
class TrackScores:
    """Percentages, but for the count of switches. A box is right when its IoU with the true one is at least 0.5."""

    idf1: float
    hota: float
    mota: float
    id_switches: int


def require_scorer() -> None:
    if find_spec("trackeval") is None:
        # It is not an extra, since it asks for a second OpenCV, which would overwrite the headless one.
        raise MissingExtraError("Scoring tracks needs TrackEval. Run: pip install --no-deps trackeval tabulate")


def read_mot(path: str | os.PathLike[str], *, truth: bool = False) -> np.ndarray:
    """Rows of frame (from 1), id, x1, y1, x2, y2. Of the `truth`, rows whose seventh column is 0 are left out."""
    try:
        lines = list(csv.reader(Path(path).read_text("utf-8-sig").splitlines()))
    except (OSError, UnicodeError, csv.Error) as error:
        raise InputError(f"{path}: it cannot be read as UTF-8 text: {error}") from None
    rows: dict[tuple[float, float], list[float]] = {}
    for number, cells in enumerate(lines, 1):
        if not "".join(cells).strip():
            continue
        try:
            frame, identity, left, top, width, height = values = [float(cell) for cell in cells[:6]]
            if not np.isfinite(values).all() or frame < 1 or frame % 1 or identity % 1 or min(width, height) < 0:
                raise ValueError
            if truth and cells[6:] and cells[6].strip() and float(cells[6]) == 0:
                continue
        except ValueError:
            raise InputError(f"{path}, line {number}: found {','.join(cells)[:80]!r}. {_EXPECTED}") from None
        if (frame, identity) in rows:
            raise InputError(f"{path}, line {number}: frame {frame:g} has the id {identity:g} twice.")
        rows[frame, identity] = [frame, identity, left, top, left + width, top + height]
    if truth and not rows:
        raise InputError(f"{path}: it has no boxes to score. {_EXPECTED}")
    return np.reshape(list(rows.values()), (-1, 6))


def write_mot(path: Path, rows: np.ndarray) -> None:
    boxes = np.column_stack([rows[:, :4], rows[:, 4:] - rows[:, 2:4]])
    np.savetxt(path, boxes, "%d,%d,%.2f,%.2f,%.2f,%.2f,1,-1,-1,-1")


def mot_rows(frames: Iterable[Frame]) -> np.ndarray:
    """Tracked frames as the rows that `read_mot` gives."""
    rows = [np.column_stack([np.full(len(f.poses), f.index + 1), f.poses.ids, f.poses.boxes]) for f in frames]
    return np.vstack([np.empty((0, 6)), *rows])


def score_tracks(sequences: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> dict[str, TrackScores]:
    """The scores of each named pair of true and found rows, and of all together under `POOLED`."""
    require_scorer()
    from trackeval.metrics import CLEAR, HOTA, Identity

    prepared = {name: _for_trackeval(*pair) for name, pair in sequences.items()}
    fields: dict[str, dict[str, Any]] = {name: {} for name in (*sequences, POOLED)}
    for metric in HOTA(), Identity({"PRINT_CONFIG": False}), CLEAR({"PRINT_CONFIG": False}):
        each = {name: metric.eval_sequence(data) for name, data in prepared.items()}
        for name, result in (each | {POOLED: metric.combine_sequences(each)}).items():
            fields[name] |= result
    return {
        name: TrackScores(100 * float(f["IDF1"]), 100 * float(f["HOTA"].mean()), 100 * float(f["MOTA"]), int(f["IDSW"]))
        for name, f in fields.items()
    }


def _for_trackeval(truth: np.ndarray, found: np.ndarray) -> dict[str, Any]:
    frames = np.union1d(truth[:, 0], found[:, 0])
    data: dict[str, Any] = {"num_timesteps": len(frames)}
    boxes = []
    for side, rows in ("gt", truth), ("tracker", found):
        rows = rows[np.argsort(rows[:, 0], kind="stable")]
        names, ids = np.unique(rows[:, 1], return_inverse=True)
        starts = np.searchsorted(rows[:, 0], frames[1:])
        data |= {f"{side}_ids": np.split(ids, starts), f"num_{side}_ids": len(names), f"num_{side}_dets": len(rows)}
        boxes.append(np.split(rows[:, 2:], starts))
    return data | {"similarity_scores": list(map(box_iou, *boxes))}
