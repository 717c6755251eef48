"""Integer arithmetic on the lanes of a `simd` vector, whose bits are then read as integers.

Multiplying pairs of int16 is one instruction on x86 (pmaddwd), with twice the products of a float32
multiply-add. LLVM finds it in the plain arithmetic below, and makes correct code on any CPU.
"""

import platform
from typing import Any

from llvmlite import ir
from numba.extending import intrinsic

HAS_PAIR_PRODUCTS = platform.machine().lower() in ("x86_64", "amd64")
"""Elsewhere they take more instructions than float32 does."""


def _integers(vector: Any, bits: int = 32) -> Any:
    return ir.VectorType(ir.IntType(bits), vector.type.count * 32 // bits)


@intrinsic
def add_pair_products(typing: Any, total: Any, left: Any, right: Any) -> Any:
    """The int32 lanes of `total`, plus the dot product of the two int16 in each of the others'."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats, whole, halves = values[0].type, _integers(values[0]), _integers(values[0], 16)
        wide = ir.VectorType(whole.element, halves.count)
        products = builder.mul(
            *(builder.sext(builder.bitcast(v, halves), wide) for v in values[1:])
        )
        even, odd = (
            builder.shuffle_vector(products, products, whole([*range(first, wide.count, 2)]))
            for first in (0, 1)
        )
        sums = builder.add(builder.bitcast(values[0], whole), builder.add(even, odd))
        return builder.bitcast(sums, floats)

    return total(total, left, right), emit


@intrinsic
def to_float(typing: Any, vector: Any) -> Any:
    """The value of each int32 lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sitofp(builder.bitcast(values[0], _integers(values[0])), values[0].type)

    return vector(vector), emit


@intrinsic
def to_integer(typing: Any, vector: Any) -> Any:
    """Each lane as an int32, rounded towards zero."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(builder.fptosi(values[0], _integers(values[0])), values[0].type)

    return vector(vector), emit
