import io
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import smsnet
from smsnet.formats.catalog import FORMATS, read_results
from smsnet.media.video import Video

OUT = Path("smsnet-results")
EVERY_FORMAT = ",".join(FORMATS)


@pytest.fixture
def stream_url(astronaut):
    """An endless network camera on loopback."""
    jpeg = io.BytesIO()
    Image.fromarray(astronaut[::2, ::2]).save(jpeg, "JPEG")

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with suppress(ConnectionError):
                while True:
                    self.wfile.write(b"--frame\r\nContent-Type: image/jpeg\r\n\r\n" + jpeg.getvalue() + b"\r\n")
                    time.sleep(0.04)

    with ThreadingHTTPServer(("127.0.0.1", 0), Camera) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://user:secret@127.0.0.1:{server.server_port}/live?token=secret"
        server.shutdown()


def test_every_format_agrees(predict, clip):
    assert predict(clip, "--format", EVERY_FORMAT, "--angles")[0] == 0
    frames = read_results(OUT / "clip.jsonl")
    assert [frame.time for frame in frames] == pytest.approx(np.arange(20) / 10)
    assert (len(frames[0].poses), len(frames[-1].poses)) == (0, 1)
    for each in FORMATS.values():
        last = read_results(OUT / ("clip" + each.video))[-1]
        assert last.index == 19
        np.testing.assert_allclose(last.poses.keypoints[:, 0], frames[-1].poses.keypoints[:, 0], atol=0.011)
    drawn, plain = list(Video(OUT / "clip.pose.mp4")), list(Video(clip))
    assert len(drawn) == 20
    assert (np.abs(drawn[-1].image[:255, :255].astype(int) - plain[-1].image).max(-1) > 80).mean() > 0.005
    assert Image.open(OUT / "clip.angles.png").width > 1000


def test_each_time_range_has_its_own_files(predict, clip):
    predict(clip, "--end", "0.3", "--threads", "1")
    predict(clip, "--start", "0:01.5", "--raw", "--main-person")
    assert [frame.index for frame in read_results(OUT / "clip-0s-0.3s.jsonl")] == [0, 1, 2]
    assert [frame.index for frame in read_results(OUT / "clip-1.5s-end.jsonl")] == [15, 16, 17, 18, 19]
    assert len(list(Video(OUT / "clip-1.5s-end.pose.mp4"))) == 5


def test_openpose_folders_of_a_range_suit_pose2sim(predict, clip):
    Path("cam02.mp4").write_bytes(clip.read_bytes())
    predict("cam02.mp4", "--start", "1", "--end", "1.5", "--stride", "2", "--format", "openpose", "--no-draw")
    folder = OUT / "1s-1.5s_cam02_openpose_json"
    assert sorted(path.name[-11:] for path in folder.iterdir()) == ["000000.json", "000001.json", "000002.json"]
    assert [(frame.index, frame.time) for frame in read_results(folder)] == [(10, 1.0), (12, 1.2), (14, 1.4)]


def test_the_options_give_what_python_gives(predict, clip):
    options = ["--skeleton", "full", "--fast", "--subjects", "1", "--fps", "40", "--stride", "2", "--ids", "1,2"]
    assert predict(clip, *options, "--roi", "0,0,255,255", "--threads", "1", "--format", "npz,trc")[0] == 0
    estimator = smsnet.PoseEstimator("tiny", 1, skeleton="full", fast=True, subjects=1)
    expected, found = smsnet.to_arrays(estimator.track(clip, fps=40, stride=2, ids=[1, 2])), np.load(OUT / "clip.npz")
    assert found["keypoints"].shape[::2] == (10, 23)
    assert np.isfinite(found["keypoints"][-1]).any()
    for name in ("keypoints", "ids", "times"):
        np.testing.assert_array_equal(found[name], expected[name])
    assert np.diff([frame.time for frame in read_results(OUT / "clip_trc")]) == pytest.approx(0.05)
    assert [frame.time for frame in Video(OUT / "clip.pose.mp4")] == pytest.approx(found["times"])
    predict(clip, "--roi", "0,0,9,9", "--no-draw")
    assert not any(len(frame.poses) for frame in read_results(OUT / "clip.jsonl"))


def test_a_clip_is_known_by_its_content_where_the_ending_does_not_say(predict, clip):
    Path("download").write_bytes(clip.read_bytes())
    first, *rest = (Image.new("RGB", (20, 20), colour) for colour in ("red", "green", "blue"))
    first.save("moving.gif", save_all=True, append_images=rest, duration=100)
    first.save("still.gif")
    first.save("upload", "JPEG")
    assert predict("download", "moving.gif", "still.gif", "upload", "--no-draw")[0] == 0
    frames = {path.name: len(read_results(path)) for path in OUT.glob("*.json*")}
    assert frames == {"download.jsonl": 20, "moving.jsonl": 3, "still.json": 1, "upload.json": 1}


def test_a_file_that_is_neither_photo_nor_clip(predict):
    Path("report.pdf").write_text("%PDF-1.7")
    status, messages = predict("report.pdf")
    assert status == 1
    assert all(word in messages for word in ("report.pdf", "video", "photo"))


def test_a_range_past_the_end_leaves_no_files(predict, clip):
    status, messages = predict(clip, "--start", "9", "--format", EVERY_FORMAT, "--angles")
    assert status == 1
    assert "ends before" in messages
    assert not list(OUT.glob("[!.]*"))


def test_a_truncated_clip_keeps_its_good_frames(predict, clip):
    Path("cut.mp4").write_bytes(clip.read_bytes()[: clip.stat().st_size * 2 // 3])
    status, messages = predict("cut.mp4", "--format", "json")
    assert status == 1
    assert "cut off" in messages
    assert 3 < len(read_results(OUT / "cut.json")) == len(list(Video(OUT / "cut.pose.mp4"))) < 20


def test_a_full_disk_is_reported_and_leaves_the_results_readable(predict, clip, disk_with_room_for):
    predict(clip, "--end", "0.5", "--out", "warm-up")
    with disk_with_room_for(6000):
        status, messages = predict(clip, "--no-draw")
    assert status == 1
    assert "Cannot write" in messages
    with pytest.warns(UserWarning, match="partial result"):
        assert f"in {len(read_results(OUT / 'clip.partial/clip.jsonl'))} frames" in messages
    assert predict(clip, "--no-draw")[0] == 0
    assert [frame.index for frame in read_results(OUT / "clip.jsonl")] == list(range(20))


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_stopping_a_stream_saves_every_frame_and_no_password(stream_url, tmp_path, stop):
    command = [sys.executable, "-m", "smsnet", "predict", stream_url, "--format", "json,jsonl"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        deadline = time.monotonic() + 120
        while process.poll() is None and time.monotonic() < deadline:
            if any(path.read_bytes().count(b"\n") > 5 for path in tmp_path.glob("*/*.jsonl")):
                break
            time.sleep(0.05)
        process.send_signal(stop)
        messages = process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert "at http://127.0.0.1:" in messages
    assert "Traceback" not in messages
    listed, lines, video = (next(tmp_path.glob(f"*/*.{suffix}")) for suffix in ("json", "jsonl", "mp4"))
    assert 5 < len(read_results(listed)) == len(read_results(lines)) == len(list(Video(video)))
    files = list((tmp_path / OUT).iterdir())
    assert not any("secret" in path.name or b"secret" in path.read_bytes() for path in files)
    assert "secret" not in messages
