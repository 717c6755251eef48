"""Validation of a binary language model. Kernels do not check bounds, so this does."""

from collections.abc import Callable
from typing import Any

import numpy as np

from senone.lm.automaton import Automaton
from senone.lm.classes import ClassModel
from senone.lm.mixture import Mixture
from senone.lm.ngram_model import NgramModel
from senone.lm.ngrams import MAX_ORDER, Ngrams
from senone.lm.protocol import MARKERS
from senone.lm.state_space import Outputs, StateSpaceModel
from senone.lm.topics import Region, TopicModel, Topics
from senone.runtime.arrays import Records
from senone.runtime.errors import SenoneError


def _require(condition: bool | np.bool_, fault: str = "its parts do not fit together") -> None:
    if not condition:
        raise SenoneError(fault)


def _indices(array: Records, shape: tuple[int, ...], stop: int, least: int = 0) -> None:
    _require(array.dtype == np.int32 and array.shape == shape)
    within = least <= array.min(initial=least) and array.max(initial=least - 1) < stop
    _require(within, "an index is out of range")


def _weights(array: Records, *shape: int, dtype: type = np.float32) -> None:
    _require(array.dtype == dtype and array.shape == shape)
    _require(array.min(initial=0) > -1e9 and array.max(initial=0) < 1e9, "a weight is no number")


def _offsets(array: Records, total: int) -> None:
    _indices(array, (len(array),), total + 1)
    _require(array[0] == 0 and array[-1] == total and (array[1:] >= array[:-1]).all())


def _vocabulary_size(model: Any) -> int:
    _require(isinstance(model.words, tuple) and set(map(type, model.words)) == {str})
    return len(model.words)


def _ngrams(ngrams: Ngrams) -> None:
    counts, size = ngrams.counts, sum(ngrams.counts)
    _require(1 <= len(counts) <= MAX_ORDER and all(type(n) is int and n >= 0 for n in counts))
    _indices(ngrams.symbols, (size,), counts[0])
    _indices(ngrams.histories, (size,), size, -1)
    _indices(ngrams.histories[: counts[0]], (counts[0],), 0, -1)
    _weights(ngrams.log_probs, size)
    _weights(ngrams.backoffs, size)
    ngrams.check_shape()


def _automaton(automaton: Automaton) -> None:
    arcs, states = len(automaton.symbols), len(automaton.backoff_states)
    _offsets(automaton.first_arcs, arcs)
    _indices(automaton.targets, (arcs,), states)
    _indices(automaton.backoff_states, (len(automaton.first_arcs) - 1,), states, -1)
    _weights(automaton.log_probs, arcs)
    _weights(automaton.backoff_weights, states)
    _require(type(automaton.start) is int and 0 <= automaton.start < states)
    lower = automaton.backoff_states[1:]
    for _ in range(MAX_ORDER):
        lower = automaton.backoff_states[lower[lower > 0]]
    circular = len(lower) or automaton.backoff_states[0] != -1
    _require(not circular and (automaton.backoff_states[1:] >= 0).all(), "its back-offs never end")


def _ngram_model(model: NgramModel) -> None:
    automaton, ngrams = model.automaton, model.ngrams
    _require(isinstance(automaton, Automaton) and isinstance(ngrams, Ngrams))
    _require(_vocabulary_size(model) == ngrams.counts[0] == automaton.first_arcs[1])
    _require(automaton.symbols is ngrams.symbols)
    _require(type(automaton.end) is int and automaton.end == model.end)


def _class_model(model: ClassModel) -> None:
    size = _vocabulary_size(model)
    _require(isinstance(model.ngrams, NgramModel) and model.words[: len(MARKERS)] == MARKERS)
    _indices(model.classes, (size,), len(model.ngrams.words))
    _weights(model.log_shares, size)


def _mixture(mixture: Mixture) -> None:
    size = _vocabulary_size(mixture)
    _weights(mixture.weights, len(mixture.models), dtype=np.float64)
    _require((mixture.weights > 0).all() and abs(mixture.weights.sum() - 1) < 1e-6)
    for model, symbol_map in zip(mixture.models, mixture.symbol_maps, strict=True):
        _require(hasattr(model, "score"))
        _indices(symbol_map, (size,), len(model.words), -1)
        _require(np.array_equal(np.sort(symbol_map[symbol_map >= 0]), np.arange(len(model.words))))


def _outputs(outputs: Outputs) -> None:
    rows, size = len(outputs.biases), len(outputs.rows)
    _offsets(outputs.offsets, rows)
    _require(outputs.offsets[1] == len(outputs.offsets) - 2)
    _weights(outputs.vectors, rows, outputs.vectors.shape[1])
    _weights(outputs.biases, rows)
    _indices(outputs.groups, (size,), outputs.offsets[1])
    _indices(outputs.rows, (size,), rows)
    _require((np.searchsorted(outputs.offsets, outputs.rows, "right") == outputs.groups + 2).all())


def _state_space_model(model: StateSpaceModel) -> None:
    size, dimension = _vocabulary_size(model), model.outputs.vectors.shape[1]
    _require(isinstance(model.outputs, Outputs) and len(model.outputs.rows) == size)
    _require(model.words[: len(MARKERS)] == MARKERS)
    _weights(model.transition, dimension, dimension)
    _weights(model.inputs, max(len(model.inputs), 1), size, dimension)


def _region(region: Region) -> None:
    _require(isinstance(region.ngrams, NgramModel) and region.counts.sum() > 0)
    _indices(region.counts, (len(region.ngrams.words),), 2**31)


def _topic_model(model: TopicModel) -> None:
    _require(isinstance(model.first_pass, NgramModel) and isinstance(model.settings, Topics))
    _require(model.words[: len(MARKERS)] == MARKERS and set(map(type, model.regions)) == {Region})
    for region in model.regions:
        _indices(region.symbols, region.counts.shape, len(model.words))


def _topics(settings: Topics) -> None:
    _require(type(settings.best) is int)


KINDS: dict[str, tuple[Any, Callable[[Any], None]]] = {
    "ngrams": (Ngrams, _ngrams),
    "automaton": (Automaton, _automaton),
    "ngram_model": (NgramModel, _ngram_model),
    "class_model": (ClassModel, _class_model),
    "mixture": (Mixture, _mixture),
    "outputs": (Outputs, _outputs),
    "state_space_model": (StateSpaceModel, _state_space_model),
    "region": (Region, _region),
    "topics": (Topics, _topics),
    "topic_model": (TopicModel, _topic_model),
}
"""The class and the check of each kind of part, by its name in the file."""
