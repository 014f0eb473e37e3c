"""Fitting the heads of new joints to a trained trunk, before the trunk itself is allowed to move.

With the trunk fixed the loss is convex in the heads, so in whitened coordinates a few hundred crops settle them. Heads
that start from noise would instead pull the trunk about while they learn.
"""

from collections.abc import Iterator
from itertools import chain, islice

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from smsnet.nn import load_network
from smsnet.nn.decoding import normalise
from smsnet.training.losses import joint_losses
from smsnet.training.samples import Batch
from smsnet.training.start import Start, heads_of

CROPS_A_BATCH = 8
SURVEYED_BATCHES = 6
LEARNING_RATE = 0.02
STEPS_A_BATCH = 2

Features = tuple[list[Tensor], Tensor]
"""What each stack's head reads, and the fresh joints' targets."""


def fit_fresh_heads(start: Start, batches: Iterator[Batch], count: int, device: torch.device) -> None:
    """Fit them on `count` batches. The heads of the other joints do not change."""
    assert start.source is not None
    source = load_network(start.source).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    source.requires_grad_(False)
    fresh, heads = list(start.fresh_joints), heads_of(start.network)
    old_heads = heads_of(source)[: len(heads)]
    stream = (_features(source, start, batch, device, len(old_heads)) for batch in batches)
    survey = list(islice(stream, SURVEYED_BATCHES))
    nearest = _nearest_old_joints(old_heads[-1], survey)
    fits = [_Fit(old, nearest, [maps[stack] for maps, _ in survey]) for stack, old in enumerate(old_heads)]
    optimiser = torch.optim.Adam([fit.change for fit in fits], betas=(0.8, 0.99))
    for done, (maps, targets) in enumerate(chain(survey, stream)):
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - done / count)
        for _ in range(STEPS_A_BATCH):
            optimiser.zero_grad()
            for fit, features in zip(fits, maps, strict=True):
                logits = F.linear(features.permute(0, 2, 3, 1), *fit.head()).permute(0, 3, 1, 2)
                joint_losses(logits, targets).mean().backward()
            optimiser.step()
    with torch.no_grad():
        for stack, head in enumerate(heads):
            # An added stack starts by passing its input on, so it takes the last fitted head.
            weight, bias = fits[min(stack, len(fits) - 1)].head()
            head.weight[fresh], head.bias[fresh] = weight[..., None, None].to(head.weight), bias.to(head.bias)


def _features(source: nn.Module, start: Start, batch: Batch, device: torch.device, stacks: int) -> Features:
    maps: list[Tensor] = []
    hooks = [head.register_forward_pre_hook(lambda _, inputs: maps.append(inputs[0])) for head in heads_of(source)]
    source(normalise(batch[0].to(device), start.spec))
    for hook in hooks:
        hook.remove()
    channels_last = [features.contiguous(memory_format=torch.channels_last) for features in maps[:stacks]]
    return channels_last, batch[1][:, list(start.fresh_joints)].to(device)


def _nearest_old_joints(old_head: nn.Conv2d, survey: list[Features]) -> Tensor:
    """For each fresh joint, the old one whose head fits its labels best: an ankle is a good first guess at a heel."""
    losses = []
    for maps, targets in survey:
        logits = old_head(maps[-1]).contiguous()
        each = [joint_losses(logits, joint.expand(-1, logits.shape[1], -1)).sum(0) for joint in targets.split(1, 1)]
        losses.append(torch.stack(each))
    return torch.stack(losses).sum(0).argmin(1)


class _Fit:
    """One stack's fresh heads: old ones, plus a change that is learned on whitened features."""

    def __init__(self, old_head: nn.Conv2d, nearest: Tensor, survey: list[Tensor]) -> None:
        assert old_head.bias is not None
        self._weight, self._bias = old_head.weight[nearest, :, 0, 0], old_head.bias[nearest]
        cells = torch.cat([maps[:, :, ::2, ::2].permute(0, 2, 3, 1).flatten(0, 2) for maps in survey])
        variances, axes = torch.linalg.eigh(cells.T.cov().cpu())
        self._mean = cells.mean(0)
        self._whitening = (axes * (variances.clamp(min=0) + 1e-3 * variances.mean()).rsqrt()).T.to(cells.device)
        self.change = torch.zeros(len(nearest), len(variances) + 1, device=cells.device, requires_grad=True)

    def head(self) -> tuple[Tensor, Tensor]:
        weight = self.change[:, :-1] @ self._whitening
        return self._weight + weight, self._bias + self.change[:, -1] - weight @ self._mean
