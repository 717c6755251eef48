"""Word alignments of references and hypotheses, held in arrays, and their error counts."""

from collections.abc import Iterator, Mapping
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np

from senone.evaluation.confidence import normalised_cross_entropy
from senone.evaluation.edits import GAP, Costs, edit_distance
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

    def __init__(self, ref: Networks, hyp: Networks, costs: Costs) -> None:
        self._numbers = {id: number for number, id in enumerate(ref.ids)}
        self._owners, i, j = match_networks(ref, hyp, costs)
        self._offsets = group_offsets(self._owners, len(self)).tolist()
        unpaired = np.where(j == GAP, _DELETED, np.where(i == GAP, _INSERTED, _SUBSTITUTED))
        same = _at(ref.keys, i, GAP) == _at(hyp.keys, j, GAP)
        alone = (i == GAP) | (j == GAP)
        excused = alone & (_at(ref.optional, i, False) | _at(hyp.optional, j, False))
        self._edits = np.where(same | excused, _CORRECT, unpaired)
        self._spellings = _at(ref.texts[1], i, None), _at(hyp.texts[1], j, None)
        sides = (ref, i, (i != GAP) & ~excused), (hyp, j, (j != GAP) & ~excused)
        self._keys = [(side.texts[0, nodes[has]], self._owners[has]) for side, nodes, has in sides]
        self._confidences = None if hyp.confidences is None else _at(hyp.confidences, j, np.nan)
        self.with_choices = frozenset(compress(self, needs_network(ref) | needs_network(hyp)))

    def __len__(self) -> int:
        return len(self._numbers)

    def __iter__(self) -> Iterator[str]:
        return iter(self._numbers)

    def __repr__(self) -> str:
        return repr(dict(self))

    def __getitem__(self, id: str) -> tuple[Pair, ...]:
        number = self._numbers[id]
        span = slice(*self._offsets[number : number + 2])
        edits = map(_EDITS.__getitem__, self._edits[span].tolist())
        return tuple(map(Pair, *(side[span].tolist() for side in self._spellings), edits))

    def counts(self) -> list[list[int]]:
        """For each utterance, the fields of `Counts`."""
        edits = np.bincount(self._owners * 4 + self._edits, minlength=len(self) * 4).reshape(-1, 4)
        ref, hyp = (list(self._texts(*side)) for side in self._keys)
        words, errors = edits[:, :_INSERTED].sum(1), edits[:, _SUBSTITUTED:]
        letters = [*map(len, ref)], [*map(edit_distance, ref, hyp)]
        return np.column_stack(
            [np.ones_like(words), errors.any(1), words, errors, *letters]
        ).tolist()

    def cross_entropy(self) -> float | None:
        """The normalised cross entropy of the confidences, if they are all probabilities."""
        if self._confidences is None:
            return None
        is_scored = ~np.isnan(self._confidences)
        if not (abs((confidences := self._confidences[is_scored]) - 0.5) <= 0.5).all():
            return None
        return normalised_cross_entropy(confidences, self._edits[is_scored] == _CORRECT)

    def _texts(self, keys: Records, owners: Ints) -> Iterator[str]:
        words, offsets = keys.tolist(), group_offsets(owners, len(self)).tolist()
        return (" ".join(words[start:end]) for start, end in pairwise(offsets))


def _at(values: Records, nodes: Ints, gap: object) -> Records:
    """The values of `nodes`, and `gap` where there is no node."""
    return np.append(values, np.array([gap], values.dtype))[nodes]
