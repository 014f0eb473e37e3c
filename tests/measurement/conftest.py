"""A puppet whose motion is known exactly, filmed by a camera without perspective."""

from types import SimpleNamespace

import numpy as np
import pytest

from smsnet.core.skeleton import FULL
from smsnet.measurement.analysis import analyse
from smsnet.measurement.body import SEGMENTS
from smsnet.measurement.footage import Footage, Person
from smsnet.measurement.settings import Settings

HEIGHT, PIXELS_A_METRE = 1.7, 250
LENGTHS = {name: HEIGHT * share for name, (_, _, share) in SEGMENTS.items()}
ANKLE = 0.06
HALF_WIDTHS = {"shoulder": 0.178, "elbow": 0.2, "wrist": 0.2, "eye": 0.03, "ear": 0.07}


def turned(degrees):
    return np.exp(1j * np.radians(degrees))


def pose(times, hip=0, knee=0, ankle=0, shoulder=0, elbow=0, trunk=0):
    """Joints as forward + i up, in metres, with the ankles over the origin. Both sides have these clinical angles."""
    down = -1j * turned(-trunk) + 0 * times
    thigh = down * turned(hip)
    shank = thigh * turned(-knee)
    hips = 1j * ANKLE - LENGTHS["shank"] * shank - LENGTHS["thigh"] * thigh
    leg = legs(hips, hips + LENGTHS["thigh"] * thigh, 1j * ANKLE + 0 * times, shank * turned(90 + ankle))
    return upper_body(hips, down, shoulder, elbow) | {
        f"{side}_{part}": z for side in ("left", "right") for part, z in leg.items()
    }


def legs(hip, knee, ankle, foot):
    heel = ankle + foot * (-0.03 - 1j * ANKLE)
    return {"hip": hip, "knee": knee, "ankle": ankle, "heel": heel, "big_toe": heel + LENGTHS["foot"] * foot}


def upper_body(hips, down, shoulder, elbow):
    top = hips - LENGTHS["trunk"] * down
    bend = top + LENGTHS["upper_arm"] * down * turned(shoulder)
    wrist = bend + LENGTHS["forearm"] * down * turned(shoulder + elbow)
    paired = {
        "shoulder": top,
        "elbow": bend,
        "wrist": wrist,
        "ear": top - 0.18 * down,
        "eye": top + down * (0.09j - 0.2),
    }
    middle = {"nose": top + down * (0.12j - 0.17), "neck": top - 0.07 * down, "head_top": top - LENGTHS["head"] * down}
    return middle | {f"{side}_{part}": z for side in ("left", "right") for part, z in paired.items()}


def stride(times, seconds=1.2, length=1.2, stance=0.62, left_share=0.5, treadmill=False):
    """The left foot lands at 0, `seconds`, ...; `left_share` of each stride's length is the left step's."""
    speed, is_run = length / seconds, stance < 0.5
    hips = speed * times + 0.735j
    joints = upper_body(hips, -1j + 0 * times, 0, 20)
    for side, delay, ahead in (("left", 0, 0), ("right", 0.5, 0.5 - left_share)):
        count, phase = np.divmod(times / seconds - delay, 1)
        swing = np.clip((phase - stance) / (1 - stance), 0, 1)
        # A walker's foot leaves and lands at about the body's speed, and a runner's at none.
        end_speed = 0 if is_run else 1 - stance
        forward = swing**2 * (3 - 2 * swing) + end_speed * swing * (1 - swing) * (1 - 2 * swing)
        lift = (0.3 if is_run else 0.08) * np.sin(np.pi * swing)
        ankle = length * (count + delay + ahead + stance / 2 + forward) + 1j * (ANKLE + lift)
        reach, (thigh, shank) = ankle - hips, (LENGTHS["thigh"], LENGTHS["shank"])
        cosine = (thigh**2 + abs(reach) ** 2 - shank**2) / (2 * thigh * abs(reach))
        knee = hips + thigh * reach / abs(reach) * np.exp(1j * np.arccos(cosine.clip(-1, 1)))
        joints |= {f"{side}_{part}": z for part, z in legs(hips, knee, ankle, 1).items()}
    return {name: z - treadmill * speed * times for name, z in joints.items()}


def film(times, joints, *, yaw=0, tilt=0, noise=0.0, camera=None):
    """A yaw of 0 faces the picture's right, 90 the camera and 180 its left. `camera` is (T,) pixels of pan."""
    places = []
    for name, side in zip(FULL.names, FULL.sides, strict=True):
        aside = {"left": 1, "right": -1, "": 0}[side] * HALF_WIDTHS.get(name.partition("_")[2], 0.112)
        z = joints[name]
        places.append(z.real * np.cos(np.radians(yaw)) + aside * np.sin(np.radians(yaw)) + 1j * z.imag)
    z = np.column_stack(places) * turned(tilt) * PIXELS_A_METRE
    pan = np.zeros(len(times), complex) if camera is None else camera + 0j
    z = np.conj(z) - pan[:, None]
    z += 500 + 500j - z.real.min() - 1j * z.imag.min()
    points = np.dstack([z.real, z.imag]) + np.random.default_rng(0).normal(0, noise, (*z.shape, 2))
    boxes, rows = np.hstack([points.min(1), points.max(1)]), np.arange(len(times))
    size = tuple((points.max((0, 1))[::-1] + 500).astype(int).tolist())
    views = np.column_stack([np.ones(len(times)), pan])
    return Footage(FULL, rows, times, size, {1: Person(rows, points, np.full(z.shape, 0.9), boxes)}, views, rows >= 0)


def measure(footage, **settings):
    return analyse(footage, Settings(**settings), "clip.mp4")


@pytest.fixture(scope="session")
def puppet():
    def clock(seconds, fps=30):
        return np.arange(round(seconds * fps)) / fps

    def measured(times, joints, settings=None, **filming):
        return measure(film(times, joints, **filming), **({"height": HEIGHT} if settings is None else settings))

    def squats(times, starts, seconds=2.0, depth=100):
        bend = depth * sum(np.sin(np.pi * np.clip((times - start) / seconds, 0, 1)) ** 2 for start in starts)
        return pose(times, hip=0.9 * bend, knee=bend, ankle=0.35 * bend, trunk=0.25 * bend)

    return SimpleNamespace(
        clock=clock, pose=pose, stride=stride, squats=squats, film=film, measure=measure, measured=measured
    )
