"""A word table for a very large vocabulary, in which most words have a unit for each letter.

Those words are kept as arrays, since making objects for them would take far longer than the rest.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import repeat
from typing import Any, Self, TypeVar

import numpy as np

from senone.acoustic import Inventory
from senone.lexicon import Pronunciation, Word
from senone.runtime.arrays import Floats, offsets_of
from senone.search.word_table import Pauses, WordTable, pause_log_probs

Item = TypeVar("Item")


@dataclass(frozen=True, eq=False)
class SpelledWords(WordTable):
    """The rows of `head`, and then a row and a variant for each of `spelled`."""

    head: WordTable
    spelled: Sequence[str]

    @classmethod
    def after(
        cls,
        head: WordTable,
        labels: Sequence[str],
        keys: Sequence[str],
        inventory: Inventory,
        pauses: Pauses,
    ) -> Self:
        """`keys` are those of `Lexicon.plain_keys`."""
        letters = np.frombuffer("".join(keys).encode("utf-32-le"), np.uint32)
        units = np.zeros(letters.max() + 1, np.int64)
        for code in np.flatnonzero(np.bincount(letters)).tolist():
            units[code] = inventory.number(chr(code))
        lengths, unmarked = np.fromiter(map(len, keys), np.int64), (0, len(keys))
        odds = np.log(np.fromiter(map(pauses.before.get, keys, repeat(1.0)), float))
        return cls(
            words=_Extended(head.words, keys, partial(_word, labels, keys)),
            first_variants=np.append(
                head.first_variants, len(head.variants) + 1 + np.arange(len(keys))
            ),
            variants=_Extended(head.variants, keys, partial(_variant, keys)),
            first_units=np.append(head.first_units[:-1], len(head.units) + offsets_of(lengths)),
            units=np.append(head.units, units[letters]),
            pause_log_probs=np.vstack([head.pause_log_probs, pause_log_probs(keys, pauses)]),
            paused_log_odds=np.append(head.paused_log_odds, odds),
            continues=np.pad(head.continues, unmarked),
            joins=np.pad(head.joins, unmarked),
            head=head,
            spelled=labels,
        ).placed(inventory)

    @cached_property
    def labels(self) -> list[str]:
        return [*self.head.labels, *self.spelled]

    @property
    def unpronounced(self) -> list[int]:
        return self.head.unpronounced

    @cached_property
    def variant_log_probs(self) -> Floats:
        return np.pad(self.head.variant_log_probs, (0, len(self.spelled)))


def _variant(keys: Sequence[str], n: int) -> Pronunciation:
    return Pronunciation(tuple(keys[n]))


def _word(labels: Sequence[str], keys: Sequence[str], n: int) -> Word:
    return Word(labels[n], keys[n], (_variant(keys, n),))


class _Extended(Sequence[Item]):
    """A sequence, and after it an item for each of `keys`, which is made when it is asked for."""

    def __init__(self, head: Sequence[Item], keys: Sequence[str], make: Callable[[int], Item]):
        self._head, self._places, self._make = head, range(len(head) + len(keys)), make

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(at := self._places[index], range):
            return [self[n] for n in at]
        return self._head[at] if at < len(self._head) else self._make(at - len(self._head))
