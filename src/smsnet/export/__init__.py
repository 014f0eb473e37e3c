"""Models for other runtimes."""

import os
from pathlib import Path

from smsnet.errors import require_extra
from smsnet.files import atomic_path
from smsnet.model_file import ModelFile, open_model


def export_model(model: str | os.PathLike[str] | ModelFile, out: str | os.PathLike[str]) -> None:
    require_extra("export", "Exporting to ONNX", "torch", "timm", "onnx", "onnxruntime")
    from smsnet.export import to_onnx
    from smsnet.export.graph import ExportGraph

    with atomic_path(Path(out)) as temporary:
        to_onnx.write(ExportGraph(open_model(model)), temporary)
