"""The first monophones: from the built-in model, or from a flat start."""

from dataclasses import replace

import numpy as np
import pytest
from spoken import wer

import senone
from senone.acoustic import Inventory, Topology
from senone.acoustic.inventory import PAUSE_UNIT
from senone.corpus import Corpus
from senone.features import Frames, FrontEnd, Plp
from senone.lexicon import Lexicon, Pronunciation, Word, load_lexicon
from senone.search.transcripts import Transcripts
from senone.search.word_table import Pauses
from senone.training import Monophones, Recipe
from senone.training.flat_start import flat_start
from senone.training.seed_model import seed_model


def means(units, lexicon, states=3):
    """Of each unit's states."""
    inventory = Inventory.of_phones(units, Topology.left_to_right(states))
    model = seed_model(inventory, lexicon).acoustic
    mixtures = model.mixtures
    assert np.allclose(mixtures.total_by_senone(mixtures.weights), 1, atol=1e-4)
    pooled = mixtures.total_by_senone(mixtures.weights[:, None] * mixtures.means)
    return np.array(
        [pooled[model.tree.children[model.tree.roots[inventory.number(u), :states]]] for u in units]
    )


def test_a_sound_has_one_seed_in_any_notation():
    lexicon = Lexicon({"a": [Pronunciation(("a",))]})
    ipa = means(["ʃ", "m", "u"], lexicon)
    assert np.allclose(ipa, means(["SH", "M", "UW"], lexicon))
    assert np.allclose(ipa, means(["ш", "м", "у"], load_lexicon(None)))
    assert np.allclose(ipa[:, 1:2], means(["ʃ", "m", "u"], lexicon, states=1))
    assert not np.allclose(ipa[0], ipa[1])


def first_pass(synthetic, start, lexicon, front_end):
    corpus = Corpus(senone.read_corpus(synthetic / "train").utterances[::3])
    recipe = Recipe((Monophones(passes=1, start=start),), front_end)
    return senone.train(corpus, lexicon=lexicon, recipe=recipe).history.likelihoods[0][1]


@pytest.mark.parametrize("front_end", [FrontEnd(), FrontEnd(Plp(hop=0.008), rate=8000)])
def test_it_starts_ahead_of_a_flat_start_with_any_front_end(synthetic, front_end):
    flat, seeded = (
        first_pass(synthetic, start, synthetic / "lexicon.txt", front_end)
        for start in ("flat", "built-in")
    )
    assert seeded > flat + 1


def test_phones_whose_names_say_nothing_train_too(synthetic):
    lexicon = load_lexicon(synthetic / "lexicon.txt")
    corpus, test = (senone.read_corpus(synthetic / part) for part in ("train", "test"))
    names = {phone: f"#{n}#" for n, phone in enumerate(lexicon.phones)}
    numbered = {
        word.label: [
            replace(way, phones=tuple(map(names.get, way.phones))) for way in word.pronunciations
        ]
        for utterance in (*corpus.utterances, *test.utterances)
        for word in lexicon.words_of(utterance.text)
    }
    recipe = Recipe((Monophones(passes=10, start="built-in"),))
    model = senone.train(corpus, lexicon=Lexicon(numbered), recipe=recipe)
    assert wer(test, model.transcribe_corpus(test)) < 10


def test_a_flat_start_gives_the_click_before_each_recording_to_the_pause_s_first_state():
    inventory = Inventory.of_phones("a", Topology.left_to_right(3))
    words = [Word("a", "a", (Pronunciation(("a",)),))]
    values = np.random.default_rng(0).normal(size=(80, 1)).astype(np.float32)
    values[:10] += 20
    frames = Frames.single(values, np.arange(80) >= 50)
    model = flat_start(Transcripts.of([words], inventory, Pauses()), frames, np.arange(1))
    first, *others = model.mixtures.means[model.tree.senones_of_unit(PAUSE_UNIT), 0]
    assert first > 15 and max(others) < 2
