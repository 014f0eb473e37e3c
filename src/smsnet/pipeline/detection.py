"""Finding people's boxes: the picture scaled for the detector, and its maps read back."""

import cv2
import numpy as np

from smsnet.backends.interface import Backend
from smsnet.core.geometry import box_iou, box_sides
from smsnet.models.model_file import LONGEST_INPUT_SIDE, SIDE_MULTIPLE

CELL = 8
LONGEST_REACH = 5
"""The log of the most cells from a cell to its box's edge: about 1,200 pixels, which no training box reaches."""
MOST_OVERLAP = 0.6
SAMPLES = 4
LEAST_SHRINKING, MOST_ZOOM = 4, 3
"""A second, closer look shrinks the picture at least this much, and is at most this many times the usual size."""
SMALL_PERSON = 64
"""In pixels of the usual size. The closer look is trusted only for people up to this."""
TURNED_ZOOM = 0.7
"""Three turned looks at this share of the usual size take about as long as one and a half usual ones."""
_DOUBT, _FEW_PIXELS, _MOSTLY_SHARED = 0.1, 44, 0.5


def detect_people(detector: Backend, rgb: np.ndarray, threshold: float, most: int, *, exact: bool) -> np.ndarray:
    """Up to `most` rows of x1, y1, x2, y2, score, the best first."""
    scale = _usual_scale(detector, rgb)
    zoom = min(
        int(1 / (scale * LEAST_SHRINKING) + 1e-6), MOST_ZOOM, LONGEST_INPUT_SIDE // max(detector.spec.input_size)
    )
    cells = cell_boxes(detector, rgb, scale, threshold, exact=exact)
    if zoom > 1:
        closer = cell_boxes(detector, rgb, scale * zoom, threshold, exact=exact)
        cells = np.vstack([cells, closer[box_sides(closer) * scale < SMALL_PERSON]])
    rows = nms_with_box_voting(cells, most)
    return rows if exact else rows[~is_weak_box(rows, threshold)]


def is_weak_box(rows: np.ndarray, threshold: float) -> np.ndarray:
    """A mask of the boxes, the best first, that seldom repay a crop: weak, and tiny or much like a better one."""
    repeats = np.tril(box_iou(rows, rows) > _MOSTLY_SHARED, -1).any(1)
    return (rows[:, 4] < threshold + _DOUBT) & (repeats | (box_sides(rows) < _FEW_PIXELS))


def detect_turned(detector: Backend, rgb: np.ndarray, threshold: float, most: int, *, exact: bool) -> np.ndarray:
    """As `detect_people`, in the picture turned each other way up. A last column is the person's clockwise turn."""
    small, found = _scaled(rgb, _usual_scale(detector, rgb) * TURNED_ZOOM, exact), []
    for quarters in (1, 2, 3):
        turned = np.rot90(small, quarters)
        cells, (height, width) = _run(detector, turned, threshold), turned.shape[:2]
        for _ in range(quarters):
            cells[:, :4] = np.column_stack([height - cells[:, 3], cells[:, 0], height - cells[:, 1], cells[:, 2]])
            height, width = width, height
        rows = nms_with_box_voting(_in_picture(cells, small, rgb), most)
        found.append(np.column_stack([rows, np.full(len(rows), quarters * np.pi / 2)]))
    return np.vstack(found)


def cell_boxes(detector: Backend, rgb: np.ndarray, scale: float, threshold: float, *, exact: bool) -> np.ndarray:
    """A row for every cell that scores above the threshold, so several for each person."""
    small = _scaled(rgb, scale, exact)
    return _in_picture(_run(detector, small, threshold), small, rgb)


def _usual_scale(detector: Backend, rgb: np.ndarray) -> float:
    return min(side / given for side, given in zip(detector.spec.input_size, rgb.shape, strict=False))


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


def nms_with_box_voting(cells: np.ndarray, most: int) -> np.ndarray:
    """Each person's best score, with the mean of the boxes that agree with the best one."""
    cells = cells[np.argsort(-cells[:, 4], kind="stable")]
    is_free = np.ones(len(cells), bool)
    kept: list[list[float]] = []
    while is_free.any() and len(kept) < most:
        best = int(is_free.argmax())
        agrees = box_iou(cells[best : best + 1], cells)[0] > MOST_OVERLAP
        agrees[best] = True
        votes = cells[agrees, 4] ** 2
        kept.append([*(votes @ cells[agrees, :4] / votes.sum()), cells[best, 4]])
        is_free &= ~agrees
    return np.reshape(kept, (-1, 5))
