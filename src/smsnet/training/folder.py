"""A run's folder: whose it is, and its checkpoint. Every file in it is replaced whole or not at all."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from smsnet.core.errors import InputError
from smsnet.formats.claims import WriteError, claim
from smsnet.formats.ledger import Ledger
from smsnet.training.plan import TrainingPlan
from smsnet.training.resuming import resumed
from smsnet.training.validation import Score

FORMAT_VERSION = 2
OWNER = "training run"
_CURE = "Give another --out, or delete that folder to start again."


@dataclass
class RunState:
    """How far a run has come.

    Attributes:
        progress: 0 to 1, by steps or by the time budget, whichever is further.
        seconds: time spent so far, over all attempts.
        skipped: steps whose gradient was not finite.
        first, best, kept: the validations of the start, of the top score, and of model.safetensors.
        history: each validation's step, time and figures.
    """

    step: int = 0
    progress: float = 0.0
    seconds: float = 0.0
    skipped: int = 0
    first: Score | None = None
    best: Score | None = None
    kept: Score | None = None
    history: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Checkpoint:
    state: RunState
    network: dict[str, Tensor]
    optimiser: dict[str, Tensor]


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.model, self.last_model = path / "model.safetensors", path / "last.safetensors"
        self.checkpoint, self.settings = path / "checkpoint.safetensors", path / "run.json"
        self.results, self.sheet, self.curves = path / "results.json", path / "samples.jpg", path / "tensorboard"

    @contextmanager
    def claimed(self, plan: TrainingPlan) -> Iterator[TrainingPlan]:
        """Hold the folder for this run, and give its plan: the same one, or as it was when the run there began."""
        is_new, has_begun = not self.path.exists(), self.settings.exists()
        plan = self._resumed(plan) if has_begun else plan
        paths = [self.checkpoint, self.model, self.last_model, self.results]
        paths += [] if self.checkpoint.exists() else [self.settings, self.sheet]
        # In an older or a copied folder the ledger knows nothing, and a run.json that fits vouches for the files.
        is_vouched = has_begun and not Ledger(self.path).knows(self.settings.name)
        try:
            with claim(self.path, [path.name for path in paths], OWNER, ours=lambda _: is_vouched) as self._claim:
                if not has_begun and (taken := [path for path in paths if path.exists()]):
                    raise InputError(f"{taken[0]} is from another run. {_CURE}")
                yield plan
        except WriteError as error:
            if not self.checkpoint.exists():
                raise
            raise WriteError(f"{error} The same command then goes on from the last checkpoint.") from None
        finally:
            if is_new:
                with suppress(OSError):
                    self.path.rmdir()

    def _resumed(self, plan: TrainingPlan) -> TrainingPlan:
        try:
            plan, differences = resumed(plan, _versioned(self.settings.read_bytes()))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{self.settings} describes no run that can be resumed ({error}). {_CURE}") from None
        if differences:
            onward = f" In another --out, --from {self.model} goes on from its model." * self.model.exists()
            raise InputError(f"{self.path} holds a different run: {'; '.join(differences[:4])}. {_CURE}{onward}")
        if self.last_model.exists() and not self.checkpoint.exists():
            raise InputError(f"{self.path} holds a finished run without its checkpoint. {_CURE}")
        return plan

    def write(self, path: Path, write: Callable[[Path], object]) -> None:
        """One of the folder's files, whole or not at all."""
        write(self._claim.draft(path.name))
        self._claim.publish(path.name)

    def write_json(self, path: Path, fields: dict[str, Any]) -> None:
        self.write(path, lambda draft: draft.write_text(versioned_json(fields), encoding="utf-8"))

    def save(self, checkpoint: Checkpoint) -> None:
        parts = {"network": checkpoint.network, "optimiser": checkpoint.optimiser}
        tensors = {
            f"{part}/{name}": value.cpu().contiguous().clone()
            for part, values in parts.items()
            for name, value in values.items()
        }
        metadata = {"smsnet-checkpoint": versioned_json(asdict(checkpoint.state))}
        self.write(self.checkpoint, lambda draft: draft.write_bytes(save(tensors, metadata)))

    def load(self) -> Checkpoint | None:
        if not self.checkpoint.exists():
            return None
        try:
            parts: dict[str, dict[str, Tensor]] = {"network": {}, "optimiser": {}}
            with safe_open(self.checkpoint, "pt") as file:
                fields = _versioned(file.metadata()["smsnet-checkpoint"])
                for key in file.keys():  # noqa: SIM118
                    part, name = key.split("/")
                    parts[part][name] = file.get_tensor(key).clone()
            scores: dict[str, Any] = {name: Score(**fields[name]) for name in ("first", "best", "kept")}
            return Checkpoint(RunState(**fields | scores), **parts)
        except (SafetensorError, ValueError, KeyError, TypeError) as error:
            raise self.damaged(error) from None

    def damaged(self, error: Exception) -> InputError:
        return InputError(
            f"{self.checkpoint} cannot be resumed ({' '.join(str(error).split())[:200]}). To go on from the run's "
            f"model, train into another --out with --from {self.model}."
        )


def versioned_json(fields: dict[str, Any]) -> str:
    return json.dumps({"format_version": FORMAT_VERSION, **fields}, indent=1)


def _versioned(text: str | bytes) -> dict[str, Any]:
    fields = json.loads(text)
    if (version := fields.pop("format_version")) > FORMAT_VERSION:
        raise ValueError(f"its format is version {version}, which needs a newer smsnet")
    return fields
