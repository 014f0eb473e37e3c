"""Repetitions: a movement away from a resting position and back, made on the spot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import signal

from smsnet.core.angles import SIDES
from smsnet.measurement.body import Body
from smsnet.measurement.series import bridged, crossing, running_median, stretches

HEIGHTS = {
    "hip_height": "the hips above the ankles",
    "left_wrist_height": "the left wrist above the shoulder",
    "right_wrist_height": "the right wrist above the shoulder",
}
"""Signals that any view shows, as percentages of the person's height."""
_LEAST_RANGES = {"hip_height": 10.0, "left_wrist_height": 20.0, "right_wrist_height": 20.0}
_LEAST_DEGREES = 30.0
_LEAST_CHOSEN = 1 / 3
"""The share of those least ranges that will do for a signal that the user names."""
_LEAST_SHARE = 0.4
"""Of the signal's whole range. Less is a wobble within a repetition."""
_LEAST_RETURN = 0.2
"""Of its range, for a repetition that the clip's start or end cuts off."""
_MOVING = 0.07
"""A repetition starts and ends at this share of its range from rest."""
_SECONDS = (0.15, 20)
"""For the way out, and for the way back."""
_ALONE = 1.6
"""How many times the least range a movement needs if it is made only once."""
_FEWEST_AMONG_EVENTS = 3
"""In a clip with steps or jumps, fewer are the setting off and the stopping."""
_PAUSE = 0.5
"""Seconds at rest, in which the lowest frame is a matter of noise."""
_LONGEST_GAP = 1.0
_MOST_TRAVEL = 0.3
"""In heights, between the person's place before and after."""


@dataclass(frozen=True)
class Repetition:
    """Times are in seconds, and NaN beyond the clip's ends.

    Attributes:
        signal: what was counted: an angle, in degrees, or a height, as a percentage of the person's.
        turn: when it was farthest from rest. `out_time` and `back_time`, before and after that, are the tempo.
        rest, extreme: the signal at rest and at the turn. The range of motion is the difference.
    """

    signal: str
    start: float
    turn: float
    end: float
    out_time: float
    back_time: float
    rest: float
    extreme: float
    range_of_motion: float


def height_signals(body: Body, statures: np.ndarray) -> dict[str, np.ndarray]:
    ankle = np.fmin(*(body.joint("ankle", side).imag for side in SIDES))
    rises = [body.joint("hip").imag - ankle]
    rises += [(body.joint("wrist", side) - body.joint("shoulder", side)).imag for side in SIDES]
    return {
        name: 100 * rise / statures for name, rise in zip(HEIGHTS, rises, strict=True) if body.has("hip", "shoulder")
    }


def find_repetitions(
    body: Body,
    statures: np.ndarray,
    signals: Mapping[str, np.ndarray],
    own: Sequence[str],
    busy: Sequence[tuple[float, float]],
) -> list[Repetition]:
    """Those of the signal that tells most, the user's `own` angles first. None is counted in a `busy` span of time."""
    times = body.times
    free = np.ones(len(times), bool)
    places = [body.joint(part) for part in ("hip", "ankle")]
    paths = np.array([running_median(times, z.real, 0) + 1j * running_median(times, z.imag, 0) for z in places])
    for span in busy:
        free[slice(*np.searchsorted(times, span))] = False

    def is_on_the_spot(each: Repetition) -> bool:
        span = np.nan_to_num([each.start, each.end], nan=each.turn)
        first, last = np.searchsorted(times, span + np.array([-_PAUSE, _PAUSE])).clip(max=len(times) - 1)
        # Across the picture, with hips and feet both, or towards the camera.
        across = np.fmin(*abs(paths[:, last] - paths[:, first]))
        travel = np.fmax(across, 2 * abs(statures[last] - statures[first])) / statures[first]
        return bool(free[slice(*np.searchsorted(times, span))].all() and not travel > _MOST_TRAVEL)

    def best(names: Sequence[str], fewest: int) -> list[Repetition]:
        found = [
            [*filter(is_on_the_spot, _of_signal(times, name, signals[name], 1))] for name in names if name in signals
        ]
        most = max(found, key=lambda each: np.nansum([one.range_of_motion for one in each]), default=[])
        whole = [each for each in most if np.isfinite(each.end - each.start)]
        if len(whole) < (_FEWEST_AMONG_EVENTS if busy else fewest):
            return []
        is_large = whole[0].range_of_motion > _ALONE * _LEAST_RANGES.get(whole[0].signal, _LEAST_DEGREES)
        return most if len(whole) > 1 or is_large else []

    def both(*kinds: str) -> list[str]:
        return [f"{side}_{kind}" for kind in kinds for side in SIDES]

    # Arms swing along with legs, and one wave of an arm is no exercise.
    candidates = [
        best(own, 1),
        best(both("knee_flexion", "hip_flexion"), 1),
        best(["hip_height"], 1),
        best(both("elbow_flexion", "shoulder_flexion"), 2),
        best(both("wrist_height"), 2),
    ]
    return next(each for each in candidates if 2 * len(each) >= max(map(len, candidates)))


def count_repetitions(times: np.ndarray, name: str, values: np.ndarray) -> list[Repetition]:
    """Of a signal that the user names, wherever the person goes."""
    return _of_signal(times, name, values, _LEAST_CHOSEN)


def _of_signal(times: np.ndarray, name: str, values: np.ndarray, leniency: float) -> list[Repetition]:
    """Rest is the end of the range that gives more repetitions, or else the one where the clip begins."""
    seen = np.isfinite(values)
    if not seen.any():
        return []
    low, high = np.percentile(values[seen], [2, 98])
    least = max(leniency * _LEAST_RANGES.get(name, _LEAST_DEGREES), _LEAST_SHARE * (high - low))
    joined = np.interp(times, times[seen], values[seen])
    signs = (1, -1) if values[seen][0] < (low + high) / 2 else (-1, 1)
    runs = stretches(bridged(times, seen, _LONGEST_GAP))
    found = [
        [each for run in runs for each in _peaks(times[run], joined[run], seen[run], name, sign, least)]
        for sign in signs
    ]
    return max(found, key=len)


def _peaks(
    times: np.ndarray, values: np.ndarray, seen: np.ndarray, name: str, sign: int, least: float
) -> list[Repetition]:
    values = sign * values
    tops = signal.find_peaks(np.r_[values.min(), values, values.min()], prominence=least)[0] - 1
    bounds, found = [0, *tops, len(values) - 1], []
    for top, before, after in zip(tops, bounds, bounds[2:], strict=False):
        rises = values[top] - np.array(
            [_rest(times[side], values[side]) for side in (slice(before, top + 1), slice(top, after + 1))]
        )
        rise = float(rises.max())
        if rise < least or rises.min() < _LEAST_RETURN * rise:
            continue
        start, end = (
            np.nan
            if bound in (0, len(values) - 1) and own < (1 - 2 * _MOVING) * rise  # Cut off, while still far from rest
            else crossing(times, values, top, bound, values[top] - (1 - _MOVING) * own)
            for bound, own in zip((before, after), rises, strict=True)
        )
        # The middle of a pause, in which the very highest frame is a matter of noise.
        turn = sum(crossing(times, values, top, bound, values[top] - _MOVING * rise) for bound in (before, after)) / 2
        if any(seconds < _SECONDS[0] or seconds > _SECONDS[1] for seconds in (turn - start, end - turn)):
            continue
        rest = sign * (float(values[top]) - rise)
        extreme = sign * float(values[top]) if seen[max(top - 1, 0) : top + 2].all() else np.nan
        found.append(Repetition(name, start, turn, end, turn - start, end - turn, rest, extreme, abs(extreme - rest)))
    return found


def _rest(times: np.ndarray, values: np.ndarray) -> float:
    resting = values <= values.min() + _MOVING * np.ptp(values)
    return float(np.median(values[resting]) if resting.mean() * np.ptp(times) > _PAUSE else values.min())
