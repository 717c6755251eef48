"""Transcripts that belong to other recordings."""

from dataclasses import replace
from string import ascii_lowercase

import numpy as np
import pytest

import senone
from senone import SenoneError
from senone.corpus import Corpus
from senone.training import Monophones, Recipe, transcript_order

QUICK = Recipe((Monophones(passes=1),))


@pytest.fixture(scope="module")
def utterances(synthetic):
    return senone.read_corpus(synthetic / "train").utterances


def shifted(utterances, rows, start=0):
    """From `start` on, each transcript is that of the recording `rows` later."""
    order = np.arange(len(utterances))
    order[start:] = np.roll(order[start:], -rows)
    return reordered(utterances, order)


def reordered(utterances, order):
    pairs = zip(utterances, order, strict=True)
    return Corpus(tuple(replace(utterance, text=utterances[n].text) for utterance, n in pairs))


@pytest.mark.parametrize("has_lexicon", [False, True])
@pytest.mark.parametrize(
    ("rows", "share", "cause"),
    [(1, 0, "next recording"), (-1, 0.5, "previous recording"), (3, 0, "3 rows later")],
)
def test_a_shift_is_named_with_its_start(utterances, synthetic, has_lexicon, rows, share, cause):
    start, lexicon = int(share * len(utterances)), synthetic / "lexicon.txt"
    with pytest.raises(SenoneError, match=f"shifted.*{cause}") as refusal:
        corpus = shifted(utterances, rows, start)
        senone.train(corpus, lexicon=lexicon if has_lexicon else None, recipe=QUICK)
    named = [
        n for n, utterance in enumerate(utterances) if f" {utterance.id} " in str(refusal.value)
    ]
    assert abs(named[0] - start) <= 10


def test_a_short_run_is_heard(utterances, synthetic, monkeypatch):
    monkeypatch.setattr(transcript_order, "_SPREAD", 1e6)
    with pytest.raises(SenoneError, match="next recording"):
        senone.train(shifted(utterances[:20], 1), lexicon=synthetic / "lexicon.txt", recipe=QUICK)


def test_a_spelling_that_misleads_the_built_in_model_is_no_fault(utterances, monkeypatch):
    monkeypatch.setattr(transcript_order, "_SPREAD", 1e6)
    cipher = str.maketrans(ascii_lowercase, ascii_lowercase[::-1])
    by_length = sorted(utterances, key=lambda utterance: len(utterance.text))
    corpus = Corpus(tuple(replace(u, text=u.text.translate(cipher)) for u in by_length))
    assert not senone.train(corpus, recipe=QUICK).history.left_out


def test_adapting_refuses_too(utterances, trained):
    with pytest.raises(SenoneError, match="next recording"):
        senone.adapt(trained, shifted(utterances, 1))
    order = np.random.default_rng(0).permutation(len(utterances))
    with pytest.raises(SenoneError, match="no better than other"):
        senone.adapt(trained, reordered(utterances, order))


def test_where_lengths_say_nothing_the_sound_decides(utterances, monkeypatch):
    monkeypatch.setattr(transcript_order, "_SPREAD", 1e6)
    senone.train(Corpus(utterances), recipe=QUICK)
    with pytest.raises(SenoneError, match="previous recording"):
        senone.train(shifted(utterances, -1), recipe=QUICK)


@pytest.mark.parametrize("period", [1, 2, 5])
def test_the_same_sentences_over_and_over_are_no_shift(utterances, period):
    repeated = (replace(utterances[n % period], id=str(n)) for n in range(100))
    senone.train(Corpus(tuple(repeated)), recipe=QUICK)


def test_a_table_that_is_sorted_by_text(utterances, monkeypatch):
    monkeypatch.setattr(transcript_order, "_SPREAD", 1e6)
    blocks = [replace(utterances[n // 8], id=str(n)) for n in range(400)]
    senone.train(Corpus(tuple(blocks)), recipe=QUICK)
    with pytest.raises(SenoneError, match="next recording"):
        senone.train(shifted(blocks, 1), recipe=QUICK)


def test_a_few_wrong_transcripts_stop_nothing(utterances):
    order = np.arange(len(utterances))
    order[::10] = order[::10][::-1].copy()
    senone.train(reordered(utterances, order), recipe=QUICK)


@pytest.mark.parametrize("seed", range(20))
def test_lengths_of_chance_give_no_proof(seed):
    random = np.random.default_rng(seed)
    speech, lengths = np.exp(random.normal(5, random.uniform(0.1, 1), (2, 2000))).astype(int) + 1
    support = transcript_order._length_evidence(speech, lengths)
    assert transcript_order._likeliest_shift(support)[0].evidence < transcript_order._PROOF_OF_SHIFT


def test_long_recordings_are_refused_before_they_are_cut(utterances, monkeypatch):
    monkeypatch.setattr("senone.training.long_recordings.LONG", 0.0)
    monkeypatch.setattr("senone.training.trainer.cut_in_any_language", None)
    with pytest.raises(SenoneError, match="next recording"):
        senone.train(shifted(utterances, 1), recipe=QUICK)
