"""Which sighting is which person."""

import math

import numpy as np

from smsnet.geometry import box_areas, box_iou, oks
from smsnet.tracking.anatomy import Anatomy
from smsnet.tracking.crops import box_centre, box_size
from smsnet.tracking.person import Person, Sighting

OTHER_LOOKS = 0.55
"""The difference in looks above which a sighting is someone else, unless flow has followed them there."""
_FASTEST = 1.5
"""Person sizes a second by which someone may stray from their course."""


def cheapest_pairs(costs: np.ndarray) -> list[tuple[int, int]]:
    """Rows paired with columns, the cheapest first. Infinite costs are never paired.

    The least total cost would rather make two doubtful pairs than one sure one, and that is how identities are swapped.
    """
    pairs: dict[int, int] = {}
    rows, columns = np.nonzero(np.isfinite(costs))
    order = np.argsort(costs[rows, columns], kind="stable")
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if row not in pairs and column not in pairs.values():
            pairs[row] = column
    return list(pairs.items())


def without_repeats(sightings: list[Sighting], anatomy: Anatomy) -> list[Sighting]:
    """One sighting a body: the crops of people who cross or embrace may both settle on the one in front."""
    if len(sightings) < 2:
        return sightings
    ranked = sorted(sightings, key=lambda each: -each.quality * (each.box_score or 1) - (each.cropped_for is not None))
    boxes, joints = np.array([each.box for each in ranked]), np.array([each.joints for each in ranked])
    weights, areas = np.array([each.scores for each in ranked]), box_areas(boxes)
    better, worse = np.nonzero(np.triu(box_iou(boxes, boxes) > 0.05, 1))
    area = (areas[better] + areas[worse]) / 2
    likeness = np.maximum(
        oks(joints[worse], joints[better], area, anatomy.sigmas, weights[worse]),
        oks(joints[worse], joints[better][:, anatomy.mirror], area, anatomy.sigmas, weights[worse]),
    )
    repeats: set[int] = set()
    for original, repeat in zip(better[likeness > 0.7].tolist(), worse[likeness > 0.7].tolist(), strict=True):
        if original not in repeats:
            repeats.add(repeat)
            if ranked[original].box_score is None:
                ranked[original].box_score = ranked[repeat].box_score
    return [each for rank, each in enumerate(ranked) if rank not in repeats]


def identify(people: list[Person], sightings: list[Sighting], time: float, anatomy: Anatomy) -> dict[Sighting, Person]:
    costs = np.full((len(people), len(sightings)), np.inf)
    centres = np.array([box_centre(each.box) for each in sightings]).reshape(-1, 2)
    for row, person in enumerate(people):
        off_course = np.hypot(*(centres - person.on_course(time)).T) / person.size
        moved = (
            np.hypot(*(centres - (box_centre(person.box) if person.visible else person.last_centre)).T) / person.size
        )
        reach = 0.5 if person.followed > 0.8 else 0.7 + _FASTEST * min(time - person.seen_at, 1.0)
        for column in np.flatnonzero(np.minimum(off_course, moved) < reach).tolist():
            costs[row, column] = _cost(person, sightings[column], moved[column], off_course[column], anatomy)
    return {sightings[column]: people[row] for row, column in cheapest_pairs(costs)}


def _cost(person: Person, sighting: Sighting, moved: float, off_course: float, anatomy: Anatomy) -> float:
    looks = person.looks.difference(sighting.looks)
    resized = abs(math.log(box_size(sighting.box) / person.size))
    if not person.visible:
        distance = min(off_course, moved + 0.2)
        # The further from where they should be, the more alike they must look.
        same = looks + 0.1 * distance + 0.15 * resized < OTHER_LOOKS
        return 0.7 + 2 * looks + 0.5 * distance + 0.5 * resized if same else math.inf
    weights = person.scores * sighting.scores
    overlap = float(oks(person.joints, sighting.joints, person.size**2, anatomy.sigmas, weights))
    if looks + 0.1 * moved + 0.15 * resized > OTHER_LOOKS + 0.4 * overlap * max(person.followed, 0.4):
        return math.inf
    return (1 - overlap) + 2 * looks + 0.5 * moved + min(off_course, 0.7) + 0.5 * resized
