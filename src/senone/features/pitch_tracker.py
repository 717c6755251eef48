"""Kaldi's pitch tracker (Ghahremani et al., 2014): a pitch for every frame, voiced or not.

The audio is low-passed and sampled at 4 kHz. Each frame gets its normalised cross-correlation
(NCCF) at whole lags, which is interpolated to lags in a geometric series. Those are the states of
a Viterbi search, in which a change of log pitch costs its square. A ballast in the NCCF's
denominator weakens the say of soft frames, so that the track glides through pauses.
"""

import math
from typing import NamedTuple

import numpy as np

from senone.features.extractor import Batch
from senone.runtime import simd
from senone.runtime.arrays import Floats, Ints, offsets_of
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
    """Each frame's pitch in Hz and its NCCF without ballast, and where each utterance starts."""

    f0: Floats
    nccf: Floats
    offsets: Ints


class _Banded(NamedTuple):
    """A matrix that is mostly zeros, and the first and stop of the rows that each vector needs."""

    matrix: Floats
    spans: Ints


class _States(NamedTuple):
    """The tables of the search."""

    jump: float
    """The cost of a jump to the next state."""
    numbers: Floats
    edges: Floats
    """The first state of each vector, and the last state of all."""
    bends: Floats
    """Scores are kept less the cost of a jump from the first state of their group."""
    interpolation: Floats
    """(states, whole lags)"""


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
        self._lowpass = _banded(lowpass / lowpass.sum(axis=0))

        step = math.log1p(search.resolution)
        lags = shortest * np.exp(step * np.arange(int(math.log(longest / shortest) / step) + 1))
        self._f0 = (low_rate / lags).astype(np.float32)
        interpolation = _windowed_sinc(whole_lags - lags[:, None], _INTERPOLATION)
        self._gains = _banded(interpolation.T * (1 - search.soft_min_f0 / self._f0))
        numbers, jump = np.arange(self._gains.matrix.shape[1]), search.penalty * step**2
        bends = np.where(numbers < len(lags), -jump * (numbers % _GROUP) ** 2, -np.inf)
        edges = np.append(numbers[::LANES], len(lags) - 1)
        rows = (_in_lanes(row[None])[0] for row in (numbers, edges, bends))
        self._states = _States(jump, next(rows), next(rows), next(rows), interpolation)

    def __call__(self, batch: Batch, starts: Ints, level_reach: int | None) -> Track:
        """The track of each utterance, whose frames start `starts` samples after it begins.

        The ballast follows the power within `level_reach` frames, or else that of all its samples.
        """
        offsets, lowpass, (lags, width) = (
            offsets_of(batch.counts),
            self._lowpass,
            self._gains[0].shape,
        )
        frames, longest = offsets[-1], batch.counts.max() + 4
        plain, ballasted = _aligned_empty(longest, lags), _aligned_empty(4, lags)
        window = np.zeros(self._low_window + self._first_lag + plain.shape[1], np.float32)
        # Both kernels take four hops at a time, and a frame's lags reach beyond it.
        hops = (batch.counts + len(window) // self._low_hop + 8) // 4 * 4
        places, energies = offsets_of(hops * self._low_hop), np.zeros(len(hops))
        low, variances = np.empty(places[-1] + LANES, np.float32), np.empty(frames, np.float32)
        spans = np.column_stack([batch.begins, batch.ends, batch.begins + starts - self._lead])
        samples = np.ascontiguousarray(batch.samples, np.float32)
        centred = np.empty((3 * self._hop + len(lowpass.matrix)), np.float32)
        _downsample(samples, spans, self._hop, self._low_hop, lowpass, centred, low, places)
        _measure(low, places, offsets, self._low_hop, variances, energies)
        if level_reach is None:
            powers = (energies * self._ratio / (batch.ends - batch.begins)).repeat(batch.counts)
        else:
            powers = moving_means(variances, np.ones_like(variances), offsets, *[level_reach] * 2)
        sizes = self._low_hop, self._low_window, self._first_lag
        peaks = _aligned_empty(-(-len(self._f0) // _GROUP), len(self._states.edges))
        scores, bounds = (
            _aligned_empty(longest, width),
            np.empty((longest, width // LANES + 1), "i2"),
        )
        path, nccf = np.empty(frames, np.int64), np.empty(frames, np.float32)
        products = (powers * self._low_window) ** 2
        correlating = low, places, offsets, sizes, products, self._ballast, window, plain, ballasted
        _search(*correlating, self._gains, self._states, peaks, scores, bounds, path, nccf)
        return Track(self._f0[path], nccf, offsets)


def moving_means(values: Floats, weights: Floats, offsets: Ints, left: int, right: int) -> Floats:
    """The weighted mean of each value with `left` before and `right` after, in its utterance."""
    means = np.empty(len(values))
    _slide(values, weights, offsets, left, right, means)
    return means


def _windowed_sinc(distances: Floats, zeros: int) -> Floats:
    taper = (1 + np.cos(np.pi * np.clip(distances / zeros, -1, 1))) / 2
    return (np.sinc(distances) * taper).astype(np.float32)


def _aligned_empty(rows: int, columns: int) -> Floats:
    """As `simd.aligned_zeros`, for arrays so large that clearing them would show in the time."""
    size = rows * (columns := -(-columns // LANES) * LANES)
    memory = np.empty(size + 16, np.float32)
    return memory[-memory.ctypes.data % 64 // 4 :][:size].reshape(rows, columns)


def _in_lanes(matrix: Floats | Ints) -> Floats:
    padded = simd.aligned_zeros(*matrix.shape)
    padded[:, : matrix.shape[1]] = matrix
    return padded


def _banded(matrix: Floats) -> _Banded:
    matrix = _in_lanes(matrix)
    used = abs(matrix).reshape(len(matrix), -1, LANES).max(axis=2) > 0
    return _Banded(matrix, np.column_stack([used.argmax(0), len(used) - used[::-1].argmax(0)]))


@jit
def _slide(
    values: Floats, weights: Floats, offsets: Ints, left: int, right: int, means: Floats
) -> None:
    for utterance in range(len(offsets) - 1):
        start, stop, total, weight = offsets[utterance], offsets[utterance + 1], 0.0, 0.0
        for at in range(start - right, stop):
            new, old = at + right, at - left - 1
            if new < stop:
                total, weight = total + values[new] * weights[new], weight + weights[new]
            if old >= start:
                total, weight = total - values[old] * weights[old], weight - weights[old]
            if at >= start:
                means[at] = total / weight


@jit_inline
def _four_rows(left: Floats, step: int, right: _Banded, out: Floats, at: int, width: int) -> None:
    """Multiply rows that are `step` apart by `right`, into rows of `width` from `at` on.

    The last vector of a row may reach into the next, so it is written first.
    """
    for block in range(len(right.spans) - 1, -1, -1):
        first, stop, column = right.spans[block, 0], right.spans[block, 1], block * LANES
        lanes_at = first * right.matrix.shape[1] + column
        sums = simd.four_products(left, first, step, 1, right.matrix, lanes_at, stop - first)
        for row in range(4):
            simd.store(out, at + row * width + column, sums[row])


@jit
def _downsample(
    samples: Floats,
    spans: Ints,
    hop: int,
    low_hop: int,
    lowpass: _Banded,
    centred: Floats,
    low: Floats,
    places: Ints,
) -> None:
    """Fill `low` from each of `places` on: less the utterance's mean, and with zeros beyond it.

    A row of `spans` has its begin and end in `samples`, and where the filter starts.
    """
    for utterance in range(len(spans)):
        audio, total = samples[spans[utterance, 0] : spans[utterance, 1]], 0.0
        for n in range(len(audio)):
            total += audio[n]
        first, mean = spans[utterance, 2] - spans[utterance, 0], np.float32(total / len(audio))
        for place in range(places[utterance], places[utterance + 1], 4 * low_hop):
            if first < 0 or first + len(centred) > len(audio):
                centred[:] = 0
            source, target = audio[max(first, 0) :], centred[max(-first, 0) :]
            for n in range(min(len(source), len(target))):
                target[n] = source[n] - mean
            _four_rows(centred, hop, lowpass, low, place, low_hop)
            first += 4 * hop


@jit
def _measure(
    low: Floats, places: Ints, offsets: Ints, hop: int, variances: Floats, energies: Floats
) -> None:
    """The variance of the first hop of each frame, and the energy of each utterance."""
    for utterance in range(len(energies)):
        frame = offsets[utterance]
        for place in range(places[utterance], places[utterance + 1], hop):
            samples, total, squares = low[place:], 0.0, 0.0
            for n in range(hop):
                total, squares = total + samples[n], squares + np.float64(samples[n]) ** 2
            energies[utterance] += squares
            if frame < offsets[utterance + 1]:
                variances[frame], frame = (squares - total * total / hop) / hop, frame + 1


@jit
def _search(
    low: Floats,
    places: Ints,
    offsets: Ints,
    sizes: tuple[int, int, int],
    products: Floats,
    ballast: float,
    window: Floats,
    plain: Floats,
    ballasted: Floats,
    gains: _Banded,
    states: _States,
    peaks: Floats,
    scores: Floats,
    bounds: Ints,
    path: Ints,
    nccf: Floats,
) -> None:
    """Fill `path` and `nccf`. `products` is the squared energy of an average frame."""
    (hop, size, first_lag), width = sizes, scores.shape[1]
    for utterance in range(len(offsets) - 1):
        start, count = offsets[utterance], offsets[utterance + 1] - offsets[utterance]
        for column in range(0, width, LANES):
            simd.store(scores, column, simd.load(states.bends, column))
        for first in range(0, count, 4):
            for frame in range(first, first + 4):
                samples = low[places[utterance] + frame * hop :]
                product, rows = products[start + min(frame, count - 1)], (frame, frame - first)
                _correlate(
                    samples, size, first_lag, product, ballast, window, plain, ballasted, rows
                )
            _four_rows(ballasted, plain.shape[1], gains, scores, (first + 1) * width, width)
            for frame in range(first, min(first + 4, count)):
                _advance(states, peaks, scores, bounds, frame)
        _trace_back(states, scores, bounds, plain, path[start : start + count], nccf[start:])


@jit_inline
def _correlate(
    samples: Floats,
    size: int,
    first_lag: int,
    usual: float,
    ballast: float,
    window: Floats,
    plain: Floats,
    ballasted: Floats,
    rows: tuple[int, int],
) -> None:
    """Fill a row of each kind of NCCF, for the frame that `samples` begin with."""
    mean = energy = np.float32(0)
    for n in range(size):
        mean += samples[n]
    mean /= np.float32(size)
    for n in range(len(window)):
        window[n] = samples[n] - mean
    for n in range(size):
        energy += window[n] * window[n]
    least, width = simd.splat(usual * _NOTHING + 1e-30), plain.shape[1]
    for column in range(0, width, LANES):
        # Two sums of each kind, as one would wait for its last addition.
        inner = inner_2 = lagged = lagged_2 = simd.splat(0.0)
        for n in range(size):
            later = simd.load(window, first_lag + column + n)
            inner, inner_2 = inner_2, inner + simd.load_splat(window, n) * later
            lagged, lagged_2 = lagged_2, lagged + later * later
        inner, product = inner + inner_2, (lagged + lagged_2) * simd.splat(energy) + least
        simd.store(plain, rows[0] * width + column, inner / simd.sqrt(product))
        product = product + simd.splat(usual * ballast)
        simd.store(ballasted, rows[1] * width + column, inner / simd.sqrt(product))


@jit_inline
def _best_of_group(scores: Floats, first: int, distance: Vector, jump: Vector) -> Vector:
    """The best score that a group of predecessors leads to, at each `distance` from its first.

    Of the cost jump · (distance - n)², the part in n² is in the scores already.
    """
    slope = jump * distance
    best = simd.load_splat(scores, first)
    for n in range(1, _GROUP):
        best = simd.maximum(best, simd.load_splat(scores, first + n) + simd.splat(2 * n) * slope)
    return best - slope * distance


@jit_inline
def _advance(states: _States, peaks: Floats, scores: Floats, bounds: Ints, frame: int) -> None:
    """Viterbi, exactly: the next row of `scores` goes from the frame's gains to its paths' scores.

    The cost of a jump is convex, so best predecessors never cross. The first state of each vector
    tries them all, and `bounds` gets the group of its best one. The others then try only those
    between two bounds: each predecessor is tried about twice, and not once for every vector.
    """
    width, (groups, edges), jump = scores.shape[1], peaks.shape, simd.splat(states.jump)
    before, step = frame * width, simd.splat(_GROUP)
    for edge in range(0, edges, LANES):
        best, distance = simd.splat(-np.inf), simd.load(states.edges, edge)
        for group in range(groups):
            best = simd.maximum(
                best, _best_of_group(scores, before + group * _GROUP, distance, jump)
            )
            simd.store(peaks, group * edges + edge, best)
            distance = distance - step
    group, highest = 0, np.float32(-np.inf)
    for edge in range(bounds.shape[1]):
        while peaks[group, edge] < peaks[groups - 1, edge]:
            group += 1
        bounds[frame, edge], highest = group, max(highest, peaks[group, edge])
    for block in range(width // LANES):
        column, best, lowest = block * LANES, simd.splat(-np.inf), bounds[frame, block]
        distance = simd.load(states.numbers, column) - simd.splat(lowest * _GROUP)
        for group in range(lowest, bounds[frame, block + 1] + 1):
            best = simd.maximum(
                best, _best_of_group(scores, before + group * _GROUP, distance, jump)
            )
            distance = distance - step
        gain = simd.load(scores, before + width + column) + simd.load(states.bends, column)
        simd.store(scores, before + width + column, best - simd.splat(highest) + gain)


@jit_inline
def _trace_back(
    states: _States, scores: Floats, bounds: Ints, plain: Floats, path: Ints, nccf: Floats
) -> None:
    """Fill in the best path and its NCCF. Only its own back-pointers are worked out."""
    count, lags = states.interpolation.shape
    first, stop, state, jump = 0, count, 0, np.float32(0)  # The path may end anywhere.
    for frame in range(len(path) - 1, -1, -1):
        best, later = np.float32(-np.inf), np.float32(state)
        for source in range(first, stop):
            distance = later - states.numbers[source]
            score = scores[frame + 1, source] - states.bends[source] - jump * distance * distance
            if score > best:
                state, best = source, score
        total = np.float32(0)
        for lag in range(lags):
            total += plain[frame, lag] * states.interpolation[state, lag]
        path[frame], nccf[frame], block = state, total, state // LANES
        first, stop = bounds[frame, block] * _GROUP, (bounds[frame, block + 1] + 1) * _GROUP
        stop, jump = min(stop, count), np.float32(states.jump)
