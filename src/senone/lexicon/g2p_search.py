"""Beam search for the likeliest graphones that spell a word."""

from typing import NamedTuple

import numpy as np

from senone.lm.automaton import Automaton, step
from senone.runtime.arrays import Bools, Floats, Ints
from senone.runtime.jit import jit

WIDTH = 16
_BEAM = 10.0


class _Paths(NamedTuple):
    """The paths after each letter of one word, best first; shapes are (letters + 2, WIDTH)."""

    scores: Floats
    states: Ints
    symbols: Ints
    parents: Ints


def best_paths(
    automaton: Automaton, first_symbols: Ints, letters: Ints, offsets: Ints, edges: Bools
) -> tuple[Floats, Ints]:
    """The `WIDTH` best paths of each word, best first.

    Word `w` is `letters[offsets[w]:offsets[w + 1]]`, and letter `l` has the symbols from
    `first_symbols[l]` up to `first_symbols[l + 1]`. Returns log probabilities (words, WIDTH), log
    zero where there are fewer paths, and the symbol of each letter on each path (WIDTH, letters).
    `edges`, (words, 2), tells whether a word's edge comes before its letters, and after them.
    """
    shape = np.diff(offsets).max() + 2, WIDTH
    paths = _Paths(np.empty(shape), *(np.zeros(shape, np.int32) for _ in range(3)))
    scores = np.empty((len(offsets) - 1, WIDTH))
    symbols = np.zeros((WIDTH, len(letters)), np.int32)
    _search(automaton, first_symbols, letters, offsets, edges, paths, scores, symbols)
    return scores, symbols


@jit
def _search(
    automaton: Automaton,
    first_symbols: Ints,
    letters: Ints,
    offsets: Ints,
    edges: Bools,
    paths: _Paths,
    best_scores: Floats,
    best_symbols: Ints,
) -> None:
    scores, states, symbols, parents = paths
    for word in range(len(best_scores)):
        length = offsets[word + 1] - offsets[word]
        for i in range(length + 2):
            for rank in range(WIDTH):
                scores[i, rank] = -np.inf
        scores[0, 0], states[0, 0] = 0.0, automaton.start if edges[word, 0] else 0
        for i in range(1, length + 2):
            first, last = automaton.end, automaton.end + 1
            if i <= length:
                letter = letters[offsets[word] + i - 1]
                first, last = first_symbols[letter], first_symbols[letter + 1]
            for parent in range(WIDTH):
                for symbol in range(first, last):
                    floor = max(scores[i, WIDTH - 1], scores[i, 0] - _BEAM)
                    if scores[i - 1, parent] <= floor:
                        break
                    log_prob, state = step(automaton, states[i - 1, parent], symbol)
                    score = scores[i - 1, parent]
                    if i <= length or edges[word, 1]:
                        score += log_prob
                    if score <= floor:
                        continue
                    rank = WIDTH - 1
                    while rank > 0 and scores[i, rank - 1] < score:
                        scores[i, rank], states[i, rank] = scores[i, rank - 1], states[i, rank - 1]
                        symbols[i, rank] = symbols[i, rank - 1]
                        parents[i, rank] = parents[i, rank - 1]
                        rank -= 1
                    scores[i, rank], states[i, rank] = score, state
                    symbols[i, rank], parents[i, rank] = symbol, parent
        for rank in range(WIDTH):
            best_scores[word, rank] = scores[length + 1, rank]
            parent = parents[length + 1, rank]
            for i in range(length, 0, -1):
                best_symbols[rank, offsets[word] + i - 1] = symbols[i, parent]
                parent = parents[i, parent]
