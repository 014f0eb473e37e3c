"""Labels of feet alone, for people whose bodies are in COCO's own labels."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from smsnet.core.geometry import box_iou
from smsnet.core.skeleton import COCO
from smsnet.datasets.coco import read_coco
from smsnet.datasets.photo_files import PhotoSearch
from smsnet.datasets.reading import identifier, read_json, records_in
from smsnet.datasets.records import NOT_IN_SET, Dataset, LabelledPhoto
from smsnet.datasets.whole_body import FEET, extended_skeleton

SAME_BOX = 0.9
"""IoU. Both files copy one box, and differ only by rounding."""
_BODY_FILES = ("person_keypoints_val2017.json", "annotations/person_keypoints_val2017.json", "annotations.json")


def is_foot_list(document: Any) -> bool:
    return isinstance(document, list) and bool(document) and isinstance(document[0], dict) and "feet" in document[0]


def foot_list_as_coco(path: Path, document: Any) -> dict[str, Any]:
    """A list of image_id, bbox and feet. Photos are named by their id, as COCO's are."""
    rows = records_in(document, str(path))
    ids = dict.fromkeys(identifier(row.get("image_id")) for row in rows)
    return {
        "images": [{"id": id_, "file_name": f"{id_:0>12}.jpg"} for id_ in ids],
        "annotations": [
            {"image_id": row.get("image_id"), "bbox": row.get("bbox"), "keypoints": row.get("feet")} for row in rows
        ],
        "categories": [{"id": 1, "name": "person", "keypoints": list(FEET)}],
    }


def with_bodies(dataset: Dataset) -> Dataset:
    """Feet alone gain the other joints of the same people, if COCO's labels lie with them or with their photos."""
    if dataset.skeleton is None or dataset.skeleton.names != FEET or not dataset.photos:
        return dataset
    folders = [dataset.source.absolute().parent, *dataset.photos[0].path.absolute().parents[:3]]
    for path in dict.fromkeys(folder / name for folder in folders for name in _BODY_FILES):
        if path == dataset.source.absolute() or not path.is_file():
            continue
        document = read_json(path)
        if not isinstance(document, dict) or "images" not in document:
            continue
        bodies = read_coco(path, document, PhotoSearch(path, (), True, required=False))
        by_id = {photo.id: photo for photo in bodies.photos}
        if bodies.skeleton == COCO and any(photo.id in by_id for photo in dataset.photos):
            whole = dataset.remapped(extended_skeleton((*COCO.names, *FEET)))
            photos = (_joined(photo, by_id[photo.id]) if photo.id in by_id else photo for photo in whole.photos)
            return whole.with_photos(photos).with_note(f"{dataset.source}: the other joints are those of {path}.")
    return dataset


def _joined(feet: LabelledPhoto, bodies: LabelledPhoto) -> LabelledPhoto:
    """People with no foot labels stay as bare boxes, so that finding them is no error."""
    same = box_iou(feet.boxes, bodies.boxes) >= SAME_BOX
    keypoints, visibility, areas = feet.keypoints.copy(), feet.visibility.copy(), feet.areas.copy()
    for person, body in zip(*np.nonzero(same), strict=True):
        keypoints[person, : len(COCO)], visibility[person, : len(COCO)] = (
            bodies.keypoints[body],
            bodies.visibility[body],
        )
        areas[person] = bodies.areas[body]
    others = ~same.any(0)
    more = ((0, others.sum()), (0, 0))
    return replace(
        feet,
        boxes=np.vstack([feet.boxes, bodies.boxes[others]]),
        keypoints=np.pad(keypoints, (*more, (0, 0))),
        visibility=np.pad(visibility, more, constant_values=NOT_IN_SET),
        areas=np.append(areas, bodies.areas[others]),
        crowd=np.append(feet.crowd, bodies.crowd[others]),
        scores=None,
        weights=None,
        stated_boxes=None,
    )
