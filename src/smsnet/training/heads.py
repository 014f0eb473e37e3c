"""Fitting the heads of new joints to a trained trunk, before the trunk itself is allowed to move.

With the trunk fixed the loss is convex in the heads, so in whitened coordinates a few hundred crops settle them. Heads
that start from noise would instead pull the trunk about while they learn.
"""

from dataclasses import replace
from itertools import chain, islice

import numpy as np
import torch
from torch import Tensor

from smsnet.backends import open_backend
from smsnet.core.skeleton import Skeleton
from smsnet.models.model_file import ModelFile
from smsnet.training.initial_model import InitialModel, head_names
from smsnet.training.losses import joint_losses
from smsnet.training.stream import Request, SampleStream

CROPS_A_BATCH = 8
SURVEYED_BATCHES = 8
LEARNING_RATE = 0.006
STEPS_A_BATCH = 2

Head = tuple[Tensor, Tensor]
"""(K, C) weights and (K,) biases."""
Features = tuple[list[Tensor], Tensor]
"""What each stack's head reads, and the fresh joints' targets."""


def fit_fresh_heads(start: InitialModel, samples: SampleStream, count: int, device: torch.device, threads: int) -> None:
    """Fit them on `count` batches. The heads of the other joints do not change."""
    assert start.source is not None
    fresh, names, given = list(start.fresh_joints), head_names(start.network), start.source.weights
    old_names = names[: start.source.spec.stacks]
    trunk = _showing_features(
        replace(start.source, spec=replace(start.source.spec, input_size=start.spec.input_size)), old_names
    )
    trunks = [
        open_backend(trunk.first_stacks(depth), "pose", device=str(device), threads=threads)
        for depth in range(1, len(old_names) + 1)
    ]

    def features(index: int) -> Features:
        pixels, targets = samples.batch(Request(range(index * CROPS_A_BATCH, (index + 1) * CROPS_A_BATCH), mild=True))
        return [torch.from_numpy(each.maps(pixels.numpy())).to(device) for each in trunks], targets[:, fresh].to(device)

    def old_head(name: str) -> Head:
        weight, bias = (torch.tensor(given[f"{name}.{part}"], device=device) for part in ("weight", "bias"))
        return weight.flatten(1), bias

    stream = map(features, range(count))
    survey = list(islice(stream, SURVEYED_BATCHES))
    nearest = _nearest_old_joints(old_head(old_names[-1]), survey)
    fits = [_Fit(old_head(name), nearest, [maps[stack] for maps, _ in survey]) for stack, name in enumerate(old_names)]
    optimiser = torch.optim.Adam([fit.change for fit in fits], betas=(0.8, 0.99))
    for done, (maps, targets) in enumerate(chain(survey, stream)):
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - done / count)
        for _ in range(STEPS_A_BATCH):
            optimiser.zero_grad()
            for fit, inputs in zip(fits, maps, strict=True):
                joint_losses(_heatmaps(fit.head(), inputs), targets).mean().backward()
            optimiser.step()
    with torch.no_grad():
        for stack, head in enumerate(map(start.network.get_submodule, names)):
            # An added stack starts by passing its input on, so it takes the last fitted head.
            weight, head.bias[fresh] = fits[min(stack, len(fits) - 1)].head()
            head.weight[fresh] = weight[..., None, None]


def _showing_features(model: ModelFile, heads: list[str]) -> ModelFile:
    """The model with heads that pass their input through, so that any backend gives the trunk's features."""
    channels = model.weights[f"{heads[0]}.weight"].shape[1]
    parts = {"weight": np.eye(channels, dtype=np.float32)[..., None, None], "bias": np.zeros(channels, np.float32)}
    spec = replace(
        model.spec,
        architecture=model.spec.architecture | {"joints": channels},
        skeleton=Skeleton.from_names(map(str, range(channels))),
    )
    return ModelFile(spec, model.weights | {f"{head}.{part}": parts[part] for head in heads for part in parts})


def _heatmaps(head: Head, maps: Tensor) -> Tensor:
    weight, bias = head
    return torch.baddbmm(bias[:, None], weight.expand(len(maps), -1, -1), maps.flatten(2)).unflatten(2, maps.shape[2:])


def _nearest_old_joints(old_head: Head, survey: list[Features]) -> Tensor:
    """For each fresh joint, the old one whose head fits its labels best: an ankle is a good first guess at a heel."""
    losses = []
    for maps, targets in survey:
        logits = _heatmaps(old_head, maps[-1])
        each = [joint_losses(logits, joint.expand(-1, logits.shape[1], -1)).sum(0) for joint in targets.split(1, 1)]
        losses.append(torch.stack(each))
    return torch.stack(losses).sum(0).argmin(1)


class _Fit:
    """One stack's fresh heads: old ones, plus a change that is learned on whitened features."""

    def __init__(self, old_head: Head, nearest: Tensor, survey: list[Tensor]) -> None:
        self._weight, self._bias = (part[nearest] for part in old_head)
        cells = torch.cat([maps[:, :, ::2, ::2].transpose(0, 1).flatten(1) for maps in survey], 1)
        variances, axes = torch.linalg.eigh(cells.cov().cpu())
        self._mean = cells.mean(1)
        self._whitening = (axes * (variances.clamp(min=0) + 1e-3 * variances.mean()).rsqrt()).T.to(cells.device)
        self.change = torch.zeros(len(nearest), len(variances) + 1, device=cells.device, requires_grad=True)

    def head(self) -> Head:
        weight = self.change[:, :-1] @ self._whitening
        return self._weight + weight, self._bias + self.change[:, -1] - weight @ self._mean
