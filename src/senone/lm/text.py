"""Text for language models: sentences from files, and their words as numbers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, count
from pathlib import Path

import numpy as np

from senone.corpus import Vocabulary, read_transcripts, split_words
from senone.lm.compression import read_unpacked
from senone.lm.protocol import BEGIN, END
from senone.runtime.arrays import Ints
from senone.runtime.errors import Problem, SenoneError
from senone.runtime.files import PathLike, decode_text

# No ARPA word can hold a control character, so they part words as spaces do.
_CONTROLS = dict.fromkeys(range(ord(" ")), " ")


def read_sentences(
    path: PathLike, known: Iterable[str] = (), problems: list[Problem] | None = None
) -> Iterator[list[str]]:
    """The words of each line of a text file (.gz, .xz and .bz2 too), or of a corpus's transcripts.

    Punctuation is stripped from all words but the `known` ones. Transcripts that cannot be read
    are added to `problems`.
    """
    if Path(path).is_dir():
        corpus = read_transcripts(path)
        lines = [utterance.text or "" for utterance in corpus.utterances]
        if problems is not None:
            problems.extend(corpus.problems)
    else:
        lines = decode_text(bytes(read_unpacked(path)), path).splitlines()
    vocabulary = Vocabulary(known)
    split = cache(lambda token: split_words(token.translate(_CONTROLS), vocabulary))
    if not any(split(token) for line in lines for token in line.split()):
        raise SenoneError(f"{path} has no words; give a text with one sentence a line")
    return (list(chain.from_iterable(map(split, line.split()))) for line in lines)


def number_words(sentences: Iterable[Sequence[str]]) -> tuple[list[str], Ints, Ints]:
    """The distinct spellings, each word's index among them, and the length of each sentence.

    Empty sentences do not count. An <s> or </s> in the text is a break between sentences.
    """
    numbers: dict[str, int] = defaultdict(count().__next__)
    stream = [numbers[END]]
    for sentence in sentences:
        if isinstance(sentence, str):
            raise TypeError("a sentence is a sequence of words, not one string")
        stream.extend(map(numbers.__getitem__, sentence))
        stream.append(0)
    tokens = np.array(stream, np.int32)
    is_word = np.array([spelling.lower() not in (BEGIN, END) for spelling in numbers])[tokens]
    lengths = np.diff(np.flatnonzero(~is_word)) - 1
    return list(numbers), tokens[is_word], lengths[lengths > 0]
