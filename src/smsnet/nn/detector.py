"""The person detector: a feature pyramid on MobileNetV2, and one 1x1 that reads scores and boxes."""

import torch
from torch import Tensor, nn

from smsnet.nn.pyramid import FeaturePyramid


class PersonDetector(FeaturePyramid):
    """Normalised (N, 3, H, W) pictures in; (N, 5, H / 8, W / 8) maps out, as `smsnet.core.box_maps` defines them."""

    def __init__(self, width: int = 64, *, pretrained: bool = False) -> None:
        super().__init__("mobilenetv2_100.ra_in1k", width, pretrained, last_blocks=2)
        self.architecture = {"width": width}
        self.output = nn.Conv2d(width, 5, 1)
        nn.init.normal_(self.output.weight, std=0.01)
        # Start at a score of 1% and a box nine cells across.
        self.output.bias = nn.Parameter(torch.tensor([-4.6, 1.5, 1.5, 1.5, 1.5]))

    def forward(self, images: Tensor) -> Tensor:
        return self.output(super().forward(images))
