"""Runtimes behind one interface. Each is imported only when it is chosen."""

import os
from pathlib import Path

from smsnet.backends.interface import Backend
from smsnet.errors import InputError, require_extra
from smsnet.model_file import ModelFile, open_model

ModelSource = str | os.PathLike[str] | ModelFile
BACKENDS = ("auto", "fused", "torch")


def open_backend(
    model: ModelSource,
    kind: str,
    *,
    backend: str = "auto",
    device: str | None = None,
    threads: int = 1,
    exact: bool = False,
) -> Backend:
    """The model on the runtime asked for. "auto" is the fused CPU engine wherever it has the kernels."""
    if backend not in BACKENDS:
        raise InputError(f"The backend is {backend!r}, but it must be one of {', '.join(BACKENDS)}.")
    if isinstance(model, str | os.PathLike) and Path(model).suffix.lower() == ".onnx":
        require_extra("onnx", "Running an ONNX model", "onnxruntime")
        from smsnet.backends.onnx_runtime import OnnxBackend

        return OnnxBackend(Path(model), kind, threads)
    file = open_model(model, kind)
    if backend == "fused" and device not in (None, "cpu"):
        raise InputError(f"The fused backend runs on the CPU only, not on {device!r}.")
    if backend != "torch" and device in (None, "cpu"):
        from smsnet.backends.fused.backend import FusedBackend
        from smsnet.backends.fused.operations import NoKernelError

        try:
            return FusedBackend(file, threads, exact=exact)
        except NoKernelError as error:
            if backend == "fused":
                raise InputError(f"{file.name}: the fused backend has no kernel for {error}.") from None
    require_extra("torch", f"Running {file.name} on PyTorch", "torch", "timm")
    from smsnet.backends.pytorch import TorchBackend

    return TorchBackend(file, device, threads)
