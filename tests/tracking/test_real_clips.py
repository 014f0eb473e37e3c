"""Faults that real clips once showed."""

import cv2
import numpy as np
import pytest

from smsnet import joint_angles
from smsnet.media.video import Video


@pytest.fixture(scope="module")
def videos(shared):
    return shared / "data/videos"


@pytest.fixture(scope="module")
def sports(estimator, videos):
    return [each.poses for each in estimator.track(videos / "sports.mp4", end=7.2)]


@pytest.fixture(scope="module")
def walk(videos):
    with Video(videos / "sports.mp4", start=4.5, end=5.55) as video:
        return {index: image for index, _, image in video}


def test_one_person_has_one_id(estimator, videos):
    assert [each.poses.ids.tolist() for each in estimator.track(videos / "squats.mp4", end=5)] == [[1]] * 25


@pytest.mark.parametrize("clip", ["jhmdb_golf2", "jhmdb_catch1"])
def test_a_sudden_movement_is_no_jump_cut(estimator, shared, clip):
    frames = estimator.track(shared / f"data/tracks/joints/{clip}.mp4")
    assert {tuple(each.poses.ids) for each in frames} == {(1,)}


def test_the_man_on_the_roof_is_there_from_the_first_frame(sports):
    for poses in sports[:30]:
        assert poses.ids[0] == 1 and np.hypot(*(poses.joint("left_hip")[0] - (640, 270))) < 100


def test_a_somersault_across_the_sun_keeps_its_id(sports):
    assert sports[215].ids.tolist() == [1] and set().union(*(poses.ids for poses in sports)) == {1, 2}


@pytest.mark.parametrize(("frame", "elbow"), [(38, "right_elbow"), (52, "left_elbow")])
def test_a_wrist_is_not_put_back_without_its_elbow(sports, frame, elbow):
    # His arms are nearly straight. A wrist on one side and its elbow on the other make an acute angle.
    assert joint_angles(sports[frame])[elbow][0] > 135


@pytest.mark.parametrize("first", [135, 138, 141, 144, 147])
def test_a_planted_ankle_stays_planted_while_the_other_swings_past(estimator, walk, first):
    frames = [cv2.resize(walk[index], (884, 496), interpolation=cv2.INTER_AREA) for index in range(first, 167)]
    found = [each.poses for each in estimator.track(frames, roi=[0, 280, 884, 496])][154 - first :]
    # The other ankle comes from 90 pixels away, and a foot is 30 long.
    assert [poses.joint("left_ankle")[0, 0] for poses in found] == pytest.approx([198] * 13, abs=15)


@pytest.mark.parametrize(("hertz", "frames"), [(5, 39), (0.5, 75)])
def test_a_knee_that_moves_two_pixels_keeps_its_amplitude_and_does_not_lag(estimator, walk, hertz, frames):
    photo = walk[138][466:, 368:918]
    grid = np.indices(photo.shape[:2], np.float32)[::-1].transpose(1, 2, 0)
    bump = np.exp(-np.square(grid - estimator(photo).joint("left_knee")[0]).sum(-1) / (2 * 60**2))[..., None] * (1, 0)
    phases = 2 * np.pi * hertz * np.arange(frames) / 30
    clip = [cv2.remap(photo, np.float32(grid - 2 * np.sin(each) * bump), None, cv2.INTER_CUBIC) for each in phases]
    paths = [[each.poses.joint("left_knee")[0, 0] for each in estimator.track(clip, smooth=s)] for s in (True, False)]
    waves = np.column_stack([np.sin(phases), -np.cos(phases), np.ones(frames), phases])
    (in_step, late, *_), raw = np.linalg.lstsq(waves[15:], np.transpose(paths)[15:], rcond=None)[0].T
    # The network's own amplitude can be above the true one.
    assert 0.9 * 2 < np.hypot(in_step, late) < 1.1 * max(2, np.hypot(*raw[:2]))
    assert np.arctan2(late, in_step) / (2 * np.pi * hertz) < 1 / 30


def test_six_visitors_spliced_together_get_six_ids(estimator, videos):
    tracker, ids = estimator.tracker(), []
    for start in 11, 28, 55, 78, 100, 128:
        with Video(videos / "one-by-one.mp4", start=start, end=start + 3) as video:
            ids += [tracker.update(image, len(ids) / 10 + time - start).ids.tolist() for _, time, image in video]
    assert [set().union(*ids[first : first + 30]) for first in range(0, 180, 30)] == [{n} for n in range(1, 7)]
