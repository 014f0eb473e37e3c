"""One person's joints through time, by name, and how large the person is."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from smsnet.core.angles import SIDES
from smsnet.core.skeleton import Skeleton
from smsnet.measurement.series import running_median

SEGMENTS = {
    "head": ("head_top", "shoulder", 0.185),
    "trunk": ("shoulder", "hip", 0.30),
    "thigh": ("hip", "knee", 0.225),
    "shank": ("knee", "ankle", 0.215),
    "foot": ("heel", "big_toe", 0.095),
    "upper_arm": ("shoulder", "elbow", 0.155),
    "forearm": ("elbow", "wrist", 0.135),
}
"""Each one's ends, and its length as a share of the person's height.

These are the network's own on 116 people who stand straight in COCO's training photos, with 2% of each box allowed for
shoes and hair. The textbooks' shares, which are between joint centres, make people 4% too short.
"""
NOWHERE = complex(np.nan, np.nan)
_STRAIGHT = 0.96
"""A person is stretched out when the shoulders are this share of the trunk, thigh and shank from the ankle."""
_MOSTLY = 0.7


@dataclass(frozen=True, eq=False)
class Body:
    """`points` is (T, K) complex: x + iy in pixels with y up, and NaN where unknown."""

    times: np.ndarray
    points: np.ndarray
    skeleton: Skeleton

    def has(self, *parts: str) -> bool:
        return all(
            any(self.skeleton.get(side + part) is not None for side in ("", "left_", "right_")) for part in parts
        )

    def joint(self, part: str, side: str = "") -> np.ndarray:
        """(T,). Without a side, a paired joint is the midpoint, or else the one of the two that stays in view."""
        index = self.skeleton.get(f"{side}_{part}" if side else part)
        if index is not None:
            return self.points[:, index]
        if side:
            return np.full(len(self.times), NOWHERE)
        left, right = (self.joint(part, each) for each in SIDES)
        middle, clearer = (left + right) / 2, max(left, right, key=seen_count)
        return middle if seen_count(middle) >= _MOSTLY * seen_count(clearer) else clearer

    def segment(self, name: str, side: str = "") -> np.ndarray:
        """(T,) from its first end to its second."""
        first, second, _ = SEGMENTS[name]
        return self.joint(second, side) - self.joint(first, side)

    def length(self, name: str) -> np.ndarray:
        """(T,). For a limb, the mean of the sides that are known."""
        if name in ("head", "trunk"):
            return abs(self.segment(name))
        return mean_of_known(*(abs(self.segment(name, side)) for side in SIDES))

    @cached_property
    def sizes(self) -> np.ndarray:
        """(T,) roughly how tall the person would stand, in pixels, from whatever is in view. It changes slowly."""
        lengths = np.array([self.length(name) for name in ("head", "trunk", "thigh", "shank", "upper_arm")])
        shares = np.array([[SEGMENTS[name][2]] for name in ("head", "trunk", "thigh", "shank", "upper_arm")])
        seen = (shares * np.isfinite(lengths)).sum(0)
        return running_median(self.times, np.nansum(lengths, 0) / np.where(seen > 0, seen, np.nan), 1.5).clip(1)

    @cached_property
    def statures(self) -> np.ndarray:
        """(T,) the height in pixels, in the frames that show it best: all in view, and stretched out if ever so."""
        names = ["trunk", "thigh", "shank", *["head"] * self.has("head_top")]
        heights = np.sum([self.length(name) for name in names], 0) / sum(SEGMENTS[name][2] for name in names)
        heights[heights < 1] = np.nan
        reach = np.fmax(*(abs(self.joint("shoulder") - self.joint("ankle", side)) for side in SIDES))
        straight = np.where(reach > _STRAIGHT * sum(self.length(name) for name in names[:3]), heights, np.nan)
        return np.asarray(straight if seen_count(straight) >= 0.1 * seen_count(heights) else heights)

    def sole(self, side: str) -> np.ndarray:
        """(T,) the lower of the heel and the toe."""
        heel, toe = self.joint("heel", side), self.joint("big_toe", side)
        return np.where((heel.imag < toe.imag) | np.isnan(toe), heel, toe)


def seen_count(values: np.ndarray) -> int:
    return int(np.isfinite(values).sum())


def mean_of_known(*signals: np.ndarray) -> np.ndarray:
    count = np.isfinite(signals).sum(0)
    return np.asarray(np.nansum(signals, 0) * (1 / np.where(count > 0, count, np.nan)))
