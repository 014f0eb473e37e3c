"""Label Studio's exports, in which points are records apart from their person's box."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from smsnet.core.errors import InputError
from smsnet.core.geometry import box_iou
from smsnet.datasets.reading import identifier, listed, numbers
from smsnet.datasets.skeletons import PERSON_NAMES

Record = dict[str, Any]
BOX_TOLERANCE = 0.1
"""How far outside a box its person's joints may be, as a share of its longer side."""

_CURE = "Put each person's points under their box in Label Studio's Regions panel, and export as JSON, not COCO."


def has_loose_points(annotations: list[Record]) -> bool:
    """Whether some boxes come without joints, and no joints with a box that was drawn for them."""
    kinds = {identifier(box.get("category_id")) for box in annotations if _is_box(box) and "keypoints" not in box}
    return bool(kinds) and not any(
        record.get("bbox") and (record.get("area") or identifier(record.get("category_id")) in kinds)
        for record in annotations
        if record.get("keypoints")
    )


def grouped(path: Path, categories: list[Record], annotations: list[Record]) -> tuple[list[Record], list[Record]]:
    """COCO categories and annotations in which each person's box and points are one record."""
    categories, points = _as_skeletons(categories, [record for record in annotations if record.get("keypoints")])
    if not points:
        return categories, annotations
    persons = {identifier(c.get("id")) for c in categories if str(c.get("name")).strip().lower() in PERSON_NAMES}
    boxes = [record for record in annotations if _is_box(record)]
    boxes = [box for box in boxes if identifier(box.get("category_id")) in persons] or boxes
    people = [box | {"category_id": points[0].get("category_id")} for box in boxes]
    return categories, _with_points(path, people, points)


def _with_points(path: Path, people: list[Record], points: list[Record]) -> list[Record]:
    by_photo = defaultdict(list)
    for person in people:
        by_photo[identifier(person.get("image_id"))].append(person)
    for record in points:
        if candidates := by_photo[identifier(record.get("image_id"))]:
            _give_to_owner(path, record, candidates)
        else:
            # Without a drawn box, the record's own touches the outermost joints; a roomier one is rebuilt.
            people.append(record if record.get("area") else record | {"bbox": None})
    return people


def _is_box(annotation: Record) -> bool:
    return bool(annotation.get("bbox")) and not annotation.get("keypoints")


def _as_skeletons(categories: list[Record], points: list[Record]) -> tuple[list[Record], list[Record]]:
    """Where each point is a record whose category is its joint: the same points as partly labelled skeletons."""
    used = {identifier(record.get("category_id")) for record in points}
    joints = [category for category in categories if identifier(category.get("id")) in used]
    single = all(isinstance(record["keypoints"], list) and len(record["keypoints"]) == 3 for record in points)
    if not single or len(joints) < max(len(used), 2):
        return categories, points
    kinds = [identifier(category.get("id")) for category in joints]
    whole = {"id": joints[0].get("id"), "name": "skeleton", "keypoints": [joint.get("name") for joint in joints]}

    def spread(record: Record) -> Record:
        own = identifier(record.get("category_id"))
        values = [value for kind in kinds for value in (record["keypoints"] if kind == own else (0, 0, 0))]
        return record | {"category_id": whole["id"], "keypoints": values}

    return [whole, *(category for category in categories if category not in joints)], list(map(spread, points))


def _give_to_owner(path: Path, record: Record, people: list[Record]) -> None:
    name = f"{path}, annotation {record.get('id')}"
    count = len(record["keypoints"]) // 3 if isinstance(record["keypoints"], list) else 1
    joints = numbers([record["keypoints"]], (count, 3), "keypoints", lambda _: name)[0]
    labelled = joints[:, 2] > 0
    if not labelled.any():
        return
    boxes = numbers([p["bbox"] for p in people], (4,), "bbox", lambda i: f"{path}, annotation {people[i].get('id')}")
    slack = BOX_TOLERANCE * boxes[:, 2:].max(1, keepdims=True)
    boxes[:, 2:] += boxes[:, :2]
    low, high = joints[labelled, :2].min(0), joints[labelled, :2].max(0)
    holds = ((boxes[:, :2] - slack <= low) & (high <= boxes[:, 2:] + slack)).all(1)
    fit = box_iou(np.hstack([low, high])[None], boxes)[0] * holds
    owners = np.flatnonzero(holds & (fit >= 0.75 * fit.max()))
    if len(owners) != 1:
        found = "no single box holds all its points" if not len(owners) else "its points fit several boxes"
        ids = listed([person.get("id") for person in people], 5)
        raise InputError(f"{name}: {found} (the photo's boxes are annotations {ids}). {_CURE}")
    owner = people[owners[0]]
    earlier = np.reshape(owner.get("keypoints") or np.zeros_like(joints), (-1, 3))
    if earlier.shape != joints.shape or (labelled & (earlier[:, 2] > 0)).any():
        raise InputError(f"{name}: the box around it, annotation {owner.get('id')}, has these joints already. {_CURE}")
    owner["keypoints"] = np.where(labelled[:, None], joints, earlier).ravel().tolist()


def is_task_list(document: Any) -> bool:
    return isinstance(document, list) and all(isinstance(task, dict) and "data" in task for task in document[:1])


def tasks_as_coco(path: Path, tasks: list[Record]) -> Record:
    """Label Studio's own JSON, which knows each point's box, as a COCO document. Skipped tasks are left out."""
    images, annotations, names = [], [], set[str]()
    for number, task in enumerate(tasks, 1):
        try:
            done = [labels for labels in task.get("annotations", []) if not labels.get("was_cancelled")]
            if not done:
                continue
            regions = [region for region in done[-1]["result"] if "original_width" in region]
            size = {side: regions[0][f"original_{side}"] for side in ("width", "height")} if regions else {}
            photo = task["data"].get("image") or next(iter(task["data"].values()))
            images.append({"id": task.get("id", number), "file_name": photo, **size})
            annotations += _task_annotations(regions, images[-1], names)
        except (KeyError, TypeError, AttributeError, IndexError, StopIteration) as error:
            raise InputError(f"{path}, task number {number}: not as Label Studio writes it ({error!r}).") from None
    order = sorted(names)
    for annotation in annotations:
        if points := annotation.pop("points"):
            annotation["keypoints"] = [value for name in order for value in points.get(name, (0, 0, 0))]
    boxed = [annotation for annotation in annotations if "bbox" in annotation]
    annotations = _with_points(path, boxed, [annotation for annotation in annotations if "bbox" not in annotation])
    kinds = dict.fromkeys(annotation["category_id"] for annotation in annotations)
    categories = [{"id": kind, "name": kind, "keypoints": order} for kind in kinds]
    return {"images": images, "annotations": annotations, "categories": categories}


def _task_annotations(regions: list[Record], image: Record, names: set[str]) -> list[Record]:
    """A record for each box, holding its children's points, and one for each point with no parent."""
    records: dict[str, Record] = {}
    for region in sorted(regions, key=lambda region: "keypointlabels" in region["value"]):
        value, across, down = region["value"], image["width"] / 100, image["height"] / 100
        record = {"id": f"{region['id']} of task {image['id']}", "image_id": image["id"], "points": {}}
        if value.get("rectanglelabels"):
            box = [value["x"] * across, value["y"] * down, value["width"] * across, value["height"] * down]
            records[region["id"]] = record | {"category_id": str(value["rectanglelabels"][0]), "bbox": box}
        elif value.get("keypointlabels"):
            joint = str(value["keypointlabels"][0])
            names.add(joint)
            has_boxes = any("bbox" in other for other in records.values())
            owner = records.get(region.get("parentID", "")) or records.setdefault(
                region["id"] if has_boxes else "", record | {"category_id": "person"}
            )
            if joint in owner["points"]:
                raise InputError(f"Region {record['id']}: a second {joint} for one person. {_CURE}")
            owner["points"][joint] = (value["x"] * across, value["y"] * down, 2)
    return list(records.values())
