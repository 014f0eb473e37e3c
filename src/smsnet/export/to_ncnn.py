"""ncnn, through its own converter, pnnx. A model is NAME.param, NAME.bin and its description, NAME.param.json."""

import re
import subprocess
import tempfile
from pathlib import Path

import ncnn
import numpy as np
import pnnx
import torch

from smsnet.backends.onnx_runtime import INPUT, OUTPUTS
from smsnet.export.formats import Runner
from smsnet.export.graph import ExportGraph
from smsnet.model_file import ModelFile


def write(model: ModelFile, path: Path, precision: str, calibration: np.ndarray | None) -> None:
    graph = ExportGraph(model, planar=True)
    layers, weights = convert(graph, graph.example(), fp16=precision == "fp16")
    names = dict(zip(("in0", "out0", "out1"), (INPUT, *OUTPUTS[model.spec.kind]), strict=True))
    path.write_text(re.sub(r"\b(in0|out0|out1)\b", lambda match: names[match[0]], layers), encoding="utf-8")
    path.with_suffix(".bin").write_bytes(weights)
    path.with_name(f"{path.name}.json").write_text(model.spec.to_json(), encoding="utf-8")


def convert(graph: torch.nn.Module, example: torch.Tensor, *, fp16: bool) -> tuple[str, bytes]:
    """The text of the .param file and the content of the .bin file."""
    with tempfile.TemporaryDirectory() as folder:
        torch.jit.trace(graph, example, check_trace=False).save(Path(folder, "model.pt"))
        # The program itself: pnnx's Python wrapper neither silences it nor notices when it fails.
        shape = ",".join(map(str, example.shape))
        command = [pnnx.EXEC_PATH, "model.pt", f"inputshape=[{shape}]", f"fp16={int(fp16)}"]
        ended = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if ended.returncode:
            raise RuntimeError(f"pnnx stopped with status {ended.returncode}: {ended.stderr[-200:]}")
        return Path(folder, "model.ncnn.param").read_text(encoding="utf-8"), Path(folder, "model.ncnn.bin").read_bytes()


def open_net(path: Path) -> ncnn.Net:
    """On one thread and in float32, so that a check gives the same answer on any processor."""
    net = ncnn.Net()
    net.opt.num_threads = 1
    net.opt.use_fp16_storage = net.opt.use_fp16_packed = net.opt.use_fp16_arithmetic = False
    net.opt.use_bf16_storage = net.opt.use_bf16_packed = False
    if net.load_param(str(path)) or net.load_model(str(path.with_suffix(".bin"))):
        raise RuntimeError("ncnn cannot load what pnnx made of it")
    return net


def load(path: Path, kind: str) -> Runner:
    net = open_net(path)

    def run(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        planes = np.ascontiguousarray(picture.transpose(2, 0, 1), np.float32)
        with net.create_extractor() as extractor:
            extractor.input(INPUT, ncnn.Mat(planes).clone())
            results, maps = (np.array(extractor.extract(name)[1]) for name in OUTPUTS[kind])
        return results, maps

    return run
