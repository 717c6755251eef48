"""The last step of every importer: its parts, checked and joined into a `Model`."""

from collections.abc import Mapping
from typing import Any

from senone.acoustic import AcousticModel
from senone.corpus import is_tag
from senone.features import FrontEnd
from senone.lexicon import Lexicon
from senone.lm import NgramModel, estimate
from senone.model import History, Model
from senone.recognition.vocabulary import check_phones


def assembled(
    toolkit: str, front_end: FrontEnd, acoustic: AcousticModel, lexicon: Lexicon, **parts: Any
) -> Model:
    """Build a `Model`, with `parts` as its other fields. Without an `lm`, it gets `flat_lm`."""
    check_phones(lexicon, acoustic.inventory)
    lm = parts.pop("lm", None) or flat_lm(lexicon, parts.get("outputs", {}))
    history = History(recipe={"imported_from": toolkit})
    model = Model(front_end, acoustic, lexicon, lm, history=history, **parts)
    model.check()
    return model


def flat_lm(lexicon: Lexicon, outputs: Mapping[str, str]) -> NgramModel:
    """A uniform unigram over the words, but for tags and words with an empty output symbol."""
    silent = {key for key, output in outputs.items() if not output}
    words = [word for word in lexicon.spellings if not is_tag(word)]
    words = [word for word in words if lexicon.key(word) not in silent] if silent else words
    return estimate([words or ["<unk>"]], 1)
