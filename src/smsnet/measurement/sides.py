"""Left and right, made consistent over a whole track."""

import itertools

import numpy as np
from scipy.sparse import coo_array, csgraph

from smsnet.core.skeleton import Skeleton, side_and_part

_TRUST = 3.0
"""The cost of overruling the network for a second, against that of a jump of the same size. A jump there and back
costs 8, so a swap is undone if it lasts under about 2.5 s."""
_CLEARLY_APART = 0.15
"""In body sizes. The network is no surer of limbs that are farther apart than this."""
_NOISE = 0.03
"""In body sizes. A smaller jolt says nothing, or else limbs that lie over each other would be swapped at random."""
_SLOWEST_RATE = 20
"""Frames a second. Below this, limbs really do change places between frames, and continuity counts for less."""


def side_order(
    times: np.ndarray, points: np.ndarray, scores: np.ndarray, sizes: np.ndarray, skeleton: Skeleton
) -> np.ndarray:
    """(N, K): which of the network's joints each joint should be. Only whole limbs change sides."""
    order = np.tile(np.arange(len(skeleton)), (len(times), 1))
    for left in _limbs(skeleton):
        right = np.take(skeleton.mirror, left)
        apart = (points[:, left] - points[:, right]) / sizes[:, None]
        swapped = np.flatnonzero(_swaps(times, apart, np.minimum(scores[:, left], scores[:, right])))
        order[np.ix_(swapped, left)], order[np.ix_(swapped, right)] = right, left
    return order


def _limbs(skeleton: Skeleton) -> list[np.ndarray]:
    """The left joints of each pair of limbs: those that bones join, other than across the trunk."""
    left = [joint for joint, side in enumerate(skeleton.sides) if side == "left" and skeleton.mirror[joint] != joint]
    parts = [side_and_part(name)[1] for name in skeleton.names]
    bones = [
        (a, b) for a, b in skeleton.edges if a in left and b in left and {parts[a], parts[b]} != {"shoulder", "hip"}
    ]
    graph = coo_array((np.ones(len(bones)), np.array(bones, int).reshape(-1, 2).T), shape=(len(skeleton),) * 2)
    groups = csgraph.connected_components(graph, directed=False)[1][left]
    return [np.array(left)[groups == group] for group in np.unique(groups)]


def _swaps(times: np.ndarray, apart: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The frames to swap, by Viterbi's algorithm, for the least acceleration of `apart`, left minus right.

    Legs that pass each other are close whichever is which, so a state holds two frames: it is speed that tells.
    """
    steps = np.diff(times)
    overruling = _TRUST * (weights * np.minimum(abs(apart), _CLEARLY_APART)).sum(1) * np.median(steps)
    ahead = (steps[1:] / steps[:-1]).clip(0.25, 4)[:, None]
    slowness = np.maximum(_SLOWEST_RATE * np.maximum(steps[1:], steps[:-1]), 1)[:, None]
    together = np.minimum(np.minimum(weights[2:], weights[:-2]), weights[1:-1]) / slowness**2
    costs = np.empty((len(times) - 2, 2, 2, 2))
    for first, second, third in itertools.product((0, 1), repeat=3):
        a, b, c = apart[:-2] * (-1) ** first, apart[1:-1] * (-1) ** second, apart[2:] * (-1) ** third
        jolts = np.maximum(abs(c - b - ahead * (b - a)) - _NOISE, 0)
        costs[:, first, second, third] = (together * jolts).sum(1) + third * overruling[2:]
    best = np.add.outer([0, overruling[0]], [0, overruling[1]])
    came_from = np.empty((len(costs), 2, 2), int)
    for row, cost in enumerate(costs):
        totals = best[:, :, None] + cost
        came_from[row], best = totals.argmin(0), totals.min(0)
    swapped = np.empty(len(times), int)
    swapped[-2:] = np.unravel_index(best.argmin(), (2, 2))
    for row in reversed(range(len(costs))):
        swapped[row] = came_from[row, swapped[row + 1], swapped[row + 2]]
    return swapped > 0
