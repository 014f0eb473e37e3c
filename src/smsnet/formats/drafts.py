"""The folder that holds a result until it is whole: locked against other runs, and marked with whose work it is."""

import json
import os
import shutil
import threading
import time
from contextlib import suppress
from pathlib import Path

from smsnet.core.errors import InputError
from smsnet.formats.ledger import DRAFT_MARK, stamp_of
from smsnet.formats.locks import remove_locked, try_lock

_LOCK_PATIENCE = 2.0
"""Seconds to wait for another run. It holds a photo's names for milliseconds, and a clip's for far longer than this."""
_PULSE = 0.25
"""Seconds between touches of the mark, whose date then tells when a run was killed."""
_PULSE_SLACK_NS = 3 * 10**9
"""A file changed this long after the last pulse was changed by someone else. FAT rounds its dates to 2 s."""


class InTheWayError(InputError):
    """A name holds the user's work, or another source's results."""


class Draft:
    """Held from its making until `end`. Unless its name starts with a dot, users may work in it too."""

    def __init__(self, path: Path, result: Path, owner: str, job: str) -> None:
        self.path, self._owner, self._job = path, owner, job
        self._mark_path, self._in_sight = path / DRAFT_MARK, not path.name.startswith(".")
        self._ended: threading.Event | None = None
        self._lock(result)

    def take_over(self) -> bool:
        """Whether an earlier run of this job left it. One that was left in sight is the user's once they change it."""
        left = self._read_mark()
        if left and self._in_sight:
            if left.get("digest"):
                edited = left["digest"] != stamp_of(self.path).digest
            else:
                killed_ns = self._mark_path.stat().st_mtime_ns
                edited = stamp_of(self.path, content=False).changed_ns > killed_ns + _PULSE_SLACK_NS
            if edited or left.get("owner") != self._owner:
                raise InTheWayError(f"{self.path} holds other work, or changes of yours. Move it or delete it.")
        return bool(self._job) and (left.get("owner"), left.get("job")) == (self._owner, self._job)

    def begin(self) -> None:
        self._write_mark(None)
        if self._in_sight:
            self._ended = threading.Event()
            threading.Thread(target=self._pulse, args=[self._ended], name="smsnet-draft", daemon=True).start()

    def clear(self) -> None:
        for path in self.path.iterdir():
            if path.name != DRAFT_MARK:
                remove(path)

    def end(self, *, keep: bool) -> None:
        """Lets go of it. One that is kept records its content, unless it is empty or was never begun."""
        with self._mark:
            if self._ended:
                self._ended.set()
            if keep and not self._ended:
                return
            if keep and len(list(self.path.iterdir())) > 1:
                self._write_mark(stamp_of(self.path).digest)
                return
            self._mark.truncate(0)  # So that a draft half removed is never resumed.
            self.clear()
            remove_locked(self._mark, self._mark_path)
            with suppress(OSError):  # Another run may have moved in already.
                self.path.rmdir()

    def _lock(self, result: Path) -> None:
        deadline = time.monotonic() + _LOCK_PATIENCE
        while True:
            with suppress(FileExistsError):
                self.path.mkdir()
            with suppress(FileNotFoundError):
                held = [path.name for path in self.path.iterdir()] if not self.path.is_file() else [""]
                if held and DRAFT_MARK not in held:
                    raise InTheWayError(f"{self.path} is in the way. Move it, or choose another name.")
            if file := try_lock(self._mark_path):
                self._mark = file
                return
            if time.monotonic() > deadline:
                same = self._read_mark().get("owner", self._owner) == self._owner
                raise (InputError if same else InTheWayError)(
                    f"{result} is being written by a run that is still going. Wait, or choose another name."
                )
            time.sleep(0.01)

    def _pulse(self, ended: threading.Event) -> None:
        while not ended.wait(_PULSE):
            with suppress(OSError):
                os.utime(self._mark_path)

    def _read_mark(self) -> dict[str, str | None]:
        with suppress(OSError, ValueError, TypeError):
            return dict(json.loads(self._mark_path.read_bytes()))
        return {}

    def _write_mark(self, digest: str | None) -> None:
        self._mark.truncate(0)
        self._mark.write(json.dumps({"owner": self._owner, "job": self._job, "digest": digest}).encode())


def remove(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)
