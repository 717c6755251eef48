"""The aligned words of many utterances, held in arrays, and what is counted on them."""

from collections.abc import Iterator, Mapping
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from senone.evaluation.confidence import normalised_cross_entropy
from senone.evaluation.edits import GAP, Costs
from senone.evaluation.networks import Networks
from senone.evaluation.wavefront import match_networks, needs_network
from senone.runtime.arrays import Ints, Records, group_offsets

_EDITS = "CSDI"
_CORRECT, _SUBSTITUTED, _DELETED, _INSERTED = range(len(_EDITS))


class Pair(NamedTuple):
    """Two aligned words, as their files spell them. None stands opposite an unpaired word."""

    reference: str | None
    hypothesis: str | None
    edit: str
    """C for correct, as an unpaired optional word is too; S, D or I for the errors."""


class Matches(Mapping[str, tuple[Pair, ...]]):
    """The pairs of each utterance, which are made when they are asked for."""

    def __init__(self, said: Networks, heard: Networks, costs: Costs) -> None:
        self._numbers = {id: number for number, id in enumerate(said.ids)}
        self._owners, i, j = match_networks(said, heard, costs)
        self._offsets = group_offsets(self._owners, len(self)).tolist()
        unpaired = np.where(j == GAP, _DELETED, np.where(i == GAP, _INSERTED, _SUBSTITUTED))
        same = _at(said.keys, i, GAP) == _at(heard.keys, j, GAP)
        alone = (i == GAP) | (j == GAP)
        excused = alone & (_at(said.optional, i, False) | _at(heard.optional, j, False))
        self._edits = np.where(same | excused, _CORRECT, unpaired)
        self._spellings = _at(said.texts[1], i, None), _at(heard.texts[1], j, None)
        sides = (said, i, (i != GAP) & ~excused), (heard, j, (j != GAP) & ~excused)
        self._keys = [(side.texts[0, nodes[has]], self._owners[has]) for side, nodes, has in sides]
        self._confidences = None if heard.confidences is None else _at(heard.confidences, j, np.nan)
        self.with_choices = frozenset(compress(self, needs_network(said) | needs_network(heard)))

    def __len__(self) -> int:
        return len(self._numbers)

    def __iter__(self) -> Iterator[str]:
        return iter(self._numbers)

    def __repr__(self) -> str:
        return repr(dict(self))

    def __getitem__(self, id: str) -> tuple[Pair, ...]:
        number = self._numbers[id]
        own = slice(*self._offsets[number : number + 2])
        edits = map(_EDITS.__getitem__, self._edits[own].tolist())
        return tuple(map(Pair, *(each[own].tolist() for each in self._spellings), edits))

    def counts(self) -> list[list[int]]:
        """For each utterance, the fields of `Counts`."""
        edits = np.bincount(self._owners * 4 + self._edits, minlength=len(self) * 4).reshape(-1, 4)
        said, heard = (list(self._texts(*side)) for side in self._keys)
        words, errors = edits[:, :_INSERTED].sum(1), edits[:, _SUBSTITUTED:]
        letters = [*map(len, said)], [*map(Levenshtein.distance, said, heard)]
        return np.column_stack(
            [np.ones_like(words), errors.any(1), words, errors, *letters]
        ).tolist()

    def cross_entropy(self) -> float | None:
        """The normalised cross entropy of the confidences, if they are all probabilities."""
        if self._confidences is None:
            return None
        heard = ~np.isnan(self._confidences)
        if not (abs((confidences := self._confidences[heard]) - 0.5) <= 0.5).all():
            return None
        return normalised_cross_entropy(confidences, self._edits[heard] == _CORRECT)

    def _texts(self, keys: Records, owners: Ints) -> Iterator[str]:
        words, offsets = keys.tolist(), group_offsets(owners, len(self)).tolist()
        return (" ".join(words[start:end]) for start, end in pairwise(offsets))


def _at(values: Records, nodes: Ints, gap: object) -> Records:
    """The values of `nodes`, and `gap` where there is no node."""
    return np.append(values, np.array([gap], values.dtype))[nodes]
