"""From pixels to the network's input, and from its heatmaps to joints, in PyTorch."""

import math

import torch
from torch import Tensor

from smsnet.core.heatmaps import PEAK_RADIUS
from smsnet.models.model_file import ModelSpec


def normalise(images: Tensor, spec: ModelSpec) -> Tensor:
    """(N, H, W, 3) RGB in 0..255 to the (N, 3, H, W) floats that the model was trained on."""
    mean, std = (torch.tensor(values, device=images.device) * 255 for values in (spec.mean, spec.std))
    return ((images.float() - mean) / std).permute(0, 3, 1, 2)


def decode_heatmaps(logits: Tensor) -> Tensor:
    """(N, K, h, w) logits to (N, K, 4): x and y as fractions of the crop, mass and presence."""
    height, width = logits.shape[2:]
    flat = logits.float().flatten(2)
    probability, peak = flat.softmax(-1).view(logits.shape), flat.argmax(-1, keepdim=True)
    rows, columns = (torch.arange(side, device=logits.device) for side in (height, width))
    near_rows, near_columns = (rows - peak // width).abs() <= PEAK_RADIUS, (columns - peak % width).abs() <= PEAK_RADIUS
    near = probability * (near_rows[..., None] & near_columns[..., None, :])
    weights = near.square()
    weights = weights / weights.sum((2, 3), keepdim=True)
    x = (weights.sum(2) * (columns + 0.5)).sum(-1) / width
    y = (weights.sum(3) * (rows + 0.5)).sum(-1) / height
    presence = (flat.logsumexp(-1) - math.log(height * width)).sigmoid()
    return torch.stack([x, y, near.sum((2, 3)), presence], -1)
