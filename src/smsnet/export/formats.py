"""The formats that can be written, and what each needs."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

import numpy as np

from smsnet.core.errors import InputError, require_extra
from smsnet.models.model_file import ModelFile

PRECISIONS = ("fp32", "fp16", "int8")

Runner = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""One (H, W, 3) uint8 picture to an exported file's two outputs, without their batch axis."""


class Converter(Protocol):
    """What each `to_*` module offers."""

    def write(self, model: ModelFile, path: Path, precision: str, calibration: np.ndarray | None) -> None:
        """Write `path`, and beside it nothing but the files that belong with it."""

    def load(self, path: Path, kind: str) -> Runner | None:
        """The file on its own runtime and one thread, or None if this machine cannot have that runtime."""


@dataclass(frozen=True)
class ExportFormat:
    name: str
    title: str
    suffix: str
    extra: str
    libraries: tuple[str, ...]
    precisions: tuple[str, ...] = PRECISIONS
    free_size: bool = False
    """Whether one exported detector takes pictures of any size."""
    carries_parts: bool = False
    """Whether a model's other networks go into the same file, as they do in the one format that smsnet itself runs."""

    def file_names(self, out: Path) -> list[str]:
        return [out.name, f"{out.stem}.bin", f"{out.name}.json"] if self.name == "ncnn" else [out.name]

    def converter(self) -> Converter:
        require_extra(
            self.extra, f"Exporting to {self.title}", "torch", "timm", "scipy", "onnxruntime", *self.libraries
        )
        return cast(Converter, import_module(f"smsnet.export.to_{self.name}"))


FORMATS = {
    format.name: format
    for format in (
        ExportFormat("onnx", "ONNX", ".onnx", "export", ("onnx",), free_size=True, carries_parts=True),
        ExportFormat("ncnn", "ncnn", ".param", "ncnn", ("pnnx", "ncnn"), ("fp32", "fp16")),
        ExportFormat("litert", "LiteRT", ".tflite", "litert", ("litert_torch", "ai_edge_litert", "ai_edge_quantizer")),
        ExportFormat("coreml", "Core ML", ".mlpackage", "coreml", ("coremltools",), ("fp32", "fp16")),
    )
}


def choose_format(name: str | None, out: Path, precision: str) -> ExportFormat:
    """The format of that name, or else of `out`'s suffix, checked against the suffix and the precision."""
    by_suffix = {format.suffix: format for format in FORMATS.values()}
    if name is None:
        chosen = by_suffix.get(out.suffix.lower())
        if chosen is None:
            raise InputError(f"{out}: its name tells no format. End it with one of {', '.join(by_suffix)}.")
    else:
        chosen = FORMATS.get(name.lower()) or by_suffix.get(f".{name.lower()}")
        if chosen is None:
            raise InputError(f"The format is {name!r}, but it must be one of {', '.join(FORMATS)}.")
    if out.suffix.lower() != chosen.suffix:
        raise InputError(f"{out}: the name of a model for {chosen.title} must end with {chosen.suffix}.")
    if precision not in chosen.precisions:
        raise InputError(f"The precision is {precision!r}, but {chosen.title} offers {', '.join(chosen.precisions)}.")
    return chosen
