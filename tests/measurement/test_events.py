import numpy as np
import pytest

from smsnet.core.skeleton import FULL


def jumping(puppet, times, flight, take_off=1.0, rise=0.0):
    """The whole body follows a parabola, and lands `rise` metres higher."""
    aloft = np.clip(times - take_off, 0, flight)
    return {
        name: z + 1j * (9.81 / 2 * aloft * (flight - aloft) + rise * aloft / flight)
        for name, z in puppet.pose(times).items()
    }


@pytest.mark.parametrize("yaw", [0, 90])
def test_standing_still_is_no_event(puppet, yaw):
    times = puppet.clock(6)
    motion = puppet.measured(times, puppet.pose(times), noise=3, yaw=yaw)
    assert (motion.repetitions, motion.gait, motion.jumps) == ([], None, [])


@pytest.mark.parametrize(("yaw", "treadmill", "fps"), [(0, False, 30), (180, False, 60), (180, True, 30)])
def test_walking(puppet, yaw, treadmill, fps):
    times = puppet.clock(6, fps)
    motion = puppet.measured(times, puppet.stride(times, treadmill=treadmill), yaw=yaw, noise=1)
    gait = motion.gait
    strikes = [each.heel_strike for each in gait.strides if each.side == "left"]
    np.testing.assert_allclose(strikes, [1.2, 2.4, 3.6, 4.8], atol=0.034)
    assert gait.cadence == pytest.approx(100, abs=1)
    assert gait.mean("stance_percent") == pytest.approx(62, abs=4)
    assert gait.mean("step_length") == pytest.approx(0.6, abs=0.02)
    assert abs(gait.asymmetry("step_length")) < 3
    assert (motion.repetitions, motion.jumps) == ([], [])


def test_a_limp_shows_as_asymmetry(puppet):
    times = puppet.clock(6)
    gait = puppet.measured(times, puppet.stride(times, length=1.0, left_share=0.55), {}).gait
    assert gait.asymmetry("step_percent") == pytest.approx(20, abs=2)
    assert np.isnan(gait.mean("step_length"))


@pytest.mark.parametrize("fps", [30, 120])
def test_running_on_a_treadmill(puppet, fps):
    times = puppet.clock(4, fps)
    motion = puppet.measured(times, puppet.stride(times, 0.7, 2.1, 0.35, treadmill=True), noise=1)
    assert motion.gait.cadence == pytest.approx(120 / 0.7, abs=2)
    assert motion.gait.mean("stance_time") == pytest.approx(0.245, abs=0.04)
    assert motion.gait.speed == pytest.approx(3, rel=0.08)
    assert (motion.repetitions, motion.jumps) == ([], [])


@pytest.mark.parametrize(("fps", "yaw", "reason"), [(30, 90, "from the side"), (10, 0, "15 frames")])
def test_steps_that_cannot_be_timed(puppet, fps, yaw, reason):
    times = puppet.clock(6, fps)
    motion = puppet.measured(times, puppet.stride(times), yaw=yaw)
    assert reason in motion.left_out["steps"]
    assert (motion.repetitions, motion.gait, motion.jumps) == ([], None, [])


@pytest.mark.parametrize(("yaw", "signal"), [(180, "knee_flexion"), (90, "hip_height")])
def test_squats_are_counted_from_any_side(puppet, yaw, signal):
    times = puppet.clock(10)
    motion = puppet.measured(times, puppet.squats(times, [1, 3.5, 7]), yaw=yaw, noise=1)
    assert all(each.signal.endswith(signal) for each in motion.repetitions)
    np.testing.assert_allclose([each.turn for each in motion.repetitions], [2, 4.5, 8], atol=0.05)
    if signal == "knee_flexion":
        np.testing.assert_allclose([each.range_of_motion for each in motion.repetitions], 100, atol=3)
        # sin² passes 7% at 0.171 s.
        np.testing.assert_allclose([(each.out_time, each.back_time) for each in motion.repetitions], 0.83, atol=0.05)
    assert (motion.gait, motion.jumps) == (None, [])


@pytest.mark.parametrize(("seconds", "count"), [(5.1, 1), (5.6, 2)])
def test_a_cut_off_repetition_counts_once_it_is_on_its_way_back(puppet, seconds, count):
    times = puppet.clock(seconds)
    repetitions = puppet.measured(times, puppet.squats(times, [1, 4])).repetitions
    assert [np.isnan(each.back_time) for each in repetitions] == [False, True][:count]


def test_curls_and_a_chosen_signal(puppet):
    times = puppet.clock(8)
    bend = np.sin(np.pi * times / 2) ** 2
    joints = puppet.pose(times, elbow=120 * bend, ankle=-15 * bend)
    assert [each.signal[-13:] for each in puppet.measured(times, joints).repetitions] == ["elbow_flexion"] * 4
    chosen = puppet.measured(times, joints, {"count": "left_ankle_dorsiflexion"}).repetitions
    np.testing.assert_allclose([each.extreme for each in chosen], [-15] * 4, atol=0.1)


@pytest.mark.parametrize(("fps", "yaw"), [(30, 0), (60, 90), (240, 0)])
@pytest.mark.parametrize("flight", [0.35, 0.6])
def test_jump_height(puppet, fps, yaw, flight):
    times = puppet.clock(2.5, fps)
    (jump,) = puppet.measured(times, jumping(puppet, times, flight, 1.01), {}, yaw=yaw, noise=0.5).jumps
    assert jump.take_off == pytest.approx(1.01, abs=0.015)
    assert jump.height == pytest.approx(9.81 * flight**2 / 8, abs=0.015)


@pytest.mark.parametrize(
    ("slowness", "fps", "rise", "reason"),
    [(4, 30, 0, "slow motion"), (1, 30, 0.2, "level where it began"), (1, 12, 0, "frames a second")],
)
def test_flights_that_give_no_height(puppet, slowness, fps, rise, reason):
    times = puppet.clock(2.5 * slowness, fps)
    motion = puppet.measured(times, jumping(puppet, times / slowness, 0.55, rise=rise))
    assert motion.jumps == [] and reason in " ".join(motion.notes)


def test_a_jump_with_hidden_feet_is_not_timed(puppet):
    times = puppet.clock(2.5)
    footage = puppet.film(times, jumping(puppet, times, 0.5))
    footage.people[1].scores[40:60, FULL.find("left_ankle") : FULL.find("head_top")] = 0
    assert puppet.measure(footage).jumps == []
