"""What happened to the whole picture between two frames: nothing much, a swing of the camera, or a cut."""

from dataclasses import dataclass

import cv2
import numpy as np

WIDTH, HEIGHT = 64, 48
ALIKE = 0.85
"""Thumbnails that correlate this well show the same view."""
RELATED, RELATED_WHEN_APART, SLIDING_GAIN = 0.55, 0.95, 0.05
"""Those that correlate less show different scenes. Slid over each other, they must gain by it, and the less of them
overlaps, the likelier a match is to be chance."""
SAME_GREY, LEAST_CONTRAST, MUCH_UNCHANGED = 0.15, 4.0, 0.45
"""A pixel is unchanged within this share of the contrast; and the scene is, when this share of its pixels are."""
LEAST_EXPOSURE_CHANGE = 0.03


@dataclass(frozen=True, eq=False)
class View:
    """A frame's width and height, and its thumbnail."""

    size: np.ndarray
    grey: np.ndarray

    @classmethod
    def of(cls, image: np.ndarray) -> "View":
        # A fixed number of samples, so that 4K costs no more than VGA.
        samples = cv2.resize(image, (2 * WIDTH, 2 * HEIGHT), interpolation=cv2.INTER_NEAREST)
        grey = cv2.pyrDown(cv2.cvtColor(samples, cv2.COLOR_RGB2GRAY)).astype(np.float32)
        return cls(np.array(image.shape[1::-1], np.float64), grey)

    def shift_since(self, earlier: "View") -> np.ndarray | None:
        """Pixels by which the picture jumped, which is zero for ordinary movement; or None if it is another scene."""
        if self.size.tolist() != earlier.size.tolist():
            return None
        in_place = _correlation(earlier.grey, self.grey)
        if in_place > ALIKE:
            return np.zeros(2)
        x, y = _best_slide(earlier.grey, self.grey)
        before = earlier.grey[max(-y, 0) : HEIGHT - max(y, 0), max(-x, 0) : WIDTH - max(x, 0)]
        after = self.grey[max(y, 0) : HEIGHT - max(-y, 0), max(x, 0) : WIDTH - max(-x, 0)]
        # The less of the two pictures overlaps, the likelier a match is to be chance.
        needed = np.interp(before.size / self.grey.size, (0, 1), (RELATED_WHEN_APART, RELATED))
        slid = _correlation(before, after) > max(needed, in_place + SLIDING_GAIN)
        if slid and _unchanged(before, after) >= _unchanged(earlier.grey, self.grey):
            return np.array([x / WIDTH, y / HEIGHT]) * self.size
        related = slid or in_place > RELATED or _unchanged(earlier.grey, self.grey) > MUCH_UNCHANGED
        return np.zeros(2) if related else None

    def gain_since(self, earlier: "View") -> float:
        """By how much the exposure has changed, if the same view is suddenly brighter or darker."""
        if abs(cv2.mean(self.grey - earlier.grey)[0]) < LEAST_EXPOSURE_CHANGE * cv2.mean(self.grey)[0]:
            return 1.0
        ratios = np.sort((self.grey + 1) / (earlier.grey + 1), None)
        low, middle, high = ratios[len(ratios) // 4 :: len(ratios) // 4].tolist()
        return middle if high - low < abs(middle - 1) else 1.0


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Blind to a change of exposure."""
    first, second = (first - cv2.mean(first)[0]).ravel(), (second - cv2.mean(second)[0]).ravel()
    return float(first @ second) / (float(first @ first) * float(second @ second) + 1.0) ** 0.5


def _best_slide(before: np.ndarray, after: np.ndarray) -> tuple[int, int]:
    window = cv2.createHanningWindow((WIDTH, HEIGHT), cv2.CV_32F) ** 0.5
    (x, y), _ = cv2.phaseCorrelate((before - before.mean()) * window, (after - after.mean()) * window)
    return round(np.clip(x, -WIDTH / 2, WIDTH / 2)), round(np.clip(y, -HEIGHT / 2, HEIGHT / 2))


def _unchanged(before: np.ndarray, after: np.ndarray) -> float:
    """The share that stayed. Before a plain wall, people are all there is to correlate, but they are not the scene."""
    contrast = max(float(before.std()), float(after.std()), LEAST_CONTRAST)
    return float((np.abs(before - after) < SAME_GREY * contrast).mean())
