"""The lexicon of an imported model, with Kaldi's and MFA's silence probabilities."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from senone.interop.assembly import flat_lm, sayable
from senone.lexicon import Lexicon
from senone.lexicon.dictionary import read_with_pauses
from senone.model import Model
from senone.runtime.files import PathLike
from senone.search.word_table import Pauses

_LEAST = 0.001


def dictionary_of(
    sources: Sequence[PathLike | Lexicon], usual: float = 0.5
) -> tuple[Lexicon, Pauses]:
    """The words of `sources`, of which the later win, and their silence probabilities.

    `usual` is that after any other word. A line's columns belong to its pronunciation, and pauses
    belong to words here, so a word takes those of its likeliest pronunciation.
    """
    read = [(s, []) if isinstance(s, Lexicon) else read_with_pauses(s) for s in sources]
    lexicon = reduce(Lexicon.merged, [words for words, _ in read] or [Lexicon()])
    by_word: dict[str, list[Any]] = {}
    for _, rows in read:
        listed = defaultdict(list)
        for word, columns in rows:
            listed[word].append(columns)
        by_word |= listed
    usual, after, before = _clipped(usual), {}, {}
    for word, variants in by_word.items():
        _, pausing, paused, unpaused = max(variants, key=lambda columns: columns[0])
        # MFA writes 0 for what it has not estimated.
        if pausing > 0 and pausing != usual:
            after[lexicon.key(word)] = _clipped(pausing)
        if paused != unpaused:
            paused, unpaused = (_clipped(x, 1 / _LEAST) if x > 0 else 1 for x in (paused, unpaused))
            before[lexicon.key(word)] = paused / unpaused
    return lexicon, Pauses(usual, after, before)


def with_first_words(model: Model, source: PathLike | Lexicon) -> Model:
    """Give a lexicon to a model that was imported without one."""
    inventory, pauses, outputs = model.acoustic.inventory, model.pauses, dict[str, str]()
    if model.history.recipe["imported_from"] == "HTK":
        from senone.interop.htk.words import read_words

        lexicon, outputs = read_words(source, inventory)
    else:
        lexicon, pauses = dictionary_of([source], pauses.usual)
    lexicon = sayable(lexicon, inventory)
    has_lm = len(model.lm.words) > len(model.lm.markers)
    lm = model.lm if has_lm else flat_lm(lexicon, outputs)
    return replace(model, lexicon=lexicon, pauses=pauses, lm=lm, outputs=outputs)


def _clipped(value: float, most: float = 1 - _LEAST) -> float:
    return min(max(value, _LEAST), most)
