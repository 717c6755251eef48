"""Questions about context, found in the data by clustering the units that sound alike."""

import numpy as np

from senone.acoustic.estimation import means_and_variances, variance_floor
from senone.acoustic.inventory import (
    LEFT,
    POSITION,
    POSITIONS,
    RIGHT,
    STATE,
    UNIT,
    Inventory,
)
from senone.acoustic.tree import value_count
from senone.runtime.arrays import Bools, Floats, Ints

_MOST_CLUSTERED = 200


def find_questions(inventory: Inventory, contexts: Ints, moments: Floats) -> tuple[Ints, Bools]:
    """The `columns` and `members` of a `ContextTree`, from the moments of each context.

    Sets of units come from bottom-up clustering (Beulen and Ney, 1998). It is done twice for
    each side: on the units' middle states, and on the states that touch the unit in question.
    """
    values, floor = value_count(inventory), variance_floor(moments)
    last = inventory.state_counts[contexts[:, UNIT]] - 1

    def sets_by(state: Ints | int) -> Bools:
        rows = np.flatnonzero(contexts[:, STATE] == state)
        totals = np.zeros((values, moments.shape[1]))
        np.add.at(totals, contexts[rows, UNIT], moments[rows])
        return _cluster(totals, floor)

    middle = sets_by(last // 2)
    positions = np.arange(1, 2 ** (POSITIONS - 1))[:, None] >> np.arange(POSITIONS) & 1
    by_column = {
        LEFT: np.unique(np.vstack([middle, sets_by(last)]), axis=0),
        RIGHT: np.unique(np.vstack([middle, sets_by(0)]), axis=0),
        POSITION: np.pad(positions, [(0, 0), (0, values - POSITIONS)]).astype(bool),
    }
    columns = np.repeat(list(by_column), [len(sets) for sets in by_column.values()])
    return columns, np.vstack(list(by_column.values()))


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
        kept, gone = np.unravel_index(losses.argmin(), losses.shape)
        clusters[kept] += clusters[gone]
        members[kept] |= members[gone]
        sets.append(members[kept].copy())
        fits[kept] = fit(clusters[kept])
        losses[gone] = losses[:, gone] = np.inf
        merging = fits[kept] + fits - fit(clusters[kept] + clusters)
        losses[kept] = losses[:, kept] = np.where(np.isinf(losses[kept]), np.inf, merging)
    return np.array(sets, bool).reshape(-1, len(moments))
