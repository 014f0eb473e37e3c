"""Clips made by moving cut-outs of a photo before a backdrop, through the real networks."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from skimage import data

from smsnet import Poses, Skeleton
from smsnet.tracking import track

BACKDROP = cv2.resize(np.random.default_rng(0).integers(110, 170, (9, 16, 3), np.uint8), (640, 360))


@pytest.fixture(scope="module")
def orange(astronaut):
    return cv2.resize(astronaut[:, 20:370], (164, 240), interpolation=cv2.INTER_AREA)


@pytest.fixture(scope="module")
def blue(orange):
    person = orange.copy()
    person[85:] = person[85:, :, ::-1]
    return person


def stage(*placed, backdrop=BACKDROP):
    """Pictures at their left edges, standing on the frame's bottom. The last is in front."""
    frame = np.pad(backdrop, ((0, 0), (400, 400), (0, 0)))
    for picture, left in placed:
        frame[-len(picture) :, 400 + int(left) : 400 + int(left) + picture.shape[1]] = picture
    return np.ascontiguousarray(frame[:, 400:-400])


def identities(estimator, frames, **options):
    """Each frame's ids, from left to right."""
    return [each.poses.ids[each.poses.boxes[:, 0].argsort()].tolist() for each in track(estimator, frames, **options)]


class Wrapped:
    """The estimator, counting its networks' runs and passing each pose through `alter`."""

    def __init__(self, estimator, alter=lambda poses: poses, **attributes):
        self._estimator, self._alter, self.detections, self.crops = estimator, alter, 0, 0
        vars(self).update(attributes)

    def __getattr__(self, name):
        return getattr(self._estimator, name)

    def detect(self, rgb):
        self.detections += 1
        return self._estimator.detect(rgb)

    def locate(self, rgb, boxes, *more):
        self.crops += len(boxes)
        return self._alter(self._estimator.locate(rgb, boxes, *more))


def test_nobody_gives_empty_poses_for_every_frame(estimator):
    frames = list(track(estimator, [BACKDROP, BACKDROP * 0, BACKDROP[:1, :1], BACKDROP[:3]], fps=10))
    assert [(each.index, each.time, each.poses.keypoints.shape) for each in frames] == [
        (index, index / 10, (0, 17, 2)) for index in range(4)
    ]


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_person_who_is_never_upright_is_found_and_followed(estimator, orange, quarters):
    frames = list(track(estimator, [stage((np.rot90(orange, quarters), 100 + 2 * step)) for step in range(30)]))
    assert [each.poses.ids.tolist() for each in frames] == [[1]] * 30
    joints = frames[-1].poses.keypoints[0]
    upward = joints[0] - joints[5:7].mean(0)
    assert upward @ [(-1, 0), (0, 1), (1, 0)][quarters - 1] > 0.8 * np.linalg.norm(upward)


@pytest.mark.parametrize("step", [2, 25])
def test_moving_person_is_followed_without_lag_and_with_few_network_runs(estimator, orange, step):
    counted, lefts = Wrapped(estimator), 20 + step * np.arange(18)
    frames = list(track(counted, [stage((orange, left)) for left in lefts]))
    assert all(each.poses.ids.tolist() == [1] for each in frames)
    noses = np.array([each.poses.keypoints[0, 0] for each in frames])
    assert np.abs(noses[:, 0] - lefts - (noses[0, 0] - lefts[0])).max() < 3
    assert counted.detections <= 6 and counted.crops < 14


def test_movement_as_slow_as_the_noise_is_not_smoothed_away(estimator, orange):
    still = stage((orange, 200))
    frames = [cv2.warpAffine(still, np.array([[1, 0, 0.15 * index], [0, 1, 0]]), (640, 360)) for index in range(61)]
    first, *_, last = (each.poses.keypoints[0, :7] for each in track(estimator, frames))
    assert (last - first).mean(0) == pytest.approx([9, 0], abs=0.8)


def test_exact_runs_both_networks_on_every_frame(estimator, orange):
    counted = Wrapped(estimator, exact=True)
    assert identities(counted, [stage((orange, 200))] * 4) == [[1]] * 4
    assert counted.detections == 4 and counted.crops >= 4


@pytest.mark.parametrize("fps", [5, 30, 60])
def test_still_person_under_noise_has_still_joints(estimator, orange, fps):
    random = np.random.default_rng(1)
    frames = [
        (stage((orange, 200)) + random.normal(0, 6, BACKDROP.shape)).clip(0, 255).astype(np.uint8) for _ in range(24)
    ]
    smooth, raw = (
        np.array([each.poses.keypoints[0, :7] for each in track(estimator, frames, fps=fps, smooth=smooth)])[8:]
        for smooth in (True, False)
    )
    assert np.abs(np.diff(smooth, axis=0)).mean() < np.abs(np.diff(raw, axis=0)).mean() / 3
    assert np.abs(smooth.mean(0) - raw.mean(0)).max() < 3


@pytest.mark.parametrize("fps", [10, 30])
def test_crossing_people_keep_their_ids(estimator, orange, blue, fps):
    ids = identities(estimator, [stage((orange, x), (blue, 470 - x)) for x in np.linspace(10, 460, 2 * fps)], fps=fps)
    assert len(ids[0]) == 2 and ids[-1] == ids[0][::-1] and set().union(*ids) == {1, 2}


def test_people_who_meet_and_turn_back_keep_their_ids(estimator, orange, blue):
    lefts = [*np.linspace(10, 220, 10), *[220] * 8, *np.linspace(220, 10, 10)]
    ids = identities(estimator, [stage((orange, x), (blue, 470 - x)) for x in lefts], fps=10)
    assert len(ids[0]) == 2 and ids[-1] == ids[0]


@pytest.mark.parametrize("cover", ["person", "lens"])
def test_a_seconds_occlusion_keeps_the_id_and_shows_nobody(estimator, orange, cover):
    seen, hidden = stage((orange, 200)), stage((np.full((260, 200, 3), 90, np.uint8), 180))
    ids = identities(estimator, [seen] * 5 + [hidden if cover == "person" else seen * 0] * 30 + [seen] * 10)
    assert ids[4] == ids[-1] == [1] and ids[5:35] == [[]] * 30


@pytest.mark.parametrize("gap", [0, 5])
def test_newcomer_on_the_same_spot_gets_a_new_id(estimator, orange, blue, gap):
    ids = identities(
        estimator, [stage((orange, 200))] * 5 + [BACKDROP] * gap + [stage((blue[:, ::-1], 200))] * 5, fps=10
    )
    assert ids[4] == [1] and ids[-1] == [2]


@pytest.mark.parametrize(("fps", "allowed"), [(5, 5), (30, 10), (60, 20)])
def test_newcomer_is_found_in_time(estimator, orange, blue, fps, allowed):
    ids = identities(estimator, [stage((orange, 20))] + [stage((orange, 20), (blue, 400))] * allowed, fps=fps)
    assert ids[-1] == [1, 2]


def test_no_id_survives_a_cut_even_to_the_same_person(estimator, orange):
    elsewhere = stage((orange, 200), backdrop=cv2.resize(data.coffee(), (640, 360)))
    assert identities(estimator, [stage((orange, 200))] * 3 + [elsewhere] * 3) == [[1]] * 3 + [[2]] * 3


def test_jolt_of_the_camera_and_change_of_exposure_are_no_cuts(estimator, orange):
    wide = stage((orange, 240), backdrop=cv2.resize(data.coffee(), (640, 360)))
    frames = [wide[:, :480]] * 3 + [wide[:, 150:630]] * 3 + [cv2.convertScaleAbs(wide[:, 150:630], alpha=0.75)] * 3
    assert identities(estimator, frames) == [[1]] * 9


def test_person_is_followed_through_a_roll_of_the_camera(estimator, orange):
    upright = stage((np.pad(orange, ((0, 60), (0, 0), (0, 0))), 238), backdrop=cv2.resize(data.coffee(), (640, 360)))
    turns = [cv2.getRotationMatrix2D((320, 180), degrees, 1) for degrees in range(0, 181, 6)]
    found = [each.poses for each in track(estimator, [cv2.warpAffine(upright, turn, (640, 360)) for turn in turns])]
    assert all(1 in poses.ids for poses in found)
    assert np.abs(found[-1].keypoints[0, :3] - ([640, 360] - found[0].keypoints[0, :3])).max() < 6


def test_main_person_is_the_large_one_and_stays_so(estimator, orange, blue):
    small, near = cv2.resize(blue, None, fx=0.6, fy=0.6), cv2.resize(blue, None, fx=1.4, fy=1.4)
    frames = [stage((small, 20), (orange, 180))] * 15 + [stage((orange, 180), (near, 400))] * 5
    found = [each.poses for each in track(estimator, frames, fps=10, main_person=True)]
    assert all(len(poses) == 1 and 180 < poses.keypoints[0, 0, 0] < 344 for poses in found)


def test_brief_swap_is_repaired_and_a_lasting_one_is_accepted(estimator, orange):
    swapping = False

    def swap(poses):
        order = list(poses.skeleton.mirror) if swapping else slice(None)
        return replace(poses, keypoints=poses.keypoints[:, order], scores=poses.scores[:, order])

    def frames():
        nonlocal swapping
        for index in range(60):
            swapping = 6 <= index < 11 or index >= 20
            yield stage((orange, 100 + index))

    facing = [
        each.poses.keypoints[0, 5, 0] - each.poses.keypoints[0, 6, 0]
        for each in track(Wrapped(estimator, swap), frames())
    ]
    assert min(facing[:20]) > 0.9 * facing[0] > 0 and max(facing[35:]) < -0.9 * facing[0]


@pytest.mark.parametrize("joints", [[0], [0, 5, 6]])
def test_any_skeleton_is_tracked(estimator, orange, joints):
    skeleton = Skeleton.from_names(f"point {joint}" for joint in joints)

    def reduce(poses):
        return Poses(poses.keypoints[:, joints], poses.scores[:, joints], poses.boxes, poses.confidence, skeleton)

    frames = [stage((orange, 20 + 10 * index)) for index in range(12)]
    assert identities(Wrapped(estimator, reduce, skeleton=skeleton), frames) == [[1]] * 12


def test_reused_buffer_and_changing_size(estimator, orange):
    def frames():
        buffer = np.empty_like(BACKDROP)
        for index in range(4):
            buffer[:] = stage((orange, 100 + 10 * index))
            yield buffer
        yield buffer[50:, :400]

    ids = identities(estimator, frames())
    assert ids[:4] == [[1]] * 4 and len(ids[4]) == 1


def test_real_clip_of_one_person_has_one_id(estimator, shared):
    assert identities(estimator, shared / "data/videos/squats.mp4", end=5) == [[1]] * 25
