"""What every reader ends with: its parts, checked and joined into a `Model`."""

from typing import Any

from senone.acoustic import AcousticModel
from senone.corpus import is_tag
from senone.features import FrontEnd
from senone.lexicon import Lexicon
from senone.lm import estimate
from senone.model import Model
from senone.model.parts import History
from senone.model.vocabulary import check_phones


def assembled(
    toolkit: str, front_end: FrontEnd, acoustic: AcousticModel, lexicon: Lexicon, **parts: Any
) -> Model:
    """A model that finds the words of `lexicon` equally likely. `parts` are its other fields."""
    check_phones(lexicon, acoustic.inventory)
    silent = {key for key, output in parts.get("outputs", {}).items() if not output}
    words = [word for word in lexicon.spellings if not is_tag(word)]
    words = [word for word in words if lexicon.key(word) not in silent] if silent else words
    lm = estimate([words or ["<unk>"]], 1)
    history = History(recipe={"imported_from": toolkit})
    model = Model(front_end, acoustic, lexicon, lm, history=history, **parts)
    model.check()
    return model
