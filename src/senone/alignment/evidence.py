"""What the sound says about each state of a path, in terms that mean the same under any model.

Paths are measured against the acoustic model pooled into one Gaussian for each state of a phone,
with one variance. So few parameters cannot learn a wrong transcript by heart, and a large model
and a small one pool to much the same.
"""

from weakref import WeakKeyDictionary

import numpy as np

from senone.acoustic import AcousticModel, Inventory, Mixtures, Scorer, score_frames
from senone.acoustic.inventory import FIRST_PHONE, GARBAGE_UNIT, PAUSE_UNIT
from senone.runtime.arrays import Floats, Records, expand_ranges, group_offsets, offsets_of
from senone.runtime.parallel import map_shards, split_evenly
from senone.scorers import SpeakerScores

COLUMNS = 10
FRAMES, FIT, GOP, RANK, SPEECH, OVER_PAUSE, SPREAD, GARBAGE, STATES, HURRIED = range(COLUMNS)
"""Sums over a state's frames of: 1; the fit; the phone's log likelihood less the best phone's
(goodness of pronunciation; Witt and Young, 2000); the logarithm of its rank; P(speech); the
best phone's lead over the pause, and over the mean; and 1 for garbage. Then 1 for the state, and 1
if it has a single frame."""

_SHARD_FRAMES = 8000
_pooled: WeakKeyDictionary[Mixtures, Scorer] = WeakKeyDictionary()


def state_evidence(scores: SpeakerScores, states: Records) -> Floats:
    """(states, COLUMNS), for `timeline.STATE`s that start at rows of `scores.frames`."""
    frames, mixtures = scores.frames, scores.acoustic.mixtures
    speech, inventory = frames.speech_probability, scores.acoustic.inventory
    if inventory.oov_phone:  # It is to be judged as the garbage model that it stands in for.
        states, is_oov = states.copy(), np.array(inventory.phones) == inventory.oov_phone
        states["unit"][is_oov[states["unit"]]] = GARBAGE_UNIT
    if (monophones := _pooled.get(mixtures)) is None:
        monophones = _pooled[mixtures] = pooled_monophones(scores.acoustic).scorer

    def sums(shard: range) -> Floats:
        part = states[shard.start : shard.stop]
        owners, rows = expand_ranges(part["start"], part["start"] + part["frames"])
        units = score_frames(monophones, frames.values[rows]).T.copy()
        aligned, phones = units[part["unit"][owners], np.arange(len(rows))], units[FIRST_PHONE:]
        best = phones.max(0)
        columns = (
            aligned - best,
            np.log1p((phones > aligned).sum(0, np.int16)) / np.log1p(len(phones)),
            speech[rows],
            best - units[PAUSE_UNIT],
            best - phones.mean(0),
        )
        return np.add.reduceat(np.stack(columns), offsets_of(part["frames"])[:-1], axis=1).T

    lengths = states["frames"]
    measured = np.concatenate([*map_shards(sums, split_evenly(lengths, _SHARD_FRAMES))])
    garbage = lengths * (states["unit"] == GARBAGE_UNIT)
    counts = _state_counts(inventory, states)
    return np.column_stack([lengths, states["fit"], measured, garbage, counts])


def _state_counts(inventory: Inventory, states: Records) -> Floats:
    """(states, 2): the columns STATES and HURRIED.

    They tell of haste only where every state could last. In MFA's phones the outer states cannot,
    so such a phone gets the counts that three states which share its frames at random would have.
    """
    lengths, firsts = states["frames"], np.flatnonzero(states["opens"])
    counts = np.column_stack([lengths > 0, lengths == 1]).astype(float)
    if not (loops := inventory.all_states_loop).all():
        hurried = 2 / np.maximum(np.add.reduceat(lengths, firsts) - 1, 2)
        is_rigid = ~loops[states["unit"]]
        counts[is_rigid] = 0
        counts[firsts] += 3 * np.column_stack([hurried > 0, hurried]) * is_rigid[firsts, None]
    return counts


def pooled_monophones(model: AcousticModel) -> Mixtures:
    """A mixture for each unit, with the mean of each of its states over all contexts."""
    mixtures, (units, states, senones) = model.mixtures, model.tree.uses(model.inventory)
    firsts = np.flatnonzero(np.diff(units, prepend=-1) | np.diff(states, prepend=-1))
    # Commoner senones were given more Gaussians, so each Gaussian counts for 1 on average.
    weights = mixtures.weights / mixtures.total_by_senone(mixtures.weights)[mixtures.senones]
    weights = (weights * mixtures.sizes[mixtures.senones])[:, None]
    counts, sums, squares = (
        np.add.reduceat(mixtures.total_by_senone(weights * moment)[senones], firsts)
        for moment in (1, mixtures.means, mixtures.variances + mixtures.means**2)
    )
    means, offsets = sums / counts, group_offsets(units[firsts], len(model.inventory))
    variance = (squares - sums * means).sum(0) / counts.sum()
    shares = 1 / np.diff(offsets)[units[firsts]]
    return Mixtures(offsets, shares, means, np.broadcast_to(variance, means.shape))
