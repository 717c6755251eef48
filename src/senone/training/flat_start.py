"""The flat start: monophones from a uniform segmentation."""

import numpy as np

from senone.acoustic import AcousticModel, ContextTree, Posteriors, class_moments
from senone.acoustic.estimation import estimate_transitions, single_gaussians
from senone.acoustic.inventory import PAUSE_UNIT
from senone.features import Frames
from senone.runtime.arrays import Ints, expand_ranges
from senone.search.transcripts import Transcripts

_SAMPLE_SIZE = 2_000_000


def flat_start(transcripts: Transcripts, frames: Frames, utterances: Ints) -> AcousticModel:
    """Monophones of one Gaussian a state, from an even spread of the states over the loud frames.

    The quiet frames, and the first and last of each utterance, are taken for pauses.
    """
    table, inventory = transcripts.table, transcripts.inventory
    tree = ContextTree.monophones(inventory)
    pause = tree.senones_of_unit(PAUSE_UNIT)
    utterances = utterances[:: 1 + frames.lengths[utterances].sum() // _SAMPLE_SIZE]
    frames, senones = frames.select(utterances), []
    for n, utterance in enumerate(utterances):
        variants = table.first_variants[transcripts.rows[utterance]]
        places = expand_ranges(table.first_units[variants], table.first_units[variants + 1])[1]
        units = table.units[places]
        owners, states = expand_ranges(np.zeros_like(units), inventory.state_counts[units])
        spoken = tree.children[tree.roots[units[owners], states]]
        loud = frames.speech[frames.offsets[n] : frames.offsets[n + 1]].copy()
        loud[[0, -1]] = False
        spread = pause[np.arange(len(loud)) % len(pause)]
        spread[loud] = spoken[np.linspace(0, len(spoken), loud.sum(), endpoint=False).astype(int)]
        senones.append(spread)
    posteriors = Posteriors.of(
        np.arange(frames.offsets[-1]), np.concatenate(senones), tree.senone_count
    )
    counts = np.ones((tree.senone_count, inventory.most_choices))
    counts[:, 0] = 4  # The first arc of a state is its loop.
    mixtures = single_gaussians(class_moments(frames.values, posteriors))
    return AcousticModel(inventory, tree, mixtures, estimate_transitions(counts))
