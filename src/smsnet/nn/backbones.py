"""Backbones from timm, by name."""

import re
from typing import Any

import timm
from torch import nn

from smsnet.core.errors import InputError

STAGED_FAMILIES = ("EfficientNet", "MobileNetV3")
"""timm's classes that are a stem and a plain list of stages, MobileNetV2 among them."""


def create_backbone(name: str, pretrained: bool, **options: Any) -> Any:
    """timm's model of that name. Nothing is downloaded unless `pretrained`."""
    # The name may come from a user's model file, and timm takes "hf-hub:" and "local-dir:" as places to load from.
    if not (isinstance(name, str) and re.fullmatch(r"\w+(\.[\w-]+)?", name) and timm.is_model(name)):
        raise InputError(f"The backbone {name!r} is not one of timm's models. timm.list_models() names them.")
    try:
        return timm.create_model(name, pretrained=pretrained, **options)
    except Exception as error:  # The hub's client has many errors of its own.
        cause = " ".join(str(error).split())[:200]
        cure = " Its ImageNet weights come from huggingface.co; to do without them, set pretrained=false."
        raise InputError(f"The backbone {name} could not be built ({cause}).{cure if pretrained else ''}") from None


def cut_at_an_eighth(name: str, pretrained: bool) -> tuple[dict[str, nn.Module], int]:
    """The backbone's layers as far as its last map at 1/8 of the input, and that map's channels."""
    whole = create_backbone(name, pretrained)
    stages = getattr(whole, "feature_info", [])
    eighths = [index for index, stage in enumerate(stages) if stage["reduction"] == 8]
    if not eighths:
        raise InputError(f"The backbone {name} has no feature map at 1/8 of its input. Choose a convolutional one.")
    stage = stages[eighths[-1]]
    if type(whole).__name__ in STAGED_FAMILIES:
        layers = {"conv_stem": whole.conv_stem, "bn1": whole.bn1, "blocks": whole.blocks[: stage["stage"]]}
    else:
        layers = {"body": create_backbone(name, pretrained, features_only=True, out_indices=eighths[-1:])}
    return layers, stage["num_chs"]
