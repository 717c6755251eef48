import random
import sys
import unicodedata
from itertools import product

import numpy as np
import pytest

from senone.letter_to_sound.graphemes import (
    are_readable,
    graphemes_of_letters,
    graphemes_of_phones,
    prior_values,
    sounds_of_phones,
)
from senone.letter_to_sound.phones import PHONES, broad_phones, similar_phones
from senone.letter_to_sound.values import GraphemeValues, Reading, sites_of
from senone.lexicon import load_lexicon


def spelling(word):
    return tuple(graphemes_of_letters(load_lexicon().pronounce(word)[0].phones))


@pytest.mark.parametrize(
    ("word", "sounds"),
    [
        ("Schiff", "ʃ i f"),
        ("příliš", "p ʒ i l i ʃ"),
        ("ŋʷɔ̃ːtʰɛ", "ŋ o t ɛ"),
        ("жизнь", "ʒ i z n"),
        ("ουρανός", "u r a n o s"),
        ("नमस्ते", "n a m a s t e"),
        ("അമ്മ", "a m a"),
        ("كتاب", "k i t a b"),
        ("เป็น", "p e n"),
        ("서울", "s ə u l"),
        ("ここ", "k o k o"),
        ("西安", "ʃ i a n"),
    ],
)
def test_a_words_real_sounds_are_among_its_likeliest_readings(word, sounds):
    readings = GraphemeValues().readings(spelling(word), 6)
    assert tuple(sounds.split()) in [reading.phones for reading in readings]


def test_any_letters_keep_their_labels_and_get_phones_of_the_model():
    letters = [chr(n) for n in range(sys.maxunicode) if unicodedata.category(chr(n))[0] in "LM"]
    draw = random.Random(0)
    for _ in range(1500):
        near = draw.randrange(12_000 if draw.random() < 0.8 else len(letters))
        word = draw.choices(letters[max(near - 30, 0) : near + 30], k=draw.randint(1, 6))
        graphemes = graphemes_of_letters(word)
        assert "".join(grapheme.label for grapheme in graphemes) == "".join(word)
        for grapheme in graphemes:
            values = prior_values(grapheme.kind)
            assert sum(values.values()) == pytest.approx(1)
            assert {phone for value in values for phone in value} <= set(PHONES)


@pytest.mark.parametrize("labels", ["f a ˈβ o ɾ", "a ˌk a ˈt͡ʃ o", "d͜ʒ a ˈi", "t͡sʰ aː ˌn"])
def test_stress_marks_and_ties_of_an_ipa_transcript_go_with_their_phones(labels):
    graphemes = spelling(labels.replace(" ", ""))
    assert [grapheme.label for grapheme in graphemes if grapheme.label] == labels.split()


def test_ipa_maps_to_the_nearest_broad_phones():
    assert broad_phones("ˈt͡ʃʰaɪ̯ɳːɯ˥˩") == ("tʃ", "a", "ɪ", "n", "ɨ")
    assert "ŋ" in similar_phones("ɲ")
    assert not set(similar_phones("s")) & {"a", "m", "p"}


def test_a_users_phone_is_never_silent_or_joined_to_another():
    phones = ["t", "t", "ʃ", "h", "#", "aɪ"]
    graphemes = graphemes_of_phones(phones, sounds_of_phones(phones))
    assert [grapheme.label for grapheme in graphemes] == [*phones, ""]
    assert not any(() in prior_values(grapheme.kind) for grapheme in graphemes)


@pytest.mark.parametrize(
    ("phones", "broad"),
    [
        ("SH AH0 AH1 NG OW1 Y", "ʃ ə a ŋ o j"),
        ("S @ s N tS a:", "ʃ ə s ŋ tʃ a"),
        ("ʂ ɐ̃ kʷ y", "ʃ ə k y"),
        ("sh aː ch ш ɛ ɔ ŋ", "ʃ a tʃ ʃ ɛ o ŋ"),
    ],
)
def test_a_phone_set_is_read_in_its_alphabet(phones, broad):
    graphemes = graphemes_of_phones(phones.split(), sounds_of_phones(phones.split()))
    assert GraphemeValues().readings(graphemes, 1)[0].phones == tuple(broad.split())
    assert are_readable(phones.split())


@pytest.mark.parametrize("prefix", ["", "p", "PH_"])
def test_numbered_phones_cannot_be_read(prefix):
    assert not are_readable([f"{prefix}{n}" for n in range(30)])


def test_the_likeliest_readings_are_those_of_brute_force():
    grapheme_values, word = GraphemeValues(), spelling("chaxe")
    options = [grapheme_values.values(site).items() for site in sites_of(word)]
    every = sorted((np.prod([p for _, p in way]) for way in product(*options)), reverse=True)
    found = [grapheme_values.probability(reading) for reading in grapheme_values.readings(word, 10)]
    assert found == pytest.approx(np.array(every[:10]) / every[0])


def test_a_letters_value_is_learnt_for_the_sound_that_follows():
    spoken = [
        Reading(spelling("ci"), (("tʃ",), ("i",))),
        Reading(spelling("ca"), (("k",), ("a",))),
    ]
    grapheme_values = GraphemeValues.of(dict.fromkeys(spoken, 20))
    assert grapheme_values.readings(spelling("ceco"), 1)[0].phones == ("tʃ", "e", "k", "o")
