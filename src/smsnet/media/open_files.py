"""A file that the caller has opened: an upload, a member of an archive, a `BytesIO`."""

import io
from typing import IO

from smsnet.core.errors import InputError


def file_name(file: object) -> str:
    return name if isinstance(name := getattr(file, "name", None), str) else "The open file"


def rewound(file: IO[bytes]) -> IO[bytes]:
    """The file at its start, so that one just written or already read gives the same result. It is never closed."""
    if isinstance(file, io.TextIOBase) or getattr(file, "closed", False):
        state = "closed" if file.closed else "open as text"
        raise InputError(f'{file_name(file)}: it is {state}. Give its path, or open it with mode "rb".')
    if hasattr(file, "seekable") and file.seekable():
        file.seek(0)
    return file
