"""Which marks a language writes sounds with, as its text shows."""

import re
from collections import Counter
from collections.abc import Collection, Container, Iterable, Mapping
from dataclasses import dataclass
from itertools import filterfalse, pairwise
from typing import Self

from senone.corpus.spelling import UNSPACED, Vocabulary, as_written, normalise, without_notes
from senone.corpus.unspaced import is_segmented

# What practical orthographies and ASCII transliterations use for sounds, length and tone.
POSSIBLE_LETTERS = "'`!?:|/\\=@^~#*&%$·׳‡≠°"
DIGITS = "0123456789⁰¹²³⁴⁵⁶⁷⁸⁹₀₁₂₃₄₅₆₇₈₉"
SENTENCE_ENDS = "!?"
_CLITIC_MARKS = "'`=/~"

_LETTER = rf"(?:[^\W\d_{DIGITS}]|[\u0300-\u036f\u0900-\u0963\u0980-\u0df3])"
_MARK = re.compile(f"[{re.escape(POSSIBLE_LETTERS)}]")
_ANY_LETTER = re.compile(_LETTER)
_TONE_DIGIT = re.compile(rf"{_LETTER}[{DIGITS}]{{1,3}}(?![{DIGITS}])")
_EDGES = re.compile(r"^[\W_]+|[^\w\u0300-\u036f\u0900-\u0963\u0980-\u0df3]+$")
_FINAL_COLON = re.compile(rf"(?m)(?:(?<= )|^(?=\S+$))(\S*{_LETTER}):(?![\w/]) *(.?)")
# Those of English, French and Italian, which a few sentences are too little to learn.
_CONTRACTION = re.compile(
    r"(?i)\w(?:'(?:s|d|m|ll|re|ve|clock)|n't|s'|in')(?!\w)|^\W*'(?:em|tis|twas|til|cause)\b"
    r"|\b(?:[cjmns]|un|\w*(?:qu|ll))'[aeiouyàâéèêîô]|\b[dl]'[aehiouyàâéèêîôœ]"
)
_LONGEST_WORD = 100
_SAMPLE_WORDS = 3000
_FEWEST_WORDS = 3  # that a conclusion may rest on

_LEAST_SHARE = 0.005  # of the words, that have a mark in a letter's place
_COMMON_SHARE = 0.02  # the same, where prose has it too: a final colon, or a digit as in `mp3`
_CASED_SHARE = 0.1  # of the distinct words, that have a capital after a small letter


@dataclass(frozen=True)
class Orthography:
    """The characters that are letters in a language, beyond those of Unicode.

    Examples
    --------
    >>> Orthography.learn(["!xóõ ma'a, ka'!", "ta ma:ri."]).marks
    "!':"
    """

    marks: str = ""
    """Punctuation marks, signs and digits that are letters, in normalised form."""
    never_final: str = ""
    """Those of `marks` that are still punctuation at the end of a word."""
    capitals: str = ""
    """Capitals that are letters of their own, as in SAMPA."""
    is_segmented: bool = False
    """Whether the words of Chinese, Thai and the like have been given spaces, and need no cuts."""

    @classmethod
    def learn(cls, lines: Iterable[str], keys: Container[str] = ()) -> Self:
        """Find the marks that stand where punctuation would not. `keys` are more words."""
        text = without_notes("\n".join(lines))
        counts: Counter[str] = Counter()
        # In a script without spaces, marks and digits stand inside tokens as a matter of course.
        for token, count in Counter(UNSPACED.sub(r" \g<0> ", text).split()).items():
            if len(token) <= _LONGEST_WORD and (token.isalpha() or _ANY_LETTER.search(token)):
                counts[as_written(token)] += count
        marked = {token: count for token, count in counts.items() if not token.isalpha()}
        total = counts.total()
        marks = sorted(
            mark
            for mark in set(_MARK.findall(" ".join(marked)))
            if _stands_as_letter(mark, marked, total) and not _joins_words(mark, counts, keys)
        )
        if "'" in marks and _quotes_with_apostrophes(as_written(text), total):
            marks.remove("'")
        if ":" not in marks and _shows_length(text, total, has_marks=bool(marks)):
            marks = sorted([*marks, ":"])
        # U+02BC is a letter by definition, though it shares its key with the apostrophe.
        if "'" not in marks and text.count("ʼ") > text.count("'") + text.count("’"):
            marks.append("'")
        digits = DIGITS * has_tone_digits(counts)
        ends = (mark for mark in marks if mark in SENTENCE_ENDS and _ends_sentences(mark, text))
        capitals = contrastive_capitals(counts)
        return cls("".join(marks) + digits, "".join(ends), capitals, is_segmented(text))

    @classmethod
    def of_dictionary(cls, vocabulary: Vocabulary) -> Self:
        """The marks that are letters in many of a dictionary's words."""
        words = vocabulary.words[:: len(vocabulary.words) // _SAMPLE_WORDS + 1]
        marked = " ".join(filterfalse(str.isalpha, words))
        counts = Counter(_MARK.findall(as_written(marked)) + _TONE_DIGIT.findall(marked))
        if counts.total() < max(_COMMON_SHARE * len(words), 2 * _FEWEST_WORDS):
            return cls()
        learned = cls.learn([" ".join(words)], vocabulary.firsts)
        marks = [m for m in learned.marks if m in DIGITS or counts[m] >= _COMMON_SHARE * len(words)]
        return cls("".join(marks), learned.never_final)

    def key(self, word: str) -> str:
        """`normalise(word)`, but for the capitals that are letters of their own."""
        if not self.capitals:
            return normalise(word)
        parts = re.split(f"([{self.capitals}])", as_written(word))
        return "".join(part if n % 2 else normalise(part) for n, part in enumerate(parts))


def has_tone_digits(counts: Mapping[str, int]) -> bool:
    """Whether digits follow letters, as in `ni3`, in more of the counted words than `mp3` would."""
    toned = [n for word, n in counts.items() if not word.isalpha() and _TONE_DIGIT.search(word)]
    least_share = _COMMON_SHARE if len(toned) > 1 else 0.5
    return sum(toned) >= max(least_share * sum(counts.values()), 1)


def contrastive_capitals(words: Collection[str]) -> str:
    """The capitals that stand inside words, if so many do that case must tell letters apart."""
    inner = [*filter(None, map(inner_capitals, filterfalse(str.islower, words)))]
    is_cased = len(inner) >= max(_FEWEST_WORDS, _CASED_SHARE * len(words))
    return "".join(sorted({c for capitals in inner for c in capitals})) if is_cased else ""


def inner_capitals(word: str) -> list[str]:
    """The capitals that follow a small letter."""
    if word.isupper() or word.istitle():
        return []
    return [after for before, after in pairwise(word) if before.islower() and after.isupper()]


def _stands_as_letter(mark: str, tokens: Mapping[str, int], total: int) -> bool:
    """Whether the mark is often where punctuation is not: inside words, or unpaired at an edge."""
    inside = before = after = 0
    for token, count in tokens.items():
        if mark in token:
            left, right = token.partition(mark)[0], token.rpartition(mark)[2]
            opens, closes = not _ANY_LETTER.search(left), not _ANY_LETTER.search(right)
            if opens or closes:
                before += count * opens
                after += count * closes
            else:
                inside += count
    evidence = inside + (before if mark in "!?:" else abs(before - after))
    least = 1 if mark == "'" else max(_LEAST_SHARE * total, _FEWEST_WORDS if mark == "/" else 1)
    return evidence >= least and 4 * evidence >= inside + before + after


def _shows_length(text: str, words: int, *, has_marks: bool) -> bool:
    """Whether colons end words where those of prose do not, as after a name or before a quotation.

    Length marks follow vowels, so a few prove it only if none follows a consonant.
    """
    endings = _FINAL_COLON.findall(text.lower() if text.isupper() else text) if ":" in text else []
    finals = [
        word[-1]
        for word, following in endings
        if not (word[0].isupper() or following.isupper() or following in (*'"“„«',))
    ]
    least = 10 if set(finals) & set("bcdfghjklmnpqrstvwxyz") else 1 if has_marks else 2
    return len(finals) >= max(least, _COMMON_SHARE * words)


def _joins_words(mark: str, tokens: Collection[str], keys: Container[str]) -> bool:
    """Whether the mark sets off clitics or shows elision, as in `it's`, `l'eau` and `po'`.

    Then the hosts occur without it. Short words have others inside them by chance, so the rate is
    set against that of letters.
    """
    if mark not in _CLITIC_MARKS:
        return False
    marked = [token for token in tokens if mark in token]
    if mark == "'" and 2 * len([*filter(_CONTRACTION.search, marked)]) > len(marked):
        return True
    words = {token if token.isalpha() else _EDGES.sub("", token) for token in tokens}
    unmarked = {_EDGES.sub("", token).lower() for token in tokens if mark not in token}

    def is_word(host: str) -> bool:
        return host.lower() in unmarked or host.lower() in keys

    def has_host(word: str, place: int) -> bool:
        """Whether the longer side of `place` is a word, or a name as in Turkish `Ankara'da`."""
        host = max(word[:place], word[place + 1 :], key=len)
        return is_word(host) or (host.istitle() and len(host) > 2)

    plain = sorted(filter(str.isalpha, words))
    sample = plain[:: len(plain) // 300 + 1]
    if joined := [has_host(word, word.index(mark)) for word in words if mark in word]:
        chance = [has_host(word, n) for word in sample for n in range(1, len(word) - 1)]
    else:  # It stands only at the edges of words.
        joined = [is_word(_EDGES.sub("", token)) for token in marked]
        chance = [is_word(word[:-1]) for word in sample]
    least_share = max(0.4, 2 * sum(chance) / max(len(chance), 1))
    return sum(joined) >= max(_FEWEST_WORDS, least_share * len(joined))


def _quotes_with_apostrophes(text: str, words: int) -> bool:
    """Whether those at the edges of words pair up, and few stand inside: no spelling has both."""
    inside = len(re.findall(r"\w'\w", text))
    pairs = len(re.findall(r"(?<!\w)'\w(?:[^'\n]|(?<=\w)'(?=\w)){0,500}+'(?!\w)", text))
    is_paired = 2 * pairs >= 0.8 * (text.count("'") - inside) > 0
    return is_paired and inside < max(_FEWEST_WORDS, 0.05 * words)


def _ends_sentences(mark: str, text: str) -> bool:
    """Whether most words that end in the mark come last in their line, or before a capital."""
    following = re.findall(rf"(?<=\w){re.escape(mark)}(?!\w) *(.?)", text)
    inner = sum(character.islower() or character in (",", ".") for character in following)
    return " " in text and 2 * inner <= len(following)
