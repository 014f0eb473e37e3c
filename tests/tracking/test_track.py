"""Clips made by moving cut-outs of a photo before a backdrop, through the real networks."""

import copy
import io
from dataclasses import replace

import cv2
import numpy as np
import pytest
from skimage import data

from smsnet import InputError, PoseEstimator, Poses, Skeleton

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


def track(estimator, frames, **options):
    return estimator.track(frames, **options)


def watched(estimator, alter=lambda poses: poses, **attributes):
    """A copy whose pipeline has these attributes, counts its networks' runs, and passes each pose through `alter`."""
    real, twin = estimator.pipeline, object.__new__(PoseEstimator)
    vars(twin).update(vars(estimator), pipeline=copy.copy(real), detections=0, crops=0)

    def detect(rgb):
        twin.detections += 1
        return real.detect(rgb)

    def observe(rgb, boxes, *more, **named):
        twin.crops += len(boxes)
        found = real.observe(rgb, boxes, *more, **named)
        return replace(found, poses=alter(found.poses))

    vars(twin.pipeline).update(attributes, detect=detect, observe=observe)
    return twin


def configured(estimator, **changes):
    return watched(estimator, config=replace(estimator.pipeline.config, **changes))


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
    counted, lefts = watched(estimator), 20 + step * np.arange(18)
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
    counted = configured(estimator, exact=True)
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
    found = [each.poses for each in track(estimator, frames, fps=10, most_prominent=1)]
    assert all(len(poses) == 1 and 180 < poses.keypoints[0, 0, 0] < 344 for poses in found)


def test_brief_swap_is_repaired_and_a_lasting_one_is_accepted(estimator, orange):
    swapping, swapped = False, []

    def swap(poses):
        order = list(poses.skeleton.mirror) if swapping else slice(None)
        swapped.extend([True] * swapping * len(poses))
        return replace(poses, keypoints=poses.keypoints[:, order], scores=poses.scores[:, order])

    def frames():
        nonlocal swapping
        for index in range(48):
            swapping = (index >= 18 and not swapped) or index >= 30
            yield stage((orange, 100 + index))

    facing = [
        each.poses.keypoints[0, 5, 0] - each.poses.keypoints[0, 6, 0]
        for each in track(watched(estimator, swap), frames())
    ]
    assert min(facing[:30]) > 0.8 * facing[0] > 0 and max(facing[40:]) < -0.8 * facing[0]


@pytest.mark.parametrize("joints", [[0], [0, 5, 6]])
def test_any_skeleton_is_tracked(estimator, orange, joints):
    skeleton = Skeleton.from_names(f"point {joint}" for joint in joints)

    def reduce(poses):
        return Poses(poses.keypoints[:, joints], poses.scores[:, joints], poses.boxes, poses.confidence, skeleton)

    frames = [stage((orange, 20 + 10 * index)) for index in range(12)]
    assert identities(watched(estimator, reduce, skeleton=skeleton, scored_joints=len(joints)), frames) == [[1]] * 12


def test_reused_buffer_and_changing_size(estimator, orange):
    def frames():
        buffer = np.empty_like(BACKDROP)
        for index in range(4):
            buffer[:] = stage((orange, 100 + 10 * index))
            yield buffer
        yield buffer[50:, :400]

    ids = identities(estimator, frames())
    assert ids[:4] == [[1]] * 4 and len(ids[4]) == 1


@pytest.mark.parametrize(("skeleton", "joints"), [("full", 23), ("mpii", 16)])
def test_the_shipped_skeletons_are_tracked(orange, blue, skeleton, joints):
    frames = [stage((orange, 20 + 5 * index), (blue, 400)) for index in range(6)]
    found = [each.poses for each in PoseEstimator(threads=1, skeleton=skeleton).track(frames)]
    assert all(poses.ids.tolist() == [1, 2] and poses.keypoints.shape == (2, joints, 2) for poses in found)


def test_a_fixed_number_of_subjects_keeps_that_many_ids(estimator, orange, blue):
    elsewhere = cv2.resize(data.coffee(), (640, 360))
    frames = [stage((orange, 20), (blue, 400))] * 2 + [BACKDROP] * 5
    frames += [stage((blue, 100), (orange, 450), backdrop=elsewhere)] * 2
    ids = identities(PoseEstimator(threads=1, subjects=2), frames, fps=1)
    assert set().union(*ids) == {1, 2} and len(ids[0]) == len(ids[-1]) == 2


def test_a_region_and_ids_choose_people_and_leave_their_numbers(estimator, orange, blue):
    frames = [stage((orange, 20), (blue, 400))] * 2
    left, right = identities(estimator, frames)[-1]
    assert identities(estimator, frames, roi=[320, 0, 640, 360])[-1] == [right]
    assert identities(estimator, frames, roi=[0, 0, 320, 360], most_prominent=1)[-1] == [left]
    assert identities(estimator, frames, ids=[right, 9])[-1] == [right]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"roi": [1, 2, 3]}, "four numbers"),
        ({"roi": [300, 200, 100, 100]}, "not a width and height"),
        ({"roi": [0.2, 0.1, 0.8, 1]}, "640x360 pixels"),
        ({"roi": [700, 0, 900, 300]}, "holds nobody"),
        ({"ids": 3}, "a list"),
        ({"ids": "12"}, "whole number"),
        ({"most_prominent": 0}, "from 1 up"),
    ],
)
def test_a_bad_choice_of_people_is_refused(estimator, options, message):
    with pytest.raises(InputError, match=message):
        estimator.tracker(**options).update(BACKDROP, 0)


def test_stride_and_fps_set_the_frames_and_the_clock(estimator, orange):
    frames = list(estimator.track([stage((orange, 100 + 4 * index)) for index in range(7)], stride=3, fps=60))
    assert [(each.index, each.time, each.poses.ids.tolist()) for each in frames] == [
        (n, n / 60, [1]) for n in (0, 3, 6)
    ]


def test_bad_frames_times_and_boxes_change_nothing(estimator, orange):
    clean, abused = estimator.tracker(), estimator.tracker()
    for index in range(3):
        image, time = stage((orange, 100 + 5 * index)), index / 30
        assert np.array_equal(
            abused.update(image[..., ::-1], time, bgr=True).keypoints, clean.update(image, time).keypoints
        )
        for arguments in [
            *((bad, 1) for bad in (None, image / 255, image[:0], b"not a picture")),
            *((image, bad) for bad in (time, -1, float("nan"), float("inf"), "1", None)),
            *((image, 1, bad) for bad in ([[1, 2, 3]], [[50, 50, 10, 10]], [[0.2, 0.1, 0.7, 0.8]])),
        ]:
            with pytest.raises(InputError):
                abused.update(*arguments)


def test_the_callers_boxes_skip_the_detector_and_give_a_pose_each_in_order(estimator, orange, blue):
    counted, image = watched(estimator), stage((orange, 20), (blue, 400))
    tracker, boxes = counted.tracker(smooth=False), np.array([[20, 120, 184, 360, 1], [400, 120, 564, 360, 0.25]])
    first, second = tracker.update(image, 0, boxes), tracker.update(image, 0.1, boxes[::-1])
    assert (first.ids.tolist(), second.ids.tolist()) == ([1, 2], [2, 1])
    alone = estimator(image, boxes[::-1])
    for name in "keypoints", "boxes", "confidence":
        assert getattr(second, name) == pytest.approx(getattr(alone, name), abs=1e-4)
    assert len(tracker.update(image, 0.2, [])) == 0
    assert tracker.update(image, 0.3, boxes[1:, :4]).ids.tolist() == [2] and counted.detections == 0


def test_a_restored_tracker_goes_on_exactly(estimator, orange, blue):
    frames = [stage((orange, x), (blue, 470 - x)) for x in np.linspace(10, 460, 14)]
    unbroken, state = estimator.tracker(most_prominent=2), estimator.tracker().state()
    for index, image in enumerate(frames):
        np.savez(file := io.BytesIO(), **state)
        restored = estimator.tracker(most_prominent=2)
        restored.restore(np.load(io.BytesIO(file.getvalue()), allow_pickle=False))
        assert restored.update(image, index / 10).to_dict() == unbroken.update(image, index / 10).to_dict()
        state = restored.state()
    for damaged in {}, state | {"version": np.array(0)}, state | {"joints": state["joints"][1:]}:
        with pytest.raises(InputError, match="not a state"):
            restored.restore(damaged)
