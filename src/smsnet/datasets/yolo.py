"""YOLO-pose: a yaml file, and a text file of labels for each photo."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from smsnet.datasets.assembly import People, PhotoEntry, assemble
from smsnet.datasets.photo_files import child, files_under, is_photo, plain
from smsnet.datasets.photo_sizes import upright_size
from smsnet.datasets.reading import counted, listed, numbers, refuse, shortened
from smsnet.datasets.records import UNLABELLED, VISIBLE, Dataset
from smsnet.datasets.skeletons import MOST_JOINTS, PERSON_NAMES, guessed_names, named_skeleton
from smsnet.errors import InputError
from smsnet.skeleton import Skeleton

Settings = dict[str, Any]
BOX_VALUES = 5
"""Class, centre x and y, width, height."""


def read_settings(path: Path) -> Settings:
    """The yaml's top level, with keys in lower case; empty if it is some other kind of yaml."""
    try:
        settings = yaml.safe_load(path.read_bytes())
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid YAML ({' '.join(str(error).split())}).") from None
    return {str(key).strip().lower(): value for key, value in settings.items()} if isinstance(settings, dict) else {}


def read_yolo(path: Path, settings: Settings, split: str, images: Path | None) -> Dataset:
    """The split that the yaml lists under the key `split`."""
    count, width = _joint_shape(path, settings)
    pairs, absent = _photos_and_labels(path, settings, split, images)
    entries = [PhotoEntry(name, name, None) for name in absent]
    rows, owners, places = [], [], []
    for photo, labels in pairs:
        for number, values in _lines(labels):
            if len(values) == BOX_VALUES:
                values += ["0"] * (count * width)
            if len(values) != BOX_VALUES + count * width:
                shape = f"kpt_shape [{count}, {width}]" if count else "no kpt_shape"
                raise InputError(
                    f"{labels}, line {number}: {counted(len(values), 'value')}, but {path.name} has {shape}, which "
                    f"makes {BOX_VALUES + count * width}. Correct the line or kpt_shape."
                )
            rows.append(values)
            owners.append(len(entries))
            places.append((labels, number))
        entries.append(PhotoEntry(photo.name, len(entries), photo, upright_size(photo)))
    _number_like_coco(entries[len(absent) :])

    def name(row: int) -> str:
        return "{}, line {}".format(*places[row])

    table = numbers(rows, (BOX_VALUES + count * width,), "the line", name)
    refuse(
        ~(np.abs(table[:, 1:BOX_VALUES]) <= 2).all(1),
        name,
        lambda row: f"its box is {' '.join(rows[row][1:5])}, but must be in fractions of the photo, from 0 to 1.",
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


def _lines(path: Path | None) -> Iterator[tuple[int, list[str]]]:
    text = path.read_text("utf-8-sig", "replace") if path else ""
    for number, line in enumerate(text.splitlines(), 1):
        if values := line.split():
            yield number, values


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
    names, mirror = settings.get("kpt_names"), settings.get("flip_idx")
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


def _photos_and_labels(
    path: Path, settings: Settings, split: str, images: Path | None
) -> tuple[list[tuple[Path, Path | None]], list[str]]:
    """Each photo with its label file, if it has one; and the photos that are named or labelled but absent."""
    places = settings[split] if isinstance(settings[split], list) else [settings[split]]
    roots = [child(path.parent, str(settings.get("path") or ".")), path.parent]
    pairs: list[tuple[Path, Path | None]] = []
    absent: list[str] = []
    for place in places:
        found = _located(str(place), roots)
        if found is not None and found.is_file():
            named = [" ".join(words) for _, words in _lines(found)]
            photos = [_located(name, [found.parent, *roots]) for name in named]
            absent += [name for name, photo in zip(named, photos, strict=True) if photo is None]
            for photo in filter(None, photos):
                text = child(_labels_folder(photo.parent), f"{photo.stem}.txt")
                pairs.append((photo, text if text.is_file() else None))
            continue
        folder = (_located(str(place), [images]) or images) if images else found
        labels = _labels_folder(found) if found else _located(str(place).replace("images", "labels"), roots)
        if folder is None or labels is None:
            raise InputError(
                f"{path}: {split} is {place!r}, which is not in {roots[0] if roots[0].is_dir() else path.parent}. "
                "Correct it, or put the yaml beside the images and labels folders."
            )
        texts = {plain(name[:-4]): name for name in files_under(labels) if name.lower().endswith(".txt")}
        stems = {name: plain(name.rpartition(".")[0]) for name in filter(is_photo, files_under(folder))}
        pairs += [(folder / name, labels / texts[stem] if stem in texts else None) for name, stem in stems.items()]
        absent += [texts[stem][:-4] for stem in sorted(texts.keys() - stems.values() - {"classes"})]
    if pairs and not any(labels for _, labels in pairs) and split != "test":
        raise InputError(f"{path}: no photo has a label file. They belong in {_labels_folder(pairs[0][0].parent)}.")
    return pairs, absent


def _located(place: str, roots: list[Path]) -> Path | None:
    """The longest ending of a path that is under a root: sets get moved, and Roboflow writes a "../" too many."""
    parts = place.strip().replace("\\", "/").split("/")
    if place.startswith("/") and (absolute := child(Path("/"), place)).exists():
        return absolute
    # Beside a Roboflow export there may be another, whose folders "../train" would wrongly name.
    starts = [*range(parts.count(".."), max(len(parts) - 1, parts.count("..") + 1))]
    for start in [*starts[:1], 0, *starts[1:]]:
        for root in roots:
            if (found := child(root, "/".join(parts[start:]))).exists():
                return found
    return None


def _labels_folder(photos: Path) -> Path:
    """The last "images" in the path becomes "labels". With none, labels lie in a folder of that name or beside."""
    for folder in (photos, *photos.parents):
        if folder.name.lower() == "images":
            labels = child(folder.parent, "/".join(["labels", *photos.relative_to(folder).parts]))
            return labels if labels.is_dir() or not any(photos.glob("*.txt")) else photos
    return photos
