"""A picture of joint angles over time, drawn from a video's CSV in two passes, so that its length costs no memory."""

import io
import math
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from smsnet.core.skeleton import side_and_part
from smsnet.formats.growing import write_whole
from smsnet.formats.table import ANGLE, table_rows
from smsnet.media.drawing import INK, SIDE_COLOURS, SUBPIXEL_BITS, WHITE

MOST_PEOPLE = 4
_LEFT, _TOP, _BOTTOM, _GAP, _PANEL_HEIGHT = 130, 100, 50, 44, 162
_GRID, _FAINT = (226, 228, 232), (105, 108, 118)
_LINE_COLOURS = SIDE_COLOURS | {"": INK}
_LONGEST_STEP = 0.25
"""A person missing from some frames for more seconds than this leaves a gap in their lines."""


@dataclass(frozen=True)
class _Column:
    """One person's panels, one above another."""

    left: int
    width: int
    start: float
    end: float

    def x(self, time: float) -> float:
        return self.left + self.width * (time - self.start) / (self.end - self.start)


def plot_angles(table: Path, plot: Path) -> bool:
    """Writes a PNG of the people who were in view longest, unless no angle was measured."""
    angles, frames, spans = _survey(table)
    people = sorted((identity for identity, _ in frames.most_common(MOST_PEOPLE)), key=int)
    if not people:
        return False
    parts = list(dict.fromkeys(side_and_part(name.removesuffix(ANGLE))[1] for name in angles))
    width = max(1200 // len(people), 440)
    columns = {
        identity: _Column(_LEFT + place * (width + _GAP), width, start, max(end, start + 0.1))
        for place, identity in enumerate(people)
        for start, end in [spans[identity]]
    }
    canvas = np.array(_axes(parts, columns, len(frames)))
    _draw_lines(canvas, table, angles, parts, columns)
    content = io.BytesIO()
    Image.fromarray(canvas).save(content, "PNG")
    write_whole(plot, content.getvalue())
    return True


def _survey(table: Path) -> tuple[list[str], Counter[str], dict[str, tuple[float, float]]]:
    """The angles' columns, and for each person with any angle: in how many frames, from when to when."""
    angles: list[str] = []
    frames: Counter[str] = Counter()
    spans: dict[str, tuple[float, float]] = {}
    for _, row in table_rows(table):
        angles = angles or [name for name in row if name.endswith(ANGLE)]
        if any(row[name] for name in angles):
            identity, time = row["id"], float(row["time"])
            frames[identity] += 1
            spans[identity] = spans.get(identity, (time,))[0], time
    return angles, frames, spans


def _y(panel: int, degrees: float) -> float:
    return _TOP + panel * (_PANEL_HEIGHT + _GAP) + _PANEL_HEIGHT * (1 - degrees / 180)


def _axes(parts: list[str], columns: dict[str, _Column], people: int) -> Image.Image:
    right, bottom = max(column.left + column.width for column in columns.values()), _y(len(parts) - 1, 0)
    image = Image.new("RGB", (right + _GAP, round(bottom) + _BOTTOM + 16), WHITE)
    draw, small, large = ImageDraw.Draw(image), ImageFont.load_default(14), ImageFont.load_default(19)
    title = "Joint angles in the picture, in degrees. 180 is a straight limb; 0 is an upright trunk."
    if people > len(columns):
        title += f" The {len(columns)} of {people} people who were in view longest."
    draw.text((_LEFT, 30), title, INK, large, "lm")
    for side, x in (("left", right - 170), ("right", right - 75)):
        draw.line((x, 31, x + 28, 31), SIDE_COLOURS[side], 4)
        draw.text((x + 34, 30), side, INK, large, "lm")
    for panel, part in enumerate(parts):
        draw.text((_LEFT - 44, _y(panel, 90)), part, INK, large, "rm")
        for degrees in range(0, 181, 45):
            draw.text((_LEFT - 8, _y(panel, degrees)), str(degrees), _FAINT, small, "rm")
            for column in columns.values():
                draw.line((column.left, _y(panel, degrees), column.left + column.width, _y(panel, degrees)), _GRID)
        for column in columns.values():
            for time in _round_times(column):
                draw.line((column.x(time), _y(panel, 0), column.x(time), _y(panel, 180)), _GRID)
                draw.text((column.x(time), _y(panel, 0) + 6), f"{time:g}", _FAINT, small, "mt")
    for identity, column in columns.items():
        middle = column.left + column.width / 2
        draw.text((middle, _TOP - 14), f"person {identity}", INK, large, "ms")
        draw.text((middle, bottom + _BOTTOM), "seconds", _FAINT, large, "ms")
    return image


def _round_times(column: _Column) -> list[float]:
    least = (column.end - column.start) * 70 / column.width
    decade = 10 ** math.floor(math.log10(least))
    step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= least)
    return [step * tick for tick in range(math.ceil(column.start / step), math.floor(column.end / step) + 1)]


def _draw_lines(
    canvas: np.ndarray, table: Path, angles: list[str], parts: list[str], columns: dict[str, _Column]
) -> None:
    sides_and_parts = {name: side_and_part(name.removesuffix(ANGLE)) for name in angles}
    lines = [(name, parts.index(part), _LINE_COLOURS[side]) for name, (side, part) in sides_and_parts.items()]
    ends: dict[str, dict[str, tuple[int, int]]] = {}
    last_seen: dict[str, tuple[int, float]] = {}
    picture, picture_time = 0, None
    for _, row in table_rows(table):
        identity, time = row["id"], float(row["time"])
        picture, picture_time = picture + (time != picture_time), time
        if identity not in columns:
            continue
        picture_before, time_before = last_seen.get(identity, (picture, -math.inf))
        before = ends[identity] if picture - picture_before == 1 or time - time_before < _LONGEST_STEP else {}
        ends[identity], last_seen[identity] = {}, (picture, time)
        x = round(columns[identity].x(time) * (1 << SUBPIXEL_BITS))
        for name, panel, colour in lines:
            if row[name]:
                point = ends[identity][name] = x, round(_y(panel, float(row[name])) * (1 << SUBPIXEL_BITS))
                cv2.line(canvas, before.get(name, point), point, colour, 2, cv2.LINE_AA, SUBPIXEL_BITS)
