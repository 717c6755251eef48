"""The pitch tracker against the paper's equations, Kaldi's program and known pitches."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile
from kaldi_files import kaldi

import senone
from senone import SenoneError
from senone.corpus import read_audio
from senone.features import FrontEnd, Mfcc, Pitch, Streams, extraction, pitch
from senone.features.ark import read_kaldi_features
from senone.features.online import FrameBuffer

KALDI = Pitch(level_reach=None, dither=0)
RAW = replace(KALDI, features=("hertz", "probability"))


def by_the_paper(samples, settings):
    """The pitch of each frame at 16 kHz, in double precision and with all pairs of states."""

    def sinc(distances, zeros):
        return (
            np.sinc(distances)
            * (abs(distances) < zeros)
            * np.cos(np.pi * distances / zeros / 2) ** 2
        )

    low = np.convolve(samples - samples.mean(), sinc(np.arange(-8, 9) / 8, 1), "same")[::4]
    ballast = settings.ballast * (100 * low.var()) ** 2
    lags = 4000 / settings.max_f0 * (1 + settings.resolution) ** np.arange(5000)
    lags = lags[lags <= 4000 / settings.min_f0]
    whole = np.arange(np.ceil(lags[0] - 2.5), np.floor(4000 / settings.min_f0 + 2.5) + 1, dtype=int)
    jumps = settings.penalty * np.log(lags / lags[:, None]) ** 2
    interpolation = sinc(whole - lags[:, None], 5)
    costs, pointers, padded = np.zeros(len(lags)), [], np.pad(low, (0, 300))
    for start in range(0, len(low) - 99, 40):
        frame = padded[start : start + 400] - padded[start : start + 100].mean()
        first, others = frame[:100], frame[whole[:, None] + np.arange(100)]
        nccf = others @ first / np.sqrt(first @ first * (others**2).sum(1) + ballast)
        pointers.append((costs + jumps).argmin(1))
        local = 1 - interpolation @ nccf * (1 - settings.soft_min_f0 * lags / 4000)
        costs = (costs + jumps).min(1) + local
    states = [costs.argmin()]
    for row in pointers[:0:-1]:
        states.append(row[states[-1]])
    return 4000 / lags[states[::-1]]


@pytest.mark.parametrize(
    "changes",
    [{}, {"max_f0": 800, "ballast": 0}, {"resolution": 0.002, "min_f0": 80}, {"resolution": 0.1}],
)
def test_the_search_finds_the_path_that_trying_all_pairs_of_states_finds(voice, changes):
    samples, settings = voice(0.8, seed=len(changes)), replace(RAW, **changes)
    ours = settings.extract(samples, 16000)[:, 0]
    assert np.isclose(ours, by_the_paper(samples, settings), rtol=1e-4).mean() > 0.97


@pytest.mark.parametrize("centred", [False, True])
def test_features_are_those_of_kaldis_program(voice, tmp_path, centred):
    soundfile.write(audio := tmp_path / "u.wav", voice(4), 16000)
    (tmp_path / "wav.scp").write_text(f"u {audio}\n")
    options = ("--delta-pitch-noise-stddev=0", "--add-raw-log-pitch", "--max-f0=800")
    files = f"scp:{tmp_path}/wav.scp", f"ark:{tmp_path}/u.ark"
    kaldi("compute-and-process-kaldi-pitch-feats", *options, f"--snip-edges={1 - centred}", *files)
    settings = replace(KALDI, features=(*KALDI.features, "log"), max_f0=800, centred=centred)
    ours = settings.extract(read_audio(audio, 16000), 16000)
    assert (abs(ours - read_kaldi_features(tmp_path / "u.ark")["u"]) < 0.02).mean(0).min() > 0.97


@pytest.mark.parametrize("rate", [8000, 16000, 22050, 44100])
@pytest.mark.parametrize("hop", [0.01, 0.02])
def test_a_glide_without_its_fundamental_is_followed_at_any_rate(rate, hop):
    f0 = 90 * 3 ** (np.arange(2 * rate) / (2 * rate))
    samples = sum(np.sin(k * 2 * np.pi * f0.cumsum() / rate) / k for k in range(2, 6)) / 4
    hertz, probability = replace(RAW, hop=hop).extract(samples, rate)[5:-5].T
    centres = (5 + np.arange(len(hertz))) * int(hop * rate) + int(0.0125 * rate)
    np.testing.assert_allclose(hertz, f0[centres], rtol=0.015)
    assert probability.min() > 0.9


@pytest.mark.parametrize("rate", [16000, 22050])
def test_noise_zeros_and_a_constant_are_unvoiced(voice, rate):
    noise, zeros = np.random.default_rng(0).normal(0, 0.1, rate), np.zeros(rate)
    for samples in (noise, zeros, zeros + 0.3, np.r_[zeros, voice(1, rate) + 0.2]):
        assert RAW.extract(samples, rate)[:90, 1].mean() < 0.15
        assert np.isfinite(Pitch().extract(samples, rate)).all()


def test_gain_an_offset_and_a_louder_speaker_far_off_change_nothing(voice):
    samples, settings = voice(5), Pitch(dither=0)
    wanted = settings.extract(samples, 16000)[300:]
    for changed in (samples / 1000, samples * 30, samples + 0.2, np.r_[20 * voice(3), samples]):
        values = settings.extract(changed, 16000)[-len(wanted) :]
        assert (abs(values - wanted) < 0.01).mean() > 0.98


def test_the_dither_is_on_the_delta_alone(voice):
    noise = Pitch().extract(voice(3), 16000) - Pitch(dither=0).extract(voice(3), 16000)
    np.testing.assert_allclose(noise.std(axis=0), [0, 0, 0.05], atol=0.005)


@pytest.mark.parametrize(("rate", "centred"), [(16000, True), (22050, False)])
def test_a_long_recording_in_pieces_gives_what_it_gives_whole(
    voice, record, monkeypatch, rate, centred
):
    analysis = Streams((Mfcc(centred=centred), Pitch(centred=centred)))
    front_end, utterances = FrontEnd(analysis, rate=rate), [record(voice(14, rate), rate)]
    whole = front_end.analyse(utterances).frames.values
    monkeypatch.setattr(extraction, "_LONG", 5)
    monkeypatch.setattr(extraction, "_PIECE", 5)
    monkeypatch.setattr(pitch, "_PIECE", 230)
    assert (abs(front_end.analyse(utterances).frames.values - whole) < 0.01).mean(0).min() > 0.99


def test_a_stream_waits_for_the_audio_that_the_lags_and_the_slope_need(voice):
    samples, settings = voice(4), Pitch(features=("voicing", "log", "delta"), dither=0)
    analyser = FrontEnd(Streams((Mfcc(), settings)), rate=16000).analyser
    buffer, ahead = FrameBuffer(analyser), analyser.lookahead
    for at in range(0, len(samples) - 2800 - ahead, 2560):
        buffer.record(samples[at : at + 2800 + ahead], ahead)
    online = buffer.frames(0, len(buffer)).values[:, 13:]
    assert (abs(online - settings.extract(samples, 16000)[: len(online)]) < 0.06).mean() > 0.9


def test_a_model_with_pitch_trains_saves_transcribes_and_streams(cli, synthetic, tmp_path):
    (tmp_path / "r.toml").write_text(
        'stages = [{ type = "monophones" }]\n'
        'front_end.analysis = { type = "streams", analyses = [{type = "mfcc"}, {type = "pitch"}] }'
    )
    lexicon = synthetic / "lexicon.txt"
    cli("train", synthetic / "train", "--lexicon", lexicon, "--recipe", "r.toml", "-o", "m")
    model, audio = senone.load("m"), min((synthetic / "train").glob("*/*.wav"))
    assert model.front_end.analysis.analyses[1] == Pitch()
    stream = model.stream(16000)
    results = stream.feed(read_audio(audio, 16000)) + stream.finish()
    assert " ".join(result.text for result in results) == model.transcribe(audio).text != ""


@pytest.mark.parametrize(
    "wrong", [{"max_f0": 40}, {"features": ()}, {"features": ("f0",)}, {"resolution": 0}]
)
def test_wrong_settings_are_named(wrong):
    with pytest.raises(SenoneError, match=next(iter(wrong))[:7]):
        Pitch(**wrong)
