"""What recognition gives for an utterance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress, pairwise

import numpy as np

from senone.features.vad import near_speech
from senone.labels import Alignment, Interval
from senone.runtime.arrays import Floats, Seconds
from senone.search.lattice import Lattice

_STRAY: Seconds = 1.0
_SHORTEST_PAUSE: Seconds = 0.025  # Anything shorter is rounding, as its HMM has three states.


@dataclass(frozen=True)
class Transcript(Alignment):
    """Recognised words. The score of each is its confidence: the probability that it is right."""

    lattice: Lattice | None = field(default=None, repr=False, compare=False)
    """The alternatives, if they were asked for."""
    turns: tuple["Transcript", ...] = field(default=(), repr=False, kw_only=True)
    """Of a long recording: the utterances that were found in it, each with its speaker."""


def spoken_words(
    words: Sequence[Interval], speech_probability: Floats, start: Seconds, hop: Seconds
) -> tuple[Interval, ...]:
    """Without the words that the decoder found in music or noise. The frames begin at `start`.

    A model may put a right word out in the pause beside its speech, so a sure one may lie further.
    """
    middles = np.array([(word.start + word.end) / 2 - start for word in words]) / hop
    slack = _STRAY * np.array([word.score or 0 for word in words])
    return tuple(compress(words, near_speech(speech_probability, middles.astype(int), hop, slack)))


def with_pauses(
    phones: Sequence[Interval], label: str, start: Seconds, end: Seconds
) -> Iterator[Interval]:
    """The phones; and given a `label`, each gap, with the lesser confidence of its neighbours."""
    for before, after in pairwise([None, *phones, None]):
        first, last = before.end if before else start, after.start if after else end
        if label and last - first > _SHORTEST_PAUSE:
            scores = [phone.score or 0.0 for phone in (before, after) if phone]
            yield Interval(label, first, last, min(scores, default=1.0))
        if after:
            yield after
