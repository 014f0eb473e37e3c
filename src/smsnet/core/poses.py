"""The people found in one picture."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from smsnet.core.errors import InputError
from smsnet.core.skeleton import Skeleton

KEYPOINT_THRESHOLD = 0.3
"""Joints that score below this are out of view or unsure: they are not drawn or measured."""
_ARRAYS = ("keypoints", "scores", "boxes", "confidence", "ids")


@dataclass(eq=False, repr=False, init=False)
class Poses:
    """N people with K joints each, in the pixels of the upright picture.

    Attributes:
        keypoints: (N, K, 2) x and y. As in COCO, (0, 0) is the centre of the top-left pixel.
        scores: (N, K) in 0..1; low for a joint that is out of view or unsure.
        boxes: (N, 4) x1, y1, x2, y2.
        confidence: (N,) one score a person.
        ids: (N,) each person's identity through a clip; in a photo, their place in the list, from 1.
        image_size: the picture's height and width, where known.
    """

    keypoints: np.ndarray
    scores: np.ndarray
    boxes: np.ndarray
    confidence: np.ndarray
    skeleton: Skeleton
    ids: np.ndarray
    image_size: tuple[int, ...] | None

    def __init__(
        self,
        keypoints: Any,
        scores: Any,
        boxes: Any,
        confidence: Any,
        skeleton: Skeleton,
        ids: Any = None,
        image_size: tuple[int, ...] | None = None,
    ) -> None:
        self.skeleton, self.image_size, self._people = skeleton, image_size, len(keypoints)
        self.keypoints, self.scores, self.boxes, self.confidence = keypoints, scores, boxes, confidence
        self.ids = np.arange(1, len(self) + 1) if ids is None else ids

    def __setattr__(self, name: str, value: Any) -> None:
        """An array's shape is checked whenever it is set."""
        if name in _ARRAYS:
            joints = len(self.skeleton)
            shape = (len(self), *{"keypoints": (joints, 2), "scores": (joints,), "boxes": (4,)}.get(name, ()))
            array = np.asarray(value, np.int64 if name == "ids" else np.float32)
            if array.shape != shape and (len(self) or array.size):
                raise InputError(f"Poses.{name} has shape {array.shape}, but {shape} was expected.")
            value = array.reshape(shape)
        super().__setattr__(name, value)

    @classmethod
    def empty(cls, skeleton: Skeleton) -> "Poses":
        return cls([], [], [], [], skeleton)

    @classmethod
    def joined(cls, *groups: "Poses") -> "Poses":
        """Everyone in these groups, numbered anew."""
        columns = zip(*((each.keypoints, each.scores, each.boxes, each.confidence) for each in groups), strict=True)
        keypoints, scores, boxes, confidence = map(np.concatenate, columns)
        return cls(keypoints, scores, boxes, confidence, groups[0].skeleton, image_size=groups[0].image_size)

    def joint(self, name: str) -> np.ndarray:
        """(N, 2): where each person's joint of that name is, in any usual spelling."""
        return self.keypoints[:, self.skeleton.find(name)]

    def score(self, name: str) -> np.ndarray:
        """(N,): the score of each person's joint of that name."""
        return self.scores[:, self.skeleton.find(name)]

    @property
    def normalised(self) -> np.ndarray:
        """(N, K, 2) keypoints as fractions of the picture: (0, 0) is its top-left corner and (1, 1) the opposite."""
        if self.image_size is None:
            raise InputError("These poses do not know their picture's size. Set poses.image_size = (height, width).")
        return (self.keypoints + 0.5) / np.array(self.image_size[1::-1], np.float32)

    def to_dict(self) -> dict[str, list[Any]]:
        """Plain lists, ready for JSON: the joints' `names`, and each array under its own name."""
        return {"names": list(self.skeleton.names)} | {name: getattr(self, name).tolist() for name in _ARRAYS}

    def __len__(self) -> int:
        return self._people

    def __getitem__(self, which: Any) -> "Poses":
        """The people picked by an index, a slice, a list of indices or a mask."""
        if isinstance(which, str):
            raise InputError(f"Brackets pick people. For a joint, write poses.joint({which!r}).")
        rows = np.atleast_1d(np.arange(len(self))[which])
        keypoints, scores, boxes, confidence, ids = (getattr(self, name)[rows] for name in _ARRAYS)
        return Poses(keypoints, scores, boxes, confidence, self.skeleton, ids, self.image_size)

    def __iter__(self) -> Iterator["Poses"]:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        return f"Poses(people={len(self)}, joints={len(self.skeleton)})"
