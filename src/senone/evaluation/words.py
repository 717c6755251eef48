"""The form in which words are compared: without punctuation, case or variants of spelling."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from senone.corpus import Vocabulary, normalise, split_words
from senone.labels import Interval
from senone.runtime.errors import SenoneError

_LONGEST = 100_000  # some ten hours of words
_OPENING_QUOTE = re.compile(r"(?<!\w)'\w")
_CLOSING_QUOTE = re.compile(r"'(?!\w)")
_INNER_SEMICOLONS = re.compile(r"\w+(?:;\w+)+")  # one word to sclite, and no prose has it


class Keyed(NamedTuple):
    """A label, the form under which it is matched, and the interval that it comes from."""

    key: str
    spelling: str
    interval: Interval


class WordKeys:
    """Gives words the keys of a reference, whose letters tell how to fold a capital I."""

    def __init__(self, reference: Iterable[Interval]) -> None:
        labels = sorted({word.label for word in reference})
        self._vocabulary = Vocabulary(word for label in labels for word in _split(label, False))
        self._forms = cache(self._forms_of)

    def __call__(self, words: Sequence[Interval]) -> list[Keyed]:
        """The words in the labels of one utterance. A label may hold none, or several."""
        text = " ".join(word.label for word in words)
        opening = _OPENING_QUOTE.search(text)
        quoted = "‘" in text or bool(opening and _CLOSING_QUOTE.search(text, opening.end()))
        return [Keyed(*form, word) for word in words for form in self._forms(word.label, quoted)]

    def _forms_of(self, label: str, quoted: bool) -> list[tuple[str, str]]:
        return [(self._vocabulary.key(word), word) for word in _split(label, quoted)]


def _split(label: str, quoted: bool) -> list[str]:
    """`funds'` is not `funds`, unless its utterance uses apostrophes as quotation marks."""
    words = split_words(label)
    if _INNER_SEMICOLONS.fullmatch(label):
        return [label]
    if quoted or words == [label]:
        return words
    forms = ("{}'", "'{}", "'{}'")
    return split_words(label, {form.format(normalise(word)) for word in words for form in forms})


def check_length(name: str, *sides: Sequence[Keyed]) -> None:
    """Refuse what would take minutes to align."""
    if (length := max(map(len, sides))) > _LONGEST:
        raise SenoneError(
            f"{name} has {length:,} labels; cut it into parts of {_LONGEST:,} or less"
        )
