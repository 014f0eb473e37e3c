"""The network that a run starts from: ImageNet's backbone, or a model carried over to a new skeleton or depth."""

import re
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import nn

from smsnet.core.errors import InputError
from smsnet.datasets.records import match_joints
from smsnet.models.model_file import ModelFile, ModelSpec
from smsnet.models.paper import COCO_CROP, DEFAULT_PARTS, MPII_CROP
from smsnet.nn import load_network
from smsnet.nn.storage import build_network
from smsnet.nn.tracing import trace_blocks
from smsnet.training.mixture import Mixture
from smsnet.training.recipes import Changes, Recipe

_BACKBONE = re.compile(r"features\.(?!project|lateral|smooth)|backbone\.|conv_stem\.|bn1\.|blocks\.")
_HEAD = re.compile(r"(stacks\.\d+\.)?(heatmaps|output)\.")
_PARTLY_SHUT = -1.5


@dataclass(frozen=True)
class InitialModel:
    """A network ready to train.

    Attributes:
        source: the model that it was carried over from.
        fresh_joints: those that the source has no head for.
    """

    network: Any
    spec: ModelSpec
    source: ModelFile | None
    fresh_joints: tuple[int, ...]


def settings_of(model: ModelFile) -> Changes:
    """The recipe's settings that describe this model."""
    architecture, size = model.spec.architecture, {"input_size": model.spec.input_size}
    if model.spec.kind == "detector":
        return {"network": "detector"} | size
    described = {"network": "sms-net", "stacks": 1, **DEFAULT_PARTS}
    return {name: architecture.get(name, default) for name, default in described.items()} | size


def is_in_backbone(name: str) -> bool:
    return _BACKBONE.match(name) is not None


def head_names(network: nn.Module) -> list[str]:
    return [name for name, _ in network.named_modules() if _HEAD.fullmatch(f"{name}.")]


def initial_model(recipe: Recipe, mixture: Mixture, source: ModelFile | None, resuming: bool) -> InitialModel:
    """Built on the CPU, with what the recipe freezes frozen, and each normalisation in the mode it trains in."""
    spec = _spec(recipe, mixture, source)
    source = source and source.by_size.get(spec.input_size, source)
    torch.manual_seed(recipe.seed)
    network: Any = build_network(
        spec.kind, spec.architecture, pretrained=recipe.pretrained and not (source or resuming)
    )
    spec = replace(spec, architecture=network.architecture, blocks=trace_blocks(network))
    if not spec.blocks:
        _check_that_it_runs(network, spec)
    fresh = _carry_over(source, network, spec) if source else ()
    _freeze(network, recipe, source, has_fresh_heads=bool(fresh))
    return InitialModel(network, spec, source, fresh)


def _spec(recipe: Recipe, mixture: Mixture, source: ModelFile | None) -> ModelSpec:
    for name, value in settings_of(source).items() if source else ():
        if name not in ("stacks", "input_size") and getattr(recipe, name) != value:
            raise InputError(
                f"The {name} of the model to start from is {value}, but the settings ask for {getattr(recipe, name)}. "
                "Leave out --from, or that setting."
            )
    architecture: dict[str, Any] = {}
    if mixture.skeleton is not None:
        architecture = {"joints": len(mixture.skeleton), "backbone": recipe.backbone}
        if recipe.network == "teacher":
            architecture |= {"network": "teacher", "stacks": 1}
        else:
            architecture |= {name: getattr(recipe, name) for name in ("stacks", *DEFAULT_PARTS)}
    size = recipe.input_size or (MPII_CROP if mixture.sets[0].format == "mpii" else COCO_CROP)
    spec = ModelSpec(recipe.kind, architecture, size, mixture.skeleton)
    if small := recipe.small_size:
        replace(spec, input_size=small)  # Refuses sides that no model can have.
        if small == size or small[0] > size[0] or small[1] > size[1]:
            raise InputError(
                "--small-size is {}x{}, but it must be smaller than the crop, {}x{}.".format(*small, *size)
            )
    return replace(spec, mean=source.spec.mean, std=source.spec.std) if source else spec


def _check_that_it_runs(network: nn.Module, spec: ModelSpec) -> None:
    """Some of timm's models take only one size, or give their channels last."""
    try:
        with torch.no_grad():
            network.eval()(torch.zeros(1, 3, *spec.input_size))
    except (AssertionError, RuntimeError, TypeError, ValueError) as error:
        cause, backbone = " ".join(str(error).split())[:200], spec.architecture["backbone"]
        raise InputError(f"The backbone {backbone} does not fit this network and input size ({cause}).") from None


def _carry_over(source: ModelFile, network: Any, spec: ModelSpec) -> tuple[int, ...]:
    """Copy the source's weights into the network, and return the joints whose heads stay as they were built."""
    given, state = load_network(source).state_dict(), network.state_dict()
    matches = {}
    if spec.skeleton is not None and source.spec.skeleton is not None:
        matches = match_joints(spec.skeleton, source.spec.skeleton)
    for name, value in state.items():
        # An added stack starts as a copy of the last trained one.
        origin = name if name in given else re.sub(r"\d+", str(source.spec.stacks - 1), name, count=1)
        if spec.kind == "pose" and _HEAD.match(name):
            value[list(matches)] = given[origin][list(matches.values())]
        else:
            value.copy_(given[origin])
        if origin != name and re.search(r"\.head\.(gate|weighting\.\d\.expand\.bias)$", name):
            # It then adds little to its input. Shut further, its gates never open and it learns nothing.
            value += _PARTLY_SHUT
    return tuple(joint for joint in range(len(spec.skeleton or ())) if joint not in matches)


def _freeze(network: nn.Module, recipe: Recipe, source: ModelFile | None, has_fresh_heads: bool) -> None:
    if source is None and recipe.freeze in ("carried", "trunk"):
        raise InputError(f"freeze={recipe.freeze} needs a trained model to start from. Give one with --from.")
    carried = source.weights if source else {}

    def is_frozen(name: str) -> bool:
        is_head = _HEAD.match(name) is not None
        return {
            "nothing": False,
            "backbone": is_in_backbone(name),
            "carried": name in carried and not (is_head and has_fresh_heads),
            "trunk": not is_head,
        }[recipe.freeze]

    for name, parameter in network.named_parameters():
        parameter.requires_grad_(not is_frozen(name))
    if not any(parameter.requires_grad for parameter in network.parameters()):
        raise InputError("freeze=carried leaves nothing to train. Add stacks with --stacks, or freeze less.")
    network.train()
    for name, module in network.named_modules():
        if isinstance(module, nn.BatchNorm2d):
            weight = f"{name}.weight"
            module.train(not (is_frozen(weight) or (recipe.freeze_norms and weight in carried)))
