"""Files of boxes and poses made elsewhere, and files of results for the COCO and MPII servers and scripts."""

import json
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from smsnet.core.errors import InputError
from smsnet.core.poses import Poses
from smsnet.core.skeleton import COCO, Skeleton
from smsnet.datasets import Dataset
from smsnet.datasets.mpii import FIRST_PIXEL
from smsnet.datasets.photo_files import child
from smsnet.datasets.reading import counted, identifier, read_json, read_mat
from smsnet.evaluation.scoring import in_skeleton
from smsnet.formats.coco import CocoResults, coco_rows
from smsnet.formats.results import poses_from_triples, reading
from smsnet.media.folders import files_under

Row = dict[str, Any]


def read_boxes(path: Path, dataset: Dataset, threshold: float, notes: list[str]) -> list[np.ndarray]:
    """Each photo's rows of x1, y1, x2, y2, score from a file of COCO detection results."""
    if not path.is_file():
        raise InputError(f"{path}: no such file. The boxes are gt, detect, or a file of COCO detection results.")
    document = read_json(path)
    with reading(path):
        results = CocoResults(document)
        table = np.column_stack([results.numbers("bbox", (4,)), results.numbers("score", default=1)])
    table[:, 2:4] += table[:, :2]
    by_photo = _rows_by_photo(path, results.rows, dataset, notes)
    return [table[own][table[own, 4] >= threshold] for own in by_photo]


def read_predictions(path: Path, dataset: Dataset, notes: list[str]) -> tuple[list[Poses], bool]:
    """Each photo's poses from COCO results or MPII's .mat, and whether they are one for each posed person."""
    skeleton = dataset.require_skeleton()
    if path.suffix.lower() == ".mat":
        return _read_mpii_predictions(path, dataset), True
    document = read_json(path)
    with reading(path):
        results = CocoResults(document)
        everyone = results.poses(results.skeleton() or _skeleton_of(results, skeleton))
    everyone.scores = everyone.scores.clip(0, 1)
    return [everyone[np.array(own, int)] for own in _rows_by_photo(path, results.rows, dataset, notes)], False


def _skeleton_of(results: CocoResults, labels: Skeleton) -> Skeleton:
    """Results that name no joints are in the labels' order, or are COCO's 17 for labels that add to those."""
    first = results.rows[0].get("keypoints") if results.rows else None
    is_body = isinstance(first, list) and len(first) == 3 * len(COCO) and labels.names[: len(COCO)] == COCO.names
    return COCO if is_body else labels


def predictions_beside_truth(folder: Path) -> Path | None:
    """The other file of a folder that holds only MPII's gt_valid.mat and one .mat more: all that can be meant."""
    files = [folder / name for name in files_under(folder, depth=0)]
    others = [path for path in files if path.suffix.lower() == ".mat" and path.name.lower() != "gt_valid.mat"]
    return others[0] if len(files) == 2 and len(others) == 1 and child(folder, "gt_valid.mat").is_file() else None


def check_results_path(path: Path, dataset: Dataset, paired: bool) -> None:
    """Refuse, before any work, a kind of file that these labels' results do not go in."""
    is_mat = path.suffix.lower() == ".mat"
    if is_mat != (dataset.format == "mpii") or (is_mat and not paired):
        raise InputError(f"{path}: results are a .mat file for MPII (with its own boxes only), and .json otherwise.")


def write_results(path: Path, dataset: Dataset, predictions: Sequence[Poses]) -> None:
    """In the order of the labels' joints, if they name any."""
    if dataset.skeleton is not None:
        predictions = in_skeleton(predictions, dataset.skeleton)
    if dataset.format == "mpii":
        from scipy.io import savemat

        found = np.concatenate([poses.keypoints for poses in predictions]) + FIRST_PIXEL
        posed = np.concatenate([photo.posed for photo in dataset.photos])
        # MPII's scripts want a row for everyone, labelled or not.
        everyone = np.zeros((len(posed), *found.shape[1:]))
        everyone[posed if posed.any() else ~posed] = found
        savemat(path, {"preds": everyone}, appendmat=False)
    else:
        photos = zip(dataset.photos, predictions, strict=True)
        rows = [row for photo, poses in photos for row in coco_rows(poses, photo.id, dataset.category_id)]
        path.write_text(json.dumps(rows, separators=(",", ":")))


def _rows_by_photo(path: Path, rows: list[Row], dataset: Dataset, notes: list[str]) -> list[list[int]]:
    """For each photo, the indices of its people's rows."""
    places = {photo.id: index for index, photo in enumerate(dataset.photos)}
    # Rows from smsnet predict number the photos in their own way, but name them too. Where names repeat, as the
    # frames of several videos do, the folder tells them apart.
    repeat = dataset.format == "deeplabcut" or len({photo.path.name for photo in dataset.photos}) < len(dataset)
    depth = 2 if repeat else 1
    named = {photo.path.parts[-depth:]: index for index, photo in enumerate(dataset.photos)}
    # A file of one category is about people, whatever number it gives them.
    kinds = [identifier(row.get("category_id")) for row in rows]
    wanted = kinds[0] if len(set(kinds)) == 1 else dataset.category_id
    by_photo: list[list[int]] = [[] for _ in dataset.photos]
    strays = 0
    for index, (row, kind) in enumerate(zip(rows, kinds, strict=True)):
        place = places.get(identifier(row.get("image_id")))
        if isinstance(file := row.get("file_name"), str) and len(named) == len(dataset):
            place = named.get(PureWindowsPath(file).parts[-depth:])
        if place is None:
            strays += 1
        elif kind == wanted:
            by_photo[place].append(index)
    if rows and not any(by_photo):
        raise InputError(f"{path}: no row is about a photo of {dataset.source} and has the category_id {wanted}.")
    if strays:
        notes.append(f"{path}: {counted(strays, 'row')} about other photos left out.")
    return by_photo


def _read_mpii_predictions(path: Path, dataset: Dataset) -> list[Poses]:
    counts = [len(photo) for photo in dataset.photos]
    shape = (sum(counts), len(dataset.require_skeleton()))
    stored = read_mat(path).get("preds")
    if stored is None or stored.dtype.kind not in "fiu" or stored.shape not in ((*shape, 2), (*shape, 3)):
        found = "no preds" if stored is None else f"preds of shape {stored.shape}"
        raise InputError(f"{path} has {found}, but {dataset.source} needs numbers of shape {(*shape, 2)}.")
    places = np.nan_to_num(stored[..., :2].astype(float) - FIRST_PIXEL, nan=-1e6, posinf=1e6, neginf=-1e6)
    joints = np.dstack([places, stored[..., 2].clip(0, 1) if stored.shape[2] == 3 else np.ones(shape)])
    parts = zip(np.split(joints, np.cumsum(counts)[:-1]), dataset.photos, strict=True)
    skeleton = dataset.require_skeleton()
    return [poses_from_triples(part, skeleton, np.ones(len(part)))[photo.posed] for part, photo in parts]
