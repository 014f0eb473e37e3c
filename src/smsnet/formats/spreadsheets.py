"""CSV files, as smsnet writes them or as a spreadsheet in any language saves them again."""

import csv
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from smsnet.core.errors import InputError

_FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")
_MOST_TITLE_LINES = 20
_EMPTY = frozenset({"", "na", "n/a", "#n/a", "null", "none"})
_GROUPED = {mark: re.compile(rf"[-+]?[1-9][0-9]{{0,2}}([{group}][0-9]{{3}})+([{mark}][0-9]*)?") for mark, group in (
    (".", ", '\xa0\u202f"), (",", ". '\xa0\u202f")
)}  # fmt: skip


def text_cell(text: str) -> str:
    """Text that a spreadsheet will not run as a formula, nor split."""
    text = "'" + text if _FORMULA.match(text) else text
    return text if re.fullmatch(r"[\w./]+", text) else '"' + text.replace('"', '""') + '"'


def cell_text(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def sheet_rows(path: Path, headings: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with its line number, from the first that has one of `headings` in any case."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        try:
            for start, line in enumerate(itertools.islice(file, _MOST_TITLE_LINES)):
                separator = max(",;\t", key=line.count)
                if {cell.strip(' "\r\n').lower() for cell in line.split(separator)}.intersection(headings):
                    reader = csv.reader(itertools.chain([line], file), delimiter=separator, skipinitialspace=True)
                    yield from ((start + reader.line_num, cells) for cells in reader if "".join(cells).strip())
                    return
        except csv.Error as error:
            raise InputError(f"line {start + reader.line_num}: {error}") from None
        except UnicodeDecodeError:
            raise InputError('it is not UTF-8 text. Save it again as "CSV UTF-8"') from None
    raise InputError(f"the first row must name the columns, but it has no {headings[0]!r}")


def cell_numbers(cells: Sequence[str], fractions: Sequence[str]) -> list[float]:
    """NaN for an empty cell. `fractions`, cells of the same row that cannot reach 1,000, show the decimal mark."""
    mark = "," if any("," in cell for cell in fractions) else "."
    if mark == ".":
        try:
            return [float(cell or "nan") for cell in cells]
        except ValueError:
            if not any("." in cell for cell in fractions) and any(re.search(r",(?![0-9]{3}\b)", c) for c in cells):
                mark = ","
    return [_number(cell.strip(), mark) for cell in cells]


def _number(cell: str, mark: str) -> float:
    if cell.lower() in _EMPTY:
        return math.nan
    plain = re.sub(f"[^0-9{mark}-]", "", cell) if _GROUPED[mark].fullmatch(cell) else cell
    try:
        return float(plain.replace(mark, "."))
    except ValueError:
        raise InputError(f"{cell!r} is not a number with its row's decimal mark, {mark!r}") from None
