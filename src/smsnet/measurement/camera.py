"""How the camera moved, from corners of the background followed by optical flow."""

import cv2
import numpy as np

_SIDE = 320
"""Pixels along the longer side of the copy in which corners are followed."""
_CORNERS, _FEWEST_CORNERS = 80, 10
_LEAST_CORNER = 2e-4
"""The smaller eigenvalue of a corner worth following. A plain wall's noise stays under it."""
_FIT = 0.7
"""Pixels of the copy by which a corner may miss the background's motion."""
_BOX_MARGIN = 0.15


class CameraFollower:
    """Fits each frame to a key frame, and not to the one before, so that a still camera gathers no drift.

    A place is the complex number x + iy, and a frame's view is (a, b): a * place + b is where the first frame has it.
    """

    def __init__(self) -> None:
        self._key: np.ndarray | None = None
        self._corners = self._now = np.empty((0, 2), np.float32)
        self._found = 0
        self._view = self._key_view = (1 + 0j, 0j)

    def update(self, image: np.ndarray, boxes: np.ndarray) -> tuple[complex, complex, bool]:
        """The frame's view, and whether it was measured. If not, it is the last one known. `boxes` are people."""
        shrink = max(image.shape[:2]) / _SIDE
        size = [max(round(2 * side / shrink), 2) for side in image.shape[1::-1]]
        grey = cv2.pyrDown(cv2.cvtColor(cv2.resize(image, size), cv2.COLOR_RGB2GRAY))
        free = _background(grey.shape, boxes / shrink)
        measured = self._key is None or (self._key.shape == grey.shape and self._follow(grey, free, shrink))
        if self._key is None or not measured or len(self._corners) < max(self._found / 2, _FEWEST_CORNERS):
            self._start_from(grey, free)
        return *self._view, measured

    def _follow(self, grey: np.ndarray, free: np.ndarray, shrink: float) -> bool:
        if self._key is None or len(self._corners) < _FEWEST_CORNERS:
            return False
        now, found, _ = cv2.calcOpticalFlowPyrLK(
            self._key, grey, self._corners, self._now.copy(), winSize=(11, 11), flags=cv2.OPTFLOW_USE_INITIAL_FLOW
        )
        x, y = np.clip(now.round().astype(int), 0, np.subtract(grey.shape[::-1], 1)).T
        kept = np.flatnonzero(found.ravel() & free[y, x])
        if len(kept) < _FEWEST_CORNERS:
            return False
        matrix, fits = cv2.estimateAffinePartial2D(now[kept], self._corners[kept], ransacReprojThreshold=_FIT)
        if matrix is None or fits.sum() < max(_FEWEST_CORNERS, len(kept) / 3):
            return False
        kept = kept[fits.ravel() > 0]
        self._corners, self._now = self._corners[kept], now[kept]
        a, b = self._key_view
        self._view = a * complex(*matrix[:, 0]), a * complex(*matrix[:, 2]) * shrink + b
        return True

    def _start_from(self, grey: np.ndarray, free: np.ndarray) -> None:
        mask = free & (cv2.cornerMinEigenVal(grey, 3) > _LEAST_CORNER)
        corners = cv2.goodFeaturesToTrack(grey, _CORNERS, 0.001, _SIDE / 25, mask=mask)
        self._corners = self._now = np.empty((0, 2), np.float32) if corners is None else corners.reshape(-1, 2)
        self._key, self._key_view, self._found = grey, self._view, len(self._corners)


def _background(shape: tuple[int, ...], boxes: np.ndarray) -> np.ndarray:
    """1 away from the people, and from the picture's edge."""
    free = np.zeros(shape, np.uint8)
    free[3:-3, 3:-3] = 1
    margins = _BOX_MARGIN * (boxes[:, 2:] - boxes[:, :2])
    for x1, y1, x2, y2 in np.hstack([boxes[:, :2] - margins, boxes[:, 2:] + margins]).clip(0).astype(int):
        free[y1 : y2 + 1, x1 : x2 + 1] = 0
    return free
