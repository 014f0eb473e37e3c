"""COCO keypoints JSON: COCO's own files, and the exports of CVAT, Roboflow and Label Studio."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from smsnet.core.errors import InputError
from smsnet.core.skeleton import Skeleton
from smsnet.datasets import label_studio
from smsnet.datasets.assembly import People, PhotoEntry, assemble
from smsnet.datasets.photo_files import PhotoSearch
from smsnet.datasets.photo_sizes import reconcile_sizes
from smsnet.datasets.reading import RecordName, counted, identifier, listed, numbers, records_in, refuse, shortened
from smsnet.datasets.records import Dataset
from smsnet.datasets.skeletons import PERSON_NAMES, guessed_names, named_skeleton
from smsnet.datasets.whole_body import FACE, extended_skeleton, read_extended

Record = dict[str, Any]
LABELS_VERSION = 1
"""The version of what `smsnet label` adds to COCO's format: info.smsnet, and each annotation's keypoint_scores."""


def read_coco(path: Path, document: Record, search: PhotoSearch) -> Dataset:
    images = records_in(document.get("images"), f'{path}: "images"')
    annotations = records_in(document.get("annotations") or [], f'{path}: "annotations"')
    listing = document.get("categories") or []
    # CMU's foot files hold their one category without a list around it.
    categories = records_in([listing] if isinstance(listing, dict) else listing, f'{path}: "categories"')
    info = document["info"] if isinstance(document.get("info"), dict) else {}
    ours = _our_info(path, info)
    if isinstance(ours.get("photos"), str) and not search.is_given:
        search = replace(search, folders=(path.resolve().parent / ours["photos"], *search.folders))
    from_label_studio = info.get("contributor") == "Label Studio" or label_studio.has_loose_points(annotations)
    if from_label_studio:
        categories, annotations = label_studio.grouped(path, categories, annotations)

    notes = [f"{path} is from a run of smsnet label that did not finish."] if ours.get("partial") else []
    category, annotations = _chosen_category(path, categories, annotations, notes)
    name = partial(_annotation_name, path, annotations)
    skeleton, joints, unknown = _joints(path, category, annotations, name, notes)
    entries = _photo_entries(path, images, search)
    people = replace(_people(annotations, entries, joints, name), unknown=unknown)
    notes += reconcile_sizes(path, entries, people, labelled_upright=from_label_studio)
    dataset = assemble(path, "coco", skeleton, entries, people, notes, search.required)
    kind = identifier(category.get("id"))
    model_labelled = dataset.model_labelled or bool(ours.get("model_labelled"))
    return replace(dataset, model_labelled=model_labelled, category_id=kind if isinstance(kind, int) else 1)


def _our_info(path: Path, info: Record) -> Record:
    ours = info.get("smsnet")
    if not isinstance(ours, dict):
        return {}
    if ours.get("format_version") not in range(LABELS_VERSION + 1):
        raise InputError(
            f"{path}: its format is version {shortened(ours.get('format_version'))}, and this smsnet reads up to "
            f"{LABELS_VERSION}. Upgrade smsnet."
        )
    return ours


def _chosen_category(
    path: Path, categories: list[Record], annotations: list[Record], notes: list[str]
) -> tuple[Record, list[Record]]:
    """The category that has keypoints (or else people's boxes), and its annotations."""
    by_id = {identifier(category.get("id")): category for category in categories}
    kinds = [identifier(annotation.get("category_id", next(iter(by_id), 1))) for annotation in annotations]
    by_id = by_id or {kind: {"id": kind, "name": "person"} for kind in kinds}
    refuse(
        [kind not in by_id for kind in kinds],
        lambda row: _annotation_name(path, annotations, row),
        lambda row: f"its category_id is {kinds[row]}, but the file's categories are {listed(list(by_id), 10)}.",
    )
    chosen = {kind for kind, annotation in zip(kinds, annotations, strict=True) if annotation.get("keypoints")}
    if not chosen:
        used = set(kinds) or set(by_id)
        named = {kind for kind in used if str(by_id[kind].get("name")).strip().lower() in PERSON_NAMES}
        chosen = {kind for kind in used if by_id[kind].get("keypoints")} or named or used
        if len(chosen) > 1 and annotations and not named:
            found = listed([category.get("name") for category in categories], 5)
            raise InputError(f'{path} has no keypoints, and no category called "person" among {found}.')
    kept = [category for kind, category in by_id.items() if kind in chosen] or [{}]
    names = listed([category.get("name") for category in kept], 5)
    if any(category.get("keypoints") != kept[0].get("keypoints") for category in kept):
        raise InputError(
            f"{path}: the categories {names} have different joints, but a model has one skeleton. "
            "Export one of them at a time."
        )
    if len(kept) > 1:
        notes.append(f"{path}: the categories {names} have the same joints, and are treated as one.")
    wanted = [annotation for kind, annotation in zip(kinds, annotations, strict=True) if kind in chosen]
    if len(wanted) < len(annotations):
        notes.append(f"{path}: {counted(len(annotations) - len(wanted), 'annotation')} not of {names} left out.")
    return kept[0], wanted


def _joints(
    path: Path, category: Record, annotations: list[Record], name: RecordName, notes: list[str]
) -> tuple[Skeleton | None, np.ndarray, np.ndarray | None]:
    """The skeleton, and the `joints` and `unknown` of its people."""
    if extended := read_extended(path, category, annotations, name, notes):
        names, joints, unknown = extended
        is_named = names == tuple(category.get("keypoints") or ()) and len(names) < len(FACE)
        return _skeleton(path, category, annotations, notes) if is_named else extended_skeleton(names), joints, unknown
    skeleton = _skeleton(path, category, annotations, notes)
    count = len(skeleton or ())
    rows = [annotation.get("keypoints") or [0] * 3 * count for annotation in annotations]
    for row, values in enumerate(rows):
        if values and isinstance(values, list) and len(values) != 3 * count and not isinstance(values[0], list):
            found = f"{len(values)} numbers" if len(values) % 3 else counted(len(values) // 3, "keypoint")
            raise InputError(
                f'{name(row)}: {found}, but the category "{category.get("name")}" names {count} joints, each with '
                "x, y and visibility. Export again with all joints."
            )
    return skeleton, numbers(rows, (count, 3), "keypoints", name), None


def _skeleton(path: Path, category: Record, annotations: list[Record], notes: list[str]) -> Skeleton | None:
    names = category.get("keypoints")
    if not names:
        values = next((annotation["keypoints"] for annotation in annotations if annotation.get("keypoints")), None)
        if values is None:
            return None
        count = max(len(values) // 3, 1) if isinstance(values, list) else 1
        names, note = guessed_names(path, count, str(category.get("name")))
        notes.append(note)
    return named_skeleton(path, names, category.get("skeleton"), category.get("flip_idx"), category.get("sigmas"))


def _photo_entries(path: Path, images: list[Record], search: PhotoSearch) -> list[PhotoEntry]:
    def name(row: int) -> str:
        return f"{path}, image {images[row].get('id', f'number {row + 1}')}"

    names: list[Any] = [image.get("file_name") or image.get("coco_url") for image in images]
    ids = [identifier(image.get("id")) for image in images]
    last_rows = {id_: row for row, id_ in enumerate(ids)}
    refuse([not isinstance(file, str) for file in names], name, lambda _: "it needs a file_name, as text.")
    refuse([image.get("id") is None for image in images], name, lambda _: "it has no id.")
    refuse(
        [last_rows[id_] != row for row, id_ in enumerate(ids)],
        name,
        lambda row: f"{names[row]} and {names[last_rows[ids[row]]]} share this id. Give each photo its own.",
    )
    stated = [(image.get("height") or 0, image.get("width") or 0) for image in images]
    sizes = numbers(stated, (2,), "its height and width", name)
    refuse(~((sizes >= 0) & (sizes < 1e5)).all(1), name, lambda row: f"{stated[row]} is no photo's height and width.")
    paths = search.find(names)
    return [
        PhotoEntry(file, id_, found, (height, width) if height and width else None)
        for file, id_, found, (height, width) in zip(names, ids, paths, sizes.astype(int).tolist(), strict=True)
    ]


def _people(annotations: list[Record], entries: list[PhotoEntry], joints: np.ndarray, name: RecordName) -> People:
    def column(field: str, default: Any, *shape: int) -> np.ndarray:
        return numbers([annotation.get(field) or default for annotation in annotations], shape, field, name)

    rows = {entry.id: row for row, entry in enumerate(entries)}
    photo = np.array([rows.get(identifier(annotation.get("image_id")), -1) for annotation in annotations], int)
    refuse(
        photo < 0,
        name,
        lambda row: f"its image_id is {shortened(annotations[row].get('image_id'))}, which no image in the file has.",
    )
    boxes = column("bbox", [0] * 4, 4)
    boxes[:, 2:] += boxes[:, :2]
    scores = None
    if any("keypoint_scores" in annotation for annotation in annotations):
        scores = column("keypoint_scores", [1] * joints.shape[1], joints.shape[1]).astype(np.float32)
        refuse(~((scores >= 0) & (scores <= 1)).all(1), name, lambda _: "its keypoint_scores must be from 0 to 1.")
    weights = None
    if any("keypoint_weights" in annotation for annotation in annotations):
        weights = column("keypoint_weights", [1] * joints.shape[1], joints.shape[1]).astype(np.float32)
        refuse(~((weights >= 0) & (weights <= 100)).all(1), name, lambda _: "its keypoint_weights must be 0 to 100.")
    return People(photo, boxes, joints, name, column("area", 0), column("iscrowd", 0) > 0, scores, weights=weights)


def _annotation_name(path: Path, annotations: list[Record], row: int) -> str:
    return f"{path}, annotation {annotations[row].get('id', f'number {row + 1}')}"
