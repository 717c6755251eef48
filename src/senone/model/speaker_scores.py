"""The scores for the search in earnest, under all that has been learnt of each speaker."""

from collections.abc import Callable, Iterator
from functools import partial

from senone.acoustic import Posteriors, score_frames
from senone.model.hybrid_model import HybridModel
from senone.model.voices import Voices
from senone.runtime.arrays import Floats

Scores = Callable[[int], Iterator[Floats]]
"""An utterance's scores, (frames, senones), a chunk at a time."""

_CHUNK = 256  # frames


def speaker_scores(
    voices: Voices, heard: Posteriors | None = None, hybrid: HybridModel | None = None
) -> Scores:
    """`voices` are adapted to what was `heard`, by which Gaussians are now moved as well."""
    frames, common = voices.frames, voices.acoustic.mixtures
    own = {} if heard is None else voices.own_mixtures(heard)

    def scorer(n: int) -> Callable[[Floats], Floats]:
        return partial(score_frames, own.get(frames.speakers[n], common).scorer)

    if hybrid is None:
        return lambda n: _in_chunks(scorer(n), frames[n])
    widened, transforms, moved = hybrid.widened(frames), None, {}
    if heard is not None:
        model = voices.acoustic.with_mixtures(hybrid.mixtures)
        second = Voices.of(model, hybrid.features(widened)).adapted(heard)
        transforms, moved = second.transforms, second.own_mixtures(heard)

    def scores(n: int) -> Iterator[Floats]:
        speaker, experts = frames.speakers[n], hybrid
        if transforms is not None:
            experts = hybrid.for_speaker(transforms[speaker], moved.get(speaker))
        return _in_chunks(partial(experts.scores, scorer(n)), widened[n])

    return scores


def _in_chunks(score: Callable[[Floats], Floats], frames: Floats) -> Iterator[Floats]:
    return (score(frames[first : first + _CHUNK]) for first in range(0, len(frames), _CHUNK))
