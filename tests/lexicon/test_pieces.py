from itertools import pairwise

import pytest

from senone.lexicon import Letters, Lexicon, Pronunciation, Rules, read_rules
from senone.lexicon.g2p import G2P
from senone.lexicon.pieces import join_pieces, look_up_pieces
from senone.lm.pieces.scripts import conjuncts
from senone.lm.subword_marks import marked


def said(lexicon, bodies):
    (word,) = join_pieces(look_up_pieces(lexicon, marked(bodies)))
    return word.pronunciations[0].phones


@pytest.mark.parametrize("speller", [Letters(), read_rules("malayalam")])
@pytest.mark.parametrize("word", ["മലയാളം", "അവന്റെ", "കാക്കയ്ക്ക്", "വനനശീകരണം", "കുറ്റമാണ്"])
def test_pieces_sound_as_their_word_wherever_it_is_cut(speller, word):
    lexicon, atoms = Lexicon(speller=speller), conjuncts(word)
    whole = lexicon.pronounce(word)[0].phones
    assert said(lexicon, atoms) == whole
    for cut in range(1, len(atoms)):
        parts = ["".join(atoms[a:b]) for a, b in pairwise([0, cut, len(atoms)])]
        assert said(lexicon, parts) == whole


def test_a_join_is_no_word_edge():
    rules = Rules("-> ʔ / ^ _\n-> ə / _ $\nd -> t / _ $\nd -> d\na -> a")
    assert said(Lexicon(speller=rules), ["ad", "ad", "ad"]) == tuple("ʔadadatə")


def test_a_dictionary_guesses_pieces_as_the_insides_of_words():
    # A final e is silent, and a first k is aspirated.
    words = [
        a + b + c + d
        for a in "kt"
        for b in "ae"
        for c in "kt"
        for d in ("e", "a", "et", "ek", "ea", "en")
    ]
    entries = {w: [w[0].replace("k", "kh"), *w[1:].removesuffix("e")] for w in words}
    listed = {word: [Pronunciation(tuple(way))] for word, way in entries.items()}
    lexicon = Lexicon(listed | {"+x": [Pronunciation(("k", "s"))]}, G2P.train(entries.items()))
    assert said(lexicon, ["ke", "te", "ke"]) == ("kh", *"etek")
    assert said(lexicon, ["ta", "x"]) == tuple("taks")
    (stem,) = look_up_pieces(lexicon, ["tate+"])
    assert {way.phones for way in stem.pronunciations} == {tuple("tate"), tuple("tat")}
