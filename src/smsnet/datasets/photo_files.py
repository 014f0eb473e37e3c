"""Finding the photos that labels name, however the names were written and wherever the set was moved."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from urllib.parse import unquote

from smsnet.core.errors import InputError
from smsnet.media.folders import files_under
from smsnet.media.photos import PHOTO_SUFFIXES

_UPLOAD_PREFIX = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}-|[0-9a-f]{32}-|[0-9a-f]{8}(-|__)")


def is_photo(name: str) -> bool:
    return name[name.rfind(".") :].lower() in PHOTO_SUFFIXES


def plain(name: str) -> str:
    """A path's spelling without what differs between systems: slashes, letter case and composed accents."""
    return unicodedata.normalize("NFC", name.strip().replace("\\", "/")).casefold()


def child(folder: Path, name: str) -> Path:
    """`folder / name`, in the letter case that it has on disk."""
    for part in name.strip().replace("\\", "/").split("/"):
        if not os.path.lexists(folder / part):
            with suppress(OSError, ValueError):
                part = _spellings(folder.absolute(), folder.stat().st_mtime_ns).get(plain(part), part)
        folder /= part
    return folder


@lru_cache(maxsize=32)
def _spellings(folder: Path, changed_at: int) -> dict[str, str]:
    """Kept until the folder changes, or thousands of missing files would each list it again."""
    return {plain(entry.name): entry.name for entry in folder.iterdir()}


@dataclass(frozen=True)
class PhotoSearch:
    """Where a label file's photos may be, the likeliest folder first.

    Attributes:
        is_given: whether the user named the folder.
        required: if not, a photo that is not found keeps its labels: scoring a results file needs no photos.
    """

    source: Path
    folders: tuple[Path, ...]
    is_given: bool
    required: bool

    def find(self, names: Sequence[str]) -> list[Path | None]:
        """Each name's file, or None. All come from one folder: another split may use the same names for others."""
        places = [_Folder(folder) for folder in dict.fromkeys(self.folders) if folder.is_dir()]
        best: list[Path | None] = [None] * len(names)
        for place in sorted(places, key=lambda place: not any(map(place.exactly, names[:: len(names) // 100 + 1]))):
            found = _completed(list(map(place.exactly, names)), names, place, self.source)
            best = max(best, found, key=lambda paths: sum(map(bool, paths)))
            if sum(map(bool, best)) * 2 > len(names):
                break
        return best


def _completed(found: list[Path | None], names: Sequence[str], place: "_Folder", source: Path) -> list[Path | None]:
    """`found` with its gaps filled by loose matches. No file stands in for two different names."""
    if all(found):
        return found
    taken = set(found)
    claims: dict[Path, set[str]] = defaultdict(set)
    loose = {name: place.loosely(name, source) for name, path in zip(names, found, strict=True) if path is None}
    for name, path in loose.items():
        if path is not None and path not in taken:
            claims[path].add(plain(name))
    usable = {name: path for name, path in loose.items() if path is not None and len(claims[path]) == 1}
    return [path or usable.get(name) for name, path in zip(names, found, strict=True)]


class _Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def exactly(self, name: str) -> Path | None:
        name = name.replace("\\", "/")
        return self.path / name if os.path.isfile(os.path.join(self.path, name)) else None  # noqa: PTH113, PTH118

    def loosely(self, name: str, source: Path) -> Path | None:
        """The photo whose path ends most like `name`, which may be an address or a path on another machine."""
        for spelling in (name, unquote(name.split("?d=")[-1].split("?")[0])):
            parts = plain(spelling).split("/")
            if not (candidates := self._by_file_name.get(parts[-1]) or self._before_upload(parts[-1])):
                continue
            shared = {path: _shared_ending(parts, plain(path).split("/")) for path in candidates}
            best = [path for path in candidates if shared[path] == max(shared.values())]
            if len(best) > 1:
                raise InputError(
                    f"{source}: the photo {name!r} could be {self.path / best[0]} or {self.path / best[1]}. "
                    "Name its folder with --images."
                )
            # "left/1.jpg" is not "right/1.jpg" when the folder "left" is here too.
            elsewhere = shared[best[0]] == 1 and len(parts) > 1 and parts[-2] in self._folder_names
            return None if elsewhere else self.path / best[0]
        return None

    def _before_upload(self, file_name: str) -> list[str]:
        """Label Studio renames "my dog (1).jpg" to "1a2b3c4d-my_dog_1.jpg"; its export may put another id in front."""
        while prefix := _UPLOAD_PREFIX.match(file_name):
            file_name = file_name[prefix.end() :]
            if found := self._by_file_name.get(file_name) or self._by_uploaded_name.get(file_name):
                return found
        return []

    @cached_property
    def _by_uploaded_name(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = defaultdict(list)
        for file_name, paths in self._by_file_name.items():
            index[re.sub(r"[^-\w.]", "", file_name.replace(" ", "_"))] += paths
        return index

    @cached_property
    def _by_file_name(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for path in filter(is_photo, files_under(self.path, depth=4)):
            index[plain(path).rpartition("/")[2]].append(path)
        return index

    @cached_property
    def _folder_names(self) -> set[str]:
        return {part for paths in self._by_file_name.values() for path in paths for part in plain(path).split("/")[:-1]}


def _shared_ending(first: list[str], second: list[str]) -> int:
    pairs = zip(reversed(first), reversed(second), strict=False)
    return next((count for count, (a, b) in enumerate(pairs) if a != b), min(len(first), len(second)))
