"""A model's poses as COCO labels, to correct in a labelling tool or to train on."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Mapping
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from smsnet.core.geometry import HALF_PIXEL, Size
from smsnet.core.poses import KEYPOINT_THRESHOLD, Poses
from smsnet.core.skeleton import Skeleton
from smsnet.datasets.coco import LABELS_VERSION
from smsnet.datasets.records import AREA_OF_BOX, VISIBLE

CATEGORY = "person"


class PhotoLabels(NamedTuple):
    """`digest` is of the photo's file, and `people` are COCO annotations without their ids, as compact JSON."""

    digest: str
    height: int
    width: int
    people: list[str]


def photo_labels(digest: str, size: Size, poses: Poses) -> PhotoLabels:
    return PhotoLabels(digest, *size, [_compact(_annotation(person, size)) for person in poses])


def write_labels(
    path: Path, photos: Mapping[Path, PhotoLabels], skeleton: Skeleton, model: str, place: Path, **more: Any
) -> None:
    """`place` is the folder that the file will be in, and `more` goes into its info.

    Photos are named from the folder that holds them all, as CVAT names them when that folder is uploaded.
    """
    files = [os.path.abspath(photo) for photo in photos]  # noqa: PTH100 (a link keeps its own name)
    folder = os.path.commonpath({os.path.dirname(file) for file in files})  # noqa: PTH120 (pathlib is slow in bulk)
    images, annotations = list[str](), list[str]()
    for number, (photo, file) in enumerate(zip(photos.values(), files, strict=True), 1):
        name = file[len(folder) :].replace(os.sep, "/").lstrip("/")
        image = {"id": number, "file_name": name, "width": photo.width, "height": photo.height, "sha1": photo.digest}
        images.append(json.dumps(image))
        for person in photo.people:
            annotations.append(f'{{"id":{len(annotations) + 1},"image_id":{number},{person[1:]}')
    sections = {"categories": [json.dumps(_category(skeleton))], "images": images, "annotations": annotations}
    body = (",\n".join(f'"{key}": [\n' + ",\n".join(rows) + "\n]" for key, rows in sections.items()) + "}\n").encode()
    ours = {
        "format_version": LABELS_VERSION,
        "model_labelled": True,
        "photos": _way_to(Path(folder).resolve(), place.resolve()),
        **more,
        "sha256_of_other_lines": hashlib.sha256(body).hexdigest(),
    }
    info = {"description": f"Model-labelled by smsnet ({model}). No person has checked these labels.", "smsnet": ours}
    path.write_bytes(f'{{"info": {json.dumps(info)}, "licenses": [],\n'.encode() + body)


def is_as_written(path: Path) -> bool:
    """Whether a file proves by its own checksum that nobody has corrected it, wherever it has been moved."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        first_line = file.readline(1 << 16)
        return hashlib.file_digest(file, "sha256").hexdigest().encode() in first_line


def read_labels(path: Path) -> tuple[str | None, list[PhotoLabels]]:
    """The `settings` and the photos of a file that `is_as_written`."""
    document, people = json.loads(path.read_bytes()), defaultdict(list)
    for annotation in document["annotations"]:
        del annotation["id"]
        people[annotation.pop("image_id")].append(_compact(annotation))
    photos = [PhotoLabels(i.get("sha1", ""), i["height"], i["width"], people[i["id"]]) for i in document["images"]]
    return document["info"]["smsnet"].get("settings"), photos


def cvat_labels(skeleton: Skeleton, photos: Mapping[Path, PhotoLabels]) -> list[dict[str, Any]]:
    """What a CVAT task's Raw label editor needs before it imports skeletons. The template is the clearest pose."""
    people = (json.loads(person) for photo in photos.values() for person in photo.people)
    clearest: dict[str, Any] = max(
        people, key=lambda person: (person["num_keypoints"], min(person["keypoint_scores"])), default={}
    )
    joints = np.reshape(clearest.get("keypoints", np.zeros(3 * len(skeleton))), (-1, 3)).astype(float)
    points, unplaced = joints[:, :2], joints[:, 2] == 0
    # Joints that nobody showed go in a row below the box.
    x, y, width, height = clearest.get("bbox", (0, 0, 100, 0))
    points[unplaced] = np.linspace((x, y + 1.1 * height), (x + width, y + 1.1 * height), unplaced.sum())
    points = 50 + 90 * (points - (points.min(0) + points.max(0)) / 2) / max(np.ptp(points, axis=0).max(), 1)
    bones = (
        '<line x1="{:.1f}" y1="{:.1f}" x2="{:.1f}" y2="{:.1f}" '.format(*points[a], *points[b])
        + f'data-type="edge" data-node-from="{a + 1}" data-node-to="{b + 1}"></line>'
        for a, b in skeleton.edges
    )
    circles = (
        f'<circle r="0.75" cx="{x:.1f}" cy="{y:.1f}" data-type="element node" data-element-id="{number}" '
        f'data-node-id="{number}" data-label-name="{escape(name)}"></circle>'
        for number, (name, (x, y)) in enumerate(zip(skeleton.names, points, strict=True), 1)
    )
    sublabels = [{"name": name, "type": "points", "attributes": []} for name in skeleton.names]
    svg = "".join([*bones, *circles])
    return [{"name": CATEGORY, "type": "skeleton", "attributes": [], "sublabels": sublabels, "svg": svg}]


def _compact(record: dict[str, Any]) -> str:
    return json.dumps(record, separators=(",", ":"))


def _category(skeleton: Skeleton) -> dict[str, Any]:
    return {
        "id": 1,
        "name": CATEGORY,
        # CVAT would take a supercategory for a parent label.
        "supercategory": "",
        "keypoints": skeleton.names,
        "skeleton": [(a + 1, b + 1) for a, b in skeleton.edges],
        "flip_idx": skeleton.mirror,
        "sigmas": skeleton.sigmas,
    }


def _annotation(person: Poses, size: Size) -> dict[str, Any]:
    """Joints that are unsure or off the photo are left unlabelled."""
    points, scores = person.keypoints[0].astype(float), person.scores[0].astype(float)
    placed = (scores >= KEYPOINT_THRESHOLD) & (
        (points >= -HALF_PIXEL) & (points <= np.subtract(size[::-1], HALF_PIXEL))
    ).all(1)
    joints = [
        (x, y, VISIBLE) if is_placed else (0, 0, 0)
        for (x, y), is_placed in zip(points.clip(0).round(2).tolist(), placed, strict=True)
    ]
    x1, y1, x2, y2 = person.boxes[0].tolist()
    return {
        "category_id": 1,
        "bbox": [round(value, 2) for value in (x1, y1, x2 - x1, y2 - y1)],
        "area": round(AREA_OF_BOX * (x2 - x1) * (y2 - y1), 2),
        "iscrowd": 0,
        # CVAT's importer requires the field.
        "segmentation": [],
        "num_keypoints": int(placed.sum()),
        "keypoints": [value for joint in joints for value in joint],
        "keypoint_scores": scores.round(4).tolist(),
        "score": round(float(person.confidence[0]), 4),
    }


def _way_to(folder: Path, start: Path) -> str:
    """Relative, so that the two can be moved together, unless they are on different drives."""
    return (Path(os.path.relpath(folder, start)) if folder.drive == start.drive else folder).as_posix()
