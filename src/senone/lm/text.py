"""Text for language models: sentences from files, and their words as numbers."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, count, pairwise
from typing import Self, cast

import numpy as np

from senone.corpus import Vocabulary, is_corpus, is_tag, read_transcripts, split_words
from senone.corpus.orthography import Orthography, contrastive_capitals
from senone.corpus.spelling import as_written, without_notes
from senone.corpus.utterance import Corpus
from senone.labels.timeline import is_eaf
from senone.lm.protocol import BEGIN, END, MARKERS, UNKNOWN, find_marker
from senone.runtime.arrays import Bools, Ints, expand_ranges, offsets_of
from senone.runtime.compression import read_unpacked
from senone.runtime.errors import Problem, SenoneError
from senone.runtime.files import PathLike, decode_text

_SAMPLE_LINES = 5000  # enough to show the orthography


def read_sentences(
    path: PathLike | Corpus, known: Iterable[str] = (), problems: list[Problem] | None = None
) -> Iterator[list[str]]:
    """The words of each line of a text file (.gz, .xz and .bz2 too), or of a corpus's transcripts.

    Notes are left out. Punctuation is stripped from all words but the `known` ones, unless the text
    shows it to be a letter. Transcripts that cannot be read are added to `problems`.
    """
    if isinstance(path, Corpus) or is_corpus(path) or is_eaf(path):
        corpus = path if isinstance(path, Corpus) else read_transcripts(path)
        lines = [utterance.text or "" for utterance in corpus.utterances]
        if problems is not None:
            problems.extend(corpus.problems)
    else:
        lines = decode_text(bytes(read_unpacked(path)), path).splitlines()
    vocabulary, lines = Vocabulary(known), [*map(without_notes, lines)]
    orthography = Orthography.learn(lines[:: len(lines) // _SAMPLE_LINES + 1])

    @cache
    def split(token: str) -> list[str]:
        is_plain = token.isascii() and token.isalnum()
        return [token] if is_plain else split_words(token, vocabulary, orthography)

    if not any(split(token) for line in lines for token in line.split()):
        name = "the corpus" if isinstance(path, Corpus) else path
        raise SenoneError(f"{name} has no words; give a text with one sentence a line")
    return (list(chain.from_iterable(map(split, line.split()))) for line in lines)


def number_words(sentences: Iterable[Sequence[str]]) -> tuple[list[str], Ints, Ints]:
    """The distinct spellings, each word's index among them, and the length of each sentence.

    Empty sentences do not count. An <s> or </s> in the text is a break between sentences.
    """
    return number_documents(sentences)[:3]


def number_documents(sentences: Iterable[Sequence[str]]) -> tuple[list[str], Ints, Ints, Ints]:
    """`number_words`, and the document of each sentence. An empty sentence ends a document."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    stream, blanks, number = array("i", [numbers[END]]), [], numbers.__getitem__
    for sentence in sentences:
        if isinstance(sentence, str):
            raise TypeError("a sentence is a sequence of words, not one string")
        if not len(sentence):
            blanks.append(len(stream))
        stream.fromlist([*map(number, sentence)])
        stream.append(0)
    tokens = np.array(stream, np.int32)
    is_word = np.array([spelling.lower() not in (BEGIN, END) for spelling in numbers])[tokens]
    breaks = np.flatnonzero(~is_word)
    lengths = np.diff(breaks) - 1
    documents = np.unique(np.searchsorted(blanks, breaks[1:][lengths > 0]), return_inverse=True)[1]
    return list(numbers), tokens[is_word], lengths[lengths > 0], documents


@dataclass(frozen=True, eq=False, repr=False)
class Text:
    """What models are estimated from: sentences of symbols, end to end, without <s> and </s>."""

    words: tuple[str, ...]
    symbols: Ints
    lengths: Ints
    documents: Ints
    """The document of each sentence; ascending."""

    @classmethod
    def of(cls, sentences: Iterable[Sequence[str]], vocabulary: Iterable[str] = ()) -> Self:
        """Its words are the `MARKERS`, then the commonest spelling of each key, sorted.

        Case tells words apart where it does so in `vocabulary`, or in the text's orthography.
        """
        spellings, tokens, lengths, documents = number_documents(sentences)
        listed = Vocabulary(sorted(vocabulary), keep_case=True)
        known = Vocabulary([*spellings, *listed.words])
        if len(known.keys) != len(known.words):
            raise ValueError("a word holds a line break")
        keys, capitals = known.keys, contrastive_capitals(spellings)
        if capitals or listed.case_variants:
            cased = Orthography(capitals=capitals).key
            for n, word in enumerate(map(as_written, known.words)):
                if not is_tag(word) and word in listed.case_variants:
                    keys[n] = word
                elif not is_tag(word) and capitals:
                    keys[n] = cased(word)
        chosen = {marker: marker for marker in MARKERS}
        counts = np.bincount(tokens, minlength=len(known.words))
        for index in np.argsort(-counts, kind="stable").tolist():
            chosen.setdefault(known.keys[index], known.words[index])
        words = (*MARKERS, *sorted(list(chosen.values())[len(MARKERS) :]))
        symbol_of = {word: symbol for symbol, word in enumerate(words)}
        symbols = np.array([symbol_of[chosen[key]] for key in known.keys], np.int32)
        return cls(words, symbols[tokens], lengths, documents)

    @property
    def begin(self) -> int:
        """The symbol <s>."""
        return cast(int, find_marker(self.words, BEGIN))

    def stream(self) -> Ints:
        """All sentences, each between <s> and </s>, as int64."""
        starts = offsets_of(self.lengths + 2)
        stream = np.full(starts[-1], find_marker(self.words, END), np.int64)
        stream[starts[:-1]] = self.begin
        stream[expand_ranges(starts[:-1] + 1, starts[1:] - 1)[1]] = self.symbols
        return stream

    def sentences(self) -> Iterator[list[str]]:
        """The words of each sentence, with an empty sentence between documents."""
        words = [self.words[symbol] for symbol in self.symbols.tolist()]
        for n, (first, last) in enumerate(pairwise(offsets_of(self.lengths).tolist())):
            if n and self.documents[n] != self.documents[n - 1]:
                yield []
            yield words[first:last]

    def part(self, chosen: Bools) -> Self:
        """Some of the sentences, over the same words."""
        symbols = self.symbols[np.repeat(chosen, self.lengths)]
        return type(self)(self.words, symbols, self.lengths[chosen], self.documents[chosen])


class MarkersFirst:
    """The special symbols of a model whose words are those of a `Text.of`."""

    begin = MARKERS.index(BEGIN)
    end = MARKERS.index(END)
    unknown = MARKERS.index(UNKNOWN)
