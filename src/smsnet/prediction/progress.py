"""What an unfinished run keeps in its draft folder, so that the next goes on from there."""

import itertools
import json
import os
import struct
import time
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from io import BytesIO
from pathlib import Path

import numpy as np

from smsnet.core.skeleton import Skeleton
from smsnet.formats.files import atomic_path
from smsnet.formats.results import Result, packed, unpacked
from smsnet.tracking import Tracker

_HEAD = struct.Struct("<II")
_LEAST_INTERVAL = 0.5
"""Seconds between checkpoints, and so about the most work that a stop can cost."""
_MOST_SHARE = 0.01
"""Of the run's time, which checkpoints may take on a slow disk or with a crowd."""


class ResultLog:
    """Every result so far, unrounded, so that any format can be written again from it. A torn record ends it."""

    def __init__(self, folder: Path, skeleton: Skeleton) -> None:
        self._path, self.skeleton = folder / ".results", skeleton

    def append(self, result: Result) -> None:
        facts = [result.poses.ids.tolist(), result.source, result.index, result.time, result.width, result.height]
        record = json.dumps(facts).encode() + b"\n" + packed(result.poses).tobytes()
        with self._path.open("ab") as file:
            file.write(_HEAD.pack(len(record), zlib.crc32(record)) + record)

    def cut(self, most: int | None = None) -> int:
        """Keeps the first whole records, and says how many there are."""
        with closing(self._records()) as records:
            sizes = [_HEAD.size + len(record) for record in itertools.islice(records, most)]
        os.truncate(self._path, sum(sizes)) if sizes else self._path.unlink(missing_ok=True)
        return len(sizes)

    def __iter__(self) -> Iterator[Result]:
        for record in self._records():
            facts, _, numbers = record.partition(b"\n")
            ids, source, *picture = json.loads(facts)
            yield Result(source, unpacked(np.frombuffer(numbers, np.float32), ids, self.skeleton), *picture)

    def _records(self) -> Generator[bytes, None, None]:
        with self._path.open("rb") if self._path.exists() else BytesIO() as file:
            while len(head := file.read(_HEAD.size)) == _HEAD.size:
                size, checksum = _HEAD.unpack(head)
                if not size or zlib.crc32(record := file.read(size)) != checksum:
                    return
                yield record


class Checkpoints:
    """The tracker's state after some number of frames."""

    def __init__(self, folder: Path) -> None:
        self._path, self._due = folder / ".tracker.npz", 0.0

    def save_if_due(self, tracker: Tracker, frames: int) -> None:
        began = time.monotonic()
        if began >= self._due:
            # A disk that is full is reported when a result does not fit.
            with suppress(OSError), atomic_path(self._path) as temporary:
                np.savez(temporary, frames_done=frames, **tracker.state())  # type: ignore[arg-type]
            self._due = began + max(_LEAST_INTERVAL, (time.monotonic() - began) / _MOST_SHARE)

    def restore(self, tracker: Tracker) -> int:
        """The number of frames that the tracker has now seen: 0 if there is no sound checkpoint."""
        try:
            with self._path.open("rb") as file:
                state = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
            frames = int(state.pop("frames_done"))
            tracker.restore(state)
        except Exception:  # A power cut can leave any bytes at all.
            return 0
        return frames

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)
