"""A model's weights with their normalisation folded in, laid out as the kernels read them, in one array."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np

from smsnet.backends.fused.kernels.depthwise import DILATIONS, SQUARE, STAR
from smsnet.backends.fused.kernels.eight_bit import CHANNELS_A_ROW
from smsnet.backends.fused.kernels.pointwise import LARGEST_INPUT
from smsnet.backends.fused.kernels.processor import GROUP, LANES
from smsnet.core.errors import InputError
from smsnet.models.model_file import ModelFile

# Pooled inputs are twice as large. The margin covers the rounding of both sides.
LARGEST_WEIGHT_SUM = 0.9 * 2**31 / (2 * LARGEST_INPUT)


class Layer(NamedTuple):
    """The name of a convolution or linear layer, and of the batch normalisation after it."""

    name: str
    norm: str | None = None
    epsilon: float = 1e-5

    @classmethod
    def conv_norm(cls, name: str) -> "Layer":
        return cls(f"{name}.conv", f"{name}.norm")


class Weights:
    """Each method checks a layer's shape and returns where it lies in `array`. A layer is stored once for all plans."""

    def __init__(self, model: ModelFile, *, paired: bool, transposed: bool) -> None:
        self._model, self._paired, self.transposed = model, paired, transposed
        self._parts: list[np.ndarray] = []
        self._places: dict[Hashable, int] = {}
        self._size = 0

    def array(self) -> np.ndarray:
        if len(self._parts) > 1:
            self._parts = [np.concatenate(self._parts)]
        return self._parts[0]

    def outputs(self, layer: Layer) -> int:
        return len(self._tensor(f"{layer.name}.weight"))

    def gates(self, name: str, count: int) -> list[float]:
        return (1 + np.tanh(self._tensor(name, (count,)) / 2)).tolist()

    def normalisation(self) -> int:
        """Each colour's factor and offset, then the largest normalised value."""
        mean, std = np.array(self._model.spec.mean), np.array(self._model.spec.std)
        bound = (np.maximum(abs(mean), abs(1 - mean)) / std).max()
        return self._place("normalisation", lambda: np.array([*(1 / 255 / std), *(-mean / std), bound]))

    def pointwise(self, layer: Layer, inputs: int, outputs: int, *, in_bytes: bool, pooled: bool = False) -> int:
        def build() -> np.ndarray:
            matrix, bias = self._folded(layer, (outputs, inputs, 1, 1))
            return _to_be_rounded(matrix, bias) if in_bytes else self._in_groups(matrix / (1 + pooled), bias)

        return self._place(("pointwise", layer, inputs, outputs, in_bytes, pooled), build)

    def stem(self, layer: Layer, outputs: int) -> int:
        def build() -> np.ndarray:
            matrix, bias = self._folded(layer, (outputs, 3, 3, 3))
            return self._in_groups(matrix.reshape(-1, 3, 3, 3).swapaxes(1, 2).reshape(outputs, -1), bias)

        return self._place(("stem", layer, outputs), build)

    def depthwise(self, layer: Layer, channels: int, kernel: tuple[int, int]) -> int:
        key = ("depthwise", layer, channels, kernel)
        return self._place(key, lambda: np.column_stack(self._folded(layer, (channels, 1, *kernel))[::-1]))

    def attention(self, name: str, channels: int) -> int:
        """A ghost module's 1x5 and 5x1 as one stencil, which always runs across first."""

        def build() -> np.ndarray:
            first, first_bias = self._folded(Layer.conv_norm(f"{name}.1"), (channels, 1, 1, 5))
            second, second_bias = self._folded(Layer.conv_norm(f"{name}.2"), (channels, 1, 5, 1))
            nothing = np.zeros(channels)
            if self.transposed:
                return np.column_stack([second_bias, first, nothing, first_bias, second])
            return np.column_stack([second_bias, second, first_bias, nothing, first])

        return self._place(("attention", name, channels), build)

    def dilated(self, name: str, channels: int) -> int:
        """The three dilations as one stencil."""

        def build() -> np.ndarray:
            merged = np.zeros((channels, 1 + len(STAR.taps)), np.float32)
            for index, rate in enumerate(DILATIONS):
                taps, bias = self._folded(Layer.conv_norm(f"{name}.{index}"), (channels, 1, 3, 3))
                merged[:, 0] += bias
                merged[:, [1 + STAR.taps.index((dy * rate, dx * rate)) for dy, dx in SQUARE.taps]] += taps
            return merged

        return self._place(("dilated", name, channels), build)

    def dense(self, layer: Layer, shape: tuple[int, ...]) -> int:
        def build() -> np.ndarray:
            lines = _padded(np.column_stack(self._folded(layer, shape)[::-1]), LANES, 1)
            return lines.reshape(-1, LANES, lines.shape[1]).swapaxes(1, 2)

        return self._place(("dense", layer, shape), build)

    def _in_groups(self, matrix: np.ndarray, bias: np.ndarray) -> np.ndarray:
        matrix = _padded(matrix, GROUP, 2)
        ends = np.ones((len(matrix), 2), np.float32)
        ends[: len(bias), 1] = bias
        if self._paired:
            # Each output's weights are as fine as they can be while its sum stays within an int32.
            sizes = abs(matrix)
            ends[:, 0] = np.maximum(sizes.sum(1) / LARGEST_WEIGHT_SUM, sizes.max(1) / 32_000) + 1e-30
            matrix = np.rint(matrix / ends[:, :1]).astype(np.int16).view(np.float32)
        return np.hstack([matrix, ends]).reshape(-1, GROUP, matrix.shape[1] + 2).swapaxes(1, 2)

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
            self._parts.append(np.ascontiguousarray(build(), np.float32).ravel())
            self._places[key] = self._size
            self._size += self._parts[-1].size
        return self._places[key]


def _to_be_rounded(matrix: np.ndarray, bias: np.ndarray) -> np.ndarray:
    matrix = _padded(matrix, GROUP, CHANNELS_A_ROW)
    lines = matrix.reshape(len(matrix) // GROUP, GROUP, -1, CHANNELS_A_ROW).swapaxes(1, 2)
    return np.hstack([lines.reshape(len(lines), -1), _padded(bias[:, None], GROUP, 1).reshape(-1, GROUP)])


def _padded(matrix: np.ndarray, row_multiple: int, column_multiple: int) -> np.ndarray:
    rows, columns = matrix.shape
    padded = np.zeros((rows + -rows % row_multiple, columns + -columns % column_multiple), np.float32)
    padded[:rows, :columns] = matrix
    return padded
