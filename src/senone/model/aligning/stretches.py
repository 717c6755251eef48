"""Aligned speech from one pause to another, and its frames under another front end."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

import numpy as np

from senone.acoustic import Posteriors, class_moments
from senone.acoustic.inventory import PAUSE_UNIT
from senone.corpus import Utterance, read_audio
from senone.corpus.parameter_files import holds_features
from senone.features import Frames, FrontEnd
from senone.features.analyser import analyser_for
from senone.model.boundary_model import STATES
from senone.runtime.arrays import Floats, Ints, Seconds, offsets_of
from senone.runtime.parallel import split_evenly

_SHORTEST: Seconds = 8.0  # of the stretches that an utterance is cut into
_LEAST_PAUSE: Seconds = 0.2  # to cut in
_MARGIN: Seconds = 0.3  # the most that is kept of the pause at either end
_GRID: Seconds = 0.01  # to start on, so that frames lie alike after a short and a long lead-in
_TURN: Seconds = 60.0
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
    def states(self) -> Ints:
        """(units · STATES,): rows of the boundary model's means."""
        return (self.units[:, None] * STATES + np.arange(STATES)).ravel()


def stretches_of(utterance: Utterance, units: Ints, times: Floats) -> Iterator[Stretch]:
    """Cut an utterance whose phones have the (units + 1,) boundaries `times`; if it has sound."""
    if (units == PAUSE_UNIT).all() or holds_features(utterance.audio):
        return
    # A faint last sound can swallow a short pause, so one is offered at both ends.
    before, after = int(units[0] != PAUSE_UNIT), int(units[-1] != PAUSE_UNIT)
    units = np.concatenate([[PAUSE_UNIT] * before, units, [PAUSE_UNIT] * after]).astype(int)
    padded = np.concatenate([times[:before], times, times[len(times) - after :]])
    middles = np.concatenate([times[:1], (padded[1:-2] + padded[2:-1]) / 2, times[-1:]])
    cuts = [0]
    for pause in np.flatnonzero((units == PAUSE_UNIT) & (np.diff(padded) >= _LEAST_PAUSE)):
        if middles[cuts[-1]] + _SHORTEST < middles[pause] < times[-1] - _SHORTEST:
            cuts.append(int(pause))
    for first, last in pairwise([*cuts, len(units) - 1]):
        own = padded[first : last + 2].copy()
        own[0] = max(middles[first], (own[1] - _MARGIN) // _GRID * _GRID)
        own[-1] = min(middles[last], own[-2] + _MARGIN)
        inner = times[first + 1 - before : last + 1 - before]
        yield Stretch(utterance, units[first : last + 1], own, inner)


def turns_of(stretches: Sequence[Stretch]) -> list[list[Stretch]]:
    """Groups of about a minute of one speaker. A long recording may hold several voices."""
    by_speaker = defaultdict(list)
    for stretch in stretches:
        by_speaker[stretch.utterance.speaker].append(stretch)
    return [
        own[turn.start : turn.stop]
        for own in by_speaker.values()
        for turn in split_evenly([each.times[-1] - each.times[0] for each in own], _TURN)
    ]


def analyse_turn(front_end: FrontEnd, turn: Sequence[Stretch]) -> Frames:
    """The frames of each stretch, before the front end's steps."""
    analyser, analysed = analyser_for(front_end.analysis, front_end.rate), []
    for samples in _samples(turn, analyser.rate):
        if len(samples) < analyser.window:
            samples = np.zeros(analyser.window, np.float32)
        analysed.append(analyser.finish([analyser.filter(samples)]))
    values, speech = zip(*analysed, strict=True)
    offsets, speakers = offsets_of([len(each) for each in speech]), np.zeros(len(turn), np.int64)
    return Frames(np.concatenate(values), offsets, speakers, np.concatenate(speech))


def _samples(turn: Sequence[Stretch], rate: int) -> Iterator[Floats]:
    """Those of each stretch. Neighbours share one read, as seeking in compressed audio is slow."""
    for (whole, _), group in groupby(turn, lambda each: (each.utterance, each.times[0] // _READ)):
        spans = np.array([each.times[[0, -1]] for each in group])
        early = spans[0, 0] // _SEEK * _SEEK
        part = replace(whole, start=whole.start + early, end=whole.start + spans[-1, 1])
        samples = read_audio(part, rate)
        yield from (samples[a:b] for a, b in np.rint((spans - early) * rate).astype(int))


def state_moments(
    front_end: FrontEnd, turn: Sequence[Stretch], frames: Frames, state_count: int
) -> Floats:
    """(states, 2 · dimensions + 1): the sums of [x, x², 1] over each state's frames."""
    states = np.concatenate(
        [
            stretch.states.repeat(np.diff(np.rint(stretch.edges(front_end, length)).astype(int)))
            for stretch, length in zip(turn, frames.lengths, strict=True)
        ]
    )
    return class_moments(frames.values, Posteriors.of(np.arange(len(states)), states, state_count))
