"""Speaker adaptation while the final search goes on, so that little speech is searched twice.

A speaker's utterances are searched in a few rounds, each with Gaussians adapted to the latest
labels of all the others. As no utterance meets what was learnt from itself, errors do not confirm
themselves, and each Gaussian may move on its own (MAP) after MLLR.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from senone.acoustic import Mixtures, Posteriors, accumulate
from senone.runtime.arrays import Ints, Seconds
from senone.runtime.parallel import map_shards
from senone.scorers.adaptation import SpeakerAdaptation, frames_before, regression_tree
from senone.transforms import map_adapt, mllr

_ROUNDS = 4
_LONGEST_ROUND: Seconds = 300.0  # of a speaker, but for the last round
_PRIOR_FRAMES, _WEIGHT_PRIOR_FRAMES = 15.0, 3.0


def adapted_in_rounds(
    speakers: SpeakerAdaptation,
    labels: Posteriors,
    search: Callable[[SpeakerAdaptation, Ints], Posteriors],
) -> SpeakerAdaptation:
    """Let `search` take and label the utterances of each round but the last, and adapt for that.

    `labels` are of a `sample_of_each_speaker`. Those who gain nothing by MLLR wait for the last.
    """
    frames, model = speakers.frames, speakers.model
    labels = model.for_adaptation(labels)
    if not (gainers := speakers.gaining_by_mllr(labels)):
        return speakers
    totals = np.bincount(frames.speakers, frames.lengths)[frames.speakers]
    sizes = np.minimum(totals / _ROUNDS, frames.count(_LONGEST_ROUND))
    # The sample comes last, as the first round has only its labels to go by.
    rounds = (frames_before(frames) // np.maximum(sizes, 1)).astype(int)
    rounds[(rounds == 0) | (rounds > _ROUNDS) | ~np.isin(frames.speakers, gainers)] = _ROUNDS
    utterance_of_row = np.arange(len(frames), dtype=np.int32).repeat(frames.lengths)

    def moved(known: Posteriors, speaker: int) -> Mixtures:
        entries = known.where(frames.speakers[utterance_of_row[known.rows]] == speaker)
        statistics = accumulate(model.mixtures.scorer, frames.values, entries)
        mixtures = mllr(model.mixtures, statistics, regression_tree(model))
        weights = map_adapt(mixtures, statistics, _WEIGHT_PRIOR_FRAMES, weights=True).weights
        return replace(map_adapt(mixtures, statistics, _PRIOR_FRAMES), weights=weights).compact()

    for number in np.unique(rounds).tolist():
        utterances = np.flatnonzero(rounds == number)
        labels = labels.where(rounds[utterance_of_row[labels.rows]] != number)
        present = np.intersect1d(frames.speakers[utterances], gainers).tolist()
        mixtures = dict(zip(present, map_shards(partial(moved, labels), present), strict=True))
        speakers = replace(speakers, speaker_mixtures=mixtures)
        if number < _ROUNDS:
            labels += model.for_adaptation(search(speakers, utterances))
    return speakers
