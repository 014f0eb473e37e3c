import socket
import struct
import threading
import time
from contextlib import contextmanager, suppress

import av
import cv2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from smsnet.core.errors import InputError
from smsnet.media import containers
from smsnet.media.video import Video, public_name

from .clips import number_of, numbered, quarters, read_until_error, write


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


@pytest.mark.parametrize("scheme", containers.URL_SCHEMES)
def test_every_scheme_that_is_offered_is_in_ffmpeg(scheme):
    if scheme.startswith("rtsp"):
        assert "rtsp" in av.formats_available  # It is a format, over protocols that are checked here too.
        return
    # With no protocol allowed, FFmpeg looks this one up and then stops, before it opens a socket.
    with pytest.raises(av.FFmpegError) as error:
        av.open(f"{scheme}://127.0.0.1", container_options={"protocol_whitelist": "none"})
    assert not isinstance(error.value, av.ProtocolNotFoundError)


def test_srt_is_not_offered():
    with pytest.raises(InputError, match="must start with") as error:
        Video("srt://127.0.0.1")
    assert "srt" not in str(error.value).partition("must start with")[2]


def test_a_playlist_in_an_open_file_cannot_reach_other_files(tmp_path):
    clip = write(tmp_path / "private.ts", numbered(5))
    (tmp_path / "list.m3u8").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{clip}\n#EXT-X-ENDLIST\n")
    assert len(list(Video(tmp_path / "list.m3u8"))) == 5
    with (tmp_path / "list.m3u8").open("rb") as upload, pytest.raises(InputError):
        Video(upload)
