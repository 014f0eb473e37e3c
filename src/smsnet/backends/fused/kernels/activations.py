"""Activations on whole registers, and the scales that they need."""

import math
from typing import Any

import numpy as np

from smsnet.backends.fused.kernels.fixed_point import ROUNDER, add_product, as_float, excess, low_bits, rounded, twice
from smsnet.backends.fused.kernels.memory import HIGH, LOW, SCALE, Memory, clear_slack, stats_at, stats_of
from smsnet.backends.fused.kernels.vectors import (
    F32,
    I16,
    I32,
    ONE,
    Pointer,
    Registers,
    Value,
    inlined,
    kernel,
    lanes_of,
    moved,
    traced,
)

NONE, RELU, RELU6, SILU, SIGMOID = range(5)
"""Up to RELU6 they are limits, which a convolution applies as it stores. The curves are a pass of their own."""
_REACH = 12.0
"""In fixed point, the sigmoid is 0 or 1 beyond this. A curve's input has a multiple of it as its scale."""
_TAIL = 0.02572, 0.18256, 0.83967, -0.54857
"""A minimax fit of sigmoid(-|x|) / w in w = (1 - |x| / reach) ** 4. It gives the sigmoid and SiLU to 0.001."""
_LEAST_SILU = -0.28
_EXP2 = (
    np.polynomial.Chebyshev.interpolate(np.exp2, 5, [-0.5, 0.5]).convert(kind=np.polynomial.Polynomial).coef.tolist()
)


def exp2(x: Value) -> Value:
    # The limits keep products of the results clear of denormals, which are a hundred times slower.
    x = x.at_least(-40.0).at_most(40.0)
    whole = x + ROUNDER
    power = _polynomial(x - (whole - ROUNDER), _EXP2)
    return (power.viewed_as(I32) + (whole.viewed_as(I32) << 23)).viewed_as(F32)


def sigmoid(x: Value) -> Value:
    return 1.0 / (exp2(x * -math.log2(math.e)) + 1.0)


def _polynomial(x: Value, coefficients: Any) -> Value:
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = add_product(coefficient, x, total)
    return total


def curve_scale(least: Value) -> Value:
    return rounded(least * (1 / _REACH) + 0.501) * _REACH


@traced
def _curve_constants(samples: Pointer, scale: Value) -> Registers:
    if samples.element == F32:
        return (scale,)
    steps = rounded(scale * (1 / _REACH))
    reach = ((ONE - 1.0) / steps).converted("fptosi", I32)
    return tuple(twice(bits).spread().viewed_as(I16) for bits in (reach, low_bits(steps)))


def _lower_tail(size: Value, constants: Registers) -> Value:
    reach, steps = constants
    nearness = excess(reach, size).times(steps)
    square = nearness * nearness
    fourth = square * square
    return fourth * _polynomial(fourth, _TAIL)


@traced
def _apply_silu(highest: Value, samples: Pointer, constants: Registers) -> Value:
    for place in (samples, samples + samples.lanes):
        x = place.load()
        if x.element == F32:
            place.store(x * sigmoid(x * constants[0]))
        else:
            place.store(x.at_least(0) - abs(x) * _lower_tail(abs(x), constants))
        highest = highest.at_least(x)
    return highest


@traced
def _record_range(memory: Memory, address: Value, highest: Value) -> None:
    stats = stats_at(memory, address)
    stats[LOW], stats[HIGH] = _LEAST_SILU / stats[SCALE], as_float(highest.reduced(Value.at_least))


_zeros = traced(lambda samples: samples.zeros())


@traced
def _apply_sigmoid(samples: Pointer, constants: Registers) -> None:
    x = samples.load()
    if x.element == F32:
        samples.store(sigmoid(x * constants[0]))
    else:
        tail = _lower_tail(abs(x), constants)
        samples.store(tail ^ (x > 0).select(tail.constant([ONE - 1] * x.lanes, I16), 0))


@kernel
def silu_in_place(memory: Memory, address: int, pixels: int) -> None:
    """It records a close bound on the plane's range, and not its mean."""
    samples = moved(memory.planes, address)
    constants = _curve_constants(samples, stats_of(memory, address)[SCALE])
    clear_slack(samples, pixels)
    highest = _zeros(samples)
    for pixel in range(0, pixels, 2 * lanes_of(samples)):
        highest = _apply_silu(highest, moved(samples, pixel), constants)
    _record_range(memory, address, highest)


@inlined
def sigmoid_in_place(samples: Any, scale: float, pixels: int) -> None:
    """The samples become true values."""
    constants = _curve_constants(samples, scale)
    for pixel in range(0, pixels, lanes_of(samples)):
        _apply_sigmoid(moved(samples, pixel), constants)


@traced
def activated(x: Value, activation: Value) -> Value:
    """Any activation of a register of true values."""
    curve = sigmoid(x) * (activation > SILU).select(x.constant([1.0] * x.lanes), x)
    limited = (activation > RELU).select(x.at_most(6.0), x).at_least(0.0)
    return (activation > RELU6).select(curve, (activation > NONE).select(limited, x))
