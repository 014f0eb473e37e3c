"""What to write, under which names, and a count of what was written."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from smsnet.core.errors import InputError
from smsnet.formats.catalog import FORMATS, Format
from smsnet.media.ledger import Ledger

_LONGEST_STEM = 180
"""In bytes. File systems allow 255, and endings and numbers need the rest."""


@dataclass
class Tally:
    """Kept up to date as the work goes, so that a run that stops early can still say what it left."""

    on_picture: Callable[[], None] = lambda: None
    pictures: int = 0
    people: int = 0
    files: list[Path] = field(default_factory=list)


class Outputs:
    """The folder for results. `formats` are keys of `FORMATS`; none means JSON for photos and JSON Lines for video."""

    def __init__(self, folder: Path, formats: Sequence[str] = (), *, draw: bool = True, angles: bool = False) -> None:
        if unknown := [name for name in formats if name not in FORMATS]:
            raise InputError(f"The format is {unknown[0]!r}, but it must be one of {', '.join(FORMATS)}.")
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file, but --out names the folder for the results.")
        self.folder, self.draw, self.angles = folder, draw, angles
        self._formats = formats
        self._ledger = lru_cache(maxsize=16)(Ledger)

    def formats(self, default: str) -> list[Format]:
        names = [*(self._formats or [default]), *(["csv"] if self.angles else [])]
        return [FORMATS[name] for name in dict.fromkeys(names)]

    @contextmanager
    def claim(self, source: str, subfolder: str, stems: Sequence[str], endings: Sequence[str]) -> Iterator[list[Path]]:
        """A path for each ending. None of them holds a user's file, or the results of another `source`."""
        folder = self.folder / subfolder
        with self._ledger(folder).claim(source, [_shortened(stem) for stem in stems], endings) as stem:
            yield [folder / (stem + ending) for ending in endings]


def stems_for(path: Path, note: str = "") -> list[str]:
    """The name that results take after a file, and the one for when that is taken: a, and a-png."""
    return [path.stem + note, f"{path.stem}-{path.suffix[1:]}{note}"] if path.suffix else [path.name + note]


def identity_of(path: Path) -> str:
    """The same for a file however its folder was reached."""
    return str(path.parent.resolve() / path.name)


def _shortened(stem: str) -> str:
    while len(os.fsencode(stem)) > _LONGEST_STEM:
        stem = stem[:-1]
    return stem
