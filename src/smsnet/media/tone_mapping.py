"""HDR and wide-gamut pictures as an ordinary (BT.709) screen should show them."""

from functools import cache

import cv2
import numpy as np

# ITU-T H.273's codes, which video and HEIF photos share.
PQ, HLG, BT2020 = 16, 18, 9
WHITE_NITS = 203
"""How bright a white shirt is in HDR, by ITU-R BT.2408."""
KNEE = 0.7
"""Light up to this share of white is kept. Above it highlights are compressed, so that none is clipped flat."""
_GAMMA = 2.4
_BT2020_TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])
_CODES = np.arange(256) / 255
_ROOT_TO_GAMMA = np.rint(255 * _CODES ** (2 / _GAMMA)).astype(np.uint8)
_STRIP_ROWS = 16
"""Few enough for the floats to stay in the processor's cache."""


def tone_map(rgb: np.ndarray, transfer: int, primaries: int) -> np.ndarray:
    """Converts a contiguous uint8 RGB picture in place, and returns it. An ordinary picture is left as it is."""
    if transfer not in (PQ, HLG) and primaries != BT2020:
        return rgb
    # HDR's primaries are BT.2020's unless the file names others. P3, the usual other, is close to BT.709.
    gamut = _BT2020_TO_BT709 if primaries in (0, 2, BT2020) else np.eye(3)
    for top in range(0, len(rgb), _STRIP_ROWS):
        strip = rgb[top : top + _STRIP_ROWS]
        light = cv2.transform(cv2.LUT(strip, _light_of_codes(transfer)), gamut)
        cv2.threshold(light, 0, 0, cv2.THRESH_TOZERO, dst=light)
        # A square root is far cheaper than a power, and leaves 8 bits enough for a table to do the rest.
        cv2.LUT(cv2.convertScaleAbs(cv2.sqrt(light, dst=light), alpha=255), _ROOT_TO_GAMMA, dst=strip)
    return rgb


@cache
def _light_of_codes(transfer: int) -> np.ndarray:
    """For each 8-bit code, its light on a screen whose white is 1. The constants are ITU-R BT.2100's."""
    if transfer == PQ:
        root = _CODES ** (1 / 78.84375)
        nits = 10_000 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
    elif transfer == HLG:
        scene = np.where(_CODES <= 0.5, _CODES**2 / 3, (np.exp((_CODES - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        nits = 1000 * scene**1.2
    else:
        return (_CODES**_GAMMA).astype(np.float32)
    light = nits / WHITE_NITS
    excess = np.maximum(light - KNEE, 0)
    return (light - excess + (1 - KNEE) * excess / (excess + 1 - KNEE)).astype(np.float32)
