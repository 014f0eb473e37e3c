"""Recognising a data set from its folder or file: which files hold the labels, of which split, in which format."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from smsnet.core.errors import InputError
from smsnet.datasets import deeplabcut, feet, label_studio, mpii, sleap, yolo
from smsnet.datasets.coco import read_coco
from smsnet.datasets.photo_files import PhotoSearch, child
from smsnet.datasets.reading import read_json, read_yaml
from smsnet.datasets.records import Dataset
from smsnet.media.folders import files_under

Location = str | os.PathLike[str]
_SPLITS = {"train": "train", "training": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}
_FORMATS = "COCO keypoints JSON, MPII JSON, a YOLO yaml, a DeepLabCut or SLEAP project, or a Label Studio export"
_MARKS = re.compile(rb'"(annotations|categories|joints_vis|center)"\s*:')
_SLEAP_OUTPUTS = re.compile(r"predictions|(^|/)models/", re.IGNORECASE)
_YOLO_MARKS = re.compile(rb"kpt_shape|\bnames\b", re.IGNORECASE)


@dataclass(frozen=True)
class Part:
    """One split's labels, not yet read. `split` is train, val, test, or empty if nothing says.

    A labelling tool's own project, which never has splits, `is_project`.
    """

    split: str
    path: Path
    read: Callable[[], Dataset]
    is_project: bool = False


def find_parts(path: Path, images: Location | None, need_photos: bool) -> list[Part]:
    photos = None if images is None else Path(images)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder.")
    if photos is not None and not photos.is_dir():
        raise InputError(f"{photos}: no such folder of photos.")
    if path.is_dir():
        return _parts_in_folder(path, photos, need_photos)
    match path.suffix.lower():
        case ".yaml" | ".yml":
            if deeplabcut.is_config(read_yaml(path, as_text=True)):
                return [_deeplabcut_part(path, photos, need_photos)]
            if parts := _yolo_parts(path, photos):
                return parts
            raise InputError(f"{path}: not DeepLabCut's config, nor a YOLO data set's yaml, with a train entry.")
        case ".csv" | ".h5" | ".hdf5" | ".slp":
            return [(_sleap_part if _is_sleap(path) else _deeplabcut_part)(path, photos, need_photos)]
        case ".nwb" | ".nix":
            raise InputError(f"{path}: this export of SLEAP's is not read. Give the project's .slp file.")
        case ".mat":
            return [_truth_part(path, need_photos)]
        case ".zip":
            raise InputError(f"{path}: unpack the archive, and give its folder.")
    return [_json_part(path, _split_of(path.stem) or _split_of(path.parent.name), photos, need_photos)]


def _parts_in_folder(folder: Path, images: Path | None, need_photos: bool) -> list[Part]:
    if child(folder, deeplabcut.FRAMES_FOLDER).is_dir():
        return [_deeplabcut_part(folder, images, need_photos)]
    suffixes = (".json", ".yaml", ".yml", ".mat", ".csv", ".h5", ".slp")
    names = [name for name in files_under(folder, 2, skip=_is_draft) if name.lower().endswith(suffixes)]

    def ending(*suffixes: str) -> list[Path]:
        return [folder / name for name in names if name.lower().endswith(suffixes)]

    files = [path for path in ending(".json") if _may_hold_labels(path)]
    # COCO keeps captions and other objects beside its people, and older years beside 2017.
    people = [path for path in files if "keypoints" in path.name.lower()]
    files = [path for path in people if "2017" in path.name] or people or files
    yamls = [path for path in ending(".yaml", ".yml") if _YOLO_MARKS.search(path.read_bytes().replace(b"\0", b""))]
    listed_by_yaml = [part for path in yamls for part in _yolo_parts(path, images)]
    parts = [
        _json_part(path, _split_of(path.stem) or _split_of(str(path.parent.relative_to(folder))), images, need_photos)
        for path in files
        if "trainval" not in path.stem.lower() or len(files) == 1
    ]
    # Ultralytics' COCO comes with the JSON of its validation split alone.
    if listed_by_yaml and not any(part.split == "train" for part in parts):
        return listed_by_yaml
    parts = parts or [_truth_part(path, need_photos) for path in ending("gt_valid.mat", "gt_val.mat")]
    if not parts and any(map(deeplabcut.is_table, names)):
        return [_deeplabcut_part(folder, images, need_photos)]
    parts = parts or [
        _deeplabcut_part(path, images, need_photos)
        for path in ending("config.yaml")
        if child(path.parent, deeplabcut.FRAMES_FOLDER).is_dir()
    ]
    # Beside a project lie its package, which has the frames in it, and the predictions and models made from it.
    projects = [path for path in ending(".slp") if not _SLEAP_OUTPUTS.search(path.relative_to(folder).as_posix())]
    projects = [path for path in projects if path.name.lower().endswith(".pkg.slp")] or projects
    parts = parts or [_sleap_part(path, images, need_photos) for path in projects or ending(".analysis.csv")]
    parts = parts or [_json_part(path, "", images, need_photos) for path in ending(".json")[:1]]
    if not parts:
        hint = " A YOLO set needs its yaml, which says how many joints there are."
        raise InputError(
            f"{folder}: no labels found. Expected {_FORMATS}.{hint if child(folder, 'labels').is_dir() else ''}"
        )
    return parts


def _is_draft(_folder: Path, name: str) -> bool:
    return name.endswith(".partial")


def _may_hold_labels(path: Path) -> bool:
    """A look at both ends of the file, since one folder may hold gigabytes of other JSON."""
    with path.open("rb") as file:
        start = file.read(1 << 16)
        file.seek(max(path.stat().st_size - (1 << 16), 0))
        return bool(_MARKS.search((start + file.read()).replace(b"\0", b"")))


def _split_of(name: str) -> str:
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return next((_SPLITS[word] for word in reversed(words) if word in _SPLITS), "")


def _yolo_parts(path: Path, images: Path | None) -> list[Part]:
    settings = read_yaml(path)
    return [
        Part(split, path, partial(yolo.read_yolo, path, settings, key, images))
        for key, split in _SPLITS.items()
        if settings.get(key) and isinstance(settings[key], str | list)
    ]


def _deeplabcut_part(path: Path, images: Path | None, need_photos: bool) -> Part:
    read = partial(deeplabcut.read_deeplabcut, path, images, need_photos)
    return Part("", path, read, is_project=path.suffix.lower() not in (".csv", ".h5"))


def _is_sleap(path: Path) -> bool:
    if path.suffix.lower() != ".csv":
        return not deeplabcut.is_table(path.name)
    with path.open("rb") as file:
        start = file.read(1 << 12).replace(b"\0", b"").lower()
    if not re.search(rb"frame_idx|bodyparts|scorer", start):
        raise InputError(f"{path}: not DeepLabCut's table, with a row of bodyparts, nor SLEAP's, with a frame_idx.")
    return b"frame_idx" in start


def _sleap_part(path: Path, images: Path | None, need_photos: bool) -> Part:
    """SLEAP's own splits are train.pkg.slp, val.pkg.slp and test.pkg.slp."""
    split = _SPLITS.get(path.name.lower().partition(".")[0], "")
    read = partial(sleap.read_sleap, path, images, need_photos)
    return Part(split, path, read, is_project=not split and path.suffix.lower() == ".slp")


def _truth_part(path: Path, need_photos: bool) -> Part:
    if need_photos:
        raise InputError(
            f"{path} names no photos. Give the MPII folder that has valid.json and images, "
            "or score a predictions file with smsnet eval --predictions."
        )
    return Part("val", path, partial(mpii.read_mpii_truth, path))


def _json_part(path: Path, split: str, images: Path | None, need_photos: bool) -> Part:
    def read() -> Dataset:
        document = read_json(path)
        search = PhotoSearch(path, _photo_folders(path, split, images), images is not None, need_photos)
        if feet.is_foot_list(document):
            document = feet.foot_list_as_coco(path, document)
        if isinstance(document, dict) and "images" in document:
            return feet.with_bodies(read_coco(path, document, search))
        if mpii.is_mpii(document):
            truths = [child(path.parent, name) for name in ("gt_valid.mat", "mpii_gt_val.mat") if split in ("val", "")]
            return mpii.read_mpii(path, document, search, next(filter(Path.is_file, truths), None))
        if document and label_studio.is_task_list(document):
            return read_coco(path, label_studio.tasks_as_coco(path, document), search)
        raise InputError(f'{path}: these are not labels. Expected {_FORMATS}; COCO has "images" and "annotations".')

    return Part(split, path, read)


def _photo_folders(labels: Path, split: str, images: Path | None) -> tuple[Path, ...]:
    subset = re.sub(r"^(person_keypoints|instances|image_info)_|-dev", "", labels.stem, flags=re.IGNORECASE)
    # Other labels for COCO's photos, such as coco_wholebody_val_v1.0.json, do not give the folder's name.
    subsets = [subset, *(word for word, meaning in _SPLITS.items() if meaning == split), f"{split or 'val'}2017"]
    here = labels.parent if labels.parent.name not in ("", "..") else labels.parent.resolve()
    roots = [here, here.parent] if here.name.lower().startswith(("annot", "label")) else [here]
    inside = [*(f"images/{name}" for name in subsets), *subsets, "images", "."]
    return tuple(child(root, name) for name in inside for root in ([images] if images else roots))
