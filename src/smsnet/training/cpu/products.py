"""The gradient of a 1x1 convolution's weights: a product so long and thin that BLAS takes twice the time."""

from typing import Any

from smsnet.backends.fused.kernels.processor import LANES
from smsnet.backends.fused.kernels.vectors import Pointer, Value, inlined, traced
from smsnet.training.cpu.compiling import PLANES, entry_point
from smsnet.training.cpu.sweeps import plane, total_of

ROWS, COLUMNS = 4, 2 if LANES == 8 else 4
"""A tile of sums fills half of the registers."""
BLOCK = 1024

_no_sums = traced(lambda pointer: (pointer.zeros(),) * (ROWS * COLUMNS))
_totals = traced(lambda sums: tuple(map(total_of, sums)))


@traced
def _add_products(sums: tuple[Value, ...], rows: tuple[Pointer, ...], columns: tuple[Pointer, ...], at: Value) -> Any:
    left, right = ([(pointer + at).load() for pointer in pointers] for pointers in (rows, columns))
    return tuple(tile + left[i // COLUMNS] * right[i % COLUMNS] for i, tile in enumerate(sums))


@inlined
def _four_planes(planes: Any, first: int) -> Any:
    """Past the end, the last plane again."""
    last = len(planes) - 1
    second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
    return plane(planes, first), plane(planes, second), plane(planes, third), plane(planes, fourth)


@entry_point(PLANES, PLANES, PLANES)
def inner_products(first: Any, second: Any, out: Any) -> None:
    """out = first @ second.T, for planes whose length is a multiple of LANES."""
    out[:] = 0
    for start in range(0, first.shape[1], BLOCK):
        for row in range(0, len(first), ROWS):
            for column in range(0, len(second), COLUMNS):
                rows, columns = _four_planes(first, row), _four_planes(second, column)
                sums = _no_sums(rows[0])
                for at in range(start, min(start + BLOCK, first.shape[1]), LANES):
                    sums = _add_products(sums, rows, columns, at)
                totals = _totals(sums)
                for i in range(min(ROWS, len(first) - row)):
                    for j in range(min(COLUMNS, len(second) - column)):
                        out[row + i, column + j] += totals[i * COLUMNS + j]
