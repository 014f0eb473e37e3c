"""SMS-Net: a feature extractor and a stack of hourglasses, each of which reads out heatmaps."""

import timm
from torch import Tensor, nn
from torch.nn import functional as F

from smsnet.nn.blocks import WIDTH, ConvNorm, MultiDilation, ShuffleGated, upsample

LEVELS = 5
POOLED_LEVELS = (1, 2, 3)


class FeatureExtractor(nn.Module):
    """EfficientNet-B0 down to 1/8, widened to the hourglass's channels and brought back to 1/4."""

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        whole = timm.create_model("efficientnet_b0.ra_in1k", pretrained=pretrained)
        self.conv_stem, self.bn1, self.blocks = whole.conv_stem, whole.bn1, whole.blocks[:3]
        self.project = ConvNorm(40, WIDTH, relu=False)

    def forward(self, images: Tensor) -> Tensor:
        features = self.project(self.blocks(self.bn1(self.conv_stem(images))))
        return F.interpolate(features, scale_factor=2.0, mode="bilinear")


class Hourglass(nn.Module):
    """One stack: five blocks down, five up, and one more whose output is added to the input."""

    def __init__(self, joints: int) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(ShuffleGated() for _ in range(LEVELS))
        self.decoder = nn.ModuleList(MultiDilation() for _ in range(LEVELS))
        self.head = ShuffleGated()
        self.heatmaps = nn.Conv2d(WIDTH, joints, 1)
        nn.init.normal_(self.heatmaps.weight, std=1e-3)
        nn.init.zeros_(self.heatmaps.bias)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        y, skips = x, []
        for level, encode in enumerate(self.encoder):
            y = encode(F.max_pool2d(y, 2) if level in POOLED_LEVELS else y)
            skips.append(y)
        for level, decode in zip(reversed(range(LEVELS)), self.decoder, strict=True):
            if level < LEVELS - 1:
                y = skips[level] + (upsample(y) if level + 1 in POOLED_LEVELS else y)
            y = decode(y)
        y = x + self.head(y)
        return y, self.heatmaps(y)


class SMSNet(nn.Module):
    """Normalised (N, 3, H, W) crops in; each stack's (N, joints, H / 4, W / 4) heatmap logits out."""

    def __init__(self, stacks: int = 4, joints: int = 17, *, pretrained: bool = False) -> None:
        super().__init__()
        self.architecture = {"stacks": stacks, "joints": joints}
        self.features = FeatureExtractor(pretrained)
        self.stacks = nn.ModuleList(Hourglass(joints) for _ in range(stacks))

    def forward(self, images: Tensor) -> list[Tensor]:
        x, outputs = self.features(images), []
        for stack in self.stacks:
            x, heatmaps = stack(x)
            outputs.append(heatmaps)
        return outputs
