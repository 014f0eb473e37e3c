"""How many frames a second a source has, which is often not the number that FFmpeg offers first."""

import itertools
from contextlib import suppress

import av
from av.container import InputContainer

from smsnet.media.containers import Location, can_reopen, is_url, open_container
from smsnet.media.feeds import USUAL_FPS

_CLOCK_AS_RATE = 1000
"""A file that states no rate, as browsers record them, is given that of its clock's ticks."""
_PACKETS_TO_COUNT = 100


def frame_rate(location: Location, container: InputContainer, stream: av.VideoStream) -> float:
    # A bare stream has no clock, and FFmpeg says 25 whatever the codec's own header holds.
    stated = stream.codec_context.framerate if _is_bare(container) else None
    rate = float(stated or stream.average_rate or stream.guessed_rate or USUAL_FPS)
    if rate < _CLOCK_AS_RATE or stated:
        return rate
    return _rate_at_start(location, stream.index) if can_reopen(location) and not is_url(location) else USUAL_FPS


def states_no_rate(container: InputContainer, stream: av.VideoStream) -> bool:
    """Whether every time is a guess."""
    return _is_bare(container) and (not stream.codec_context.framerate or stream.codec_context.name == "mjpeg")


def _is_bare(container: InputContainer) -> bool:
    name = container.format.name
    return bool(container.format.flags & av.format.Flags.no_timestamps.value) or name == "jpeg_pipe"


def _rate_at_start(location: Location, stream: int) -> float:
    stamps = []
    with open_container(location) as container, suppress(av.FFmpegError):
        for packet in itertools.islice(container.demux(container.streams[stream]), _PACKETS_TO_COUNT):
            if packet.pts is not None and packet.time_base:
                stamps.append(float(packet.pts * packet.time_base))
    return (len(stamps) - 1) / (max(stamps) - min(stamps)) if len(set(stamps)) > 1 else USUAL_FPS
