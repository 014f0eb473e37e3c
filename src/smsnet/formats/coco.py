"""COCO keypoint results."""

import math
import re
import reprlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from smsnet.core.errors import InputError
from smsnet.core.poses import Poses
from smsnet.core.skeleton import COCO, Skeleton
from smsnet.formats.growing import GrowingList
from smsnet.formats.results import Result, Subject, joint_triples, poses_from_triples, skeleton_named, skeleton_of_size

_LARGEST = 1e7
"""Past this, float32 cannot hold a whole pixel."""


def coco_rows(poses: Poses, image_id: int | str, category_id: int = 1) -> list[dict[str, Any]]:
    """A row a person. There is no `bbox`, since pycocotools would then take each person's area from it."""
    return [
        {
            "image_id": image_id,
            "category_id": category_id,
            "keypoints": joints.ravel().tolist(),
            "score": round(score, 6),
        }
        for joints, score in zip(joint_triples(poses), poses.confidence.tolist(), strict=True)
    ]


def image_ids(photos: Sequence[str]) -> dict[str, int]:
    """The number that ends each photo's name, as in COCO, if each has its own; else their places, from 1."""
    endings = (re.search(r"(?<![0-9])[0-9]{1,15}$", Path(photo).stem) for photo in photos)
    numbers = [int(ending[0]) for ending in endings if ending]
    return dict(zip(photos, numbers if len(set(numbers)) == len(photos) else range(1, len(photos) + 1), strict=True))


class CocoWriter:
    """Beside COCO's fields, a photo's rows have its `file_name`, and a frame's have its `time` and a `track_id`.

    The first row names the joints, unless they are COCO's.
    """

    def __init__(self, path: Path, subject: Subject) -> None:
        self._rows, self._image_ids = GrowingList(path), image_ids(subject.sources)
        self._first = {} if subject.skeleton == COCO else {"keypoint_names": subject.skeleton.names}

    def write(self, result: Result) -> None:
        if result.index is None:
            rows = coco_rows(result.poses, self._image_ids[str(result.source)])
            rows = [row | {"file_name": result.source} for row in rows]
        else:
            people = zip(coco_rows(result.poses, result.index), result.poses.ids.tolist(), strict=True)
            rows = [row | {"time": round(result.time or 0, 6), "track_id": identity} for row, identity in people]
        if rows:
            self._rows.extend([rows[0] | self._first, *rows[1:]])
            self._first = {}


class CocoResults:
    """The one reader of COCO results, of keypoints or of boxes, from a parsed file. Faults name their row.

    Call it inside `reading(path)`, which adds the file's name.
    """

    def __init__(self, document: Any) -> None:
        if not isinstance(document, list) or not all(isinstance(row, dict) for row in document):
            raise InputError("COCO results must be a list of objects, each with an image_id")
        self.rows: list[dict[str, Any]] = document

    def numbers(self, field: str, shape: tuple[int, ...] = (), default: float | None = None) -> np.ndarray:
        """(N, *shape): that field of every row."""
        values = [row.get(field, default) for row in self.rows]
        if (array := _finite(values, shape)) is not None:
            return array
        arrays = []
        for row, value in enumerate(values, 1):
            if (array := _finite([value], shape)) is None:
                found = f"is {reprlib.repr(value)}" if value is not None else "is missing"
                if isinstance(value, list) and len(value) not in (math.prod(shape), *shape[:1]):
                    found = f"has {len(value)} values"
                expected = f"{math.prod(shape)} finite numbers" if shape else "a finite number"
                raise InputError(f"row {row}: {field} {found}, but must be {expected}")
            arrays.append(array)
        return np.concatenate(arrays)

    def skeleton(self) -> Skeleton | None:
        """The one that the file names, if it does."""
        names = next((row["keypoint_names"] for row in self.rows if "keypoint_names" in row), None)
        return None if names is None else skeleton_named(names)

    def poses(self, skeleton: Skeleton) -> Poses:
        """A person for each row."""
        return poses_from_triples(self.numbers("keypoints", (len(skeleton), 3)), skeleton, self.numbers("score"))

    def results(self, skeleton: Skeleton | None) -> Iterator[Result]:
        skeleton = skeleton_of_size(np.size(self.rows[0]["keypoints"]) // 3, skeleton or self.skeleton())
        everyone, by_image = self.poses(skeleton), defaultdict(list)
        for place, row in enumerate(self.rows):
            by_image[row["image_id"]].append(place)
        for image_id, places in by_image.items():
            poses, first = everyone[places], self.rows[places[0]]
            poses.ids = np.array([self.rows[place].get("track_id", number) for number, place in enumerate(places, 1)])
            index = int(image_id) if isinstance(image_id, float) else image_id
            yield Result(first.get("file_name"), poses, index, first.get("time"))


def _finite(values: list[Any], shape: tuple[int, ...]) -> np.ndarray | None:
    try:
        array = np.array(values, float).reshape(len(values), *shape)
    except (TypeError, ValueError, OverflowError):
        return None
    return array if (np.abs(array) < _LARGEST).all() else None
