"""Numbers in 16 bits: the upper half of a float32, held as uint16.

They have float32's range, so no feature needs a scale. Rounding errs by about 0.2% of a value,
which is below the least standard deviation that a Gaussian may have there.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from senone.runtime.arrays import Floats
from senone.runtime.jit import jit

Bfloat16 = NDArray[Any]


def narrowed(values: Floats, out: Bfloat16 | None = None) -> Bfloat16:
    """The nearest to each of `values`, in the contiguous array `out` if that is given."""
    out = np.empty(values.shape, np.uint16) if out is None else out
    _round(np.ascontiguousarray(values, np.float32).view(np.uint32).ravel(), out.ravel())
    return out


def widened(values: Bfloat16, out: Floats | None = None) -> Floats:
    """The same numbers as float32."""
    out = np.empty(values.shape, np.float32) if out is None else out
    np.left_shift(values, 16, out=out.view(np.uint32), dtype=np.uint32)
    return out


@jit
def _round(bits: NDArray[np.uint32], out: Bfloat16) -> None:
    for n in range(len(bits)):
        out[n] = np.uint32(bits[n] + np.uint32(0x8000)) >> np.uint32(16)
