"""What one stage of training hands to the next, and the passes that all stages are made of."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from senone.acoustic import AcousticModel, Mixtures, Statistics, accumulate
from senone.acoustic.estimation import estimate_transitions
from senone.alignment.boundary_model import BoundaryModel
from senone.corpus import Corpus
from senone.features import Frames, FrontEnd
from senone.features.source import Step
from senone.lexicon import Lexicon
from senone.lm import NgramModel
from senone.model import Model
from senone.runtime.arrays import Bools, Floats, Ints, Seconds
from senone.runtime.errors import Problem
from senone.runtime.progress import log
from senone.scorers import ScorerModel
from senone.search.forward_backward import all_paths
from senone.search.lattice import Calibration
from senone.search.viterbi import best_paths
from senone.search.weights import Weights
from senone.search.word_table import Pauses
from senone.training.alignment import SoftAlignment, ViterbiAlignment
from senone.training.data import TrainingData
from senone.training.default_lm import DefaultLm
from senone.training.estimation import Estimation
from senone.training.estimator import Estimator
from senone.training.shards import OpenShard
from senone.training.two_versions import accumulate_other, speaker_transforms


class Options(NamedTuple):
    """What the caller of `train` gave beside the corpus, the lexicon and the recipe."""

    seed: int = 0
    dev: Corpus | None = None
    lm: NgramModel | None = None


class Record(NamedTuple):
    """What has happened so far, for the model's history."""

    stage: str = ""
    likelihoods: tuple[tuple[str, float], ...] = ()
    """The stage and the log likelihood a frame of each pass."""
    left_out: tuple[Problem, ...] = ()
    cpu_time: Seconds = 0.0


class Accumulated(NamedTuple):
    """The sums of an E step: the Gaussians' statistics, and the `ViterbiAlignment.score_terms`."""

    statistics: Statistics
    offset: float
    frames: int

    def plus(self, other: "Accumulated") -> "Accumulated":
        return Accumulated(*map(operator.add, self, other))

    def per_frame(self, log_likelihood: float) -> float:
        return (log_likelihood + self.offset) / self.frames


@dataclass(frozen=True, eq=False)
class State:
    """The data and the model so far. Passes return changed copies."""

    data: TrainingData
    # The parts of the model.
    acoustic: AcousticModel
    lexicon: Lexicon
    pauses: Pauses = field(default_factory=Pauses)
    weights: Weights = field(default_factory=Weights)
    default_lm: DefaultLm = field(default_factory=DefaultLm)
    boundaries: BoundaryModel | None = None
    calibration: Calibration | None = None
    scorer_model: ScorerModel | None = None
    # How it is being trained.
    options: Options = field(default_factory=Options)
    unknown_share: float = 0.0
    """Of the words of new sentences, to the model's own LM; 0 unless the vocabulary is open."""
    estimation: Estimation = field(default_factory=Estimation)
    estimator: Estimator = field(default_factory=Estimator)
    record: Record = field(default_factory=Record)

    @property
    def has_open_vocabulary(self) -> bool:
        """Whether the model makes its own LM, and new sentences will hold many words new to it."""
        return self.unknown_share > 0

    def using(self, estimation: Estimation) -> Self:
        """With the settings that passes follow from here on."""
        return replace(self, estimation=estimation, estimator=estimation.estimator())

    def growing(self, gaussians: int, passes: int, start: int = 0) -> Self:
        """With `estimator.growth` set to reach so many Gaussians, splitting from pass `start`."""
        growth = self.estimation.growth(self.acoustic.mixtures, gaussians, passes, start)
        return replace(self, estimator=replace(self.estimator, growth=tuple(growth)))

    def with_mixtures(self, mixtures: Mixtures, likelihood: float | None = None) -> Self:
        """With other Gaussians, and the `likelihood` a frame of their pass on record."""
        record = self.record
        if likelihood is not None:
            record = record._replace(likelihoods=(*record.likelihoods, (record.stage, likelihood)))
        return replace(self, acoustic=self.acoustic.with_mixtures(mixtures), record=record)

    def realigned(self, utterances: Ints | None = None, beam: float = 100.0) -> Self:
        """After a Viterbi or forward-backward pass over `utterances`, by default the last ones."""
        chosen = self.data.aligned_utterances if utterances is None else utterances
        model = self.acoustic.with_mixtures(self.estimator.for_e_step(self.acoustic.mixtures))
        is_viterbi = self.estimation.method == "viterbi"

        def align(shard: OpenShard) -> ViterbiAlignment:
            graph, local = shard.graph, shard.local(chosen)
            if is_viterbi:
                paths = best_paths(graph, model, shard.bfloat16, local, beam)
                return ViterbiAlignment(paths, model)
            paths, occupancies = all_paths(graph, model, shard.bfloat16, local, beam)
            senones = shard.state_senones(model)
            return SoftAlignment(paths, model, occupancies=occupancies, senones=senones)

        return self._with_transitions(*self.data.with_alignments(align), self.acoustic)

    def realigned_on(self, utterances: Ints) -> Self:
        """Like `realigned`; in speaker-adaptive training, new speech also adapts its speakers."""
        is_new = ~np.isin(utterances, self.data.aligned_utterances)
        state = self.realigned(utterances)
        return state.adapted() if self.data.is_adapted and is_new.any() else state

    def relabelled(self, model: AcousticModel, *, keep_transitions: bool = False) -> Self:
        """With a model of another tree, and the same alignment converted to its senones."""
        data, counts = self.data.with_alignments(
            lambda shard: shard.aligned.relabelled(model, shard.state_senones(model))
        )
        if keep_transitions:
            return replace(self, data=data, acoustic=model)
        return self._with_transitions(data, counts, model)

    def _with_transitions(self, data: TrainingData, counts: Floats, model: AcousticModel) -> Self:
        transitions = estimate_transitions(counts, self.estimation.transition_floor)
        return replace(self, data=data, acoustic=replace(model, transitions=transitions))

    def adapted(self) -> Self:
        """With each speaker's fMLLR transform estimated anew on the alignment."""
        steps, before = self.data.front_end.steps, self.data.speaker_transforms
        estimate = partial(speaker_transforms, self.acoustic, steps, before)
        matrices = np.concatenate([*self.data.map(estimate)])
        return replace(self, data=self.data.with_transforms(matrices))

    def accumulate(self, mixtures: Mixtures, senones: Bools | None = None) -> Accumulated:
        """The E step on the alignment, for all senones or the marked ones."""

        def of_shard(shard: OpenShard) -> Accumulated:
            aligned, values = shard.aligned, shard.bfloat16.values
            posteriors = aligned.posteriors
            posteriors = posteriors if senones is None else posteriors.of_senones(senones)
            statistics = accumulate(mixtures.scorer, values, posteriors)
            return Accumulated(statistics, *aligned.score_terms(mixtures.scorer, values))

        return self.data.total(of_shard, Accumulated.plus)

    def reestimated(self, gaussians: int = 0) -> Self:
        """After an EM pass on the alignment, and splitting towards a total of `gaussians`."""
        scored = self.estimator.for_e_step(self.acoustic.mixtures)
        sums = self.accumulate(scored)
        estimator, mixtures, objective = self.estimator.m_step(
            self.acoustic.mixtures,
            sums.statistics,
            self.estimation.smoothing(self.acoustic),
            lambda *trial: self.accumulate(*trial).statistics,
        )
        likelihood = sums.per_frame(objective)
        log.info(
            f"{self.record.stage}: {len(scored.sizes):,} senones, {len(scored.weights):,} "
            f"Gaussians, {estimator.objective} {likelihood:.3f} a frame"
        )
        if gaussians > len(mixtures.weights):
            random = np.random.default_rng([self.options.seed, len(self.record.likelihoods)])
            occupancies = np.rint(scored.total_by_senone(sums.statistics.counts))
            mixtures = self.estimation.grown(mixtures, occupancies, gaussians, random)
        return replace(self.with_mixtures(mixtures, likelihood), estimator=estimator)

    def mixtures_for(self, frames: Frames, steps: Sequence[Step] = ()) -> Mixtures:
        """Single-pass retraining: the Gaussians moved to other features of the same frames.

        Those are what `steps` make of `frames`.
        """
        scored = self.estimator.for_e_step(self.acoustic.mixtures)
        data = replace(self.data, analysed=frames)
        statistics = data.total(partial(accumulate_other, scored, steps))
        smoothing = self.estimation.smoothing(self.acoustic)
        return self.estimator.retrained(scored, statistics, smoothing)

    def with_front_end(self, front_end: FrontEnd) -> Self:
        """With other features, and Gaussians for them."""
        data = self.data.with_front_end(front_end)
        mixtures = self.mixtures_for(data.analysed, front_end.steps)
        return replace(self.with_mixtures(mixtures), data=data)

    @cached_property
    def unadapted(self) -> Mixtures | None:
        """In speaker-adaptive training: the Gaussians for frames that have had no fMLLR."""
        if not (data := self.data).is_adapted:
            return None
        return self.mixtures_for(data.analysed, data.front_end.steps).compact()

    def model(self, lm: NgramModel) -> Model:
        """The model as it stands."""
        acoustic = self.acoustic.with_mixtures(self.acoustic.mixtures.compact())
        rest = self.weights, self.pauses, self.unadapted, self.boundaries
        return Model(
            self.data.front_end,
            acoustic,
            self.lexicon,
            lm,
            *rest,
            scorer_model=self.scorer_model,
            calibration=self.calibration,
        )
