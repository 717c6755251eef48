"""The decoding network: the prefix tree's HMM states, in which equal beginnings are shared."""

from typing import NamedTuple

import numpy as np

from senone.acoustic import AcousticModel
from senone.acoustic.inventory import FIRST_PHONE, UNIT
from senone.runtime.arrays import Ints, Records, expand_ranges, group_offsets, offsets_of
from senone.search.decoding.prefix_tree import INSIDE, Hmms, PrefixTree

SAME_SPAN = -1
ANY_WORD = 0  # the span of all variants
_ARC = np.dtype([("target", "u4"), ("senone", "u4"), ("weight", "f4"), ("span", "i4")])
_EXIT = np.dtype([("target", "u4"), ("label", "i4"), ("weight", "f4")])


class DecodingNetwork(NamedTuple):
    """Nodes are states, which take a frame each, then junctions and boundaries, which take none."""

    first_arcs: Ints
    first_exits: Ints
    """Both are (nodes + 1,)."""
    arcs: Records
    """Into states. `span` is that of the target, if it is narrower than that of the source."""
    exits: Records
    """Over the end of a word or pause to a boundary; then those over a word label to a hub."""
    spans: Ints
    """(spans, 2): ranges of ranks of variants, for looking ahead in the language model."""
    start: int
    most_exits: int


def build_network(tree: PrefixTree, model: AcousticModel) -> DecodingNetwork:
    """Expand the HMMs of `tree` into states."""
    hmms, inventory = tree.hmms, model.inventory
    units = hmms.contexts[:, UNIT]
    firsts = offsets_of(inventory.state_counts[units])
    states, senones = _share_states(hmms, firsts, model)
    count = len(senones)
    spans, state_spans = _enclosing_spans(states, np.repeat(hmms.spans, np.diff(firsts), axis=0))

    inner = inventory.arcs(units, leaving=False)
    sources, targets = (states[firsts[inner.hmms] + end] for end in (inner.sources, inner.targets))
    once = _distinct(sources, targets)
    sources, targets, choices = sources[once], targets[once], inner.choices[once]
    weights = model.transitions[senones[sources], choices]

    # Ways lead to junctions: from states inside the tree, boundaries, hubs and the start.
    leaving = inventory.arcs(units, leaving=True)
    lasts, ends = states[firsts[leaving.hmms] + leaving.sources], hmms.targets[leaving.hmms]
    once = _distinct(lasts, ends)
    lasts, ends, kinds = lasts[once], ends[once], hmms.boundaries[leaving.hmms[once]]
    costs = model.transitions[senones[lasts], leaving.choices[once]]
    inside, crossing = kinds == INSIDE, np.flatnonzero(kinds != INSIDE)
    keys = lasts[crossing] * -INSIDE - kinds[crossing]
    _, crossers, boundaries = np.unique(keys, return_index=True, return_inverse=True)
    first_boundary = count + tree.junctions
    start = first_boundary + len(crossers)
    hubs = np.unique(tree.label_hubs)
    starts = np.full_like(tree.starts, start)
    way_sources = np.concatenate([lasts[inside], first_boundary + boundaries, count + hubs, starts])
    way_ends = np.concatenate([ends[inside], ends[crossing], hubs, tree.starts])
    way_weights = np.pad(costs[inside], (0, len(way_ends) - inside.sum()))

    def following(junctions: Ints) -> tuple[Ints, Ints]:
        """Each pair of a way and an item that leaves the junction at its end."""
        offsets = group_offsets(junctions, tree.junctions)
        ways, places = expand_ranges(offsets[way_ends], offsets[way_ends + 1])
        return ways, np.argsort(junctions, kind="stable")[places]

    openers = _distinct(hmms.sources, states[firsts[:-1]])
    ways, entries = following(hmms.sources[openers])
    sources = np.concatenate([sources, way_sources[ways]])
    targets = np.concatenate([targets, states[firsts[openers[entries]]]])
    node_spans = np.pad(state_spans, (0, start + 1 - count), constant_values=ANY_WORD)
    narrower = np.where(
        node_spans[sources] == state_spans[targets], SAME_SPAN, state_spans[targets]
    )
    weights = np.concatenate([weights, way_weights[ways]])
    first_arcs, arcs = _by_source(
        sources, start + 1, _ARC, targets, senones[targets], weights, narrower
    )

    ways, labels = following(tree.label_sources)
    crossed = crossing[crossers]
    first_exits, exits = _by_source(
        np.concatenate([lasts[crossed], way_sources[ways]]),
        start + 1,
        _EXIT,
        np.concatenate([np.arange(first_boundary, start), count + tree.label_hubs[labels]]),
        np.concatenate([kinds[crossed], tree.label_variants[labels]]),
        np.concatenate([costs[crossed], way_weights[ways]]),
    )
    return DecodingNetwork(
        first_arcs, first_exits, arcs, exits, spans, int(start), int(np.diff(first_exits).max())
    )


def _share_states(hmms: Hmms, firsts: Ints, model: AcousticModel) -> tuple[Ints, Ints]:
    """The node of each state of each HMM, and the senone of each node.

    HMMs of one unit that leave one junction share their states for as long as the senones agree.
    """
    inventory, units = model.inventory, hmms.contexts[:, UNIT]
    senones = model.tree.senones(inventory.state_contexts(hmms.contexts))
    # Over an arc that leads back, a path could change from one HMM to another.
    returns = np.array([any(b < a for a, b, _ in shape.arcs) for shape in inventory.topologies])
    apart = returns[units] & (units >= FIRST_PHONE)
    alive = np.arange(len(units))
    branches = np.where(apart, -1 - alive, hmms.sources * len(inventory) + units)
    nodes, count = np.empty(len(senones), np.int64), 0
    for state in range(inventory.state_counts.max()):
        alive = alive[inventory.state_counts[units[alive]] > state]
        keys = branches[alive] * len(model.transitions) + senones[firsts[alive] + state]
        distinct, branches[alive] = np.unique(keys, return_inverse=True)
        nodes[firsts[alive] + state] = count + branches[alive]
        count += len(distinct)
    # In the order of the HMMs, a token's next node is mostly in a cache line that it has fetched.
    places = np.empty(count, np.int64)
    places[nodes[::-1]] = np.arange(len(nodes))[::-1]
    is_first = np.zeros(len(nodes), bool)
    is_first[places] = True
    return (is_first.cumsum() - 1)[places][nodes], senones[is_first]


def _enclosing_spans(nodes: Ints, spans: Ints) -> tuple[Ints, Ints]:
    """The distinct spans, widest first, that enclose those of a node's HMMs; and each node's."""
    top = spans.max()
    low, high = np.full(nodes.max() + 1, top), np.zeros(nodes.max() + 1, np.int64)
    np.minimum.at(low, nodes, spans[:, 0])
    np.maximum.at(high, nodes, spans[:, 1])
    keys, numbers = np.unique(low * (top + 1) + top - high, return_inverse=True)
    return np.column_stack([keys // (top + 1), top - keys % (top + 1)]).astype(np.int32), numbers


def _distinct(first: Ints, second: Ints) -> Ints:
    """One index for each distinct pair."""
    return np.unique(first * (second.max(initial=0) + 1) + second, return_index=True)[1]


def _by_source(sources: Ints, nodes: int, kind: np.dtype, *fields: Records) -> tuple[Ints, Records]:
    order = np.argsort(sources, kind="stable")
    records = np.empty(len(sources), kind)
    for name, values in zip(kind.names or (), fields, strict=True):
        records[name] = values[order]
    return group_offsets(sources, nodes).astype(np.uint32), records
