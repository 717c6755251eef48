"""The decoder's workspace. No kernel allocates; `Decoder` grows these arrays.

A token is the best path to one node under one history. Indices are unsigned, which spares Numba
a test for negative ones.
"""

from typing import NamedTuple

import numpy as np

from senone.lm.automaton import Automaton
from senone.runtime.arrays import Floats, Ints, Records
from senone.search.decoding.lm_look_ahead import LmLookAhead
from senone.search.decoding.network import DecodingNetwork

NONE = -1
_CACHED_HUBS = 4096

_SCORES = [
    ("score", "f4"),  # relative to the best of the frame before; it includes `lm_ahead`
    ("estimate", "f4"),  # `score` plus the acoustic look-ahead: what pruning goes by
    ("lm_ahead", "f4"),  # the scaled language model look-ahead
]
# `state` is the LM state of the history, backed off past those that list none of the node's words,
# and `backoff` is the sum of their weights. Tokens of many histories so share LM look-ups.
_PLACE = [("node", "u4"), ("history", "u4"), ("trace", "i4")]
TOKEN = np.dtype([*_PLACE, ("state", "i4"), ("backoff", "f4"), *_SCORES], align=True)
# A token along an arc.
MOVE = np.dtype([("token", "u4"), ("arc", "u4")], align=True)
# A token over a word label. `state` is that of the LM: before the word, and once scored, after it.
WORD_END = np.dtype(
    [(name, "i4") for name in ("variant", "symbol", "state", "entry", "trace")]
    + [("hub", "u4"), ("log_prob", "f4"), *_SCORES],
    align=True,
)
# The last word is part of a history even if the LM forgets it: lattices and pauses need it.
HISTORY = np.dtype([("state", "i4"), ("word", "i4"), ("entry", "i4")])
# Entries are tokens on boundaries and hubs. The hubs of one history form a linked list.
LINK = np.dtype([("next", "i4"), ("winner", "i4")])
HUB = np.dtype([("node", "u4"), ("stamp", "u4"), ("am_ahead", "f4")])
STATUS = np.dtype(
    [(name, "i8") for name in ("frame", "tokens", "entries", "histories", "word_ends", "traces")]
    + [("best_token", "i8"), ("offset", "f8"), ("best", "f4"), ("threshold", "f4"), ("beam", "f4")]
    + [("slot_base", "u4")],
    align=True,
)


class SearchArrays(NamedTuple):
    """The read-only arrays of a `SearchSpace`, as the kernels take them."""

    network: DecodingNetwork
    lm: Automaton
    lm_table: LmLookAhead
    variant_words: Ints
    variant_log_probs: Floats
    variant_starts: Floats
    """1 if a variant starts a word, which is what the penalty counts, and else 0."""
    word_symbols: Ints
    pause_log_probs: Floats


class Settings(NamedTuple):
    """Weights and beams."""

    lm_weight: np.float32
    penalty: np.float32
    beam: np.float32
    word_beam: np.float32
    lattice_beam: np.float32
    fewest_tokens: int
    most_tokens: int


class FrameArrays(NamedTuple):
    """The tokens of one frame. Arrays with two rows hold this frame and the next, in turns."""

    tokens: Records
    """(2, size): `status.tokens` of them, then the entries."""
    histories: Records
    """(2, 2 · size)"""
    links: Records
    word_ends: Records
    hubs: Records
    """A cache of their best acoustic look-ahead."""
    moves: Records
    narrowing_moves: Records
    slots: Ints
    """A hash table of the new tokens, as `status.slot_base` plus their indices."""
    picked: Ints
    """A list of indices, or a hash table, or a histogram."""

    @classmethod
    def of_size(cls, size: int) -> "FrameArrays":
        return cls(
            np.zeros((2, size), TOKEN),
            np.zeros((2, 2 * size), HISTORY),
            np.zeros(size, LINK),
            np.zeros(size, WORD_END),
            np.zeros(_CACHED_HUBS, HUB),
            np.zeros(4 * size, MOVE),
            np.zeros(4 * size, MOVE),
            np.zeros(2 * size, np.uint32),
            np.zeros(8 * size, np.uint32),
        )


class Workspace(NamedTuple):
    """One decoder's tokens, traceback and caches, reused for each utterance."""

    status: Records
    frame: FrameArrays
    traces: Records
    span_cache: Records
    word_cache: Records
