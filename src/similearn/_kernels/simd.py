"""A 64-byte vector of floats for Numba kernels: 16 float32 or 8 float64 lanes.

LLVM maps it onto the registers that the processor has (AVX-512, AVX2, SSE, NEON). Its
auto-vectoriser cannot keep a tile of sums in registers, nor vectorise loops as short as one row.
Vectors support `+`, `-`, `*` and `/`. Loads and stores are unchecked and count in elements from the
start of a C-contiguous array.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from similearn._utils.typing import Array

_BYTES = 64
_INT32 = ir.IntType(32)


def lane_count(dtype: Any) -> int:
    return _BYTES // np.dtype(dtype).itemsize


def aligned_zeros(n_rows: int, width: int, dtype: Any) -> Array:
    """Zeros whose rows are padded to whole vectors, each on a cache line of its own."""
    lanes = lane_count(dtype)
    width = -(-width // lanes) * lanes
    storage = np.zeros(n_rows * width + lanes, dtype)
    skip = -storage.ctypes.data % _BYTES // storage.itemsize
    return storage[skip : skip + n_rows * width].reshape(n_rows, width)


class _Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.lanes = dtype, _BYTES * 8 // dtype.bitwidth
        super().__init__(name=f"Vector({dtype})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector = context.get_value_type(_Vector(array_type.dtype))
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


def _shuffle(builder: Any, vector: Any, lanes: Any) -> Any:
    lanes = list(lanes)
    mask = ir.Constant(ir.VectorType(_INT32, len(lanes)), lanes)
    return builder.shuffle_vector(vector, vector, mask)


def _call(builder: Any, name: str, *operands: Any) -> Any:
    vector = operands[0].type
    suffix = f"v{vector.count}f{_BYTES * 8 // vector.count}"
    signature = ir.FunctionType(vector, [vector] * len(operands))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, operands)


def _is_contiguous(array: Any) -> bool:
    return isinstance(array, types.Array) and array.layout == "C"


@intrinsic
def lanes_of(typer: Any, array: Any) -> Any:
    """The number of lanes for the array's dtype, as a compile-time constant."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_constant(types.intp, _Vector(array.dtype).lanes)

    return types.intp(array), generate


@intrinsic
def load(typer: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, *args), align=4)

    return (_Vector(array.dtype)(array, types.intp), generate) if _is_contiguous(array) else None


@intrinsic
def store(typer: Any, array: Any, offset: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, array, *args[:2]), align=4)
        return context.get_dummy_value()

    signature = types.none(array, types.intp, _Vector(array.dtype))
    return (signature, generate) if _is_contiguous(array) else None


@intrinsic
def lane_offsets(typer: Any, integers: Any, offset: Any) -> Any:
    """Eight consecutive integers, held in registers for `gather`."""
    offsets = types.UniTuple(integers.dtype, 8)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = builder.gep(context.make_array(integers)(context, builder, args[0]).data, [args[1]])
        values = [builder.load(builder.gep(data, [_INT32(lane)])) for lane in range(8)]
        return context.make_tuple(builder, offsets, values)

    return (offsets(integers, types.intp), generate) if _is_contiguous(integers) else None


@intrinsic
def gather(typer: Any, array: Any, offsets: Any, shift: Any) -> Any:
    """Lane i is the float64 at `offsets[i] + shift`. Plain loads beat the gather instruction."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[2]])
        vector = ir.Constant(context.get_value_type(signature.return_type), None)
        for lane, offset in enumerate(cgutils.unpack_tuple(builder, args[1])):
            value = builder.load(builder.gep(data, [offset]))
            vector = builder.insert_element(vector, value, _INT32(lane))
        return vector

    is_supported = _is_contiguous(array) and array.dtype == types.float64
    return (_Vector(array.dtype)(array, offsets, types.intp), generate) if is_supported else None


def _first_lanes(builder: Any, count: Any, lanes: int) -> Any:
    counts = ir.Constant(ir.VectorType(_INT32, lanes), None)
    counts = builder.insert_element(counts, builder.trunc(count, _INT32), _INT32(0))
    places = ir.Constant(counts.type, list(range(lanes)))
    return builder.icmp_signed("<", places, _shuffle(builder, counts, [0] * lanes))


@intrinsic
def blend(typer: Any, count: Any, a: Any, b: Any) -> Any:
    """The first `count` lanes of a, and the rest of b."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(_first_lanes(builder, args[0], a.lanes), *args[1:])

    return a(types.intp, a, a), generate


@intrinsic
def where_any(typer: Any, bits: Any, mask: Any, a: Any, b: Any) -> Any:
    """a in the lanes where the integer vectors `bits` and `mask` share a bit, and b elsewhere."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shared = builder.and_(*args[:2])
        chosen = builder.icmp_unsigned("!=", shared, ir.Constant(shared.type, None))
        return builder.select(chosen, *args[2:])

    return a(bits, bits, a, a), generate


@intrinsic
def fill(typer: Any, like: Any, value: Any) -> Any:
    """`value` in every lane, with the dtype of the array or vector `like`."""
    vector = _Vector(like.dtype)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        empty = ir.Constant(context.get_value_type(vector), None)
        first = builder.insert_element(empty, args[1], _INT32(0))
        return _shuffle(builder, first, [0] * vector.lanes)

    return vector(like, like.dtype), generate


def _lanewise(build: Callable[..., Any]) -> Any:
    @intrinsic
    def operation(typer: Any, a: Any, b: Any) -> Any:
        return a(a, a), lambda context, builder, signature, args: build(builder, *args)

    return operation


def _overload_operator(symbol: Any, operation: Any) -> None:
    @overload(symbol, jit_options={"forceinline": True})
    def for_vectors(a: Any, b: Any) -> Any:
        def apply(a: Any, b: Any) -> Any:
            return operation(a, b)

        return apply if isinstance(a, _Vector) else None


_overload_operator(operator.add, _lanewise(ir.IRBuilder.fadd))
_overload_operator(operator.sub, _lanewise(ir.IRBuilder.fsub))
_overload_operator(operator.mul, _lanewise(ir.IRBuilder.fmul))
_overload_operator(operator.truediv, _lanewise(ir.IRBuilder.fdiv))
minimum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
maximum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


@intrinsic
def multiply_add(typer: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, fused where the processor can."""
    return a(a, a, a), lambda context, builder, signature, args: _call(builder, "fmuladd", *args)


@intrinsic
def keep_order(typer: Any) -> Any:
    """No load moves across this point. It emits no instruction."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.fence("seq_cst", "singlethread")
        return context.get_dummy_value()

    return types.none(), generate


@intrinsic
def total(typer: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = args[0]
        while (half := sums.type.count // 2) >= 1:
            low, high = range(half), range(half, 2 * half)
            sums = builder.fadd(_shuffle(builder, sums, low), _shuffle(builder, sums, high))
        return builder.extract_element(sums, _INT32(0))

    return vector.dtype(vector), generate


@intrinsic
def lanes_below(typer: Any, a: Any, b: Any) -> Any:
    """An integer whose bit i says whether a[i] < b[i]."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", *args), ir.IntType(a.lanes))
        return builder.zext(bits, context.get_value_type(types.intp))

    return types.intp(a, a), generate


@intrinsic
def first_lane(typer: Any, bits: Any) -> Any:
    """The position of the lowest set bit; `bits &= bits - 1` moves on to the next."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.intp(types.intp), generate


@intrinsic
def exp_negative(typer: Any, x: Any, cutoff: Any) -> Any:
    """exp(-x) where 0 <= x < cutoff <= 80, and zero where x >= cutoff."""
    single = x.dtype.bitwidth == 32
    degree, mantissa_bits, exponent_bias = (6, 23, 127) if single else (12, 52, 1023)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        floats = args[0].type
        integers = ir.VectorType(ir.IntType(x.dtype.bitwidth), x.lanes)

        def constant(value: float, kind: Any = floats) -> Any:
            return ir.Constant(kind, [value] * x.lanes)

        # exp(-x) = 2^k exp(r), with k an integer and |r| <= ln(2) / 2. Adding `shift` rounds
        # to k and leaves k + exponent_bias in the low bits, one shift away from being 2^k.
        shift = constant(1.5 * 2.0**mantissa_bits + exponent_bias)
        shifted = _call(builder, "fmuladd", args[0], constant(-1 / np.log(2)), shift)
        k = builder.fsub(shifted, shift)
        r = _call(builder, "fmuladd", k, constant(-np.log(2)), builder.fneg(args[0]))
        series = constant(1 / math.factorial(degree))
        for power in reversed(range(degree)):
            series = _call(builder, "fmuladd", series, r, constant(1 / math.factorial(power)))
        bits = builder.shl(builder.bitcast(shifted, integers), constant(mantissa_bits, integers))
        value = builder.fmul(series, builder.bitcast(bits, floats))
        return builder.select(builder.fcmp_ordered("<", *args), value, constant(0.0))

    return x(x, x), generate


@intrinsic
def exponent_of(typer: Any, x: Any) -> Any:
    """floor(log2 x) of float64 lanes that are not negative, and -1023 below the normal range."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        integers = ir.VectorType(ir.IntType(64), x.lanes)
        field = builder.lshr(builder.bitcast(args[0], integers), ir.Constant(integers, [52] * 8))
        # With the exponent of 2⁵² above it, the field reads as 2⁵² plus itself.
        shifted = builder.or_(field, ir.Constant(integers, [1075 << 52] * 8))
        offset = ir.Constant(args[0].type, [2.0**52 + 1023] * 8)
        return builder.fsub(builder.bitcast(shifted, args[0].type), offset)

    return (x(x), generate) if x.dtype == types.float64 else None


@intrinsic
def power_of_two(typer: Any, k: Any) -> Any:
    """2^k for whole float64 lanes from -1022 to 1023, and zero for -1023."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        integers = ir.VectorType(ir.IntType(64), k.lanes)
        shifted = builder.fadd(args[0], ir.Constant(args[0].type, [2.0**52 + 1023] * 8))
        bits = builder.shl(builder.bitcast(shifted, integers), ir.Constant(integers, [52] * 8))
        return builder.bitcast(bits, args[0].type)

    return (k(k), generate) if k.dtype == types.float64 else None
