"""The form in which words are compared: without punctuation, case or variants of spelling."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from senone.corpus import Vocabulary, normalise, split_words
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
    """Gives words the keys of a reference, whose letters tell how to fold a capital I."""

    def __init__(self, reference: Iterable[Interval]) -> None:
        labels = sorted({word.label for word in reference})
        self._vocabulary = Vocabulary(word for label in labels for word in _split(label, False))
        self._forms = cache(self.forms)

    def __call__(self, words: Sequence[Interval]) -> list[Keyed]:
        """The words in the labels of one utterance."""
        quoted = is_quoted(" ".join(word.label for word in words))
        forms = ((form, word) for word in words for form in self._forms(word.label, quoted))
        return [Keyed(form.key, form.spelling, word) for form, word in forms]

    def forms(self, label: str, quoted: bool) -> list[Form]:
        """The words in a label. It may hold none, or several."""
        return [Form(self._vocabulary.key(word), word) for word in _split(label, quoted)]

    def nist_forms(self, label: str, quoted: bool) -> list[Form]:
        """In trn, STM and CTM, `(word)` is optional, and the fragment `wor-` is not `wor`."""
        if label.isalnum():
            return self.forms(label, quoted)
        if label[:1] + label[-1:] == "()" and label[1] != "(":
            inner = self.nist_forms(label[1:-1], quoted)
            return [Form(form.key, f"({form.spelling})", optional=True) for form in inner]
        if _FRAGMENT.fullmatch(label):
            return [Form(self._vocabulary.key(label), label)]
        return self.forms(label, quoted)


def is_quoted(text: str) -> bool:
    """Whether an utterance uses apostrophes as quotation marks."""
    opening = "'" in text and _OPENING_QUOTE.search(text)
    return "‘" in text or bool(opening and _CLOSING_QUOTE.search(text, opening.end()))


def _split(label: str, quoted: bool) -> list[str]:
    """`funds'` is not `funds`, unless its utterance uses apostrophes as quotation marks."""
    if label.isalnum():
        return [label]
    words = split_words(label)
    if _INNER_SEMICOLONS.fullmatch(label):
        return [label]
    if quoted or words == [label]:
        return words
    forms = ("{}'", "'{}", "'{}'")
    return split_words(label, {form.format(normalise(word)) for word in words for form in forms})


def check_length(name: str, length: int, limit: int = LONGEST) -> None:
    """Refuse what would take minutes to align."""
    if length > limit:
        raise SenoneError(f"{name} has {length:,} labels; cut it into parts of {limit:,} or less")
