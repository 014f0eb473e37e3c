"""Each labelled person beside their predicted pose, joint by joint: what PCK, OKS and the report are read from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smsnet.core.geometry import box_iou, box_sides, oks
from smsnet.core.poses import Poses
from smsnet.datasets import Dataset, LabelledPhoto

MISSED = -1
LEAST_LIKENESS = 0.1
"""A pose with less OKS than this is not a poor try at a person, but somebody else."""
SAME_BOX = 0.5
"""Unless its box has this IoU with theirs: an animal found tail first is a large error, and no miss."""


@dataclass(frozen=True, eq=False)
class Matches:
    """M labelled people. One whom no pose matches has infinite errors.

    Attributes:
        photo, person, pose: (M,) indices of the photo, of the person in its labels, and of their pose or MISSED.
        errors: (M, K) distances in pixels.
        closeness: (M, K) each joint's term of OKS.
        scores: (M, K) the model's.
        sides: (M,) each box's longer side.
        lengths: (M,) what PCK divides by: the head's size in MPII, and elsewhere `sides`.
    """

    photo: np.ndarray
    person: np.ndarray
    pose: np.ndarray
    labelled: np.ndarray
    errors: np.ndarray
    closeness: np.ndarray
    scores: np.ndarray
    sides: np.ndarray
    lengths: np.ndarray

    @property
    def oks(self) -> np.ndarray:
        return (self.closeness * self.labelled).sum(1) / self.labelled.sum(1)

    @property
    def found(self) -> np.ndarray:
        """(M, K) the labelled joints of the people who have a pose."""
        return self.labelled & (self.pose != MISSED)[:, None]

    def within(self, threshold: float) -> np.ndarray:
        """(M, K) whether each joint is no further from its label than this share of the person's length."""
        return self.errors / self.lengths[:, None] <= threshold

    def percent(self, values: np.ndarray, joints: int | Sequence[int] | slice = slice(None)) -> float | None:
        """The mean of (M, K) values over the labelled ones of these joints; None if there are none."""
        return mean_of(100.0 * values[:, joints][self.labelled[:, joints]])


def mean_of(values: np.ndarray) -> float | None:
    return float(values.mean()) if values.size else None


def match(dataset: Dataset, predictions: Sequence[Poses], paired: bool) -> Matches:
    """With `paired`, each photo's poses are its posed people's, in order. Otherwise the likest are paired first."""
    sigmas = np.array(dataset.require_skeleton().sigmas)
    parts = []
    for index, (photo, poses) in enumerate(zip(dataset.photos, predictions, strict=True)):
        people = np.flatnonzero(photo.posed)
        rows = np.arange(len(people)) if paired else _likest(photo, people, poses, sigmas)
        # MISSED picks the extra last row.
        places = np.concatenate([poses.keypoints, np.full((1, len(sigmas), 2), np.inf)])[rows]
        scores = np.concatenate([poses.scores, np.zeros((1, len(sigmas)))])[rows]
        true, sides = photo.keypoints[people], box_sides(photo.boxes[people])
        closeness = oks(places[:, :, None], true[:, :, None], photo.areas[people, None], sigmas[:, None], 1.0)
        lengths = sides if photo.head_sizes is None else photo.head_sizes[people]
        errors, labelled = np.linalg.norm(places - true, axis=2), photo.visibility[people] > 0
        parts.append((np.full(len(people), index), people, rows, labelled, errors, closeness, scores, sides, lengths))
    return Matches(*map(np.concatenate, zip(*parts, strict=True)))


def _likest(photo: LabelledPhoto, people: np.ndarray, poses: Poses, sigmas: np.ndarray) -> np.ndarray:
    labelled = photo.visibility[people, None] > 0
    likeness = oks(photo.keypoints[people, None], poses.keypoints, photo.areas[people, None], sigmas, labelled)
    overlap = box_iou(photo.boxes[people], poses.boxes)
    likeness = np.where(likeness >= LEAST_LIKENESS, 1 + likeness, overlap * (overlap >= SAME_BOX))
    rows = np.full(len(people), MISSED)
    while likeness.size and likeness.max() > 0:
        person, pose = np.unravel_index(likeness.argmax(), likeness.shape)
        rows[person] = pose
        likeness[person] = likeness[:, pose] = 0
    return rows
