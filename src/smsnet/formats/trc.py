"""TRC marker trajectories, as OpenSim and Pose2Sim read them: a file a person, at a constant rate."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from smsnet.core.errors import InputError
from smsnet.core.poses import KEYPOINT_THRESHOLD
from smsnet.core.skeleton import Skeleton
from smsnet.formats.growing import GrowingFile
from smsnet.formats.markers import marker_names, one_word, skeleton_of_markers, with_midpoints
from smsnet.formats.results import Result, Subject, poses_from_triples, reading

FOLDER_ENDING = "_trc"
_SAME_TIME = 0.001
"""Some containers round their timestamps to milliseconds."""
_FIELDS = "DataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits\tOrigDataRate\tOrigDataStartFrame\tOrigNumFrames"


class TrcWriter:
    """The path is the folder for the files."""

    def __init__(self, path: Path, subject: Subject) -> None:
        assert subject.fps
        self._folder, self._prefix = path, path.name.removesuffix(FOLDER_ENDING) + "_person"
        self._fps, self._skeleton = subject.fps, subject.skeleton
        self._files: dict[int, _PersonFile] = {}
        self._before: dict[int, np.ndarray] = {}
        self._time_before = 0.0
        self._next_tick: int | None = None
        path.mkdir(exist_ok=True)

    def write(self, result: Result) -> None:
        """Writes each tick of the constant clock up to this frame, between the frames on either side of it."""
        assert result.time is not None
        time, poses = result.time, result.poses
        sure_points = np.where((poses.scores >= KEYPOINT_THRESHOLD)[..., None], poses.keypoints, np.nan)
        now = dict(zip(poses.ids.tolist(), sure_points, strict=True))
        first = math.ceil((time - _SAME_TIME) * self._fps) if self._next_tick is None else self._next_tick
        self._next_tick = math.floor((time + _SAME_TIME) * self._fps) + 1
        for tick in range(first, self._next_tick):
            early = time - tick / self._fps
            for identity, points in now.items():
                if early <= _SAME_TIME:
                    self._file(identity, tick).add(tick, points)
                elif identity in self._before:
                    between = points + (self._before[identity] - points) * early / (time - self._time_before)
                    self._file(identity, tick).add(tick, between)
        self._before, self._time_before = now, time

    def _file(self, identity: int, tick: int) -> "_PersonFile":
        if identity not in self._files:
            path = self._folder / f"{self._prefix}{identity}.trc"
            self._files[identity] = _PersonFile(path, self._skeleton, self._fps, tick)
        return self._files[identity]


class _PersonFile:
    def __init__(self, path: Path, skeleton: Skeleton, fps: float, first_tick: int) -> None:
        self._path, self._skeleton, self._fps, self._first_tick, self._rows = path, skeleton, fps, first_tick, 0
        self._file = GrowingFile(path, self._head())

    def add(self, tick: int, points: np.ndarray) -> None:
        """A row, after empty ones for the ticks at which the person was hidden."""
        markers = np.full((tick + 1 - self._first_tick - self._rows, *points.shape), np.nan)
        markers[-1] = points
        self._file.append(_rows(with_midpoints(markers, self._skeleton), self._first_tick + self._rows, self._fps, 2))
        self._rows += len(markers)
        self._file.replace_head(self._head())

    def _head(self) -> bytes:
        return _head(self._path, self._skeleton, "px", self._fps, self._first_tick, self._rows)


def write_trc(path: Path, metres: np.ndarray, skeleton: Skeleton, fps: float, first_tick: int) -> None:
    """`metres` is (T, K, 2), at the times (first_tick + row) / fps."""
    head = _head(path, skeleton, "m", fps, first_tick, len(metres))
    path.write_bytes(head + _rows(with_midpoints(metres, skeleton), first_tick, fps, 4))


def _head(path: Path, skeleton: Skeleton, unit: str, fps: float, first_tick: int, rows: int) -> bytes:
    """Spaces after the file's name leave room for the count of rows to grow."""
    names, rate, room = marker_names(skeleton), f"{fps:.6f}", "  " * (10 - len(str(rows)))
    lines = [
        f"PathFileType\t4\t(X/Y/Z)\t{one_word(path.name)}{room}",
        _FIELDS,
        "\t".join(map(str, [rate, rate, rows, len(names), unit, rate, first_tick + 1, rows])),
        "Frame#\tTime" + "".join(f"\t{name}\t\t" for name in names),
        "\t" + "".join(f"\tX{number}\tY{number}\tZ{number}" for number in range(1, len(names) + 1)),
    ]
    return "\n".join([*lines, "", ""]).encode()


def _rows(markers: np.ndarray, first_tick: int, fps: float, digits: int) -> bytes:
    def row(tick: int, points: np.ndarray) -> str:
        # An empty cell would do for OpenSim, but shifts the columns for readers that split at any white space.
        cells = (
            "NaN\tNaN\tNaN" if math.isnan(x) else f"{x:.{digits}f}\t{y:.{digits}f}\t0.0" for x, y in points.tolist()
        )
        return "\t".join([str(tick + 1), f"{tick / fps:.6f}", *cells]) + "\n"

    return "".join(row(tick, points) for tick, points in enumerate(markers, first_tick)).encode()


def read_trc(paths: Iterable[Path], skeleton: Skeleton | None) -> Iterator[Result]:
    """The people of several files together. A joint's score is 1 where it has a place, and otherwise 0."""
    ticks: defaultdict[tuple[int, float], dict[int, np.ndarray]] = defaultdict(dict)
    for place, path in enumerate(paths, 1):
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        if len(lines) < 5 or not lines[0].startswith("PathFileType"):
            raise InputError("a TRC file starts with five header lines, the first of them PathFileType")
        markers = [name.strip() for name in _cells(lines[3])[2:] if name.strip()]
        skeleton = skeleton or skeleton_of_markers(markers)
        if len(markers) != len(skeleton) and markers != marker_names(skeleton):
            raise InputError(f"it has {len(markers)} markers, but the skeleton has {len(skeleton)} joints")
        named = re.search(r"_person([0-9]+)$", path.stem)
        for number, line in enumerate(lines[5:], 6):
            if line.strip():
                with reading(f"line {number}"):
                    # Other programs leave an unknown marker's cells empty.
                    cells = [cell.strip() or "nan" for cell in _cells(line)]
                    numbers = np.array(cells, float)
                    if len(numbers) < (count := 2 + 3 * len(markers)) or np.isfinite(numbers[count:]).any():
                        raise InputError(f"it has {len(numbers)} cells, but {len(markers)} markers take {count}")
                    if not np.isfinite(numbers[:2]).all():
                        raise InputError("a row starts with its frame's number and its time")
                    points = numbers[2:count].reshape(-1, 3)[: len(skeleton)]
                    points[:, 2] = np.isfinite(points[:, :2]).all(1)
                    ticks[int(numbers[0]) - 1, float(numbers[1])][int(named[1]) if named else place] = points
    for (tick, time), people in sorted(ticks.items()):
        assert skeleton is not None
        ids = sorted(identity for identity, points in people.items() if points[:, 2].any())
        yield Result(None, poses_from_triples([people[identity] for identity in ids], skeleton, ids=ids), tick, time)


def _cells(line: str) -> list[str]:
    return line.split("\t" if "\t" in line else None)
