"""What this processor offers, and how to hold a worker to one thread or to AVX2."""

import platform
from pathlib import Path

ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}
AVX2_ONLY = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+sse2,+sse3,+ssse3,+sse4.1,+sse4.2,+avx,+avx2,+fma,+f16c,+bmi,+bmi2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "OPENCV_IPP": "avx2",
    "OPENCV_CPU_DISABLE": "AVX512-SKX,AVX512-CLX",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}
IGNORE_AVX2_ONLY = ("ONNX Runtime", "MediaPipe")


def cpuinfo(field: str) -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        key, _, value = line.partition(":")
        if key.strip() == field:
            return value.strip()
    return ""


def name() -> str:
    return cpuinfo("model name") or platform.machine()


def kind() -> str:
    flags = cpuinfo("flags").split()
    return "AVX-512" if "avx512bw" in flags else "AVX2" if "avx2" in flags else platform.machine()


def has_bf16() -> bool:
    return not {"avx512_bf16", "amx_bf16"}.isdisjoint(cpuinfo("flags").split())
