"""COCO keypoint results."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from smsnet.core.poses import Poses
from smsnet.core.skeleton import Skeleton
from smsnet.formats.growing import GrowingList
from smsnet.formats.results import Result, Subject, joint_triples, poses_from_triples, skeleton_of_size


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
    """Beside COCO's fields, a photo's rows have its `file_name`, and a frame's have its `time` and a `track_id`."""

    def __init__(self, path: Path, subject: Subject) -> None:
        self._rows, self._image_ids = GrowingList(path), image_ids(subject.sources)

    def write(self, result: Result) -> None:
        if result.index is None:
            rows = coco_rows(result.poses, self._image_ids[str(result.source)])
            self._rows.extend([row | {"file_name": result.source} for row in rows])
        else:
            people = zip(coco_rows(result.poses, result.index), result.poses.ids.tolist(), strict=True)
            time = round(result.time or 0, 6)
            self._rows.extend([row | {"time": time, "track_id": identity} for row, identity in people])


def read_coco_rows(rows: list[Any], skeleton: Skeleton | None) -> Iterator[Result]:
    by_image = defaultdict(list)
    for row in rows:
        by_image[row["image_id"]].append(row)
    for image_id, people in by_image.items():
        poses = poses_from_triples(
            [person["keypoints"] for person in people],
            skeleton_of_size(len(people[0]["keypoints"]) // 3, skeleton),
            [person["score"] for person in people],
            [person.get("track_id", place) for place, person in enumerate(people, 1)],
        )
        yield Result(people[0].get("file_name"), poses, image_id, people[0].get("time"))
