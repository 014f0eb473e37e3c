"""A stretch of a source's sound as AAC, the one codec that every browser takes in an MP4."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction

import av
from av.container import InputContainer, OutputContainer

RATE = 48_000
_RUN_UP = 0.1
"""Seconds kept from before the start, which the decoder needs. The MP4's edit list hides them."""


def sound_packets(source: InputContainer, output: OutputContainer, start: float, length: float) -> Iterator[av.Packet]:
    """Adds a stream to `output` at once, if the source has sound. `start`, on the source's clock, becomes time 0."""
    readable = [stream for stream in source.streams.audio if stream.codec_context is not None]
    if not readable:
        return iter(())
    best = source.streams.best("audio")
    sound = next((stream for stream in readable if stream is best), readable[0])
    packets = _stretch(source, sound, start, length)
    if sound.codec_context.name == "aac" and sound.codec_context.extradata and "mp4" in source.format.name:
        return _copied(packets, output.add_stream_from_template(sound))
    layout = "mono" if sound.codec_context.channels == 1 else "stereo"
    return _converted(packets, output.add_stream("aac", RATE, {"aac_coder": "fast"}, layout=layout))


def _stretch(source: InputContainer, sound: av.AudioStream, start: float, length: float) -> Iterator[av.Packet]:
    """The packets from `start` on, retimed. The sound of a cut-off file ends where the file does."""
    assert sound.time_base
    shift, next_stamp, last = round(start / sound.time_base), 0, None
    with suppress(av.FFmpegError):
        for packet in source.demux(sound):
            stamp = next_stamp if packet.pts is None else packet.pts - shift
            next_stamp = stamp + (packet.duration or 1)
            if stamp * sound.time_base >= length:
                return
            if packet.size and next_stamp * sound.time_base > -_RUN_UP and (last is None or stamp > last):
                packet.pts = packet.dts = last = stamp
                yield packet


def _copied(packets: Iterator[av.Packet], stream: av.AudioStream) -> Iterator[av.Packet]:
    for packet in packets:
        packet.stream = stream
        yield packet


def _converted(packets: Iterator[av.Packet], stream: av.AudioStream) -> Iterator[av.Packet]:
    resampler = av.AudioResampler("fltp", stream.codec_context.layout, RATE)
    reached: int | None = None
    for packet in packets:
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            continue
        for frame in itertools.chain.from_iterable(map(resampler.resample, frames)):
            # Containers round their timestamps, so samples are counted instead, except across a real gap.
            stated = round((frame.time or 0) * RATE)
            frame.pts = stated if reached is None or stated - reached > RATE // 20 else reached
            frame.time_base, reached = Fraction(1, RATE), frame.pts + frame.samples
            yield from stream.encode(frame)
    if reached is not None:
        yield from stream.encode(None)
