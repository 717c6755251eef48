"""Passes over a shard that need other features beside the modelled ones: fMLLR and retraining.

They make the others for a batch of rows at a time.
"""

from collections.abc import Sequence

import numpy as np

from senone.acoustic import AcousticModel, Mixtures, Statistics, accumulate
from senone.features import Frames
from senone.features.source import Step
from senone.runtime.arrays import Floats, offsets_of
from senone.runtime.bfloat16 import Bfloat16, narrowed, widened
from senone.runtime.parallel import map_shards, run_shards, split_evenly
from senone.scorers.adaptation import evenly_sampled
from senone.training.features import Features
from senone.training.shards import OpenShard
from senone.transforms import adapt_speakers
from senone.transforms.scatter import row_shards

_FMLLR_ROWS, _RETRAINING_ROWS = 20_000, 130_000


def speaker_transforms(
    model: AcousticModel, steps: Sequence[Step], before: Floats | None, shard: OpenShard
) -> Floats:
    """The fMLLR transforms of a shard's speakers. `before` has the last ones of all shards."""
    analysed, features = shard.analysed, Features(steps, shard.analysed)
    rows, sample = evenly_sampled(shard.aligned.posteriors, analysed).compacted()
    sample, utterances = model.for_adaptation(sample), rows.searchsorted(analysed.offsets)
    sizes = np.bincount(analysed.speakers, np.diff(utterances)).astype(int)
    firsts = offsets_of(sizes)

    def of_speakers(speakers: range) -> Floats:
        offsets = firsts[speakers.start : speakers.stop + 1]
        chosen = rows[offsets[0] : offsets[-1]]
        layout = offsets - offsets[0], np.arange(len(speakers)), analysed.speech[chosen]
        unadapted = Frames(features.at(chosen), *layout, analysed.hop)
        return adapt_speakers(
            model.mixtures,
            unadapted,
            sample.between(offsets[0], offsets[-1]),
            adapted=unadapted.with_values(widened(shard.bfloat16.values[chosen])),
            start=None if before is None else before[shard.transforms][speakers],
        )

    return np.concatenate([*map_shards(of_speakers, split_evenly(sizes, _FMLLR_ROWS))])


def accumulate_other(mixtures: Mixtures, steps: Sequence[Step], shard: OpenShard) -> Statistics:
    """The moments of what `steps` make of the analysed frames, shared as the modelled ones are."""
    features, modelled = Features(steps, shard.analysed), shard.bfloat16.values
    shape = min(len(modelled), _RETRAINING_ROWS), features.dimensions
    others: Bfloat16 = np.empty(shape, np.uint16)

    def add_batch(start: int, total: Statistics | None) -> Statistics:
        posteriors = shard.aligned.posteriors.between(start, start + len(others))
        rows = np.flatnonzero(np.bincount(posteriors.rows))

        def fill(part: slice) -> None:
            others[rows[part]] = narrowed(features.at(start + rows[part]))

        run_shards(fill, row_shards(len(rows)))
        return accumulate(mixtures.scorer, modelled[start:], posteriors, others, total)

    total = add_batch(0, None)
    for start in range(len(others), len(modelled), len(others)):
        total = add_batch(start, total)
    return total
