"""From a reader's columns to a checked data set: the checks and repairs that hold for every format."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from smsnet.core.errors import InputError
from smsnet.core.geometry import Size, box_areas
from smsnet.core.poses import KEYPOINT_THRESHOLD
from smsnet.core.skeleton import Skeleton
from smsnet.datasets.reading import AbsentSplitError, RecordName, counted, listed, refuse
from smsnet.datasets.records import AREA_OF_BOX, HIDDEN, NOT_IN_SET, UNLABELLED, VISIBLE, Dataset, LabelledPhoto

BOX_AROUND_JOINTS = 1.2
SMALLEST_REBUILT_SIDE = 16
TIGHT_PIXELS = 1.5
"""Tools round the joints or the box, and some add a pixel."""
TIGHT_SHARE = 0.02
"""Fewer tight boxes than this were drawn so by chance."""


@dataclass(slots=True)
class PhotoEntry:
    """A photo as the labels describe it. `path` is None if it was not found."""

    name: str
    id: int | str
    path: Path | None
    size: Size | None = None


@dataclass
class People:
    """Everyone in a label file, as columns. Boxes and areas that were not given are NaN.

    Attributes:
        photo: (N,) indices of photo entries.
        joints: (N, K, 3) x, y and the visibility flag, or a model's score in its place.
        unknown: (N, K) joints that nobody tried to label on this person, and so may well be in view.
    """

    photo: np.ndarray
    boxes: np.ndarray
    joints: np.ndarray
    name: RecordName
    areas: np.ndarray | None = None
    crowd: np.ndarray | None = None
    scores: np.ndarray | None = None
    head_sizes: np.ndarray | None = None
    unknown: np.ndarray | None = None
    weights: np.ndarray | None = None


def assemble(
    source: Path,
    format: str,
    skeleton: Skeleton | None,
    entries: Sequence[PhotoEntry],
    people: People,
    notes: Sequence[str] = (),
    need_photos: bool = True,
) -> Dataset:
    notes = list(notes)
    unknown = np.zeros(people.joints.shape[:2], bool) if people.unknown is None else people.unknown
    people.joints[unknown] = 0
    visibility, scores = _visibility(people)
    visibility[unknown] = NOT_IN_SET
    labelled = visibility > UNLABELLED
    keypoints = np.where(labelled[..., None], people.joints[..., :2], 0)
    sizes = np.array([entry.size or (np.inf, np.inf) for entry in entries]).reshape(-1, 2)[people.photo, ::-1]
    _check_joints(keypoints, labelled, sizes, people.name)

    boxes, posed = people.boxes.copy(), labelled.any(1)
    refuse(
        (boxes[:, 2:] < boxes[:, :2]).any(1) | (np.abs(boxes) > 1e6).any(1),
        people.name,
        lambda _: "its box has a negative or endless width or height. Draw the box again.",
    )
    empty = ~(box_areas(boxes) > 0)
    areas = np.full(len(boxes), np.nan) if people.areas is None else people.areas
    if (tight := _only_extents(boxes, keypoints, labelled) & ~empty).any():
        # An area that is the extent's is no more the body's than the box is.
        areas = np.where(tight & (areas >= 0.9 * box_areas(boxes)), np.nan, areas)
        boxes[tight] = boxes_around(keypoints[tight], labelled[tight])
        notes.append(f"{source}: {counted(tight.sum(), 'box', 'boxes')} widened, being just the joints' extent.")
    if (rebuilt := empty & posed).any():
        boxes[rebuilt] = boxes_around(keypoints[rebuilt], labelled[rebuilt])
        notes.append(f"{source}: {counted(rebuilt.sum(), 'empty box', 'empty boxes')} rebuilt from the joints.")
    if (useless := empty & ~posed).any():
        notes.append(f"{source}: {counted(useless.sum(), 'record')} with neither a box nor a joint left out.")
    refuse(
        posed & ((boxes[:, 2:] <= 0) | (boxes[:, :2] >= sizes)).any(1),
        people.name,
        lambda row: f"its box lies outside the {_size_text(sizes[row])}photo. Correct or delete the record.",
    )
    areas = np.where((areas > 0) & np.isfinite(areas), areas, AREA_OF_BOX * box_areas(boxes))
    crowd = np.zeros(len(boxes), bool) if people.crowd is None else people.crowd

    order = np.flatnonzero(~useless)
    order = order[np.argsort(people.photo[order], kind="stable")]
    bounds = np.searchsorted(people.photo[order], np.arange(len(entries) + 1)).tolist()
    columns = [column[order] for column in (boxes, keypoints, visibility, areas, crowd)]
    stated = np.where(tight[:, None], people.boxes, boxes) if tight.any() else None
    optional = [None if each is None else each[order] for each in (scores, people.head_sizes, people.weights, stated)]
    photos = tuple(
        LabelledPhoto(
            entry.path or source / entry.name,
            entry.id,
            entry.size,
            *[column[start:end] for column in columns],
            *[None if column is None else column[start:end] for column in optional],
        )
        for entry, start, end in zip(entries, bounds, bounds[1:], strict=False)
        if entry.path or not need_photos
    )
    missing = tuple(dict.fromkeys(entry.name for entry in entries if entry.path is None and need_photos))
    if missing and not photos:
        finding = f"{source}: none of its {counted(len(missing), 'photo')} was found ({listed(missing)})"
        raise AbsentSplitError(finding, "Name their folder with --images.")
    if missing:
        lost = np.array([entry.path is None for entry in entries])[people.photo].sum()
        notes.append(
            f"{source}: {counted(len(missing), 'missing photo')} left out, "
            f"with {counted(lost, 'person', 'people')}: {listed(missing)}."
        )
    return Dataset(skeleton, photos, source, format, scores is not None, missing=missing, notes=tuple(notes))


def boxes_around(keypoints: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """(N, 4) boxes for people known only by their joints, of whom each has at least one."""
    low, high = extents(keypoints, labelled)
    sides = (high - low) * BOX_AROUND_JOINTS
    sides = np.maximum(sides, np.maximum(sides.max(1, keepdims=True) / 4, SMALLEST_REBUILT_SIDE))
    return np.hstack([low + high - sides, low + high + sides]) / 2


def extents(keypoints: np.ndarray, labelled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each person's least and greatest x and y; infinite for one with no joint."""
    known = labelled[..., None]
    return keypoints.min(1, initial=np.inf, where=known), keypoints.max(1, initial=-np.inf, where=known)


def _only_extents(boxes: np.ndarray, keypoints: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """The boxes that a tool computed from the joints, as CVAT does. They cut off the head, hands and feet."""
    tight = (np.abs(boxes - np.hstack(extents(keypoints, labelled))) <= TIGHT_PIXELS).all(1)
    return tight & (tight.sum() >= TIGHT_SHARE * labelled.any(1).sum())


def _visibility(people: People) -> tuple[np.ndarray, np.ndarray | None]:
    """The joints' flags, and their scores if a model made the labels."""
    flags = np.where(np.isnan(people.joints).all(2), UNLABELLED, people.joints[..., 2])
    known = (flags == UNLABELLED) | (flags == HIDDEN) | (flags == VISIBLE)
    if not known.all() and ((flags >= 0) & (flags <= 1)).all():
        placed = (flags >= KEYPOINT_THRESHOLD) & people.joints[..., :2].any(2)
        return np.where(placed, VISIBLE, UNLABELLED).astype(np.int8), flags.astype(np.float32)
    refuse(
        ~known.all(1),
        people.name,
        lambda row: (
            f"a joint's visibility is {flags[row][~known[row]][0]:g}, but must be 0 (not labelled), 1 (hidden) "
            "or 2 (visible)."
        ),
    )
    return flags.astype(np.int8), people.scores


def _check_joints(keypoints: np.ndarray, labelled: np.ndarray, sizes: np.ndarray, name: RecordName) -> None:
    reach = np.minimum(sizes, 1e6)[:, None]
    # Tools let a hidden joint be placed past the edge, so only what is far outside is a fault.
    stray = ~((keypoints >= -reach / 2) & (keypoints <= reach * 1.5)).all(2)
    refuse(
        stray.any(1),
        name,
        lambda row: (
            "a labelled joint is at ({:g}, {:g}), ".format(*keypoints[row][stray[row]][0])
            + f"which is nowhere near the {_size_text(sizes[row])}photo. Move it, or set its visibility to 0."
        ),
    )
    if labelled.sum() > 1 and 0 < np.abs(keypoints).max() <= 1:
        first = int(labelled.any(1).argmax())
        raise InputError(f"{name(first)}: the joints are all between 0 and 1, but must be in pixels.")


def _size_text(size: np.ndarray) -> str:
    return f"{size[0]:g}x{size[1]:g} " if np.isfinite(size).all() else ""
