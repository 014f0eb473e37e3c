"""A model that `smsnet export` wrote as ONNX, on ONNX Runtime's CPU provider."""

import base64
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnxruntime

from smsnet.core.errors import InputError
from smsnet.core.heatmaps import PEAK_RADIUS
from smsnet.models.model_file import DETECTOR_PART, METADATA_KEY, ModelSpec

INPUT = "pixels"
OUTPUTS = {"pose": ("joints", "heatmaps"), "detector": ("boxes", "maps")}
"""The decoded results, then the maps that they were read from."""
PART_ENDING = "/smsnet.onnx"
"""Of a metadata key whose value is another export, in base64."""


def open_session(model: Path | bytes, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # Failures are raised as well, and reported once from there.
    # The detector and the pose network take turns, so the idle one's threads must not spin.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class OnnxBackend:
    """Holds the file's main network and those that it carries: other sizes of crop, and its own `detector`."""

    def __init__(self, path: Path, kind: str, threads: int = 1) -> None:
        if not path.is_file():
            raise InputError(f"{path}: no such model. Write one with: smsnet export --format onnx --out {path.name}")
        self._main = _Network(path, path, kind, threads)
        self.spec = self._main.spec
        self.parts = {
            name: _Network(content, path, "detector" if name == DETECTOR_PART else "pose", threads)
            for name, content in self._main.carried()
        }
        self.detector = self.parts.get(DETECTOR_PART)
        self._by_size = {
            each.spec.input_size: each for each in (self._main, *self.parts.values()) if each is not self.detector
        }
        self.input_sizes = list(self._by_size)
        if any(each.spec.skeleton != self.spec.skeleton for each in self._by_size.values()):
            raise InputError(f"{path}: its networks have different joints. Export it again.")

    def maps(self, images: np.ndarray) -> np.ndarray:
        return self._by_size.get(images.shape[1:3], self._main).maps(images)

    def joints(self, crops: np.ndarray, mirror: Sequence[int] | None = None) -> np.ndarray:
        return self._by_size.get(crops.shape[1:3], self._main).joints(crops, mirror)


class _Network:
    def __init__(self, graph: Path | bytes, path: Path, kind: str, threads: int) -> None:
        self.graph, self._path = graph, path
        try:
            self._session = open_session(graph, threads)
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise InputError(f"{path}: not an ONNX model, or a damaged one ({_first_line(error)}).") from None
        description = self._session.get_modelmeta().custom_metadata_map.get(METADATA_KEY)
        if description is None:
            raise InputError(
                f"{path}: an ONNX model, but not one from smsnet export: it names no skeleton or input size."
            )
        self.spec = ModelSpec.from_json(description, path)
        self.input_sizes = [self.spec.input_size]
        if self.spec.kind != kind:
            raise InputError(f"{path} is a {self.spec.kind} model, but a {kind} model is needed here.")
        if not self._fits_description():
            raise InputError(f"{path}: its inputs and outputs do not fit its description. Export it again.")

    def carried(self) -> Iterator[tuple[str, bytes]]:
        for key, text in sorted(self._session.get_modelmeta().custom_metadata_map.items()):
            if key.endswith(PART_ENDING):
                try:
                    yield key.removesuffix(PART_ENDING), base64.b64decode(text, validate=True)
                except ValueError:
                    raise InputError(f"{self._path}: its part {key!r} is damaged. Export it again.") from None

    def _fits_description(self) -> bool:
        shapes = {value.name: value.shape for value in (*self._session.get_inputs(), *self._session.get_outputs())}
        if shapes.keys() != {INPUT, *OUTPUTS[self.spec.kind]}:
            return False
        if self.spec.skeleton is None:
            return True
        return shapes[INPUT][1:] == [*self.spec.input_size, 3] and shapes["joints"][1:] == [len(self.spec.skeleton), 4]

    def maps(self, images: np.ndarray) -> np.ndarray:
        return self._run(OUTPUTS[self.spec.kind][1], images)

    def joints(self, crops: np.ndarray, mirror: Sequence[int] | None = None) -> np.ndarray:
        if mirror is None:
            return self._run("joints", crops)
        return _decode((self.maps(crops) + self.maps(crops[:, :, ::-1])[:, list(mirror), :, ::-1]) / 2)

    def _run(self, output: str, images: np.ndarray) -> np.ndarray:
        try:
            # One at a time is the quickest on a CPU: a batch's activations fall out of the cache.
            results = [self._session.run([output], {INPUT: image[None].astype(np.float32)})[0] for image in images]
        except Exception as error:
            raise InputError(f"{self._path}: the model does not run ({_first_line(error)}). Export it again.") from None
        return np.concatenate(results)


def _first_line(error: Exception) -> str:
    return str(error).strip().split("\n")[0][:300].rstrip(".")


def _decode(logits: np.ndarray) -> np.ndarray:
    """For the flip test: the graph decodes only its own heatmaps, and PyTorch may not be installed."""
    height, width = logits.shape[2:]
    top = logits.max((2, 3))
    odds = np.exp(logits - top[..., None, None])
    peak_row, peak_column = np.divmod(logits.reshape(*top.shape, -1).argmax(-1)[..., None, None], width)
    rows, columns = np.ogrid[:height, :width]
    near = odds * ((abs(rows - peak_row) <= PEAK_RADIUS) & (abs(columns - peak_column) <= PEAK_RADIUS))
    weights = near**2 / (near**2).sum((2, 3), keepdims=True)
    x, y = (weights * (columns + 0.5)).sum((2, 3)) / width, (weights * (rows + 0.5)).sum((2, 3)) / height
    total = odds.sum((2, 3))
    presence = 0.5 + 0.5 * np.tanh((top + np.log(total / (height * width))) / 2)
    return np.stack([x, y, near.sum((2, 3)) / total, presence], -1).astype(np.float32)
