"""How the camera moved, from corners of the background followed by optical flow."""

from dataclasses import dataclass, replace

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
_STILL, _MOST_SHAKE = 0.006, 0.08
"""How far the picture's corners stray, as shares of its longer side. Cameras on tripods read up to 0.003."""


class CameraFollower:
    """Fits each frame to a key frame, and not to the one before, so that a still camera gathers no drift.

    A place is the complex number x + iy, and a frame's view is (a, b): a * place + b is where the first frame has it.
    """

    def __init__(self) -> None:
        self._key: np.ndarray | None = None
        self._corners: np.ndarray = np.empty((0, 2), np.float32)
        self._now = self._corners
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


@dataclass(frozen=True, eq=False)
class Camera:
    """The camera while one person was in view.

    Attributes:
        views: (T, 2) as `CameraFollower` gives them, but into the frame where the person is first seen.
        moves: whether it pans, zooms or travels. Unlike shake, that cannot be taken out, since depth is unknown.
        roll: the degrees through which it turned about its own axis.
    """

    views: np.ndarray
    moves: bool
    roll: float
    notes: list[str]

    def turned(self, degrees: float) -> "Camera":
        """One that also levels a floor which rises to the right by this much."""
        return replace(self, views=self.views * np.exp(1j * np.radians(degrees)))

    def steadied(self, points: np.ndarray) -> np.ndarray:
        """(T, K) places in each picture, as a still camera would have them, with y up."""
        return np.asarray(np.conj(self.views[:, :1] * points + self.views[:, 1:]))

    def unsteadied(self, points: np.ndarray) -> np.ndarray:
        return np.asarray((np.conj(points) - self.views[:, 1:]) * (1 / self.views[:, :1]))


def camera_of(views: np.ndarray, measured: np.ndarray, rows: np.ndarray, size: tuple[int, ...]) -> Camera:
    views = (views - [0, views[rows[0], 1]]) / views[rows[0], 0]
    corners = np.array([0, size[1], 1j * size[0], size[1] + 1j * size[0]])
    shift = abs(views[rows, :1] * corners + views[rows, 1:] - corners).max() / max(size)
    roll = float(np.ptp(np.unwrap(np.angle(views[rows, 0], deg=True), period=360)))
    if shift > _MOST_SHAKE:
        return Camera(views, True, roll, ["The camera moves. Angles and steps do not depend on that, but places do."])
    notes = []
    if measured[rows].mean() < 0.5:
        notes.append("The background is too plain to show whether the camera moved. It is taken to be still.")
    elif shift > _STILL:
        return Camera(views, False, roll, ["The camera shakes or drifts a little, and that was taken out."])
    return Camera(np.tile([1 + 0j, 0j], (len(views), 1)), False, 0, notes)
