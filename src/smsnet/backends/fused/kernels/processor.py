"""What the processor that Numba compiles for can do. NUMBA_CPU_NAME and NUMBA_CPU_FEATURES are honoured."""

from llvmlite import binding
from numba.core import codegen, config

_name, _chosen = config.CPU_NAME, config.CPU_FEATURES  # type: ignore[attr-defined]
_listed = codegen.get_host_cpu_features() if _chosen is None else _chosen
_features = set(_listed.split(","))
_DOT_PRODUCT = """
define i32 @dot(<16 x i8> %a, <16 x i8> %b) {
  %wide_a = sext <16 x i8> %a to <16 x i32>
  %wide_b = sext <16 x i8> %b to <16 x i32>
  %products = mul <16 x i32> %wide_a, %wide_b
  %sum = call i32 @llvm.vector.reduce.add.v16i32(<16 x i32> %products)
  ret i32 %sum
}
"""


def _arm_has_dot_products() -> bool:
    """On ARM, LLVM knows this from the processor's name and does not list it. So see what it compiles."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple())
    name = binding.get_host_cpu_name() if _name is None else _name
    # The name alone has to promise them too, since that vouches for the rest of ARMv8.2.
    machines = (target.create_target_machine(name, features) for features in (_listed, ""))
    return all("sdot" in machine.emit_assembly(binding.parse_assembly(_DOT_PRODUCT)) for machine in machines)


IS_ARM = binding.get_process_triple().startswith(("aarch64", "arm64"))
LANES = 16 if {"+avx512f", "+avx512bw", "+avx512dq"} <= _features else 8 if "+avx2" in _features else 4
"""Floats in one register, which holds twice as many int16."""
TILE, GROUP = {16: (64, 4), 8: (48, 2), 4: (24 if IS_ARM else 16, 4)}[LANES]
"""The pixels and the outputs whose sums a 1x1 convolution holds in registers."""
HAS_FIXED_POINT = IS_ARM or LANES > 4
_has_vnni = {"+avx512vnni", "+avx512vl"} <= _features or (LANES == 8 and "+avxvnni" in _features)
HAS_DOT_PRODUCTS = _arm_has_dot_products() if IS_ARM else _has_vnni
"""Whether one instruction adds four products of bytes to a sum."""
