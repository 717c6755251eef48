"""Speech with its word times, music and noise, all at 16 kHz, to train and measure the VAD."""

from typing import NamedTuple

import numpy as np
import soundfile
import soxr
from scipy import signal
from spoiling import RATE, noise

import senone
from senone.corpus import Corpus, read_audio
from senone.demo.speech import TRAIN_VOICES, sentences, speak


class Clip(NamedTuple):
    samples: np.ndarray
    words: np.ndarray
    """(words, 2): starts and ends in seconds."""
    speaker: str

    def labels(self, times):
        """Whether each of the times is inside a word."""
        return np.searchsorted(self.words.ravel(), times, "right") % 2 == 1


def aligned(utterances, model=None):
    """Clips with the times of a forced alignment, by a grapheme model of their own by default."""
    corpus = Corpus(tuple(utterances))
    results = (model or senone.train(corpus, recipe="fast")).align_corpus(corpus)
    by_id = {utterance.id: utterance for utterance in corpus.utterances}
    return [
        Clip(read_audio(by_id[each.id], RATE), _times(each.words), each.speaker)
        for each in results
        if each.words and not each.doubts
    ]


def synthetic_speech(count):
    voices = list(TRAIN_VOICES.items()) * count
    for (name, voice), text in zip(voices[:count], sentences(seed=7), strict=False):
        speech = speak(text, voice, noise=0)
        yield Clip(speech.samples, _times(speech.words), name)


def vowels(random):
    """A row of vowels from a formant synthesiser, or one that is held, as phoneticians record."""
    count = 1 if random.random() < 0.3 else random.integers(2, 24)
    seconds = random.uniform(0.3, 1.5) if count == 1 else random.uniform(0.15, 0.45)
    unevenness, rows, words = random.choice([0, 0.3]), [np.zeros(RATE // 4)], []
    for length in (RATE * seconds * random.lognormal(0, unevenness, count)).astype(int):
        pitch = random.uniform(85, 260) * np.linspace(
            1, random.lognormal(0, unevenness / 2), length
        )
        wave = np.diff(np.floor(np.cumsum(pitch / RATE)), prepend=0)
        wave += 0.02 * random.standard_normal(length) - wave.mean()
        for hz in random.uniform([270, 900, 2500], [850, 2500, 3300])[: random.integers(2, 4)]:
            radius = random.uniform(0.94, 0.98)
            wave = signal.lfilter(
                [1], [1, -2 * radius * np.cos(2 * np.pi * hz / RATE), radius**2], wave
            )
        envelope = np.hanning(length) ** (
            random.uniform(0.1, 0.5) if count == 1 else 2 - 4 * unevenness
        )
        words.append((sum(map(len, rows)) + length * np.array([0.03, 0.97])) / RATE)
        rows.append(wave / wave.std() * envelope * random.uniform(0.03, 0.1))
    samples = np.concatenate([*rows, rows[0]]).astype(np.float32)
    return Clip(samples, np.array(words), "vowels")


def _times(words):
    return np.array([(word.start, word.end) for word in words])


def recordings(root, patterns, most_seconds=150):
    """The start of each sound file under `root` that matches one of the patterns."""
    for path in sorted(path for pattern in patterns for path in root.glob(pattern)):
        with soundfile.SoundFile(path) as file:
            samples = file.read(most_seconds * file.samplerate, "float32", always_2d=True)
            yield soxr.resample(samples[:, 0], file.samplerate, RATE, "LQ")


def jingle(random, seconds=8):
    """A tune of plain or harmonic notes or chords, held, plucked or swelling."""
    beat, out, start = random.uniform(0.08, 0.6), np.zeros((seconds + 3) * RATE, np.float32), 0
    harmonics = np.arange(1, random.choice([2, 2, 4, 7, 14]))
    timbre = random.uniform(0.3, 1, len(harmonics)) / harmonics ** random.uniform(0, 2)
    cycle = timbre @ np.sin(2 * np.pi * np.outer(harmonics, np.arange(2048) / 2048))
    key, voices = 110 * 2 ** random.uniform(0, 3), random.choice([1, 1, 2, 3])
    decay, attack = random.choice([0, 2, 5, 15]), random.choice([0.002, 0.02, beat / 2])
    legato, vibrato = random.choice([0.5, 0.8, 1, 1, 2]), random.choice([0, 0, 0.0005])
    lengths = [1] if random.random() < 0.5 else [0.5, 1, 1, 2]
    while start < seconds * RATE:
        length = beat * random.choice(lengths)
        times = np.arange(int(length * legato * RATE)) / RATE
        envelope = np.exp(-decay * times) * (np.minimum(times, times[::-1]) / attack).clip(0, 1)
        phases = 2048 * (times + vibrato * np.sin(35 * times))
        for hz in key * 2 ** (random.integers(0, 15, voices) / 12):
            out[start : start + len(times)] += envelope * cycle[(hz * phases).astype(int) % 2048]
        start += int(length * RATE)
    return out[: seconds * RATE]


def tone(random, seconds=8):
    """Hum, a whistle, two tones or a siren; steady, or as beeps."""
    times = np.arange(seconds * RATE) / RATE
    sweep = random.choice([0, 0, 0, 0.5]) * np.sin(times * random.uniform(0.3, 8))
    phases = 2 * np.pi * np.cumsum(2**sweep) / RATE * 50 * 2 ** random.uniform(0, 6)
    wave = [np.sin, np.sin, signal.square, signal.sawtooth][random.integers(4)](phases)
    return _gated(wave + (random.random() < 0.3) * np.sin(phases * random.uniform(1, 2)), random)


def machine(random, seconds=8):
    """Noise in any band; steady, gusty, throbbing, or as bursts and clicks."""
    low = 30 * 2 ** random.uniform(0, 6)
    edges = low, min(low * 2 ** random.uniform(0.5, 8), 7900)
    band = signal.butter(random.integers(1, 3), edges, "bandpass", fs=RATE, output="sos")
    samples = signal.sosfilt(band, noise(random, seconds))
    throb = np.sin(np.arange(len(samples)) / RATE * random.uniform(1, 60))
    return _gated(samples * (1 + random.choice([0, 0, 0.5, 1]) * throb), random)


def _gated(samples, random):
    if random.random() < 0.5:
        return samples.astype(np.float32)
    on, off = 2 ** random.uniform(-8, 0.5), 2 ** random.uniform(-4, 1)
    spans = np.tile([on, off], 400) * random.lognormal(0, random.choice([0, 0.7]), 800)
    gate = np.searchsorted(np.cumsum(spans) * RATE, np.arange(len(samples))) % 2 == 0
    pole = np.exp(-1 / (RATE * 2 ** random.uniform(-12, -3)))
    return (samples * (signal.lfilter([1 - pole], [1, -pole], gate) + 1e-9)).astype(np.float32)
