"""A run's folder: whose it is, and its checkpoint. Every file in it is replaced whole or not at all."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from smsnet.core.errors import InputError
from smsnet.formats.files import atomic_path
from smsnet.training.validation import Score

FORMAT_VERSION = 1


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

    def check(self, identity: dict[str, Any]) -> None:
        """Stop unless the folder is free, or holds the run that `identity` describes."""
        cure = "Give another --out, or delete that folder to start again."
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file, but --out must be a folder.")
        if not self.settings.exists():
            for path in (self.model, self.last_model, self.checkpoint, self.results, self.sheet):
                if path.exists():
                    raise InputError(f"{path} is not from this run, and would be overwritten. {cure}")
            return
        try:
            found = _versioned(self.settings.read_bytes())
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{self.settings} does not describe a run that can be resumed ({error}). {cure}") from None
        differences = [
            f"its {name} differs" if name in ("data", "start") else f"its {name} is {found.get(name)}, not {value}"
            for name, value in identity.items()
            if found.get(name) != value
        ]
        if differences:
            raise InputError(f"{self.path} holds a different run: {'; '.join(differences[:4])}. {cure}")
        if self.results.exists() and not self.checkpoint.exists():
            raise InputError(f"{self.path} holds a finished run without its checkpoint. {cure}")

    @contextmanager
    def claimed(self, identity: dict[str, Any]) -> Iterator[None]:
        """Hold the folder against other processes. The lock goes with the process, however it ends."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / ".lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(f"{self.path} is in use by a run that is still going. Give another --out.") from None
        try:
            self.check(identity)
            for leftover in self.path.glob(".partial-*"):
                leftover.unlink()
            yield
        finally:
            lock.release()

    def write_json(self, path: Path, fields: dict[str, Any]) -> None:
        with atomic_path(path) as temporary:
            temporary.write_text(json.dumps({"format_version": FORMAT_VERSION, **fields}, indent=1), encoding="utf-8")

    def save(self, checkpoint: Checkpoint) -> None:
        parts = {"network": checkpoint.network, "optimiser": checkpoint.optimiser}
        tensors = {
            f"{part}/{name}": value.cpu().contiguous().clone()
            for part, values in parts.items()
            for name, value in values.items()
        }
        state = json.dumps({"format_version": FORMAT_VERSION, **asdict(checkpoint.state)})
        with atomic_path(self.checkpoint) as temporary:
            save_file(tensors, temporary, {"smsnet-checkpoint": state})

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


def _versioned(text: str | bytes) -> dict[str, Any]:
    fields = json.loads(text)
    if (version := fields.pop("format_version")) > FORMAT_VERSION:
        raise ValueError(f"its format is version {version}, which needs a newer smsnet")
    return fields
