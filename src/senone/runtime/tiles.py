"""Moving rows of features inside kernels, eight numbers at a time.

Offsets count the elements of contiguous arrays. Write `tiles.transpose(...)`, as with `simd`.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

SIDE = 8


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any, count: int) -> Any:
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [offset])
    vector = ir.VectorType(context.get_data_type(kind.dtype), count)
    return builder.bitcast(first, vector.as_pointer())


def _copier(count: int) -> Any:
    floats, ints = ir.VectorType(ir.FloatType(), count), ir.VectorType(ir.IntType(32), count)

    @intrinsic
    def copy(typing: Any, source: Any, at: Any, target: Any, to: Any, squares_to: Any) -> Any:
        """Copy float32 or bfloat16 numbers to one place, and their squares to another."""

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
            x = builder.load(
                _address(context, builder, source, values[0], values[1], count), align=2
            )
            if source.dtype == types.uint16:
                x = builder.bitcast(builder.shl(builder.zext(x, ints), ints([16] * count)), floats)
            for vector, offset in zip((x, builder.fmul(x, x)), values[3:], strict=True):
                address = _address(context, builder, target, values[2], offset, count)
                builder.store(vector, address, align=4)

        is_known = source.dtype in (types.float32, types.uint16) and source.layout == "C"
        signature = types.void(source, types.intp, target, types.intp, types.intp)
        return (signature, emit) if is_known else None

    return copy


copy_one_with_square, copy_with_squares = _copier(1), _copier(SIDE)


@intrinsic
def transpose(typing: Any, source: Any, at: Any, target: Any, to: Any) -> Any:
    """Copy a square of `SIDE` rows from one float32 matrix into another, rows to columns."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def rows(kind: Any, array: Any, first: Any) -> list[Any]:
            width = builder.extract_value(
                context.make_array(kind)(context, builder, array).shape, 1
            )
            starts = (builder.add(first, builder.mul(width, width.type(n))) for n in range(SIDE))
            return [_address(context, builder, kind, array, start, SIDE) for start in starts]

        def shuffled(first: Any, second: Any, lanes: list[int]) -> Any:
            return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), SIDE)(lanes))

        tile = [builder.load(address, align=4) for address in rows(source, *values[:2])]
        # Eklundh's method: swap the off-diagonal quarters of ever larger squares.
        for step in 1, 2, 4:
            upper = [n + (SIDE - step) * bool(n & step) for n in range(SIDE)]
            for n in (n for n in range(SIDE) if not n & step):
                pair = tile[n], tile[n + step]
                tile[n] = shuffled(*pair, upper)
                tile[n + step] = shuffled(*pair, [lane + step for lane in upper])
        for vector, address in zip(tile, rows(target, *values[2:]), strict=True):
            builder.store(vector, address, align=4)

    return types.void(source, types.intp, target, types.intp), emit
