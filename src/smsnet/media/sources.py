"""Finding the photos, clips, cameras and streams in what the user named."""

import glob
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from smsnet.core.errors import InputError
from smsnet.formats.ledger import LEDGER_NAME, Ledger
from smsnet.media.folders import files_under, natural_order
from smsnet.media.photos import PHOTO_SUFFIXES, opened_photo

CLIP_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".qt", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".m2ts", ".ts", ".wmv", ".flv"}
    | {".3gp", ".3g2", ".ogv", ".mxf", ".vob", ".asf", ".mjpeg", ".mjpg", ".h264", ".h265", ".hevc", ".y4m", ".dv"}
    | {".264", ".265", ".m2v", ".m2t", ".ivf"}
)
# Pictures that cannot be read. In a folder they are reported, where a text file is passed over.
_UNREADABLE_SUFFIXES = frozenset(
    {".cr2", ".cr3", ".nef", ".arw", ".dng", ".raf", ".orf", ".rw2", ".pef", ".srw", ".jxl", ".psd", ".exr"}
)
_KNOWN_SUFFIXES = PHOTO_SUFFIXES | CLIP_SUFFIXES | _UNREADABLE_SUFFIXES


@dataclass(frozen=True, slots=True)
class SourceFile:
    path: Path
    subfolder: str = ""
    """Where it lies below the folder that was named. Its results are laid out alike."""


@dataclass
class FoundSources:
    photos: list[SourceFile] = field(default_factory=list)
    clips: list[SourceFile] = field(default_factory=list)
    live: list[int | str] = field(default_factory=list)
    """Cameras' indices and streams' URLs."""
    problems: list[str] = field(default_factory=list)
    """A message for each name that gave nothing."""


def find_sources(names: Iterable[str | os.PathLike[str]]) -> FoundSources:
    """Each file once, in natural order within a folder. Folders are searched to any depth.

    Hidden files and smsnet's own results are passed over, unless such results are all that was named.
    """
    sources, paths = FoundSources(), list[Path]()
    for name in [os.fspath(name) for name in names]:
        if name and os.path.exists(name) and not re.fullmatch(r"/dev/video\d+", name):  # noqa: PTH110 (never raises)
            paths.append(Path(name))
        elif camera := re.fullmatch(r"(?:/dev/video)?([0-9]{1,2})", name):
            sources.live.append(int(camera[1]))
        elif re.match(r"[a-zA-Z][\w+.-]+://", name):
            sources.live.append(name)
        elif matches := sorted(glob.glob(name), key=natural_order):  # noqa: PTH207 (Windows shells leave * to us)
            paths.extend(map(Path, matches))
        else:
            sources.problems.append(f"{name}: no such file or folder.")

    seen: set[str] = set()
    for file in _files_in(paths, sources.problems):
        if (place := os.path.abspath(file.path)) not in seen:  # noqa: PTH100 (links count as their own files)
            seen.add(place)
            _sort_in(file, sources)
    return sources


def find_photos(names: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """The photos among files and folders, or an error if a name gives nothing."""
    sources = find_sources(names)
    if sources.problems:
        raise InputError("\n".join(sources.problems))
    if not sources.photos:
        raise InputError("No photos were given. Name photos, or folders that hold some.")
    return [photo.path for photo in sources.photos]


def _files_in(paths: list[Path], problems: list[str]) -> Iterator[SourceFile]:
    """Several folders, and files of the same name, are kept apart under their folders' names."""
    ledger = cache(Ledger)
    paths = [path for path in paths if not ledger(path.parent).wrote(path.name)] or paths
    folders = {path: list(_search(path, ledger, problems)) for path in paths if path.is_dir()}
    namesakes = Counter(path.name for path in set(paths))
    several = sum(path not in folders or bool(folders[path]) for path in set(paths)) > 1
    for path in paths:
        if path not in folders:
            yield SourceFile(path, path.parent.resolve().name if namesakes[path.name] > 1 else "")
        elif folders[path]:
            top = path.resolve().name if several else ""
            yield from (SourceFile(file.path, str(Path(top, file.subfolder))) for file in folders[path])
        # After one run, * also names the folder of results.
        elif len(paths) == 1 or not any(path.rglob(LEDGER_NAME)):
            problems.append(f"{path}: no photos or clips in this folder.")


def _search(folder: Path, ledger: Callable[[Path], Ledger], problems: list[str]) -> Iterator[SourceFile]:
    for name in files_under(
        folder,
        skip=lambda parent, name: ledger(parent).wrote(name),
        on_error=lambda parent, error: problems.append(f"{parent}: {error.strerror}."),
    ):
        if (path := folder / name).suffix.lower() in _KNOWN_SUFFIXES and not path.is_fifo():
            yield SourceFile(path, name.rpartition("/")[0])


def _sort_in(file: SourceFile, sources: FoundSources) -> None:
    suffix = file.path.suffix.lower()
    if suffix in _UNREADABLE_SUFFIXES:
        sources.problems.append(f"{file.path}: {suffix} pictures are not supported. Export it as JPEG, PNG or HEIC.")
    else:
        (sources.clips if _is_clip(file.path, suffix) else sources.photos).append(file)


def _is_clip(path: Path, suffix: str) -> bool:
    """The ending decides, except for a GIF or an unknown ending."""
    if suffix != ".gif" and (suffix in PHOTO_SUFFIXES or suffix in CLIP_SUFFIXES):
        return suffix in CLIP_SUFFIXES
    if path.is_fifo() or path.is_char_device():
        return True  # To look into a pipe would use up its start.
    try:
        with opened_photo(path) as image:
            return image.format == "GIF" and getattr(image, "is_animated", False)
    except InputError:
        return suffix != ".gif"
