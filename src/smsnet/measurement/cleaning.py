"""From each frame's own pose to joints that can be measured: sides, outliers, gaps and the filter."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import interpolate, ndimage

from smsnet.core.angles import SIDES
from smsnet.core.poses import KEYPOINT_THRESHOLD
from smsnet.core.skeleton import Skeleton
from smsnet.measurement.body import NOWHERE, SEGMENTS, Body
from smsnet.measurement.series import bridged, frame_rate, lasting, low_pass, running_median, stretches
from smsnet.measurement.sides import side_order

CUTOFF = 7.0
"""Hz. It keeps 97% of a movement at 5 Hz."""
LONGEST_GAP = 0.25
"""Seconds between the frames on either side of a gap that is filled."""
SHORTEST_STRETCH, FEWEST_FRAMES = 0.25, 5
"""Seconds, and frames. Less than this cannot be filtered, nor checked for outliers."""
_LEAST_ANCHOR = 0.09
"""Seconds of unbroken sight with which a stretch begins and ends."""
_JUMP = 0.03
"""In body sizes, at 30 frames a second: a joint that misses its course by this has jumped."""
_JUMP_OVER_USUAL = 2
"""In fast movement, a jump must also be this many times the usual change from one step to the next."""
_FAR, _LONGEST_WOBBLE = 2, 0.08
"""A jump under twice the bar is dropped only if it is back in these seconds. A longer gap would do more harm."""
_LONGEST_EXCURSION = 0.3
"""Seconds. A joint that jumps away and stays longer cannot be told from one that was wrong before."""
_LONGEST_BONE = 1.6
"""Times its share of the body's size."""
_LEAST_OF_OWN_SCORE = 0.67
"""Of a joint's median score in the clip, which for a knee is about 0.95. On COCO's training photos, a third of the
angles that score under 0.6 are over 20 degrees off, against 2% of those over 0.9. Toes score less even when right."""
_LEAST_BESIDE_A_GAP = 0.8
"""Likewise. The whole gap is filled from such a frame, and a knee that is about to be hidden jumps to its twin."""
_LEAST_USUAL_SCORE = 0.45
"""A joint that scores less for most of half a second is hidden, and the frames above the threshold are guesses."""


@dataclass(frozen=True, eq=False)
class Cleaned:
    """The body, and (T, K) masks of what was done to it."""

    body: Body
    filled: np.ndarray
    dropped: np.ndarray
    swapped: np.ndarray


def clean(raw: Body, scores: np.ndarray, box_sizes: np.ndarray, cutoff: float) -> Cleaned:
    """`raw` is NaN, and `scores` 0, only in the frames without the person."""
    times, skeleton = raw.times, raw.skeleton
    sizes = Body(times, np.where(scores >= KEYPOINT_THRESHOLD, raw.points, NOWHERE), skeleton).sizes
    sizes = np.maximum(sizes if np.isfinite(sizes).all() else running_median(times, box_sizes, 1.5), 1)
    rows = np.isfinite(raw.points).all(1)
    order = np.tile(np.arange(len(skeleton)), (len(times), 1))
    order[rows] = side_order(times[rows], raw.points[rows], scores[rows], sizes[rows], skeleton)
    points, scores = np.take_along_axis(raw.points, order, 1), np.take_along_axis(scores, order, 1)
    usual = np.column_stack([running_median(times, np.where(rows, each, np.nan), 0.5) for each in scores.T])
    own = np.median(scores[rows], axis=0)
    sure = (scores >= np.maximum(KEYPOINT_THRESHOLD, _LEAST_OF_OWN_SCORE * own)) & (usual >= _LEAST_USUAL_SCORE)
    sure &= ndimage.minimum_filter1d(sure, 3, axis=0) | (scores >= _LEAST_BESIDE_A_GAP * own)
    good = sure & ~_overstretched(np.where(sure, points, NOWHERE), sizes, skeleton)
    result, ankles = np.full(points.shape, NOWHERE), _ankles(skeleton)
    for joint in sorted(range(len(skeleton)), key=ankles.__contains__):
        # A foot swings fast, but moves little about its ankle, so it is checked and filled from there.
        base = result[:, ankles[joint]] if joint in ankles else 0
        path, seen = points[:, joint] - base, good[:, joint]
        seen &= np.isfinite(path)
        seen[seen] = ~_excursions(times[seen], path[seen], sizes[seen])
        result[:, joint] = base + _filled(times, path, seen)
    for path in result.T:
        for piece in _pieces(times, np.isfinite(path)):
            path[piece] = low_pass(times[piece], path[piece], cutoff)
    swapped = sure & (order != np.arange(len(skeleton)))
    return Cleaned(Body(times, result, skeleton), np.isfinite(result) & ~good, sure & ~good, swapped)


def _overstretched(points: np.ndarray, sizes: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """The far ends of bones that are longer than any body's. They lie on the other limb, or on someone else."""
    wrong = np.zeros(points.shape, bool)
    limbs = [SEGMENTS[name] for name in ("thigh", "shank", "upper_arm", "forearm")]
    for near, far, share in [*limbs, ("ankle", "heel", 0.06), ("ankle", "big_toe", 0.12)]:
        for side in SIDES:
            a, b = skeleton.get(f"{side}_{near}"), skeleton.get(f"{side}_{far}")
            if a is not None and b is not None:
                wrong[:, b] = abs(points[:, a] - points[:, b]) > _LONGEST_BONE * share * sizes
    return wrong


def _excursions(times: np.ndarray, path: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The frames in which a joint has jumped off its course.

    A jump is a spike in the velocity, which a median removes. An impact is a step in it, which a median keeps.
    """
    wrong = np.zeros(len(times), bool)
    if len(times) < FEWEST_FRAMES:
        return wrong
    steps = np.diff(times)
    velocity = np.diff(path) / steps
    x, y = (ndimage.median_filter(part, 5, mode="mirror") for part in (velocity.real, velocity.imag))
    offsets = (velocity - (x + 1j * y)) * steps
    usual = ndimage.median_filter(abs(np.diff(velocity, prepend=velocity[1])), 15, mode="mirror") * steps
    bar = np.maximum(_JUMP * sizes[1:] * np.maximum(30 * steps, 1) ** 2, _JUMP_OVER_USUAL * usual)
    for step in np.flatnonzero(abs(offsets) > bar):
        if wrong[step] or wrong[step + 1]:
            continue
        is_far = abs(offsets[step]) > _FAR * bar[step]
        seconds = _LONGEST_EXCURSION if is_far else _LONGEST_WOBBLE
        first, last = np.searchsorted(times, [times[step] - seconds, times[step + 1] + seconds])
        if away := _frames_away(offsets[step:last]):
            wrong[step + 1 : step + 1 + away] = True
        elif away := _frames_away(offsets[first : step + 1][::-1]):
            wrong[step + 1 - away : step + 1] = True
        elif first == 0 or last == len(times):
            wrong[slice(step + 1) if step < len(times) / 2 else slice(step + 1, None)] = True
        elif is_far:
            wrong[step : step + 2] = True
    return wrong


def _frames_away(offsets: np.ndarray) -> int:
    """How many steps it takes until the later misses have mostly cancelled the first, or 0 if they do not."""
    return int(np.argmax(abs(np.cumsum(offsets)) < 0.4 * abs(offsets[0])))


def _ankles(skeleton: Skeleton) -> dict[int, int]:
    """For each joint of a foot."""
    pairs = [
        (skeleton.get(f"{side}_{part}"), skeleton.get(f"{side}_ankle"))
        for side in SIDES
        for part in ("heel", "big_toe")
    ]
    return {joint: ankle for joint, ankle in pairs if joint is not None and ankle is not None}


def _filled(times: np.ndarray, path: np.ndarray, seen: np.ndarray) -> np.ndarray:
    result = np.full(len(times), NOWHERE)
    for run in _pieces(times, bridged(times, seen, LONGEST_GAP)):
        # A glimpse at either end, as of a leg coming out from behind something, is too little to fill towards.
        solid = run.start + np.flatnonzero(lasting(times[run], seen[run], _LEAST_ANCHOR))
        piece = slice(solid[0], solid[-1] + 1) if len(solid) else slice(0)
        t, z, good = times[piece], path[piece], seen[piece]
        if good.sum() >= max(FEWEST_FRAMES, len(t) / 2) and t[-1] - t[0] >= SHORTEST_STRETCH:
            # Unlike a spline, this one cannot overshoot where the ends of a gap are noisy.
            x, y = interpolate.pchip_interpolate(t[good], [z[good].real, z[good].imag], t, axis=1)
            result[piece] = x + 1j * y
    return result


def _pieces(times: np.ndarray, mask: np.ndarray) -> Iterator[slice]:
    """The mask's runs, cut wherever the clip itself lacks frames for long."""
    cuts = np.flatnonzero(np.diff(times) > 2 * max(LONGEST_GAP, 1 / frame_rate(times))) + 1
    for run in stretches(mask):
        inner = cuts[(cuts > run.start) & (cuts < run.stop)]
        yield from (slice(*ends) for ends in itertools.pairwise([run.start, *inner, run.stop]))
