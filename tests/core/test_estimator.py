import json
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from smsnet import InputError, PoseEstimator
from smsnet.core.geometry import crop_transforms
from smsnet.core.poses import KEYPOINT_THRESHOLD
from smsnet.datasets import read_for_evaluation
from smsnet.evaluation.running import evaluate
from smsnet.media.photos import read_photo
from smsnet.models.catalogue import STACKS_BY_SIZE
from smsnet.pipeline.detection import cell_boxes, is_weak_box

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
    assert estimator.confirm(astronaut, detections).boxes.tolist() == [BOX]


@pytest.mark.parametrize("flip", [False, True])
def test_backends_agree(astronaut, flip):
    fused, torch = (
        PoseEstimator("tiny", backend=backend, exact=True, flip=flip)(astronaut) for backend in ("fused", "torch")
    )
    for field, tolerance in (("keypoints", 0.01), ("scores", 1e-3), ("boxes", 0.01), ("confidence", 1e-3)):
        np.testing.assert_allclose(getattr(fused, field), getattr(torch, field), atol=tolerance)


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
    "setting", [{"threads": 0}, {"threshold": 30}, {"max_people": 0}, {"backend": "gpu"}, {"device": "abacus"}]
)
def test_bad_settings_are_refused(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        PoseEstimator("tiny", **setting)


@pytest.mark.parametrize(("model", "stacks"), [("tiny", "1"), ("small", "2"), ("large", "4")])
def test_shipped_weights_give_the_recorded_results(shared, model, stacks):
    exact, default = PoseEstimator(model, exact=True), PoseEstimator(model)
    for case in json.loads((shared / "weights/expected.json").read_bytes()):
        rgb, joints = (
            read_photo(shared / "data/coco-dev/images" / case["photo"]),
            np.array(case["joints_by_stacks"][stacks]),
        )
        poses, scores = exact(rgb, [case["box"]]), joints[:, 2] * joints[:, 3]
        np.testing.assert_allclose(poses.keypoints[0], joints[:, :2], atol=0.02)
        np.testing.assert_allclose(poses.scores[0], scores, atol=0.003)
        cells = cell_boxes(exact._detector, rgb, 320 / max(rgb.shape), exact.threshold, exact=True)
        assert np.abs(np.array(case["detections"])[:, None] - cells).max(2).min(1).max() < 0.02
        np.testing.assert_allclose(exact.detect(rgb)[:, 4], np.array(case["detections"])[:, 4], atol=1e-3)
        # Where two cells nearly tie for the peak, fewer bits may pick the other, and so another window around it.
        # Only a joint with over half of the mass can have no such rival far away.
        moves = np.abs(default(rgb, [case["box"]]).keypoints[0] - joints[:, :2])[scores > 0.5]
        cell = 4 * crop_transforms(np.array([case["box"]]), (256, 192))[0, 0, 0]
        assert np.median(moves) < 0.05 * cell
        assert moves.max() < cell


def test_photos_of_nobody_are_almost_all_empty(shared, estimator):
    photos = sorted((shared / "data/nobody").glob("*.jpg"))
    assert len(photos) == 73
    assert sum(len(estimator(photo)) > 0 for photo in photos) <= 2


@pytest.mark.parametrize(("boxes", "least"), [("gt", 56.9), ("detect", 50.4)])
def test_accuracy_on_real_photos(shared, run_smsnet, boxes, least):
    assert json.loads(run_smsnet("eval", shared / "data/coco-dev", "--boxes", boxes, "--json").stdout)["AP"] >= least


def test_each_size_places_joints_better_than_the_one_below(shared):
    dataset = read_for_evaluation(shared / "data/coco-dev", None, need_photos=True)
    likeness = [evaluate(PoseEstimator(size, 1), dataset, workers=2).metrics["OKS"] for size in STACKS_BY_SIZE]
    assert (np.diff(likeness) > 0).all()


def test_the_mpii_model_scores_all_sixteen_joints_on_real_photos(shared, run_smsnet):
    figures = json.loads(run_smsnet("eval", shared / "data/mpii", "--model", "mpii", "--json").stdout)
    assert len(figures["joints"]) == 16
    assert figures["PCKh@0.5"] >= 83
