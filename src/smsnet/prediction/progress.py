"""What an unfinished run keeps in its draft folder, so that the next goes on from there."""

import itertools
import json
import os
import struct
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from smsnet.core.errors import InputError
from smsnet.core.skeleton import Skeleton
from smsnet.formats.files import atomic_path
from smsnet.formats.results import Result, packed, unpacked
from smsnet.tracking import Tracker

_HEAD = struct.Struct("<II")
_LEAST_INTERVAL = 0.5
"""Seconds between checkpoints, and so about the most work that a stop can cost."""
_MOST_SHARE = 0.02
"""Of the run's time, which checkpoints may take on a slow disk or with a crowd."""


class ResultLog:
    """Every result so far, unrounded, so that any format can be written again from it."""

    def __init__(self, folder: Path, skeleton: Skeleton) -> None:
        self._path, self.skeleton = folder / ".results", skeleton

    def append(self, result: Result) -> None:
        facts = [result.poses.ids.tolist(), result.source, result.index, result.time, result.width, result.height]
        with self._path.open("ab") as file:
            file.write(_record(facts, packed(result.poses).tobytes()))

    def cut(self, most: int | None = None) -> int:
        """Keeps the first whole records, and says how many there are."""
        ends = [end for *_, end in itertools.islice(_records(self._path), most)]
        os.truncate(self._path, ends[-1]) if ends else self._path.unlink(missing_ok=True)
        return len(ends)

    def __iter__(self) -> Iterator[Result]:
        for (ids, source, *picture), numbers, _ in _records(self._path):
            yield Result(source, unpacked(np.frombuffer(numbers, np.float32), ids, self.skeleton), *picture)


class Checkpoints:
    """The tracker's state after some number of frames. It is not an npz, which is slow for a crowd's many arrays."""

    def __init__(self, folder: Path) -> None:
        self._path, self._due = folder / ".tracker", 0.0

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, tracker: Tracker, frames: int) -> None:
        began, state = time.monotonic(), tracker.state()
        layout = [(name, array.dtype.str, array.shape, array.nbytes) for name, array in state.items()]
        # A disk that is full is reported when a result does not fit.
        with suppress(OSError), atomic_path(self._path) as temporary:
            temporary.write_bytes(_record([frames, layout], b"".join(array.tobytes() for array in state.values())))
        self._due = began + max(_LEAST_INTERVAL, (time.monotonic() - began) / _MOST_SHARE)

    def restore(self, tracker: Tracker) -> int:
        """The number of frames that the tracker has now seen: 0 if there is no sound checkpoint."""
        for (frames, layout), content, _ in _records(self._path):
            read = BytesIO(content).read
            state = {name: np.frombuffer(read(size), kind).reshape(shape).copy() for name, kind, shape, size in layout}
            with suppress(InputError):  # It is another version's.
                tracker.restore(state)
                return int(frames)
        return 0

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)


def _record(facts: list[Any], content: bytes) -> bytes:
    body = json.dumps(facts).encode() + b"\n" + content
    return _HEAD.pack(len(body), zlib.crc32(body)) + body


def _records(path: Path) -> Iterator[tuple[Any, bytes, int]]:
    """The facts, content and end of each, up to one that a kill or a power cut has torn."""
    with path.open("rb") if path.exists() else BytesIO() as file:
        while len(head := file.read(_HEAD.size)) == _HEAD.size:
            size, checksum = _HEAD.unpack(head)
            if not size or zlib.crc32(body := file.read(size)) != checksum:
                return
            facts, _, content = body.partition(b"\n")
            yield json.loads(facts), content, file.tell()
