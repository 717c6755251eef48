"""One number from all lanes of a `simd` vector."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


@intrinsic
def largest(typing: Any, vector: Any) -> Any:
    """The greatest lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes, index = values[0], ir.IntType(32)
        while half := lanes.type.count // 2:
            low, high = (
                builder.shuffle_vector(lanes, lanes, ir.VectorType(index, half)([*part]))
                for part in (range(half), range(half, 2 * half))
            )
            lanes = builder.select(builder.fcmp_ordered(">", low, high), low, high)
        return builder.extract_element(lanes, index(0))

    return types.float32(vector), emit
