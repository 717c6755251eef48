from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import numpy as np
import pytest
from spoken import (
    RATE,
    assert_on_time,
    audio,
    jingle,
    joined,
    new_sentences,
    quiet,
    say,
    text_of,
    unlabelled,
)

from senone.acoustic import AcousticModel
from senone.alignment import anchors, cutting
from senone.alignment.cutting import cut_corpus
from senone.alignment.sounds import ADVANCE, SKIP, STAY
from senone.corpus import Corpus, utterance_from_samples
from senone.lexicon.texts import Texts
from senone.scorers import AcousticScorer
from senone.search.transcripts import Transcripts
from senone.universal import universal_model

SOUNDS, BLOCK = 60, 50
OTHER = "this is a recording for the public domain, read by a volunteer from scotland"


@pytest.mark.parametrize("seed", range(3))
def test_the_forward_pass_agrees_with_all_paths_counted_one_by_one(seed):
    random = np.random.default_rng(seed)
    ratios, odds = random.lognormal(size=(4, 3)), random.lognormal(size=7)
    sounds, wanted = random.integers(3, size=7).astype(np.uint32), np.zeros(7)
    for first, *moves in product(range(7), *[range(3)] * 4):
        if (states := first + np.cumsum(moves))[-1] < 7:
            steps = np.take([STAY, ADVANCE, SKIP], moves) * ratios[range(4), sounds[states]]
            wanted[states[-1]] += odds[first] * steps.prod()
    anchors._forward(ratios, sounds, odds, np.arange(7))
    assert odds == pytest.approx(wanted)


def reading(*passages, states, repeats=1):
    """Anchors, and the true state at each, where each step says one state; -1 is other speech."""
    random = np.random.default_rng(0)
    sounds = np.tile(random.integers(SOUNDS, size=states), repeats).astype(np.uint32)
    true = np.concatenate([np.full(p, -1) if np.isscalar(p) else np.array(p) for p in passages])
    spoken = np.where(true < 0, random.integers(SOUNDS, size=len(true)), sounds[true])
    evidence = np.full((len(true), SOUNDS), 0.3, np.float16)
    evidence[range(len(true)), spoken] = 5
    checks = np.arange(0, len(true) + 1, BLOCK)
    rows = anchors.matches(evidence, checks, sounds)
    checks, found = checks[rows[rows[:, 2] > 0, 0]], rows[rows[:, 2] > 0, 1]
    return found, true[checks - 1]


@pytest.mark.parametrize(
    "passages",
    [
        [3000, range(4000), 1000],
        [range(2000), 5000, range(2000, 4000)],
        [range(2000), range(150_000, 152_000)],
        [range(2000), 9000, range(150_000, 152_000)],
        [range(90_000, 94_000)],
        [range(60_000, 60_500), range(4000)],
        [range(2000), range(1500, 4000)],
    ],
    ids=["preamble", "unwritten", "far skip", "both", "chapter", "trailer", "read again"],
)
def test_anchors_follow_a_reading_through_a_book(passages):
    found, true = reading(*passages, states=200_000)
    assert np.abs(found - true).max() <= 1 and (np.diff(found) >= 0).all()
    assert 4000 / BLOCK - 10 <= len(found) <= 4000 / BLOCK


def test_a_text_that_repeats_itself_is_read_from_its_start():
    found, true = reading(500, range(2000), 1000, range(2000, 9000), states=3000, repeats=3)
    assert np.abs(found - true).max() <= 1 and len(found) > 9000 / BLOCK - 10


def test_other_speech_has_no_anchors_and_its_search_does_not_grow_with_the_text(monkeypatch):
    sizes, forward = [], anchors._forward
    monkeypatch.setattr(anchors, "_forward", lambda *a: (sizes.append(len(a[1])), forward(*a)))
    assert not len(reading(50_000, states=200_000)[0])
    assert np.mean(sizes) < 20_000


@cache
def book():
    return [say(text) for text in new_sentences(30)]


def under(speech, sound, decibels):
    added = np.resize(sound.samples, len(speech.samples))
    added *= speech.samples.std() / added.std() / 10 ** (decibels / 20)
    return replace(speech, samples=speech.samples + added)


def segments(system, speech, text=None):
    whole = utterance_from_samples(*audio(speech), text or text_of(speech))
    return cut_corpus(system, Corpus((whole,)))


def assert_holds_its_words(corpus, speech, least=1.0):
    middles = [(word.label, (word.start + word.end) / 2) for word in speech.words]
    for part in corpus.utterances:
        assert part.text.split() == [word for word, at in middles if part.start < at < part.end]
    assert sum(len(part.text.split()) for part in corpus.utterances) >= least * len(middles)


RECORDINGS = {
    "plain": lambda: joined(*book()),
    "preamble": lambda: joined(unlabelled(say(OTHER)), *book()),
    "long silence": lambda: joined(*book()[:15], quiet(100), *book()[15:]),
    "digital silence": lambda: joined(quiet(50, 0), *book(), quiet(50, 0)),
    "music between": lambda: joined(jingle(50), *book()[:15], jingle(50), *book()[15:]),
    "music under": lambda: under(joined(*book()), jingle(9), 10),
    "noise": lambda: under(joined(*book()), quiet(9), 10),
}


@pytest.mark.parametrize("kind", RECORDINGS)
def test_segments_hold_their_words(trained, kind):
    speech = RECORDINGS[kind]()
    corpus = segments(trained.system(), speech)
    assert_holds_its_words(corpus, speech)
    assert max(part.end - part.start for part in corpus.utterances) < 25


@pytest.mark.parametrize("kind", ["plain", "preamble", "music under"])
def test_a_model_that_reads_english_by_its_letters_will_do(kind):
    speech = RECORDINGS[kind]()
    assert_holds_its_words(segments(universal_model().system(), speech), speech)


@dataclass(frozen=True, eq=False)
class Blurred(AcousticScorer):
    """In units of its own, and with errors that leave few frames their best senone."""

    acoustic: AcousticModel
    exact: AcousticScorer
    scale = 10.0

    def log_likelihoods(self, frames):
        scores = self.exact.log_likelihoods(frames)
        return (scores + np.random.default_rng(0).normal(0, 15, scores.shape)) / 10


def test_any_scorer_will_do(trained):
    system = replace(trained.system(), scorer=Blurred(trained.acoustic, trained.scorer))
    assert_holds_its_words(segments(system, joined(*book())), joined(*book()))


def test_what_does_not_match_is_listed_and_short_utterances_stay(trained):
    speech, pages = joined(*book()), "nobody reads these pages aloud " * 500
    text = " ".join([text_of(joined(*book()[:15])), pages, text_of(joined(*book()[15:]))])
    corpus = segments(trained.system(), speech, text)
    assert_holds_its_words(corpus, speech, least=0.9)
    assert ["does not match the text" in problem.reason for problem in corpus.problems] == [True]
    assert not segments(trained.system(), speech, pages).utterances
    short = Corpus((utterance_from_samples(say().samples, RATE, "any text"),))
    assert cut_corpus(trained.system(), short) == short


def test_words_stay_beside_their_neighbours_across_long_other_speech(trained):
    other = [unlabelled(say(OTHER))] * 12
    speech = joined(*other, *book()[:15], *other, *book()[15:])
    assert_on_time(trained.align(audio(speech), text_of(speech)).words, speech.words)


def test_a_long_text_with_no_anchors_is_not_aligned_whole(trained, monkeypatch):
    monkeypatch.setattr(cutting, "_MOST_UNMATCHED", 10.0)
    whole = utterance_from_samples(*audio(joined(*book())), "nobody reads these pages aloud " * 30)
    words = Texts.of([whole], trained.lexicon).sentences[whole.id]
    text = Transcripts.of([words], trained.acoustic.inventory, trained.pauses)
    [places] = cutting.cut(trained.system(), trained.front_end.analyse([whole]), text).places
    assert places[0] == 0 and places[-1] == 149 and len(places) < 100
