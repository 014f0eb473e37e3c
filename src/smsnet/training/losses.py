"""What the networks learn from."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from smsnet.core.box_maps import CELL
from smsnet.nn.decoding import cell_centres, decode_boxes
from smsnet.training.augment import IGNORED, PERSON, PLACE_WEIGHT, PRESENCE, PRESENCE_WEIGHT, X, Y
from smsnet.training.recipes import Recipe

Objective = Callable[[Sequence[Tensor], Tensor], Tensor]
"""From a network's outputs and a batch's targets to the loss."""

SIGMA_IN_CELLS = 1.25
CELLS_A_PERSON = 10


def objective_of(recipe: Recipe) -> Objective:
    def every_stack(outputs: Sequence[Tensor], targets: Tensor) -> Tensor:
        weights = [1.0] * (len(outputs) - 1) + [recipe.last_stack_weight]
        losses = [weight * joint_losses(maps, targets).mean() for weight, maps in zip(weights, outputs, strict=True)]
        return torch.stack(losses).sum() / sum(weights)

    return every_stack if recipe.kind == "pose" else lambda outputs, targets: detection_loss(outputs[0], targets)


def joint_losses(logits: Tensor, targets: Tensor) -> Tensor:
    """(N, K): the cross-entropy of each heatmap against a Gaussian, plus half that of the joint's presence."""
    logits = logits.float().contiguous()
    height, width = logits.shape[2:]
    total = logits.flatten(2).logsumexp(-1)
    across, down = _gaussian(targets[..., X], width), _gaussian(targets[..., Y], height)
    place = total - ((logits @ across[..., None])[..., 0] * down).sum(-1)
    presence = F.binary_cross_entropy_with_logits(
        total - math.log(height * width), targets[..., PRESENCE], reduction="none"
    )
    return place * targets[..., PLACE_WEIGHT] + presence * targets[..., PRESENCE_WEIGHT] / 2


def _gaussian(centres: Tensor, cells: int) -> Tensor:
    offsets = torch.arange(cells, device=centres.device) + 0.5 - centres[..., None] * cells
    # The floor keeps the tails out of the denormal range, where a CPU multiplies many times more slowly.
    return (-offsets.square() / (2 * SIGMA_IN_CELLS**2)).clamp(min=-25).softmax(-1)


def detection_loss(maps: Tensor, targets: Tensor) -> Tensor:
    """Quality focal loss on the scores and GIoU on the boxes, after task-aligned assignment."""
    centres = torch.stack(torch.broadcast_tensors(*cell_centres(maps)[::-1]), -1).view(-1, 2)
    logits, boxes = maps[:, 0].float().flatten(1), decode_boxes(maps.float())[..., :4]
    quality, wanted, ignored = _assign(logits.detach().sigmoid(), boxes.detach(), centres, targets)
    focal = F.binary_cross_entropy_with_logits(logits, quality, reduction="none") * (logits.sigmoid() - quality) ** 2
    misplaced = (1 - _overlaps(boxes, wanted)[1]) * quality
    return ((focal * ~ignored).sum() + 2 * misplaced.sum()) / quality.sum().clamp(min=1)


def _assign(scores: Tensor, boxes: Tensor, centres: Tensor, targets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each cell: the score it should give, the box it should give, and whether it does not count.

    Each person takes the cells near their centre that already score and fit best.
    """
    people, kinds = targets[:, :, None, :4], targets[:, :, None, 4]
    low, high = people[..., :2], people[..., 2:]
    offsets = (centres - (low + high) / 2).abs() / ((high - low) / 2).clamp(min=0.75 * CELL)
    inside = (offsets < 1).all(-1)
    overlap = _overlaps(boxes[:, None], people)[0]
    fit = scores[:, None].sqrt() * overlap**4 * (-2 * offsets.square().sum(-1)).exp() * (inside & (kinds == PERSON))
    fit = fit * (fit >= fit.topk(CELLS_A_PERSON).values[..., -1:])
    best_overlap = (overlap * (fit > 0)).amax(-1, keepdim=True)
    quality, owner = (fit / (fit.amax(-1, keepdim=True) + 1e-20) * best_overlap).max(1)
    ignored = (inside & (kinds == IGNORED)).any(1) & (quality == 0)
    return quality, targets[..., :4].gather(1, owner[..., None].expand(-1, -1, 4)), ignored


def _overlaps(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Intersection over union, and its generalised form, which still has a slope where boxes do not meet."""

    def area(low: Tensor, high: Tensor) -> Tensor:
        sides = (high[..., 2:] - low[..., :2]).clamp(min=0)
        return sides[..., 0] * sides[..., 1]

    larger, smaller = torch.maximum(first, second), torch.minimum(first, second)
    shared, hull = area(larger, smaller), area(smaller, larger) + 1e-6
    union = area(first, first) + area(second, second) - shared + 1e-6
    return shared / union, shared / union - (hull - union) / hull
