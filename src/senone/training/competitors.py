"""Finding what the model could mistake the training speech for."""

from dataclasses import replace

import numpy as np

from senone.acoustic import score_frames
from senone.acoustic.inventory import GARBAGE_UNIT, GENDER, GENDERS, PAUSE_UNIT, UNIT
from senone.lexicon import Pronunciation, Word
from senone.lm.estimation import estimate_from_symbols
from senone.lm.protocol import MARKERS
from senone.runtime.arrays import Bools, Floats, Ints, offsets_of
from senone.search.decoding import Beams, Decoder, SearchSpace
from senone.search.lattice.competition import Competition, MarkedLattice
from senone.search.lattice.marking import Marker, TimedWords
from senone.search.lattice.sweeps import best_backward, best_forward, only
from senone.search.weights import Weights
from senone.search.word_table import FIRST_WORD, PAUSE_WORD, WordTable
from senone.training.state import State

_BEAMS = 10.0, 7.0, 7.0  # of states, words and the lattice, in scaled log likelihood
_TOKENS = 600
_DENSITY = 1.0  # arcs a frame, at most
_FLATTENING = 0.5
_SURE = 1000.0  # added to garbage, which has no competitor: nobody knows what it should sound like


class Competitors:
    """Decodes aligned utterances under a unigram of pronunciations, so that errors are many."""

    def __init__(self, state: State, scale: float, boost: float) -> None:
        graph, paths, model = state.graph, state.aligned.paths, state.acoustic
        self._frames, self._scorer, self._paths = state.frames, model.mixtures.scorer, paths
        self._scale, self._boost, self._genders = scale, boost, state.transcripts.genders
        self._table = table = _word_for_each_variant(state)
        self._words = np.unique([word.key for word in table.words], return_inverse=True)[1]

        phones = graph.state_phones[paths.steps["state"]]
        self._starts = np.flatnonzero(np.diff(graph.phones.nodes[phones], prepend=-1))
        self._variants = graph.phones.variants[phones[self._starts]]
        self._units = np.zeros(len(model.transitions), np.int32)
        self._units[model.tree.senones(graph.contexts)] = graph.contexts[:, UNIT]

        counts = np.bincount(self._variants, minlength=len(table.variants))[FIRST_WORD:]
        counts = np.ceil((counts + 1) ** _FLATTENING).astype(int)
        self._log_probs = np.pad(np.log(counts / counts.sum()), (FIRST_WORD, 0))
        self._log_probs[table.units[table.first_units[:-1]] == GARBAGE_UNIT] += _SURE
        symbols = len(MARKERS) + np.arange(len(counts))
        labels = [*MARKERS, *(word.label for word in table.words[FIRST_WORD:])]
        lm = estimate_from_symbols(labels, symbols.repeat(counts), counts.sum(keepdims=True), 1)
        trees = [model.tree]
        if self._genders is not None:
            trees = [model.tree.given(GENDER, gender) for gender in range(len(GENDERS))]
        models = [replace(model, tree=tree) for tree in trees]
        self._spaces = [SearchSpace(table, each, lm, symbols) for each in models]
        self._markers = [Marker(table, each) for each in models]

    def of(self, utterances: Ints) -> Competition:
        """The lattices of some of the aligned utterances."""
        weights = Weights(1 / self._scale)
        states, words, lattice = (beam / self._scale for beam in _BEAMS)
        beams = Beams(states, words, lattice, _TOKENS)
        decoders = [Decoder(space, weights, beams) for space in self._spaces]
        genders = [0 if self._genders is None else self._genders[n] for n in utterances]
        pairs = zip(utterances, genders, strict=True)
        return Competition.of([self._lattice(n, decoders[g], self._markers[g]) for n, g in pairs])

    def _lattice(self, utterance: int, decoder: Decoder, marker: Marker) -> MarkedLattice:
        said, phones = self._said(utterance)
        scores = score_frames(self._scorer, self._frames[utterance])
        is_wrong = self._units != phones[:, None]
        heard = self._heard(decoder, scores + np.float32(self._boost / self._scale) * is_wrong)
        words, sources, targets, arcs = marker.joined(TimedWords(*np.hstack([said, heard])))
        is_aligned = np.isin(np.arange(len(sources)), arcs[: len(said.variants)])
        marks = marker.marks(words, scores)

        # What follows a pause is free; a word pays for itself, and for pausing after it or not.
        pausing = self._table.pause_log_probs[words.variants, (words.rights == PAUSE_UNIT) * 1]
        language = (self._log_probs[words.variants] + pausing) * (words.variants != PAUSE_WORD)
        senones, starts, stops = marks.segments.T
        kinds, places = np.unique(self._units, return_inverse=True)
        wrong = np.cumsum(np.pad(phones, (1, 0))[:, None] != kinds, 0, np.int32)
        wrong = wrong[stops, places[senones]] - wrong[starts, places[senones]]
        is_said = self._agree(words, said)
        errors = np.diff(offsets_of(wrong)[offsets_of(marks.sizes)]) * ~is_said

        total = language + self._scale * marks.scores + self._boost * errors
        keep = _likeliest(sources, targets, total, round(_DENSITY * len(phones))) | is_aligned
        nodes = np.unique([sources[keep], targets[keep]], return_inverse=True)[1].reshape(2, -1)
        first = self._frames.offsets[utterance]
        return MarkedLattice(
            nodes[0].astype(np.int32),
            nodes[1].astype(np.int32),
            language[keep],
            marks.transitions[keep],
            errors[keep],
            is_said[keep],
            marks.sizes[keep],
            marks.segments[keep.repeat(marks.sizes)] + [0, first, first],
        )

    def _said(self, utterance: int) -> tuple[TimedWords, Ints]:
        """The aligned words of an utterance, and the unit of each frame."""
        place = np.searchsorted(self._paths.utterances, utterance)
        start, stop = self._paths.offsets[place : place + 2]
        own = slice(*self._starts.searchsorted([start, stop]))
        frames = np.append(self._starts[own], stop) - start
        nodes = np.arange(len(frames))
        words = TimedWords.of_arcs(self._table, self._variants[own], nodes[:-1], nodes[1:], frames)
        return words, self._units[self._paths.steps["senone"][start:stop]]

    def _agree(self, words: TimedWords, said: TimedWords) -> Bools:
        """Which span the middle of the same word of `said` and no other, or are pauses in none."""
        is_word = said.variants != PAUSE_WORD
        middles = (said.starts + said.stops)[is_word] // 2
        first, stop = middles.searchsorted([words.starts, words.stops])
        expected = self._words[np.append(said.variants[is_word], PAUSE_WORD)][first]
        is_same = (stop == first + 1) & (self._words[words.variants] == expected)
        return np.where(words.variants == PAUSE_WORD, stop == first, is_same)

    def _heard(self, decoder: Decoder, scores: Floats) -> TimedWords:
        decoder.advance(scores)
        lattice = decoder.finish(lambda frames: frames.astype(float))
        variants = np.array([*map(int, lattice.words), PAUSE_WORD])[lattice.labels]
        ends = lattice.sources, lattice.targets
        return TimedWords.of_arcs(self._table, variants, *ends, lattice.times.astype(int))


def _word_for_each_variant(state: State) -> WordTable:
    """The transcripts' variants in the same order, each a word that is spelled by its number."""
    table = state.transcripts.table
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
