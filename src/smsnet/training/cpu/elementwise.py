"""The other kernels: normalising, scaling, resampling and pooling, each with its backward pass.

`adds` says that a gradient is added to what is there. `sources` lists, for each output pixel, the offsets of the input
pixels that it reads.
"""

from typing import Any

from numba import types

from smsnet.backends.fused.kernels.vectors import Pointer, Value, address_of, moved, traced
from smsnet.training.cpu.compiling import NORM, PLANES, entry_point
from smsnet.training.cpu.sweeps import (
    MEAN,
    SAMPLES,
    VARIANCE,
    activate,
    affine_of,
    back_through_activation,
    back_through_norm,
    load,
    measure,
    norm_slopes,
    plane,
    plus,
    put,
    repeated,
    store,
    sweep,
    times,
    zeros,
)

FLAG, SOURCES, SHARES = types.intp, types.int32[:, ::1], types.float32[:, ::1]

_put = traced(put)
_larger = traced(lambda first, second: first.at_least(second))


@sweep
def _clear(lanes: int, target: Pointer) -> None:
    target.store(target.zeros(lanes))


@entry_point(PLANES, PLANES, NORM)
def normalise(z: Any, y: Any, norm: Any) -> None:
    for c in range(len(z)):
        row = address_of(norm[0][0, c])
        if norm[2]:
            measure(row, plane(z, c), z.shape[1], norm[3])
        activate(norm[1], z.shape[1], (plane(y, c), plane(z, c)), (affine_of(row), 0))


@entry_point(PLANES, PLANES, NORM)
def normalise_back(z: Any, y_gradient: Any, norm: Any) -> None:
    """`z` is replaced by its gradient, and `y_gradient` is used up."""
    for c in range(len(z)):
        row, given, inputs = address_of(norm[0][0, c]), plane(y_gradient, c), plane(z, c)
        sums = back_through_activation(norm[1], z.shape[1], (given, inputs), (affine_of(row), zeros(row)))
        back_through_norm(z.shape[1], (inputs, given, inputs), (norm_slopes(row, sums, z.shape[1], norm[2]), 0))


@entry_point(types.float32[::1], types.float32[::1], PLANES, types.float64, types.float64, types.intp)
def follow(means: Any, variances: Any, table: Any, momentum: float, epsilon: float, count: int) -> None:
    """Move the running statistics towards the batch's."""
    for c in range(len(table)):
        means[c] += momentum * (table[c, MEAN] - means[c])
        variances[c] += momentum * (max(table[c, VARIANCE] - epsilon, 0) * count / (count - 1) - variances[c])


@sweep
def _scale(lanes: int, y: Pointer, x: Pointer, factors: Value) -> None:
    y.store(x.load(lanes) * repeated(factors, lanes))


@sweep
def _scale_back(lanes: int, x_gradient: Pointer, x: Pointer, y_gradient: Pointer, factors: Value, adds: Value) -> Any:
    products = y_gradient.load(lanes) * x.load(lanes)
    put(x_gradient, y_gradient.load(lanes) * repeated(factors, lanes), adds)
    return products, products


@entry_point(PLANES, PLANES, PLANES)
def scale(x: Any, factors: Any, y: Any) -> None:
    """By one factor for each channel and sample."""
    for c in range(len(x)):
        _scale(x.shape[1], (plane(y, c), plane(x, c)), (load(plane(factors, c)),))


@entry_point(PLANES, PLANES, PLANES, PLANES, FLAG, PLANES)
def scale_back(x: Any, factors: Any, y_gradient: Any, x_gradient: Any, adds: int, factors_gradient: Any) -> None:
    for c in range(len(x)):
        pointers = plane(x_gradient, c), plane(x, c), plane(y_gradient, c)
        store(plane(factors_gradient, c), _scale_back(x.shape[1], pointers, (load(plane(factors, c)), adds))[0])


@entry_point(PLANES, PLANES, SOURCES, PLANES)
def attend(x: Any, attention: Any, sources: Any, y: Any) -> None:
    """Multiply by a coarser map."""
    for c in range(len(x)):
        inputs, factors, target = plane(x, c), plane(attention, c), plane(y, c)
        for pixel in range(len(sources)):
            at = pixel * SAMPLES
            store(moved(target, at), times(load(moved(inputs, at)), load(moved(factors, sources[pixel, 0]))))


@entry_point(PLANES, PLANES, SOURCES, PLANES, PLANES, PLANES)
def attend_back(x: Any, attention: Any, sources: Any, y_gradient: Any, x_gradient: Any, its_gradient: Any) -> None:
    """`x_gradient` may be `y_gradient` itself."""
    for c in range(len(x)):
        inputs, factors, sums = plane(x, c), plane(attention, c), plane(its_gradient, c)
        given, target = plane(y_gradient, c), plane(x_gradient, c)
        _clear(attention.shape[1], (sums,), ())
        for pixel in range(len(sources)):
            at, source = pixel * SAMPLES, sources[pixel, 0]
            gradient = load(moved(given, at))
            _put(moved(sums, source), times(gradient, load(moved(inputs, at))), 1)
            store(moved(target, at), times(gradient, load(moved(factors, source))))


@entry_point(PLANES, SOURCES, SHARES, PLANES, FLAG, PLANES)
def resample(x: Any, sources: Any, shares: Any, base: Any, adds: int, y: Any) -> None:
    """Each pixel is a weighted sum of its sources, plus that of `base` if `adds`."""
    for c in range(len(x)):
        inputs, start, target = plane(x, c), plane(base, c), plane(y, c)
        for pixel in range(len(sources)):
            sums = load(moved(start, pixel * SAMPLES)) if adds else zeros(inputs)
            for k in range(sources.shape[1]):
                sums = plus(sums, times(load(moved(inputs, sources[pixel, k])), shares[pixel, k]))
            store(moved(target, pixel * SAMPLES), sums)


@entry_point(PLANES, SOURCES, SHARES, PLANES, FLAG)
def resample_back(y_gradient: Any, sources: Any, shares: Any, x_gradient: Any, adds: int) -> None:
    for c in range(len(x_gradient)):
        given, target = plane(y_gradient, c), plane(x_gradient, c)
        if not adds:
            _clear(x_gradient.shape[1], (target,), ())
        for pixel in range(len(sources)):
            gradient = load(moved(given, pixel * SAMPLES))
            for k in range(sources.shape[1]):
                _put(moved(target, sources[pixel, k]), times(gradient, shares[pixel, k]), 1)


@entry_point(PLANES, SOURCES, PLANES)
def max_pool(x: Any, sources: Any, y: Any) -> None:
    for c in range(len(x)):
        inputs, target = plane(x, c), plane(y, c)
        for pixel in range(len(sources)):
            largest = load(moved(inputs, sources[pixel, 0]))
            for k in range(1, 4):
                largest = _larger(largest, load(moved(inputs, sources[pixel, k])))
            store(moved(target, pixel * SAMPLES), largest)


@traced
def _offer(target: Pointer, x: Pointer, largest: Value, gradient: Value, adds: Value) -> Value:
    """The first of equal maxima takes the whole gradient, as in PyTorch. Gives what is left for the next."""
    left = (x.load(SAMPLES) < largest).select(gradient, 0.0)
    put(target, gradient - left, adds)
    return left


@entry_point(PLANES, SOURCES, PLANES, PLANES, PLANES, FLAG)
def max_pool_back(x: Any, sources: Any, y: Any, y_gradient: Any, x_gradient: Any, adds: int) -> None:
    for c in range(len(x)):
        inputs, outputs, given, target = plane(x, c), plane(y, c), plane(y_gradient, c), plane(x_gradient, c)
        for pixel in range(len(sources)):
            largest, gradient = load(moved(outputs, pixel * SAMPLES)), load(moved(given, pixel * SAMPLES))
            for k in range(4):
                source = sources[pixel, k]
                gradient = _offer(moved(target, source), moved(inputs, source), largest, gradient, adds)
