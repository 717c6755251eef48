import pickle

import pytest
from numpy.testing import assert_allclose, assert_array_equal

from senone.acoustic import Inventory, Topology
from senone.lexicon import Letters, Lexicon
from senone.search.spelled_words import SpelledWords
from senone.search.word_table import Pauses, WordTable

TRAINED = ["talo", "käsi", "e\u0304\u0301s", "അവൻ", "കാലം", "한글"]
PLAIN = ["Sato", "ka\u0308lä", "കലാ", "അവന\u0d4d\u200dകാ"]
OTHERS = ["TALO", "tax", "ta-lo1", "<unk>", "se\u0304\u0302", "글한", "a" * 201]


@pytest.fixture(scope="module")
def lexicon():
    return Lexicon(speller=Letters()).covering(TRAINED)


def test_only_unlisted_words_with_a_trained_unit_for_each_letter_are_plain(lexicon):
    keys = lexicon.plain_keys(PLAIN + OTHERS)
    assert keys == ["sato", "kälä", "കലാ", "അവൻകാ"] + [""] * len(OTHERS)
    assert not any(lexicon.with_speller(None).plain_keys(PLAIN))


def test_the_table_equals_that_of_words_looked_up_one_by_one(lexicon):
    inventory = Inventory.of_phones(lexicon.phones, Topology.left_to_right(3))
    pauses = Pauses(0.3, {"sato": 0.6, "talo": 0.1}, {"kälä": 2.0})
    head = WordTable.of(lexicon.look_up(OTHERS), inventory, pauses)
    table = SpelledWords.after(head, PLAIN, lexicon.plain_keys(PLAIN), inventory, pauses)
    table = pickle.loads(pickle.dumps(table))
    expected = WordTable.of(lexicon.look_up(OTHERS + PLAIN), inventory, pauses)
    assert [*table.words] == expected.words and [*table.variants] == expected.variants
    assert (table.rows, table.unpronounced) == (expected.rows, expected.unpronounced)
    for name in "first_variants", "first_units", "units", "continues", "joins":
        assert_array_equal(getattr(table, name), getattr(expected, name))
    for name in "pause_log_probs", "paused_log_odds", "variant_log_probs":
        assert_allclose(getattr(table, name), getattr(expected, name))
