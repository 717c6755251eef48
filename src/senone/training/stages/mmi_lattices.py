"""Denominator lattices for MMI: the paths that compete with each transcript.

The aligned transcript is merged into each lattice, and the senone of every frame of every arc is
fixed, so that a pass scores few senones. Every path with the right words counts as the transcript.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from senone.acoustic import score_frames
from senone.acoustic.inventory import GARBAGE_UNIT, GENDER, GENDERS, PAUSE_UNIT
from senone.lexicon import Pronunciation, Word
from senone.lm.estimation import estimate_from_symbols
from senone.lm.protocol import MARKERS
from senone.runtime.arrays import Bools, Floats, Ints, Seconds, offsets_of
from senone.runtime.parallel import map_shards, split_evenly
from senone.search.decoding import Beams, Decoder, SearchSpace
from senone.search.lattice.denominator import DenominatorLattices, MarkedLattice
from senone.search.lattice.marking import Marker, Marks, TimedWords
from senone.search.lattice.sweeps import best_backward, best_forward, only
from senone.search.weights import Weights
from senone.search.word_table import FIRST_WORD, PAUSE_WORD, WordTable
from senone.training.shards import OpenShard
from senone.training.state import State

_BEAMS = 10.0, 7.0, 7.0  # of states, words and the lattice, in scaled log likelihood
_TOKENS = 600
_DENSITY = 100.0  # arcs a second, at most
_FLATTENING = 0.5  # the power of the unigram's counts, so that rare words compete too
_SURE = 1000.0  # added to garbage, which has no competitor: nobody knows how it should sound
_BATCH: Seconds = 200.0


class _Reference(NamedTuple):
    """An aligned utterance."""

    frames: Floats
    first_row: int
    words: TimedWords
    units: Ints
    """(frames,)"""
    gender: int


class LatticeGenerator:
    """Decodes aligned speech under a weak LM, a unigram of pronunciations."""

    def __init__(self, state: State, scale: float) -> None:
        model, self._genders = state.acoustic, state.data.transcripts.genders
        self._scorer, self._scale, self._hop = model.mixtures.scorer, scale, state.data.analysed.hop
        self._table = table = _word_for_each_variant(state)
        self._words = np.unique([word.key for word in table.words], return_inverse=True)[1]
        units, _, senones = model.tree.uses(model.inventory)
        self._units = np.zeros(len(model.transitions), np.int32)
        self._units[senones] = units

        size = len(table.variants)
        counts = state.data.total(
            lambda shard: np.bincount(_aligned_words(shard)[1], minlength=size)
        )
        counts = np.ceil((counts[FIRST_WORD:] + 1) ** _FLATTENING).astype(int)
        self._log_probs = np.pad(np.log(counts / counts.sum()), (FIRST_WORD, 0))
        self._log_probs[table.units[table.first_units[:-1]] == GARBAGE_UNIT] += _SURE
        symbols = len(MARKERS) + np.arange(len(counts))
        labels = [*MARKERS, *(word.label for word in table.words[FIRST_WORD:])]
        lm = estimate_from_symbols(labels, symbols.repeat(counts), counts.sum(keepdims=True), 1)

        genders = range(1 if self._genders is None else len(GENDERS))
        models = [replace(model, tree=model.tree.given(GENDER, gender)) for gender in genders]
        self._spaces = [SearchSpace(table, gendered, lm, symbols, self._hop) for gendered in models]
        self._markers = [Marker(table, gendered) for gendered in models]

    def of(self, shard: OpenShard, utterances: Ints, boost: float) -> list[DenominatorLattices]:
        """The lattices of some aligned utterances, in batches. `boost` favours errors."""
        frames, paths, (starts, variants) = shard.frames, shard.aligned.paths, _aligned_words(shard)

        def reference_of(n: int) -> _Reference:
            first, stop = paths.offsets[paths.utterances.searchsorted(n) :][:2]
            span = slice(*starts.searchsorted([first, stop]))
            times = np.append(starts[span], stop) - first
            nodes = np.arange(len(times))
            words = TimedWords.of_arcs(self._table, variants[span], nodes[:-1], nodes[1:], times)
            units = self._units[paths.steps["senone"][first:stop]]
            gender = 0 if self._genders is None else self._genders[shard.utterances[n]]
            return _Reference(frames[n], frames.offsets[n], words, units, gender)

        def batch(some: range) -> DenominatorLattices:
            states, words, lattice = (beam / self._scale for beam in _BEAMS)
            weights, beams = Weights(1 / self._scale), Beams(states, words, lattice, _TOKENS)
            decoders = [Decoder(space, weights, beams) for space in self._spaces]
            references = map(reference_of, utterances[some])
            return DenominatorLattices.of(
                [self._lattice(x, decoders[x.gender], boost) for x in references]
            )

        return [*map_shards(batch, split_evenly(frames.lengths[utterances], frames.count(_BATCH)))]

    def _lattice(self, reference: _Reference, decoder: Decoder, boost: float) -> MarkedLattice:
        """The decoder's words and the aligned ones, so that the transcript is always there."""
        scores, marker = (
            score_frames(self._scorer, reference.frames),
            self._markers[reference.gender],
        )
        boosts = np.float32(boost / self._scale) * (self._units != reference.units[:, None])
        both = np.hstack([reference.words, self._decoded(decoder, scores + boosts)])
        words, sources, targets, arcs = marker.joined(TimedWords(*both))
        marks, is_correct = marker.marks(words, scores), self._agree(words, reference.words)

        pausing = self._table.pause_log_probs[words.variants, (words.rights == PAUSE_UNIT) * 1]
        language = (self._log_probs[words.variants] + pausing) * (words.variants != PAUSE_WORD)
        errors = self._wrong_frames(marks, reference.units) * ~is_correct
        total = language + self._scale * marks.scores + boost * errors
        keep = _likeliest(sources, targets, total, round(_DENSITY * self._hop * len(scores)))
        keep[arcs[: len(reference.words.variants)]] = True

        nodes = np.unique([sources[keep], targets[keep]], return_inverse=True)[1]
        sources, targets = nodes.reshape(2, -1).astype(np.int32)
        segments = marks.segments[keep.repeat(marks.sizes)] + [
            0,
            reference.first_row,
            reference.first_row,
        ]
        columns = language, marks.transitions, errors, is_correct, marks.sizes
        return MarkedLattice._make(
            [sources, targets, *(column[keep] for column in columns), segments]
        )

    def _decoded(self, decoder: Decoder, scores: Floats) -> TimedWords:
        decoder.advance(scores)
        lattice = decoder.finish(lambda frames: frames.astype(float))
        variants = np.array([*map(int, lattice.words), PAUSE_WORD])[lattice.labels]
        ends = lattice.sources, lattice.targets
        return TimedWords.of_arcs(self._table, variants, *ends, lattice.times.astype(int))

    def _agree(self, words: TimedWords, reference: TimedWords) -> Bools:
        """Which span the middle of the same reference word alone, or are pauses in none."""
        is_word = reference.variants != PAUSE_WORD
        middles = (reference.starts + reference.stops)[is_word] // 2
        first, stop = middles.searchsorted([words.starts, words.stops])
        expected = self._words[np.append(reference.variants[is_word], PAUSE_WORD)][first]
        is_same = (stop == first + 1) & (self._words[words.variants] == expected)
        return np.where(words.variants == PAUSE_WORD, stop == first, is_same)

    def _wrong_frames(self, marks: Marks, units: Ints) -> Ints:
        """(words,): in how many frames the senone is not one of that frame's unit."""
        senones, starts, stops = marks.segments.T
        # The frames of each unit in order, one unit after another.
        keys = np.sort(units * np.int64(len(units)) + np.arange(len(units)))
        zeros = self._units[senones] * np.int64(len(units))
        right = keys.searchsorted(zeros + stops) - keys.searchsorted(zeros + starts)
        return np.diff(offsets_of(stops - starts - right)[offsets_of(marks.sizes)])


def _aligned_words(shard: OpenShard) -> tuple[Ints, Ints]:
    """The step of the paths at which each word or pause starts, and its variant."""
    graph = shard.graph
    phones = graph.state_phones[shard.aligned.paths.steps["state"]]
    starts = np.flatnonzero(np.diff(graph.phones.nodes[phones], prepend=-1))
    return starts, graph.phones.variants[phones[starts]]


def _word_for_each_variant(state: State) -> WordTable:
    """The transcripts' variants in the same order, each a word that is spelled by its number."""
    table = state.data.transcripts.table
    words = [
        Word(str(n), table.words[row].key, (Pronunciation(table.variants[n].phones),))
        for n, row in enumerate(table.variant_words.tolist())
    ]
    return WordTable.of(words[FIRST_WORD:], state.acoustic.inventory, state.pauses)


def _likeliest(sources: Ints, targets: Ints, scores: Floats, count: int) -> Bools:
    """About so many arcs: those of the best whole paths."""
    nodes = targets.max() + 1
    behind, ahead = only(0, nodes), only(-1, nodes)
    best_forward(sources, targets, scores, behind)
    best_backward(sources, targets, scores, ahead)
    through = behind[sources] + scores + ahead[targets]
    return (through > -np.inf) & (through > np.sort(through)[-count:][0] - 1e-6)
