"""Real pictures, cut as the model will be given them, to calibrate an export on and to check it with."""

import os
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from smsnet.backends.pytorch import TorchBackend
from smsnet.core.errors import InputError
from smsnet.core.geometry import BOX_MARGIN, crop_transforms, warp
from smsnet.datasets import read_dataset
from smsnet.media.example import EXAMPLE_PHOTO
from smsnet.media.photos import read_photo
from smsnet.media.sources import find_photos
from smsnet.models.catalogue import open_model
from smsnet.models.model_file import ModelSpec
from smsnet.pipeline.detection import detect_people

CALIBRATED, CHECKED = 32, 16
FEWEST_PHOTOS = 4
_MOST_PHOTOS_READ = 400
_PEOPLE_A_PHOTO = 2
_SURE_OF_A_PERSON = 0.4
_LABEL_SUFFIXES = (".json", ".yaml", ".yml")
_VIEWS = ((1.0, False), (1.25, True), (1.5, False), (0.85, True))
"""How much wider than usual, and whether mirrored: further views of each subject, for when there are few."""

_Subject = tuple[np.ndarray, np.ndarray]
"""A photo, and the boxes in it to cut."""


@dataclass(frozen=True)
class Samples:
    """(N, H, W, 3) uint8 pictures. No photo is in both parts, so the check shows what unseen photos will get."""

    check: np.ndarray
    calibration: np.ndarray | None = None


def gather_samples(spec: ModelSpec, photos: Sequence[str | os.PathLike[str]], *, calibrate: bool) -> Samples:
    """From the user's photos, folders or label file; without any, from the example photo."""
    if not photos:
        if calibrate:
            raise InputError("int8 is calibrated on photos like those that the model will see. Give --photos FOLDER.")
        rgb = read_photo(EXAMPLE_PHOTO)
        return Samples(_pictures([_views(spec, rgb, _whole(rgb))], CHECKED))
    wanted = CHECKED + CALIBRATED if calibrate else CHECKED
    found = [_views(spec, rgb, boxes) for rgb, boxes in islice(_subjects(spec, photos), wanted)]
    fewest = FEWEST_PHOTOS if calibrate else 1
    if len(found) < fewest:
        raise InputError(
            f"Someone to locate was found in {len(found)} of these photos, but at least {fewest} are needed, and "
            f"{wanted} are best. For a model of anything but people, give --photos the label file that it learnt from."
        )
    if not calibrate:
        return Samples(_pictures(found, CHECKED))
    held_out = len(found) * CHECKED // wanted
    return Samples(_pictures(found[:held_out], CHECKED), _pictures(found[held_out:], CALIBRATED))


def _subjects(spec: ModelSpec, names: Sequence[str | os.PathLike[str]]) -> Iterator[_Subject]:
    """Photos in a fixed shuffled order, each with the boxes to cut from it."""
    if len(names) == 1 and Path(names[0]).suffix.lower() in _LABEL_SUFFIXES:
        labelled = [photo for photo in read_dataset(Path(names[0])).train.photos if not photo.crowd.all()]
        for photo in random.Random(0).sample(labelled, len(labelled)):
            rgb = photo.read()
            boxes = photo.boxes[photo.posed if photo.posed.any() else ~photo.crowd]
            yield rgb, boxes if spec.kind == "pose" else _whole(rgb)
        return
    paths = find_photos(names)
    detector = TorchBackend(open_model("detector"), "cpu") if spec.kind == "pose" else None
    for path in random.Random(0).sample(paths, min(len(paths), _MOST_PHOTOS_READ)):
        rgb = read_photo(path)
        if detector is None:
            yield rgb, _whole(rgb)
        elif len(boxes := detect_people(detector, rgb, _SURE_OF_A_PERSON, _PEOPLE_A_PHOTO, exact=True)):
            yield rgb, boxes[:, :4]


def _whole(rgb: np.ndarray) -> np.ndarray:
    return np.array([[0, 0, rgb.shape[1], rgb.shape[0]]], float)


def _views(spec: ModelSpec, rgb: np.ndarray, boxes: np.ndarray) -> list[np.ndarray]:
    views = []
    for index, (width, mirrored) in enumerate(_VIEWS):
        margin = width * (BOX_MARGIN if spec.kind == "pose" else 1)
        transform = crop_transforms(boxes, spec.input_size, margin)[index % len(boxes)]
        views.append(warp(rgb, transform, spec.input_size)[:, :: -1 if mirrored else 1])
    return views


def _pictures(photos: list[list[np.ndarray]], most: int) -> np.ndarray:
    """Every photo's first view, then every photo's second, and so on."""
    return np.stack([view for views in zip(*photos, strict=True) for view in views][:most])
