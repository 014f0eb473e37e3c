"""The demo as a set of named files, the same whether it is served or written to a folder."""

import json
import re
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from smsnet.core.geometry import BOX_MARGIN
from smsnet.core.poses import KEYPOINT_THRESHOLD
from smsnet.demo.graphs import Graph, PageModel, page_models
from smsnet.demo.runtime import runtime_files
from smsnet.formats.claims import claim
from smsnet.formats.results import FORMAT_VERSION
from smsnet.media.drawing import PERSON_COLOURS, SIDE_COLOURS
from smsnet.media.example import EXAMPLE_PHOTO
from smsnet.models.model_file import LONGEST_INPUT_SIDE, SIDE_MULTIPLE
from smsnet.pipeline import detection
from smsnet.pipeline.config import PipelineConfig
from smsnet.pipeline.pipeline import scored_joints

Site = dict[str, bytes]
"""Contents by relative path."""

PAGE = Path(__file__).parent / "page"

CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; worker-src 'self' blob:; connect-src 'self'; "
    "style-src 'self'; img-src 'self'; base-uri 'none'; form-action 'none'"
)


def build_site(
    model: str = "small",
    detector: str | None = None,
    skeleton: str | None = None,
    report: Callable[[str], None] = print,
) -> Site:
    """The page, the networks and the libraries that run them. `report` is told of the slow steps of a first start."""
    cache = user_cache_path("smsnet", appauthor=False) / "demo"
    models, first, finder = page_models(model, detector, skeleton, cache, report)
    site = {file.name: file.read_bytes() for kind in ("html", "css", "js", "svg") for file in PAGE.glob(f"*.{kind}")}
    site["index.html"] = site["index.html"].replace(b"{{policy}}", CONTENT_SECURITY_POLICY.encode())
    site["example.jpg"] = EXAMPLE_PHOTO.read_bytes()
    site |= {f"runtime/{file.name}": file.read_bytes() for file in runtime_files(cache, report)}
    site |= {name: graph.content for each in [*models, finder] for name, graph in _files(each).items()}
    settings = {
        "title": Path(model).name if Path(model).suffix else "",
        "models": list(map(_describe, models)),
        "firstModel": first,
        "detector": _describe(finder),
        "rules": page_rules(),
        "formatVersion": FORMAT_VERSION,
        "sideColours": SIDE_COLOURS,
        "personColours": PERSON_COLOURS,
    }
    return site | {"settings.json": json.dumps(settings).encode()}


def page_rules() -> dict[str, float]:
    """The constants that the page shares with Python, under Python's names in camel case."""
    rules = asdict(PipelineConfig()) | {
        "box_margin": BOX_MARGIN,
        "side_multiple": SIDE_MULTIPLE["detector"],
        "longest_input_side": LONGEST_INPUT_SIDE,
        "usual_shape": detection.USUAL_SHAPE,
        "most_stretch": detection.MOST_STRETCH,
        "keypoint_threshold": KEYPOINT_THRESHOLD,
    }
    return {re.sub(r"_(.)", lambda match: match[1].upper(), name): value for name, value in rules.items()}


def write_site(site: Site, folder: Path) -> None:
    """Beside whatever the folder holds. Subfolders are replaced whole, so that no earlier model stays on offer."""

    def holds_only_the_same(path: Path) -> bool:
        files = [file for file in (path, *path.rglob("*")) if not file.is_dir()]
        return all(site.get(file.relative_to(folder).as_posix()) == file.read_bytes() for file in files)

    with claim(folder, sorted({name.partition("/")[0] for name in site}), "demo", ours=holds_only_the_same) as held:
        for name, content in site.items():
            held.draft(name).write_bytes(content)
        held.publish()


def _files(model: PageModel) -> dict[str, Graph]:
    main, *smaller = model.graphs
    stem = f"models/pose-{main.spec.stacks}" if main.spec.kind == "pose" else "models/detector"
    return {f"{stem}.onnx": main} | {"{}-{}x{}.onnx".format(stem, *graph.spec.input_size): graph for graph in smaller}


def _describe(model: PageModel) -> dict[str, Any]:
    networks = [{"file": name, "inputSize": graph.spec.input_size} for name, graph in _files(model).items()]
    entry: dict[str, Any] = {"name": model.name, "networks": networks}
    if skeleton := model.graphs[0].spec.skeleton:
        entry["skeleton"] = {key: getattr(skeleton, key) for key in ("names", "edges", "mirror", "sigmas", "sides")}
        entry["scoredJoints"] = scored_joints(skeleton)
    return entry
