"""Which observation continues which track."""

from typing import Any

import numpy as np

from smsnet.core.geometry import box_centre, box_sides, oks
from smsnet.tracking.anatomy import Anatomy
from smsnet.tracking.appearance import appearance_distances
from smsnet.tracking.config import TrackerConfig
from smsnet.tracking.observation import Observation
from smsnet.tracking.track import Track

TAIL = 4
"""Degrees of freedom of the Student's t that errors follow: people stop and turn more than a normal allows."""
EVEN_SPREAD = 0.5
"""In person sizes. Being just where a track is expected says nothing once that place is as uncertain as this."""


def associate(
    tracks: list[Track], seen: list[Observation], known: int, gate: float, anatomy: Anatomy, config: TrackerConfig
) -> dict[int, int]:
    """For each observation that continues a track, that track's index. `known` counts all tracks, free or not."""
    if not tracks or not seen:
        return {}
    place = _place_costs(tracks, seen, config)
    covered = np.array([each.covered for each in seen])
    unlike = appearance_distances([each.appearance for each in tracks], [each.appearance for each in seen])
    looks = config.appearance_weight * (unlike - config.even_distance) * (1 - config.covered_appearance * covered**0.5)
    same_pose = oks(
        _column([each.filter.joints for each in tracks]),
        np.array([each.joints for each in seen]),
        _column([each.size for each in tracks]) ** 2 / 2,
        anatomy.sigmas,
        _column([each.scores * anatomy.core for each in tracks]) * np.array([each.scores for each in seen]),
    )
    others = looks - config.flow_weight * _column([each.followed for each in tracks]) * same_pose
    # Someone else can step into a hidden track's place, so there the right place does not excuse the wrong colours.
    excuse = np.minimum(place, 0) * _column([each.visible for each in tracks])
    return greedy_pairs(
        place + others, np.maximum(place, 0) * min(known / config.look_alikes, 1) + excuse + others < gate
    )


def greedy_pairs(costs: np.ndarray, allowed: np.ndarray) -> dict[int, int]:
    """A row for each column that is allowed one, the cheapest first.

    The least total cost would rather make two doubtful pairs than one sure one, and that is how identities are swapped.
    """
    pairs: dict[int, int] = {}
    rows, columns = np.nonzero(allowed)
    order = np.argsort(costs[rows, columns], kind="stable")
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if column not in pairs and row not in pairs.values():
            pairs[column] = row
    return pairs


def _place_costs(tracks: list[Track], seen: list[Observation], config: TrackerConfig) -> np.ndarray:
    """Of each box's size, and its distance from where the track is heading or last was, whichever is nearer."""
    boxes, sizes = np.array([each.box for each in seen]), _column([each.size for each in tracks])
    places = [(each.motion.centre, box_centre(each.box)) for each in tracks]
    offsets = np.square((boxes[:, None, :2] + boxes[:, None, 2:]) / 2 - _column(places)).sum(-1).min(-1) / sizes**2
    variance = _column([each.motion.covariance[0, 0] for each in tracks]) + [each.noise(config) ** 2 for each in seen]
    resized = np.log(np.maximum(box_sides(boxes), 1) / sizes) / config.size_noise
    return (
        np.log(variance / EVEN_SPREAD**2)
        + (TAIL + 2) / 2 * np.log1p(offsets / variance / TAIL)
        + (TAIL + 1) / 2 * np.log1p(resized**2 / TAIL)
    )


def _column(values: list[Any]) -> np.ndarray:
    return np.array(values)[:, None]
