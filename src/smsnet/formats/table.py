"""CSV: a row a person a frame, with the joint angles. A picture with nobody has one row, with no id."""

import codecs
import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from smsnet.core.angles import joint_angles
from smsnet.core.errors import InputError
from smsnet.core.poses import Poses
from smsnet.core.skeleton import Skeleton
from smsnet.formats.growing import GrowingFile
from smsnet.formats.results import (
    FORMAT_VERSION,
    Result,
    Subject,
    check_version,
    joint_triples,
    reading,
    skeleton_named,
    unpacked,
)
from smsnet.formats.spreadsheets import cell_numbers, cell_text, sheet_rows, text_cell

ANGLE = "_angle"
_PICTURE = ("source", "frame", "time", "id")
_PERSON = ("confidence", "box_x1", "box_y1", "box_x2", "box_y2")


def number_columns(skeleton: Skeleton) -> list[str]:
    """The names of what `packed` gives."""
    return [*_PERSON, *(name + part for name in skeleton.names for part in ("_x", "_y", "_score"))]


def angle_columns(poses: Poses) -> dict[str, np.ndarray]:
    return {name + ANGLE: degrees for name, degrees in joint_angles(poses).items()}


class CsvWriter:
    def __init__(self, path: Path, subject: Subject) -> None:
        columns = [*number_columns(subject.skeleton), *angle_columns(Poses.empty(subject.skeleton))]
        self._nobody = "," * len(columns)
        # Excel takes a file for UTF-8 only if it starts with this mark, which plain ASCII can do without.
        mark = b"" if all(text.isascii() for text in (*subject.sources, *columns)) else codecs.BOM_UTF8
        header = ",".join(map(text_cell, [*_PICTURE, *columns, "version"]))
        self._file = GrowingFile(path, mark + header.encode() + b"\n")

    def write(self, result: Result) -> None:
        poses = result.poses
        when = "," if result.time is None else f"{result.index},{result.time:.6f}"
        numbers = np.column_stack(
            [
                poses.confidence.astype(float).round(4),
                poses.boxes.astype(float).round(2),
                joint_triples(poses).reshape(len(poses), 3 * len(poses.skeleton)),
                *(degrees.round(1) for degrees in joint_angles(poses).values()),
            ]
        )
        people = [
            ",".join(map(str, [identity, *row])).replace("nan", "")
            for identity, row in zip(poses.ids.tolist(), numbers.tolist(), strict=True)
        ]
        source = text_cell(str(result.source))
        rows = "".join(f"{source},{when},{person},{FORMAT_VERSION}\n" for person in people or [self._nobody])
        self._file.append(rows.encode(errors="backslashreplace"))


def table_rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row that is not blank, with its line number."""
    rows, required = sheet_rows(path, _PICTURE), (*_PICTURE, *_PERSON, "version")
    header = [cell_text(name).strip() for name in next(rows)[1]]
    if "source" not in header:  # Capitals have been put on the headings.
        header = [name.lower() for name in header]
    if missing := [name for name in required if name not in header]:
        raise InputError(f"the first row must name the columns, but it has no {missing[0]!r}")
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"two columns are called {repeated[0]!r}. Rename the copy")
    for line, cells in rows:
        if len(cells) < len(header) or "".join(cells[len(header) :]).strip():
            raise InputError(f"line {line} has {len(cells)} cells, not {len(header)}")
        if cells[header.index("version")].strip().lower() != "version":  # Files joined end to end repeat their header.
            yield line, dict(zip(header, cells, strict=False))


def read_csv(path: Path, skeleton: Skeleton | None) -> Iterator[Result]:
    # A table may have been sorted since, so the rows of one picture need not be together.
    pictures: defaultdict[tuple[str, int | None, float | None], list[np.ndarray]] = defaultdict(list)
    columns: list[str] = []
    for line, row in table_rows(path):
        with reading(f"line {line}"):
            skeleton = skeleton or skeleton_named([name[:-2] for name in row if name.endswith("_x")], any_order=True)
            columns = columns or ["version", "frame", "time", "id", *number_columns(skeleton)]
            cells = [row[column] for column in columns]
            # A row of nobody has only its time to show the decimal mark.
            version, frame, time, *person = cell_numbers(cells, [cells[4], *cells[11::3]] if cells[4] else cells[2:3])
            check_version(version)
            if math.isnan(frame) == math.isfinite(time) or frame % 1 > 0 or person[0] % 1 > 0:
                raise InputError("a frame needs its number and its time, and frames and ids are whole numbers")
            index, seconds = (None, None) if math.isnan(frame) else (int(frame), time)
            people = pictures[cell_text(row["source"]), index, seconds]
            if not math.isnan(person[0]):
                people.append(np.array(person))
            elif not np.isnan(person).all():
                raise InputError("a person's id is empty")
    for (source, index, seconds), people in pictures.items():
        assert skeleton is not None
        numbers = np.reshape(people, (len(people), len(columns) - 3))
        yield Result(source, unpacked(numbers[:, 1:], numbers[:, 0], skeleton), index, seconds)
