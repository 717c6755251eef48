"""Transcripts as words of a lexicon."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Self

from senone.corpus import Utterance
from senone.corpus.speaker_labels import without_speaker_labels
from senone.corpus.text import Span, unspoken_parts, word_spans
from senone.lexicon.context import words_in_context
from senone.lexicon.lexicon import Lexicon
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
    reworded: dict[str, str] = field(default_factory=dict)
    """What `sentences` were made from, if not from `transcripts`. The offsets are the same."""

    @classmethod
    def of(cls, utterances: Sequence[Utterance], lexicon: Lexicon) -> Self:
        transcripts = {utterance.id: utterance.full_text for utterance in utterances}
        sentences, counts = words_in_context([*transcripts.values()], lexicon)
        oov = {*lexicon.oov(word.label for word in counts)}
        unlisted = {word: count for word, count in counts.items() if word.label in oov}
        return cls(dict(zip(transcripts, sentences, strict=True)), unlisted, transcripts)

    def with_names_read(self, names: Container[str], ids: Iterable[str], lexicon: Lexicon) -> Self:
        """A copy in which, in some utterances, these speakers' names are words."""
        reworded = {id: without_speaker_labels(self.transcripts[id], names) for id in ids}
        sentences = zip(reworded, words_in_context([*reworded.values()], lexicon)[0], strict=True)
        return replace(self, sentences=self.sentences | dict(sentences), reworded=reworded)

    def spans(self, id: str) -> list[Span]:
        """The start and end of each word in an utterance's transcript, in characters."""
        return word_spans(self.reworded.get(id, self.transcripts[id]), self._labels(id))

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
        return sum(len(word.tokens) for words in self.sentences.values() for word in words)

    def spoken_words(self) -> Iterator[str]:
        """Each use of a word; for one with a network, all the words on that."""
        for word in chain(*self.sentences.values()):
            if word.network:
                yield from (part.key for part in word.network.words if part.pronunciations)
            else:
                yield word.label
