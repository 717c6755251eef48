"""Training the state-space model: gradient ascent, back through time, with Adagrad's step sizes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from senone.lm.state_space.model import Outputs, StateSpaceModel, softmax
from senone.lm.text import Text
from senone.runtime.arrays import Floats, Ints, offsets_of
from senone.runtime.jit import jit, jit_inline
from senone.runtime.parallel import split_evenly
from senone.runtime.progress import progress
from senone.runtime.settings import check_range, saved_as

_ONE_GROUP_UP_TO = 128
_SPAN = 64  # symbols that the gradient reaches back through
_BATCH = 2000  # symbols between two changes of the transition
_LARGEST_GAIN = 0.98  # below one, the state stays bounded in a sentence of any length
_TRANSITION_STEP = 0.01
_FIRST_SQUARE = 0.1  # keeps the first steps of a rare symbol short


class _Learner(NamedTuple):
    transition: Floats
    inputs: Floats
    outputs: Outputs
    input_squares: Floats
    """Adagrad's sum of squared gradients, one for each vector; likewise `output_squares`."""
    output_squares: Floats
    transition_gradient: Floats
    states: Floats
    """Shape (_SPAN + 1, dimension). Row 0 is the state before the span."""
    gradients: Floats
    """Of the log likelihood, by each row of `states`."""
    prediction: Floats
    probs: Floats


@saved_as("state_space")
@dataclass(frozen=True)
class StateSpace:
    """The settings of a state-space (linear recurrent) language model."""

    dimension: int = 64
    """The size of the state."""
    direct: int = 3
    """How many of the last symbols enter the prediction directly."""
    epochs: int = 3
    """Passes over the text."""
    rate: float = 0.1
    """The first step size, which falls to zero."""
    seed: int = 0
    """For the first weights and the order of the sentences."""

    def __post_init__(self) -> None:
        check_range("the dimension of the state", self.dimension, 1, 1024)
        check_range("the number of direct symbols", self.direct, 0, 16)
        check_range("the number of epochs", self.epochs, 1, 1000)
        check_range("the learning rate", self.rate, 1e-6, 1)
        check_range("the seed", self.seed, 0, 2**63)

    def estimate(self, text: Text) -> StateSpaceModel:
        """Train a model. The same text and settings give the same one."""
        random, stream = np.random.default_rng(self.seed), text.stream().astype(np.int32)
        counts = np.bincount(stream, minlength=len(text.words)) + 0.5
        counts[text.begin] = 1e-9
        learner = self._learner(counts, random)
        starts, transition = offsets_of(text.lengths + 2), learner.transition
        squares, done, total = 1e-12, 0, self.epochs * len(stream)
        with progress("Training the state-space model", total) as advance:
            for _ in range(self.epochs):
                sentences = random.permutation(len(text.lengths))
                for batch in split_evenly(text.lengths[sentences], _BATCH):
                    chosen, slowing = sentences[batch], 1 - done / total
                    _learn(learner, stream, starts, chosen, self.rate * slowing)
                    gradient = learner.transition_gradient
                    squares += (np.mean(gradient**2) - squares) * (0.1 if done else 1)
                    transition += _TRANSITION_STEP * slowing * gradient / np.sqrt(squares + 1e-12)
                    left, gains, right = np.linalg.svd(transition)
                    transition[:], gradient[:] = left * gains.clip(0, _LARGEST_GAIN) @ right, 0
                    advance(size := int((text.lengths[chosen] + 2).sum()))
                    done += size
        return StateSpaceModel(text.words, transition, learner.inputs, learner.outputs)

    def _learner(self, counts: Floats, random: np.random.Generator) -> _Learner:
        """An untrained model, which is the unigram of `counts`."""
        size, dimension = len(counts), self.dimension
        ranking = np.argsort(-counts, kind="stable")
        # Groups with equal sums of roots of counts make both softmaxes short for common words.
        roots = np.sqrt(counts[ranking])
        wanted = 1 if size <= _ONE_GROUP_UP_TO else int(np.sqrt(size))
        bins = ((np.cumsum(roots) - roots) / roots.sum() * wanted).astype(int).clip(0, wanted - 1)
        _, groups, sizes = np.unique(bins, return_inverse=True, return_counts=True)
        ranks, rows = np.argsort(ranking), len(sizes) + size
        outputs = Outputs(
            offsets_of([len(sizes), *sizes]).astype(np.int32),
            0.05 * random.standard_normal((rows, dimension), np.float32),
            np.log(np.r_[np.bincount(groups, counts[ranking]), counts[ranking]], dtype=np.float32),
            groups[ranks].astype(np.int32),
            (len(sizes) + ranks).astype(np.int32),
        )
        return _Learner(
            0.5 * np.eye(dimension, dtype=np.float32),
            np.zeros((1 + self.direct, size, dimension), np.float32),
            outputs,
            np.full((1 + self.direct, size), _FIRST_SQUARE, np.float32),
            np.full(rows, _FIRST_SQUARE, np.float32),
            np.zeros((dimension, dimension), np.float32),
            np.zeros((_SPAN + 1, dimension), np.float32),
            np.zeros((_SPAN + 1, dimension), np.float32),
            np.zeros(dimension, np.float32),
            np.zeros(rows, np.float32),
        )


@jit
def _learn(learner: _Learner, stream: Ints, starts: Ints, sentences: Ints, rate: float) -> None:
    """Learn from some sentences in turn. The transition's gradient is only added up."""
    states, gradients, prediction = learner.states, learner.gradients, learner.prediction
    inputs, outputs, transition = learner.inputs, learner.outputs, learner.transition
    for sentence in sentences:
        begin, end = starts[sentence], starts[sentence + 1] - 1
        for first in range(begin, end, _SPAN):
            for d in range(len(prediction)):
                states[0, d] = 0 if first == begin else states[_SPAN, d]
            length = min(_SPAN, end - first)
            for t in range(1, length + 1):
                at, state, gradient = first + t - 1, states[t], gradients[t]
                for d in range(len(state)):
                    state[d], gradient[d] = inputs[0, stream[at], d], 0
                for d in range(len(state)):
                    _add(state, transition[d], states[t - 1, d])
                for d in range(len(state)):
                    prediction[d] = state[d]
                for k in range(1, len(inputs)):
                    _add(prediction, inputs[k, stream[max(at + 1 - k, begin)]], 1.0)
                group, row = outputs.groups[stream[at + 1]], outputs.rows[stream[at + 1]]
                for level in range(2):
                    _learn_choice(learner, level * (group + 1), row if level else group, t, rate)
                for k in range(1, len(inputs)):
                    _learn_input(learner, k, stream[max(at + 1 - k, begin)], gradient, rate)
            for t in range(length, 0, -1):
                _learn_input(learner, 0, stream[first + t - 1], gradients[t], rate)
                for d in range(len(prediction)):
                    _add(learner.transition_gradient[d], gradients[t], states[t - 1, d])
                    gradients[t - 1, d] += _dot(transition[d], gradients[t])


@jit
def _learn_choice(learner: _Learner, number: int, right: int, t: int, rate: float) -> None:
    """Move one softmax towards its row `right`, and add to the gradient of the prediction."""
    outputs, prediction, gradient = learner.outputs, learner.prediction, learner.gradients[t]
    softmax(outputs, number, prediction, learner.probs)
    power = (1 + _dot(prediction, prediction)) / len(prediction)
    for row in range(outputs.offsets[number], outputs.offsets[number + 1]):
        error = (row == right) - learner.probs[row]
        learner.output_squares[row] += error * error * power
        step = rate * error / np.sqrt(learner.output_squares[row])
        _add(gradient, outputs.vectors[row], error)
        _add(outputs.vectors[row], prediction, step)
        outputs.biases[row] += step


@jit
def _learn_input(learner: _Learner, table: int, symbol: int, gradient: Floats, rate: float) -> None:
    learner.input_squares[table, symbol] += _dot(gradient, gradient) / len(gradient)
    step = rate / np.sqrt(learner.input_squares[table, symbol])
    _add(learner.inputs[table, symbol], gradient, step)


@jit_inline
def _add(total: Floats, vector: Floats, factor: float) -> None:
    for d in range(len(total)):
        total[d] += np.float32(factor) * vector[d]


@jit_inline
def _dot(left: Floats, right: Floats) -> np.float32:
    total = np.float32(0)
    for d in range(len(left)):
        total += left[d] * right[d]
    return total
