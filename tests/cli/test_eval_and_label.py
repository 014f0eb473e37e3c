import json

import numpy as np
import pytest
from PIL import Image

from smsnet.core.errors import InputError
from smsnet.datasets import read_dataset
from smsnet.datasets.model_labels import PosedPhoto, check_replaceable, write_labels
from smsnet.evaluation.result_files import check_results_path


@pytest.fixture
def labels(tmp_path, astronaut, estimator):
    """The model's own labels for one photo, in a folder apart from it."""
    photo = tmp_path / "photos" / "<b>é.png"
    photo.parent.mkdir()
    Image.fromarray(astronaut).save(photo)
    path = tmp_path / "work" / "labels.json"
    write_labels(path, [PosedPhoto(photo, (512, 512), estimator(astronaut))], estimator.skeleton, "large")
    return path


def test_label_names_a_broken_photo_and_labels_the_rest(run_smsnet, tmp_path, astronaut, estimator):
    for day, pixels in (("one", astronaut), ("two", np.zeros((40, 60, 3), np.uint8))):
        (tmp_path / "photos" / day).mkdir(parents=True)
        Image.fromarray(pixels).save(tmp_path / "photos" / day / "a.png")
    (tmp_path / "photos" / "broken.jpg").write_text("no")
    result = run_smsnet("label", "photos", "--out", "out/labels.json", "--cvat", "cvat.json")
    assert result.returncode == 1
    assert "broken.jpg" in result.stderr

    dataset, poses = read_dataset(tmp_path / "out").train, estimator(astronaut)
    someone, nobody = dataset.photos
    placed = someone.visibility > 0
    assert dataset.model_labelled
    assert (dataset.skeleton, len(nobody), nobody.size) == (poses.skeleton, 0, (40, 60))
    assert 5 <= placed[0].sum() < 17
    assert someone.keypoints[placed] == pytest.approx(poses.keypoints[placed], abs=0.02)
    assert someone.scores == pytest.approx(poses.scores, abs=1e-3)
    (skeleton,) = json.loads((tmp_path / "cvat.json").read_text())
    assert tuple(joint["name"] for joint in skeleton["sublabels"]) == poses.skeleton.names


def test_corrected_labels_are_never_replaced(run_smsnet, labels):
    check_replaceable(labels)
    corrected = labels.read_text().replace('"iscrowd":0', '"iscrowd":1')
    labels.write_text(corrected)
    result = run_smsnet("label", "photos", "--out", labels)
    assert result.returncode == 1
    assert "may hold your corrections" in result.stderr
    assert labels.read_text() == corrected


def test_results_never_replace_labels(labels):
    with pytest.raises(InputError, match="is not a results file"):
        check_results_path(labels, read_dataset(labels).train, paired=True)


def test_a_model_agrees_with_its_own_labels_and_the_report_shows_it(run_smsnet, labels, tmp_path):
    figures = json.loads(run_smsnet("eval", labels, "--json", "--report", "report.html").stdout)
    assert figures["AP"] == pytest.approx(100)
    assert (figures["boxes"], figures["flip"], figures["model_labelled"]) == ("gt", False, True)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.count("data:image/svg") == 4
    assert "data:image/jpeg" in page
    assert "&lt;b&gt;é.png" in page


def test_given_boxes_are_weighed_by_their_scores_and_duplicates_dropped(run_smsnet, labels, tmp_path):
    person = json.loads(labels.read_text())["annotations"][0]
    boxes = [(person["bbox"], 0.2), (person["bbox"], 0.5), ([600, 0, 9, 9], 1)]
    rows = [{"image_id": 1, "category_id": 1, "bbox": box, "score": score} for box, score in boxes]
    (tmp_path / "boxes.json").write_text(json.dumps(rows))
    assert run_smsnet("eval", labels, "--boxes", "boxes.json", "--results", "results.json").returncode == 0
    (row,) = json.loads((tmp_path / "results.json").read_text())
    assert 0.2 < row["score"] <= 0.5


def test_a_test_set_without_annotations_gives_a_results_file(run_smsnet, tmp_path, astronaut):
    (tmp_path / "coco/annotations").mkdir(parents=True)
    (tmp_path / "coco/test2017").mkdir()
    Image.fromarray(astronaut).save(tmp_path / "coco/test2017/a.jpg")
    categories = [{"id": 1, "name": "person"}, {"id": 2, "name": "bicycle"}]
    info = tmp_path / "coco/annotations/image_info_test-dev2017.json"
    info.write_text(json.dumps({"images": [{"id": 77, "file_name": "a.jpg"}], "categories": categories}))
    assert "give --results" in run_smsnet("eval", info).stderr
    assert run_smsnet("eval", info, "--results", "results.json").returncode == 0
    row = json.loads((tmp_path / "results.json").read_text())[0]
    assert set(row) == {"image_id", "category_id", "keypoints", "score"}
    assert (row["image_id"], row["category_id"], len(row["keypoints"])) == (77, 1, 51)


def test_published_mpii_predictions_get_their_known_scores(run_smsnet, shared):
    figures = json.loads(run_smsnet("eval", shared / "data/mpii/scoring", "--json").stdout)
    assert [round(figures[f"PCKh@{name}"], 2) for name in ("0.5", "0.10", "0.11")] == [89.09, 24.49, 28.90]


def test_mpii_results_score_as_the_run_that_wrote_them(run_smsnet, shared):
    data = shared / "data/mpii"
    direct = json.loads(run_smsnet("eval", data, "-m", "tiny", "--json", "--results", "preds.mat").stdout)
    stored = json.loads(run_smsnet("eval", data, "--predictions", "preds.mat", "--json").stdout)
    assert direct["unscored_joints"] == ["pelvis", "thorax", "upper_neck", "head_top"]
    assert direct["PCKh@0.5"] > 50
    assert stored["by_joint"]["left_knee"] == direct["by_joint"]["left_knee"]
