"""Runs recorded cases with every array of the engine between two unreadable pages, and prints the errors.

It is a program of its own because Numba chooses the processor once, and because a stray access ends the process.
"""

import ctypes
import json
import mmap
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from smsnet.backends.fused import engine
from smsnet.backends.fused.backend import FusedBackend
from smsnet.backends.fused.kernels.processor import HAS_DOT_PRODUCTS, LANES
from smsnet.models.catalogue import open_model


def guarded(count, dtype, at_end):
    size = count * np.dtype(dtype).itemsize
    inner = size + -size % mmap.PAGESIZE
    block = np.frombuffer(mmap.mmap(-1, inner + 2 * mmap.PAGESIZE), np.uint8)
    for page in (0, mmap.PAGESIZE + inner):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(block.ctypes.data + page), mmap.PAGESIZE, 0) == 0
    return block[mmap.PAGESIZE + at_end * (inner - size) :][:size].view(dtype)


def errors_of_cases(folder, exact, at_end):
    def copied(array):
        copy = guarded(array.size, array.dtype, at_end).reshape(array.shape)
        copy[...] = array
        return copy

    def guarded_pass(run, plan, image, workspace):
        plan = replace(plan, tables=copied(plan.tables), weights=copied(plan.weights))
        return plain_pass(run, plan, copied(image), workspace)

    engine.allocate, engine.Pass = lambda count, dtype, **_: guarded(count, dtype, at_end), guarded_pass
    for path in sorted(folder.glob("*.npz")):
        case = np.load(path)
        backend = FusedBackend(open_model(path.with_suffix(".safetensors")), exact=exact)
        first = backend.maps(case["images"])
        backend.maps(255 - case["images"])
        assert np.array_equal(backend.maps(case["images"]), first), "an earlier picture left a trace"
        errors = first - case["maps"]
        yield float(np.abs(errors).max()), float(np.sqrt(np.square(errors).mean()) / case["noise"])


if __name__ == "__main__":
    plain_pass = engine.Pass
    report = {"lanes": LANES, "dots": HAS_DOT_PRODUCTS}
    for name in sys.argv[2:]:
        rows = [row for at_end in (False, True) for row in errors_of_cases(Path(sys.argv[1]), name == "exact", at_end)]
        report[name] = dict(zip(("largest", "over_noise"), np.max(rows, 0).tolist(), strict=True))
    print(json.dumps(report))
