"""Interlaced footage that was saved again without its mark, which only its combed edges give away."""

import cv2
import numpy as np

LEAST_COMBED_CELLS = 3
"""Frames of seven progressive clips had none. Woven from two frames of people walking, nine in ten had 5 or more."""
_CELL = 16
_COLUMN_STEP = 8
_NOISE = 8
"""Grey levels by which lines may differ through noise alone."""


def uncomb(rgb: np.ndarray) -> np.ndarray:
    """If the picture is combed, remakes its odd lines from the even ones, in place. Returns it."""
    if _combed_cells(rgb) >= LEAST_COMBED_CELLS:
        rgb[1:-1:2] = cv2.addWeighted(rgb[:-2:2], 0.5, rgb[2::2], 0.5, 0)
    return rgb


def _combed_cells(rgb: np.ndarray) -> int:
    """The squares in which a line is far more like the next but one than like the next. Nature has next to none."""
    down, across = (rgb.shape[0] - 2) // _CELL, rgb.shape[1] // _CELL
    if down < 1 or across < 1:
        return 0
    green, rows = np.ascontiguousarray(rgb[:, : across * _CELL : _COLUMN_STEP, 1]), down * _CELL
    near, far = (
        cv2.resize(cv2.absdiff(green[:rows], green[gap : rows + gap]), (across, down), interpolation=cv2.INTER_AREA)
        for gap in (1, 2)
    )
    return int(np.count_nonzero(near > 2.0 * far + _NOISE))
