"""Writing a model's poses as COCO labels, to correct in a labelling tool or to train on."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from smsnet.core.errors import InputError
from smsnet.core.geometry import HALF_PIXEL, Size
from smsnet.core.poses import KEYPOINT_THRESHOLD, Poses
from smsnet.core.skeleton import Skeleton
from smsnet.datasets.coco import LABELS_VERSION
from smsnet.datasets.records import AREA_OF_BOX, VISIBLE
from smsnet.formats.files import atomic_path

CATEGORY = "person"


@dataclass(frozen=True, slots=True)
class PosedPhoto:
    path: Path
    size: Size
    poses: Poses


def check_replaceable(path: Path) -> None:
    """Only a file of model-made labels that nobody has touched since may be written over."""
    if not path.exists() or not path.stat().st_size:
        return
    with path.open("rb") as file:
        first_line = file.readline(1 << 16)
        if hashlib.file_digest(file, "sha256").hexdigest().encode() not in first_line:
            raise InputError(
                f"{path} exists, and is not just as smsnet label wrote it, so it may hold your corrections. "
                "Choose another name, or delete it first."
            )


def write_labels(path: Path, photos: Sequence[PosedPhoto], skeleton: Skeleton, model: str) -> None:
    """Photos are named from the folder that holds them all, as CVAT names them when that folder is uploaded."""
    files = [Path(os.path.abspath(photo.path)) for photo in photos]  # noqa: PTH100 (a link keeps its own name)
    folder = Path(os.path.commonpath([file.parent for file in files]))
    images, annotations = list[str](), list[str]()
    for number, (photo, file) in enumerate(zip(photos, files, strict=True), 1):
        name, (height, width) = file.relative_to(folder).as_posix(), photo.size
        images.append(json.dumps({"id": number, "file_name": name, "width": width, "height": height}))
        for person in photo.poses:
            record = {"id": len(annotations) + 1, "image_id": number, **_annotation(person, photo.size)}
            annotations.append(json.dumps(record, separators=(",", ":")))
    sections = {"categories": [json.dumps(_category(skeleton))], "images": images, "annotations": annotations}
    body = (",\n".join(f'"{key}": [\n' + ",\n".join(rows) + "\n]" for key, rows in sections.items()) + "}\n").encode()
    ours = {
        "format_version": LABELS_VERSION,
        "model_labelled": True,
        "photos": _way_to(folder.resolve(), path.resolve().parent),
        "sha256_of_other_lines": hashlib.sha256(body).hexdigest(),
    }
    info = {"description": f"Model-labelled by smsnet ({model}). No person has checked these labels.", "smsnet": ours}
    check_replaceable(path)
    with atomic_path(path) as temporary:
        temporary.write_bytes(f'{{"info": {json.dumps(info)}, "licenses": [],\n'.encode() + body)


def cvat_labels(skeleton: Skeleton, photos: Sequence[PosedPhoto]) -> list[dict[str, Any]]:
    """What a CVAT task's Raw label editor needs before it imports skeletons. The template is the clearest pose."""
    people = (person for photo in photos for person in photo.poses)
    clearest = max(people, key=lambda person: float(person.scores.min()), default=None)
    turns = np.linspace(0, 2 * np.pi, len(skeleton), endpoint=False)
    points = np.column_stack([np.cos(turns), np.sin(turns)]) if clearest is None else clearest.keypoints[0]
    points = 50 + 90 * (points - (points.min(0) + points.max(0)) / 2) / max(np.ptp(points, axis=0).max(), 1)
    bones = (
        '<line x1="{:.1f}" y1="{:.1f}" x2="{:.1f}" y2="{:.1f}" '.format(*points[a], *points[b])
        + f'data-type="edge" data-node-from="{a + 1}" data-node-to="{b + 1}"></line>'
        for a, b in skeleton.edges
    )
    joints = (
        f'<circle r="0.75" cx="{x:.1f}" cy="{y:.1f}" data-type="element node" data-element-id="{number}" '
        f'data-node-id="{number}" data-label-name="{escape(name)}"></circle>'
        for number, (name, (x, y)) in enumerate(zip(skeleton.names, points, strict=True), 1)
    )
    sublabels = [{"name": name, "type": "points", "attributes": []} for name in skeleton.names]
    svg = "".join([*bones, *joints])
    return [{"name": CATEGORY, "type": "skeleton", "attributes": [], "sublabels": sublabels, "svg": svg}]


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
