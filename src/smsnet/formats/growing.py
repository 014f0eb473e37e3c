"""Files that grow by whole records, and so are readable whenever and however the writing stops."""

import json
from collections.abc import Sequence
from io import FileIO
from pathlib import Path
from typing import Any


class GrowingFile:
    """A head, the records so far, and a tail. A record that does not fit on the disk is taken back."""

    def __init__(self, path: Path, head: bytes = b"", tail: bytes = b"") -> None:
        self.path, self._tail, self._end = path, b"", 0
        path.write_bytes(b"")
        if head or tail:
            self.append(head + tail)
        self._tail, self._end = tail, len(head)

    def append(self, record: bytes) -> None:
        with FileIO(self.path, "r+") as file:
            try:
                _write_at(file, self._end, record + self._tail)
            except OSError:
                file.truncate(self._end + len(self._tail))
                _write_at(file, self._end, self._tail)
                raise
        self._end += len(record)

    def replace_head(self, head: bytes) -> None:
        """The new head must be as long as the old."""
        with FileIO(self.path, "r+") as file:
            _write_at(file, 0, head)


class GrowingList:
    """A JSON list with an item a line."""

    def __init__(self, path: Path) -> None:
        self._file, self._separator = GrowingFile(path, b"[", b"\n]\n"), b"\n"

    def extend(self, items: Sequence[Any]) -> None:
        if items:
            self._file.append(self._separator + b",\n".join(map(json_bytes, items)))
            self._separator = b",\n"


def json_bytes(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def write_whole(path: Path, content: bytes) -> None:
    try:
        path.write_bytes(content)
    except OSError:
        path.unlink(missing_ok=True)
        raise


def _write_at(file: FileIO, offset: int, content: bytes) -> None:
    file.seek(offset)
    while content:
        content = content[file.write(content) :]
