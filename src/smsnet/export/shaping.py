"""Stand-ins for the network's blocks that compute the same with fewer or better supported operations."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import cast

import torch
from timm.layers import BatchNormAct2d
from timm.models._efficientnet_blocks import InvertedResidual, SqueezeExcite
from torch import Tensor, nn
from torch.nn import functional as F

from smsnet.core.geometry import Size
from smsnet.nn.blocks import WIDTH, ConvNorm, Ghost, MultiDilation, ShuffleGated, SpatialWeighting, upsample
from smsnet.nn.teacher import TOKEN_STRIDE, Teacher

HALF = WIDTH // 2
INT8_MARK = "in_int8"
"""Converters name operations after the modules around them. Those with this in their name are quantised."""
SIGMOID_REACH = 7.0
"""Beyond this a sigmoid is flat to eight bits, so its input needs no wider range."""


def reshaped(network: nn.Module, *, channels_last: bool, for_int8: bool) -> nn.Module:
    """The network with its blocks replaced in place. Blocks that have no stand-in are exported as they are."""
    for name, child in network.named_children():
        block = reshaped(child, channels_last=channels_last, for_int8=for_int8)
        if type(block) is ShuffleGated:
            block = _ShuffleGated(block, channels_last, for_int8)
        elif type(block) is MultiDilation:
            block = _MultiDilation(block, channels_last, for_int8)
        elif type(block) is SqueezeExcite:
            block = _Weighting(block.conv_reduce, block.act1, block.conv_expand, block.gate)
        elif (for_int8 or not channels_last) and type(block) is Ghost:
            block = _Ghost(block)
        elif for_int8 and type(block) is BatchNormAct2d and type(block.act) is nn.SiLU:
            block.act = _SiLU(block.num_features)
        # The trunk that carries the sum from stack to stack, and the backbone's first block, lose too much in int8.
        if for_int8 and type(block) in (InvertedResidual, ConvNorm, _Ghost) and name != "project":
            block = _marked(block)
        setattr(network, name, block)
    return network


def fix_positions(teacher: Teacher, size: Size) -> None:
    """Resample a transformer's position embedding to one size now: no converter has the filter that does it."""
    teacher.backbone.set_input_size(
        tuple(side // TOKEN_STRIDE * 14 for side in size) if teacher.reduction == 14 else size
    )
    teacher.backbone.dynamic_img_size, teacher.backbone.patch_embed.flatten = False, True


def _marked(block: nn.Module) -> nn.Module:
    return nn.Sequential(OrderedDict({INT8_MARK: block}))


class _Weighting(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x * super().forward(F.adaptive_avg_pool2d(x, 1))


def _side_by_side(parts: Sequence[SpatialWeighting]) -> _Weighting:
    """One weighting of several tensors joined, on 1x1 convolutions so that nothing changes rank or layout."""

    def joined(layers: list[nn.Linear]) -> nn.Conv2d:
        weight = torch.block_diag(*(layer.weight for layer in layers))
        conv = nn.Conv2d(weight.shape[1], weight.shape[0], 1)
        conv.load_state_dict({"weight": weight[..., None, None], "bias": torch.cat([layer.bias for layer in layers])})
        return conv

    reduce, expand = joined([part.reduce for part in parts]), joined([part.expand for part in parts])
    return _Weighting(reduce, nn.ReLU(), expand, nn.Sigmoid())


def _channel_scaling(factors: Tensor, size: int = 1) -> nn.Conv2d:
    """A factor for each channel, on the sum of each size x size cell. As a convolution, `equalise` may change it."""
    conv = nn.Conv2d(len(factors), len(factors), size, stride=size, groups=len(factors), bias=False)
    conv.load_state_dict({"weight": factors.view(-1, 1, 1, 1).expand_as(conv.weight)})
    return conv


def _interleave_planes(kept: Tensor, made: Tensor) -> Tensor:
    """`interleave` as one copy, with every size a constant so that no operation has to work one out."""
    height, width = map(int, kept.shape[2:])
    return torch.cat([kept, made], 2).reshape(-1, WIDTH, height, width)


def _interleave_last(kept: Tensor, made: Tensor) -> Tensor:
    """`interleave` with one transpose where channels come last, in place of three."""
    height, width = map(int, kept.shape[2:])
    pairs = torch.cat([kept, made], 1).permute(0, 2, 3, 1).reshape(-1, height * width, 2, HALF)
    return pairs.transpose(2, 3).reshape(-1, height, width, WIDTH).permute(0, 3, 1, 2)


def _entry(for_int8: bool) -> nn.Module:
    """Where a branch leaves the trunk. The trunk's channels cannot be rescaled freely, but this copy's can."""
    return _channel_scaling(torch.ones(HALF)) if for_int8 else nn.Identity()


class _Gate(nn.Module):
    def __init__(self, factors: Tensor) -> None:
        super().__init__()
        self.factors = nn.Buffer(factors.view(1, -1, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        return x * self.factors


class _ShuffleGated(nn.Module):
    def __init__(self, block: ShuffleGated, channels_last: bool, for_int8: bool) -> None:
        super().__init__()
        self.entry, self.weighting = _entry(for_int8), _side_by_side(cast(list, block.weighting))
        self.branch1 = nn.Sequential(block.ghost, block.depthwise1)
        self.branch2 = nn.Sequential(block.pointwise, block.depthwise2)
        self.branch3 = block.depthwise3
        self.gate = (_channel_scaling if for_int8 else _Gate)(block.gates().detach())
        self.interleave = _interleave_last if channels_last else _interleave_planes

    def forward(self, x: Tensor) -> Tensor:
        kept, rest = x.split(HALF, 1)
        first = self.branch1(self.entry(rest))
        second = self.branch2(first)
        return self.interleave(self.gate(kept), self.weighting(torch.cat([first, second, self.branch3(second)], 1)))


class _MultiDilation(nn.Module):
    def __init__(self, block: MultiDilation, channels_last: bool, for_int8: bool) -> None:
        super().__init__()
        self.entry, self.weighting = _entry(for_int8), _side_by_side([block.weighting])
        self.ghost, self.dilated = block.ghost, _marked(_Sum(*block.dilated)) if for_int8 else _Sum(*block.dilated)
        self.interleave = _interleave_last if channels_last else _interleave_planes

    def forward(self, x: Tensor) -> Tensor:
        kept, rest = x.split(HALF, 1)
        return self.interleave(kept, self.weighting(self.dilated(self.ghost(self.entry(rest)))))


class _Sum(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        first, *others = (layer(x) for layer in self)
        return sum(others, first)


class _Ghost(nn.Module):
    """Pools with a convolution: ONNX Runtime's average pool is slow on 72 channels, as it and LiteRT's are in int8."""

    def __init__(self, block: Ghost) -> None:
        super().__init__()
        self.primary, self.cheap = block.primary, block.cheap
        pool = _channel_scaling(torch.full([HALF], 0.25), size=2)
        self.attention = nn.Sequential(pool, block.attention, nn.Sigmoid())

    def forward(self, x: Tensor) -> Tensor:
        primary = self.primary(x)
        return torch.cat([primary, self.cheap(primary)], 1) * upsample(self.attention(x))


class _SiLU(nn.Module):
    """Gives the sigmoid a copy of its own, so that the channels of `x` itself are free to be rescaled."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.copy = _channel_scaling(torch.ones(channels))

    def forward(self, x: Tensor) -> Tensor:
        return x * self.copy(x).sigmoid()
