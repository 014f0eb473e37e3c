"""YOLO-pose: a yaml file, and a text file of labels for each photo."""

from pathlib import Path
from typing import Any

import numpy as np

from smsnet.core.errors import InputError
from smsnet.core.skeleton import Skeleton
from smsnet.datasets.assembly import People, PhotoEntry, assemble
from smsnet.datasets.photo_sizes import upright_size
from smsnet.datasets.reading import counted, listed, numbers, refuse, shortened
from smsnet.datasets.records import UNLABELLED, VISIBLE, Dataset
from smsnet.datasets.skeletons import MOST_JOINTS, PERSON_NAMES, guessed_names, named_skeleton
from smsnet.datasets.yolo_files import lines_of, photos_and_labels

Settings = dict[str, Any]
BOX_VALUES = 5
"""Class, centre x and y, width, height."""


def read_yolo(path: Path, settings: Settings, split: str, images: Path | None) -> Dataset:
    """The split that the yaml lists under the key `split`."""
    count, width = _joint_shape(path, settings)
    pairs, absent = photos_and_labels(path, settings, split, images)
    entries = [PhotoEntry(name, name, None) for name in absent]
    rows, owners, places = [], [], list[tuple[Path | None, int]]()

    def name(row: int) -> str:
        return "{}, line {}".format(*places[row])

    for photo, labels in pairs:
        for number, line in lines_of(labels):
            values = line.split()
            if len(values) == BOX_VALUES:
                values += ["0"] * (count * width)
            if len(values) != BOX_VALUES + count * width:
                shape = f"kpt_shape [{count}, {width}]" if count else "no kpt_shape"
                raise InputError(
                    f"{labels}, line {number}: {counted(len(values), 'value')}, but {path.name} has {shape}, which "
                    f"makes {BOX_VALUES + count * width}. Correct the line or kpt_shape."
                )
            owners.append(len(entries))
            places.append((labels, number))
            rows.append(numbers([values], (len(values),), "the line", lambda _: name(-1)))
        entries.append(PhotoEntry(photo.name, len(entries), photo, upright_size(photo)))
    _number_like_coco(entries[len(absent) :])
    table = np.reshape(rows, (-1, BOX_VALUES + count * width))
    refuse(~np.isfinite(table[:, 0]), name, lambda _: "it must begin with a class's number.")
    refuse(
        ~(np.abs(table[:, 1:BOX_VALUES]) <= 2).all(1),
        name,
        lambda row: "its box is {:g} {:g} {:g} {:g}, but must be in fractions of the photo.".format(*table[row, 1:5]),
    )
    notes = []
    if unlabelled := [photo.name for photo, labels in pairs if labels is None]:
        notes.append(
            f"{path}: {counted(len(unlabelled), 'photo')} with no label file, taken to show nobody: "
            f"{listed(unlabelled)}."
        )
    classes = _chosen_classes(path, settings, table, notes)
    kept = np.flatnonzero(np.isin(table[:, 0], list(classes)))
    sizes = np.array([entry.size or (0, 0) for entry in entries], float).reshape(-1, 2)
    photo_rows = np.array(owners, int)[kept]
    boxes, joints = _in_pixels(table[kept], sizes[photo_rows, ::-1], count, width)
    skeleton = _skeleton(path, settings, count, classes, notes) if count else None
    people = People(photo_rows, boxes, joints, lambda row: name(kept[row]))
    return assemble(path, "yolo", skeleton, entries, people, notes)


def _joint_shape(path: Path, settings: Settings) -> tuple[int, int]:
    match settings.get("kpt_shape"):
        case None:
            return 0, 3
        case [int(count), 2 | 3 as width] if 0 < count <= MOST_JOINTS:
            return count, int(width)
        case other:
            raise InputError(f"{path}: kpt_shape is {shortened(other)}, but must be [joints, 2] or [joints, 3].")


def _in_pixels(table: np.ndarray, sizes: np.ndarray, count: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Converters divide COCO's numbers by the photo's size as they are, so no half pixel is taken off here."""
    centres, sides = table[:, 1:3] * sizes, table[:, 3:5] * sizes
    joints = table[:, BOX_VALUES:].reshape(len(table), count, width)
    places = joints[..., :2]
    unplaced = (places < 0).any(2) | ~places.any(2)
    flags = joints[..., 2] if width == 3 else np.where(unplaced, UNLABELLED, VISIBLE)
    return np.hstack([centres - sides / 2, centres + sides / 2]), np.dstack([places * sizes[:, None], flags])


def _number_like_coco(entries: list[PhotoEntry]) -> None:
    """Photos named by their number take it as their id, so that COCO's box and result files match them."""
    stems = [entry.name.rpartition(".")[0] for entry in entries]
    if all(map(str.isdecimal, stems)) and len(set(map(int, stems))) == len(stems):
        for entry, stem in zip(entries, stems, strict=True):
            entry.id = int(stem)


def _chosen_classes(path: Path, settings: Settings, table: np.ndarray, notes: list[str]) -> dict[float, str]:
    """The classes that have joints (or else people's boxes), by number."""
    listing = settings.get("names")
    names = dict(enumerate(listing)) if isinstance(listing, list) else listing if isinstance(listing, dict) else {}
    used = {kind: str(names.get(kind, f"class {kind:g}" if names else "person")) for kind in np.unique(table[:, 0])}
    posed = set(table[table[:, BOX_VALUES:].any(1), 0])
    people = {kind for kind, name in used.items() if name.strip().lower() in PERSON_NAMES}
    chosen = {kind: name for kind, name in used.items() if kind in (posed or people or used)}
    if len(chosen) > 1:
        notes.append(f"{path}: the classes {listed(list(chosen.values()), 5)} are treated as one.")
    if others := [name for kind, name in used.items() if kind not in chosen]:
        notes.append(f"{path}: the boxes of {listed(others, 5)} are left out.")
    return chosen or {0: str(names.get(0, "person"))}


def _skeleton(path: Path, settings: Settings, count: int, classes: dict[float, str], notes: list[str]) -> Skeleton:
    names, mirror = settings.get("kpt_names") or settings.get("node_names"), settings.get("flip_idx")
    if isinstance(names, dict) and names:
        lists = [names[key] for kind in classes for key in (kind, f"{kind:g}", classes[kind]) if key in names]
        if not all(isinstance(value, list) for value in names.values()):
            lists = [list(names.values())]
        if any(other != lists[0] for other in lists):
            raise InputError(f"{path}: its classes have different kpt_names, but a model has one skeleton.")
        names = lists[0] if lists else next(iter(names.values()))
    if not names:
        names, note = guessed_names(path, count, next(iter(classes.values())), mirror)
        notes.append(note)
    if isinstance(names, list) and len(names) != count:
        raise InputError(f"{path}: kpt_names has {len(names)} names, but kpt_shape has {count} joints.")
    return named_skeleton(path, names, settings.get("skeleton"), mirror, settings.get("kpt_oks_sigmas"))
