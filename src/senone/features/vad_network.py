"""The probability of speech in each frame, by a small TDNN over the bands of telephone speech.

It takes a step every 40 ms, of two spectra of 20 ms. models/vad.py trains it; vad.md has credits.
"""

from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy

from senone.runtime import simd
from senone.runtime.arrays import Floats, Ints, Seconds, offsets_of
from senone.runtime.jit import jit
from senone.runtime.simd import LANES

STEP: Seconds = 0.04
BANDS = 16
UNITS = 2 * BANDS  # of the input, and of each layer
SPACINGS = (
    1,
    1,
    2,
    4,
    8,
    16,
)  # steps between the three taps of each layer; all but the first are residual

_RANGE = (180.0, 3500.0)  # Hz: the centres of the lowest and of the highest band
_LEVEL_REACH = 12  # steps on each side, whose mean power the bands are relative to
_FLOOR = 1e-5  # of that power
_MARGIN = max(SPACINGS) + 4  # rows of zeros; `simd.four_products` takes 4 rows at a time

REACH: Seconds = (_LEVEL_REACH + sum(SPACINGS) + 1) * STEP
"""The audio on each side that a frame's probability depends on."""


def band_weights(centres: Floats) -> Floats:
    """(len(centres), BANDS): from spectral densities at rising `centres` in Hz to the bands."""
    mels, (low, high) = np.log1p(centres / 700), np.log1p(np.divide(_RANGE, 700))
    wanted = np.linspace(low, high, BANDS)
    width = max(wanted[1] - wanted[0], np.diff(mels).max(initial=0))
    weights = (1 - np.abs(mels[:, None] - wanted.clip(mels[0], mels[-1])) / width).clip(0)
    # Times the frequency, so that pink noise is level.
    return (weights / weights.sum(axis=0) * centres[:, None] / 1000).astype(np.float32)


def network_inputs(bands: Floats, hop: Seconds) -> Floats:
    """(steps, UNITS) from powers of (frames, BANDS). They are the same at any gain."""
    return _padded_inputs(bands, hop, np.array([0, len(bands)]))[0][_MARGIN:-_MARGIN]


def speech_probability(bands: Floats, hop: Seconds, offsets: Ints | None = None) -> Floats:
    """(frames,), from the powers of (frames, BANDS) of one utterance, or of those at `offsets`."""
    probability = np.empty(len(bands), np.float32)
    if len(bands):
        offsets = np.array([0, len(bands)]) if offsets is None else offsets
        inputs, rows = _padded_inputs(bands, hop, offsets)
        spare = simd.aligned_zeros(*inputs.shape)
        _run(inputs, spare, rows, offsets, *_parameters(), hop / STEP, probability)
    return probability


def _padded_inputs(bands: Floats, hop: Seconds, offsets: Ints) -> tuple[Floats, Ints]:
    """Each utterance's steps with a margin after them, and the rows where they start."""
    steps = np.ceil(np.diff(offsets) * hop / STEP - 1e-6).astype(np.int64)
    rows = _MARGIN + offsets_of(steps + _MARGIN)
    inputs, powers = simd.aligned_zeros(rows[-1], UNITS), np.zeros(rows[-1], np.float32)
    bands = np.ascontiguousarray(bands.T, np.float32)
    _fill_inputs(bands, offsets, STEP / 2 / hop, powers, inputs, rows)
    return inputs, rows


@cache
def _parameters() -> tuple[Floats, Floats, Floats]:
    """Weights (layers · 3 · UNITS, UNITS), biases (layers, UNITS) and the output (UNITS + 1,)."""
    arrays = safetensors.numpy.load_file(Path(__file__).with_name("vad.safetensors"))
    weights = simd.aligned_zeros(*arrays["weights"].shape)
    weights[:] = arrays["weights"]
    return weights, arrays["offsets"], arrays["output"]


@jit
def _fill_inputs(
    bands: Floats, offsets: Ints, per_spectrum: float, powers: Floats, inputs: Floats, rows: Ints
) -> None:
    """Average frames into spectra, and take logarithms relative to the power around each step."""
    for utterance in range(len(rows) - 1):
        top, end = rows[utterance], rows[utterance + 1] - _MARGIN
        start, last = offsets[utterance], offsets[utterance + 1] - 1
        for spectrum in range(2 * (end - top)):
            first = min(start + int(spectrum * per_spectrum + 0.5), last)
            stop = min(max(start + int((spectrum + 1) * per_spectrum + 0.5), first + 1), last + 1)
            row, column = top + spectrum // 2, spectrum % 2 * BANDS
            share, total = np.float32(1 / (stop - first)), np.float32(0)
            for frame in range(first, stop):
                for band in range(BANDS):
                    inputs[row, column + band] += share * bands[band, frame]
                    total += share * bands[band, frame]
            powers[row] += total
        for row in range(top, end):
            first, stop = max(row - _LEVEL_REACH, top), min(row + _LEVEL_REACH + 1, end)
            total = np.float32(0)
            for near in range(first, stop):
                total += powers[near]
            scale = simd.splat((stop - first) * UNITS / (total + 1e-30))
            for at in range(row * UNITS, (row + 1) * UNITS, LANES):
                logs = simd.log(simd.load(inputs, at) * scale + simd.splat(_FLOOR))
                simd.store(inputs, at, logs * simd.splat(0.25) + simd.splat(1.0))  # near -2 to 2


@jit
def _run(
    inputs: Floats,
    spare: Floats,
    rows: Ints,
    offsets: Ints,
    weights: Floats,
    biases: Floats,
    output: Floats,
    steps_per_frame: float,
    probability: Floats,
) -> None:
    """Pass each utterance's inputs through the layers, and interpolate between its steps."""
    for utterance in range(len(rows) - 1):
        top, end, below, above = rows[utterance], rows[utterance + 1] - _MARGIN, inputs, spare
        for layer in range(len(SPACINGS)):
            for column in range(0, UNITS, LANES):
                bias = simd.load(biases, layer * UNITS + column)
                for row in range(top, end, 4):
                    sums = bias, bias, bias, bias
                    for tap in range(3):
                        at = (row + (tap - 1) * SPACINGS[layer]) * UNITS
                        panel = (3 * layer + tap) * UNITS * UNITS + column
                        a, b, c, d = simd.four_products(below, at, UNITS, 1, weights, panel, UNITS)
                        sums = sums[0] + a, sums[1] + b, sums[2] + c, sums[3] + d
                    for n in range(min(4, end - row)):
                        at = (row + n) * UNITS + column
                        active = simd.maximum(sums[n], simd.splat(0.0))
                        simd.store(above, at, simd.load(below, at) + active if layer else active)
            below, above = above, below
        for row in range(top, end):
            logit = output[UNITS]
            for unit in range(UNITS):
                logit += output[unit] * below[row, unit]
            above[row, 0] = 1 / (1 + np.exp(-logit))
        start = offsets[utterance]
        for frame in range(offsets[utterance + 1] - start):
            place = min(max((frame + 0.5) * steps_per_frame - 0.5, 0), end - 1 - top)
            row, share = top + int(place), place - int(place)
            probability[start + frame] = above[row, 0] + share * (above[row + 1, 0] - above[row, 0])
