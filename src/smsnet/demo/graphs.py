"""The ONNX graphs that the page runs, exported once and then found by the hash of what they were made from."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from smsnet.backends import is_onnx, open_backend
from smsnet.core.errors import InputError
from smsnet.export import write_checked
from smsnet.export.formats import FORMATS
from smsnet.formats.files import atomic_path
from smsnet.models.catalogue import STACKS_BY_SIZE, named_skeleton, open_model
from smsnet.models.model_file import DETECTOR_PART, ModelFile, ModelSpec

_EXPORTER_CODE = ("export/*.py", "nn/*.py")


class Graph(NamedTuple):
    spec: ModelSpec
    content: bytes


class PageModel(NamedTuple):
    """What the page calls a model, and its graphs: the main one, then the one for small people if there is one."""

    name: str
    graphs: list[Graph]


def page_models(
    model: str, detector: str | None, skeleton: str | None, cache: Path, report: Callable[[str], None]
) -> tuple[list[PageModel], int, PageModel]:
    """Each size that the model holds, the smallest first; the index of the one that it names; and the detector."""

    def exported(whole: ModelFile, name: str) -> PageModel:
        networks = whole.by_size
        sizes = dict.fromkeys([whole.spec.input_size, min(networks)])
        return PageModel(name, [_exported(replace(networks[size], name=name), cache, report) for size in sizes])

    finder, own = None, None
    if detector is not None:
        finder = _ready(detector, "detector")[0] if is_onnx(detector) else None
        own = None if finder else open_model(detector, "detector")
    if is_onnx(model):
        ready, carried = _ready(model, "pose")
        if skeleton is not None and ready.graphs[0].spec.skeleton != named_skeleton(skeleton):
            raise InputError(f"{model}: an export has one skeleton. Export it again with --skeleton {skeleton}.")
        models, first, finder = [ready], 0, finder if detector else carried
    else:
        chosen = open_model(model, "pose", skeleton)
        # Of the shipped sizes, those up to large are always offered, and huge only when it is asked for.
        whole = open_model("large", "pose", skeleton) if model in ("tiny", "small") else chosen
        names = _size_names(whole.spec)
        models = [exported(whole.first_stacks(stacks), name) for stacks, name in names.items()]
        first, own = list(names).index(chosen.spec.stacks), own or chosen.parts.get(DETECTOR_PART)
    return models, first, finder or exported(own or open_model("detector"), "detector")


def _size_names(spec: ModelSpec) -> dict[int, str]:
    if spec.architecture.get("extractor") == "deep":
        return {spec.stacks: "deep"}
    names = {stacks: size for size, stacks in STACKS_BY_SIZE.items() if stacks <= spec.stacks}
    return names if spec.stacks in names else names | {spec.stacks: "full"}


def _ready(path: str, kind: str) -> tuple[PageModel, PageModel | None]:
    """A user's own export, and the detector that it carries."""
    backend: Any = open_backend(path, kind)
    parts = {name: Graph(part.spec, part.graph) for name, part in backend.parts.items()}
    detector, main = parts.pop(DETECTOR_PART, None), Graph(backend.spec, Path(path).read_bytes())
    smallest = min([main, *parts.values()], key=lambda graph: graph.spec.input_size)
    model = PageModel(Path(path).stem, [main] if smallest is main else [main, smallest])
    return model, detector and PageModel("detector", [detector])


def _exported(network: ModelFile, cache: Path, report: Callable[[str], None]) -> Graph:
    path = cache / "graphs" / f"{_fingerprint(network)}.onnx"
    if not path.is_file():
        report("Exporting {} at {}x{} for the browser (once)".format(network.name, *network.spec.input_size))
        FORMATS["onnx"].converter()  # So that a missing library is named before anything imports it.
        from smsnet.export.pictures import gather_pictures

        with atomic_path(path) as draft:
            write_checked(network, FORMATS["onnx"], draft, "fp32", gather_pictures([network.spec])[0].check)
    return Graph(network.spec, path.read_bytes())


def _fingerprint(model: ModelFile) -> str:
    digest = hashlib.sha256(model.spec.to_json().encode())
    for name, weights in sorted(model.weights.items()):
        digest.update(name.encode() + weights.tobytes())
    for pattern in _EXPORTER_CODE:
        for source in sorted(Path(__file__).parents[1].glob(pattern)):
            digest.update(source.read_bytes())
    return digest.hexdigest()[:32]
