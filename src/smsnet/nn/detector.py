"""The person detector: MobileNetV2 to 1/32 and a light top-down path back to 1/8."""

import torch
from torch import Tensor, nn

from smsnet.nn.backbones import create_backbone
from smsnet.nn.blocks import ConvNorm, depthwise, upsample


class PersonDetector(nn.Module):
    """Normalised (N, 3, H, W) pictures in; (N, 5, H / 8, W / 8) maps out.

    Map 0 is the score's logit. Maps 1 to 4 are the logs of the distances, in cells, to the box's left, top, right
    and bottom.
    """

    def __init__(self, width: int = 64, *, pretrained: bool = False) -> None:
        super().__init__()
        self.architecture = {"width": width}
        whole = create_backbone("mobilenetv2_100.ra_in1k", pretrained)
        self.conv_stem, self.bn1 = whole.conv_stem, whole.bn1
        self.blocks = nn.Sequential(*whole.blocks[:5], whole.blocks[5][:2])

        def separable() -> nn.Module:
            return nn.Sequential(depthwise(width, (5, 5)), ConvNorm(width, width))

        self.lateral = nn.ModuleList(ConvNorm(channels, width, relu=False) for channels in (160, 96, 32))
        self.smooth = nn.ModuleList(nn.Sequential(separable(), separable()) for _ in self.lateral)
        self.output = nn.Conv2d(width, 5, 1)
        nn.init.normal_(self.output.weight, std=0.01)
        # Start at a score of 1% and a box nine cells across.
        self.output.bias = nn.Parameter(torch.tensor([-4.6, 1.5, 1.5, 1.5, 1.5]))

    def forward(self, images: Tensor) -> Tensor:
        x, stages = self.bn1(self.conv_stem(images)), []
        for stage in self.blocks:
            x = stage(x)
            stages.append(x)
        y = self.smooth[0](self.lateral[0](stages[5]))
        y = self.smooth[1](self.lateral[1](stages[4]) + upsample(y))
        y = self.smooth[2](self.lateral[2](stages[2]) + upsample(y))
        return self.output(y)
