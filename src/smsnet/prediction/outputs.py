"""What to write, the files that it goes into, and a count of what was written."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from smsnet.core.errors import InputError
from smsnet.formats.catalog import FORMATS, ResultFormat
from smsnet.formats.claims import check_writable
from smsnet.formats.drafts import remove
from smsnet.formats.results import Result, Subject
from smsnet.prediction.progress import ResultLog


@dataclass
class Tally:
    """Kept up to date as the work goes, so that a run that stops early can still say what it left."""

    on_picture: Callable[[], None] = lambda: None
    pictures: int = 0
    people: int = 0
    skipped: int = 0
    """Sources whose results were there already."""
    files: list[Path] = field(default_factory=list)
    partial: Path | None = None
    """The folder of results that are not finished."""


class Outputs:
    """The folder for results. `formats` are keys of `FORMATS`; none means JSON for photos and JSON Lines for video."""

    def __init__(self, folder: Path, formats: Sequence[str] = (), *, draw: bool = True, angles: bool = False) -> None:
        if unknown := [name for name in formats if name not in FORMATS]:
            raise InputError(f"The format is {unknown[0]!r}, but it must be one of {', '.join(FORMATS)}.")
        check_writable(folder)
        self.folder, self.draw, self.angles = folder, draw, angles
        self._formats = formats

    def formats(self, default: str) -> list[ResultFormat]:
        names = [*(self._formats or [default]), *(["csv"] if self.angles else [])]
        return [FORMATS[name] for name in dict.fromkeys(names)]


class ResultFiles:
    """One subject's results in several formats. Those that are written at the end come from the `log`."""

    def __init__(self, paths: Mapping[ResultFormat, Path], subject: Subject, log: ResultLog | None = None) -> None:
        self._paths, self._subject, self._log = paths, subject, log
        for path in paths.values():
            remove(path)
        self._writers = [each.writer(path, subject) for each, path in paths.items() if each.writer]

    def write(self, result: Result, *, logged: bool = False) -> None:
        for writer in self._writers:
            writer.write(result)
        if self._log is not None and not logged:
            self._log.append(result)

    def close(self) -> None:
        for each, path in self._paths.items():
            if each.at_end:
                assert self._log is not None
                each.at_end(path, self._subject, self._log)
