"""The floor and the scale: from pixels to metres, with y up."""

from dataclasses import dataclass

import numpy as np

from smsnet.core.angles import SIDES
from smsnet.measurement.body import Body, seen_count
from smsnet.measurement.cleaning import FEWEST_FRAMES
from smsnet.measurement.series import rate_of_change, running_median
from smsnet.measurement.view import View

_ANKLE, _SOLE = 0.03, 0.012
"""In heights: the ankle above the heel and toe, and those above the floor, as the network places them."""
_PLANTED = 0.15
"""Heights a second. A foot that rises or sinks faster is off the floor."""
_LEAST_TRAVEL = 1.0
"""In heights. A shorter path does not show the floor's slope."""
_STEEPEST = 15
"""Degrees. A steeper path is stairs or a hill, and not a tilted camera."""
_ROUGHEST = 0.03
"""In heights: the median distance of the planted feet from a line that is taken for the floor."""
_MOST_TAPER = 0.35
"""By how much the person may grow or shrink along a path that still lies across the view."""
_LENS_HEIGHT = 0.7
"""In heights, for a phone in the hand or on a tripod. At this level, a slanting path stays level in the picture."""
MOST_RESIZING = 0.15
"""A person who is larger or smaller by more than this has left the plane that the scale holds for."""


@dataclass(frozen=True)
class Ground:
    """The upright plane in which the person moves. Lengths are in pixels.

    Attributes:
        origin: the floor under the middle of the person's path.
        slope: of the floor in the picture, in degrees anticlockwise; `tilt` is the part that is the camera's own.
        stature: the person's height at the origin, or NaN. It grows by the share `taper` with each pixel to the right.
    """

    origin: complex
    has_floor: bool
    stature: float
    slope: float = 0
    tilt: float = 0
    taper: float = 0

    def levelled(self, points: np.ndarray, *, perspective: bool) -> np.ndarray:
        """Along and above the floor, in pixels as large as those at the origin."""
        z = (points - self.origin) * np.exp(-1j * np.radians(self.tilt))
        x, y = z.real, z.imag - z.real * np.tan(np.radians(self.slope - self.tilt))
        if not perspective or not self.taper:
            return np.asarray(x + 1j * y)
        growth = np.maximum(1 + self.taper * x, 0.1)
        return np.asarray(np.log(growth) / self.taper + 1j * (y / growth))

    def in_plane(self, body: Body) -> np.ndarray:
        """(T,) whether the person is as large as the plane would have them."""
        expected = self.stature * (1 + self.taper * np.nan_to_num((body.joint("hip") - self.origin).real))
        return ~(abs(running_median(body.times, body.statures, 1.0) / expected - 1) > MOST_RESIZING)


def ground_of(body: Body, view: View, *, is_level: bool) -> Ground:
    hips, statures = body.joint("hip").real, body.statures
    whole = np.isfinite(statures)
    stature = float(np.median(statures[whole])) if whole.sum() >= FEWEST_FRAMES else np.nan
    feet = _planted_feet(body)
    if len(feet) < FEWEST_FRAMES:
        joints = body.points[np.isfinite(body.points)]
        return Ground(complex(np.median(joints.real), joints.imag.min()), False, stature)
    size, slope, taper = float(np.median(body.sizes)), 0.0, 0.0
    middle = float(np.median(feet.real))
    sideways = seen_count(view.facing) > seen_count(view.turned) / 2
    if sideways and np.isfinite(stature) and np.ptp(hips[whole]) > _LEAST_TRAVEL * size:
        growth, rise = _slope(hips[whole], statures[whole]), _slope(feet.real, feet.imag)
        heights = feet.imag - rise * feet.real
        is_flat = np.median(abs(heights - np.median(heights))) < _ROUGHEST * size
        if is_flat and abs(growth) * np.ptp(hips[whole]) < _MOST_TAPER * stature and abs(_degrees(rise)) < _STEEPEST:
            stature = float(np.median(statures[whole] - growth * (hips[whole] - middle)))
            slope, taper = _degrees(rise), growth / stature
    slope = 0.0 if is_level else slope
    tilt = slope + _degrees(_LENS_HEIGHT * taper * stature) if slope else 0.0
    level = float(np.median(feet.imag - np.tan(np.radians(slope)) * (feet.real - middle)))
    return Ground(complex(middle, level - _SOLE * size), True, stature, slope, tilt, taper)


def _planted_feet(body: Body) -> np.ndarray:
    """Where the lower foot touched the floor."""
    has_feet = body.has("heel", "big_toe")
    left, right = (
        body.sole(side) if has_feet else body.joint("ankle", side) - 1j * _ANKLE * body.sizes for side in SIDES
    )
    lower = np.where((left.imag < right.imag) | np.isnan(right), left, right)
    rise = rate_of_change(body.times, np.where(np.isfinite(lower), lower.imag, np.nan))
    return np.asarray(lower[abs(rise) < _PLANTED * body.sizes])


def _slope(x: np.ndarray, y: np.ndarray) -> float:
    """Theil and Sen's, over pairs that are far apart, since a planted foot gives many points in one place."""
    step = len(x) // 200 + 1
    run, rise = np.subtract.outer(x[::step], x[::step]), np.subtract.outer(y[::step], y[::step])
    far = run > run.max() / 4
    return float(np.median(rise[far] / run[far])) if far.any() else 0.0


def _degrees(slope: float) -> float:
    return float(np.degrees(np.arctan(slope)))
