"""What the processor that Numba compiles for can do. NUMBA_CPU_NAME and NUMBA_CPU_FEATURES are honoured."""

from llvmlite import binding
from numba.core import codegen, config

_chosen = config.CPU_FEATURES  # type: ignore[attr-defined]
_features = set((codegen.get_host_cpu_features() if _chosen is None else _chosen).split(","))
_is_arm = binding.get_process_triple().startswith(("aarch64", "arm64"))

LANES = 16 if {"+avx512f", "+avx512bw", "+avx512dq"} <= _features else 8 if "+avx2" in _features else 4
"""Floats in one register."""
TILE = 16 if LANES == 8 else 4 * LANES
"""Pixels that a 1x1 convolution holds in registers for each of `GROUP` outputs: half of the registers in all."""
GROUP = 4
HAS_HALF_FLOATS = _is_arm or "+f16c" in _features
HAS_PAIRED_PRODUCTS = LANES > 4
HAS_VNNI = {"+avx512vnni", "+avx512vl"} <= _features or (LANES == 8 and "+avxvnni" in _features)
