import itertools

import numpy as np
import pytest
import soundfile
from scipy.signal import lfilter

from senone.corpus.utterance import Utterance


@pytest.fixture
def voice():
    """Makes something like speech: syllables of buzz through moving resonances, in faint noise."""

    def make(seconds=2.0, rate=16000, seed=0):
        random = np.random.default_rng(seed)
        size, syllables = rate // 4, []
        for _ in range(int(seconds * 4) + 1):
            buzz = (np.arange(size) % (rate // random.integers(90, 220)) == 0) * 1.0
            buzz += 0.02 * random.standard_normal(size) - buzz.mean()
            for hz in random.uniform([300, 1000], [800, 2500]):
                buzz = lfilter([1], [1, -1.9 * np.cos(2 * np.pi * hz / rate), 0.95**2], buzz)
            syllables.append(buzz / buzz.std() * np.hanning(size) ** 2 * random.uniform(0.03, 0.1))
        samples = np.concatenate(syllables)[: int(seconds * rate)]
        return samples + 3e-4 * random.standard_normal(len(samples))

    return make


@pytest.fixture
def record(tmp_path):
    """Saves samples as an utterance."""
    numbers = itertools.count()

    def save(samples, rate=16000, speaker="a", **span):
        name = f"u{next(numbers)}"
        soundfile.write(tmp_path / f"{name}.wav", samples, rate, "FLOAT")
        return Utterance(name, speaker, tmp_path / f"{name}.wav", name, **span)

    return save
