"""Size, AP and time of every export, beside RTMPose-t and Lite-HRNet-18 on the same runtimes.

    python benchmarks/exports.py --folder DIR [--model M] [--browser] [--coco LABELS] [--calibrate TRAINING_PHOTOS]

Exports and their AP stay in the folder, so a second run only measures the times. Empty it after a change.
"""

import argparse
import json
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
from demo import open_browser, serving
from harness import processor
from harness.environments import exported_network

import smsnet
from smsnet.backends.onnx_runtime import open_session
from smsnet.datasets import Dataset, read_for_evaluation
from smsnet.demo.site import build_site
from smsnet.evaluation import box_ap, evaluate
from smsnet.export import export_model
from smsnet.export.formats import FORMATS, PRECISIONS, Runner
from smsnet.export.pictures import gather_pictures
from smsnet.models.catalogue import open_model
from smsnet.models.model_file import ModelSpec
from smsnet.pipeline.detection import detect_people

PEERS = ("RTMPose-t", "Lite-HRNet-18")
PEER_INPUT = (1, 3, 256, 192)
Row = tuple[str, int, float | None, Callable[[], object]]
"""A label, bytes, AP, and one call to time. A call that runs in another process returns its own seconds."""
START_IN_BROWSER = """async () => {
    window.ort = await import("/runtime/wasm.js");
    ort.env.wasm.numThreads = 1;
    const binary = (await fetch("/runtime/wasm.bin")).body.pipeThrough(new DecompressionStream("gzip"));
    ort.env.wasm.wasmBinary = await new Response(binary).arrayBuffer();
    window.runs = {};
}"""
OPEN_IN_BROWSER = """async ([name, shape]) => {
    const session = await ort.InferenceSession.create(await (await fetch(name)).arrayBuffer(), {logSeverityLevel: 3});
    const input = new ort.Tensor(Float32Array.from({length: shape.reduce((a, b) => a * b)}, Math.random), shape);
    runs[name] = async () => void (await session.run({[session.inputNames[0]]: input}));
}"""


class ExportBackend:
    """An exported file in the estimator's place for a runtime, so that it is scored exactly as its source is."""

    def __init__(self, spec: ModelSpec, run: Runner) -> None:
        self.spec, self.input_sizes, self._run = spec, [spec.input_size], run

    def joints(self, crops: np.ndarray, mirror: Sequence[int] | None = None) -> np.ndarray:
        return np.stack([self._run(crop)[0] for crop in crops])

    def maps(self, images: np.ndarray) -> np.ndarray:
        return np.stack([self._run(image)[1] for image in images])


def average_precision(model: str, backend: ExportBackend, dataset: Dataset) -> float:
    """Keypoint AP on the labelled boxes, or a detector's box AP."""
    if backend.spec.kind == "detector":
        return box_ap(
            dataset, [detect_people(backend, photo.read(), 0.05, 100, exact=True) for photo in dataset.photos]
        )
    estimator = smsnet.PoseEstimator(model, threads=1, backend="torch")
    estimator.pipeline.backend = backend
    return evaluate(estimator, dataset).metrics["AP"]


def export_row(arguments: argparse.Namespace, name: str, precision: str, part: str, spec: ModelSpec) -> Row:
    chosen = FORMATS[name]
    path = export_path(arguments, name, precision, part)
    record = path.with_name(f"{path.name}.measured")
    if not path.exists():
        photos = arguments.calibrate if precision == "int8" else ()
        export_model(arguments.model, path, precision=precision, photos=photos, part=part)
    run = chosen.converter().load(path, spec.kind)
    # The pipeline sizes a detector's input by the picture, which only ONNX allows.
    if arguments.coco and not record.exists() and (spec.kind == "pose" or chosen.free_size):
        dataset = read_for_evaluation(arguments.coco)
        record.write_text(json.dumps(average_precision(arguments.model, ExportBackend(spec, run), dataset)))
    ap = json.loads(record.read_bytes()) if record.exists() else None
    label = f"{chosen.title} | {arguments.model} {part} | {precision}"
    return label, size_of(path), ap, partial(run, gather_pictures([spec])[0].check[0])


def export_path(arguments: argparse.Namespace, name: str, precision: str, part: str) -> Path:
    return arguments.folder / f"{Path(arguments.model).stem}-{part}-{precision}{FORMATS[name].suffix}"


def browser_rows(graphs: dict[str, tuple[Path, Sequence[int]]], held: ExitStack) -> list[Row]:
    """On the page's own WebAssembly runtime, by the processor time of the thread that runs it."""
    site = {name: content for name, content in build_site().items() if name.startswith("runtime/")}
    site |= {"index.html": b""} | {path.name: path.read_bytes() for path, _ in graphs.values()}
    page = held.enter_context(open_browser()).new_page()
    page.goto(held.enter_context(serving(site)))
    page.evaluate(START_IN_BROWSER)
    devtools = page.context.new_cdp_session(page)
    devtools.send("Performance.enable")

    def clock() -> float:
        metrics = devtools.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")

    def seconds(name: str) -> float:
        start = clock()
        page.evaluate("(name) => runs[name]()", name)
        return clock() - start

    for path, shape in graphs.values():
        page.evaluate(OPEN_IN_BROWSER, [path.name, list(shape)])
    return [
        (f"Chromium, WASM | {label} | fp32", size_of(path), None, partial(seconds, path.name))
        for label, (path, _) in graphs.items()
    ]


def peer_row(peer: str, name: str, folder: Path, cache: Path) -> Row:
    path, image = exported_network(peer, cache), np.random.default_rng(0).standard_normal(PEER_INPUT, np.float32)
    if name == "onnx":
        call = partial(open_session(path, threads=1).run, None, {"image": image})
    else:
        import ncnn

        from smsnet.export.to_ncnn import open_net, run_pnnx

        path = run_pnnx(shutil.copyfile(path, folder / f"{peer.replace('-', '_')}.onnx"), PEER_INPUT, fp16=False)
        net = open_net(path)

        def call() -> None:
            with net.create_extractor() as extractor:
                extractor.input("in0", ncnn.Mat(image[0]).clone())
                if any(extractor.extract(output)[0] for output in net.output_names()):
                    raise RuntimeError(f"ncnn cannot run {peer}")

    return f"{FORMATS[name].title} | {peer} | fp32", size_of(path), None, call


def size_of(path: Path) -> int:
    return path.stat().st_size + (path.with_suffix(".bin").stat().st_size if path.suffix == ".param" else 0)


def milliseconds(calls: list[Callable[[], object]], rounds: int = 12, repeats: int = 4) -> np.ndarray:
    """Each call's 20th percentile of processor time. They take turns, so that all meet the same machine."""
    times = np.zeros((len(calls), rounds, repeats))
    for turn, index, repeat in np.ndindex(rounds, len(calls), repeats):
        start = time.process_time()
        result = calls[index]()
        times[index, turn, repeat] = result if isinstance(result, float) else time.process_time() - start
    return 1000 * np.percentile(times, 20, axis=(1, 2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--coco", help="labels to score on")
    parser.add_argument("--calibrate", help="other photos, to calibrate int8 on; without them, int8 is left out")
    parser.add_argument("--browser", action="store_true", help="also time the fp32 ONNX files in Chromium")
    parser.add_argument("--folder", required=True, type=Path)
    parser.add_argument("--model", default="large", help="a size, detector, or a model file")
    parser.add_argument("--formats", nargs="+", default=["onnx", "ncnn", "litert"], choices=["onnx", "ncnn", "litert"])
    parser.add_argument("--precisions", nargs="+", default=PRECISIONS, choices=PRECISIONS)
    parser.add_argument("--peers", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/smsnet-benchmarks", help="for the peers")
    arguments = parser.parse_args()
    model, rows = open_model(arguments.model), list[Row]()
    is_pose = model.spec.kind == "pose"
    specs = {"{}x{}".format(*size) if is_pose else "detector": each.spec for size, each in model.by_size.items()}
    peers = PEERS if arguments.peers and is_pose else ()
    for name in arguments.formats:
        for precision in arguments.precisions:
            if precision in FORMATS[name].precisions and (precision != "int8" or arguments.calibrate):
                parts = list(specs) if precision == "fp32" else list(specs)[:1]
                rows += [export_row(arguments, name, precision, part, specs[part]) for part in parts]
        # LiteRT's converter reads only PyTorch modules, and the peers' need an environment of their own.
        if name != "litert":
            rows += [peer_row(peer, name, arguments.folder, arguments.cache) for peer in peers]
    with ExitStack() as held:
        if arguments.browser:
            graphs = {
                f"{arguments.model} {part}": (export_path(arguments, "onnx", "fp32", part), (1, *spec.input_size, 3))
                for part, spec in specs.items()
            }
            rows += browser_rows(graphs | {p: (exported_network(p, arguments.cache), PEER_INPUT) for p in peers}, held)
        times = milliseconds([row[3] for row in rows])
    print(
        f"One thread of {processor.name()}\n\n| Format | Model | Precision | MB | AP | ms |\n|---|---|---|---|---|---|"
    )
    for (label, size, ap, _), ms in zip(rows, times, strict=True):
        print(f"| {label} | {size / 1e6:.2f} | {'' if ap is None else f'{ap:.2f}'} | {ms:.1f} |")


if __name__ == "__main__":
    main()
