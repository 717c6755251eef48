"""Subword boundary marks: `un+ +break+ +able` is one word in three pieces.

A piece that ends in the mark *joins* the next, and one that starts with it *continues* a word. A
piece that joins is followed by one that continues, and by no other.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from senone.runtime.arrays import Bools

MARK = "+"
_LEAST_SHARE = 0.05


class Subword(NamedTuple):
    """A subword: its letters, and its boundary marks. A whole word has neither mark."""

    body: str
    continues: bool = False
    joins: bool = False

    @classmethod
    def of(cls, label: str) -> "Subword":
        """Parse a label. One with a mark inside it, such as `c++`, is a whole word."""
        body = label.removeprefix(MARK).removesuffix(MARK)
        if not body or MARK in body:
            return cls(label)
        return cls(body, label[0] == MARK, label[-1] == MARK)

    @property
    def label(self) -> str:
        """The subword as a vocabulary spells it, with its marks."""
        return MARK * self.continues + self.body + MARK * self.joins


def marks_of(labels: Sequence[str]) -> tuple[Bools, Bools]:
    """Which of `labels` continue a word, and which join the next."""
    marks = np.zeros((2, len(labels)), bool)
    for n, label in enumerate(labels):
        if MARK in label:
            marks[:, n] = Subword.of(label)[1:]
    return marks[0], marks[1]


def has_subwords(vocabulary: Sequence[str]) -> bool:
    """Whether a vocabulary is one of subwords. A few words such as `A+` do not make it one.

    One piece in all three places does, however few words were cut.
    """
    continues, joins = marks_of(vocabulary)
    if continues.any() and joins.any() and (continues | joins).mean() >= _LEAST_SHARE:
        return True
    labels = {vocabulary[n] for n in np.flatnonzero(continues | joins).tolist()}
    inner = (vocabulary[n] for n in np.flatnonzero(continues & joins).tolist())
    return any(label[1:] in labels and label[:-1] in labels for label in inner)


def marked(bodies: Sequence[str]) -> list[str]:
    """The subwords of one word, with their boundary marks."""
    return [Subword(body, n > 0, n < len(bodies) - 1).label for n, body in enumerate(bodies)]


def grouped(labels: Iterable[str]) -> list[list[str]]:
    """The bodies of the pieces of each word. A mark on either side joins two neighbours."""
    words: list[list[str]] = []
    is_open = False
    for body, continues, joins in map(Subword.of, labels):
        if not (words and (is_open or continues)):
            words.append([])
        words[-1].append(body)
        is_open = joins
    return words
