"""Acoustic look-ahead: how well the next few frames could go on from each senone.

A path may stay in its senone, or pass to the best senone of the next state of its unit, or from
a last state to the best first state. Later frames count for less and less. Pruning by this outlook
drops most paths a few frames before their own scores would.
"""

from typing import NamedTuple

import numpy as np

from senone.acoustic import AcousticModel
from senone.acoustic.inventory import PAUSE_UNIT
from senone.runtime.arrays import Floats, Ints
from senone.runtime.jit import jit

_DISCOUNT = np.float32(0.85)  # for each frame further ahead
_MOVE_COST = np.float32(12.0)  # the best senone of a phase is seldom the one that can be reached


class Phases(NamedTuple):
    """A phase is a state of a unit, whatever its context. One more stands for any first state."""

    of_senones: Ints
    following: Ints
    """(senones,): the phase after each senone's."""
    firsts: Ints
    size: int


def phases_of(model: AcousticModel) -> Phases:
    """The phase of a senone is the root of its tree."""
    tree = model.tree
    roots, phases = np.unique(tree.roots, return_inverse=True)
    following = np.full(len(roots), len(roots))
    moving_on = phases[:, :-1] != phases[:, 1:]
    following[phases[:, :-1][moving_on]] = phases[:, 1:][moving_on]
    # The states of a pause come in any order, so they all count as both first and last.
    following[phases[PAUSE_UNIT]] = len(roots)
    opening = np.union1d(phases[:, 0], phases[PAUSE_UNIT])
    of_senones = np.searchsorted(roots, tree.senone_roots())
    own, after, firsts = (
        each.astype(np.uint32) for each in (of_senones, following[of_senones], opening)
    )
    return Phases(own, after, firsts, len(roots) + 1)


def with_outlook(phases: Phases, scores: Floats) -> Floats:
    """`scores`, (frames, senones), plus the outlook after each."""
    hopes = np.empty_like(scores)
    _look_back(phases, scores, np.empty(phases.size, np.float32), hopes)
    return hopes


@jit
def _look_back(phases: Phases, scores: Floats, bests: Floats, out: Floats) -> None:
    for senone in range(scores.shape[1]):
        out[-1, senone] = scores[-1, senone]
    for frame in range(len(scores) - 2, -1, -1):
        later, now, own = out[frame + 1], out[frame], scores[frame]
        for phase in range(len(bests)):
            bests[phase] = -np.inf
        for senone in range(len(later)):
            phase = phases.of_senones[senone]
            bests[phase] = max(bests[phase], later[senone])
        best = np.float32(-np.inf)
        for phase in range(len(bests)):
            best = max(best, bests[phase])
        for phase in phases.firsts:
            bests[-1] = max(bests[-1], bests[phase] - _MOVE_COST)
        for senone in range(len(later)):
            ahead = max(later[senone], bests[phases.following[senone]] - _MOVE_COST)
            now[senone] = own[senone] + _DISCOUNT * (ahead - best)
