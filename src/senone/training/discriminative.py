"""The stage that trains the Gaussians to tell each transcript from its competitors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from senone.acoustic import Mixtures, Posteriors, accumulate
from senone.acoustic.discriminative import extended_baum_welch
from senone.acoustic.estimation import reestimate
from senone.runtime.arrays import Floats, Ints, Seconds
from senone.runtime.parallel import map_shards, split_evenly
from senone.runtime.progress import log
from senone.runtime.settings import check_range
from senone.search.lattice.competition import Competition, Outcome
from senone.training.competitors import Competitors
from senone.training.schedule import HOUR, check_schedule
from senone.training.state import State
from senone.training.tuning import some_speakers

_HELD_OUT: Seconds = 1800.0  # at most
_SHARD_FRAMES = 20_000
_PASSES_TO_FORGET = 2  # of EM without the held-out speakers
_LEAST_GAP = 2e-3  # a cell's occupancy
_LEAST_GAIN = 0.002, 1.0  # of a pass that helps: a share of the held-out errors, and frames
_PATIENCE = 2  # passes


@dataclass(frozen=True)
class Mmi:
    """Boosted maximum mutual information on lattices (Povey et al., 2008).

    A trial without some speakers finds the number of passes that helps them most. The model then
    gets so many, on all speakers.
    """

    boost: float = 0.35
    """Added to a competitor's log score for each frame of a wrong phone. With 0, plain MMI."""
    scale: float = 0.55
    """Of acoustic scores against the language model's, as a share of the scale in decoding."""
    passes: int = 12
    """At most."""
    inertia: float = 2.0
    """E of extended Baum-Welch: the more, the smaller the steps."""
    prior_frames: float = 30.0
    """τ of I-smoothing: each Gaussian of the pass before counts as so many frames."""
    variances: bool = False
    """Move the variances as well as the means."""
    hours: float | None = None

    def __post_init__(self) -> None:
        check_schedule(self.passes, None, self.hours)
        check_range("boost", self.boost, 0, 10)
        check_range("scale", self.scale, 0.05, 10)
        check_range("inertia", self.inertia, 0, 1e3)
        check_range("prior_frames", self.prior_frames, 0, 1e6)

    def run(self, state: State) -> State:
        aligned = state.realigned_on(state.usable)
        frames, chosen = aligned.frames, state.subset(self.hours and self.hours * HOUR)
        chosen = np.intersect1d(chosen, aligned.aligned.paths.utterances)
        most = _HELD_OUT / state.front_end.hop
        held = chosen[
            some_speakers(frames.speakers[chosen], frames.lengths[chosen], most, state.seed)
        ]
        if not len(held):
            log.warning(
                f"{state.stage}: too few utterances to hold any out; the model stays as it is"
            )
            return state

        trial = _without(aligned, held)
        competitors = Competitors(trial, self._scale(state), self.boost)
        held_out, rest = (
            list(map_shards(competitors.of, _shards(state, each)))
            for each in (held, np.setdiff1d(chosen, held))
        )
        if not (passes := self._best_passes(trial, rest, held_out)):
            log.info(f"{state.stage}: no pass helps the held-out speech; the model stays as it is")
            return state
        for mixtures, objective in islice(self._improved(aligned, rest + held_out), passes):
            log.info(
                f"{state.stage}: objective {objective / frames.lengths[chosen].sum():.5f} a frame"
            )
            acoustic = aligned.acoustic.with_mixtures(mixtures)
        return replace(aligned, acoustic=acoustic)

    def _scale(self, state: State) -> float:
        return self.scale / max(state.weights.lm, 1.0)

    def _improved(
        self, state: State, lattices: Sequence[Competition]
    ) -> Iterator[tuple[Mixtures, float]]:
        """The Gaussians after each pass, and the objective before it."""
        mixtures, values = state.acoustic.mixtures, state.frames.values
        # Variances that Gaussians share would part.
        variances = self.variances and state.estimation.variances == "gaussian"
        while True:
            objective, _, gaps = _outcome(
                lattices, mixtures, values, self._scale(state), self.boost
            )
            sizes = replace(gaps, weights=np.abs(gaps.weights))
            numerator, denominator = (
                accumulate(mixtures.scorer, values, sizes.where(side))
                for side in (gaps.weights > 0, gaps.weights < 0)
            )
            moved = extended_baum_welch(
                mixtures, numerator, denominator, self.inertia, self.prior_frames
            )
            mixtures = moved if variances else replace(mixtures, means=moved.means)
            yield mixtures, objective

    def _best_passes(
        self, state: State, lattices: Sequence[Competition], held_out: Sequence[Competition]
    ) -> int:
        """The number after which decoding, with no boost, expects the fewest held-out errors."""

        def errors_of(mixtures: Mixtures, done: int) -> float:
            scale = self._scale(state) / self.scale
            errors = _outcome(held_out, mixtures, state.frames.values, scale, 0.0).errors
            log.info(f"{state.stage}: trial pass {done}, {errors:,.0f} held-out frames wrong")
            return errors

        best, fewest, (share, frames) = 0, errors_of(state.acoustic.mixtures, 0), _LEAST_GAIN
        for done, (mixtures, _) in enumerate(
            islice(self._improved(state, lattices), self.passes), 1
        ):
            if (errors := errors_of(mixtures, done)) < (1 - share) * fewest - frames:
                best, fewest = done, errors
            elif done - best >= _PATIENCE:
                break
        return best


def _shards(state: State, utterances: Ints) -> list[Ints]:
    shards = split_evenly(state.frames.lengths[utterances], _SHARD_FRAMES)
    return [utterances[shard.start : shard.stop] for shard in shards]


def _without(state: State, utterances: Ints) -> State:
    """With Gaussians that have all but forgotten some utterances, which are then as new to them."""
    frames, model, posteriors = state.frames, state.acoustic, state.aligned.posteriors
    is_kept = ~np.isin(np.arange(len(frames)), utterances)
    posteriors = posteriors.where(is_kept.repeat(frames.lengths)[posteriors.rows])
    mixtures, smoothing = model.mixtures, state.estimation.smoothing(model)
    for _ in range(_PASSES_TO_FORGET):
        mixtures = reestimate(
            mixtures, accumulate(mixtures.scorer, frames.values, posteriors), smoothing
        )
    return replace(state, acoustic=model.with_mixtures(mixtures))


def _outcome(
    lattices: Sequence[Competition], mixtures: Mixtures, frames: Floats, scale: float, boost: float
) -> Outcome:
    scorer = mixtures.scorer
    outcomes = map_shards(
        lambda each: each.outcome(scorer, frames, scale, boost, _LEAST_GAP), lattices
    )
    objectives, errors, gaps = zip(*outcomes, strict=True)
    entries = ((each.rows, each.senones, each.weights) for each in gaps)
    rows, senones, weights = map(np.concatenate, zip(*entries, strict=True))
    return Outcome(
        sum(objectives), sum(errors), Posteriors.of(rows, senones, len(scorer.sizes), weights)
    )
