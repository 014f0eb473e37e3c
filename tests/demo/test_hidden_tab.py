"""A tab that is really hidden. Playwright keeps every tab that it sees awake and in view, so this does without it."""

import json
import os
import subprocess
import time

import pytest

PIPES_AS_CHROMIUM_WANTS_THEM = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null'


class DevTools:
    def __init__(self, process):
        self.process, self.count = process, 0

    def send(self, method, session=None, **params):
        self.count += 1
        message = {"id": self.count, "method": method, "params": params} | ({"sessionId": session} if session else {})
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while (answer := self._read()).get("id") != self.count:
            pass
        return answer.get("result", {"result": answer.get("error")})  # As when the page has not loaded yet.

    def _read(self):
        text = bytearray()
        while (byte := self.process.stdout.read(1)) not in (b"\0", b""):
            text += byte
        return json.loads(text)


@pytest.fixture
def devtools(chromium_command, camera, tmp_path):
    flags = ["--headless", "--no-first-run", "--remote-debugging-pipe", f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    flags += [f"--use-file-for-fake-video-capture={camera[0]}"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    command = ["sh", "-c", PIPES_AS_CHROMIUM_WANTS_THEM, "sh", *chromium_command, *flags, "about:blank"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield DevTools(process)
        finally:
            process.terminate()


def test_a_clip_is_done_whole_and_the_camera_goes_on(devtools, serve, site, write_clip, walk):
    """The clip lasts twenty minutes, and a visible tab would take that long."""
    path, _ = write_clip("slow.mp4", walk, 1, [0, 600, 601, 602, 1200, 1201, 1202, 1203])
    other, tab = (devtools.send("Target.createTarget", url=url)["targetId"] for url in ("about:blank", serve(site)))
    session = devtools.send("Target.attachToTarget", targetId=tab, flatten=True)["sessionId"]

    def evaluate(expression):
        return devtools.send("Runtime.evaluate", session, expression=expression, awaitPromise=True)["result"]

    def wait_until(expression):
        deadline = time.monotonic() + 90
        while evaluate(expression).get("value") is not True:
            assert time.monotonic() < deadline, evaluate("document.visibilityState + document.body.innerText")
            time.sleep(0.1)

    wait_until("!document.hidden && !panel.disabled")
    devtools.send("DOM.setFileInputFiles", session, files=[str(path)], objectId=evaluate("file")["objectId"])
    wait_until("progress.textContent === '1 of 8 frames'")
    devtools.send("Target.activateTarget", targetId=other)
    wait_until("document.querySelector('#status').textContent === 'slow.mp4: all 8 frames'")
    assert evaluate("document.visibilityState")["value"] == "hidden"
    catch_download = (
        "new Promise((resolve) => { URL.createObjectURL = (blob) => resolve(blob.text()); download.click() })"
    )
    assert [record["time"] for record in json.loads(evaluate(catch_download)["value"])][-2:] == [1202, 1203]

    devtools.send("Target.activateTarget", targetId=tab)
    evaluate("camera.click()")
    wait_until("document.querySelector('#status').textContent === 'camera'")
    devtools.send("Target.activateTarget", targetId=other)
    wait_until("document.hidden")
    # The person in this camera's loop stands in five places, and its picture must not freeze on one.
    evaluate("window.seen = new Set()")
    wait_until("seen.add(view.getContext('2d').getImageData(0, 120, 320, 1).data.join()).size > 3")
