"""Model selection by variational Bayes: merging the Gaussians that the data does not support.

Variational EM alone takes hundreds of passes to starve a Gaussian that it does not need. So merges
are tried, and a mixture keeps them if its share of the bound has risen after one more step.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from senone.acoustic.mixtures import Mixtures
from senone.acoustic.statistics import Statistics
from senone.acoustic.variational import VariationalPosterior
from senone.runtime.arrays import Bools, Ints

_NEIGHBOURS = 32  # the Gaussians after one in its mixture that it may merge with


def pruned(
    beliefs: VariationalPosterior, statistics: Callable[[Mixtures, Bools], Statistics]
) -> VariationalPosterior:
    """`beliefs` with fewer Gaussians wherever that raises the bound.

    `statistics` gives those of the same frames under other mixtures, for the marked senones.
    """
    tries = -(-beliefs.sizes // 4)  # merges at once, halved at each failure
    while (tries := tries * (beliefs.sizes > 1)).any():
        merged = _merged(beliefs, _likeliest_pairs(beliefs, tries)).expected
        trial = VariationalPosterior.of(beliefs.prior, merged, statistics(merged, tries > 0))
        is_better = (trial.sizes < beliefs.sizes) & (trial.gains_over(beliefs) > 0)
        beliefs, tries = _either(is_better, trial, beliefs), np.where(is_better, tries, tries // 2)
    return beliefs


def _likeliest_pairs(beliefs: VariationalPosterior, counts: Ints) -> tuple[Ints, Ints]:
    """For each senone, up to its count of pairs of Gaussians that gain most with each other."""
    senones, rows = beliefs.senones, np.arange(len(beliefs.senones))
    gains, partners = np.full(len(rows), -np.inf), rows.copy()
    is_open = counts[senones] > 0
    for step in range(1, min(_NEIGHBOURS + 1, beliefs.sizes[counts > 0].max())):
        first = np.flatnonzero((senones[:-step] == senones[step:]) & is_open[step:])
        gain = beliefs.merging_gains(first, first + step)
        for one, other in (first, first + step), (first + step, first):
            better = gain > gains[one]
            gains[one[better]], partners[one[better]] = gain[better], other[better]
    firsts = np.flatnonzero((partners[partners] == rows) & (partners > rows))
    firsts = firsts[np.lexsort((-gains[firsts], senones[firsts]))]
    ranks = np.arange(len(firsts)) - np.searchsorted(senones[firsts], senones[firsts])
    firsts = firsts[ranks < counts[senones[firsts]]]
    return firsts, partners[firsts]


def _merged(beliefs: VariationalPosterior, pairs: tuple[Ints, Ints]) -> VariationalPosterior:
    (kept, dropped), moments = pairs, beliefs.moments.copy()
    moments[kept] += moments[dropped]
    senones, moments = np.delete(beliefs.senones, dropped), np.delete(moments, dropped, 0)
    return replace(beliefs, senones=senones, moments=moments)


def _either(
    chosen: Bools, yes: VariationalPosterior, no: VariationalPosterior
) -> VariationalPosterior:
    """The mixtures of `yes` for the chosen senones, and those of `no` for the rest."""
    new, old = chosen[yes.senones], ~chosen[no.senones]
    senones = np.concatenate([yes.senones[new], no.senones[old]])
    moments, order = np.vstack([yes.moments[new], no.moments[old]]), senones.argsort(kind="stable")
    entropies = np.where(chosen, yes.entropies, no.entropies)
    return VariationalPosterior(no.prior, senones[order], moments[order], entropies)
