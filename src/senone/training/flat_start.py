"""The first monophones: from a uniform segmentation, or from another model's alignment."""

import numpy as np

from senone.acoustic import AcousticModel, ContextTree, Inventory, Posteriors, class_moments
from senone.acoustic.estimation import single_gaussians
from senone.acoustic.inventory import PAUSE_UNIT
from senone.features import Frames
from senone.runtime.arrays import Ints, expand_ranges
from senone.search.transcripts import Transcripts
from senone.search.viterbi import best_paths
from senone.training.data import TrainingData
from senone.training.seed_model import Scoring, with_first_transitions

_SAMPLE_SIZE = 2_000_000


def flat_start(transcripts: Transcripts, frames: Frames, utterances: Ints) -> AcousticModel:
    """Monophones of one Gaussian a state, from an even spread of the states over the loud frames.

    The quiet frames, and the first and last of each utterance, are taken for pauses. Each is
    spread over the pause's states in order: were these alike, a phone would learn the clicks
    with which recordings begin.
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
        spread = np.zeros(len(loud), int)
        for start, stop in np.flatnonzero(np.diff(~loud, prepend=0, append=0)).reshape(-1, 2):
            spread[start:stop] = pause[np.arange(stop - start) * len(pause) // (stop - start)]
        spread[loud] = spoken[np.linspace(0, len(spoken), loud.sum(), endpoint=False).astype(int)]
        senones.append(spread)
    return _estimated(inventory, frames, np.concatenate(senones))


def seeded_start(seed: Scoring, data: TrainingData, utterances: Ints) -> AcousticModel | None:
    """Monophones of one Gaussian a state, from the alignment of `utterances` by `seed`.

    None if it can align nothing, as in a corpus of feature files.
    """
    kept, frames = seed.frames([data.utterances[n] for n in utterances])
    if not len(kept):
        return None
    graph, inventory = data.transcripts.select(utterances[kept]).graph(), seed.acoustic.inventory
    if not len((paths := best_paths(graph, seed.acoustic, frames)).utterances):
        return None
    frames = data.bfloat16.select(utterances[kept][paths.utterances])
    # The two front ends may differ in their frame rates.
    spans = zip(paths.offsets[:-1], paths.offsets[1:], frames.lengths, strict=True)
    steps = np.concatenate([np.linspace(*span, endpoint=False).astype(int) for span in spans])
    senones = ContextTree.monophones(inventory).senones(graph.contexts)[graph.state_contexts]
    return _estimated(inventory, frames, senones[paths.steps["state"][steps]])


def _estimated(inventory: Inventory, frames: Frames, senones: Ints) -> AcousticModel:
    tree = ContextTree.monophones(inventory)
    posteriors = Posteriors.of(np.arange(len(senones)), senones, tree.senone_count)
    mixtures = single_gaussians(class_moments(frames.values, posteriors))
    return with_first_transitions(inventory, tree, mixtures)
