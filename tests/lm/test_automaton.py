import random
from functools import partial

import numpy as np
import pytest
from lm.reference import arpa_text, backed_off, random_table, walk, word_scores, zipf_sentences
from safetensors.numpy import load, save

from senone.lm import NO_SYMBOL, NgramModel, estimate, read_arpa, write_arpa
from senone.lm.automaton import step_batch
from senone.runtime.errors import SenoneError


def model_of(table, order, folder):
    (folder / "lm.arpa").write_text(arpa_text(table, order))
    return read_arpa(folder / "lm.arpa")


def search_total(model, words):
    symbols = map(model.words.index, words)
    return sum(walk(partial(step_batch, model.automaton), model.automaton.start, symbols)[0])


def random_sentences(seed):
    rng = random.Random(seed)
    return [[*rng.choices("abc", k=rng.randrange(8)), "</s>"] for _ in range(15)]


@pytest.mark.parametrize("seed", range(40))
def test_scores_follow_the_definition_of_back_off_with_any_ngrams_missing(seed, tmp_path):
    order = 1 + seed % 5
    table = random_table(seed, order, closed=False)
    model = model_of(table, order, tmp_path)
    write_arpa(model, tmp_path / "again.arpa")
    copies = [
        read_arpa(tmp_path / "again.arpa"),
        NgramModel.from_arrays(list(model.words), load(save(model.to_arrays()))),
    ]
    for words in random_sentences(seed):
        expected = [backed_off(table, ("<s>", *words[:i]), word) for i, word in enumerate(words)]
        for version in [model, *copies]:
            assert word_scores(version, words) == pytest.approx(expected, abs=1e-4)
            assert search_total(version, words) == pytest.approx(sum(expected), abs=1e-3)


@pytest.mark.parametrize("seed", range(8))
def test_sentence_totals_equal_kenlm(seed, tmp_path):
    kenlm = pytest.importorskip("kenlm")
    order = 2 + seed % 4
    model = model_of(random_table(seed, order, closed=True), order, tmp_path)
    peer = kenlm.Model(str(tmp_path / "lm.arpa"))
    for words in random_sentences(seed):
        expected = peer.score(" ".join(words[:-1])) * np.log(10)
        assert search_total(model, words) == pytest.approx(expected, abs=1e-3)


def test_only_histories_with_successors_are_states(tmp_path):
    table = {
        ("<s>",): (-99, -0.5),
        ("</s>",): (-1, -99),
        ("a",): (-1, -0.25),
        ("b",): (-1, -2),
        ("<s>", "a"): (-0.5, -0.125),
        ("a", "b"): (-0.75, -3),
        ("<s>", "a", "b"): (-0.125, None),
    }
    automaton = model_of(table, 3, tmp_path).automaton
    assert automaton.first_arcs.tolist() == [0, 4, 5, 6, 7]
    assert automaton.backoff_states.tolist() == [-1, 0, 0, 2]
    assert automaton.targets.tolist() == [1, 0, 2, 0, 3, 0, 0]
    assert automaton.log_probs / np.log(10) == pytest.approx([-99, -1, -1, -3, -0.5, -5.75, -5.125])
    assert (automaton.start, automaton.end) == (1, 1)
    assert [array.dtype.name for array in automaton[:6]] == 2 * ["int32", "int32", "float32"]


def test_a_symbol_with_no_arc_scores_log_zero_and_a_foreign_state_is_refused():
    model = estimate([["a", "b"]])
    log_probs, states = model.score(np.full(2, model.start), np.array([NO_SYMBOL, 5]))
    assert log_probs.tolist() == [-np.inf, -np.inf]
    assert states.tolist() == [0, 0]
    with pytest.raises(ValueError, match="state"):
        model.score(np.array([99]), np.array([0]))


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("symbols", lambda a: np.append(a[:-1], 60000).astype(np.uint16)),
        ("symbols", lambda a: a[::-1]),
        ("symbols", lambda a: a.astype(np.float32)),
        ("log_probs", lambda a: a[:-1]),
        ("log_probs", lambda a: a * np.nan),
        ("backoffs", lambda a: a[None]),
        ("contexts", lambda a: a[::-1]),
        ("contexts", lambda a: a.astype(np.uint32) + 200),
        ("successors", lambda a: a.astype(np.uint32) << 20),
        ("counts", lambda a: a[:0]),
        ("counts", lambda a: np.array([a[0], a[1] + 1, a[2] - 1], np.uint32)),
    ],
)
def test_damaged_arrays_are_refused(name, damage):
    model = estimate(zipf_sentences(0, 50))
    arrays = model.to_arrays()
    with pytest.raises(SenoneError, match="damaged"):
        NgramModel.from_arrays(model.words, arrays | {name: damage(arrays[name])})


def test_missing_parts_are_refused():
    model = estimate([["a", "b"]])
    with pytest.raises(SenoneError, match="words"):
        NgramModel.from_arrays(model.words[:-1], model.to_arrays())
    with pytest.raises(SenoneError, match="missing"):
        NgramModel.from_arrays(model.words, {})
