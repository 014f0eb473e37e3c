"""Samples: the numbers in a plane. They lie between -1 and 1, as int16 fractions or, in the exact build, as float32."""

from smsnet.backends.fused.kernels.processor import HAS_DOT_PRODUCTS, IS_ARM, LANES
from smsnet.backends.fused.kernels.vectors import F32, I8, I16, I32, ONE, Pointer, Value, instruction, x86_name

HEADROOM = 1.02
"""A scale is this much above the bound on a plane's values, so that rounding cannot overflow."""
TINY = 1e-20
"""Keeps the scale of an empty plane above zero."""
ROUNDER = 1.5 * 2**23
"""Adding this to a float leaves its nearest integer in the low bits."""


def rounded(x: Value) -> Value:
    return x + ROUNDER - ROUNDER


def low_bits(x: Value) -> Value:
    """An int32 whose low 22 bits are those of the nearest integer."""
    return (x + ROUNDER).viewed_as(I32)


def twice(bits: Value) -> Value:
    return (bits & 0xFFFF | bits << 16).viewed_as(F32)


def coefficient(x: Value, planes: Pointer) -> Value:
    """Floats as samples of four bytes each. An int16 is there twice, because spreading four bytes is a plain load."""
    return twice(low_bits((x * float(ONE)).at_most(ONE - 1.0))) if planes.element == I16 else x


def spread(four_bytes: Value, planes: Pointer) -> Value:
    """A register full of one coefficient."""
    return four_bytes.spread().viewed_as(planes.element)


def as_float(samples: Value) -> Value:
    return samples.converted("sitofp", F32) * (1 / ONE) if samples.element != F32 else samples


def interleaved(first: Value, second: Value) -> tuple[Value, Value]:
    """Pairs of int16, in the order of pixels that costs one instruction a register, and that `narrowed` undoes."""
    low = [start + lane + side for start in range(0, 2 * LANES, 8) for lane in range(4) for side in (0, 2 * LANES)]
    return first.pick(low, second), first.pick([lane + 4 for lane in low], second)


def narrowed(first: Value, second: Value) -> Value:
    """Two registers of int32 as one of int16, saturated."""
    if not IS_ARM:
        return instruction(x86_name("packssdw"), I16, first, second)
    return first.pick(range(2 * LANES), second).at_least(-ONE).at_most(ONE - 1).converted("trunc", I16)


def add_product(total: Value | float, first: Value, second: Value | float) -> Value:
    """Of samples, for a total that stays in range. Every ARM that has dot products does this in one instruction too."""
    if not (IS_ARM and HAS_DOT_PRODUCTS and first.element == I16):
        return first * second + total
    total, second = (first.new(first.paired_with(each)[1]) for each in (total, second))
    return instruction("llvm.aarch64.neon.sqrdmlah.v8i16", I16, total, first, second)


def add_pair_products(total: Value, samples: Value, weights: Value) -> Value:
    """x86 only: each int32 gains two products of int16."""
    if HAS_DOT_PRODUCTS:
        name = f"llvm.x86.avx512.vpdpwssd.{32 * LANES}"
        return instruction(name, I32, total, samples.viewed_as(I32), weights.viewed_as(I32))
    return total + instruction(
        "llvm.x86.avx512.pmaddw.d.512" if LANES == 16 else x86_name("pmadd.wd"), I32, samples, weights
    )


def add_dot_products(total: Value, inputs: Value, weights: Value) -> Value:
    """Each int32 gains four products of bytes. Weights have a sign; inputs have one on ARM alone."""
    if IS_ARM:
        return instruction(
            "llvm.aarch64.neon.sdot.v4i32.v16i8", I32, total, inputs.viewed_as(I8), weights.viewed_as(I8)
        )
    name = f"llvm.x86.avx512.vpdpbusd.{32 * LANES}"
    return instruction(name, I32, total, inputs.viewed_as(I32), weights.viewed_as(I32))


def byte_pair_products(inputs: Value, weights: Value) -> Value:
    """x86 only: each int16 is the sum of two products of bytes. It would saturate."""
    name = x86_name("pmaddubs.w" if LANES == 16 else "pmadd.ub.sw")
    return instruction(name, I16, inputs.viewed_as(I8), weights.viewed_as(I8))


def pair_sums(samples: Value) -> Value:
    """Neighbouring int16 added up as int32. Floats are left as they are."""
    if samples.element == F32:
        return samples
    if IS_ARM:
        return instruction("llvm.aarch64.neon.saddlp.v4i32.v8i16", I32, samples)
    name = "llvm.x86.avx512.pmaddw.d.512" if LANES == 16 else x86_name("pmadd.wd")
    return instruction(name, I32, samples, samples.constant([1] * 2 * LANES, I16))


def excess(first: Value, second: Value) -> Value:
    """By how much an int16 exceeds another, or 0. Neither is negative."""
    return instruction(f"llvm.usub.sat.v{2 * LANES}i16", I16, first, second)
