"""Paths as runs of frames: first of states, then of phones."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from senone.acoustic import inventory
from senone.runtime.arrays import Floats, Records
from senone.search.graph import Graph
from senone.search.viterbi import Paths

STATE = np.dtype(
    [
        ("start", "i8"),  # a row of the frames
        ("frames", "i4"),
        ("fit", "f4"),  # summed over the frames
        ("state", "i4"),  # counted within the unit
        ("opens", "?"),  # whether a phone starts here
        ("unit", "i4"),
        ("variant", "i4"),  # of the word table
        ("phone", "i4"),  # counted within the variant
        ("place", "i4"),  # of the word in its transcript, or `NO_PLACE`
        ("probability", "f4"),  # that its word is right, or that its gap holds no speech
    ]
)


def states_of(graph: Graph, paths: Paths, fits: Floats) -> list[Records]:
    """For each path, a `STATE` for each run. `fits` has a value for each step."""
    if not len(paths.utterances):
        return []
    firsts = np.flatnonzero(np.diff(paths.steps["state"], prepend=-1))
    visited = paths.steps["state"][firsts]
    phones, contexts = graph.state_phones[visited], graph.state_contexts[visited]
    states = np.zeros(len(firsts), STATE)
    states["start"], states["frames"] = paths.rows[firsts], np.diff(firsts, append=len(paths.rows))
    states["fit"] = np.add.reduceat(fits, firsts)
    states["state"] = graph.contexts[contexts, inventory.STATE]
    states["unit"] = graph.contexts[contexts, inventory.UNIT]
    states["opens"] = np.diff(phones, prepend=-1) != 0
    states["variant"], states["phone"] = graph.phones.variants[phones], graph.phones.places[phones]
    states["place"] = graph.words.places[graph.phones.nodes[phones]]
    return [states[a:b] for a, b in pairwise(np.searchsorted(firsts, paths.offsets).tolist())]


def end_to_end(paths: Iterable[Records]) -> Records:
    """A copy of all their `STATE`s. NumPy would copy records one field at a time."""
    parts: list[Any] = [*map(np.ascontiguousarray, paths)]
    return np.frombuffer(bytearray().join(parts), STATE)


def phones_of(states: Records) -> Records:
    """The first state of each phone, with the frames and the fit of the whole phone."""
    firsts = np.flatnonzero(states["opens"])
    phones = states.take(firsts)
    for name in ("frames", "fit"):
        phones[name] = np.add.reduceat(states[name], firsts)
    return phones
