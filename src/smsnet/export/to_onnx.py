"""ONNX, through PyTorch's exporter."""

import io
import warnings
from pathlib import Path

import onnx
import torch

from smsnet.backends.onnx_runtime import INPUT, OUTPUTS
from smsnet.export.graph import ExportGraph
from smsnet.model_file import METADATA_KEY

OPSET = 17


def write(graph: ExportGraph, path: Path) -> None:
    spec, buffer = graph.spec, io.BytesIO()
    results, maps = OUTPUTS[spec.kind]
    free = {name: {0: "batch"} for name in (INPUT, results, maps)}
    if spec.kind == "detector":
        free[INPUT] |= {1: "height", 2: "width"}
        free[results] |= {1: "cells"}
        free[maps] |= {2: "rows", 3: "columns"}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            graph,
            (torch.zeros(1, *spec.input_size, 3),),
            buffer,
            dynamo=False,
            opset_version=OPSET,
            input_names=[INPUT],
            output_names=[results, maps],
            dynamic_axes=free,
        )
    model = onnx.load_from_string(buffer.getvalue())
    onnx.helper.set_model_props(model, {METADATA_KEY: spec.to_json()})
    onnx.save(model, path)
