"""The networks on real photos. All of these need the shared data."""

import json
from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import load_file

from smsnet import PoseEstimator
from smsnet.core.geometry import crop_transforms, warp
from smsnet.core.heatmaps import PEAK_RADIUS
from smsnet.datasets import read_for_evaluation
from smsnet.evaluation import evaluate
from smsnet.media.photos import read_photo
from smsnet.models.catalogue import open_model
from smsnet.pipeline.detection import cell_boxes


@pytest.fixture(scope="module")
def coco_dev(shared):
    return read_for_evaluation(shared / "data/coco-dev", None)


@pytest.fixture(scope="module")
def recorded(shared):
    """Photos, and what an independent implementation made of them with the starting weights."""
    cases = json.loads((shared / "weights/expected.json").read_bytes())
    return [(read_photo(shared / "data/coco-dev/images" / case["photo"]), case) for case in cases]


def with_weights(model, path):
    tensors = load_file(path)
    return replace(model, weights={key: tensors[key] for key in model.weights}, parts={})


@pytest.mark.parametrize(("size", "stacks"), [("tiny", "1"), ("large", "4")])
def test_the_starting_weights_give_the_recorded_joints(shared, recorded, size, stacks):
    exact = PoseEstimator(with_weights(open_model(size), shared / "weights/pose-4-stacks.safetensors"), exact=True)
    for rgb, case in recorded:
        poses, joints = exact(rgb, [case["box"]]), np.array(case["joints_by_stacks"][stacks])
        # The record has two decimals for places and three for scores.
        np.testing.assert_allclose(poses.keypoints[0], joints[:, :2], atol=0.02)
        np.testing.assert_allclose(poses.scores[0], joints[:, 2] * joints[:, 3], atol=0.003)


def test_the_starting_detector_gives_the_recorded_boxes(shared, recorded):
    detector = with_weights(open_model("detector"), shared / "weights/person-detector.safetensors")
    backend = PoseEstimator("tiny", detector=detector, exact=True).pipeline.detector
    for rgb, case in recorded:
        # The record has each person's best cell, with no box voting.
        cells = cell_boxes(backend, rgb, 320 / max(rgb.shape), 0.3, exact=True)
        assert np.abs(np.array(case["detections"])[:, None] - cells).max(2).min(1).max() < 0.02


def test_fewer_bits_move_a_joint_no_further_than_their_error_in_its_heatmap_allows(recorded):
    """If logits are off by up to e, weights of probability squared are off by a factor within exp(+-2e).

    A weighted mean over a window of width w then moves by at most w * tanh(e), as long as the window stays, and the
    window can leave a peak only for a cell that was within 2e of it.
    """
    exact, default = (PoseEstimator(exact=setting).pipeline.backend for setting in (True, False))
    transforms = crop_transforms(np.array([case["box"] for _, case in recorded]), (256, 192))
    crops = np.array([warp(rgb, each, (256, 192)) for (rgb, _), each in zip(recorded, transforms, strict=True)])
    truth, rough = (backend.maps(crops).reshape(len(crops), 17, -1) for backend in (exact, default))
    rows, columns = np.divmod(np.arange(64 * 48), 48)
    peaks = truth.argmax(-1)[..., None]
    window = (abs(rows - rows[peaks]) <= PEAK_RADIUS) & (abs(columns - columns[peaks]) <= PEAK_RADIUS)
    error = np.where(window, rough - truth, np.nan)
    error = (np.nanmax(error, -1) - np.nanmin(error, -1)) / 2  # A shift of all the logits changes nothing.
    moves = np.abs(default.joints(crops) - exact.joints(crops))[..., :2] * (48, 64)
    stays = rough.argmax(-1) == peaks[..., 0]
    assert stays.mean() > 0.5
    assert (moves.max(-1) <= 2 * PEAK_RADIUS * np.tanh(error) + 1e-3)[stays].all()


def test_photos_of_nobody_are_almost_all_empty(shared, estimator):
    photos = sorted((shared / "data/nobody").glob("*.jpg"))
    assert len(photos) == 73
    assert sum(len(poses) > 0 for poses in estimator(photos)) <= 2


@pytest.mark.parametrize(("boxes", "least"), [("gt", 56.9), ("detect", 50.4)])
def test_coco_ap(coco_dev, estimator, boxes, least):
    assert evaluate(estimator, coco_dev, boxes, workers=2).metrics["AP"] >= least


def test_heels_and_big_toes_are_within_a_twentieth_of_the_box(shared, coco_dev):
    estimator, photos, right = PoseEstimator(skeleton="full"), {photo.id: photo for photo in coco_dev.photos}, []
    for person in json.loads((shared / "data/feet.json").read_bytes()):
        if person["image_id"] in photos:
            x, y, width, height = person["bbox"]
            found = estimator(photos[person["image_id"]].read(), [[x, y, x + width, y + height]]).keypoints[0, 17:21]
            feet = np.array(person["feet"])[[2, 5, 0, 3]]
            right += list((np.hypot(*(found - feet[:, :2]).T) <= max(width, height) / 20)[feet[:, 2] > 0])
    assert len(right) > 250 and np.mean(right) >= 0.7


def test_each_size_places_joints_better_than_the_one_below(coco_dev):
    some = coco_dev.with_photos(coco_dev.photos[:100])
    oks = [evaluate(PoseEstimator(size, 1), some, workers=2).metrics["OKS"] for size in ("tiny", "small", "large")]
    assert (np.diff(oks) > 0).all()


def test_the_mpii_model_scores_all_sixteen_joints(shared):
    evaluation = evaluate(PoseEstimator("mpii"), read_for_evaluation(shared / "data/mpii", None))
    assert len(evaluation.by_joint) == 16
    assert evaluation.metrics["PCKh@0.5"] >= 85
