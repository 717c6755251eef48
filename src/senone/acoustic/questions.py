"""Decision-tree questions: clustered from the data, phonetic, from a file, and about tags."""

from collections.abc import Iterable, Sequence
from functools import cache, partial
from typing import NamedTuple, Self

import numpy as np

from senone.acoustic.estimation import means_and_variances, pooled, variance_floor
from senone.acoustic.inventory import (
    FIRST_PHONE,
    GENDER,
    LEFT,
    PAUSE_UNIT,
    POSITION,
    POSITIONS,
    RIGHT,
    STATE,
    STRESS,
    UNIT,
    Inventory,
)
from senone.acoustic.phonetics import phonetic_classes
from senone.acoustic.question_files import matching_units, read_questions
from senone.acoustic.tree import value_count
from senone.runtime.arrays import Bools, Floats, Ints
from senone.runtime.errors import SenoneError

DATA, PHONETIC = "data", "phonetic"
_MOST_CLUSTERED = 200
_TAG_SETS = {
    POSITION: [
        [value for value in range(POSITIONS) if subset >> value & 1]
        for subset in range(1, 2 ** (POSITIONS - 1))
    ],
    STRESS: [[1], [2], [3], [2, 3]],
    GENDER: [[1]],
}

Question = tuple[int, Iterable[int], str]
"""A column of the contexts, the values for which the answer is yes, and a name or nothing."""


class Questions(NamedTuple):
    """The `columns`, `members` and `names` of a `ContextTree`."""

    columns: Ints
    members: Bools
    names: tuple[str, ...]

    @classmethod
    def of(cls, questions: Sequence[Question], inventory: Inventory) -> Self:
        """In the given order."""
        members = np.zeros((len(questions), value_count(inventory)), bool)
        for row, (_, values, _) in zip(members, questions, strict=True):
            row[list(values)] = True
        columns = np.array([column for column, _, _ in questions], np.int64)
        return cls(columns, members, tuple(name for _, _, name in questions))


def find_questions(
    inventory: Inventory,
    contexts: Ints,
    moments: Floats,
    columns: Sequence[int] = (LEFT, RIGHT, POSITION),
    sources: Sequence[str] = (DATA,),
) -> Questions:
    """The distinct questions about `columns`, given the moments of each state in context.

    Sets of units come from `sources`: `DATA`, `PHONETIC`, or the paths of files.
    """
    questions: list[Question] = []
    for source in sources:
        if source == DATA:
            questions += _from_data(inventory, contexts, moments)
        else:
            questions += listed_questions(source, inventory)[0]
    questions += [(column, tags, "") for column, sets in _TAG_SETS.items() for tags in sets]
    for state in range(inventory.state_counts[FIRST_PHONE:].max(initial=0)):
        questions += [(STATE, [state], ""), (STATE, range(state + 1), "")]
    # Units that share a tree can always be told apart.
    questions += [(UNIT, [unit], "") for unit in range(FIRST_PHONE, len(inventory))]
    distinct: dict[tuple[int, frozenset[int]], str] = {}
    for column, values, name in questions:
        if column in columns and not distinct.get(key := (column, frozenset(values))):
            distinct[key] = name
    in_order = sorted(distinct.items(), key=lambda item: item[0][0])
    return Questions.of([(*key, name) for key, name in in_order], inventory)


def listed_questions(source: str, inventory: Inventory) -> tuple[list[Question], list[str]]:
    """Those of `PHONETIC` or of a file, about units; and the phones that none of them names."""
    units, questions = inventory.phones, []
    if source == PHONETIC:
        for column in (LEFT, UNIT, RIGHT):
            classes = phonetic_classes(units, at_end=column == LEFT)
            questions += [(column, yes, name * (len(yes) > 1)) for name, yes in classes.items()]
    else:
        matches = cache(partial(matching_units, units=units))
        for name, side, phones in read_questions(source):
            yes = {unit for phone in phones for unit in matches(phone, wildcards=side is not None)}
            sides = (LEFT, UNIT, RIGHT) if side is None else (side,)
            questions += [(column, yes, name) for column in sides if yes]
    phone_units = range(FIRST_PHONE, len(units))
    # A question for any phone at all shows no knowledge of the phones.
    named = {unit for _, yes, _ in questions if yes != set(phone_units) for unit in yes}
    lacking = [units[unit] for unit in phone_units if unit not in named]
    if len(lacking) == len(phone_units):
        raise SenoneError(
            f"the {source} questions name none of the phones ({' '.join(lacking[:8])} ...); write "
            'classes of these phones in a file, or set questions = "data"'
        )
    if source == PHONETIC:
        alone = [PAUSE_UNIT, *phone_units]
        questions += [(column, {unit}, "") for column in (LEFT, RIGHT) for unit in alone]
    return [*questions], lacking


def _from_data(inventory: Inventory, contexts: Ints, moments: Floats) -> list[Question]:
    """Sets of units by bottom-up clustering (Beulen and Ney, 1998).

    It is done twice for each side: on the units' middle states, and on the states that touch the
    unit in question.
    """
    floor, last = variance_floor(moments), inventory.state_counts[contexts[:, UNIT]] - 1

    def sets_by(state: Ints | int) -> Bools:
        units = np.where(contexts[:, STATE] == state, contexts[:, UNIT], len(inventory))
        return _cluster(pooled(moments, units, len(inventory))[: len(inventory)], floor)

    middle = sets_by(last // 2)
    by_column = {
        LEFT: np.unique(np.vstack([middle, sets_by(last)]), axis=0),
        UNIT: middle,
        RIGHT: np.unique(np.vstack([middle, sets_by(0)]), axis=0),
    }
    return [
        (column, np.flatnonzero(members).tolist(), "")
        for column, sets in by_column.items()
        for members in sets
    ]


def _cluster(moments: Floats, floor: Floats) -> Bools:
    """(sets, units): each of the commonest units alone, and every cluster on the way to one."""

    def fit(rows: Floats) -> Floats:
        return -0.5 * rows[..., -1] * np.log(means_and_variances(rows)[1] + floor).sum(-1)

    commonest = np.argsort(-moments[:, -1], kind="stable")[:_MOST_CLUSTERED]
    units = commonest[moments[commonest, -1] > 0]
    members = np.arange(len(moments)) == units[:, None]
    # Equal weights keep rare units with the ones they sound like, not with each other.
    clusters = moments[units] / moments[units, -1:]
    sets, fits = list(members.copy()), fit(clusters)
    losses = fits[:, None] + fits - fit(clusters[:, None] + clusters)
    np.fill_diagonal(losses, np.inf)
    for _ in range(len(units) - 2):
        kept, merged = np.unravel_index(losses.argmin(), losses.shape)
        clusters[kept] += clusters[merged]
        members[kept] |= members[merged]
        sets.append(members[kept].copy())
        fits[kept] = fit(clusters[kept])
        losses[merged] = losses[:, merged] = np.inf
        merging = fits[kept] + fits - fit(clusters[kept] + clusters)
        losses[kept] = losses[:, kept] = np.where(np.isinf(losses[kept]), np.inf, merging)
    return np.array(sets, bool).reshape(-1, len(moments))
