"""Segmenting a text into subwords."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise, product
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from senone.corpus import Vocabulary, is_tag
from senone.corpus.orthography import Orthography, contrastive_capitals
from senone.corpus.text import is_punctuation
from senone.lm.pieces import scripts
from senone.lm.pieces.morphs import Morphs
from senone.lm.pieces.segmentation import read_segmentation
from senone.lm.subword_marks import MARK, Subword, marked
from senone.lm.text import number_documents
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike
from senone.runtime.progress import log
from senone.runtime.settings import check_choice

LITERAL_MARK = "＋"
"""Stands for a `+` of the text, which could pass for a join mark."""
_SYLLABLES = {
    "finnish": scripts.finnish_syllables,
    "turkish": scripts.turkish_syllables,
    "indic": scripts.indic_syllables,
}
# Of all characters: ä in Finnish, and ı, ş and ğ in Turkish, are several times as common.
_TELLING_SHARE = 0.01


class Units(Protocol):
    """A method of subword segmentation."""

    def cut(self, words: Sequence[str]) -> list[list[str]]:
        """The pieces, without marks, of each of the distinct words of a text."""


@dataclass(frozen=True)
class Letters:
    """Segmentation into graphemes: each letter with its combining marks."""

    def cut(self, words: Sequence[str]) -> list[list[str]]:
        """The letters of each word."""
        return list(map(scripts.letters, words))


@dataclass(frozen=True)
class Syllables:
    """Segmentation into syllables, by rule."""

    language: str | None = None
    """`finnish`, `turkish` or `indic`. By default it is told from the letters."""

    def __post_init__(self) -> None:
        if self.language is not None:
            check_choice("language", self.language, _SYLLABLES)

    def cut(self, words: Sequence[str]) -> list[list[str]]:
        """The syllables of each word."""
        return list(map(_SYLLABLES[self.language or _language_of(words)], words))


UNITS: dict[str, Units] = {"letter": Letters(), "syllable": Syllables(), "morph": Morphs()}


def units_named(name: PathLike) -> Units:
    """One of `UNITS`, or the segmentation in a file."""
    if name not in UNITS and Path(name).exists():
        return read_segmentation(name)
    check_choice("unit or file", str(name), ["word", *UNITS])
    return UNITS[str(name)]


class SubwordText(NamedTuple):
    """A text in subwords, and a vocabulary that leaves no word OOV, for `estimate`."""

    sentences: Sequence[Sequence[str]]
    """Of pieces with join marks. An empty one ends a document."""
    vocabulary: list[str]
    """Each letter of the text in each place of a word, so that any word can be spelled."""


def in_pieces(sentences: Iterable[Sequence[str]], units: Units) -> SubwordText:
    """Segment a text into subwords in lower case. Tags such as `[noise]` stay whole.

    Parameters
    ----------
    sentences
        Each is a sequence of words.
    units
        `Letters`, `Syllables`, `Morphs` or a `Segmentation`.

    Examples
    --------
    >>> in_pieces([["Cat"]], Letters()).sentences
    [['c+', '+a+', '+t']]
    """
    spellings, tokens, lengths, documents = number_documents(sentences)
    if not len(tokens):
        raise SenoneError("there are no words to cut into pieces")
    forms = _plain_forms(spellings)
    used = np.unique(tokens).tolist()
    words = sorted({forms[n] for n in used if not is_tag(spellings[n])} - {""})
    pieces = dict(zip(words, map(marked, map(_audible, units.cut(words))), strict=True))
    cut = [pieces.get(form, [word]) for word, form in zip(spellings, forms, strict=True)]
    stream = [cut[token] for token in tokens.tolist()]
    lines: list[Sequence[str]] = []
    for n, (first, stop) in enumerate(pairwise(accumulate(lengths.tolist(), initial=0))):
        if n and documents[n] != documents[n - 1]:
            lines.append([])
        lines.append(list(chain.from_iterable(stream[first:stop])))
    bodies = {Subword.of(label).body for label in set(chain.from_iterable(pieces.values()))}
    letters = {letter for body in bodies for letter in scripts.letters(body) if letter[0].isalpha()}
    places = product(sorted(letters), (False, True), (False, True))
    return SubwordText(lines, [Subword(*place).label for place in places])


def _audible(pieces: list[str]) -> list[str]:
    """Punctuation alone has no sound to be recognised by, so it joins the next piece."""
    kept, silent = [], ""
    for piece in pieces:
        if piece[:1].isalpha() or not all(map(is_punctuation, piece)):
            kept.append(silent + piece)
            silent = ""
        else:
            silent += piece
    return [*kept[:-1], "".join(kept[-1:]) + silent]


def _plain_forms(words: Sequence[str]) -> list[str]:
    """The spelling in which each word is cut: as a rule, its key."""
    forms = list(Vocabulary(words).keys)
    if capitals := contrastive_capitals(words):
        forms = [*map(Orthography(capitals=capitals).key, words)]
    for n, word in enumerate(words):
        # A key has ss for ß, σ for ς and եւ for և, which nobody wants to read.
        if "ß" in word or "ς" in word or "և" in word:
            forms[n] = unicodedata.normalize("NFC", word.lower())
    return [form.replace(MARK, LITERAL_MARK) for form in forms]


def _language_of(words: Sequence[str]) -> str:
    sample = words[:: 1 + len(words) // 5000]
    text = "".join(sample)
    if 2 * sum(map(scripts.is_indic, sample)) > len(sample):
        language = "indic"
    elif sum(map(text.count, "ışğ")) > _TELLING_SHARE * len(text):
        language = "turkish"
    elif text.count("ä") > _TELLING_SHARE * len(text) + text.count("ü") + text.count("å"):
        language = "finnish"
    else:
        raise SenoneError(
            "there are syllable rules for Finnish, Turkish and Indic scripts, and the text seems "
            "to be in none of them; choose rules with --syllables, or use morphs"
        )
    log.info(f"Cutting syllables by the rules for {language.title()}")
    return language
