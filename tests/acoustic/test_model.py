from dataclasses import replace

import numpy as np
import pytest
from acoustic.reference import random_mixtures

from senone.acoustic import AcousticModel, ContextTree, Inventory, Topology
from senone.acoustic.inventory import LEFT
from senone.acoustic.tree import LEAF
from senone.runtime.errors import SenoneError


@pytest.fixture
def model():
    """Two phones of one state; node 5, the second of them, asks about its left neighbour."""
    filler, phone = Topology(((0, 1), (1, 2), (2, 3, 0))), Topology.left_to_right(1)
    inventory = Inventory(Inventory.of_phones("ab", phone).units, (filler, filler, phone, phone))
    tree = ContextTree(
        roots=ContextTree.monophones(inventory).roots,
        questions=np.array([LEAF] * 5 + [0, LEAF, LEAF]),
        children=np.array([0, 1, 2, 3, 4, 6, 5, 6]),
        columns=np.array([LEFT]),
        members=np.array([[False, False, True, False]]),
    )
    mixtures = random_mixtures(np.random.default_rng(0), [2] * 7, 3)
    return AcousticModel(inventory, tree, mixtures, np.full((7, 3), -1, np.float32))


def test_a_sound_model_passes_for_its_own_features_only(model):
    model.check(3)
    assert model.speech_senones.tolist() == [False] * 4 + [True] * 3
    assert model.garbage_senone == 3
    with pytest.raises(SenoneError):
        model.check(4)


@pytest.mark.parametrize(
    ("part", "name", "index", "value"),
    [
        ("tree", "roots", (2, 0), 8),
        ("tree", "roots", (2, 0), -1),
        ("tree", "roots", (0, 0), 5),
        ("tree", "questions", 5, 1),
        ("tree", "questions", 5, -2),
        ("tree", "children", 5, 5),
        ("tree", "children", 5, 7),
        ("tree", "children", 7, 7),
        ("tree", "children", 7, -1),
        ("tree", "columns", 0, 7),
        ("tree", "columns", 0, -1),
        ("mixtures", "offsets", 0, -1),
        ("mixtures", "offsets", 3, 4),
        ("mixtures", "offsets", -1, 15),
        ("mixtures", "weights", 0, 0),
        ("mixtures", "means", 0, np.nan),
        ("mixtures", "variances", 0, 0),
        ("mixtures", "variances", 0, np.inf),
    ],
    ids=str,
)
def test_a_damaged_value_is_refused(model, part, name, index, value):
    getattr(getattr(model, part), name)[index] = value
    with pytest.raises(SenoneError):
        model.check(3)


@pytest.mark.parametrize(
    "damage",
    [
        lambda array: array[:-1],
        lambda array: array[None],
        lambda array: np.array(array.flat[0]),
        lambda array: array.astype(int if array.dtype.kind == "f" else float),
    ],
    ids=["short", "nested", "scalar", "type"],
)
def test_an_array_of_the_wrong_shape_or_type_is_refused(model, damage):
    damaged = [replace(model, transitions=damage(model.transitions))]
    for part in ("tree", "mixtures"):
        for name, array in vars(whole := getattr(model, part)).items():
            if isinstance(array, np.ndarray):
                damaged.append(replace(model, **{part: replace(whole, **{name: damage(array)})}))
    for each in damaged:
        with pytest.raises(SenoneError):
            each.check(3)


@pytest.mark.parametrize(
    "successors", [(), ((0,),), ((0, 2),), ((-1, 1),), ((1, 1),), ((0, 2), (1, 2))], ids=str
)
def test_a_topology_that_does_not_lead_through_its_states_is_refused(successors):
    with pytest.raises(SenoneError):
        Topology(successors)


def test_phones_that_differ_in_stress_share_a_unit():
    inventory = Inventory.of_phones(["B", "AH0", "AH1"], Topology.left_to_right(3))
    assert [inventory.number(phone) for phone in ("AH0", "AH2", "B", "Z")] == [2, 2, 3, None]


def test_arcs_are_listed_for_each_hmm():
    inventory = Inventory.of_phones("a", Topology(((0, 1, 2), (1, 2))))
    inside, leaving = (inventory.arcs(np.array([2, 2]), leaving=flag) for flag in (False, True))
    assert np.column_stack(leaving).tolist() == [
        [0, 0, 2, 2],
        [0, 1, 2, 1],
        [1, 0, 2, 2],
        [1, 1, 2, 1],
    ]
    assert np.column_stack(inside)[3:].tolist() == [[1, 0, 0, 0], [1, 0, 1, 1], [1, 1, 1, 0]]
