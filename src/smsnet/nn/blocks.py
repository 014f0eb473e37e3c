"""The building blocks of SMS-Net (Noh, Moon and Lee, 2024), under the paper's names."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

WIDTH = 144
"""Channels between blocks."""
DILATIONS = (1, 2, 3)
GATE_FACTOR = 2
"""On the gate's sigmoid, so that a gate starts by passing its channels unchanged."""


class ConvNorm(nn.Module):
    """A size-keeping convolution without bias, batch normalisation and, by default, a ReLU."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: tuple[int, int] = (1, 1),
        *,
        groups: int = 1,
        dilation: int = 1,
        relu: bool = True,
    ) -> None:
        super().__init__()
        padding = (kernel[0] // 2 * dilation, kernel[1] // 2 * dilation)
        self.conv = nn.Conv2d(inputs, outputs, kernel, padding=padding, dilation=dilation, groups=groups, bias=False)
        self.norm = nn.BatchNorm2d(outputs)
        self.relu = relu

    def forward(self, x: Tensor) -> Tensor:
        x = self.norm(self.conv(x))
        return F.relu(x) if self.relu else x


def depthwise(channels: int, kernel: tuple[int, int] = (3, 3), *, dilation: int = 1, relu: bool = False) -> ConvNorm:
    return ConvNorm(channels, channels, kernel, groups=channels, dilation=dilation, relu=relu)


def heatmap_head(channels: int, joints: int) -> nn.Conv2d:
    """The 1x1 that reads heatmaps, starting from nearly flat ones."""
    head = nn.Conv2d(channels, joints, 1)
    nn.init.normal_(head.weight, std=1e-3)
    head.bias = nn.Parameter(torch.zeros(joints))
    return head


def upsample(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2.0, mode="nearest")


def interleave(kept: Tensor, made: Tensor) -> Tensor:
    """The channel shuffle: kept[0], made[0], kept[1], made[1] and so on."""
    return torch.stack([kept, made], 2).flatten(1, 2)


class Ghost(nn.Module):
    """GhostNetV2's module: half the channels made cheaply from the other half, all gated by a long-range attention."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.primary = ConvNorm(inputs, outputs // 2)
        self.cheap = depthwise(outputs // 2, relu=True)
        self.attention = nn.Sequential(
            ConvNorm(inputs, outputs, relu=False), depthwise(outputs, (1, 5)), depthwise(outputs, (5, 1))
        )

    def forward(self, x: Tensor) -> Tensor:
        primary = self.primary(x)
        attention = self.attention(F.avg_pool2d(x, 2)).sigmoid()
        return torch.cat([primary, self.cheap(primary)], 1) * upsample(attention)


class SpatialWeighting(nn.Module):
    """Scales each channel by a factor computed from the means of all of them."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.reduce = nn.Linear(channels, channels // 4)
        self.expand = nn.Linear(channels // 4, channels)

    def forward(self, x: Tensor) -> Tensor:
        factors = self.expand(F.relu(self.reduce(x.mean((2, 3))))).sigmoid()
        return x * factors[:, :, None, None]


class ShuffleGated(nn.Module):
    """The encoder's block: half the channels pass through a learned gate, the rest through three chained branches."""

    def __init__(self, wide: int = 40, narrow: int = 16) -> None:
        super().__init__()
        self.gate = nn.Parameter(torch.zeros(WIDTH // 2))
        self.ghost = Ghost(WIDTH // 2, wide)
        self.depthwise1 = depthwise(wide)
        self.pointwise = ConvNorm(wide, narrow)
        self.depthwise2 = depthwise(narrow, relu=True)
        self.depthwise3 = depthwise(narrow)
        self.weighting = nn.ModuleList(SpatialWeighting(channels) for channels in (wide, narrow, narrow))

    def forward(self, x: Tensor) -> Tensor:
        kept, rest = x.chunk(2, 1)
        first = self.depthwise1(self.ghost(rest))
        second = self.depthwise2(self.pointwise(first))
        branches = (first, second, self.depthwise3(second))
        made = torch.cat([weigh(branch) for weigh, branch in zip(self.weighting, branches, strict=True)], 1)
        return interleave(kept * self.gates().to(x.dtype)[:, None, None], made)

    def gates(self) -> Tensor:
        return GATE_FACTOR * self.gate.sigmoid()


class MultiDilation(nn.Module):
    """The decoder's block: half the channels pass, the rest go through three dilations side by side."""

    def __init__(self) -> None:
        super().__init__()
        self.ghost = Ghost(WIDTH // 2, WIDTH // 2)
        self.dilated = nn.ModuleList(depthwise(WIDTH // 2, dilation=rate) for rate in DILATIONS)
        self.weighting = SpatialWeighting(WIDTH // 2)

    def forward(self, x: Tensor) -> Tensor:
        kept, rest = x.chunk(2, 1)
        ghost = self.ghost(rest)
        near, middle, far = (convolve(ghost) for convolve in self.dilated)
        return interleave(kept, self.weighting(near + middle + far))


class SoftGated(nn.Module):
    """The block that the paper compares its encoder with (Bulat et al., 2020): dense 3x3s and a gated skip."""

    def __init__(self) -> None:
        super().__init__()
        self.gate = nn.Parameter(torch.ones(WIDTH, 1, 1))
        self.first = ConvNorm(WIDTH, WIDTH // 2, (3, 3))
        self.second = ConvNorm(WIDTH // 2, WIDTH // 4, (3, 3))
        self.third = ConvNorm(WIDTH // 4, WIDTH // 4, (3, 3))

    def forward(self, x: Tensor) -> Tensor:
        first = self.first(x)
        second = self.second(first)
        return x * self.gate.to(x.dtype) + torch.cat([first, second, self.third(second)], 1)
