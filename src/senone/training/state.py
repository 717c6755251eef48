"""What one stage of training hands to the next, and the passes that all stages are made of."""

import operator
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from senone.acoustic import AcousticModel, Mixtures, Statistics, accumulate
from senone.acoustic.estimation import Smoothing, estimate_transitions, reestimate
from senone.acoustic.pruning import pruned
from senone.acoustic.variational import Beliefs, Prior
from senone.corpus import Corpus, Utterance
from senone.features import Frames, FrontEnd
from senone.lexicon import Lexicon
from senone.lm import NgramModel
from senone.model.boundary_model import BoundaryModel
from senone.model.hybrid_model import HybridModel
from senone.model.parts import Parts
from senone.model.voices import evenly_sampled
from senone.runtime.arrays import Bools, Floats, Ints, Seconds
from senone.runtime.errors import Problem
from senone.runtime.progress import log
from senone.search.forward_backward import all_paths
from senone.search.viterbi import best_paths
from senone.search.weights import Weights
from senone.search.word_table import Pauses
from senone.training.aligned import Aligned, SoftlyAligned
from senone.training.own_lm import OwnLm
from senone.training.schedule import PASSES_TO_PART, Estimation
from senone.training.sharded import Speech
from senone.training.shards import OpenShard
from senone.transforms import adapt_speakers


class _Learnt(NamedTuple):
    """By variational Bayes."""

    beliefs: Beliefs
    passes: int


class _Sums(NamedTuple):
    """Of an E step. The rest are the terms of `Aligned.score_terms`."""

    statistics: Statistics
    offset: float
    frames: int

    def plus(self, other: "_Sums") -> "_Sums":
        return _Sums(*map(operator.add, self, other))

    def a_frame(self, log_likelihood: float) -> float:
        return (log_likelihood + self.offset) / self.frames


@dataclass(frozen=True, eq=False)
class State(Speech):
    """The data and the model so far. Passes return changed copies."""

    lexicon: Lexicon
    acoustic: AcousticModel
    utterances: tuple[Utterance, ...]
    held_out: Ints = field(default_factory=lambda: np.zeros(0, int))
    """The utterances that no pass may use until weights have been tuned on them."""
    dev: Corpus | None = None
    lm: NgramModel | None = None
    """The user's, if they gave one."""
    own_lm: OwnLm = field(default_factory=OwnLm)
    seed: int = 0
    speaker_transforms: Floats | None = None
    """Those of each shard's speakers, one shard after another."""
    pauses: Pauses = field(default_factory=Pauses)
    weights: Weights = field(default_factory=Weights)
    boundaries: BoundaryModel | None = None
    hybrid: HybridModel | None = None
    estimation: Estimation = field(default_factory=Estimation)
    learnt: _Learnt | None = None
    stage: str = ""
    growth: tuple[int, ...] = ()
    """The total of Gaussians to split towards after each pass of the stage."""
    likelihoods: tuple[tuple[str, float], ...] = ()
    """The stage and the log likelihood a frame of each pass."""
    left_out: tuple[Problem, ...] = ()

    @property
    def sentences(self) -> list[list[str]]:
        """The words of each transcript."""
        return [self.transcripts.labels(n) for n in range(len(self.frames))]

    @property
    def usable(self) -> Ints:
        """The utterances that are not held out."""
        return np.setdiff1d(np.arange(len(self.frames)), self.held_out)

    def using(self, estimation: Estimation) -> Self:
        """With the settings that passes follow from here on."""
        return replace(self, estimation=estimation, learnt=None)

    def subset(self, seconds: Seconds | None) -> Ints:
        """Usable utterances that last about so long: speakers in turn, the shortest first."""
        usable = self.usable
        if seconds is None:
            return usable
        lengths, speakers = self.frames.lengths, self.frames.speakers
        usable = usable[np.lexsort((lengths[usable], speakers[usable]))]
        turns = np.arange(len(usable)) - np.searchsorted(speakers[usable], speakers[usable])
        usable = usable[np.argsort(turns, kind="stable")]
        count = np.searchsorted(np.cumsum(lengths[usable]), seconds / self.front_end.hop) + 1
        return np.sort(usable[:count])

    def realigned(self, utterances: Ints | None = None, beam: float = 100.0) -> Self:
        """After a Viterbi or forward-backward pass over `utterances`, by default the last ones."""
        chosen = self.aligned_utterances if utterances is None else utterances
        model, is_hard = (
            self.acoustic.with_mixtures(self._scored),
            self.estimation.method == "viterbi",
        )

        def align(shard: OpenShard) -> Aligned:
            task = shard.graph, model, shard.frames, shard.own(chosen), beam
            if is_hard:
                return Aligned(best_paths(*task), model)
            paths, occupancies = all_paths(*task)
            senones = model.tree.senones(shard.graph.contexts)[shard.graph.state_contexts]
            return SoftlyAligned(paths, model, occupancies=occupancies, senones=senones)

        return self._timed(*self.with_alignments(align), self.acoustic)

    def under(self, model: AcousticModel, *, keep_transitions: bool = False) -> Self:
        """With a model of another tree, and the same alignment under its senones."""

        def relabel(shard: OpenShard) -> Aligned:
            senones = model.tree.senones(shard.graph.contexts)[shard.graph.state_contexts]
            return shard.aligned.under(model, senones)

        state, counts = self.with_alignments(relabel)
        return (
            replace(state, acoustic=model)
            if keep_transitions
            else self._timed(state, counts, model)
        )

    def _timed(self, state: Self, counts: Floats, model: AcousticModel) -> Self:
        transitions = estimate_transitions(counts, self.estimation.transition_floor)
        return replace(state, acoustic=replace(model, transitions=transitions))

    def realigned_on(self, utterances: Ints) -> Self:
        """Like `realigned`; in speaker-adaptive training, new speech also adapts its speakers."""
        is_new = ~np.isin(utterances, self.aligned_utterances)
        if self.speaker_transforms is None or not is_new.any():
            return self.realigned(utterances)
        return self.realigned(utterances).adapted()

    def adapted(self) -> Self:
        """With each speaker's fMLLR transform estimated anew on the alignment."""
        model, start = self.acoustic, self.speaker_transforms

        def estimate(shard: OpenShard) -> Floats:
            speech, frames = model.for_adaptation(shard.aligned.posteriors), shard.unadapted
            sample = evenly_sampled(speech, frames)
            own = None if start is None else start[shard.transforms]
            return adapt_speakers(model.mixtures, frames, sample, adapted=shard.frames, start=own)

        matrices = np.concatenate([*self.map(estimate)])
        return replace(self.with_transforms(matrices), speaker_transforms=matrices)

    def statistics(
        self, mixtures: Mixtures, senones: Bools | None = None, summed: Frames | None = None
    ) -> _Sums:
        """The E step on the alignment, for all senones or the marked ones.

        With `summed`, other features of the same frames, the moments are theirs.
        """

        is_moved = summed is not None

        def sums(shard: OpenShard) -> _Sums:
            aligned, values = shard.aligned, shard.frames.values
            own = aligned.posteriors if senones is None else aligned.posteriors.of_senones(senones)
            statistics = accumulate(
                mixtures.scorer, values, own, shard.unadapted.values if is_moved else None
            )
            return _Sums(statistics, *aligned.score_terms(mixtures.scorer, values))

        return self.with_frames(self.frames, unadapted=summed or self.frames).total(
            sums, _Sums.plus
        )

    def reestimated(self, gaussians: int = 0) -> Self:
        """After an EM pass on the alignment, and splitting towards a total of `gaussians`."""
        old = self._scored
        statistics = (sums := self.statistics(old)).statistics
        smoothing, learnt = self.estimation.smoothing(self.acoustic), None
        if self.estimation.variational:
            learnt = self._learnt(statistics, smoothing)
            mixtures, total = learnt.beliefs.predictive, learnt.beliefs.bound
        else:
            mixtures, total = reestimate(old, statistics, smoothing), statistics.log_likelihood
        likelihood = sums.a_frame(total)
        log.info(
            f"{self.stage}: {len(old.sizes):,} senones, {len(old.weights):,} Gaussians, "
            f"{'bound' if learnt else 'log likelihood'} {likelihood:.3f} a frame"
        )
        if gaussians > len(mixtures.weights):
            random = np.random.default_rng([self.seed, len(self.likelihoods)])
            occupancies = np.rint(old.total_by_senone(statistics.counts))
            mixtures = self.estimation.grown(mixtures, occupancies, gaussians, random)
        acoustic = self.acoustic.with_mixtures(mixtures)
        likelihoods = (*self.likelihoods, (self.stage, likelihood))
        return replace(self, acoustic=acoustic, learnt=learnt, likelihoods=likelihoods)

    @property
    def _believed(self) -> _Learnt | None:
        """What variational Bayes has learnt, unless the Gaussians have changed since."""
        learnt = self.learnt
        return learnt if learnt and learnt.beliefs.predictive is self.acoustic.mixtures else None

    @property
    def _scored(self) -> Mixtures:
        """The Gaussians of the E step."""
        return self._believed.beliefs.expected if self._believed else self.acoustic.mixtures

    def _learnt(self, statistics: Statistics, smoothing: Smoothing) -> _Learnt:
        """The M step of variational Bayes. Its prior lasts while nothing else changes the model."""
        old, before = self._scored, self._believed
        prior = before.beliefs.prior if before else Prior.of(old, statistics, smoothing)
        beliefs, passes = Beliefs.of(prior, old, statistics), before.passes if before else 0
        if passes >= PASSES_TO_PART:
            beliefs = pruned(beliefs, lambda *tried: self.statistics(*tried).statistics)
        return _Learnt(beliefs, passes + 1)

    def acoustic_for(self, frames: Frames) -> AcousticModel:
        """The model moved to other features of the same frames, in a single pass."""
        old, smoothing = self._scored, self.estimation.smoothing(self.acoustic)
        statistics = self.statistics(old, summed=frames).statistics
        if not self.estimation.variational:
            return self.acoustic.with_mixtures(reestimate(old, statistics, smoothing))
        prior = Prior.of(old, statistics, smoothing)
        beliefs = Beliefs(prior, old.senones, statistics.moments, np.zeros(len(old.sizes)))
        return self.acoustic.with_mixtures(beliefs.predictive)

    def moved_to(self, front_end: FrontEnd) -> Self:
        """With other features, and Gaussians for them."""
        state = self.with_front_end(front_end)
        return replace(state, acoustic=self.acoustic_for(state.frames))

    def parts(self, lm: NgramModel) -> Parts:
        """The model as it stands."""
        is_adapted = self.speaker_transforms is not None
        unadapted = self.acoustic_for(self.unadapted).mixtures.compact() if is_adapted else None
        acoustic = self.acoustic.with_mixtures(self.acoustic.mixtures.compact())
        rest = self.weights, self.pauses, unadapted, self.boundaries
        return Parts(self.front_end, acoustic, self.lexicon, lm, *rest, hybrid=self.hybrid)
