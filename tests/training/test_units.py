import numpy as np
import pytest
from spoken import TEXT, audio, say, small_corpus, time_errors, wer

import senone
from senone.acoustic import Topology
from senone.acoustic.inventory import word_specific_unit
from senone.corpus import utterance_from_samples
from senone.lexicon import PAUSE, Lexicon, Pronunciation, load_lexicon
from senone.search.word_table import Pauses, WordTable
from senone.training import Monophones, Recipe, Triphones, Units, load_recipe

MONOPHONES = (Monophones(passes=10, gaussians=500, hours=None),)
TRIPHONES = (*MONOPHONES, Triphones(passes=4))
KINDS = {
    "one state": Recipe(MONOPHONES, states=1),
    "skips": Recipe(TRIPHONES, states=5, units=Units(skips=True)),
    "whole words": Recipe(MONOPHONES, units=Units(whole_words="all")),
    "some whole words": Recipe(TRIPHONES, units=Units(whole_words=("the",), word_states=4)),
    "function words": Recipe(TRIPHONES, units=Units(function_words=5)),
}
LEXICON = Lexicon(
    {
        "the": [Pronunciation(("DH", "AH0")), Pronunciation(("DH", "IY0"))],
        "B": [Pronunciation(("B", "IY1"))],
        "bud": [Pronunciation(("B", "AH1", "D"))],
        "<sil>": [Pronunciation((PAUSE,))],
    }
)


def modelled(text="The B the bud <sil>", lexicon=LEXICON, **settings):
    return Units(**settings).modelled(lexicon, [utterance_from_samples([0], 8000, text)], 3)


def states_by_word(lexicon, inventory):
    table = WordTable.of(lexicon.look_up(list(lexicon.spellings)), inventory, Pauses())
    states = np.add.reduceat(inventory.state_counts[table.units], table.first_units[:-1])
    firsts = zip(table.words[2:], table.first_variants[2:], strict=False)
    return {word.key: states[first] for word, first in firsts}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_trains_survives_saving_transcribes_and_aligns(kind, synthetic, tmp_path):
    model = senone.train(synthetic / "train", lexicon=synthetic / "lexicon.txt", recipe=KINDS[kind])
    model.save(tmp_path / "model")
    loaded = senone.Model.load(tmp_path / "model")
    test = small_corpus(synthetic, tmp_path / "test", ["ben"])
    heard = loaded.transcribe_corpus(test)
    assert heard == model.transcribe_corpus(test)
    assert wer(test, heard) < 15

    words = loaded.align(audio(say()), TEXT).words
    assert np.median(time_errors(words, say().words)) < 0.06
    listed = load_lexicon(synthetic / "lexicon.txt")
    for word in words:
        is_whole = kind == "whole words" or (kind, word.label) == ("some whole words", "the")
        phones = tuple(phone.label for phone in word.phones)
        if is_whole:
            assert [phone.lower() for phone in phones] == [word.label]
        else:
            assert phones in [way.phones for way in listed.pronounce(word.label)]


def test_skips_pass_over_inner_states_only():
    shape = Topology.left_to_right(4, skips=True)
    assert shape.successors == ((0, 1, 2), (1, 2, 3), (2, 3), (3, 4))
    assert [Topology.left_to_right(n, True).least_frames for n in range(1, 7)] == [1, 2, 2, 3, 3, 4]
    assert Topology.left_to_right(5).least_frames == 5


def test_states_by_phone_and_by_word():
    sizes = states_by_word(*modelled(phone_states={"IY": 5}))
    assert sizes == {"the": 6, "b": 8, "bud": 9, "<sil>": 5}
    lexicon, inventory = modelled(whole_words="all", word_states={"THE": 2}, phone_states={"IY": 5})
    assert states_by_word(lexicon, inventory) == sizes | {"the": 2}
    assert len(inventory) == 2 + 3


def test_a_whole_word_is_not_the_phone_of_the_same_name():
    lexicon, inventory = modelled(whole_words=("b",), word_states=7)
    assert states_by_word(lexicon, inventory) == {"the": 6, "b": 7, "bud": 9, "<sil>": 5}


def test_whole_words_need_no_pronunciation():
    lexicon, inventory = modelled("1 2 [cough]", load_lexicon(), whole_words="all", word_states=6)
    assert states_by_word(lexicon, inventory) == {"1": 6, "2": 6}


@pytest.mark.parametrize(
    ("text", "own"),
    [
        ("B " * 40 + "bee " * 30 + "be " * 25, {"bee"}),
        ("B " * 30 + "bee " * 40, {"b"}),
        ("B " * 40 + "bee " * 19, set()),
        ("B " * 400 + "bee " * 30, set()),
    ],
)
def test_only_common_words_with_no_sound_of_their_own_are_homophones(text, own):
    ways = {
        "bee": [Pronunciation(("B", "IY0"))],
        "be": [*map(Pronunciation, [("B", "IY"), ("B",)])],
    }
    _, inventory = modelled(text, LEXICON.merged(Lexicon(ways)), homophones=0.1)
    assert inventory.specific_words == own


def test_the_most_frequent_word_gets_its_own_phones():
    _, inventory = modelled(function_words=1)
    assert inventory.specific_words == {"the"}
    assert inventory.units[inventory.number("AH0", "the")] == word_specific_unit("AH", "the")
    assert inventory.units[inventory.number("AH1", "bud")] == "AH"
    assert inventory.number("D", "the") == inventory.number("D")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"whole_words": ("cat",)}, "whole_words: not in the transcripts: cat"),
        ({"phone_states": {"ZZ": 2}}, "not in the lexicon: ZZ"),
        ({"phone_states": {"B": 0}}, "from 1 to 100"),
        ({"whole_words": ("b",), "word_states": {"bud": 4}}, "not in whole_words: bud"),
        ({"word_states": 6}, "needs whole_words"),
        ({"whole_words": ("b",), "function_words": ("B",)}, "cannot be among"),
        ({"function_words": "the"}, "a list of words"),
    ],
)
def test_wrong_settings_are_named(settings, message):
    with pytest.raises(senone.SenoneError, match=message):
        modelled(**settings)


def test_units_from_toml(tmp_path):
    (tmp_path / "r.toml").write_text(
        'stages = [{ type = "monophones" }]\n'
        '[units]\nskips = true\nwhole_words = ["a"]\nword_states = { a = 4 }\nfunction_words = 9'
    )
    assert load_recipe(tmp_path / "r.toml").units == Units(True, {}, ("a",), {"a": 4}, 9)
