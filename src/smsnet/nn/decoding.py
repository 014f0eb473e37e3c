"""From pixels to a network's input, and from its maps to joints or boxes, in PyTorch.

The decoders use only floats and the commonest operations (no ArgMax, comparison or gather), so that they export to
every format and stay on the GPU in browsers and on phones.
"""

import math

import torch
from torch import Tensor

from smsnet.core.box_maps import CELL, LONGEST_REACH
from smsnet.core.heatmaps import PEAK_RADIUS
from smsnet.models.model_file import ModelSpec


def normalise(images: Tensor, spec: ModelSpec) -> Tensor:
    """(N, H, W, 3) RGB in 0..255 to the (N, 3, H, W) floats that the model was trained on."""
    mean, std = (torch.tensor(values, device=images.device) * 255 for values in (spec.mean, spec.std))
    return ((images.float() - mean) / std).permute(0, 3, 1, 2)


def decode_heatmaps(logits: Tensor) -> Tensor:
    """(N, K, h, w) logits to (N, K, 4) joints, as `smsnet.core.heatmaps` defines them."""
    height, width = map(int, logits.shape[2:])
    rows, columns = _grid(logits)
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


def decode_boxes(maps: Tensor) -> Tensor:
    """The detector's (N, 5, h, w) maps to (N, h * w, 5) rows of x1, y1, x2, y2 and score, one for each cell."""
    y, x = cell_centres(maps)
    # The lower bound changes no box by a hundredth of a pixel, and not every converter takes a one-sided clamp.
    left, top, right, bottom = (CELL * maps[:, 1:].clamp(-8, LONGEST_REACH).exp()).split(1, 1)
    return torch.cat([x - left, y - top, x + right, y + bottom, maps[:, :1].sigmoid()], 1).flatten(2).transpose(1, 2)


def cell_centres(maps: Tensor) -> tuple[Tensor, Tensor]:
    """In pixels, as (1, 1, h, 1) rows and (1, 1, 1, w) columns."""
    rows, columns = _grid(maps)
    return (rows + 0.5) * CELL, (columns + 0.5) * CELL


def _grid(maps: Tensor) -> tuple[Tensor, Tensor]:
    rows, columns = (torch.arange(side, dtype=torch.float32, device=maps.device) for side in maps.shape[2:])
    return rows.view(1, 1, -1, 1), columns.view(1, 1, 1, -1)


def _first_zero(gaps: Tensor, places: Tensor, axis: int) -> Tensor:
    """The first place whose gap is 0: every positive gap is pushed past the last place."""
    return (places + gaps.ceil() * places.shape[axis]).amin(axis, keepdim=True)
