"""Text normalisation for scoring: without punctuation, case or variants of spelling."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from senone.corpus import Vocabulary, normalise, split_words
from senone.corpus.orthography import Orthography
from senone.corpus.spelling import UNSPACED, without_notes
from senone.corpus.unspaced import characters_of
from senone.labels import Interval
from senone.runtime.errors import SenoneError

LONGEST = 100_000  # some ten hours of words
_OPENING_QUOTE = re.compile(r"'(?<!\w')\w")
_FRAGMENT = re.compile(r"[^-]*\w-|-\w[^-]*")
_CLOSING_QUOTE = re.compile(r"'(?!\w)")
_INNER_SEMICOLONS = re.compile(r"\w+(?:;\w+)+")  # one word to sclite, and no prose has it


class Keyed(NamedTuple):
    """A label, the form under which it is matched, and the interval that it comes from."""

    key: str
    spelling: str
    interval: Interval


class Form(NamedTuple):
    """A word as it is matched, and as its file spells it."""

    key: str
    spelling: str
    optional: bool = False


class WordKeys:
    """Gives words the keys of a reference, whose text shows which marks are letters."""

    def __init__(self, reference: Iterable[Sequence[Interval]]) -> None:
        """`reference` has the words of each utterance."""
        lines = [" ".join(word.label for word in words) for words in reference]
        self._orthography = Orthography.learn(lines)
        labels = sorted(set(" ".join(lines).split()))
        self._vocabulary = Vocabulary(
            word for label in labels for word in self._split(label, False)
        )
        self._forms = cache(self.forms)

    def __call__(self, words: Sequence[Interval]) -> list[Keyed]:
        """The words in the labels of one utterance."""
        quoted = is_quoted(" ".join(word.label for word in words))
        forms = ((form, word) for word in spoken(words) for form in self._forms(word.label, quoted))
        return [Keyed(form.key, form.spelling, word) for form, word in forms]

    def forms(self, label: str, quoted: bool) -> list[Form]:
        """The words in a label. It may hold none, or several."""
        return [Form(self._key(word), word) for word in self._split(label, quoted)]

    def nist_forms(self, label: str, quoted: bool) -> list[Form]:
        """In trn, STM and CTM, `(word)` is optional, and the fragment `wor-` is not `wor`."""
        if label.isalnum():
            return self.forms(label, quoted)
        if label[:1] + label[-1:] == "()" and label[1] != "(":
            inner = self.nist_forms(label[1:-1], quoted)
            return [Form(form.key, f"({form.spelling})", optional=True) for form in inner]
        if _FRAGMENT.fullmatch(label):
            return [Form(self._key(label), label)]
        return self.forms(label, quoted)

    def _key(self, word: str) -> str:
        return (self._orthography if self._orthography.capitals else self._vocabulary).key(word)

    def _split(self, label: str, quoted: bool) -> list[str]:
        """`funds'` is not `funds`, unless its utterance uses apostrophes as quotation marks."""
        if not self._orthography.is_segmented and UNSPACED.search(label):
            words = split_words(label, (), self._orthography)
            return [character for word in words for character in characters_of(word)]
        if label.isalnum() or _INNER_SEMICOLONS.fullmatch(label):
            return [label]
        words = split_words(label, (), self._orthography)
        if quoted or words == [label]:
            return words
        known = {form.format(normalise(word)) for word in words for form in ("{}'", "'{}", "'{}'")}
        return split_words(label, known, self._orthography)


def spoken(words: Sequence[Interval]) -> Sequence[Interval]:
    """The words without those of notes, such as `[points at the river]`."""
    text = " ".join(word.label for word in words)
    if (blanked := without_notes(text)) == text:
        return words
    starts = accumulate((len(word.label) + 1 for word in words), initial=0)
    labels = (blanked[start : end - 1].strip() for start, end in pairwise(starts))
    return [replace(word, label=label) for word, label in zip(words, labels, strict=True) if label]


def is_quoted(text: str) -> bool:
    """Whether an utterance uses apostrophes as quotation marks."""
    opening = "'" in text and _OPENING_QUOTE.search(text)
    return "‘" in text or bool(opening and _CLOSING_QUOTE.search(text, opening.end()))


def check_length(name: str, length: int, limit: int = LONGEST) -> None:
    """Refuse what would take minutes to align."""
    if length > limit:
        raise SenoneError(f"{name} has {length:,} labels; cut it into parts of {limit:,} or less")
