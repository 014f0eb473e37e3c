import math
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from smsnet.core.geometry import crop_transforms, transform_points, turned_crop
from smsnet.core.skeleton import COCO, FULL, MPII
from smsnet.tracking import TrackerConfig
from smsnet.tracking.anatomy import Anatomy
from smsnet.tracking.association import greedy_pairs
from smsnet.tracking.flow import Patch
from smsnet.tracking.motion import MotionModel
from smsnet.tracking.scene import View
from smsnet.tracking.sides import Sides

BOX = np.array([10.0, 20.0, 70.0, 200.0])
CONFIG, BODY = TrackerConfig(), Anatomy(FULL, 17)
POSE = np.array([({"left": 70, "right": 30, "": 50}[side], 4.0 * row) for row, side in enumerate(FULL.sides)])
ARMS, LEGS = (np.flatnonzero(BODY.limbs[BODY.limbs[:, FULL.find(name)]][0]) for name in ("left_wrist", "left_heel"))


@pytest.mark.parametrize("skeleton", [COCO, MPII])
def test_arms_and_legs_are_separate_limbs(skeleton):
    limbs = [
        {skeleton.names[joint].split("_")[1] for joint in np.flatnonzero(limb)}
        for limb in Anatomy(skeleton, len(skeleton)).limbs
    ]
    assert {"hip", "knee", "ankle"} in limbs and {"shoulder", "elbow", "wrist"} in limbs


def test_crop_turned_by_nothing_is_the_usual_crop():
    assert turned_crop(BOX, 0.0, (256, 192)) == pytest.approx(crop_transforms(BOX[None], (256, 192))[0])


@given(st.floats(-math.pi, math.pi))
def test_turned_crop_is_centred_and_its_top_points_along_the_lean(angle):
    centre, top = transform_points(np.array([[96.0, 128], [96, 0]]), turned_crop(BOX, angle, (256, 192)))
    assert centre == pytest.approx([40, 110])
    assert (top - centre) / math.dist(top, centre) == pytest.approx([math.sin(angle), -math.cos(angle)], abs=1e-9)


def test_a_sure_pair_is_not_given_up_for_two_doubtful_ones():
    costs = np.array([[0.1, 0.9], [0.8, 5]])
    assert greedy_pairs(costs, costs < 1) == {0: 0}
    assert greedy_pairs(costs[:0], costs[:0] < 1) == {}


@given(st.floats(-200, 200), st.floats(-200, 200), st.sampled_from([5, 30, 120]))
def test_a_steady_walker_is_expected_where_they_will_be(x, y, fps):
    motion = MotionModel.starting(np.zeros(2), CONFIG)
    for frame in range(1, 2 * fps + 1):
        motion.predict(1 / fps, np.zeros(2), CONFIG)
        motion.correct(np.array([x, y]) * frame / fps, CONFIG.position_noise)
    motion.predict(1, np.array([7, 0]), CONFIG)
    assert motion.centre == pytest.approx([3 * x + 7, 3 * y], abs=1)


@given(st.floats(-8, 8), st.floats(-8, 8))
def test_flow_finds_a_shift_to_a_fraction_of_a_pixel(x, y):
    image = cv2.resize(np.random.default_rng(0).integers(0, 255, (30, 20, 3), np.uint8), (200, 300))
    moved = cv2.warpAffine(image, np.array([[1, 0, x], [0, 1, y]]), (200, 300))
    movement, _ = Patch.around(image, BOX + 50).follow(moved, POSE + np.array([40, 100]), np.ones(23), np.zeros(2))
    assert movement.shift == pytest.approx([x, y], abs=0.3)


@given(st.integers(-100, 100), st.integers(-30, 30))
def test_the_cameras_shift_is_measured_to_half_a_pixel_of_the_thumbnail(astronaut, x, y):
    before, after = astronaut[100:400, 100:400], astronaut[100 - y : 400 - y, 100 - x : 400 - x]
    assert View.of(after).change_since(View.of(before))[0] == pytest.approx([x, y], abs=1.5)


def repaired(frames, score=0.7):
    """Each pose as a track would keep it, if flow saw no movement."""
    sides, kept = Sides(np.zeros(len(BODY.limbs))), [frames[0]]
    for joints in frames[1:]:
        seen = SimpleNamespace(joints=joints, scores=np.full(23, score))
        kept.append(sides.repair(seen, kept[-1], 100, (1 / 30, 1 / 30), BODY, CONFIG)[0])
    return np.array(kept)


def taken_from_twins(joints):
    pose = POSE.copy()
    pose[joints] = POSE[BODY.mirror[joints]]
    return pose


@pytest.mark.parametrize("joints", [ARMS, LEGS, ARMS[2::2], LEGS[4:]], ids=["arms", "legs", "one arm", "feet"])
def test_a_brief_mix_up_is_put_back_whole(joints):
    assert (repaired([POSE] * 15 + [taken_from_twins(joints)] * 3 + [POSE] * 2) == POSE).all()


@given(st.integers(1, 40), st.floats(0.3, 1))
def test_a_wrong_side_is_held_for_less_than_half_as_long_as_it_was_seen(wrong, score):
    held = (repaired([taken_from_twins(LEGS)] * wrong + [POSE] * 20, score)[wrong:] != POSE).any((1, 2))
    assert held.sum() <= (wrong - 1) / 2 and not held[-1]
    assert held.sum() <= 2 or score < 0.9
