"""What happened to the whole picture between two frames: a movement of the camera, a change of exposure, or a cut."""

from dataclasses import dataclass

import cv2
import numpy as np

WIDTH, HEIGHT = 128, 96
GRID = np.array([(x, y) for x in range(8, WIDTH, 16) for y in range(8, HEIGHT, 16)], np.float32)
ALIKE = 0.85
"""Thumbnails that correlate this well show the same view, and flow alone can measure the shift."""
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
        return cls(np.array(image.shape[1::-1], np.float64), cv2.pyrDown(cv2.cvtColor(samples, cv2.COLOR_RGB2GRAY)))

    def change_since(self, earlier: "View") -> tuple[np.ndarray, float] | None:
        """The pixels by which the background moved, and the gain in brightness; or None if it is another scene."""
        before, after = (cv2.pyrDown(each.grey).astype(np.float32) for each in (earlier, self))
        if (self.size != earlier.size).any() or (slide := _slide(before, after)) is None:
            return None
        gain = _gain(before, after)
        moved, found, _ = cv2.calcOpticalFlowPyrLK(
            cv2.convertScaleAbs(earlier.grey, alpha=gain),
            self.grey,
            GRID,
            GRID + np.float32(2 * slide),
            winSize=(11, 11),
            maxLevel=1,
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        shift = np.median((moved - GRID)[found[:, 0] > 0], 0) if found.any() else 2 * slide
        return shift * self.size / (WIDTH, HEIGHT), gain


def _slide(before: np.ndarray, after: np.ndarray) -> np.ndarray | None:
    """Whole pixels by which the picture jumped, which is zero for ordinary movement; or None after a cut."""
    in_place, (height, width) = _correlation(before, after), before.shape
    if in_place > ALIKE:
        return np.zeros(2)
    window = cv2.createHanningWindow((width, height), cv2.CV_32F) ** 0.5
    peak, _ = cv2.phaseCorrelate((before - before.mean()) * window, (after - after.mean()) * window)
    x, y = slide = np.rint(peak).astype(int)
    left = before[max(-y, 0) : height - max(y, 0), max(-x, 0) : width - max(x, 0)]
    right = after[max(y, 0) : height - max(-y, 0), max(x, 0) : width - max(-x, 0)]
    needed = np.interp(left.size / before.size, (0, 1), (RELATED_WHEN_APART, RELATED))
    slid = left.size > 0 and _correlation(left, right) > max(float(needed), in_place + SLIDING_GAIN)
    if slid and _unchanged(left, right) >= _unchanged(before, after):
        return slide
    return np.zeros(2) if slid or in_place > RELATED or _unchanged(before, after) > MUCH_UNCHANGED else None


def _gain(before: np.ndarray, after: np.ndarray) -> float:
    """1, unless most of the picture is suddenly brighter or darker by one factor."""
    if abs(cv2.mean(after - before)[0]) < LEAST_EXPOSURE_CHANGE * cv2.mean(after)[0]:
        return 1.0
    low, middle, high = np.quantile((after + 1) / (before + 1), (0.25, 0.5, 0.75)).tolist()
    return middle if high - low < abs(middle - 1) else 1.0


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Blind to a change of exposure."""
    first, second = (first - cv2.mean(first)[0]).ravel(), (second - cv2.mean(second)[0]).ravel()
    return float(first @ second) / (float(first @ first) * float(second @ second) + 1.0) ** 0.5


def _unchanged(before: np.ndarray, after: np.ndarray) -> float:
    """The share that stayed. Before a plain wall, people are all there is to correlate, but they are not the scene."""
    contrast = max(float(before.std()), float(after.std()), LEAST_CONTRAST)
    return float((np.abs(before - after) < SAME_GREY * contrast).mean())
