"""Matching the words of a lexicon, a language model and an acoustic model, before any work."""

from collections.abc import Sequence
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from senone.acoustic import Inventory
from senone.corpus import is_tag
from senone.lexicon import GARBAGE, PAUSE, Lexicon, Word, read_lexicon
from senone.lexicon.texts import Texts
from senone.lm import LanguageModel
from senone.lm.automaton import CompiledModel
from senone.lm.subword_marks import has_subwords
from senone.recognition.system import System
from senone.runtime.arrays import Ints
from senone.runtime.collector import without_collections
from senone.runtime.errors import SenoneError, examples
from senone.runtime.files import PathLike
from senone.runtime.progress import log
from senone.search.word_table import WordTable

if TYPE_CHECKING:
    from senone.search.decoding import SearchSpace

MOST_LETTERS = 20_000_000  # of a vocabulary; its prefix tree takes about 250 bytes for each
_FEW_WORDS, _MANY_WORDS = 5, 2000
_SUSPECT_SHARE = 0.25


def extended_lexicon(lexicon: Lexicon, extra: PathLike | Lexicon, inventory: Inventory) -> Lexicon:
    """`lexicon` with the entries of `extra`, whose words are its `word_list`."""
    added = extra if isinstance(extra, Lexicon) else read_lexicon(extra)
    if not lexicon.mapping:
        check_phones(added, inventory)
    words = (*lexicon.word_list, *added.spellings, *added.word_list)
    return lexicon.merged(added).with_word_list(words)


def with_added_words(lm: LanguageModel, lexicon: Lexicon, inventory: Inventory) -> LanguageModel:
    """`lm`, with the words that the user added to `lexicon` as likely as its unseen words."""
    if not lexicon.word_list or is_of_phones(lm, inventory):
        return lm
    from senone.lm.added_words import with_words
    from senone.lm.grammar import Grammar

    if isinstance(lm, Grammar):
        return lm
    _check_size(lexicon.word_list)
    entries = lexicon.look_up([word for word in lexicon.word_list if not is_tag(word)])
    return with_words(lm, [word.label for word in entries if not _is_filler(word)])


def _check_size(words: Sequence[str]) -> None:
    if (letters := sum(map(len, words))) > MOST_LETTERS:
        raise SenoneError(
            f"the {len(words):,} words to recognise have {letters:,} letters, and the limit is "
            f"{MOST_LETTERS:,}; keep the commonest words, or use a language model of subwords"
        )


def _is_filler(word: Word) -> bool:
    return any(way.phones in ((PAUSE,), (GARBAGE,)) for way in word.pronunciations)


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
    listing = examples([word.label for word in foreign])
    if share > 0.5 and not any(map(str.isalpha, "".join(word.label for word in foreign))):
        raise SenoneError(
            f"most of the words have no letters to read ({listing}). Write numbers out, or give a "
            "lexicon that has them"
        )
    if share > 0.5:
        raise SenoneError(
            f"most of the words are foreign to this {language + ' ' * bool(language)}model "
            f"({listing}). Give a lexicon that has the words; or give no model, as "
            "`senone align` then takes any language"
        )
    # A large dictionary lists the commonest words of its neighbours too, as names and loans.
    if language and share > _SUSPECT_SHARE and len(foreign) >= _FEW_WORDS:
        log.warning(
            f"{share:.0%} of the words are not in the {language} lexicon. If they are of another "
            "language, `senone align` with no model will do much better."
        )


def oov_words(texts: Texts, lexicon: Lexicon) -> dict[str, int]:
    """The OOV words to report, with their counts. Unseen letters are logged."""
    if approximated := texts.approximated(lexicon):
        listing = "; ".join(f"{word}: {how}" for word, how in approximated.items())
        log.warning("Letters that training never saw are read as the nearest known: %s", listing)
    return {
        word.label: count
        for word, count in texts.unlisted.items()
        if lexicon.is_dictionary or word.substitutions or not word.pronunciations
    }


def check_shared_words(lm: CompiledModel, lexicon: Lexicon) -> None:
    """Say so if a dictionary lists few of the words of a language model."""
    if lexicon.is_dictionary and not has_subwords(lm.words):
        words = _spoken_words(lm)
        added = set(lexicon.word_list)
        unlisted = [word for word in words.values() if word not in lexicon and word not in added]
        if 2 * len(unlisted) > len(words):
            log.warning(
                f"The lexicon lacks {len(unlisted):,} of the language model's {len(words):,} words "
                f"({examples(unlisted)}). Do the two belong together?"
            )


@without_collections()
def search_space(system: System, lm: CompiledModel, *, quiet: bool = False) -> "SearchSpace":
    """The search space of the pronounceable words of `lm`. Others are reported, unless `quiet`."""
    if not (spoken := _spoken_words(lm)) and not quiet:
        raise SenoneError("the language model has no words; give one that has")
    _check_size(lm.words)
    table, order = _large_word_table(system, list(spoken.values()))
    lacking = [table.words[row].label for row in table.unpronounced]
    if lacking and not quiet:
        message = (
            f"{len(lacking):,} of the language model's {len(spoken):,} words have no pronunciation "
            f"in this model and cannot be recognised: {examples(lacking)}"
        )
        if len(lacking) > 0.9 * len(spoken):
            raise SenoneError(f"{message}. Give a lexicon that has them, or another language model")
        log.warning(message)
    from senone.search.decoding import SearchSpace  # Aligning needs only the rest of this module.

    return SearchSpace(
        table, system.scorer.acoustic, lm, np.fromiter(spoken, int)[order], system.front_end.hop
    )


def _large_word_table(system: System, labels: Sequence[str]) -> tuple[WordTable, Ints]:
    """A `word_table` whose rows may be in another order, and the index of each row's label."""
    inventory = system.inventory
    is_small = len(labels) < _MANY_WORDS
    if is_small or inventory.specific_words or inventory.recognises(labels) or has_subwords(labels):
        return word_table(system, labels), np.arange(len(labels))
    keys = system.lexicon.plain_keys(labels)
    is_plain = np.fromiter(map(bool, keys), bool)
    others = system.lexicon.look_up([*compress(labels, (~is_plain).tolist())])
    table = WordTable.of(others, inventory, system.pauses)
    if is_plain.any():
        from senone.search.spelled_words import SpelledWords

        plain = [*compress(labels, keys)], [*filter(None, keys)]
        table = SpelledWords.after(table, *plain, inventory, system.pauses)
    return table, np.argsort(is_plain, kind="stable")


def word_table(system: System, labels: Sequence[str]) -> WordTable:
    """The words of a language model, or its subwords, with their pronunciations."""
    inventory, lexicon = system.inventory, system.lexicon
    if inventory.recognises(labels):
        from senone.lexicon.phones import phone_word

        return WordTable.of([*map(phone_word, labels)], inventory, system.pauses)
    if is_of_subwords := has_subwords(labels):
        from senone.lexicon.pieces import look_up_pieces

        words = look_up_pieces(lexicon, labels)
    else:
        words = lexicon.look_up(labels)
    table = WordTable.of(words, inventory, system.pauses)
    return table.as_pieces().placed(inventory) if is_of_subwords else table


def is_of_phones(lm: LanguageModel | CompiledModel, inventory: Inventory) -> bool:
    """Whether a model of phones is to recognise phones with `lm`, and not words."""
    return inventory.recognises(word for word in lm.words if not is_tag(word))


def _spoken_words(lm: CompiledModel) -> dict[int, str]:
    words = dict(enumerate(lm.words))
    for symbol in {*lm.markers, *compress(words, map(is_tag, lm.words))}:
        words.pop(symbol, None)
    return words
