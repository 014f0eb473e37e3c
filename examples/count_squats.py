"""Count the squats in a clip, from the main person's knee angles.

python examples/count_squats.py CLIP
"""

import sys
from collections.abc import Iterable, Iterator

import numpy as np

import smsnet

# Degrees; a straight leg is 180. The gap between the two keeps a wobble from counting twice.
BENT, STRAIGHT = 130, 155


def squat_times(frames: Iterable[smsnet.Frame]) -> Iterator[float]:
    """Each moment at which both knees bend after standing."""
    has_stood = False
    for frame in frames:
        angles = smsnet.joint_angles(frame.poses)
        knees = np.concatenate([angles["left_knee"], angles["right_knee"]])
        knees = knees[~np.isnan(knees)]  # A knee that is out of view has no angle.
        if not len(knees):
            continue
        if knees.min() > STRAIGHT:
            has_stood = True
        elif has_stood and knees.max() < BENT:
            has_stood = False
            yield frame.time


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    count = 0
    for count, time in enumerate(squat_times(smsnet.PoseEstimator().track(sys.argv[1], main_person=True)), 1):
        print(f"Squat {count} at {time:.1f} s")
    print(f"Total: {count}")
