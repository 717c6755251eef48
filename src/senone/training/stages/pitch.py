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
from senone.transforms.projections import covariance

# CMVN centres the log pitch on the speaker's. That keeps level tones, and needs no look-ahead.
_FEATURES: tuple[PitchFeature, ...] = "voicing", "log", "delta"
_SAMPLE: Seconds = 2400.0
_LEAST_SPEECH: Seconds = 200.0  # without pauses


@saved_as("add_pitch", Stage)
@dataclass(frozen=True)
class AddPitch(Checked, Stage):
    """Join pitch to the cepstra if it helps, as it does where tone or voicing is contrastive.

    It leaves alone a front end that is not mel features with CMVN and deltas, and feature files.
    """

    least_gain: Annotated[float, Between(-10, 10)] = 0.08
    """The least gain in the mutual information of a held-out frame and its unit, in nats."""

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
        if not gain >= self.least_gain:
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
    # All readings of a text are in one fold, or its usual intonation would pass for tones.
    texts = np.unique([" ".join(data.transcripts.labels(n)) for n in sample], return_inverse=True)
    is_odd = texts[1].repeat(frames.lengths) % 2 == 1
    is_usable = (units >= FIRST_PHONE) & np.isin(
        units, np.intersect1d(units[is_odd], units[~is_odd])
    )
    if is_usable.sum() < frames.count(_LEAST_SPEECH):
        return None
    values = with_pitch.apply(frames).values
    # The steps treat each dimension by itself, and deltas repeat their order.
    is_mel = np.arange(values.shape[1]) % frames.values.shape[1] < data.analysed.values.shape[1]
    total, within = _covariances(values, np.flatnonzero(is_usable), 2 * units + is_odd)
    # The mutual information of frames and units, in nats, for Gaussians of one covariance.
    after, before = (
        np.linalg.slogdet(total[kept])[1] / 2 - np.linalg.slogdet(within[kept])[1] / 2
        for kept in (..., np.ix_(is_mel, is_mel))
    )
    return float(after - before)


def _covariances(values: Floats, rows: Ints, classes: Ints) -> tuple[Floats, Floats]:
    """Of some rows, and of their errors when the mean of class `c ^ 1` predicts those of `c`."""
    count = classes.max() // 2 * 2 + 2
    moments = class_moments(values, Posteriors.of(rows, classes[rows], count))
    counts = moments[:, -1]
    means = moments[:, : values.shape[1]] / np.maximum(counts, 1)[:, None]
    between, errors = (
        np.cov(points, rowvar=False, bias=True, aweights=counts)
        for points in (means, means - means[np.arange(count) ^ 1])
    )
    total = covariance(values, rows)
    return total, total - between + errors
