from collections import Counter

import numpy as np
import pytest
from lm.reference import kneser_ney, word_scores, zipf_sentences

from senone.lm import estimate, estimate_from_symbols, perplexity, read_arpa, write_arpa
from senone.lm.estimation.counting import _tally
from senone.runtime.errors import SenoneError

DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


@pytest.mark.parametrize("order", [1, 2, 3])
def test_probabilities_equal_the_textbook_formulas(order):
    sentences = zipf_sentences(2, 700)
    model = estimate(sentences, order)
    probability = kneser_ney(sentences, order, len(model.words) - 1)
    for sentence in [*sentences[:5], ["w9", "<unk>", "w7", "w0", "w8"]]:
        words = ("<s>", *sentence, "</s>")
        expected = [
            probability(words[max(0, i - order + 1) : i], words[i]) for i in range(1, len(words))
        ]
        assert np.exp(word_scores(model, words[1:])) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("order", [1, 2, 3, 5])
@pytest.mark.parametrize(
    "sentences",
    [
        zipf_sentences(3, 150),
        [["hello"]],
        [["the", "cat", "saw", "the", "dog"]],
        [[digit] for digit in DIGITS],
        [[digit] for digit in DIGITS] * 120,
        [["la"] * 50],
    ],
)
def test_every_distribution_sums_to_one_and_rules_nothing_out(sentences, order, tmp_path):
    write_arpa(estimate(sentences, order, vocabulary=["unseen"]), tmp_path / "lm.arpa")
    model = read_arpa(tmp_path / "lm.arpa")
    symbols = [symbol for symbol, word in enumerate(model.words) if word != "<s>"]
    states = np.arange(len(model.automaton.backoff_states))
    log_probs, _ = model.score(np.repeat(states, len(symbols)), np.tile(symbols, len(states)))
    assert np.exp(log_probs).reshape(len(states), -1).sum(axis=1) == pytest.approx(1, abs=1e-4)
    assert log_probs.min() > -25


def test_isolated_digits_are_predicted_as_such():
    sentences = [[digit] for digit in DIGITS] * 120
    model = estimate(sentences, order=5)
    assert model.order == 3
    assert perplexity(model, sentences).perplexity == pytest.approx(10**0.5, rel=0.02)


def test_spellings_merge_under_the_commonest():
    text = [["Café", "CAFE\u0301", "open"], ["Café", "<UNK>"]]
    model = estimate(text, vocabulary=["OPEN", "Shut"])
    assert model.words == ("<unk>", "<s>", "</s>", "Café", "Shut", "open")
    plain = estimate([["Café", "Café", "open"], ["Café", "<unk>"]], vocabulary=["Shut"])
    np.testing.assert_array_equal(model.ngrams.log_probs, plain.ngrams.log_probs)


def test_words_of_the_vocabulary_alone_are_as_probable_as_unknown_ones():
    model = estimate(zipf_sentences(4, 50), vocabulary=["new"])
    assert word_scores(model, ["w0", "new"]) == word_scores(model, ["w0", "<unk>"])


def test_marks_in_the_text_are_sentence_breaks():
    marked = estimate([["<s>", "a", "b", "</s>", "<S>", "b", "</S>"], []])
    plain = estimate([["a", "b"], ["b"]])
    assert marked.words == plain.words
    np.testing.assert_array_equal(marked.ngrams.log_probs, plain.ngrams.log_probs)


def test_estimation_from_symbols():
    words = ["x", "y", "<s>", "</s>", "<unk>"]
    model = estimate_from_symbols(words, np.array([0, 1, 1, 1]), np.array([3, 1]))
    expected = word_scores(estimate([["x", "y", "y"], ["y"]]), ["y", "y", "x", "</s>"])
    assert word_scores(model, ["y", "y", "x", "</s>"]) == pytest.approx(expected)
    with pytest.raises(ValueError, match="do not fit"):
        estimate_from_symbols(words, np.array([7]), np.array([1]))


def test_unusable_requests_are_refused():
    with pytest.raises(SenoneError, match="no words"):
        estimate([[], []])
    with pytest.raises(SenoneError, match="from 1 to 32"):
        estimate([["a"]], order=33)
    with pytest.raises(TypeError, match="sequence of words"):
        estimate(["a whole sentence"])


@pytest.mark.parametrize("size", [5, 2**56], ids=["packed", "too wide to pack"])
def test_counts_of_bigrams(size):
    stream = np.random.default_rng(0).integers(1, 5, 300)
    keys, indices, counts = _tally(pairs := stream[:-1] * size + stream[1:])
    assert [*zip(keys, counts, strict=True)] == sorted(Counter(pairs).items())
    assert (keys[indices] == pairs).all()
