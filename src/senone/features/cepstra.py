"""Mel filter outputs to feature vectors: logarithms, cosine transform, or linear prediction."""

from functools import lru_cache

import numpy as np

from senone.features.analysis import Fbank, Mfcc, Plp
from senone.features.products import product
from senone.runtime.arrays import Floats


def feature_vectors(analysis: Mfcc | Fbank | Plp, outputs: Floats, centres: Floats) -> Floats:
    """(dimensions, frames) from (filters + 1, frames) of positive outputs, the energy last."""
    if isinstance(analysis, Fbank):
        vectors = np.log(outputs[:-1])
    elif isinstance(analysis, Mfcc):
        vectors = product(cosine_transform(analysis), np.log(outputs[:-1]))
    else:
        vectors = _lifter(analysis) * _predictive_cepstra(analysis, outputs[:-1], centres)
    is_htk = analysis.convention == "htk"
    if not isinstance(analysis, Fbank):
        if not analysis.has_c0:
            vectors = vectors[1:]
        elif is_htk:
            vectors = np.roll(vectors, -1, axis=0)
    if analysis.energy:
        energy = np.log(outputs[-1])
        vectors = np.vstack([vectors, energy] if is_htk else [energy, vectors])
    return vectors


def _lifter(analysis: Mfcc | Plp) -> Floats:
    """(cepstra, 1): the weight of each cepstral coefficient."""
    length = analysis.lifter
    return 1 + length / 2 * np.sin(np.pi * np.arange(analysis.cepstra)[:, None] / max(length, 1))


@lru_cache(maxsize=32)
def cosine_transform(analysis: Mfcc) -> Floats:
    """(cepstra, filters), liftered."""
    filters = analysis.details.filters
    angles = np.outer(np.arange(analysis.cepstra), np.arange(filters) + 0.5) * np.pi / filters
    matrix = np.sqrt(2 / filters) * np.cos(angles) * _lifter(analysis)
    if analysis.convention == "kaldi":
        matrix[0] /= np.sqrt(2)
    return matrix.astype(np.float32)


def _predictive_cepstra(analysis: Plp, outputs: Floats, centres: Floats) -> Floats:
    """(cepstra, frames) of an all-pole model of the loudness spectrum. C0 is its log gain."""
    square = centres[:, None] ** 2
    equal_loudness = (square / (square + 1.6e5)) ** 2 * (square + 1.44e6) / (square + 9.61e6)
    loudness = (outputs * equal_loudness.astype(np.float32)) ** analysis.compression
    # The first and last filters stand in for 0 Hz and for half the rate.
    spectra = np.eye(len(centres))[[0, *range(len(centres)), -1]]
    autocorrelation = np.fft.irfft(spectra, axis=0)[: analysis.order + 1] @ loudness
    polynomial, error = _levinson_durbin(autocorrelation)
    polynomial = np.pad(polynomial, ((0, analysis.cepstra), (0, 0)))
    cepstra = np.empty((analysis.cepstra, len(error)))
    cepstra[0] = np.log(error)
    for n in range(1, analysis.cepstra):
        earlier = (np.arange(1, n) / n) @ (cepstra[1:n] * polynomial[n - 1 : 0 : -1])
        cepstra[n] = -polynomial[n] - earlier
    return cepstra


def _levinson_durbin(autocorrelation: Floats) -> tuple[Floats, Floats]:
    """The inverse filter 1, a1, a2, ... of each column, and its prediction error."""
    polynomial = np.zeros_like(autocorrelation)
    polynomial[0], error = 1, autocorrelation[0]
    for n in range(1, len(polynomial)):
        reflection = -np.einsum("kt,kt->t", polynomial[:n], autocorrelation[n:0:-1]) / error
        polynomial[1 : n + 1] += reflection * polynomial[n - 1 :: -1]
        error = error * np.maximum(1 - reflection**2, 1e-5)
    return polynomial, error
