"""Compiling the kernels that Python calls, and keeping them in Numba's cache."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import types

from smsnet.backends.fused.kernels import activations, vectors
from smsnet.backends.fused.kernels.compiling import compile_entry
from smsnet.training.cpu import convolution, sweeps

PLANES, TABLE = types.float32[:, :], types.float32[:, :, ::1]
NORM = types.Tuple((TABLE, types.intp, types.boolean, types.float64))
"""A table of (branch, channel, row), the activation, whether to measure the batch, and epsilon."""

_SOURCES = [Path(str(module.__file__)) for module in (vectors, activations, sweeps, convolution)]
_CHECKSUM = zlib.crc32(b"".join(file.read_bytes() for file in _SOURCES))


def entry_point(*argument_types: Any) -> Callable[[Callable[..., None]], Any]:
    """Compile on import. The kernel runs without the interpreter's lock."""

    def compiled(function: Callable[..., None]) -> Any:
        # Numba's cache watches only the kernel's own file; a name with the checksum in it brings in the others.
        function.__qualname__ += f"_{_CHECKSUM:08x}"
        return compile_entry(function, argument_types)

    return compiled
