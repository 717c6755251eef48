"""A model of a corpus's own, trained on from the built-in model's alignment."""

from dataclasses import dataclass, replace

from senone.acoustic import AcousticModel
from senone.acoustic.inventory import FIRST_PHONE
from senone.alignment.cutting import cut_corpus
from senone.corpus import Corpus
from senone.lexicon import GARBAGE, Letters, Lexicon, Pronunciation
from senone.lexicon.texts import Texts
from senone.model import Model
from senone.runtime.files import PathLike
from senone.training.recipe import Recipe
from senone.training.stage import Changes, Stage
from senone.training.stages.boundaries import Boundaries
from senone.training.stages.encoder import Encode
from senone.training.stages.reestimation import Reestimate
from senone.training.stages.transforms import Sat
from senone.training.stages.triphones import Triphones
from senone.training.state import State
from senone.training.trainer import train


@dataclass(frozen=True)
class Aligned(Stage):
    """Stands in for the flat start."""

    by: AcousticModel

    def check_place(self, is_first: bool, later: Changes) -> None:
        """It needs no earlier model."""

    def run(self, state: State) -> State:
        return replace(state, acoustic=self.by).realigned(state.data.usable)


def retrained(
    model: Model, corpus: Corpus, work: PathLike | None = None, encode: Encode | None = None
) -> Model:
    """A built-in model with new trees and Gaussians; or with its trees, on an encoder's states."""
    utterances = cut_corpus(model.system(), corpus).utterances
    sentences = Texts.of(utterances, model.lexicon).for_utterances(utterances)
    # Numbered words stay as they are, whatever the language's punctuation.
    names = {word: f"w{n}" for n, word in enumerate(dict.fromkeys(w for s in sentences for w in s))}
    entries = {name: w.pronunciations or [Pronunciation((GARBAGE,))] for w, name in names.items()}
    # With a word of all phones, the inventory is that of the built-in model.
    phones = model.acoustic.inventory.phones[FIRST_PHONE:]
    lexicon = Lexicon(entries | {"phones": [Pronunciation(phones)]}, Letters())
    texts = (" ".join(map(names.__getitem__, sentence)) for sentence in sentences)
    stages = (encode, Reestimate(passes=4)) if encode else (Triphones(size=0.5, passes=8), Sat())
    trained = train(
        Corpus(tuple(replace(u, text=text) for u, text in zip(utterances, texts, strict=True))),
        lexicon=lexicon,
        recipe=Recipe(
            (Aligned(by=model.speaker_independent), *stages, Boundaries()),
            model.front_end,
            lm_order=1,
        ),
        work=work,
    )
    history = replace(trained.history, recipe=model.history.recipe)
    return replace(trained, lexicon=model.lexicon, lm=model.lm, history=history)
