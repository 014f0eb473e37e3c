"""One plane's depthwise convolution and its gradients, with the taps unrolled so that their sums stay in registers.

The input is padded with zeros, so a tap is just an offset. A vector may overrun its row: into the margin of a padded
plane, or into the next row of a plain one, which is written after it.

`taps` is their offsets, their weights, and how many there are: 5, 9 or 25. These loops leave the memory bus idle, so
they prefetch `ahead`: a plane that will be needed next.
"""

import math
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from smsnet.backends.fused.kernels.processor import LANES
from smsnet.backends.fused.kernels.vectors import I32, Pointer, Value, inlined, kernel, moved, traced
from smsnet.training.cpu.sweeps import LINE, SAMPLES, WIDE, fold, put

STEP = max(LANES, SAMPLES)


def _prefetch(start: Pointer, floats: int) -> None:
    builder, bytes_type = start.builder, ir.IntType(8).as_pointer()
    kind = ir.FunctionType(ir.VoidType(), [bytes_type, I32, I32, I32])
    prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    to_read, into_second_level, as_data = I32(0), I32(2), I32(1)
    for at in range(0, floats, LINE):
        builder.call(prefetch, [builder.bitcast((start + at).raw, bytes_type), to_read, into_second_level, as_data])


def _forward(count: int) -> Any:
    def at_stride(stride: int) -> Any:
        def convolve(z: Pointer, source: Pointer, taps: Any, ahead: Pointer) -> None:
            kept = [lane + lane // SAMPLES * SAMPLES * (stride - 1) for lane in range(WIDE)]
            sums = z.zeros(WIDE)
            for tap in range(count):
                sums += (source + taps[0][tap]).load(stride * WIDE).pick(kept) * taps[1][tap]
            z.store(sums)
            _prefetch(ahead, WIDE)

        return traced(convolve)

    plain, strided = at_stride(1), at_stride(2)

    def run(z: Any, padded: Any, pitch: int, shape: Any, taps: Any, ahead: Any) -> None:
        row = shape[1] // shape[2] * SAMPLES
        for y in range(shape[0] // shape[2]):
            for x in range(0, row, WIDE):
                at, source = y * row + x, moved(padded, shape[2] * (y * pitch + x))
                if shape[2] == 1:
                    plain(moved(z, at), source, taps, moved(ahead, at))
                else:
                    strided(moved(z, at), source, taps, moved(ahead, at))

    return kernel(run)


def _through_taps(chosen: list[int]) -> Any:
    def step(sums: Any, planes: Any, at: Value, taps: Any, adds: Value, ahead: Pointer) -> Any:
        """One reading of the output's gradient serves both the input's gradient and the weights'."""
        target, padded, gradient = planes
        inputs, sums, results = (padded + at).load(STEP), list(sums), [padded.zeros(STEP)] * 2
        for tap in chosen:
            slope = (gradient + (at - taps[0][tap])).load(STEP)
            results[tap % 2] += slope * taps[1][tap]
            sums[tap] += slope * inputs
        put(target + at, results[0] + results[1], adds)
        _prefetch(ahead, STEP)
        return tuple(sums)

    return traced(step)


def _backward(count: int) -> Any:
    # At a stride of 2, every other row of the output's gradient is zero, and the taps that would read it are left out.
    side = math.isqrt(count)
    even, odd = (
        _through_taps([tap for tap in range(count) if (tap // side - side // 2) % 2 == parity]) for parity in (0, 1)
    )
    every, no_sums = _through_taps(list(range(count))), traced(lambda pointer: (pointer.zeros(STEP),) * count)

    def run(planes: Any, pitch: int, shape: Any, taps: Any, slopes: Any, adds: int, ahead: Any) -> None:
        sums, row = no_sums(slopes), shape[1] * SAMPLES
        for y in range(shape[0]):
            for x in range(0, row, STEP):
                if shape[2] == 1:
                    sums = every(sums, planes, y * pitch + x, taps, adds, moved(ahead, y * row + x))
                elif y & 1:
                    sums = odd(sums, planes, y * pitch + x, taps, adds, moved(ahead, y * row + x))
                else:
                    sums = even(sums, planes, y * pitch + x, taps, adds, moved(ahead, y * row + x))
        _store_totals(slopes, sums)

    return kernel(run)


@traced
def _store_totals(target: Pointer, sums: tuple[Value, ...]) -> None:
    for tap, vector in enumerate(sums):
        (target + tap).store(fold(vector, 1))


_forward_5, _forward_9, _forward_25 = map(_forward, (5, 9, 25))
_backward_5, _backward_9, _backward_25 = map(_backward, (5, 9, 25))


@inlined
def convolve(z: Any, padded: Any, pitch: int, shape: Any, taps: Any, ahead: Any) -> None:
    if taps[2] == 5:
        _forward_5(z, padded, pitch, shape, taps, ahead)
    elif taps[2] == 9:
        _forward_9(z, padded, pitch, shape, taps, ahead)
    else:
        _forward_25(z, padded, pitch, shape, taps, ahead)


@inlined
def convolve_back(planes: Any, pitch: int, shape: Any, taps: Any, slopes: Any, adds: int, ahead: Any) -> None:
    """`planes` is the input's gradient, the input and the output's gradient, all padded. `slopes` gets the weights'."""
    if taps[2] == 5:
        _backward_5(planes, pitch, shape, taps, slopes, adds, ahead)
    elif taps[2] == 9:
        _backward_9(planes, pitch, shape, taps, slopes, adds, ahead)
    else:
        _backward_25(planes, pitch, shape, taps, slopes, adds, ahead)
