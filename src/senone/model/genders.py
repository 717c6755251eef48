"""Models whose senones depend on gender: choosing a speaker's by likelihood."""

from dataclasses import replace

import numpy as np

from senone.acoustic import AcousticModel, score_frames
from senone.acoustic.inventory import GENDER, GENDERS
from senone.features import Frames
from senone.model.parts import Parts
from senone.runtime.arrays import Ints
from senone.runtime.parallel import map_shards

_SAMPLE = 1000  # frames of each speaker


def likeliest_genders(model: AcousticModel, frames: Frames) -> Ints:
    """(utterances,): the index in `GENDERS` under which each speaker's speech is most likely.

    The words are not needed: a frame's density is the mean of those of the gender's senones.
    """
    owned = [model.tree.given(GENDER, gender).pruned()[1] for gender in range(len(GENDERS))]
    owned = [senones[model.speech_senones[senones]] for senones in owned]
    speakers, of_utterances = np.unique(frames.speakers, return_inverse=True)
    scorer = model.mixtures.scorer

    def choose(speaker: int) -> int:
        rows = frames.rows(np.flatnonzero(frames.speakers == speaker))
        rows = rows[frames.speech[rows]]
        if not len(rows):
            return 0
        scores = score_frames(scorer, frames.values[rows[:: -(-len(rows) // _SAMPLE)]])
        densities = np.exp(scores - scores.max(1, keepdims=True)) + np.float32(1e-30)
        return int(np.argmax([np.log(densities[:, own].mean(1)).sum() for own in owned]))

    return np.array([*map_shards(choose, speakers)], int)[of_utterances]


def for_gender(parts: Parts, gender: int) -> Parts:
    """The model with only the senones of one gender, and no question about it."""
    model = parts.acoustic
    tree, kept = model.tree.given(GENDER, gender).pruned()
    mixtures, transitions = model.mixtures.select(kept), model.transitions[kept]
    model = replace(model, tree=tree, mixtures=mixtures, transitions=transitions)
    unadapted = parts.unadapted and parts.unadapted.select(kept)
    hybrid = parts.hybrid and parts.hybrid.select(kept)
    return replace(parts, acoustic=model, unadapted=unadapted, hybrid=hybrid)
