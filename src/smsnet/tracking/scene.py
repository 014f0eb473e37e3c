"""What happened to the whole picture between two frames: nothing much, a swing of the camera, or a cut."""

from dataclasses import dataclass

import cv2
import numpy as np

_WIDTH, _HEIGHT = 64, 48
_ALIKE = 0.85
"""Thumbnails that correlate this well show the same view."""
_RELATED = 0.55
"""Thumbnails that correlate less, even when slid over each other, show different scenes."""
_LEAST_CONTRAST = 4.0


@dataclass(frozen=True, eq=False)
class View:
    """A frame's width and height, and its thumbnail."""

    size: np.ndarray
    grey: np.ndarray

    @classmethod
    def of(cls, image: np.ndarray) -> "View":
        # A fixed number of samples, so that 4K costs no more than VGA.
        samples = cv2.resize(image, (2 * _WIDTH, 2 * _HEIGHT), interpolation=cv2.INTER_NEAREST)
        grey = cv2.pyrDown(cv2.cvtColor(samples, cv2.COLOR_RGB2GRAY)).astype(np.float32)
        return cls(np.array(image.shape[1::-1], np.float64), grey)

    def shift_since(self, earlier: "View") -> np.ndarray | None:
        """Pixels by which the picture jumped, which is zero for ordinary movement; or None if it is another scene."""
        if self.size.tolist() != earlier.size.tolist():
            return None
        in_place = _correlation(earlier.grey, self.grey)
        if in_place > _ALIKE:
            return np.zeros(2)
        x, y = _best_slide(earlier.grey, self.grey)
        before = earlier.grey[max(-y, 0) : _HEIGHT - max(y, 0), max(-x, 0) : _WIDTH - max(x, 0)]
        after = self.grey[max(y, 0) : _HEIGHT - max(-y, 0), max(x, 0) : _WIDTH - max(-x, 0)]
        # The less of the two pictures overlaps, the likelier a match is to be chance.
        needed = _RELATED + 0.4 * (1 - before.size / self.grey.size)
        slid = _correlation(before, after) > max(needed, in_place + 0.05)
        if slid and _unchanged(before, after) >= _unchanged(earlier.grey, self.grey):
            return np.array([x / _WIDTH, y / _HEIGHT]) * self.size
        related = slid or in_place > _RELATED or _unchanged(earlier.grey, self.grey) > 0.45
        return np.zeros(2) if related or _rolled_or_zoomed(earlier.grey, self.grey) else None

    def gain_since(self, earlier: "View") -> float:
        """By how much the exposure has changed, if the same view is suddenly brighter or darker."""
        if abs(cv2.mean(self.grey - earlier.grey)[0]) < 0.03 * cv2.mean(self.grey)[0]:
            return 1.0
        ratios = np.sort((self.grey + 1) / (earlier.grey + 1), None)
        low, middle, high = ratios[len(ratios) // 4 :: len(ratios) // 4].tolist()
        return middle if high - low < abs(middle - 1) else 1.0


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Blind to a change of exposure."""
    first, second = (first - cv2.mean(first)[0]).ravel(), (second - cv2.mean(second)[0]).ravel()
    return float(first @ second) / (float(first @ first) * float(second @ second) + 1.0) ** 0.5


def _best_slide(before: np.ndarray, after: np.ndarray) -> tuple[int, int]:
    window = cv2.createHanningWindow((_WIDTH, _HEIGHT), cv2.CV_32F) ** 0.5
    (x, y), _ = cv2.phaseCorrelate((before - before.mean()) * window, (after - after.mean()) * window)
    return round(np.clip(x, -_WIDTH / 2, _WIDTH / 2)), round(np.clip(y, -_HEIGHT / 2, _HEIGHT / 2))


def _rolled_or_zoomed(before: np.ndarray, after: np.ndarray) -> bool:
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 25, 1e-3)
    try:
        correlation, warp = cv2.findTransformECC(before, after, np.eye(2, 3, dtype=np.float32), cv2.MOTION_AFFINE, stop)
    except cv2.error:  # OpenCV's way of saying that no warp brings them closer
        return False
    return correlation > 0.92 and bool(np.abs(warp[:, :2] - np.eye(2)).max() < 0.4)


def _unchanged(before: np.ndarray, after: np.ndarray) -> float:
    """The share that stayed. Before a plain wall, people are all there is to correlate, but they are not the scene."""
    contrast = max(float(before.std()), float(after.std()), _LEAST_CONTRAST)
    return float((np.abs(before - after) < 0.15 * contrast).mean())
