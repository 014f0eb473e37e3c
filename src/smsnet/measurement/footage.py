"""One pass over a clip, keeping only joints, the camera's motion and a portrait of each person."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import cv2
import numpy as np

from smsnet.core.frames import Frame
from smsnet.core.skeleton import Skeleton
from smsnet.measurement.camera import CameraFollower

_PORTRAIT_HEIGHT = 240
_CLEARER = 1.15
"""A portrait is taken again when the person shows this much better."""


@dataclass(frozen=True, eq=False)
class Person:
    """One id's own poses, in the N frames that have them. `rows` count from the first frame read."""

    rows: np.ndarray
    keypoints: np.ndarray
    scores: np.ndarray
    boxes: np.ndarray
    portrait: bytes = field(default=b"", repr=False)
    """A JPEG."""


@dataclass(frozen=True, eq=False)
class Footage:
    """Everyone in a clip of T frames.

    Attributes:
        frames, times: (T,) each frame's number in the source, and its seconds.
        size: the picture's height and width.
        camera: (T, 2) complex a and b, such that a * (x + iy) + b is where the first frame shows that place.
        camera_known: (T,) whether there was background enough to tell.
    """

    skeleton: Skeleton
    frames: np.ndarray
    times: np.ndarray
    size: tuple[int, ...]
    people: dict[int, Person]
    camera: np.ndarray
    camera_known: np.ndarray


def watch(frames: Iterable[Frame], skeleton: Skeleton) -> Footage:
    follower, clock, views = CameraFollower(), array("d"), array("d")
    records: defaultdict[int, array[float]] = defaultdict(lambda: array("f"))
    portraits: dict[int, tuple[float, bytes]] = {}
    size: tuple[int, ...] = (0, 0)
    for row, frame in enumerate(frames):
        poses, size = frame.poses, frame.image.shape[:2]
        a, b, known = follower.update(frame.image, poses.boxes)
        clock.extend([frame.index, frame.time, known])
        views.extend([a.real, a.imag, b.real, b.imag])
        for identity, points, scores, box in zip(poses.ids, poses.keypoints, poses.scores, poses.boxes, strict=True):
            records[int(identity)].frombytes(np.r_[row, box, scores, points.ravel()].astype(np.float32).tobytes())
            clarity = float(scores.mean() ** 2 * np.sqrt(max(box[3] - box[1], 0)))
            if clarity > _CLEARER * portraits.get(identity, (-1,))[0]:
                portraits[identity] = clarity, _portrait(frame.image, box)
    people, joints = {}, len(skeleton)
    for identity, record in sorted(records.items()):
        rows, boxes, scores, points = np.hsplit(np.reshape(record, (-1, 5 + 3 * joints)), [1, 5, 5 + joints])
        points = points.reshape(-1, joints, 2)
        people[identity] = Person(rows[:, 0].astype(int), points, scores, boxes, portraits[identity][1])
    numbers, times, camera_known = np.reshape(clock, (-1, 3)).T
    camera = np.array(views).view(complex).reshape(-1, 2)
    return Footage(skeleton, numbers.astype(int), times, size, people, camera, camera_known > 0)


def _portrait(image: np.ndarray, box: np.ndarray) -> bytes:
    """The person in the middle of a 3:4 picture."""
    height, width = _PORTRAIT_HEIGHT, _PORTRAIT_HEIGHT * 3 // 4
    zoom = 2 / (1.12 * max((box[2] - box[0]) / width, (box[3] - box[1]) / height, 0.01))
    x, y = zoom * (box[:2] + box[2:]) / 2
    crop = cv2.warpAffine(
        image,
        np.array([[zoom, 0, width - x], [0, zoom, height - y]], float),
        (2 * width, 2 * height),
        borderValue=(225,) * 3,
    )
    small = cv2.resize(crop, (width, height), interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", small[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()
