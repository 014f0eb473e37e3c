"""Opening a video file or a stream with FFmpeg, which is told what it may reach."""

import os
import warnings
from pathlib import Path
from typing import IO, Any, TypeGuard

import av
from av.container import InputContainer

from smsnet.core.errors import InputError
from smsnet.media.open_files import file_name, rewound

TIMEOUT = 10.0
"""Seconds of silence after which a stream counts as lost."""
URL_SCHEMES = ("http", "https", "rtsp", "rtsps", "rtmp", "rtmps", "rtp", "tcp", "udp")
_STREAM_OPTIONS = {
    "protocol_whitelist": ",".join([*URL_SCHEMES, "tls", "crypto", "httpproxy"]),
    "rtsp_flags": "prefer_tcp",
    # By default FFmpeg studies a stream for five seconds before it gives the first frame.
    "analyzeduration": "500000",
}
_TEXT_AS_VIDEO = {"tty", "bin", "xbin", "adf", "idf"}
# Before version 19, PyAV refuses a file whose tags are not UTF-8 unless told otherwise.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.partition(".")[0]) < 19 else {}
# Some options are for one format only, and the format is not known until the source is open.
warnings.filterwarnings("ignore", "The demuxer did not use", module=__name__)

Location = str | os.PathLike[str] | IO[bytes]


def is_url(source: object) -> TypeGuard[str]:
    scheme, separator, _ = source.partition("://") if isinstance(source, str) else ("", "", "")
    return bool(separator) and scheme.isalnum() and len(scheme) > 1


def can_reopen(location: Location) -> bool:
    """What a pipe gave is gone, and opening it again waits for ever. An open file has one position to read from."""
    return is_url(location) or (isinstance(location, str | os.PathLike) and Path(location).is_file())


def public_name(location: Location) -> str:
    """A path as it is, or a URL without the user, password and query, where cameras take their secrets."""
    if not isinstance(location, str | os.PathLike):
        return file_name(location)
    if not is_url(location):
        return os.fspath(location)
    scheme, _, rest = location.partition("://")
    # People paste passwords unescaped, so all that comes before the last @ goes, whatever it holds.
    before, _, address = rest.rpartition("@")
    if "=" in before.partition("?")[2]:
        return f"{scheme}://stream"  # The @ may end a password or stand in a query, so no part is surely safe.
    for separator in "?#&;":
        address = address.partition(separator)[0]
    if "=" in address:
        address = address.partition("=")[0].rpartition("/")[0]
    return f"{scheme}://{address}"


def open_container(location: Location) -> InputContainer:
    """A file, which cannot lead FFmpeg to the network as a playlist would, or a URL, which cannot lead it to files."""
    name = public_name(location)
    try:
        if is_url(location):
            scheme, _, rest = location.partition("://")
            if scheme.lower() not in URL_SCHEMES:
                raise InputError(f"{name}: a stream's URL must start with one of {', '.join(URL_SCHEMES)}.")
            url = f"{scheme.lower()}://{rest}"
            return av.open(url, container_options=_STREAM_OPTIONS, timeout=TIMEOUT, **_ANY_TAGS)
        if isinstance(location, str | os.PathLike):
            options = {"protocol_whitelist": "file", "pattern_type": "none"}
            return av.open(f"file:{Path(location).absolute()}", container_options=options, **_ANY_TAGS)
        # It is often someone's upload, so a playlist in it may lead nowhere at all.
        return av.open(rewound(location), "r", container_options={"protocol_whitelist": "none"}, **_ANY_TAGS)
    except (av.FFmpegError, OSError) as error:
        if is_url(location) or isinstance(error, FileNotFoundError | PermissionError | IsADirectoryError):
            raise InputError(f"{name}: cannot be opened: {reason(error)}.") from None
        raise InputError(
            f"{name}: not a video in a supported format, or a recording that was cut off before it was finished."
        ) from None


def video_stream(container: InputContainer, name: str) -> av.VideoStream:
    """The stream that a player would show. Cover art is not one."""
    best = container.streams.best("video")
    streams = [each for each in container.streams.video if not each.disposition & av.stream.Disposition.attached_pic]
    if not streams or container.format.name in _TEXT_AS_VIDEO:
        raise InputError(f"{name}: holds no video{', only sound' if container.streams.audio else ''}.")
    stream = next((each for each in streams if each is best), streams[0])
    if stream.codec_context is None:
        raise InputError(f"{name}: there is no decoder for its video. Convert it to H.264.")
    return stream


def reason(error: Exception) -> str:
    """FFmpeg's words for a fault, without the URL that its own message holds."""
    if isinstance(error, av.ExitError):
        return f"nothing came for {TIMEOUT:g} s"
    return getattr(error, "strerror", None) or type(error).__name__
