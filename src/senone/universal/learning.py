"""What a model of broad phones can learn of a language from the speech that it is to align."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from senone.acoustic import Mixtures, Posteriors, accumulate
from senone.features import Frames
from senone.model import Model
from senone.model.voices import Voices
from senone.search.viterbi import best_paths
from senone.transforms import map_adapt
from senone.universal.choices import Choices, Spelling
from senone.universal.orthography import Orthography, Reading

_PASSES = 3
_FULL_TRANSFORM_FRAMES = 600
_MAP_FRAMES = 3_000  # of speech in all; on less, one pass chooses the readings and that is all
_PRIOR_FRAMES = 15.0
_BEAM = 150.0


class Learnt(NamedTuple):
    """What `learn` finds."""

    model: Model
    orthography: Orthography
    readings: list[Reading]
    """Of each word in the speech."""


def learn(model: Model, frames: Frames, sentences: Sequence[Sequence[Spelling]]) -> Learnt:
    """Viterbi EM on the graphemes' values, the speakers' fMLLR transforms, and the Gaussians.

    `frames` are the model's features of the `sentences`. Each estimate has a prior, so that a
    single sentence changes next to nothing.
    """
    orthography, adapted, readings = Orthography(), model, list[Reading]()
    voices = Voices.unknown(model, frames)
    for done in range(_PASSES if frames.speech.sum() >= _MAP_FRAMES else 1):
        choices = Choices.of(sentences, orthography, model.acoustic.inventory)
        paths = best_paths(choices.graph, voices.acoustic, voices.frames, beam=_BEAM)
        if not len(paths.utterances):
            break
        readings, aligned = choices.chosen(paths), paths.posteriors(model.acoustic)
        orthography = Orthography.of(readings)
        voices = voices.adapted(aligned, _FULL_TRANSFORM_FRAMES)
        if done:
            # Each pass starts from the original, so that no frame counts twice against the prior.
            mixtures = _moved(model.acoustic.mixtures, voices.frames, aligned)
            acoustic = model.acoustic.with_mixtures(mixtures)
            voices = replace(voices, target=acoustic, acoustic=acoustic)
            unadapted = model.unadapted and _moved(model.unadapted, frames, aligned)
            adapted = replace(model, acoustic=acoustic, unadapted=unadapted)
    return Learnt(adapted, orthography, readings)


def _moved(mixtures: Mixtures, frames: Frames, aligned: Posteriors) -> Mixtures:
    statistics = accumulate(mixtures.scorer, frames.values, aligned)
    return map_adapt(mixtures, statistics, _PRIOR_FRAMES, weights=True).compact()
