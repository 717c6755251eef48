"""A dictionary with the pauses that Kaldi and MFA learn for its words."""

from collections import defaultdict

from senone.lexicon import Lexicon
from senone.lexicon.dictionary import read_with_pauses
from senone.runtime.files import PathLike
from senone.search.word_table import Pauses

_LEAST = 0.001


def dictionary_of(source: PathLike | Lexicon | None, usual: float = 0.5) -> tuple[Lexicon, Pauses]:
    """The words, and their pauses. `usual` is the probability of one after any other word.

    The columns are those of Chen et al. (2015). They belong to pronunciations, and pauses belong
    to words here, so a word takes those of its likeliest pronunciation.
    """
    usual = _clipped(usual)
    if source is None or isinstance(source, Lexicon):
        return Lexicon() if source is None else source, Pauses(usual)
    lexicon, rows = read_with_pauses(source)
    by_word = defaultdict(list)
    for word, columns in rows:
        by_word[lexicon.key(word)].append(columns)
    after, before = {}, {}
    for key, own in by_word.items():
        _, pausing, paused, unpaused = max(own)
        # MFA writes 0 for what it has not estimated.
        if pausing > 0 and pausing != usual:
            after[key] = _clipped(pausing)
        paused, unpaused = (_clipped(x, 1 / _LEAST) if x > 0 else 1 for x in (paused, unpaused))
        if paused != unpaused:
            before[key] = paused / unpaused
    return lexicon, Pauses(usual, after, before)


def _clipped(value: float, most: float = 1 - _LEAST) -> float:
    return min(max(value, _LEAST), most)
