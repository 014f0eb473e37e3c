"""Heel strikes and toe offs from the feet's reach before and behind the hips (Zeni, Richards and Higginson, 2008).

Nothing here needs the person to move across the picture, so a treadmill or a following camera does as well.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from smsnet.core.angles import SIDES
from smsnet.measurement.body import SEGMENTS, Body, seen_count
from smsnet.measurement.series import crossing, peak_times, running_median

SLOWEST_RATE = 14
"""Frames a second. Below this, the two feet's time on the floor together is under two frames."""
_LEAST_SWING = 0.08
"""In heights: how far a foot must swing past the hips. A shuffling step is 0.15, and an ordinary one 0.4."""
_STEP_SECONDS = (0.18, 1.6)
_FEWEST_STRIKES = 3
_LOWEST_HIPS = 0.35
"""In heights above the lower ankle. Walking has 0.43, and a lunge or a saddle less than this."""
_RUNNING_STEP = 0.45
"""Seconds. In quicker steps a foot may reach its farthest while in the air, so contact is read from its height too."""
_CONTACT = 0.02
"""In heights above the foot's lowest place."""


@dataclass(frozen=True)
class Stride:
    """From one heel strike to the same foot's next. Times are in seconds, and what the clip does not show is NaN.

    Attributes:
        step_time, step_length: from the other foot's strike to this one. The length is in metres.
        step_percent: the same length as a percentage of the person's height, which needs no scale.
        stance_time, stance_percent: from the strike to the toe off, and that as a percentage of `stride_time`.
        hip_range, knee_range, ankle_range: degrees, over the stride.
    """

    side: str
    heel_strike: float
    toe_off: float
    stride_time: float
    step_time: float
    stance_time: float
    stance_percent: float
    step_length: float
    step_percent: float
    hip_range: float
    knee_range: float
    ankle_range: float


@dataclass(frozen=True)
class Gait:
    """Strides in order of time, and their means."""

    strides: list[Stride]

    def mean(self, name: str, side: str | None = None) -> float:
        """Of one of a `Stride`'s numbers. For both sides, it is the mean of each side's mean."""
        if side is None:
            return (self.mean(name, "left") + self.mean(name, "right")) / 2
        values = [value for each in self.strides if each.side == side and np.isfinite(value := getattr(each, name))]
        return float(np.mean(values)) if values else np.nan

    def asymmetry(self, name: str) -> float:
        """Left minus right, as a percentage of their mean: Robinson's symmetry index."""
        return 100 * (self.mean(name, "left") - self.mean(name, "right")) / (self.mean(name) or np.nan)

    @property
    def cadence(self) -> float:
        """Steps a minute."""
        return 60 / self.mean("step_time")

    @property
    def speed(self) -> float:
        """Metres a second, over the floor or the belt."""
        return self.mean("step_length") / self.mean("step_time")


class _Foot:
    def __init__(self, body: Body, side: str, facing: np.ndarray, tilt: float) -> None:
        self.times, self.side = body.times, side
        level = np.exp(-1j * np.radians(tilt))
        ankle = (body.joint("ankle", side) - body.joint("hip")) * level
        parts = [(body.joint(part, side) - body.joint("ankle", side)) * level for part in ("heel", "big_toe")]
        has_foot = min(map(seen_count, parts)) > seen_count(ankle) / 2
        # A heel or toe that is lost for a while keeps its place about the ankle.
        heel, toe = (running_median(self.times, each.real, 0) if has_foot else 0 for each in parts)
        self.heel, self.toe = facing * (ankle.real + heel), facing * (ankle.real + toe)
        self.drop = -ankle.imag / body.sizes
        self.heights = (body.sole(side) * level).imag / body.sizes[0]
        self.has_foot, self.sizes = has_foot, body.sizes
        self.strikes = peak_times(self.times, self.heel / body.sizes, _LEAST_SWING)
        self.offs = peak_times(self.times, -self.toe / body.sizes, _LEAST_SWING)

    def at(self, values: np.ndarray, time: float) -> float:
        return float(np.interp(time, self.times, values))

    def between(self, start: float, end: float) -> slice:
        return slice(*np.searchsorted(self.times, [start, end]))

    def stance(self, strike: float, step: float) -> tuple[float, float]:
        """When the foot met the floor and left it. `step` is roughly how long a step takes."""
        later = self.offs[(self.offs > strike) & (np.interp(self.offs, self.times, self.toe) < 0)]
        if not len(later) or later[0] - strike > 2 * step or np.isnan(self.toe[self.between(strike, later[0])]).any():
            return (strike if step >= _RUNNING_STEP else np.nan), np.nan
        off = float(later[0])
        if step >= _RUNNING_STEP:  # In a walk, a foot stays down until the other has landed.
            return strike, off if off - strike > 0.8 * step else np.nan
        rows = self.between(strike, off)
        if not self.has_foot or rows.stop - rows.start < 3 or np.isnan(self.heights[rows]).any():
            return np.nan, np.nan
        depths = np.percentile(self.heights[rows], 15) - self.heights
        lowest = rows.start + int(depths[rows].argmax())
        level = -_CONTACT * self.sizes[lowest] / self.sizes[0]
        down, up = (crossing(self.times, depths, lowest, end, level) for end in (rows.start, rows.stop - 1))
        return float(np.fmax(down, strike)), float(np.fmin(up, off))


def find_gait(
    body: Body,
    facing: np.ndarray,
    tilt: float,
    scales: np.ndarray,
    statures: np.ndarray,
    angles: Mapping[str, np.ndarray],
) -> Gait | None:
    """`scales` is metres a pixel and `statures` the height in pixels, frame by frame. Either may be NaN."""
    left, right = (_Foot(body, side, facing, tilt) for side in SIDES)
    other = {left: right, right: left}
    strikes = sorted(((float(time), foot) for foot in other for time in foot.strikes), key=lambda strike: strike[0])
    hips = running_median(body.times, np.fmax(left.drop, right.drop), 0.6)
    bouts: list[list[tuple[float, _Foot]]] = [[]]
    for time, foot in strikes:
        if (
            not (foot.at(hips, time) > _LOWEST_HIPS and foot.at(foot.heel, time) > 0)
            or foot.at(other[foot].heel, time) > 0
        ):
            continue
        if bouts[-1]:
            before, last = bouts[-1][-1]
            turns = foot.at(facing, before) != foot.at(facing, time)
            if last is foot or turns or not _STEP_SECONDS[0] < time - before < _STEP_SECONDS[1]:
                bouts.append([])
        bouts[-1].append((time, foot))
    strides = [
        stride
        for bout in bouts
        if len(bout) >= _FEWEST_STRIKES
        for stride in _strides(bout, other, scales, statures, angles)
    ]
    return Gait(strides) if strides else None


def _strides(
    bout: list[tuple[float, _Foot]],
    other: dict[_Foot, _Foot],
    scales: np.ndarray,
    statures: np.ndarray,
    angles: Mapping[str, np.ndarray],
) -> list[Stride]:
    usual_step = float(np.median(np.diff([time for time, _ in bout])))
    contacts = np.array([foot.stance(time, usual_step) for time, foot in bout])
    # Where contact is not seen in a run, the farthest reach still gives the rhythm.
    lead = np.nan_to_num(contacts[:, 0] - [time for time, _ in bout], nan=-1)
    usual_lead = np.median(lead[lead >= 0]) if (lead >= 0).any() else 0
    strikes = np.r_[np.nan, [time for time, _ in bout] + np.where(lead >= 0, lead, usual_lead), np.nan, np.nan].tolist()
    is_running = bool((contacts[:, 1] - contacts[:, 0] < usual_step).sum() > seen_count(contacts[:, 1]) / 2)
    strides = []
    for number, (_, foot) in enumerate(bout):
        before, strike, _, again = strikes[number : number + 4]
        off = float(contacts[number, 1])
        if is_running:
            pixels = _speed(foot, strike, off) * (strike - before)
        else:  # The toe behind is still where it stood, while that heel has lifted.
            pixels = foot.at(foot.heel - other[foot].toe, strike) + _length(other[foot]) * foot.at(foot.sizes, strike)
        ranges = [
            float(np.ptp(angles[name][foot.between(strike, again)])) if name in angles and again > strike else np.nan
            for name in (f"{foot.side}_{kind}" for kind in ("hip_flexion", "knee_flexion", "ankle_dorsiflexion"))
        ]
        times = again - strike, strike - before, off - strike, 100 * (off - strike) / (again - strike)
        lengths = pixels * foot.at(scales, strike), 100 * pixels / foot.at(statures, strike)
        strides.append(Stride(foot.side, strike, off, *times, *lengths, *ranges))
    return strides


def _length(foot: _Foot) -> float:
    """From heel to toe when flat, in heights."""
    return min(float(np.nanpercentile((foot.toe - foot.heel) / foot.sizes, 70)), 1.5 * SEGMENTS["foot"][2])


def _speed(foot: _Foot, strike: float, off: float) -> float:
    """How fast the hips pass over the planted toe, in pixels a second."""
    if np.isnan(off):
        return np.nan
    early, late = strike + 0.2 * (off - strike), strike + 0.8 * (off - strike)
    return (foot.at(foot.toe, early) - foot.at(foot.toe, late)) / (late - early)
