"""The people found in one picture."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from smsnet.errors import InputError
from smsnet.skeleton import Skeleton

SURE = 0.3
"""Joints that score below this are out of view or unsure: they are not drawn or measured."""


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Poses:
    """N people with K joints each, in the pixels of the upright picture.

    Attributes:
        keypoints: (N, K, 2) x and y. As in COCO, (0, 0) is the centre of the top-left pixel.
        scores: (N, K) in 0..1; low for a joint that is out of view or unsure.
        boxes: (N, 4) x1, y1, x2, y2.
        confidence: (N,) one score a person.
        ids: (N,) each person's identity through a clip; in a photo, their place in the list, from 1.
    """

    keypoints: np.ndarray
    scores: np.ndarray
    boxes: np.ndarray
    confidence: np.ndarray
    skeleton: Skeleton
    ids: np.ndarray

    def __init__(
        self, keypoints: Any, scores: Any, boxes: Any, confidence: Any, skeleton: Skeleton, ids: Any = None
    ) -> None:
        people, joints = len(keypoints), len(skeleton)
        object.__setattr__(self, "skeleton", skeleton)
        for name, value, dtype, shape in (
            ("keypoints", keypoints, np.float32, (people, joints, 2)),
            ("scores", scores, np.float32, (people, joints)),
            ("boxes", boxes, np.float32, (people, 4)),
            ("confidence", confidence, np.float32, (people,)),
            ("ids", np.arange(1, people + 1) if ids is None else ids, np.int64, (people,)),
        ):
            array = np.asarray(value, dtype)
            if array.shape != shape and (people or array.size):
                raise InputError(f"Poses.{name} has shape {array.shape}, but {shape} was expected.")
            object.__setattr__(self, name, array.reshape(shape))

    @classmethod
    def empty(cls, skeleton: Skeleton) -> "Poses":
        return cls([], [], [], [], skeleton)

    @classmethod
    def joined(cls, *groups: "Poses") -> "Poses":
        """Everyone in these groups, numbered anew."""
        columns = zip(*((each.keypoints, each.scores, each.boxes, each.confidence) for each in groups), strict=True)
        keypoints, scores, boxes, confidence = map(np.concatenate, columns)
        return cls(keypoints, scores, boxes, confidence, groups[0].skeleton)

    def __len__(self) -> int:
        return len(self.keypoints)

    def __getitem__(self, which: Any) -> "Poses":
        """The people picked by an index, a slice, a list of indices or a mask."""
        rows = np.atleast_1d(np.arange(len(self))[which])
        return Poses(
            self.keypoints[rows],
            self.scores[rows],
            self.boxes[rows],
            self.confidence[rows],
            self.skeleton,
            self.ids[rows],
        )

    def __iter__(self) -> Iterator["Poses"]:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        return f"Poses(people={len(self)}, joints={len(self.skeleton)})"
