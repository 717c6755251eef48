import random
import unicodedata

import pytest

from senone.corpus import Vocabulary, normalise, split_words
from senone.corpus.spelling import without_notes


@pytest.mark.parametrize(
    "spellings",
    [
        ["café", "cafe\u0301", "CAFÉ", "CAFE\u0301"],
        ["don't", "don’t", "DONʼT", "don´t"],
        ["straße", "STRASSE"],
        ["οδός", "ΟΔΌΣ"],
        ["I", "i"],
        ["İstanbul", "istanbul", "I\u0307STANBUL", "İstanbul".lower()],
        ["ഞാൻ", "ഞാന്\u200d"],
        ["അവർ", "അവര്\u200d", "അവർ\u200c"],
        ["എന്റെ", "എൻ്റെ", "എന്\u200dറെ"],
        ["hyphen", "hy\u00adphen", "\ufeffhyphen\u200e"],
        ["e-mail", "e\u2011mail"],
    ],
)
def test_spellings_of_one_word_share_a_key(spellings):
    assert len(set(map(normalise, spellings))) == 1


@pytest.mark.parametrize(
    ("one", "other"), [("sık", "sik"), ("jɛ̃", "jɛ"), ("അവൻ", "അവന്"), ("é", "e"), ("का", "क")]
)
def test_different_words_keep_different_keys(one, other):
    assert normalise(one) != normalise(other)


def test_a_key_is_its_own_key_in_any_normal_form():
    rng = random.Random(0)
    for _ in range(3000):
        word = "".join(rng.choices("aIİıiéßΣς’-ൻന്റെകാ\u0301\u0303\u200d\u200c", k=rng.randint(1, 6)))
        key = normalise(word)
        assert normalise(key) == key == normalise(unicodedata.normalize("NFD", word))


@pytest.mark.parametrize("listed", [["sık", "sik"], ["SIK", "SİK"], ["Sık", "SİK"]])
def test_turkish_matches_across_case_and_keeps_both_vowels(listed):
    vocabulary = Vocabulary(listed)
    assert [vocabulary.find(word) for word in ["sık", "SIK", "sik", "SİK"]] == [0, 0, 1, 1]


def test_a_capital_i_is_read_either_way():
    assert "kız" in Vocabulary(["KIZ"])
    assert "it" in Vocabulary(["IT", "İSTANBUL"])
    assert "DIYARBAKIR" in Vocabulary(["dıyarbakır", *["i"] * 100])
    assert Vocabulary(["it", "kız"]).key("IT") == "it"
    assert "sık" not in Vocabulary(["sik"])
    assert "sik" not in Vocabulary(["sık"])


@pytest.mark.parametrize(
    ("text", "known", "words"),
    [
        ('"Well," she said -- don\'t.', [], "Well she said don't"),
        ("said--no—yes…and/or,so", [], "said no yes and or so"),
        ("\"'Ali,\" 'twas", ["'ali"], "'Ali twas"),
        ("Mr., Dr.", ["mr."], "Mr. Dr"),
        ("e-mail", [], "e-mail"),
        ("e-mail", ["e-mail", "e", "mail"], "e-mail"),
        ("e-mail,", ["e", "mail"], "e mail"),
        ("e-mail", ["email", "mail"], "e-mail"),
        ("anti-Dukakis", ["anti"], "anti Dukakis"),
        ("<unk> [noise], ({laugh}) (so)", [], "<unk> [noise] {laugh} so"),
        ("1,000, 3.5. 1/2 50% & =1+1", [], "1,000 3.5 1/2 50% & =1+1"),
        ('" ,', ['"'], '"'),
        ("jɛ̃, ഞാന്\u200d. ആണ്?", [], "jɛ̃ ഞാന്\u200d ആണ്"),
        ("¿Qué? 你好，世界。 है।", [], "Qué 你 好 世 界 है"),
        ("a\u200bb \u200c \u200fc", [], "a b c"),
    ],
)
def test_split_words(text, known, words):
    assert split_words(text, set(known)) == words.split()
    assert split_words(text, Vocabulary(known)) == words.split()


def test_splitting_loses_no_letter_and_is_stable():
    rng = random.Random(1)
    known = {"a", "a-b", "'b"}
    for _ in range(3000):
        text = "".join(rng.choices([*"aabb1 -.,'\"<>[]—", "a\u0303"], k=rng.randint(0, 12)))
        words = split_words(text, known)
        assert [c for c in "".join(words) if c in "ab1\u0303"] == [
            c for c in without_notes(text) if c in "ab1\u0303"
        ]
        assert all(map(normalise, words))


def test_every_punctuation_mark_is_stripped():
    marks = [c for c in map(chr, range(0x3100)) if unicodedata.category(c).startswith("P")]
    assert {mark for mark in marks if split_words(f"a{mark}") != ["a"]} == set("&%‰@#§")


def test_finding_all_words_is_finding_each():
    lists = ["it", "Cat"], ["KIZ", "IT", "cat"], ["kız", *["i"] * 100], ["kız"], ["us", "US"], []
    vocabularies = [Vocabulary(words, keep_case=True) for words in lists]
    for one in vocabularies:
        for other in vocabularies:
            assert [*one.find_all(other)] == [*map(one.find, other.words)]
