"""A sheet of samples as the network sees them, with their labels: the quickest check of a data set."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from smsnet.core.geometry import HALF_PIXEL
from smsnet.core.poses import Poses
from smsnet.core.skeleton import Skeleton
from smsnet.media.drawing import draw_poses
from smsnet.training.augment import PADDING, PERSON, PRESENCE
from smsnet.training.stream import Batch

ROWS, COLUMNS = 4, 8
_GREEN, _GREY = (60, 230, 90), (160, 160, 160)


def write_sheet(batch: Batch, skeleton: Skeleton | None, path: Path) -> None:
    """`batch` holds ROWS x COLUMNS samples. A detector's people are green, and the boxes that it ignores grey."""
    tiles = [
        _with_joints(pixels, target, skeleton) if skeleton else _with_boxes(pixels, target)
        for pixels, target in zip(batch[0].numpy(), batch[1].numpy(), strict=True)
    ]
    sheet = np.vstack([np.hstack(tiles[row * COLUMNS : (row + 1) * COLUMNS]) for row in range(ROWS)])
    Image.fromarray(sheet).save(path, quality=90)


def _with_joints(pixels: np.ndarray, target: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    height, width = pixels.shape[:2]
    points = target[:, :2] * (width, height) - HALF_PIXEL
    return draw_poses(pixels, Poses([points], [target[:, PRESENCE]], [[0, 0, width, height]], [1], skeleton))


def _with_boxes(pixels: np.ndarray, target: np.ndarray) -> np.ndarray:
    drawn = pixels.copy()
    for x1, y1, x2, y2, kind in target[target[:, 4] != PADDING].round().astype(int).tolist():
        cv2.rectangle(drawn, (x1, y1), (x2, y2), _GREEN if kind == PERSON else _GREY, 2)
    return drawn
