"""From where the camera sees the person: from the side, and facing which way, or not from the side."""

from dataclasses import dataclass

import numpy as np

from smsnet.core.angles import SIDES
from smsnet.measurement.body import SEGMENTS, Body, mean_of_known
from smsnet.measurement.series import lasting, running_median

_FRONT_WIDTHS = {"shoulder": 0.70, "hip": 0.44}
"""How far apart the two are from the front, in trunk lengths."""
MOST_TURNED = 45
"""Degrees from a side view. There, a limb at 30 degrees to the vertical appears at 22."""
_LEAST_CUE = 0.15
"""Of the 1 that a clear side view gives."""
_SECONDS = 1.0
"""Hips and shoulders swing about with each stride, so the view is judged over a whole one."""


@dataclass(frozen=True, eq=False)
class View:
    """
    Attributes:
        turned: (T,) roughly how many degrees the person is turned from a side view. Even a true one reads about 15.
        facing: (T,) 1 for someone who, stood upright, would face the picture's right; -1 for left; NaN if not sideways.
    """

    turned: np.ndarray
    facing: np.ndarray


def view_of(body: Body, facing: str | None) -> View:
    """With `facing`, the user vouches for a side view."""
    times, present = body.times, np.isfinite(body.points).any(1)
    trunk = np.fmax(body.length("trunk"), SEGMENTS["trunk"][2] * body.sizes)
    widths = [
        abs(body.joint(part, "left") - body.joint(part, "right")) / width for part, width in _FRONT_WIDTHS.items()
    ]
    # A far side that is hidden altogether shows a side view as well as one that lies behind the near side.
    one_sided = np.where(np.isfinite(body.segment("trunk")), 0, np.nan)
    width = np.fmax(mean_of_known(*widths) / trunk, one_sided)
    turned = np.where(present, np.degrees(np.arcsin(running_median(times, width, _SECONDS).clip(0, 1))), np.nan)
    if facing:
        return View(turned, np.where(present, 1.0 if facing == "right" else -1.0, np.nan))
    cue = running_median(times, _forward_cue(body), _SECONDS)
    sideways = [
        lasting(times, (turned <= MOST_TURNED) & (sign * cue > _LEAST_CUE), _least(times[present])) for sign in (1, -1)
    ]
    return View(turned, np.select(sideways, [1.0, -1.0], np.nan))


def _least(times: np.ndarray) -> float:
    """A side view that is briefer than this is a moment of a turn."""
    return float(min(_SECONDS / 2, np.ptp(times) / 2)) if len(times) else 0.0


def _forward_cue(body: Body) -> np.ndarray:
    """The nose is before the ears, toes point forwards and knees bend one way, however the body is turned over."""

    def across(vector: np.ndarray, down: np.ndarray, share: float) -> np.ndarray:
        return np.asarray((vector * np.exp(-1j * np.angle(down))).imag / (share * body.sizes)).clip(-1, 1)

    ears = mean_of_known(*(body.joint("ear", side) for side in SIDES))
    face = across(body.joint("nose") - ears, body.segment("trunk"), 0.07)
    shanks = [body.segment("shank", side) for side in SIDES]
    feet = [across(body.segment("foot", side), shank, 0.11) for side, shank in zip(SIDES, shanks, strict=True)]
    knees = [across(body.segment("thigh", side), shank, 0.15) for side, shank in zip(SIDES, shanks, strict=True)]
    return mean_of_known(face, mean_of_known(*feet), mean_of_known(*knees))
