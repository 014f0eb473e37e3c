"""Heatmaps to joints, as `smsnet.core.heatmaps` defines them."""

import math
from typing import Any

from smsnet.backends.fused.kernels.activations import exp2
from smsnet.backends.fused.kernels.processor import LANES
from smsnet.backends.fused.kernels.vectors import Pointer, Value, kernel, moved, traced
from smsnet.core.heatmaps import PEAK_RADIUS


@traced
def _load(cells: Pointer) -> Value:
    return cells.load()


@traced
def _raise_to(highest: Value, cells: Pointer) -> Value:
    return highest.at_least(cells.load())


@traced
def _highest(values: Value) -> Value:
    return values.reduced(Value.at_least)


@traced
def _odds(cells: Pointer, peak: Value) -> Value:
    return exp2((cells.load() - peak) * math.log2(math.e))


_add = traced(lambda first, second: first + second)
_total = traced(lambda values: values.reduced(Value.__add__))


@kernel
def decode(joint: Any, heatmap: Any, height: int, width: int) -> None:
    """Write x, y, mass and presence. The number of cells is a multiple of the lanes."""
    cells, highest = height * width, _load(heatmap)
    for cell in range(LANES, cells, LANES):
        highest = _raise_to(highest, moved(heatmap, cell))
    peak, best = _highest(highest), 0
    while best < cells - LANES and _highest(_load(moved(heatmap, best))) != peak:
        best += LANES
    while best < cells - 1 and heatmap[best] != peak:
        best += 1
    sums = _odds(heatmap, peak)
    for cell in range(LANES, cells, LANES):
        sums = _add(sums, _odds(moved(heatmap, cell), peak))
    total = _total(sums)

    near = weight = x = y = 0.0
    for row in range(max(best // width - PEAK_RADIUS, 0), min(best // width + PEAK_RADIUS + 1, height)):
        for column in range(max(best % width - PEAK_RADIUS, 0), min(best % width + PEAK_RADIUS + 1, width)):
            odds = math.exp(heatmap[row * width + column] - peak)
            near += odds
            weight += odds * odds
            x += odds * odds * (column + 0.5)
            y += odds * odds * (row + 0.5)
    joint[0], joint[1] = x / weight / width, y / weight / height
    joint[2], joint[3] = min(near / total, 1.0), 1 / (1 + math.exp(-peak) * cells / total)
