"""Lattice rescoring: replacing the language model of a lattice."""

import math

import numpy as np

from senone.lm.protocol import NO_SYMBOL, LanguageModel, checked_score, fresh, match_words
from senone.runtime.arrays import Bools, Floats, Ints, expand_ranges, group_offsets
from senone.runtime.errors import SenoneError
from senone.search.lattice.joining import in_units_of
from senone.search.lattice.lattice import NO_WORD, Lattice

UNKNOWN_FLOOR = math.log(1e-10)
"""The least log probability of an out-of-vocabulary (OOV) word."""
MOST_HISTORIES = 12
"""At a node: what suits a model that is no n-gram."""
_MOST_ARCS = 20_000_000


def rescore(lattice: Lattice, lm: LanguageModel, most_histories: int | None = None) -> Lattice:
    """The same paths with the probabilities of `lm`, less any that it forbids.

    Each node is copied for each state of `lm` that reaches it, so the scores are exact. No arc
    joins two nodes of the same depth, so the arcs into all of them are scored as one batch.
    Words or subwords that are not the units of `lm` are first joined, or cut anew.
    Only the best `most_histories` copies of a node are kept, as a model with a long memory needs.

    Examples
    --------
    >>> lattice = model.recogniser(lattices=True).transcribe("talk.wav").lattice
    >>> set(rescore(lattice, model.lm).words) <= set(lattice.words)
    True
    """
    lattice, lm = lattice.trimmed(), fresh(lm)
    scorer = _Scorer(lattice, lm)
    if scorer.lacks_words and (recut := in_units_of(lattice, lm)) is not lattice:
        lattice, scorer = recut, _Scorer(recut, lm)
    depths = lattice.depths().astype(np.int64)[lattice.targets]
    levels = np.split(np.argsort(depths), group_offsets(depths, 0)[2:-1])
    # The copies of a node are the new nodes from its first to before its stop.
    firsts, stops = np.zeros(lattice.nodes, np.int64), np.ones(lattice.nodes, np.int64)
    states = np.array([lm.start], np.int32)
    copied: list[Ints] = [np.zeros(1, np.int32)]
    behind = np.zeros(1)  # the best score up to each new node
    others = lattice.scores() - lattice.weights.lm * lattice.language
    parts, nodes, size = [], 1, 0
    for level in levels:
        spans = firsts[lattice.sources[level]], stops[lattice.sources[level]]
        size += int((spans[1] - spans[0]).sum())
        if size > _MOST_ARCS:
            raise SenoneError(f"rescoring needs over {_MOST_ARCS:,} arcs; prune with a beam first")
        owners, sources = expand_ranges(*spans)
        arcs = level[owners]
        log_probs, after = scorer.follow(states[sources], lattice.labels[arcs])
        if level is levels[-1]:
            log_probs += score_once(lm, after, np.full_like(after, lm.end))[0]
            after[:] = 0
        originals, after, targets = _distinct_pairs(lattice.targets[arcs], after)
        best = np.full(len(after), -np.inf)
        if most_histories is not None:
            with np.errstate(invalid="ignore"):
                scores = behind[sources] + others[arcs] + lattice.weights.lm * log_probs
                np.fmax.at(best, targets, scores)
            kept = _best_by_group(originals, best, most_histories)
            originals, after, best, into = originals[kept], after[kept], best[kept], kept[targets]
            arcs, sources, log_probs = arcs[into], sources[into], log_probs[into]
            targets = (np.cumsum(kept) - 1)[targets[into]]
        firsts[originals] = nodes + np.searchsorted(originals, originals)
        stops[originals] = nodes + np.searchsorted(originals, originals, side="right")
        if len(states) < nodes + len(after):
            states = np.resize(states, 2 * (nodes + len(after)))
            behind = np.resize(behind, len(states))
        states[nodes : nodes + len(after)], behind[nodes : nodes + len(after)] = after, best
        copied.append(originals)
        parts.append((arcs, sources, nodes + targets, log_probs))
        nodes += len(after)
    arcs, sources, targets, language = map(np.concatenate, zip(*parts, strict=True))
    return Lattice.build(
        words=lattice.words,
        times=lattice.times[np.concatenate(copied)],
        sources=sources,
        targets=targets,
        labels=lattice.labels[arcs],
        acoustic=lattice.acoustic[arcs],
        language=language,
        lexical=lattice.lexical[arcs],
        weights=lattice.weights,
        start=0,
        end=nodes - 1,
        free=lattice.free[np.concatenate(copied)],
        calibration=lattice.calibration,
    )


def _best_by_group(groups: Ints, scores: Floats, most: int) -> Bools:
    """Which items are among the `most` best of their group. `groups` is sorted."""
    kept = np.empty(len(groups), bool)
    ranks = np.arange(len(groups)) - np.searchsorted(groups, groups)
    kept[np.lexsort((-scores, groups))] = ranks < most
    return kept


class _Scorer:
    """A language model that takes the labels of a lattice."""

    def __init__(self, lattice: Lattice, lm: LanguageModel) -> None:
        used = lattice.used_words()
        self.lm = lm
        self.symbols = np.full(len(lattice.words), NO_SYMBOL, np.int32)
        self.symbols[list(used)] = match_words(lm, list(used.values()))
        self.lacks_words = bool((self.symbols[list(used)] == NO_SYMBOL).any())
        self.unknown = NO_SYMBOL if lm.unknown is None else lm.unknown
        self.symbols[self.symbols == NO_SYMBOL] = self.unknown

    def follow(self, states: Ints, labels: Ints) -> tuple[Floats, Ints]:
        """The log probability of each label, and the state after it. A pause changes nothing."""
        log_probs, after = np.zeros(len(states)), states.copy()
        if len(spoken := np.flatnonzero(labels != NO_WORD)):
            symbols = self.symbols[labels[spoken]]
            scores, after[spoken] = score_once(self.lm, states[spoken], symbols)
            floors = np.where(symbols == self.unknown, UNKNOWN_FLOOR, -np.inf)
            log_probs[spoken] = np.maximum(scores, floors)
        return log_probs, after


def score_once(lm: LanguageModel, states: Ints, symbols: Ints) -> tuple[Floats, Ints]:
    """`lm.score`, which is asked only once about the many parallel arcs of a word."""
    states, symbols, copies = _distinct_pairs(states, symbols)
    log_probs, after = checked_score(lm, states, symbols)
    return log_probs[copies], after[copies]


def _distinct_pairs(left: Ints, right: Ints) -> tuple[Ints, Ints, Ints]:
    """The distinct int32 pairs, sorted by their left halves, and which of them each pair is."""
    keys = left.astype(np.int64) << 32 | right.astype(np.uint32)
    keys, copies = np.unique(keys, return_inverse=True)
    return (keys >> 32).astype(np.int32), keys.astype(np.int32), copies
