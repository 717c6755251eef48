import logging

import numpy as np
import pytest
from spoken import TEXT, audio, say

from senone import SenoneError
from senone.lm import Mixture, estimate
from senone.lm.unigrams import sampled_unigram
from senone.search.decoding import Beams
from senone.search.lattice import best_path, rescore


class Opaque:
    """N-grams that the recogniser cannot see to be n-grams."""

    def __init__(self, lm):
        self.lm, self.words, self.start = lm, lm.words, lm.start
        self.end, self.unknown, self.score = lm.end, lm.unknown, lm.score


class Unforgetting(Opaque):
    """The same probabilities, but no two histories share a state."""

    def __init__(self, lm):
        super().__init__(lm)
        self.inner, self.start, self.score = [lm.start], 0, self.extend

    def extend(self, states, symbols):
        log_probs, after = self.lm.score(np.array(self.inner)[states], symbols)
        self.inner += after.tolist()
        return log_probs, list(range(len(self.inner) - len(after), len(self.inner)))

    def fresh(self):
        return Unforgetting(self.lm)


def test_rescoring_finds_what_the_ngrams_themselves_find(trained):
    direct = trained.transcribe(audio(say()))
    for lm in (Opaque(trained.lm), Unforgetting(trained.lm)):
        found = trained.recogniser(lm, adapt=True).transcribe(audio(say()))
        assert found.text == direct.text == TEXT
        assert found.score == pytest.approx(direct.score, rel=0.02)
    lm.first_pass = trained.lm
    assert trained.recogniser(lm).transcribe(audio(say())).score == pytest.approx(direct.score)


def test_limited_rescoring_stays_small_and_keeps_the_best_path(trained, monkeypatch):
    monkeypatch.setattr(Beams, "suiting", lambda *_: Beams(3000, 1500, 2000, 25_000))
    wide = trained.recogniser(adapt=False, lattices=True)
    lattice = wide.transcribe(audio(say())).lattice
    limited = rescore(lattice, Unforgetting(trained.lm), 3)
    assert 100 < limited.nodes <= 3 * lattice.nodes
    assert best_path(limited).score == pytest.approx(best_path(lattice).score)


def test_a_sampled_unigram_has_the_frequencies_of_the_model():
    lm = estimate([["a", "b", "a"]] * 50 + [["c"]] * 50, order=3)
    drawn = sampled_unigram(Opaque(lm))
    chances = dict(zip(drawn.words, np.exp(drawn.ngrams.log_probs), strict=True))
    expected = 0.9 * np.array([2, 1, 1, 2]) / 6 + 0.1 / len(lm.words)
    assert [chances[word] for word in ("a", "b", "c", "</s>")] == pytest.approx(expected, abs=0.03)


def test_a_model_is_focused_on_what_the_speaker_said_before(trained, synthetic):
    lm, asked = Opaque(trained.lm), []
    lm.first_pass, lm.focused = trained.lm, lambda said: asked.append(said) or lm
    results = list(trained.recogniser(lm, adapt=False).transcribe_corpus(synthetic / "test"))
    assert len(asked) == len(results) - len({each.speaker for each in results})
    assert asked[1] == [each.text.split() for each in results[:2]]


def test_a_model_that_forbids_the_whole_lattice_is_reported(trained, caplog):
    lm = Opaque(trained.lm)
    lm.first_pass, lm.score = trained.lm, lambda states, _: (np.full(len(states), -np.inf), states)
    with caplog.at_level(logging.WARNING):
        assert trained.recogniser(lm).transcribe(audio(say())).text == TEXT
    assert "forbids" in caplog.text


def test_faults_in_a_users_class_are_named(trained):
    lm = Opaque(trained.lm)
    for answer in (lambda s, _: (s * np.nan, s), lambda s, _: ([0.0], [0])):
        lm.score = answer
        with pytest.raises(SenoneError, match=r"Opaque\.score must give"):
            trained.recogniser(lm)
    del lm.end, lm.score
    with pytest.raises(SenoneError, match="lacks end, score"):
        trained.recogniser(lm)


@pytest.mark.parametrize("decoder", ["tree", "stack"])
def test_words_that_only_a_model_without_ngrams_has_are_recognised(trained, decoder):
    mixture = Mixture.of([estimate([["the", "box"]]), Opaque(trained.lm)])
    assert set(mixture.first_pass.words) == set(mixture.words)
    assert trained.recogniser(mixture, decoder=decoder).transcribe(audio(say())).text == TEXT


def test_a_word_that_a_users_model_lacks_is_not_taken_for_its_last(trained):
    class Flat:
        words, start, end, unknown = ("the", "box", "</s>"), 0, 2, None
        first_pass = trained.lm

        def score(self, states, symbols):
            return np.log([0.3, 0.3, 0.4])[symbols], states

    found = trained.recogniser(Flat(), decoder="stack", adapt=False).transcribe(audio(say()))
    assert set(found.text.split()) <= {"the", "box"}
