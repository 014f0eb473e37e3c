"""The ONNX graphs that the page runs, exported once and then found by the hash of what they were made from."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import smsnet.export
from smsnet.backends import open_backend
from smsnet.models.catalogue import STACKS_BY_SIZE, open_model
from smsnet.models.model_file import ModelFile, ModelSpec

_EXPORTER_CODE = ("export/*.py", "nn/*.py")


@dataclass(frozen=True)
class Graph:
    """`name` is what the page calls it."""

    name: str
    spec: ModelSpec
    path: Path


def pose_graphs(model: str, cache: Path, report: Callable[[str], None]) -> tuple[list[Graph], int]:
    """Each size that the model holds, the smallest first, and the index of the one that `model` names."""
    if _is_onnx(model):
        return [_ready_graph(model, "pose")], 0
    chosen = open_model(model, "pose")
    # Of the shipped sizes, those up to large are always offered, and huge only when it is asked for.
    whole = open_model("large") if model in ("tiny", "small") else chosen
    names = {stacks: size for size, stacks in STACKS_BY_SIZE.items() if stacks <= whole.spec.stacks}
    names.setdefault(whole.spec.stacks, "full")
    graphs = [
        _exported(replace(whole.first_stacks(stacks), name=name), cache, report) for stacks, name in names.items()
    ]
    return graphs, list(names).index(chosen.spec.stacks)


def detector_graph(detector: str, cache: Path, report: Callable[[str], None]) -> Graph:
    if _is_onnx(detector):
        return _ready_graph(detector, "detector")
    return _exported(replace(open_model(detector, "detector"), name="detector"), cache, report)


def _is_onnx(model: str) -> bool:
    return Path(model).suffix.lower() == ".onnx"


def _ready_graph(path: str, kind: str) -> Graph:
    return Graph(Path(path).stem, open_backend(path, kind).spec, Path(path))


def _exported(model: ModelFile, cache: Path, report: Callable[[str], None]) -> Graph:
    path = cache / "graphs" / f"{_fingerprint(model)}.onnx"
    if not path.is_file():
        report(f"Exporting {model.name} for the browser (once)")
        smsnet.export.export_model(model, path)
    return Graph(model.name, model.spec, path)


def _fingerprint(model: ModelFile) -> str:
    digest = hashlib.sha256(model.spec.to_json().encode())
    for name, weights in sorted(model.weights.items()):
        digest.update(name.encode() + weights.tobytes())
    for pattern in _EXPORTER_CODE:
        for source in sorted(Path(__file__).parents[1].glob(pattern)):
            digest.update(source.read_bytes())
    return digest.hexdigest()[:32]
