"""Left and right, made consistent over a whole track."""

import itertools

import numpy as np
from scipy import ndimage, signal
from scipy.sparse import coo_array, csgraph

from smsnet.core.skeleton import Skeleton, side_and_part

_TRUST = 3.0
"""The cost of overruling the network for a second, against that of a jump of the same size. A jump there and back
costs 8, so a swap is undone if it lasts under about 2.5 s."""
_AT_AN_END = 0.2
"""Seconds of that cost for overruling it at a track's end, where a swap needs only one jump and not two."""
_CLEARLY_APART = 0.15
"""In body sizes. The network is no surer of limbs that are farther apart than this."""
_NOISE = 0.03
"""In body sizes. A smaller jolt says nothing, or else limbs that lie over each other would be swapped at random."""
_TOGETHER = 0.08
"""In body sizes. Hips are 0.13 apart from the front, and passing ankles come this near even at 15 frames a second."""
_COLLAPSED = 0.3
"""Of the distance between a left and a right joint in the frames around."""
_STEADY = 0.85
"""Its median over its greatest, in those frames. Limbs that really cross have 0.67."""
_AROUND, _LEAST_SPEED = 0.12, 0.3
"""Seconds either side of a meeting, and body sizes a second. A walker's planted foot passes the hips at 0.7."""
_LONGEST_SWAP = 1.5
"""Seconds: a whole stride."""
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
        # A frame with both joints on one limb would pass for a crossing, so it goes with its neighbours.
        usual = ndimage.median_filter(abs(apart), (7, 1), mode="mirror")
        steady = usual > np.maximum(_STEADY * ndimage.maximum_filter1d(abs(apart), 7, axis=0), _TOGETHER)
        collapsed = (steady & (abs(apart) < _COLLAPSED * usual)).any(1)
        rows = np.flatnonzero(~collapsed | (np.sum(~collapsed) < 3))
        swaps = _swaps(times[rows], apart[rows], np.minimum(scores[:, left], scores[:, right])[rows])
        swapped = np.interp(times, times[rows], swaps) > 0.5
        hip, ankle = skeleton.get("left_hip"), skeleton.get("left_ankle")
        if hip is not None and ankle is not None and hip in left and ankle in left:
            hips, ankles = (points[:, [joint, skeleton.mirror[joint]]] for joint in (hip, ankle))
            ankles[swapped] = ankles[swapped, ::-1]
            sideways = abs(hips[:, 0] - hips[:, 1]) < _TOGETHER * sizes
            swapped ^= _swapped_steps(times, (ankles - hips.mean(1, keepdims=True)) / sizes[:, None], sideways)
        order[np.ix_(swapped, left)], order[np.ix_(swapped, right)] = right, left
    return order


def _swapped_steps(times: np.ndarray, ankles: np.ndarray, sideways: np.ndarray) -> np.ndarray:
    """Legs that change names just as they pass each other make no jump. But they seem to meet at speed and both
    rebound, which legs do not do. `ankles` is (N, 2), from the hips."""
    apart = abs(ankles[:, 0] - ankles[:, 1])
    meetings = signal.find_peaks(-apart, height=-_TOGETHER, prominence=_TOGETHER)[0]
    rebounds = []
    for row in meetings[sideways[meetings]]:
        before, after = np.searchsorted(times, times[row] + np.array([-_AROUND, _AROUND])).clip(max=len(times) - 1)
        came, went = ankles[before] - ankles[row].mean(), ankles[after] - ankles[row].mean()
        if ((came * went.conj()).real > (_LEAST_SPEED * _AROUND) ** 2).all() and (came[0] * came[1].conj()).real < 0:
            rebounds.append(row)
    swapped = np.zeros(len(times), bool)
    for first, second in itertools.pairwise(rebounds):
        if times[second] - times[first] < _LONGEST_SWAP and not swapped[first - 1]:
            swapped[first:second] = True
    if len(rebounds) == 1:  # It may pair with the track's start or end, if that is under a step away.
        part = slice(rebounds[0]) if rebounds[0] < len(times) / 2 else slice(rebounds[0], None)
        swapped[part] = np.ptp(times[part]) < _LONGEST_SWAP / 2
    return swapped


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
    overruling[[0, -1]] += _AT_AN_END * overruling[[0, -1]] / np.median(steps)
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
