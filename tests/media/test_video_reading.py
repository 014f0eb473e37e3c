import io
import os
import threading
from contextlib import closing, suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from smsnet.core.errors import InputError
from smsnet.media.recording import Recording
from smsnet.media.sources import find_sources
from smsnet.media.video import Video, probe

from .clips import assert_same_pictures, number_of, numbered, quarters, read_until_error, write


def test_tags_that_are_not_utf8_do_no_harm(tmp_path):
    path = write(tmp_path / "clip.mkv", numbered(3), setup=lambda stream: stream.metadata.update(title="cafe clip"))
    assert path.read_bytes().count(b"cafe clip") == 1
    path.write_bytes(path.read_bytes().replace(b"cafe clip", "café clip".encode("latin-1")))
    assert [number_of(picture.image) for picture in Video(path)] == [0, 1, 2]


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


@pytest.mark.skipif(not hasattr(av.VideoStream, "index_entries"), reason="this PyAV does not show the index")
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


@pytest.mark.parametrize("rate", [5, Fraction(60_000, 1001)])
@pytest.mark.parametrize(
    ("suffix", "codec", "options"),
    [
        (".h264", "libx264", {}),
        (".hevc", "libx265", {"x265-params": "log-level=none:pools=none"}),
        (".m2v", "mpeg2video", {}),
    ],
)
def test_a_bare_stream_has_the_rate_in_its_header(tmp_path, caplog, suffix, codec, options, rate):
    video = Video(write(tmp_path / f"clip{suffix}", numbered(10), codec, rate=rate, **options))
    assert video.info.fps == pytest.approx(rate)
    assert [each.time for each in video] == pytest.approx(np.arange(10) / float(rate), abs=1e-4)
    assert not caplog.text


def test_a_guessed_rate_is_owned_up_to(tmp_path, caplog):
    path = write(tmp_path / "clip.mjpeg", numbered(5), "mjpeg", "yuvj420p")
    assert [each.time for each in Video(path, fps=10)] == pytest.approx(np.arange(5) / 10)
    assert not caplog.text
    assert len(list(Video(path))) == 5
    assert "states no frame rate" in caplog.text


@pytest.mark.parametrize("rate", [30, 240])
def test_fps_sets_the_clock_of_a_tracked_file(tmp_path, estimator, rate):
    frames = estimator.track(write(tmp_path / "slow.mp4", numbered(3)), fps=rate)
    assert [frame.time for frame in frames] == pytest.approx(np.arange(3) / rate)


@pytest.fixture
def piped(tmp_path):
    """Makes a named pipe that gives these bytes once."""
    if not hasattr(os, "mkfifo"):
        pytest.skip("needs named pipes")

    def make(name, content):
        def send():
            with suppress(BrokenPipeError):
                (tmp_path / name).write_bytes(content)

        os.mkfifo(tmp_path / name)
        threading.Thread(target=send, daemon=True).start()
        return tmp_path / name

    return make


@pytest.mark.parametrize(("suffix", "name"), [(".ts", "pipe.ts"), (".mkv", "63"), (".mp4", "pipe"), (".h264", "pipe")])
def test_a_pipe_is_opened_only_once(tmp_path, piped, suffix, name):
    clip = write(tmp_path / f"clip{suffix}", numbered(20), sound=suffix != ".h264")
    (found,) = find_sources([piped(name, clip.read_bytes())]).clips
    assert [each.path for each in find_sources([tmp_path]).clips] == [clip]
    video = Video(found.path)
    with closing(Recording(tmp_path / "drawn.mp4", video.info, found.path)) as recording:
        assert video.info.start_offset is None  # Or else closing would wait for the sound.
        for picture in video:
            recording.add(picture.image, picture.time)
    assert [number_of(each.image) for each in Video(tmp_path / "drawn.mp4")] == list(range(20))


def test_a_piped_mp4_with_its_index_last_is_explained(tmp_path, piped):
    clip = write(tmp_path / "clip.mov", numbered(60), g="1", qp="0")
    with pytest.raises(InputError, match="index is at its end"):
        Video(piped("pipe", clip.read_bytes()))


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("suffix", [".mov", ".mkv", ".ts"])
def test_an_open_file_is_read_whole_and_left_open(tmp_path, suffix, threads):
    path = write(tmp_path / f"clip{suffix}", numbered(20))
    just_written = io.BytesIO()
    just_written.write(path.read_bytes())
    with path.open("rb") as opened:
        for file in (opened, opened, just_written):
            assert_same_pictures(list(Video(file, threads=threads)), list(Video(path)))
    with pytest.raises(InputError, match="is closed"):
        Video(opened)
    with path.open() as text, pytest.raises(InputError, match="open as text"):
        Video(text)
