"""Where a YOLO set's photos and label files are."""

from collections.abc import Iterator
from os.path import lexists
from pathlib import Path
from typing import Any

from smsnet.datasets.photo_files import child, is_photo, plain
from smsnet.datasets.reading import AbsentSplitError, read_text
from smsnet.media.folders import files_under

Pairs = list[tuple[Path, Path | None]]
"""Each photo with its label file, if it has one."""


def lines_of(path: Path | None) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers."""
    text = read_text(path) if path else ""
    return ((number, line) for number, line in enumerate(text.splitlines(), 1) if line.strip())


def photos_and_labels(path: Path, settings: dict[str, Any], split: str, images: Path | None) -> tuple[Pairs, list[str]]:
    """A split's files, and the photos that it lists or has labels for but that are absent."""
    stated = str(settings.get("path") or ".")
    root = path.parent / stated if lexists(path.parent / stated) else _located(stated, [path.parent])
    roots = [root or path.parent, path.parent]
    pairs: Pairs = []
    absent: list[str] = []
    for place in map(str, settings[split] if isinstance(settings[split], list) else [settings[split]]):
        found = _located(place, roots)
        if found and found.is_file():
            more, lost = _in_list(found, [images, *roots] if images else roots)
        else:
            folder = (_located(place, [images]) or images) if images else found
            labels = _labels_folder(found) if found else _located(place.replace("images", "labels"), roots)
            if folder is None or labels is None:
                raise AbsentSplitError(
                    f"{path}: {split} is {place!r}, which is not in {roots[0]}",
                    "Correct it, or put the yaml beside the images and labels folders.",
                )
            more, lost = _in_folders(folder, labels)
        pairs, absent = pairs + more, absent + lost
    if pairs and not any(labels for _, labels in pairs) and split != "test":
        raise AbsentSplitError(
            f"{path}: no photo has a label file in its {split} split",
            f"They belong in {_labels_folder(pairs[0][0].parent)}.",
        )
    return pairs, absent


def _in_folders(photos: Path, labels: Path) -> tuple[Pairs, list[str]]:
    texts = {plain(name[:-4]): name for name in files_under(labels) if name.lower().endswith(".txt")}
    # Not the natural order: a stopped run resumes only on the same photos in the same order.
    names = sorted(filter(is_photo, files_under(photos)), key=lambda name: name.split("/"))
    stems = {name: plain(name.rpartition(".")[0]) for name in names}
    pairs = [(photos / name, labels / texts[stem] if stem in texts else None) for name, stem in stems.items()]
    return pairs, [texts[stem][:-4] for stem in sorted(texts.keys() - stems.values() - {"classes"})]


def _in_list(listing: Path, roots: list[Path]) -> tuple[Pairs, list[str]]:
    photos = {name: _located(name, [listing.parent, *roots]) for _, name in lines_of(listing)}
    found = list(filter(None, photos.values()))
    folders = {parent: _labels_folder(parent) for parent in {photo.parent for photo in found}}
    texts = (child(folders[photo.parent], f"{photo.stem}.txt") for photo in found)
    pairs = [(photo, text if text.is_file() else None) for photo, text in zip(found, texts, strict=True)]
    return pairs, [name for name, photo in photos.items() if photo is None]


def _located(place: str, roots: list[Path]) -> Path | None:
    """The longest ending of a path that is under a root: sets get moved, and Roboflow writes a "../" too many."""
    if Path(place).is_absolute() and lexists(Path(place)):
        return Path(place)
    parts = place.strip().replace("\\", "/").strip("/").split("/")
    # "../train" is tried as "train" first, since beside a Roboflow export there may be another.
    first = parts.count("..")
    # "images" alone could be any split's.
    last = len(parts) - (2 if parts[-1].lower() in ("images", "labels") else 1)
    for start in dict.fromkeys([first, 0, *range(first, last + 1)]):
        for root in roots:
            if lexists(found := child(root, "/".join(parts[start:]))):
                return found
    return None


def _labels_folder(photos: Path) -> Path:
    """The last "images" in the path becomes "labels", unless the labels lie beside the photos."""
    for folder in (photos, *photos.parents):
        if folder.name.lower() == "images":
            labels = child(folder.parent, "/".join(["labels", *photos.relative_to(folder).parts]))
            return labels if labels.is_dir() or not any(photos.glob("*.txt")) else photos
    return photos
