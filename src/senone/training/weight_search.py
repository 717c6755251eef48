"""The search for the LM weight and word insertion penalty: a grid that follows the optimum."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, product
from typing import NamedTuple

import numpy as np

from senone.evaluation import edit_distance
from senone.features import Frames
from senone.lm import NgramModel
from senone.lm.subword_marks import grouped
from senone.recognition.search import Search
from senone.recognition.vocabulary import search_space
from senone.runtime.arrays import Floats, Ints
from senone.runtime.progress import log
from senone.search.decoding import Beams, SearchSpace
from senone.search.lattice import Lattice, best_labels, concatenate
from senone.search.weights import Weights
from senone.segmentation import Segmenter
from senone.training.state import State

_LM_STEP, _PENALTY_STEP = 1.125, 7.5  # a factor, and a term
_REACH = 4  # steps on each side of the weights that made the lattices; a power of two
_SIDE = 2 * _REACH + 1
_GRID = np.array([*product(range(-_REACH, _REACH + 1), repeat=2)])
_MOST_DECODES = 5
# What a move from the start must save, in units of √errors. An LM that only stands in for the one
# that will be used must say more.
_STEP_COST, _STAND_IN_COST = 0.4, 0.8
_OPEN_START = _LM_STEP**-2  # an LM of an open vocabulary is weak, and asks for less weight
_MOST_TOKENS = 1000
_ALL, _HEAT, _LEAST_HEAT = slice(None), slice(None, None, 4), 8  # utterances


class Trial(NamedTuple):
    """Held-out speech, recognised under one LM with the weights that suit it best."""

    weights: Weights
    loss: float
    """The mean of the word and letter error rates, times the number of words."""
    lattices: list[Lattice]
    """One for each utterance, in the LM's units, with these `weights`."""
    references: list[list[str]]


class WeightSearch:
    """Tries weights on the lattices of some utterances, whose words are `references`."""

    def __init__(self, state: State, frames: Frames, references: list[list[str]]) -> None:
        self._state, self.references = state, references
        self._segments, self._frames = Segmenter().split(frames)
        # Choosing an LM takes several searches, and adapting would double the time of each.
        self._adapts = not state.has_open_vocabulary
        self._centre = np.zeros(2, int)
        self._space: SearchSpace | None = None
        self._key = cache(state.lexicon.key)
        self._keys = [[*map(self._key, sentence)] for sentence in references]
        letters = sum(len(" ".join(keys)) for keys in self._keys)
        self._sizes = np.maximum([sum(map(len, references)), letters], 1)
        # Letters tell better weights from worse even where most words are wrong, and add evidence.
        letter_share = 0.0 if state.default_lm.of_phones else 0.5
        self._shares = np.array([1 - letter_share, letter_share * self._sizes[0] / self._sizes[1]])

    def run(self, lm: NgramModel, name: str = "", *, is_stand_in: bool = False) -> Trial:
        """Decode, and do so again for as long as the best weights lie on the grid's edge.

        Lattices lack the paths that far other weights would choose. The next run starts where this
        one has moved to.
        """
        for _ in range(_MOST_DECODES):
            lattices, steps = self._lattices(lm), self._centre + _GRID
            errors = self._errors(lattices)
            losses = errors @ self._shares
            # A move must earn its keep. The cost levels off, so clear evidence can lead anywhere.
            cost = (_STAND_IN_COST if is_stand_in else _STEP_COST) * np.log1p((steps**2).sum(1))
            smoothed = _smoothed(losses)
            best = int(np.argmin(smoothed + cost * (losses.min() + 1) ** 0.5))
            if abs(_GRID[best]).max() < _REACH:
                break
            self._centre = steps[best]
        weights, (wer, ler) = self._weights(steps[best]), errors[best] / self._sizes
        log.info(
            f"tune: LM weight {weights.lm:g} and word penalty {weights.penalty:g} give "
            f"{wer:.1%} word and {ler:.1%} letter errors in {self._sizes[0]:,} words"
            + f", with an LM of {name}"
            * bool(name)
        )
        lattices = [lattice.with_weights(weights) for lattice in lattices]
        return Trial(weights, float(smoothed[best]), lattices, self.references)

    def may_beat(self, best: Trial, lm: NgramModel) -> bool:
        """Whether `lm` leads on a sample of the utterances. If there are few, any may."""
        if len(self._keys[_HEAT]) < _LEAST_HEAT:
            return True
        new, old = (
            _smoothed(self._errors(lattices, _HEAT) @ self._shares).min()
            for lattices in (self._lattices(lm, _HEAT), best.lattices[_HEAT])
        )
        return bool(new < old)

    def _weights(self, steps: Ints) -> Weights:
        start, (up, along) = self._state.weights, steps.tolist()
        factor = _LM_STEP**up * (_OPEN_START if self._state.has_open_vocabulary else 1)
        return Weights(round(start.lm * factor, 1), start.penalty + _PENALTY_STEP * along)

    def _lattices(self, lm: NgramModel, utterances: slice = _ALL) -> list[Lattice]:
        """Under the weights at the centre of the grid."""
        weights = self._weights(self._centre)
        system = replace(self._state.model(lm).system(), weights=weights)
        if not (self._space and self._space.lm is lm):
            self._space = None  # Two may not fit in memory.
            self._space = search_space(system, lm, quiet=True)
        beams = replace(Beams.suiting(weights), most_tokens=_MOST_TOKENS)
        search = Search(system, self._space, weights, beams, self._adapts)
        runs = self._segments.by_utterance()[utterances]
        parts = search.decode_all(self._frames, self._segments.starts, np.concatenate(runs))
        by_segment = dict(zip(chain(*runs), parts, strict=True))
        return [concatenate([by_segment[n] for n in run]) for run in runs]

    def _errors(self, lattices: list[Lattice], utterances: slice = _ALL) -> Ints:
        """(grid, 2): the word and letter errors of the best paths under each of the weights."""
        grid = [*map(self._weights, self._centre + _GRID)]
        pairs = zip(lattices, self._keys[utterances], strict=True)
        return np.sum([self._errors_in(*pair, grid) for pair in pairs], axis=0)

    def _errors_in(self, lattice: Lattice, reference: list[str], grid: Sequence[Weights]) -> Ints:
        in_subwords = lattice.inside_words.any()

        @cache
        def count(labels: tuple[int, ...]) -> tuple[int, int]:
            words = [lattice.words[label] for label in labels]
            keys = [*map(self._key, map("".join, grouped(words)) if in_subwords else words)]
            return edit_distance(reference, keys), edit_distance(*map(" ".join, (reference, keys)))

        return np.array([*map(count, _best_on_grid(lattice, grid))])


def _best_on_grid(lattice: Lattice, grid: Sequence[Weights]) -> list[tuple[int, ...]]:
    """The words of the best path under each of a square of weights, given row by row.

    A score is linear in the weights, so what wins at the corners of a square wins inside it.
    """
    best: dict[tuple[int, int], tuple[int, ...]] = {}
    squares = [(0, 0, _SIDE - 1)]
    while squares:
        top, left, size = squares.pop()
        corners = [*product((top, top + size), (left, left + size))]
        for row, column in corners:
            if (row, column) not in best:
                best[row, column] = tuple(best_labels(lattice, grid[row * _SIDE + column]).tolist())
        if len({best[corner] for corner in corners}) == 1:
            inside = product(range(top, top + size + 1), range(left, left + size + 1))
            best |= dict.fromkeys(inside, best[top, left])
        elif half := size // 2:
            squares += product((top, top + half), (left, left + half), [half])
    return [best[point] for point in sorted(best)]


def _smoothed(losses: Floats) -> Floats:
    """Counts are noisy, so neighbours on the grid share theirs."""
    nearness = np.exp(-0.5 * ((_GRID[:, None] - _GRID) ** 2).sum(-1))
    return nearness @ losses / nearness.sum(1)
