"""Where to crop a person next, and which way up."""

import math

import numpy as np

from smsnet.core.poses import KEYPOINT_THRESHOLD
from smsnet.tracking.anatomy import Anatomy

_LEAST_PADDING, _MOST_PADDING = 0.04, 0.17
"""Between the outermost joints and the box, in person sizes. A head's top is about 0.1 above the eyes."""


def box_size(box: np.ndarray) -> float:
    x1, y1, x2, y2 = box.tolist()
    return max(x2 - x1, y2 - y1, 1.0)


def moved_box(box: np.ndarray, shift: np.ndarray) -> np.ndarray:
    return (box.reshape(2, 2) + shift).ravel()


def within(box: np.ndarray, image: np.ndarray) -> np.ndarray:
    return np.minimum(np.maximum(box, 0), image.shape[1::-1] * 2)


def has_area(box: np.ndarray) -> bool:
    x1, y1, x2, y2 = box.tolist()
    return x2 - x1 >= 2 and y2 - y1 >= 2


def fitted_box(box: np.ndarray, joints: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The box, changed only as far as the joints demand. A box made anew from them would pass their noise on."""
    sure = joints[scores > KEYPOINT_THRESHOLD]
    if len(sure) < 2:
        return box
    low, high = sure.min(0), sure.max(0)
    size = float((high - low).max())
    new_low, new_high = (
        np.minimum(box[:2], low - _LEAST_PADDING * size),
        np.maximum(box[2:], high + _LEAST_PADDING * size),
    )
    # Joints that are unsure may lie anywhere in the box, and a few sure ones say little about its size.
    if len(sure) >= max(0.7 * len(joints), 8):
        likely = joints[scores > KEYPOINT_THRESHOLD / 3]
        new_low = np.maximum(new_low, likely.min(0) - _MOST_PADDING * size)
        new_high = np.minimum(new_high, likely.max(0) + _MOST_PADDING * size)
    return np.concatenate([new_low, new_high])


def lean(joints: np.ndarray, anatomy: Anatomy) -> float:
    """Radians clockwise from upright."""
    if anatomy.upward is None:
        return 0.0
    x, y = (anatomy.upward @ joints).tolist()
    return math.atan2(x, -y)
