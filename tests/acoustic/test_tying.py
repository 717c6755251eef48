from itertools import product

import numpy as np
import pytest

from senone.acoustic import ContextTree, Inventory, Topology
from senone.acoustic.inventory import FIRST_PHONE, LEFT, POSITION, RIGHT, STATE, UNIT
from senone.acoustic.questions import find_questions
from senone.acoustic.tying import grow_tree

FILLER, PHONE = Topology.left_to_right(3), Topology.left_to_right(2)
INVENTORY = Inventory(Inventory.of_phones("aeimn", PHONE).units, (FILLER,) * 2 + (PHONE,) * 5)
A, E, I, M, N = PHONES = range(FIRST_PHONE, len(INVENTORY))  # noqa: E741
NEIGHBOURS = [0, *PHONES]
HMMS = [(0, 0, 0, 0), (0, 1, 0, 0), *product(NEIGHBOURS, PHONES, NEIGHBOURS, range(4))]
CONTEXTS = INVENTORY.state_contexts(np.array(HMMS))
MONOPHONES = ContextTree.monophones(INVENTORY)


def moments_of(means, counts):
    return np.column_stack([means, means**2 + 1, np.ones(len(means))]) * counts[:, None]


def sounds(random, dimensions=3):
    """A mean for each context, in which the nasals m and n lie close together."""
    of_units = random.normal(0, 2, (len(INVENTORY), dimensions))
    of_units[[M, N]] = 5 + random.normal(0, 0.1, (2, dimensions))
    return of_units[CONTEXTS[:, UNIT]] + random.normal(0, 0.1, (len(CONTEXTS), dimensions))


def likelihood(moments, labels):
    total = 0.0
    for label in np.unique(labels):
        *sums, count = moments[labels == label].sum(0)
        means, squares = np.split(np.array(sums) / count, 2)
        total -= count / 2 * np.log(squares - means**2).sum()
    return total


def test_monophones_have_a_senone_a_state_but_garbage_has_one():
    senones = MONOPHONES.senones(CONTEXTS)
    assert MONOPHONES.senone_count == 3 + 1 + 5 * 2
    assert senones[:6].tolist() == [0, 1, 2, 3, 3, 3]
    expected = 4 + 2 * (CONTEXTS[6:, UNIT] - FIRST_PHONE) + CONTEXTS[6:, STATE]
    assert np.array_equal(senones[6:], expected)


@pytest.mark.parametrize(("column", "values"), [(LEFT, [M, N]), (RIGHT, [E]), (POSITION, [2, 3])])
def test_a_planted_effect_is_found_and_carries_over_to_unseen_contexts(column, values):
    random = np.random.default_rng(0)
    state = (CONTEXTS[:, UNIT] == A) & (CONTEXTS[:, STATE] == 1)
    affected = state & np.isin(CONTEXTS[:, column], values)
    moments = moments_of(sounds(random) + 2 * affected[:, None], np.full(len(CONTEXTS), 20))
    seen = random.random(len(CONTEXTS)) < 0.5
    tree = grow_tree(INVENTORY, CONTEXTS[seen], moments[seen], MONOPHONES.senone_count + 1, 10)
    senones = tree.senones(CONTEXTS)
    assert len(set(senones[affected])) == len(set(senones[state & ~affected])) == 1
    assert not set(senones[affected]) & set(senones[~affected])


@pytest.mark.parametrize(("dimensions", "least_frames"), [(2, 1), (3, 900), (45, 300)])
def test_each_split_is_the_best_by_brute_force(dimensions, least_frames):
    random = np.random.default_rng(0)
    means = sounds(random, dimensions) + random.normal(size=(len(CONTEXTS), dimensions))
    moments = moments_of(means, random.uniform(1, 30, len(CONTEXTS)))
    columns, members = find_questions(INVENTORY, CONTEXTS, moments)
    answers = [own[CONTEXTS[:, column]] for column, own in zip(columns, members, strict=True)]
    senones = MONOPHONES.senones(CONTEXTS)
    for leaves in MONOPHONES.senone_count + np.arange(1, 5):
        gains = []
        for senone, yes in product(range(4, leaves - 1), answers):
            own, yes = moments[senones == senone], yes[senones == senone]
            if min(own[yes, -1].sum(), own[~yes, -1].sum()) >= least_frames:
                gains.append(likelihood(own, yes) - likelihood(own, np.zeros(len(own))))
        before = likelihood(moments, senones)
        senones = grow_tree(INVENTORY, CONTEXTS, moments, leaves, least_frames).senones(CONTEXTS)
        assert likelihood(moments, senones) - before == pytest.approx(max(gains))


def test_leaves_keep_enough_frames_and_stay_within_one_state():
    random = np.random.default_rng(0)
    moments = moments_of(sounds(random), random.uniform(1, 30, len(CONTEXTS)))
    tree = grow_tree(INVENTORY, CONTEXTS, moments, 10_000, 200)
    senones = tree.senones(CONTEXTS)
    assert 50 < tree.senone_count == len(set(senones))
    assert np.bincount(senones, moments[:, -1])[4:].min() >= 200
    assert len(set(zip(senones, MONOPHONES.senones(CONTEXTS), strict=True))) == tree.senone_count
    assert senones[:6].tolist() == [0, 1, 2, 3, 3, 3]


@pytest.mark.parametrize("units", [[], [0], [A], [0, A, M]], ids=str)
def test_units_without_frames_and_a_constant_feature_still_give_every_context_a_senone(units):
    moments = moments_of(sounds(np.random.default_rng(0)), np.full(len(CONTEXTS), 20))
    moments[:, [0, 3]] = 0
    seen = np.isin(CONTEXTS[:, UNIT], units)
    tree = grow_tree(INVENTORY, CONTEXTS[seen], moments[seen], 30, 10)
    senones = tree.senones(CONTEXTS)
    assert set(senones) == set(range(tree.senone_count))
    assert np.array_equal(senones[~seen], MONOPHONES.senones(CONTEXTS[~seen]))
