"""TDNN stages: tandem and bottleneck features (`Mlp`), and hybrid scores (`Hybrid`)."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Annotated, Literal, NamedTuple

import numpy as np

from senone import transforms
from senone.acoustic import Posteriors, accumulate
from senone.acoustic.estimation import reestimate
from senone.features import Branches, FrontEnd, Layer, Project, Tdnn
from senone.features.network import MOST_LAYERS
from senone.features.source import Source
from senone.features.steps import MAX_DIMENSIONS, without_deltas
from senone.runtime.arrays import Floats, Ints
from senone.runtime.errors import SenoneError
from senone.runtime.settings import Between, Checked, saved_as
from senone.scorers.hybrid import HybridModel, Shares
from senone.training.estimation import TRANSFORM_SAMPLE_SIZE, Hours
from senone.training.nnet.layout import (
    Sizes,
    for_raw_inputs,
    require_torch,
    standardisation,
    untrained,
)
from senone.training.nnet.speed_perturbation import LabelledFrames, check_speeds, speed_perturbed
from senone.training.stage import Changes, Stage
from senone.training.state import State

Features = Literal["bottleneck", "posteriors"]
_Layers = Annotated[int, Between(1, MOST_LAYERS // 2 - 2)]
_Rank = Annotated[int, Between(0, 8192)]
_Epochs = Annotated[float, Between(0.001, 1000)]
_Share = Annotated[float, Between(0, 1)]

_MOST_WEIGHTS = 100_000_000  # in the inner layers
_BOTTLENECK = 96
_PCA_SAMPLE_SIZE = 20_000  # enough for their principal components
_PASSES = 3  # of EM, in the new features
_GMM_SAMPLE_SIZE = 1_000_000  # with more, an utterance serves the Gaussians at one speed only


class _Trained(NamedTuple):
    state: State
    network: Tdnn
    """Up to its bottleneck."""
    last: Layer
    """From there to the senones' logits."""
    speech: list[LabelledFrames]
    """A sample of what it learnt from."""
    priors: Floats


@dataclass(frozen=True, kw_only=True)
class _TdnnStage(Checked, Stage):
    """The shape of a time-delay neural network (TDNN), and its training schedule."""

    dimensions: Annotated[int, Between(1, MAX_DIMENSIONS)] = 40
    """The most features that it gives the Gaussians."""
    stack: Annotated[int, Between(0, 50)] = 3
    """Frames on each side that the first layer sees."""
    hidden: Annotated[int, Between(1, 8192)] = 256
    """Units in each layer."""
    layers: _Layers = 5
    """Hidden layers."""
    rank: _Rank = 0
    """Each layer but the first is factorised through so many linear units. With 0 it is not."""
    delay: Annotated[int, Between(0, 5)] = 3
    """Later layers also see the one below so many frames before and after. With 0 they do not."""
    epochs: _Epochs = 9.0
    """It sees so many times the number of frames, drawn from all speeds."""
    sequences: _Share = 0.0
    """The last share of the training, in which it learns whole sequences by LF-MMI."""
    speeds: tuple[float, ...] = (0.9, 1.0, 1.1)
    """Speed perturbation: the speech is used at each of these speeds."""
    noise: Annotated[float, Between(0, 3)] = 1.0
    """Scales how much its inputs are turned, shifted and masked, and its units dropped."""
    hours: Hours = 30.0
    """Train on at most this much speech."""

    def __post_init__(self) -> None:
        super().__post_init__()
        taps = 3 if self.delay else 1
        inner = (self.layers - 1) * self.hidden * ((taps + 1) * self.rank or taps * self.hidden)
        if inner > _MOST_WEIGHTS:
            raise SenoneError(
                f"{self.layers} layers of {self.hidden} units have {inner:,} weights, and the "
                f"limit is {_MOST_WEIGHTS:,}; lower `hidden` or `layers`"
            )
        check_speeds(self.speeds, 1)

    def check_dependencies(self) -> None:
        require_torch("mlp")

    def _trained(self, state: State, below: FrontEnd | None) -> _Trained:
        """On the features that `below` makes, or else on those that the Gaussians model."""
        from senone.training.nnet.descent import Examples, trained

        state = state.realigned_on(state.data.subset(self.hours))
        speech, seed = speed_perturbed(state, self.speeds, below), state.options.seed
        total, senones = sum(len(copy.senones) for copy in speech), len(state.acoustic.transitions)
        stride = -(-total // TRANSFORM_SAMPLE_SIZE)
        mean, deviation = standardisation(np.vstack([x.frames.values[::stride] for x in speech]))
        narrow = min(self.hidden, max(_BOTTLENECK, self.dimensions))
        sizes = Sizes(len(mean), self.hidden, self.layers, narrow, senones, rank=self.rank)
        network = untrained(sizes, self.stack, self.delay, seed)
        examples = Examples.of(speech, network.reach, mean, deviation)
        counts = np.sum([np.bincount(copy.senones, minlength=senones) for copy in speech], 0) + 1
        speech = _thinned(speech, min(len(self.speeds), -(-total // _GMM_SAMPLE_SIZE)))
        frames = self.epochs * len(examples.values) / len(self.speeds)
        network = trained(network, examples, frames, self.noise, seed, self.sequences)
        *hidden, last = for_raw_inputs(network, mean, deviation).layers
        return _Trained(state, Tdnn(tuple(hidden)), last, speech, counts / counts.sum())

    def _discriminants(
        self, state: State, network: Tdnn, speech: Sequence[LabelledFrames]
    ) -> Floats:
        """The matrix that keeps those directions of the bottleneck which tell senones apart."""
        values, senones = _outputs(network, speech, TRANSFORM_SAMPLE_SIZE)
        rows = np.flatnonzero(state.acoustic.speech_senones[senones])
        labels = Posteriors.of(rows, senones[rows], len(state.acoustic.transitions))
        return transforms.lda(values, labels, min(self.dimensions, values.shape[1])).matrix


@saved_as("mlp", Stage)
@dataclass(frozen=True, kw_only=True)
class Mlp(_TdnnStage):
    """Tandem features: a TDNN ends the front end (Hermansky, Ellis and Sharma, 2000)."""

    features: Features = "bottleneck"
    """The bottleneck after LDA, or the log posteriors after PCA."""
    joined: bool = False
    """Keep the features so far beside the new ones."""

    def declare_changes(self) -> Changes:
        return Changes.FRONT_END | Changes.GAUSSIANS

    def run(self, state: State) -> State:
        steps = state.data.front_end.steps
        below = replace(state.data.front_end, steps=without_deltas(steps) if self.stack else steps)
        state, network, last, speech, _ = self._trained(state, below)
        if self.features == "bottleneck":
            matrix = self._discriminants(state, network, speech)
        else:
            network = Tdnn((*network.layers, replace(last, function="log-softmax")))
            values, _ = _outputs(network, speech, _PCA_SAMPLE_SIZE)
            matrix = transforms.pca(values, min(self.dimensions, values.shape[1])).matrix
        new = (network, Project(matrix))
        chain = (Branches((steps[len(below.steps) :], new)),) if self.joined else new
        return state.with_front_end(replace(below, steps=(*below.steps, *chain)))


@saved_as("hybrid", Stage)
@dataclass(frozen=True, kw_only=True)
class Hybrid(_TdnnStage):
    """Train a TDNN on the fMLLR features, whose senone scores join those of the Gaussians."""

    # Its outputs are scores themselves, so it gains from training them as a search uses them.
    sequences: _Share = 0.3
    layers: _Layers = 7
    rank: _Rank = 64
    epochs: _Epochs = 6.0
    shares: Shares = field(default_factory=Shares)
    """The weights of the three scores that a senone gets."""

    def check_place(self, is_first: bool, later: Changes) -> None:
        super().check_place(is_first, later)
        if later & ~Changes.GAUSSIANS:
            raise SenoneError("`hybrid` must follow all stages that change features or senones")

    def run(self, state: State) -> State:
        state, network, last, speech, priors = self._trained(state, None)
        matrix = self._discriminants(state, network, speech).astype(np.float32)
        projection = Layer(matrix[:, None], np.zeros(len(matrix), np.float32))
        classes = replace(last, offset=last.offset - np.log(priors, dtype="f4"))
        hybrid = HybridModel(network, classes, projection, state.acoustic.mixtures, self.shares)

        tandem = Tdnn((*network.layers, projection))
        features = [tandem.after(Source.of(copy.frames)).read_all() for copy in speech]
        posteriors = [copy.posteriors(state.acoustic) for copy in speech]
        # The first pass shares the frames among the Gaussians as the old features do.
        mixtures = hybrid.mixtures
        scored: Iterable[Floats] = (copy.frames.values.astype(np.float32) for copy in speech)
        for _ in range(1 + _PASSES):
            parts = zip(scored, posteriors, features, strict=True)
            sums = reduce(operator.add, (accumulate(mixtures.scorer, *part) for part in parts))
            mixtures, scored = reestimate(mixtures, sums), features
        return replace(state, scorer_model=replace(hybrid, mixtures=mixtures.compact()))


def _thinned(speech: Sequence[LabelledFrames], stride: int) -> list[LabelledFrames]:
    """One in so many utterances, and others at each speed."""
    return [
        copy.select(np.arange(n % min(stride, len(copy.frames)), len(copy.frames), stride))
        for n, copy in enumerate(speech)
    ]


def _outputs(network: Tdnn, speech: Sequence[LabelledFrames], most: int) -> tuple[Floats, Ints]:
    """For a sample of about `most` frames; and their senones."""
    total = sum(len(copy.senones) for copy in speech)
    sample = _thinned(speech, -(-total // TRANSFORM_SAMPLE_SIZE))
    stride = -(-sum(len(copy.senones) for copy in sample) // most)
    values = [
        network.after(Source.of(copy.frames)).read_rows(np.arange(0, len(copy.senones), stride))
        for copy in sample
    ]
    return np.vstack(values), np.hstack([copy.senones[::stride] for copy in sample])
