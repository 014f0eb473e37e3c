"""What an exported file computes: a network with its normalisation before it and its decoding after it.

Only floats and the commonest operations are used (no ArgMax, comparison or gather), so that one graph converts to
every format and stays on the GPU in browsers and on phones.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn

from smsnet.core.heatmaps import PEAK_RADIUS
from smsnet.export.equalising import equalise
from smsnet.export.rounding import round_weights
from smsnet.export.shaping import fix_positions, reshaped
from smsnet.models.model_file import ModelFile
from smsnet.nn import SMSNet, load_network
from smsnet.nn.teacher import Teacher
from smsnet.pipeline.detection import CELL


class ExportGraph(nn.Module):
    """RGB floats in 0..255 to the decoded results and the maps that they were read from.

    Args:
        calibration: (N, H, W, 3) uint8 pictures. With them, the network is prepared for int8.
        planar: take (N, 3, H, W), as ncnn and Core ML hold pictures, in place of (N, H, W, 3).
        channels_last: the runtime keeps channels last, whatever the graph says.
        weight_steps: how many steps either side of zero the converter gives an int8 weight.
    """

    def __init__(
        self,
        model: ModelFile,
        calibration: np.ndarray | None = None,
        *,
        planar: bool = False,
        channels_last: bool = False,
        weight_steps: int = 127,
    ) -> None:
        super().__init__()
        self.spec, self.planar = model.spec, planar
        self.network = reshaped(load_network(model), channels_last=channels_last, for_int8=calibration is not None)
        if isinstance(self.network, SMSNet):
            for stack in list(self.network.stacks)[:-1]:
                stack.heatmaps = nn.Identity()  # Only the last is read, and pnnx crashes on a layer that nothing reads.
        if isinstance(self.network, Teacher) and self.network.is_transformer:
            fix_positions(self.network, model.spec.input_size)
        self.mean = nn.Buffer(255 * torch.tensor(model.spec.mean).view(1, 3, 1, 1))
        self.scale = nn.Buffer(1 / (255 * torch.tensor(model.spec.std).view(1, 3, 1, 1)))
        self.eval().requires_grad_(False)
        if calibration is not None:
            batches = torch.tensor(calibration).permute(0, 3, 1, 2).split(2)
            equalise(self._maps, batches)
            round_weights(self.network, self._maps, batches, weight_steps)

    def example(self) -> Tensor:
        """An input to trace with."""
        size = self.spec.input_size
        return torch.zeros((1, 3, *size) if self.planar else (1, *size, 3))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        maps = self._maps(pixels if self.planar else pixels.permute(0, 3, 1, 2))
        return decode_boxes(maps) if self.spec.kind == "detector" else decode_joints(maps), maps

    def _maps(self, planes: Tensor) -> Tensor:
        output = self.network((planes - self.mean) * self.scale)
        return output if self.spec.kind == "detector" else output[-1]


def decode_joints(logits: Tensor) -> Tensor:
    """(N, K, h, w) logits to (N, K, 4) joints, as `smsnet.core.heatmaps` defines them."""
    height, width = map(int, logits.shape[2:])
    rows, columns = torch.arange(float(height)).view(1, 1, -1, 1), torch.arange(float(width)).view(1, 1, 1, -1)
    row_tops = logits.amax(3, keepdim=True)
    top = row_tops.amax(2, keepdim=True)
    gap = top - logits
    row_distance = (rows - _first_zero(top - row_tops, rows, 2)).abs()
    peak_row = (gap + row_distance).amin(2, keepdim=True)
    column_distance = (columns - _first_zero(peak_row, columns, 3)).abs()

    odds = (-gap).exp()
    near = odds * (PEAK_RADIUS + 1 - row_distance).clamp(0, 1) * (PEAK_RADIUS + 1 - column_distance).clamp(0, 1)
    weights = near * near
    by_row, by_column = weights.sum(3, keepdim=True), weights.sum(2, keepdim=True)
    weight, total = by_row.sum(2), odds.sum(3, keepdim=True).sum(2)
    x = (by_column * ((columns + 0.5) / width)).sum(3) / weight
    y = (by_row * ((rows + 0.5) / height)).sum(2) / weight
    mass = near.sum(3, keepdim=True).sum(2) / total
    presence = (top.sum(2) + total.log() - math.log(height * width)).sigmoid()
    return torch.cat([x, y, mass, presence], 2)


def _first_zero(gaps: Tensor, places: Tensor, axis: int) -> Tensor:
    """The first place whose gap is 0: every positive gap is pushed past the last place."""
    return (places + gaps.ceil() * places.shape[axis]).amin(axis, keepdim=True)


def decode_boxes(maps: Tensor) -> Tensor:
    """The detector's (N, 5, h, w) maps to (N, h * w, 5) rows of x1, y1, x2, y2 and score, one for each cell."""
    y, x = ((torch.arange(side, dtype=torch.float32) + 0.5) * CELL for side in maps.shape[2:])
    x, y = x.view(1, 1, 1, -1), y.view(1, 1, -1, 1)
    left, top, right, bottom = (CELL * maps[:, 1:].clamp(-8, 8).exp()).split(1, 1)
    return torch.cat([x - left, y - top, x + right, y + bottom, maps[:, :1].sigmoid()], 1).flatten(2).transpose(1, 2)
