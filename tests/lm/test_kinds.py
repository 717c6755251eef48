"""Mixtures, classes, topics and the state-space model, against slow direct calculations."""

import math
import random
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from lm.reference import assert_sums_to_one, topical_documents, word_scores, zipf_sentences

from senone import SenoneError, lm
from senone.lm.classes.clustering import cluster_words
from senone.lm.mixture import fit_weights
from senone.lm.state_space import training as state_space_training
from senone.lm.text import Text
from senone.lm.topics.document_map import map_documents
from senone.lm.topics.rescaling import Rescaled, excesses_of

TEXT, HELD_OUT = zipf_sentences(1, 400), zipf_sentences(3, 40)


def perplexity(model, sentences, **options):
    return lm.perplexity(model, sentences, **options).perplexity_without_unknown


def test_a_mixture_is_the_weighted_sum_over_all_words():
    first, second = lm.estimate([["a", "b"], ["b"]], 2), lm.estimate([["B", "c"], ["c", "c"]], 3)
    mixture = lm.Mixture.of([first, second], [1, 3])
    assert mixture.words[3:] == ("a", "b", "c")
    one = np.exp(word_scores(first, ["a", "b", "<unk>", "</s>"])) * [1, 1, 0, 1]
    two = np.exp(word_scores(second, ["<unk>", "B", "c", "</s>"])) * [0, 1, 1, 1]
    assert np.exp(word_scores(mixture, [*"abc", "</s>"])) == pytest.approx(one / 4 + two * 3 / 4)
    assert_sums_to_one(mixture, ["abc", "ccx"])
    assert mixture.first_pass.words == mixture.words


def test_fitted_weights_beat_all_others():
    models = [lm.estimate(TEXT, 1), lm.estimate(TEXT[:100], lm.NgramSettings(3, "witten-bell"))]
    best = perplexity(lm.Mixture.of(models).fitted(HELD_OUT), HELD_OUT)
    grid = [perplexity(lm.Mixture.of(models, [w, 20 - w]), HELD_OUT) for w in range(1, 20)]
    assert best <= min(grid) + 1e-3 < max(grid)
    assert fit_weights(np.array([[1.0, 0]] * 3 + [[0, 1.0]])) == pytest.approx([0.75, 0.25])


@pytest.mark.parametrize("weights", [[1], [1, 0], [1, -1], [1, math.nan], [1, math.inf]])
def test_wrong_weights_are_refused(weights):
    with pytest.raises(SenoneError, match="weight"):
        lm.Mixture.of([lm.estimate(TEXT[:5])] * 2, weights)


def test_a_fresh_model_has_its_own_states_and_leaves_none_behind():
    mixture = lm.Mixture.of([lm.estimate(TEXT), lm.StateSpace(4, epochs=1).estimate(Text.of(TEXT))])
    copy = lm.fresh(mixture)
    _, state = copy.score(np.array([copy.start]), np.array([3]))
    assert copy.score(np.array([copy.start]), np.array([3]))[1] == state
    for other in (mixture, mixture.models[1], lm.fresh(copy)):
        with pytest.raises(ValueError, match="not one of this model's"):
            other.score(state, np.array([3]))


def class_likelihood(stream, classes):
    pairs = Counter((classes[a], classes[b]) for a, b in pairwise(stream) if b != 1)
    singles = Counter(classes[symbol] for symbol in stream)
    first, second = (sum(n * math.log(n) for n in c.values()) for c in (pairs, singles))
    return first - 2 * second


def test_no_single_move_improves_the_classes():
    text = Text.of([word[:2] for word in sentence] for sentence in TEXT[:60])
    classes, stream = cluster_words(text, 4, 50).tolist(), text.stream().tolist()
    reached = class_likelihood(stream, classes)
    assert classes[:3] == [0, 1, 2] and set(classes[3:]) == {3, 4, 5, 6}
    for word in range(3, len(classes)):
        for other in range(3, 7):
            moved = [*classes[:word], other, *classes[word + 1 :]]
            assert class_likelihood(stream, moved) <= reached + 1e-5


def test_classes_find_parts_of_speech_and_improve_on_word_trigrams():
    rng = random.Random(0)
    text = [[f"{kind}{rng.randrange(20)}" for kind in "ABCD"] for _ in range(500)]
    settings = lm.LmSettings(classes=lm.Classes(8))
    mixture = lm.train(text[:400], settings, vocabulary=["unheard"])
    words, classes = mixture.models
    found = {(word[0], c) for word, c in zip(classes.words[3:], classes.classes[3:], strict=True)}
    assert len(found) == len({c for _, c in found})  # no class mixes two kinds
    assert perplexity(mixture, text[400:]) < 0.95 * perplexity(words, text[400:])
    assert lm.first_pass_of(mixture) is words
    assert_sums_to_one(mixture, text[400:403])


def direct_scores(model, symbols):
    """The equations of the model, in float64."""
    (drive, *direct), out = model.inputs.astype(float), model.outputs
    history, state, scores = [model.begin] * (len(direct) + 1), 0 * drive[0], []
    for symbol in symbols:
        state = state @ model.transition + drive[history[-1]]
        prediction = state + sum(table[history[-1 - k]] for k, table in enumerate(direct))
        odds, group = np.exp(out.vectors @ prediction + out.biases), out.groups[symbol]
        within = odds[out.rows[symbol]] / odds[out.rows[out.groups == group]].sum()
        scores.append(math.log(within * odds[group] / odds[: out.groups.max() + 1].sum()))
        history.append(symbol)
    return scores


@pytest.mark.parametrize(("size", "direct"), [(20, 2), (300, 0), (300, 3)])
def test_the_state_space_model_follows_its_equations(size, direct):
    rng = random.Random(size)
    text = [[str(rng.randrange(size)) for _ in range(rng.randrange(1, 150))] for _ in range(40)]
    model = lm.StateSpace(8, direct, epochs=1).estimate(Text.of(text))
    assert (model.outputs.groups.max() > 0) == (size > 128)
    expected = direct_scores(model, map(model.words.index, text[0]))
    assert word_scores(lm.fresh(model), text[0]) == pytest.approx(expected, abs=1e-4)
    assert_sums_to_one(lm.fresh(model), [text[1][:5]])


def test_the_gradient_of_the_transition_is_the_numerical_one():
    text, rng = Text.of(["abcabbca".replace("", " ").split()]), np.random.default_rng(0)
    learner = lm.StateSpace(3, 2)._learner(np.ones(6), rng)
    for weights in (learner.inputs, learner.transition, learner.outputs.vectors):
        weights[:] = rng.normal(0, 0.5, weights.shape)
    model = state_space_training.StateSpaceModel(text.words, *learner[:3])
    stream = text.stream().astype(np.int32)
    state_space_training._learn(learner, stream, np.array([0, 10]), np.array([0]), 0.0)
    for nudge in 1e-5 * np.eye(9).reshape(9, 3, 3):
        up, down = (
            sum(direct_scores(replace(model, transition=model.transition + step), stream[1:]))
            for step in (nudge, -nudge)
        )
        assert learner.transition_gradient[nudge > 0] == pytest.approx((up - down) / 2e-5, abs=1e-3)


def test_the_state_remembers_what_a_trigram_cannot():
    rng = random.Random(0)
    text = [[c, *rng.choices("xy", k=4), c + c] for c in rng.choices("abcd", k=3000)]
    model = lm.StateSpace(24, epochs=8).estimate(Text.of(text))
    assert word_scores(model, [*"bxyyx", "bb"])[-1] > math.log(0.6)
    assert word_scores(lm.estimate(text), [*"bxyyx", "bb"])[-1] < math.log(0.3)


def test_rescaling_equals_scaling_and_normalising_by_brute_force():
    model = lm.estimate(TEXT, lm.NgramSettings(3, "katz", min_counts=(1, 2)))
    symbols = np.arange(len(model.words))
    scales = np.random.default_rng(0).uniform(0.2, 5, len(symbols)).astype(np.float32)
    rescaled = Rescaled(model, excesses_of(model), scales)
    for state in range(0, len(model.exact_automaton.backoff_states), 7):
        states = np.full_like(symbols, state)
        odds = np.exp(model.score(states, symbols)[0]) * scales
        found = np.exp(rescaled.score(states, symbols)[0])
        assert found == pytest.approx(odds / odds.sum(), rel=1e-3)


def test_the_map_keeps_neighbours_together():
    plane = np.random.default_rng(0).uniform(-0.4, 0.4, (300, 2))
    vectors = np.column_stack([plane, np.ones(300)])[:, [2, 0, 1]]  # the start is disordered
    cells = map_documents(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), 5)
    places = np.column_stack(np.divmod(cells, 5))
    apart = [np.linalg.norm(x[:, None] - x, axis=2).ravel() for x in (plane, places)]
    assert np.corrcoef(apart)[0, 1] > 0.85


def test_focusing_finds_the_topic_and_lowers_perplexity():
    model = lm.train(topical_documents(0, 32), lm.LmSettings(topics=lm.Topics(cache=0)))
    for topic in "ABCD":
        best = model.focused([[f"{topic}{n}" for n in range(9)]]).models[1]
        (region,) = (each for each in model.regions if each.ngrams is best)
        assert {word[0] for word in model.telling_words(region)} == {topic}
    held_out = topical_documents(1, 4)
    plain = perplexity(model, held_out, focus=False)
    assert plain == perplexity(model.first_pass, held_out)
    assert perplexity(model, held_out) < 0.8 * plain


def test_focusing_sees_only_the_earlier_sentences_of_the_document():
    model = lm.train(topical_documents(0, 32), lm.LmSettings(topics=lm.Topics()))
    first, second, third = ["A1", "A2"], ["A1", "w3"], ["B1"]
    total = sum(
        sum(word_scores(lm.focused(model, heard), [*sentence, "</s>"]))
        for heard, sentence in [([], first), ([first], second), ([], third)]
    )
    assert perplexity(model, [first, second, [], third]) == pytest.approx(math.exp(-total / 8))
    assert_sums_to_one(lm.focused(model, [first, ["never-seen"]]), [second, third])


def test_topics_need_documents():
    with pytest.raises(SenoneError, match="empty line between documents"):
        lm.train(TEXT[:20], lm.LmSettings(topics=lm.Topics()))
    twins = lm.train([["a"], [], ["a"]], lm.LmSettings(topics=lm.Topics()))
    assert_sums_to_one(lm.focused(twins, [["a"]]), [["a"]])


def test_a_long_sentence_of_pieces_is_summed_without_trying_every_cut():
    text = [["ab"], ["a+", "+b"], ["a+", "+b", "ab", "ab", "a+", "+b"]] * 30
    ngrams, long = lm.estimate(text, 2), [["ab"] * 60] + [["ab", "ab"]] * 600
    assert perplexity(lm.Mixture.of([ngrams]), long) == pytest.approx(perplexity(ngrams, long))
    model = lm.StateSpace(4).estimate(Text.of(text))
    cuts = [["ab"], ["a+", "+b"]]
    total = sum(math.exp(sum(word_scores(model, [*a, *b, "</s>"]))) for a in cuts for b in cuts)
    assert perplexity(model, [["ab", "ab"]]) == pytest.approx(total ** (-1 / 3), rel=1e-4)
    assert 1 < perplexity(model, long[:1]) < 10
