"""The sheet of who is who, and the clip with its angles drawn at the joints."""

import io
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from smsnet.core.poses import Poses
from smsnet.measurement.angles import SIGNED
from smsnet.measurement.choice import centre, ranked
from smsnet.measurement.motion import Motion
from smsnet.media.drawing import INK, SIDE_COLOURS, WHITE, Colour, paint_poses
from smsnet.media.recording import Recording
from smsnet.media.video import Video

MOST_PEOPLE = 24
_CARD, _COLUMNS = (196, 324), 6
_CHOSEN: Colour = (20, 125, 70)
_FILLED: Colour = (165, 165, 172)
"""For an angle that rests on a filled gap."""
_CORNERS = {
    "shoulder_flexion": ("hip", "shoulder", "elbow"),
    "elbow_flexion": ("shoulder", "elbow", "wrist"),
    "hip_flexion": ("shoulder", "hip", "knee"),
    "knee_flexion": ("hip", "knee", "ankle"),
    "ankle_dorsiflexion": ("knee", "ankle", "big_toe"),
}
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_SHOWN_FOR = 0.3
"""Seconds for which a heel strike is named."""


def who_is_who(motion: Motion) -> list[tuple[int, bytes, str, str]]:
    """The measured and the most prominent people: id, portrait, when and where."""
    footage, people = motion.footage, []
    for id_ in sorted(list(dict.fromkeys([*motion.person, *ranked(footage)]))[:MOST_PEOPLE]):
        person = footage.people[id_]
        (first, last), (x, y) = footage.times[person.rows[[0, -1]]], centre(person)
        people.append((id_, person.portrait, f"{first:.1f} to {last:.1f} s", f"around x {x:.0f}, y {y:.0f}"))
    return people


def people_sheet(motion: Motion) -> Image.Image:
    people, (width, height) = who_is_who(motion), _CARD
    sheet = Image.new("RGB", (width * min(len(people), _COLUMNS), height * -(-len(people) // _COLUMNS)), WHITE)
    draw, large, small = ImageDraw.Draw(sheet), ImageFont.load_default(19), ImageFont.load_default(15)
    for place, (id_, portrait, when, where) in enumerate(people):
        x, y = width * (place % _COLUMNS) + 8, height * (place // _COLUMNS) + 8
        picture, chosen = Image.open(io.BytesIO(portrait)), id_ in motion.person
        if chosen:
            draw.rectangle((x - 4, y - 4, x + picture.width + 3, y + picture.height + 3), _CHOSEN)
        sheet.paste(picture, (x, y))
        title = f"Person {id_}{': measured' * chosen}"
        draw.text((x, y + picture.height + 7), title, _CHOSEN if chosen else INK, large)
        draw.text((x, y + picture.height + 32), f"{when}\n{where}", INK, small)
    return sheet


def write_video(
    motion: Motion, path: Path, *, own_clock: bool, threads: int = 1, progress: Callable[[int, int | None], None]
) -> None:
    """Reads the clip again. Without `own_clock` the motion's times are not the clip's, and slow motion stays slow."""
    rows = {number: row for row, number in enumerate(motion.frames.tolist())}
    start = max(float(motion.times[0]) - 1e-4, 0) if own_clock else None
    with (
        Video(motion.source, start=start, threads=threads) as video,
        closing(Recording(path, video.info, motion.source, threads)) as recording,
    ):
        for number, time, image in video:
            if number > motion.frames[-1]:
                break
            if number in rows:
                recording.add(drawn_frame(image, motion, rows[number]), time)
                progress(rows[number] + 1, len(rows))


def drawn_frame(image: np.ndarray, motion: Motion, row: int) -> np.ndarray:
    canvas, points = image.copy(), motion.keypoints[row]
    seen, letters = np.isfinite(points).all(1), max(max(image.shape[:2]) / 75, 9)
    if seen.any():
        box = np.r_[points[seen].min(0), points[seen].max(0)]
        paint_poses(canvas, Poses([np.nan_to_num(points)], [seen], [box], [1], motion.skeleton))
        _paint_angles(canvas, motion, row, box, letters)
    for line, text in enumerate(_captions(motion, row, bool(seen.any()))):
        _label(canvas, text, (letters, letters * (2 + 2.4 * line)), letters * 1.15, WHITE, 1)
    return canvas


def _paint_angles(canvas: np.ndarray, motion: Motion, row: int, box: np.ndarray, letters: float) -> None:
    """In a side view the two sides lie over each other, so each has its own column of labels beside the person."""
    corners = [(name, "", name, joints) for name, joints in motion.settings.angles.items()]
    corners += [
        (name, side, f"{side[0].upper()} {_CORNERS[kind][1]}", [f"{side}_{part}" for part in _CORNERS[kind]])
        for name, (side, kind) in SIGNED.items()
        if kind in _CORNERS and name in motion.angles
    ]
    labels: dict[int, list[tuple[complex, str, Colour]]] = {-1: [], 1: []}
    radius = max(float(np.hypot(*(box[2:] - box[:2]))) / 18, 4)
    for name, side, title, joints in corners:
        if np.isnan(degrees := motion.angles[name][row]):
            continue
        a, corner, b = (complex(*motion.keypoints[row, motion.skeleton.find(joint)]) for joint in joints)
        if np.isfinite([a, corner, b]).all():
            # From where the limb would be at 0 degrees.
            zero = a - corner if not side or "shoulder" in name else corner - a
            zero *= -1j * motion.facing[row] if side and "ankle" in name else 1
            turns = np.angle(zero) + np.linspace(0, np.angle((b - corner) * np.conj(zero)), 12)
            _line(canvas, [corner, *(corner + radius * np.exp(1j * turns))], SIDE_COLOURS[side], letters / 10)
        if np.isfinite(corner):
            colour = _FILLED if motion.filled_angle(name)[row] else SIDE_COLOURS[side]
            labels[-1 if side == "left" else 1].append((corner, f"{title} {round(degrees)}", colour))
    middle = np.nanmedian(motion.keypoints[row, :, 0])
    reach, room = max((box[2:] - box[:2]).max() * 0.33, (box[2] - box[0]) / 2), 11 * letters
    if (middle - reach < room) != (middle + reach > canvas.shape[1] - room) and canvas.shape[1] > 2 * (reach + room):
        free = 1 if middle - reach < room else -1  # At the picture's edge, both columns become one.
        labels = {free: labels[-1] + labels[1]}
    for way, column in labels.items():
        column.sort(key=lambda label: label[0].imag)
        spacing = 2 * letters * np.arange(len(column))
        heights = np.maximum.accumulate([label[0].imag for label in column] - spacing)
        heights = np.minimum(heights, canvas.shape[0] - letters - spacing.max(initial=0)) + spacing
        for (corner, text, colour), y in zip(column, heights, strict=True):
            _line(canvas, [corner, complex(middle + way * reach, y)], colour, 1)
            _label(canvas, text, (middle + way * reach, y), letters, colour, way, degrees=True)


def _captions(motion: Motion, row: int, in_view: bool) -> list[str]:
    time = motion.times[row]
    lines = [f"{time:.2f} s   person {motion.person[0]}{'' if in_view else ' not in view'}"]
    if in_view and np.isnan(motion.facing[row]) and motion.heights:
        lines.append("No side view: joint angles left out")
    if done := sum(each.turn <= time for each in motion.repetitions):
        lines.append(f"Repetition {done}")
    if jumps := [each for each in motion.jumps if each.take_off <= time]:
        lines.append(f"Jump {len(jumps)}: {100 * jumps[-1].height:.0f} cm")
    strides = motion.gait.strides if motion.gait else []
    return lines + [f"{each.side.title()} foot strike" for each in strides if 0 <= time - each.heel_strike < _SHOWN_FOR]


def _line(canvas: np.ndarray, places: list[complex], colour: Colour, width: float) -> None:
    points = np.rint(16 * np.column_stack([np.real(places), np.imag(places)])).astype(np.int32)
    cv2.polylines(canvas, [points], False, colour, max(round(width), 1), cv2.LINE_AA, 4)


def _label(
    canvas: np.ndarray,
    text: str,
    at: tuple[float, float],
    height: float,
    colour: Colour,
    way: int,
    degrees: bool = False,
) -> None:
    """On a dark plate that reaches from `at` to the right (`way` 1) or the left (-1)."""
    scale, stroke, pad = height / 22, max(round(height / 9), 1), round(height * 0.4)
    wide = cv2.getTextSize(text, _FONT, scale, stroke)[0][0]
    whole = wide + 2 * pad + round(height * 0.5) * degrees
    x = round(min(max(at[0] - whole * (way < 0), 0), canvas.shape[1] - whole))
    y = round(min(max(at[1], height), canvas.shape[0] - height) + height / 2)
    cv2.rectangle(canvas, (x, y - round(height) - pad), (x + whole, y + pad), INK, -1)
    cv2.putText(canvas, text, (x + pad, y), _FONT, scale, colour, stroke, cv2.LINE_AA)
    if degrees:  # OpenCV 4's fonts have no such sign.
        ring = complex(x + pad + wide + height * 0.3, y - height * 0.8)
        _line(canvas, list(ring + height * 0.17 * np.exp(1j * np.linspace(0, 2 * np.pi, 13))), colour, stroke / 2)
