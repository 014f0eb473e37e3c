"""Which files in a folder smsnet wrote, and from what. Only these are ever replaced, and none is taken as input."""

import itertools
import json
import os
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

LEDGER_NAME = ".smsnet-ledger"
VERSION = 1
Stamp = tuple[int, int] | None
"""A finished file's size and time of change. None for a folder, or a file whose writing never finished."""


class Ledger:
    """One folder's record: a JSON line for each change, so that a killed run loses none of it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._entries: dict[str, tuple[str, Stamp]] = {}
        self._owners: dict[str, str] = {}
        if not (folder / LEDGER_NAME).is_file():
            return
        with (folder / LEDGER_NAME).open("rb") as lines:
            for line in lines:
                # A line cut short by a full disk only means that its files now count as the user's.
                with suppress(ValueError, KeyError, TypeError, AttributeError):
                    entry = json.loads(line)
                    self._remember(entry["source"], entry["stem"], entry["files"])

    def wrote(self, name: str) -> bool:
        """Whether this file or folder is a result. Only sizes are compared, since a copy has new times."""
        if name not in self._entries:
            return False
        then, now = self._entries[name][1], _stamp(self.folder / name)
        return then is None or (now is not None and now[0] == then[0])

    @contextmanager
    def claim(self, source: str, stems: Sequence[str], endings: Sequence[str]) -> Iterator[str]:
        """The first of `stems`, or a numbered one, under which every ending is free or this source's old result.

        An ending in "/" is a folder. Whatever is still empty when the block ends is removed.
        """
        self.folder.mkdir(parents=True, exist_ok=True)
        numbered = (f"{stems[0]}-{number}" for number in itertools.count(2))
        stem = next(stem for stem in itertools.chain(stems, numbered) if self._reserve(source, stem, endings))
        paths = [self.folder / (stem + ending) for ending in endings]
        try:
            self._record(source, stem, {path.name: None for path in paths})
            yield stem
        finally:
            with suppress(OSError):
                for path in paths:
                    _remove_if_empty(path)
                self._record(source, stem, {path.name: _stamp(path) for path in paths})

    def _reserve(self, source: str, stem: str, endings: Sequence[str]) -> bool:
        if self._owners.get(_folded(stem), source) != source:
            return False
        paths = {ending: self.folder / (stem + ending) for ending in endings}
        new = {ending: path for ending, path in paths.items() if not os.path.lexists(path)}
        if not all(self._may_replace(path, source) for ending, path in paths.items() if ending not in new):
            return False
        try:
            # Creating them at once keeps another run, in the same folder at the same time, off these names.
            for ending, path in new.items():
                path.mkdir() if ending.endswith("/") else path.touch(exist_ok=False)
        except FileExistsError:
            return False
        return True

    def _may_replace(self, path: Path, source: str) -> bool:
        return not path.is_symlink() and self._entries.get(path.name) in [(source, None), (source, _stamp(path))]

    def _record(self, source: str, stem: str, files: dict[str, Stamp]) -> None:
        self._remember(source, stem, files)
        with (self.folder / LEDGER_NAME).open("a", encoding="ascii") as ledger:
            ledger.write("\n" + json.dumps({"version": VERSION, "source": source, "stem": stem, "files": files}))

    def _remember(self, source: str, stem: str, files: dict[str, Stamp]) -> None:
        self._owners[_folded(stem)] = source
        for name, stamp in files.items():
            self._entries[name] = source, stamp and (stamp[0], stamp[1])


def _folded(name: str) -> str:
    """Names that macOS and Windows would take for the same are treated so everywhere."""
    return unicodedata.normalize("NFC", name).casefold()


def _stamp(path: Path) -> Stamp:
    if not path.exists():
        return 0, 0
    if path.is_dir():
        return None
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _remove_if_empty(path: Path) -> None:
    if path.is_dir():
        if not any(path.iterdir()):
            path.rmdir()
    elif path.exists() and not path.stat().st_size:
        path.unlink()
