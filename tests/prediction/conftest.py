import signal
from contextlib import contextmanager
from fractions import Fraction

import av
import numpy as np
import pytest
from typer.testing import CliRunner

from smsnet.cli.main import app
from smsnet.core.errors import SmsnetError
from smsnet.core.poses import Poses
from smsnet.core.skeleton import COCO

# The joints of COCO: facing the camera, with the left forearm held out level.
STANDING = [
    *((100, 30), (105, 25), (95, 25), (112, 28), (88, 28), (120, 60), (80, 60), (120, 100), (60, 100), (160, 100)),
    *((40, 140), (120, 150), (80, 150), (120, 200), (80, 200), (120, 250), (80, 250)),
]


@pytest.fixture(scope="session")
def people():
    """Makes a standing person for each id, 200 pixels apart."""

    def make(*ids, shift=0.0, unsure=()):
        keypoints = np.reshape([np.add(STANDING, (200 * (i - 1) + shift, 0)) for i in ids], (-1, 17, 2))
        scores = np.full((len(ids), 17), 0.9)
        scores[:, [COCO.names.index(name) for name in unsure]] = 0.1
        return Poses(keypoints, scores, np.hstack([keypoints.min(1), keypoints.max(1)]), [0.8] * len(ids), COCO, ids)

    return make


@pytest.fixture
def predict(tmp_path, monkeypatch):
    """Runs the command in this process, in an empty folder. Gives its status and its messages."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        result = CliRunner().invoke(app, ["predict", "--model", "tiny", *map(str, arguments)])
        if isinstance(result.exception, SmsnetError):
            return 1, result.output + str(result.exception)
        if result.exception and not isinstance(result.exception, SystemExit):
            raise result.exception
        return result.exit_code, result.output

    return run


@pytest.fixture(scope="session")
def make_clip():
    """Writes frames at the given times, with sound that is silent but for a beep from 1.0 to 1.1 s."""

    def make(path, images, times, sound=None, rate=48_000, layout="mono", options=None):
        with av.open(f"file:{path}", "w", container_options=options or {}) as container:
            video = container.add_stream("libx264", 10, {"preset": "ultrafast", "crf": "18"})
            video.codec_context.height, video.codec_context.width = images[0].shape[:2]
            video.codec_context.pix_fmt, video.codec_context.time_base = "yuv444p", Fraction(1, 1000)
            audio = sound and container.add_stream(sound, rate, layout=layout)
            for image, time in zip(images, times, strict=True):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image))
                frame.pts, frame.time_base = round(time * 1000), Fraction(1, 1000)
                container.mux(video.encode(frame))
            container.mux(video.encode())
            if audio:
                clock = np.arange(round(rate * times[-1])) / rate
                samples = (0.5 * np.sin(2 * np.pi * 1000 * clock) * ((clock >= 1) & (clock < 1.1))).astype(np.float32)
                frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
                frame.sample_rate, frame.pts = rate, 0
                container.mux(audio.encode(frame) + audio.encode())
        return path

    return make


@pytest.fixture(scope="session")
def clip(make_clip, astronaut, tmp_path_factory):
    """Two seconds at 10 frames a second: nobody for three frames, then the astronaut."""
    images = [np.zeros((255, 255, 3), np.uint8)] * 3 + [
        astronaut[:510:2, shift : 510 + shift : 2] for shift in [0, 1] * 9
    ]
    path = tmp_path_factory.mktemp("clip") / "clip.mp4"
    return make_clip(path, images[:20], np.arange(20) / 10, "aac", options={"movflags": "faststart"})


@pytest.fixture
def disk_with_room_for():
    """Inside, no file may grow past so many bytes: a write stops short and then fails, as on a full disk."""
    resource = pytest.importorskip("resource")
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN

    @contextmanager
    def limit(size):
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    return limit
