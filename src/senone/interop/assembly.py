"""The last step of every importer: its parts, checked and joined into a `Model`."""

from collections.abc import Mapping
from typing import Any

from senone.acoustic import AcousticModel, Inventory
from senone.corpus import is_tag
from senone.features import FrontEnd
from senone.lexicon import Lexicon
from senone.lm import NgramModel, estimate
from senone.model import History, Model
from senone.recognition.vocabulary import check_phones
from senone.runtime.errors import examples
from senone.runtime.progress import log


def assembled(
    toolkit: str, front_end: FrontEnd, acoustic: AcousticModel, lexicon: Lexicon, **parts: Any
) -> Model:
    """Build a `Model`, with `parts` as its other fields. Without an `lm`, it gets `flat_lm`."""
    lexicon = sayable(lexicon, acoustic.inventory)
    lm = parts.pop("lm", None) or flat_lm(lexicon, parts.get("outputs", {}))
    history = History(recipe={"imported_from": toolkit})
    model = Model(front_end, acoustic, lexicon, lm, history=history, **parts)
    model.check()
    return model


def sayable(lexicon: Lexicon, inventory: Inventory) -> Lexicon:
    """Without the pronunciations that have a phone that the model lacks, as MFA has it.

    Published dictionaries are often newer than their models. If most words would be lost, the two
    do not belong together, and the lexicon is refused.
    """
    if not (lacking := {phone for phone in lexicon.phones if inventory.number(phone) is None}):
        return lexicon
    kept, affected = {}, []
    for word, (_, ways) in zip(lexicon.spellings, lexicon.items(), strict=True):
        kept[word] = [way for way in ways if lacking.isdisjoint(way.phones)]
        affected += [word] * (len(kept[word]) < len(ways))
    if 2 * sum(map(bool, kept.values())) <= len(kept):
        check_phones(lexicon, inventory)
    log.warning(
        f"The model lacks the phones {examples(sorted(lacking))}, so the pronunciations that have "
        f"them are left out, in {len(affected):,} words: {examples(affected)}"
    )
    return Lexicon(kept, lexicon.speller)


def flat_lm(lexicon: Lexicon, outputs: Mapping[str, str]) -> NgramModel:
    """A uniform unigram over the words, but for tags and words with an empty output symbol."""
    silent = {key for key, output in outputs.items() if not output}
    words = [word for word in lexicon.spellings if not is_tag(word)]
    words = [word for word in words if lexicon.key(word) not in silent] if silent else words
    return estimate([words or ["<unk>"]], 1)
