"""Transcripts as words of a lexicon."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from senone.corpus import Utterance, split_words
from senone.lexicon.lexicon import Lexicon
from senone.lexicon.pronunciation import Word


@dataclass(frozen=True)
class Texts:
    """The transcripts of some utterances, with each distinct word looked up once."""

    sentences: dict[str, list[Word]]
    """By the utterance's id."""
    unlisted: dict[Word, int]
    """The words that the lexicon does not list, with their counts, the most frequent first."""

    @classmethod
    def of(cls, utterances: Sequence[Utterance], lexicon: Lexicon) -> Self:
        texts = {each.id: split_words(each.text or "", lexicon) for each in utterances}
        counts = dict(Counter(label for text in texts.values() for label in text).most_common())
        words = dict(zip(counts, lexicon.look_up(list(counts)), strict=True))
        listed = lexicon.with_speller(None).look_up(list(counts))
        return cls(
            {id: [words[label] for label in text] for id, text in texts.items()},
            {words[each.label]: counts[each.label] for each in listed if not each.pronunciations},
        )

    def of_each(self, utterances: Sequence[Utterance]) -> list[list[Word]]:
        """The words of some of the utterances."""
        return [self.sentences[each.id] for each in utterances]

    @property
    def length(self) -> int:
        """In words."""
        return sum(map(len, self.sentences.values()))
