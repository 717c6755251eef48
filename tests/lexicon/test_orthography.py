"""A language's own letters survive in labels, units and scores, whatever characters they are."""

import json
import random
import unicodedata

import pytest

from senone import score
from senone.corpus import Utterance, split_words
from senone.lexicon import Letters, Lexicon, Pronunciation, Rules, load_lexicon
from senone.lexicon.g2p import with_g2p
from senone.lexicon.pieces import look_up_pieces
from senone.lexicon.texts import Texts
from senone.lm import estimate, read_sentences


def lexicon_of(entries):
    pairs = (entry.split(maxsplit=1) for entry in entries.split(","))
    return Lexicon({word: [Pronunciation(tuple(phones.split()))] for word, phones in pairs})


def phones(lexicon, word):
    return " / ".join(" ".join(way.phones) for way in lexicon.pronounce(word))


def prose(onsets="ptkmns", nuclei="aiu", codas=("",), count=150):
    """Punctuated sentences of made-up words."""
    rng = random.Random(0)

    def syllable():
        return rng.choice(onsets) + rng.choice(nuclei) + rng.choice(codas)

    words = ["".join(syllable() for _ in range(rng.randint(1, 3))) for _ in range(200)]
    forms = ("{} {} {} {}.", "{}, {} {} {}?", '"{} {}," {} {}!', "{} ({}) {}; {}.")
    return [rng.choice(forms).format(*rng.choices(words, k=4)) for _ in range(count)]


def trained_on(lines):
    """The lexicon as a saved model has it."""
    lexicon = load_lexicon().for_training(lines)
    covered = lexicon.covering(word for line in lines for word in split_words(line, lexicon))
    return Lexicon.from_json(json.loads(json.dumps(covered.to_json())))


def texts_of(lines, lexicon):
    return Texts.of([Utterance(str(n), "", "", "", x) for n, x in enumerate(lines)], lexicon)


ORTHOGRAPHIES = [
    ({"onsets": "ptkmns'"}, "'ama'a", "' a m a ' a"),
    ({"codas": ("", "", "", "'")}, "ka'", "k a '"),
    ({"codas": ("", "", "", "’")}, "ka’", "k a '"),
    ({"onsets": [*"ptkmns", "kʼ"]}, "kʼa", "k ' a"),
    ({"codas": ("", "", ":")}, "ma:", "m a :"),
    ({"onsets": [*"ptkmn", "!k"]}, "!kani", "! k a n i"),
    ({"onsets": [*"ptkmn", "||"]}, "||ani", "| | a n i"),
    ({"onsets": "ptkmn=/"}, "=a/i", "= a / i"),
    ({"onsets": "ptkmn7"}, "7ama7i", "7 a m a 7 i"),
    ({"nuclei": "aiu@"}, "m@", "m @"),
    ({"codas": ("1", "3", "55")}, "ni3ma55", "n i 3 m a 55"),
    ({"codas": ("²¹", "˥")}, "ni²¹ma˥", "n i ²¹ m a ˥"),
    ({"onsets": "ptkmsS"}, "Sasa", "S a s a"),
    ({"nuclei": ["e", "é", "ɛ", "ɛ́", "ɔ̃́"]}, "me\u0301mɛ́mɔ̃́", "m é m ɛ́ m ɔ̃́"),
    ({"onsets": ["한", "글"], "nuclei": ["가", "나"]}, "늘", "ᄂ ᅳ ᆯ"),
]


@pytest.mark.parametrize(("language", "word", "units"), ORTHOGRAPHIES)
def test_the_corpus_shows_which_marks_are_letters(language, word, units, tmp_path):
    lines = prose(**language)
    lexicon = trained_on(lines)
    assert [w.label for w in lexicon.words_of(f'("{word}," ma!)')] == [word, "ma"]
    assert phones(lexicon, word) == units
    assert not set(lexicon.phones) & set('.,;()"?')
    # The text of a language model is cut into the same words.
    (tmp_path / "text").write_text("\n".join(lines), "utf-8")
    assert list(read_sentences(tmp_path / "text")) == [split_words(x, lexicon) for x in lines]


@pytest.mark.parametrize(
    ("language", "word", "other"),
    [
        (ORTHOGRAPHIES[n][0], *pair)
        for n, pair in {4: ("ma:", "ma"), 5: ("!ka", "ka"), 12: ("Sa", "sa")}.items()
    ],
)
def test_a_lost_letter_is_an_error(language, word, other):
    lines = dict(enumerate(prose(**language)))
    lines = {str(n): line for n, line in lines.items()}
    assert score(lines | {"x": word}, lines | {"x": other}).errors == 1
    assert (
        len({word, other} & {*estimate([*map(str.split, lines.values()), [word, other]]).words})
        == 2
    )


def test_prose_has_no_marks_as_letters():
    rng = random.Random(0)
    lines = prose()
    hosts = [word for line in lines for word in split_words(line) if len(word) > 3]
    extras = ["{}'s", "l'{}", "'{}'", "{}-{}"] * 10 + ["{}:", "{}/{}", "{}3", "*{}*", "12:30"]
    lines += [f"Ma {form.format(*rng.sample(hosts, 2))} ni." for form in extras]
    lexicon = trained_on(lines)
    assert all(map(str.isalpha, lexicon.phones))
    assert phones(lexicon, "ma'ni=ta") == "m a n i t a"


@pytest.mark.parametrize(
    "text",
    [
        "He said: \"don't!\" It's late, isn't it?",
        "BROWNIE'S HOUSE",
        "'Tis the dogs' bone, and I'm goin' at ten o'clock",
        'She told me: "Go". He told me: Stay!',
        "here is the list: bread and/or rice: no more",
        "anna: hello there\njoe: hello to you",
        "L'eau d'été qu'il boit aujourd'hui",
        "l'acqua dell'isola",
    ],
)
def test_the_marks_of_a_few_ordinary_sentences_are_silent(text):
    assert all(map(str.isalpha, trained_on(text.splitlines()).phones))


@pytest.mark.parametrize(
    "text",
    [
        "ma'a kʼa ma: !xóõ ka'",
        "ta ma: ri ka: po",
        "TA MA: RI KA:",
        "ma:\nka:",
        "t'a s'a k'u",
        "ni3",
    ],
)
def test_one_sentence_keeps_all_its_letters(text):
    words = trained_on(text.splitlines()).words_of(text)
    assert [word.label for word in words] == text.split()
    assert [len(word.pronunciations[0].phones) for word in words] == [*map(len, text.split())]


def test_quotation_marks_are_no_letters_even_in_one_sentence():
    assert score({"a": "He said 'hello' and didn't"}, {"a": "he said hello and didn't"}).wer == 0


def test_rules_win_at_the_edges_and_over_case():
    rules = Rules("' -> ʔ\n! -> ǃ\na -> aː / _ :\n: ->\na -> a\nk -> k\nS -> ʃ\ns -> s\n, ->")
    lexicon = Lexicon(speller=rules).covering(["ka", "kaa", "sa"]).for_training([])
    words = lexicon.words_of("ka', ’a !ka ka: ka'a Sa Ka")
    assert [word.label for word in words] == ["ka'", "’a", "!ka", "ka:", "ka'a", "Sa", "Ka"]
    expected = ["kaʔ", "ʔa", "ǃka", "kaː", "kaʔa", "ʃa", "ka"]
    assert ["".join(word.pronunciations[0].phones) for word in words] == expected


@pytest.mark.parametrize(("codas", "word"), [(("", "'"), "sumu'"), (("1", "2"), "su1mu2")])
def test_a_dictionary_shows_its_letters_to_g2p(codas, word):
    words = {token.strip('.,;()"?!') for token in " ".join(prose(codas=codas)).split()} - {word}
    lexicon = with_g2p(lexicon_of(",".join(f"{w} {' '.join(w)}" for w in words)))
    (guess,) = lexicon.words_of(f"{word}.")
    assert (guess.label, guess.pronunciations[0].phones) == (word, tuple(word))


def test_older_models_keep_their_code_points():
    old = lexicon_of("mɛ́ m ɛ \u0301,don't d o n t,한글 한 글").to_json() | {"letters": True}
    words = Lexicon.from_json(old).words_of("tɛ́n mo't 글한")
    assert [" ".join(w.pronunciations[0].phones) for w in words] == [
        "t ɛ \u0301 n",
        "m o t",
        "글 한",
    ]
    assert not any(word.substitutions for word in words)


@pytest.mark.parametrize(
    ("text", "word", "units", "listed"),
    [
        ("make café", "mèkệ", "m e k e", "è as e, ệ as e"),
        ("make nɛ", "qɛ́ŋø", "k ɛ n a", "q as k, ɛ́ as ɛ, ŋ as n, ø as a"),
        ("ഗാനം", "ഘനം", "ഗ ന ം", "ഘ as ഗ"),
        ("അവൻ ങ ഞ", "അൺ", "അ ൻ", "ൺ as ൻ"),
        ("妈 好", "马好", "妈 好", "马 as 妈"),
        ("make", "дорога", "", ""),
    ],
)
def test_unseen_letters_back_off_and_are_listed(text, word, units, listed):
    lexicon = trained_on([text])
    assert phones(lexicon, word) == units
    assert lexicon.unseen_letters(lexicon.look_up([word])[0]) == listed


def test_subwords_back_off_too():
    (piece,) = look_up_pieces(trained_on(["make"]), ["+ké"])
    assert piece.pronunciations[0].phones == ("k", "e")


def test_the_phones_of_rules_back_off_too():
    lexicon = Lexicon(speller=Rules("a -> a\nk -> k\nq -> kʰ")).covering(["ka"])
    assert phones(lexicon, "qa") == "k a"
    assert phones(lexicon, "ák") == "a k"
    assert lexicon.unseen_letters(lexicon.look_up(["ák"])[0]) == "á as a"


def test_entries_match_as_written_first():
    lexicon = lexicon_of("S S,s s,US j u e s,us a s,Only o")
    for each in (lexicon, Lexicon.from_json(lexicon.to_json()), lexicon.merged(lexicon_of("a a"))):
        assert [phones(each, w) for w in ("s", "S", "US", "Us", "only")] == [
            "s",
            "S",
            "j u e s",
            "a s",
            "o",
        ]
    assert phones(lexicon.with_probabilities({lexicon.key("S"): [0.5]}), "s") == "s"
    assert {"s", "S"} <= set(estimate([["s", "S"]], 2, lexicon.spellings).words)


def test_clitics_are_split_before_a_mark_is_dropped():
    lexicon = lexicon_of("she S i,shed S E d,'d d,i aj,ill I l,'ll l,'ve v,l' l,eau o,qu' k,est e")
    words = lexicon.words_of("She’d I'll l'eau she'd've qu'est-l'eau")
    assert [word.label for word in words] == [
        "She’d",
        "I'll",
        "l'eau",
        "she'd've",
        "qu'est",
        "l'eau",
    ]
    assert [phones(lexicon, w.label) for w in words[:4]] == ["S i d", "aj l", "l o", "S i d v"]
    assert not texts_of(["she'd l'eau"], lexicon).unlisted


def test_a_clitic_group_keeps_its_likeliest_variants():
    that = [Pronunciation((f"v{n}",), (n + 1) / 20) for n in range(20)]
    lexicon = Lexicon({"that": that, "'s": [Pronunciation(("z",), 0.5), Pronunciation(("s",))]})
    assert lexicon.pronounce("that's")[0] == Pronunciation(("v19", "s"))


def test_a_clitic_that_the_dictionary_contradicts_is_not_used():
    possessives = "".join(f",{c}{c}'s {c} Z,{c}{c} {c}" for c in "abcdefghijklmnopqrstuvwxyz")
    assert phones(lexicon_of(f"'s EH S,dog D G,dogs D G Z{possessives}"), "dog's") == "D G Z"


@pytest.mark.parametrize(
    ("entries", "word", "expected"),
    [
        ("дорога a,мой b,мои c", "доро́га", "a"),
        ("дорога a,мой b,мои c", "мо́й", "b"),
        ("всем a", "всѐм", "a"),
        ("كتب a", "كَتَبَ", "a"),
        ("cote a,été b", "coté", ""),
        ("कम a", "काम", ""),
    ],
)
def test_accents_that_a_dictionary_never_writes_are_ignored(entries, word, expected):
    assert phones(lexicon_of(entries), word) == expected


NUMBERS = "zero two three four five six seven eight nine minus point dollars million"
ENGLISH = lexicon_of(",".join(f"{word} {word}" for word in NUMBERS.split()) + ",5 five")


@pytest.mark.parametrize(
    ("token", "reading"),
    [
        ("-5", "minus five"),
        ("−5", "minus five"),
        ("–5", "minus five"),
        (".5", "point five"),
        ("-.5", "minus point five"),
        ("-$5", "minus five dollars"),
        ("$5m", "five million dollars"),
    ],
)
def test_a_number_keeps_its_value(token, reading):
    assert [word.label for word in ENGLISH.words_of(f"({token}), ...5 --5")] == [token, "5", "5"]
    assert phones(ENGLISH, token) == reading
    assert score({"a": f"it is {token}"}, {"a": "it is 5"}).errors == 1


def test_the_currency_is_said_after_the_scale():
    words = texts_of(["$5 million $5 two million"], ENGLISH).sentences["0"]
    readings = [" ".join(word.pronunciations[0].phones) for word in words]
    assert readings == ["five", "million dollars", "five dollars", "two", "million"]


@pytest.mark.parametrize(
    "note",
    [
        "[points at the river]",
        "((door slams))",
        "{a b}",
        "<clears throat>",
        "♪",
        "👍🏽",
        "❤️",
        "\u0301",
    ],
)
def test_notes_and_lone_symbols_are_no_words(note):
    texts = texts_of([f"a {note} b♪ [noise]"], load_lexicon())
    assert [word.label for word in texts.sentences["0"]] == ["a", "b", "[noise]"]
    assert note in texts.unspoken
    assert score({"x": f"a {note} b"}, {"x": "a b"}).errors == 0


def test_control_codes_part_words():
    assert split_words("\x1b[32mwell done\x1b[0m é\x00 a\x1a") == ["well", "done", "é", "a"]


ALPHABETS = [
    "aek",
    "aɛŋʼʔ",
    "дёо",
    "കാി്ന\u200d",
    "한글",
    "你好",
    "بتَ",
    "sSİı",
    "a\u0301\u0303e",
    "ni35",
]
MARKS = [*"'’‘\"!?:;,.-–—=/|()[]{}<>*♪😀&%$+_…\u200b\u00ad", "((", "))", "--"]


@pytest.mark.parametrize("seed", range(60))
def test_every_letter_is_in_a_label_or_listed(seed):
    rng = random.Random(seed)
    pool = [*"".join(rng.sample(ALPHABETS, 2)) * 3, *rng.sample(MARKS, 8), *" " * 8]
    lines = ["".join(rng.choices(pool, k=rng.randint(1, 30))) for _ in range(40)]
    known = lines[:20]
    listed = Lexicon({w: [Pronunciation(("a",))] for x in known for w in split_words(x)})
    for lexicon in (trained_on(known), listed):
        for line in lines:
            texts = texts_of([line], lexicon)
            words, spans = texts.sentences["0"], texts.spans("0")
            assert [line[start:end] for start, end in spans] == [word.label for word in words]
            assert sorted(edges := [edge for span in spans for edge in span]) == edges
            shown = [w.label for w in words] + [n * count for n, count in texts.unspoken.items()]
            assert letters("".join(shown)) == letters(line), line
            assert all(word.pronunciations or word in texts.unlisted for word in words)
            if isinstance(lexicon.speller, Letters):
                units = {p for w in words for way in w.pronunciations for p in way.phones}
                assert units <= set(lexicon.phones)


def letters(text):
    return sorted(c for c in text if unicodedata.category(c)[0] in "LMN")
