"""The whole page, in headless Chromium."""

import io
import json
import re
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image

from smsnet import PoseEstimator, Skeleton
from smsnet.demo.site import build_site, write_site
from smsnet.formats.native import read_records
from smsnet.media.photos import read_photo
from smsnet.models.catalogue import open_model

MARKUP = "<img src=x onerror=alert(1)>"


def pipeline(model="tiny", **options):
    return PoseEstimator(model, threads=1, backend="torch", **options)


@pytest.fixture(scope="module")
def python():
    return pipeline()


def encoded(rgb, kind="PNG", **options):
    Image.fromarray(rgb).save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def assert_pythons_joints(record, rgb, python, first=None):
    """On the same pixels and boxes, the page and Python differ only in rounding each crop's pixels, by a level or so.

    That can choose between two equal peaks. But a joint that scores over a half on both sides has most of its
    probability in both windows, so they are on one peak, and the joint must stay within a quarter of a heatmap's cell.
    """
    found = list(read_records([first or record, record], None))[1].poses
    expected = python(rgb, boxes=found.boxes)
    assert found.skeleton == expected.skeleton
    clear = (found.scores > 0.5) & (expected.scores > 0.5)
    assert clear.sum(1).min() >= 3
    crop_pixel = 1.25 * ((found.boxes[:, 2:] - found.boxes[:, :2]) / [192, 256]).max(1, keepdims=True)
    assert (np.linalg.norm(found.keypoints - expected.keypoints, axis=-1) / crop_pixel)[clear].max() < 1
    assert np.median(abs(found.scores - expected.scores)) < 0.01


def difference(picture, frame):
    """Of grey pictures, whose two conversions from YUV may each be a level off."""
    return np.abs(picture.astype(int) - frame).max()


def test_joints_from_the_camera_are_pythons_and_skipped_frames_are_counted(demo, python, camera):
    demo.page.evaluate("holdAt = 2")
    demo.page.click("#camera")
    demo.wait_until("window.release")
    received = "document.querySelector('video').getVideoPlaybackQuality().totalVideoFrames"
    demo.wait_until(f"{received} >= {demo.page.evaluate(received)} + 5")
    demo.release()
    demo.wait_until("pictures.length > 5")
    demo.page.click("#stop")
    frames, skipped = map(
        int, re.fullmatch(r"camera: (\d+) frames; (\d+) more were skipped.*", demo.summary()).groups()
    )
    records = demo.download()
    assert frames == len(records) >= 5 and skipped >= 4
    for index, record in enumerate(records[:5]):
        assert min(difference(demo.picture(index), frame) for frame in camera[1]) <= 2
        assert_pythons_joints(record, demo.picture(index), python, records[0])


def test_a_phones_clip_gives_upright_frames_with_their_uneven_times(demo, python, walk, write_clip):
    ticks = [0, 1, 2, 9, 10, 11, 12, 13]
    path, frames = write_clip("walk.mov", [np.rot90(frame, -1) for frame in walk], 50, ticks, rotation=90)
    demo.play(path)
    assert demo.summary() == "walk.mov: all 8 frames"
    records = demo.download()
    assert [(record["frame"], record["time"]) for record in records] == [(i, t / 50) for i, t in enumerate(ticks)]
    for index, (record, frame) in enumerate(zip(records, frames, strict=True)):
        assert [person["id"] for person in record["people"]] == [1]
        assert difference(demo.picture(index), np.rot90(frame)) <= 2
        assert_pythons_joints(record, demo.picture(index), python, records[0])


def test_photos_on_a_phone(demo, python, astronaut):
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = encoded(np.rot90(np.hstack([astronaut[:, :400], astronaut[:, 400::-1]])), "JPEG", exif=exif)
    demo.choose(f"{MARKUP * 3}.jpg", sideways)
    assert demo.summary() == f"{MARKUP * 3}.jpg: 2 people"
    record = demo.download()
    assert_pythons_joints(record, demo.picture(0), python)
    boxes = sorted(person["box"] for person in record["people"])
    np.testing.assert_allclose(boxes, sorted(pipeline(exact=True)(demo.picture(0)).boxes.tolist()), atol=1)
    assert np.abs(demo.picture(0) - read_photo(sideways).astype(int)).mean() < 1
    assert demo.page.evaluate("document.documentElement.scrollWidth") == 360

    demo.page.get_by_label("small").check()
    demo.summary()
    assert_pythons_joints(demo.download(), demo.picture(1), pipeline("small"))

    drop = """(bytes) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], "wall.png"));
        document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
    }"""
    demo.page.evaluate(drop, list(encoded(np.full((1, 1, 3), 200, np.uint8))))
    assert demo.summary() == "wall.png: nobody found"
    assert demo.download()["people"] == []


def test_faults_are_explained_and_lose_nothing(visit, serve, site):
    url = serve({name: content for name, content in site.items() if name != "models/pose-2.onnx"})
    # The page sees a WebGPU adapter, but its worker finds none.
    demo = visit(url, script="navigator.gpu.requestAdapter = async () => ({})")
    demo.page.click("#example")
    assert demo.summary() == "example.jpg: 1 person"
    assert demo.page.evaluate("navigator.gpu.requestAdapter()") == {}
    assert demo.page.get_by_label("WASM").is_checked()

    demo.page.get_by_label("small").check()
    assert "The model “small” is missing" in demo.error()
    demo.page.get_by_label("tiny").check()
    assert demo.summary() == "example.jpg: 1 person"

    demo.page.click("#camera")
    assert "The camera was refused" in demo.error()
    for content in (b"", b"not a picture"):
        demo.choose(f"{MARKUP}.jpg", content)
        assert demo.error().startswith(f"{MARKUP}.jpg is not a photo or clip")
    assert demo.download()["source"] == "example.jpg"


def test_a_small_person_gets_the_small_crop_and_the_skeleton_asked_for(visit, serve, astronaut, tmp_path):
    open_model("tiny", skeleton="full").write(tmp_path / "tiny.safetensors")
    demo = visit(serve(build_site(str(tmp_path / "tiny.safetensors"), skeleton="mpii")))
    fetched = []
    demo.page.context.on("request", lambda request: fetched.append(request.url))
    small = np.asarray(Image.fromarray(astronaut).resize((60, 60)))
    photo = np.pad(small, ((90, 0), (90, 90), (0, 0)), constant_values=120)
    demo.choose("far.png", encoded(photo))
    assert demo.summary() == "far.png: 1 person"
    record = demo.download()
    assert_pythons_joints(record, photo, pipeline("tiny", skeleton="mpii"))
    joints = dict(zip(record["skeleton"]["names"], np.array(record["people"][0]["keypoints"]), strict=True))
    np.testing.assert_allclose(joints["thorax"], (joints["left_shoulder"] + joints["right_shoulder"]) / 2, atol=0.02)
    assert any(url.endswith("-192x128.onnx") for url in fetched)


def test_a_users_model_with_its_own_detector_on_a_plain_host(visit, tmp_path, astronaut):
    tiny, detector = open_model("tiny"), open_model("detector")
    skeleton = Skeleton.from_names([MARKUP, *tiny.spec.skeleton.names[1:]])
    # A detector whose boxes are a third smaller than the shipped one's.
    shrunk = detector.weights | {"output.bias": detector.weights["output.bias"] - np.float32([0, 0.4, 0.4, 0.4, 0.4])}
    own = replace(
        tiny, spec=replace(tiny.spec, skeleton=skeleton), parts={"detector": replace(detector, weights=shrunk)}
    )
    own.write(tmp_path / "own.safetensors")
    site = build_site(str(tmp_path / "own.safetensors"))
    site["worker.js"] += b"globalThis.reach = (url) => fetch(url, {mode: 'no-cors'}).then(() => true, () => false);"
    write_site(site, tmp_path / "www" / "pose")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "www")) as host:
        threading.Thread(target=host.serve_forever, args=[0.02], daemon=True).start()
        demo = visit(f"http://127.0.0.1:{host.server_port}/pose/")
        demo.choose("photo.png", encoded(astronaut))
        demo.summary()
        record, python = demo.download(), pipeline(own, exact=True)
        assert demo.page.locator("#joints li").first.inner_text() == MARKUP
        assert_pythons_joints(record, astronaut, python)
        assert abs(python.pipeline.detect(astronaut)[:, :4] - record["people"][0]["box"]).max(1).min() < 1

        # This host sends no policy, yet neither page nor worker may reach it under its other name.
        own, other = (json.dumps(f"http://{name}:{host.server_port}/") for name in ("127.0.0.1", "localhost"))
        demo.page.evaluate(
            "() => { window.reach = (url) => fetch(url, {mode: 'no-cors'}).then(() => true, () => false) }"
        )
        for scope in (demo.page, *demo.page.workers):
            assert scope.evaluate(f"Promise.all([reach({own}), reach({other})])") == [True, False]
        assert len(demo.page.workers) == 1
        host.shutdown()
