"""Matching the words of a lexicon, a language model and an acoustic model, before any work."""

from collections.abc import Sequence

import numpy as np

from senone.acoustic import Inventory
from senone.corpus import is_tag
from senone.lexicon import Lexicon, load_lexicon
from senone.lm import NgramModel
from senone.model.parts import Parts
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike
from senone.runtime.progress import log
from senone.search.decoding import SearchSpace
from senone.search.word_table import WordTable

_EXAMPLES = 8


def examples(words: Sequence[str]) -> str:
    """The first few of `words`, for a message."""
    return ", ".join(words[:_EXAMPLES]) + (", ..." if len(words) > _EXAMPLES else "")


def extended_lexicon(parts: Parts, extra: PathLike | Lexicon | None) -> Lexicon:
    """The model's lexicon, with the entries of `extra` in place of its own."""
    if extra is None:
        return parts.lexicon
    added = load_lexicon(extra)
    check_phones(added, parts.acoustic.inventory)
    return parts.lexicon.merged(added)


def check_phones(lexicon: Lexicon, inventory: Inventory) -> None:
    """Refuse a lexicon that has phones for which there is no HMM."""
    if lacking := [phone for phone in lexicon.phones if inventory.number(phone) is None]:
        raise SenoneError(
            f"the lexicon has phones that the model lacks: {examples(lacking)}. "
            f"Write it in the model's phones: {' '.join(inventory.units[2:])}"
        )


def check_shared_words(lm: NgramModel, lexicon: Lexicon) -> None:
    """Say so if a dictionary lists few of the words of a language model."""
    if lexicon.is_dictionary:
        words = _spoken_words(lm)
        unlisted = [word for word in words.values() if word not in lexicon]
        if 2 * len(unlisted) > len(words):
            log.warning(
                f"The lexicon lacks {len(unlisted):,} of the language model's {len(words):,} words "
                f"({examples(unlisted)}). Do the two belong together?"
            )


def search_space(
    parts: Parts, lm: NgramModel, lexicon: Lexicon, *, quiet: bool = False
) -> SearchSpace:
    """The space of the words of `lm` that can be said. Others are reported, unless `quiet`."""
    spoken = _spoken_words(lm)
    table = WordTable.of(
        lexicon.look_up(list(spoken.values())), parts.acoustic.inventory, parts.pauses
    )
    unsaid = [table.words[row].label for row in table.unpronounced]
    if unsaid and not quiet:
        message = (
            f"{len(unsaid):,} of the language model's {len(spoken):,} words have no pronunciation "
            f"in this model and cannot be recognised: {examples(unsaid)}"
        )
        if len(unsaid) > 0.9 * len(spoken):
            raise SenoneError(f"{message}. Give a lexicon that has them, or another language model")
        log.warning(message)
    return SearchSpace(table, parts.acoustic, lm, np.array(list(spoken), int))


def _spoken_words(lm: NgramModel) -> dict[int, str]:
    return {n: word for n, word in enumerate(lm.words) if n not in lm.markers and not is_tag(word)}
