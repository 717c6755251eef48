"""A model of a corpus's own, trained on from the built-in model's alignment."""

from dataclasses import dataclass, replace
from itertools import chain

from senone.corpus import Corpus
from senone.lexicon import Lexicon, Pronunciation
from senone.lexicon.letters import Letters
from senone.training.boundaries import Boundaries
from senone.training.monophones import Monophones
from senone.training.recipe import Recipe
from senone.training.state import State
from senone.training.trainer import train
from senone.training.transform_stages import Sat
from senone.training.triphones import Triphones
from senone.universal.aligner import LanguageFit
from senone.universal.phones import PHONES


def retrained(fit: LanguageFit) -> LanguageFit:
    """With new trees, Gaussians and boundary model. The words keep their readings."""
    start = fit.model

    @dataclass(frozen=True)
    class Aligned(Monophones):
        """Stands in for the flat start."""

        def run(self, state: State) -> State:
            acoustic = start.acoustic.with_mixtures(start.unadapted or start.acoustic.mixtures)
            return replace(state, acoustic=acoustic).realigned(state.usable)

    # With a word of all phones, the inventory is that of the built-in model.
    lexicon = start.lexicon.merged(Lexicon({"<phones>": [Pronunciation(PHONES)]}))
    stages = (Aligned(), Triphones(size=0.5, passes=8), Sat(), Boundaries())
    model = train(
        Corpus(tuple(chain(*fit.segments.values()))),
        lexicon=lexicon.with_speller(Letters()),
        recipe=Recipe(stages, start.front_end, lm_order=1),
    )
    return replace(fit, model=replace(model, lexicon=start.lexicon))
