"""What a model of broad phones can learn of a language from the speech that it is to align."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from senone.acoustic import Mixtures, Posteriors, accumulate
from senone.features import Frames
from senone.letter_to_sound.graphemes import Spelling
from senone.letter_to_sound.mapping import LetterToSound
from senone.model import Model
from senone.runtime.arrays import Seconds
from senone.runtime.progress import Advance
from senone.scorers.adaptation import SpeakerAdaptation
from senone.search.viterbi import best_paths
from senone.transforms import map_adapt
from senone.universal.choices import Choices

_PASSES = 3
_FULL_TRANSFORM: Seconds = 6.0  # of a speaker; on less, fMLLR is diagonal
LEAST_SPEECH: Seconds = 30.0
"""On less, one pass chooses the readings and that is all."""
_PRIOR_FRAMES = 15.0
_BEAM = 150.0


def learn(
    model: Model, frames: Frames, sentences: Sequence[Sequence[Spelling]], advance: Advance
) -> Model:
    """Viterbi EM on the graphemes' values, the speakers' fMLLR transforms, and the Gaussians.

    `frames` are the model's features of the `sentences`. Each estimate has a prior.
    `advance` is told the share of the work that is done.
    """
    mapping, adapted = LetterToSound(), model
    speakers, acoustic = SpeakerAdaptation(model.acoustic, frames), model.speaker_independent
    is_enough = frames.speech.sum() >= frames.count(LEAST_SPEECH)
    for done in range(_PASSES):
        choices = Choices.of(sentences, mapping.values, model.acoustic.inventory)
        paths = best_paths(choices.graph, acoustic, speakers.frames, beam=_BEAM)
        if not len(paths.utterances):
            break
        mapping = LetterToSound(Counter(choices.chosen(paths)))
        if not is_enough:
            break
        aligned = paths.posteriors(model.acoustic)
        speakers = speakers.with_fmllr(aligned, frames.count(_FULL_TRANSFORM))
        if done:
            # Each pass starts from the original, so that no frame counts twice against the prior.
            mixtures = _moved(model.acoustic.mixtures, speakers.frames, aligned)
            speakers = replace(speakers, model=model.acoustic.with_mixtures(mixtures))
            unadapted = model.unadapted and _moved(model.unadapted, frames, aligned)
            adapted = replace(model, acoustic=speakers.model, unadapted=unadapted)
        acoustic = speakers.model
        advance(1 / _PASSES)
    return replace(adapted, lexicon=model.lexicon.with_mapping(mapping))


def _moved(mixtures: Mixtures, frames: Frames, aligned: Posteriors) -> Mixtures:
    statistics = accumulate(mixtures.scorer, frames.values, aligned)
    return map_adapt(mixtures, statistics, _PRIOR_FRAMES, weights=True).compact()
