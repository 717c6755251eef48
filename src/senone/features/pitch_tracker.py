"""Kaldi's pitch tracker (Ghahremani et al., 2014): a pitch for every frame, voiced or not.

The audio is low-passed and sampled at 4 kHz. Each frame gets its normalised cross-correlation
(NCCF) at whole lags, which is interpolated to lags in a geometric series. Those are the states of
a Viterbi search, in which a change of log pitch costs its square. A ballast in the NCCF's
denominator weakens the say of soft frames, so that the track glides through pauses.
"""

import math
from typing import NamedTuple

import numpy as np

from senone.runtime import simd
from senone.runtime.arrays import Floats, Ints
from senone.runtime.jit import jit, jit_inline
from senone.runtime.simd import LANES, Vector

_LOW_RATE = 4000  # Hz
_CUTOFF = 1000  # Hz
_INTERPOLATION = 5  # whole lags on each side of a state's
_GROUP = 8  # states that the search takes together as predecessors
_NOTHING = 1e-20  # a product of two energies, each 100 dB under the mean


class Search(NamedTuple):
    """The settings of the search, as `Pitch` describes them."""

    min_f0: float
    max_f0: float
    soft_min_f0: float
    resolution: float
    penalty: float
    ballast: float


class Track(NamedTuple):
    """(frames,) each: the pitch in Hz, and the NCCF without ballast at its lag."""

    f0: Floats
    nccf: Floats


class PitchTracker:
    """The tables of the tracker at one sampling rate. `window` and `hop` are in samples."""

    def __init__(self, search: Search, rate: int, window: int, hop: int, *, centred: bool) -> None:
        self._hop, self._ballast = hop, search.ballast
        # The low rate bends a little, so that a hop is a whole number of samples at both.
        self._low_hop = round(_LOW_RATE * hop / rate)
        self._ratio = ratio = hop / self._low_hop
        self._low_window, low_rate = round(window / ratio), rate / ratio
        shortest, longest = low_rate / search.max_f0, low_rate / search.min_f0
        self._first_lag = math.ceil(shortest - _INTERPOLATION / 2)
        whole_lags = np.arange(self._first_lag, math.floor(longest + _INTERPOLATION / 2) + 1)

        # A centred frame has its lags in the centre too, and not behind it.
        origin = window // 2 - (self._low_window + whole_lags[-1]) // 2 * ratio if centred else 0
        zero_crossing = rate / (2 * _CUTOFF)
        self._lead = math.ceil(zero_crossing - origin)
        times = self._lead + origin + np.arange(self._low_hop) * ratio
        distances = np.arange(math.ceil(times[-1] + zero_crossing))[:, None] - times
        lowpass = _windowed_sinc(distances / zero_crossing, 1)
        self._lowpass = _in_lanes(lowpass / lowpass.sum(axis=0))

        step = math.log1p(search.resolution)
        lags = shortest * np.exp(step * np.arange(int(math.log(longest / shortest) / step) + 1))
        self._f0 = (low_rate / lags).astype(np.float32)
        self._interpolation = _windowed_sinc(whole_lags - lags[:, None], _INTERPOLATION)
        self._weights = _in_lanes(self._interpolation.T * (1 - search.soft_min_f0 / self._f0))
        used = abs(self._weights).reshape(len(whole_lags), -1, LANES).max(axis=2) > 0
        self._spans = np.column_stack([used.argmax(axis=0), len(used) - used[::-1].argmax(axis=0)])
        width = self._weights.shape[1]
        self._jumps = (-search.penalty * (step * np.arange(-width, width + 1)) ** 2).astype("f4")
        self._edge_jumps = _in_lanes(
            self._jumps[width + np.arange(0, width + 1, LANES) - np.arange(width)[:, None]]
        )

    def __call__(self, samples: Floats, start: int, count: int, level_reach: int | None) -> Track:
        """The track of `count` frames from the sample `start` on.

        The ballast follows the power within `level_reach` frames, or else that of all samples.
        """
        correlations = _aligned_empty(2 * count + -count % 4, len(self._weights))
        plain, ballasted = correlations[:count], correlations[count:]
        ballasted[count:] = 0
        window = np.zeros(self._low_window + self._first_lag + plain.shape[1], np.float32)
        low = self._downsampled(samples, start, count + len(window) // self._low_hop + 1)
        if level_reach is None:
            powers = np.full(count, low.var() * low.size * self._ratio / len(samples))
        else:
            powers = moving_mean(low[:count].var(axis=1), np.ones(count), level_reach, level_reach)
        products = (powers * self._low_window) ** 2
        sizes = self._low_hop, self._low_window, self._first_lag
        _correlate(low.ravel(), *sizes, products, self._ballast, window, plain, ballasted)

        width, states = self._weights.shape[1], np.empty(count, np.int64)
        scores = _aligned_empty(len(ballasted) + 1, width)
        scores[0] = 0
        _interpolate(ballasted, self._weights, self._spans, scores[1:])
        bounds = np.empty((count, width // LANES + 1), np.int16)
        peaks = simd.aligned_zeros(-(-len(self._f0) // _GROUP), bounds.shape[1])
        _forward(self._jumps, self._edge_jumps, len(self._f0), peaks, scores, bounds)
        last = int(scores[count, : len(self._f0)].argmax())
        _trace_back(scores, bounds, self._jumps, last, states)
        nccf = np.einsum("ij,ij->i", plain[:, : len(self._weights)], self._interpolation[states])
        return Track(self._f0[states], nccf)

    def _downsampled(self, samples: Floats, start: int, hops: int) -> Floats:
        """(hops or a few more, low hop), less the mean, and with zeros beyond the audio."""
        low = _aligned_empty(-(-hops // 4) * 4, self._low_hop)
        padded = np.zeros(len(low) * self._hop + len(self._lowpass), np.float32)
        before = max(0, self._lead - start)
        inside = samples[max(0, start - self._lead) :][: len(padded) - before]
        np.subtract(
            inside, np.einsum("i->", inside) / len(inside), out=padded[before:][: len(inside)]
        )
        _filter_hops(padded, self._hop, self._lowpass, low)
        return np.ascontiguousarray(low[:, : self._low_hop])


def moving_mean(values: Floats, weights: Floats, left: int, right: int) -> Floats:
    """The weighted mean of each value with those that exist of `left` before and `right` after."""
    sums = np.zeros((2, left + 1 + len(values) + right))
    sums[:, left + 1 : left + 1 + len(values)] = values * weights, weights
    sums = sums.cumsum(axis=1)
    total, weight = sums[:, left + 1 + right :] - sums[:, : len(values)]
    return total / weight


def _windowed_sinc(distances: Floats, zeros: int) -> Floats:
    taper = (1 + np.cos(np.pi * np.clip(distances / zeros, -1, 1))) / 2
    return (np.sinc(distances) * taper).astype(np.float32)


def _aligned_empty(rows: int, columns: int) -> Floats:
    """As `simd.aligned_zeros`, for arrays so large that clearing them would show in the time."""
    size = rows * (columns := -(-columns // LANES) * LANES)
    memory = np.empty(size + 16, np.float32)
    return memory[-memory.ctypes.data % 64 // 4 :][:size].reshape(rows, columns)


def _in_lanes(matrix: Floats) -> Floats:
    padded = simd.aligned_zeros(*matrix.shape)
    padded[:, : matrix.shape[1]] = matrix
    return padded


@jit
def _filter_hops(samples: Floats, hop: int, lowpass: Floats, low: Floats) -> None:
    for row in range(0, len(low), 4):
        for column in range(0, low.shape[1], LANES):
            sums = simd.four_products(samples, row * hop, hop, 1, lowpass, column, len(lowpass))
            simd.store_four(low, row, column, sums)


@jit
def _correlate(
    low: Floats,
    hop: int,
    size: int,
    first_lag: int,
    products: Floats,
    ballast: float,
    window: Floats,
    plain: Floats,
    ballasted: Floats,
) -> None:
    """Fill the (frames, lags) NCCFs. `products` is the squared energy of an average frame."""
    for frame in range(len(plain)):
        samples, mean, energy = low[frame * hop :], np.float32(0), np.float32(0)
        for n in range(size):
            mean += samples[n]
        mean /= np.float32(size)
        for n in range(len(window)):
            window[n] = samples[n] - mean
        for n in range(size):
            energy += window[n] * window[n]
        least = simd.splat(products[frame] * _NOTHING + 1e-30)
        for column in range(0, plain.shape[1], LANES):
            # Two sums of each kind, as one would wait for its last addition.
            inner = inner_2 = lagged = lagged_2 = simd.splat(0.0)
            for n in range(size):
                later = simd.load(window, first_lag + column + n)
                inner, inner_2 = inner_2, inner + simd.load_splat(window, n) * later
                lagged, lagged_2 = lagged_2, lagged + later * later
            inner, product = inner + inner_2, (lagged + lagged_2) * simd.splat(energy) + least
            place = frame * plain.shape[1] + column
            simd.store(plain, place, inner / simd.sqrt(product))
            product = product + simd.splat(products[frame] * ballast)
            simd.store(ballasted, place, inner / simd.sqrt(product))


@jit
def _interpolate(nccf: Floats, weights: Floats, spans: Ints, gains: Floats) -> None:
    """`nccf @ weights`, of whose rows each vector of columns needs only those of its span."""
    lags, width = nccf.shape[1], weights.shape[1]
    for frame in range(0, len(nccf), 4):
        for block in range(len(spans)):
            first, count, column = spans[block, 0], spans[block, 1] - spans[block, 0], block * LANES
            at, lanes_at = frame * lags + first, first * width + column
            sums = simd.four_products(nccf, at, lags, 1, weights, lanes_at, count)
            simd.store_four(gains, frame, column, sums)


@jit_inline
def _best_of_group(scores: Floats, first: int, jumps: Floats, at: int, step: int) -> Vector:
    """For a state in each lane, the best score that a group of predecessors leads to."""
    best = simd.load_splat(scores, first) + simd.load(jumps, at)
    for n in range(1, _GROUP):
        score = simd.load_splat(scores, first + n) + simd.load(jumps, at + n * step)
        best = simd.maximum(best, score)
    return best


@jit
def _forward(
    jumps: Floats,
    edge_jumps: Floats,
    states: int,
    peaks: Floats,
    scores: Floats,
    bounds: Ints,
) -> None:
    """Viterbi, exactly: row t + 1 of `scores` goes from frame t's gains to its paths' scores.

    The cost of a jump is convex, so best predecessors never cross. The first state of each vector
    tries them all, and `bounds` gets the group of its best one. The others then try only those
    between two bounds: each predecessor is tried about twice, and not once for every vector.
    """
    width, groups, edges = scores.shape[1], len(peaks), peaks.shape[1]
    for frame in range(len(bounds)):
        before = frame * width
        for state in range(states, groups * _GROUP):
            scores[frame, state] = -np.inf
        for edge in range(0, edges, LANES):
            best = simd.splat(-np.inf)
            for group in range(groups):
                first, at = before + group * _GROUP, group * _GROUP * edges + edge
                best = simd.maximum(best, _best_of_group(scores, first, edge_jumps, at, edges))
                simd.store(peaks, group * edges + edge, best)
        group, highest = 0, np.float32(-np.inf)
        for edge in range(bounds.shape[1]):
            while peaks[group, edge] < peaks[groups - 1, edge]:
                group += 1
            bounds[frame, edge], highest = group, max(highest, peaks[group, edge])
        for block in range(width // LANES):
            column, best = block * LANES, simd.splat(-np.inf)
            for group in range(bounds[frame, block], bounds[frame, block + 1] + 1):
                first, at = before + group * _GROUP, width + column - group * _GROUP
                best = simd.maximum(best, _best_of_group(scores, first, jumps, at, -1))
            gain = simd.load(scores, before + width + column)
            simd.store(scores, before + width + column, best - simd.splat(highest) + gain)


@jit
def _trace_back(scores: Floats, bounds: Ints, jumps: Floats, state: int, states: Ints) -> None:
    """Fill `states` with the best path to `state`. Only its own back-pointers are worked out."""
    for frame in range(len(states) - 1, -1, -1):
        states[frame] = state
        block, at, best = state // LANES, scores.shape[1] - state, np.float32(-np.inf)
        for source in range(bounds[frame, block] * _GROUP, (bounds[frame, block + 1] + 1) * _GROUP):
            score = scores[frame, source] + jumps[at + source]
            if score > best:
                state, best = source, score
