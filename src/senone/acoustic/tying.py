"""State tying: from the statistics of triphone states to a `ContextTree`, in each classical way."""

import os
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from senone.acoustic.clustering import merge_clusters, untied_forest
from senone.acoustic.estimation import pooled, variance_floor
from senone.acoustic.forest import Forest, Items
from senone.acoustic.inventory import (
    FIRST_PHONE,
    GENDER,
    LEFT,
    POSITION,
    RIGHT,
    STATE,
    STRESS,
    UNIT,
    Inventory,
)
from senone.acoustic.phonetics import VOWEL, phonetic_classes
from senone.acoustic.questions import DATA, PHONETIC, Questions, find_questions, listed_questions
from senone.acoustic.splitting import grow_forest
from senone.acoustic.tree import LEAF, ContextTree, word_internal
from senone.runtime.arrays import Floats, Ints
from senone.runtime.errors import SenoneError
from senone.runtime.progress import log
from senone.runtime.settings import check_choice, check_range

Context = Literal["both", "left", "right"]
Method = Literal["trees", "bottom-up", "untied"]
Roots = Literal["state", "phone", "vowels", "global"]
Tag = Literal["position", "stress", "gender"]

_SIDES = {"both": (LEFT, RIGHT), "left": (LEFT,), "right": (RIGHT,)}
_TAGS = {"position": POSITION, "stress": STRESS, "gender": GENDER}


@dataclass(frozen=True, kw_only=True)
class Tying:
    """Which contexts are told apart, and how they come to share senones."""

    context: Context = "both"
    """Triphones, left biphones or right biphones."""
    cross_word: bool = True
    """If false, a neighbour in another word counts as a pause."""
    tags: tuple[Tag, ...] | None = None
    """What else trees may ask about; by default the position in the word. `stress` needs stress
    digits in the lexicon, and `gender` a file `spk2gender`."""
    tying: Method = "trees"
    """Decision trees, bottom-up clustering, or a senone for each context that has `least_frames`.
    Without trees, rarer contexts back off to biphones and then to monophones."""
    whole_hmms: bool = False
    """Contexts share all the states of a unit, or none."""
    questions: str | tuple[str, ...] = DATA
    """One or several of `"data"` (clusters of similar phones), `"phonetic"` (classes of ARPAbet and
    IPA), and the path of a file."""
    roots: Roots = "state"
    """A tree for each state of each phone, for each phone, for vowels and for consonants, or one
    for all. Only states with the same arcs are pooled."""
    look_ahead: int = 0
    """This many of a leaf's best questions are judged together with the splits that would follow.
    """
    least_frames: float = 20.0
    """The least occupancy of each side of a split, or of an untied context: HTK's RO."""
    least_gain: float | None = None
    """The least gain of a split, in log likelihood: HTK's TB."""
    merge: bool | None = None
    """Afterwards merge leaves where that loses under `least_gain`. By default, if that is given."""

    def __post_init__(self) -> None:
        if not isinstance(self.questions, str):  # A recipe is saved as JSON, which has no paths.
            object.__setattr__(self, "questions", tuple(map(os.fspath, self.sources)))
        check_choice("context", self.context, _SIDES)
        check_choice("tying", self.tying, get_args(Method))
        check_choice("roots", self.roots, get_args(Roots))
        if isinstance(self.tags, str):
            raise SenoneError(f'tags must be a list, such as ["{self.tags}"]')
        for tag in self.tags or ():
            check_choice("tag", tag, _TAGS)
        check_range("look_ahead", self.look_ahead, 0, 10_000)
        check_range("least_frames", self.least_frames, 0, 1e9)
        check_range("least_gain", self.least_gain, 0, 1e12)
        if not all(self.sources) or not self.sources:
            raise SenoneError('questions must be "data", "phonetic" or the path of a file')
        of_trees = (self.sources, self.roots, self.look_ahead, self.merge)
        if self.tying != "trees" and of_trees != ((DATA,), "state", 0, None):
            raise SenoneError('questions, roots, look_ahead and merge are for tying = "trees"')

    @property
    def sources(self) -> tuple[str, ...]:
        """Of the questions."""
        is_one = isinstance(self.questions, str | os.PathLike)
        return (str(self.questions),) if is_one else tuple(self.questions)

    @property
    def files(self) -> list[str]:
        """Those of `sources` that are paths."""
        return [source for source in self.sources if source not in (DATA, PHONETIC)]

    @property
    def columns(self) -> tuple[int, ...]:
        """The parts of a context that senones may depend on, but for the unit and the state."""
        usual = ("position",) if self.tying == "trees" else ()
        tags = usual if self.tags is None else self.tags
        return *_SIDES[self.context], *(column for tag, column in _TAGS.items() if tag in tags)

    def check_units(self, inventory: Inventory) -> None:
        """Refuse questions and roots that do not suit the units, and name the units left out."""
        for source in self.sources:
            if source != DATA and (lacking := listed_questions(source, inventory)[1]):
                log.warning(f"No class of the {source} questions has: {' '.join(lacking[:20])}")
        _roots(inventory, self)


def tie(
    inventory: Inventory,
    contexts: Ints,
    moments: Floats,
    tying: Tying,
    senones: int,
    least_gain: float = 0.0,
) -> ContextTree:
    """A tree for states in `contexts`, (n, COLUMNS), whose sums of [x, x², 1] are `moments`.

    Unless they stay untied, they get at most `senones`, or one for each root, and each must earn
    `least_gain` in log likelihood. The pause and the garbage model stay without context.
    """
    contexts = contexts if tying.cross_word else word_internal(contexts)
    roots, monophones = _roots(inventory, tying), ContextTree.monophones(inventory)
    items = _items(inventory, contexts, moments, roots, tying.whole_hmms)
    fillers = monophones.roots[:FIRST_PHONE]
    senones -= int(fillers.max()) + 1
    if tying.tying == "trees":
        pooled = () if tying.roots == "state" else (UNIT, STATE)
        questions = find_questions(
            inventory, contexts, moments, tying.columns + pooled, tying.sources
        )
        limits = (senones, tying.least_frames, least_gain, tying.look_ahead)
        forest = grow_forest(items, questions, *limits)
        if tying.least_gain is not None if tying.merge is None else tying.merge:
            # With no threshold, the weakest split sets one; rounding must not undo that split.
            weakest = 0.999 * min(forest.gains, default=0) * (tying.least_gain is None)
            merge_clusters(forest, items, senones, max(least_gain, weakest))
    else:
        forest, questions = untied_forest(items, inventory, tying.columns, tying.least_frames)
        if tying.tying == "bottom-up":
            merge_clusters(forest, items, senones, least_gain)
    return _assembled(inventory, forest, questions, fillers, roots, tying)


def _roots(inventory: Inventory, tying: Tying) -> Ints:
    """(phones, most states): a root for each state.

    Transitions belong to senones, so states share a root only if the same arcs leave them.
    """
    vowels = _vowels(inventory, tying) if tying.roots == "vowels" else set()
    numbers: dict[Hashable, int] = {}
    roots = np.zeros((len(inventory), inventory.state_counts.max()), np.int64)
    for unit, shape in list(enumerate(inventory.topologies))[FIRST_PHONE:]:
        pool = unit if tying.roots in ("state", "phone") else unit in vowels
        for state, targets in enumerate(shape.successors):
            arcs = state if tying.roots == "state" else tuple(target - state for target in targets)
            key = (pool, shape if tying.whole_hmms else arcs)
            roots[unit, state:] = numbers.setdefault(key, len(numbers))
    return roots[FIRST_PHONE:]


def _vowels(inventory: Inventory, tying: Tying) -> set[int]:
    for source in tying.files:
        for _, units, name in listed_questions(source, inventory)[0]:
            if name.lower() in ("vowel", "vowels"):
                return set(units)
    if not (vowels := phonetic_classes(inventory.phones).get(VOWEL)):
        raise SenoneError(
            'roots = "vowels" finds no vowel of ARPAbet or IPA; give a file of questions that has '
            "a line `Vowel: PHONE PHONE ...`"
        )
    return vowels


def _items(
    inventory: Inventory, contexts: Ints, moments: Floats, roots: Ints, whole_hmms: bool
) -> Items:
    floor, phones = variance_floor(moments), contexts[:, UNIT] >= FIRST_PHONE
    contexts, moments, sizes = contexts[phones], moments[phones], np.ones(roots.max() + 1, int)
    if whole_hmms:
        sizes[roots[:, 0]] = inventory.state_counts[FIRST_PHONE:]
        states = contexts[:, STATE].copy()
        contexts[:, STATE] = 0
        contexts, hmms = np.unique(contexts, axis=0, return_inverse=True)
        by_state = pooled(moments, hmms * sizes.max() + states, len(contexts) * sizes.max())
        moments = by_state.reshape(len(contexts), sizes.max() * moments.shape[1])
    item_roots = roots[contexts[:, UNIT] - FIRST_PHONE, contexts[:, STATE]]
    return Items(contexts, moments, item_roots, sizes, floor)


def _assembled(
    inventory: Inventory,
    forest: Forest,
    questions: Questions,
    fillers: Ints,
    roots: Ints,
    tying: Tying,
) -> ContextTree:
    """The fillers' leaves and then the forest: of whole HMMs, a copy of it for each state."""
    first, nodes = fillers.max() + 1, len(forest.questions)
    last = (inventory.state_counts[FIRST_PHONE:, None] - 1) * tying.whole_hmms
    copies = np.arange(last.max() + 1)[:, None]
    asked, children = np.array(forest.questions), np.array(forest.children)
    children = np.where(asked == LEAF, children * len(copies) + copies, children + nodes * copies)
    roots = roots + nodes * np.minimum(np.arange(roots.shape[1]), last)
    return ContextTree(
        np.vstack([fillers, first + roots]),
        np.concatenate([np.full(first, LEAF), np.tile(asked, len(copies))]),
        np.concatenate([np.arange(first), first + children.ravel()]),
        *questions,
        tying.cross_word,
    ).pruned()[0]
