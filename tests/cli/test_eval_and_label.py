import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from smsnet.cli.main import main
from smsnet.datasets import labelling, read_dataset
from smsnet.datasets.model_labels import photo_labels, write_labels
from smsnet.estimator import PoseEstimator
from smsnet.models.catalogue import open_model
from smsnet.models.model_file import DETECTOR_PART

RELEASED = Path(__file__).parents[1] / "data/released/labels"


@pytest.fixture
def run_smsnet(tmp_path, monkeypatch, capsys):
    """The program's own entry, in this process: starting one costs more than most of these tests."""

    def run(*arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["smsnet", *map(str, arguments), "--threads", "1"])
        with pytest.raises(SystemExit) as end:
            main()
        output = capsys.readouterr()
        return SimpleNamespace(returncode=end.value.code, stdout=output.out, stderr=output.err)

    return run


@pytest.fixture
def labels(tmp_path, astronaut, estimator):
    """The model's own labels for one photo, in a folder apart from it."""
    photo = tmp_path / "photos" / "<b>é.png"
    photo.parent.mkdir()
    Image.fromarray(astronaut).save(photo, compress_level=0)
    path = tmp_path / "work" / "labels.json"
    path.parent.mkdir()
    photos = {photo: photo_labels("", (512, 512), estimator(astronaut)[:1])}
    write_labels(path, photos, estimator.skeleton, "large", path.parent)
    return path


@pytest.fixture
def photos(tmp_path, astronaut):
    (tmp_path / "photos").mkdir()
    for number in range(6):
        Image.fromarray(astronaut[::2, 8 * number :: 2]).save(tmp_path / f"photos/{number}.jpg")
    return tmp_path / "photos"


@pytest.fixture
def reads(monkeypatch):
    """The names of the photos that `label` decodes. At one named in `stop`, Ctrl-C is pressed."""
    log, read_photo = SimpleNamespace(names=[], stop=None), labelling.read_photo

    def read(path):
        if path.name == log.stop:
            raise KeyboardInterrupt
        log.names.append(path.name)
        return read_photo(path)

    monkeypatch.setattr(labelling, "read_photo", read)
    return log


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
    assert run_smsnet("label", "photos", "--out", labels).returncode == 0
    corrected = labels.read_text().replace('"iscrowd":0', '"iscrowd":1')
    labels.write_text(corrected)
    result = run_smsnet("label", "photos", "--out", labels)
    assert result.returncode == 1
    assert "may hold your work" in result.stderr
    assert labels.read_text() == corrected


@pytest.mark.parametrize("option", ["--out", "--cvat"])
def test_a_place_that_cannot_be_written_is_refused_before_any_photo(run_smsnet, photos, reads, option):
    (photos.parent / "file").write_text("x")
    result = run_smsnet("label", "photos", "--out", "labels.json", option, "file/labels.json")
    assert (result.returncode, reads.names) == (1, [])
    assert "a folder is needed there" in result.stderr


def test_ctrl_c_keeps_what_was_labelled_and_the_same_command_goes_on(run_smsnet, photos, reads, tmp_path):
    command, reads.stop = ("label", "photos", "-m", "tiny", "--out", "labels.json"), "4.jpg"
    assert run_smsnet(*command).returncode == 130
    assert not (tmp_path / "labels.json").exists()
    partial = read_dataset(tmp_path / "labels.json.partial/labels.json").train
    assert (len(partial), partial.missing) == (4, ())
    assert "did not finish" in partial.notes[0]

    reads.stop, reads.names = None, []
    Image.open(photos / "0.jpg").crop((0, 0, 200, 250)).save(photos / "0.jpg")
    assert run_smsnet(*command).returncode == 0
    assert reads.names == ["0.jpg", "4.jpg", "5.jpg"]
    finished = (tmp_path / "labels.json").read_bytes()
    assert run_smsnet(*command).returncode == 0
    assert (len(reads.names), (tmp_path / "labels.json").read_bytes()) == (3, finished)

    reads.stop = "2.jpg"
    assert run_smsnet(*command, "--flip").returncode == 130
    assert (len(reads.names), (tmp_path / "labels.json").read_bytes()) == (5, finished)

    (photos / "1.jpg").write_text("damaged since")
    assert "has photos that this run lacks" in run_smsnet(*command).stderr
    assert (tmp_path / "labels.json").read_bytes() == finished


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks, to pay for starting once")
def test_label_killed_at_random_moments_ends_with_the_files_of_an_unbroken_run(photos, tmp_path):
    driver = Path(__file__).with_name("killed_labels.py")
    result = subprocess.run([sys.executable, driver], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (result.returncode, "Traceback" in result.stderr) == (0, False), result.stderr
    assert "labelled by an earlier run" in result.stderr

    def files(folder):
        return {path.name: path.read_bytes() if path.name[0] != "." else None for path in folder.iterdir()}

    rounds = list(tmp_path.glob("killed*"))
    assert len(rounds) == 4
    assert all(files(folder) == files(tmp_path / "unbroken") for folder in rounds)


def test_labels_of_the_released_version_open_and_may_be_replaced(run_smsnet, photos, tmp_path):
    path = Path(shutil.copy(RELEASED / "labels.json", tmp_path))
    result = run_smsnet("eval", path, "--predictions", RELEASED / "results.json", "--json")
    now, then = json.loads(result.stdout), json.loads((RELEASED / "evaluation.json").read_text())
    for joint, figures in then.pop("by_joint").items():
        assert {name: now["by_joint"][joint][name] for name in figures} == pytest.approx(figures)
    assert now["by_score"] == [pytest.approx(band) for band in then.pop("by_score")]
    del then["data"], then["predictions"]
    assert {name: now[name] for name in then} == {name: pytest.approx(value) for name, value in then.items()}
    assert run_smsnet("label", photos / "0.jpg", "--out", path).returncode == 0


@pytest.mark.parametrize(("option", "name"), [("--results", "results.json"), ("--report", "report.html")])
def test_eval_replaces_its_own_file_but_not_once_it_is_edited(run_smsnet, labels, tmp_path, monkeypatch, option, name):
    monkeypatch.setattr("smsnet.evaluation.report.plots", lambda evaluation: {})
    assert [run_smsnet("eval", labels, option, name).returncode for _ in range(2)] == [0, 0]
    edited = (tmp_path / name).read_bytes() + b" "
    (tmp_path / name).write_bytes(edited)
    monkeypatch.delattr(PoseEstimator, "__call__")
    assert "may hold your work" in run_smsnet("eval", labels, option, name).stderr
    assert (tmp_path / name).read_bytes() == edited


def test_labels_with_feet_get_the_full_skeleton_and_subjects_the_detector(run_smsnet, labels):
    document = json.loads(labels.read_text())
    document["annotations"][0]["foot_kpts"] = [100, 500, 2] * 6
    del document["annotations"][0]["keypoint_scores"]
    labels.write_text(json.dumps(document))
    figures = json.loads(run_smsnet("eval", labels, "--subjects", 1, "--fast", "--json").stdout)
    assert (figures["skeleton"], figures["boxes"], figures["fast"]) == ("full", "detect", True)
    assert figures["unscored_joints"] == ["left_small_toe", "right_small_toe"]
    assert list(figures["feet"]) == ["heels", "big_toes", "both", "ankles"]


def test_a_model_agrees_with_its_own_labels_and_the_report_shows_it(run_smsnet, labels, tmp_path):
    figures = json.loads(run_smsnet("eval", labels, "--json", "--report", "report.html").stdout)
    assert figures["AP"] == pytest.approx(100)
    assert (figures["boxes"], figures["flip"], figures["model_labelled"]) == ("gt", False, True)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.count("data:image/svg") == 4
    assert "data:image/jpeg" in page
    assert "&lt;b&gt;é.png" in page


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_report_fits_a_phone(run_smsnet, labels, tmp_path, monkeypatch):
    monkeypatch.setattr("smsnet.evaluation.report.plots", lambda evaluation: {})
    assert run_smsnet("eval", labels, "--report", "report.html").returncode == 0
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 390, "height": 800})
        page.set_content((tmp_path / "report.html").read_text("utf-8"))
        edges = page.eval_on_selector_all(
            "table, dd, img", "all => all.map(each => each.getBoundingClientRect().right)"
        )
    assert 300 < max(edges) <= 390


def test_a_model_file_that_carries_a_detector_is_scored_and_labels_with_it(run_smsnet, labels, tmp_path):
    detector = open_model("detector")
    blind = replace(detector, weights={name: np.zeros_like(value) for name, value in detector.weights.items()})
    replace(open_model("tiny"), parts={DETECTOR_PART: blind}).write(tmp_path / "own.safetensors")
    own = ("-m", "own.safetensors", "--threshold", 0.6)
    figures = json.loads(run_smsnet("eval", labels, *own, "--json").stdout)
    assert (figures["boxes"], figures["pixel_error"]["not_found"]) == ("detect", 1)
    assert "0 people" in run_smsnet("label", "photos", *own, "-o", "own.json").stderr
    figures = json.loads(run_smsnet("eval", labels, *own, "--detector", "detector", "--json").stdout)
    assert figures["pixel_error"]["not_found"] == 0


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
