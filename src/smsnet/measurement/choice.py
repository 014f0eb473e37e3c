"""Whom to measure."""

from collections.abc import Sequence

import numpy as np

from smsnet.core.errors import InputError
from smsnet.core.geometry import box_areas, box_iou
from smsnet.measurement.footage import Footage, Person

PLACES = ("left", "middle", "right")
_RIVAL = 0.2
"""Of the first person's prominence. Anyone with less is a bystander."""
_SOON = 1.0
"""Seconds within which a new id, where another ended, may be the same person."""
_MOST_LISTED = 8


def ranked(footage: Footage) -> dict[int, float]:
    """Each id's prominence, the greatest first: its box's area times its mean score, summed over the frames."""
    sums = {id_: float(box_areas(each.boxes) @ each.scores.mean(1)) for id_, each in footage.people.items()}
    return dict(sorted(sums.items(), key=lambda item: -item[1]))


def choose(footage: Footage, person: int | str | Sequence[int] | None, at: Sequence[float] | None) -> list[int]:
    ranks = ranked(footage)
    if not ranks:
        raise InputError("nobody was found in it. The person should be at least 100 pixels tall, and well lit.")
    if at is not None:
        x, y = at
        boxes = {id_: footage.people[id_].boxes.T for id_ in ranks}
        there = {id_: ((x1 <= x) & (x <= x2) & (y1 <= y) & (y <= y2)).sum() for id_, (x1, y1, x2, y2) in boxes.items()}
        if not any(there.values()):
            raise InputError(f"nobody is ever at {x:g}, {y:g}. {_listing(footage)}")
        return [max(there, key=there.__getitem__)]
    if person is None:
        return [next(iter(ranks))]
    if isinstance(person, str):
        goal = footage.size[1] * PLACES.index(person) / 2
        return [min(rivals(footage), key=lambda id_: abs(centre(footage.people[id_])[0] - goal))]
    ids = list(dict.fromkeys(np.atleast_1d(person).tolist()))
    if missing := [id_ for id_ in ids if id_ not in ranks]:
        raise InputError(f"there is no person {missing[0]}. {_listing(footage)}")
    return ids


def joined(footage: Footage, ids: Sequence[int]) -> Person:
    """Several ids as one person."""
    parts = [footage.people[id_] for id_ in ids]
    every = np.concatenate([part.rows for part in parts])
    rows, first = np.unique(every, return_index=True)
    if len(every) - len(rows) > 0.2 * min(len(part.rows) for part in parts):
        raise InputError(f"the ids {', '.join(map(str, ids))} are in view together, so they are not one person.")
    arrays = (np.concatenate([getattr(part, name) for part in parts]) for name in ("keypoints", "scores", "boxes"))
    keypoints, scores, boxes = (each[first] for each in arrays)
    return Person(rows, keypoints, scores, boxes, parts[0].portrait)


def rivals(footage: Footage) -> list[int]:
    ranks = ranked(footage)
    least = _RIVAL * max(ranks.values())
    return [id_ for id_, prominence in ranks.items() if prominence >= least]


def sequels(footage: Footage, person: Person) -> list[int]:
    """Ids that begin where and when this person ends, or end where and when they begin, and last a second."""

    def follows(first: Person, second: Person) -> bool:
        wait = footage.times[second.rows[0]] - footage.times[first.rows[-1]]
        return bool(0 < wait < _SOON and box_iou(first.boxes[-1:], second.boxes[:1])[0, 0] > 0.1)

    return [
        id_
        for id_, other in footage.people.items()
        if np.ptp(footage.times[other.rows]) >= _SOON and (follows(person, other) or follows(other, person))
    ]


def centre(person: Person) -> np.ndarray:
    return np.asarray(np.median(person.boxes[:, :2] + person.boxes[:, 2:], axis=0) / 2)


def _listing(footage: Footage) -> str:
    def line(id_: int) -> str:
        times, (x, y) = footage.times[footage.people[id_].rows], centre(footage.people[id_])
        return f"{id_} ({times[0]:.1f} to {times[-1]:.1f} s, around {x:.0f}, {y:.0f})"

    ids = list(ranked(footage))
    more = f", and {len(ids) - _MOST_LISTED} more" if len(ids) > _MOST_LISTED else ""
    return f"The clip has {', '.join(map(line, ids[:_MOST_LISTED]))}{more}."
