"""What the readers share: loading files, numbers checked in bulk, and wording."""

import gc
import json
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from smsnet.core.errors import InputError
from smsnet.formats.results import reading
from smsnet.formats.spreadsheets import cell_numbers, sheet_rows

Row = tuple[int, list[str]]
"""A table's line number, and its cells."""
RecordName = Callable[[int], str]
"""What messages call the record at an index, such as "train.json, annotation 812"."""


class AbsentSplitError(InputError):
    """A split that the labels name, but whose files are not there. Another may do in its place."""

    def __init__(self, finding: str, cure: str = "") -> None:
        super().__init__(f"{finding}. {cure}".strip())
        self.finding = finding


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes(), object_hook=_without_outline)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON ({error}). Export the file again.") from None


def read_text(path: Path) -> str:
    """UTF-8, or the UTF-16 that Windows marks as such. A name in another code page still reads the same each time."""
    data = path.read_bytes()
    return data.decode("utf-16" if data[:2] in (BOM_UTF16_LE, BOM_UTF16_BE) else "utf-8-sig", "replace")


def read_yaml(path: Path, as_text: bool = False) -> dict[str, Any]:
    """The top level, with keys in lower case; empty if it is no mapping. `as_text` leaves every value a string."""
    import yaml

    try:
        settings = yaml.load(read_text(path), yaml.BaseLoader if as_text else yaml.SafeLoader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else path
        raise InputError(f"{place}: not valid YAML ({getattr(error, 'problem', error)}).") from None
    return {str(key).strip().lower(): value for key, value in settings.items()} if isinstance(settings, dict) else {}


def table_rows(path: Path, headings: Sequence[str]) -> list[Row]:
    """A CSV file's rows, from the first that has one of `headings`."""
    with reading(path):
        return [(line, [cell.strip() for cell in cells]) for line, cells in sheet_rows(path, headings)]


def table_numbers(path: Path, row: Row, columns: Sequence[int]) -> list[float]:
    """NaN for an empty cell. In a row with no decimal point, a comma is one."""
    line, cells = row
    try:
        wanted = [cells[column] for column in columns]
        return cell_numbers(wanted, () if "." in "".join(wanted) else wanted)
    except IndexError:
        raise InputError(f"{path}, line {line}: only {len(cells)} cells. The file may be cut off.") from None
    except InputError as error:
        raise InputError(f"{path}, line {line}: {error}.") from None


def _without_outline(record: dict[str, Any]) -> dict[str, Any]:
    """Outlines are never used, and would take most of the memory that COCO's files need."""
    record.pop("segmentation", None)
    return record


@contextmanager
def collector_paused() -> Iterator[None]:
    """Reading makes millions of objects and no cycles. Python's searches for cycles would add half to its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def read_mat(path: Path) -> dict[str, np.ndarray]:
    from scipy.io import loadmat

    with path.open("rb") as file:
        try:
            return loadmat(file)
        except Exception as error:  # SciPy has no one error for a damaged file.
            raise InputError(f"{path}: not a MATLAB file of version 7 or older, or a damaged one ({error}).") from None


def records_in(value: Any, what: str) -> list[dict[str, Any]]:
    """`value`, checked to be a list of JSON objects."""
    if not isinstance(value, list) or not all(isinstance(record, dict) for record in value):
        raise InputError(f"{what} must be a list of objects, but is {shortened(value)}.")
    return value


def numbers(values: Sequence[Any], shape: tuple[int, ...], field: str, name: RecordName) -> np.ndarray:
    """One field of all the records as an (N, *shape) array, in which null is NaN. A fault names its record."""

    def converted(part: Sequence[Any]) -> np.ndarray | None:
        try:
            return np.array(part, np.float64).reshape(len(part), *shape)
        except (TypeError, ValueError, OverflowError):
            return None

    if (array := converted(values)) is not None:
        return array
    rows = []
    for index, value in enumerate(values):
        if (row := converted([value])) is None:
            expected = f"{np.prod(shape)} numbers" if shape else "a number"
            raise InputError(f"{name(index)}: {field} is {shortened(value)}, but must be {expected}.")
        rows.append(row)
    return np.concatenate(rows)


def refuse(faulty: ArrayLike, name: RecordName, fault: Callable[[int], str]) -> None:
    """Stop at the first record that the mask picks, and say how many more are like it."""
    if len(found := np.flatnonzero(faulty)):
        others = f" ({counted(len(found) - 1, 'more record')} like this.)" if len(found) > 1 else ""
        raise InputError(f"{name(int(found[0]))}: {fault(int(found[0]))}{others}")


def identifier(value: Any) -> int | str:
    """An id under which 7, 7.0 and "7" are equal."""
    if type(value) is int:
        return value
    text = str(value).strip()
    digits = text.removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) < 30 else text


def counted(count: int, thing: str, things: str = "") -> str:
    return f"{count:,} {thing if count == 1 else things or thing + 's'}"


def listed(names: Sequence[object], most: int = 3) -> str:
    return ", ".join(map(str, names[:most])) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def shortened(value: Any) -> str:
    text = "missing" if value is None else repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
