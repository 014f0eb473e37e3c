"""A picture of joint angles over time, from a video's CSV."""

from array import array
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from smsnet.core.skeleton import side_and_part
from smsnet.formats.table import ANGLE, table_rows

MOST_PEOPLE = 4
LINE_COLOURS = {"left": "#e07b00", "right": "#0a7fd0", "": "#30333b"}
"""The drawings' orange and blue, darkened for white paper."""
_LONGEST_STEP = 0.25
"""A person missing from some frames for more seconds than this leaves a gap in their lines."""


def plot_angles(table: Path, plot: Path) -> bool:
    """Writes a PNG of the people who were in view longest, unless no angle was measured."""
    from matplotlib.figure import Figure  # Runs without a plot do not wait for it.

    names, people = _angles_in(table)
    counts = Counter({id_: int(np.isfinite(rows[:, 2:]).any(1).sum()) for id_, rows in people.items()})
    shown = sorted(id_ for id_, count in counts.most_common(MOST_PEOPLE) if count)
    if not shown:
        return False
    sides_and_parts = [side_and_part(name.removesuffix(ANGLE)) for name in names]
    parts = list(dict.fromkeys(part for _, part in sides_and_parts))
    figure = Figure((max(12, 4.4 * len(shown)), 1.9 * len(parts) + 1), layout="constrained")
    grid = figure.subplots(len(parts), len(shown), sharex="col", sharey=True, squeeze=False)
    lines = {}
    for id_, column in zip(shown, grid.T, strict=True):
        steps = np.diff(people[id_][:, :2], axis=0)
        rows = np.insert(people[id_], np.flatnonzero((steps[:, 0] > 1) & (steps[:, 1] > _LONGEST_STEP)) + 1, np.nan, 0)
        for (side, part), degrees in zip(sides_and_parts, rows[:, 2:].T, strict=True):
            (lines[side],) = column[parts.index(part)].plot(rows[:, 1], degrees, color=LINE_COLOURS[side], label=side)
        column[0].set_title(f"person {id_}")
        column[-1].set_xlabel("seconds")
    for part, row in zip(parts, grid, strict=True):
        row[0].set(ylabel=part, ylim=(-3, 183), yticks=range(0, 181, 45))
        for axes in row:
            axes.grid(color="0.9")
    among = f" The {len(shown)} of {len(+counts)} people who were in view longest." if len(+counts) > len(shown) else ""
    figure.suptitle(f"Joint angles in the picture, in degrees. 180 is a straight limb; 0 is an upright trunk.{among}")
    figure.legend(handles=[line for side, line in lines.items() if side], loc="outside lower right", ncols=2)
    figure.savefig(plot, format="png", dpi=100)
    return True


def _angles_in(table: Path) -> tuple[list[str], dict[int, np.ndarray]]:
    """The angles' names, and for each person rows of the picture's place in the table, its time and the angles."""
    names: list[str] = []
    numbers: defaultdict[int, array[float]] = defaultdict(lambda: array("f"))
    picture, time = 0, None
    for _, row in table_rows(table):
        names = names or [name for name in row if name.endswith(ANGLE)]
        picture, time = picture + (row["time"] != time), row["time"]
        if row["id"]:
            numbers[int(row["id"])].extend([picture, *(float(row[name] or "nan") for name in ("time", *names))])
    return names, {id_: np.reshape(each, (-1, 2 + len(names))) for id_, each in numbers.items()}
