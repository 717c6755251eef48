"""An fMLLR transform for each speaker of a corpus: estimating them all, and applying them."""

import numpy as np

from senone.acoustic import Mixtures, Posteriors
from senone.features.frames import Frames
from senone.runtime.arrays import Floats, Ints, expand_ranges, group_offsets, offsets_of
from senone.runtime.parallel import job_count, run_shards, split_evenly
from senone.transforms.fmllr import (
    LEAST_FRAMES,
    PRIOR_FRAMES,
    FmllrStatistics,
    diagonal_fmllr,
    diagonal_terms,
    estimate_fmllr,
    model_frame,
)

_SHARD_FRAMES, _SHARD_ENTRIES = 30_000, 8_000


def adapt_speakers(
    mixtures: Mixtures,
    frames: Frames,
    posteriors: Posteriors,
    *,
    adapted: Frames | None = None,
    start: Floats | None = None,
    prior_frames: float = PRIOR_FRAMES,
    least_frames: float = LEAST_FRAMES,
) -> Floats:
    """(speakers, D, D + 1): each speaker's transform of `frames`.

    To improve earlier transforms, pass them as `start`, and the frames that they gave as `adapted`.
    A speaker without entries keeps the earlier transform, or else the identity.
    Each is drawn towards the identity as if by `prior_frames` frames, and is diagonal if the
    speaker's entries weigh less than `least_frames`.
    """
    count, size = int(frames.speakers.max(initial=-1)) + 1, frames.values.shape[1]
    speakers = frames.speakers.astype(np.min_scalar_type(count)).repeat(frames.lengths)
    speakers = speakers[posteriors.rows]
    by_speaker, offsets = np.argsort(speakers, kind="stable"), group_offsets(speakers, count)
    scorer, prior = mixtures.scorer, model_frame(mixtures) * prior_frames
    scored = frames if adapted is None else adapted
    transforms = np.tile(np.eye(size, size + 1), (count, 1, 1)) if start is None else start.copy()

    def part(entries: Ints) -> Posteriors:
        senone_offsets = np.searchsorted(entries, posteriors.offsets)
        return Posteriors(senone_offsets, posteriors.rows[entries], posteriors.weights[entries])

    def adapt(speaker: int) -> None:
        entries = part(by_speaker[offsets[speaker] : offsets[speaker + 1]])
        transforms[speaker] = estimate_fmllr(
            FmllrStatistics.of(scorer, scored.values, entries, frames.values),
            None if start is None else start[speaker],
            prior=prior,
            least_frames=0,
        ).matrix

    def adapt_brief(group: Ints) -> None:
        entries = by_speaker[expand_ranges(offsets[group], offsets[group + 1])[1]]
        order = np.argsort(entries)
        terms = diagonal_terms(scorer, scored.values, part(entries[order]), frames.values)
        firsts = offsets_of(sizes[group])[:-1]
        sums = np.add.reduceat(terms[np.argsort(order)], firsts, dtype=np.float64)
        transforms[group] = diagonal_fmllr(sums + prior.diagonal())

    # There may be thousands of speakers who said little, so they are taken many at a time.
    sizes = np.diff(offsets)
    is_brief = np.bincount(speakers, posteriors.weights, count) < least_frames
    brief = np.flatnonzero(is_brief & (sizes > 0))
    run_shards(lambda shard: adapt_brief(brief[shard]), split_evenly(sizes[brief], _SHARD_ENTRIES))
    # A speaker who would keep one thread busy for too long gets all threads in turn.
    large = ~is_brief & (sizes * job_count() > len(posteriors))
    for speaker in np.flatnonzero(large).tolist():
        adapt(speaker)
    run_shards(adapt, np.flatnonzero(~is_brief & ~large & (sizes > 0)).tolist())
    return transforms


def apply_speaker_transforms(
    frames: Frames, transforms: Floats, out: Floats | None = None, only: Ints | None = None
) -> Frames:
    """A x + b for each frame x, where [A b] is `transforms[speaker]`.

    If `only` some utterances are wanted, the rows of the others stay as they are in `out`.
    """
    chosen = np.arange(len(frames)) if only is None else only
    matrices = transforms.transpose(0, 2, 1).astype(np.float32, order="C")
    shape = len(frames.values), transforms.shape[1]
    adapted = frames.with_values(np.empty(shape, np.float32) if out is None else out)

    def apply(shard: range) -> None:
        for utterance in chosen[shard].tolist():
            matrix, result = matrices[frames.speakers[utterance]], adapted[utterance]
            np.matmul(frames[utterance], matrix[:-1], out=result)
            result += matrix[-1]

    run_shards(apply, split_evenly(frames.lengths[chosen], _SHARD_FRAMES))
    return adapted
