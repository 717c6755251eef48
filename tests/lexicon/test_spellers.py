import random

import pytest

from senone.corpus import split_words
from senone.lexicon import Letters, Rules, read_rules
from senone.runtime.errors import SenoneError


def spelled(speller, word):
    (ways,) = speller.spell([word])
    return " ".join(ways[0].phones) if ways else None


@pytest.mark.parametrize(
    ("word", "units"),
    [
        ("Cafe\u0301", "c a f é"),
        ("jɛ̃", "j ɛ\u0303"),
        ("Don’t-go", "d o n t g o"),
        ("ഞാന്\u200d", "ഞ ാ ൻ"),
        ("你好", "你 好"),
        ("b2", None),
        ("<unk>", None),
        ("--", None),
    ],
)
def test_letters(word, units):
    assert spelled(Letters(), word) == units


SAMPLE = """# A sample
<FRONT> = e i
<VOWEL> = <FRONT> a o  # classes nest
-> ʔ / ^ _ <VOWEL>
ch -> tʃ
c → s / _ <FRONT>
c -> k
s -> z / <VOWEL> _ <VOWEL>
s -> s
e -> / !<VOWEL> _ $
<FRONT> -> i
a -> a
x -> k s
"""


@pytest.mark.parametrize(
    ("word", "phones"),
    [
        ("Chase", "tʃ a z"),
        ("cicas", "s i k a s"),
        ("axe-axie", "ʔ a k s ʔ a k s i i"),
        ("ca's", "k a s"),
        ("cab", None),
        ("[ca]", None),
    ],
)
def test_rules(word, phones):
    assert spelled(Rules(SAMPLE), word) == phones


def test_rules_agree_with_a_plain_scan():
    rng = random.Random(0)

    def letters(least, most):
        return "".join(rng.choices("abc", k=rng.randint(least, most)))

    def scan(rules, word):
        place, phones = 0, []
        while place < len(word):
            for number, (focus, left, right) in enumerate(rules):
                if f"^{word[:place]}".endswith(left) and f"{word[place:]}$".startswith(
                    focus + right
                ):
                    phones.append(f"p{number}")
                    place += len(focus)
                    break
            else:
                return None
        return " ".join(phones)

    for _ in range(100):
        rules = [
            (
                letters(1, 2),
                rng.choice(["", "", "^"]) + letters(0, 1),
                letters(0, 1) + rng.choice(["", "$"]),
            )
            for _ in range(12)
        ] + [("a", "", ""), ("b", "", "")]
        lines = (
            f"{f} -> p{n} / {' '.join(b)} _ {' '.join(a)}" for n, (f, b, a) in enumerate(rules)
        )
        speller = Rules("\n".join(lines))
        for word in (letters(1, 6) for _ in range(20)):
            assert spelled(speller, word) == scan(rules, word)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a b", "expected"),
        ("a -> b / c", "spaces around"),
        ("a -> b /_c", "spaces around"),
        ("a -> b / _ <V>", "<V> is not defined"),
        ("a -> b / _ c$", "spaces around"),
        ("a -> b / $ _", "only end"),
        ("a $ -> b", "belong in the context"),
        ("<V> = ai", "single letters"),
        ("-> a", "needs a context"),
    ],
)
def test_faulty_rules_name_the_line(line, message):
    with pytest.raises(SenoneError, match=f"mine, line 2: .*{message}"):
        Rules(f"x -> y\n{line}", "mine")


@pytest.mark.parametrize(
    ("word", "phones"),
    [
        ("മല", "m a l a"),
        ("മലയാളം", "m a l a j aː ɭ a m"),
        ("അമ്മ", "a m m a"),
        ("കാട്", "k aː ʈ ə"),
        ("കാടു്", "k aː ʈ ə"),
        ("അവൻ", "a ʋ a n"),
        ("അവന്\u200d", "a ʋ a n"),
        ("അവന്", "a ʋ a n ə"),
        ("കാറ്റ്", "k aː t t ə"),
        ("പാറ്റ", "p aː t t a"),
        ("എന്റെ", "e n t e"),
        ("നന്ദി", "n̪ a n̪ d̪ i"),
        ("പ്രേമം", "p r eː m a m"),
        ("ദുഃഖം", "d̪ u h kʰ a m"),
        ("കെ\u0d3eടി", "k o ʈ i"),
        ("വായ്", "ʋ aː j"),
    ],
)
def test_malayalam(word, phones):
    assert spelled(read_rules("malayalam"), word) == phones


def test_malayalam_rules_cover_real_transcripts(shared):
    lines = (shared / "corpora/malayalam/train.tsv").read_text("utf-8").splitlines()[1:]
    words = {word for line in lines for word in split_words(line.split("\t")[3])}
    assert len(words) > 500 and all(read_rules("malayalam").spell(list(words)))
