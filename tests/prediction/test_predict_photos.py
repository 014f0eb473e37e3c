import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from smsnet.formats.catalog import read_results
from smsnet.media.example import EXAMPLE_PHOTO
from smsnet.media.sources import find_sources
from smsnet.prediction.settings import Settings

OUT = Path("smsnet-results")


def blank(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (24, 16)).save(name)


def listing(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("[!.]*") if path.is_file())


def sources_in(folder):
    return sorted(read_results(path)[0].source for path in Path(folder).rglob("*.json"))


def test_the_example_gives_what_python_gives_without_the_heavy_libraries(tmp_path, estimator):
    command = [sys.executable, "-X", "importtime", "-m", "smsnet", "predict", "--example"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert listing(tmp_path / OUT) == ["astronaut.json", "astronaut.pose.jpg"]
    (result,) = read_results(tmp_path / OUT / "astronaut.json")
    assert len(result.poses) == 1
    np.testing.assert_allclose(result.poses.keypoints, estimator(EXAMPLE_PHOTO).keypoints, atol=0.05)
    drawing, photo = (
        np.asarray(Image.open(path), int) for path in (tmp_path / OUT / "astronaut.pose.jpg", EXAMPLE_PHOTO)
    )
    assert 0.005 < (np.abs(drawing - photo).max(-1) > 60).mean() < 0.1
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "cv2" in imported
    assert not imported & {"av", "matplotlib", "rich", "scipy.linalg._misc", "torch"}


def test_broken_files_are_named_and_the_rest_are_done(run_smsnet, tmp_path):
    blank(tmp_path / "in/a.jpg", tmp_path / "in/z.png")
    (tmp_path / "in/cut.jpg").write_bytes(EXAMPLE_PHOTO.read_bytes()[:9000])
    for name in ("text.png", "text.mp4", "raw.CR2", "notes.txt", "._a.jpg"):
        (tmp_path / "in" / name).write_text("not a picture")
    run = run_smsnet("predict", "in", "missing.jpg")
    assert run.returncode == 1
    assert all(name in run.stderr for name in ("cut.jpg", "text.png", "text.mp4", "raw.CR2", "missing.jpg"))
    assert "5 inputs" in run.stderr
    assert listing(tmp_path / OUT) == ["a.json", "a.pose.jpg", "z.json", "z.pose.jpg"]


def test_the_same_name_never_shares_results_and_a_rerun_adds_none(predict):
    names = ["x/a.jpg", "x/a.png", "x/A.JPG", "y/a.jpg", "z/a.jpg"]
    blank(*names)
    for arguments in (["x"], ["y/a.jpg"], ["z"], ["y", "--threads", "1"], ["x/A.JPG", "x/a.jpg", "x/a.png"]):
        assert predict(*arguments)[0] == 0
    assert sources_in(OUT) == sorted(str(Path(name)) for name in names)
    assert len({name.casefold() for name in listing(OUT)}) == 10


def test_in_the_input_folder_nothing_of_the_users_changes(predict):
    blank("in/a.jpg", "in/a.pose.jpg", "in/deep/b.jpg")
    Path("in/deep/b.json").write_text("mine")
    before = {name: Path("in", name).read_bytes() for name in listing("in")}
    assert "3 photos" in predict("in", "--out", "in")[1]
    after = listing("in")
    assert "3 photos" in predict("in", "--out", "in")[1]
    assert "2 photos" in predict(*Path("in").glob("*.jpg"), "--out", "in")[1]
    assert listing("in") == after
    assert len(after) == len(before) + 6
    assert before == {name: Path("in", name).read_bytes() for name in before}


def test_wildcards(predict):
    blank("monday/a.jpg", "tuesday/a.jpg")
    assert [predict(pattern)[0] for pattern in ("*/a.jpg", "*")] == [0, 0]
    assert listing(OUT) == ["monday/a.json", "monday/a.pose.jpg", "tuesday/a.json", "tuesday/a.pose.jpg"]


def test_a_result_that_the_user_has_changed_is_kept(predict):
    blank("a.jpg")
    predict("a.jpg")
    (OUT / "a.json").write_text("corrected")
    predict("a.jpg")
    assert (OUT / "a.json").read_text() == "corrected"
    assert (OUT / "a-jpg.json").exists()


def test_drawings_are_no_input_even_when_moved(predict):
    blank("in/a.jpg")
    predict("in", "--out", "first")
    shutil.copytree("first", "in/copy", copy_function=shutil.copy)
    assert [photo.path for photo in find_sources(["."]).photos] == [Path("in/a.jpg")]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse some of these names")
def test_odd_names(predict):
    names = ["é 跑 [red]%d*.JPG", "=1+1.png", "new\nline.png", os.fsdecode(b"caf\xe9.png"), "x" * 250 + ".png"]
    blank(*(f"in [1]/{name}" for name in names))
    assert predict("in [1]", "-f", "json,csv", "--out", "out: é")[0] == 0
    assert sources_in("out: é") == sorted(f"in [1]/{name}" for name in names)
    assert len(read_results("out: é/in [1].csv")) == len(names)


def test_tables_gather_the_photos_in_order(predict):
    blank("set/2.jpg", "set/10.jpg", "other/set/1.jpg", "other/set/3.jpg")
    shutil.copy(EXAMPLE_PHOTO, "set/000139.jpg")
    predict("set", "-f", "csv,coco", "-f", "jsonl", "--no-draw")
    predict("other/set", "-f", "csv", "--no-draw")
    assert listing(OUT) == ["set-photos.csv", "set.coco.json", "set.csv", "set.jsonl"]
    for name in ("set.csv", "set.jsonl"):
        assert [len(result.poses) for result in read_results(OUT / name)] == [0, 0, 1]
    assert [row["image_id"] for row in json.loads((OUT / "set.coco.json").read_text())] == [139]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "--example"),
        (["a.jpg", "--format", "xml"], "'xml'"),
        (["a.jpg", "--format", "trc"], "only for video"),
        (["a.jpg", "--out", "a.jpg"], "is a file"),
        (["a.jpg", "--out", "a.jpg/results"], "is a file"),
        (["a.jpg", "--start", "soon"], "not a time"),
        (["a.jpg", "--start", "1:00", "--end", "59"], "after the start"),
        (["a.jpg", "--roi", "0.1,0.1,0.9,0.9"], "in pixels"),
        (["a.jpg", "--ids", "1;2"], "whole numbers"),
        (["a.jpg", "--fps", "nan"], "above 0"),
        (["a.jpg", "a.jpg", "--detector", "none"], "no such model"),
        (["empty"], "no photos or clips"),
    ],
)
def test_a_bad_request_says_why_and_writes_nothing(predict, arguments, cause):
    blank("a.jpg")
    Path("empty").mkdir()
    status, messages = predict(*arguments)
    assert status != 0
    assert cause in messages
    assert listing(".") == ["a.jpg"]


def test_people_are_chosen_by_region_id_and_prominence(people):
    poses = people(1, 2, 3)
    poses.confidence = [0.5, 0.9, 0.7]
    choices = [Settings(roi=(200, 0, 900, 300)), Settings(ids=(1, 3, 9)), Settings(most_prominent=2, ids=(1, 2))]
    assert [each.chosen(poses).ids.tolist() for each in choices] == [[2, 3], [1, 3], [1, 2]]
    assert Settings(most_prominent=1).chosen(poses).ids.tolist() == [2]


def test_cameras_and_streams_are_told_from_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blank("1/a.jpg")
    sources = find_sources(["0", "1", "rtsp://camera.invalid/live"])
    assert sources.live == [0, "rtsp://camera.invalid/live"]
    assert len(sources.photos) == 1
