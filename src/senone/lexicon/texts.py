"""Transcripts as words of a lexicon."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Self

from senone.corpus import Utterance
from senone.corpus.text import Span, split_words, unspoken_parts, word_spans
from senone.lexicon.lexicon import Lexicon
from senone.lexicon.numbers import MONEY, SCALES
from senone.lexicon.pronunciation import Word


@dataclass(frozen=True)
class Texts:
    """The transcripts of some utterances, with each distinct word looked up once."""

    sentences: dict[str, list[Word]]
    """By the utterance's id."""
    unlisted: dict[Word, int]
    """The OOV words, with their counts, the most frequent first."""
    transcripts: dict[str, str] = field(default_factory=dict)
    """As the user gave them."""

    @classmethod
    def of(cls, utterances: Sequence[Utterance], lexicon: Lexicon) -> Self:
        transcripts = {utterance.id: utterance.full_text for utterance in utterances}
        texts = {id: split_words(text, lexicon) for id, text in transcripts.items()}
        counts = dict(Counter(label for text in texts.values() for label in text).most_common())
        words = dict(zip(counts, lexicon.look_up(list(counts)), strict=True))
        sentences = {id: [words[label] for label in text] for id, text in texts.items()}
        if any(map(MONEY.fullmatch, counts)):
            for sentence in sentences.values():
                _say_currency_last(sentence, lexicon)
        return cls(
            sentences, {words[label]: counts[label] for label in lexicon.oov(counts)}, transcripts
        )

    def spans(self, id: str) -> list[Span]:
        """The start and end of each word in an utterance's transcript, in characters."""
        return word_spans(self.transcripts[id], self._labels(id))

    @cached_property
    def unspoken(self) -> dict[str, int]:
        """The notes and lone symbols that are in no word, with their counts."""
        parts = (unspoken_parts(text, self._labels(id)) for id, text in self.transcripts.items())
        return dict(Counter(part for some in parts for part in some).most_common())

    def approximated(self, lexicon: Lexicon) -> dict[str, str]:
        """The words with letters that training never saw, and what stands in for those."""
        return {w.label: how for w in self.unlisted if (how := lexicon.unseen_letters(w))}

    def _labels(self, id: str) -> list[str]:
        return [word.label for word in self.sentences[id]]

    def for_utterances(self, utterances: Sequence[Utterance]) -> list[list[Word]]:
        """The words of some of the utterances."""
        return [self.sentences[utterance.id] for utterance in utterances]

    @property
    def length(self) -> int:
        """In words."""
        return sum(map(len, self.sentences.values()))


def _say_currency_last(sentence: list[Word], lexicon: Lexicon) -> None:
    """In `$5 million`, `$5` is said as "five", and `million` as "million dollars"."""
    for n, (amount, scale) in enumerate(pairwise(sentence)):
        if scale.key in SCALES and (money := MONEY.fullmatch(amount.label)):
            number, rest = lexicon.look_up([money[2], scale.key + money[1]])
            if number.pronunciations and rest.pronunciations:
                sentence[n] = Word(amount.label, f"{amount.key} {scale.key}", number.pronunciations)
                sentence[n + 1] = Word(scale.label, rest.key, rest.pronunciations)
