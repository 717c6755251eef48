"""Adding pitch to the front end, where held-out speech shows that it tells units apart."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from senone.acoustic import Posteriors, class_moments
from senone.acoustic.inventory import FIRST_PHONE, UNIT
from senone.features import Deltas, FrontEnd, Normalise, Pitch, Streams
from senone.features.analysis import MelAnalysis
from senone.features.pitch import PitchFeature
from senone.runtime.arrays import Floats, Ints, Seconds
from senone.runtime.progress import log
from senone.runtime.settings import Between, Checked, saved_as
from senone.training.data import TrainingData
from senone.training.preparation import fitted_on_sample
from senone.training.shards import OpenShard
from senone.training.stage import Changes, Stage
from senone.training.state import State
from senone.transforms import lda

# CMVN centres the log pitch on the speaker's. That keeps level tones, and needs no look-ahead.
_FEATURES: tuple[PitchFeature, ...] = "voicing", "log", "delta"
_SAMPLE: Seconds = 900.0
_LEAST_SPEECH: Seconds = 100.0  # without pauses, in each half of the sample


@saved_as("add_pitch", Stage)
@dataclass(frozen=True)
class AddPitch(Checked, Stage):
    """Join pitch to the cepstra if it helps, as it does where tone or voicing is contrastive.

    It leaves alone a front end that is not mel features with CMVN and deltas, and feature files.
    """

    least_gain: Annotated[float, Between(-10, 10)] = 0.01
    """In the log posterior of a held-out frame's unit, in nats."""

    def declare_changes(self) -> Changes:
        return Changes.FRONT_END | Changes.GAUSSIANS

    def run(self, state: State) -> State:
        data = state.data
        if not (front_end := _with_pitch(data.front_end)):
            return state
        if (gain := _gain(data, front_end)) is None:
            return state
        verdict = "added" if gain >= self.least_gain else "left out"
        log.info(f"Pitch gains {gain:.3f} nats a frame on held-out speech, and is {verdict}")
        if gain < self.least_gain:
            return state
        analysed = front_end.analyse(data.utterances, quiet=True).frames
        if not np.array_equal(analysed.lengths, data.analysed.lengths):
            log.warning("Pitch is left out after all, as some utterances have no audio")
            return state
        state = replace(state, data=replace(data, analysed=analysed))
        return state.with_front_end(fitted_on_sample(front_end, analysed))


def _with_pitch(front_end: FrontEnd) -> FrontEnd | None:
    mel, steps = front_end.analysis, front_end.steps
    if not (isinstance(mel, MelAnalysis) and all(isinstance(s, Normalise | Deltas) for s in steps)):
        return None
    pitch = Pitch(features=_FEATURES, window=mel.window, hop=mel.hop, centred=mel.centred)
    unfitted = (replace(s, training=None) if isinstance(s, Normalise) else s for s in steps)
    return replace(front_end, analysis=Streams((mel, pitch)), steps=tuple(unfitted))


def _gain(data: TrainingData, with_pitch: FrontEnd) -> float | None:
    """On a sample of the aligned speech; None if that is too little, or has no audio."""
    aligned = data.aligned_utterances
    sample = aligned[:: 1 + data.analysed.lengths[aligned].sum() // data.analysed.count(_SAMPLE)]
    frames = with_pitch.analyse([data.utterances[n] for n in sample], quiet=True).frames
    if not np.array_equal(frames.lengths, data.analysed.lengths[sample]):
        return None

    def units_of(shard: OpenShard) -> Ints:
        paths, graph = shard.aligned.paths, shard.graph
        is_wanted = np.isin(paths.utterances, shard.local(sample)).repeat(np.diff(paths.offsets))
        return graph.contexts[graph.state_contexts[paths.steps["state"][is_wanted]], UNIT]

    units = np.concatenate([*data.map(units_of)])
    is_odd = np.arange(len(frames)).repeat(frames.lengths) % 2 == 1
    train = np.flatnonzero(~is_odd & (units >= FIRST_PHONE))
    test = np.flatnonzero(is_odd & np.isin(units, units[train]))
    if min(len(train), len(test)) < frames.count(_LEAST_SPEECH):
        return None
    versions = with_pitch.apply(frames), data.front_end.apply(data.analysed.select(sample))
    after, before = (_log_posterior(version.values, units, train, test) for version in versions)
    return after - before


def _log_posterior(values: Floats, units: Ints, train: Ints, test: Ints) -> float:
    """The mean for the `test` rows' units, by a linear classifier of the `train` rows."""
    seen, classes = np.unique(units[train], return_inverse=True)
    posteriors = Posteriors.of(train, classes, len(seen))
    values = values @ lda(values, posteriors, values.shape[1]).matrix.T.astype(np.float32)
    moments = class_moments(values, posteriors)
    means = moments[:, : values.shape[1]] / moments[:, -1:]
    scores = values[test] @ means.T - 0.5 * (means**2).sum(1) + np.log(moments[:, -1])
    right = scores[np.arange(len(test)), np.searchsorted(seen, units[test])]
    return float((right - np.logaddexp.reduce(scores, axis=1)).mean())
