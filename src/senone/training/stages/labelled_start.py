"""The first model, made from segments whose labels and times are known (HTK's HInit and HRest)."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from senone.acoustic import Inventory, Posteriors, class_moments
from senone.acoustic.estimation import single_gaussians
from senone.acoustic.inventory import FIRST_PHONE, PAUSE_UNIT
from senone.alignment.labelling import UNKNOWN_PHONE
from senone.corpus.segments import Segments, read_segments
from senone.corpus.timit import to_48
from senone.evaluation.phones import PAUSES, fold_timit, is_timit, plain_phones
from senone.features import Frames
from senone.jobs.scratch import Stored, take
from senone.labels import Interval
from senone.lexicon import Lexicon
from senone.lexicon.phones import phone_word
from senone.runtime.arrays import Ints, Seconds, expand_ranges, offsets_of
from senone.runtime.errors import SenoneError, examples
from senone.runtime.progress import log
from senone.runtime.settings import Between, Checked, saved_as
from senone.search.graph import Graph
from senone.search.word_graph import NO_PLACE, WordGraph, join_edges
from senone.search.word_table import FIRST_WORD, PAUSE_WORD, Pauses, WordTable
from senone.training.alignment import ViterbiAlignment
from senone.training.estimation import Method
from senone.training.shards import Shard
from senone.training.state import State

Span = tuple[int, Seconds, Seconds]
"""A unit, and its start and end."""

_SAMPLE_SIZE = 2_000_000  # frames, enough for single Gaussians; they are all in memory at once


@saved_as("labels")
@dataclass(frozen=True)
class Labels(Checked):
    """Train each HMM on its own segments: spread evenly, then by Viterbi, then by Baum-Welch.

    Labels lie beside the audio: TIMIT's `.phn` and `.wrd`, or a TextGrid with a tier `phones` and
    perhaps `words`. They match the lexicon's phones as written, or else without case and stress.
    Segments that match none or are too short are counted in the log; a unit with no segment starts
    flat.
    """

    viterbi_passes: Annotated[int, Between(0, 1000)] = 5
    """As by HTK's HInit."""
    baum_welch_passes: Annotated[int, Between(0, 1000)] = 4
    """As by HTK's HRest."""

    def run(self, state: State) -> State:
        """Units that have no segments keep the Gaussians that they have in `state`."""
        units, frames = labelled_segments(state)
        graph, everything = _graph(units, state.acoustic.inventory), np.arange(len(units))
        # To the trainer, each segment is an utterance of one unit.
        shard = Shard(
            range(len(units)), Stored(graph), Stored(ViterbiAlignment.nothing(state.acoustic))
        )
        data = replace(state.data, analysed=frames, shards=(shard,))
        record = state.record._replace(stage="labels")
        inner = replace(state, data=data.with_frames(frames), record=record)
        inner = _spread_evenly(inner, units)
        for done in range(self.viterbi_passes + self.baum_welch_passes):
            method: Method = "viterbi" if done < self.viterbi_passes else "baum-welch"
            inner = inner.using(replace(state.estimation, method=method))
            inner = inner.realigned(everything).reestimated()
        data, record = state.data.unaligned(inner.acoustic), inner.record
        record = record._replace(stage=state.record.stage)
        return replace(state, data=data, acoustic=inner.acoustic, record=record)


def labelled_segments(state: State) -> tuple[Ints, Frames]:
    """The unit and the frames of each segment that is long enough for its HMM."""
    inventory, frames, usable = (
        state.acoustic.inventory,
        state.data.frames,
        state.data.usable.tolist(),
    )
    labels, problems = read_segments(state.data.utterances[n] for n in usable)
    if not labels:
        raise SenoneError(f'cannot start from labels: {problems[0].reason}; or use start = "flat"')
    if problems:
        log.warning(f"{len(problems):,} utterances join after the start, such as {problems[0]}")
    finder = _UnitFinder(inventory, state.lexicon)
    spans = [
        (n, *span)
        for n in usable
        if (segments := labels.get(state.data.utterances[n].id))
        for span in finder.spans(segments)
    ]
    table = np.array(spans).reshape(-1, 4)
    owners, units = table[:, :2].T.astype(int)
    edges = (table[:, 2:] - state.data.front_end.boundary_times(0)) / state.data.front_end.hop
    starts, stops = np.rint(edges).T.clip(0, frames.lengths[owners]).astype(int)
    fits = stops - starts >= inventory.least_frames[units]
    finder.report(units[fits], int((~fits & (units >= FIRST_PHONE)).sum()))
    kept = np.flatnonzero(fits)[_thinned(units[fits], (stops - starts)[fits])]
    owners, units, starts, stops = (column[kept] for column in (owners, units, starts, stops))
    rows = expand_ranges(frames.offsets[owners] + starts, frames.offsets[owners] + stops)[1]
    offsets, values = offsets_of(stops - starts), take(frames.values, rows)
    return units, Frames(values, offsets, frames.speakers[owners], frames.speech[rows], frames.hop)


def _thinned(units: Ints, lengths: Ints) -> Ints:
    """All segments; or of very many, an even sample of each common unit's, and all rare ones."""
    kept = np.ones(len(units), bool)
    if lengths.sum() > _SAMPLE_SIZE:
        for unit in (present := np.unique(units)):
            segments = np.flatnonzero(units == unit)
            stride = -(-lengths[segments].sum() * len(present) // _SAMPLE_SIZE)
            kept[segments] = np.arange(len(segments)) % stride == 0
    return np.flatnonzero(kept)


class _UnitFinder:
    """Matches labels to units, and counts those that have none."""

    def __init__(self, inventory: Inventory, lexicon: Lexicon) -> None:
        self._inventory, self._lexicon, self._unknown = inventory, lexicon, Counter[str]()
        self._by_lower_case = {phone.lower(): phone for phone in inventory.phones}

    def spans(self, segments: Segments) -> Iterator[Span]:
        """Whole words, the phones outside them, and the gaps between labels as pauses."""
        words, whole = segments.words, set()
        keys = [self._lexicon.key(word.label) for word in words]
        for n, word in enumerate(words):
            if (unit := self._whole_word(keys[n])) is not None:
                whole.add(n)
                yield unit, word.start, word.end
        starts = [word.start for word in words]
        for phone in self._in_phone_set(segments.phones):
            middle = (phone.start + phone.end) / 2
            n = bisect_right(starts, middle) - 1
            is_inside = n >= 0 and middle < words[n].end
            if not (is_inside and n in whole):
                unit = self._unit(phone.label, keys[n] if is_inside else "")
                if unit is not None:
                    yield unit, phone.start, phone.end
        labels = segments.phones or words
        ends = np.maximum.accumulate([0.0, *(label.end for label in labels)]).tolist()
        for start, end in zip(ends, [*(label.start for label in labels), np.inf], strict=True):
            if end > start:
                yield PAUSE_UNIT, start, end

    def report(self, units: Ints, too_short: int) -> None:
        """Say what the labels could not give, or refuse them if that is everything."""
        unknown = examples([label for label, _ in self._unknown.most_common()])
        if (units >= FIRST_PHONE).sum() <= self._unknown.total():
            cause = f"are no phones of the lexicon ({unknown})" if unknown else "name no unit"
            raise SenoneError(f"most labels {cause}; give a lexicon in the labels' phones")
        if unknown:
            log.warning(f"{self._unknown.total():,} labels are no phones of the model: {unknown}")
        unseen = np.setdiff1d(np.arange(FIRST_PHONE, len(self._inventory)), units)
        if names := [self._inventory.units[unit] for unit in unseen]:
            log.warning(f"{len(names):,} units have no segment, and start flat: {examples(names)}")
        log.info(f"labels: {len(units):,} segments; {too_short:,} more are too short for their HMM")

    def _whole_word(self, key: str) -> int | None:
        if key not in self._inventory.specific_words:
            return None
        phones = self._lexicon.pronounce(key)[0].phones
        is_whole = len(phones) == 1 and self._lexicon.key(phones[0]) == key
        return self._inventory.number(phones[0], key) if is_whole else None

    def _in_phone_set(self, phones: list[Interval]) -> list[Interval]:
        """TIMIT's 61 labels as the 48, or as a dictionary's phones, unless the model has them."""
        known = self._by_lower_case
        if not is_timit(plain := plain_phones(phones)) or "tcl" in known:
            return phones
        if "cl" in known:
            return [
                replace(phone, label=to_48(phone.label)) for phone in plain if to_48(phone.label)
            ]
        return fold_timit(plain, keep=known)

    def _unit(self, label: str, word: str) -> int | None:
        inventory = self._inventory
        plain = plain_phones([Interval(label, 0, 0)])[0].label
        for phone in label, self._by_lower_case.get(plain, label):
            if (unit := inventory.number(phone, word)) is not None:
                return unit
        if plain in PAUSES:
            return PAUSE_UNIT
        self._unknown.update([label] * (plain != UNKNOWN_PHONE))
        return None


def _graph(units: Ints, inventory: Inventory) -> Graph:
    """For each segment: start, its unit, end."""
    table = WordTable.of([*map(phone_word, inventory.units[FIRST_PHONE:])], inventory, Pauses())
    words = np.full((len(units), 3), PAUSE_WORD)
    words[:, 1] = np.where(units == PAUSE_UNIT, PAUSE_WORD, units - FIRST_PHONE + FIRST_WORD)
    firsts = 3 * np.arange(len(units) + 1)
    edges = join_edges(*((firsts[:-1] + n, firsts[:-1] + n + 1, 0.0) for n in (0, 1)))
    graph = WordGraph(firsts, words.ravel(), np.full(words.size, NO_PLACE), edges)
    return Graph.of(graph, table, inventory)


def _spread_evenly(state: State, units: Ints) -> State:
    """A Gaussian for each state, from an equal share of each of its unit's segments."""
    model, frames = state.acoustic, state.data.frames
    owners, places = expand_ranges(np.zeros_like(units), frames.lengths)
    states = places * model.inventory.state_counts[units[owners]] // frames.lengths[owners]
    senones = model.tree.children[model.tree.roots[units[owners], states]]
    posteriors = Posteriors.of(np.arange(len(senones)), senones, len(model.transitions))
    moments = class_moments(frames.values, posteriors)
    new, old, seen = single_gaussians(moments), model.mixtures, moments[:, -1:] > 0
    means = np.where(seen, new.means, old.means)
    mixtures = replace(new, means=means, variances=np.where(seen, new.variances, old.variances))
    return replace(state, acoustic=model.with_mixtures(mixtures))
