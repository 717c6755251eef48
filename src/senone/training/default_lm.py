"""The n-gram that a model gets if the user gives none: of words, or of subwords.

Where many words of a sentence are unknown to all others, the `tune` stage compares words, morphs
and letters on held-out sentences. Letters gain little in perplexity above order 6, so no order is
tuned.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Self

import numpy as np

from senone.corpus import Vocabulary, normalise
from senone.lm import NgramModel, estimate
from senone.lm.estimation import estimate_from_symbols
from senone.lm.protocol import MARKERS
from senone.lm.subword_marks import MARK
from senone.runtime.parallel import map_shards

if TYPE_CHECKING:
    from senone.lm.pieces import SubwordText

Sentences = Sequence[Sequence[str]]

_OPEN_VOCABULARY = 0.02  # the share of singletons, above which OOV words must be common
_MANY_UNKNOWN = 0.05
# A small text is counted once in each of several granularities, from syllable-like morphs to words.
_LITTLE_TEXT, _MORPH_WEIGHTS = 200_000, (0.5, 1.0, 3.0)
_LEAST_SENTENCES = 100  # with fewer, or with single words, the task is more likely a closed one


@dataclass(frozen=True, eq=False)
class DefaultLm:
    """What it is made of, beside the transcripts."""

    order: int = 3
    text: Sentences = ()
    listed: Sequence[str] = ()
    """The words of the user's dictionary."""
    units: str = "words"
    subwords: "SubwordText | None" = None
    """The distinct transcripts and the text, if the units are not words."""
    of_phones: bool = False
    """Whether the transcripts are phones."""

    def estimate(self, transcripts: Sentences, vocabulary: Sequence[str]) -> NgramModel:
        """An n-gram of all sentences. `vocabulary` joins one of words, if the task is open."""
        if self.of_phones:
            return _phone_lm(transcripts, self.order)
        if self.subwords:
            return estimate(self.subwords.sentences, self.order, self.subwords.vocabulary)
        sentences = [*transcripts, *self.text]
        counts = Counter(chain.from_iterable(sentences))
        is_open = sum(count == 1 for count in counts.values()) > _OPEN_VOCABULARY * counts.total()
        # Even in a closed task, the lexicon tells which words differ only in case.
        listed = vocabulary if is_open else [word for word in vocabulary if word in counts]
        return estimate(sentences, self.order, listed)

    def unknown_share(self, transcripts: Sentences) -> float:
        """The leave-one-out OOV rate, if it is high enough for an open vocabulary; or else 0.

        Speakers often read the same sentences, so each counts once.
        """
        sentences = _distinct(transcripts)
        if sum(len(words) > 1 for words in sentences) < max(_LEAST_SENTENCES, len(sentences) / 2):
            return 0.0
        counts = Counter(chain.from_iterable(sentences))
        by_key: Counter[str] = Counter()
        for key, count in zip(Vocabulary(counts).keys, counts.values(), strict=True):
            by_key[key] += count
        single = [key for key, count in by_key.items() if count == 1]
        if len(single) <= _MANY_UNKNOWN * counts.total():
            return 0.0
        text = self.without(sentences).text
        known = Vocabulary({*self.listed, *chain.from_iterable(text)})
        share = sum(key not in known for key in single) / counts.total()
        return share if share > _MANY_UNKNOWN else 0.0

    def in_subwords(self, transcripts: Sentences) -> Iterator[Self]:
        """With morphs as its units; then with letters, unless there is text enough for morphs.

        Shorter units get a higher order.
        """
        from senone.lm.pieces import Letters, Morphs, in_pieces

        sentences = [*_distinct(transcripts), *self.text]
        is_little = sum(map(len, sentences)) < _LITTLE_TEXT
        weights = _MORPH_WEIGHTS if is_little else (1.0,)
        cuts = [*map_shards(lambda weight: in_pieces(sentences, Morphs(weight)), weights)]
        morphs = cuts[0]._replace(sentences=[line for cut in cuts for line in cut.sentences])
        yield replace(self, order=self.order + 1, units="morphs", subwords=morphs)
        if is_little:
            letters = in_pieces(sentences, Letters())
            yield replace(self, order=self.order + 3, units="letters", subwords=letters)

    def without(self, held_out: Sentences) -> Self:
        """As if the text had none of some sentences."""
        if subwords := self.subwords:
            rest = unlike(subwords.sentences, held_out)
            return replace(self, subwords=subwords._replace(sentences=rest))
        return replace(self, text=unlike(self.text, held_out))


def unlike(sentences: Sentences, held_out: Sentences) -> list[Sequence[str]]:
    """The sentences, of words or of pieces, whose letters are not those of a held-out one."""

    def letters(sentence: Sequence[str]) -> str:
        return normalise("".join(sentence).replace(MARK, ""))

    banned = set(map(letters, held_out))
    return [sentence for sentence in sentences if letters(sentence) not in banned]


def _distinct(sentences: Sentences) -> list[tuple[str, ...]]:
    return list(dict.fromkeys(map(tuple, sentences)))


def _phone_lm(sentences: Sentences, order: int) -> NgramModel:
    """An n-gram in which `s` and `S` differ, as they do in SAMPA."""
    phones = sorted({phone for sentence in sentences for phone in sentence} - {*MARKERS})
    symbols = {phone: n for n, phone in enumerate((*MARKERS, *phones))}
    stream = np.array([symbols[phone] for sentence in sentences for phone in sentence], np.int32)
    return estimate_from_symbols(list(symbols), stream, np.array([*map(len, sentences)]), order)
