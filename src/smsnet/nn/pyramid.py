"""A backbone down to 1/32 and a light top-down path back to 1/8, which the detector and the deep extractor share."""

from typing import Any

from torch import Tensor, nn

from smsnet.core.errors import InputError
from smsnet.nn.backbones import STAGED_FAMILIES, create_backbone
from smsnet.nn.blocks import ConvNorm, depthwise, upsample


class FeaturePyramid(nn.Module):
    """Normalised (N, 3, H, W) pictures in; (N, width, H / 8, W / 8) features out.

    Args:
        last_blocks: how many blocks to keep of the backbone's first stage at 1/32; by default all.
    """

    def __init__(self, backbone: str, width: int, pretrained: bool, last_blocks: int | None = None) -> None:
        super().__init__()
        whole = create_backbone(backbone, pretrained)
        if type(whole).__name__ not in STAGED_FAMILIES:
            raise InputError(f"The deep extractor takes an EfficientNet or a MobileNet, and {backbone} is neither.")
        ends = {stage["reduction"]: stage["stage"] for stage in whole.feature_info if "stage" in stage}
        self.conv_stem, self.bn1 = whole.conv_stem, whole.bn1
        self.blocks: Any = nn.Sequential(*whole.blocks[: ends[16]], whole.blocks[ends[16]][:last_blocks])
        self.tapped = ends[16], ends[16] - 1, ends[8] - 1

        def separable() -> nn.Module:
            return nn.Sequential(depthwise(width, (5, 5)), ConvNorm(width, width))

        self.lateral = nn.ModuleList(ConvNorm(_outputs(self.blocks[i]), width, relu=False) for i in self.tapped)
        self.smooth = nn.ModuleList(nn.Sequential(separable(), separable()) for _ in self.tapped)

    def forward(self, images: Tensor) -> Tensor:
        x, stages = self.bn1(self.conv_stem(images)), []
        for stage in self.blocks:
            x = stage(x)
            stages.append(x)
        y = self.smooth[0](self.lateral[0](x))
        for level in (1, 2):
            y = self.smooth[level](self.lateral[level](stages[self.tapped[level]]) + upsample(y))
        return y


def _outputs(stage: nn.Module) -> int:
    return [module for module in stage.modules() if isinstance(module, nn.Conv2d)][-1].out_channels
