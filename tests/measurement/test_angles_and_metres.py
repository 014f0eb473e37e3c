from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smsnet import InputError, Skeleton
from smsnet.core.skeleton import COCO, FULL
from smsnet.measurement.angles import NOT_SEEN, NOT_SIDEWAYS, SIGNED

RANGES = dict(hip=(-30, 120), knee=(0, 140), ankle=(-50, 30), shoulder=(-60, 180), elbow=(0, 150), trunk=(-170, 170))


@settings(max_examples=20)
@given(st.fixed_dictionaries({name: st.integers(*ends) for name, ends in RANGES.items()}), st.sampled_from([0, 180]))
def test_clinical_angles_whichever_way_the_person_faces_or_leans(puppet, angles, yaw):
    times = puppet.clock(0.5)
    motion = puppet.measured(times, puppet.pose(times, **angles), yaw=yaw)
    expected = {f"{name}_flexion": angles[name] for name in ("hip", "knee", "shoulder", "elbow")}
    thigh = angles["hip"] - angles["trunk"]
    shank = angles["knee"] - thigh
    leans = {"trunk": angles["trunk"], "thigh": thigh, "shank": shank, "foot": angles["ankle"] - shank}
    expected |= {"ankle_dorsiflexion": angles["ankle"]} | {f"{name}_inclination": each for name, each in leans.items()}
    for name, (_, kind) in SIGNED.items():
        error = motion.angles[name] - expected[kind]
        np.testing.assert_allclose((error + 180) % 360 - 180 if "inclination" in name else error, 0, atol=0.01)


def test_angular_speed(puppet):
    times = puppet.clock(3)
    motion = puppet.measured(times, puppet.pose(times, elbow=60 + 40 * np.sin(2 * np.pi * times)))
    expected = 80 * np.pi * np.cos(2 * np.pi * times)
    np.testing.assert_allclose(motion.speeds["left_elbow_flexion"][8:-8], expected[8:-8], atol=2)


@pytest.mark.parametrize("yaw", [60, 90, 270])
def test_from_the_front_only_the_users_own_angles_are_given(puppet, yaw):
    times = puppet.clock(1)
    own = {"angles": {"arm": ("LHip", "left_shoulder", "left_elbow")}}
    motion = puppet.measured(times, puppet.pose(times, knee=40, hip=20), own, yaw=yaw)
    assert all(motion.left_out[name] == NOT_SIDEWAYS and np.isnan(motion.angles[name]).all() for name in SIGNED)
    assert np.isfinite(motion.angles["arm"]).all()


def test_an_oblique_view_comes_with_a_caution(puppet):
    times = puppet.clock(1)
    motion = puppet.measured(times, puppet.pose(times, knee=40, hip=20), yaw=40)
    assert "about 40 degrees from a side view" in " ".join(motion.notes)


def test_someone_who_turns_round_keeps_their_signs(puppet):
    times = puppet.clock(6)
    motion = puppet.measured(times, puppet.pose(times, knee=40, hip=20), yaw=np.interp(times, [2, 4], [0, 180]))
    knee = motion.angles["left_knee_flexion"]
    np.testing.assert_allclose(knee[[20, 160]], 40, atol=0.01)
    assert np.isnan(knee[80:100]).all() and np.nanmin(knee) > 25


def test_legs_out_of_the_picture_give_no_leg_measures(puppet):
    times = puppet.clock(2)
    footage = puppet.film(times, puppet.pose(times, elbow=50))
    waist = int(footage.people[1].keypoints[0, FULL.find("left_hip"), 1]) + 30
    motion = puppet.measure(replace(footage, size=(waist, footage.size[1])), height=1.7)
    assert motion.left_out["left_knee_flexion"] == NOT_SEEN
    assert motion.metres is None and "head to ankle" in motion.left_out["metres"]
    np.testing.assert_allclose(motion.angles["left_elbow_flexion"], 50, atol=0.01)


@pytest.mark.parametrize("skeleton", [COCO, Skeleton.from_names(["snout", "ear", "tail"])])
def test_other_skeletons_give_what_their_joints_allow(puppet, skeleton):
    times = puppet.clock(5)
    footage = puppet.film(times, puppet.stride(times))
    person, count = footage.people[1], len(skeleton)
    people = {1: replace(person, keypoints=person.keypoints[:, :count], scores=person.scores[:, :count])}
    own = {"own": skeleton.names[:3]}
    motion = puppet.measure(replace(footage, skeleton=skeleton, people=people), angles=own, distance=[0, 0, 250, 0, 1])
    assert len(motion.angles) == (14 if skeleton is COCO else 1) and np.isfinite(motion.angles["own"]).all()
    assert np.ptp(motion.metres[:, 0, 0]) == pytest.approx(times[-1], abs=0.01)
    assert (motion.gait and round(motion.gait.cadence)) == (100 if skeleton is COCO else None)


@pytest.mark.parametrize("tilt", [0, -8])
@pytest.mark.parametrize("scale", [{"height": 1.7}, {"distance": [10, 20, 310, 420, 2]}])
def test_metres_have_y_up_from_a_level_floor(puppet, tilt, scale):
    times = puppet.clock(5)
    joints = puppet.stride(times)
    motion = puppet.measured(times, joints, scale, tilt=tilt)
    for name in ("head_top", "left_hip", "right_heel"):
        x, y = motion.metres[:, FULL.find(name)].T
        np.testing.assert_allclose(y, joints[name].imag + 0.02, atol=0.02)  # Heels and toes lie 2 cm up.
        np.testing.assert_allclose(x - x[0], joints[name].real - joints[name].real[0], rtol=0.01, atol=0.02)
    np.testing.assert_allclose(motion.angles["trunk_inclination"], 0, atol=0.3)


def test_a_clip_on_its_side_is_pointed_out_and_can_be_turned(puppet):
    times = puppet.clock(5)
    footage = puppet.film(times, puppet.stride(times), tilt=90)
    as_it_is = puppet.measure(footage)
    assert "set the tilt to 90" in " ".join(as_it_is.notes) and not as_it_is.repetitions
    turned = puppet.measure(footage, height=1.7, tilt=90)
    assert turned.gait.cadence == pytest.approx(100, abs=1)
    np.testing.assert_allclose(turned.metres[:, FULL.find("left_hip"), 1], 0.755, atol=0.01)
    np.testing.assert_allclose(turned.keypoints, as_it_is.keypoints, atol=0.01)


def test_a_distance_in_centimetres_is_caught_by_the_persons_size(puppet):
    times = puppet.clock(1)
    with pytest.raises(InputError, match=r"makes the person 85\.00 m tall"):
        puppet.measured(times, puppet.pose(times), {"distance": [0, 0, 125, 0, 25]})


def test_a_following_camera_gives_steps_but_no_places(puppet):
    times = puppet.clock(5)
    motion = puppet.measured(times, puppet.stride(times), camera=250 * times)
    assert motion.metres is None and "camera moves" in motion.left_out["metres"]
    assert motion.gait.speed == pytest.approx(1, rel=0.055)  # A frame's travel in each step


def test_shake_is_taken_out_of_metres_and_left_in_pixels(puppet):
    times = puppet.clock(2)
    footage = puppet.film(times, puppet.pose(times), camera=15j * np.sin(9 * times))
    motion = puppet.measure(footage, height=1.7)
    assert np.ptp(motion.metres, axis=0).max() < 1e-6
    np.testing.assert_allclose(motion.keypoints, footage.people[1].keypoints, atol=1e-6)
