"""MPII as HRNet and mmpose lay it out: a JSON list of people, and gt_valid.mat with the validation set's heads."""

from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from smsnet.core.errors import InputError
from smsnet.core.geometry import HALF_PIXEL
from smsnet.core.skeleton import MPII
from smsnet.datasets.assembly import People, PhotoEntry, assemble
from smsnet.datasets.photo_files import PhotoSearch
from smsnet.datasets.reading import RecordName, numbers, read_mat, records_in, refuse
from smsnet.datasets.records import UNLABELLED, VISIBLE, Dataset

FIRST_PIXEL = 1
"""MPII counts pixels from 1."""
PIXELS_PER_SCALE = 200
CENTRE_DROP = 15
HEAD_SHARE = 0.6
# Crops grow a box to their own shape, so this gives the protocol's height to square and 4:3 networks alike.
BOX_SHAPE = (0.75, 1.0)


def is_mpii(document: Any) -> bool:
    first = document[0] if isinstance(document, list) and document else None
    return isinstance(first, dict) and "image" in first and ("joints" in first or "center" in first)


def read_mpii(path: Path, document: Any, search: PhotoSearch, truth: Path | None) -> Dataset:
    """People stay in the file's order, which is that of MPII's prediction files. `truth` is its gt_valid.mat."""
    records = records_in(document, str(path))

    def name(row: int) -> str:
        return f"{path}, record {row + 1} ({records[row].get('image')})"

    def column(field: str, default: Any, *shape: int) -> np.ndarray:
        return numbers([record.get(field, default) for record in records], shape, field, name)

    refuse([not isinstance(r.get("image"), str) for r in records], name, lambda _: "it names no image.")
    places = column("joints", [[-1, -1]] * len(MPII), len(MPII), 2)
    labelled = (column("joints_vis", [1] * len(MPII), len(MPII)) > 0) & ~(places <= 0).all(2)
    boxes = _crop_boxes(column("center", [-1, -1], 2), column("scale", 0))
    head_sizes = None
    if truth is not None:
        true_places, true_labelled, head_sizes = _read_truth(truth)
        _check_same_people(truth, name, places, labelled, true_places, true_labelled)
        places, labelled = true_places, true_labelled

    runs = [(image, len(list(run))) for image, run in groupby(record["image"] for record in records)]
    names = [image for image, _ in runs]
    paths = search.find(names)
    entries = [PhotoEntry(image, row, found) for row, (image, found) in enumerate(zip(names, paths, strict=True))]
    photo = np.repeat(np.arange(len(runs)), [length for _, length in runs])
    people = People(photo, boxes, _joints(places, labelled), name, head_sizes=head_sizes)
    return assemble(path, "mpii", MPII, entries, people, need_photos=search.required)


def read_mpii_truth(path: Path) -> Dataset:
    """gt_valid.mat alone: it names no photos, but is enough to score predictions."""
    places, labelled, head_sizes = _read_truth(path)
    rows = np.arange(len(places))
    entries = [PhotoEntry(str(row), row, None) for row in rows.tolist()]
    corners = np.tile([0.0, 0.0, 1.0, 1.0], (len(rows), 1))
    people = People(rows, corners, _joints(places, labelled), lambda row: f"{path}, person {row + 1}")
    people.head_sizes = head_sizes
    return assemble(path, "mpii", MPII, entries, people, need_photos=False)


def _joints(places: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    return np.dstack([places - FIRST_PIXEL, np.where(labelled, VISIBLE, UNLABELLED)])


def _crop_boxes(centres: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """The protocol's crops before their margin. They are empty where the record has no centre or scale."""
    scales = np.where((centres == -1).all(1), 0, scales)[:, None]
    centres = centres - FIRST_PIXEL + HALF_PIXEL + scales * (0, CENTRE_DROP)
    half = scales * PIXELS_PER_SCALE * BOX_SHAPE / 2
    return np.hstack([centres - half, centres + half])


def _read_truth(path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(N, 16, 2) places, (N, 16) whether each is labelled, and (N,) head sizes."""
    file = read_mat(path)
    try:
        places = file["pos_gt_src"].astype(float).reshape(len(MPII), 2, -1).transpose(2, 0, 1)
        labelled = file["jnt_missing"].reshape(len(MPII), len(places)).T == 0
        heads = file["headboxes_src"].astype(float).reshape(2, 2, len(places))
    except (KeyError, ValueError, TypeError) as error:
        raise InputError(
            f"{path}: not MPII's gt_valid.mat, with pos_gt_src, jnt_missing and headboxes_src for 16 joints ({error})."
        ) from None
    head_sizes = HEAD_SHARE * np.linalg.norm(heads[1] - heads[0], axis=0)
    refuse(~(head_sizes > 0), lambda row: f"{path}, person {row + 1}", lambda _: "the head box is empty.")
    return places, labelled, head_sizes


def _check_same_people(
    truth: Path, name: RecordName, places: np.ndarray, labelled: np.ndarray, true: np.ndarray, known: np.ndarray
) -> None:
    cure = "Use the two files as they were published, with the same people in the same order."
    if len(true) != len(places):
        raise InputError(f"{truth} has {len(true):,} people, but the JSON file beside it has {len(places):,}. {cure}")
    both = labelled & known
    apart = both & (np.abs(places - true).max(2) > 2)
    refuse(apart.sum(1) * 2 > both.sum(1), name, lambda _: f"its joints are not those in {truth.name}. {cure}")
