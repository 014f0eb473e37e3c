import base64
import json
import shutil
import threading
import time
from contextlib import ExitStack, contextmanager
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from smsnet.demo.server import open_server
from smsnet.demo.site import build_site
from smsnet.models.catalogue import open_model

QUIET_FLAGS = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="package")
def walk(astronaut):
    """Frames in which the astronaut moves to the right and back. Grey, since decoders fill in colour differently."""
    person = np.asarray(Image.fromarray(astronaut).resize((240, 240)).convert("L").convert("RGB"))
    return [np.pad(person, ((0, 0), (left, 80 - left), (0, 0))) for left in (0, 12, 24, 36, 48, 36, 24, 12)]


@pytest.fixture(scope="package")
def write_clip(tmp_path_factory):
    """Gives the clip's path, and its frames as they decode."""

    def write(name, frames, rate, ticks=None, codec="libx264", rotation=0, **options):
        path = tmp_path_factory.mktemp("clip") / name
        with av.open(str(path), "w", options=options) as clip:
            stream = clip.add_stream(codec, rate, pix_fmt="yuv420p", width=frames[0].shape[1], height=len(frames[0]))
            if rotation:
                stream.set_display_rotation(rotation)
            for rgb, tick in zip(frames, ticks or range(len(frames)), strict=True):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb))
                frame.pts, frame.time_base = tick, Fraction(1, rate)
                clip.mux(stream.encode(frame))
            clip.mux(stream.encode())
        with av.open(str(path)) as clip:
            return path, [frame.to_ndarray(format="rgb24") for frame in clip.decode(video=0)]

    return write


@pytest.fixture(scope="package")
def camera(write_clip, walk):
    return write_clip("camera.y4m", walk, 30, codec="rawvideo")


@pytest.fixture(scope="package")
def chromium_command():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        pytest.skip("needs chromium on PATH")
    return [program, "--disable-gpu", *QUIET_FLAGS]


@pytest.fixture(scope="package")
def chromium(chromium_command, camera):
    """Has a camera, which a page may use only if it is given the permission."""
    program, *flags = chromium_command
    flags += ["--deny-permission-prompts", "--use-fake-device-for-media-stream"]
    flags += [f"--use-file-for-fake-video-capture={camera[0]}"]
    with (
        pytest.importorskip("playwright.sync_api").sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=flags) as browser,
    ):
        yield browser


@pytest.fixture(scope="package")
def model_file(tmp_path_factory):
    """Tiny and small, so that fewer graphs are exported than for the shipped file."""
    open_model("small").write(path := tmp_path_factory.mktemp("model") / "two.safetensors")
    return path


@pytest.fixture(scope="package")
def site(chromium_command, model_file):
    """The real demo, starting on tiny. The first run fetches the page's libraries into the user's cache."""
    site = build_site(str(model_file))
    return site | {"settings.json": json.dumps(json.loads(site["settings.json"]) | {"firstModel": 0}).encode()}


@pytest.fixture(scope="module")
def serve():
    """Serves a site on a free port, and gives its address."""
    with ExitStack() as servers:

        def start(site):
            server = servers.enter_context(open_server(site, 0))
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
            servers.callback(server.shutdown)
            return server.url

        yield start


# Notes what the page asks of its networks, and holds back the requests after the first `holdAt`.
WATCH = """
    Object.assign(window, {pictures: [], holdAt: Infinity});
    const post = Worker.prototype.postMessage;
    Worker.prototype.postMessage = function (message) {
        const send = () => post.call(this, message);
        if (message.method === "estimate" && pictures.push(message.picture) > holdAt) window.release = send;
        else send();
    };
"""


class Demo:
    """The page, used as a visitor would."""

    def __init__(self, page):
        self.page, self.faults = page, []
        page.set_default_timeout(90_000)
        page.on("pageerror", self.faults.append)

    def choose(self, name, content):
        self.page.wait_for_selector("#camera:enabled")
        self.page.set_input_files("#file", {"name": name, "mimeType": "application/octet-stream", "buffer": content})

    def play(self, path, hold_at=None):
        """With `hold_at`, the networks stall after that many frames, until `release`."""
        if hold_at is not None:
            self.page.evaluate(f"holdAt = pictures.length + {hold_at}")
        self.choose(path.name, path.read_bytes())
        if hold_at is not None:
            self.wait_until("window.release")

    def release(self):
        self.page.evaluate("holdAt = Infinity, release(), delete window.release")

    def wait_until(self, expression):
        """Asked from outside: the page's policy forbids Playwright's own way."""
        deadline = time.monotonic() + 90
        while not self.page.evaluate(f"Boolean({expression})"):
            assert time.monotonic() < deadline, expression
            time.sleep(0.1)

    def summary(self):
        self.wait_until("document.querySelector('#status').textContent.includes(': ') || !error.hidden")
        assert self.page.text_content("#error") == ""
        return self.page.text_content("#status")

    def error(self):
        return self.page.wait_for_selector("#error").inner_text()

    def picture(self, index):
        """The pixels that the networks were given."""
        height, text = self.page.evaluate(
            f"[pictures[{index}].height, new Uint8Array(pictures[{index}].data).toBase64()]"
        )
        return np.frombuffer(base64.b64decode(text), np.uint8).reshape(height, -1, 4)[..., :3].copy()

    def download(self):
        with self.page.expect_download() as download:
            self.page.click("#download")
        self.file_name = download.value.suggested_filename
        return json.loads(download.value.path().read_bytes())


@contextmanager
def visiting(chromium, url, script="", **options):
    """Opens an address, and afterwards checks that the page threw nothing."""
    with chromium.new_page(**options) as page:
        demo = Demo(page)
        page.add_init_script(WATCH + script)
        page.goto(url)
        yield demo
    assert not demo.faults


@pytest.fixture
def visit(chromium):
    with ExitStack() as pages:
        yield lambda *arguments, **options: pages.enter_context(visiting(chromium, *arguments, **options))


@pytest.fixture(scope="module")
def open_phone(chromium, serve, site):
    options = {"viewport": {"width": 360, "height": 640}, "is_mobile": True, "permissions": ["camera"]}
    with visiting(chromium, serve(site), **options) as demo:
        yield demo


@pytest.fixture
def demo(open_phone):
    """The page on a phone, on tiny and at rest. Tests share it, since starting the runtime takes seconds."""
    open_phone.page.evaluate("pictures.length = 0")
    yield open_phone
    open_phone.page.get_by_label("tiny").check()
    open_phone.wait_until("!document.querySelector('#status').textContent.includes('…')")
    open_phone.wait_until("transport.hidden || play.textContent !== 'Pause'")
