"""Data sets that add joints to COCO's 17 without naming them: COCO-WholeBody, Human-Art, Halpe and CMU's feet."""

import re
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from smsnet.core.skeleton import COCO, Skeleton
from smsnet.datasets.reading import RecordName, listed, numbers
from smsnet.datasets.records import VISIBLE

Record = dict[str, Any]
_SIDES = ("left", "right")
_FINGERS = ("thumb", "forefinger", "middle_finger", "ring_finger", "pinky_finger")
FEET = tuple(f"{side}_{part}" for side in _SIDES for part in ("big_toe", "small_toe", "heel"))
FACE = tuple(f"face_{number}" for number in range(68))
_HANDS = [(f"{side}_hand_root", *(f"{side}_{part}{n}" for part in _FINGERS for n in (1, 2, 3, 4))) for side in _SIDES]
_HALPE = ("head_top", "neck", "pelvis", *(FEET[index] for index in (0, 3, 1, 4, 2, 5)))
_PARTS = {"foot": FEET, "face": FACE, "lefthand": _HANDS[0], "righthand": _HANDS[1]}
"""COCO-WholeBody's, each in a field PART_kpts beside a flag PART_valid."""
_AFTER_COCO = [
    ("left_finger", "right_finger", "left_toe", "right_toe"),
    FEET,
    _HALPE,
    (*FEET, *FACE, *_HANDS[0], *_HANDS[1]),
    (*_HALPE, *FACE, *_HANDS[0], *_HANDS[1]),
]
_NAMES_BY_COUNT = {len(COCO) + len(more): (*COCO.names, *more) for more in _AFTER_COCO}
_GUESSED = (23, 26, 133, 136)
"""Counts that tell their data set by themselves. 21 is a hand's too."""
# Rows of the 68 face landmarks that a mirror reverses: jaw, brows, nostrils, upper and lower lids, and four of lips.
_FACE_ROWS = [range(17), range(17, 27), range(31, 36), (36, 37, 38, 39, 42, 43, 44, 45), (40, 41, 46, 47)]
_FACE_ROWS += [range(48, 55), range(55, 60), range(60, 65), range(65, 68)]
_FACE_MIRROR = {FACE[a]: FACE[b] for row in _FACE_ROWS for a, b in zip(row, reversed(row), strict=True)}
# COCO-WholeBody's OKS tolerances, in thousandths.
_FACE_SIGMAS = (
    "42 43 44 43 40 35 31 25 20 23 29 32 37 38 43 41 45 13 12 11 11 12 12 11 11 13 15 9 7 7 7 12 9 8 16 10 17 11 9 11 "
    "9 7 13 8 11 12 10 34 8 8 9 8 8 7 10 8 9 9 9 7 7 8 11 8 8 8 10 8 "
)
_HAND_SIGMAS = "29 22 35 37 47 26 25 24 35 18 24 22 26 17 21 21 32 20 19 22 31 "
_SIGMAS = {
    name: int(sigma) / 1000
    for name, sigma in zip(
        _AFTER_COCO[3], ("68 66 66 92 94 94 " + _FACE_SIGMAS + 2 * _HAND_SIGMAS).split(), strict=True
    )
}
_JOINT_FIELD = re.compile(r"(?!num_)\w*(kpts|keypoints)\w*")


def extended_skeleton(names: tuple[str, ...]) -> Skeleton:
    plain, place = Skeleton.from_names(names), {name: index for index, name in enumerate(names)}
    chains = [
        (f"{side}_ankle", f"{side}_{part}") for side in _SIDES for part in ("big_toe", "small_toe", "heel", "toe")
    ]
    chains += [(f"{side}_wrist", f"{side}_{part}") for side in _SIDES for part in ("finger", "hand_root")]
    fingers = [(hand[0], *hand[first : first + 4]) for hand in _HANDS for first in range(1, 21, 4)]
    chains += [bone for finger in fingers for bone in pairwise(finger)]
    return Skeleton.from_names(
        names,
        [*plain.edges, *((place[a], place[b]) for a, b in chains if a in place and b in place)],
        [place.get(_FACE_MIRROR.get(name, ""), other) for name, other in zip(names, plain.mirror, strict=True)],
        [_SIGMAS.get(name, sigma) for name, sigma in zip(names, plain.sigmas, strict=True)],
    )


def read_extended(
    path: Path, category: Record, annotations: list[Record], name: RecordName, notes: list[str]
) -> tuple[tuple[str, ...], np.ndarray, np.ndarray] | None:
    """Names, (N, K, 3) joints, and (N, K) whether nobody tried to label each; None for a plain COCO file."""
    fields = set[str]().union(*annotations)
    stated = category.get("keypoints")
    stated = tuple(str(joint).strip() for joint in stated) if isinstance(stated, list) else ()
    longest = max(filter(re.compile(r"keypoints_\d{1,4}").fullmatch, fields), key=lambda f: int(f[10:]), default="")
    parts = {part: names for part, names in _PARTS.items() if f"{part}_kpts" in fields}
    lengths = {len(values) for record in annotations if isinstance(values := record.get("keypoints"), list) and values}
    count = int(longest[10:]) if longest else lengths.pop() / 3 if len(lengths) == 1 else 0

    def column(field: str, joints: int) -> np.ndarray:
        return numbers([record.get(field) or [0] * 3 * joints for record in annotations], (joints, 3), field, name)

    result = None
    if parts and stated in ((), COCO.names, _NAMES_BY_COUNT[133]) and count in (0, len(COCO)):
        joints, unknown = [column("keypoints", len(COCO))], [np.zeros((len(annotations), len(COCO)), bool)]
        for part, names in parts.items():
            joints.append(column(f"{part}_kpts", len(names)))
            # Their third number is a reliability, which counts as a label if it is above 0.
            joints[-1][..., 2] = VISIBLE * (joints[-1][..., 2] > 0)
            invalid = [not record.get(f"{part}_valid", f"{part}_kpts" in record) for record in annotations]
            unknown.append(np.tile(np.array(invalid, bool)[:, None], len(names)))
        names = sum(parts.values(), COCO.names)
        result = names, np.hstack(joints), np.hstack(unknown)
        fields -= {f"{part}_kpts" for part in parts}
    elif longest and (count == len(stated) or (stated == COCO.names and count in _NAMES_BY_COUNT)):
        names = stated if count == len(stated) else _NAMES_BY_COUNT[int(count)]
        rows = [_padded(record.get(longest) or record.get("keypoints") or [], len(names)) for record in annotations]
        full = numbers(rows, (len(names), 3), longest, name)
        result = names, full, np.isinf(full).all(2)
        fields -= {longest}
    elif stated == COCO.names and (count in _GUESSED or (count == len(FEET) and "foot" in path.name.lower())):
        names = _NAMES_BY_COUNT.get(int(count), FEET)
        result = names, column("keypoints", len(names)), np.zeros((len(annotations), len(names)), bool)
        notes.append(f"{path} names 17 joints and holds {len(names)}: taken to end with {listed(names[-6:], 6)}.")
    if unread := sorted(field for field in fields - {"keypoints"} if _JOINT_FIELD.fullmatch(field)):
        notes.append(f"{path}: {listed(unread)} not read. To use such joints, name them and put them in keypoints.")
    return result


def _padded(values: Any, joints: int) -> Any:
    return values + [np.inf] * (3 * joints - len(values)) if isinstance(values, list) else values
