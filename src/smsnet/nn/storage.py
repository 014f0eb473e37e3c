"""Between PyTorch modules and model files."""

from typing import Any

import numpy as np
import torch
from torch import nn

from smsnet.core.errors import InputError
from smsnet.core.geometry import Size
from smsnet.core.skeleton import Skeleton
from smsnet.models.model_file import ModelFile, ModelSpec
from smsnet.nn.detector import PersonDetector
from smsnet.nn.pose import SMSNet
from smsnet.nn.teacher import Teacher
from smsnet.nn.tracing import trace_blocks


def to_model_file(
    network: Any, input_size: Size, skeleton: Skeleton | None = None, provenance: dict[str, str] | None = None
) -> ModelFile:
    """A copy of the network's weights with all that is needed to run them. Its `write` saves it."""
    spec = ModelSpec(
        kind="detector" if isinstance(network, PersonDetector) else "pose",
        architecture=dict(network.architecture),
        input_size=input_size,
        skeleton=skeleton,
        provenance=provenance or {},
        blocks=trace_blocks(network),
    )
    return ModelFile(spec, weights_of(network))


def weights_of(network: nn.Module) -> dict[str, np.ndarray]:
    state = network.state_dict()
    return {key: value.float().cpu().numpy().copy() for key, value in state.items() if value.is_floating_point()}


def build_network(kind: str, architecture: dict[str, Any], *, pretrained: bool = False) -> nn.Module:
    """An untrained module. Only `pretrained`, which no model file can set, fetches ImageNet's weights."""
    settings = dict(architecture)
    if kind == "detector":
        return PersonDetector(**settings, pretrained=pretrained)
    if settings.pop("network", None) == "teacher":
        return Teacher(settings["joints"], settings["backbone"], pretrained=pretrained)
    return SMSNet(**settings, pretrained=pretrained)


def load_network(model: ModelFile) -> nn.Module:
    """The module that a model file describes, with its weights, in evaluation mode."""
    try:
        network = build_network(model.spec.kind, model.spec.architecture)
        network.load_state_dict({key: torch.from_numpy(value) for key, value in model.weights.items()})
    except InputError as error:
        raise InputError(f"{model.name}: {error}") from None
    except (TypeError, KeyError, AttributeError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(
            f"{model.name}: the model is damaged: its weights do not fit its description ({cause})."
        ) from None
    return network.eval()
