"""What one stage of training hands to the next, and the passes that all stages are made of."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from senone.acoustic import AcousticModel, Posteriors, accumulate
from senone.acoustic.estimation import estimate_transitions, reestimate
from senone.acoustic.mixtures import share_gaussians
from senone.corpus import Corpus, Utterance
from senone.features import Frames, FrontEnd
from senone.lexicon import Lexicon
from senone.lm import NgramModel
from senone.model.boundary_model import BoundaryModel
from senone.model.parts import Parts
from senone.runtime.arrays import Floats, Ints, Seconds
from senone.runtime.progress import log
from senone.search.graph import Graph
from senone.search.transcripts import Transcripts
from senone.search.viterbi import STEP, Paths, best_paths
from senone.search.weights import Weights
from senone.search.word_table import Pauses
from senone.training.schedule import Estimation
from senone.transforms import adapt_speakers, apply_speaker_transforms

_GARBAGE_STRIDE = 37  # the garbage model also learns from one in so many frames of speech
_SPEAKER_FRAMES = 15_000  # enough for one speaker's transform


@dataclass(frozen=True, eq=False)
class Aligned:
    """Paths through the graph, as the senones of one tree."""

    paths: Paths
    model: AcousticModel

    @classmethod
    def nothing(cls, model: AcousticModel) -> Self:
        """Before the first alignment."""
        none = np.zeros(0, int)
        return cls(Paths(none, np.zeros(1, int), none, np.zeros(0, STEP), np.zeros(0)), model)

    def by_class(self, classes: Ints, count: int) -> Posteriors:
        """The frames of each of `count` classes, given the class of each state of the graph."""
        return Posteriors.of(self.paths.rows, classes[self.paths.steps["state"]], count)

    def under(self, model: AcousticModel, senones: Ints) -> Self:
        """The same alignment for another tree, given its senone for each state of the graph."""
        steps = self.paths.steps.copy()
        steps["senone"] = senones[steps["state"]]
        return replace(self, paths=replace(self.paths, steps=steps), model=model)

    @cached_property
    def posteriors(self) -> Posteriors:
        """Of all frames. A sample of the speech also counts as garbage."""
        rows, senones = self.paths.rows, self.paths.steps["senone"]
        sample = rows[::_GARBAGE_STRIDE][self.model.speech_senones[senones[::_GARBAGE_STRIDE]]]
        senones = np.concatenate(
            [senones, np.full(len(sample), self.model.garbage_senone, np.int32)]
        )
        return Posteriors.of(np.concatenate([rows, sample]), senones, len(self.model.transitions))

    @cached_property
    def speech(self) -> Posteriors:
        """Of the frames of phones."""
        everything = self.posteriors
        return everything.where(self.model.speech_senones.repeat(np.diff(everything.offsets)))

    @cached_property
    def transitions(self) -> Floats:
        """Their log probabilities, by how often the paths take them."""
        steps, shape = self.paths.steps, self.model.transitions.shape
        counts = np.bincount(steps["senone"] * shape[1] + steps["choice"], minlength=np.prod(shape))
        return estimate_transitions(counts.reshape(shape))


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
    seed: int = 0
    speaker_transforms: Floats | None = None
    pauses: Pauses = field(default_factory=Pauses)
    weights: Weights = field(default_factory=Weights)
    boundaries: BoundaryModel | None = None
    estimation: Estimation = field(default_factory=Estimation)
    stage: str = ""
    likelihoods: tuple[tuple[str, float], ...] = ()
    """The stage and the log likelihood a frame of each pass."""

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
        return replace(self, estimation=estimation)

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
        """After a Viterbi pass over `utterances`, by default the same as last time."""
        utterances = self.aligned.paths.utterances if utterances is None else utterances
        paths = best_paths(self.graph, self.acoustic, self.frames, utterances, beam)
        aligned = Aligned(paths, self.acoustic)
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
        frames = apply_speaker_transforms(frames, matrices)
        return replace(self, frames=frames, speaker_transforms=matrices)

    def reestimated(self, gaussians: int = 0) -> Self:
        """After an EM pass on the alignment, and splitting towards a total of `gaussians`."""
        mixtures, posteriors = self.acoustic.mixtures, self.aligned.posteriors
        statistics = accumulate(mixtures.scorer, self.frames.values, posteriors)
        likelihood = statistics.log_likelihood / len(posteriors)
        log.info(
            f"{self.stage}: {len(mixtures.sizes):,} senones, {len(mixtures.weights):,} Gaussians, "
            f"log likelihood {likelihood:.3f} a frame"
        )
        mixtures = reestimate(mixtures, statistics)
        if gaussians > len(mixtures.weights):
            random = np.random.default_rng([self.seed, len(self.likelihoods)])
            mixtures = mixtures.split(
                share_gaussians(np.diff(posteriors.offsets), gaussians), random
            )
        likelihoods = (*self.likelihoods, (self.stage, likelihood))
        return replace(
            self, acoustic=self.acoustic.with_mixtures(mixtures), likelihoods=likelihoods
        )

    def acoustic_for(self, frames: Frames) -> AcousticModel:
        """The model moved to other features of the same frames, in a single pass."""
        mixtures = self.acoustic.mixtures
        statistics = accumulate(
            mixtures.scorer, self.frames.values, self.aligned.posteriors, frames.values
        )
        return self.acoustic.with_mixtures(reestimate(mixtures, statistics))

    def parts(self, lm: NgramModel) -> Parts:
        """The model as it stands."""
        is_adapted = self.speaker_transforms is not None
        unadapted = self.acoustic_for(self.unadapted).mixtures.compact() if is_adapted else None
        acoustic = self.acoustic.with_mixtures(self.acoustic.mixtures.compact())
        rest = self.weights, self.pauses, unadapted, self.boundaries
        return Parts(self.front_end, acoustic, self.lexicon, lm, *rest)
