"""The decoding network: the prefix tree's HMM states, in which equal beginnings are shared."""

from typing import NamedTuple

import numpy as np

from senone.acoustic import AcousticModel
from senone.acoustic.inventory import FIRST_PHONE, UNIT
from senone.runtime.arrays import Float, Floats, Ints, Records, group_offsets, offsets_of
from senone.runtime.jit import jit, jit_inline
from senone.search.decoding.prefix_tree import GOING_ON, INSIDE, Hmms, PrefixTree

SAME_SPAN = -1
ANY_WORD = 0  # the span of all variants
_ARC = np.dtype([("target", "u4"), ("senone", "u4"), ("weight", "f4"), ("span", "i4")])
_EXIT = np.dtype([("target", "u4"), ("label", "i4"), ("weight", "f4")])
_STATE = np.dtype([("senone", "i4"), ("low", "i4"), ("high", "i4")])


class DecodingNetwork(NamedTuple):
    """Nodes are states, which take a frame each, then hubs and boundaries, which take none."""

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


class _Shapes(NamedTuple):
    """For each distinct context of an HMM: its senones, and the arcs of its unit."""

    units: Ints
    senones: Ints
    """(contexts, most states), filled up with -1."""
    first_arcs: Ints
    """(units + 1,)"""
    arcs: Ints
    """(arcs, 3): source, target and choice. A state's loop comes before its other arcs."""
    lengths: Ints
    """(units,): their states."""
    can_share: Ints
    """(units,). Over an arc that leads back, a path could change from one HMM to another."""
    transitions: Floats
    numbers: Ints
    """(senones,): what the search calls each."""


class _Layout(NamedTuple):
    """The HMMs in `order`, their states, and what leaves each junction."""

    order: Ints
    states: Records
    first_openers: Ints
    openers: Ints
    """By junction: the first states of the HMMs that start there."""
    first_labels: Ints
    labels: Ints
    """(labels, 2), by junction: a variant, and the node of its hub."""
    nodes: Ints
    """Room for those of one HMM, and for their boundaries."""


def build_network(tree: PrefixTree, model: AcousticModel, numbers: Ints) -> DecodingNetwork:
    """Expand the HMMs of `tree` into states. Arcs name each senone by its entry in `numbers`."""
    hmms, shapes = tree.hmms, _shapes(tree.contexts, model, numbers)
    # HMMs that can share states become neighbours. Those of a word follow each other in memory.
    ranks = np.argsort(np.lexsort((*shapes.senones.T[::-1], shapes.units)))
    order = np.argsort(hmms.sources * len(ranks) + ranks[hmms.contexts], kind="stable")
    states = np.empty(shapes.lengths[shapes.units][hmms.contexts].sum(), _STATE)
    by_junction = np.argsort(tree.label_sources, kind="stable")
    layout = _Layout(
        order,
        states,
        np.zeros(tree.junctions + 1, np.int64),
        np.empty(len(order), np.int64),
        group_offsets(tree.label_sources, tree.junctions),
        np.column_stack([tree.label_variants, tree.label_hubs - tree.first_hub])[by_junction],
        np.zeros((3, shapes.senones.shape[1]), np.int64),
    )
    count = _share_states(hmms, shapes, layout)
    np.cumsum(layout.first_openers, out=layout.first_openers)
    layout.labels[:, 1] += count
    start = count + tree.junctions - tree.first_hub

    # The first round counts each node's arcs and exits, and the second writes them.
    most_nodes = start + 1 + int((hmms.boundaries != INSIDE).sum()) * shapes.senones.shape[1]
    first_arcs, first_exits = np.zeros((2, most_nodes + 2), np.uint32)
    counting = first_arcs[2:], first_exits[2:], np.empty(0, _ARC), np.empty(0, _EXIT)
    common = hmms, shapes, layout._replace(states=states[:count]), tree.first_hub, tree.starts
    nodes = _connect(*common, _Output(*counting))
    for firsts in first_arcs, first_exits:
        np.cumsum(firsts, out=firsts)
    arcs, exits = np.empty(first_arcs[-1], _ARC), np.empty(first_exits[-1], _EXIT)
    _connect(*common, _Output(first_arcs[1:], first_exits[1:], arcs, exits))
    first_arcs, first_exits = first_arcs[: nodes + 1], first_exits[: nodes + 1]
    spans = _number_spans(arcs, states, len(tree.ranked))
    most_exits = int(np.diff(first_exits).max())
    return DecodingNetwork(first_arcs, first_exits, arcs, exits, spans, int(start), most_exits)


def _shapes(contexts: Ints, model: AcousticModel, numbers: Ints) -> _Shapes:
    inventory, units = model.inventory, contexts[:, UNIT].copy()
    lengths = inventory.state_counts
    senones = np.full((len(units), lengths.max()), -1, np.int32)
    is_state = np.arange(lengths.max()) < lengths[units, None]
    senones[is_state] = model.tree.senones(inventory.state_contexts(contexts))
    arcs = [sorted(shape.arcs, key=lambda arc: arc[0] != arc[1]) for shape in inventory.topologies]
    can_share = [n < FIRST_PHONE or all(a <= b for a, b, _ in own) for n, own in enumerate(arcs)]
    table = offsets_of([*map(len, arcs)]), np.concatenate(arcs).astype(np.int64)
    transitions = np.ascontiguousarray(model.transitions, np.float32)
    return _Shapes(units, senones, *table, lengths, np.array(can_share), transitions, numbers)


def _number_spans(arcs: Records, states: Records, top: int) -> Ints:
    """The distinct spans that arcs narrow down to, of which the first has all ranks."""
    narrowing = np.flatnonzero(arcs["span"] != SAME_SPAN)
    targets = states.take(arcs["target"][narrowing])
    keys = targets["low"].astype(np.int64) * (top + 1) + (top - targets["high"])
    keys, numbers = np.unique(np.append(keys, ANY_WORD), return_inverse=True)
    arcs["span"][narrowing] = numbers[:-1]
    return np.column_stack([keys // (top + 1), top - keys % (top + 1)]).astype(np.int32)


@jit_inline
def _place(hmms: Hmms, shapes: _Shapes, layout: _Layout, at: int, count: int) -> tuple[int, int]:
    """Give nodes to the states of the next HMM. Return how many it shares, and the new count.

    HMMs of one unit that leave one junction share their states for as long as the senones agree.
    """
    hmm, before, shared = layout.order[at], layout.order[max(at - 1, 0)], 0
    context, other = hmms.contexts[hmm], hmms.contexts[before]
    unit, senones = shapes.units[context], shapes.senones
    is_kin = at > 0 and hmms.sources[hmm] == hmms.sources[before] and unit == shapes.units[other]
    if is_kin and shapes.can_share[unit]:
        while shared < shapes.lengths[unit] and senones[context, shared] == senones[other, shared]:
            shared += 1
    for state in range(shared, shapes.lengths[unit]):
        layout.nodes[0, state], layout.nodes[1, state], layout.nodes[2, state] = count, -1, -1
        count += 1
    return shared, count


@jit
def _share_states(hmms: Hmms, shapes: _Shapes, layout: _Layout) -> int:
    """Fill in the states and openers, and count the states. A span encloses those of its HMMs."""
    count = openers = 0
    for at, hmm in enumerate(layout.order):
        shared, count = _place(hmms, shapes, layout, at, count)
        context, low, high = hmms.contexts[hmm], hmms.spans[hmm, 0], hmms.spans[hmm, 1]
        for n in range(shapes.lengths[shapes.units[context]]):
            state = layout.states[layout.nodes[0, n]]
            if n >= shared:
                state.senone, state.low, state.high = shapes.senones[context, n], low, high
            state.low, state.high = min(state.low, low), max(state.high, high)
        if shared == 0:
            layout.openers[openers] = layout.nodes[0, 0]
            layout.first_openers[hmms.sources[hmm] + 1] += 1
            openers += 1
    return count


class _Output(NamedTuple):
    """Each node's next free arc and exit. While the records are empty, they are only counted."""

    next_arcs: Ints
    next_exits: Ints
    arcs: Records
    exits: Records


@jit
def _connect(
    hmms: Hmms, shapes: _Shapes, layout: _Layout, first_hub: int, starts: Ints, out: _Output
) -> int:
    """Add all arcs and exits, and count the nodes."""
    count, node = 0, len(layout.states)
    for junction in range(first_hub, len(layout.first_openers) - 1):
        _pass_junction(shapes, layout, node, junction, np.float32(0), out)
        node += 1
    for junction in starts:
        _pass_junction(shapes, layout, node, junction, np.float32(0), out)
    for at, hmm in enumerate(layout.order):
        shared, count = _place(hmms, shapes, layout, at, count)
        context, kind = hmms.contexts[hmm], hmms.boundaries[hmm]
        unit = shapes.units[context]
        for arc in range(shapes.first_arcs[unit], shapes.first_arcs[unit + 1]):
            first, second = shapes.arcs[arc, 0], shapes.arcs[arc, 1]
            source = layout.nodes[0, first]
            weight = shapes.transitions[shapes.senones[context, first], shapes.arcs[arc, 2]]
            if second < shapes.lengths[unit]:
                if max(first, second) >= shared:
                    _add_arc(shapes, layout, source, layout.nodes[0, second], weight, out)
                continue
            if kind != INSIDE:
                # A state has a boundary for going on, and one for the start or end of a pause.
                row = 1 + (kind == GOING_ON)
                if layout.nodes[row, first] < 0:
                    node = layout.nodes[row, first] = node + 1
                    _add_exit(source, node, kind, weight, out)
                source, weight = layout.nodes[row, first], np.float32(0)
            _pass_junction(shapes, layout, source, hmms.targets[hmm], weight, out)
    return node + 1


@jit_inline
def _pass_junction(
    shapes: _Shapes, layout: _Layout, source: int, junction: int, weight: Float, out: _Output
) -> None:
    """Lead from a node to all that leaves a junction."""
    for at in range(layout.first_openers[junction], layout.first_openers[junction + 1]):
        _add_arc(shapes, layout, source, layout.openers[at], weight, out)
    for at in range(layout.first_labels[junction], layout.first_labels[junction + 1]):
        _add_exit(source, layout.labels[at, 1], layout.labels[at, 0], weight, out)


@jit_inline
def _add_arc(
    shapes: _Shapes, layout: _Layout, source: int, target: int, weight: Float, out: _Output
) -> None:
    if len(out.arcs):
        arc, state = out.arcs[out.next_arcs[source]], layout.states[target]
        # Hubs and boundaries lead to all words, as does the pause, whose states come first.
        before = layout.states[source if source < len(layout.states) else 0]
        arc.target, arc.senone, arc.weight = target, shapes.numbers[state.senone], weight
        arc.span = SAME_SPAN if (before.low, before.high) == (state.low, state.high) else ANY_WORD
    out.next_arcs[source] += 1


@jit_inline
def _add_exit(source: int, target: int, label: int, weight: Float, out: _Output) -> None:
    if len(out.exits):
        way = out.exits[out.next_exits[source]]
        way.target, way.label, way.weight = target, label, weight
    out.next_exits[source] += 1
