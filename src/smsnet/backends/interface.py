"""What every runtime offers: pixels in, and joints or the detector's maps out."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from smsnet.core.geometry import Size
from smsnet.models.model_file import ModelSpec


class Backend(Protocol):
    """One model on one runtime. Safe to call from several threads."""

    spec: ModelSpec

    @property
    def input_sizes(self) -> Sequence[Size]:
        """The crops that a pose model takes, `spec.input_size` first."""
        ...

    def maps(self, images: np.ndarray) -> np.ndarray:
        """(N, H, W, 3) uint8 RGB to the network's last (N, C, h, w) output: heatmap logits, or the detector's maps."""
        ...

    def joints(self, crops: np.ndarray, mirror: Sequence[int] | None = None) -> np.ndarray:
        """(N, H, W, 3) uint8 RGB to (N, K, 4) joints, as `smsnet.core.heatmaps` defines them.

        With `mirror`, the heatmaps are first averaged with those of the mirrored crop, put back in that order.
        """
        ...
