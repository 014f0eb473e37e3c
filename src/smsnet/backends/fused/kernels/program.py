"""The one compiled entry point, which runs a range of a plan's steps without the interpreter's lock."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numba import from_dtype, types

from smsnet.backends.fused import steps
from smsnet.backends.fused.kernels import blocks
from smsnet.backends.fused.kernels.compiling import compile_entry
from smsnet.backends.fused.kernels.memory import Memory
from smsnet.backends.fused.kernels.vectors import address_of, moved, traced


def _reader(kind: Any) -> tuple[int, Any]:
    return steps.KINDS.index(kind), traced(lambda row: kind(*(row[1 + i] for i in range(len(kind._fields)))))


PATCHES, _patches = _reader(steps.Patches)
POINTWISE, _pointwise = _reader(steps.Pointwise)
GHOST, _ghost = _reader(steps.Ghost)
DEPTHWISE, _depthwise = _reader(steps.Depthwise)
EXCITE, _excite = _reader(steps.Excite)
REARRANGE, _rearrange = _reader(steps.Rearrange)
UNPACK, _unpack = _reader(steps.Unpack)
DECODE, _decode = _reader(steps.Decode)


def _source_checksum() -> int:
    engine = Path(steps.__file__).parent
    files = [*sorted(engine.glob("kernels/*.py")), engine / "steps.py", engine.parents[1] / "core/heatmaps.py"]
    return zlib.crc32(b"".join(file.read_bytes() for file in files))


def _entry_point(checksum: int) -> Callable[..., int]:
    # Numba's cache watches only this file, but its key includes the closure: the checksum brings in the other files.
    def run(
        first: int,
        last: int,
        image: Any,
        tables: Any,
        weights: Any,
        planes: Any,
        plane_stats: Any,
        tiles: Any,
        inputs: Any,
        rounded: Any,
        floats: Any,
    ) -> int:
        constants = address_of(image), address_of(tables), address_of(weights)
        samples = address_of(planes), address_of(plane_stats), address_of(tiles)
        memory = Memory(*(constants + samples + (address_of(inputs), address_of(rounded), address_of(floats))))
        for index in range(first, last):
            row = moved(memory.tables, memory.tables[0] + index * steps.ROW_LENGTH)
            if row[0] == PATCHES:
                patches = _patches(row)
                blocks.run_patches(memory, patches, _pointwise(moved(memory.tables, patches.reading)))
            elif row[0] == POINTWISE:
                blocks.run_pointwise(memory, _pointwise(row))
            elif row[0] == GHOST:
                blocks.run_ghost(memory, _ghost(row))
            elif row[0] == DEPTHWISE:
                depthwise = _depthwise(row)
                blocks.run_depthwise(memory, depthwise, _pointwise(moved(memory.tables, depthwise.expansion)))
            elif row[0] == EXCITE:
                blocks.run_excite(memory, _excite(row))
            elif row[0] == REARRANGE:
                blocks.run_rearrange(memory, _rearrange(row))
            elif row[0] == UNPACK:
                blocks.run_unpack(memory, _unpack(row))
            elif row[0] == DECODE:
                blocks.run_decode(memory, _decode(row))
        return checksum

    return run


@cache
def compiled(sample_type: np.dtype) -> Callable[..., int]:
    """`run` for planes of this type."""
    floats, samples = types.float32[::1], from_dtype(sample_type)[::1]
    image = types.Array(types.uint8, 3, "C", readonly=True)
    arguments = (
        types.intp,
        types.intp,
        image,
        types.int32[::1],
        floats,
        samples,
        floats,
        samples,
        floats,
        floats,
        floats,
    )
    return compile_entry(_entry_point(_source_checksum()), arguments)
