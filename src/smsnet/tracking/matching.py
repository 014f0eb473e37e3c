"""Which sighting is which person."""

import math

import numpy as np

from smsnet.core.geometry import box_areas, box_centre, box_iou, oks, shared_areas
from smsnet.tracking.anatomy import Anatomy
from smsnet.tracking.crops import box_size
from smsnet.tracking.person import Person, Sighting

_FASTEST = 2.0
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
    ranked = sorted(sightings, key=lambda each: -each.scores.sum() * (1 + (each.box_score or 0)))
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


def mark_covered(sightings: list[Sighting]) -> None:
    if len(sightings) > 1:
        boxes = np.array([each.box for each in sightings])
        shared, areas = shared_areas(boxes, boxes), box_areas(boxes)
        np.fill_diagonal(shared, 0)
        for sighting, covered in zip(sightings, (shared.max(1) / (areas + 1e-9)).tolist(), strict=True):
            sighting.covered = covered


def strangeness(person: Person, sighting: Sighting, distance: float = 0.0) -> float:
    """How unlike the person the sighting looks, where 1 is as unlike as they could be.

    More is allowed to someone whose looks change anyway, as in flickering light, and to a sighting that is unclear.
    So it is to one that is partly behind somebody, unless at a `distance`, in person sizes, from where it should be.
    """
    allowed = min(0.38 + 1.2 * person.restlessness, 0.8) + 0.7 * max(0.7 - sighting.quality, 0)
    allowed += 0.7 * math.sqrt(sighting.covered) * max(1 - distance, 0)
    return person.looks.difference(sighting.looks) / allowed


def identify(
    people: list[Person], sightings: list[Sighting], time: float, anatomy: Anatomy, crowd: int
) -> dict[Sighting, Person]:
    """The known person, if any, whom each sighting shows. The larger the `crowd`, the likelier a look-alike nearby."""
    straying = _FASTEST / max(crowd - 2, 1) ** 0.7
    costs = np.full((len(people), len(sightings)), np.inf)
    centres = np.array([box_centre(each.box) for each in sightings]).reshape(-1, 2)
    own_sizes = np.array([box_size(each.box) for each in sightings])
    for row, person in enumerate(people):
        sizes = np.maximum(own_sizes, person.size)
        off_course = np.hypot(*(centres - person.course.at(time)).T) / sizes
        moved = np.hypot(*(centres - box_centre(person.box)).T) / sizes
        gap = min(time - person.seen_at, 1.0)
        reach = 0.5 if person.followed > 0.8 else 0.7 + straying * gap
        for column in np.flatnonzero(np.minimum(off_course, moved) < reach).tolist():
            costs[row, column] = _cost(person, sightings[column], moved[column], off_course[column], gap, anatomy)
    return {sightings[column]: people[row] for row, column in cheapest_pairs(costs)}


def _cost(person: Person, sighting: Sighting, moved: float, off_course: float, gap: float, anatomy: Anatomy) -> float:
    distance = moved if person.visible else min(off_course, moved + 0.2)
    strange = strangeness(person, sighting, distance)
    looks = person.looks.difference(sighting.looks)
    resized = min(abs(math.log(box_size(sighting.box) / size)) for size in (person.size, person.full_size))
    if not person.visible:
        # The further from where they should be, the more alike they must look.
        same = resized < 0.6 and strange + 0.2 * distance / (1 + 2 * gap) + 0.25 * resized < 1.05
        return 1.7 + 2 * looks + 0.5 * distance + 0.5 * resized - person.standing if same else math.inf
    same_pose = float(
        oks(person.joints, sighting.joints, person.size**2, anatomy.sigmas, person.scores * sighting.scores)
    )
    if strange + 0.15 * moved + 0.25 * resized > 1.15 + same_pose * person.followed:
        return math.inf
    # When a faint track has drifted onto a clear one's body, both fit it, and the clear one must keep it.
    faintness = 1 - person.standing
    return (1 - same_pose) + 2 * looks + 0.5 * moved + min(off_course, 0.7) + 0.5 * resized + faintness
