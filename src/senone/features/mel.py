"""Triangular filters spaced evenly on the mel scale, with frequency warping."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from senone.features.analysis import MelAnalysis
from senone.features.extractor import frame_samples
from senone.runtime.arrays import Floats
from senone.runtime.errors import SenoneError


class MelFilters(NamedTuple):
    """A bank of filters over the bins of a Fourier transform, from 0 Hz to under half the rate."""

    weights: Floats
    """(filters, bins)"""
    centres: Floats
    """(filters,), in Hz."""


def mel_filters(analysis: MelAnalysis, rate: int) -> MelFilters:
    """The filters of `analysis` at a sampling rate. A SenoneError says why they do not fit it."""
    details, nyquist = analysis.details, rate / 2
    low, high = details.low, nyquist if analysis.high is None else analysis.high
    if not low < high <= nyquist:
        raise SenoneError(
            f"filters from {low:g} to {high:g} Hz do not fit audio at {rate} Hz; "
            f"set low under high, and high to at most {nyquist:g}"
        )
    corners = _to_mel(
        _warp(analysis, _to_hz(np.linspace(_to_mel(low), _to_mel(high), details.filters + 2)))
    )
    size = 1 << (frame_samples(analysis, rate)[0] - 1).bit_length()
    bins, spacing = np.arange(size // 2), rate / size
    mels = _to_mel(bins * spacing)
    left, centre, right = corners[:-2, None], corners[1:-1, None], corners[2:, None]
    weights = np.minimum((mels - left) / (centre - left), (right - mels) / (right - centre)).clip(0)
    if analysis.convention == "htk":
        # HTK leaves out the bin nearest to each end of the range.
        weights *= (bins > int(low / spacing + 0.5)) & (bins < int(high / spacing + 0.5))
    if not weights.any(axis=1).all():
        raise SenoneError(
            f"{details.filters} filters are too narrow for a window of {analysis.window:g} s at "
            f"{rate} Hz; use fewer filters or a longer window"
        )
    return MelFilters(weights.astype(np.float32), _to_hz(corners[1:-1]))


def _to_mel(hz: ArrayLike) -> Floats:
    return 1127 * np.log1p(np.divide(hz, 700))


def _to_hz(mels: Floats) -> Floats:
    return 700 * np.expm1(mels / 1127)


def _warp(analysis: MelAnalysis, hz: Floats) -> Floats:
    """Rising frequencies divided by the warp factor, but for two ramps that keep the ends."""
    warp, low, high = analysis.warp, hz[0], hz[-1]
    if warp == 1:
        return hz
    cutoffs = np.array([analysis.warp_low, analysis.warp_high or high - 500])
    if analysis.convention == "htk":
        bends = cutoffs * 2 / (1 + 1 / warp)
    else:
        bends = cutoffs * [max(1, warp), min(1, warp)]
    before, after = [low, *bends, high], [low, *(bends / warp), high]
    if (np.diff([before, after]) <= 0).any():
        raise SenoneError(
            f"a warp of {warp:g} does not fit filters from {low:.0f} to {high:.0f} Hz; "
            "move warp_low and warp_high further inside that range"
        )
    return np.interp(hz, before, after)
