import logging
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pytest
from spoken import RATE, TEXT, assert_on_time, joined, new_sentences, quiet, say, streamed, text_of

import senone
from senone import SenoneError
from senone.demo import TEST_VOICES, speak
from senone.lm.grammar import Grammar
from senone.recognition import Recogniser, streaming
from senone.scorers import AcousticScorer, OnlineAdaptation

COMMAND = Grammar.from_jsgf("public <c> = [please] move the (green | red) box behind the window;")


def words_of(results):
    return [word for result in results for word in result.words]


def errors(speech, results):
    heard = " ".join(result.text for result in results)
    return senone.score({"all": text_of(speech)}, {"all": heard}).wer


@pytest.fixture(scope="module")
def talk():
    return joined(*(part for text in new_sentences(4) for part in (quiet(1.2), say(text))))


@pytest.fixture(scope="module")
def heard(trained, talk):
    return streamed(trained.stream(), talk.samples)


def test_each_pause_gives_a_result_with_times_and_confidences(talk, heard):
    assert [result.text for result in heard] == new_sentences(4)
    assert_on_time(words_of(heard), talk.words)
    assert all(0.3 < word.score < 1 for word in words_of(heard))
    edges = [t for r in heard for t in (r.start, r.words[0].start, r.words[-1].end, r.end)]
    assert edges == sorted(edges) and heard[-1].end == pytest.approx(len(talk.samples) / RATE)
    assert len({result.id for result in heard}) == 4


def test_partial_results_follow_the_speech_and_the_final_one_comes_in_the_pause(trained):
    speech, stream, finals = joined(quiet(0.5), say(), quiet(2)), trained.stream(), []
    assert stream.partial.words == ()
    for start in range(0, len(speech.samples), 1600):
        now = (start + 1600) / RATE
        finals += [(now, result) for result in stream.feed(speech.samples[start : start + 1600])]
        if now > 2 and not finals:
            due = [word for word in speech.words if word.end < now - 0.7]
            found = stream.partial.words[: len(due)]
            assert [word.label for word in found] == [word.label for word in due]
            assert_on_time(found, due)
            assert all(0 < word.score < 1 for word in found)
    ((now, final),) = finals
    assert final.text == TEXT and 0.5 < now - speech.words[-1].end < 1
    assert stream.partial.words == () and stream.finish() == []


def test_chunk_sizes_and_other_threads_change_nothing(trained, talk, heard):
    sizes = [(len(talk.samples),), (161,), (0, 1, 7001, 399, 30_000)]
    with ThreadPoolExecutor(3) as pool:
        results = pool.map(lambda each: streamed(trained.stream(), talk.samples, each), sizes)
        assert list(results) == [heard] * 3


@pytest.mark.parametrize("rate", [22_050, 48_000])
def test_any_rate_and_type_of_samples_will_do(trained, rate):
    speech = say(rate=rate)
    pcm = (speech.samples * 32767).astype("<i2")
    usual = streamed(trained.stream(rate), pcm)
    assert [result.text for result in usual] == [TEXT]
    assert_on_time(usual[0].words, speech.words)
    for same in (pcm / 32768, pcm.astype(np.int32) << 16, np.c_[pcm, pcm], pcm.tobytes()):
        assert streamed(trained.stream(rate), same, (777,)) == usual


def test_a_stream_goes_on_after_finish_and_after_a_refused_chunk(trained):
    stream = trained.stream()
    assert stream.finish() == stream.feed(np.zeros(5)) == stream.finish() == []
    for chunk in ([0.0, np.nan], np.zeros((2, 1600)), ["a"]):
        with pytest.raises(SenoneError, match="samples"):
            stream.feed(chunk)
    results = streamed(stream, say().samples) + streamed(stream, say().samples)
    assert [result.text for result in results] == [TEXT] * 2
    assert_on_time(words_of(results), joined(quiet(5 / RATE), say(), say()).words)


def test_bad_settings_are_refused(trained):
    with pytest.raises(SenoneError, match="rate"):
        trained.stream(16)
    with pytest.raises(SenoneError, match="pause"):
        trained.stream(pause=0)
    with pytest.raises(SenoneError, match="tree decoder"):
        trained.recogniser(decoder="stack").stream()


def test_a_longer_pause_joins_utterances(trained, talk):
    (result,) = streamed(trained.stream(pause=3), talk.samples[: 9 * RATE])
    assert result.text.startswith(" ".join(new_sentences(2)))


@pytest.mark.parametrize("noise", [0, 0.001, 0.2])
def test_silence_and_noise_give_no_words_and_spoil_nothing(trained, noise):
    speech = joined(quiet(7, noise), quiet(3), say(), quiet(7, min(noise, 0.001)), say())
    assert [result.text for result in streamed(trained.stream(), speech.samples)] == [TEXT] * 2


def test_speech_without_a_pause_is_cut_between_words(trained, monkeypatch):
    monkeypatch.setattr(streaming, "_LONGEST", 4.0)
    speech = say(" ".join(new_sentences(5)))
    results = streamed(trained.stream(), speech.samples)
    assert len(results) > 2 and all(result.end - result.start < 4 for result in results)
    assert len(words_of(results)) == len(speech.words) and errors(speech, results) < 10


@pytest.mark.parametrize("speech", [lambda: quiet(6), lambda: say(" ".join([TEXT] * 3))])
def test_memory_stays_flat(trained, speech, monkeypatch):
    monkeypatch.setattr(streaming, "_LONGEST", 4.0)
    stream, samples, sizes = trained.stream(), speech().samples, []
    try:
        tracemalloc.start()
        for _ in range(7):
            stream.feed(samples)
            traces = tracemalloc.take_snapshot().traces
            sizes.append(sum(t.size for t in traces if t.domain == np.lib.tracemalloc_domain))
    finally:
        tracemalloc.stop()
    assert min(sizes[-3:]) < max(sizes[1:3]) + 10_000


def test_adaptation_makes_later_speech_likelier(trained, talk, heard):
    unadapted = streamed(trained.recogniser(adapt=False).stream(), talk.samples)
    assert heard[-1].text == unadapted[-1].text and heard[-1].score > unadapted[-1].score + 200


@pytest.mark.parametrize("gain", [1, 0.02])
def test_another_voice_can_take_over(trained, talk, gain):
    voice = next(voice for name, voice in TEST_VOICES.items() if name != "ken")
    other = joined(*(p for text in new_sentences(3) for p in (quiet(1), speak(text, voice))))
    other = replace(other, samples=gain * other.samples)
    results = streamed(trained.stream(), joined(talk, quiet(1, gain * 0.001), other).samples)
    alone = streamed(trained.stream(), other.samples)
    assert [result.text for result in results[-2:]] == [result.text for result in alone[-2:]]


def test_a_grammar_waits_for_the_end_of_its_sentence(trained, caplog):
    halves = say("move the red box"), quiet(1.2), say("behind the window")
    speech = joined(*halves, quiet(4), say("move"), quiet(4), say())
    with caplog.at_level(logging.WARNING):
        stream = trained.recogniser(grammar=COMMAND, lattices=True).stream()
        results = streamed(stream, speech.samples)
    assert [result.text for result in results] == ["move the red box behind the window", TEXT]
    assert caplog.text.count("No sentence of the grammar fits") == 1
    assert results[1].lattice.times[0] == pytest.approx(results[1].start)


def test_a_change_of_scorer_does_not_hide_a_change_of_speaker(trained, talk):
    finals, kinds = [], []

    class Noting(OnlineAdaptation):
        def learn(self, frames, label, *, final):
            finals.extend([self.scorer.kind] * final)
            return True

    @dataclass  # So it has no hash, as a user's need not.
    class OfKind(AcousticScorer):
        acoustic: object
        kind: int

        def log_likelihoods(self, frames):
            return trained.scorer.log_likelihoods(frames)

        def online(self, *, adapt=True):
            return Noting(self)

        def choose(self, frames):
            return [kinds[1 if len(finals) < 2 else 2]] * len(frames)

    kinds += [OfKind(replace(trained.acoustic), kind) for kind in range(3)]
    stream = Recogniser(replace(trained.system(), scorer=kinds[0]), trained.lm).stream()
    assert len(streamed(stream, talk.samples)) == 4
    # The second utterance goes to both: to the first, which might have refused it.
    assert finals == [1, 1, 2, 2]
