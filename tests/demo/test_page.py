"""The whole page, in headless Chromium."""

import io
import json
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import av
import numpy as np
import pytest
from PIL import Image

from smsnet import PoseEstimator, Skeleton
from smsnet.demo.site import build_site, write_site
from smsnet.formats.native import read_records
from smsnet.models.catalogue import open_model

MARKUP = "<img src=x onerror=alert(1)>"
TICKS_A_SECOND = 4
# Below this score a heatmap may have two peaks, and one level of colour decides between them.
CLEAR = 0.5


@pytest.fixture(scope="module")
def python():
    return PoseEstimator("small", threads=1, exact=True)


@pytest.fixture(scope="module")
def walk(astronaut):
    """Frames in which the astronaut moves to the right and back."""
    person = np.asarray(Image.fromarray(astronaut).resize((360, 360)))
    return [np.pad(person, ((0, 0), (left, 120 - left), (0, 0))) for left in (0, 20, 40, 60, 80, 60, 40, 20)]


def encoded(rgb, kind="PNG", **options):
    Image.fromarray(rgb).save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def write_clip(path, frames, codec, ticks):
    """Returns the frames as they decode."""
    with av.open(str(path), "w") as clip:
        stream = clip.add_stream(
            codec, TICKS_A_SECOND, pix_fmt="yuv420p", width=frames[0].shape[1], height=frames[0].shape[0]
        )
        for rgb, tick in zip(frames, ticks, strict=True):
            frame = av.VideoFrame.from_ndarray(rgb)
            frame.pts = tick
            clip.mux(stream.encode(frame))
        clip.mux(stream.encode())
    with av.open(str(path)) as clip:
        return [frame.to_ndarray(format="rgb24") for frame in clip.decode(video=0)]


def poses_in(records):
    """Read as any of smsnet's own result files is."""
    return [result.poses for result in read_records(records, None)]


def distance(found, expected):
    """The farthest that a clear joint lies from Python's, in pixels."""
    assert len(found) == len(expected) > 0
    distances = np.linalg.norm(found.keypoints - expected.keypoints, axis=-1)[expected.scores >= CLEAR]
    return max(distances, default=np.inf)


def test_joints_from_the_camera_are_pythons(launch, visit, serve, site, python, walk, tmp_path):
    frames = write_clip(tmp_path / "camera.y4m", walk, "rawvideo", range(8))[:5]
    camera = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={tmp_path / 'camera.y4m'}"]
    with launch("--disable-gpu", "--use-fake-ui-for-media-stream", *camera) as browser:
        demo = visit(serve(site), browser)
        demo.page.click("#camera")
        demo.page.wait_for_selector("#fps:text-matches('[0-9]')")
        demo.page.wait_for_timeout(1500)
        demo.page.click("#stop")
        assert demo.summary().startswith("camera: ")
        found = poses_in(demo.download())

    assert min(distance(found[0], python(frame)) for frame in frames) < 2
    sample = found[:: max(len(found) // 6, 1)]
    distances = np.array([[distance(each, python(frame, boxes=each.boxes)) for frame in frames] for each in sample])
    # The crops depend on which frames the browser had time for, and one may hold a joint with two nearly equal peaks.
    assert np.count_nonzero(distances.min(1) >= 2) <= 1
    assert len(set(distances.argmin(1))) > 1


def test_a_clip_with_an_uneven_rate_gives_frames_with_their_times(visit, serve, site, python, walk, tmp_path):
    ticks = [0, 1, 2, 5, 6, 7, 8, 9]
    frames = dict(zip(ticks, write_clip(tmp_path / "walk.mp4", walk, "libx264", ticks), strict=True))
    demo = visit(serve(site))
    demo.choose("walk.mp4", (tmp_path / "walk.mp4").read_bytes())
    assert demo.summary().startswith("walk.mp4: ")
    records = demo.download()
    seen = [record["time"] * TICKS_A_SECOND for record in records]
    assert seen == sorted(set(seen)) and seen[0] == 0 and len(seen) >= 6  # A stalled browser may skip a frame.
    for poses, tick in zip(poses_in(records), seen, strict=True):
        assert poses.ids.tolist() == [1]
        assert distance(poses, python(frames[tick], boxes=poses.boxes)) < 2


def test_photos_on_a_phone(visit, serve, site, python, astronaut):
    demo = visit(serve(site), viewport={"width": 360, "height": 640}, is_mobile=True)
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = encoded(np.rot90(np.hstack([astronaut[:, :400], astronaut[:, 400::-1]])), "JPEG", exif=exif)
    demo.choose(f"{MARKUP * 3}.jpg", sideways)
    assert demo.summary() == f"{MARKUP * 3}.jpg: 2 people"
    assert distance(*poses_in([demo.download()]), python(sideways)) < 2
    assert demo.page.evaluate("document.documentElement.scrollWidth") == 360

    demo.page.get_by_label("tiny").check()
    demo.summary()
    assert distance(*poses_in([demo.download()]), PoseEstimator("tiny", threads=1, exact=True)(sideways)) < 2

    drop = """(bytes) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], "wall.png"));
        document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
    }"""
    demo.page.evaluate(drop, list(encoded(np.full((1, 1, 3), 200, np.uint8))))
    assert demo.summary() == "wall.png: nobody found"
    assert demo.download()["people"] == []


def test_faults_are_explained_and_lose_nothing(visit, serve, site):
    demo = visit(serve({name: content for name, content in site.items() if name != "models/pose-1.onnx"}))
    demo.page.click("#example")
    assert demo.summary() == "example.jpg: 1 person"

    demo.page.get_by_label("tiny").check()
    assert "The model “tiny” is missing" in demo.error()
    demo.page.get_by_label("small").check()
    assert demo.summary() == "example.jpg: 1 person"

    demo.page.click("#camera")
    assert "The camera was refused" in demo.error()
    for content in (b"", b"not a picture"):
        demo.choose(f"{MARKUP}.jpg", content)
        assert demo.error().startswith(f"{MARKUP}.jpg is not a photo or clip")
    assert demo.download()["source"] == "example.jpg"


def test_a_webgpu_that_fails_gives_way_to_wasm(visit, serve, site):
    # The page sees an adapter, but its worker finds none.
    demo = visit(serve(site), script="navigator.gpu.requestAdapter = async () => ({})")
    demo.page.click("#example")
    assert demo.summary() == "example.jpg: 1 person"
    assert demo.page.evaluate("navigator.gpu.requestAdapter()") == {}
    assert demo.page.get_by_label("WASM").is_checked()


def test_a_users_model_on_a_plain_host(visit, tmp_path, astronaut):
    tiny = open_model("tiny")
    skeleton = Skeleton.from_names([MARKUP, *tiny.spec.skeleton.names[1:]])
    replace(tiny, spec=replace(tiny.spec, skeleton=skeleton, input_size=(192, 128))).write(tmp_path / "own.safetensors")
    site = build_site(str(tmp_path / "own.safetensors"))
    site["worker.js"] += b"globalThis.reach = (url) => fetch(url, {mode: 'no-cors'}).then(() => true, () => false);"
    write_site(site, tmp_path / "www" / "pose")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "www")) as host:
        threading.Thread(target=host.serve_forever, args=[0.02], daemon=True).start()
        demo = visit(f"http://127.0.0.1:{host.server_port}/pose/")
        demo.choose("photo.png", encoded(astronaut))
        demo.summary()
        (found,) = poses_in([demo.download()])
        assert found.skeleton == skeleton
        assert demo.page.locator("#joints li").first.inner_text() == MARKUP
        assert distance(found, PoseEstimator(tmp_path / "own.safetensors", threads=1, exact=True)(astronaut)) < 2

        # This host sends no policy, yet neither page nor worker may reach it under its other name.
        own, other = (json.dumps(f"http://{name}:{host.server_port}/") for name in ("127.0.0.1", "localhost"))
        demo.page.evaluate(
            "() => { window.reach = (url) => fetch(url, {mode: 'no-cors'}).then(() => true, () => false) }"
        )
        for scope in (demo.page, *demo.page.workers):
            assert scope.evaluate(f"Promise.all([reach({own}), reach({other})])") == [True, False]
        assert len(demo.page.workers) == 1
        host.shutdown()
