"""Tandem features from a pretrained encoder: its hidden states after LDA."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np

from senone import transforms
from senone.acoustic import Posteriors
from senone.corpus import Utterance, audio_info
from senone.features import Layer, Tdnn
from senone.features.encoders.checkpoints import DEFAULT_ENCODER, read_transformer
from senone.features.encoders.extractor import PHASES, Encoder
from senone.features.encoders.graph import require_runtime
from senone.lexicon import Lexicon
from senone.runtime.arrays import Floats, Ints
from senone.runtime.errors import SenoneError
from senone.runtime.settings import Between, Checked, saved_as
from senone.training.encoding import encoded, labelled_speech, with_encoder
from senone.training.nnet.layout import for_raw_inputs, standardisation
from senone.training.stage import Changes, Inputs, Stage
from senone.training.state import State

_SAMPLE_SIZE = 120_000_000  # numbers
_FRAMES_A_COMPONENT = 80  # With fewer, LDA would learn the alignment's errors by heart.


@saved_as("encoder", Stage)
@dataclass(frozen=True, kw_only=True)
class Encode(Checked, Stage):
    """Replace the front end with a pretrained encoder, whose hidden states go through LDA."""

    name: str = DEFAULT_ENCODER
    """A folder, or OWNER/MODEL[@REVISION] on Hugging Face."""
    layers: tuple[int, ...] = ()
    """The layers whose states are used, from 1. By default those at 1/2, 2/3 and 5/6 of its depth.
    """
    dimensions: Annotated[int, Between(1, 256)] = 48
    """The size of the features after LDA."""

    def declare_changes(self) -> Changes:
        return Changes.ANALYSIS | Changes.SPEAKER_TRANSFORMS | Changes.GAUSSIANS

    def declare_inputs(self) -> Inputs:
        return Inputs(files=[*map(str, sorted(Path(self.name).expanduser().glob("*.*")))])

    def check_dependencies(self) -> None:
        require_runtime()

    def check_corpus(self, utterances: Sequence[Utterance], lexicon: Lexicon) -> None:
        for utterance in utterances:
            if _is_features(utterance):
                raise SenoneError(f"an encoder needs audio, and {utterance.audio} holds features")
        read_transformer(self.name, (1,))  # One layer shows most faults, before any training.

    def run(self, state: State) -> State:
        analysis = state.data.front_end.analysis
        frame = analysis.window, analysis.hop, getattr(analysis, "centred", False)
        if frame != (Encoder.window, Encoder.hop, False):
            raise SenoneError("`encoder` must follow uncentred windows of 25 ms, every 10 ms")
        transformer = read_transformer(self.name, self.layers)
        speech = labelled_speech(state)
        frames = sum(len(one.senones) for one in speech) // PHASES
        stride = -(-frames * transformer.dimensions // _SAMPLE_SIZE)
        senones = np.concatenate([one.senones[:: PHASES * stride] for one in speech])
        states = np.empty((len(senones), transformer.dimensions), np.float32)
        row = 0
        for part in encoded(lambda one: one.states(transformer)[::stride].copy(), speech):
            states[row : (row := row + len(part))] = part
        network = self._projection(states, senones, len(state.acoustic.transitions))
        del states
        return with_encoder(state, Encoder(transformer, network))

    def _projection(self, states: Floats, senones: Ints, classes: int) -> Tdnn:
        """PCA and LDA, and then a frame midway between each two."""
        mean, deviation = standardisation(states[:: 1 + len(states) // 10_000])
        states -= mean.astype(np.float32)
        states /= deviation.astype(np.float32)
        size = min(self.dimensions, states.shape[1])
        components = int(np.clip(len(states) // _FRAMES_A_COMPONENT, size, states.shape[1]))
        axes = transforms.pca(states, components).matrix.astype(np.float32)
        labels = Posteriors.of(np.arange(len(senones)), senones, classes)
        matrix = transforms.lda(states @ axes.T, labels, size).matrix @ axes
        taps = np.array([[0, 1, 0], [0, 0.5, 0.5]])
        midway = np.einsum("pt,oi->poti", taps, np.eye(size)).reshape(-1, 3, size)
        layers = (Layer(x.astype("f4"), np.zeros(len(x), "f4")) for x in (matrix[:, None], midway))
        return for_raw_inputs(Tdnn(tuple(layers)), mean, deviation)


def _is_features(utterance: Utterance) -> bool:
    with suppress(SenoneError):  # The analysis lists it.
        return bool(audio_info(utterance).features)
    return False
