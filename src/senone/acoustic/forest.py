"""Decision trees as they grow, and the states in context that they cluster."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from senone.acoustic.tree import LEAF
from senone.runtime.arrays import Floats, Ints, group_offsets


class Items(NamedTuple):
    """The things to tie: states in context, or whole HMMs in context."""

    contexts: Ints
    """(items, COLUMNS)"""
    moments: Floats
    """(items, states · (2 · dimensions + 1)): the sums of [x, x², 1] of each state in turn."""
    roots: Ints
    """(items,)"""
    root_sizes: Ints
    """(roots,): the senones that each cluster under the root takes."""
    floor: Floats
    """(dimensions,): the least variance."""

    def by_root(self) -> list[Ints]:
        """The items under each root."""
        offsets = group_offsets(self.roots, len(self.root_sizes))
        return np.split(np.argsort(self.roots, kind="stable"), offsets[1:-1])


@dataclass
class Forest:
    """Trees as they grow, laid out like a `ContextTree`. The first nodes are the roots."""

    questions: list[int]
    children: list[int]
    clusters: list[Ints]
    """The items in each; a leaf's child is one of them."""
    cluster_roots: list[int]
    gains: list[float] = field(default_factory=list)
    """Of the splits so far."""

    @classmethod
    def of(cls, items: Items) -> Self:
        """A leaf and a cluster for each root."""
        roots = range(len(items.root_sizes))
        return cls([LEAF] * len(roots), list(roots), items.by_root(), list(roots))

    def add_cluster(self, items: Ints, root: int) -> int:
        """The number of a new cluster."""
        self.clusters.append(items)
        self.cluster_roots.append(root)
        return len(self.clusters) - 1

    def branch(self, leaf: int, question: int, yes: int) -> int:
        """Put a question at a leaf, whose cluster goes to "no". The node for "no" is returned."""
        no = len(self.questions)
        self.questions += [LEAF, LEAF]
        self.children += [self.children[leaf], yes]
        self.questions[leaf], self.children[leaf] = question, no
        return no
