"""A vector of float32 lanes for kernels, as wide as suits the CPU at hand.

Vectors take `+`, `-`, `*` and `/`. Use them as `simd.load(...)`: the kernel cache then notices
edits to this file.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from senone.runtime.arrays import Floats
from senone.runtime.jit import jit_inline

Vector = Any


def _register_lanes() -> int:
    """Those of AVX-512, of AVX, or of SSE and NEON. LLVM makes correct code of any width."""
    # LLVM's own call raises where it knows no features, as on Apple's CPUs. Numba's does not.
    features = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
    return 16 if "+avx512f" in features else 8 if "+avx," in f"{features}," else 4


# Two registers a vector: four running sums then hide the latency of a multiply-add, and spill none.
LANES = 2 * _register_lanes()

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(f"float32x{LANES}")


_vector = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _element(context: Any, builder: Any, kind: Any, array: Any, offset: Any, count: int) -> Any:
    """The address of `count` elements, which NUMBA_BOUNDSCHECK checks like any other index."""
    model = context.data_model_manager[kind]
    if count and context.enable_boundscheck:
        for index in (offset, builder.add(offset, offset.type(count - 1))):
            cgutils.do_boundscheck(context, builder, index, model.get(builder, array, "nitems"))
    return builder.gep(model.get(builder, array, "data"), [offset])


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    first = _element(context, builder, kind, array, offset, LANES)
    return builder.bitcast(first, _FLOATS.as_pointer())


def _is_flat_float32(array: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C")


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    """The lanes that start `offset` elements into a contiguous float32 array of any shape."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=4)

    return (_vector(array, types.intp), emit) if _is_flat_float32(array) else None


@intrinsic
def store(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write the lanes `offset` elements into a contiguous float32 array of any shape."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=4)

    return (types.void(array, types.intp, _vector), emit) if _is_flat_float32(array) else None


def _spread(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_FLOATS(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTS(None))


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    """The same number in every lane."""
    return _vector(types.float32), lambda _, builder, __, values: _spread(builder, values[0])


@intrinsic
def load_splat(typing: Any, array: Any, offset: Any) -> Any:
    """The element `offset` of a contiguous float32 array, in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element = _element(context, builder, array, values[0], values[1], 1)
        return _spread(builder, builder.load(element))

    return (_vector(array, types.intp), emit) if _is_flat_float32(array) else None


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Start fetching the cache line of element `offset` of a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        element = _element(context, builder, array, values[0], values[1], 0)  # Any is harmless.
        address = builder.bitcast(element, cgutils.voidptr_t)
        read, keep, data = (cgutils.int32_t(flag) for flag in (0, 3, 1))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, read, keep, data)

    return types.void(array, types.intp), emit


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _unary(build: Callable[[Any, Any], Any]) -> Any:
    @intrinsic
    def operation(typing: Any, vector: Any) -> Any:
        return _vector(_vector), lambda _, builder, __, values: build(builder, *values)

    return operation


def _binary(build: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def operation(typing: Any, left: Any, right: Any) -> Any:
        return _vector(_vector, _vector), lambda _, builder, __, values: build(builder, *values)

    return operation


def _define_operator(symbol: Any, instruction: str) -> None:
    """As one instruction. An `overload` would be a function to compile, and a call to optimise."""
    type_callable(symbol)(
        lambda _: lambda left, right: _vector if left == right == _vector else None
    )

    @lower_builtin(symbol, _VectorType, _VectorType)
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # `contract` lets a product and a sum fuse into one instruction where the CPU has it.
        return getattr(builder, instruction)(*values, flags=["contract"])


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")

maximum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
sqrt = _unary(lambda builder, a: _call(builder, f"llvm.sqrt.v{LANES}f32", _FLOATS, a))
_to_bits = _unary(lambda builder, a: builder.bitcast(builder.fptosi(a, _INTS), _FLOATS))
_from_bits = _unary(lambda builder, a: builder.sitofp(builder.bitcast(a, _INTS), _FLOATS))
_exponent_only = _unary(
    lambda builder, a: builder.bitcast(
        builder.and_(builder.bitcast(a, _INTS), _INTS([0x7F800000] * LANES)), _FLOATS
    )
)

_LN2 = 0.6931471805599453
_MANTISSA = 2.0**23
_ROUNDER = 1.5 * _MANTISSA  # adding it leaves no bits for a fraction


@jit_inline
def exp(x: Vector) -> Vector:
    """e to each lane, to 4e-6 relative, for lanes up to 88. Lanes below -80 count as -80."""
    x = maximum(x, splat(-80.0))
    twos = (x * splat(1 / _LN2) + splat(_ROUNDER)) - splat(_ROUNDER)
    rest = x - twos * splat(_LN2)
    series = splat(1 / 24) + rest * splat(1 / 120)
    series = splat(1 / 2) + rest * (splat(1 / 6) + rest * series)
    series = splat(1.0) + rest * (splat(1.0) + rest * series)
    return series * _to_bits(twos * splat(_MANTISSA) + splat(127 * _MANTISSA))


@jit_inline
def log(x: Vector) -> Vector:
    """The natural logarithm of each lane, to 1e-6, for positive normal numbers."""
    power = _exponent_only(x * splat(2.0**0.5))
    twos = _from_bits(power) * splat(1 / _MANTISSA) - splat(127.0)
    # log(x / power) = 2 artanh(ratio), and |ratio| < 0.172.
    ratio = (x - power) / (x + power)
    square = ratio * ratio
    series = splat(2.0) + square * (splat(2 / 3) + square * (splat(2 / 5) + square * splat(2 / 7)))
    return twos * splat(_LN2) + ratio * series


@jit_inline
def four_products(
    left: Floats, at: int, row_step: int, step: int, right: Floats, lanes_at: int, count: int
) -> tuple[Vector, Vector, Vector, Vector]:
    """Four rows of a matrix times `LANES` columns of another: the core of our matrix products.

    Row i of the left matrix is the `count` elements `at + i * row_step + k * step` of `left`.
    The right matrix is `count` rows of the two-dimensional `right`, from element `lanes_at`.
    """
    first = second = third = fourth = splat(0.0)
    for k in range(count):
        lanes = load(right, lanes_at + k * right.shape[1])
        column = at + k * step
        first = first + load_splat(left, column) * lanes
        second = second + load_splat(left, column + row_step) * lanes
        third = third + load_splat(left, column + 2 * row_step) * lanes
        fourth = fourth + load_splat(left, column + 3 * row_step) * lanes
    return first, second, third, fourth


@jit_inline
def store_four(array: Floats, row: int, column: int, vectors: tuple[Vector, ...]) -> None:
    """Write four vectors one below the other into a two-dimensional array."""
    width = array.shape[1]
    store(array, row * width + column, vectors[0])
    store(array, (row + 1) * width + column, vectors[1])
    store(array, (row + 2) * width + column, vectors[2])
    store(array, (row + 3) * width + column, vectors[3])


def aligned_zeros(rows: int, columns: int) -> Floats:
    """A float32 matrix that starts on a cache line, with its rows padded to whole vectors."""
    size = rows * (columns := -(-columns // LANES) * LANES)
    memory = np.zeros(size + 16, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + size].reshape(rows, columns)


@intrinsic
def choose(typing: Any, condition: Any, yes: Any, no: Any) -> Any:
    """`yes if condition else no` for integers, without a branch that the CPU would guess wrong."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        chosen = builder.select(*values)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.intp(types.boolean, types.intp, types.intp), emit
