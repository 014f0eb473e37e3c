"""Core ML, through Apple's coremltools. It converts on Linux too, but only macOS can run the result."""

import contextlib
import io
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from smsnet.backends.onnx_runtime import INPUT, OUTPUTS
from smsnet.export.formats import Runner
from smsnet.export.graph import ExportGraph
from smsnet.models.model_file import METADATA_KEY, ModelFile


def write(model: ModelFile, path: Path, precision: str, calibration: np.ndarray | None) -> None:
    graph = ExportGraph(model, planar=True)
    with contextlib.redirect_stderr(io.StringIO()):
        import coremltools

        package = coremltools.convert(
            torch.jit.trace(graph, graph.example(), check_trace=False),
            inputs=[coremltools.ImageType(INPUT, shape=graph.example().shape)],
            outputs=[coremltools.TensorType(name, dtype=np.float32) for name in OUTPUTS[model.spec.kind]],
            compute_precision=coremltools.precision.FLOAT16 if precision == "fp16" else coremltools.precision.FLOAT32,
            minimum_deployment_target=coremltools.target.iOS16,
            skip_model_load=True,
        )
    package.user_defined_metadata[METADATA_KEY] = model.spec.to_json()
    package.save(str(path))


def load(path: Path, kind: str) -> Runner | None:
    if sys.platform != "darwin":
        return None
    import coremltools

    package = coremltools.models.MLModel(str(path))
    results, maps = OUTPUTS[kind]

    def run(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        outputs = package.predict({INPUT: Image.fromarray(picture)})
        return outputs[results][0], outputs[maps][0]

    return run
