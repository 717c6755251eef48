import pickle
import unicodedata
from dataclasses import replace
from itertools import pairwise, product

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
    say,
    text_of,
    time_errors,
    unlabelled,
    write,
)

import senone
from senone import SenoneError
from senone.labels import read_alignments, write_alignments
from senone.labels.textgrid import format_textgrid
from senone.model import doubtful


def doubted_share(alignment, start, end):
    overlaps = (min(doubt.end, end) - max(doubt.start, start) for doubt in alignment.doubts)
    return sum(max(overlap, 0) for overlap in overlaps) / (end - start)


def test_words_phones_and_states_nest_at_their_true_times(trained):
    result = trained.align(audio(say()), TEXT, states=True)
    assert result.text == TEXT and not result.doubts
    assert (result.start, result.end) == (0, pytest.approx(len(say().samples) / RATE))
    assert_on_time(result.words, say().words)
    assert_on_time(result.phones, [phone for word in say().words for phone in word.phones])
    for whole in (*result.words, *result.phones):
        edges = [whole.start, *(part.end for part in whole.parts)]
        assert [*(part.start for part in whole.parts), whole.end] == pytest.approx(edges)
        assert whole.parts and all(start < end for start, end in pairwise(edges))


def test_phones_are_the_same_before_and_after_they_are_first_read(trained):
    result = trained.align(audio(say()), TEXT, states=True)
    saved, grid = pickle.dumps(result), format_textgrid([result], result.end)
    assert all(type(word.parts) is tuple for word in result.words)
    assert pickle.loads(saved) == result == pickle.loads(pickle.dumps(result))
    assert format_textgrid([result], result.end) == grid


def test_a_pickled_word_holds_no_phones_of_others(trained):
    word = trained.align(audio(say()), TEXT).words[0]
    assert len(pickle.dumps(word)) < 2 * len(pickle.dumps(word.phones))


def test_the_transcript_beside_the_audio_is_read_anew(trained, tmp_path):
    path = write(tmp_path / "a.wav", say())
    assert trained.align(path).text == TEXT
    path.with_suffix(".lab").write_text(TEXT.replace("box", "Box"))
    assert trained.align(path).words[4].label == "Box"


@pytest.mark.parametrize("noise", [0, 0.001])
def test_a_five_second_pause_is_no_fault(trained, noise):
    speech = joined(say("move the green box"), quiet(5, noise), say("behind the window"))
    result = trained.align(audio(speech), text_of(speech))
    assert_on_time(result.words, speech.words)
    assert not result.doubts


def test_a_phrase_that_the_transcript_lacks_is_flagged(trained):
    first, extra = say(), say("give susan seven yellow chairs")
    speech = joined(first, unlabelled(extra), say("then drop my heavy stone"))
    result = trained.align(audio(speech), text_of(speech))
    assert_on_time(result.words, speech.words)
    start = len(first.samples) / RATE
    assert doubted_share(result, start + extra.words[0].start, start + extra.words[-1].end) > 0.7
    assert doubted_share(result, 0, first.words[-2].end) == 0


def test_a_long_recording_with_a_preamble_and_an_unspoken_passage(trained):
    texts = new_sentences(40)
    preamble = say("this is a recording for the public domain, read by a volunteer from scotland")
    speech = joined(unlabelled(preamble), *map(say, texts))
    unspoken = "nobody ever reads the notes on the last pages of this old edition aloud"
    result = trained.align(audio(speech), " ".join([*texts[:20], unspoken, *texts[20:]]))
    assert result.end > 90 and result.text == text_of(speech)
    assert_on_time(result.words, speech.words)
    assert doubted_share(result, preamble.words[0].start, preamble.words[-1].end) > 0.7
    assert any("nobody ever" in doubt.label for doubt in result.doubts)
    assert doubted_share(result, speech.words[0].start, result.end) < 0.05


@pytest.mark.parametrize("mismatch", [1.2, 1.25, 1.3, 1.35, 2.0])
def test_a_model_that_fits_no_word_well_still_times_them_all(trained, mismatch):
    acoustic, rng = trained.acoustic, np.random.default_rng(0)
    mixtures = acoustic.mixtures
    moves = rng.normal(0, mismatch, mixtures.means.shape) * np.sqrt(mixtures.variances)
    moves[mixtures.senones == acoustic.garbage_senone] = 0
    moved = replace(mixtures, means=(mixtures.means + moves).astype(np.float32))
    stranger = replace(trained, acoustic=acoustic.with_mixtures(moved), unadapted=None)
    speech = joined(*map(say, new_sentences(4)))
    result = stranger.align(audio(speech), text_of(speech))
    assert result.text == text_of(speech) and result.score < 0
    assert np.median(time_errors(result.words, speech.words)) < 0.05


def test_a_wrong_transcript_ranks_first_among_the_doubtful(trained, synthetic):
    corpus = senone.read_corpus(synthetic / "test")
    assert len(doubtful(trained.align_corpus(corpus))) <= 2
    utterances = list(corpus.utterances)
    utterances[20] = replace(utterances[20], text="give john eight white jugs")
    results = trained.align_corpus(replace(corpus, utterances=tuple(utterances)))
    assert len(results) == len(utterances) and doubtful(results)[0].id == utterances[20].id


@pytest.mark.parametrize(
    ("lead", "noise", "gain", "offset"),
    [(20, 0.001, 1, 0), (20, 0, 1, 0), (50, 0, 1, 0), (0, 0, 0.01, 0), (0, 0, 1, 0.2)],
)
def test_silence_gain_and_offset_move_no_boundary(trained, lead, noise, gain, offset):
    speech = joined(quiet(lead, noise), say(), quiet(lead / 4, noise))
    result = trained.align((gain * speech.samples + offset, RATE), TEXT)
    moved = [replace(word, start=word.start - lead, end=word.end - lead) for word in result.words]
    errors = time_errors(moved, trained.align(audio(say()), TEXT).words)
    assert errors.mean() < 0.005 and errors.max() < 0.04  # A short pause may come or go.
    assert np.isfinite([result.score, *(phone.score for phone in result.phones)]).all()


def test_times_do_not_drift_at_22050_hz(trained):
    speech, lead = say(rate=22050), 120
    samples = np.pad(speech.samples, (lead * 22050, 77))
    result = trained.align((samples, 22050), TEXT)
    true = [replace(word, start=word.start + lead, end=word.end + lead) for word in speech.words]
    assert_on_time(result.words, true)
    assert result.end == pytest.approx(len(samples) / 22050, abs=1e-6)


def test_audio_of_mixed_formats_and_rates(trained, tmp_path):
    wide = say(rate=48000)
    stereo = replace(wide, samples=np.column_stack([wide.samples, 0.5 * wide.samples]))
    write(tmp_path / "stereo.WAV", stereo, subtype="PCM_24")
    write(tmp_path / "float.wav", say(rate=22050), subtype="FLOAT")
    write(tmp_path / "lossy.mp3", say(rate=44100))
    write(tmp_path / "sphere.wav", say(), format="NIST")
    write(tmp_path / "packed.flac", say())
    aligned, heard = trained.align_corpus(tmp_path), trained.transcribe_corpus(tmp_path)
    assert [result.text for result in heard] == [result.text for result in aligned] == [TEXT] * 5
    for result in aligned:
        assert_on_time(result.words, say().words)


def test_narrow_band_audio_is_aligned_and_explained(trained, caplog):
    result = trained.align(audio(say(rate=8000)), TEXT)
    assert time_errors(result.words, say().words).mean() < 0.05
    assert "8000 Hz" in caplog.text


def test_punctuation_and_case_change_nothing_but_the_spelling(trained):
    result = trained.align(audio(say()), '"Please," MOVE the green box -- behind (the) Window.')
    assert result.text == "Please MOVE the green box behind the Window"
    assert result.phones == trained.align(audio(say()), TEXT).phones


@pytest.mark.parametrize(
    ("listed", "written"),
    [
        (unicodedata.normalize("NFD", "boîte"), "boîte"),
        ("b'ox", "b’ox"),
        ("'ox", "'ox"),
        ("kızıl", "KIZIL"),
        ("iz", "İZ"),
        ("അവന്\u200d", "അവൻ"),
        ("b-ox", "b-ox"),
    ],
)
def test_a_word_finds_its_entry_however_it_is_encoded(trained, tmp_path, listed, written):
    phones = " ".join(trained.pronounce("box")[0].phones)
    (tmp_path / "more.dict").write_text(f"{listed} {phones}\n", "utf-8")
    write(tmp_path / "in" / "a.wav", say(), TEXT.replace("box", written))
    results = trained.align_corpus(tmp_path / "in", lexicon=tmp_path / "more.dict")
    word = results.only().words[4]
    assert (word.label, " ".join(phone.label for phone in word.phones)) == (written, phones)
    assert not results.unknown_words


@pytest.mark.parametrize(("word", "is_guessed"), [("jugs", True), ("ящик", False), ("63", None)])
def test_unknown_words_are_listed_and_their_neighbours_keep_their_times(
    trained, tmp_path, word, is_guessed
):
    speech = say(TEXT.replace("box", word)) if word.isascii() else say()
    write(tmp_path / "a.wav", speech, TEXT.replace("box", word))
    results = trained.align_corpus(tmp_path)
    assert results.unknown_words == {word: 1}
    words = results.only().words
    assert words[4].label == word
    assert_on_time(words[:4] + words[5:], speech.words[:4] + speech.words[5:])
    assert is_guessed in (None, [phone.label for phone in words[4].phones] != ["spn"])


@pytest.mark.parametrize(
    ("seconds", "text", "reason"),
    [(2, TEXT, "silen"), (0.03, TEXT, "too short"), (0.001, TEXT, "window"), (2, "...", "empty")],
)
def test_what_cannot_be_aligned_is_refused_with_its_reason(trained, seconds, text, reason):
    with pytest.raises(SenoneError, match=reason):
        trained.align(audio(quiet(seconds, 0)), text)


def test_text_in_another_script_is_refused(trained):
    with pytest.raises(SenoneError, match="give no model"):
        trained.align(audio(say()), "передвинь зелёный ящик")


@pytest.mark.parametrize("sentences", [4, 25])
def test_an_excerpt_is_found_in_a_text_that_is_far_too_long(trained, sentences):
    texts = new_sentences(sentences)
    speech, book = joined(*map(say, texts)), "nobody reads these pages aloud " * 1000
    result = trained.align(audio(speech), " ".join([book, *texts, book]))
    assert result.text == text_of(speech)
    assert_on_time(result.words, speech.words)
    assert sum(doubt.label.count("nobody") for doubt in result.doubts) == 2000


@pytest.mark.parametrize("sentences", [20, 30, 40])
def test_a_long_recording_in_which_no_word_is_found_is_a_problem(trained, sentences):
    speech = joined(*map(say, new_sentences(sentences)))
    with pytest.raises(SenoneError, match="no word of its transcript"):
        trained.align(
            audio(speech),
            " ".join(
                map("".join, product("bdfgkpvz", ["oo", "ee"], "bdfgkpvz", ["oy", "ow", "ar"]))
            ),
        )


@pytest.mark.parametrize("states", [False, True])
def test_words_have_phones_and_states_and_phones_only_states(trained, states, tmp_path):
    aligned = trained.align(audio(say()), TEXT, states=states)
    write_alignments(tmp_path / "a.json", [aligned])
    for alignment in (
        aligned,
        pickle.loads(pickle.dumps(aligned)),
        *read_alignments(tmp_path / "a.json"),
    ):
        word = alignment.words[0]
        assert [state.label for state in word.states] == ["1", "2", "3"] * len(word.phones) * states
        assert word.phones[0].states == word.states[:3] and word.phones[0].phones == ()


def test_doubts_have_kinds_and_words(trained):
    extra = "yellow little purple bottle"
    [doubt] = trained.align(audio(say()), f"{TEXT} {extra}").doubts
    assert doubt.kind == senone.DoubtKind.NOT_SPOKEN and doubt.words == tuple(extra.split())
    assert doubt.label == f"not spoken: {extra}" and pickle.loads(pickle.dumps(doubt)) == doubt
