"""Size, AP and time of every export, beside RTMPose-t and Lite-HRNet-18 on the same runtimes.

    python benchmarks/exports.py --coco COCO_LABELS --calibrate TRAINING_PHOTOS --folder DIR [--model M]

Exports and their AP stay in the folder, so a second run only measures the times. Empty it after a change.
"""

import argparse
import json
import shutil
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from harness import processor
from harness.environments import exported_network

import smsnet
from smsnet.backends.onnx_runtime import open_session
from smsnet.datasets import Dataset, read_for_evaluation
from smsnet.evaluation import box_ap, evaluate
from smsnet.export import export_model
from smsnet.export.formats import FORMATS, PRECISIONS, Runner
from smsnet.export.samples import gather_samples
from smsnet.models.catalogue import open_model
from smsnet.models.model_file import ModelSpec
from smsnet.pipeline.detection import detect_people

PEERS = ("RTMPose-t", "Lite-HRNet-18")
PEER_INPUT = (1, 3, 256, 192)
Row = tuple[str, int, float | None, Callable[[], object]]
"""A label, bytes, AP, and one call to time."""


class ExportBackend:
    """An exported file in the estimator's place for a runtime, so that it is scored exactly as its source is."""

    def __init__(self, spec: ModelSpec, run: Runner) -> None:
        self.spec, self._run = spec, run

    def joints(self, crops: np.ndarray, mirror: Sequence[int] | None = None) -> np.ndarray:
        return np.stack([self._run(crop)[0] for crop in crops])

    def maps(self, images: np.ndarray) -> np.ndarray:
        """Padded to the full input size, which is all that the phones' formats take."""
        padded = np.zeros((len(images), *self.spec.input_size, 3), np.uint8)
        padded[:, : images.shape[1], : images.shape[2]] = images
        return np.stack([self._run(image)[1] for image in padded])


def average_precision(model: str, backend: ExportBackend, dataset: Dataset) -> float:
    """Keypoint AP on the labelled boxes, or a detector's box AP."""
    if backend.spec.kind == "detector":
        return box_ap(
            dataset, [detect_people(backend, photo.read(), 0.05, 100, exact=True) for photo in dataset.photos]
        )
    estimator = smsnet.PoseEstimator(model, threads=1, backend="torch")
    estimator.pipeline.backend = backend
    return evaluate(estimator, dataset).metrics["AP"]


def export_row(arguments: argparse.Namespace, name: str, precision: str) -> Row:
    chosen, spec = FORMATS[name], open_model(arguments.model).spec
    path = arguments.folder / f"{Path(arguments.model).stem}-{precision}{chosen.suffix}"
    record = path.with_name(f"{path.name}.measured")
    if not path.exists():
        export_model(
            arguments.model, path, precision=precision, photos=arguments.calibrate if precision == "int8" else ()
        )
    run = chosen.converter().load(path, spec.kind)
    if not record.exists():
        dataset = read_for_evaluation(arguments.coco)
        record.write_text(json.dumps(average_precision(arguments.model, ExportBackend(spec, run), dataset)))
    picture = gather_samples(spec, (), calibrate=False).check[0]
    return (
        f"{chosen.title} | {arguments.model} | {precision}",
        size_of(path),
        json.loads(record.read_bytes()),
        partial(run, picture),
    )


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
        calls[index]()
        times[index, turn, repeat] = time.process_time() - start
    return 1000 * np.percentile(times, 20, axis=(1, 2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--coco", required=True, help="labels to score on")
    parser.add_argument("--calibrate", required=True, help="other photos, to calibrate int8 on")
    parser.add_argument("--folder", required=True, type=Path)
    parser.add_argument("--model", default="large", help="a size, detector, or a model file")
    parser.add_argument("--formats", nargs="+", default=["onnx", "ncnn", "litert"], choices=["onnx", "ncnn", "litert"])
    parser.add_argument("--precisions", nargs="+", default=PRECISIONS, choices=PRECISIONS)
    parser.add_argument("--peers", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/smsnet-benchmarks", help="for the peers")
    arguments = parser.parse_args()
    rows: list[Row] = []
    for name in arguments.formats:
        offered = [precision for precision in arguments.precisions if precision in FORMATS[name].precisions]
        rows += [export_row(arguments, name, precision) for precision in offered]
        # LiteRT's converter reads only PyTorch modules, and the peers' need an environment of their own.
        if arguments.peers and name != "litert" and open_model(arguments.model).spec.kind == "pose":
            rows += [peer_row(peer, name, arguments.folder, arguments.cache) for peer in PEERS]
    print(
        f"One thread of {processor.name()}\n\n| Format | Model | Precision | MB | AP | ms |\n|---|---|---|---|---|---|"
    )
    for (label, size, ap, _), ms in zip(rows, milliseconds([row[3] for row in rows]), strict=True):
        print(f"| {label} | {size / 1e6:.2f} | {'' if ap is None else f'{ap:.2f}'} | {ms:.1f} |")


if __name__ == "__main__":
    main()
