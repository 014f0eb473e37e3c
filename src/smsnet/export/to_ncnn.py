"""ncnn, through its own converter, pnnx. A model is NAME.param, NAME.bin and its description, NAME.param.json."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import ncnn
import numpy as np
import pnnx
import torch

from smsnet.backends.onnx_runtime import INPUT, OUTPUTS
from smsnet.export.formats import Runner
from smsnet.export.graph import ExportGraph
from smsnet.models.model_file import ModelFile


def write(model: ModelFile, path: Path, precision: str, calibration: np.ndarray | None) -> None:
    graph = ExportGraph(model, planar=True)
    with tempfile.TemporaryDirectory() as folder:
        traced = Path(folder, "model.pt")
        torch.jit.trace(graph, graph.example(), check_trace=False).save(traced)
        converted = run_pnnx(traced, graph.example().shape, fp16=precision == "fp16")
        layers = converted.read_text(encoding="utf-8")
        shutil.copyfile(converted.with_suffix(".bin"), path.with_suffix(".bin"))
    names = dict(zip(("in0", "out0", "out1"), (INPUT, *OUTPUTS[model.spec.kind]), strict=True))
    path.write_text(re.sub(r"\b(in0|out0|out1)\b", lambda match: names[match[0]], layers), encoding="utf-8")
    path.with_name(f"{path.name}.json").write_text(model.spec.to_json(), encoding="utf-8")


def run_pnnx(source: Path, shape: Sequence[int], *, fp16: bool) -> Path:
    """Convert a TorchScript or ONNX file, among much else that is written beside it, and give the .param file."""
    # The program itself: pnnx's Python wrapper neither silences it nor notices when it fails.
    command = [pnnx.EXEC_PATH, source.name, f"inputshape=[{','.join(map(str, shape))}]", f"fp16={int(fp16)}"]
    ended = subprocess.run(command, cwd=source.parent, capture_output=True, text=True, check=False)
    if ended.returncode:
        raise RuntimeError(f"pnnx stopped with status {ended.returncode}: {ended.stderr[-200:]}")
    return source.with_suffix(".ncnn.param")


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
