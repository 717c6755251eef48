import json

import pytest

from senone.lexicon import GARBAGE, Letters, Lexicon, Pronunciation, Rules, load_lexicon
from senone.runtime.errors import SenoneError


def lexicon_of(entries):
    return Lexicon(
        {
            word: [Pronunciation(tuple(way.split(" "))) for way in ways.split("/")]
            for word, ways in entries.items()
        }
    )


def said(lexicon, word):
    return [" ".join(way.phones) for way in lexicon.pronounce(word)]


class CountingLetters:
    def __init__(self):
        self.calls = []

    def spell(self, words):
        self.calls.append(list(words))
        return Letters().spell(words)


def test_words_keep_the_users_spelling():
    lexicon = lexicon_of(
        {"WELL": "w e l", "don't": "d o n t/d o n", "email": "i m e l", "s": "e s"}
    )
    words = lexicon.words_of('"Well," Dukakis -- DON’T e-mail <s>.')
    assert [(word.label, word.key, len(word.pronunciations)) for word in words] == [
        ("Well", "well", 1),
        ("Dukakis", "dukakis", 0),
        ("DON’T", "don't", 2),
        ("e-mail", "email", 1),
        ("<s>", "<s>", 0),
    ]
    assert lexicon.spellings == ("WELL", "don't", "email", "s")
    assert "Well" in lexicon and "Dukakis" not in lexicon.with_speller(Letters())


def test_turkish_in_either_case():
    upper = lexicon_of({"SIK": "s ɯ k", "SİK": "s i k"})
    assert [said(upper, word) for word in ("sık", "sik")] == [["s ɯ k"], ["s i k"]]
    letters = load_lexicon().covering(["SIK", "SİK", "sık"])
    assert [said(letters, word) for word in letters.spellings] == [["s ı k"], ["s i k"]]


def test_covering_asks_the_speller_once():
    speller = CountingLetters()
    original = lexicon_of({"a": "AH"}).with_speller(speller)
    covered = original.covering(["A", "The", "the", "the", "b2", "<unk>", "on"])
    assert speller.calls == [["the", "b2", "on"]]
    assert covered.spellings == ("a", "the", "on") and len(original) == 1
    assert covered.phones == ("AH", "e", "h", "n", "o", "t")


def test_merged_prefers_the_other():
    own = lexicon_of({"a": "AH/EY", "b": "B"}).with_speller(Letters())
    merged = own.merged(lexicon_of({"A": "AA", "c": "K"}))
    assert [said(merged, word) for word in "abcd"] == [["AA"], ["B"], ["K"], ["d"]]
    assert said(own.merged(Lexicon(speller=Rules("d -> D"))), "d") == ["D"]


@pytest.mark.parametrize("speller", [None, Letters(), Rules("x -> k s"), CountingLetters()])
def test_json_round_trip(speller):
    lexicon = lexicon_of({"A": "AH/EY", "IŞIK": "ɯ ʃ ɯ k", "İŞ": "i ʃ/x s", "<unk>": GARBAGE})
    lexicon = lexicon.with_probabilities({"a": [1.0, 0.125]}).with_speller(speller)
    copy = Lexicon.from_json(json.loads(json.dumps(lexicon.to_json())))
    assert list(copy.items()) == list(lexicon.items()) and copy.spellings == lexicon.spellings
    assert copy.pronounce("a")[1] == Pronunciation(("EY",), 0.125)
    assert said(copy, "x") == ([] if isinstance(speller, CountingLetters) else said(lexicon, "x"))


@pytest.mark.parametrize(
    "damage",
    [
        {"words": ["a", "b"]},
        {"words": ["a\nb"]},
        {"words": "a"},
        {"words": [1]},
        {"entries": [None]},
        {"entries": [""]},
        {"entries": ["AH\tnan"]},
        {"entries": ["AH\t0"]},
        {"entries": ["\t0.5"]},
        {"rules": 5},
    ],
)
def test_damaged_json_is_refused(damage):
    with pytest.raises(SenoneError, match="damaged"):
        Lexicon.from_json(lexicon_of({"a": "AH"}).to_json() | damage)


def test_load_lexicon(tmp_path):
    (tmp_path / "dict").write_text("a AH\n")
    (tmp_path / "rules").write_text("a -> x\nb -> y\n")
    choices = [(None, None), (tmp_path / "dict", None), (None, tmp_path / "rules")]
    choices.append((lexicon_of({"a": "AH"}), tmp_path / "rules"))
    found = [said(lexicon := load_lexicon(*c), "a") + said(lexicon, "b") for c in choices]
    assert found == [["a", "b"], ["AH"], ["x", "y"], ["AH", "y"]]
    with pytest.raises(SenoneError, match="built-in rules are: malayalam"):
        load_lexicon(None, "klingon")


ENGLISH_WORDS = """zero one two three four five six seven eight nine twelve nineteen twenty thirty
eighty eighties sixty fifty hundred thousand third first point oh and percent dollar dollars cents
pounds pence euros half past o'clock p m r d number to degrees"""
ENGLISH = lexicon_of({word: word for word in ENGLISH_WORDS.split()})
GERMAN = "zwei drei vier fünf sechs sieben acht neun"


@pytest.mark.parametrize(
    ("token", "ways"),
    [
        ("63", ["sixty three"]),
        (
            "1984",
            [
                "nineteen eighty four",
                "one thousand nine hundred eighty four",
                "one nine eight four",
                "one thousand nine hundred and eighty four",
            ],
        ),
        ("3RD", ["third"]),
        ("21st", ["twenty first"]),
        ("1,000", ["one thousand"]),
        ("3.5", ["three point five"]),
        ("007", ["zero zero seven", "oh oh seven"]),
        ("50%", ["fifty percent"]),
        ("$5", ["five dollars"]),
        ("$1", ["one dollar"]),
        ("£5", ["five pounds"]),
        ("5€", ["five euros"]),
        ("£0.50", ["fifty pence"]),
        (
            "$3.20",
            [
                "three twenty",
                "three dollars twenty",
                "three dollars and twenty cents",
                "three dollars twenty cents",
            ],
        ),
        ("12:30", ["twelve thirty", "half past twelve"]),
        ("9:05", ["nine oh five", "five past nine"]),
        ("3PM", ["three p m", "three o'clock p m"]),
        ("3-4", ["three to four", "three four"]),
        ("&", ["and"]),
        ("R&D", ["r and d"]),
        ("#1", ["number one"]),
        ("20°", ["twenty degrees"]),
        ("#0", []),
        ("12:63", ["twelve sixty three"]),
        ("5¤", []),
        ("80s", ["eighties"]),
        ("40", []),
        ("1,00", ["one zero zero", "one oh oh"]),
        ("9" * 5000, []),
    ],
    ids=lambda value: str(value)[:12],
)
def test_english_numbers(token, ways):
    assert said(ENGLISH, token) == ways
    assert [word.label for word in ENGLISH.words_of(f"({token}).")] == [token]


@pytest.mark.parametrize(
    ("words", "token", "ways"),
    [
        (f"{GERMAN} komma prozent", "3,5%", ["drei komma fünf prozent"]),
        (f"{GERMAN} komma", "3.5", ["drei fünf", "drei komma fünf"]),
        (f"{GERMAN} hundert", "100", ["hundert"]),
        (f"{GERMAN} euro fünfzig", "3,50€", ["drei euro fünfzig"]),
        (f"{GERMAN} dritte dritten", "3", ["drei", "dritte", "dritten"]),
        ("deux trois quatre cinq six sept huit neuf vingt et un", "21", ["vingt et un"]),
        ("dos tres cuatro cinco seis siete ocho nueve mil euros", "2.000€", ["dos mil euros"]),
        ("iki üç dört beş altı yedi sekiz dokuz yüzde elli", "%50", ["yüzde elli"]),
        # A large dictionary lists another language's digits as loans.
        (f"{GERMAN} zehn elf two three four five six seven eight nine", "2", ["zwei"]),
        (f"{GERMAN} two three four five six seven eight nine", "2", ["zwei"]),
    ],
)
def test_numbers_in_the_language_of_the_lexicon(words, token, ways):
    assert said(lexicon_of({word: word for word in words.split()}), token) == ways


def test_numbers_need_a_lexicon_that_names_the_digits():
    assert said(lexicon_of({"six": "s i s"}).with_speller(Letters()), "6") == []
    assert said(ENGLISH.with_speller(Letters()), "41") == ["f o r t y one"]
