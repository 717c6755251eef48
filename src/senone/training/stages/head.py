"""A network on a frozen encoder's hidden states, which scores the senones."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, cast

import numpy as np

from senone import transforms
from senone.features import Layer, Project, Tdnn
from senone.features.encoders.extractor import PHASES, Encoder
from senone.runtime.arrays import Floats, Seconds
from senone.runtime.errors import SenoneError
from senone.runtime.settings import Between, Checked, saved_as
from senone.scorers.head import HeadModel
from senone.training.data import HOUR
from senone.training.encoding import Labelled, encoded, labelled_speech, with_encoder
from senone.training.estimation import TRANSFORM_SAMPLE_SIZE, Hours
from senone.training.nnet.layout import (
    Sizes,
    for_raw_inputs,
    require_torch,
    standardisation,
    untrained,
)
from senone.training.nnet.speed_perturbation import check_speeds
from senone.training.stage import Changes, Inputs, Stage
from senone.training.stages.encoder import Encode
from senone.training.state import State

_BYTES_A_SECOND = 2 * 115_200  # In memory they are held twice for a moment.
_STANDARDISING = 100  # utterances
_SHORTEST = 5  # frames of an utterance that still has some when it is played faster
_LEAST_FRAMES = 50_000  # that an epoch counts for, as a network needs some steps on any data


@saved_as("head", Stage)
@dataclass(frozen=True, kw_only=True)
class Head(Checked, Stage):
    """Train a TDNN on the full states of the `encoder`. A later `head` goes on with it.

    Its bottleneck becomes the features, and its last layer the scorer.
    """

    dimensions: Annotated[int, Between(1, 256)] = 64
    """The size of the bottleneck."""
    hidden: Annotated[int, Between(1, 2048)] = 256
    """Units in each layer."""
    layers: Annotated[int, Between(1, 16)] = 3
    """The first mixes the encoder's layers, and each later one sees 20 ms more on either side."""
    epochs: Annotated[float, Between(0.001, 1000)] = 3.0
    """Passes over the speech and its speed-perturbed copies."""
    sequences: Annotated[float, Between(0, 1)] = 0.0
    """The last share of the training, in which it learns whole sequences by LF-MMI."""
    noise: Annotated[float, Between(0, 3)] = 1.0
    """Scales the augmentation of its inputs, and dropout."""
    speeds: tuple[float, ...] = (0.9, 1.1)
    """The speeds of perturbed copies of the speech."""
    enough: Annotated[float, Between(0, 1e6)] = 2.0
    """Copies are made only until there are this many hours in all."""
    hours: Hours = 24.0
    """Train on at most this much speech."""
    scale: Annotated[float, Between(0.01, 100)] = 2.3
    """The acoustic scale of its scores."""
    state_bonus: Annotated[float, Between(-100, 100)] = 3.0
    """Added to a path's score for each HMM state of speech that it leaves."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_speeds(self.speeds, 0)

    def declare_inputs(self) -> Inputs:
        return Inputs(follows=Encode)

    def declare_changes(self) -> Changes:
        return Changes.ANALYSIS | Changes.GAUSSIANS

    def check_place(self, is_first: bool, later: Changes) -> None:
        super().check_place(is_first, later)
        if later & (Changes.FRONT_END | Changes.SPEAKER_TRANSFORMS | Changes.SENONES):
            raise SenoneError("`head` must follow all stages that change features or senones")

    def check_dependencies(self) -> None:
        require_torch("pretrained")

    def declare_bytes(self, speech: Seconds) -> float:
        """For the states that it learns from, if the encoder is of the default's size."""
        with_copies = max(speech, min(self.enough * HOUR, speech * (1 + len(self.speeds))))
        return _BYTES_A_SECOND * min(with_copies, (self.hours or math.inf) * HOUR)

    def run(self, state: State) -> State:
        encoder = cast(Encoder, state.data.front_end.analysis)
        state = state.realigned_on(state.data.subset(self.hours))
        speech = labelled_speech(state)
        labels = np.concatenate([one.senones for one in speech])
        counts = np.bincount(labels, minlength=len(state.acoustic.transitions)) + 1
        log_priors = np.log(counts / counts.sum(), dtype="f4")
        network = self._trained(state, encoder, self._with_copies(speech), log_priors)
        *below, last = network.layers
        state = with_encoder(state, Encoder(encoder.transformer, Tdnn(tuple(below))))

        # Diagonal Gaussians need uncorrelated features, and the last layer undoes the turn.
        values, posteriors = state.data.sample(TRANSFORM_SAMPLE_SIZE)
        matrix = transforms.lda(values, posteriors, values.shape[1]).matrix
        weights = (last.weights @ np.linalg.pinv(matrix)).astype(np.float32)
        lost = (last.weights - weights @ matrix)[:, 0] @ values.mean(0)  # in constant directions
        classes = Layer(weights, (last.offset + lost - log_priors).astype(np.float32))
        state = state.with_front_end(replace(state.data.front_end, steps=(Project(matrix),)))
        head = HeadModel(classes, self.scale, self.state_bonus)
        return replace(state.reestimated().reestimated(), scorer_model=head)

    def _with_copies(self, speech: list[Labelled]) -> list[Labelled]:
        """Speed perturbation (Ko and others, 2015), where speech is scarce."""
        frames = sum(len(one.senones) for one in speech)
        share = (self.enough * HOUR / Encoder.hop / frames - 1) / max(len(self.speeds), 1)
        long = [one for one in speech if len(one.senones) >= _SHORTEST]
        # By their own length, so that a later stage with more speech finds them in the cache.
        return speech + [
            one._replace(speed=speed)
            for n, speed in enumerate(self.speeds)
            for one in long
            if (len(one.senones) * 0.618 + n / len(self.speeds)) % 1 < share
        ]

    def _trained(
        self, state: State, encoder: Encoder, speech: list[Labelled], log_priors: Floats
    ) -> Tdnn:
        from senone.training.nnet.descent import trained
        from senone.training.nnet.encoded import EncodedExamples, EncodedUtterance

        transformer, seed = encoder.transformer, state.options.seed + len(state.record.likelihoods)
        some = speech[:: -(-len(speech) // _STANDARDISING)]
        sample = encoded(lambda one: one.states(transformer)[::4].copy(), some)
        mean, deviation = (x.astype(np.float32) for x in standardisation(np.vstack([*sample])))
        match state.scorer_model, state.data.front_end.steps:
            case HeadModel(classes), (Project(turn, None),):  # as `run` leaves them
                last = Layer((classes.weights @ turn).astype("f4"), classes.offset + log_priors)
                network = Tdnn((*encoder.network.layers, last))
                network = for_raw_inputs(network, -mean / deviation, 1 / deviation)
            case _:
                shape = transformer.dimensions, self.hidden, self.layers, self.dimensions
                network = untrained(Sizes(*shape, len(log_priors), PHASES), 0, 1, seed)
        reach = network.reach

        def example(one: Labelled) -> EncodedUtterance:
            states = one.states(transformer)
            states -= mean
            states /= deviation
            return EncodedUtterance.of(states, one.senones, reach)

        examples = EncodedExamples.joined(encoded(example, speech), transformer.dimensions)
        frames = self.epochs * max(len(examples.values), _LEAST_FRAMES)
        network = trained(network, examples, frames, self.noise, seed, self.sequences)
        return for_raw_inputs(network, mean, deviation)
