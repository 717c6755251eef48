from itertools import combinations, product

import numpy as np
import pytest

from senone.acoustic import ContextTree, Inventory, Topology
from senone.acoustic.inventory import (
    FIRST_PHONE,
    GENDER,
    LEFT,
    POSITION,
    RIGHT,
    STATE,
    STRESS,
    UNIT,
)
from senone.acoustic.questions import find_questions
from senone.acoustic.tying import Tying, tie
from senone.runtime.errors import SenoneError

FILLER, PHONE = Topology.left_to_right(3), Topology.left_to_right(2)
INVENTORY = Inventory(Inventory.of_phones("aeimn", PHONE).units, (FILLER,) * 2 + (PHONE,) * 5)
A, E, I, M, N = PHONES = range(FIRST_PHONE, len(INVENTORY))  # noqa: E741
NEIGHBOURS = [0, *PHONES]
HMMS = [(0, 0, 0, 0), (0, 1, 0, 0), *product(NEIGHBOURS, PHONES, NEIGHBOURS, range(4))]
CONTEXTS = INVENTORY.state_contexts(np.array(HMMS))
MONOPHONES = ContextTree.monophones(INVENTORY)


def grow_tree(inventory, contexts, moments, senones, least_frames):
    return tie(inventory, contexts, moments, Tying(least_frames=least_frames), senones)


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
    columns, members, _ = find_questions(INVENTORY, CONTEXTS, moments)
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


def noisy(seed=0, contexts=CONTEXTS):
    """Moments in which every part of the context matters."""
    random = np.random.default_rng(seed)
    effects = sum(random.normal(0, 1, (8, 3))[column] for column in contexts.T)
    means = effects + random.normal(0, 0.3, effects.shape)
    return moments_of(means, random.uniform(1, 30, len(contexts)))


def senones_by(moments, senones=10_000, least_gain=0.0, seen=slice(None), **settings):
    tree = tie(INVENTORY, CONTEXTS[seen], moments[seen], Tying(**settings), senones, least_gain)
    found = tree.senones(CONTEXTS)
    assert set(found[seen]) == set(range(tree.senone_count))
    return found


def depends_only_on(senones, *columns):
    return len(set(zip(senones, *columns, strict=True))) == len(set(zip(*columns, strict=True)))


@pytest.mark.parametrize("tying", ["trees", "bottom-up", "untied"])
@pytest.mark.parametrize(("context", "side"), [("left", LEFT), ("right", RIGHT)])
def test_biphones_heed_one_neighbour(tying, context, side):
    senones = senones_by(noisy(), context=context, tags=(), tying=tying)
    assert depends_only_on(senones, *CONTEXTS.T[[side, UNIT, STATE]])
    assert not depends_only_on(senones, *CONTEXTS.T[[UNIT, STATE]])


@pytest.mark.parametrize("tying", ["trees", "bottom-up", "untied"])
def test_word_internal_units_ignore_other_words(tying):
    senones = senones_by(noisy(), cross_word=False, tags=(), tying=tying)
    left, unit, right, position, state = CONTEXTS.T[:5]
    inner = (left * np.isin(position, [0, 2]), right * np.isin(position, [0, 1]))
    assert depends_only_on(senones, unit, state, *inner)
    assert not any(depends_only_on(senones, unit, state, side) for side in inner)


@pytest.mark.parametrize(("tag", "column"), [("stress", STRESS), ("gender", GENDER)])
@pytest.mark.parametrize("tying", ["trees", "untied"])
def test_a_tag_is_asked_about_only_if_it_is_chosen(tag, column, tying):
    contexts = np.tile(CONTEXTS, (2, 1))
    contexts[len(CONTEXTS) :, column] = 1
    for tags in [(), (tag,)]:
        tree = tie(INVENTORY, contexts, noisy(0, contexts), Tying(tags=tags, tying=tying), 100)
        assert np.array_equal(*np.split(tree.senones(contexts), 2)) != bool(tags)
    for value, half in enumerate(np.split(tree.senones(contexts), 2)):
        settled, kept = tree.given(column, value).pruned()
        assert not settled.asks(column)
        assert np.array_equal(kept[settled.senones(CONTEXTS)], half)


def test_untied_contexts_back_off_to_the_nearer_biphone_and_then_to_the_monophone():
    counts = {(E, I): 50, (E, M): 12, (E, N): 13, (I, I): 9, (M, I): 14, (N, N): 30, (N, E): 8}
    seen = INVENTORY.state_contexts(np.array([(a, A, b, 0) for a, b in counts]))
    moments = moments_of(np.zeros((len(seen), 1)), np.repeat([*counts.values()], 2))
    tree = tie(INVENTORY, seen, moments, Tying(tying="untied"), 0)

    def groups(state):
        pairs = [*counts, (E, E), (A, I), (A, A)]
        senones = tree.senones(np.array([(a, A, b, 0, state) for a, b in pairs]))
        return {
            frozenset(p for p, s in zip(pairs, senones, strict=True) if s == k) for k in senones
        }

    own = {frozenset([(E, I)]), frozenset([(N, N)])}
    assert groups(0) - own == {
        frozenset([(E, M), (E, N), (E, E)]),
        frozenset([(I, I), (M, I), (N, E), (A, I), (A, A)]),
    }
    assert groups(1) - own == {
        frozenset([(I, I), (M, I), (A, I)]),
        frozenset([(E, M), (E, N), (N, E), (E, E), (A, A)]),
    }


@pytest.mark.parametrize("least_frames", [0, 100])
def test_every_unseen_context_backs_off_to_a_senone_with_frames(least_frames):
    moments, seen = noisy(), np.random.default_rng(0).random(len(CONTEXTS)) < 0.3
    seen[:6] = True
    senones = senones_by(moments, seen=seen, tying="untied", least_frames=least_frames)
    frames = np.bincount(senones[seen], moments[seen, -1])
    assert frames[4:].min() >= least_frames and frames[senones].min() > 0


def merging_losses(moments, senones):
    """Of each pair of senones of one state."""
    states = dict(zip(senones, MONOPHONES.senones(CONTEXTS), strict=True))
    sums = {senone: moments[senones == senone].sum(0) for senone in states}
    return {
        (a, b): likelihood(pair, np.arange(2)) - likelihood(pair, np.zeros(2))
        for a, b in combinations(states, 2)
        if states[a] == states[b]
        for pair in [np.array([sums[a], sums[b]])]
    }


def test_bottom_up_clustering_merges_the_closest_pair_each_time():
    moments, settings = noisy(), {"context": "left"}
    senones = senones_by(moments, tying="untied", **settings)
    while len(set(senones)) > 20:
        losses = merging_losses(moments, senones)
        kept, gone = min(losses, key=losses.get)
        senones[senones == gone] = kept
    found = senones_by(moments, 20, tying="bottom-up", **settings)
    assert len(set(found)) == 20 == len(set(zip(found, senones, strict=True)))


def test_the_final_merge_leaves_no_pair_closer_than_the_least_gain():
    moments = noisy()
    apart, merged = (
        tie(INVENTORY, CONTEXTS, moments, Tying(least_gain=60, merge=merge), 10_000, 60).senones(
            CONTEXTS
        )
        for merge in (False, None)
    )
    assert depends_only_on(merged, apart)
    assert min(merging_losses(moments, apart).values()) < 60
    assert min(merging_losses(moments, merged).values()) >= 60


def test_a_split_of_whole_hmms_is_the_best_for_all_their_states_together():
    moments = noisy()
    columns, members, _ = find_questions(INVENTORY, CONTEXTS, moments)
    start = MONOPHONES.senones(CONTEXTS)
    splits = (
        start + 100 * (own[CONTEXTS[:, column]] & (CONTEXTS[:, UNIT] == unit))
        for unit in PHONES
        for column, own in zip(columns, members, strict=True)
    )
    senones = senones_by(moments, MONOPHONES.senone_count + 3, whole_hmms=True)
    assert len(set(senones)) == MONOPHONES.senone_count + 2
    best = max(likelihood(moments, split) for split in splits)
    assert likelihood(moments, senones) == pytest.approx(best)


@pytest.mark.parametrize("tying", ["trees", "bottom-up", "untied"])
def test_whole_hmms_share_all_their_states_or_none(tying):
    firsts, seconds = senones_by(noisy(), 60, whole_hmms=True, tying=tying)[6:].reshape(-1, 2).T
    assert len(set(firsts)) > 20 and not set(firsts) & set(seconds)
    assert depends_only_on(firsts, seconds) and depends_only_on(seconds, firsts)


@pytest.mark.parametrize(("roots", "count"), [("phone", 5), ("vowels", 2), ("global", 1)])
def test_pooled_roots_start_from_fewer_senones_and_can_part_all_states(roots, count):
    means = np.random.default_rng(0).normal(0, 5, (14, 3))[MONOPHONES.senones(CONTEXTS)]
    moments = moments_of(means, np.full(len(CONTEXTS), 10))
    pooled = senones_by(moments, 1, roots=roots)
    assert len(set(pooled[6:])) == count
    assert roots != "vowels" or depends_only_on(pooled[6:], CONTEXTS[6:, UNIT] >= M)
    senones, monophones = senones_by(moments, 99, 1.0, roots=roots), MONOPHONES.senones(CONTEXTS)
    assert depends_only_on(senones, monophones) and depends_only_on(monophones, senones)


@pytest.mark.parametrize("whole_hmms", [False, True])
def test_states_that_other_arcs_leave_share_no_senone(whole_hmms):
    skipping = Topology(((0, 1, 2), (1, 2), (2, 3)))
    inventory = Inventory(
        INVENTORY.units, (FILLER, FILLER, PHONE, skipping, FILLER, PHONE, skipping)
    )
    contexts = inventory.state_contexts(np.array(HMMS))
    tying = Tying(roots="global", whole_hmms=whole_hmms)
    tree = tie(inventory, contexts, noisy(0, contexts), tying, 12)
    uses = tree.uses(inventory)
    assert set(zip(*uses, strict=True)) == set(
        zip(*contexts.T[[UNIT, STATE]], tree.senones(contexts), strict=True)
    )
    units, states, senones = (column[uses[0] >= FIRST_PHONE] for column in uses)
    arcs = [len(inventory.topologies[u].successors[s]) for u, s in zip(units, states, strict=True)]
    assert depends_only_on(arcs, senones) and not depends_only_on(units, senones)


def test_looking_ahead_finds_an_effect_of_two_questions_together():
    state = (CONTEXTS[:, UNIT] == A) & (CONTEXTS[:, STATE] == 0)
    left, right = (np.isin(CONTEXTS[:, side], [A, E, I]) for side in (LEFT, RIGHT))
    effect = state * (3.0 * (left ^ right) + 0.05 * left + 0.5 * (CONTEXTS[:, POSITION] == 0))
    moments = moments_of(effect[:, None], np.full(len(CONTEXTS), 20))
    greedy, wiser = (
        senones_by(moments, MONOPHONES.senone_count + 3, questions="phonetic", look_ahead=tried)
        for tried in (0, 100)
    )
    assert depends_only_on((left ^ right)[state], wiser[state])
    assert likelihood(moments, wiser) > likelihood(moments, greedy) + 500


@pytest.mark.parametrize(
    "settings",
    [
        {"context": "triphone"},
        {"tags": ("tone",)},
        {"tags": "stress"},
        {"questions": ()},
        {"least_frames": -1},
        {"tying": "untied", "roots": "global"},
        {"tying": "bottom-up", "questions": "phonetic"},
    ],
    ids=str,
)
def test_settings_that_mean_nothing_are_refused(settings):
    with pytest.raises(SenoneError):
        Tying(**settings)
