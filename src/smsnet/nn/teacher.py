"""A large pose network, too slow to ship, whose labels teach SMS-Net."""

import math

from torch import Tensor, nn
from torch.nn import functional as F

from smsnet.core.errors import InputError
from smsnet.nn.backbones import create_backbone
from smsnet.nn.blocks import heatmap_head

DEFAULT_TEACHER = "vit_base_patch14_dinov2.lvd142m"
TOKEN_STRIDE = 16
WIDTH = 256


class Teacher(nn.Module):
    """A whole timm backbone, then up-convolutions to 1/4. It has the inputs and outputs of a one-stack SMS-Net."""

    def __init__(self, joints: int = 17, backbone: str = DEFAULT_TEACHER, *, pretrained: bool = False) -> None:
        super().__init__()
        self.architecture = {"network": "teacher", "stacks": 1, "joints": joints, "backbone": backbone}
        self.is_transformer = backbone.startswith(("vit_", "deit", "eva02"))
        options = {"dynamic_img_size": True, "drop_path_rate": 0.2} if self.is_transformer else {}
        self.backbone = create_backbone(backbone, pretrained, num_classes=0, **options)
        if not hasattr(self.backbone, "forward_intermediates"):
            raise InputError(f"timm gives no feature maps for {backbone}. Choose another backbone for the teacher.")
        last = self.backbone.feature_info[-1]
        self.reduction, channels = last["reduction"], last["num_chs"]
        layers: list[nn.Module] = []
        for _ in range(round(math.log2(self.reduction / 4))):
            layers += [nn.ConvTranspose2d(channels, WIDTH, 4, 2, 1, bias=False), nn.BatchNorm2d(WIDTH), nn.ReLU()]
            channels = WIDTH
        self.upsampling = nn.Sequential(*layers)
        self.heatmaps = heatmap_head(channels, joints)

    def forward(self, images: Tensor) -> list[Tensor]:
        if self.reduction == 14:
            # DINOv2's patches of 14 do not divide the crop, so it shrinks until a patch stands for 16 pixels.
            size = [side // TOKEN_STRIDE * self.reduction for side in images.shape[2:]]
            images = F.interpolate(images, size, mode="bilinear")
        (features,) = self.backbone.forward_intermediates(
            images, indices=1, norm=self.is_transformer, intermediates_only=True
        )
        return [self.heatmaps(self.upsampling(features))]
