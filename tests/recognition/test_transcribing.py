import logging
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from spoken import (
    RATE,
    TEXT,
    assert_on_time,
    audio,
    joined,
    new_sentences,
    quiet,
    real_speech,
    say,
    text_of,
    wer,
    write,
)

import senone
from senone import SenoneError
from senone.lm import estimate, write_arpa
from senone.search.lattice import best_path


def test_new_voices_and_sentences_are_recognised(trained, synthetic):
    results = trained.transcribe_corpus(synthetic / "test")
    corpus = senone.read_corpus(synthetic / "test")
    assert [(r.id, r.speaker) for r in results] == [(u.id, u.speaker) for u in corpus.utterances]
    assert wer(corpus, results) < 10 and not results.problems
    assert all(0 < word.score < 1 for result in results for word in result.words)
    assert wer(corpus, trained.recogniser(adapt=False).transcribe_corpus(corpus)) < 25


def test_the_default_beam_loses_little(trained, synthetic):
    usual, wide = (trained.recogniser(beam=beam, adapt=False) for beam in (None, 1000))
    best = {each.id: each.text for each in wide.transcribe_corpus(synthetic / "test")}
    assert wer(best, usual.transcribe_corpus(synthetic / "test")) < 3


def test_samples_give_the_same_timed_words_as_their_file(trained, tmp_path):
    result = trained.transcribe(audio(say()))
    assert result.text == TEXT
    assert_on_time(result.words, say().words)
    assert (
        trained.transcribe(write(tmp_path / "a.wav", say(), subtype="FLOAT")).words == result.words
    )
    with pytest.raises(SenoneError, match="rate"):
        trained.transcribe(say().samples)
    with pytest.raises(SenoneError, match="transcribe_corpus"):
        trained.transcribe(tmp_path)


def test_a_long_recording_has_its_words_in_order_and_one_lattice(trained):
    speech = joined(*map(say, new_sentences(40)))
    result = trained.recogniser(lattices=True).transcribe(audio(speech))
    assert result.end == pytest.approx(len(speech.samples) / RATE) and result.end > 90
    for text in (result.text, best_path(result.lattice).text):
        assert senone.score({"a": text_of(speech)}, {"a": text}).wer < 8
    assert np.diff([word.start for word in result.words]).min() > 0
    assert_on_time(result.words[-3:], speech.words[-3:])


def test_threads_change_nothing(trained, synthetic):
    with senone.using_jobs(1):
        serial = (
            trained.transcribe_corpus(synthetic / "test"),
            trained.align_corpus(synthetic / "test"),
        )
    with senone.using_jobs(2):
        assert trained.transcribe_corpus(synthetic / "test") == serial[0]
        assert trained.align_corpus(synthetic / "test") == serial[1]


def test_one_recogniser_serves_callers_on_several_threads(trained):
    recogniser, sounds = trained.recogniser(), [audio(say(text)) for text in new_sentences(6)]
    with ThreadPoolExecutor(3) as pool:
        assert [*pool.map(recogniser.transcribe, sounds)] == [*map(recogniser.transcribe, sounds)]


@pytest.mark.parametrize("noise", [0, 0.001, 0.2])
def test_silence_and_steady_noise_have_no_words(trained, noise):
    result = trained.transcribe(audio(quiet(3, noise)))
    assert result.text == "" and np.isfinite(result.score)


@pytest.mark.parametrize(
    ("gain", "offset"), [(0.01, 0), (1, 0.2), (32768, 0), (2**31, 0), (1e30, 0)]
)
def test_gain_and_offset_change_no_word(trained, gain, offset):
    assert trained.transcribe((gain * say().samples + offset, RATE)).text == TEXT


@pytest.mark.parametrize("noise", [0, 0.001])
def test_a_long_lead_in_has_no_words(trained, noise):
    speech = joined(quiet(50, noise), say(), quiet(3, noise))
    result = trained.transcribe(audio(speech))
    assert result.text == TEXT
    assert_on_time(result.words, speech.words)


def test_narrow_band_audio_is_usable_and_explained(trained, tmp_path, caplog):
    for number, text in enumerate(new_sentences(10)):
        write(tmp_path / "ken" / f"{number}.wav", say(text, rate=8000))
    assert wer(tmp_path, trained.transcribe_corpus(tmp_path)) < 50
    assert "8000 Hz" in caplog.text and "worse" in caplog.text


def test_the_word_penalty_and_the_beam_take_effect(trained):
    def text(**settings):
        return trained.recogniser(**settings).transcribe(audio(say())).text

    assert len(text(word_penalty=-5000).split()) < len(TEXT.split())
    assert text(beam=1) != text(beam=400) == TEXT


def test_an_upper_case_lm_matches_a_lower_case_lexicon(trained, tmp_path):
    sentences = [text.upper().split() for text in [TEXT, *new_sentences(20)]]
    write_arpa(estimate(sentences), tmp_path / "lm.arpa")
    assert trained.recogniser(tmp_path / "lm.arpa").transcribe(audio(say())).text == TEXT.upper()


def test_a_new_word_is_recognised_whatever_its_unicode_form(trained, tmp_path):
    phones = " ".join(trained.pronounce("box")[0].phones)
    (tmp_path / "more.txt").write_text(unicodedata.normalize("NFD", f"boîte {phones}\n"), "utf-8")
    text = TEXT.replace("box", "boîte")
    recogniser = trained.recogniser(estimate([text.split()]), lexicon=tmp_path / "more.txt")
    assert recogniser.transcribe(audio(say())).text == text


def test_mismatches_are_told_before_any_audio_is_given(trained, tmp_path, caplog):
    (tmp_path / "arpabet.txt").write_text("box B AA1 K S\n")
    with pytest.raises(SenoneError, match=r"phones that the model lacks.*AA"):
        trained.recogniser(lexicon=tmp_path / "arpabet.txt")
    with pytest.raises(SenoneError, match="no pronunciation"):
        trained.recogniser(estimate([["зелёный", "ящик"]]))
    caplog.clear()
    with caplog.at_level(logging.WARNING):
        trained.recogniser(estimate([["box", "bitte", "den", "kasten"]]))
    assert "lacks 3 of" in caplog.text


@pytest.mark.parametrize("setting", ["beam", "lm_weight", "word_penalty"])
def test_a_setting_that_is_no_number_is_refused(trained, setting):
    with pytest.raises(SenoneError):
        trained.recogniser(**{setting: float("nan")})


def test_tightly_cut_recordings_keep_their_last_word(shared):
    """Spelled words have more states than such a clip of a digit has time for."""
    digits = shared / "corpora" / "digits"
    model = senone.train(real_speech(digits, "train"))
    results = model.transcribe_corpus(real_speech(digits, "dev"))
    assert all(each.words for each in results)


def test_results_can_be_scored_as_they_are(trained, synthetic):
    results = trained.transcribe_corpus(synthetic / "test")
    direct = senone.score(synthetic / "test", results)
    texts = senone.score(synthetic / "test", {each.id: each.text for each in results})
    assert (direct.wer, direct.words) == (texts.wer, texts.words)
