"""Readings, as word sequences that a network has a path for."""

import ctypes
import ctypes.util
import json
import random
import re
from functools import cache

import pytest
from unicode_rbnf import RbnfEngine

from senone.corpus import Utterance
from senone.lexicon import Letters, Lexicon, Pronunciation, load_lexicon
from senone.lexicon.english import roman
from senone.lexicon.networks import words_in
from senone.lexicon.numbers import SOFT_HYPHEN, Language, language_named, language_of
from senone.lexicon.pronunciation import Network
from senone.lexicon.texts import Texts
from senone.model import Model

CODES = [code for code in RbnfEngine.get_supported_languages() if not code[-1].isupper()]


@cache
def english():
    return Model.english("").lexicon


def texts_of(text, lexicon):
    return Texts.of([Utterance("0", "ann", "a.wav", "0", text)], lexicon)


def can_say(words, speech):
    """Whether some path through the words' networks spells `speech`, spaces aside."""

    def after(label, rests):
        label = label.lower().replace(SOFT_HYPHEN, "")
        return {rest[len(label) :] for rest in rests if rest.startswith(label)}

    rests = {speech.lower().replace(" ", "")}
    for word in words:
        if not word.network:
            rests = after(word.label, rests) if word.pronunciations else set()
            continue
        at, rests = {Network.OUTSIDE: rests}, set()
        for source, target, _ in word.network.edges:
            if target == Network.OUTSIDE:
                rests |= at[source]
            else:
                at.setdefault(target, set()).update(
                    after(word.network.words[target].label, at[source])
                )
    return "" in rests


ENGLISH = """
the FBI and NASA: the F B I and NASA
two PDFs of NGOs: two P D f's of N G o's
a PhD in HTML: a P H D in H T M L
the U.S.A. today: the U S A today
fruit, e.g. figs: fruit for example figs
Louis XIV: Louis the fourteenth
Chapter XLII: Chapter forty two
HENRY VIII: HENRY the eighth
World War I ended: World War one ended
in MCMLXXXIV: in nineteen eighty four
page iv: page four
2 π or a Λ: two pi or a lambda
an α-helix: an alpha helix
Rs. 500: rupees five hundred
Dr. Lee of Elm St. came: doctor Lee of Elm street came
No. 5, pp. 3-9: number five pages three to nine
5kg: five kilograms
a 5 km walk: a five kilometer walk
1 lb: one pound
60 mph: sixty miles per hour
100km/h: one hundred kilometers per hour
2.4GHz: two point four gigahertz
16 GB: sixteen G B
30 m²: thirty square meters
-4 °F: minus four degrees fahrenheit
5'11": five foot eleven
$2 million: two million dollars
a £1.5bn deal: a one point five billion pound deal
€ 20: twenty euros
US$40: forty U S dollars
$5-10: five to ten dollars
$9/month: nine dollars a month
20 EUR: twenty euros
on May 5, 2001: on May fifth two thousand and one
on 21 Sept. 1066: on the twenty first of september ten sixty six
12/25/2020: december twenty fifth twenty twenty
25.12.1999: the twenty fifth of december nineteen ninety nine
2007-03-15: march fifteenth two thousand seven
the 1920s and '90s: the nineteen twenties and nineties
at 3:45 p.m. sharp: at a quarter to four P M sharp
at 7 am: at seven o'clock A M
5p.m.: five P M
a Ph.D. thesis: a P H D thesis
$.50: fifty cents
5 bn: five billion
№7: number seven
Pius XII's hat: Pius the twelfth's hat
18:00: eighteen hundred
9:30-11:00: nine thirty to eleven
1:02:03: one hour two minutes and three seconds
John 3:16: John three sixteen
2½: two and a half
3 3/8: three and three eighths
24/7: twenty four seven
10–20: ten to twenty
10²: ten squared
3 × 4 = 12: three times four equals twelve
~50: about fifty
1500: fifteen hundred
150: a hundred and fifty
room 405: room four oh five
1-800-555-0199: one eight hundred five five five oh one double nine
192.168.0.1: one ninety two dot one six eight dot zero dot one
press * or #: press star or hash
dial *72: dial star seventy two
C++ and C#: C plus plus and C sharp
AT&T: A T and T
and/or: and slash or
MP3: M P three
COVID-19: covid nineteen
H2O: H two O
B-52s: B fifty twos
1080p: ten eighty P
4x4: four by four
www.example.org: W W W dot example dot org
https://bbc.co.uk/news: B B C dot co dot U K slash news
jo_ann99@mail.com: jo underscore ann ninety nine at mail dot com
notes.txt: notes dot T X T
@home #news: at home hashtag news
"""


@pytest.mark.parametrize("line", ENGLISH.strip().splitlines())
def test_english_is_read_as_people_say_it(line):
    text, speech = line.rsplit(": ", 1)
    assert can_say(english().words_of(text), speech)


@pytest.mark.parametrize(
    ("text", "speech"),
    [
        ("$2 million", "two dollars million"),
        ("-5", "five"),
        ("XIV", "sixteen"),
        ("2.5", "two five"),
    ],
)
def test_no_reading_changes_the_value(text, speech):
    assert not can_say(english().words_of(text), speech)


@pytest.mark.parametrize(
    "text", ["I DID MIX IT FOR US", "No, I did not see the sun. It sat in a civil mix, as I said."]
)
def test_plain_words_get_no_other_readings(text):
    assert [word.label for word in english().words_of(text) if word.network] == []


def test_roman_numerals_have_their_textbook_values():
    digits = ["", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX"]
    for value in random.Random(0).sample(range(1, 1000), 60):
        places = zip(f"{value:03}", ("CDM", "XLC", "IVX"), strict=True)
        numeral = "".join(digits[int(d)].translate(str.maketrans("IVX", to)) for d, to in places)
        name = Language("en").cardinals(value)[0].split()
        assert words_in(roman(numeral))[: len(name)] == name
    assert [roman(word) for word in ("IIII", "VX", "MIXED", "Xi")] == [""] * 4


def test_what_a_lexicon_lists_is_not_read_otherwise():
    lexicon = english().merged(Lexicon({"1984": [Pronunciation(("AA",))]}))
    assert lexicon.words_of("in 1984")[1].pronunciations == (Pronunciation(("AA",)),)


@pytest.mark.parametrize(
    ("text", "speech"),
    [
        ("Minulla on kotona 25 kirjaa", "Minulla on kotona kaksikymmentäviisi kirjaa"),
        ("Hän asuu yhdessä 3 lapsen kanssa", "Hän asuu yhdessä kolmen lapsen kanssa"),
        ("Это было в 1984 году", "Это было в тысяча девятьсот восемьдесят четвертом году"),
        ("Мы купили сегодня 5 кг яблок", "Мы купили сегодня пять килограмм яблок"),
        ("Il y a 1 500 000 habitants ici", "Il y a un million cinq cent mille habitants ici"),
        ("Nous partirons le 1er mai", "Nous partirons le premier mai"),
        ("Nous sommes 70 dans la salle", "Nous sommes septante dans la salle"),
        ("Das kostet heute 3,50 € mehr", "Das kostet heute drei Komma fünfzig Euro mehr"),
        ("Hace -2 °C en la calle hoy", "Hace menos dos grados Celsius en la calle hoy"),
        ("Öğrencilerin %40 kadarı geldi", "Öğrencilerin yüzde kırk kadarı geldi"),
        ("मेरे पास २५ किताबें हैं", "मेरे पास पच्चीस किताबें हैं"),
        ("我们学校今年有300个学生，增长了5%", "我们学校今年有三百个学生增长了百分之五"),
        ("私は25歳です", "私は二十五歳です"),
        ("ฉันมีหนังสือ 21 เล่ม", "ฉันมีหนังสือยี่สิบเอ็ดเล่ม"),
    ],
)
def test_a_text_shows_the_language_of_its_numbers(text, speech):
    lexicon = load_lexicon().for_training([text])
    assert can_say(lexicon.words_of(text), speech)
    trained = lexicon.covering(texts_of(text, lexicon).spoken_words())
    saved = Lexicon.from_json(json.loads(json.dumps(trained.to_json())))
    assert can_say(saved.words_of(text), speech)


def test_a_language_that_is_only_guessed_leaves_room_for_any_sound():
    (word,) = load_lexicon().for_training(["Minulla on kotona 25 kirjaa"]).look_up(["25"])
    assert [part for part in word.network.words if not part.pronunciations]
    assert all(part.pronunciations for part in english().look_up(["25"])[0].network.words)


@pytest.mark.parametrize(
    ("text", "is_guess"),
    [("Minulla on kotona 25 kirjaa", True), ("There are 25 books in the other room", False)],
)
def test_readings_are_marked_as_a_guess_unless_it_is_english(text, is_guess):
    (word,) = (lexicon := load_lexicon().for_training([text])).look_up(["25"])
    assert lexicon.language.is_guess and word.network.is_guess == is_guess


def test_a_language_that_cldr_lacks_gets_no_neighbours_numbers():
    assert load_lexicon().for_training(["എനിക്ക് 25 പുസ്തകങ്ങൾ ഉണ്ട്"]).pronounce("25") == ()


@pytest.mark.parametrize("code", CODES)
def test_each_language_says_any_number_and_is_known_by_its_numerals(code):
    language = Language(code)
    numerals = {w.replace(SOFT_HYPHEN, "") for n in range(100) for w in language.cardinals(n)[:1]}
    kin = language_of(numerals, " ".join(sorted(numerals)))
    assert not kin.is_guess and kin.cardinals(7)[0] in language.cardinals(7)
    lexicon = Lexicon(speller=Letters())
    lexicon._language = language
    for word in lexicon.look_up(["0", "1100", "007", "987654", "1,5", "1.5"]):
        assert word.pronunciations, word.label


def test_numbers_agree_with_icu():
    """But for the languages whose rules CLDR has corrected since ICU 72, or added."""
    if not (name := ctypes.util.find_library("icui18n")) or not re.search(r"\.\d+$", name):
        pytest.skip("no ICU")
    icu, version = ctypes.CDLL(name), name.rpartition(".")[2]
    open_, format_ = (getattr(icu, f"unum_{verb}_{version}") for verb in ("open", "formatInt64"))
    open_.restype = ctypes.c_void_p
    values = [*random.Random(0).sample(range(1, 100_000), 10), 21, 100, 1001]
    for code in ("en", "de", "es", "fi", "fr", "hi", "ja", "pl", "ru", "sw", "th", "tr", "zh"):
        status, text = ctypes.c_int(0), ctypes.create_string_buffer(1000)
        spell_out = ctypes.c_void_p(open_(5, None, 0, code.encode(), None, ctypes.byref(status)))
        for value in values:
            size = format_(spell_out, ctypes.c_int64(value), text, 500, None, ctypes.byref(status))
            ways = [text.raw[: 2 * size].decode("utf-16-le"), *Language(code).cardinals(value)]
            expected, *ours = (re.sub("[-, \u00ad\u200b]", "", way.lower()) for way in ways)
            assert expected in ours
        getattr(icu, f"unum_close_{version}")(spell_out)


def test_a_code_names_a_language_and_the_text_its_script():
    assert language_named("pt-br") == Language("pt") and language_named("ml") is None
    assert language_named("sr", "dobar dan").code == "sr_Latn"
    assert language_named("sr", "добар дан").code == "sr"


@pytest.mark.parametrize("given", ["{TH AE1 NG K}", "{ TH AE NG K }", "{θ æ ŋ k}"])
def test_braces_give_phones(given):
    texts = texts_of(f"I {given}, {{door slams}} you", english())
    _, word, _ = texts.sentences["0"]
    assert [re.sub(r"\d", "", p) for p in word.pronunciations[0].phones] == ["TH", "AE", "NG", "K"]
    assert word.label == given and texts.spans("0")[1] == (2, 2 + len(given))
    assert [*texts.unspoken] == ["{door slams}"] and not texts.unlisted


def test_braces_take_the_phones_of_any_lexicon_and_no_others():
    lexicon = Lexicon({"la": [Pronunciation(("l", "a:"))]})
    own, foreign = lexicon.words_of("{a: l a:} {ZH OY1}")
    assert own.pronunciations == (Pronunciation(("a:", "l", "a:")),) and not foreign.pronunciations


def test_a_sign_in_square_brackets_is_an_annotators_code():
    texts = texts_of("the [/] the dog [=] [cough]", english())
    assert [word.label for word in texts.sentences["0"]] == ["the", "the", "dog", "[cough]"]


@pytest.mark.parametrize("seed", range(4))
def test_any_text_keeps_its_spans(seed):
    rng = random.Random(seed)
    pool = [*"0123456789" * 2, *" " * 12, *"-–/.,:'\"$€%#*&@^x()|=?{}½²٣", "\u00a0", "\n"]
    pool += [
        "May",
        "pm",
        "km",
        "XIV",
        "www.",
        ".com",
        "Dr",
        "AB",
        "{K AE1}",
        "000",
        "st",
        "é",
        "年",
    ]
    other = load_lexicon().for_training(["Nous sommes 70 dans la salle"])
    for _ in range(60):
        text = "".join(rng.choices(pool, k=rng.randint(1, 16)))
        texts = texts_of(text, english() if seed % 2 else other)
        spans = texts.spans("0")
        assert [text[start:end] for start, end in spans] == [w.label for w in texts.sentences["0"]]
        assert sorted(edges := [edge for span in spans for edge in span]) == edges
