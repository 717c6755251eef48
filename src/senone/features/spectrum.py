"""Samples to mel filter outputs in one kernel: window, Fourier transform, power and filters.

Each SIMD lane holds another frame. The transform is then the textbook's radix-2 one with vectors
in place of numbers, and a batch of frames stays in the cache from samples to filter outputs.
"""

from collections.abc import Iterator

import numpy as np

from senone.features.analysis import MelAnalysis, Taper, frame_samples
from senone.features.mel import mel_filters
from senone.runtime import simd
from senone.runtime.arrays import Floats, Ints
from senone.runtime.jit import jit_in_place, jit_inline
from senone.runtime.simd import LANES

FULL_SCALE = 32768.0
"""Kaldi and HTK measure samples in the units of 16-bit audio."""


class FilterBank:
    """The tables for the filter outputs of one analysis at one sampling rate."""

    def __init__(self, analysis: MelAnalysis, rate: int) -> None:
        self.window, self.hop = frame_samples(analysis, rate)
        self.filters = mel_filters(analysis, rate)
        details, weights = analysis.details, self.filters.weights
        bins = weights.shape[1]
        # A real transform of 2 * bins samples is a complex one of pairs of samples.
        self._slots = (2 * _bit_reversed(bins)[:, None] + [0, 1]).ravel() * LANES
        # `_gather` leaves room beside each sample for its places in the next few frames.
        self._width = LANES + -(-self.window // self.hop)
        later, row = np.divmod(np.arange(self.window), self.hop)
        used = weights > 0
        turns = np.exp(-1j * np.pi * np.arange(bins) / bins).astype(np.complex64)
        self._tables = (
            row * self._width + later,
            (FULL_SCALE * _taper(details.taper, self.window)).astype(np.float32),
            self._slots,
            np.array(list(_butterflies(0, bins, bins))) * [2 * LANES, 2 * LANES, 2],
            turns.view(np.float32),
            weights,
            np.column_stack([used.argmax(axis=1), bins - used[:, ::-1].argmax(axis=1)]),
        )
        self._settings = (float(analysis.preemphasis), details.remove_dc, details.power)

    def __call__(self, samples: Floats, frames: int) -> Floats:
        """(filters + 1, frames): each filter's output, and last the energy of the frame."""
        filters, bins = self.filters.weights.shape
        out = np.empty((filters + 1, -(-frames // LANES) * LANES), np.float32)
        work = _aligned(self.hop, self._width), _aligned(2 * bins, LANES), _aligned(bins, LANES)
        samples = np.ascontiguousarray(samples, np.float32)
        _filter_outputs(samples, *self._tables, *self._settings, *work, out)
        return out[:, :frames]


def _taper(name: Taper, length: int) -> Floats:
    if name == "povey":
        return np.hanning(length) ** 0.85
    return {"hamming": np.hamming, "hann": np.hanning, "rectangular": np.ones}[name](length)  # type: ignore[operator]


def _bit_reversed(size: int) -> Ints:
    return np.arange(size).reshape([2] * (size.bit_length() - 1)).T.ravel()


def _butterflies(start: int, size: int, bins: int) -> Iterator[tuple[int, int, int]]:
    """Cooley and Tukey's steps as (upper, lower, turn), depth first so as to stay in the cache."""
    if half := size // 2:
        yield from _butterflies(start, half, bins)
        yield from _butterflies(start + half, half, bins)
        yield from ((start + k, start + half + k, k * bins // half) for k in range(half))


def _aligned(rows: int, columns: int) -> Floats:
    """An array that starts on a cache line, so that no vector straddles two."""
    space = np.empty(rows * columns + 16, np.float32)
    start = -space.ctypes.data % 64 // 4
    return space[start : start + rows * columns].reshape(rows, columns)


@jit_in_place
def _filter_outputs(
    samples: Floats,
    places: Ints,
    taper: Floats,
    slots: Ints,
    butterflies: Ints,
    turns: Floats,
    weights: Floats,
    spans: Ints,
    preemphasis: float,
    remove_dc: bool,
    power: bool,
    batch: Floats,
    pairs: Floats,
    spectrum: Floats,
    out: Floats,
) -> None:
    filters, frames = len(weights), out.shape[1]
    for first in range(0, frames, LANES):
        _gather(samples, first, batch)
        energy = _window(batch, places, taper, slots, preemphasis, remove_dc, pairs)
        simd.store(out, filters * frames + first, energy)
        _transform(pairs, butterflies, turns)
        _real_spectrum(pairs, turns, power, spectrum)
        for band in range(filters):
            total = simd.splat(0.0)
            for k in range(spans[band, 0], spans[band, 1]):
                total = total + simd.splat(weights[band, k]) * simd.load(spectrum, k * LANES)
            simd.store(out, band * frames + first, total)


@jit_inline
def _gather(samples: Floats, first: int, batch: Floats) -> None:
    """Put each hop from frame `first` on in a column: frames that overlap share the copy."""
    hop, width = batch.shape
    for column in range(width):
        part = samples[(first + column) * hop : (first + column + 1) * hop]
        for row in range(len(part)):
            batch[row, column] = part[row]
        for row in range(len(part), hop):
            batch[row, column] = 0.0


@jit_inline
def _window(
    batch: Floats,
    places: Ints,
    taper: Floats,
    slots: Ints,
    preemphasis: float,
    remove_dc: bool,
    pairs: Floats,
) -> simd.Vector:
    """Centre, pre-emphasise and taper the frames into `pairs`, and return their raw energy."""
    length, zero = len(taper), simd.splat(0.0)
    mean = energy = zero
    if remove_dc:
        # Summed as differences, so that a constant leaves exactly nothing.
        start = simd.load(batch, 0)
        for n in range(length):
            mean = mean + (simd.load(batch, places[n]) - start)
        mean = start + mean / simd.splat(length)
    previous = simd.load(batch, 0) - mean
    for n in range(length):
        sample = simd.load(batch, places[n]) - mean
        energy = energy + sample * sample
        emphasised = sample - simd.splat(preemphasis) * previous
        simd.store(pairs, slots[n], emphasised * simd.load_splat(taper, n))
        previous = sample
    for n in range(length, len(slots)):
        simd.store(pairs, slots[n], zero)
    return energy * simd.splat(FULL_SCALE * FULL_SCALE)


@jit_inline
def _transform(pairs: Floats, butterflies: Ints, turns: Floats) -> None:
    """The Fourier transform, in place, of complex numbers given in bit-reversed order."""
    for n in range(len(butterflies)):
        upper, lower, turn = butterflies[n, 0], butterflies[n, 1], butterflies[n, 2]
        cos, sin = simd.load_splat(turns, turn), simd.load_splat(turns, turn + 1)
        real, imaginary = simd.load(pairs, lower), simd.load(pairs, lower + LANES)
        turned_real, turned_imaginary = real * cos - imaginary * sin, real * sin + imaginary * cos
        real, imaginary = simd.load(pairs, upper), simd.load(pairs, upper + LANES)
        simd.store(pairs, upper, real + turned_real)
        simd.store(pairs, upper + LANES, imaginary + turned_imaginary)
        simd.store(pairs, lower, real - turned_real)
        simd.store(pairs, lower + LANES, imaginary - turned_imaginary)


@jit_inline
def _real_spectrum(pairs: Floats, turns: Floats, power: bool, spectrum: Floats) -> None:
    """Untangle the spectra of the even and odd samples, and join them as power or magnitude."""
    bins = len(spectrum)
    for k in range(bins):
        here, mirror = 2 * LANES * k, 2 * LANES * (-k & (bins - 1))
        a, b = simd.load(pairs, here), simd.load(pairs, here + LANES)
        c, d = simd.load(pairs, mirror), simd.load(pairs, mirror + LANES)
        cos, sin = simd.load_splat(turns, 2 * k), simd.load_splat(turns, 2 * k + 1)
        odd_real, odd_imaginary = b + d, c - a
        real = a + c + odd_real * cos - odd_imaginary * sin
        imaginary = b - d + odd_real * sin + odd_imaginary * cos
        square = (real * real + imaginary * imaginary) * simd.splat(0.25)
        simd.store(spectrum, k * LANES, square if power else simd.sqrt(square))
