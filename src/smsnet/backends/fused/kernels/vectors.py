"""Explicit SIMD for Numba, whose own vectoriser reaches half the speed.

A `@traced` function is plain Python that runs at compile time on `Value`s and `Pointer`s, and emits one LLVM
instruction for each operation on them. Its loops are therefore unrolled and its tuples live in registers.
A `@kernel` is an ordinary Numba function, which supplies the run-time loops around traced ones.
"""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.datamodel import default_manager
from numba.extending import intrinsic, models, register_model

from smsnet.backends.fused.kernels.processor import IS_ARM, LANES

F32 = ir.FloatType()
I8, I16, I32, I64 = map(ir.IntType, (8, 16, 32, 64))
ONE = 32768
"""An int16 is a fraction of this. It multiplies as one, so the same source serves for int16 and for float32."""

JIT_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_INNER_OPTIONS: dict[str, Any] = {**JIT_OPTIONS, "no_cpython_wrapper": True}
kernel: Any = njit(forceinline=False, **_INNER_OPTIONS)  # unless it is said, a callee takes this from its caller
inlined: Any = njit(forceinline=True, **_INNER_OPTIONS)
merged: Any = njit(inline="always", **_INNER_OPTIONS)
"""Inlined by Numba and not by LLVM. For callers of large kernels, each of which would else be compiled once more."""


def _operator(integer: str, floating: str = "", *, swapped: bool = False) -> Callable[["Value", Any], "Value"]:
    def apply(self: "Value", other: Any) -> "Value":
        first, second = self.paired_with(other)[:: -1 if swapped else 1]
        if self.element == F32:
            return self.new(getattr(self.builder, floating)(first, second, flags=["contract"]))  # allows FMA
        return self.new(getattr(self.builder, integer)(first, second))

    return apply


class Value:
    """A scalar or vector being computed. A number or scalar that meets a vector is spread over its lanes."""

    def __init__(self, builder: ir.IRBuilder, raw: ir.Value) -> None:
        self.builder, self.raw = builder, raw
        self.lanes: int = raw.type.count if isinstance(raw.type, ir.VectorType) else 0
        self.element: ir.Type = raw.type.element if self.lanes else raw.type

    __add__ = __radd__ = _operator("add", "fadd")
    times = _operator("mul", "fmul")
    __sub__, __rsub__ = _operator("sub", "fsub"), _operator("sub", "fsub", swapped=True)
    __truediv__, __rtruediv__ = _operator("sdiv", "fdiv"), _operator("sdiv", "fdiv", swapped=True)
    __and__, __or__, __xor__, __lshift__, __rshift__ = map(_operator, ("and_", "or_", "xor", "shl", "ashr"))

    def __mul__(self, other: Any) -> "Value":
        if self.element != I16:
            return self.times(other)
        name = "llvm.aarch64.neon.sqrdmulh.v8i16" if IS_ARM else x86_name("pmul.hr.sw")
        return instruction(name, I16, *map(self.new, self.paired_with(other)))

    __rmul__ = __mul__

    def __lt__(self, other: Any) -> "Value":
        return self._compare("<", other)

    def __gt__(self, other: Any) -> "Value":
        return self._compare(">", other)

    def __abs__(self) -> "Value":
        if self.element == I16:
            return (self < 0).select(0 - self, self)
        return (self.viewed_as(I32) & 0x7FFFFFFF).viewed_as(F32)

    def new(self, raw: ir.Value) -> "Value":
        return Value(self.builder, raw)

    def constant(self, numbers: Any, element: ir.Type = F32) -> "Value":
        """A vector of these numbers."""
        return self.new(ir.VectorType(element, len(numbers))(list(numbers)))

    def paired_with(self, other: Any) -> tuple[ir.Value, ir.Value]:
        if isinstance(other, float) and self.element == I16:
            other = min(round(other * ONE), ONE - 1)
        other = other if isinstance(other, Value) else self.new(self.element(other))
        lanes = max(self.lanes, other.lanes)
        return self.spread(lanes).raw, other.spread(lanes).raw

    def spread(self, lanes: int = LANES) -> "Value":
        if self.lanes == lanes:
            return self
        empty = ir.VectorType(self.element, lanes)(ir.Undefined)
        return self.new(self.builder.insert_element(empty, self.raw, I32(0))).pick([0] * lanes)

    def pick(self, lanes: Iterable[int], second: "Value | None" = None) -> "Value":
        """These lanes of this vector followed by `second`."""
        return self.new(self.builder.shuffle_vector(self.raw, (second or self).raw, self.constant([*lanes], I32).raw))

    def select(self, if_true: "Value", if_false: Any) -> "Value":
        return self.new(self.builder.select(self.raw, *if_true.paired_with(if_false)))

    def at_least(self, other: Any) -> "Value":
        return (self > other).select(self, other)

    def at_most(self, other: Any) -> "Value":
        return (self < other).select(self, other)

    def viewed_as(self, element: ir.Type) -> "Value":
        """The same bits as another type of element."""
        if not self.lanes:
            return self.new(self.builder.bitcast(self.raw, element))
        lanes = self.lanes * _bits(self.element) // _bits(element)
        return self.new(self.builder.bitcast(self.raw, ir.VectorType(element, lanes)))

    def converted(self, instruction: str, element: ir.Type) -> "Value":
        kind = ir.VectorType(element, self.lanes) if self.lanes else element
        return self.new(getattr(self.builder, instruction)(self.raw, kind))

    def reduced(self, combine: Callable[["Value", "Value"], "Value"]) -> "Value":
        """The scalar that folding the lanes together gives."""
        value = self
        while (half := value.lanes // 2) > 0:
            value = combine(value.pick(range(half)), value.pick(range(half, 2 * half)))
        return value.lane(0)

    def lane(self, index: int) -> "Value":
        return self.new(self.builder.extract_element(self.raw, I32(index)))

    def _compare(self, relation: str, other: Any) -> "Value":
        compare = self.builder.fcmp_ordered if self.element == F32 else self.builder.icmp_signed
        return self.new(compare(relation, *self.paired_with(other)))


class Pointer:
    """An address. `lanes` of its elements fill a register."""

    def __init__(self, builder: ir.IRBuilder, raw: ir.Value, kind: types.CPointer) -> None:
        self.builder, self.raw, self.kind = builder, raw, kind
        self.element = _llvm_type(kind.dtype)
        self.lanes = 2 * LANES if self.element == I16 else LANES

    def __add__(self, count: "Value | int") -> "Pointer":
        index = count.raw if isinstance(count, Value) else I64(count)
        return Pointer(self.builder, self.builder.gep(self.raw, [index], inbounds=True), self.kind)

    def __getitem__(self, index: "Value | int") -> Value:
        return Value(self.builder, self.builder.load((self + index).raw))

    def __setitem__(self, index: "Value | int", value: Value | float) -> None:
        self.builder.store(value.raw if isinstance(value, Value) else self.element(value), (self + index).raw)

    def load(self, lanes: int = 0) -> Value:
        return Value(self.builder, self.builder.load(self._to_vectors(lanes or self.lanes), align=1))

    def store(self, value: Value) -> None:
        value = value.viewed_as(self.element)
        self.builder.store(value.raw, self._to_vectors(value.lanes), align=1)

    def zeros(self, lanes: int = 0) -> Value:
        return Value(self.builder, ir.VectorType(self.element, lanes or self.lanes)(None))

    def _to_vectors(self, lanes: int) -> ir.Value:
        return self.builder.bitcast(self.raw, ir.VectorType(self.element, lanes).as_pointer())


Registers = tuple[Value, ...]


def instruction(name: str, result: ir.Type, *arguments: Value) -> Value:
    """One of LLVM's named intrinsics, giving a register of `result` elements."""
    builder = arguments[0].builder
    kind = ir.FunctionType(
        ir.VectorType(result, 32 * LANES // _bits(result)), [argument.raw.type for argument in arguments]
    )
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return Value(builder, builder.call(function, [argument.raw for argument in arguments]))


def x86_name(name: str) -> str:
    return f"llvm.x86.avx512.{name}.512" if LANES == 16 else f"llvm.x86.avx2.{name}"


def traced(function: Callable[..., Any]) -> Any:
    """Make a function of Values, Pointers and tuples of them callable from kernels."""

    def emit(builder: ir.IRBuilder, kinds: Any, arguments: Any) -> tuple[types.Type, Any]:
        return _unwrap(builder, function(*(_wrap(builder, *pair) for pair in zip(kinds, arguments, strict=True))))

    def choose_types(_: Any, *kinds: types.Type) -> Any:
        # The result's type is found by tracing once into a function that is thrown away.
        trial = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), map(_llvm_type, kinds)), "trial")
        result = emit(ir.IRBuilder(trial.append_basic_block()), kinds, trial.args)[0]

        def generate(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> Any:
            # Otherwise LLVM spills registers across cache lines, which can halve a kernel's speed.
            builder.function.attributes.alignstack = max(4 * LANES, 16)
            raw = emit(builder, kinds, arguments)[1]
            return context.get_dummy_value() if raw is None else raw

        return result(*kinds), generate

    names = ["context", *inspect.signature(function).parameters]
    parameters = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names]
    choose_types.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    choose_types.__name__ = function.__name__
    return intrinsic(choose_types)


@intrinsic
def _address_of(_: Any, array: Any) -> Any:
    """An array's first element. Unlike the array, a pointer is passed in one register and is not reference-counted."""

    def generate(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> ir.Value:
        return context.make_array(array)(context, builder, arguments[0]).data

    return types.CPointer(array.dtype)(array), generate


address_of: Any = _address_of


@traced
def moved(pointer: Pointer, count: Value) -> Pointer:
    return pointer + count


lanes_of = traced(lambda pointer: pointer.lanes)


class _Vector(types.Type):
    def __init__(self, llvm_type: ir.VectorType) -> None:
        self.llvm_type = llvm_type
        super().__init__(f"Vector{llvm_type.count}{llvm_type.element}")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, kind.llvm_type)


def _bits(element: ir.Type) -> int:
    return 32 if element == F32 else element.width


def _llvm_type(kind: types.Type) -> ir.Type:
    return default_manager.lookup(kind).get_value_type()


def _wrap(builder: ir.IRBuilder, kind: Any, raw: ir.Value) -> Any:
    if isinstance(kind, types.BaseTuple):
        parts: Any = kind
        values = tuple(_wrap(builder, part, builder.extract_value(raw, i)) for i, part in enumerate(parts))
        return parts.instance_class(*values) if isinstance(kind, types.BaseNamedTuple) else values
    if isinstance(kind, types.CPointer):
        return Pointer(builder, raw, kind)
    if isinstance(kind, types.Integer):
        return Value(builder, builder.sext(raw, I64))
    return Value(builder, builder.fptrunc(raw, F32) if kind == types.float64 else raw)


def _unwrap(builder: ir.IRBuilder, result: Any) -> tuple[types.Type, Any]:
    if result is None:
        return types.none, None
    if isinstance(result, tuple):
        kinds, raws = zip(*(_unwrap(builder, part) for part in result), strict=True)
        kind = types.BaseTuple.from_types(kinds, type(result))
        raw = _llvm_type(kind)(ir.Undefined)
        for index, part in enumerate(raws):
            raw = builder.insert_value(raw, part, index)
        return kind, raw
    if isinstance(result, int):
        return types.int64, I64(result)
    if isinstance(result, Pointer):
        return result.kind, result.raw
    if result.lanes:
        return _Vector(result.raw.type), result.raw
    return (types.float32, result.raw) if result.element == F32 else (types.int64, builder.sext(result.raw, I64))
