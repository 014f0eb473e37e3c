"""From everyone's raw joints to one person's measurements, with a reason for all that is left out."""

import math

import numpy as np

from smsnet.core.errors import InputError
from smsnet.core.geometry import box_sides
from smsnet.measurement import choice, gait, jumps
from smsnet.measurement.angles import NOT_SEEN, NOT_SIDEWAYS, own_angles, signed_angles
from smsnet.measurement.body import NOWHERE, Body, seen_count
from smsnet.measurement.camera import Camera, camera_of
from smsnet.measurement.cleaning import FEWEST_FRAMES, SHORTEST_STRETCH, Cleaned, clean
from smsnet.measurement.footage import Footage, Person
from smsnet.measurement.ground import MOST_RESIZING, Ground, ground_of
from smsnet.measurement.motion import Motion
from smsnet.measurement.repetitions import count_repetitions, find_repetitions, height_signals
from smsnet.measurement.series import HIGHEST_CUTOFF, frame_rate, running_median
from smsnet.measurement.settings import STATURES, Settings
from smsnet.measurement.view import View, view_of

_EDGE = 0.005
"""Of the picture's longer side. The network puts a joint that is out of the picture at its edge."""
_OBLIQUE = 30
"""Degrees from a side view, beyond which angles come with a caution."""
_SMALL = 150
"""Pixels. For someone shorter, a pixel at the knee is over 3 degrees."""
_MOST_ROLL = 3
"""Degrees by which a moving camera may roll before the vertical is unknown."""
_AROUND_JUMP = 0.3
"""Seconds. The crouch before and after a jump is no repetition."""
_NO_FEET = "the feet were not seen"


def analyse(footage: Footage, settings: Settings, source: str = "") -> Motion:
    ids = choice.choose(footage, settings.person, settings.at)
    person, times = choice.joined(footage, ids), footage.times
    seconds = float(np.ptp(times[person.rows]))
    if len(person.rows) < FEWEST_FRAMES or seconds < SHORTEST_STRETCH:
        raise InputError(
            f"person {ids[0]} is in view for {len(person.rows)} frame{'s' * (len(person.rows) > 1)} ({seconds:.2f} s), "
            f"which is too short to filter. It takes at least {FEWEST_FRAMES} frames and {SHORTEST_STRETCH} s."
        )
    camera = camera_of(footage.camera, footage.camera_known, person.rows, footage.size).turned(settings.tilt or 0)
    cleaned = _cleaned(footage, person, camera, settings.cutoff)
    body = cleaned.body
    if not np.isfinite(body.points).any():
        raise InputError(f"no joint of person {ids[0]} is seen clearly for {SHORTEST_STRETCH} s on end.")
    view = view_of(body, settings.facing)
    ground = ground_of(body, view, is_level=settings.tilt is not None or camera.moves)
    notes = [*_on_people(footage, person, ids, settings), *camera.notes, *_on_view(body, view, ground, settings)]
    left_out: dict[str, str] = {}

    angles, gaps = signed_angles(body, view, ground.tilt)
    for name in angles:
        if name.endswith("inclination") and camera.moves and camera.roll > _MOST_ROLL:
            gaps[name] = {"the camera rolls, so the vertical is unknown": seen_count(view.turned)}
            angles[name][:] = np.nan
    own = own_angles(body, settings.angles)
    present = int(np.isfinite(body.points).any(1).sum())
    gaps |= {name: {NOT_SEEN: lost} if (lost := present - seen_count(each)) else {} for name, each in own.items()}
    angles |= own
    for name in [name for name, degrees in angles.items() if not seen_count(degrees)]:
        left_out[name] = max(gaps[name], key=gaps[name].__getitem__, default=NOT_SEEN)

    statures = running_median(times, body.statures, 1.5)
    scales, metres = _scaled(body, ground, camera, statures, settings, left_out, notes)
    walk = gait.find_gait(body, view.facing, ground.tilt, scales, statures, angles)
    leaps = _jumps(body, ground, camera, settings, left_out, notes)
    busy = [(each.take_off - _AROUND_JUMP, each.landing + _AROUND_JUMP) for each in leaps]
    if walk:
        step = 60 / walk.cadence
        busy += [(each.heel_strike - step, each.heel_strike + step) for each in walk.strides]
        if frame_rate(times) < gait.SLOWEST_RATE:
            walk, left_out["steps"] = None, "timing them takes at least 15 frames a second"
    elif body.has("hip", "ankle") and not seen_count(body.joint("ankle") * view.facing):
        left_out["steps"] = NOT_SIDEWAYS if seen_count(body.joint("ankle")) else _NO_FEET
    sizes = statures if seen_count(statures) else body.sizes
    heights = height_signals(body, sizes)
    if settings.count is None:
        repetitions = find_repetitions(body, sizes, angles | heights, list(own), busy)
    elif seen_count(chosen := (angles | heights).get(settings.count, times * np.nan)):
        repetitions = count_repetitions(times, settings.count, chosen)
    else:
        repetitions, left_out["repetitions"] = [], f"{settings.count} could not be measured"

    in_picture = camera.unsteadied(body.points)
    return Motion(
        source,
        ids,
        np.dstack([in_picture.real, in_picture.imag]),
        metres,
        cleaned.filled,
        cleaned.dropped,
        cleaned.swapped,
        angles,
        heights,
        view.facing,
        settings.tilt or ground.tilt,
        repetitions,
        walk,
        leaps,
        left_out,
        gaps,
        notes,
        footage,
        settings,
    )


def _cleaned(footage: Footage, person: Person, camera: Camera, cutoff: float) -> Cleaned:
    shape = len(footage.times), len(footage.skeleton)
    points, scores, box_sizes = np.full(shape, NOWHERE), np.zeros(shape), np.full(shape[0], np.nan)
    edge = _EDGE * max(footage.size)
    inside = ((person.keypoints > edge - 1) & (person.keypoints < np.subtract(footage.size[::-1], edge))).all(-1)
    points[person.rows] = person.keypoints[..., 0] + 1j * person.keypoints[..., 1]
    scores[person.rows], box_sizes[person.rows] = person.scores * inside, box_sides(person.boxes)
    return clean(Body(footage.times, camera.steadied(points), footage.skeleton), scores, box_sizes, cutoff)


def _jumps(
    body: Body, ground: Ground, camera: Camera, settings: Settings, left_out: dict[str, str], notes: list[str]
) -> list[jumps.Jump]:
    if not body.has("hip", "ankle"):
        return []
    if not body.has("heel", "big_toe"):
        left_out["jumps"] = "this skeleton has no heels and toes"
    elif not seen_count(body.sole("left") + body.sole("right")):
        left_out["jumps"] = _NO_FEET
    else:
        found, doubts = jumps.find_jumps(body, ground.slope, settings.height)
        if not camera.moves:
            notes += doubts
            return found
        if found or doubts:
            left_out["jumps"] = "the camera moves"
    return []


def _scaled(
    body: Body,
    ground: Ground,
    camera: Camera,
    statures: np.ndarray,
    settings: Settings,
    left_out: dict[str, str],
    notes: list[str],
) -> tuple[np.ndarray, np.ndarray | None]:
    """Metres a pixel at the person in each frame, and the joints in metres."""
    scales, scale = np.full(len(body.times), np.nan), np.nan
    if settings.height:
        scales, scale = settings.height / statures, settings.height / ground.stature
    elif settings.distance is not None and not camera.moves:
        *ends, length = settings.distance
        scales[:] = scale = length / math.dist(ends[:2], ends[2:])
        if np.isfinite(height := scale * ground.stature) and not STATURES[0] < height < STATURES[1]:
            raise InputError(
                f"the distance makes the person {height:.2f} m tall. "
                "Give it in metres, between two points on their path."
            )
        notes += [f"The distance makes the person {height:.2f} m tall."] if np.isfinite(height) else []
    if not settings.height and settings.distance is None:
        left_out["metres"] = "neither the person's height nor a known distance was given"
    elif camera.moves:
        left_out["metres"] = "the camera moves, so a place in the picture is no fixed place on the floor"
    elif np.isnan(scale):
        left_out["metres"] = "the person was never in view from head to ankle, so their height gives no scale"
    else:
        in_plane = ground.in_plane(body)
        if (share := np.mean(~in_plane[np.isfinite(body.points).any(1)])) > 0:
            notes.append(
                f"The person comes nearer or goes farther. Metres are left out of the {share:.0%} of frames in which "
                f"that changes their size by over {MOST_RESIZING:.0%}."
            )
        if not ground.has_floor:
            notes.append("No foot was seen on the floor, so y counts from the lowest joint.")
        places = ground.levelled(np.where(in_plane[:, None], body.points, NOWHERE), perspective=bool(settings.height))
        if np.isfinite(places).any():
            return scales, scale * np.dstack([places.real, places.imag])
        left_out["metres"] = "the person does not keep their distance from the camera"
    return scales, None


def _on_people(footage: Footage, person: Person, ids: list[int], settings: Settings) -> list[str]:
    notes = []
    others = [str(each) for each in choice.rivals(footage) if each not in ids]
    if others and settings.person is None and settings.at is None:
        notes.append(
            f"Person {ids[0]} was in view longest and largest. Also prominent: person {', '.join(others[:6])}."
        )
    if sequels := choice.sequels(footage, person):
        both = ",".join(map(str, sorted([*ids, sequels[0]])))
        notes.append(f"Person {sequels[0]} may be the same person under another id. If so, choose both: {both}.")
    return notes


def _on_view(body: Body, view: View, ground: Ground, settings: Settings) -> list[str]:
    notes, rate = [], frame_rate(body.times)
    turned = view.turned[np.isfinite(view.facing + view.turned)]
    if len(turned) and np.median(turned) > _OBLIQUE:
        notes.append(
            f"The person is turned about {5 * round(np.median(turned) / 5)} degrees from a side view. Angles and "
            "lengths are as the camera sees them, and differ from the true ones. Film square to the movement."
        )
    if (size := np.median(body.sizes)) < _SMALL:
        notes.append(f"The person is only about {size:.0f} pixels tall, so angles are rough. Film from nearer.")
    if settings.cutoff >= HIGHEST_CUTOFF * rate:
        notes.append(
            f"Nothing was filtered: {rate:.3g} frames a second hold no movement as fast as {settings.cutoff:g} Hz."
        )
    trunk, hips = body.segment("trunk"), body.joint("hip")
    if seen_count(trunk) and np.nanpercentile(abs(trunk.imag) - abs(trunk.real), 80) < 0:
        if np.nanmax(hips.imag) - np.nanmin(hips.imag) > size:
            turn = 90 if np.nanmedian(trunk.real) > 0 else -90
            notes.append(
                "The person lies across the picture and travels up or down it. "
                f"If the clip is on its side, set the tilt to {turn}."
            )
    elif abs(ground.tilt) >= 1:
        notes.append(
            f"The person's path shows the camera to be {abs(ground.tilt):.1f} degrees off level, which was corrected. "
            "If it is the ground that slopes, set the tilt to 0."
        )
    return notes
