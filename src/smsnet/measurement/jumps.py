"""Jumps, and their height from the time in the air."""

from dataclasses import dataclass

import numpy as np
from scipy import signal

from smsnet.core.angles import SIDES
from smsnet.measurement.body import Body
from smsnet.measurement.series import crossing, frame_rate, known

GRAVITY = 9.81
SLOWEST_RATE = 20
"""Frames a second. Here, one frame is already a fifth of the height of an ordinary jump."""
_USUAL_HEIGHT = 1.7
_LEAST_CLEARANCE = 0.04
"""In heights, for the lower foot."""
_SHORTEST_FLIGHT = 0.22
"""Seconds, or 6 cm. A runner's flight is shorter."""
_LEVELS = np.array([0.2, 0.5])
"""Shares of the feet's rise. The filter rounds off the moment of contact, so that is carried on from these two."""
_STANDING = 0.25
"""Seconds before and after a flight in which the floor is read."""
_UNEVEN_FLOOR = 0.05
"""In heights."""
_FALLING = (0.5, 1.8)
"""The hips' acceleration in g. Swinging arms and tucked legs take it some way from 1."""


@dataclass(frozen=True)
class Jump:
    """Times are in seconds. The height is that of the centre of mass, in metres: g x flight_time² / 8."""

    take_off: float
    landing: float
    flight_time: float
    height: float


def find_jumps(body: Body, slope: float, height: float | None) -> tuple[list[Jump], list[str]]:
    """The jumps, and why other times with both feet off the floor give no height."""
    times, level = body.times, np.exp(-1j * np.radians(slope))
    size = float(np.median(body.sizes))
    feet = np.minimum(*((body.sole(side) * level).imag for side in SIDES)) / size
    hips = (body.joint("hip") * level).imag / size
    rate, doubts = frame_rate(times), {}
    jumps: list[Jump] = []
    for run in known(feet + hips):
        t, lift = times[run], feet[run]
        tops, shapes = signal.find_peaks(lift, prominence=_LEAST_CLEARANCE, width=0, wlen=max(round(12 * rate), 3))
        for top, rise, fall in zip(tops, shapes["left_ips"], shapes["right_ips"], strict=True):
            reach = round(0.35 * (fall - rise) + _STANDING * rate)
            ends = max(int(rise) - reach, 0), min(int(fall) + reach, len(t) - 1)
            (take_off, before), (landing, after) = (_contact(t, lift, top, end) for end in ends)
            flight, aloft = landing - take_off, (t > take_off) & (t < landing)
            if not flight >= _SHORTEST_FLIGHT or aloft.sum() < 3 or (jumps and take_off < jumps[-1].landing):
                continue
            curve = np.polynomial.Polynomial.fit(t[aloft], hips[run][aloft], 2)
            is_arc = np.std(hips[run][aloft] - curve(t[aloft])) < 0.4 * np.std(hips[run][aloft])
            falling = -float(curve.deriv(2)(0)) * (height or _USUAL_HEIGHT) / GRAVITY
            is_slow = (
                0 < falling <= _FALLING[0]
                and flight > 2 * _SHORTEST_FLIGHT
                and np.ptp(hips[run][aloft]) > _LEAST_CLEARANCE
            )
            if not is_arc or not (is_slow or _FALLING[0] < falling < _FALLING[1]):
                continue
            if abs(before - after) > _UNEVEN_FLOOR:
                doubts["it does not end at the level where it began"] = take_off
            elif rate < SLOWEST_RATE:
                doubts[f"timing a flight takes at least {SLOWEST_RATE} frames a second"] = take_off
            elif is_slow:
                cause = "the body falls too slowly. If the clip is in slow motion, give its true frame rate"
                doubts[cause] = take_off
            else:
                jumps.append(Jump(take_off, landing, flight, GRAVITY * flight**2 / 8))
    return jumps, [f"Both feet leave the floor at {time:.1f} s, but {cause}." for cause, time in doubts.items()]


def _contact(times: np.ndarray, lift: np.ndarray, top: int, end: int) -> tuple[float, float]:
    """When the feet are at the floor between rows `top` and `end`, and that floor's level."""
    side = lift[min(top, end) : max(top, end) + 1]
    standing = side[side <= side.min() + _LEVELS[0] * (lift[top] - side.min())]
    floor = float(np.median(standing))
    if len(standing) < 2:  # The clip begins or ends in the air.
        return np.nan, floor
    low, high = (crossing(times, lift, top, end, floor + share * (lift[top] - floor)) for share in _LEVELS)
    to_low, to_high = 1 - np.sqrt(1 - _LEVELS)  # On a parabola, as shares of the time to its top.
    return float(low - (high - low) * to_low / (to_high - to_low)), floor
