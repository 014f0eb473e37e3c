"""The one policy on what may be written and replaced. Every command writes through it.

1. Names are claimed before the work, so a folder that cannot be written, or a file in the way, is reported at once.
2. A file or folder is replaced only if the folder's ledger shows that the same `owner` wrote exactly what it holds.
3. Work goes into a draft folder, and takes its real names only when it is published, whole.
4. The draft folder is locked, so a second run on the same names is refused.

    with replacing(path, "eval report") as draft:            # one file, published if the block ends well
        draft.write_text(work())

    with claim(folder, ["a.bin", "b/c.txt"], "demo") as held:  # names that the user chose, or an error
        held.draft("a.bin").write_bytes(...)
        held.publish()                                       # as often as there is something whole

    with claim_free(folder, stems_for(clip), [".csv", "_trc"], identity_of(clip)) as held:  # clip, clip-mp4, clip-2...
        for draft in held.drafts: ...
        held.publish()

With a `job`, a `fingerprint` of all that decides the result, `done` tells that the result is there already. With
`resumable` too, a draft that was not published stays in sight as NAME.partial, and the same job finds it again.
"""

import errno
import hashlib
import itertools
import os
import stat
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Self

from smsnet.core.errors import InputError, SmsnetError
from smsnet.core.interrupts import uninterrupted
from smsnet.formats.drafts import Draft, InTheWayError
from smsnet.formats.ledger import LEDGER_NAME, Ledger, stamp_of

_LONGEST_STEM = 180
"""In bytes. File systems allow 255, and endings and numbers need the rest."""
_INCOMPLETE = "incomplete"


class WriteError(SmsnetError):
    """The place for results cannot be written."""


class Claim:
    """Names in a folder, held against other runs until the `with` block ends. Made by `claim` or `claim_free`.

    Attributes:
        paths, drafts: for each name, where it will be and where to write it. A result may be a file or a folder.
        draft_folder: holds the drafts. Keep what is needed to resume in it, under names that start with a dot.
        done: whether every name already holds the untouched result of this job.
        resumed: whether the draft folder holds what an earlier run of this job left.
    """

    def __init__(
        self,
        ledger: Ledger,
        stem: str,
        names: Sequence[str],
        owner: str,
        job: str,
        resumable: bool,
        ours: Callable[[Path], bool] | None = None,
    ) -> None:
        self.folder, self.stem, self.names = ledger.folder, stem, list(names)
        self.draft_folder = self.folder / f"{'' if resumable else '.'}{_shortened(stem, 240)}.partial"
        self.paths = [self.folder / name for name in names]
        self._ledger, self._owner, self._job, self._ours = ledger, owner, job, ours
        self._draft = Draft(self.draft_folder, self.paths[0], owner, job)
        self._keep = True
        try:
            ledger.refresh()
            self._keep = self.resumed = self._draft.take_over() and resumable
            self.done = bool(job) and all(ledger.is_current(name, owner, job) for name in names)
            if not self.done:
                self._check(names)
            if not self.resumed:
                self.clear()
            self._draft.begin()
            self.drafts = [self.draft(name) for name in names]
        except BaseException:
            self._draft.end(keep=self._keep)
            raise
        self._keep = resumable and not self.done

    def draft(self, name: str) -> Path:
        path = self.draft_folder / name
        if "/" in name:
            path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def publish(self, *names: str, complete: bool = True) -> list[Path]:
        """Gives drafts their real names: these, claimed or not, or else all the claimed ones that were written.

        A result that is not `complete`, since some of its input could not be read, never counts as `done`.
        """
        names = names or tuple(name for name in self.names if (self.draft_folder / name).exists())
        stamps = {name: stamp_of(self.draft_folder / name) for name in names}
        self._ledger.refresh()
        self._check(names)  # Again, since the work may have taken hours.
        with uninterrupted():
            # Recorded first, so that after a kill each name holds either its old content or its new, both known.
            self._ledger.record(self._owner, self.stem, self._job if complete else _INCOMPLETE, stamps)
            for name in names:
                path = self.folder / name
                path.parent.mkdir(parents=True, exist_ok=True)
                if path.is_dir():  # A folder cannot be renamed over another.
                    path.rename(self.draft_folder / f".replaced-{uuid.uuid4().hex}")
                (self.draft_folder / name).replace(path)
            self._keep = False
        return [self.folder / name for name in names]

    def in_place(self) -> list[Path]:
        """The real names, to be written as the work goes, for a result that is whole whenever it ends.

        Such files are never replaced.
        """
        self._ledger.record(self._owner, self.stem, "", dict.fromkeys(self.names))
        return self.paths

    def holds_complete_result(self) -> bool:
        return any((self.folder / name).exists() and self._ledger.job_of(name) != _INCOMPLETE for name in self.names)

    def clear(self) -> None:
        """Empties the draft folder."""
        self._draft.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with uninterrupted(), suppress(OSError):
            self._draft.end(keep=self._keep)
        if isinstance(error, OSError) and is_write_failure(error, self.folder):
            raise _cannot_write(self.folder, error) from None

    def _check(self, names: Sequence[str]) -> None:
        for name in names:
            path = self.folder / name
            if os.path.lexists(path) and not self._may_replace(name, path):
                raise InTheWayError(
                    f"{path} exists, and is not just as this command wrote it, so it may hold your work. "
                    "Choose another name, or delete it first."
                )
            if "/" in name and not next(parent for parent in path.parents if parent.exists()).is_dir():
                raise InTheWayError(f"A file is in the way of {path}. Choose another folder.")

    def _may_replace(self, name: str, path: Path) -> bool:
        if path.is_symlink():
            return False
        if (path.is_file() and not path.stat().st_size) or self._ledger.is_untouched(name, self._owner):
            return True
        return self._ours is not None and not self._ledger.knows(name) and self._ours(path)


def claim(
    folder: Path,
    names: Sequence[str],
    owner: str,
    *,
    job: str = "",
    resumable: bool = False,
    ours: Callable[[Path], bool] | None = None,
) -> Claim:
    """Exactly these names, or an error. Runs exclude each other by the first name.

    Args:
        names: relative to `folder`, with forward slashes.
        owner: what the files are, such as "eval report". One owner never replaces another's.
        ours: for a file that the ledger does not know, whether it proves by itself to be an untouched result.
    """
    with _writing_to(folder):
        return Claim(_ledger_of(folder), Path(names[0]).name, names, owner, job, resumable, ours)


def claim_free(
    folder: Path,
    stems: Sequence[str],
    endings: Sequence[str],
    owner: str,
    *,
    job: str = "",
    resumable: bool = False,
    name: Callable[[str, str], str] = str.__add__,
) -> Claim:
    """Each ending after the first of `stems`, or else a numbered one, that is free or holds `owner`'s old results.

    `name` joins a stem and an ending.
    """
    stems = [_shortened(stem, _LONGEST_STEM) for stem in stems]
    with _writing_to(folder):
        ledger = _ledger_of(folder)
        for stem in itertools.chain(stems, (f"{stems[0]}-{number}" for number in itertools.count(2))):
            if ledger.stem_owner(stem) in (None, owner):
                with suppress(InTheWayError):
                    return Claim(ledger, stem, [name(stem, ending) for ending in endings], owner, job, resumable)
    raise AssertionError


def finished(folder: Path, endings: Sequence[str], owner: str, job: str) -> list[Path] | None:
    """The files for which `claim_free` would be `done`, if there are such. It holds nothing, and so costs less."""
    if not endings or not folder.is_dir():
        return None if endings else []
    with _writing_to(folder):
        ledger = _ledger_of(folder)
        if (stem := ledger.stem_of(owner)) is None or (folder / f".{stem}.partial").exists():
            return None
        names = [stem + ending for ending in endings]
        return [folder / name for name in names] if all(ledger.is_current(name, owner, job) for name in names) else None


@contextmanager
def replacing(path: Path, owner: str, *, ours: Callable[[Path], bool] | None = None) -> Iterator[Path]:
    """Where to write one file or folder, which becomes `path` if the block ends well. Do the work inside the block."""
    with claim(path.parent, [path.name], owner, ours=ours) as held:
        yield held.drafts[0]
        held.publish()


def check_writable(folder: Path) -> None:
    """For work that comes before its names are known. It makes nothing."""
    nearest = next(place for place in (folder, *folder.absolute().parents) if os.path.lexists(place))
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, but a folder is needed there for the results.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise _cannot_write(folder, OSError(errno.EACCES, os.strerror(errno.EACCES)))


def is_write_failure(error: OSError, folder: Path) -> bool:
    """Whether the place for results is to blame, and not something that was being read."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS):
        return True
    return ".partial" in str(error.filename) or str(error.filename) == str(folder / LEDGER_NAME)


def fingerprint(*parts: object) -> str:
    """A `job`, from settings whose `repr` is the same in every run. A path stands for its size and time of change."""
    facts = [_state_of(part) if isinstance(part, Path) else part for part in parts]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]


def identity_of(source: Path) -> str:
    """The `owner` of a source's results: the same however its folder was reached."""
    return str(source.parent.resolve() / source.name)


def stems_for(source: Path) -> list[str]:
    """The name that results take after a file, and the one for when that is taken: a, and a-png."""
    return [source.stem, f"{source.stem}-{source.suffix[1:]}"] if source.suffix else [source.name]


def _state_of(path: Path) -> tuple[int, ...]:
    """Through links. The second time catches a file replaced by one of the same size and date."""
    try:
        status = path.stat()
    except OSError:
        return ()
    if stat.S_ISDIR(status.st_mode):
        return stamp_of(path, content=False)[:2]
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _ledger_of(folder: Path) -> Ledger:
    """Kept between claims, so that a folder of many photos is not read again for each."""
    if not folder.is_dir():
        check_writable(folder)
        folder.mkdir(parents=True, exist_ok=True)
    ledger = _cached_ledger(folder, Path.cwd())
    ledger.refresh()
    return ledger


@lru_cache(maxsize=16)
def _cached_ledger(folder: Path, _working_folder: Path) -> Ledger:
    return Ledger(folder)


@contextmanager
def _writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _cannot_write(folder, error) from None


def _cannot_write(folder: Path, error: OSError) -> WriteError:
    full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    cause = "the disk is full. Make room" if full else f"{error.strerror or error}. Put that right"
    return WriteError(f"Cannot write to {folder}: {cause}, or choose another place.")


def _shortened(stem: str, most_bytes: int) -> str:
    while len(os.fsencode(stem)) > most_bytes:
        stem = stem[:-1]
    return stem
