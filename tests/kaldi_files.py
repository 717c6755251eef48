"""Writing Kaldi's models and trees, in binary or as text, so that tests need no Kaldi."""

import os
import shutil
import struct
import subprocess
from dataclasses import dataclass, replace

import numpy as np
import pytest

from senone.acoustic import Mixtures

SPEECH = [{0: 0.75, 1: 0.25}, {1: 0.75, 2: 0.25}, {2: 0.75, 3: 0.25}]
SILENCE = [{0: 0.5, 1: 0.25, 2: 0.25}, {1: 0.5, 0: 0.25, 2: 0.25}, {2: 0.75, 3: 0.25}]
MARKS = ("_B", "_E", "_I", "_S")
PDF_CLASS, LEFT, CENTRE, RIGHT = -1, 0, 1, 2


def kaldi(program, *arguments):
    """Run one of Kaldi's programs, from KALDI_BIN or the PATH, or skip the test."""
    if not (found := shutil.which(program, path=os.environ.get("KALDI_BIN"))):
        pytest.skip("no Kaldi; set KALDI_BIN")
    return subprocess.run([found, *map(str, arguments)], capture_output=True, check=True).stdout


def encode(items, binary):
    def one(item):
        if isinstance(item, str):
            return f"{item} ".encode()
        if isinstance(item, np.ndarray) and binary:
            head = [("FV", "FM")[item.ndim - 1], *item.shape]
            return b"".join(map(one, head)) + item.astype("<f4").tobytes()
        if isinstance(item, np.ndarray):
            rows = (" ".join(f"{x:.9g}" for x in row) for row in np.atleast_2d(item))
            return (" [" + "\n" * (item.ndim - 1) + " " + "\n".join(rows) + " ]\n").encode()
        if isinstance(item, list):
            packed = struct.pack(f"<bi{len(item)}i", 4, len(item), *item)
            return packed if binary else f"[ {' '.join(map(str, item))} ]\n".encode()
        size = -4 if isinstance(item, np.uint32) else 4
        packed = struct.pack("<bf" if isinstance(item, float) else "<bi", size, item)
        return packed if binary else f"{item} ".encode()

    return b"\0B" * binary + b"".join(map(one, items))


def pdf_of(node, event):
    """Kaldi's own way down a tree of (key, values, yes, no) and (key, table)."""
    while isinstance(node, tuple):
        value = event[node[0]]
        node = node[1][value] if len(node) == 2 else node[2 if value in node[1] else 3]
    return node


def _leaves(node, known):
    if not isinstance(node, tuple):
        return {node}
    if node[0] in known:
        value = known[node[0]]
        return _leaves(
            node[1][value] if len(node) == 2 else node[2 if value in node[1] else 3], known
        )
    return set().union(
        *(_leaves(each, known) for each in (node[1] if len(node) == 2 else node[2:]))
    )


def _tree_items(node):
    if not isinstance(node, tuple):
        return ["NULL"] if node is None else ["CE", node]
    if len(node) == 2:
        return [
            "TE",
            node[0],
            np.uint32(len(node[1])),
            "(",
            *(x for n in node[1] for x in _tree_items(n)),
            ")",
        ]
    return ["SE", node[0], sorted(node[1]), "{", *_tree_items(node[2]), *_tree_items(node[3]), "}"]


@dataclass(frozen=True)
class System:
    """Phones are numbered from 1, and each has a list of states: {successor: probability}."""

    phones: dict
    tree: tuple
    mixtures: Mixtures
    context: tuple = (3, 1)
    trained: object = None
    """Gives the probabilities of a phone, state and pdf, or None to leave the topology's."""

    @classmethod
    def random(cls, seed, bases=("a", "b", "c"), marks=MARKS, dimensions=39, speech=SPEECH):
        random = np.random.default_rng(seed)
        silences = [name + mark for name in ("sil", "spn") for mark in dict.fromkeys(("", *marks))]
        phones = dict.fromkeys(silences, SILENCE)
        phones |= {base + mark: speech for base in bases for mark in marks}
        numbers, pdfs = range(1, len(phones) + 1), iter(range(3, 10_000))

        def grow(depth):
            key = int(random.integers(-1, 3))
            if not depth:
                return next(pdfs)
            if key == PDF_CLASS:
                return key, [grow(depth - 1) for _ in range(3)]
            chosen = {n for n in numbers if random.random() < 0.5}
            return key, chosen, grow(depth - 1), grow(depth - 1)

        quiet = set(range(1, len(silences) + 1))
        tree = (CENTRE, quiet, (PDF_CLASS, [0, 1, 2]), grow(4))
        sizes = random.integers(1, 4, next(pdfs))
        offsets, shape = np.r_[0, sizes.cumsum()], (sizes.sum(), dimensions)
        means, variances = random.normal(0, 3, shape), random.uniform(2, 30, shape)
        return cls(phones, tree, Mixtures(offsets, 1 / sizes.repeat(sizes), means, variances))

    def number(self, name):
        return list(self.phones).index(name) + 1

    def symbols(self):
        names = ["<eps>", *self.phones, "#0", "#1"]
        return "".join(f"{name} {n}\n" for n, name in enumerate(names)).encode()

    def tree_file(self, binary=True):
        head = ["ContextDependency", *self.context, "ToPdf"]
        return encode([*head, *_tree_items(self.tree), "EndContextDependency"], binary)

    def model_file(self, binary=True):
        triples, log_probs = [], [0.0]
        for phone, states in enumerate(self.phones.values(), 1):
            for state, arcs in enumerate(states):
                for pdf in sorted(_leaves(self.tree, {self.context[1]: phone, PDF_CLASS: state})):
                    triples += [phone, state, pdf]
                    own = self.trained(phone, state, pdf) if self.trained else None
                    log_probs += list(np.log([*arcs.values()] if own is None else own))
        items = ["<TransitionModel>", "<Topology>", *self._topology(binary), "</Topology>"]
        items += ["<Triples>", len(triples) // 3, *triples, "</Triples>"]
        items += ["<LogProbs>", np.array(log_probs), "</LogProbs>", "</TransitionModel>"]
        count = len(self.mixtures.sizes)
        items += ["<DIMENSION>", self.mixtures.means.shape[1], "<NUMPDFS>", count]
        for own in (self.mixtures.select(np.array([pdf])) for pdf in range(count)):
            items += ["<DiagGMM>", "<GCONSTS>", 0 * own.weights, "<WEIGHTS>", own.weights]
            items += ["<MEANS_INVVARS>", own.means / own.variances]
            items += ["<INV_VARS>", 1 / own.variances, "</DiagGMM>"]
        return encode(items, binary)

    def _topology(self, binary):
        count = len(self.phones)
        items = [list(range(1, count + 1)), list(range(-1, count)), count] * binary
        for phone, states in enumerate(self.phones.values(), 1):
            if binary:
                items += [len(states) + 1]
                for state, arcs in enumerate(states):
                    items += [state, len(arcs), *(x for arc in arcs.items() for x in arc)]
                items += [-1, 0]
                continue
            items += ["<TopologyEntry>", "<ForPhones>", phone, "</ForPhones>"]
            for state, arcs in enumerate(states):
                moves = (x for arc in arcs.items() for x in ("<Transition>", *arc))
                items += ["<State>", state, "<PdfClass>", state, *moves, "</State>\n"]
            items += ["<State>", len(states), "</State>", "</TopologyEntry>\n"]
        return items

    def files(self, binary=True):
        model, tree = self.model_file(binary), self.tree_file(binary)
        return {"final.mdl": model, "tree": tree, "phones.txt": self.symbols()}


def files_of(model):
    """The files of a SAT system in which Kaldi would hold one of our models."""
    acoustic, tree = model.acoustic, model.acoustic.tree
    units = [(0, "sil", mark) for mark in ("", *MARKS)]
    units += [
        (n, name, mark)
        for n, name in enumerate(acoustic.inventory.units)
        if n > 1
        for mark in MARKS
    ]
    positions = {"": 0, "_I": 0, "_B": 1, "_E": 2, "_S": 3}

    def node(n):
        if (question := tree.questions[n]) < 0:
            return int(tree.children[n])
        column, yes = int(tree.columns[question]), tree.members[question]
        answers = [yes[positions[mark] if column == 3 else unit] for unit, _, mark in units]
        values = {int(n) + 1 for n in np.flatnonzero(answers)}
        children = node(tree.children[n] + 1), node(tree.children[n])
        return CENTRE if column == 3 else column, values, *children

    shapes = [acoustic.inventory.topologies[unit].successors for unit, *_ in units]
    phones = {
        name + mark: [dict.fromkeys(targets, 1 / len(targets)) for targets in shape]
        for (_, name, mark), shape in zip(units, shapes, strict=True)
    }
    roots = [
        (PDF_CLASS, [*map(node, tree.roots[unit, : len(shape)])])
        for (unit, *_), shape in zip(units, shapes, strict=True)
    ]

    def trained(phone, state, pdf):
        return np.exp(acoustic.transitions[pdf, : len(shapes[phone - 1][state])])

    system = System(phones, (CENTRE, [None, *roots]), acoustic.mixtures, trained=trained)
    *_, stack, project = model.front_end.steps
    matrix = project.matrix if project.offset is None else np.c_[project.matrix, project.offset]
    return system.files() | {
        "final.alimdl": replace(system, mixtures=model.unadapted).model_file(),
        "final.mat": encode([matrix], True),
        "splice_opts": f"--left-context={stack.left} --right-context={stack.right}\n".encode(),
        "cmvn_opts": b"\n",
    }


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder
