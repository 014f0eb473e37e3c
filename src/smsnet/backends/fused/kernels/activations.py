"""Activations on whole registers."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from smsnet.backends.fused.kernels.processor import LANES
from smsnet.backends.fused.kernels.vectors import F32, I32, Value, inlined, instruction, traced

NONE, RELU, RELU6, SILU, ROUGH_SILU = range(5)
ROUNDER = 1.5 * 2**23
"""Adding this to a float leaves its nearest integer in the low bits."""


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


def rough_silu(x: Value) -> Value:
    """SiLU to about 0.001 with no division: x / 2 plus an even function, in one polynomial piece for each lane."""
    if LANES == 4:
        return silu(x)
    degree, step, lookup = (
        (2, 0.7, "llvm.x86.avx512.permvar.sf.512") if LANES == 16 else (3, 1.4, "llvm.x86.avx2.permps")
    )
    pieces = [_fitted(_even_part, max(i - 0.5, 0) * step, (i + 0.5) * step, degree) for i in range(LANES - 1)]
    pieces.append([0.0, 0.5] + [0.0] * (degree - 1))
    size = abs(x)
    piece = (size * (1 / step) + ROUNDER).at_most(ROUNDER + LANES - 1).viewed_as(I32)
    coefficients = [instruction(lookup, F32, x.constant(table), piece) for table in zip(*pieces, strict=True)]
    return x * 0.5 + _polynomial(size, coefficients)


def _even_part(x: np.ndarray) -> np.ndarray:
    return x / 2 * np.tanh(x / 2)


@cache
def _fitted(function: Callable[[np.ndarray], np.ndarray], low: float, high: float, degree: int) -> list[float]:
    """Coefficients, the constant first, of a near-minimax polynomial."""
    series = np.polynomial.Chebyshev.interpolate(function, degree, domain=[low, high])
    return series.convert(kind=np.polynomial.Polynomial).coef.tolist()


def _polynomial(x: Value, coefficients: list[Any]) -> Value:
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = x * total + coefficient
    return total


def on_each(function: Callable[[Value], Value]) -> Any:
    """The activation as a kernel can call it, on a tuple of registers."""
    return traced(lambda registers: tuple(map(function, registers)))


_relu, _silu, _rough_silu = on_each(relu), on_each(silu), on_each(rough_silu)
_relu6 = on_each(lambda x: relu(x).at_most(6.0))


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
