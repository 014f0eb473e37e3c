"""Runtimes behind one interface. Each is imported only when it is chosen."""

import os
import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np

from smsnet.backends.interface import Backend
from smsnet.core.choices import BackendName
from smsnet.core.errors import InputError, require_extra
from smsnet.models.catalogue import ModelSource, open_model
from smsnet.models.model_file import ModelFile


def is_onnx(model: object) -> bool:
    return isinstance(model, str | os.PathLike) and Path(model).suffix.lower() == ".onnx"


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
    if backend not in get_args(BackendName):
        raise InputError(f"The backend is {backend!r}, but it must be one of {', '.join(get_args(BackendName))}.")
    if is_onnx(model):
        require_extra("onnx", "Running an ONNX model", "onnxruntime")
        from smsnet.backends.onnx_runtime import OnnxBackend

        return OnnxBackend(Path(str(model)), kind, threads)
    if backend == "fused" and device not in (None, "cpu"):
        raise InputError(f"The fused backend runs on the CPU only, not on {device!r}.")
    file, opener = open_model(model, kind), partial(_open_network, backend, device, threads, exact)
    return _SeveralSizes(file, opener) if len(file.by_size) > 1 else opener(file)


def _open_network(backend: str, device: str | None, threads: int, exact: bool, file: ModelFile) -> Backend:
    if backend != "torch" and device in (None, "cpu"):
        from smsnet.backends.fused.backend import FusedBackend
        from smsnet.backends.fused.layout import NoKernelError

        try:
            return FusedBackend(file, threads, exact=exact)
        except NoKernelError as error:
            if backend == "fused":
                raise InputError(f"{file.name}: the fused backend has no kernel for {error}.") from None
    require_extra("torch", f"Running {file.name} on PyTorch", "torch", "timm")
    from smsnet.backends.pytorch import TorchBackend

    return TorchBackend(file, device, threads)


class _SeveralSizes:
    """A network for each size of crop. All but the main one are opened when first needed."""

    def __init__(self, file: ModelFile, opener: Callable[[ModelFile], Backend]) -> None:
        self.spec, self._files, self._opener = file.spec, file.by_size, opener
        self.input_sizes = list(self._files)
        self._opened, self._opening = {self.spec.input_size: opener(file)}, threading.Lock()

    def maps(self, images: np.ndarray) -> np.ndarray:
        return self._backend_for(images).maps(images)

    def joints(self, crops: np.ndarray, mirror: Sequence[int] | None = None) -> np.ndarray:
        return self._backend_for(crops).joints(crops, mirror)

    def _backend_for(self, images: np.ndarray) -> Backend:
        size = images.shape[1:3] if images.shape[1:3] in self._files else self.spec.input_size
        with self._opening:
            if size not in self._opened:
                self._opened[size] = self._opener(self._files[size])
        return self._opened[size]
