"""FFmpeg's video filters, and the deinterlacing of what camcorders and television record."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction

import av
import av.filter

_LEAST_SIDE = 8
"""The deinterlacer fails on less."""
Layout = tuple[int, int, str]
TimedFrames = Iterator[tuple[int, float, av.VideoFrame]]
"""Each frame after its number and its time."""


def layout_of(frame: av.VideoFrame) -> Layout:
    return frame.width, frame.height, frame.format.name


class FilterChain:
    """Filters written as for the ffmpeg command, such as "scale=64:48", for frames of one layout."""

    def __init__(self, layout: Layout, *filters: str) -> None:
        self.layout, self._graph = layout, av.filter.Graph()
        source = self._graph.add_buffer(None, *layout[:2], av.VideoFormat(layout[2]), time_base=Fraction(1))
        steps = [self._graph.add(*each.split("=", 1)) for each in filters]
        self._graph.link_nodes(source, *steps, self._graph.add("buffersink")).configure()

    def __call__(self, frame: av.VideoFrame | None) -> list[av.VideoFrame]:
        """The frames that are ready now. None brings out any that a filter still holds."""
        ready = []
        self._graph.vpush(frame)
        with suppress(av.BlockingIOError, av.EOFError):
            while True:
                ready.append(self._graph.vpull())
        return ready


def deinterlaced(frames: TimedFrames) -> TimedFrames:
    """One frame for each frame, at the moment of its first field. Those not marked as interlaced are unchanged."""
    chain, held = None, deque[tuple[int, float]]()  # The filter looks one frame ahead.
    for number, seconds, frame in frames:
        held.append((number, seconds))
        ready: list[av.VideoFrame] = []
        if chain and chain.layout != layout_of(frame):
            ready, chain = chain(None), None
        if frame.interlaced_frame and not chain and min(frame.width, frame.height) >= _LEAST_SIDE:
            chain = FilterChain(layout_of(frame), "bwdif=mode=send_frame:deint=interlaced:threads=1")
        for each in ready + (chain(frame) if chain else [frame]):
            yield *held.popleft(), each
    for each in chain(None) if chain else ():
        yield *held.popleft(), each
