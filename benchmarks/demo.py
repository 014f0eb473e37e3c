"""Frames a second of `smsnet demo` on WASM in headless Chromium, with a clip as its camera.

python benchmarks/demo.py CLIP [--seconds 10] [--sizes tiny small large]
"""

import argparse
import json
import shutil
import tempfile
import threading
from itertools import islice
from pathlib import Path

import av
from playwright.sync_api import sync_playwright

from smsnet.demo.server import open_server
from smsnet.demo.site import build_site

CAMERA_RATE, CAMERA_SIDE, MOST_FRAMES = 30, 640, 150
WARM_UP_SECONDS = 2


def write_camera_file(clip: Path, path: Path) -> None:
    """The clip's first frames at a webcam's size and rate, in the raw form that Chromium's fake camera loops."""
    with av.open(str(clip)) as source, av.open(str(path), "w") as out:
        original = source.streams.video[0]
        sides = original.codec_context.width, original.codec_context.height
        width, height = (2 * round(side * CAMERA_SIDE / max(sides) / 2) for side in sides)
        stream = out.add_stream("rawvideo", CAMERA_RATE, pix_fmt="yuv420p", width=width, height=height)
        for frame in islice(source.decode(original), MOST_FRAMES):
            out.mux(stream.encode(av.VideoFrame.from_ndarray(frame.to_ndarray(format="rgb24"))))


def measure(url: str, camera: Path, size: str, seconds: float) -> tuple[float, float]:
    """Frames a second and people a frame, counted in the joints that the page gives for download."""
    flags = ["--disable-gpu", "--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[*flags, f"--use-file-for-fake-video-capture={camera}"]
        )
        page = browser.new_page()
        page.goto(url)
        page.get_by_label(size, exact=True).check()
        page.click("#camera")
        page.wait_for_selector("#stop")
        page.wait_for_timeout(1000 * (WARM_UP_SECONDS + seconds))
        page.click("#stop")
        with page.expect_download() as download:
            page.click("#download")
        frames = [row for row in json.loads(download.value.path().read_bytes()) if row["time"] >= WARM_UP_SECONDS]
    rate = (len(frames) - 1) / (frames[-1]["time"] - frames[0]["time"])
    return rate, sum(len(frame["people"]) for frame in frames) / len(frames)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--sizes", nargs="+", default=["tiny", "small", "large"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, open_server(build_site(), 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        camera = Path(scratch, "camera.y4m")
        write_camera_file(arguments.clip, camera)
        for size in arguments.sizes:
            rate, people = measure(server.url, camera, size, arguments.seconds)
            print(f"{size:6} {rate:5.1f} frames a second, {people:.2f} people a frame")
        server.shutdown()


if __name__ == "__main__":
    main()
