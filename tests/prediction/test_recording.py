import http.client
import io
from contextlib import closing, suppress
from urllib.parse import urlsplit

import av
import numpy as np
import pytest
from PIL import Image

from smsnet.media.live_view import LiveView
from smsnet.media.recording import Recording
from smsnet.media.video import Video, VideoInfo

COLOUR = (200, 60, 30)
PICTURE = np.full((49, 65, 3), COLOUR, np.uint8)


def copy_of(clip, start=None, end=None):
    path = clip.with_name("a: copy.mp4")
    with Video(clip, start=start, end=end) as video, closing(Recording(path, video.info, clip)) as recording:
        for picture in video:
            recording.add(picture.image, picture.time)
    return path


@pytest.mark.parametrize("times", [[0], [0, 0.03, 0.07, 0.5, 0.52, 1.9, 2.0]])
def test_it_keeps_times_and_colours_in_a_form_that_browsers_play(make_clip, tmp_path, times):
    path = copy_of(make_clip(tmp_path / "odd.mkv", [PICTURE] * len(times), times))
    with av.open(str(path)) as container:
        (stream,) = container.streams
        codec = stream.codec_context
        assert (codec.name, codec.format.name, codec.width, codec.height) == (
            "h264",
            "yuv420p",
            66,
            50,
        )
    pictures = list(Video(path))
    assert [picture.time for picture in pictures] == pytest.approx(times, abs=1e-4)
    assert np.abs(pictures[-1].image.astype(int) - COLOUR).max() < 8
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")


@pytest.mark.parametrize("start", [0, 0.6])
@pytest.mark.parametrize(
    ("suffix", "codec", "rate", "layout"),
    [
        ("mp4", "aac", 44_100, "stereo"),
        ("mov", "pcm_mulaw", 8000, "mono"),
        ("mkv", "libopus", 48_000, "stereo"),
        ("mkv", "flac", 96_000, "mono"),
        ("ts", "ac3", 48_000, "5.1"),
        ("ts", "aac", 48_000, "mono"),
    ],
)
def test_sound_becomes_aac_and_stays_in_step(make_clip, tmp_path, suffix, codec, rate, layout, start):
    clip = make_clip(tmp_path / f"a.{suffix}", [PICTURE] * 21, np.arange(21) / 10, codec, rate, layout)
    with av.open(str(copy_of(clip, start, 1.5))) as container:
        assert container.streams.audio[0].codec_context.name == "aac"
        assert container.duration / av.time_base == pytest.approx(1.5 - start, abs=0.05)
        beep = next(frame for frame in container.decode(audio=0) if frame.to_ndarray().max() > 0.1)
        onset = beep.time + np.argmax(beep.to_ndarray().max(0) > 0.1) / beep.sample_rate
    assert onset == pytest.approx(1 - start, abs=0.025)


def test_a_full_disk_leaves_a_video_that_plays(tmp_path, disk_with_room_for):
    noise = np.random.default_rng(0).integers(0, 255, (200, 64, 64, 3), np.uint8)
    recording = Recording(tmp_path / "a.mp4", VideoInfo("a", 64, 64, 10))
    with disk_with_room_for(100_000):
        with pytest.raises(OSError, match="too large"):
            for index, image in enumerate(noise):
                recording.add(image, index / 10)
        with suppress(OSError):
            recording.close()
    assert 10 < index - 7 <= len(list(Video(tmp_path / "a.mp4")))
    assert [path.name for path in tmp_path.iterdir()] == ["a.mp4"]


def test_the_live_view_is_on_loopback_under_its_secret_path_only():
    def get(path):
        connection = http.client.HTTPConnection(url.hostname, url.port, timeout=10)
        connection.request("GET", path)
        return connection.getresponse()

    with closing(LiveView()) as view:
        url = urlsplit(view.url)
        assert url.hostname == "127.0.0.1"
        assert [get(path).status for path in ("/", "/frames", url.path)] == [404, 404, 200]
        view.show(PICTURE)
        stream = get(url.path + "frames")
        assert stream.readline() == b"--frame\r\n"
        jpeg = stream.read(int(http.client.parse_headers(stream)["Content-Length"]))
    assert np.abs(np.asarray(Image.open(io.BytesIO(jpeg)), int) - COLOUR).max() < 5
    assert stream.read() == b"\r\n--frame\r\n"
