"""LiteRT (TensorFlow Lite), through Google's litert-torch and ai-edge-quantizer."""

import contextlib
import io
from pathlib import Path

import litert_torch
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.tools import flatbuffer_utils
from ai_edge_quantizer import quantizer
from torch import Tensor

from smsnet.backends.onnx_runtime import INPUT, OUTPUTS
from smsnet.export.formats import Runner
from smsnet.export.graph import ExportGraph
from smsnet.export.shaping import INT8_MARK, SIGMOID_REACH
from smsnet.models.model_file import METADATA_KEY, ModelFile, ModelSpec


class _NamedGraph(ExportGraph):
    """The converter takes its signature's names from keywords and keys."""

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:  # type: ignore[override]
        return dict(zip(OUTPUTS[self.spec.kind], super().forward(pixels), strict=True))


def write(model: ModelFile, path: Path, precision: str, calibration: np.ndarray | None) -> None:
    graph = _NamedGraph(model, calibration, channels_last=True)
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        content = litert_torch.convert(graph, sample_kwargs={INPUT: graph.example()}).model_content()
        if calibration is not None:
            content = _to_int8(content, calibration)
        elif precision == "fp16":
            content = _to_fp16(content)
    path.write_bytes(_described(content, model.spec))


def load(path: Path, kind: str) -> Runner:
    signature = Interpreter(model_content=path.read_bytes(), num_threads=1).get_signature_runner()
    results, maps = OUTPUTS[kind]

    def run(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        outputs = signature(**{INPUT: picture[None].astype(np.float32)})
        return outputs[results][0], outputs[maps][0]

    return run


def _to_fp16(content: bytes) -> bytes:
    converter = quantizer.Quantizer(content)
    converter.add_weight_only_config(".*", "*", num_bits=16, algorithm_key="float_casting")
    return converter.quantize().quantized_model


def _to_int8(content: bytes, calibration: np.ndarray) -> bytes:
    converter = quantizer.Quantizer(content)
    converter.add_static_config(INT8_MARK, "*", activation_num_bits=8, weight_num_bits=8)
    feeds = [{INPUT: picture[None].astype(np.float32)} for picture in calibration]
    ranges = converter.calibrate({"serving_default": feeds}, num_threads=1)
    for name in ranges.keys() & _sigmoid_inputs(content):
        ranges[name] |= {end: ranges[name][end].clip(-SIGMOID_REACH, SIGMOID_REACH) for end in ("min", "max")}
    return converter.quantize(ranges).quantized_model


def _sigmoid_inputs(content: bytes) -> set[str]:
    """The names of the tensors that nothing but a sigmoid reads."""
    model = flatbuffer_utils.read_model_from_bytearray(content)
    (graph,), by_sigmoids, by_others = model.subgraphs, set[int](), set[int]()
    for operator in graph.operators:
        is_sigmoid = flatbuffer_utils.opcode_to_name(model, operator.opcodeIndex) == "LOGISTIC"
        (by_sigmoids if is_sigmoid else by_others).update(operator.inputs)
    return {graph.tensors[index].name.decode() for index in by_sigmoids - by_others}


def _described(content: bytes, spec: ModelSpec) -> bytes:
    """With the description added, and without the inner tensors' names, which outweigh the weights."""
    model = flatbuffer_utils.read_model_from_bytearray(content)
    (graph,), (signature,) = model.subgraphs, model.signatureDefs
    names = {entry.tensorIndex: entry.name for entry in (*signature.inputs, *signature.outputs)}
    for index, tensor in enumerate(graph.tensors):
        tensor.name = names.get(index, str(index))
    model.metadata = [*(model.metadata or ()), schema.MetadataT(name=METADATA_KEY, buffer=len(model.buffers))]
    model.buffers.append(schema.BufferT(data=np.frombuffer(spec.to_json().encode(), np.uint8)))
    return flatbuffer_utils.convert_object_to_bytearray(model)
