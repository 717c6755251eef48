"""The voice activity detector: its kernel, and what it takes for speech."""

import numpy as np
import pytest
from spoken import RATE, jingle, real_speech, say, text_of

from senone import Interval, SenoneError
from senone.features import Fbank, FrontEnd, Mfcc, Plp, vad_network
from senone.features.analyser import Analyser
from senone.features.online import FrameBuffer
from senone.features.vad import near_speech, speech_level
from senone.features.vad_network import BANDS, REACH, SPACINGS, network_inputs, speech_probability
from senone.recognition.transcript import spoken_words

ANALYSER = Analyser(Mfcc(), RATE)


def analyse(samples, analyser=ANALYSER):
    return analyser.analyse(np.asarray(samples, np.float32))


def random_bands(frames):
    """Gusts of noise, of which the detector is not quite sure."""
    random = np.random.default_rng(frames)
    gusts = random.lognormal(0, 2, (frames // 12 + 1, BANDS)).repeat(12, axis=0)[:frames]
    return (gusts * random.exponential(size=(frames, BANDS))).astype(np.float32)


def in_words(speech, frames, hop=0.01):
    times = (np.arange(frames) + 0.5) * hop
    return np.any([(times > word.start) & (times < word.end) for word in speech.words], axis=0)


@pytest.mark.parametrize("frames", [4, 20, 64, 136, 1000])
def test_the_kernels_agree_with_numpy(frames):
    bands, (weights, offsets, output) = random_bands(frames), vad_network._parameters()
    spectra = bands.reshape(-1, 2, BANDS).mean(axis=1).reshape(-1, 2 * BANDS)
    around = [spectra[max(0, n - 12) : n + 13].mean() for n in range(len(spectra))]
    values = np.log(spectra / np.array(around)[:, None] + 1e-5) / 4 + 1
    np.testing.assert_allclose(network_inputs(bands, 0.01), values, atol=1e-5)
    for n, (matrix, spacing) in enumerate(zip(np.split(weights, 6), SPACINGS, strict=True)):
        padded = np.pad(values, ((spacing, spacing), (0, 0)))
        taps = np.hstack([padded[: -2 * spacing], values, padded[2 * spacing :]])
        values = np.maximum(taps @ matrix + offsets[n], 0) + values * (n > 0)
    steps = 1 / (1 + np.exp(-values @ output[:-1] - output[-1]))
    expected = np.interp(np.arange(frames), 4 * np.arange(len(steps)) + 1.5, steps)
    np.testing.assert_allclose(speech_probability(bands, 0.01), expected, rtol=1e-3, atol=1e-9)


def test_nothing_beyond_the_reach_counts():
    bands, reach = random_bands(1200), round(REACH / 0.01)
    whole, part = speech_probability(bands, 0.01), speech_probability(bands[200:1000], 0.01)
    np.testing.assert_allclose(part[reach:-reach], whole[200 + reach : 1000 - reach], rtol=1e-4)


@pytest.mark.parametrize(
    ("extractor", "rate"),
    [
        *((Mfcc(), rate) for rate in (4000, 8000, 16000, 22050, 48000)),
        (Plp(convention="htk"), 16000),
        (Fbank(filters=80, window=0.05), 16000),
        (Mfcc(low=300, high=3400), 8000),
        (Mfcc(hop=0.004), 16000),
        (Mfcc(hop=0.03, window=0.05), 16000),
    ],
)
def test_speech_is_told_from_a_jingle_by_any_analysis(extractor, rate):
    speech, analyser = say(rate=rate), Analyser(extractor, rate)
    frames = analyse(np.concatenate([speech.samples, jingle(5, rate).samples]), analyser)
    hop = analyser.hop / rate
    assert (frames.vad[in_words(speech, len(frames.vad), hop)] > 0.5).mean() > 0.85
    assert not frames.speech[round((len(speech.samples) / rate + 0.3) / hop) :].any()


@pytest.mark.parametrize("drive", [1, 10, 100])
def test_loud_clipped_noisy_speech_is_speech(drive):
    speech = say()
    noise = np.random.default_rng(0).normal(0, 0.4, len(speech.samples))
    frames = analyse((drive * (speech.samples / speech.samples.std() + noise)).clip(-1, 1))
    assert frames.speech[in_words(speech, len(frames.speech))].mean() > 0.8


@pytest.mark.parametrize("kind", ["zeros", "offset", "white", "rumble", "tone", "hum", "jingle"])
def test_other_sounds_are_not_speech(trained, kind):
    times, white = np.arange(5 * RATE) / RATE, np.random.default_rng(0).normal(0, 0.1, 5 * RATE)
    samples = {
        "zeros": 0 * times,
        "offset": 0 * times + 0.3,
        "white": white,
        "rumble": np.convolve(white, np.ones(30) / 10, "same"),
        "tone": 0.5 * np.sin(2 * np.pi * 440 * times),
        "hum": 0.1 * np.sign(np.sin(2 * np.pi * 50 * times)),
        "jingle": jingle(5).samples,
    }[kind]
    assert trained.transcribe((samples, RATE)).text == ""
    with pytest.raises(SenoneError, match="has no speech"):
        trained.align((samples, RATE), "move the red box")


@pytest.mark.parametrize("gain", [0.3, 10])
def test_a_jingle_beside_speech_gets_no_words_and_sets_no_level(trained, gain):
    speech, tune = say(), gain * jingle(5).samples
    samples = np.concatenate([tune, speech.samples, tune])
    alone, beside = analyse(speech.samples).values, analyse(samples).values[500:]
    assert abs(np.median(beside[: len(alone), 0] - alone[:, 0])) < 0.5
    words = trained.transcribe((samples, RATE)).words
    # The decoder still searches the jingle, and after a very loud one it may lose the first words.
    kept = text_of(speech) if gain < 1 else "behind the window"
    assert kept in " ".join(word.label for word in words)
    assert words[0].end > 4.5 and words[-1].start < len(samples) / RATE - 4.5


def test_the_best_guess_stands_where_the_detector_is_unsure():
    powers, bump = np.ones(300, np.float32), np.pad(np.ones(50, np.float32), (50, 200))
    unsure, sure = 0.3 * bump, bump[::-1]
    assert np.array_equal(speech_level(powers, unsure, 0.01).speech, bump > 0)
    assert np.array_equal(speech_level(powers, unsure + sure, 0.01).speech, sure > 0)
    assert not speech_level(powers, 0.01 * bump, 0.01).speech.any()
    frames = np.array([75, 140, 160, 225])
    assert near_speech(unsure + sure, frames, 0.01).tolist() == [False, False, True, True]


def test_a_stream_ends_with_the_probabilities_of_a_file():
    samples = np.concatenate([jingle(3).samples, say().samples]).astype(np.float32)
    buffer = FrameBuffer(ANALYSER)
    for start in range(0, len(samples), 16 * 160):
        buffer.record(samples[start : start + 15 * 160 + 400])
    np.testing.assert_allclose(buffer.speech_probability, analyse(samples).vad, atol=1e-3)


def test_the_probability_stays_with_the_frames(record):
    front_end = FrontEnd(rate=RATE)
    frames = front_end.analyse([record(jingle(1).samples), record(say().samples)]).frames
    second = front_end.apply(frames).select(np.array([1]))
    np.testing.assert_allclose(second.speech_probability, analyse(say().samples).vad, atol=1e-5)


def test_no_field_recording_is_refused(shared):
    utterances = real_speech(shared / "corpora" / "griko", "dev").utterances
    frames = FrontEnd(rate=RATE).analyse(utterances).frames
    assert np.add.reduceat(frames.speech, frames.offsets[:-1], dtype=int).min() > 20


def test_a_sure_word_is_kept_out_in_the_pause_beside_speech():
    probability = np.pad(np.ones(100, np.float32), (300, 0))
    words = [
        Interval(str(at), at, at + 0.2, sure) for at, sure in ((0.2, 1), (1.8, 0.1), (1.9, 0.9))
    ]
    assert spoken_words(words, probability, 0.0, 0.01) == (words[2],)
