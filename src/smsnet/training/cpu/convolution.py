"""One plane's depthwise convolution and its gradients, with the taps unrolled so that their sums stay in registers.

The input is padded with zeros, so a tap is just an offset. A vector may overrun its row: into the margin of a padded
plane, or into the next row of a plain one, which is written after it.
"""

from typing import Any

from smsnet.backends.fused.kernels.processor import LANES
from smsnet.backends.fused.kernels.vectors import Pointer, Value, inlined, kernel, moved, traced
from smsnet.training.cpu.sweeps import SAMPLES, WIDE, fold, put

STEP = max(LANES, SAMPLES)


def _forward(count: int) -> Any:
    def at_stride(stride: int) -> Any:
        def convolve(z: Pointer, source: Pointer, offsets: Any, weights: Any) -> None:
            kept = [lane + lane // SAMPLES * SAMPLES * (stride - 1) for lane in range(WIDE)]
            sums = z.zeros(WIDE)
            for offset, weight in zip(offsets, weights, strict=True):
                sums += (source + offset).load(stride * WIDE).pick(kept) * weight
            z.store(sums)

        return traced(convolve)

    plain, strided, each_tap = at_stride(1), at_stride(2), _reader(count)

    def run(z: Any, padded: Any, pitch: int, shape: Any, taps: Any) -> None:
        offsets, weights, stride = each_tap(taps[0]), each_tap(taps[1]), shape[2]
        row = shape[1] // stride * SAMPLES
        for y in range(shape[0] // stride):
            for x in range(0, row, WIDE):
                if stride == 1:
                    plain(moved(z, y * row + x), moved(padded, y * pitch + x), offsets, weights)
                else:
                    strided(moved(z, y * row + x), moved(padded, 2 * (y * pitch + x)), offsets, weights)

    return kernel(run)


def _backward(count: int) -> Any:
    each_tap, no_sums = _reader(count), traced(lambda pointer: (pointer.zeros(STEP),) * count)

    def run(planes: Any, pitch: int, shape: Any, taps: Any, slopes: Any, adds: int) -> None:
        offsets, weights, sums = each_tap(taps[0]), each_tap(taps[1]), no_sums(slopes)
        for y in range(shape[0]):
            for at in range(y * pitch, y * pitch + shape[1] * SAMPLES, STEP):
                sums = _back_through_taps(sums, planes, at, offsets, weights, adds)
        _store_totals(slopes, sums)

    return kernel(run)


def _reader(count: int) -> Any:
    return traced(lambda pointer: tuple(pointer[tap] for tap in range(count)))


@traced
def _back_through_taps(sums: Any, planes: Any, at: Value, offsets: Any, weights: Any, adds: Value) -> Any:
    """One reading of the output's gradient serves both the input's gradient and the weights'."""
    target, padded, gradient = planes
    inputs, result = (padded + at).load(STEP), padded.zeros(STEP)
    slopes = [(gradient + (at - offset)).load(STEP) for offset in offsets]
    for slope, weight in zip(slopes, weights, strict=True):
        result += slope * weight
    put(target + at, result, adds)
    return tuple(tap + slope * inputs for tap, slope in zip(sums, slopes, strict=True))


@traced
def _store_totals(target: Pointer, sums: tuple[Value, ...]) -> None:
    for tap, vector in enumerate(sums):
        (target + tap).store(fold(vector, 1))


_forward_5, _forward_9, _forward_25 = map(_forward, (5, 9, 25))
_backward_5, _backward_9, _backward_25 = map(_backward, (5, 9, 25))


@inlined
def convolve(z: Any, padded: Any, pitch: int, shape: Any, taps: Any) -> None:
    """`taps` is their offsets, their weights, and how many there are: 5, 9 or 25."""
    if taps[2] == 5:
        _forward_5(z, padded, pitch, shape, taps)
    elif taps[2] == 9:
        _forward_9(z, padded, pitch, shape, taps)
    else:
        _forward_25(z, padded, pitch, shape, taps)


@inlined
def convolve_back(planes: Any, pitch: int, shape: Any, taps: Any, slopes: Any, adds: int) -> None:
    """`planes` is the input's gradient, the input and the output's gradient, all padded. `slopes` gets the weights'."""
    if taps[2] == 5:
        _backward_5(planes, pitch, shape, taps, slopes, adds)
    elif taps[2] == 9:
        _backward_9(planes, pitch, shape, taps, slopes, adds)
    else:
        _backward_25(planes, pitch, shape, taps, slopes, adds)
