"""Normalisation and activation, then depthwise convolutions, each normalised and activated, and summed.

A channel goes through all of it while it is in the cache. The backward pass computes the steps between again, which is
quicker than reading them back from memory.
"""

from typing import Any

import numpy as np
from numba import types

from smsnet.backends.fused.kernels.vectors import Pointer, address_of, inlined, kernel, moved, traced
from smsnet.training.cpu.compiling import NORM, PLANES, TABLE, entry_point
from smsnet.training.cpu.convolution import convolve, convolve_back
from smsnet.training.cpu.sweeps import (
    SAMPLES,
    WIDE,
    activate,
    affine_of,
    back_through_activation,
    back_through_norm,
    load,
    measure,
    norm_gradient,
    norm_slopes,
    plane,
    plus,
    store,
    times,
    wide_zeros,
    zeros,
)

MARGIN = WIDE // SAMPLES
"""Pixels of zeros round a padded plane: the farthest that a tap may reach, and room for a vector to overrun its row."""
OFFSETS = types.int64[:, ::1]
"""For each branch and tap, its offset in floats within a padded plane."""
SHAPE = types.UniTuple(types.intp, 3)
"""The input's height and width, and the stride."""


@inlined
def _areas(scratch: Any, shape: Any) -> Any:
    """The floats in a padded row; three padded planes, each at its first pixel; and one plain plane."""
    pitch = (shape[1] + MARGIN) * SAMPLES
    first, size = moved(address_of(scratch), (MARGIN + 1) * pitch), (shape[0] + MARGIN + 1) * pitch
    return pitch, first, moved(first, size), moved(first, 2 * size), moved(first, 3 * size)


def scratch_size(height: int, width: int) -> int:
    return 5 * (height + MARGIN + 1) * (width + MARGIN) * SAMPLES


@inlined
def _clear(start: Any, count: int) -> None:
    for at in range(0, count, SAMPLES):
        store(moved(start, at), zeros(start))


@inlined
def _clear_margins(padded: Any, pitch: int, height: int) -> None:
    _clear(moved(padded, -(MARGIN + 1) * pitch), (MARGIN + 1) * pitch)
    _clear(moved(padded, height * pitch), (MARGIN + 1) * pitch)


@inlined
def _row_of(norm: Any, branch: int, channel: int) -> Any:
    return moved(address_of(norm[0]), (branch * norm[0].shape[1] + channel) * norm[0].shape[2])


@inlined
def _taps_of(offsets: Any, weights: Any, branch: int, channel: int) -> Any:
    return address_of(offsets[branch]), address_of(weights[branch, channel]), offsets.shape[1]


@kernel
def _pad(padded: Any, pitch: int, x: Any, shape: Any, norm: Any, activation: int) -> None:
    row = shape[1] * SAMPLES
    numbers = (affine_of(norm), 0)
    for y in range(shape[0]):
        activate(activation, row, (moved(padded, y * pitch), moved(x, y * row)), numbers)
        store(moved(padded, y * pitch + row), wide_zeros(x))


@traced
def _put_norm_gradient(target: Pointer, gradient: Pointer, z: Pointer, slopes: Any) -> None:
    target.store(norm_gradient(gradient.load(SAMPLES), z.load(SAMPLES), slopes))


@kernel
def _spread_gradient(padded: Any, pitch: int, shape: Any, gradient: Any, z: Any, slopes: Any) -> None:
    """The convolution's gradient, at the input's pixels that its outputs are centred on. The rest stay zero."""
    stride = shape[2]
    row = shape[1] // stride * SAMPLES
    for y in range(shape[0] // stride):
        target, given, outputs = moved(padded, stride * y * pitch), moved(gradient, y * row), moved(z, y * row)
        if stride == 1:
            back_through_norm(row, (target, given, outputs), (slopes, 0))
        else:
            for x in range(0, row, SAMPLES):
                _put_norm_gradient(moved(target, 2 * x), moved(given, x), moved(outputs, x), slopes)


@entry_point(PLANES, PLANES, PLANES, SHAPE, NORM, TABLE, OFFSETS, NORM, PLANES)
def forward(
    x: Any, y: Any, means: Any, shape: Any, before: Any, weights: Any, offsets: Any, after: Any, scratch: Any
) -> None:
    """`weights` is (branch, channel, tap). `means` gets each sample's mean of y."""
    pitch, padded, _, _, z = _areas(scratch, shape)
    _clear_margins(padded, pitch, shape[0])
    for c in range(len(x)):
        if before[2]:
            measure(_row_of(before, 0, c), plane(x, c), x.shape[1], before[3])
        _pad(padded, pitch, plane(x, c), shape, _row_of(before, 0, c), before[1])
        sums = zeros(z)
        for branch in range(len(weights)):
            norm, ahead = _row_of(after, branch, c), plane(x, min(c + 1, len(x) - 1)) if branch else plane(y, c)
            convolve(z, padded, pitch, shape, _taps_of(offsets, weights, branch, c), ahead)
            if after[2]:
                measure(norm, z, y.shape[1], after[3])
            sums = plus(sums, activate(after[1], y.shape[1], (plane(y, c), z), (affine_of(norm), branch))[0])
        store(plane(means, c), times(sums, np.float32(SAMPLES / y.shape[1])))


@entry_point(PLANES, PLANES, types.intp, PLANES, PLANES, SHAPE, NORM, TABLE, TABLE, OFFSETS, NORM, PLANES)
def backward(
    x: Any,
    x_gradient: Any,
    adds: int,
    y_gradient: Any,
    means_gradient: Any,
    shape: Any,
    before: Any,
    weights: Any,
    weights_gradient: Any,
    offsets: Any,
    after: Any,
    scratch: Any,
) -> None:
    """`y_gradient` is used up, and `x_gradient` may be `x` itself. Several branches must have no activation."""
    pitch, padded, spread, summed, z = _areas(scratch, shape)
    count, row, nothing = y_gradient.shape[1], shape[1] * SAMPLES, zeros(z)
    _clear_margins(padded, pitch, shape[0])
    _clear(spread, (shape[0] + MARGIN + 1) * pitch)
    target = padded if len(weights) == 1 else summed
    for c in range(len(x)):
        inputs, gradient, first = plane(x, c), plane(y_gradient, c), _row_of(before, 0, c)
        _pad(padded, pitch, inputs, shape, first, before[1])
        extra = times(load(plane(means_gradient, c)), np.float32(SAMPLES / count))
        for branch in range(len(weights)):
            norm, taps = _row_of(after, branch, c), _taps_of(offsets, weights, branch, c)
            convolve(z, padded, pitch, shape, taps, gradient)
            numbers = (affine_of(norm), nothing if branch else extra)
            slopes = norm_slopes(
                norm, back_through_activation(after[1], count, (gradient, z), numbers), count, after[2]
            )
            _spread_gradient(spread, pitch, shape, gradient, z, slopes)
            ahead = plane(x_gradient, c) if branch else plane(x, min(c + 1, len(x) - 1))
            tap_slopes = address_of(weights_gradient[branch, c])
            convolve_back((target, padded, spread), pitch, shape, taps, tap_slopes, branch, ahead)

        sums, numbers = (nothing, nothing), (affine_of(first), nothing)
        for y in range(shape[0]):
            more = back_through_activation(before[1], row, (moved(target, y * pitch), moved(inputs, y * row)), numbers)
            sums = plus(sums[0], more[0]), plus(sums[1], more[1])
        slopes = norm_slopes(first, sums, x.shape[1], before[2])
        for y in range(shape[0]):
            rows = moved(plane(x_gradient, c), y * row), moved(target, y * pitch), moved(inputs, y * row)
            back_through_norm(row, rows, (slopes, adds))
