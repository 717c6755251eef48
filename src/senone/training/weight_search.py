"""The search for the LM weight and word insertion penalty: a grid that follows the optimum."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from senone.evaluation import edit_distance
from senone.features import Frames
from senone.lm import NgramModel
from senone.lm.subword_marks import grouped
from senone.model import Model
from senone.recognition.search import Search
from senone.recognition.vocabulary import search_space
from senone.runtime.arrays import Ints
from senone.runtime.progress import log
from senone.search.decoding import Beams
from senone.search.lattice import Lattice, best_labels, concatenate
from senone.search.weights import Weights
from senone.segmentation import Segmenter
from senone.training.state import State

_LM_STEP, _PENALTY_STEP = 1.125, 7.5  # a factor, and a term
_REACH = 4  # steps on each side of the weights that made the lattices
_GRID = np.array([*product(range(-_REACH, _REACH + 1), repeat=2)])
_MOST_DECODES = 5
# What a move from the start must save, in units of √errors. An LM that only stands in for the one
# that will be used must say more.
_STEP_COST, _STAND_IN_COST = 0.4, 0.8
_OPEN_START = _LM_STEP**-2  # an LM of an open vocabulary is weak, and asks for less weight
_MOST_TOKENS = 1000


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
        self._state, self._references = state, references
        self._segments, self._frames = Segmenter().split(frames)
        # Choosing an LM takes several searches, and adapting would double the time of each.
        self._adapts = not state.has_open_vocabulary
        self._centre = np.zeros(2, int)
        self._model: Model | None = None
        self._key = cache(state.lexicon.key)
        self._keys = [[*map(self._key, sentence)] for sentence in references]
        letters = sum(len(" ".join(keys)) for keys in self._keys)
        self._sizes = np.maximum([sum(map(len, references)), letters], 1)

    def run(self, lm: NgramModel, name: str = "", *, is_stand_in: bool = False) -> Trial:
        """Decode, and do so again for as long as the best weights lie on the grid's edge.

        Lattices lack the paths that far other weights would choose. The next run starts where this
        one has moved to.
        """
        # Making the model takes a pass over the corpus, so it is done once.
        self._model = replace(self._model, lm=lm) if self._model else self._state.model(lm)
        system = self._model.system()
        space = search_space(system, lm, quiet=True)
        # Letters tell better weights from worse even where most words are wrong, and add evidence.
        letter_share = 0.0 if self._state.default_lm.of_phones else 0.5
        shares = [1 - letter_share, letter_share * self._sizes[0] / self._sizes[1]]
        for _ in range(_MOST_DECODES):
            weights, steps = self._weights(self._centre), self._centre + _GRID
            beams = replace(Beams.suiting(weights), most_tokens=_MOST_TOKENS)
            search = Search(replace(system, weights=weights), space, weights, beams, self._adapts)
            lattices, grid = self._lattices(search), [*map(self._weights, steps)]
            errors = sum(map(self._errors, lattices, self._keys, [grid] * len(lattices)))
            losses = np.dot(errors, shares)
            # Counts are noisy: neighbours on the grid share theirs, and a move must earn its keep.
            # The cost levels off, so clear evidence can lead anywhere.
            nearness = np.exp(-0.5 * ((steps[:, None] - steps) ** 2).sum(-1))
            cost = (_STAND_IN_COST if is_stand_in else _STEP_COST) * np.log1p((steps**2).sum(1))
            smoothed = nearness @ losses / nearness.sum(1)
            best = int(np.argmin(smoothed + cost * (losses.min() + 1) ** 0.5))
            if abs(_GRID[best]).max() < _REACH:
                break
            self._centre = steps[best]
        weights, (wer, ler) = grid[best], np.array(errors)[best] / self._sizes
        log.info(
            f"tune: LM weight {weights.lm:g} and word penalty {weights.penalty:g} give "
            f"{wer:.1%} word and {ler:.1%} letter errors in {self._sizes[0]:,} words"
            + f", with an LM of {name}"
            * bool(name)
        )
        lattices = [lattice.with_weights(weights) for lattice in lattices]
        return Trial(weights, float(smoothed[best]), lattices, self._references)

    def _weights(self, steps: Ints) -> Weights:
        start, (up, along) = self._state.weights, steps.tolist()
        factor = _LM_STEP**up * (_OPEN_START if self._state.has_open_vocabulary else 1)
        return Weights(round(start.lm * factor, 1), start.penalty + _PENALTY_STEP * along)

    def _lattices(self, search: Search) -> list[Lattice]:
        parts = [*search.decode_all(self._frames, self._segments.starts)]
        return [concatenate(parts[run.start : run.stop]) for run in self._segments.by_utterance()]

    def _errors(self, lattice: Lattice, reference: list[str], grid: Sequence[Weights]) -> Ints:
        """(grid, 2): the word and letter errors of the best path under each of the weights."""
        in_subwords = lattice.inside_words.any()

        @cache
        def count(labels: tuple[int, ...]) -> tuple[int, int]:
            words = [lattice.words[label] for label in labels]
            keys = [*map(self._key, map("".join, grouped(words)) if in_subwords else words)]
            return edit_distance(reference, keys), edit_distance(*map(" ".join, (reference, keys)))

        return np.array([count(tuple(best_labels(lattice, weights).tolist())) for weights in grid])
