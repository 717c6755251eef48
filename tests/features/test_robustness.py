"""Under default settings, only the speech decides the features of the speech."""

import numpy as np
import pytest
from scipy.signal import lfilter

from senone.features import Fbank, FrontEnd, Mfcc, Plp

ANALYSES = [Mfcc(), Fbank(energy=True, power=False), Plp()]


@pytest.fixture
def features(record):
    def compute(samples, front_end=None):
        front_end = front_end or FrontEnd(rate=16000)
        return front_end.apply(front_end.analyse([record(samples)]).frames)

    return compute


@pytest.mark.parametrize("analysis", ANALYSES)
@pytest.mark.parametrize(("gain", "offset"), [(1e-4, 0), (3, 0), (1, 0.2)])
def test_gain_and_offset_change_nothing(voice, features, analysis, gain, offset):
    samples, front_end = np.pad(voice(), 4000), FrontEnd(analysis, (), 16000)
    plain, changed = features(samples, front_end), features(samples * gain + offset, front_end)
    assert np.array_equal(changed.speech, plain.speech)
    np.testing.assert_allclose(changed.values, plain.values, atol=5e-3)


@pytest.mark.parametrize("noise", [0, 3e-4])
def test_a_file_that_is_nearly_all_silence(voice, features, noise):
    silence = noise * np.random.default_rng(1).standard_normal(3000 * 160)
    plain, padded = features(voice()), features(np.concatenate([silence, voice(), silence]))
    assert padded.speech.sum() == plain.speech.sum() > 80
    np.testing.assert_allclose(padded.values[3004:3194], plain.values[4:194], atol=1e-4)


@pytest.mark.parametrize("under", [12, 20])
def test_long_loud_noise_is_not_speech(voice, features, under):
    samples = np.pad(voice(), 2000 * 160)
    noise = voice().std() * 10 ** (-under / 20) * np.random.default_rng(1).normal(size=len(samples))
    speech = features(samples + 1.4 * noise).speech
    assert speech[2000:2200].sum() > 60
    assert not speech[:1985].any() and not speech[2215:].any()


def test_a_click_does_not_set_the_level(voice, features):
    quiet, front_end = 0.01 * voice(), FrontEnd(steps=(), rate=16000)
    clicked = features(
        np.concatenate([quiet, np.zeros(800), [1, -1] * 20, np.zeros(800)]), front_end
    )
    plain = features(quiet, front_end)
    assert np.mean(clicked.speech[:150] == plain.speech[:150]) > 0.97
    assert abs(np.median(clicked.values[:198, 0] - plain.values[:, 0])) < 1


@pytest.mark.parametrize("seconds", [0.15, 0.6])
@pytest.mark.parametrize("kind", ["beep", "noise", "clipped noise", "two beeps"])
def test_a_loud_burst_leaves_the_speech_beside_it_alone(voice, features, kind, seconds):
    speech, times = np.pad(0.03 * voice(), 3200), np.arange(int(seconds * 16000)) / 16000
    noise = np.random.default_rng(1).normal(size=len(times))
    beep, pause = np.sin(6000 * times), np.zeros(1600)
    burst = {"beep": beep, "noise": 0.3 * noise, "clipped noise": np.sign(noise)}.get(
        kind, np.concatenate([beep[:2400], pause, beep[:3200] / 2])
    )
    front_end = FrontEnd(steps=(), rate=16000)
    plain = features(speech, front_end)
    for parts, first in ((speech, burst), 0), ((burst, speech), len(burst) // 160):
        beside = features(np.concatenate(parts), front_end)
        # A burst 50 dB louder may mask the nearest syllables, but is never speech itself.
        marked = beside.speech[first:][: len(plain.speech)]
        assert beside.speech.sum() == marked.sum() > 0.7 * plain.speech.sum()
        change = (beside.values[first:][: len(marked)] - plain.values)[plain.speech, 0]
        assert np.abs(change).mean() < 23**0.5 * np.log(10 ** (1 / 10))  # 1 dB in C0


def test_a_held_vowel_between_breaths_is_the_speech(features):
    times, random = np.arange(16000) / 16000, np.random.default_rng(1)
    vowel = np.diff(np.floor(200 * times - 8 * times**2), prepend=0) * np.hanning(16000) ** 0.2
    for hz in 700, 1200, 2600:
        vowel = lfilter([1], [1, -1.94 * np.cos(2 * np.pi * hz / 16000), 0.97**2], vowel)
    vowel *= 0.1 / vowel.std()
    breath = np.pad(0.01 * np.hanning(8000) * random.normal(size=8000), 4000)
    speech = features(np.concatenate([breath, vowel, breath])).speech
    assert speech[105:193].all() and speech.sum() < 106


@pytest.mark.parametrize("analysis", ANALYSES)
def test_digital_silence_looks_like_quiet_noise(voice, features, analysis):
    front_end = FrontEnd(analysis, (), 16000)
    zeros = features(np.pad(voice(), (48000, 0)), front_end).values[:290]
    # Pink noise 60 dB under the speech.
    white = np.fft.rfft(np.random.default_rng(1).standard_normal(48000))
    pink = np.fft.irfft(white / np.sqrt(np.maximum(np.fft.rfftfreq(48000, 1 / 16000), 100)))
    pink *= 1e-3 * voice().std() / pink.std()
    room = features(np.concatenate([pink, voice()]), front_end).values[:290]
    np.testing.assert_allclose(zeros.std(axis=0) / room.std(axis=0), 1.1, atol=0.4)
    assert (abs(zeros.mean(axis=0) - room.mean(axis=0)) < 4 * room.std(axis=0)).all()


@pytest.mark.parametrize(("offset", "noise"), [(0, 0), (0.3, 0), (0, 1e-5)])
def test_a_file_without_speech_is_like_a_pause(voice, record, features, offset, noise):
    padded, front_end = np.pad(voice(), (48000, 0)), FrontEnd(rate=16000)
    front_end = front_end.fitted(front_end.analyse([record(padded)]).frames)
    silent = features(offset + noise * np.random.default_rng(1).standard_normal(48000), front_end)
    pause = features(padded, front_end).values[:290]
    assert not silent.speech.any()
    assert (abs(silent.values.mean(axis=0) - pause.mean(axis=0)) < pause.std(axis=0)).all()


@pytest.mark.parametrize("kind", [Mfcc, Fbank, Plp])
@pytest.mark.parametrize("convention", ["kaldi", "htk"])
def test_zeros_are_finite_without_a_noise_floor(features, kind, convention):
    front_end = FrontEnd(kind(convention=convention, noise_floor=None, energy=True), rate=16000)
    assert np.isfinite(features(np.zeros(1000), front_end).values).all()
