import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from smsnet import InputError, PoseEstimator
from smsnet.core.poses import KEYPOINT_THRESHOLD
from smsnet.models.catalogue import open_model
from smsnet.pipeline.detection import is_weak_box

BOX = [20, 15, 365, 510]


def test_the_astronaut_is_found_and_her_legs_are_not_invented(estimator, astronaut):
    poses = estimator(astronaut)
    assert len(poses) == 1
    assert np.hypot(*poses.keypoints[0, poses.skeleton.find("nose")] - (224, 125)) < 10
    assert poses.scores[0, :7].min() > 0.5
    assert poses.scores[0, 15:].max() < KEYPOINT_THRESHOLD


def test_a_large_photo_gives_the_same_person_as_a_small_one(estimator, astronaut):
    large = estimator(cv2.resize(astronaut, (3000, 3000)))
    assert len(large) == 1
    np.testing.assert_allclose(large.keypoints[0, :7] * 512 / 3000, estimator(astronaut).keypoints[0, :7], atol=3)


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_person_who_lies_or_is_upside_down_has_the_joints_of_the_upright_one(estimator, astronaut, quarters):
    photo = astronaut[:, :400]
    expected, turned = estimator(photo).keypoints[0, :7], np.rot90(photo, quarters)
    for width in (400, 512, 400)[:quarters]:
        expected = np.column_stack([expected[:, 1], width - 1 - expected[:, 0]])
    (found,) = estimator(turned)
    np.testing.assert_allclose(found.keypoints[0, :7], expected, atol=4)


def test_a_small_person_in_a_4k_frame_is_found(estimator, astronaut):
    frame = np.full((2160, 3840, 3), 120, np.uint8)
    frame[900:1100, 2500:2700] = cv2.resize(astronaut, (200, 200), interpolation=cv2.INTER_AREA)
    (found,) = estimator(frame)
    expected = estimator(astronaut).keypoints[0, :7] * 200 / 512 + (2500, 900)
    np.testing.assert_allclose(found.keypoints[0, :7], expected, atol=6)


@pytest.mark.parametrize("shape", [(1, 1, 3), (3, 5000, 3), (700, 2), (480, 640, 3)])
def test_nobody_gives_an_empty_result(estimator, shape):
    assert estimator(np.zeros(shape, np.uint8)).keypoints.shape == (0, 17, 2)


def test_no_boxes_means_no_people(estimator, astronaut):
    assert len(estimator(astronaut, boxes=[])) == len(estimator(astronaut, boxes=np.empty((0, 4)))) == 0


def test_only_weak_boxes_that_are_tiny_or_repeat_a_better_one_are_long_shots():
    good, good_and_tiny = [0, 0, 100, 200, 0.9], [300, 0, 320, 30, 0.5]
    weak_repeat, weak_and_tiny, weak = [0, 0, 100, 110, 0.36], [400, 0, 420, 30, 0.35], [500, 0, 600, 200, 0.31]
    rows = np.array([good, good_and_tiny, weak_repeat, weak_and_tiny, weak])
    assert is_weak_box(rows, 0.3).tolist() == [False, False, True, True, False]
    assert not is_weak_box(rows, 0.1).any()


def test_a_person_detected_twice_is_reported_once(estimator, astronaut):
    detections = np.array([[*BOX, 0.8], [30, 5, 400, 500, 0.75], [420, 300, 500, 500, 0.35]])
    found = estimator.pipeline.observe(astronaut, detections)
    people = found[estimator.pipeline.is_person(found)]
    assert len(people) == 2
    assert people[estimator.pipeline.nms(people)].poses.boxes.tolist() == [BOX]


def test_a_boxs_score_weighs_its_confidence(estimator, astronaut):
    assert estimator(astronaut, [[*BOX, 0.25]]).confidence == pytest.approx(estimator(astronaut, [BOX]).confidence / 2)


def test_a_known_number_of_subjects_is_kept_however_doubtful_and_no_more(astronaut):
    pair = np.hstack([astronaut, astronaut])
    assert len(PoseEstimator("tiny", subjects=1)(pair)) == 1
    assert len(PoseEstimator("tiny", subjects=2, threshold=0.99)(pair)) == 2


def test_every_skeleton_of_a_model_comes_from_the_same_heads(astronaut):
    model = open_model("tiny", skeleton="full")
    coco, full, mpii = (PoseEstimator(model, skeleton=name, exact=True)(astronaut) for name in ("coco", "full", "mpii"))
    assert full.skeleton.names[17:] == ("left_heel", "right_heel", "left_big_toe", "right_big_toe", "head_top", "neck")
    np.testing.assert_allclose(full.keypoints[:, :17], coco.keypoints, atol=0.01)
    np.testing.assert_allclose(full.confidence, coco.confidence, atol=1e-4)
    np.testing.assert_allclose(mpii.joint("upper_neck"), full.joint("neck"), atol=0.01)
    shoulders = (full.joint("left_shoulder") + full.joint("right_shoulder")) / 2
    np.testing.assert_allclose(mpii.joint("thorax"), shoulders, atol=0.01)
    heights = [full.joint(name)[0, 1] for name in ("head_top", "left_eye", "nose", "neck", "left_shoulder")]
    assert heights == sorted(heights)
    assert full.scores[0, 17:21].max() < KEYPOINT_THRESHOLD


def test_lists_and_bgr_arrays_give_what_single_rgb_ones_do(estimator, astronaut):
    photos = [astronaut, astronaut[:, 20:400]]
    expected = [estimator(photo).keypoints for photo in photos]
    found = PoseEstimator(threads=2)([photo[..., ::-1] for photo in photos], bgr=True)
    np.testing.assert_equal([poses.keypoints for poses in found], expected)
    assert [len(poses) for poses in estimator(photos, boxes=[[], [BOX, BOX]])] == [0, 2]
    assert estimator([]) == []


def test_an_estimator_works_in_a_pool_of_processes(astronaut):
    estimator = PoseEstimator("tiny", 1, skeleton="full")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        (poses,) = pool.map(estimator, [astronaut])
    np.testing.assert_array_equal(poses.keypoints, estimator(astronaut).keypoints)


@pytest.mark.parametrize("flip", [False, True])
def test_backends_agree(astronaut, flip):
    fused, torch = (PoseEstimator("tiny", backend=backend, exact=True, flip=flip) for backend in ("fused", "torch"))
    np.testing.assert_allclose(fused(astronaut).boxes, torch(astronaut).boxes, atol=0.01)
    # One box for both: a crop's pixels are rounded to bytes, so the least shift of its box changes the input.
    first, second = fused(astronaut, [BOX]), torch(astronaut, [BOX])
    for field, tolerance in (("keypoints", 0.01), ("scores", 1e-3), ("confidence", 1e-3)):
        np.testing.assert_allclose(getattr(first, field), getattr(second, field), atol=tolerance)


def test_the_flip_test_treats_a_photo_and_its_mirror_image_alike(astronaut):
    estimator, box = PoseEstimator("tiny", flip=True, exact=True), [[56, 10, 456, 500]]
    plain, mirrored = estimator(astronaut, box).keypoints[0], estimator(astronaut[:, ::-1], box).keypoints[0]
    np.testing.assert_allclose(plain, ((511, 0) + mirrored * (-1, 1))[list(estimator.skeleton.mirror)], atol=0.3)


def test_threads_that_share_an_estimator_get_the_results_of_one(astronaut):
    photos = [astronaut[: 512 - 60 * (i % 4), 9 * i :] for i in range(12)]
    alone = [PoseEstimator("tiny", threads=1)(photo).keypoints for photo in photos[:4]]
    shared = PoseEstimator("tiny", threads=2)
    with ThreadPoolExecutor(4) as pool:
        together = [poses.keypoints for poses in pool.map(shared, photos * 2)]
    np.testing.assert_equal(together[:4], alone)
    np.testing.assert_equal(together[:12], together[12:])


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_an_estimator_that_has_run_works_in_a_forked_process(astronaut):
    estimator, boxes = PoseEstimator("tiny", threads=2), [BOX] * 4
    estimator(astronaut, boxes)
    child = multiprocessing.get_context("fork").Process(target=estimator, args=(astronaut, boxes), daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_many_boxes_keep_their_order(astronaut):
    estimator, boxes = PoseEstimator("tiny", threads=2), np.add(BOX, np.arange(70)[:, None])
    np.testing.assert_array_equal(
        estimator(astronaut, boxes).keypoints[-3:], estimator(astronaut, boxes[-3:]).keypoints
    )


@pytest.mark.parametrize(
    "setting",
    [
        {"threads": 0},
        {"threshold": 30},
        {"max_people": 0},
        {"backend": "gpu"},
        {"device": "abacus"},
        {"skeleton": "hands"},
        {"subjects": 0},
    ],
)
def test_bad_settings_are_refused(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        PoseEstimator("tiny", **setting)
