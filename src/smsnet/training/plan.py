"""What a run is to do, settled and checked before it starts."""

import hashlib
import os
from dataclasses import dataclass
from typing import Any

import torch

from smsnet.backends.pytorch import best_device
from smsnet.core.errors import InputError
from smsnet.models.catalogue import open_model
from smsnet.models.model_file import ModelFile
from smsnet.training.mixture import Mixture, Sources, read_mixture
from smsnet.training.recipes import GPU_BATCH_SIZES, RECIPES, Changes, Recipe, changed, read_recipe
from smsnet.training.start import settings_of


@dataclass(frozen=True)
class Machine:
    """How a run uses this computer. These may change when it resumes.

    Attributes:
        device: "cpu", "cuda", "cuda:N" or "mps"; by default the best there is.
        threads: CPU cores for this process; by default as many as PyTorch would take.
        cache_gb: memory for decoded photos. The rest are read from disk each time.
        compile: whether to compile the network's blocks with PyTorch, which pays on a GPU in a long run.
    """

    device: str | None = None
    threads: int | None = None
    cache_gb: float = 1.0
    compile: bool = False

    def chosen_device(self) -> torch.device:
        try:
            device = torch.device(self.device or best_device())
            if device.type not in ("cpu", "cuda", "mps"):
                raise RuntimeError("training runs on cpu, cuda or mps")
            if device.type == "cuda" and device.index is None:
                device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
            torch.empty(1, device=device)
        except (RuntimeError, AssertionError) as error:
            raise InputError(f"PyTorch cannot use the device {self.device!r}: {str(error).splitlines()[0]}") from None
        return device


@dataclass(frozen=True)
class Plan:
    """A recipe, its data, and the model to start from, if any."""

    name: str
    recipe: Recipe
    mixture: Mixture
    source: ModelFile | None = None

    def identity(self) -> dict[str, Any]:
        """What must be equal for two commands to be the same run."""
        start = None
        if self.source is not None:
            digest = hashlib.sha256()
            for name in sorted(self.source.weights):
                digest.update(self.source.weights[name].tobytes())
            start = digest.hexdigest()[:16]
        return {"data": self.mixture.fingerprint(), "start": start, **self.recipe.flattened()}


def plan_run(
    sources: Sources,
    recipe: str | None = None,
    changes: Changes | None = None,
    start_from: str | os.PathLike[str] | None = None,
    machine: Machine = Machine(),
) -> Plan:
    """Settings apply in this order: the named recipe, the starting model's shape, a TOML file, and `changes`.

    Args:
        recipe: a recipe's name or a TOML file; by default fine-tune with `start_from`, and fast without.
    """
    name, from_file = read_recipe(recipe)
    source = None if start_from is None else open_model(start_from)
    if name is None:
        name = "fast" if source is None else "fine-tune"
    if name == "fine-tune" and source is None:
        source = open_model("large")
    settings = settings_of(source) if source else {}
    if source and RECIPES[name].network not in ("sms-net", settings["network"]):
        raise InputError(f"The {name} recipe cannot start from {source.name}, which is another kind of network.")
    if source and source.spec.kind == "detector":
        settings |= {f"augment.{key}": value for key, value in RECIPES["detector"].augment}
    if name in GPU_BATCH_SIZES and machine.chosen_device().type == "cuda":
        settings["batch_size"] = GPU_BATCH_SIZES[name]
    chosen = changed(RECIPES[name], settings | from_file | (changes or {}))
    return Plan(name, chosen, read_mixture(sources, chosen), source)
