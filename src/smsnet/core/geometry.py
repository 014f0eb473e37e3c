"""Boxes, crops and overlaps.

Boxes, crops and everything inside the package measure from the picture's edge: pixel i covers [i, i + 1).
Joints in `Poses` and in COCO files name pixel centres, which is `HALF_PIXEL` less.
"""

import math
from typing import Any

import cv2
import numpy as np

from smsnet.core.errors import InputError

HALF_PIXEL = 0.5
BOX_MARGIN = 1.25
LARGEST_FRACTION = 1.5
"""A box in fractions may reach a little past 1. In pixels, one that ends before this could show nobody."""
Size = tuple[int, int]
"""Height, width."""


def checked_boxes(boxes: Any, picture: Size) -> np.ndarray:
    """A user's boxes as rows of x1, y1, x2, y2 and perhaps a score, or an error naming the first bad one."""
    expected = "boxes must be rows of four numbers, [[x1, y1, x2, y2], ...], or five with a score"
    try:
        array = np.asarray(boxes, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{expected}: {error}") from None
    if array.shape == (0,):
        return array.reshape(0, 4)
    if array.ndim != 2 or array.shape[1] not in (4, 5):
        raise InputError(f"{expected}, but their shape is {array.shape}.")
    height, width = picture
    for index, (x1, y1, x2, y2, *score) in enumerate(array.tolist()):
        if not all(abs(value) < 1e7 for value in (x1, y1, x2, y2)):
            fault = "is not made of finite pixel positions"
        elif x2 < x1 or y2 < y1:
            fault = "is inverted: give x1, y1, x2, y2 with x1 < x2 and y1 < y2, not a width and height"
        elif x2 == x1 or y2 == y1:
            fault = "is empty"
        elif x2 <= 0 or y2 <= 0 or x1 >= width or y1 >= height:
            fault = f"lies outside the {width}x{height} picture"
        elif max(x2, y2) < LARGEST_FRACTION < min(picture):
            fault = f"looks like fractions of the picture, but boxes are in pixels: multiply by {width} and {height}"
        elif score and not 0 <= score[0] <= 1:
            fault = f"has the score {score[0]:g}, which is not from 0 to 1"
        else:
            continue
        raise InputError(f"Box {index}, [{x1:g}, {y1:g}, {x2:g}, {y2:g}], {fault}.")
    return array


def crop_transforms(boxes: np.ndarray, size: Size, margin: float = BOX_MARGIN) -> np.ndarray:
    """(N, 2, 3) affine maps from crop to picture: each box grown about its centre to the crop's shape."""
    height, width = size
    step = np.maximum((boxes[:, 2] - boxes[:, 0]) / width, (boxes[:, 3] - boxes[:, 1]) / height) * margin
    transforms = np.zeros((len(boxes), 2, 3))
    transforms[:, 0, 0] = transforms[:, 1, 1] = step
    transforms[:, 0, 2] = (boxes[:, 0] + boxes[:, 2] - step * width) / 2
    transforms[:, 1, 2] = (boxes[:, 1] + boxes[:, 3] - step * height) / 2
    return transforms


def turned_crop(box: np.ndarray, angle: float, size: Size, margin: float = BOX_MARGIN) -> np.ndarray:
    """A (2, 3) map from crop to picture in which a person who leans by `angle` stands upright."""
    cos, sin = math.cos(angle), math.sin(angle)
    # The ellipse within the box, turned: its corners are mostly empty, and turning them would shrink the person.
    width, height = (box[2:] - box[:2]).tolist()
    reach = np.array([math.hypot(width * cos, height * sin), math.hypot(width * sin, height * cos)]) / 2
    upright = crop_transforms(np.concatenate([-reach, reach])[None], size, margin)[0]
    turn = np.column_stack([[cos, sin], [-sin, cos], box_centre(box)])
    return np.column_stack([turn[:, :2] @ upright[:, :2], transform_points(upright[None, :, 2], turn)[0]])


def warp(image: np.ndarray, transform: np.ndarray, size: Size) -> np.ndarray:
    """The crop that a (2, 3) crop-to-picture map describes: bilinear, and black outside the picture."""
    between_centres = transform.copy()
    between_centres[:, 2] += (transform[:, 0] + transform[:, 1] - 1) * HALF_PIXEL
    return cv2.warpAffine(image, between_centres, size[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def transform_points(points: np.ndarray, transforms: np.ndarray) -> np.ndarray:
    """(..., K, 2) points through (..., 2, 3) affine maps."""
    return points @ transforms[..., :2].swapaxes(-1, -2) + transforms[..., None, :, 2]


def box_centre(box: np.ndarray) -> np.ndarray:
    return (box[:2] + box[2:]) / 2


def box_areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def box_sides(boxes: np.ndarray) -> np.ndarray:
    """Each box's longer side."""
    return (boxes[:, 2:4] - boxes[:, :2]).max(1)


def shared_areas(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(N, M) areas of intersection."""
    low = np.maximum(first[:, None, :2], second[None, :, :2])
    high = np.minimum(first[:, None, 2:4], second[None, :, 2:4])
    return np.maximum(high - low, 0).prod(-1)


def box_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(N, M) intersection over union."""
    shared = shared_areas(first, second)
    return shared / (box_areas(first)[:, None] + box_areas(second) - shared + 1e-9)


def oks(first: np.ndarray, second: np.ndarray, areas: Any, sigmas: Any, weights: Any) -> np.ndarray:
    """COCO's keypoint similarity of (..., K, 2) joints, averaged with (..., K) weights. All arguments broadcast."""
    squared = ((first - second) ** 2).sum(-1)
    closeness = np.exp(-squared / (8 * np.square(sigmas) * np.asarray(areas)[..., None] + 1e-9))
    return (closeness * weights).sum(-1) / np.maximum(np.broadcast_to(weights, closeness.shape).sum(-1), 1e-9)
