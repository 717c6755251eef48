"""Telling by the sound whether `WARNING:` names a speaker or is read aloud."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from senone.alignment.labelling import DOUBTFUL
from senone.corpus.speaker_labels import speaker_labels
from senone.features import Frames
from senone.lexicon.texts import Texts
from senone.runtime.arrays import Records, Seconds, expand_ranges
from senone.search.word_graph import NO_PLACE

_SURE = 0.99  # the probability of the pause and words around a name that needs no second look
_LEAST_READ: Seconds = 0.15  # a short name fits into any breath
_MANY_TURNS = 20  # a script with more is judged as a whole, as trying its odd names takes long


class Mention(NamedTuple):
    """One place of a name, on a path."""

    name: str
    probability: float
    """The least of its words; if it has none, of the words and the pause around it."""
    speech: Seconds
    """In its words, by VAD."""


Mentions = Mapping[str, list[Mention]]
"""By the utterance's id."""


def mentions_of(texts: Texts, id: str, phones: Records, frames: Frames) -> Iterator[Mention]:
    """Those of an utterance, given its path as rows of `timeline.STATE`."""
    if not (labels := speaker_labels(texts.transcripts[id])):
        return
    starts, rows = (
        [span[0] for span in texts.spans(id)],
        np.flatnonzero(phones["place"] != NO_PLACE),
    )
    places, edges = phones["place"][rows], np.r_[0, rows, len(phones)]
    for start, end, name, is_voice_tag in labels:
        first, stop = bisect_left(starts, start), bisect_left(starts, end)
        before, after = np.searchsorted(places, [first, stop])
        inside, around = phones[rows[before:after]], phones[edges[before] : edges[after + 1] + 1]
        if first < stop:
            is_whole = len(np.unique(inside["place"])) == stop - first
            spans = inside["start"], inside["start"] + inside["frames"]
            speech = frames.hop * frames.speech[expand_ranges(*spans)[1]].sum()
            yield Mention(name, inside["probability"].min(initial=is_whole), speech)
        elif not is_voice_tag:
            yield Mention(name, around["probability"].min(initial=1), 0.0)


def names_in_doubt(mentions: Mentions) -> set[str]:
    """Those at most of whose places a path without them does not fit well."""
    votes: list[tuple[str, bool]] = []
    for transcript in mentions.values():
        doubts = [(mention.name, mention.probability < _SURE) for mention in transcript]
        if len(doubts) <= _MANY_TURNS or 2 * sum(doubt for _, doubt in doubts) > len(doubts):
            votes += doubts
    return _by_majority(votes)


def names_read(without: Mentions, as_words: Mentions) -> set[str]:
    """Those at most of whose places a path with their words is the more probable."""
    return _by_majority(
        (new.name, new.probability > max(old.probability, DOUBTFUL) and new.speech >= _LEAST_READ)
        for id in without
        for old, new in zip(without[id], as_words[id], strict=True)
    )


def _by_majority(votes: Iterable[tuple[str, bool]]) -> set[str]:
    counts = Counter(votes)
    return {name for name, _ in counts if counts[name, True] > counts[name, False]}
