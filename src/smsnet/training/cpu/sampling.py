"""Pooling and up-sampling as tables: which input pixels each output pixel reads, and their shares."""

from functools import cache

import numpy as np

from smsnet.core.geometry import Size
from smsnet.training.cpu.sweeps import SAMPLES

# Along one side of n pixels: each output's sources, and their shares.
_TAPS_BY_SAMPLING = {
    "same": lambda n: ([[i] for i in range(n)], [1.0]),
    "average_pool": lambda n: ([[i, i + 1] for i in range(0, n, 2)], [0.5, 0.5]),
    "upsample_nearest": lambda n: ([[i // 2] for i in range(2 * n)], [1.0]),
    "upsample_bilinear": lambda n: ([[i, min(max(i + d, 0), n - 1)] for i in range(n) for d in (-1, 1)], [0.75, 0.25]),
}


@cache
def sampling(how: str, size: Size) -> tuple[Size, np.ndarray, np.ndarray]:
    """The output's size, and for each of its pixels the offsets of its sources and their shares."""
    (rows, shares), (columns, _) = (map(np.array, _TAPS_BY_SAMPLING[how](side)) for side in size)
    pixels = (rows[:, None, :, None] * size[1] + columns[None, :, None, :]).reshape(len(rows) * len(columns), -1)
    each_share = np.tile(np.outer(shares, shares).ravel(), (len(pixels), 1))
    return (len(rows), len(columns)), (pixels * SAMPLES).astype(np.int32), each_share.astype(np.float32)
