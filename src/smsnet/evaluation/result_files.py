"""Files of boxes and poses made elsewhere, and files of results for the COCO and MPII servers and scripts."""

import json
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from smsnet.core.errors import InputError
from smsnet.core.poses import Poses
from smsnet.datasets import Dataset
from smsnet.datasets.mpii import FIRST_PIXEL
from smsnet.datasets.photo_files import child
from smsnet.datasets.reading import RecordName, counted, identifier, numbers, read_json, read_mat, records_in, refuse
from smsnet.evaluation.scoring import in_skeleton
from smsnet.formats.coco import coco_rows
from smsnet.formats.files import atomic_path
from smsnet.media.folders import files_under

Row = dict[str, Any]


def read_boxes(path: Path, dataset: Dataset, threshold: float, notes: list[str]) -> list[np.ndarray]:
    """Each photo's rows of x1, y1, x2, y2, score from a file of COCO detection results."""
    if not path.is_file():
        raise InputError(f"{path}: no such file. The boxes are gt, detect, or a file of COCO detection results.")
    rows, name, by_photo = _rows_by_photo(path, dataset, notes)
    boxes = _finite([row.get("bbox") for row in rows], (4,), "bbox", name)
    boxes[:, 2:] += boxes[:, :2]
    table = np.column_stack([boxes, _finite([row.get("score", 1) for row in rows], (), "score", name)])
    return [table[own][table[own, 4] >= threshold] for own in by_photo]


def read_predictions(path: Path, dataset: Dataset, notes: list[str]) -> tuple[list[Poses], bool]:
    """Each photo's poses from COCO results or MPII's .mat, and whether they are one for each posed person."""
    skeleton = dataset.require_skeleton()
    if path.suffix.lower() == ".mat":
        return _read_mpii_predictions(path, dataset), True
    rows, name, by_photo = _rows_by_photo(path, dataset, notes)
    joints = _finite([row.get("keypoints") for row in rows], (len(skeleton), 3), "keypoints", name)
    confidence = _finite([row.get("score") for row in rows], (), "score", name)
    return [_poses(joints[own], confidence[own], dataset) for own in by_photo], False


def predictions_beside_truth(folder: Path) -> Path | None:
    """The other file of a folder that holds only MPII's gt_valid.mat and one .mat more: all that can be meant."""
    files = [folder / name for name in files_under(folder, depth=0)]
    others = [path for path in files if path.suffix.lower() == ".mat" and path.name.lower() != "gt_valid.mat"]
    return others[0] if len(files) == 2 and len(others) == 1 and child(folder, "gt_valid.mat").is_file() else None


def check_results_path(path: Path, dataset: Dataset, paired: bool) -> None:
    """Refuse, before any work, a file that cannot be written or that holds something other than results."""
    is_mat = path.suffix.lower() == ".mat"
    if is_mat != (dataset.format == "mpii") or (is_mat and not paired):
        raise InputError(f"{path}: results are a .mat file for MPII (with its own boxes only), and .json otherwise.")
    if not path.exists() or not path.stat().st_size:
        return
    try:
        if ("preds" in read_mat(path)) if is_mat else _are_results(read_json(path)):
            return
    except InputError:
        pass
    raise InputError(f"{path} exists and is not a results file. Choose another name.")


def write_results(path: Path, dataset: Dataset, predictions: Sequence[Poses]) -> None:
    """In the order of the labels' joints, if they name any."""
    if dataset.skeleton is not None:
        predictions = in_skeleton(predictions, dataset.skeleton)
    with atomic_path(path) as temporary:
        if dataset.format == "mpii":
            from scipy.io import savemat

            found = np.concatenate([poses.keypoints for poses in predictions]) + FIRST_PIXEL
            posed = np.concatenate([photo.posed for photo in dataset.photos])
            # MPII's scripts want a row for everyone, labelled or not.
            everyone = np.zeros((len(posed), *found.shape[1:]))
            everyone[posed if posed.any() else ~posed] = found
            savemat(temporary, {"preds": everyone})
        else:
            photos = zip(dataset.photos, predictions, strict=True)
            rows = [row for photo, poses in photos for row in coco_rows(poses, photo.id, dataset.category_id)]
            temporary.write_text(json.dumps(rows, separators=(",", ":")))


def _are_results(document: Any) -> bool:
    return isinstance(document, list) and all(isinstance(row, dict) and "keypoints" in row for row in document)


def _rows_by_photo(path: Path, dataset: Dataset, notes: list[str]) -> tuple[list[Row], RecordName, list[list[int]]]:
    """A COCO results file's rows, their names in messages, and for each photo the indices of its people's rows."""
    rows = records_in(read_json(path), f"{path}: COCO results")
    places = {photo.id: index for index, photo in enumerate(dataset.photos)}
    # Rows from smsnet predict number the photos in their own way, but name them too.
    named = {photo.path.name: index for index, photo in enumerate(dataset.photos)}
    # A file of one category is about people, whatever number it gives them.
    kinds = [identifier(row.get("category_id")) for row in rows]
    wanted = kinds[0] if len(set(kinds)) == 1 else dataset.category_id
    by_photo: list[list[int]] = [[] for _ in dataset.photos]
    strays = 0
    for index, (row, kind) in enumerate(zip(rows, kinds, strict=True)):
        place = places.get(identifier(row.get("image_id")))
        if isinstance(file := row.get("file_name"), str) and len(named) == len(dataset):
            place = named.get(PureWindowsPath(file).name)
        if place is None:
            strays += 1
        elif kind == wanted:
            by_photo[place].append(index)
    if rows and not any(by_photo):
        raise InputError(f"{path}: no row is about a photo of {dataset.source} and has the category_id {wanted}.")
    if strays:
        notes.append(f"{path}: {counted(strays, 'row')} about other photos left out.")
    return rows, lambda index: f"{path}, row {index + 1}", by_photo


def _finite(values: list[Any], shape: tuple[int, ...], field: str, name: RecordName) -> np.ndarray:
    array = numbers(values, shape, field, name)
    refuse(
        ~(np.abs(array) < 1e7).all(tuple(range(1, array.ndim))), name, lambda _: f"{field} is missing or not finite."
    )
    return array


def _read_mpii_predictions(path: Path, dataset: Dataset) -> list[Poses]:
    counts = [len(photo) for photo in dataset.photos]
    shape = (sum(counts), len(dataset.require_skeleton()))
    stored = read_mat(path).get("preds")
    if stored is None or stored.dtype.kind not in "fiu" or stored.shape not in ((*shape, 2), (*shape, 3)):
        found = "no preds" if stored is None else f"preds of shape {stored.shape}"
        raise InputError(f"{path} has {found}, but {dataset.source} needs numbers of shape {(*shape, 2)}.")
    places = np.nan_to_num(stored[..., :2].astype(float) - FIRST_PIXEL, nan=-1e6, posinf=1e6, neginf=-1e6)
    joints = np.dstack([places, stored[..., 2] if stored.shape[2] == 3 else np.ones(shape)])
    parts = zip(np.split(joints, np.cumsum(counts)[:-1]), dataset.photos, strict=True)
    return [_poses(part, np.ones(len(part)), dataset)[photo.posed] for part, photo in parts]


def _poses(joints: np.ndarray, confidence: np.ndarray, dataset: Dataset) -> Poses:
    places = joints[..., :2]
    boxes = np.hstack([places.min(1), places.max(1)])
    return Poses(places, joints[..., 2].clip(0, 1), boxes, confidence, dataset.require_skeleton())
