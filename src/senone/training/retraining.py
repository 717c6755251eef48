"""A model of a corpus's own, trained on from the built-in model's alignment."""

from dataclasses import dataclass, replace
from itertools import chain

from senone.corpus import Corpus
from senone.lexicon import Lexicon, Pronunciation
from senone.training.recipe import Recipe
from senone.training.stages.boundaries import Boundaries
from senone.training.stages.monophones import Monophones
from senone.training.stages.transforms import Sat
from senone.training.stages.triphones import Triphones
from senone.training.state import State
from senone.training.trainer import train
from senone.universal.aligner import LanguageFit
from senone.universal.learning import speaker_independent
from senone.universal.phones import PHONES


def retrained(fit: LanguageFit) -> LanguageFit:
    """With new trees, Gaussians and boundary model. The words keep their readings."""
    start = fit.model

    @dataclass(frozen=True)
    class Aligned(Monophones):
        """Stands in for the flat start."""

        def run(self, state: State) -> State:
            return replace(state, acoustic=speaker_independent(start)).realigned(state.data.usable)

    # With a word of all phones, the inventory is that of the built-in model.
    lexicon = start.lexicon.merged(Lexicon({"<phones>": [Pronunciation(PHONES)]}))
    stages = (Aligned(), Triphones(size=0.5, passes=8), Sat(), Boundaries())
    model = train(
        Corpus(tuple(segment.utterance for segment in chain(*fit.segments.values()))),
        lexicon=lexicon,
        recipe=Recipe(stages, start.front_end, lm_order=1),
    )
    return replace(fit, model=replace(model, lexicon=start.lexicon))
