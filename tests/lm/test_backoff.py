"""Smoothing, cut-offs, pruning and merging, against textbook formulas and KenLM."""

import math
from collections import Counter

import numpy as np
import pytest
from lm.reference import (
    arpa_text,
    assert_sums_to_one,
    backed_off,
    random_table,
    table_of,
    word_scores,
    zipf_sentences,
)

from senone import SenoneError, lm

METHODS = ["kneser-ney", "witten-bell", "katz"]
TEXT, OTHER, HELD_OUT = zipf_sentences(1, 600), zipf_sentences(2, 60), zipf_sentences(3, 40)


def counts_of(sentences, order):
    padded = [("<s>", *sentence, "</s>") for sentence in sentences]
    return Counter(s[n : n + order] for s in padded for n in range(len(s) - order + 1))


def written_models(order):
    for method in METHODS:
        yield lm.estimate(TEXT, lm.NgramSettings(order, method))
        yield lm.estimate(TEXT, lm.NgramSettings(order, method, min_counts=(2,)))
        yield lm.estimate(TEXT, lm.NgramSettings(order, method, prune=1e-4))
    shifted = [[word + "x" * (len(word) % 2) for word in sentence] for sentence in OTHER]
    yield lm.merge(lm.Mixture.of([lm.estimate(TEXT, 2), lm.estimate(shifted, order)], [3, 1]))


@pytest.mark.parametrize("order", range(2, 7))
def test_kenlm_agrees_on_every_file_and_all_distributions_sum_to_one(order, tmp_path):
    kenlm = pytest.importorskip("kenlm")
    for model in written_models(order):
        lm.save_lm(model, tmp_path / "lm.arpa")
        peer = kenlm.Model(str(tmp_path / "lm.arpa"))
        total = sum(peer.score(" ".join(sentence)) for sentence in HELD_OUT)
        expected = 10 ** (-total / sum(len(sentence) + 1 for sentence in HELD_OUT))
        assert lm.perplexity(model, HELD_OUT).perplexity == pytest.approx(expected, rel=1e-4)
        assert_sums_to_one(model, TEXT[:8] + HELD_OUT[:8])


def test_witten_bell_follows_its_formula():
    model = lm.estimate([["a", "b"], ["a", "a", "b"]], lm.NgramSettings(2, "witten-bell"))
    a, b = (3 + 3 / 4) / (7 + 3), (2 + 3 / 4) / (7 + 3)
    expected = [(2 + a) / (2 + 1), (2 + 2 * b) / (3 + 2), a / (2 + 1)]
    assert np.exp(word_scores(model, "aba")) == pytest.approx(expected, rel=1e-5)


def test_katz_uses_good_turing_discounts_and_trusts_large_counts():
    # Each bigram is alone after its history; 4000 / r**3 of them occur r times.
    having = {r: 4000 // r**3 for r in range(1, 10)}
    text = [["h", f"w{r}-{n}"] for r in having for n in range(having[r]) for _ in range(r)]
    model, pairs = lm.estimate(text, lm.NgramSettings(2, "katz")), counts_of(text, 2)
    n = Counter(pairs.values())
    for r in (1, 2, 7, 9):
        trusted = 8 * n[8] / n[1]
        ratio = ((r + 1) * n[r + 1] / (r * n[r]) - trusted) / (1 - trusted) if r <= 7 else 1
        found = math.exp(word_scores(model, ["h", f"w{r}-0"])[1])
        assert found == pytest.approx(ratio * r / len(text), rel=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_a_text_that_leaves_no_word_unseen_still_sums_to_one(method):
    text = [["a"] * 20, ["a", "<unk>"] * 10] * 10
    assert_sums_to_one(lm.estimate(text, lm.NgramSettings(3, method)), [["a", "<unk>", "<unk>"]])


@pytest.mark.parametrize("method", METHODS)
def test_cut_offs_keep_just_the_frequent_ngrams(method):
    table = table_of(lm.estimate(TEXT, lm.NgramSettings(4, method, min_counts=(2, 3))))
    for order, least in [(2, 2), (3, 3), (4, 3)]:
        frequent = {gram for gram, count in counts_of(TEXT, order).items() if count >= least}
        assert {gram for gram in table if len(gram) == order} == frequent


def test_pruning_removes_the_ngrams_of_least_relative_entropy():
    model = lm.estimate(OTHER, 2)
    table, words = table_of(model), [word for word in model.words if word != "<s>"]
    rises = {}
    for gram in (gram for gram in table if len(gram) == 2):
        old = np.exp([backed_off(table, gram[:1], word) for word in words])
        lower = np.exp([backed_off(table, (), word) for word in words])
        listed = np.array([(gram[0], word) in table and word != gram[1] for word in words])
        new = np.where(listed, old, lower * (1 - old[listed].sum()) / lower[~listed].sum())
        history = math.exp(backed_off(table, (), gram[0].replace("<s>", "</s>")))
        rises[gram] = math.expm1(history * (old * np.log(old / new)).sum())
    expected = {gram for gram, rise in rises.items() if rise >= 3e-4}
    assert 0 < len(expected) < len(rises)
    assert {gram for gram in table_of(lm.prune(model, 3e-4)) if len(gram) == 2} == expected


def test_pruning_to_a_size_keeps_the_parts_of_each_ngram():
    model = lm.estimate(TEXT, 4)
    table = table_of(lm.prune(model, size=len(model.words) + 300))
    assert len(table) == len(model.words) + 300
    assert all(gram[1:] in table and gram[:-1] in table for gram in table if len(gram) > 1)
    with pytest.raises(SenoneError, match="includes the unigrams"):
        lm.prune(model, size=3)


@pytest.mark.parametrize("smoothing", ["kneser-ney", "witten-bell", "katz"])
def test_unigrams_alone_can_be_pruned_and_merged(smoothing):
    model = lm.estimate(TEXT, lm.NgramSettings(1, smoothing))
    bare = lm.prune(lm.estimate(TEXT, 3), size=len(model.words))
    for each in (model, bare):
        for same in (lm.prune(each, 1e-3), lm.merge(lm.Mixture.of([each, each]))):
            assert same.ngrams.log_probs == pytest.approx(each.ngrams.log_probs, abs=1e-5)


def test_pruning_mends_a_file_that_sums_to_over_one(tmp_path, caplog):
    half = (math.log10(0.5), None)
    table = {("<s>",): (-99, 0), ("</s>",): half, ("a",): half, ("<s>", "</s>"): (0, None)}
    (tmp_path / "lm.arpa").write_text(arpa_text(table, 2))
    pruned = lm.prune(lm.load_lm(tmp_path / "lm.arpa"), 1e-9)
    assert np.exp(word_scores(pruned, ["a"])) == pytest.approx([1 / 3])
    assert "over one" in caplog.text


@pytest.mark.parametrize("seed", range(10))
def test_merged_ngrams_have_the_mixtures_probability_even_from_files_with_gaps(seed, tmp_path):
    models, tables = [], [random_table(seed, 4, False), random_table(seed + 50, 3, False)]
    for table, order in zip(tables, (4, 3), strict=True):
        (tmp_path / "lm.arpa").write_text(arpa_text(table, order))
        models.append(lm.load_lm(tmp_path / "lm.arpa"))
    merged = table_of(lm.merge(lm.Mixture.of(models, [0.7, 0.3])))
    assert merged.keys() >= tables[0].keys() | tables[1].keys()
    for gram, (log10, _) in merged.items():
        first, second = (math.exp(backed_off(table, gram[:-1], gram[-1])) for table in tables)
        assert 10**log10 == pytest.approx(0.7 * first + 0.3 * second, rel=1e-4)
        assert len(gram) == 1 or gram[1:] in merged


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"smoothing": "kats"}, "did you mean 'katz'"),
        ({"min_counts": (3, 2)}, "do not fall"),
        ({"min_counts": (1, 2, 2)}, "at most 2"),
        ({"prune": float("nan")}, "threshold"),
    ],
)
def test_wrong_settings_are_refused(settings, message):
    with pytest.raises(SenoneError, match=message):
        lm.NgramSettings(**settings)
