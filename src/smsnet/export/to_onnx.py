"""ONNX, through PyTorch's exporter and ONNX Runtime's quantiser."""

import base64
import logging
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch

from smsnet.backends.onnx_runtime import INPUT, OUTPUTS, PART_ENDING, open_session
from smsnet.export.formats import Runner
from smsnet.export.graph import ExportGraph
from smsnet.export.shaping import INT8_MARK, SIGMOID_REACH
from smsnet.models.model_file import METADATA_KEY, ModelFile

OPSET = 17
_WEIGHT_STEPS = 64
"""Seven bits: with eight, ONNX Runtime's sums overflow on x86 processors that have no VNNI."""


def write(model: ModelFile, path: Path, precision: str, calibration: np.ndarray | None) -> None:
    _trace(ExportGraph(model, calibration, weight_steps=_WEIGHT_STEPS), path)
    exported = _folded(path)
    if calibration is not None:
        exported = _to_int8(exported, calibration, path)
    elif precision == "fp16":
        _halve_weights(exported.graph)
    _shorten_names(exported.graph)
    onnx.helper.set_model_props(exported, {METADATA_KEY: model.spec.to_json()})
    onnx.checker.check_model(exported)
    onnx.save(exported, path)


def carry_parts(path: Path, parts: dict[str, Path]) -> None:
    """Put other exports into this one's metadata, which leaves it a plain graph for every other program."""
    model = onnx.load(path)
    for name, part in parts.items():
        model.metadata_props.add(key=name + PART_ENDING, value=base64.b64encode(part.read_bytes()))
    onnx.save(model, path)


def load(path: Path, kind: str) -> Runner:
    session = open_session(path, threads=1)

    def run(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        results, maps = session.run(OUTPUTS[kind], {INPUT: picture[None].astype(np.float32)})
        return results[0], maps[0]

    return run


def _trace(graph: ExportGraph, path: Path) -> None:
    results, maps = OUTPUTS[graph.spec.kind]
    free = {name: {0: "batch"} for name in (INPUT, results, maps)}
    if graph.spec.kind == "detector":
        free[INPUT] |= {1: "height", 2: "width"}
        free[results] |= {1: "cells"}
        free[maps] |= {2: "rows", 3: "columns"}
    # The TorchScript exporter gives the same operations as the newer one in a tenth of the time.
    torch.onnx.export(
        graph,
        (graph.example(),),
        path,
        dynamo=False,
        opset_version=OPSET,
        input_names=[INPUT],
        output_names=[results, maps],
        dynamic_axes=free,
    )


def _folded(path: Path) -> onnx.ModelProto:
    """The model with its constants folded. The basic level uses only standard operators."""
    options, folded = onnxruntime.SessionOptions(), path.with_suffix(".folded.onnx")
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath, options.log_severity_level = str(folded), 3
    onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    model = onnx.load(folded)
    folded.unlink()
    model.ClearField("opset_import")
    model.opset_import.add(version=OPSET)
    return model


def _halve_weights(graph: onnx.GraphProto) -> None:
    """Store the weights as float16. Runtimes widen them once, at load, so the file needs no float16 hardware."""
    weights = {node.input[1] for node in graph.node if node.op_type in ("Conv", "ConvTranspose", "Gemm", "MatMul")}
    for tensor in graph.initializer:
        if (name := tensor.name) in weights:
            halved = onnx.numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(onnx.numpy_helper.from_array(halved, f"{name}/half"))
            graph.node.insert(0, onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))


def _to_int8(model: onnx.ModelProto, calibration: np.ndarray, path: Path) -> onnx.ModelProto:
    from onnxruntime import quantization

    class Pictures(quantization.CalibrationDataReader):
        feeds = ({INPUT: picture[None].astype(np.float32)} for picture in calibration)

        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(self.feeds, None)

    nodes = [node for node in model.graph.node if INT8_MARK in node.name]
    readers = Counter(name for node in nodes for name in node.input)
    sigmoid_inputs = [node.input[0] for node in nodes if node.op_type == "Sigmoid" and readers[node.input[0]] == 1]
    reach = {"rmin": np.float32(-SIGMOID_REACH), "rmax": np.float32(SIGMOID_REACH)}
    logging.disable(logging.WARNING)  # It advises, on the root logger, the folding that has been done.
    try:
        quantization.quantize_static(
            model,
            path,
            Pictures(),
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            nodes_to_quantize=[node.name for node in nodes],
            extra_options={
                "CalibMovingAverage": True,
                "TensorQuantOverrides": {name: [reach] for name in sigmoid_inputs},
            },
        )
    finally:
        logging.disable(logging.NOTSET)
    return onnx.load(path)


def _shorten_names(graph: onnx.GraphProto) -> None:
    """Number the inner tensors and nodes. In networks this small, their names outweigh int8 weights."""
    short: dict[str, str] = defaultdict(lambda: str(len(short)))
    short |= {name: name for name in ("", *(value.name for value in (*graph.input, *graph.output)))}
    for tensor in graph.initializer:
        tensor.name = short[tensor.name]
    for node in graph.node:
        node.input[:], node.output[:] = ([short[name] for name in names] for names in (node.input, node.output))
        node.name = node.output[0]
    graph.ClearField("value_info")
