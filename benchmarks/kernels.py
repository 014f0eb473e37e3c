"""Each kind of the engine's steps: its time on one core, and its multiply-adds as a share of the core's peak.

python benchmarks/kernels.py [MODEL] [--size HEIGHT WIDTH] [--exact]
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import cv2
import numpy as np
from numba import njit

from smsnet.backends.fused import steps
from smsnet.backends.fused.engine import Engine, Pass
from smsnet.backends.fused.kernels.depthwise import BACKBONE_STENCILS, SQUARE, STAR
from smsnet.backends.fused.kernels.processor import LANES
from smsnet.backends.fused.kernels.vectors import address_of, traced
from smsnet.backends.fused.layout import allocate
from smsnet.media.example import EXAMPLE_PHOTO
from smsnet.media.photos import read_photo
from smsnet.models.catalogue import open_model

CHAINS, ROUNDS = 12, 200_000
_start = traced(lambda values: tuple((values + chain * LANES).load() for chain in range(CHAINS)))
_round = traced(lambda sums, factor: tuple(total * factor + factor for total in sums))
_finish = traced(lambda values, sums: values.store(sum(sums)))


@njit
def _multiply_add(values: Any, factor: float) -> None:
    sums = _start(address_of(values))
    for _ in range(ROUNDS):
        sums = _round(sums, factor)
    _finish(address_of(values), sums)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def peak() -> float:
    """The core's float32 multiply-adds a second."""
    values = allocate(CHAINS * LANES, np.float32)
    return CHAINS * LANES * ROUNDS / min(seconds(lambda: _multiply_add(values, 0.5)) for _ in range(50))


def kind_and_work(step: steps.Step, tables: np.ndarray) -> tuple[str, float]:
    match step:
        case steps.Pointwise():
            kind = "1x1 of the attention" if step.is_attention else "1x1"
            return kind, step.height * step.width * step.input_count * step.output_count
        case steps.Depthwise():
            inputs = tables[step.expansion + 1 + steps.Pointwise._fields.index("input_count")]
            each = int(inputs) + step.taps / BACKBONE_STENCILS[step.stencil].stride ** 2
            return (
                "expand and depthwise" if inputs else "depthwise",
                step.height * step.width * step.output_count * each,
            )
        case steps.Ghost():
            last = STAR if step.is_dilated else SQUARE
            each = len(SQUARE.taps) + 2 * (10 / 4 + len(last.taps))
            return (
                f"ghost and {'dilations' if step.is_dilated else '3x3'}",
                step.height * step.width * step.primary_count * each,
            )
    return "sums, pooling, input and decoding", 0


def report(run: Pass) -> np.ndarray:
    passed_over = {index for output in run.plan.outputs[:-1] for index in range(output.trunk_end, output.end)}
    indices = [index for index in range(len(run.plan.steps)) if index not in passed_over]
    call = np.median([seconds(lambda: run.run_steps(0, 0)) for _ in range(500)])
    rounds = [[seconds(partial(run.run_steps, index, index + 1)) for index in indices] for _ in range(100)]
    times: Counter[str] = Counter()
    work: Counter[str] = Counter()
    for index, taken in zip(indices, np.median(rounds, 0) - call, strict=True):
        kind, multiply_adds = kind_and_work(run.plan.steps[index], run.plan.tables)
        times.update({kind: taken, "all": taken})
        work.update({kind: multiply_adds, "all": multiply_adds})
    most = peak()
    print(f"{LANES} lanes; float32 peak {most / 1e9:.0f} G multiply-adds a second\n")
    print("| Kernel | ms | M multiply-adds | Share of the float32 peak |\n|---|---|---|---|")
    for kind, taken in times.most_common():
        print(f"| {kind} | {taken * 1e3:.2f} | {work[kind] / 1e6:.0f} | {work[kind] / taken / most:.0%} |")
    return np.zeros(0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="large")
    parser.add_argument("--exact", action="store_true")
    parser.add_argument("--size", type=int, nargs=2, metavar=("HEIGHT", "WIDTH"))
    arguments = parser.parse_args()
    model = open_model(arguments.model)
    height, width = arguments.size or model.spec.input_size
    Engine(model, exact=arguments.exact).read(cv2.resize(read_photo(EXAMPLE_PHOTO), (width, height)), report)
