import socket
import struct
import threading
import time
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from smsnet.core.errors import InputError
from smsnet.media import containers
from smsnet.media.video import Video, probe, public_name

COLOURS = np.array([[[220, 30, 30], [30, 200, 30]], [[30, 30, 220], [230, 230, 230]]], np.uint8)


def quarters(width=64, height=48):
    return cv2.resize(COLOURS, (width, height), interpolation=cv2.INTER_NEAREST)


def corners(image):
    height, width = image.shape[:2]
    return image[[height // 4, -height // 4]][:, [width // 4, -width // 4]].astype(int)


def numbered(count):
    """Textured frames whose top rows give their number."""
    frames = np.random.default_rng(0).integers(0, 255, (48, 64, 3), np.uint8)[None].repeat(count, 0)
    for number, frame in enumerate(frames):
        frame[:] = np.roll(frame, number, 1)
        frame[:16] = 255 * np.unpackbits(np.uint8(number)).repeat(8)[:, None]
    return frames


def number_of(image):
    return np.packbits(image[4, 4::8, 1] > 127).item()


def write(path, frames, codec="libx264", pixels="yuv420p", milliseconds=None, setup=None, sound=0, **options):
    with av.open(str(path), "w", options={"movflags": "faststart"} if path.suffix == ".mp4" else {}) as file:
        height, width = frames[0].shape[:2]
        stream = file.add_stream(codec, 25, options, height=height, width=width, pix_fmt=pixels)
        if milliseconds:
            stream.codec_context.time_base = Fraction(1, 1000)
        if setup:
            setup(stream)
        if sound:
            audio = file.add_stream("aac", 8000, layout="mono")
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound), np.float32), "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            file.mux([*audio.encode(silence), *audio.encode()])
        for number, pixels_of_frame in enumerate(frames):
            frame = pixels_of_frame
            if isinstance(frame, np.ndarray):
                frame = av.VideoFrame.from_ndarray(frame, "rgb24")
            frame.pts, frame.time_base = (
                (milliseconds[number], Fraction(1, 1000)) if milliseconds else (number, Fraction(1, 25))
            )
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def test_tags_that_are_not_utf8_do_no_harm(tmp_path):
    path = write(tmp_path / "clip.mkv", numbered(3), setup=lambda stream: stream.metadata.update(title="cafe clip"))
    assert path.read_bytes().count(b"cafe clip") == 1
    path.write_bytes(path.read_bytes().replace(b"cafe clip", "café clip".encode("latin-1")))
    assert [number_of(picture.image) for picture in Video(path)] == [0, 1, 2]


def read_until_error(video):
    pictures = []
    with pytest.raises(InputError) as error:
        for picture in video:
            pictures.append(picture)
    return pictures, str(error.value)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi", ".ts", ".flv", ".h264"])
def test_every_frame_comes_in_order_and_on_time(tmp_path, suffix, threads):
    path = write(tmp_path / f"séance 1: 50% 跳{suffix}", numbered(30), bf="3")
    pictures = list(Video(path, threads=threads))
    assert [number_of(each.image) for each in pictures] == [each.number for each in pictures] == list(range(30))
    assert [each.time for each in pictures] == pytest.approx(np.arange(30) / 25)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_variable_rate_keeps_each_frames_time(tmp_path, suffix):
    times = [0, 20, 100, 110, 500, 533, 2000]
    path = write(tmp_path / f"clip{suffix}", numbered(7), milliseconds=[t + 3000 for t in times])
    assert [each.time * 1000 for each in Video(path)] == pytest.approx(times)
    assert probe(path).start_offset == pytest.approx(3)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_display_matrix_is_applied_once(tmp_path, turns, mirrored):
    path = write(
        tmp_path / "phone.mp4", [quarters()] * 2, setup=lambda s: s.set_display_rotation(90 * turns, hflip=mirrored)
    )
    expected = np.rot90(quarters(), turns)[:, :: -1 if mirrored else 1]
    for picture in Video(path):
        assert picture.image.shape == expected.shape == (probe(path).height, probe(path).width, 3)
        assert np.abs(corners(picture.image) - corners(expected)).max() < 8


@pytest.mark.parametrize(
    ("name", "codec", "pixels", "size", "options"),
    [
        ("odd.webm", "libvpx-vp9", "yuv420p", (65, 47), {}),
        ("hevc.mp4", "libx265", "yuv420p10le", (64, 64), {"x265-params": "log-level=none"}),
        ("full-range.avi", "mjpeg", "yuvj420p", (64, 48), {}),
    ],
)
def test_one_frame_of_any_codec_has_its_size_and_colours(tmp_path, name, codec, pixels, size, options):
    (picture,) = Video(write(tmp_path / name, [quarters(*size)], codec, pixels, **options))
    assert picture.image.shape == (*size[::-1], 3) and picture.image.flags.c_contiguous
    assert np.abs(corners(picture.image) - COLOURS).max() < 8


def test_colour_matrix_and_range_tags_are_obeyed(tmp_path):
    def tag(stream):
        stream.codec_context.colorspace, stream.codec_context.color_range = 1, 2

    rgb = quarters().astype(float)
    luma = rgb @ [0.2126, 0.7152, 0.0722]
    planes = np.stack([luma, (rgb[..., 2] - luma) / 1.8556 + 128, (rgb[..., 0] - luma) / 1.5748 + 128])
    frame = av.VideoFrame.from_ndarray(planes.round().astype(np.uint8), "yuv444p")
    frame.colorspace, frame.color_range = 1, 2
    with av.open(str(tmp_path / "hd.mp4"), "w") as file:
        stream = file.add_stream("libx264", 25, width=64, height=48, pix_fmt="yuv444p")
        tag(stream)
        file.mux([*stream.encode(frame), *stream.encode()])
    (picture,) = Video(tmp_path / "hd.mp4")
    assert np.abs(corners(picture.image) - COLOURS).max() < 5


def test_non_square_pixels_are_stretched_before_the_turn(tmp_path):
    def setup(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)
        stream.set_display_rotation(90)

    (picture,) = Video(write(tmp_path / "wide.mp4", [quarters()], setup=setup))
    assert picture.image.shape == (96, 48, 3)


def test_joined_recordings_keep_one_size_and_a_rising_clock(tmp_path):
    parts = [write(tmp_path / f"{w}.ts", [quarters(w, h)] * 15) for w, h in [(64, 48), (128, 96)]]
    (tmp_path / "both.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    pictures = list(Video(tmp_path / "both.ts"))
    assert [each.time for each in pictures] == pytest.approx(np.arange(30) / 25)
    assert all(each.image.shape == (48, 64, 3) for each in pictures)
    assert np.abs(corners(pictures[-1].image) - COLOURS).max() < 8


def assert_same_pictures(found, expected):
    assert [each[:2] for each in found] == [each[:2] for each in expected]
    assert all(np.array_equal(a.image, b.image) for a, b in zip(found, expected, strict=True))


@pytest.mark.parametrize("fps", [None, 240])
@pytest.mark.parametrize(
    ("suffix", "codec", "options"),
    [
        *((suffix, "libx264", {"g": "10"}) for suffix in (".mp4", ".mkv", ".avi", ".ts")),
        (".mp4", "libx264", {"x264-params": "keyint=10:open-gop=1:b-adapt=0:scenecut=0"}),
        (".mkv", "libx264", {"x264-params": "keyint=10:open-gop=1:b-adapt=0:scenecut=0"}),
        (".mp4", "libx264", {"x264-params": "keyint=10:intra-refresh=1:scenecut=0"}),
        (".mp4", "libx264", {"g": "1"}),
        (".mp4", "libx265", {"x265-params": "keyint=10:log-level=none:pools=none"}),
        (".webm", "libvpx-vp9", {"g": "10", "cpu-used": "8"}),
    ],
)
def test_a_stretch_has_the_frames_numbers_and_times_of_an_unbroken_read(tmp_path, suffix, codec, options, fps):
    path = write(tmp_path / f"clip{suffix}", numbered(60), codec, **options)
    whole = list(Video(path, fps=fps))
    assert [number_of(each.image) for each in whole] == [each.number for each in whole] == list(range(60))
    assert whole[-1].time == pytest.approx(59 / (fps or 25))
    for first in (1, 9, 19, 20, 29, 30, 31, 45):
        stretch = Video(path, fps=fps, start=whole[first].time, end=whole[50].time, threads=1 + first % 2)
        assert_same_pictures(list(stretch), whole[first:50])
    assert_same_pictures(list(Video(path, fps=fps, start=whole[31].time, stride=4)), whole[32::4])
    with pytest.raises(InputError, match="ends before the start"):
        list(Video(path, fps=fps, start=10))


@pytest.mark.parametrize("lost", [3, 10])
def test_a_clip_cut_out_of_another_counts_from_its_first_whole_frame(tmp_path, lost):
    clip = write(tmp_path / "all.mkv", numbered(70), **{"x264-params": "keyint=10:open-gop=1:b-adapt=0:scenecut=0"})
    with av.open(str(clip)) as source, av.open(str(tmp_path / "cut.mkv"), "w") as cut:
        stream = cut.add_stream_from_template(source.streams.video[0])
        for packet in [packet for packet in source.demux() if packet.size][lost:]:
            packet.stream = stream
            cut.mux(packet)
    whole = list(Video(tmp_path / "cut.mkv"))
    assert_same_pictures(list(Video(tmp_path / "cut.mkv", start=whole[-5].time)), whole[-5:])


def test_a_given_rate_describes_the_clip(tmp_path):
    with Video(write(tmp_path / "slow.mp4", numbered(30)), fps=240) as video:
        assert (video.info.fps, video.info.duration, video.info.start_offset) == (240, 30 / 240, None)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi", ".flv"])
def test_truncated_file_gives_its_good_frames_and_then_an_error(tmp_path, suffix, threads):
    path = write(tmp_path / f"clip{suffix}", numbered(60), g="1")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    pictures, message = read_until_error(Video(path, threads=threads))
    assert len(pictures) > 30 and [number_of(each.image) for each in pictures] == list(range(len(pictures)))
    assert path.name in message and "cut off" in message


def test_transport_stream_cut_within_a_packet_is_noticed(tmp_path):
    path = write(tmp_path / "clip.ts", numbered(30))
    path.write_bytes(path.read_bytes()[:-1001])
    pictures, message = read_until_error(Video(path))
    assert len(pictures) > 15 and "cut off" in message


def test_browser_recording_without_a_rate_gets_its_real_one(tmp_path):
    with av.open(str(tmp_path / "browser.webm"), "w", options={"live": "1"}) as file:
        stream = file.add_stream("libvpx", 1000, width=64, height=48)
        for number, pixels in enumerate(numbered(21)):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts = 50 * number + number % 2
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    assert probe(tmp_path / "browser.webm").fps == pytest.approx(20)


def test_losing_only_the_last_frame_is_noticed(tmp_path):
    path = write(tmp_path / "clip.mp4", numbered(20), g="1")
    with av.open(str(path)) as file:
        last = max(packet.pos for packet in file.demux() if packet.size)
    path.write_bytes(path.read_bytes()[:last])
    pictures, message = read_until_error(Video(path))
    assert len(pictures) == 19 and "cut off" in message


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_sound_that_outlasts_the_picture_is_no_fault(tmp_path, suffix):
    assert len(list(Video(write(tmp_path / f"clip{suffix}", numbered(10), sound=3)))) == 10


def test_files_without_video_are_named(tmp_path):
    with av.open(str(tmp_path / "voice.mp4"), "w") as file:
        audio = file.add_stream("aac", 8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), "fltp", "mono")
        silence.sample_rate = 8000
        file.mux([*audio.encode(silence), *audio.encode()])
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "notes.txt").write_text("Some notes.\n" * 500)
    for name, cause in [
        ("voice.mp4", "only sound"),
        ("empty.mp4", "not a video"),
        ("notes.txt", "no video"),
        ("absent.mp4", "No such file"),
    ]:
        with pytest.raises(InputError, match=f"{name}.*{cause}"):
            Video(tmp_path / name)


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        (None, {}, "not NoneType"),
        (b"bytes", {}, "not bytes"),
        (quarters(), {}, r"give \[array\]"),
        (-1, {}, "index"),
        ([quarters().astype(float)], {}, "Frame 0.*float64"),
        ([], {"fps": 0}, "fps"),
        ([], {"stride": 0}, "stride"),
        ([], {"stride": 1.5}, "stride"),
        ([], {"start": float("nan")}, "start"),
        ([], {"start": 2, "end": 1}, "end"),
        ("gopher://127.0.0.1/clip", {}, "must start with"),
    ],
)
def test_bad_arguments_are_refused_at_once(source, options, cause):
    with pytest.raises(InputError, match=cause):
        Video(source, **options)


def test_arrays_are_timed_by_fps_and_read_no_sooner_than_needed():
    arrays = iter(numbered(10))
    pictures = iter(Video(arrays, fps=5, threads=2))
    assert [next(pictures).time for _ in range(3)] == [0, 0.2, 0.4]
    assert number_of(next(arrays)) == 3
    assert list(Video([])) == []


def test_leaving_early_ends_the_reading_thread(tmp_path):
    before = set(threading.enumerate())
    for _ in Video(write(tmp_path / "clip.mp4", numbered(30)), threads=2):
        assert set(threading.enumerate()) - before
        break
    assert not set(threading.enumerate()) - before


@pytest.mark.skipif(not Path("/proc/self/fd").is_dir(), reason="lists open files the Linux way")
@pytest.mark.parametrize("threads", [1, 2])
def test_file_is_closed_however_little_was_read(tmp_path, threads):
    def is_open():
        return any(link.resolve() == path for link in list(Path("/proc/self/fd").iterdir()))

    path = write(tmp_path / "clip.mp4", numbered(30))
    with Video(path, threads=threads):
        assert is_open()
    assert not is_open()
    next(iter(Video(path, threads=threads)))
    assert not is_open()


def test_lost_camera_gives_its_frames_and_then_an_error(monkeypatch):
    class Camera:
        frames, released = 5, False

        def read(self):
            time.sleep(0.01)
            self.frames -= 1
            return (True, quarters()[..., ::-1].copy()) if self.frames >= 0 else (False, None)

        def get(self, _):
            return 0.0

        def release(self):
            self.released = True

    camera = Camera()
    monkeypatch.setattr(cv2, "VideoCapture", lambda _: camera)
    pictures, message = read_until_error(Video(0))
    assert pictures[-1].number == 4 and (pictures[-1].image == quarters()).all()
    assert "camera 0: lost" in message and camera.released


@contextmanager
def serving(send):
    """A server on loopback that hands each connection, its request read, to `send`. Yields its address."""
    done = threading.Event()

    def serve():
        while not done.is_set():
            with suppress(OSError), server.accept()[0] as connection:
                connection.recv(4096)
                send(connection, done)

    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(0.05)
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield f"127.0.0.1:{server.getsockname()[1]}"
        finally:
            done.set()
            thread.join()


def send_jpegs(connection, count, pause=0.02):
    connection.sendall(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=frame\r\n\r\n")
    for frame in numbered(count):
        jpeg = cv2.imencode(".jpg", frame)[1].tobytes()
        connection.sendall(
            b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(jpeg), jpeg)
        )
        time.sleep(pause)


def test_live_stream_drops_late_frames():
    with serving(lambda connection, _: send_jpegs(connection, 70)) as address:
        video, pictures = Video(f"http://{address}/camera"), []
        with pytest.raises(InputError, match="lost or closed"):
            for picture in video:
                pictures.append(picture)
                time.sleep(0.2)
    assert video.info.live and 1 < len(pictures) < 30 and pictures[-1].number == 69
    assert [number_of(each.image) for each in pictures] == [each.number for each in pictures]


def test_stream_that_is_ended_properly_ends_with_a_warning(tmp_path, caplog):
    clip = write(tmp_path / "clip.ts", numbered(30)).read_bytes()
    reply = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (len(clip), clip)
    with serving(lambda connection, _: connection.sendall(reply)) as address:
        *_, last = Video(f"http://{address}/live")
    assert (last.number, last.time) == (29, pytest.approx(29 / 25)) and "closed the stream" in caplog.text


@pytest.mark.parametrize("ending", ["silence", "reset"])
def test_lost_stream_ends_in_an_error_without_the_password(monkeypatch, ending):
    def send(connection, done):
        send_jpegs(connection, 40)
        if ending == "silence":
            done.wait()
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    monkeypatch.setattr(containers, "TIMEOUT", 2.0)
    with serving(send) as address:
        pictures, message = read_until_error(Video(f"http://coach:hunter2@{address}/camera?token=hunter2"))
    assert pictures and "lost" in message and address in message and "hunter2" not in message


def test_file_behind_a_url_drops_nothing(tmp_path):
    clip = write(tmp_path / "clip.mp4", numbered(30)).read_bytes()
    reply = b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(clip), clip)
    with serving(lambda connection, _: connection.sendall(reply)) as address:
        video = Video(f"http://{address}/clip.mp4")
        assert not video.info.live and len(list(video)) == 30


def test_local_playlist_cannot_reach_the_network(tmp_path):
    calls = []
    with serving(lambda connection, _: calls.append(connection)) as address:
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nhttp://{address}/a.ts\n#EXT-X-ENDLIST\n"
        (tmp_path / "list.m3u8").write_text(playlist)
        with pytest.raises(InputError):
            Video(tmp_path / "list.m3u8")
    assert not calls


@given(
    st.text("ab1:/@#?&%!=;", max_size=8),
    st.sampled_from(["", "?password=SECRET", "?user=a@b&key=SECRET", "/user=a&pw=SECRET"]),
)
def test_public_name_holds_no_secret(awkward, query):
    name = public_name(f"rtsp://admin:SECRET{awkward}SECRET@127.0.0.1:554/live{query}")
    assert "SECRET" not in name and name.startswith("rtsp://")
    assert public_name(f"rtsp://admin:SECRET@127.0.0.1:554/live{query.replace('@', '')}") == "rtsp://127.0.0.1:554/live"
