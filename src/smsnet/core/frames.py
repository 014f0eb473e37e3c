"""One moment of a clip."""

from dataclasses import dataclass, field

import numpy as np

from smsnet.core.poses import Poses


@dataclass(frozen=True, eq=False)
class Frame:
    """A picture of a clip and the people in it.

    Attributes:
        index: the frame's number in the source, from 0. Numbers are skipped where a live source drops frames.
        time: seconds since the source's first frame, from the source's own timestamps. It always rises.
        image: (H, W, 3) uint8 RGB, upright and with square pixels.
        poses: the people, in the order of their `ids`, which last from frame to frame.
    """

    index: int
    time: float
    image: np.ndarray = field(repr=False)
    poses: Poses
