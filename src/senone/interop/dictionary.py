"""The lexicon of an imported model, with Kaldi's and MFA's silence probabilities."""

from collections import defaultdict
from dataclasses import replace

from senone.acoustic import Inventory
from senone.interop.assembly import flat_lm
from senone.lexicon import Lexicon
from senone.lexicon.dictionary import read_with_pauses
from senone.model import Model
from senone.recognition.vocabulary import check_phones
from senone.runtime.errors import examples
from senone.runtime.files import PathLike
from senone.runtime.progress import log
from senone.search.word_table import Pauses

_LEAST = 0.001


def dictionary_of(
    source: PathLike | Lexicon | None, inventory: Inventory, usual: float = 0.5
) -> tuple[Lexicon, Pauses]:
    """The lexicon, and its silence probabilities. `usual` is that after any other word.

    A line's columns belong to its pronunciation, and pauses belong to words here, so a word takes
    those of its likeliest pronunciation.
    """
    if source is None:
        source = Lexicon()
    lexicon, rows = (source, []) if isinstance(source, Lexicon) else read_with_pauses(source)
    by_word = defaultdict(list)
    for word, columns in rows:
        by_word[word].append(columns)
    usual, after, before = _clipped(usual), {}, {}
    for word, variants in by_word.items():
        _, pausing, paused, unpaused = max(variants, key=lambda columns: columns[0])
        # MFA writes 0 for what it has not estimated.
        if pausing > 0 and pausing != usual:
            after[lexicon.key(word)] = _clipped(pausing)
        if paused != unpaused:
            paused, unpaused = (_clipped(x, 1 / _LEAST) if x > 0 else 1 for x in (paused, unpaused))
            before[lexicon.key(word)] = paused / unpaused
    return _sayable(lexicon, inventory), Pauses(usual, after, before)


def with_first_words(model: Model, source: PathLike | Lexicon) -> Model:
    """Give a lexicon to a model that was imported without one."""
    inventory, pauses, outputs = model.acoustic.inventory, model.pauses, dict[str, str]()
    if model.history.recipe["imported_from"] == "HTK":
        from senone.interop.htk.words import read_words

        lexicon, outputs = read_words(source, inventory)
    else:
        lexicon, pauses = dictionary_of(source, inventory, pauses.usual)
    check_phones(lexicon, inventory)
    has_lm = len(model.lm.words) > len(model.lm.markers)
    lm = model.lm if has_lm else flat_lm(lexicon, outputs)
    return replace(model, lexicon=lexicon, pauses=pauses, lm=lm, outputs=outputs)


def _sayable(lexicon: Lexicon, inventory: Inventory) -> Lexicon:
    """Without the pronunciations that have a phone that the model lacks, as MFA has it.

    Published dictionaries are often newer than their models. If most words would be lost, the two
    do not belong together, and the lexicon stays whole so that it is refused.
    """
    if not (lacking := {phone for phone in lexicon.phones if inventory.number(phone) is None}):
        return lexicon
    kept, affected = {}, []
    for word, (_, ways) in zip(lexicon.spellings, lexicon.items(), strict=True):
        kept[word] = [way for way in ways if lacking.isdisjoint(way.phones)]
        affected += [word] * (len(kept[word]) < len(ways))
    if 2 * sum(map(bool, kept.values())) <= len(kept):
        return lexicon
    log.warning(
        f"The model lacks the phones {examples(sorted(lacking))}, so the pronunciations that have "
        f"them are left out, in {len(affected):,} words: {examples(affected)}"
    )
    return Lexicon(kept, lexicon.speller)


def _clipped(value: float, most: float = 1 - _LEAST) -> float:
    return min(max(value, _LEAST), most)
