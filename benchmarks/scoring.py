"""Gaussian scoring beside the peak of one core, which a loop of multiply-adds measures.

python benchmarks/scoring.py MODEL

Only the products and sums of [x, x²] with each Gaussian's weights count as work, though the time
includes the exponentials and logarithms. Each side has its best of 50 interleaved runs. On a CPU
with AVX-512, the kernels are also compiled for AVX2 alone, and so is the loop.
"""

import os
import subprocess
import sys
import time

import numpy as np
from measure import print_table

import senone
from senone.acoustic.scoring import BLOCK, load_block, new_block, score_frames, score_senone
from senone.runtime import simd
from senone.runtime.jit import jit

FRAMES, ROUNDS = 256, 1_000_000  # The decoder scores so many frames at a time.
NEAR = 50  # senones, about as many as alignment asks for in a block
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"}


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


@jit
def score_each(scorer, block, frames, scores):
    """As alignment does: the senones near its path, for one block after another."""
    for first in range(0, len(scorer.sizes), NEAR):
        for start in range(0, len(frames), BLOCK):
            load_block(block, frames, start)
            for index in range(first, min(first + NEAR, len(scorer.sizes))):
                score_senone(scorer, block, index, scores, index - first)


def seconds(function, *arguments):
    start = time.thread_time()
    function(*arguments)
    return time.thread_time() - start


def rows(mixtures):
    (gaussians, dimensions), scorer = mixtures.means.shape, mixtures.scorer
    frames = mixtures.means[np.random.default_rng(0).choice(gaussians, FRAMES)].astype(np.float32)
    scores = simd.aligned_zeros(NEAR, BLOCK)
    calls = [
        (multiply_adds, np.full(2 * simd.LANES, 0.5, np.float32), ROUNDS),
        (score_frames, scorer, frames),
        (score_each, scorer, new_block(scorer), frames, scores),
    ]
    loop, *times = np.min([[seconds(*call) for call in calls] for _ in range(50)], axis=0)
    peak = 2 * 6 * simd.LANES * ROUNDS / loop
    for name, scoring in zip(["All, to decode", f"{NEAR} at a time, to align"], times, strict=True):
        reached = 2 * 2 * dimensions * gaussians * FRAMES / scoring
        each = 1e9 * scoring / gaussians / FRAMES
        speeds = f"{reached / 1e9:.0f}", f"{peak / 1e9:.0f}", f"{reached / peak:.0%}"
        yield name, 16 * simd.LANES, f"{each:.2f}", *speeds


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    header = ["Senones", "Register, bits", "ns a Gaussian and frame", "GFLOP/s", "Peak", "Share"]
    print_table(header, rows(senone.Model.load(sys.argv[1]).acoustic.mixtures))
    if simd.LANES > 16:
        table = subprocess.check_output(
            [sys.executable, *sys.argv], env=os.environ | AVX2, text=True
        )
        print(*table.splitlines()[2:], sep="\n")
