"""CSV: a row a person a frame, with the joint angles. A picture with nobody has one row, with no id."""

import codecs
import csv
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from smsnet.core.angles import angle_names, joint_angles
from smsnet.core.errors import InputError
from smsnet.core.poses import Poses
from smsnet.core.skeleton import COCO, MPII, Skeleton
from smsnet.formats.growing import GrowingFile
from smsnet.formats.results import FORMAT_VERSION, Result, Subject, check_version, joint_triples, reading

_PICTURE = ("source", "frame", "time")
_PERSON = ("id", "confidence", "box_x1", "box_y1", "box_x2", "box_y2")
_JOINT = ("_x", "_y", "_score")
ANGLE = "_angle"
_FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")


class CsvWriter:
    def __init__(self, path: Path, subject: Subject) -> None:
        names = subject.skeleton.names
        columns = [*_PERSON, *_joint_columns(names), *(name + ANGLE for name in angle_names(subject.skeleton))]
        self._nobody = "," * (len(columns) - 1)
        # Excel takes a file for UTF-8 only if it starts with this mark, which plain ASCII can do without.
        mark = b"" if all(text.isascii() for text in (*subject.sources, *names)) else codecs.BOM_UTF8
        header = ",".join(map(_text_cell, [*_PICTURE, *columns, "version"]))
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
        source = _text_cell(str(result.source))
        rows = "".join(f"{source},{when},{person},{FORMAT_VERSION}\n" for person in people or [self._nobody])
        self._file.append(rows.encode(errors="backslashreplace"))


def table_rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row that is not blank, with its line number."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        # A spreadsheet may have saved it again with its own separator.
        separator = max(",;\t", key=file.read(100).count)
        file.seek(0)
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
        try:
            rows = (cells for cells in reader if "".join(cells).strip())
            header = [_cell_text(name).strip() for name in next(rows, [])]
            if missing := [name for name in (*_PICTURE, *_PERSON, "version") if name not in header]:
                raise InputError(f"the first row must name the columns, but it has no {missing[0]!r}")
            for cells in rows:
                if len(cells) != len(header):
                    raise InputError(f"line {reader.line_num} has {len(cells)} cells, not {len(header)}")
                yield reader.line_num, dict(zip(header, cells, strict=True))
        except csv.Error as error:
            raise InputError(f"line {reader.line_num}: {error}") from None


def read_csv(path: Path, skeleton: Skeleton | None) -> Iterator[Result]:
    # A table may have been sorted since, so the rows of one picture need not be together.
    pictures: defaultdict[tuple[str, int | None, float | None], list[np.ndarray]] = defaultdict(list)
    columns: list[str] = []
    for line, row in table_rows(path):
        with reading(f"line {line}"):
            check_version(row["version"])
            skeleton = skeleton or _skeleton_of(list(row))
            columns = columns or [*_PERSON, *_joint_columns(skeleton.names)]
            index, time = (int(float(row["frame"])), float(row["time"])) if row["frame"].strip() else (None, None)
            people = pictures[_cell_text(row["source"]), index, time]
            if row["id"].strip():
                people.append(np.array([float(row[column]) for column in columns]))
    for (source, index, time), people in pictures.items():
        assert skeleton is not None
        numbers = np.reshape(people, (len(people), len(columns)))
        joints = numbers[:, len(_PERSON) :].reshape(len(people), len(skeleton), 3)
        poses = Poses(joints[..., :2], joints[..., 2], numbers[:, 2:6], numbers[:, 1], skeleton, numbers[:, 0])
        yield Result(source, poses, index, time)


def _skeleton_of(header: list[str]) -> Skeleton:
    names = [name.removesuffix("_x") for name in header if name.endswith("_x")]
    known = [skeleton for skeleton in (COCO, MPII) if set(skeleton.names) == set(names)]
    return known[0] if known else Skeleton.from_names(names)


def _joint_columns(names: tuple[str, ...]) -> list[str]:
    return [name + part for name in names for part in _JOINT]


def _text_cell(text: str) -> str:
    """Text that a spreadsheet will not run as a formula, nor split."""
    text = "'" + text if _FORMULA.match(text) else text
    return text if re.fullmatch(r"[\w./]+", text) else '"' + text.replace('"', '""') + '"'


def _cell_text(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
