"""Signed angles in the plane of a side view, by the clinical conventions, and angles of the user's own."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from smsnet.core.angles import SIDES
from smsnet.measurement.body import SEGMENTS, Body
from smsnet.measurement.cleaning import SHORTEST_STRETCH
from smsnet.measurement.series import frame_rate, known, lasting, running_median
from smsnet.measurement.view import View


class Definition(NamedTuple):
    """`sign` times the turn from one segment to another, anticlockwise for someone facing right, plus `offset`."""

    first: str | None
    """None is straight down."""
    second: str
    sign: int
    offset: float
    lowest: float
    """The angle lies in the 360 degrees from here."""
    meaning: str


DEFINITIONS = {
    "hip_flexion": Definition("trunk", "thigh", 1, 0, -135, "0 is in line with the trunk; below 0 is extension"),
    "knee_flexion": Definition("thigh", "shank", -1, 0, -90, "0 is straight; below 0 is hyperextension"),
    "ankle_dorsiflexion": Definition("shank", "foot", 1, -90, -180, "0 is a right angle; below 0 is plantarflexion"),
    "shoulder_flexion": Definition("trunk", "upper_arm", 1, 0, -120, "0 is along the trunk; below 0 is extension"),
    "elbow_flexion": Definition("upper_arm", "forearm", 1, 0, -180, "0 is straight"),
    "trunk_inclination": Definition(None, "trunk", -1, 0, -180, "from the vertical; leaning forwards is positive"),
    "thigh_inclination": Definition(None, "thigh", 1, 0, -180, "from the vertical; knee ahead of hip is positive"),
    "shank_inclination": Definition(None, "shank", -1, 0, -180, "from the vertical; knee ahead of ankle is positive"),
    "foot_inclination": Definition(None, "foot", 1, -90, -180, "from the floor; toes up is positive"),
}
SIGNED = {
    f"{side}_{kind}".lstrip("_"): (side, kind)
    for kind in DEFINITIONS
    for side in (("",) if kind.startswith("trunk") else SIDES)
}
"""Each angle's side and kind."""
_SHORTEST_SEGMENT = 0.6
"""Of its full length. A shorter one points at the camera by over 50 degrees, and its direction is mostly noise."""
_RANGES = {"knee_flexion": (-25, 175), "elbow_flexion": (-25, 175), "ankle_dorsiflexion": (-80, 55)}
"""Degrees. A joint that seems to go further has turned out of the plane, or is misplaced."""
_SPIKE = 10
"""Degrees above or below both neighbours, at 30 frames a second. A swing of 90 at 2 Hz peaks 4 above them."""
_MARGIN = 0.04
"""Seconds either side of a wrong frame, into which the filter has spread it."""

NOT_SEEN = "the joints were out of view or unsure"
NOT_SIDEWAYS = "the person was not seen from the side"
OUT_OF_PLANE = "the limb pointed at the camera, or its joints were misplaced"


def joints_of(name: str) -> list[str]:
    """The joints that a signed angle rests on. The trunk runs between the two sides."""
    side, kind = SIGNED[name]
    segments = filter(None, DEFINITIONS[kind][:2])
    sides = {each: SIDES if each == "trunk" else [side] for each in segments}
    return [f"{one}_{part}" for each in sides for one in sides[each] for part in SEGMENTS[each][:2]]


def signed_angles(body: Body, view: View, tilt: float) -> tuple[dict[str, np.ndarray], dict[str, dict[str, int]]]:
    """Each angle that the skeleton has joints for, and for each the frames that were left out, by reason."""
    angles, reasons, wrong_feet = {}, {}, {}
    present, down = np.isfinite(body.points).any(1), np.exp(1j * np.radians(tilt - 90))
    for name, (side, kind) in SIGNED.items():
        if not body.has(*(joint.partition("_")[2] for joint in joints_of(name))):
            continue
        first, second, sign, offset, lowest, _ = DEFINITIONS[kind]
        segments = {each: body.segment(each, "" if each == "trunk" else side) for each in (first, second) if each}
        turn = np.angle(segments[second] * np.conj(segments[first] if first else down), deg=True)
        degrees = (sign * view.facing * turn + offset - lowest) % 360 + lowest
        shares = np.min([abs(vector) / SEGMENTS[each][2] for each, vector in segments.items()], 0) / body.sizes
        wrong = np.fmin(running_median(body.times, shares, 0.2), shares / 0.8) < _SHORTEST_SEGMENT
        wrong |= _impossible(kind, degrees, body.times)
        if kind == "ankle_dorsiflexion":
            wrong_feet[side] = wrong
        elif kind == "foot_inclination":
            wrong |= wrong_feet.get(side, False)
        wrong = ndimage.maximum_filter1d(wrong, 2 * round(_MARGIN * frame_rate(body.times)) + 1)
        kept = lasting(body.times, ~wrong & np.isfinite(degrees), SHORTEST_STRETCH)
        angles[name] = np.where(kept, degrees, np.nan)
        if kind not in _RANGES:
            _unwrap(angles[name], lowest)
        seen, sideways = np.isfinite(turn), np.isfinite(view.facing)
        masks = {NOT_SEEN: present & ~seen, NOT_SIDEWAYS: seen & ~sideways, OUT_OF_PLANE: seen & sideways & ~kept}
        reasons[name] = {reason: int(mask.sum()) for reason, mask in masks.items() if mask.any()}
    return angles, reasons


def _impossible(kind: str, degrees: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Beyond the joint's range, or there and back in one frame."""
    low, high = _RANGES.get(kind, (-np.inf, np.inf))
    rise, fall = np.diff(degrees, prepend=np.nan), -np.diff(degrees, append=np.nan)
    spike = np.maximum(np.minimum(rise, fall), -np.maximum(rise, fall))
    return np.asarray(
        (degrees < low) | (degrees > high) | (spike > _SPIKE * np.maximum(30 * np.gradient(times), 1) ** 2)
    )


def _unwrap(degrees: np.ndarray, lowest: float) -> None:
    """A somersault or a circling arm counts on past a half turn, with the middle of each stretch in the usual range."""
    for run in known(degrees):
        turning = np.unwrap(degrees[run], period=360)
        degrees[run] = turning - 360 * ((np.median(turning) - lowest) // 360)


def own_angles(body: Body, corners: Mapping[str, Sequence[str]]) -> dict[str, np.ndarray]:
    """At the middle one of three joints, from 0 to 180, as they appear in the picture."""
    angles = {}
    for name, joints in corners.items():
        a, corner, b = (body.points[:, body.skeleton.find(joint)] for joint in joints)
        angles[name] = abs(np.angle((a - corner) * np.conj(b - corner), deg=True))
    return angles
