"""Stops, second runs, edits and bad sources."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from smsnet.estimator import PoseEstimator
from smsnet.formats import claims
from smsnet.formats.catalog import FORMATS, read_results
from smsnet.formats.ledger import LEDGER_NAME
from smsnet.media.video import Video
from smsnet.models.catalogue import SHIPPED
from smsnet.tracking import Tracker

OUT = Path("smsnet-results")
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != LEDGER_NAME)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture
def on_frame(monkeypatch):
    """Gives the times of the frames that are tracked from now on, and calls `action` before the one at `time`."""
    update = Tracker.update

    def watch(time=None, action=None):
        times = []

        def watched(self, image, now):
            times.append(round(now, 3))
            if times[-1] == time:
                action()
            return update(self, image, now)

        monkeypatch.setattr(Tracker, "update", watched)
        return times

    return watch


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


@pytest.mark.skipif(sys.platform != "linux", reason="forks a process that has run the engine")
def test_runs_stopped_at_random_end_as_an_unbroken_one(clip, astronaut, tmp_path):
    (tmp_path / "in").mkdir()
    for number in range(3):
        Image.fromarray(astronaut[number * 9 :: 2, ::2]).save(tmp_path / f"in/{number}.jpg")
    shutil.copy(clip, tmp_path / "in/clip.mp4")
    options = ["--model", "tiny", "--threads", "1", "--format", ",".join(FORMATS)]
    command = [sys.executable, Path(__file__).with_name("stop_at_random.py"), "5", "predict", "in", *options]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    assert "Traceback" not in run.stderr
    assert sum(map(int, run.stdout.split())) >= 15
    assert run.stderr.count("going on after") >= 3
    expected, drawn = contents(tmp_path / "unbroken"), list(Video(tmp_path / "unbroken/clip.pose.mp4"))
    for folder in tmp_path.glob("round-*"):
        found = contents(folder)
        assert found.keys() == expected.keys()
        assert not list(folder.glob("*.partial"))
        assert [name for name in found if found[name] != expected[name] and not name.endswith((".mp4", ".npz"))] == []
        np.testing.assert_equal(dict(np.load(folder / "clip.npz")), dict(np.load(tmp_path / "unbroken/clip.npz")))
        for own, unbroken in zip(Video(folder / "clip.pose.mp4"), drawn, strict=True):
            assert own.time == unbroken.time
            # Where a run went on there is a new keyframe, and so other coding noise. No bone is missing or moved.
            assert (np.abs(own.image.astype(int) - unbroken.image).max(-1) > 80).mean() < 0.0005


def test_a_stopped_clip_goes_on_and_a_finished_one_is_skipped(predict, clip, on_frame):
    shutil.copy(clip, "a.mp4")
    shutil.copy(clip, "b.mp4")
    predict("a.mp4")
    on_frame(1.2, ctrl_c)
    status, messages = predict("a.mp4", "b.mp4")
    assert (status, (OUT / "b.jsonl").exists()) == (130, False)
    assert f"Partial results are in {OUT / 'b.partial'}" in messages
    with pytest.warns(UserWarning, match="partial result"):
        assert len(read_results(OUT / "b.partial/b.jsonl")) == len(list(Video(OUT / "b.partial/b.pose.mp4"))) == 13
    tracked = on_frame()
    assert predict("a.mp4", "b.mp4")[0] == 0
    assert tracked == [time / 10 for time in range(13, 20)]
    assert (OUT / "b.jsonl").read_text().replace("b.mp4", "a.mp4") == (OUT / "a.jsonl").read_text()


@pytest.mark.parametrize("damaged", [".results", ".tracker", "clip.pose.mp4"])
def test_after_a_power_cut_what_is_damaged_is_done_again(predict, clip, on_frame, damaged):
    on_frame(1.2, ctrl_c)
    predict(clip)
    path = OUT / "clip.partial" / damaged
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2] + bytes(99))
    mark = path.with_name(".smsnet-draft")
    mark.write_text(json.dumps(json.loads(mark.read_text()) | {"digest": None}))  # As a kill leaves it.
    on_frame()
    assert predict(clip)[0] == 0
    assert [frame.index for frame in read_results(OUT / "clip.jsonl")] == list(range(20))
    assert len(list(Video(OUT / "clip.pose.mp4"))) == 20


def test_only_a_finished_result_replaces_a_finished_one(predict, clip, on_frame):
    shutil.copy(clip, "a.mp4")
    predict("a.mp4")
    before = contents(OUT)
    on_frame(0.5, ctrl_c)
    assert predict("a.mp4", "--raw")[0] == 130
    on_frame()
    Path("a.mp4").write_bytes(clip.read_bytes()[: clip.stat().st_size * 2 // 3])
    assert predict("a.mp4")[0] == 1
    assert before.items() < contents(OUT).items()
    shutil.copy(clip, "a.mp4")
    assert predict("a.mp4", "--stride", "2")[0] == 0
    assert contents(OUT).keys() == before.keys()
    assert len(read_results(OUT / "a.jsonl")) == 10


def test_a_damaged_source_is_named_on_every_run(predict, clip):
    Path("cut.mp4").write_bytes(clip.read_bytes()[: clip.stat().st_size * 2 // 3])
    Image.new("RGB", (24, 16)).save("a.png")
    Path("b.png").write_text("no picture")
    for _ in range(2):
        assert "2 inputs" in predict("cut.mp4", "a.png", "b.png", "--format", "csv", "--no-draw")[1]
        assert len(contents(OUT)) == 2


def test_a_changed_photo_or_model_is_done_again(predict):
    Image.new("RGB", (24, 16)).save("a.png")
    shutil.copy(SHIPPED / "coco.safetensors", "own.safetensors")
    command = ["a.png", "--model", "own.safetensors"]
    assert ["done before" in predict(*command)[1] for _ in range(2)] == [False, True]
    for changed in ("a.png", "own.safetensors", OUT / "a.pose.jpg"):
        os.utime(changed, (0, 0)) if isinstance(changed, str) else changed.unlink()
        assert "done before" not in predict(*command)[1]


@pytest.mark.parametrize("change", ["edit the TRC", "edit a frame", "copy the TRC"])
def test_edits_and_copies_are_kept(predict, clip, change):
    predict(clip, "--format", "trc,openpose", "--no-draw")
    trc = next((OUT / "clip_trc").iterdir())
    if change == "copy the TRC":
        shutil.copy(trc, trc.with_name("clip_person7.trc"))
    else:
        path = trc if change == "edit the TRC" else OUT / "clip_openpose_json/clip_000009.json"
        path.write_text(path.read_text().replace("1", "2"))
    before = contents(OUT)
    assert predict(clip, "--format", "trc,openpose", "--no-draw")[0] == 0
    assert before.items() < contents(OUT).items()


@posix
def test_each_clip_from_a_pipe_has_its_own_results(predict, make_clip):
    content = make_clip(Path("a.mkv").absolute(), [np.zeros((16, 16, 3), np.uint8)] * 2, [0, 0.1]).read_bytes()
    os.mkfifo("pipe.mkv")
    for _ in range(2):
        threading.Thread(target=Path("pipe.mkv").write_bytes, args=[content], daemon=True).start()
        assert predict("pipe.mkv", "--no-draw")[0] == 0
    assert [len(read_results(path)) for path in OUT.glob("*.jsonl")] == [2, 2]


def test_a_second_run_on_the_same_clip_is_refused(predict, clip, on_frame, run_smsnet):
    second = []
    on_frame(0.5, lambda: second.append(run_smsnet("predict", clip, "--no-draw")))
    assert predict(clip, "--no-draw")[0] == 0
    assert (second[0].returncode, "still going" in second[0].stderr) == (1, True)
    assert len(read_results(OUT / "clip.jsonl")) == 20


def test_a_folder_that_cannot_be_written_is_reported_before_the_work(predict, clip, on_frame, monkeypatch):
    monkeypatch.setattr(claims.os, "access", lambda *_: False)  # Permissions do not bind the root user.
    tracked = on_frame()
    status, messages = predict(clip)
    assert (status, tracked) == (1, [])
    assert "Cannot write" in messages


@pytest.mark.parametrize(
    "error", [MemoryError(), OSError(5, "Input/output error"), NotImplementedError("no such matrix")]
)
def test_whatever_one_source_causes_the_rest_are_done(predict, clip, on_frame, monkeypatch, error):
    def fail():
        raise error

    call = PoseEstimator.__call__
    monkeypatch.setattr(PoseEstimator, "__call__", lambda self, rgb: fail() if len(rgb) == 9 else call(self, rgb))
    for name, height in (("a.png", 9), ("b.png", 16)):
        Image.new("RGB", (24, height)).save(name)
    for name in ("c.mp4", "d.mp4"):
        shutil.copy(clip, name)
    on_frame(0.1, lambda: (on_frame(), fail()))
    status, messages = predict("a.png", "b.png", "c.mp4", "d.mp4", "--no-draw", "--end", "0.3")
    assert status == 1
    assert all(f"{name}: cannot be processed" in messages for name in ("a.png", "c.mp4"))
    assert sorted(path.name for path in OUT.glob("*.json*")) == ["b.json", "d-0s-0.3s.jsonl"]


@posix
@pytest.mark.parametrize(("stop", "threads"), [(signal.SIGINT, 1), (signal.SIGTERM, 2)])
def test_a_signal_during_the_first_compile_is_a_clean_stop(tmp_path, stop, threads):
    for name in ("a.png", "b.png"):
        Image.new("RGB", (24, 16)).save(tmp_path / name)
    command = [sys.executable, "-m", "smsnet", "predict", "a.png", "b.png", "--threads", str(threads)]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True) as process:
        assert "Compiling" in process.stderr.readline()
        process.send_signal(stop)
        assert (process.stderr.read().count("\n"), process.wait()) == (1, 130)


def test_output_that_its_code_page_cannot_hold_is_escaped(tmp_path, monkeypatch):
    shutil.copy(SHIPPED / "detector.safetensors", tmp_path / "данные.safetensors")
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    run = subprocess.run(
        [sys.executable, "-m", "smsnet", "info", "данные.safetensors"], cwd=tmp_path, capture_output=True, check=True
    )
    assert b"\\u0434" in run.stdout
