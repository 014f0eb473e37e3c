"""Finding people's boxes: the picture scaled for the detector, and its maps read back."""

import cv2
import numpy as np

from smsnet.backends.interface import Backend
from smsnet.geometry import box_iou
from smsnet.model_file import SIDE_MULTIPLE

CELL = 8
MOST_OVERLAP = 0.6
SAMPLES = 4


def detect_people(detector: Backend, rgb: np.ndarray, threshold: float, most: int, *, exact: bool) -> np.ndarray:
    """Up to `most` rows of x1, y1, x2, y2, score, the best first."""
    height, width = rgb.shape[:2]
    scale = min(detector.spec.input_size[0] / height, detector.spec.input_size[1] / width)
    small_height, small_width = max(round(height * scale), 1), max(round(width * scale), 1)
    multiple = SIDE_MULTIPLE["detector"]
    padded = np.zeros((small_height + -small_height % multiple, small_width + -small_width % multiple, 3), np.uint8)
    padded[:small_height, :small_width] = _resized(rgb, (small_width, small_height), exact)
    boxes, scores = _read_maps(detector.maps(padded[None])[0], threshold)
    boxes = (boxes * np.tile((width / small_width, height / small_height), 2)).clip(0, (width, height) * 2)
    in_picture = (boxes[:, 2:] > boxes[:, :2]).all(1)
    return _suppress_overlaps(np.column_stack([boxes, scores])[in_picture], most)


def _resized(rgb: np.ndarray, size: tuple[int, int], exact: bool) -> np.ndarray:
    """Unless `exact`, a pixel that covers many of a large picture's is the mean of a few samples, which is quicker."""
    if not exact and rgb.shape[1] > SAMPLES * size[0]:
        rgb = cv2.resize(rgb, (SAMPLES * size[0], SAMPLES * size[1]), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)


def _read_maps(maps: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    scores = 1 / (1 + np.exp(-maps[0].clip(-30, 30)))
    rows, columns = np.nonzero(scores > threshold)
    centres = (np.column_stack([columns, rows]) + 0.5) * CELL
    reach = CELL * np.exp(maps[1:, rows, columns].T.clip(-10, 10))
    return np.hstack([centres - reach[:, :2], centres + reach[:, 2:]]), scores[rows, columns]


def _suppress_overlaps(detections: np.ndarray, most: int) -> np.ndarray:
    remaining = detections[np.argsort(-detections[:, 4], kind="stable")]
    kept: list[np.ndarray] = []
    while len(remaining) and len(kept) < most:
        kept.append(remaining[0])
        remaining = remaining[1:][box_iou(remaining[:1], remaining[1:])[0] <= MOST_OVERLAP]
    return np.reshape(kept, (-1, 5))
