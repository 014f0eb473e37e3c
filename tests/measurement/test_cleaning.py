import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from smsnet.core.skeleton import FULL

LEGS = [
    FULL.find(f"{side}_{part}") for side in ("left", "right") for part in ("hip", "knee", "ankle", "heel", "big_toe")
]
KNEE, ANKLE = FULL.find("left_knee"), FULL.find("left_ankle")


def response(times, values, hertz):
    """The complex amplitude of a sine: its angle is the lag."""
    waves = np.column_stack([np.sin(2 * np.pi * hertz * times), np.cos(2 * np.pi * hertz * times), times**0])
    return complex(*np.linalg.lstsq(waves, values, rcond=None)[0][:2])


@pytest.mark.parametrize("clock", ["30", "240", "uneven"])
@pytest.mark.parametrize(("hertz", "pixels"), [(0.5, 2), (5, 2), (5, 40)])
def test_movement_up_to_5_hz_keeps_its_size_and_its_time(puppet, clock, hertz, pixels):
    steps = np.random.default_rng(1).choice([1 / 60, 1 / 30, 1 / 24], 120)
    times = np.cumsum(steps) if clock == "uneven" else puppet.clock(4, int(clock))
    footage = puppet.film(times, puppet.pose(times))
    # Clear of the other knee: at this speed, limbs that nearly meet and part cannot be told from crossing ones.
    footage.people[1].keypoints[:, FULL.mirror[KNEE], 0] -= 90
    footage.people[1].keypoints[:, KNEE, 0] += pixels * np.sin(2 * np.pi * hertz * times)
    motion = puppet.measure(footage)
    gain = response(times, motion.keypoints[:, KNEE, 0], hertz) / pixels
    assert 0.95 < abs(gain) < 1.01
    assert abs(np.angle(gain)) / (2 * np.pi * hertz) < 0.001
    assert not motion.dropped.any()


@pytest.mark.parametrize("cutoff", [2, 7])
def test_the_cutoff_halves_the_power(puppet, cutoff):
    times = puppet.clock(10)
    footage = puppet.film(times, puppet.pose(times))
    footage.people[1].keypoints[:, KNEE, 0] += np.sin(2 * np.pi * cutoff * times)
    knee = puppet.measure(footage, cutoff=cutoff).keypoints[:, KNEE, 0]
    assert abs(response(times[30:-30], knee[30:-30], cutoff)) ** 2 == pytest.approx(0.5, abs=0.01)


@settings(max_examples=15)
@given(st.integers(0, 110), st.integers(1, 10))
@example(0, 4)
@example(0, 10)
def test_swapped_legs_are_put_back(puppet, first, frames):
    times = puppet.clock(4)
    footage = puppet.film(times, puppet.stride(times))
    truth = puppet.measure(footage).keypoints
    points = footage.people[1].keypoints
    points[first : first + frames, LEGS] = points[first : first + frames, np.take(FULL.mirror, LEGS)]
    motion = puppet.measure(footage)
    np.testing.assert_allclose(motion.keypoints, truth, atol=0.01)
    assert motion.swapped[:, ANKLE].sum() == frames


@pytest.mark.parametrize("fps", [30, 120])
@pytest.mark.parametrize("steps", [[1], [1, 2], [1, 3]])
def test_legs_swapped_for_whole_steps_are_put_back(puppet, fps, steps):
    times = puppet.clock(4, fps)
    footage = puppet.film(times, puppet.stride(times), noise=1)
    points = footage.people[1].keypoints
    truth, is_ahead = points[:, ANKLE].copy(), points[:, ANKLE, 0] > points[:, FULL.mirror[ANKLE], 0]
    rows = np.flatnonzero(np.isin(np.cumsum(np.diff(is_ahead, prepend=is_ahead[0])), steps))[:, None]
    points[rows, LEGS] = points[rows, np.take(FULL.mirror, LEGS)]
    # The frame in which the legs pass may stay as it was, and they are then a frame's travel apart.
    np.testing.assert_allclose(puppet.measure(footage).keypoints[:, ANKLE], truth, atol=20)


def test_arms_that_fall_together_for_a_frame_have_not_crossed(puppet):
    times = puppet.clock(2, 60)
    footage = puppet.film(times, puppet.pose(times), yaw=90)
    points, arm = footage.people[1].keypoints, [FULL.find(f"left_{part}") for part in ("shoulder", "elbow", "wrist")]
    truth = points.copy()
    points[np.ix_([10, 65], arm)] = points[np.ix_([10, 65], np.take(FULL.mirror, arm))]
    np.testing.assert_allclose(puppet.measure(footage).keypoints, truth, atol=0.01)


@pytest.mark.parametrize("frames", [1, 2, 4])
def test_a_joint_that_jumps_away_is_dropped_and_filled(puppet, frames):
    times = puppet.clock(4)
    footage = puppet.film(times, puppet.squats(times, [1]), noise=0.5)
    truth = puppet.measure(footage).angles["left_knee_flexion"]
    footage.people[1].keypoints[45 : 45 + frames, KNEE] += 40, 0
    motion = puppet.measure(footage)
    assert np.flatnonzero(motion.dropped[:, KNEE] & motion.filled[:, KNEE]).tolist() == list(range(45, 45 + frames))
    np.testing.assert_allclose(motion.angles["left_knee_flexion"], truth, atol=2)
    assert motion.filled_angle("left_knee_flexion").sum() == frames


def test_short_gaps_are_filled_and_marked_and_long_ones_left_empty(puppet):
    times = puppet.clock(4)
    footage = puppet.film(times, puppet.pose(times, knee=30))
    footage.people[1].scores[np.r_[20:26, 60:80], ANKLE] = 0.1
    motion = puppet.measure(footage)
    assert np.flatnonzero(motion.filled.any(1)).tolist() == list(range(20, 26))
    assert np.flatnonzero(np.isnan(motion.angles["left_knee_flexion"])).tolist() == list(range(60, 80))
    assert list(motion.gaps["left_knee_flexion"].values()) == [20]


def test_nothing_is_filled_across_frames_that_the_clip_lacks(puppet):
    times = np.r_[puppet.clock(1), 5 + puppet.clock(1)]
    motion = puppet.measured(times, puppet.pose(times, knee=20.0 * (times > 3)))
    np.testing.assert_allclose(motion.angles["left_knee_flexion"], 20.0 * (times > 3), atol=0.01)
    np.testing.assert_allclose(motion.speeds["left_knee_flexion"], 0, atol=0.1)
