"""Utterance verification: telling speech of a grammar from speech that was only forced into it."""

from collections.abc import Sequence
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np

from senone.labels import Interval
from senone.runtime.arrays import Bools, Floats, Seconds, offsets_of
from senone.search.lattice import Lattice, best_path
from senone.search.lattice.calibration import logistic
from senone.search.lattice.confidence import misfit_between

COEFFICIENTS = (5.364, -0.143, -0.151)  # from models/word_confidence.py
_PHRASE_PAUSE: Seconds = 0.5
_AROUND: Seconds = 0.5
_PRIOR: Seconds = 0.4  # added to a duration, as a few frames prove little
_SURELY_OUTSIDE = 0.03


def phrases_of(words: Sequence[Interval]) -> list[range]:
    """The runs of words between long pauses."""
    gaps = (after.start - word.end for word, after in pairwise(words))
    cuts = [n for n, gap in enumerate(gaps, 1) if gap >= _PHRASE_PAUSE]
    return [range(*span) for span in pairwise([0, *cuts, len(words)])]


class Verifier(NamedTuple):
    """Judges the words of a calibrated lattice. `speech` is the VAD's mask of its frames."""

    lattice: Lattice
    speech: Bools
    hop: Seconds

    def evidence(self, words: Sequence[Interval], runs: Sequence[range]) -> Floats:
        """(runs, 3): 1, the misfit of the words, and that of speech in the pauses around them.

        Both are over the seconds of the words. Pauses absorb what a grammar has no words for.
        """
        misfit = misfit_between(self.lattice)
        starts, ends = np.array([(word.start, word.end) for word in words]).T
        earliest = np.maximum(starts - _AROUND, np.append(-np.inf, ends[:-1]))
        latest = np.minimum(ends + _AROUND, np.append(starts[1:], np.inf))
        before, after = (
            misfit(*x) * self._spoken(*x) for x in [(earliest, starts), (ends, latest)]
        )
        firsts, stops = np.array([(run.start, run.stop) for run in runs]).T
        totals = np.pad([misfit(starts, ends), after, ends - starts], [(0, 0), (1, 0)]).cumsum(1)
        in_words, in_pauses, seconds = totals[:, stops] - totals[:, firsts]
        rates = np.array([in_words, in_pauses + before[firsts]]) / (seconds + _PRIOR)
        return np.column_stack([np.ones_like(seconds), *rates])

    def in_grammar(self, words: Sequence[Interval], runs: Sequence[range]) -> Floats:
        """(runs,): the probability that each run of `words` was spoken, and not something else."""
        if not self.lattice.calibration:
            return np.ones(len(runs))
        return logistic(self.evidence(words, runs), COEFFICIENTS)

    def outside_spans(self) -> list[tuple[float, float]]:
        """The times of the phrases that fit too badly to adapt to, even for an unknown speaker."""
        whole = Interval("", *self.lattice.times[[0, -1]].tolist())
        runs = phrases_of(words := best_path(self.lattice).words or (whole,))
        outside = compress(runs, self.in_grammar(words, runs) < _SURELY_OUTSIDE)
        return [(words[run[0]].start, words[run[-1]].end) for run in outside]

    def _spoken(self, starts: Floats, ends: Floats) -> Floats:
        """The share of each span that is speech."""
        frames = (np.array([starts, ends]) - self.lattice.times[0]) / self.hop
        first, stop = np.rint(frames).astype(int).clip(0, len(self.speech))
        counts = offsets_of(self.speech)
        return (counts[stop] - counts[first]) / np.maximum(stop - first, 1)
