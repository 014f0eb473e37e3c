"""The model file: safetensors, with everything needed to run the weights as JSON in its metadata."""

import json
import math
import re
from collections import defaultdict
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from smsnet.core.errors import InputError
from smsnet.core.geometry import Size
from smsnet.core.skeleton import Skeleton
from smsnet.formats.files import atomic_path

FORMAT_VERSION = 2
METADATA_KEY = "smsnet"
DETECTOR_PART = "detector"
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
SIDE_MULTIPLE = {"pose": 64, "detector": 32}
LONGEST_INPUT_SIDE = 2048
MOST_STACKS = 64
FIRST_BLOCK_SETTINGS: dict[str, dict[str, Any]] = {
    "shuffle_gated": {"epsilon": 1e-5, "gate_factor": 2},
    "multi_dilation": {"epsilon": 1e-5, "dilations": [1, 2, 3]},
}
"""What the paper's two blocks are in a file whose trace does not say, as none of version 1 does."""
_STACK = re.compile(r"(?:\w+/)?stacks\.(\d+)\.")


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
        midpoints: rows of three joints, of which the first is put halfway between the others after decoding.
    """

    kind: str
    architecture: dict[str, Any]
    input_size: Size
    skeleton: Skeleton | None = None
    mean: tuple[float, ...] = IMAGENET_MEAN
    std: tuple[float, ...] = IMAGENET_STD
    provenance: dict[str, str] = field(default_factory=dict)
    blocks: tuple[dict[str, Any], ...] = ()
    midpoints: tuple[tuple[int, ...], ...] = ()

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
        joints = range(len(self.skeleton or ()))
        if not all(len(row) == 3 and all(type(j) is int and j in joints for j in row) for row in self.midpoints):
            raise InputError("each midpoint must be three of the skeleton's joints")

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
                blocks=tuple(FIRST_BLOCK_SETTINGS.get(b.get("kind", ""), {}) | b for b in map(dict, fields["blocks"])),
                midpoints=tuple(map(tuple, fields.get("midpoints", ()))),
            )
        except InputError as error:
            raise InputError(f"{source}: {str(error).rstrip('.')}.") from None
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise InputError(f"{source}: the model's description is damaged ({error!r}).") from None


@dataclass(frozen=True, eq=False)
class ModelFile:
    """A network's description and float32 weights.

    Attributes:
        name: what messages call it.
        parts: other networks in the same file: its own detector, and weights for other crops, named as "192x128".
    """

    spec: ModelSpec
    weights: dict[str, np.ndarray] = field(repr=False)
    name: str = "model"
    parts: dict[str, "ModelFile"] = field(default_factory=dict, repr=False)

    @classmethod
    def read(cls, path: Path, most_stacks: int = MOST_STACKS) -> "ModelFile":
        """Stacks past `most_stacks` are not read."""
        try:
            with safe_open(path, "numpy") as file:
                metadata = file.metadata() or {}
                keys = [key for key in file.keys() if _stack_of(key) < most_stacks]  # noqa: SIM118
                tensors = {key: file.get_tensor(key).astype(np.float32, copy=False) for key in keys}
        except (SafetensorError, OSError, TypeError) as error:
            raise InputError(f"{path}: not a model file, or a damaged one ({error}).") from None
        if METADATA_KEY not in metadata:
            raise InputError(f"{path}: a safetensors file, but not an smsnet model: it has no description.")
        weights: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
        for key, value in tensors.items():
            part, _, name = key.rpartition("/")
            weights[part][name] = value

        def network(part: str) -> ModelFile:
            spec = ModelSpec.from_json(metadata[_in_part(part, METADATA_KEY)], path)
            if not weights[part] or not np.isfinite(np.concatenate([*map(np.ravel, weights[part].values())])).all():
                raise InputError(f"{path}: the model is damaged: its weights are missing or not finite.")
            return cls(spec, weights[part], str(path))._at_most(most_stacks)

        names = sorted(key.rpartition("/")[0] for key in metadata if key.endswith(f"/{METADATA_KEY}"))
        model = replace(network(""), parts={name: network(name) for name in names})
        for name, each in model.parts.items():
            wanted = ("detector", None) if name == DETECTOR_PART else ("pose", model.spec.skeleton)
            if (each.spec.kind, each.spec.skeleton) != wanted:
                raise InputError(f"{path}: the model is damaged: its part {name!r} does not fit the rest.")
        return model

    def write(self, path: Path) -> None:
        networks = {"": self, **self.parts}
        metadata = {_in_part(part, METADATA_KEY): each.spec.to_json() for part, each in networks.items()}
        tensors = {
            _in_part(part, key): np.ascontiguousarray(value)
            for part, each in networks.items()
            for key, value in each.weights.items()
        }
        with atomic_path(path) as temporary:
            temporary.write_bytes(save(tensors, metadata))

    @property
    def by_size(self) -> dict[Size, "ModelFile"]:
        """The network for each input size, the main one first."""
        others = (part for name, part in self.parts.items() if name != DETECTOR_PART)
        return {each.spec.input_size: each for each in (replace(self, parts={}), *others)}

    def first_stacks(self, stacks: int) -> "ModelFile":
        """The smaller network that the first stacks of this one are."""
        if not 1 <= stacks <= self.spec.stacks:
            raise InputError(f"{self.name} has {self.spec.stacks} stacks, so it cannot run {stacks}.")
        return self._at_most(stacks)

    def _at_most(self, stacks: int) -> "ModelFile":
        if self.spec.kind != "pose" or stacks >= self.spec.stacks:
            return self
        blocks = self.spec.blocks
        ends = [index + 1 for index, block in enumerate(blocks) if block.get("kind") == "output"]
        spec = replace(
            self.spec,
            architecture=self.spec.architecture | {"stacks": stacks},
            blocks=blocks[: ends[stacks - 1]] if len(ends) >= stacks else (),
        )
        weights = {key: value for key, value in self.weights.items() if _stack_of(key) < stacks}
        return ModelFile(spec, weights, self.name, {name: part._at_most(stacks) for name, part in self.parts.items()})


def _in_part(part: str, key: str) -> str:
    return f"{part}/{key}" if part else key


def _stack_of(key: str) -> int:
    match = _STACK.match(key)
    return int(match[1]) if match else 0
