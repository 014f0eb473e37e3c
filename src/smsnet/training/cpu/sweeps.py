"""Loops over one plane: one channel of eight samples. Nothing here checks bounds."""

from collections.abc import Callable
from typing import Any

import numpy as np

from smsnet.backends.fused.kernels.activations import sigmoid
from smsnet.backends.fused.kernels.vectors import Pointer, Value, address_of, inlined, kernel, moved, traced

SAMPLES = 8
WIDE = 4 * SAMPLES
LINE = 16
"""Floats in a cache line."""
NONE, RELU, RELU6, SILU, SIGMOID = range(5)
WEIGHT, BIAS, MEAN, VARIANCE, WEIGHT_GRADIENT, BIAS_GRADIENT = range(6)
"""One channel's row in a normalisation's table. The variance includes epsilon."""

Step = Callable[..., tuple[Value, Value] | None]


def repeated(pixel: Value, lanes: int) -> Value:
    return pixel.pick(lane % SAMPLES for lane in range(lanes))


def fold(wide: Value, lanes: int = SAMPLES) -> Value:
    """Its halves added together until so many lanes are left."""
    while (half := wide.lanes // 2) >= lanes:
        wide = wide.pick(range(half)) + wide.pick(range(half, 2 * half))
    return wide


def total_of(vector: Value) -> Value:
    return vector.reduced(lambda first, second: first + second)


load = traced(lambda pointer: pointer.load(SAMPLES))
store = traced(lambda pointer, pixel: pointer.store(pixel))
zeros = traced(lambda pointer: pointer.zeros(SAMPLES))
wide_zeros = traced(lambda pointer: pointer.zeros(WIDE))
plus = traced(lambda first, second: first + second)
times = traced(lambda first, second: first * second)
total = traced(total_of)
_fold = traced(lambda sums: tuple(map(fold, sums)))


@inlined
def plane(planes: Any, channel: int) -> Any:
    return moved(address_of(planes), channel * (planes.strides[0] >> 2))


def put(target: Pointer, value: Value, adds: Value) -> None:
    """Overwrite, or add if `adds`. What is overwritten may be NaN, so it cannot just be multiplied by zero."""
    target.store((adds > 0).select(target.load(value.lanes) + value, value))


def sweep(step: Step) -> Any:
    """A kernel (count, pointers, numbers) that calls step(lanes, *pointers, *numbers) all along `count` floats.

    It gives the sums, by sample, of the two vectors that `step` may return.
    """

    def at_width(lanes: int) -> Any:
        def advance(sums: Any, at: Value, pointers: Any, numbers: Any) -> Any:
            terms = step(lanes, *(pointer + at for pointer in pointers), *numbers)
            return sums if terms is None else (sums[0] + terms[0], sums[1] + terms[1])

        return traced(advance)

    wide, narrow = at_width(WIDE), at_width(SAMPLES)

    def run(count: int, pointers: Any, numbers: Any) -> Any:
        wide_sums, split = (wide_zeros(pointers[0]), wide_zeros(pointers[0])), count - count % WIDE
        for at in range(0, split, WIDE):
            wide_sums = wide(wide_sums, at, pointers, numbers)
        sums = _fold(wide_sums)
        for at in range(split, count, SAMPLES):
            sums = narrow(sums, at, pointers, numbers)
        return sums

    return inlined(run)


# An activation gives its value and its slope. The compiler drops whichever is not used.
def _clamp(x: Value, low: Value, high: Value) -> tuple[Value, Value]:
    # In this order a NaN passes through, so that the step is seen to have failed.
    value = high.at_most(low.at_least(x))
    return value, ((x > low) & (x < high)).select(x.constant([1.0] * x.lanes), 0.0)


def _silu(x: Value, *_: Value) -> tuple[Value, Value]:
    gate = sigmoid(x)
    return x * gate, gate + x * gate * (1.0 - gate)


def _sigmoid(x: Value, *_: Value) -> tuple[Value, Value]:
    gate = sigmoid(x)
    return gate, gate * (1.0 - gate)


def _for_each_activation(step: Step) -> Any:
    """A sweep with a first argument, the activation's code. `step` gets the activation as its first."""

    def using(activation: Callable[..., Any]) -> Any:
        return sweep(lambda lanes, *rest: step(lambda x: activation(x, *rest[-1]), lanes, *rest[:-2], *rest[-2]))

    clamp, silu, gate = using(_clamp), using(_silu), using(_sigmoid)

    def run(activation: int, count: int, pointers: Any, numbers: Any) -> Any:
        bounds = np.float32(-np.inf if activation == NONE else 0), np.float32(6 if activation == RELU6 else np.inf)
        if activation == SILU:
            return silu(count, pointers, (numbers, bounds))
        if activation == SIGMOID:
            return gate(count, pointers, (numbers, bounds))
        return clamp(count, pointers, (numbers, bounds))

    return inlined(run)


@_for_each_activation
def activate(activation: Any, lanes: int, y: Pointer, z: Pointer, affine: Any, adds: Value) -> Any:
    value, _ = activation(z.load(lanes) * affine[0] + affine[1])
    put(y, value, adds)
    return value, value


@_for_each_activation
def back_through_activation(
    activation: Any, lanes: int, gradient: Pointer, z: Pointer, affine: Any, extra: Value
) -> Any:
    """In place, after adding `extra` to every pixel. The sums are the two that `norm_slopes` needs."""
    _, slope = activation(z.load(lanes) * affine[0] + affine[1])
    value = (gradient.load(lanes) + repeated(extra, lanes)) * slope
    gradient.store(value)
    return value, value * (z.load(lanes) - affine[2])


@sweep
def back_through_norm(lanes: int, target: Pointer, gradient: Pointer, z: Pointer, slopes: Any, adds: Value) -> None:
    put(target, norm_gradient(gradient.load(lanes), z.load(lanes), slopes), adds)


def norm_gradient(gradient: Value, z: Value, slopes: tuple[Value, Value, Value]) -> Value:
    return gradient * slopes[0] + z * slopes[1] + slopes[2]


@sweep
def _moments(lanes: int, z: Pointer, origin: Value) -> Any:
    centred = z.load(lanes) - origin
    return centred, centred * centred


@kernel
def measure(norm: Any, z: Any, count: int, epsilon: float) -> None:
    """Put the plane's mean and variance in the normalisation's row."""
    # Measured from a value in the plane, so that a large mean does not swamp a small variance.
    origin = z[count // 2]
    sums = _moments(count, (z,), (origin,))
    mean = total(sums[0]) / count
    norm[MEAN], norm[VARIANCE] = origin + mean, max(total(sums[1]) / count - mean * mean, 0) + epsilon


@inlined
def affine_of(norm: Any) -> tuple[Any, Any, Any]:
    """The scale and shift that the row amounts to, and its mean."""
    scale = norm[WEIGHT] / np.sqrt(norm[VARIANCE])
    return scale, norm[BIAS] - scale * norm[MEAN], norm[MEAN]


@kernel
def norm_slopes(norm: Any, sums: Any, count: int, measured: bool) -> tuple[Any, Any, Any]:
    """Record the row's two gradients, and give what `norm_gradient` multiplies by."""
    plain, weighted, scale = total(sums[0]), total(sums[1]), affine_of(norm)[0]
    norm[BIAS_GRADIENT], norm[WEIGHT_GRADIENT] = plain, weighted / np.sqrt(norm[VARIANCE])
    if not measured:
        return scale, np.float32(0), np.float32(0)
    tilt = -scale * weighted / (norm[VARIANCE] * count)
    return scale, np.float32(tilt), np.float32(-scale * plain / count - tilt * norm[MEAN])
