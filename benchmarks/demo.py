"""Frames a second of `smsnet demo` on WASM in headless Chromium, on a clip as its camera and as a file.

python benchmarks/demo.py CLIP [--seconds 10] [--sizes tiny small large]
"""

import argparse
import json
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import av
from playwright.sync_api import Browser, Page, sync_playwright

from smsnet.demo.server import open_server
from smsnet.demo.site import Site, build_site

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


@contextmanager
def open_browser(*flags: str) -> Iterator[Browser]:
    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[*quiet, *flags])


@contextmanager
def serving(site: Site) -> Iterator[str]:
    with open_server(site, 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.url
        finally:
            server.shutdown()


def frames_done(page: Page) -> list[dict]:
    with page.expect_download() as download:
        page.click("#download")
    return json.loads(download.value.path().read_bytes())


def on_camera(page: Page, seconds: float) -> tuple[float, list[dict]]:
    """Frames a second, counted in the joints that the page gives for download, and those frames."""
    page.click("#camera")
    page.wait_for_selector("#download:enabled")
    page.wait_for_timeout(1000 * (WARM_UP_SECONDS + seconds))
    page.click("#stop")
    frames = [row for row in frames_done(page) if row["time"] >= WARM_UP_SECONDS]
    return (len(frames) - 1) / (frames[-1]["time"] - frames[0]["time"]), frames


def on_file(page: Page, clip: Path, seconds: float) -> tuple[float, list[dict]]:
    """The page plays no faster than the clip's own rate, unless it believes that it is hidden."""
    page.evaluate("Object.defineProperty(document, 'hidden', {value: true})")
    page.set_input_files("#file", clip)
    page.wait_for_selector("#progress:text-matches('^[1-9]')")
    start = time.perf_counter()
    while page.inner_text("#play") == "Pause" and time.perf_counter() < start + seconds:
        page.wait_for_timeout(100)
    taken = time.perf_counter() - start
    frames = frames_done(page)
    return (len(frames) - 1) / taken, frames


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--sizes", nargs="+", default=["tiny", "small", "large"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, serving(build_site()) as url:
        write_camera_file(arguments.clip, camera := Path(scratch, "camera.y4m"))
        fake = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
        with open_browser(*fake, f"--use-file-for-fake-video-capture={camera}") as browser:
            for size in arguments.sizes:
                with browser.new_page() as page:
                    page.goto(url)
                    page.get_by_label(size, exact=True).check()
                    runs = {"camera": on_camera(page, arguments.seconds)}
                    runs["file"] = on_file(page, arguments.clip, arguments.seconds)
                for source, (rate, frames) in runs.items():
                    people = sum(len(frame["people"]) for frame in frames) / len(frames)
                    print(f"{size:6} {source:7} {rate:5.1f} frames a second, {people:.2f} people a frame")


if __name__ == "__main__":
    main()
