"""A small file that one process holds at a time. The hold ends with the process, however that ends.

Importing filelock would add 40 ms to every command, and these files must also hold text and leave no trace.
"""

import errno
import os
import sys
from contextlib import suppress
from io import FileIO
from pathlib import Path

_BUSY = (errno.EACCES, errno.EAGAIN)


def try_lock(path: Path) -> FileIO | None:
    """The file, made if need be and open to read and append, or None if it is held or has just been removed."""
    try:
        file = FileIO(path, "a+")
    except FileNotFoundError:
        return None
    with suppress(FileNotFoundError):
        # Its last holder may have removed it between our opening and locking it.
        if _lock(file) and os.path.samestat(os.fstat(file.fileno()), path.stat()):
            file.seek(0)
            return file
    file.close()
    return None


def remove_locked(file: FileIO, path: Path) -> None:
    if sys.platform == "win32":  # It removes no open file, and so none that another run has opened since.
        file.close()
    with file if not file.closed else suppress(PermissionError):
        path.unlink(missing_ok=True)


def _lock(file: FileIO) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            file.seek(1 << 30)  # Windows also bars reading of what is locked, so lock a byte past the end.
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        # Some network file systems have no locks, and must still be usable.
        return error.errno not in _BUSY
    return True
