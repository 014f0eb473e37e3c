"""Real pictures, cut as the model will be given them, to calibrate an export on and to check it with."""

import os
import random
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from smsnet.backends.pytorch import TorchBackend
from smsnet.core.errors import InputError
from smsnet.core.geometry import BOX_MARGIN, crop_transforms, warp
from smsnet.datasets import read_dataset
from smsnet.media.example import EXAMPLE_PHOTO
from smsnet.media.photos import read_photo
from smsnet.media.sources import find_photos
from smsnet.models.catalogue import ModelSource, open_model
from smsnet.models.model_file import ModelSpec
from smsnet.pipeline.detection import detect_people

CALIBRATED, CHECKED = 32, 16
FEWEST_PHOTOS = 4
_MOST_PHOTOS_READ = 400
_PEOPLE_A_PHOTO = 2
_SURE_OF_A_PERSON = 0.4
_LABEL_SUFFIXES = (".json", ".yaml", ".yml", ".csv")
_VIEWS = ((1.0, False), (1.25, True), (1.5, False), (0.85, True))
"""How much wider than usual, and whether mirrored: further views of each subject, for when there are few."""

_Subject = tuple[np.ndarray, np.ndarray]
"""A photo, and the boxes in it to cut."""


class TrialPictures(NamedTuple):
    """(N, H, W, 3) uint8 pictures. No photo is in both parts, so the check shows what unseen photos will get."""

    check: np.ndarray
    calibration: np.ndarray | None = None


def gather_pictures(
    specs: Sequence[ModelSpec],
    photos: Sequence[str | os.PathLike[str]] = (),
    detector: ModelSource = "detector",
    calibrate: bool = False,
) -> list[TrialPictures]:
    """For each network: from the user's photos, folders or label file, or without any, from the example photo."""
    if calibrate and not photos:
        raise InputError("int8 is calibrated on photos like those that the model will see. Give --photos FOLDER.")
    wanted, fewest = (CHECKED + CALIBRATED, FEWEST_PHOTOS) if calibrate else (CHECKED, 1)
    finder = detector if photos and specs[0].kind == "pose" else None
    subjects = islice(_subjects(photos or [EXAMPLE_PHOTO], finder), wanted)
    found = [[_views(spec, rgb, boxes) for spec in specs] for rgb, boxes in subjects]
    if len(found) < fewest:
        raise InputError(
            f"Someone to locate was found in {len(found)} of these photos, but at least {fewest} are needed, and "
            f"{wanted} are best. For a model of anything but people, give --photos the label file that it learnt from."
        )
    held_out = len(found) * CHECKED // wanted
    return [
        TrialPictures(
            _pictures(views[:held_out], CHECKED), _pictures(views[held_out:], CALIBRATED) if calibrate else None
        )
        for views in zip(*found, strict=True)
    ]


def _subjects(names: Sequence[str | os.PathLike[str]], detector: ModelSource | None) -> Iterator[_Subject]:
    """Photos in a fixed shuffled order, each with the boxes to cut from it."""
    if len(names) == 1 and Path(names[0]).suffix.lower() in _LABEL_SUFFIXES:
        labelled = [photo for photo in read_dataset(Path(names[0])).train.photos if not photo.crowd.all()]
        for photo in random.Random(0).sample(labelled, len(labelled)):
            yield photo.read(), photo.boxes[photo.posed if photo.posed.any() else ~photo.crowd]
        return
    paths = find_photos(names)
    backend = None if detector is None else TorchBackend(open_model(detector), "cpu")
    for path in random.Random(0).sample(paths, min(len(paths), _MOST_PHOTOS_READ)):
        rgb = read_photo(path)
        if backend is None:
            yield rgb, _whole(rgb)
        elif len(boxes := detect_people(backend, rgb, _SURE_OF_A_PERSON, _PEOPLE_A_PHOTO, exact=True)):
            yield rgb, boxes[:, :4]


def _whole(rgb: np.ndarray) -> np.ndarray:
    return np.array([[0, 0, rgb.shape[1], rgb.shape[0]]], float)


def _views(spec: ModelSpec, rgb: np.ndarray, boxes: np.ndarray) -> list[np.ndarray]:
    views = []
    boxes, usual_margin = (boxes, BOX_MARGIN) if spec.kind == "pose" else (_whole(rgb), 1)
    for index, (width, mirrored) in enumerate(_VIEWS):
        transform = crop_transforms(boxes, spec.input_size, width * usual_margin)[index % len(boxes)]
        views.append(warp(rgb, transform, spec.input_size)[:, :: -1 if mirrored else 1])
    return views


def _pictures(photos: Sequence[list[np.ndarray]], most: int) -> np.ndarray:
    """Every photo's first view, then every photo's second, and so on."""
    return np.stack([view for views in zip(*photos, strict=True) for view in views][:most])
