"""From a lattice of subwords (word pieces) to one of whole words, and back."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from senone.lm.protocol import LanguageModel
from senone.lm.subword_marks import Subword, has_subwords
from senone.runtime.arrays import Floats, Ints, Records, expand_ranges, group_offsets, offsets_of
from senone.search.lattice.lattice import NO_WORD, Lattice
from senone.search.lattice.paths import arc_losses, best_arcs
from senone.search.lattice.sweeps import best_forward, only

_LEAST_WIDTH, _WIDTH_A_SECOND = 2000, 300
_TIE = 1e-9
# A path from the start of a word. `loss` is that of the best whole path that it is a part of.
_RUN = np.dtype(
    [(name, "i8") for name in ("source", "target", "spelling")]
    + [(name, "f8") for name in ("loss", "acoustic", "language", "lexical")]
)


def whole_words(lattice: Lattice) -> Lattice:
    """A lattice with an arc for each run of pieces that makes a word. One of words stays as it is.

    Paths keep their scores, and each way to cut a word keeps its arc, so their posteriors add up.
    Pieces can spell more words than fit in memory: of the runs of each length, only the best 300
    for each second go on, and at least 2,000. The best path always does.
    """
    inside = lattice.inside_words
    if not inside.any():
        return lattice
    losses, before = _losses(lattice)
    width = max(_LEAST_WIDTH, int(_WIDTH_A_SECOND * np.ptp(lattice.times)))
    width = min(width, max(_LEAST_WIDTH, lattice.arcs))
    offsets = group_offsets(lattice.sources, lattice.nodes)
    bodies = [*(Subword.of(word).body for word in lattice.words), ""]
    spellings, finished = [*lattice.words], []

    runs = np.zeros(np.count_nonzero(~inside), _RUN)
    runs["source"] = runs["target"] = np.flatnonzero(~inside)
    runs["loss"] = before[~inside]
    runs, arcs = _extended(runs, lattice, offsets, losses)
    runs["spelling"] = lattice.labels[arcs]
    # The first pieces are spelled without their marks from here on.
    first_body = len(spellings)
    spellings += bodies
    runs["spelling"][inside[runs["target"]]] += first_body
    while len(runs):
        going_on = inside[runs["target"]]
        finished.append(runs.compress(~going_on))
        runs, arcs = _extended(runs.compress(going_on), lattice, offsets, losses)
        keys = runs["spelling"] * len(bodies) + lattice.labels[arcs] % len(bodies)
        kept = _best_distinct(runs, keys, width)
        runs, (keys, numbers) = runs.take(kept), np.unique(keys[kept], return_inverse=True)
        runs["spelling"] = len(spellings) + numbers
        starts, ends = np.divmod(keys, len(bodies))
        pairs = zip(starts.tolist(), ends.tolist(), strict=True)
        spellings += [spellings[start] + bodies[end] for start, end in pairs]
    return _lattice_of(
        np.concatenate([part.view(np.uint8) for part in finished]).view(_RUN), spellings, lattice
    )


def in_units_of(lattice: Lattice, lm: LanguageModel) -> Lattice:
    """The same sentences in whole words, or in the pieces of `lm` if it has any."""
    lattice = whole_words(lattice)
    if not has_subwords(lm.words):
        return lattice
    from senone.lm.pieces.scoring import cut_for

    cuts = cut_for(lm, [[word] for word in lattice.words])
    pieces: dict[str, int] = {}
    numbers = [[pieces.setdefault(piece, len(pieces)) for piece in cut] for cut in cuts]
    return cut_arcs(lattice, numbers, tuple(pieces))


def cut_arcs(
    lattice: Lattice, cuts: Sequence[Sequence[int]], words: Sequence[str], timed: Sequence[int] = ()
) -> Lattice:
    """Each arc as a chain, whose labels are the `cuts` of its own, as indices into `words`.

    The first so many of each cut that are `timed` share the arc's time. Else the last has it all.
    """
    labels, firsts = [*chain.from_iterable(cuts), NO_WORD], offsets_of([*map(len, cuts), 1])
    starts, stops = firsts[:-1][lattice.labels], firsts[1:][lattice.labels]
    arcs, places = expand_ranges(starts, stops)
    is_first, is_last = places == starts[arcs], places == stops[arcs] - 1
    sizes = np.append(timed or np.full(len(cuts), np.inf), 1)[lattice.labels[arcs]]
    begins, ends = lattice.times[lattice.sources[arcs]], lattice.times[lattice.targets[arcs]]
    times = np.minimum(begins + (ends - begins) * (places + 1 - starts[arcs]) / sizes, ends)
    # A new node follows each piece but the last.
    inner = lattice.nodes + np.cumsum(~is_last) - 1
    return Lattice.build(
        words,
        np.append(lattice.times, times[~is_last]),
        np.where(is_first, lattice.sources[arcs], np.roll(inner, 1)),
        np.where(is_last, lattice.targets[arcs], inner),
        np.take(labels, places),
        acoustic=lattice.acoustic[arcs] * is_first,
        language=lattice.language[arcs] * is_first,
        lexical=lattice.lexical[arcs] * is_first,
        weights=lattice.weights,
        start=0,
        end=lattice.nodes - 1,
        free=np.append(lattice.free, lattice.free[lattice.targets[arcs[~is_last]]]),
        calibration=lattice.calibration,
    )


def _losses(lattice: Lattice) -> tuple[Floats, Floats]:
    """What each arc loses, and the least that a path to each node has lost."""
    losses, gains = arc_losses(lattice)[0] + _TIE, only(0, lattice.nodes)
    losses[best_arcs(lattice, lattice.scores())[0]] = 0
    best_forward(lattice.sources, lattice.targets, -losses, gains)
    return losses, -gains


def _extended(
    runs: Records, lattice: Lattice, offsets: Ints, losses: Floats
) -> tuple[Records, Ints]:
    """Each run with each arc that can follow it, and those arcs."""
    owners, arcs = expand_ranges(offsets[runs["target"]], offsets[runs["target"] + 1])
    runs = runs.take(owners)
    runs["target"] = lattice.targets[arcs]
    runs["loss"] += losses[arcs]
    for name in ("acoustic", "language", "lexical"):
        runs[name] += getattr(lattice, name)[arcs]
    return runs, arcs


def _best_distinct(runs: Records, keys: Ints, width: int) -> Ints:
    """The best `width` runs. Of those that differ only in the times inside them, one counts."""
    columns = np.array([runs["source"], runs["target"], keys])
    order = np.lexsort((runs["loss"], *columns))
    distinct = order[np.diff(columns[:, order], prepend=-1).any(axis=0)]
    return distinct[np.argsort(runs["loss"][distinct], kind="stable")[:width]]


def _lattice_of(runs: Records, spellings: list[str], pieces: Lattice) -> Lattice:
    runs = runs.take(np.argsort(runs["source"], kind="stable"))
    used, places = np.unique(runs["spelling"], return_inverse=True)
    words: dict[str, int] = {}
    labels = [
        NO_WORD if n == NO_WORD else words.setdefault(spellings[n], len(words))
        for n in used.tolist()
    ]
    return replace(
        pieces,
        words=tuple(words),
        sources=runs["source"],
        targets=runs["target"],
        labels=np.take(labels, places),
        acoustic=runs["acoustic"],
        language=runs["language"],
        lexical=runs["lexical"],
    ).trimmed()
