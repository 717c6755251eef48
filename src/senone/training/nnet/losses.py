"""A network's losses and their gradients, in one visit to each chunk's logits.

The logits outnumber all other values of a step. So they stay in bfloat16, the upper half of a
float32, and their gradient takes their place.
"""

import numpy as np

from senone.runtime import simd
from senone.runtime.arrays import Floats, Ints
from senone.runtime.jit import jit, jit_inline
from senone.training.nnet.lf_mmi import DenominatorGraph, sequence_loss

_SMOOTHING = 0.125  # the weight of the cross entropy in sequence training
_FLOOR = -36.0  # of a logit under the greatest, which keeps all products normal numbers


def losses_to_gradient(
    logits: Ints, allowed: Ints, bigram: DenominatorGraph, scale: float = 0.0
) -> tuple[float, float]:
    """The cross entropy and the LF-MMI loss a frame. `logits` become the gradient of their mix.

    `logits` are the bits of (frames, chunks, senones) in bfloat16. `allowed`, (frames, chunks,
    any), has each frame's target and then other senones that a right sequence may have. A negative
    one stands for none. `scale` is the acoustic scale; with 0, only the cross entropy counts.

    The LF-MMI gradient is not multiplied by `scale`. So it is a difference of probabilities too.
    """
    frames, _, senones = logits.shape
    rows = simd.aligned_zeros((5 if scale else 1) * frames + 2, senones)
    rows[0] = -np.inf
    rows[1, :senones] = -np.log(bigram.priors)
    weight = 1 / max(1, int(np.count_nonzero(allowed[:, :, 0] >= 0)))
    work = rows[2:].reshape(-1, frames, rows.shape[1])
    active = np.empty((frames, senones + 1), np.uint32)
    sums = _losses(logits, allowed, bigram, scale, weight, rows[0], rows[1], work, active)
    return sums[0] * weight, sums[1] * weight


@jit
def _losses(
    logits: Ints,
    allowed: Ints,
    bigram: DenominatorGraph,
    scale: float,
    weight: float,
    row: Floats,
    surprises: Floats,
    work: Floats,
    active: Ints,
) -> tuple[float, float]:
    frames, chunks, senones = logits.shape
    entropy, loss, slopes, share = 0.0, 0.0, work[0], _SMOOTHING if scale else 1.0
    for chunk in range(chunks):
        first = 0
        for t in range(frames + 1):
            target = allowed[t, chunk, 0] if t < frames else -1
            if target >= 0:
                bits = logits[t, chunk]
                for s in range(senones):
                    row[s] = np.uint32(np.uint32(bits[s]) << 16).view(np.float32)
                top = _greatest(row, slopes[t])
                total = _exponentials(row, top, surprises, 0.0, 1.0, slopes[t], senones)
                entropy += np.log(total) + top - row[target]
                posteriors, factor = slopes[t], np.float32(share / total)
                for s in range(senones):
                    posteriors[s] *= factor
                posteriors[target] -= share
                if scale:
                    _exponentials(row, top, surprises, 1.0, scale, work[1, t], senones)
                continue
            # A frame without a label ends a sequence.
            if scale and first < t:
                loss += sequence_loss(bigram, allowed[:, chunk], first, t, work, active)
            for labelled in range(first, t):
                _narrow(slopes[labelled], np.float32(weight), logits[labelled, chunk])
            if t < frames:
                logits[t, chunk] = 0
            first = t + 1
    return entropy, loss


@jit_inline
def _greatest(row: Floats, spare: Floats) -> float:
    lanes = simd.load(row, 0)
    for at in range(simd.LANES, len(row), simd.LANES):
        lanes = simd.maximum(lanes, simd.load(row, at))
    simd.store(spare, 0, lanes)
    top = spare[0]
    for lane in range(1, simd.LANES):
        top = max(top, spare[lane])
    return top


@jit_inline
def _exponentials(
    row: Floats, top: float, terms: Floats, weight: float, scale: float, out: Floats, count: int
) -> float:
    """Write exp(scale · (row - top + weight · terms)), and give the sum of the first `count`."""
    for at in range(0, len(row), simd.LANES):
        lanes = simd.maximum(simd.load(row, at) - simd.splat(top), simd.splat(_FLOOR))
        lanes = lanes + simd.splat(weight) * simd.load(terms, at)
        simd.store(out, at, simd.exp(simd.splat(scale) * lanes))
    total = np.float32(0)
    for s in range(count):
        total += out[s]
    return total  # type: ignore[return-value]


@jit_inline
def _narrow(values: Floats, factor: np.float32, bits: Ints) -> None:
    for s in range(len(bits)):
        bits[s] = np.uint32(np.float32(factor * values[s]).view(np.uint32) + 0x8000) >> 16
