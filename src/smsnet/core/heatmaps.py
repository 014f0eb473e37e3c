"""What the pose network's heatmaps mean.

Heatmaps are logits, and their softmax over all cells is where the joint is. Cell j of n is centred at (j + 0.5) / n of
the crop. Every backend reads them into four numbers a joint:

- x and y, as fractions of the crop: the mean of the cells near the peak, weighted by probability squared;
- mass: the probability in those cells;
- presence: sigmoid(logsumexp - log(cells)), which is low for a joint that is not in the crop.
"""

import numpy as np

PEAK_RADIUS = 3


def joint_scores(joints: np.ndarray) -> np.ndarray:
    """(..., K) scores of (..., K, 4) joints: high only if the joint is in view and its place is clear."""
    return joints[..., 2] * joints[..., 3]


def pose_scores(joints: np.ndarray) -> np.ndarray:
    """One score a person: the mean mass of the joints in view, lower when there are few."""
    return joint_scores(joints).sum(-1) / (joints[..., 3].sum(-1) + 0.5)
