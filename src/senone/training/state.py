"""What one stage of training hands to the next, and the passes that all stages are made of."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from senone.acoustic import AcousticModel, Mixtures, Posteriors, Statistics, accumulate
from senone.acoustic.estimation import Smoothing, reestimate
from senone.acoustic.pruning import pruned
from senone.acoustic.variational import Beliefs, Prior
from senone.corpus import Corpus, Utterance
from senone.features import Frames, FrontEnd
from senone.lexicon import Lexicon
from senone.lm import NgramModel
from senone.model.boundary_model import BoundaryModel
from senone.model.parts import Parts
from senone.runtime.arrays import Floats, Ints, Seconds
from senone.runtime.errors import Problem
from senone.runtime.packing import derived
from senone.runtime.progress import log
from senone.search.forward_backward import all_paths
from senone.search.graph import Graph
from senone.search.transcripts import Transcripts
from senone.search.viterbi import best_paths
from senone.search.weights import Weights
from senone.search.word_table import Pauses
from senone.training.aligned import Aligned, SoftlyAligned
from senone.training.own_lm import OwnLm
from senone.training.schedule import PASSES_TO_PART, Estimation
from senone.transforms import adapt_speakers, apply_speaker_transforms

_SPEAKER_FRAMES = 15_000  # enough for one speaker's transform


class _Learnt(NamedTuple):
    """By variational Bayes."""

    beliefs: Beliefs
    passes: int


@dataclass(frozen=True, eq=False)
class State:
    """The data and the model so far. Passes return changed copies."""

    analysed: Frames
    """Before the front end's steps."""
    front_end: FrontEnd
    unadapted: Frames
    """After them."""
    frames: Frames
    """What the Gaussians model: `unadapted`, or each speaker's transform of it."""
    lexicon: Lexicon
    transcripts: Transcripts
    graph: Graph
    acoustic: AcousticModel
    aligned: Aligned
    utterances: tuple[Utterance, ...]
    held_out: Ints = field(default_factory=lambda: np.zeros(0, int))
    """The utterances that no pass may use until weights have been tuned on them."""
    dev: Corpus | None = None
    lm: NgramModel | None = None
    """The user's, if they gave one."""
    own_lm: OwnLm = field(default_factory=OwnLm)
    seed: int = 0
    speaker_transforms: Floats | None = None
    pauses: Pauses = field(default_factory=Pauses)
    weights: Weights = field(default_factory=Weights)
    boundaries: BoundaryModel | None = None
    estimation: Estimation = field(default_factory=Estimation)
    learnt: _Learnt | None = None
    stage: str = ""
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

    @property
    def speech(self) -> Posteriors:
        """The aligned frames of phones."""
        return self.aligned.speech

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
        utterances = self.aligned.paths.utterances if utterances is None else utterances
        graph, floor = self.graph, self.estimation.transition_floor
        task = graph, self.acoustic.with_mixtures(self._scored), self.frames, utterances, beam
        if self.estimation.method == "viterbi":
            aligned = Aligned(best_paths(*task), self.acoustic, floor)
        else:
            paths, occupancies = all_paths(*task)
            senones = self.acoustic.tree.senones(graph.contexts)[graph.state_contexts]
            aligned = SoftlyAligned(
                paths, self.acoustic, floor, occupancies=occupancies, senones=senones
            )
        acoustic = replace(self.acoustic, transitions=aligned.transitions)
        return replace(self, aligned=aligned, acoustic=acoustic)

    def realigned_on(self, utterances: Ints) -> Self:
        """Like `realigned`; in speaker-adaptive training, new speech also adapts its speakers."""
        is_new = ~np.isin(utterances, self.aligned.paths.utterances)
        if self.speaker_transforms is None or not is_new.any():
            return self.realigned(utterances)
        return self.realigned(utterances).adapted()

    def adapted(self) -> Self:
        """With each speaker's fMLLR transform estimated anew on the alignment."""
        speech, frames = self.acoustic.for_adaptation(self.aligned.posteriors), self.unadapted
        speakers = frames.speakers.repeat(frames.lengths)[speech.rows]
        strides = -(-np.bincount(speakers) // _SPEAKER_FRAMES)
        sample = speech.where(speech.rows % strides[speakers] == 0)
        matrices = adapt_speakers(
            self.acoustic.mixtures,
            frames,
            sample,
            adapted=self.frames,
            start=self.speaker_transforms,
        )
        frames = derived(apply_speaker_transforms, frames, matrices)
        return replace(self, frames=frames, speaker_transforms=matrices)

    def reestimated(self, gaussians: int = 0) -> Self:
        """After an EM pass on the alignment, and splitting towards a total of `gaussians`."""
        old, values = self._scored, self.frames.values
        statistics = accumulate(old.scorer, values, self.aligned.posteriors)
        smoothing, learnt = self.estimation.smoothing(self.acoustic), None
        if self.estimation.variational:
            learnt = self._learnt(statistics, smoothing)
            mixtures, total = learnt.beliefs.predictive, learnt.beliefs.bound
        else:
            mixtures, total = reestimate(old, statistics, smoothing), statistics.log_likelihood
        likelihood = self.aligned.frame_score(total, old.scorer, values)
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
            beliefs = pruned(beliefs, self.frames.values, self.aligned.posteriors)
        return _Learnt(beliefs, passes + 1)

    def acoustic_for(self, frames: Frames) -> AcousticModel:
        """The model moved to other features of the same frames, in a single pass."""
        old, smoothing = self._scored, self.estimation.smoothing(self.acoustic)
        statistics = accumulate(
            old.scorer, self.frames.values, self.aligned.posteriors, frames.values
        )
        if not self.estimation.variational:
            return self.acoustic.with_mixtures(reestimate(old, statistics, smoothing))
        prior = Prior.of(old, statistics, smoothing)
        beliefs = Beliefs(prior, old.senones, statistics.moments, np.zeros(len(old.sizes)))
        return self.acoustic.with_mixtures(beliefs.predictive)

    def parts(self, lm: NgramModel) -> Parts:
        """The model as it stands."""
        is_adapted = self.speaker_transforms is not None
        unadapted = self.acoustic_for(self.unadapted).mixtures.compact() if is_adapted else None
        acoustic = self.acoustic.with_mixtures(self.acoustic.mixtures.compact())
        rest = self.weights, self.pauses, unadapted, self.boundaries
        return Parts(self.front_end, acoustic, self.lexicon, lm, *rest)
