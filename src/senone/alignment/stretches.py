"""Aligned speech from one pause to another, and its frames under another front end."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from senone.acoustic import Posteriors, class_moments
from senone.acoustic.inventory import PAUSE_UNIT
from senone.alignment.boundary_model import STATES
from senone.corpus import Utterance, audio_info, read_audio
from senone.features import Frames, FrontEnd
from senone.runtime.arrays import Floats, Ints, Seconds, offsets_of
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


@dataclass(frozen=True, eq=False)
class Stretch:
    """Phones that begin and end with a pause, which may be empty."""

    utterance: Utterance
    units: Ints
    times: Floats
    """(units + 1,), from the utterance's start."""
    inner: Floats
    """The utterance's boundaries that lie between these units: a view, to write better ones to."""

    def edges(self, front_end: FrontEnd, frames: int) -> Floats:
        """(units · STATES + 1,): in frames, where states start if each phone is shared evenly."""
        phones = (self.times - self.times[0] - front_end.boundary_times(0)) / front_end.hop
        phones[[0, -1]] = 0, frames
        states = np.arange(len(self.units) * STATES + 1) / STATES
        return np.interp(states, np.arange(len(phones)), phones.clip(0, frames))

    @property
    def duration(self) -> Seconds:
        return float(self.times[-1] - self.times[0])

    @property
    def states(self) -> Ints:
        """(units · STATES,): rows of the boundary model's means."""
        return (self.units[:, None] * STATES + np.arange(STATES)).ravel()


def stretches_of(utterance: Utterance, units: Ints, times: Floats) -> Iterator[Stretch]:
    """Cut an utterance whose phones have the (units + 1,) boundaries `times`; if it has sound."""
    is_file = isinstance(utterance.audio, Path)  # Asking a command would run it again.
    if (units == PAUSE_UNIT).all() or (is_file and audio_info(utterance).features):
        return
    # A faint last sound can swallow a short pause, so one is offered at both ends.
    before, after = int(units[0] != PAUSE_UNIT), int(units[-1] != PAUSE_UNIT)
    units = np.concatenate([[PAUSE_UNIT] * before, units, [PAUSE_UNIT] * after]).astype(int)
    padded = np.concatenate([times[:before], times, times[len(times) - after :]])
    middles = np.concatenate([times[:1], (padded[1:-2] + padded[2:-1]) / 2, times[-1:]])
    pauses = np.flatnonzero((units == PAUSE_UNIT) & (np.diff(padded) >= _LEAST_PAUSE))
    cuts = _STRETCHES.cuts(middles[pauses], np.diff(padded)[pauses], times[0], times[-1])
    for first, last in pairwise([0, *pauses[cuts].tolist(), len(units) - 1]):
        edges = padded[first : last + 2].copy()
        edges[0] = max(middles[first], (edges[1] - _MARGIN) // _GRID * _GRID)
        edges[-1] = min(middles[last], edges[-2] + _MARGIN)
        inner = times[first + 1 - before : last + 1 - before]
        yield Stretch(utterance, units[first : last + 1], edges, inner)


class Turns(NamedTuple):
    """About a minute of speech. A turn is the part of it that one speaker says."""

    stretches: list[Stretch]
    numbers: Ints
    """(stretches,): the turn of each, from 0."""

    def analysed(self, front_end: FrontEnd) -> Frames:
        """The frames of each stretch before the front end's steps, with each turn as a speaker."""
        analyser, analysed = front_end.analyser, []
        for samples in _samples(self.stretches, analyser.rate):
            if len(samples) < analyser.window:
                samples = np.zeros(analyser.window, np.float32)
            analysed.append(analyser.finish([analyser.filter(samples)]))
        values, speech, _ = zip(*analysed, strict=True)
        offsets = offsets_of([*map(len, speech)])
        return Frames(
            np.concatenate(values), offsets, self.numbers, np.concatenate(speech), front_end.hop
        )

    def state_moments(self, front_end: FrontEnd, frames: Frames, state_count: int) -> Floats:
        """(turns, states, 2 · dimensions + 1): the sums of [x, x², 1] over each state's frames."""
        states = [
            stretch.states.repeat(np.diff(np.rint(stretch.edges(front_end, length)).astype(int)))
            for stretch, length in zip(self.stretches, frames.lengths, strict=True)
        ]
        classes = np.concatenate(states) + (state_count * self.numbers).repeat(frames.lengths)
        count = self.numbers[-1] + 1
        members = Posteriors.of(np.arange(len(classes)), classes, count * state_count)
        return class_moments(frames.values, members).reshape(count, state_count, -1)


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


def _samples(stretches: Sequence[Stretch], rate: int) -> Iterator[Floats]:
    """Those of each stretch. Neighbours share one read, as seeking in compressed audio is slow."""
    reads = groupby(stretches, lambda stretch: (stretch.utterance, stretch.times[0] // _READ))
    for (whole, _), group in reads:
        spans = np.array([stretch.times[[0, -1]] for stretch in group])
        early = spans[0, 0] // _SEEK * _SEEK
        part = replace(whole, start=whole.start + early, end=whole.start + spans[-1, 1])
        samples = read_audio(part, rate)
        yield from (samples[a:b] for a, b in np.rint((spans - early) * rate).astype(int))
