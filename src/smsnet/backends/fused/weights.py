"""A model's weights with their normalisation folded in, laid out as the kernels read them, in one array."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np

from smsnet.backends.fused.kernels.depthwise import SQUARE, STAR
from smsnet.backends.fused.kernels.processor import LANES
from smsnet.backends.fused.layout import allocate, require
from smsnet.core.errors import InputError
from smsnet.models.model_file import ModelFile


class Layer(NamedTuple):
    """The name of a convolution or linear layer, and of the batch normalisation after it."""

    name: str
    norm: str | None = None
    epsilon: float = 1e-5


class Weights:
    """Each method checks a layer's shape and returns where it lies in `array`. A layer is stored once for all plans."""

    def __init__(self, model: ModelFile, *, transposed: bool) -> None:
        self._model, self.transposed = model, transposed
        self._parts: list[np.ndarray] = []
        self._places: dict[Hashable, int] = {}
        self._size = 0

    def array(self) -> np.ndarray:
        if len(self._parts) > 1:
            self._parts = [np.concatenate(self._parts, out=allocate(self._size, np.float32, in_huge_pages=True))]
        return self._parts[0]

    def outputs(self, layer: Layer) -> int:
        return len(self._tensor(f"{layer.name}.weight"))

    def gates(self, name: str, count: int, factor: float) -> list[float]:
        require(0 < factor < 1e6, f"gates with a factor of {factor}")
        return ((1 + np.tanh(self._tensor(name, (count,)) / 2)) * (factor / 2)).tolist()

    def normalisation(self) -> int:
        """What is taken from each colour's 256ths, then the scale of what is left."""
        mean, std = np.array(self._model.spec.mean), np.array(self._model.spec.std)
        require(((mean >= 0) & (mean <= 1)).all(), "a mean colour that is no colour")
        return self._place("normalisation", lambda: np.array([*(mean * 255 / 256), *(256 / 255 / std)]))

    def dense(self, layer: Layer, shape: tuple[int, ...], inputs: int = 0) -> int:
        """For each register of outputs, the biases and then a line for each input. Zeros make up `inputs`."""

        def build() -> np.ndarray:
            matrix, bias = self._folded(layer, shape)
            if shape[2:] == (3, 3):  # a stem's inputs go by row, colour and column
                matrix = matrix.reshape(shape).swapaxes(1, 2).reshape(matrix.shape)
            return _in_blocks(np.column_stack([bias, matrix]), 1 + inputs)

        return self._place(("dense", layer, shape, inputs), build)

    def depthwise(self, layer: Layer, channels: int, kernel: tuple[int, int], parts: int = 1) -> int:
        """Each of the `parts` of the channels starts a block."""
        key = ("depthwise", layer, channels, kernel, parts)
        return self._place(key, lambda: _with_bounds(*self._folded(layer, (channels, 1, *kernel)), parts))

    def dilated(self, layers: tuple[tuple[Layer, int], ...], channels: int) -> int:
        """Convolutions and their dilations as one stencil, for the two halves of a ghost module."""

        def build() -> np.ndarray:
            merged, biases = np.zeros((channels, len(STAR.taps)), np.float32), np.zeros(channels, np.float32)
            for layer, rate in layers:
                taps, bias = self._folded(layer, (channels, 1, 3, 3))
                biases += bias
                merged[:, [STAR.taps.index((dy * rate, dx * rate)) for dy, dx in SQUARE.taps]] += taps
            return _with_bounds(merged, biases, 2)

        return self._place(("dilated", layers, channels), build)

    def _folded(self, layer: Layer, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        weight, each = self._tensor(f"{layer.name}.weight", shape), shape[:1]
        matrix = (weight.swapaxes(2, 3) if self.transposed and weight.ndim == 4 else weight).reshape(shape[0], -1)
        has_bias = f"{layer.name}.bias" in self._model.weights or layer.norm is None
        bias = self._tensor(f"{layer.name}.bias", each) if has_bias else np.float32(0)
        if layer.norm is None:
            return matrix, np.asarray(bias)
        gain, offset, mean, variance = (
            self._tensor(f"{layer.norm}.{part}", each) for part in ("weight", "bias", "running_mean", "running_var")
        )
        factor = gain / np.sqrt(variance + layer.epsilon)
        return matrix * factor[:, None], offset + (bias - mean) * factor

    def _tensor(self, name: str, shape: tuple[int, ...] | None = None) -> np.ndarray:
        tensor = self._model.weights.get(name)
        if tensor is None or not tensor.ndim or not tensor.size or shape not in (None, tensor.shape):
            found = "missing" if tensor is None else f"of shape {tensor.shape}"
            raise InputError(f"{self._model.name}: the model is damaged: {name} is {found}.")
        return tensor

    def _place(self, key: Hashable, build: Callable[[], np.ndarray]) -> int:
        if key not in self._places:
            part = np.ascontiguousarray(build(), np.float32).ravel()
            if not np.isfinite(part).all():
                raise InputError(f"{self._model.name}: the model is damaged: some of its weights are not finite.")
            self._places[key] = self._size
            self._parts += [part, np.zeros(-part.size % 16, np.float32)]  # the next starts on a cache line
            self._size += part.size + self._parts[-1].size
        return self._places[key]


def _with_bounds(taps: np.ndarray, bias: np.ndarray, parts: int) -> np.ndarray:
    """As `kernels.depthwise` reads them."""
    rows = np.column_stack([np.maximum(taps, 0).sum(1), np.minimum(taps, 0).sum(1), abs(taps).max(1), bias, taps])
    return np.concatenate(list(map(_in_blocks, np.split(rows, parts))))


def _in_blocks(rows: np.ndarray, least_length: int = 0) -> np.ndarray:
    """Rows as the lanes of registers, made up with zeros."""
    count, length = rows.shape
    padded = np.zeros((count + -count % LANES, max(length, least_length)), np.float32)
    padded[:count, :length] = rows
    return padded.reshape(-1, LANES, padded.shape[1]).swapaxes(1, 2)
