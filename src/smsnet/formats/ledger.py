"""Which files in a folder smsnet wrote, from what, and with what content. `claims` decides from this record."""

import hashlib
import json
import os
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

LEDGER_NAME = ".smsnet-ledger"
DRAFT_MARK = ".smsnet-draft"
"""The file that marks a folder as holding unfinished results."""
VERSION = 2
_IGNORED = frozenset({DRAFT_MARK, ".DS_Store", "Thumbs.db"})


class Stamp(NamedTuple):
    """A file, or a folder with all that it holds. Version 1 kept no digest."""

    size: int
    changed_ns: int
    digest: str | None = None


class _Entry(NamedTuple):
    owner: str
    job: str
    stamp: Stamp | None


class Ledger:
    """One folder's record: a JSON line for each set of files, appended, so that runs can share it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._entries: defaultdict[str, list[_Entry]] = defaultdict(list)
        self._stem_owners: dict[str, str] = {}
        self._last_stems: dict[str, str] = {}
        self._last_line, self._last_line_at = b"", 0
        self.refresh()

    def refresh(self) -> None:
        """Reads what has been added since the last time."""
        path = self.folder / LEDGER_NAME
        with path.open("rb") if path.is_file() else BytesIO() as lines:
            lines.seek(self._last_line_at)
            if lines.read(len(self._last_line)) != self._last_line:  # It has been deleted or replaced.
                self._entries.clear()
                self._stem_owners.clear()
                self._last_stems.clear()
                self._last_line, self._last_line_at = b"", lines.seek(0)
            for line in lines:
                # A line cut short by a full disk only means that its files count as the user's.
                with suppress(ValueError, KeyError, TypeError, AttributeError):
                    self._remember(json.loads(line))
                    self._last_line, self._last_line_at = line, lines.tell() - len(line)

    def record(self, owner: str, stem: str, job: str, stamps: Mapping[str, Stamp | None]) -> None:
        entry = {"version": VERSION, "source": owner, "stem": stem, "job": job, "files": stamps}
        with (self.folder / LEDGER_NAME).open("ab") as ledger:
            ledger.write(b"\n" + json.dumps(entry).encode())

    def knows(self, name: str) -> bool:
        return name in self._entries

    def stem_owner(self, stem: str) -> str | None:
        return self._stem_owners.get(_folded(stem))

    def stem_of(self, owner: str) -> str | None:
        return self._last_stems.get(owner)

    def job_of(self, name: str) -> str | None:
        return self._entries[name][-1].job if self.knows(name) else None

    def wrote(self, name: str) -> bool:
        """Whether this file or folder is a result, and so no input. It reads no content, since it is asked often."""
        path = self.folder / name
        if name not in self._entries:
            return name.endswith(".partial") and (path / DRAFT_MARK).exists()
        stamps = [entry.stamp for entry in self._entries[name]]
        if stamps[-1] is None or path.is_dir():
            return True
        return path.exists() and path.stat().st_size in [stamp.size for stamp in stamps if stamp]

    def is_untouched(self, name: str, owner: str) -> bool:
        """Whether this holds exactly what was once written for `owner`."""
        stamps = [entry.stamp for entry in self._entries.get(name, []) if entry.stamp and entry.owner == owner]
        now = stamp_of(self.folder / name) if stamps else None
        return any(now and (then.digest == now.digest if then.digest else then[:2] == now[:2]) for then in stamps)

    def is_current(self, name: str, owner: str, job: str) -> bool:
        """Whether this is the untouched result of this very job."""
        path = self.folder / name
        if name not in self._entries or not path.exists():
            return False
        last = self._entries[name][-1]
        if last.stamp is None or (last.owner, last.job) != (owner, job):
            return False
        return last.stamp[:2] == stamp_of(path, content=False)[:2] or last.stamp.digest == stamp_of(path).digest

    def _remember(self, entry: dict[str, Any]) -> None:
        self._stem_owners[_folded(entry["stem"])] = entry["source"]
        self._last_stems[entry["source"]] = entry["stem"]
        for name, stamp in entry["files"].items():
            self._entries[name].append(_Entry(entry["source"], entry.get("job", ""), stamp and Stamp(*stamp)))


def stamp_of(path: Path, *, content: bool = True) -> Stamp:
    files = {"": path}
    if path.is_dir():
        inside = (Path(folder, name) for folder, _, names in os.walk(path) for name in names if name not in _IGNORED)
        files = {file.relative_to(path).as_posix(): file for file in inside}
    size, changed_ns, digest = 0, 0, hashlib.sha256()
    for name, file in sorted(files.items()):
        status = file.lstat()
        size, changed_ns = size + status.st_size, max(changed_ns, status.st_mtime_ns)
        if content and file.is_file():
            with file.open("rb") as stream:
                digest.update(os.fsencode(name) + hashlib.file_digest(stream, "sha256").digest())
    return Stamp(size, changed_ns, digest.hexdigest()[:32] if content else None)


def _folded(name: str) -> str:
    """Names that macOS and Windows would take for the same are treated so everywhere."""
    return unicodedata.normalize("NFC", name).casefold()
