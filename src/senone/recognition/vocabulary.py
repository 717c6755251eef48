"""Matching the words of a lexicon, a language model and an acoustic model, before any work."""

from collections.abc import Sequence

import numpy as np

from senone.acoustic import Inventory
from senone.corpus import is_tag
from senone.lexicon import Lexicon
from senone.lexicon.texts import Texts
from senone.lm import LanguageModel
from senone.lm.automaton import CompiledModel
from senone.lm.joins import has_pieces
from senone.recognition.system import System
from senone.runtime.collector import without_collections
from senone.runtime.errors import SenoneError, examples
from senone.runtime.progress import log
from senone.search.decoding import SearchSpace
from senone.search.word_table import WordTable

_FEW_WORDS = 5
_SUSPECT_SHARE = 0.25


def check_phones(lexicon: Lexicon, inventory: Inventory) -> None:
    """Refuse a lexicon that has phones for which there is no HMM."""
    if lacking := [phone for phone in lexicon.phones if inventory.number(phone) is None]:
        known = dict.fromkeys(inventory.phones if inventory.by_position else inventory.units)
        raise SenoneError(
            f"the lexicon has phones that the model lacks: {examples(lacking)}. "
            f"Write it in the model's phones: {' '.join(list(known)[2:])}"
        )


def check_language(language: str, texts: Texts) -> None:
    """Refuse text that is mostly foreign to the model. A few guessed words are no sign of that."""
    foreign = [word for word in texts.unlisted if not is_tag(word.label)]
    if not language or len(foreign) < _FEW_WORDS:
        foreign = [word for word in foreign if not word.pronunciations]
    share = sum(texts.unlisted[word] for word in foreign) / max(texts.length, 1)
    if share > 0.5:
        raise SenoneError(
            f"most of the words are foreign to this {language + ' ' * bool(language)}model "
            f"({examples([word.label for word in foreign])}). Train a model on the recordings "
            "themselves, with `senone align --train`; or give a lexicon that has the words"
        )
    # A large dictionary lists the commonest words of its neighbours too, as names and loans.
    if language and share > _SUSPECT_SHARE and len(foreign) >= _FEW_WORDS:
        log.warning(
            f"{share:.0%} of the words are not in the {language} lexicon. If they are of another "
            "language, `senone align --train` will do much better."
        )


def check_shared_words(lm: CompiledModel, lexicon: Lexicon) -> None:
    """Say so if a dictionary lists few of the words of a language model."""
    if lexicon.is_dictionary and not has_pieces(lm.words):
        words = _spoken_words(lm)
        unlisted = [word for word in words.values() if word not in lexicon]
        if 2 * len(unlisted) > len(words):
            log.warning(
                f"The lexicon lacks {len(unlisted):,} of the language model's {len(words):,} words "
                f"({examples(unlisted)}). Do the two belong together?"
            )


@without_collections()
def search_space(system: System, lm: CompiledModel, *, quiet: bool = False) -> SearchSpace:
    """The space of the words of `lm` that can be said. Others are reported, unless `quiet`."""
    if not (spoken := _spoken_words(lm)) and not quiet:
        raise SenoneError("the language model has no words; give one that has")
    table = word_table(system, list(spoken.values()))
    unsaid = [table.words[row].label for row in table.unpronounced]
    if unsaid and not quiet:
        message = (
            f"{len(unsaid):,} of the language model's {len(spoken):,} words have no pronunciation "
            f"in this model and cannot be recognised: {examples(unsaid)}"
        )
        if len(unsaid) > 0.9 * len(spoken):
            raise SenoneError(f"{message}. Give a lexicon that has them, or another language model")
        log.warning(message)
    return SearchSpace(table, system.scorer.acoustic, lm, np.array(list(spoken), int))


def word_table(system: System, labels: Sequence[str]) -> WordTable:
    """The words of a language model, or its pieces, with their pronunciations."""
    inventory, lexicon = system.inventory, system.lexicon
    if inventory.recognises(labels):
        from senone.lexicon.phones import phone_word

        return WordTable.of([*map(phone_word, labels)], inventory, system.pauses)
    if not has_pieces(labels):
        return WordTable.of(lexicon.look_up(labels), inventory, system.pauses)
    from senone.lexicon.pieces import look_up_pieces

    table = WordTable.of(look_up_pieces(lexicon, labels), inventory, system.pauses)
    return table.as_pieces().placed(inventory)


def is_of_phones(lm: LanguageModel | CompiledModel, inventory: Inventory) -> bool:
    """Whether a model of phones is to recognise phones with `lm`, and not words."""
    return inventory.recognises(word for word in lm.words if not is_tag(word))


def _spoken_words(lm: CompiledModel) -> dict[int, str]:
    return {n: word for n, word in enumerate(lm.words) if n not in lm.markers and not is_tag(word)}
