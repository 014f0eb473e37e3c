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
ATTENTION, _attention = _reader(steps.Attention)
GHOST, _ghost = _reader(steps.Ghost)
NARROW, _narrow = _reader(steps.Narrow)
DEPTHWISE, _depthwise = _reader(steps.Depthwise)
EXCITE, _excite = _reader(steps.Excite)
REARRANGE, _rearrange = _reader(steps.Rearrange)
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
        facts: Any,
        scratch: Any,
        tiles: Any,
        factors: Any,
    ) -> int:
        constants = address_of(image), address_of(tables), address_of(weights)
        variables = address_of(planes), address_of(facts), address_of(scratch), address_of(tiles), address_of(factors)
        memory = Memory(*(constants + variables))
        for index in range(first, last):
            row = moved(memory.tables, memory.tables[0] + index * steps.ROW_LENGTH)
            if row[0] == PATCHES:
                blocks.run_patches(memory, _patches(row))
            elif row[0] == POINTWISE:
                blocks.run_pointwise(memory, _pointwise(row))
            elif row[0] == ATTENTION:
                blocks.run_attention(memory, _attention(row))
            elif row[0] == GHOST:
                blocks.run_ghost(memory, _ghost(row))
            elif row[0] == NARROW:
                blocks.run_narrow(memory, _narrow(row))
            elif row[0] == DEPTHWISE:
                blocks.run_depthwise(memory, _depthwise(row))
            elif row[0] == EXCITE:
                blocks.run_excite(memory, _excite(row))
            elif row[0] == REARRANGE:
                blocks.run_rearrange(memory, _rearrange(row))
            elif row[0] == DECODE:
                blocks.run_decode(memory, _decode(row))
        return checksum

    return run


@cache
def compiled(plane_type: np.dtype, tile_type: np.dtype) -> Callable[..., int]:
    """`run` for these types of memory."""
    floats, planes, tiles = types.float32[::1], from_dtype(plane_type)[::1], from_dtype(tile_type)[::1]
    image = types.Array(types.uint8, 3, "C", readonly=True)
    arguments = types.intp, types.intp, image, types.int32[::1], floats, planes, floats, floats, tiles, floats
    return compile_entry(_entry_point(_source_checksum()), arguments)
