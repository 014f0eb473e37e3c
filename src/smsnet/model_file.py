"""The model file: safetensors, with everything needed to run the weights as JSON in its metadata."""

import json
import math
import os
import re
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from smsnet.errors import InputError
from smsnet.files import atomic_path
from smsnet.geometry import Size
from smsnet.skeleton import Skeleton

FORMAT_VERSION = 1
METADATA_KEY = "smsnet"
SHIPPED = Path(__file__).parent / "weights"
STACKS_BY_SIZE = {"tiny": 1, "small": 2, "large": 4, "huge": 8}
OTHER_SHIPPED = ("mpii", "detector")
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
SIDE_MULTIPLE = {"pose": 64, "detector": 32}
LONGEST_INPUT_SIDE = 2048
MOST_STACKS = 64


@dataclass(frozen=True)
class ModelSpec:
    """All that a model file holds but its weights.

    Attributes:
        kind: "pose" or "detector".
        architecture: the settings that the PyTorch module is built from.
        input_size: a pose network's crop; for a detector, the size that pictures are scaled to fit.
        skeleton: None for a detector.
        provenance: where the weights came from, as labelled lines of text.
        blocks: the module traced into steps for the fused engine; empty if it has parts that cannot be traced.
    """

    kind: str
    architecture: dict[str, Any]
    input_size: Size
    skeleton: Skeleton | None = None
    mean: tuple[float, ...] = IMAGENET_MEAN
    std: tuple[float, ...] = IMAGENET_STD
    provenance: dict[str, str] = field(default_factory=dict)
    blocks: tuple[dict[str, Any], ...] = ()

    def __post_init__(self) -> None:
        if self.kind not in SIDE_MULTIPLE:
            raise InputError(f"the kind of model is {self.kind!r}, not 'pose' or 'detector'")
        multiple = SIDE_MULTIPLE[self.kind]
        if len(self.input_size) != 2 or not all(
            isinstance(side, int) and 0 < side <= LONGEST_INPUT_SIDE and side % multiple == 0
            for side in self.input_size
        ):
            raise InputError(
                f"the input size is {self.input_size}, but it must be two multiples of {multiple}, "
                f"up to {LONGEST_INPUT_SIDE}"
            )
        values = (*self.mean, *self.std)
        if len(self.mean) != 3 or len(self.std) != 3 or not all(map(math.isfinite, values)) or min(self.std) <= 0:
            raise InputError("the normalisation must be three means and three positive deviations")
        if self.kind == "pose" and self.skeleton is None:
            raise InputError("a pose model needs a skeleton")
        if self.kind == "pose" and not (isinstance(self.stacks, int) and 1 <= self.stacks <= MOST_STACKS):
            raise InputError(f"a pose model has 1 to {MOST_STACKS} stacks, not {self.stacks!r}")

    @property
    def stacks(self) -> int:
        return self.architecture["stacks"]

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str, source: object) -> "ModelSpec":
        """Read what `to_json` wrote. `source` names the file in messages."""
        try:
            fields = json.loads(text)
            if (version := fields["format_version"]) > FORMAT_VERSION:
                raise InputError(
                    f"its format is version {version}, and this smsnet reads up to {FORMAT_VERSION}. Upgrade smsnet"
                )
            joints = fields["skeleton"]
            return cls(
                kind=fields["kind"],
                architecture=dict(fields["architecture"]),
                input_size=tuple(fields["input_size"]),
                skeleton=None if joints is None else Skeleton.from_names(**joints),
                mean=tuple(fields["mean"]),
                std=tuple(fields["std"]),
                provenance=dict(fields["provenance"]),
                blocks=tuple(map(dict, fields["blocks"])),
            )
        except InputError as error:
            raise InputError(f"{source}: {str(error).rstrip('.')}.") from None
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise InputError(f"{source}: the model's description is damaged ({error!r}).") from None


@dataclass(frozen=True, eq=False)
class ModelFile:
    """A network's description and float32 weights. `name` is what messages call it."""

    spec: ModelSpec
    weights: dict[str, np.ndarray] = field(repr=False)
    name: str = "model"

    @classmethod
    def read(cls, path: Path) -> "ModelFile":
        try:
            with safe_open(path, "numpy") as file:
                description = (file.metadata() or {}).get(METADATA_KEY)
                if description is None:
                    raise InputError(f"{path}: a safetensors file, but not an smsnet model: it has no description.")
                spec = ModelSpec.from_json(description, path)
                weights = {key: file.get_tensor(key).astype(np.float32, copy=False) for key in file.keys()}  # noqa: SIM118
        except (SafetensorError, OSError, TypeError) as error:
            raise InputError(f"{path}: not a model file, or a damaged one ({error}).") from None
        if not weights or not np.isfinite(np.concatenate([value.ravel() for value in weights.values()])).all():
            raise InputError(f"{path}: the model is damaged: its weights are missing or not finite.")
        return cls(spec, weights, str(path))

    def write(self, path: Path) -> None:
        tensors = {key: np.ascontiguousarray(value) for key, value in self.weights.items()}
        with atomic_path(path) as temporary:
            temporary.write_bytes(save(tensors, {METADATA_KEY: self.spec.to_json()}))

    def first_stacks(self, stacks: int) -> "ModelFile":
        """The smaller network that the first stacks of this one are."""
        if not 1 <= stacks <= self.spec.stacks:
            raise InputError(f"{self.name} has {self.spec.stacks} stacks, so it cannot run {stacks}.")

        def is_kept(name: str) -> bool:
            match = re.match(r"stacks\.(\d+)\.", name)
            return match is None or int(match[1]) < stacks

        blocks = self.spec.blocks
        ends = [index + 1 for index, block in enumerate(blocks) if block.get("kind") == "output"]
        spec = replace(
            self.spec,
            architecture=self.spec.architecture | {"stacks": stacks},
            blocks=blocks[: ends[stacks - 1]] if len(ends) >= stacks else (),
        )
        return ModelFile(spec, {key: value for key, value in self.weights.items() if is_kept(key)}, self.name)


def open_model(model: str | os.PathLike[str] | ModelFile, kind: str | None = None) -> ModelFile:
    """A shipped model by name (a size, "mpii" or "detector") or a model file by path, checked to be of `kind`."""
    if isinstance(model, ModelFile):
        found = model
    elif not isinstance(model, str | os.PathLike):
        raise InputError(f"A model is a size or a path, not {type(model).__name__}.")
    elif isinstance(model, str) and model in STACKS_BY_SIZE:
        found = replace(ModelFile.read(SHIPPED / "coco.safetensors").first_stacks(STACKS_BY_SIZE[model]), name=model)
    elif isinstance(model, str) and model in OTHER_SHIPPED:
        found = replace(ModelFile.read(SHIPPED / f"{model}.safetensors"), name=model)
    elif Path(model).is_file():
        found = ModelFile.read(Path(model))
    else:
        raise InputError(f"{model}: no such model. Give tiny, small, large, huge, mpii or the path of a model file.")
    if kind not in (None, found.spec.kind):
        raise InputError(f"{found.name} is a {found.spec.kind} model, but a {kind} model is needed here.")
    return found
