import json
import shutil
import threading
from contextlib import ExitStack

import pytest

from smsnet.demo.server import open_server
from smsnet.demo.site import build_site

QUIET_FLAGS = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="package")
def launch():
    """Starts a headless Chromium with extra flags."""
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        pytest.skip("needs chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield lambda *flags: playwright.chromium.launch(executable_path=program, args=[*QUIET_FLAGS, *flags])


@pytest.fixture(scope="package")
def browser(launch):
    """Has a camera, which no page is allowed to use."""
    with launch("--disable-gpu", "--use-fake-device-for-media-stream", "--deny-permission-prompts") as browser:
        yield browser


@pytest.fixture(scope="package")
def site(launch):
    """The real demo. The first run fetches ONNX Runtime Web into the user's cache."""
    return build_site()


@pytest.fixture
def serve():
    """Serves a site on a free port, and gives its address."""
    with ExitStack() as servers:

        def start(site):
            server = servers.enter_context(open_server(site, 0))
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
            servers.callback(server.shutdown)
            return server.url

        yield start


class Demo:
    """The page, used as a visitor would."""

    def __init__(self, page):
        self.page, self.faults = page, []
        page.set_default_timeout(90_000)
        page.on("pageerror", self.faults.append)

    def choose(self, name, content):
        self.page.wait_for_selector("#camera:enabled")
        self.page.set_input_files("#file", {"name": name, "mimeType": "application/octet-stream", "buffer": content})

    def summary(self):
        self.page.wait_for_selector("#status:has-text(': '), #error:visible")
        assert self.page.text_content("#error") == ""
        return self.page.inner_text("#status")

    def error(self):
        return self.page.wait_for_selector("#error").inner_text()

    def download(self):
        with self.page.expect_download() as download:
            self.page.click("#download")
        return json.loads(download.value.path().read_bytes())


@pytest.fixture
def visit(browser):
    """Opens an address, and afterwards checks that the page threw nothing."""
    demos = []

    def open_page(url, browser=browser, script="", **options):
        demos.append(Demo(browser.new_page(**options)))
        demos[-1].page.add_init_script(script)
        demos[-1].page.goto(url)
        return demos[-1]

    yield open_page
    for demo in demos:
        demo.page.context.close()
    assert not [fault for demo in demos for fault in demo.faults]
