"""What every format writes and reads."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from smsnet.core.errors import InputError
from smsnet.core.poses import Poses
from smsnet.core.skeleton import COCO, FULL, MPII, Skeleton

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Result:
    """The people in one photo or frame. Whatever is unknown, or not held by the file that was read, is None.

    Attributes:
        source: the photo, clip, camera or stream.
        index, time: a frame's number and its time in seconds. From COCO results, the index is the `image_id`.
        width, height: of the upright picture.
    """

    source: str | None
    poses: Poses
    index: int | None = None
    time: float | None = None
    width: int | None = None
    height: int | None = None

    def __post_init__(self) -> None:
        if self.poses.image_size is None and self.width and self.height:
            self.poses.image_size = self.height, self.width


@dataclass(frozen=True)
class Subject:
    """What one file of results is about: some photos, or one video with its mean frame rate."""

    sources: Sequence[str]
    skeleton: Skeleton
    fps: float | None = None
    most_people: int | None = None
    """In any one picture, if the user has set that."""


class Writer(Protocol):
    """Made from a path and a `Subject`. Its files are complete after every `write`, so it needs no closing."""

    def write(self, result: Result) -> None: ...


def joint_triples(poses: Poses) -> np.ndarray:
    """(N, K, 3) x, y and score, rounded to the digits that mean something."""
    return np.dstack([poses.keypoints.astype(float).round(2), poses.scores.astype(float).round(4)])


def packed(poses: Poses) -> np.ndarray:
    """(N, 5 + 3K) float32: confidence, box, and each joint's x, y and score."""
    joints = np.dstack([poses.keypoints, poses.scores]).reshape(len(poses), 3 * len(poses.skeleton))
    return np.column_stack([poses.confidence, poses.boxes, joints])


def unpacked(numbers: np.ndarray, ids: Any, skeleton: Skeleton) -> Poses:
    numbers = numbers.reshape(len(ids), 5 + 3 * len(skeleton))
    joints = numbers[:, 5:].reshape(len(ids), len(skeleton), 3)
    return Poses(joints[..., :2], joints[..., 2], numbers[:, 1:5], numbers[:, 0], skeleton, ids)


def poses_from_triples(triples: Any, skeleton: Skeleton, confidence: Any = None, ids: Any = None) -> Poses:
    """People from a format without boxes: each box encloses the joints that were found."""
    joints = np.asarray(triples, float).reshape(len(triples), len(skeleton), 3)
    points, scores = joints[..., :2], joints[..., 2]
    found = np.where(scores[..., None] > 0, points, np.nan)
    boxes = np.hstack([np.fmin.reduce(found, axis=1), np.fmax.reduce(found, axis=1)])
    return Poses(points, scores, boxes, scores.mean(1) if confidence is None else confidence, skeleton, ids)


def skeleton_named(names: Sequence[str], *, any_order: bool = False) -> Skeleton:
    """For a format that holds only the joints' names: the shipped skeleton that has them, or one inferred."""
    known = (each for each in (COCO, FULL, MPII) if any_order and sorted(each.names) == sorted(names))
    return next(known, None) or _inferred(tuple(names))


_inferred = lru_cache(maxsize=8)(Skeleton.from_names)


def skeleton_of_size(joints: int, given: Skeleton | None) -> Skeleton:
    """For a file that does not name its joints: the skeleton given, or else COCO's."""
    skeleton = given or COCO
    if len(skeleton) != joints:
        raise InputError(f"a person has {joints} joints, not {len(skeleton)}. Pass the model's skeleton as skeleton=")
    return skeleton


def check_version(version: Any) -> None:
    if float(version) > FORMAT_VERSION:
        raise InputError(f"its format is version {version}, but this smsnet reads {FORMAT_VERSION}. Upgrade smsnet")


@contextmanager
def reading(place: object) -> Iterator[None]:
    """Turns whatever a malformed file causes into a message that names the `place`."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"{place}: {error} is missing, so these are not results as smsnet writes them.") from None
    except (ValueError, TypeError, IndexError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"{place}: {str(error).rstrip('.')}.") from None
