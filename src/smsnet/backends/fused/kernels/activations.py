"""Activations on whole registers."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from smsnet.backends.fused.kernels.processor import LANES
from smsnet.backends.fused.kernels.vectors import F32, I32, Value, inlined, instruction, traced

NONE, RELU, RELU6, SILU, ROUGH_SILU, SIGMOID, ROUGH_SIGMOID = range(7)
ROUNDER = 1.5 * 2**23
"""Adding this to a float leaves its nearest integer in the low bits."""
_DEGREE = 2 if LANES == 16 else 3


def exp2(x: Value) -> Value:
    # The limits keep products of the results clear of denormals, which are a hundred times slower.
    x = x.at_least(-40.0).at_most(40.0)
    rounded = x + ROUNDER
    power = _polynomial(x - (rounded - ROUNDER), _fitted(np.exp2, -0.5, 0.5, 5))
    return (power.viewed_as(I32) + (rounded.viewed_as(I32) << 23)).viewed_as(F32)


def relu(x: Value) -> Value:
    return x.at_least(0.0)


def sigmoid(x: Value) -> Value:
    return 1.0 / (exp2(x * -math.log2(math.e)) + 1.0)


def silu(x: Value) -> Value:
    return x / (exp2(x * -math.log2(math.e)) + 1.0)


def rough_sigmoid(x: Value) -> Value:
    """The sigmoid to about 0.001, with no division."""
    if LANES == 4:
        return sigmoid(x)
    reach = 8.0 if LANES == 16 else 7.0
    step = 2 * reach / (LANES - 2)
    pieces = [
        _fitted(_logistic, (i - 0.5) * step, (i + 0.5) * step, _DEGREE) for i in range(1 - LANES // 2, LANES // 2)
    ]
    x = x.at_least(-reach).at_most(reach)
    return _piecewise(x, x * (1 / step) + (ROUNDER + LANES // 2 - 1), [*pieces, pieces[-1]])


def rough_silu(x: Value) -> Value:
    """SiLU to about 0.001, with no division: x / 2 plus an even function."""
    if LANES == 4:
        return silu(x)
    step = 0.7 if LANES == 16 else 1.4
    pieces = [_fitted(_even_part, max(i - 0.5, 0) * step, (i + 0.5) * step, _DEGREE) for i in range(LANES - 1)]
    pieces.append([0.0, 0.5] + [0.0] * (_DEGREE - 1))
    size = abs(x)
    return x * 0.5 + _piecewise(size, (size * (1 / step) + ROUNDER).at_most(ROUNDER + LANES - 1), pieces)


def _piecewise(x: Value, rounded: Value, pieces: list[list[float]]) -> Value:
    """There is one polynomial for each lane, so that looking a coefficient up is one shuffle."""
    lookup = "llvm.x86.avx512.permvar.sf.512" if LANES == 16 else "llvm.x86.avx2.permps"
    tables = [x.constant(table) for table in zip(*pieces, strict=True)]
    return _polynomial(x, [instruction(lookup, F32, table, rounded.viewed_as(I32)) for table in tables])


def _logistic(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


def _even_part(x: np.ndarray) -> np.ndarray:
    return x / 2 * np.tanh(x / 2)


@cache
def _fitted(function: Callable[[np.ndarray], np.ndarray], low: float, high: float, degree: int) -> list[float]:
    """Coefficients, the constant first, of a near-minimax polynomial."""
    series = np.polynomial.Chebyshev.interpolate(function, degree, domain=[low, high])
    return series.convert(kind=np.polynomial.Polynomial).coef.astype(float).tolist()


def _polynomial(x: Value, coefficients: list[Any]) -> Value:
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = x * total + coefficient
    return total


def _on_each(function: Callable[[Value], Value]) -> Any:
    """The activation as a kernel can call it, on a tuple of registers."""
    return traced(lambda registers: tuple(map(function, registers)))


_relu, _silu, _rough_silu, _sigmoid, _rough_sigmoid = map(_on_each, (relu, silu, rough_silu, sigmoid, rough_sigmoid))
_relu6 = _on_each(lambda x: relu(x).at_most(6.0))


@inlined
def gate_values(registers: Any, activation: int) -> Any:
    return _rough_sigmoid(registers) if activation == ROUGH_SIGMOID else _sigmoid(registers)


@inlined
def activate(registers: Any, activation: int) -> Any:
    if activation == ROUGH_SILU:
        return _rough_silu(registers)
    if activation == RELU:
        return _relu(registers)
    if activation == RELU6:
        return _relu6(registers)
    if activation == SILU:
        return _silu(registers)
    return registers
