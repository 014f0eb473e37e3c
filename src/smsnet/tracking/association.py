"""Which observation is which track."""

import numpy as np

from smsnet.core.geometry import oks
from smsnet.tracking.anatomy import Anatomy
from smsnet.tracking.config import TrackerConfig
from smsnet.tracking.observation import Observation, box_size
from smsnet.tracking.track import Track


def greedy_pairs(costs: np.ndarray, gate: float) -> dict[int, int]:
    """A row for each column that has one below the gate, the cheapest first.

    The least total cost would rather make two doubtful pairs than one sure one, and that is how identities are swapped.
    """
    pairs: dict[int, int] = {}
    rows, columns = np.nonzero(costs < gate)
    order = np.argsort(costs[rows, columns], kind="stable")
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if column not in pairs and row not in pairs.values():
            pairs[column] = row
    return pairs


def associate(
    tracks: list[Track], seen: list[Observation], time: float, anatomy: Anatomy, config: TrackerConfig, gate: float
) -> dict[int, int]:
    """The index of the track, if any, that each observation continues."""
    if not tracks or not seen:
        return {}
    return greedy_pairs(costs(tracks, seen, time, anatomy, config), gate)


def costs(
    tracks: list[Track], seen: list[Observation], time: float, anatomy: Anatomy, config: TrackerConfig
) -> np.ndarray:
    def column(values: list[object]) -> np.ndarray:
        return np.array(values)[:, None]

    boxes, covered = np.array([each.box for each in seen]), np.array([each.covered for each in seen])
    sizes = column([each.size for each in tracks])
    offsets = (boxes[:, :2] + boxes[:, 2:]) / 2 - column([each.motion.centre for each in tracks])
    variance = (
        column([each.motion.covariance[0, 0] for each in tracks])
        + (config.position_noise * (1 + config.covered_noise * covered)) ** 2
    )
    place = np.log(variance / 0.25) + config.tail * np.log1p(
        np.square(offsets).sum(-1) / sizes**2 / variance / (2 * config.tail - 2)
    )
    resized = np.log([box_size(each.box) for each in seen] / sizes) / config.size_noise
    size = 2 * np.log1p(resized**2 / 3)
    colours = np.array([each.appearance.colours for each in seen]) - column(
        [each.appearance.colours for each in tracks]
    )
    weights = np.array([each.appearance.weights for each in seen]) * column(
        [each.appearance.weights for each in tracks]
    )
    distance = (np.minimum(np.linalg.norm(colours, axis=-1), 1) * weights).sum(-1) / weights.sum(-1)
    looks = config.appearance_weight * (distance - config.appearance_even) * (1 - config.covered_appearance * covered)
    same_pose = oks(
        column([each.filter.joints for each in tracks]),
        np.array([each.joints for each in seen]),
        sizes**2 / 2,
        anatomy.sigmas,
        column([each.scores * anatomy.core for each in tracks]) * np.array([each.scores for each in seen]),
    )
    followed = column([each.followed for each in tracks]) * same_pose
    young = config.young * np.exp(-column([each.seen_at - each.born_at for each in tracks]) / 0.5)
    return (
        np.minimum(place + size, 8 - 14 * followed + 100 * (followed < 0.2))
        + looks
        - config.flow_bonus * followed
        + young
    )
