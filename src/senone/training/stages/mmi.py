"""Discriminative training of the Gaussians: lattice-based boosted MMI."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

import numpy as np

from senone.acoustic import Mixtures, Posteriors, Scorer, Statistics, accumulate
from senone.acoustic.discriminative import extended_baum_welch
from senone.acoustic.estimation import reestimate
from senone.jobs.scratch import Stored, scratch_folder
from senone.runtime.arrays import Ints, Seconds
from senone.runtime.errors import SenoneError
from senone.runtime.parallel import map_shards
from senone.runtime.progress import log
from senone.runtime.settings import Between, Checked, saved_as
from senone.search.lattice.denominator import DenominatorLattices, MmiStatistics
from senone.training.estimation import Hours, Passes
from senone.training.shards import OpenShard
from senone.training.stage import Changes, Stage
from senone.training.stages.mmi_lattices import LatticeGenerator
from senone.training.stages.tuning import some_speakers
from senone.training.state import State

_HELD_OUT: Seconds = 1800.0  # at most
_SEARCH_BOOST = 0.5  # of the boost; with all of it, the search would lose the near misses
_PASSES_TO_FORGET = 2  # of EM without the held-out speakers
_LEAST_GAP = 2e-3  # a cell's occupancy
_CHANCE = 0.5  # times √errors: a change in the held-out errors that says nothing

_Lattices = dict[range, Stored[list[DenominatorLattices]]]
"""By the utterances of each shard."""


@saved_as("mmi", Stage)
@dataclass(frozen=True)
class Mmi(Checked, Stage):
    """Boosted maximum mutual information (MMI) on lattices (Povey et al., 2008).

    Lattices are made once, under a unigram, and the update is extended Baum-Welch. A trial without
    some speakers finds the number of passes that helps them most. The model then gets so many, on
    all speakers. No later stage may estimate the Gaussians anew, as that would undo it.
    """

    boost: Annotated[float, Between(0, 10)] = 0.35
    """Added to a competitor's log score for each frame of a wrong phone. With 0, plain MMI."""
    scale: Annotated[float, Between(0.05, 10)] = 0.55
    """The acoustic scale, as a share of that in decoding."""
    passes: Passes = 6
    """The most passes. It is low because held-out speakers, who are adapted to with their true
    transcripts, overstate the gain."""
    inertia: Annotated[float, Between(0, 1e3)] = 2.0
    """E of extended Baum-Welch: the more, the smaller the steps."""
    prior_frames: Annotated[float, Between(0, 1e6)] = 100.0
    """τ of I-smoothing: each Gaussian that came in counts as so many frames."""
    variances: bool = False
    """Move the variances as well as the means, unless Gaussians share them."""
    hours: Hours = None
    """Train on at most this much speech."""

    def check_place(self, is_first: bool, later: Changes) -> None:
        super().check_place(is_first, later)
        if later & Changes.GAUSSIANS:
            raise SenoneError(
                "only `hybrid`, `tune`, `pronunciations` and `boundaries` may follow `mmi`: other "
                "stages estimate the Gaussians anew, which would undo it"
            )

    def run(self, state: State) -> State:
        aligned, frames = state.realigned_on(state.data.usable), state.data.analysed
        chosen = state.data.subset(self.hours)
        chosen = np.intersect1d(chosen, aligned.data.aligned_utterances)
        speakers, lengths = frames.speakers[chosen], frames.lengths[chosen]
        held = chosen[
            some_speakers(
                speakers, lengths, _HELD_OUT / state.data.front_end.hop, state.options.seed
            )
        ]
        if not len(held):
            log.warning("mmi: too few utterances to hold any out, so nothing changes")
            return state

        trial, boost = _without(aligned, held), _SEARCH_BOOST * self.boost
        competitors = LatticeGenerator(trial, self.scale / _lm_weight(state))
        rest = _lattices(trial, competitors, np.setdiff1d(chosen, held), boost)
        # Errors are counted in lattices with no boost, which would crowd out the likely ones.
        if not (passes := self._best_passes(trial, rest, _lattices(trial, competitors, held, 0.0))):
            log.info("mmi: no pass helps the held-out speech, so nothing changes")
            return state
        held_out = _lattices(trial, competitors, held, boost)
        prior = aligned.acoustic.mixtures
        for _ in range(passes):
            aligned, objective = self._improved(aligned, prior, rest, held_out)
            log.info(f"mmi: objective {objective / lengths.sum():.5f} a frame")
        return aligned

    def _improved(self, state: State, prior: Mixtures, *lattices: _Lattices) -> tuple[State, float]:
        """After one pass; and the objective before it."""
        mixtures = state.acoustic.mixtures
        scorer, scale, boost = mixtures.scorer, self.scale / _lm_weight(state), self.boost

        def sums(shard: OpenShard) -> tuple[float, Statistics, Statistics]:
            outcomes = _outcomes(shard, lattices, scorer, scale, boost)
            gaps = _joined([outcome.gaps for outcome in outcomes], len(scorer.sizes))
            sizes, values = replace(gaps, weights=np.abs(gaps.weights)), shard.bfloat16.values
            return (
                sum(outcome.objective for outcome in outcomes),
                accumulate(scorer, values, sizes.where(gaps.weights > 0)),
                accumulate(scorer, values, sizes.where(gaps.weights < 0)),
            )

        objective, *sides = state.data.total(
            sums, lambda a, b: (a[0] + b[0], a[1] + b[1], a[2] + b[2])
        )
        moved = extended_baum_welch(
            mixtures, sides[0], sides[1], self.inertia, prior, self.prior_frames
        )
        # Variances that Gaussians share would part.
        if not self.variances or state.estimation.variances != "gaussian":
            moved = replace(mixtures, means=moved.means)
        return state.with_mixtures(moved), objective

    def _best_passes(self, state: State, lattices: _Lattices, held_out: _Lattices) -> int:
        """The most that help the held-out speech, but for chance, as much as any number does."""
        best, errors, prior = 0, list[float](), state.acoustic.mixtures
        for done in range(self.passes + 1):
            state = self._improved(state, prior, lattices)[0] if done else state
            errors.append(_errors(state, held_out))
            log.info(f"mmi: trial pass {done}, {errors[-1]:,.0f} held-out frames wrong")
            if errors[-1] > min(errors) + _CHANCE * min(errors) ** 0.5:
                break
            if errors[-1] < errors[0] - _CHANCE * errors[0] ** 0.5:
                best = done
        return best


def _lm_weight(state: State) -> float:
    return max(state.weights.lm, 1.0)


def _without(state: State, utterances: Ints) -> State:
    """With Gaussians that have all but forgotten some utterances, which are then as new to them."""
    model = state.acoustic
    mixtures, smoothing = model.mixtures, state.estimation.smoothing(model)

    def statistics(scorer: Scorer, shard: OpenShard) -> Statistics:
        frames, posteriors = shard.frames, shard.aligned.posteriors
        is_kept = ~np.isin(np.arange(len(frames)), shard.local(utterances)).repeat(frames.lengths)
        return accumulate(scorer, frames.values, posteriors.where(is_kept[posteriors.rows]))

    for _ in range(_PASSES_TO_FORGET):
        sums = state.data.total(partial(statistics, mixtures.scorer))
        mixtures = reestimate(mixtures, sums, smoothing)
    return state.with_mixtures(mixtures)


def _lattices(
    state: State, competitors: LatticeGenerator, utterances: Ints, boost: float
) -> _Lattices:
    folder = scratch_folder()
    stored = state.data.map(
        lambda shard: Stored(competitors.of(shard, shard.local(utterances), boost), folder)
    )
    return {
        shard.utterances: batches.owned()
        for shard, batches in zip(state.data.shards, stored, strict=True)
    }


def _outcomes(
    shard: OpenShard, lattices: Sequence[_Lattices], scorer: Scorer, scale: float, boost: float
) -> list[MmiStatistics]:
    batches, values = (
        [x for by_shard in lattices for x in by_shard[shard.utterances].get()],
        shard.frames.values,
    )
    return [
        *map_shards(lambda batch: batch.outcome(scorer, values, scale, boost, _LEAST_GAP), batches)
    ]


def _errors(state: State, lattices: _Lattices) -> float:
    """The expected number of frames with the wrong phone, with scores weighed as in decoding."""
    weighing = state.acoustic.mixtures.scorer, 1 / _lm_weight(state), 0.0
    return state.data.total(
        lambda shard: sum(x.errors for x in _outcomes(shard, [lattices], *weighing))
    )


def _joined(parts: Sequence[Posteriors], senone_count: int) -> Posteriors:
    entries = [(part.rows, part.senones, part.weights) for part in parts]
    nothing = np.zeros((3, 0), np.int64)
    rows, senones, weights = map(np.concatenate, zip(nothing, *entries, strict=True))
    return Posteriors.of(rows, senones, senone_count, weights)
