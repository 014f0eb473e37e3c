"""DeepLabCut's CSV of results: a row a picture, and x, y and likelihood for each body part of each individual."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from smsnet.core.errors import InputError
from smsnet.core.skeleton import Skeleton
from smsnet.formats.arrays import ABSENT, to_arrays
from smsnet.formats.results import Result, Subject, poses_from_triples, reading, skeleton_named
from smsnet.formats.spreadsheets import cell_numbers, cell_text, sheet_rows, text_cell

SCORER = "scorer"
_COORDS = ("x", "y", "likelihood")


def write_deeplabcut(path: Path, subject: Subject, results: Iterable[Result]) -> None:
    """One animal has three header rows, and several have a fourth, `individuals`."""
    arrays = to_arrays(results if subject.most_people != 1 else map(_as_first, results))
    ids, names = arrays["ids"], [text_cell(name) for name in subject.skeleton.names]
    owners = [np.unique(column[column != ABSENT]) for column in ids.T]
    individuals = [f"id{each[0]}" if len(each) == 1 else f"shared{place}" for place, each in enumerate(owners, 1)]
    individuals += [f"unseen{place}" for place in range(len(owners) + 1, (subject.most_people or 1) + 1)]
    columns = [("smsnet", animal, name, coord) for animal in individuals for name in names for coord in _COORDS]
    header = dict(zip((SCORER, "individuals", "bodyparts", "coords"), zip(*columns, strict=True), strict=True))
    if len(individuals) == 1:
        del header["individuals"]
    labels = arrays["frames"] if subject.fps else map(text_cell, np.broadcast_to(arrays["sources"], len(ids)))
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        file.writelines(",".join([level, *cells]) + "\n" for level, cells in header.items())
        for label, keypoints, scores in zip(labels, arrays["keypoints"], arrays["scores"], strict=True):
            joints = np.tile([np.nan, np.nan, 0], (len(individuals), len(names), 1))
            joints[: len(scores)] = np.dstack([keypoints.astype(float).round(2), scores.astype(float).round(4)])
            file.write(f"{label}," + ",".join(map(str, joints.ravel().tolist())).replace("nan", "") + "\n")


def _as_first(result: Result) -> Result:
    """The one animal is the same animal, even if the tracker lost it and gave it a new id."""
    poses = result.poses[:1]
    poses.ids = np.ones(len(poses))
    return Result(result.source, poses, result.index, result.time)


def read_deeplabcut(path: Path, skeleton: Skeleton | None) -> Iterator[Result]:
    rows, header = sheet_rows(path, [SCORER]), {}
    for _, cells in rows:
        header[cells[0].strip().lower()] = [cell_text(cell).strip() for cell in cells[1:]]
        if "coords" in header or len(header) == 4:
            break
    if "likelihood" not in header.get("coords", []):
        raise InputError("it has no likelihood columns, so it holds DeepLabCut's labels and not results")
    animals = header.get("individuals", ["id1"] * len(header["coords"]))
    places = {key: place for place, key in enumerate(zip(animals, header["bodyparts"], header["coords"], strict=True))}
    # DeepLabCut keeps points that belong to no animal under "single".
    individuals = list(dict.fromkeys(animal for animal, _, coord in places if animal != "single" and coord in _COORDS))
    names = list(dict.fromkeys(name for animal, name, coord in places if animal in individuals and coord in _COORDS))
    skeleton = skeleton or skeleton_named(names)
    order = [places[animal, name, coord] + 1 for animal in individuals for name in skeleton.names for coord in _COORDS]
    ids = [int(animal[2:]) for animal in individuals if re.fullmatch("id[0-9]+", animal)]
    if not all(re.fullmatch("(id|unseen)[0-9]+", animal) for animal in individuals):
        ids = []
    ids += range(max(ids, default=0) + 1, max(ids, default=0) + 1 + len(individuals) - len(ids))
    for line, cells in rows:
        with reading(f"line {line}"):
            if len(cells) <= max(order):
                raise InputError(f"it has {len(cells)} cells, not {max(order) + 1}")
            own = [cells[place] for place in order]
            joints = np.reshape(cell_numbers(own, own[2::3]), (len(individuals), len(skeleton), 3))
            joints[..., 2] = np.where(np.isnan(joints).any(-1), 0, joints[..., 2].clip(0, 1))
            here = np.isfinite(joints[..., 0]).any(1)
            poses = poses_from_triples(joints[here], skeleton, ids=np.array(ids)[here])
        label = cells[0].strip()
        yield Result(None, poses, int(label)) if label.isdecimal() else Result(cell_text(cells[0]), poses)
