"""Finding people's boxes: the picture scaled for the detector, and its maps read back."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from smsnet.backends.interface import Backend
from smsnet.core.box_maps import CELL, LONGEST_REACH
from smsnet.core.geometry import Size, box_iou, box_sides
from smsnet.models.model_file import LONGEST_INPUT_SIDE, SIDE_MULTIPLE
from smsnet.pipeline.config import PipelineConfig
from smsnet.pipeline.nms import nms_with_box_voting

USUAL_SHAPE = 3 / 4
"""Every picture gets the area that one of this shape has within the detector's `input_size`."""
MOST_STRETCH = 2
"""A panorama's long side, in the detector's own."""
SAMPLES = 4


def detect_people(
    detector: Backend, rgb: np.ndarray, threshold: float, most: int, *, exact: bool, fast: bool = False
) -> np.ndarray:
    """Up to `most` rows of x1, y1, x2, y2, score, the best first."""
    rules = PipelineConfig
    scale = detector_scale(detector.spec.input_size, rgb.shape[:2], rules.fast_zoom if fast else 1)
    cells = cell_boxes(detector, rgb, scale, threshold, exact=exact)
    closer_scale = min(rules.closest_look, rules.most_zoom * scale, LONGEST_INPUT_SIDE / max(rgb.shape))
    if closer_scale >= rules.least_zoom * scale and not fast:
        closer = cell_boxes(detector, rgb, closer_scale, threshold, exact=exact)
        cells = np.vstack([cells, closer[box_sides(closer) * closer_scale < rules.largest_in_closer_look]])
    rows = nms_with_box_voting(cells, rules.box_nms_iou, most)
    return rows if exact else rows[~is_weak_box(rows, threshold)]


def detector_scale(input_size: Size, picture: Sequence[int], zoom: float = 1) -> float:
    """What a picture is scaled by: to the usual area, then to fit whole tiles, so that little input is padding."""
    tile, sides = SIDE_MULTIPLE["detector"], np.array(picture)
    by_area = math.sqrt(USUAL_SHAPE * math.prod(input_size) / math.prod(picture))
    scale = zoom * min(by_area, MOST_STRETCH * max(input_size) / max(picture))
    tiles = np.floor(sides * scale / tile + 0.5).clip(1, LONGEST_INPUT_SIDE // tile)
    return float((tiles * tile / sides).min())


def is_weak_box(rows: np.ndarray, threshold: float) -> np.ndarray:
    """A mask of the boxes, the best first, that seldom repay a crop: weak, and tiny or much like a better one."""
    rules = PipelineConfig
    repeats = np.tril(box_iou(rows, rows) > rules.weak_box_iou, -1).any(1)
    return (rows[:, 4] < threshold + rules.weak_box_margin) & (repeats | (box_sides(rows) < rules.weak_box_side))


def detect_turned(detector: Backend, rgb: np.ndarray, threshold: float, most: int, *, exact: bool) -> np.ndarray:
    """As `detect_people`, in the picture turned each other way up. A last column is the person's clockwise turn."""
    scale = detector_scale(detector.spec.input_size, rgb.shape[:2], PipelineConfig.rotated_zoom)
    small, found = _scaled(rgb, scale, exact), []
    for quarters in (1, 2, 3):
        turned = np.rot90(small, quarters)
        cells, (height, width) = _run(detector, turned, threshold), turned.shape[:2]
        for _ in range(quarters):
            cells[:, :4] = np.column_stack([height - cells[:, 3], cells[:, 0], height - cells[:, 1], cells[:, 2]])
            height, width = width, height
        rows = nms_with_box_voting(_in_picture(cells, small, rgb), PipelineConfig.box_nms_iou, most)
        found.append(np.column_stack([rows, np.full(len(rows), quarters * np.pi / 2)]))
    return np.vstack(found)


def cell_boxes(detector: Backend, rgb: np.ndarray, scale: float, threshold: float, *, exact: bool) -> np.ndarray:
    """A row for every cell that scores above the threshold, so several for each person."""
    small = _scaled(rgb, scale, exact)
    return _in_picture(_run(detector, small, threshold), small, rgb)


def _scaled(rgb: np.ndarray, scale: float, exact: bool) -> np.ndarray:
    """Unless `exact`, a pixel that covers many of a large picture's is the mean of a few samples, which is quicker."""
    height, width = (max(round(side * scale), 1) for side in rgb.shape[:2])
    if not exact and rgb.shape[1] > SAMPLES * width:
        rgb = cv2.resize(rgb, (SAMPLES * width, SAMPLES * height), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA)


def _run(detector: Backend, small: np.ndarray, threshold: float) -> np.ndarray:
    below, beside = (-side % SIDE_MULTIPLE["detector"] for side in small.shape[:2])
    maps = detector.maps(cv2.copyMakeBorder(small, 0, below, 0, beside, cv2.BORDER_CONSTANT)[None])[0]
    scores = 1 / (1 + np.exp(-maps[0].clip(-30, 30)))
    rows, columns = np.nonzero(scores > threshold)
    centres = (np.column_stack([columns, rows]) + 0.5) * CELL
    reach = CELL * np.exp(maps[1:, rows, columns].T.clip(max=LONGEST_REACH))
    return np.column_stack([centres - reach[:, :2], centres + reach[:, 2:], scores[rows, columns]])


def _in_picture(cells: np.ndarray, small: np.ndarray, rgb: np.ndarray) -> np.ndarray:
    extent = np.array(rgb.shape[1::-1] * 2)
    cells[:, :4] = (cells[:, :4] * (extent / (small.shape[1::-1] * 2))).clip(0, extent)
    return cells[(cells[:, 2:4] > cells[:, :2]).all(1)]
