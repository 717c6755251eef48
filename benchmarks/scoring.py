"""Gaussian scoring beside the peak of one core, which a loop of multiply-adds measures.

python benchmarks/scoring.py MODEL
NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+avx,+avx2,+fma python benchmarks/scoring.py MODEL
"""

import sys
import time

import numpy as np
from measure import print_table

import senone
from senone.acoustic import score_frames
from senone.runtime import simd
from senone.runtime.jit import jit

FRAMES, ROUNDS = 256, 1_000_000


@jit
def multiply_adds(values, rounds):
    """Six sums of two registers each that do not wait for each other, and touch no memory."""
    x, a, b = simd.load(values, 0), simd.load(values, 1), simd.load(values, 2)
    c, d, e, f = (
        simd.load(values, 3),
        simd.load(values, 4),
        simd.load(values, 5),
        simd.load(values, 6),
    )
    for _ in range(rounds):
        a, b, c, d, e, f = a * x + x, b * x + x, c * x + x, d * x + x, e * x + x, f * x + x
    simd.store(values, simd.LANES, a + b + c + d + e + f)


def seconds(function, *arguments):
    start = time.thread_time()
    function(*arguments)
    return time.thread_time() - start


def rows(mixtures):
    gaussians, dimensions = mixtures.means.shape
    frames = mixtures.means[np.random.default_rng(0).choice(gaussians, FRAMES)].astype(np.float32)
    values = np.full(2 * simd.LANES, 0.5, np.float32)
    times = [
        (seconds(multiply_adds, values, ROUNDS), seconds(score_frames, mixtures.scorer, frames))
        for _ in range(50)
    ]
    loop, scoring = np.min(times, axis=0)
    peak = 2 * 6 * simd.LANES * ROUNDS / loop
    reached = 2 * 2 * dimensions * gaussians * FRAMES / scoring
    each = 1e9 * scoring / gaussians / FRAMES
    speeds = f"{reached / 1e9:.0f}", f"{peak / 1e9:.0f}", f"{reached / peak:.0%}"
    yield 16 * simd.LANES, f"{each:.2f}", *speeds


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    header = ["Register, bits", "ns a Gaussian and frame", "GFLOP/s", "Peak", "Share"]
    print_table(header, rows(senone.Model.load(sys.argv[1]).acoustic.mixtures))
