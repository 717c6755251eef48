"""Transcripts as networks of words, which sclite's `{ one / other }` makes branch and join."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, takewhile

import numpy as np

from senone.evaluation.words import Form, is_quoted
from senone.labels import Interval
from senone.runtime.arrays import Bools, Floats, Ints, Records
from senone.runtime.errors import SenoneError

NULL, JOIN = 0, 1
"""The keys of nodes that are no words: an empty alternative, and where two alternatives meet."""

_TAG = r"\{[^{}\s/]+\}"
# Outside braces, and inside, where a slash needs no spaces around it.
_TOKEN = [re.compile(rf"\s*({_TAG}|[{marks}]|[^\s{marks}]+)") for marks in ("{}", "{}/")]


@dataclass(frozen=True)
class Networks:
    """The nodes of many utterances in a row. Each utterance ends in its last node."""

    ids: list[str]
    offsets: Ints
    keys: Ints
    """Equal for words that match; shape (nodes,)."""
    back: Ints
    """How far before a node its predecessors lie; shape (2, nodes). Only a join has two."""
    optional: Bools
    """Whether leaving the word unpaired is no error."""
    texts: Records
    """Each word's key and spelling, as strings; shape (2, nodes)."""
    confidences: Floats | None
    """If all words have one."""


def has_alternation(text: str) -> bool:
    """Whether braces offer a choice, unlike those of a tag such as `{laugh}`."""
    return "{" in text and "{" in re.sub(_TAG, "", text).rpartition("/")[0]


class NetworkBuilder:
    """Numbers the words of references and hypotheses alike."""

    def __init__(self, forms_of: Callable[[str, bool], list[Form]], choices: bool = True) -> None:
        """`forms_of` gives the words in a label, in an utterance with or without quotations."""
        self._choices = choices
        self._forms = [Form("", ""), Form("", "")]
        self._numbers = [
            cache(partial(self._numbered, forms_of, quoted)) for quoted in (False, True)
        ]

    def __call__(self, utterances: Mapping[str, Sequence[Interval]]) -> Networks:
        """The networks of some utterances. Keys agree with those of earlier calls."""
        nodes: list[int] = []
        jumps: dict[int, tuple[int, int]] = {}
        ends, sizes = [0], list[int]()
        scores = [word.score for word in takewhile(_is_scored, chain(*utterances.values()))]
        for id, words in utterances.items():
            labels = [word.label for word in words]
            text = " ".join(labels)
            numbers_of = self._numbers[is_quoted(text)]
            if self._choices and has_alternation(text):
                sizes += _branch(id, labels, numbers_of, nodes, jumps)
            else:
                nodes += chain.from_iterable(map(numbers_of, labels))
                sizes += map(len, map(numbers_of, labels)) if scores else ()
            ends.append(len(nodes))
        forms, back = np.array(nodes, np.intp), np.ones((2, len(nodes)), np.int32)
        back[:, list(jumps)] = np.reshape([*jumps.values()], (-1, 2)).T
        texts, spellings, optional = zip(*self._forms, strict=True)
        known: dict[str, int] = {}
        keys = [NULL, JOIN, *(known.setdefault(text, len(known) + 2) for text in texts[2:])]
        is_scored = scores and len(scores) == sum(map(len, utterances.values()))
        return Networks(
            list(utterances),
            np.array(ends),
            np.array(keys)[forms],
            back,
            np.array(optional)[forms],
            np.array([texts, spellings], object)[:, forms],
            np.repeat(np.array(scores, float), sizes) if is_scored else None,
        )

    def _numbered(
        self, forms_of: Callable[[str, bool], list[Form]], quoted: bool, label: str
    ) -> tuple[int, ...]:
        first = len(self._forms)
        self._forms += forms_of(label, quoted)
        return tuple(range(first, len(self._forms)))


def _is_scored(word: Interval) -> bool:
    return word.score is not None


def _branch(
    id: str,
    labels: Sequence[str],
    numbers_of: Callable[[str], Sequence[int]],
    nodes: list[int],
    jumps: dict[int, tuple[int, int]],
) -> Iterator[int]:
    """Add an utterance's nodes, and their `back` to `jumps`. Yield how many each label has."""
    last = len(nodes) - 1
    # For each open brace: the node before it, and the one where its alternatives so far end.
    braces: list[list[int]] = []

    def add(number: int, *before: int) -> int:
        jumps[len(nodes)] = len(nodes) - before[0], len(nodes) - before[-1]
        nodes.append(number)
        return len(nodes) - 1

    for label in labels:
        first, place = len(nodes), 0
        if not braces and label.isalnum():  # Most are, and follow the node before them.
            nodes += numbers_of(label)
            last, place = len(nodes) - 1, len(label)
        while place < len(label) and (match := _TOKEN[bool(braces)].match(label, place)):
            token, place = match[1], match.end()
            if token == "{":
                braces.append([last])
            elif braces and token in "/}":
                start, *earlier = braces.pop()
                last = add(NULL, start) if last == start else last
                last = add(JOIN, *earlier, last) if earlier else last
                if token == "/":
                    braces.append([start, last])
                    last = start
            elif token == "}":
                raise SenoneError(f"{id} has a }} too many; write {{ one / other }}")
            elif token != "@":
                for number in numbers_of(token):
                    last = add(number, last)
        yield len(nodes) - first
    if braces:
        raise SenoneError(f"{id} has a {{ that is not closed; write {{ one / other }}")
