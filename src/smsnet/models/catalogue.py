"""Models by name or path, and the skeletons that their heads can give."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from smsnet.core.errors import InputError
from smsnet.core.skeleton import COCO, FULL, MPII, Skeleton
from smsnet.models.model_file import ModelFile

ModelSource = str | os.PathLike[str] | ModelFile

SHIPPED = Path(__file__).parent / "weights"
STACKS_BY_SIZE = {"tiny": 1, "small": 2, "large": 4, "huge": 8}
SMALL_CROP = "192x128"
OTHER_SHIPPED = ("mpii", "detector")
SKELETONS = {"coco": COCO, "full": FULL, "mpii": MPII}
_MADE_FROM = {
    "upper_neck": ["neck"],
    "pelvis": ["left_hip", "right_hip"],
    "thorax": ["left_shoulder", "right_shoulder"],
}
"""MPII's joints that have no head of their own."""
HEAD = re.compile(r"(stacks\.\d+\.)?heatmaps\.(weight|bias)")


def open_model(model: ModelSource, kind: str | None = None, skeleton: str | None = None) -> ModelFile:
    """A shipped model by name (a size, "mpii" or "detector") or a model file by path, checked to be of `kind`.

    Without a `skeleton`, a shipped size gives COCO's joints and a file gives all of its own.
    """
    if isinstance(model, ModelFile):
        found = model
    elif not isinstance(model, str | os.PathLike):
        raise InputError(f"A model is a size or a path, not {type(model).__name__}.")
    elif isinstance(model, str) and model in (*STACKS_BY_SIZE, "mpii"):
        skeleton = skeleton or ("mpii" if model == "mpii" else "coco")
        found = _shipped(model, named_skeleton(skeleton))
    elif model == "detector":
        found = replace(ModelFile.read(SHIPPED / "detector.safetensors"), name="detector")
    elif Path(model).is_file():
        found = ModelFile.read(Path(model))
    elif model == "deep":
        raise InputError(
            "No weights are shipped for deep, as it needs a GPU to train. Train it with: smsnet train DATA --size deep "
            "--out run, and give run/model.safetensors as the model."
        )
    else:
        raise InputError(f"{model}: no such model. Give tiny, small, large, huge, mpii or the path of a model file.")
    if kind not in (None, found.spec.kind):
        raise InputError(f"{found.name} is a {found.spec.kind} model, but a {kind} model is needed here.")
    return found if skeleton is None else _with_skeleton(found, named_skeleton(skeleton))


def _shipped(name: str, skeleton: Skeleton) -> ModelFile:
    """COCO's joints keep weights of their own, since tuning the trunk for the feet costs them 0.3 AP."""
    stacks = STACKS_BY_SIZE.get(name, STACKS_BY_SIZE["large"])
    main, small = (
        _with_skeleton(ModelFile.read(SHIPPED / f"{file}.safetensors", stacks), skeleton)
        for file in ("coco" if skeleton == COCO else "full", SMALL_CROP)
    )
    return replace(main, name=name, parts={SMALL_CROP: small})


def weight_paths(options: dict[str, Any]) -> list[Path]:
    """Where an estimator with these arguments may take weights from: the shipped folder, and any files they name."""
    named = (Path(name) for key in ("model", "detector") if (name := options.get(key)))
    return [SHIPPED, *filter(Path.is_file, named)]


def named_skeleton(name: str) -> Skeleton:
    if not isinstance(name, str) or name not in SKELETONS:
        raise InputError(f"The skeleton is {name!r}, but it must be one of {', '.join(SKELETONS)}.")
    return SKELETONS[name]


def _with_skeleton(model: ModelFile, skeleton: Skeleton) -> ModelFile:
    """The model with only the heads that the skeleton needs, so that the others cost nothing."""
    own = model.spec.skeleton
    if own is None or own == skeleton:
        return model
    sources = [[name] if own.get(name) is not None else _MADE_FROM.get(name, [name]) for name in skeleton.names]
    try:
        rows = np.array([(own.find(names[0]), own.find(names[-1])) for names in sources])
    except InputError as error:
        raise InputError(f"{model.name} cannot give that skeleton. {error}") from None
    spec = replace(
        model.spec,
        skeleton=skeleton,
        architecture=model.spec.architecture | {"joints": len(skeleton)},
        midpoints=tuple((joint, *map(skeleton.find, names)) for joint, names in enumerate(sources) if len(names) == 2),
    )
    # A midpoint's heatmap is the mean of its ends', which is where training from this model starts.
    heads = {key: value[rows].mean(1) for key, value in model.weights.items() if HEAD.fullmatch(key)}
    parts = {name: _with_skeleton(part, skeleton) for name, part in model.parts.items()}
    return ModelFile(spec, model.weights | heads, model.name, parts)
