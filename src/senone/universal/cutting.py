"""Cutting a long recording and its transcript, with a model that knows the language badly.

A recogniser's words would be too poor to anchor on. One Viterbi pass over the whole transcript
needs only that the right phones fit a little better, on average, than other sounds do. It runs at a
low frame rate, in a wide band that follows the best state, and keeps no trellis: each state only
remembers where its path was at the last checkpoint.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from senone.acoustic import AcousticModel, score_frames
from senone.acoustic.inventory import GARBAGE_UNIT, PAUSE_UNIT
from senone.runtime.arrays import Bools, Floats, Ints, offsets_of
from senone.runtime.jit import jit
from senone.runtime.parallel import map_shards

_STRIDE = 2  # frames a step
_STATES = (0, 2)  # of a phone's three, one for each step of its shortest duration
_BAND = 8192  # states: about five minutes of speech
_CHECK = 100  # steps, about, from one checkpoint to the next
_PIECE = 400  # steps, at least, from one cut to the next
# A step's fit is its log likelihood less that of its best senone, which noise lowers alike.
_WORST = -15.0  # one wrong phone must not outweigh its neighbours
_OTHER_SPEECH = -8.5  # between words
_PAUSE_HANDICAP = 2.0  # a pause that has heard babble fits noisy speech too well
# For unspoken text. Were words cheaper, a voice that fits the pause well would lose them all.
_SKIP, _SKIPPED_WORD = -200.0, -25.0
_NEVER = -1e30


def cuts_of(model: AcousticModel, frames: Floats, words: Sequence[Ints]) -> tuple[Ints, Ints]:
    """Frames to cut at, and before which word; from 0 to the ends. `words` holds their units."""
    senones, gaps = _chain(model, words)
    values = np.ascontiguousarray(frames[::_STRIDE])
    pause = model.tree.senones_of_unit(PAUSE_UNIT)
    checks = _quiet_steps(model, values, pause)

    def fits_of(span: tuple[int, int]) -> Floats:
        """(steps, senones + 1): the last column is for gaps between words."""
        scores = score_frames(model.mixtures.scorer, values[slice(*span)])
        fits = np.maximum(scores - scores.max(1, keepdims=True), _WORST)
        return np.column_stack(
            [fits, np.maximum(fits[:, pause].max(1) - _PAUSE_HANDICAP, _OTHER_SPEECH)]
        )

    is_gap = np.zeros(len(senones), bool)
    is_gap[gaps] = True
    scores, first, trail = np.full(len(senones), _NEVER, np.float32), 0, []
    scores[0] = 0
    for fits in map_shards(fits_of, list(pairwise(checks.tolist()))):
        band = slice(first, first + _BAND)
        origins = np.arange(len(scores[band]), dtype=np.int16)
        _advance(fits, senones[band], is_gap[band], scores[band], origins)
        trail.append((first, origins))
        scores[band] -= scores[band].max()
        state = first + int(scores[band].argmax())
        first = max(first, min(state - _BAND // 2, len(scores) - _BAND))
    states = [len(scores) - 1 if scores[-1] > _NEVER / 2 else state]
    for first, origins in reversed(trail):
        states.append(first + int(origins[states[-1] - first]))
    path = np.array(states[::-1])
    places = _nearest(gaps, path)
    chosen = _spaced(checks, is_gap[path])
    return np.r_[0, _STRIDE * checks[chosen], len(frames)], np.r_[0, places[chosen], len(words)]


def _chain(model: AcousticModel, words: Sequence[Ints]) -> tuple[Ints, Ints]:
    """The senone of each state; and the optional gaps, before each word and at the end."""
    units = np.concatenate([[PAUSE_UNIT], *words, [PAUSE_UNIT]])
    neighbours = np.where(units == GARBAGE_UNIT, PAUSE_UNIT, units)
    hmms = np.column_stack([neighbours[:-2], units[1:-1], neighbours[2:], 0 * units[2:]])
    senones = model.tree.senones(model.inventory.state_contexts(hmms)).reshape(len(hmms), -1)
    firsts = len(_STATES) * offsets_of([len(word) for word in words])
    chain = np.insert(senones[:, _STATES].ravel(), firsts, len(model.transitions))
    return chain.astype(np.uint32), firsts + np.arange(len(firsts))


def _quiet_steps(model: AcousticModel, values: Floats, pause: Ints) -> Ints:
    """Checkpoints: the ends, and between them the step most like a pause in each stretch."""
    scores = score_frames(model.mixtures.scorer.only([model.garbage_senone, *pause]), values)
    quiet = np.convolve(scores[:, 1:].max(1) - scores[:, 0], np.hanning(11), "same")
    count = len(values) // _CHECK
    inner = quiet[: count * _CHECK].reshape(count, _CHECK).argmax(1) + _CHECK * np.arange(count)
    return np.union1d([0, len(values)], inner)


def _nearest(rising: Ints, values: Ints) -> Ints:
    return np.searchsorted((rising[:-1] + rising[1:]) / 2, values)


def _spaced(checks: Ints, in_gap: Bools) -> list[int]:
    """The checkpoints to cut at: those between words, or any if there has long been none."""
    chosen, last = [], 0
    for n, step in enumerate(checks.tolist()):
        if step - last > _PIECE * (1 if in_gap[n] else 4) and checks[-1] - step > _PIECE // 2:
            chosen.append(n)
            last = step
    return chosen


@jit
def _advance(fits: Floats, senones: Ints, is_gap: Bools, scores: Floats, origins: Ints) -> None:
    """Viterbi steps in place. A state follows itself, the one before, or that before a gap."""
    never, skip = np.float32(_NEVER), np.float32(_SKIP)
    for step in range(len(fits)):
        row = fits[step]
        entering, entered_from = never, origins[0]
        skipping, skipped_from = never, origins[0]
        for state in range(len(scores)):
            old, origin = scores[state], origins[state]
            best, best_origin = old, origin
            if entering > best:
                best, best_origin = entering, entered_from
            if is_gap[state]:
                skipping += np.float32(_SKIPPED_WORD)
                if skipping > best:
                    best, best_origin = skipping, skipped_from
                entering, entered_from = best, best_origin
                if best + skip > skipping:
                    skipping, skipped_from = best + skip, best_origin
            else:
                entering, entered_from = old, origin
            scores[state], origins[state] = best + row[senones[state]], best_origin
