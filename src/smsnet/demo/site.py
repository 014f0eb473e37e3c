"""The demo as a set of named files, the same whether it is served or written to a folder."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from smsnet.core import geometry
from smsnet.core.errors import InputError
from smsnet.core.poses import KEYPOINT_THRESHOLD
from smsnet.demo.graphs import Graph, detector_graph, pose_graphs
from smsnet.demo.runtime import runtime_files
from smsnet.formats.files import atomic_path
from smsnet.formats.results import FORMAT_VERSION
from smsnet.media.drawing import PERSON_COLOURS, SIDE_COLOURS
from smsnet.media.example import EXAMPLE_PHOTO
from smsnet.models.model_file import SIDE_MULTIPLE
from smsnet.pipeline.config import PipelineConfig

Site = dict[str, bytes]
"""Contents by relative path."""

PAGE = Path(__file__).parent / "page"

CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; worker-src 'self' blob:; connect-src 'self'; "
    "style-src 'self'; img-src 'self'; media-src blob:; base-uri 'none'; form-action 'none'"
)


def build_site(model: str = "small", detector: str = "detector", report: Callable[[str], None] = print) -> Site:
    """The page, the networks and ONNX Runtime Web. `report` is told of the slow steps of a first start."""
    cache = user_cache_path("smsnet", appauthor=False) / "demo"
    sizes, first = pose_graphs(model, cache, report)
    finder = detector_graph(detector, cache, report)
    site = {file.name: file.read_bytes() for kind in ("html", "css", "js", "svg") for file in PAGE.glob(f"*.{kind}")}
    site["index.html"] = site["index.html"].replace(b"{{policy}}", CONTENT_SECURITY_POLICY.encode())
    site["example.jpg"] = EXAMPLE_PHOTO.read_bytes()
    site |= {f"runtime/{file.name}": file.read_bytes() for file in runtime_files(cache, report)}
    site |= {_file_name(graph): graph.path.read_bytes() for graph in [*sizes, finder]}
    settings = {
        "title": Path(model).name if Path(model).suffix else "",
        "models": [_describe(graph) for graph in sizes],
        "firstModel": first,
        "detector": _describe(finder),
        "rules": page_rules(),
        "formatVersion": FORMAT_VERSION,
        "sideColours": SIDE_COLOURS,
        "personColours": PERSON_COLOURS,
    }
    return site | {"settings.json": json.dumps(settings).encode()}


def page_rules() -> dict[str, float]:
    """The constants that the page shares with Python."""
    return {
        "boxMargin": geometry.BOX_MARGIN,
        "sideMultiple": SIDE_MULTIPLE["detector"],
        "threshold": PipelineConfig.box_threshold,
        "maxPeople": PipelineConfig.max_people,
        "mostOverlap": PipelineConfig.box_nms_iou,
        "certainBox": PipelineConfig.certain_box,
        "leastConfidence": PipelineConfig.least_confidence,
        "samePose": PipelineConfig.pose_nms_oks,
        "sureJoint": KEYPOINT_THRESHOLD,
    }


def write_site(site: Site, folder: Path) -> None:
    """Write the files beside whatever the folder holds, or none of them if one would replace something else."""
    for name, content in site.items():
        path = folder / name
        obstacles = [parent for parent in path.parents if parent.exists() and not parent.is_dir()]
        if path.is_symlink() or (path.exists() and not (path.is_file() and path.read_bytes() == content)):
            obstacles.append(path)
        if obstacles:
            raise InputError(f"{obstacles[0]} is in the way, so nothing was written. Give --out a new or empty folder.")
    for name, content in site.items():
        with atomic_path(folder / name) as temporary:
            temporary.write_bytes(content)


def _file_name(graph: Graph) -> str:
    return f"models/pose-{graph.spec.stacks}.onnx" if graph.spec.kind == "pose" else "models/detector.onnx"


def _describe(graph: Graph) -> dict[str, Any]:
    entry: dict[str, Any] = {"name": graph.name, "file": _file_name(graph), "inputSize": graph.spec.input_size}
    if skeleton := graph.spec.skeleton:
        entry["skeleton"] = {key: getattr(skeleton, key) for key in ("names", "edges", "mirror", "sigmas", "sides")}
    return entry
