"""The one way through a user's folders."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

_SYSTEM_FOLDERS = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"})


def files_under(
    folder: Path,
    depth: int | None = None,
    *,
    skip: Callable[[Path, str], bool] = lambda folder, name: False,
    on_error: Callable[[Path, OSError], None] = lambda folder, error: None,
) -> Iterator[str]:
    """Paths relative to `folder`, with forward slashes, in natural order. Hidden and system files are left out.

    Links are followed, except to a folder that holds them.

    Args:
        depth: the levels of subfolders to enter. By default, all.
        skip: given a folder and a name in it, whether to leave that file or subfolder out.
        on_error: told of each folder that cannot be listed. The search goes on without it.
    """

    def walk(here: Path, prefix: str, above: tuple[Path, ...]) -> Iterator[str]:
        try:
            real = Path(os.path.realpath(here))
            if any(place.is_relative_to(real) for place in above):
                return
            with os.scandir(here) as listing:
                entries = [each for each in listing if each.name[0] != "." and each.name not in _SYSTEM_FOLDERS]
            entries = [each for each in entries if not skip(here, each.name)]
        except OSError as error:
            on_error(here, error)
            return
        for entry in sorted(entries, key=lambda entry: natural_order(entry.name)):
            # Only a link needs a second look, and isdir never raises on a broken one.
            if not (os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()):  # noqa: PTH112
                yield prefix + entry.name
            elif depth is None or len(above) < depth:
                yield from walk(here / entry.name, f"{prefix}{entry.name}/", (*above, real))

    return walk(folder, "", ())


def natural_order(name: str) -> list[str]:
    """A sorting key that puts frame2 before frame10."""
    return [re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name.casefold()), name]
