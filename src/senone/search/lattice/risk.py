"""Minimum Bayes risk (MBR) decoding, and word posteriors as confidences."""

from dataclasses import replace

import numpy as np

from senone.labels.intervals import Interval
from senone.runtime.arrays import Floats, Ints
from senone.search.lattice.confusion import REACH, ConfusionNetwork, Words, in_slots
from senone.search.lattice.lattice import NO_WORD, Lattice
from senone.search.lattice.paths import Hypothesis, best_arcs

_MOST_ROUNDS = 4
_INCUMBENCY = 1e-6  # a tie changes no word
_ABSENT = NO_WORD - 1


def minimum_risk(lattice: Lattice, scale: float | None = None) -> Hypothesis:
    """The minimum-Bayes-risk words (Xu et al., 2011), each with its posterior as its score.

    From the best path on, every slot takes its most probable word, or none, until nothing changes.
    The words need not form a path, so the hypothesis has the best path's score. Times are means
    over the arcs of each word. `scale` is as in `arc_posteriors`.

    Examples
    --------
    >>> lattice = model.recogniser(lattices=True).transcribe("talk.wav").lattice
    >>> all(0 <= word.score <= 1 for word in minimum_risk(lattice).words)
    True
    """
    network, words, score = _around_best_path(lattice, scale, REACH)
    for _ in range(_MOST_ROUNDS):
        before = words.labels
        words = _winners(*network.vote(words), before)
        if np.array_equal(words.labels, before):
            break
    spellings = [lattice.words[label] for label in words.labels.tolist()]
    columns = (*_apart(words.starts, words.ends), words.posteriors)
    return Hypothesis(tuple(map(Interval, spellings, *(c.tolist() for c in columns))), score)


def confusion_network(lattice: Lattice, scale: float, reach: int = REACH) -> tuple[Ints, Words]:
    """The `ConfusionNetwork.vote` of all paths on the slots of the best one."""
    network, words, _ = _around_best_path(lattice, scale, reach)
    return network.vote(words)


def _around_best_path(
    lattice: Lattice, scale: float | None, reach: int
) -> tuple[ConfusionNetwork, Words, float]:
    scores = lattice.scores()
    path, score = best_arcs(lattice, scores)
    arcs = path[lattice.labels[path] != NO_WORD]
    starts, ends = lattice.times[lattice.sources[arcs]], lattice.times[lattice.targets[arcs]]
    words = Words(lattice.labels[arcs], starts, ends, np.ones(len(arcs)))
    return ConfusionNetwork(lattice, scores, path, scale, reach), words, score


def with_confidences(
    lattice: Lattice, hypothesis: Hypothesis, scale: float | None = None
) -> Hypothesis:
    """The same words and times, each with its posterior in `lattice` as its score."""
    scores = lattice.scores()
    network = ConfusionNetwork(lattice, scores, best_arcs(lattice, scores)[0], scale)
    numbers = {word: label for label, word in network.lattice.used_words().items()}
    labels = np.array([numbers.get(word.label, _ABSENT) for word in hypothesis.words], np.int32)
    starts, ends = np.reshape([(word.start, word.end) for word in hypothesis.words], (-1, 2)).T
    posteriors = np.zeros(len(labels))
    slots, votes = network.vote(Words(labels, starts, ends, posteriors))
    is_same = votes.labels == in_slots(labels)[slots]
    posteriors[slots[is_same] // 2] = votes.posteriors[is_same]
    words = zip(hypothesis.words, posteriors.tolist(), strict=True)
    return replace(hypothesis, words=tuple(replace(word, score=p) for word, p in words))


def _winners(slots: Ints, votes: Words, labels: Ints) -> Words:
    """The most probable word of each slot in which that is more probable than no word."""
    present = in_slots(labels)
    for_word = votes.posteriors + _INCUMBENCY * (votes.labels == present[slots])
    for_any = np.bincount(slots, votes.posteriors, len(present))
    for_none = 1 - for_any + _INCUMBENCY * (present == NO_WORD)
    ranking = np.lexsort((-for_word, slots))
    leaders = ranking[np.diff(slots, prepend=-1) > 0]
    return votes.at(leaders[for_word[leaders] > for_none[slots[leaders]]])


def _apart(starts: Floats, ends: Floats) -> tuple[Floats, Floats]:
    """Times in order. Words that overlap meet halfway, and each keeps a part around its middle."""
    middles = np.maximum.accumulate((starts + ends) / 2)
    starts, ends = np.minimum(starts, middles), np.maximum(ends, middles)
    margins = np.diff(middles) / 8
    cuts = np.clip((ends[:-1] + starts[1:]) / 2, middles[:-1] + margins, middles[1:] - margins)
    overlapping = np.flatnonzero(ends[:-1] > starts[1:])
    ends[overlapping] = starts[overlapping + 1] = cuts[overlapping]
    # Means of equal times differ in their last bits.
    return starts.round(6), ends.round(6)
