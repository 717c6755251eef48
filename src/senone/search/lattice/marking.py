"""Lattices for MMI: a state alignment inside each arc, as HTK's phone-marked lattices have."""

from typing import NamedTuple, Self

import numpy as np

from senone.acoustic import AcousticModel
from senone.acoustic.inventory import (
    GARBAGE_UNIT,
    LEFT,
    PAUSE_UNIT,
    RIGHT,
    STATE,
    UNIT,
    WORD_END,
    WORD_START,
)
from senone.runtime.arrays import Floats, Ints, expand_ranges, offsets_of
from senone.runtime.jit import jit
from senone.search.word_table import WordTable

_NO_STEP = np.iinfo(np.int8).min
_INTO_PAUSE, _OUT_OF_PAUSE = 0, 1


class TimedWords(NamedTuple):
    """Variants of a `WordTable`, pauses included, each from one frame up to another."""

    variants: Ints
    starts: Ints
    stops: Ints
    lefts: Ints
    rights: Ints
    """The units before and after it."""

    @classmethod
    def of_arcs(
        cls, table: WordTable, variants: Ints, sources: Ints, targets: Ints, frames: Ints
    ) -> Self:
        """The arcs that take time, of a lattice in which a node fixes the units around it."""
        lefts, rights = np.full((2, len(frames)), PAUSE_UNIT)
        lefts[targets] = table.units[table.first_units[variants + 1] - 1]
        rights[sources] = table.units[table.first_units[variants]]
        columns = variants, frames[sources], frames[targets], lefts[sources], rights[targets]
        return cls(*np.array(columns)[:, frames[sources] < frames[targets]])


class Marks(NamedTuple):
    """The best way through each of some words, as segments: runs of frames under one senone."""

    scores: Floats
    """(words,): minus infinity if a word is too short for its HMMs."""
    transitions: Floats
    """(words,): their part of the score."""
    sizes: Ints
    """(words,): the number of segments."""
    segments: Ints
    """(segments, 3): the senone, the first frame and the frame after the last."""


class Marker:
    """Joins timed words wherever their times and neighbours agree, and aligns their states."""

    def __init__(self, table: WordTable, model: AcousticModel) -> None:
        self._table, self._model, inventory = table, model, model.inventory
        self._stresses = table.stresses(np.arange(len(table.variants)))
        self._as_left, self._as_right = map(model.tree.representatives, (LEFT, RIGHT))
        # Garbage is a pause to its neighbours' senones, but a lattice must tell the two apart.
        self._as_left[GARBAGE_UNIT] = self._as_right[GARBAGE_UNIT] = self._garbage = len(inventory)
        shape = len(inventory), inventory.state_counts.max(), inventory.most_choices
        self._steps = np.full(shape, _NO_STEP, np.int8)
        for unit, topology in enumerate(inventory.topologies):
            for source, target, choice in topology.arcs:
                self._steps[unit, source, choice] = target - source

    def joined(self, words: TimedWords) -> tuple[TimedWords, Ints, Ints, Ints]:
        """The distinct words as a lattice's arcs; their sources and targets; each word's arc."""
        table, units, end = self._table, self._garbage + 1, words.stops.max()
        firsts = self._as_right[table.units[table.first_units[words.variants]]]
        lasts = self._as_left[table.units[table.first_units[words.variants + 1] - 1]]
        is_pause = firsts == PAUSE_UNIT
        lefts = np.where(is_pause, PAUSE_UNIT, self._as_left[words.lefts])
        rights = np.where(is_pause, PAUSE_UNIT, self._as_right[words.rights])

        # A node is a frame and the units around it; beside a pause, the other unit does not count.
        entry = np.where(lefts == PAUSE_UNIT, _OUT_OF_PAUSE, lefts * units + firsts)
        exit = np.where(rights == PAUSE_UNIT, _INTO_PAUSE, lasts * units + rights)
        entry[is_pause], exit[is_pause] = _INTO_PAUSE, _OUT_OF_PAUSE
        frames = np.array([words.starts, words.stops])
        ends = frames * units**2 + np.array([entry, exit]) * (frames % end > 0)
        numbers = np.unique(ends, return_inverse=True)[1].reshape(2, -1).astype(np.int32)
        shape = numbers.max() + 1, numbers.max() + 1, len(table.variants)
        keys = np.ravel_multi_index((*numbers, words.variants), shape)
        _, kept, arcs = np.unique(keys, return_index=True, return_inverse=True)
        distinct = TimedWords(*np.array(words._replace(lefts=lefts, rights=rights))[:, kept])
        return distinct, numbers[0, kept], numbers[1, kept], arcs

    def marks(self, words: TimedWords, scores: Floats) -> Marks:
        """Viterbi inside each word, on an utterance's (frames, senones) log likelihoods."""
        units = self._garbage + 1
        shape = len(self._table.variants), units, units
        keys = np.ravel_multi_index((words.variants, words.lefts, words.rights), shape)
        keys, chains = np.unique(keys, return_inverse=True)
        firsts, contexts = self._chains(*np.unravel_index(keys, shape))
        senones = self._model.tree.senones(contexts)
        steps = self._steps[contexts[:, UNIT], contexts[:, STATE]]
        tasks = np.column_stack([firsts[chains], np.diff(firsts)[chains], *words[1:3]])
        lengths, width = words.stops - words.starts, tasks[:, 1].max() + 1
        work = np.empty((2, width)), np.empty((lengths.max(), width), np.int32)
        segments = np.empty((lengths.sum(), 3), np.int32)
        count = len(tasks)
        marks = Marks(np.empty(count), np.empty(count), np.zeros(count, np.int64), segments)
        _align(scores, senones, steps, self._model.transitions[senones], tasks, work, marks)
        return marks._replace(segments=segments[: marks.sizes.sum()])

    def _chains(self, variants: Ints, lefts: Ints, rights: Ints) -> tuple[Ints, Ints]:
        """Where the states of each variant between its neighbours start, and their contexts."""
        table, inventory = self._table, self._model.inventory
        starts, stops = table.first_units[variants], table.first_units[variants + 1]
        owners, places = expand_ranges(starts, stops)
        is_first, is_last = places == starts[owners], places == stops[owners] - 1
        units = table.units[places]
        lefts, rights = (np.where(x == self._garbage, PAUSE_UNIT, x) for x in (lefts, rights))
        hmms = (
            np.where(is_first, lefts[owners], np.roll(units, 1)),
            units,
            np.where(is_last, rights[owners], np.roll(units, -1)),
            WORD_START * is_first + WORD_END * is_last,
            self._stresses[places],
        )
        firsts = offsets_of(inventory.state_counts[units])[offsets_of(stops - starts)]
        return firsts, inventory.state_contexts(np.column_stack(hmms))


@jit
def _align(
    scores: Floats,
    senones: Ints,
    steps: Ints,
    transitions: Floats,
    tasks: Ints,
    work: tuple[Floats, Ints],
    marks: Marks,
) -> None:
    """A task is its first state, the number of states, its first frame and that after its last."""
    (best, origins), count = work, 0
    for n in range(len(tasks)):
        first, size, start, stop = tasks[n, 0], tasks[n, 1], tasks[n, 2], tasks[n, 3]
        for state in range(size + 1):
            best[start & 1, state] = -np.inf if state else 0.0
        for time in range(start, stop):
            now, later = best[time & 1], best[1 - (time & 1)]
            for state in range(size + 1):
                later[state] = -np.inf
            for state in range(size):
                score = now[state] + scores[time, senones[first + state]]
                for choice in range(steps.shape[1]):
                    step = steps[first + state, choice]
                    if step == _NO_STEP:
                        break
                    reached = score + transitions[first + state, choice]
                    if reached > later[state + step]:
                        later[state + step], origins[time - start, state + step] = reached, state
        marks.scores[n] = marks.transitions[n] = best[stop & 1, size]
        if marks.scores[n] == -np.inf:
            continue
        at = np.int64(size)
        for time in range(stop - 1, start - 1, -1):
            origin = np.int64(origins[time - start, at])
            if origin != at:
                marks.segments[count, 0] = senones[first + origin]
                marks.segments[count, 2] = time + 1
                marks.sizes[n] += 1
                count += 1
            at, marks.segments[count - 1, 1] = origin, time
            marks.transitions[n] -= scores[time, senones[first + at]]
