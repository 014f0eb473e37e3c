"""Rounds convolutions' weights to whole steps so that their outputs, rather than the weights, change least.

Each weight's rounding error is made up for by the weights not yet rounded, and last by the bias (GPTQ: Frantar et al.,
2022). A converter that then rounds to the nearest step finds nothing left to change.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_PLACES_A_SIDE = 16
"""About how many places along each side of a map are sampled."""


def round_weights(network: nn.Module, run: Callable[[Tensor], Tensor], batches: Iterable[Tensor], steps: int) -> None:
    """Put each output channel's weights on `steps` steps either side of zero. `run` calls the network on a batch."""
    moments: dict[nn.Conv2d, Tensor] = defaultdict(lambda: torch.zeros((), dtype=torch.float64))

    def record(conv: nn.Conv2d, inputs: tuple[Tensor]) -> None:
        stride = max(max(inputs[0].shape[2:]) // _PLACES_A_SIDE, 1)
        padding = 0 if isinstance(conv.padding, str) else conv.padding
        patches = F.unfold(inputs[0], conv.kernel_size, conv.dilation, padding, stride)
        patches = patches.transpose(0, 1).reshape(conv.groups, conv.weight[0].numel(), -1)
        patches = F.pad(patches, (0, 0, 0, 1), value=1).double()  # The bias's input is 1.
        moments[conv] = moments[conv] + patches @ patches.mT

    convs = [module for module in network.modules() if type(module) is nn.Conv2d and module.weight[0].numel() > 1]
    hooks = [conv.register_forward_pre_hook(record) for conv in convs]
    for batch in batches:
        run(batch)
    for hook in hooks:
        hook.remove()
    for conv, moment in moments.items():
        _round(conv, moment, steps)


def _round(conv: nn.Conv2d, moment: Tensor, steps: int) -> None:
    """`moment` is (groups, inputs + 1, inputs + 1): the sums of products of the convolution's inputs."""
    bias = torch.zeros(conv.out_channels) if conv.bias is None else conv.bias
    rows = torch.column_stack([conv.weight.flatten(1), bias]).double().unflatten(0, (conv.groups, -1))
    original = rows[..., :-1].clone()
    reach = original.abs().amax(-1)
    step = (reach / steps).clamp(min=1e-30)
    damping = 1e-3 * moment.diagonal(dim1=1, dim2=2)[:, :-1].mean(1) + 1e-9
    damped = moment + damping[:, None, None] * torch.eye(moment.shape[1])
    spread = torch.linalg.cholesky(torch.linalg.inv(damped), upper=True)
    for column in range(original.shape[-1]):
        rounded = (rows[..., column] / step).round().clamp(-steps, steps) * step
        # The largest weight stays, because the converter takes its step from it.
        rounded = torch.where(original[..., column].abs() == reach, original[..., column], rounded)
        error = (rows[..., column] - rounded) / spread[:, column, column, None]
        rows -= error[..., None] * spread[:, None, column]
    conv.weight.copy_(rows[..., :-1].reshape_as(conv.weight))
    conv.bias = nn.Parameter(rows[..., -1].flatten().float(), requires_grad=False)
