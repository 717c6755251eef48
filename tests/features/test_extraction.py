"""Reading utterances: order, problems, rates, times and long files."""

from dataclasses import replace

import numpy as np
import pytest

from senone.corpus.audio import read_audio
from senone.features import FrontEnd, Mfcc, Pitch, Streams, choose_rate, extraction
from senone.features.analyser import Analyser


def test_problems_are_listed_and_the_rest_is_done(voice, record):
    first, last = record(voice(1), speaker="z"), record(voice(0.025), speaker="b")
    short, broken = record(voice(0.02)), record(voice(1))
    invalid = record(np.append(voice(1), [np.nan] * 500))
    broken.audio.write_text("not audio")
    analysed = FrontEnd(rate=16000).analyse([short, first, broken, invalid, last, first])
    assert analysed.utterances == (first, last, first)
    assert [problem.subject for problem in analysed.problems] == [short.id, broken.id, invalid.id]
    assert "20 ms" in analysed.problems[0].reason
    assert analysed.frames.lengths.tolist() == [98, 1, 98]
    assert analysed.frames.speakers.tolist() == [0, 1, 0]
    assert analysed.durations.tolist() == [1, 0.025, 1]


def test_no_utterances():
    frames = FrontEnd().analyse([]).frames
    assert FrontEnd().fitted(frames).apply(frames).values.shape == (0, 39)


def test_times_come_from_sample_counts():
    front_end = FrontEnd(rate=22050)
    assert front_end.hop == 220 / 22050
    centres = (np.array([359_999, 360_000]) * 220 + 551 / 2) / 22050
    assert front_end.boundary_times(360_000) == pytest.approx(centres.mean(), abs=1e-9)
    assert FrontEnd(rate=16000).boundary_times([0, 1]) == pytest.approx([0.0075, 0.0175])


@pytest.mark.parametrize(("stored", "rate"), [(16000, 16000), (22050, 22050), (44100, 16000)])
@pytest.mark.parametrize("span", [{}, {"start": 0.3712, "end": 9.2}])
def test_pieces_of_a_long_file_join_without_a_seam(voice, record, monkeypatch, stored, rate, span):
    utterance, analyser = record(voice(10.3, stored), stored, **span), Analyser(Mfcc(), rate)
    samples = read_audio(utterance, rate)
    whole, speech, _ = analyser.finish([analyser.filter(samples)])
    lengths = []

    def reading(piece, rate):
        lengths.append(len(result := read_audio(piece, rate)))
        return result

    monkeypatch.setattr(extraction, "_PIECE", 2)
    monkeypatch.setattr(extraction, "_LONG", 5)
    monkeypatch.setattr(extraction, "read_audio", reading)
    analysed = FrontEnd(rate=rate).analyse([utterance, utterance])
    assert max(lengths) <= 5 * rate
    np.testing.assert_allclose(analysed.frames[1], whole, atol=1e-2)
    assert np.array_equal(analysed.frames.speech, np.tile(speech, 2))
    assert analysed.durations[1] == pytest.approx(len(samples) / rate, abs=1 / rate)


def test_narrow_band_audio_gets_one_warning(voice, record, caplog):
    narrow, wide = record(voice(1, 8000), 8000), record(voice(1, 44100), 44100)
    FrontEnd(rate=16000).analyse([wide])
    assert "worse" not in caplog.text
    assert FrontEnd(rate=16000).analyse([narrow, wide, narrow]).frames.lengths.tolist() == [98] * 3
    assert caplog.text.count("worse") == 1
    assert "2 of 3" in caplog.text and "above 4000 Hz" in caplog.text


def test_choose_rate(record, tmp_path):
    phone, cd, studio = (record(np.zeros(rate), rate) for rate in (8000, 44100, 48000))
    assert choose_rate([phone, phone, cd]) == 8000
    assert choose_rate([phone] * 3 + [cd, studio] * 2) == 16000
    assert choose_rate([phone, phone, record(np.zeros(50000), 11025)]) == 11025
    assert choose_rate([replace(cd, audio=tmp_path / "gone.wav"), phone]) == 8000


@pytest.mark.parametrize(
    "analysis",
    [
        Mfcc(),
        Mfcc(centred=True, hop=0.005),
        Mfcc(convention="htk", energy=True, energy_scale=0.1),
        Streams((Pitch(level_reach=None), Mfcc(window=0.04))),
        Streams((Mfcc(), Pitch())),
        Mfcc(hop=0.0107, power=False, energy=True),
    ],
)
def test_an_utterance_is_the_same_in_a_batch_as_alone(voice, analysis):
    rng, analyser = np.random.default_rng(0), Analyser(analysis, 16000)
    clips = [voice(rng.uniform(0.05, 1.5), seed=n) * 10 ** rng.uniform(-3, 0) for n in range(12)]
    clips[3:3] = np.zeros(5000), rng.normal(0, 1e-3, 7001), clips[0][: analyser.window]
    clips = [clip.astype(np.float32) for clip in clips]
    together, lengths = analyser.analyse_batch(clips)
    alone = [*map(analyser.analyse, clips)]
    assert lengths.tolist() == [len(frames.values) for frames in alone]
    for joined, parts in zip(together, zip(*alone, strict=True), strict=True):
        assert np.array_equal(joined, np.concatenate(parts))


def test_a_batch_may_mix_integers_and_floats(voice):
    analyser, integers = Analyser(Mfcc(noise_floor=None), 16000), (voice(0.7) * 32768).astype("i2")
    (values, _, _), lengths = analyser.analyse_batch([integers, integers / 32768])
    assert np.array_equal(values[: lengths[0]], values[lengths[0] :])


def test_batches_keep_the_order_around_long_files_and_problems(voice, record, monkeypatch):
    seconds = np.random.default_rng(0).choice([0.01, 0.3, 0.7, 3.2], 40)
    utterances = [record(voice(length, seed=n)) for n, length in enumerate(seconds)]
    for name, value in {"_LONG": 3, "_BATCH": 1, "_LEAST_SHARDS": 3}.items():
        monkeypatch.setattr(extraction, name, value)
    analysed = FrontEnd(rate=16000).analyse(utterances)
    assert [*analysed.utterances] == [
        u for u, s in zip(utterances, seconds, strict=True) if s > 0.1
    ]
    assert len(analysed.problems) == (seconds < 0.1).sum()
    for n, utterance in enumerate(analysed.utterances):
        assert np.array_equal(
            analysed.frames[n], Mfcc().extract(read_audio(utterance, 16000), 16000)
        )
