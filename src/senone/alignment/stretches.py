"""Aligned speech from one pause to another, and its frames under another front end."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, groupby, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from senone.acoustic.inventory import PAUSE_UNIT
from senone.alignment.boundary_model import STATES
from senone.corpus import Utterance, audio_info
from senone.corpus.audio import samples_from
from senone.corpus.sources import source_of
from senone.features import Frames, FrontEnd
from senone.runtime.arrays import Floats, Ints, Records, Seconds, offsets_of
from senone.runtime.jit import jit
from senone.runtime.parallel import split_evenly
from senone.segmentation import Segmenter

ENOUGH_TO_ADAPT: Seconds = 60.0
"""Of speech whose words are known."""

_STRETCHES = Segmenter(shortest=8.0, longest=8.0)
_LEAST_PAUSE: Seconds = 0.2  # to cut in
_MARGIN: Seconds = 0.3  # the most that is kept of the pause at either end
_GRID: Seconds = 0.01  # to start on, so that frames lie alike after a short and a long lead-in
_READ: Seconds = 300.0  # about the most that is read at once
_SEEK: Seconds = 10.0  # reads start on a multiple of it, so short files need no seek


class Stretch(NamedTuple):
    """Phones that begin and end with a pause, which may be empty."""

    utterance: Utterance
    units: Ints
    times: Floats
    """(units + 1,), from the utterance's start."""
    inner: Floats
    """The utterance's boundaries that lie between these units: a view, to write better ones to."""

    @property
    def duration(self) -> Seconds:
        return float(self.times[-1] - self.times[0])


def stretches_of(utterance: Utterance, units: Ints, times: Floats) -> Iterator[Stretch]:
    """Cut an utterance whose phones have the (units + 1,) boundaries `times`; if it has sound."""
    is_file = isinstance(utterance.audio, Path)  # Asking a command would run it again.
    listed, padded = units.tolist(), times.tolist()
    if listed.count(PAUSE_UNIT) == len(listed) or (is_file and audio_info(utterance).features):
        return
    # A faint last sound can swallow a short pause, so one is offered at both ends.
    before, after = int(listed[0] != PAUSE_UNIT), int(listed[-1] != PAUSE_UNIT)
    listed = [PAUSE_UNIT] * before + listed + [PAUSE_UNIT] * after
    padded = padded[:before] + padded + padded[-1:] * after
    cuts = [(0, padded[0]), (len(listed) - 1, padded[-1])]
    if padded[-1] - padded[0] > _STRETCHES.longest:
        lengths = np.diff(padded)[1:-1]
        pauses = np.flatnonzero(np.equal(listed[1:-1], PAUSE_UNIT) & (lengths >= _LEAST_PAUSE))
        middles = np.take(padded, pauses + 1) + lengths[pauses] / 2
        chosen = _STRETCHES.cuts(middles, lengths[pauses], padded[0], padded[-1])
        cuts[1:1] = zip((pauses[chosen] + 1).tolist(), middles[chosen].tolist(), strict=True)
    for (first, start), (last, end) in pairwise(cuts):
        edges = padded[first : last + 2]
        edges[0] = max(start, (edges[1] - _MARGIN) // _GRID * _GRID)
        edges[-1] = min(end, edges[-2] + _MARGIN)
        inner = times[first + 1 - before : last + 1 - before]
        yield Stretch(utterance, np.array(listed[first : last + 1]), np.array(edges), inner)


@dataclass(frozen=True, eq=False)
class Turns:
    """About a minute of speech. A turn is the part of it that one speaker says."""

    stretches: list[Stretch]
    numbers: Ints
    """(stretches,): the turn of each, from 0."""

    @cached_property
    def units(self) -> Ints:
        """Those of all stretches, as one chain."""
        return np.concatenate([stretch.units for stretch in self.stretches])

    @cached_property
    def starts(self) -> Floats:
        """(units,): the time at which each begins, in its utterance."""
        return np.concatenate([stretch.times[:-1] for stretch in self.stretches])

    @cached_property
    def offsets(self) -> Ints:
        """(stretches + 1,): each one's first unit."""
        return offsets_of([len(stretch.units) for stretch in self.stretches])

    @cached_property
    def owners(self) -> Ints:
        """(units,): the stretch of each."""
        return np.arange(len(self.stretches)).repeat(np.diff(self.offsets))

    @cached_property
    def states(self) -> tuple[Ints, Ints]:
        """(units · STATES,) twice: each state's turn, and its row of the boundary model's means."""
        rows = self.units[:, None] * STATES + np.arange(STATES)
        return self.numbers[self.owners].repeat(STATES), rows.ravel()

    def phone_edges(self, front_end: FrontEnd, lengths: Ints) -> Floats:
        """(units + 1,): the rows at which they start, if the stretches have `lengths` frames."""
        firsts, rows = self.offsets[:-1], offsets_of(lengths)
        times = self.starts - self.starts[firsts][self.owners] - front_end.boundary_times(0)
        phones = (times / front_end.hop).round(6).clip(0, lengths[self.owners])
        phones[firsts] = 0
        return np.append(phones + rows[self.owners], rows[-1])

    def edges(self, front_end: FrontEnd, frames: Frames) -> Floats:
        """(units · STATES + 1,): the rows at which states start if each phone is shared evenly."""
        phones = self.phone_edges(front_end, frames.lengths)
        states = np.arange(len(self.units) * STATES + 1) / STATES
        return np.interp(states, np.arange(len(phones)), phones)

    def analysed(self, front_end: FrontEnd) -> Frames:
        """The frames of each stretch before the front end's steps, with each turn as a speaker."""
        analyser, is_speech = front_end.analyser, (self.units != PAUSE_UNIT).astype(np.float32)
        silence = np.zeros(analyser.window, np.float32)
        pieces = [
            x if len(x) >= len(silence) else silence
            for x in _samples(self.stretches, analyser.rate)
        ]

        def vad(lengths: Ints) -> Floats:
            return is_speech.repeat(
                np.diff(np.rint(self.phone_edges(front_end, lengths)).astype(int))
            )

        (values, speech, _), lengths = analyser.analyse_batch(pieces, vad)
        return Frames(values, offsets_of(lengths), self.numbers, speech, front_end.hop)

    def state_moments(self, front_end: FrontEnd, frames: Frames, state_count: int) -> Floats:
        """(turns, states, 2 · dimensions + 1): the sums of [x, x², 1] over each state's frames."""
        moments = np.zeros((self.numbers[-1] + 1, state_count, 2 * frames.values.shape[1] + 1))
        edges = np.rint(self.edges(front_end, frames)).astype(int)
        _add_moments(frames.values, edges, *self.states, moments)
        return moments


@jit
def _add_moments(frames: Floats, edges: Ints, turns: Ints, states: Ints, moments: Floats) -> None:
    size = frames.shape[1]
    for n in range(len(states)):
        sums = moments[turns[n], states[n]]
        sums[-1] += edges[n + 1] - edges[n]
        for d in range(size):
            total = squares = 0.0
            for row in range(np.uint64(edges[n]), np.uint64(edges[n + 1])):
                total, squares = total + frames[row, d], squares + frames[row, d] ** 2
            sums[d] += total
            sums[size + d] += squares


def turns_of(stretches: Sequence[Stretch]) -> list[Turns]:
    """A speaker gets a new turn every minute, which follows the noise and bounds the memory."""
    by_speaker = defaultdict(list)
    for stretch in stretches:
        by_speaker[stretch.utterance.speaker].append(stretch)
    turns = [
        spoken[turn.start : turn.stop]
        for spoken in by_speaker.values()
        for turn in split_evenly([stretch.duration for stretch in spoken], ENOUGH_TO_ADAPT)
    ]
    groups = split_evenly(
        [sum(stretch.duration for stretch in turn) for turn in turns], ENOUGH_TO_ADAPT
    )
    return [
        Turns([*chain(*members)], np.arange(len(members)).repeat([len(turn) for turn in members]))
        for members in (turns[group.start : group.stop] for group in groups)
    ]


def _samples(stretches: Sequence[Stretch], rate: int) -> Iterator[Records]:
    """Those of each stretch. Neighbours share one read, as seeking in compressed audio is slow."""
    reads = groupby(stretches, lambda stretch: (stretch.utterance, stretch.times[0] // _READ))
    for (whole, _), group in reads:
        spans = np.array([stretch.times[[0, -1]] for stretch in group])
        early = spans[0, 0] // _SEEK * _SEEK
        part = replace(whole, start=whole.start + early, end=whole.start + spans[-1, 1])
        samples = samples_from(part, source_of(part.audio), rate)
        yield from (samples[a:b] for a, b in np.rint((spans - early) * rate).astype(int))
