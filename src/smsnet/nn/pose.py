"""SMS-Net: a feature extractor and a stack of hourglasses, each of which reads out heatmaps."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from smsnet.models.paper import DEFAULT_PARTS
from smsnet.nn.backbones import cut_at_an_eighth
from smsnet.nn.blocks import WIDTH, ConvNorm, MultiDilation, ShuffleGated, SoftGated, heatmap_head, upsample
from smsnet.nn.pyramid import FeaturePyramid

LEVELS = 5
POOLED_LEVELS = (1, 2, 3)
ENCODERS = {"shuffle-gated": ShuffleGated, "soft-gated": SoftGated}


class FeatureExtractor(nn.Module):
    """A backbone down to 1/8, widened to the hourglass's channels and brought back to 1/4."""

    def __init__(self, backbone: str, pretrained: bool) -> None:
        super().__init__()
        layers, channels = cut_at_an_eighth(backbone, pretrained)
        for name, layer in layers.items():
            self.add_module(name, layer)
        self.project = ConvNorm(channels, WIDTH, relu=False)

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.children():
            x = layer(x)
            if isinstance(x, list):  # timm's feature wrapper gives a list of the maps asked for.
                (x,) = x
        return F.interpolate(x, scale_factor=2.0, mode="bilinear")


class DeepExtractor(FeaturePyramid):
    """A backbone down to 1/32 and back, so that most of the network's weights come trained on ImageNet."""

    def __init__(self, backbone: str, pretrained: bool, width: int = 96) -> None:
        super().__init__(backbone, width, pretrained)
        # On the large maps, as far as 1/8, SiLU would take a ninth of the whole network's time.
        for module in list[Any]([self.bn1, *self.blocks[: self.tapped[-1] + 1].modules()]):
            if isinstance(getattr(module, "act", None), nn.SiLU):
                module.act = nn.ReLU()
        self.project = ConvNorm(width, WIDTH, relu=False)

    def forward(self, images: Tensor) -> Tensor:
        return F.interpolate(self.project(super().forward(images)), scale_factor=2.0, mode="bilinear")


EXTRACTORS = {"shallow": FeatureExtractor, "deep": DeepExtractor}


class Hourglass(nn.Module):
    """One stack: five blocks down, five up, and one more whose output is added to the input."""

    def __init__(self, joints: int, encoder: str, decoder: str) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(ENCODERS[encoder]() for _ in range(LEVELS))
        self.concatenates_skips = {"multi-dilation": False, "3x3": True}[decoder]
        if self.concatenates_skips:
            self.decoder = nn.ModuleList(
                [nn.Identity(), *(ConvNorm(2 * WIDTH, WIDTH, (3, 3)) for _ in range(1, LEVELS))]
            )
        else:
            self.decoder = nn.ModuleList(MultiDilation() for _ in range(LEVELS))
        self.head = ShuffleGated()
        self.heatmaps = heatmap_head(WIDTH, joints)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        y, skips = x, []
        for level, encode in enumerate(self.encoder):
            y = encode(F.max_pool2d(y, 2) if level in POOLED_LEVELS else y)
            skips.append(y)
        for level, decode in zip(reversed(range(LEVELS)), self.decoder, strict=True):
            if level < LEVELS - 1:
                y = upsample(y) if level + 1 in POOLED_LEVELS else y
                y = torch.cat([skips[level], y], 1) if self.concatenates_skips else skips[level] + y
            y = decode(y)
        y = x + self.head(y)
        return y, self.heatmaps(y)


class SMSNet(nn.Module):
    """Normalised (N, 3, H, W) crops in; each stack's (N, joints, H / 4, W / 4) heatmap logits out.

    Args:
        backbone: any timm model with a feature map at 1/8.
        encoder: "shuffle-gated", or the ablation's "soft-gated".
        decoder: "multi-dilation", or the ablation's "3x3".
        extractor: "shallow", which cuts the backbone at 1/8, or "deep".
    """

    def __init__(
        self,
        stacks: int = 4,
        joints: int = 17,
        backbone: str = DEFAULT_PARTS["backbone"],
        encoder: str = DEFAULT_PARTS["encoder"],
        decoder: str = DEFAULT_PARTS["decoder"],
        extractor: str = DEFAULT_PARTS["extractor"],
        *,
        pretrained: bool = False,
    ) -> None:
        super().__init__()
        parts = {"backbone": backbone, "encoder": encoder, "decoder": decoder, "extractor": extractor}
        self.architecture = {"stacks": stacks, "joints": joints, **parts}
        self.features = EXTRACTORS[extractor](backbone, pretrained)
        self.stacks = nn.ModuleList(Hourglass(joints, encoder, decoder) for _ in range(stacks))

    def forward(self, images: Tensor) -> list[Tensor]:
        x, outputs = self.features(images), []
        for stack in self.stacks:
            x, heatmaps = stack(x)
            outputs.append(heatmaps)
        return outputs
