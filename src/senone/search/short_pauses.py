"""HTK's two pauses in a graph: `sp` between words, and `sil` around them."""

from dataclasses import replace

import numpy as np

from senone.acoustic.inventory import PAUSE_UNIT, STATE, UNIT
from senone.runtime.arrays import group_offsets
from senone.search.graph import Arcs, Graph


def with_short_pauses(graph: Graph, short_states: int) -> Graph:
    """Keep the pauses inside each utterance to their first `short_states` states.

    The states after those are the silence, which the first and last pause can enter directly.
    """
    offsets, targets, weights, choices = graph.arcs
    sources = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    units, states = graph.contexts[:, [UNIT, STATE]][graph.state_contexts].T
    starts, ends, phones = graph.first_states[:-1], graph.first_states[1:] - 1, graph.state_phones
    is_pause = units == PAUSE_UNIT
    is_pause[starts] = is_pause[ends] = False
    opens, closes = np.isin(sources, starts), np.isin(targets, ends)
    is_outer = np.isin(phones, phones[np.append(targets[opens], sources[closes])])

    enters = is_pause[targets] & is_outer[targets] & (phones[sources] != phones[targets])
    goes_on = is_pause[targets] & ~is_outer[targets] & (states[targets] >= short_states)
    kept, added = np.flatnonzero(~goes_on & ~(enters & opens)), np.flatnonzero(enters)
    rows = np.append(kept, added)
    order = np.argsort(sources[rows], kind="stable")
    targets = np.concatenate([targets[kept], targets[added] + short_states], dtype=np.int32)[order]
    offsets, rows = group_offsets(sources[rows], len(states)), rows[order]
    offsets = offsets.astype(graph.arcs.offsets.dtype)
    return replace(graph, arcs=Arcs(offsets, targets, weights[rows], choices[rows]))
