"""Senone labels for unsupervised adaptation, from the words that a search has found."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from senone.acoustic import Posteriors
from senone.recognition.system import System
from senone.runtime.arrays import Floats, Ints
from senone.scorers import SpeakerScores
from senone.search.decoding import SearchSpace
from senone.search.lattice import NO_WORD, Lattice
from senone.search.lattice.paths import arc_posteriors, best_arcs
from senone.search.transcripts import Transcripts
from senone.search.viterbi import BEAM


class Sentence(NamedTuple):
    """The words of an utterance, and how far each of its frames can be trusted."""

    words: list[str]
    weights: Floats


def best_sentence(lattice: Lattice, times: Floats) -> Sentence:
    """Frames start at `times`. Those of a word weigh its posterior at its middle."""
    arcs = best_arcs(lattice, lattice.scores())[0]
    arcs = arcs[lattice.labels[arcs] != NO_WORD]
    starts, ends = lattice.times[lattice.sources], lattice.times[lattice.targets]
    middles = (starts + ends)[arcs, None] / 2
    agrees = (lattice.labels[arcs, None] == lattice.labels) & (starts <= middles) & (middles < ends)
    posteriors, weights = agrees @ arc_posteriors(lattice), np.ones(len(times), np.float32)
    firsts, stops = times.searchsorted([starts[arcs], ends[arcs]]).tolist()
    for first, stop, posterior in zip(firsts, stops, posteriors.tolist(), strict=True):
        weights[first:stop] = posterior
    return Sentence([lattice.words[label] for label in lattice.labels[arcs].tolist()], weights)


def weighted_labels(
    system: System,
    space: SearchSpace,
    sentences: Sequence[Sentence],
    scores: SpeakerScores,
    utterances: Ints,
    beam: float = BEAM,
) -> Posteriors:
    """`senone_labels` for the sentence of each of `utterances`."""
    frames = scores.frames
    hypotheses, weights = [list[str]()] * len(frames), np.zeros(len(frames.values), np.float32)
    for n, sentence in zip(utterances.tolist(), sentences, strict=True):
        hypotheses[n], weights[frames.offsets[n] : frames.offsets[n + 1]] = sentence
    labels = senone_labels(system, space, hypotheses, scores, utterances, beam)
    labels = replace(labels, weights=weights[labels.rows])
    return labels.where(labels.weights > 0)


def senone_labels(
    system: System,
    space: SearchSpace,
    hypotheses: list[list[str]],
    scores: SpeakerScores,
    utterances: Ints | None = None,
    beam: float = BEAM,
) -> Posteriors:
    """Align the decoder's words. Subwords are joined, so that no pause comes between them."""
    table = space.table
    rows = [np.array([table.rows[word] for word in words], int) for words in hypotheses]
    transcripts = Transcripts(table, rows, system.inventory)
    if table.joins.any():
        from senone.lexicon.pieces import join_pieces

        sentences = [join_pieces([table.words[row] for row in subwords]) for subwords in rows]
        transcripts = Transcripts.of(sentences, system.inventory, system.pauses)
    return scores.best_paths(transcripts.graph(), utterances, beam).posteriors(scores.acoustic)
