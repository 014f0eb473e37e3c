"""The one kind of record that every reader of labels gives."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from smsnet.core.errors import InputError
from smsnet.core.geometry import Size
from smsnet.core.skeleton import Skeleton
from smsnet.media.photos import read_photo

NOT_IN_SET, UNLABELLED, HIDDEN, VISIBLE = -1, 0, 1, 2
"""A joint's visibility. The last three are COCO's; the first marks a joint that the data set does not have at all."""

AREA_OF_BOX = 0.53
"""The share of their box that a person covers, for OKS where labels give no area."""


@dataclass(frozen=True, eq=False, slots=True)
class LabelledPhoto:
    """A photo and its N people, who may be none. Positions are pixels of the picture that `read` gives.

    Attributes:
        id: the label file's own name for the photo.
        size: height and width, where known.
        boxes: (N, 4) x1, y1, x2, y2.
        keypoints: (N, K, 2), with (0, 0) the centre of the top-left pixel; zeros where there is no label.
        visibility: (N, K); a joint has a place if this is above 0. A person with only a box has none.
        areas: (N,) what OKS divides by.
        crowd: (N,) whether the box holds a crowd, in which nobody counts as found or missed.
        scores: (N, K) in 0..1, the labelling model's trust in each joint; None where people made the labels.
        head_sizes: (N,) what PCKh divides by; None outside MPII's validation set.
        weights: (N, K) factors on each joint's loss in training; None for ones.
        stated_boxes: (N, 4) the boxes before any were widened; None in a set where none was.
    """

    path: Path
    id: int | str
    size: Size | None
    boxes: np.ndarray
    keypoints: np.ndarray
    visibility: np.ndarray
    areas: np.ndarray
    crowd: np.ndarray
    scores: np.ndarray | None = None
    head_sizes: np.ndarray | None = None
    weights: np.ndarray | None = None
    stated_boxes: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.boxes)

    @property
    def posed(self) -> np.ndarray:
        """(N,) whether each person is one to train or score a pose on: not a crowd, and with a labelled joint."""
        return ~self.crowd & (self.visibility > UNLABELLED).any(1)

    def read(self) -> np.ndarray:
        """The upright RGB picture, at the size that it was labelled at."""
        rgb = read_photo(self.path)
        found = (rgb.shape[0], rgb.shape[1])
        if self.size in (None, found):
            return rgb
        assert self.size is not None
        check_same_shape(self.path, found, self.size)
        shrinks = self.size[0] < found[0]
        return cv2.resize(rgb, self.size[::-1], interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def same_shape(first: Size, second: Size) -> bool:
    """Whether one size is the other scaled, give or take rounding."""
    return abs(first[0] * second[1] - first[1] * second[0]) <= max(*first, *second) + 0.005 * first[0] * second[1]


def check_same_shape(path: Path, found: Size, labelled: Size) -> None:
    if not same_shape(found, labelled):
        raise InputError(
            f"{path} is {found[1]}x{found[0]}, but its labels were made at {labelled[1]}x{labelled[0]}, so it was "
            "cropped, turned or stretched since. Use the photo that was labelled."
        )


@dataclass(frozen=True, eq=False)
class Dataset:
    """Labelled photos of one skeleton.

    Attributes:
        skeleton: None if the labels are only boxes, and then K is 0.
        source: the label file or folder, for messages.
        format: "coco", "mpii", "yolo", "deeplabcut" or "sleap". MPII leaves people unboxed, so it teaches no detector.
        category_id: the category that COCO results must name.
        missing: photos that the labels name but that were not found. They are not among `photos`.
        notes: what the reader repaired or left out, missing photos included, as lines to show the user.
        portion: which photos are scored, where they are not a validation split: a line to give with the figures.
    """

    skeleton: Skeleton | None
    photos: tuple[LabelledPhoto, ...]
    source: Path
    format: str = "coco"
    model_labelled: bool = False
    category_id: int = 1
    missing: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    portion: str = ""

    def __len__(self) -> int:
        return len(self.photos)

    @property
    def people(self) -> int:
        """How many people have joints."""
        return sum(int(photo.posed.sum()) for photo in self.photos)

    def require_skeleton(self) -> Skeleton:
        if self.skeleton is None:
            raise InputError(f"{self.source} has boxes but no joints. Export the labels again with their keypoints.")
        return self.skeleton

    def with_photos(self, photos: Iterable[LabelledPhoto]) -> "Dataset":
        return replace(self, photos=tuple(photos))

    def with_note(self, note: str) -> "Dataset":
        return replace(self, notes=(*self.notes, note))

    def remapped(self, skeleton: Skeleton) -> "Dataset":
        """The same labels in another skeleton's order, matched by name. Joints that this set lacks are NOT_IN_SET."""
        own = self.require_skeleton()
        if own.names == skeleton.names:
            return replace(self, skeleton=skeleton)
        matches = match_joints(skeleton, own)
        here, there = list(matches.values()), list(matches)

        def reordered(values: np.ndarray, fill: Any) -> np.ndarray:
            result = np.full((len(values), len(skeleton), *values.shape[2:]), fill, values.dtype)
            result[:, there] = values[:, here]
            return result

        photos = (
            replace(
                photo,
                keypoints=reordered(photo.keypoints, 0),
                visibility=reordered(photo.visibility, NOT_IN_SET),
                scores=None if photo.scores is None else reordered(photo.scores, 0),
                weights=None if photo.weights is None else reordered(photo.weights, 0),
            )
            for photo in self.photos
        )
        return replace(self, skeleton=skeleton, photos=tuple(photos))

    def hold_out(self, fraction: float = 0.1, most: int = 2000) -> "Splits":
        """Set aside a share of the labelled photos for validation: the same ones on any machine, in any order."""
        labelled = [photo for photo in self.photos if photo.posed.any()] or [p for p in self.photos if len(p)]
        scenes = sorted(set(map(_scene, labelled)), key=lambda scene: hashlib.sha256(scene.encode()).digest())
        if len(scenes) < 2:
            raise InputError(f"{self.source} has {len(scenes)} labelled photos, too few to hold some out. Label more.")
        held = set(scenes[: max(1, min(round(len(scenes) * fraction), most, len(scenes) - 1))])
        validation = self.with_photos(photo for photo in self.photos if _scene(photo) in held)
        train = self.with_photos(photo for photo in self.photos if _scene(photo) not in held)
        return Splits(train, replace(validation, missing=(), notes=()))


@dataclass(frozen=True)
class Splits:
    """A data set's parts, which share one skeleton. Labels that come in one piece are `train`."""

    train: Dataset
    validation: Dataset | None = None


def match_joints(wanted: Skeleton, offered: Skeleton) -> dict[int, int]:
    """For each wanted joint that is also offered, in any usual spelling: its index in each."""
    return {i: j for i, name in enumerate(wanted.names) if (j := offered.get(name)) is not None}


def _scene(photo: LabelledPhoto) -> str:
    """Roboflow's augmented copies of a photo, NAME.rf.HASH.jpg, must stay on one side of a split."""
    return ascii(photo.path.name.split(".rf.")[0])
