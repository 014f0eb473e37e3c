"""What a run is to do, settled and checked before it starts."""

import os
from dataclasses import dataclass, field, replace

import numpy as np

from smsnet.core.errors import InputError
from smsnet.core.skeleton import Skeleton
from smsnet.datasets import Dataset
from smsnet.models.catalogue import HEAD, OTHER_SHIPPED, SKELETONS, STACKS_BY_SIZE, open_model
from smsnet.models.model_file import DETECTOR_PART, ModelFile
from smsnet.models.paper import DEFAULT_PARTS
from smsnet.training import subject
from smsnet.training.initial_model import settings_of
from smsnet.training.machine import Machine
from smsnet.training.mixture import Mixture, Sources, read_mixture
from smsnet.training.recipes import GPU_BATCH_SIZES, RECIPES, Changes, Recipe, changed, read_recipe

FEW_SUBJECTS, START_FOR_FEW = 2000, "small"
"""Fewer labelled subjects than this are too few to train on from ImageNet's backbone, so a shipped model is tuned."""
SAMPLES_A_CORE, MOST_BUSY_CORES = 8, 8
_DESCRIBE_A_NEW_NETWORK = {"network", "stacks", "pretrained", *DEFAULT_PARTS}


@dataclass(frozen=True)
class TrainingPlan:
    """A recipe, its data, and the model to start from, if any.

    Attributes:
        given: the settings that the user chose. The rest are the recipe's, or follow from the data or the machine.
        shipped: the source's name, if it is a shipped model.
        start_is_default: whether the user asked for neither a source nor a recipe.
    """

    name: str
    recipe: Recipe
    mixture: Mixture
    source: ModelFile | None = None
    given: Changes = field(default_factory=dict)
    shipped: str | None = None
    start_is_default: bool = False


def plan_run(
    sources: Sources,
    recipe: str | None = None,
    changes: Changes | None = None,
    start_from: str | os.PathLike[str] | None = None,
    machine: Machine = Machine(),  # noqa: B008
) -> TrainingPlan:
    """Settings apply in this order: the named recipe, what suits the source and the data, a TOML file, and `changes`.

    Args:
        recipe: a recipe's name or a TOML file; by default fine-tune with `start_from` or few labels, and else fast.
    """
    name, given = read_recipe(recipe)
    given |= changes or {}
    start_is_default = name is None and start_from is None and not _DESCRIBE_A_NEW_NETWORK & given.keys()
    if name == "fine-tune" and start_from is None:
        start_from = "large"
    source = None if start_from is None else open_model(start_from)
    name = name or ("fast" if source is None else "fine-tune")
    settings = settings_of(source) if source else {}
    if source and RECIPES[name].network not in ("sms-net", settings["network"]):
        raise InputError(f"The {name} recipe cannot start from {source.name}, which is another kind of network.")
    asked = changed(RECIPES[name], settings | given)
    if asked.parts_only and source is None:
        raise InputError("--parts-only adds to a model. Name that model with --from.")
    mixture = read_mixture(sources, asked)
    if start_is_default and sum(dataset.people for dataset in mixture.sets) < FEW_SUBJECTS:
        name, start_from, source = "fine-tune", START_FOR_FEW, open_model(START_FOR_FEW)
        settings = settings_of(source)

    shipped = start_from if isinstance(start_from, str) and start_from in (*STACKS_BY_SIZE, *OTHER_SHIPPED) else None
    if shipped and mixture.skeleton and shipped != "detector":
        source = _shipped_for(shipped, mixture.skeleton)
    if asked.kind == "detector":
        settings |= {f"augment.{key}": value for key, value in RECIPES["detector"].augment}
    if source and DETECTOR_PART in source.parts and not asked.parts_only:
        settings["own_detector"] = True
    is_other = asked.network == "sms-net" and name != "paper" and not subject.is_person(mixture.sets[0])
    if is_other:
        settings |= _for_another_subject(mixture.sets[0], None if shipped else source, asked.parts_only)
    chosen = changed(RECIPES[name], settings | _batch_for(name, machine) | given)
    _check_parts(chosen, mixture, source)
    if is_other:
        turned = f"Samples are turned by up to {chosen.augment.rotation:g} degrees (augment.rotation)."
        note = "The subject is not a person" + ", so it gets its own detector" * chosen.own_detector
        mixture = replace(mixture, notes=(*mixture.notes, f"{note}. {turned}"))
    return TrainingPlan(name, chosen, mixture, source, given, shipped, start_is_default)


def _shipped_for(name: str, skeleton: Skeleton) -> ModelFile:
    """The shipped model in that skeleton if it has it, and else with the heads of all its skeletons."""
    for key, known in SKELETONS.items():
        if known.names == skeleton.names:
            return open_model(name, skeleton=key)
    full, mpii = open_model(name, skeleton="full"), open_model(name, skeleton="mpii")
    extra = [joint for joint, each in enumerate(SKELETONS["mpii"].names) if SKELETONS["full"].get(each) is None]
    every = Skeleton.from_names([*SKELETONS["full"].names, *(SKELETONS["mpii"].names[joint] for joint in extra)])
    spec = replace(full.spec, skeleton=every, architecture=full.spec.architecture | {"joints": len(every)})

    def joined(first: ModelFile, second: ModelFile) -> ModelFile:
        heads = {k: np.concatenate([v, second.weights[k][extra]]) for k, v in first.weights.items() if HEAD.match(k)}
        return ModelFile(replace(spec, input_size=first.spec.input_size), first.weights | heads, name)

    return replace(joined(full, mpii), parts={key: joined(part, mpii.parts[key]) for key, part in full.parts.items()})


def _for_another_subject(labels: Dataset, own_model: ModelFile | None, parts_only: bool) -> Changes:
    settings: Changes = {} if subject.has_a_way_up(labels) else {"augment.rotation": 180, "augment.rotated": 1}
    if parts_only:
        return settings
    return settings | {"own_detector": True} | ({} if own_model else {"input_size": subject.crop_size(labels)})


def _batch_for(name: str, machine: Machine) -> Changes:
    device = machine.chosen_device().type
    if device == "cuda" and name in GPU_BATCH_SIZES:
        return {"batch_size": GPU_BATCH_SIZES[name]}
    if device != "cpu" or name in ("paper", "teacher"):
        return {}
    cores = min(machine.chosen_threads(), MOST_BUSY_CORES) * int(os.environ.get("WORLD_SIZE", 1))
    return {"batch_size": max(SAMPLES_A_CORE * cores, RECIPES[name].batch_size)}


def _check_parts(recipe: Recipe, mixture: Mixture, source: ModelFile | None) -> None:
    adds_parts = recipe.own_detector or recipe.small_size
    if adds_parts and recipe.kind == "detector":
        raise InputError("A detector has no parts. Leave out --detector and --small-size.")
    if mixture.nobody and not (recipe.own_detector or recipe.kind == "detector"):
        raise InputError("--nobody teaches a detector, and this run trains none. Add --detector, or leave it out.")
    if recipe.own_detector:
        mixture.for_detector()
    if recipe.parts_only and source:
        if not adds_parts:
            raise InputError("--parts-only leaves nothing to train. Add --detector or --small-size.")
        if source.spec.skeleton and mixture.skeleton and source.spec.skeleton.names != mixture.skeleton.names:
            raise InputError(f"--parts-only needs labels with the very joints of {source.name}, in the same order.")
        if recipe.input_size != source.spec.input_size:
            raise InputError("--parts-only keeps the model's own crop. Give the new one with --small-size.")
