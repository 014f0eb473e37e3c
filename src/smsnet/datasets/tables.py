"""CSV files of labels, as their tools write them or as a spreadsheet saves them again."""

import csv
import math
from pathlib import Path

from smsnet.core.errors import InputError
from smsnet.datasets.reading import read_text, shortened

Row = tuple[int, list[str]]
"""A line's number, and its cells."""
_EMPTY = frozenset({"", "nan", "na", "n/a", "#n/a", "null", "none"})


def read_rows(path: Path, first_cells: frozenset[str]) -> list[Row]:
    """The rows that are not blank, from the first that has one of `first_cells` (in lower case); or none."""
    lines = read_text(path).splitlines(keepends=True)
    for start, line in enumerate(lines[:20]):
        for separator in ",;\t":
            try:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                if len(cells) > 1 and first_cells & {cell.strip().lower() for cell in cells}:
                    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
                    rows = [(start + reader.line_num, [cell.strip() for cell in row]) for row in reader]
                    return [row for row in rows if any(row[1])]
            except csv.Error as error:
                raise InputError(f"{path}: not a CSV file, or a damaged one ({error}).") from None
    return []


def cell_numbers(path: Path, row: Row, columns: list[int]) -> list[float]:
    """NaN for an empty cell. Pixels need no thousands separator, so a comma is a decimal one."""
    line, cells = row
    if len(cells) <= max(columns, default=-1):
        raise InputError(
            f"{path}, line {line}: {len(cells)} cells, but the header has at least {max(columns) + 1}. "
            "The file may be cut off: export it again."
        )
    values = []
    for column in columns:
        try:
            values.append(math.nan if cells[column].lower() in _EMPTY else float(cells[column].replace(",", ".")))
        except ValueError:
            raise InputError(
                f"{path}, line {line}: column {column + 1} is {shortened(cells[column])}, not a number or empty."
            ) from None
    return values
