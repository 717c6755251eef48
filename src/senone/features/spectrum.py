"""Samples to mel filter outputs in one kernel: window, Fourier transform, power and filters.

Each SIMD lane holds another frame. The transform is then the textbook's radix-4 one with vectors
in place of numbers, and a batch of frames stays in the cache from samples to filter outputs.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from senone.features.analysis import MelAnalysis, Taper
from senone.features.extractor import frame_samples
from senone.runtime import simd, tiles
from senone.runtime.arrays import Floats, Ints
from senone.runtime.jit import jit, jit_inline
from senone.runtime.simd import LANES, Vector
from senone.runtime.tiles import SIDE

Complex = tuple[Vector, Vector]

FULL_SCALE = 32768.0
"""Kaldi and HTK measure samples in the units of 16-bit audio."""


class FilterBank:
    """The tables for the filter outputs of one analysis at one sampling rate."""

    def __init__(self, analysis: MelAnalysis, rate: int, weights: Floats) -> None:
        self.window, self.hop = frame_samples(analysis, rate)
        self._shape, details, bins = weights.shape, analysis.details, weights.shape[1]
        # A real transform of 2 * bins samples is a complex one of pairs of samples.
        slots = (2 * _bit_reversed(bins)[:, None] + [0, 1]).ravel() * LANES
        # `_gather` leaves room beside each sample for its places in the next few frames.
        self._width = LANES + -(-self.window // (self.hop * SIDE)) * SIDE
        later, row = np.divmod(np.arange(self.window), self.hop)
        used = weights > 0
        turns = np.exp(-1j * np.pi * np.arange(2 * bins) / bins).astype(np.complex64)
        self._arguments: tuple[Any, ...] = (
            row * self._width + later,
            (FULL_SCALE * _taper(details.taper, self.window)).astype(np.float32),
            slots,
            np.array(list(_butterflies(0, bins, bins))) * [2 * LANES, 2 * LANES, 2],
            turns.view(np.float32),
            weights,
            np.column_stack([used.argmax(axis=1), bins - used[:, ::-1].argmax(axis=1)]),
            float(analysis.preemphasis),
            details.remove_dc,
            details.power,
        )

    def __call__(self, samples: Floats, frames: int) -> Floats:
        """(filters + 1, frames): each filter's output, and last the energy of the frame."""
        filters, bins = self._shape
        out = np.empty((filters + 1, -(-frames // LANES) * LANES), np.float32)
        batch = np.zeros((self.hop, self._width), np.float32)
        pairs, spectrum = simd.aligned_zeros(2 * bins, LANES), simd.aligned_zeros(bins, LANES)
        samples = np.ascontiguousarray(samples, np.float32)
        hops = samples[: len(samples) // self.hop * self.hop].reshape(-1, self.hop)
        _filter_outputs(samples, hops, out, batch, pairs, spectrum, *self._arguments)
        return out[:, :frames]


def _taper(name: Taper, length: int) -> Floats:
    if name == "hamming":
        return np.hamming(length)
    return np.hanning(length) ** {"hann": 1, "povey": 0.85, "rectangular": 0}[name]


def _bit_reversed(size: int) -> Ints:
    return np.arange(size).reshape([2] * (size.bit_length() - 1)).T.ravel()


def _butterflies(start: int, size: int, bins: int) -> Iterator[tuple[int, int, int]]:
    """Cooley and Tukey's steps as (first, stride, turn), depth first so as to stay in the cache."""
    if stride := size // 4:
        for quarter in range(start, start + size, stride):
            yield from _butterflies(quarter, stride, bins)
        yield from ((start + k, stride, k * 2 * bins // size) for k in range(stride))


@jit
def _filter_outputs(
    samples: Floats,
    hops: Floats,
    out: Floats,
    batch: Floats,
    pairs: Floats,
    spectrum: Floats,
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
) -> None:
    """Fill `out`, whose width is a multiple of LANES, by way of the three arrays after it.

    `hops` is a view of `samples` with a row for each whole hop. Sample n of the frames is at
    `places[n]` in `batch` and goes to `slots[n]` in `pairs`. `turns` has the cosine and sine of
    each root of unity, and `spans` the bins that each filter covers.
    """
    filters, frames = len(weights), out.shape[1]
    for first in range(0, frames, LANES):
        _gather(samples, hops, first, batch)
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
def _gather(samples: Floats, hops: Floats, first: int, batch: Floats) -> None:
    """Put each hop from frame `first` on in a column: frames that overlap share the copy."""
    hop, width = batch.shape
    if hop >= SIDE and first + width <= len(hops):
        for column in range(0, width, SIDE):
            for top in range(0, hop, SIDE):
                row = min(top, hop - SIDE)
                tiles.transpose(hops, (first + column) * hop + row, batch, row * width + column)
        return
    rest = samples[first * hop :]
    for row in range(hop):
        # Past the end the last batch keeps old samples, in lanes that no one reads.
        for column in range(min(width, (len(rest) - row + hop - 1) // hop)):
            batch[row, column] = rest[np.uint64(column * hop + row)]


@jit_inline
def _window(
    batch: Floats,
    places: Ints,
    taper: Floats,
    slots: Ints,
    preemphasis: float,
    remove_dc: bool,
    pairs: Floats,
) -> Vector:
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
def _turned(number: Complex, turns: Floats, turn: int) -> Complex:
    real, imaginary = number
    cos, sin = simd.load_splat(turns, turn), simd.load_splat(turns, turn + 1)
    return real * cos - imaginary * sin, real * sin + imaginary * cos


@jit_inline
def _load(pairs: Floats, place: int) -> Complex:
    return simd.load(pairs, place), simd.load(pairs, place + LANES)


@jit_inline
def _store(pairs: Floats, place: int, real: Vector, imaginary: Vector) -> None:
    simd.store(pairs, place, real)
    simd.store(pairs, place + LANES, imaginary)


@jit_inline
def _transform(pairs: Floats, butterflies: Ints, turns: Floats) -> None:
    """The Fourier transform, in place, of complex numbers given in bit-reversed order."""
    if butterflies[0, 1] > 2 * LANES:  # The size is twice a power of four: join twos first.
        for first in range(0, pairs.size, 4 * LANES):
            (ar, ai), (br, bi) = _load(pairs, first), _load(pairs, first + 2 * LANES)
            _store(pairs, first, ar + br, ai + bi)
            _store(pairs, first + 2 * LANES, ar - br, ai - bi)
    for n in range(len(butterflies)):
        first, stride, turn = butterflies[n, 0], butterflies[n, 1], butterflies[n, 2]
        ar, ai = _load(pairs, first)
        br, bi = _turned(_load(pairs, first + stride), turns, 2 * turn)
        cr, ci = _turned(_load(pairs, first + 2 * stride), turns, turn)
        dr, di = _turned(_load(pairs, first + 3 * stride), turns, 3 * turn)
        ar, ai, br, bi = ar + br, ai + bi, ar - br, ai - bi
        cr, ci, dr, di = cr + dr, ci + di, cr - dr, ci - di
        _store(pairs, first, ar + cr, ai + ci)
        _store(pairs, first + stride, br + di, bi - dr)
        _store(pairs, first + 2 * stride, ar - cr, ai - ci)
        _store(pairs, first + 3 * stride, br - di, bi + dr)


@jit_inline
def _real_spectrum(pairs: Floats, turns: Floats, power: bool, spectrum: Floats) -> None:
    """Untangle the spectra of the even and odd samples, and join them as power or magnitude."""
    bins = len(spectrum)
    for k in range(bins // 2 + 1):
        mirror = -k & (bins - 1)
        (ar, ai), (br, bi) = _load(pairs, 2 * LANES * k), _load(pairs, 2 * LANES * mirror)
        odd_real, odd_imaginary = _turned((ai + bi, br - ar), turns, 2 * k)
        # A bin that is its own mirror must keep the second value.
        _store_power(spectrum, mirror, ar + br - odd_real, ai - bi - odd_imaginary, power)
        _store_power(spectrum, k, ar + br + odd_real, ai - bi + odd_imaginary, power)


@jit_inline
def _store_power(spectrum: Floats, k: int, real: Vector, imaginary: Vector, power: bool) -> None:
    square = (real * real + imaginary * imaginary) * simd.splat(0.25)
    simd.store(spectrum, k * LANES, square if power else simd.sqrt(square))
