"""Small random search problems, and their answers by trying every sentence in plain Python."""

import math
import random
from functools import cache
from itertools import product

import numpy as np
from lm.reference import arpa_text, backed_off

from senone.acoustic import AcousticModel, ContextTree, Inventory, Mixtures, Topology
from senone.acoustic.inventory import (
    FIRST_PHONE,
    LEFT,
    PAUSE_UNIT,
    POSITION,
    RIGHT,
    STATE,
    STRESS,
    UNIT,
)
from senone.acoustic.tree import LEAF, value_count
from senone.lexicon import Pronunciation, Word
from senone.lm import read_arpa
from senone.search.word_table import Pauses, WordTable

PHONES, VOWELS = "pqr", ("AA", "IY", "UW")
DIMENSIONS = 3
TOPOLOGIES = [
    Topology.left_to_right(1),
    Topology.left_to_right(2),
    Topology.left_to_right(3),
    Topology(((0, 1, 2), (1, 2), (2, 3))),  # a skip
    Topology(((0, 1), (1, 2, 3), (2, 3))),  # two ways out
    Topology(((0, 1), (1, 2, 0))),  # a backward arc
    Topology(((1, 2), (1, 3), (2, 3), (3, 4, 0))),  # two branches, and back to the start
    Topology(((0, 1, 2), (1, 2, 3), (2, 3, 4), (3, 4, 5), (4, 5))),  # Bakis
]


class Problem:
    """The words a, b and c, in three phones with random topologies and a random tree."""

    def __init__(self, seed, depth=3, tagged=False, pieces=False):
        """If `tagged`, the phones have stresses, and states share trees that ask about all.

        With `pieces`, the words are a, b+, +c and +a+.
        """
        rng = random.Random(seed)
        self.random = np.random.default_rng(seed)
        fillers = Inventory.of_phones([], TOPOLOGIES[0])
        shapes = [TOPOLOGIES[seed % len(TOPOLOGIES)], *rng.choices(TOPOLOGIES, k=2)]
        names = VOWELS if tagged else PHONES
        inventory = Inventory((*fillers.units, *names), (*fillers.topologies, *shapes))
        tree = _random_tree(rng, inventory, depth, tagged)
        shape = (tree.senone_count, DIMENSIONS)
        mixtures = Mixtures.single(self.random.normal(0, 2, shape), np.ones(shape))
        transitions = np.log(self.random.uniform(0.1, 1, (shape[0], inventory.most_choices)))
        self.model = AcousticModel(inventory, tree, mixtures, transitions.astype(np.float32))

        def way(phones):
            if tagged:
                phones = [VOWELS[PHONES.index(p)] + rng.choice(["", *"012"]) for p in phones]
            return Pronunciation(tuple(phones), rng.uniform(0.2, 1))

        single, pair = rng.choice(PHONES), rng.choices(PHONES, k=2)
        self.ways = {
            "a": (way(single), way([*pair, rng.choice(PHONES)])),
            "b": (way(pair),),
            "c": (way(pair), way(rng.choice([rng.choice(PHONES), [single, rng.choice(PHONES)]]))),
        }
        if pieces:
            middle = way(rng.choices(PHONES, k=rng.randint(1, 2)))
            ways = rng.sample([*self.ways.values(), (middle,)], 4)
            self.ways = dict(zip(["a", "b+", "+c", "+a+"], ways, strict=True))
        self.pauses = Pauses(rng.uniform(0.1, 0.9), {"a": rng.uniform(0.1, 0.9)})
        words = [Word(label, label, ways) for label, ways in self.ways.items()]
        self.table = WordTable.of(words, inventory, self.pauses)
        self.table = self.table.as_pieces() if pieces else self.table

    def units(self, way):
        return [self.model.inventory.number(phone) for phone in way.phones]

    def senone(self, left, unit, right, position, state, stress=0):
        tree = self.model.tree
        if not tree.cross_word:
            left, right = left * (position in (0, 2)), right * (position in (0, 1))
        context = (left, unit, right, position, state, stress)
        node = tree.roots[unit, state]
        while (question := tree.questions[node]) != LEAF:
            node = tree.children[node] + tree.members[question, context[tree.columns[question]]]
        return int(tree.children[node])

    def least_frames(self, unit):
        shape, reached, frames = self.model.inventory.topologies[unit], {0}, 0
        while shape.states not in reached:
            reached = {target for state in reached for target in shape.successors[state]}
            frames += 1
        return frames

    def frames_for(self, paths):
        """The most frames that hold no more than about so many sequences of variants."""
        lengths = [sum(map(self.least_frames, self.units(way))) for way in self.table.variants[2:]]

        @cache
        def count(frames):
            return frames >= 0 and 1 + sum(
                count(frames - n) + count(frames - n - 3) for n in lengths
            )

        return max(frames for frames in range(40) if count(frames) <= paths)

    def sentence_scores(self, scores, lexical_weight):
        """The best score of each sentence that fits `scores`, (frames, senones), with no LM."""
        scores, transitions, best = scores.tolist(), self.model.transitions.tolist(), {}

        @cache
        def spans(hmm, stress, start):
            """The best score for each frame before which an HMM can be left."""
            shape = self.model.inventory.topologies[hmm[1]]
            senones = [self.senone(*hmm, state, stress) for state in range(shape.states)]
            alive, ends = {0: 0.0}, {}
            for frame in range(start, len(scores)):
                before, alive = alive, {}
                for state, score in before.items():
                    score += scores[frame][senones[state]]
                    for choice, target in enumerate(shape.successors[state]):
                        _keep(alive, target, score + transitions[senones[state]][choice])
                if shape.states in alive:
                    ends[frame + 1] = alive.pop(shape.states)
            return ends

        def through(starts, hmm, log_prob=0.0, phone=""):
            ends, stress = {}, int(phone[2:] or -1) + 1
            for start, before in starts.items():
                for end, score in spans(hmm, stress, start).items():
                    _keep(ends, end, before + score + lexical_weight * log_prob)
            return ends

        def go_on(sentence, times, left, first):
            """Say each word that starts with the unit `first`, from the frames in `times`."""
            continues = bool(sentence) and sentence[-1].endswith("+")
            for word, ways in self.ways.items():
                if word.startswith("+") != continues:
                    continue
                for way in (way for way in ways if self.units(way)[0] == first):
                    units, reached = [left, *self.units(way)], times
                    for n in range(1, len(units) - 1):
                        hmm = (*units[n - 1 : n + 2], int(n == 1 and not continues))
                        reached = through(reached, hmm, phone=way.phones[n - 1])
                    pausing = self.pauses.after.get(word, self.pauses.usual)
                    joins = word.endswith("+")
                    pausing *= not joins
                    for right in firsts if joins else [PAUSE_UNIT, *firsts]:
                        chance = way.probability * (pausing if right == PAUSE_UNIT else 1 - pausing)
                        last = (
                            *units[-2:],
                            right,
                            2 * (not joins) + (len(units) == 2 and not continues),
                        )
                        if not (ends := through(reached, last, math.log(chance), way.phones[-1])):
                            continue
                        if right == PAUSE_UNIT:
                            pause((*sentence, word), ends)
                        else:
                            go_on((*sentence, word), ends, units[-1], right)

        def pause(sentence, times):
            paused = through(times, (PAUSE_UNIT, PAUSE_UNIT, PAUSE_UNIT, 0))
            for ends in (times, paused):
                if len(scores) in ends:
                    _keep(best, sentence, ends[len(scores)])
            for first in firsts:
                go_on(sentence, paused if sentence else times | paused, PAUSE_UNIT, first)

        firsts = sorted({self.units(way)[0] for ways in self.ways.values() for way in ways})
        pause((), {0: 0.0})
        return best


def _keep(table, key, score):
    table[key] = max(score, table.get(key, -math.inf))


def _random_tree(rng, inventory, depth, tagged):
    columns = [LEFT, RIGHT, POSITION] * 3 + [STRESS, STRESS, UNIT, STATE] * 2 * tagged
    members = [[rng.random() < 0.5 for _ in range(value_count(inventory))] for _ in columns]
    monophones = ContextTree.monophones(inventory)
    first_phone = monophones.roots[FIRST_PHONE, 0]
    depths = [depth * (root >= first_phone) for root in range(len(monophones.questions))]
    questions, children = [], []
    for left in depths:  # The list grows as nodes are split.
        if left and rng.random() < 0.8:
            questions.append(rng.randrange(len(columns)))
            children.append(len(depths))
            depths.extend([left - 1] * 2)
        else:
            children.append(questions.count(LEAF))
            questions.append(LEAF)
    arrays = map(np.array, (questions, children, columns, members))
    if not tagged:
        return ContextTree(monophones.roots, *arrays)
    roots = np.where(
        monophones.roots < first_phone, monophones.roots, first_phone + monophones.roots % 2
    )
    return ContextTree(roots, *arrays, cross_word=rng.random() < 0.5).pruned()[0]


def full_table(seed, order):
    """Every n-gram of a, b and c is listed, so that no two histories share a state."""
    rng, table = random.Random(seed), {("<s>",): (-99, 0.0)}
    for length in range(order):
        for history in product(["<s>", *"abc"], *["abc"] * length):
            for word in [*"abc", "</s>"]:
                table[*history[:length], word] = round(rng.uniform(-3, -1), 4), None
    return table


def read_table(table, order, folder):
    (folder / "lm.arpa").write_text(arpa_text(table, order))
    return read_arpa(folder / "lm.arpa")


def log_probability(table, sentence):
    words = ("<s>", *sentence, "</s>")
    return sum(backed_off(table, words[:n], words[n]) for n in range(1, len(words)))
