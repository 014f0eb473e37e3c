import json
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO as CocoFile
from pycocotools.cocoeval import COCOeval

from smsnet.core.errors import InputError
from smsnet.core.geometry import box_sides
from smsnet.core.poses import Poses
from smsnet.core.skeleton import COCO, FULL, MPII, Skeleton
from smsnet.datasets import Dataset, LabelledPhoto, read_for_evaluation
from smsnet.evaluation import box_ap, score
from smsnet.evaluation.breakdowns import feet, pixel_error, score_bands, size_bands
from smsnet.evaluation.result_files import read_predictions


@pytest.fixture
def labels(tmp_path):
    """A COCO file with people of all sizes, crowds, people without joints and photos of nobody."""
    random, annotations = np.random.default_rng(0), []
    for number in range(1, 81):
        corner, side = random.uniform(0, 300, 2), random.uniform(20, 250)
        flags = random.integers(0, 3, (17, 1)) * (number % 7 > 0)
        joints = np.hstack([(corner + random.uniform(0, side, (17, 2))).round() * (flags > 0), flags])
        annotations.append(
            {
                "id": number,
                "image_id": int(random.integers(1, 25)),
                "category_id": 1,
                "bbox": [*corner, side, side],
                "area": side * side * 0.4,
                "iscrowd": int(number % 14 == 0),
                "keypoints": joints.ravel().tolist(),
                "num_keypoints": int(np.count_nonzero(flags)),
            }
        )
    images = [{"id": int(n), "file_name": f"{n}.jpg"} for n in random.permutation(30) + 1]
    categories = [{"id": 1, "name": "person", "keypoints": COCO.names}]
    path = tmp_path / "labels.json"
    path.write_text(json.dumps({"images": images, "annotations": annotations, "categories": categories}))
    return path


@pytest.fixture
def dataset(labels):
    return read_for_evaluation(labels, need_photos=False)


def true_poses(dataset, skeleton=COCO, shift=0):
    return [
        Poses(p.keypoints + shift, np.full(p.visibility.shape, 0.95), p.boxes, np.ones(len(p)), skeleton)[p.posed]
        for p in dataset.remapped(skeleton).photos
    ]


def test_all_ten_figures_equal_pycocotools_on_the_files_themselves(labels, dataset, tmp_path):
    random, truth, rows = np.random.default_rng(1), CocoFile(labels), []
    for person in truth.dataset["annotations"][5:] + truth.dataset["annotations"][:20]:
        joints = np.reshape(person["keypoints"], (17, 3))
        joints[joints[:, 2] == 0, :2] = person["bbox"][:2]
        joints += random.normal(0, random.uniform(0, 0.07) * person["bbox"][2], (17, 3))
        # Coarse scores, so that ties must be broken alike.
        found = {"keypoints": joints.round(1).ravel().tolist(), "score": round(random.random(), 1)}
        rows.append({"image_id": person["image_id"], "category_id": 1, **found})
    (tmp_path / "results.json").write_text(json.dumps(rows))
    reference = COCOeval(truth, truth.loadRes(rows), "keypoints")
    reference.evaluate(), reference.accumulate(), reference.summarize()

    metrics = score(dataset, *read_predictions(tmp_path / "results.json", dataset, [])).metrics
    assert 10 < metrics["AP"] < 90
    assert list(metrics.values())[:10] == pytest.approx(100 * reference.stats, abs=1e-9)


def test_finding_nobody_scores_zero(dataset):
    metrics = score(dataset, [Poses.empty(COCO)] * len(dataset)).metrics
    assert (metrics["AP"], metrics["OKS"], metrics["PCK@0.2"]) == (0, 0, 0)
    assert box_ap(dataset, [np.zeros((0, 5))] * len(dataset)) == 0


def test_true_boxes_have_full_box_ap(dataset):
    assert box_ap(dataset, [np.column_stack([p.boxes, np.ones(len(p))]) for p in dataset.photos]) == pytest.approx(100)


@pytest.mark.parametrize("paired", [False, True])
def test_pck_counts_labelled_joints_within_a_share_of_the_box(dataset, paired):
    evaluation = score(dataset, true_poses(dataset, shift=np.array([3, 4])), paired)
    sides = np.concatenate([(p.boxes[:, 2] - p.boxes[:, 0])[p.posed] for p in dataset.photos])
    joints = np.concatenate([(p.visibility > 0).sum(1)[p.posed] for p in dataset.photos])
    assert evaluation.metrics["PCK@0.05"] == pytest.approx(100 * joints[sides >= 100].sum() / joints.sum())
    assert [(band.low, band.joints) for band in score_bands(evaluation)] == [(0.9, joints.sum())]


def test_a_model_of_another_skeleton_is_scored_on_the_joints_in_common(dataset):
    evaluation = score(dataset, true_poses(dataset, MPII))
    assert evaluation.headline == ("AP", pytest.approx(100))
    assert (tuple(evaluation.by_joint), evaluation.unscored) == (COCO.names[5:], COCO.names[:5])


def test_no_joint_in_common_is_an_error(dataset):
    with pytest.raises(InputError, match=r"No joint of .*nose.* has a name like the model's \(beak\)"):
        score(dataset, [Poses.empty(Skeleton.from_names(["beak"]))] * len(dataset))


def test_rows_that_name_their_photo_are_matched_by_that_name(dataset, tmp_path):
    row = {"image_id": dataset.photos[0].id, "file_name": f"set\\{dataset.photos[3].path.name}", "score": 1}
    (tmp_path / "results.json").write_text(json.dumps([row | {"keypoints": [1] * 51}]))
    poses, _ = read_predictions(tmp_path / "results.json", dataset, [])
    assert list(map(len, poses[:4])) == [0, 0, 0, 1]


def test_error_in_pixels_and_recall_by_size(dataset):
    poses = true_poses(dataset)
    for each in poses:
        each.keypoints[box_sides(each.boxes) < 110] += (600, 800)
    evaluation = score(dataset, poses, paired=True)
    small, *larger, everyone = size_bands(evaluation)
    assert (small.name, small.recall, small.pixels) == ("under 110", 0, pytest.approx(1000))
    assert [(band.name, band.recall) for band in larger] == [("110 to 220", 100), ("220 and up", 100)]
    assert everyone.recall == pytest.approx(100 * (1 - small.people / dataset.people))
    wrong = sum((p.visibility[p.posed & (box_sides(p.boxes) < 110)] > 0).sum() for p in dataset.photos)
    share, figures = wrong / evaluation.matches.labelled.sum(), pixel_error(evaluation)
    assert (figures["mean"], figures["rms"]) == pytest.approx((1000 * share, 1000 * share**0.5))


def test_a_bad_pose_in_the_right_box_is_a_large_error_and_a_missing_one_is_counted(dataset):
    assert pixel_error(score(dataset, true_poses(dataset, shift=np.array([3000, 4000]))))["mean"] == pytest.approx(5000)
    figures = pixel_error(score(dataset, [Poses.empty(COCO)] * len(dataset)))
    assert (figures["mean"], figures["not_found"]) == (None, dataset.people)


def test_feet_are_scored_beside_the_ankles_of_the_same_people():
    keypoints, visibility = np.full((2, 23, 2), 50.0), np.full((2, 23), 2)
    visibility[1, 17:] = 0
    boxes = np.array([[0, 0, 60, 200.0]] * 2)
    photo = LabelledPhoto(Path("a.jpg"), 1, None, boxes, keypoints, visibility, np.ones(2), np.zeros(2, bool))
    found = keypoints.copy()
    found[0, 15:21, 0] += [0, 9, 9, 11, 11, 11]
    found[1] += 99
    poses = Poses(found, np.ones((2, 23)), boxes, np.ones(2), FULL)
    evaluation = score(Dataset(FULL, (photo,), Path()), [poses], paired=True)
    assert feet(evaluation) == {"heels": 50, "big_toes": 0, "both": 25, "ankles": 100}
