"""The three problems of Rabiner's tutorial (1989), on plain arrays and with whole trellises.

The recursions are written densely, as a textbook has them. Gaussians are scored and re-estimated
by the code that trains real models. T is the number of frames, and N that of states.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from senone.acoustic import Mixtures, Posteriors, accumulate, estimation, score_frames
from senone.runtime.arrays import Floats, Ints
from senone.runtime.errors import SenoneError

__all__ = ["BestPath", "Hmm", "Mixtures", "Trellis", "forward_backward", "reestimate", "viterbi"]

_MAXIMUM_LIKELIHOOD = estimation.Smoothing(prior_frames=0, floor=0, least_frames=1e-6)


class Trellis(NamedTuple):
    """What the forward-backward algorithm finds."""

    log_alpha: Floats
    """(T, N): log P(frames up to t, state j at t)."""
    log_beta: Floats
    """(T, N): log P(frames after t | state j at t)."""
    gamma: Floats
    """(T, N): P(state j at t | all frames)."""
    xi: Floats
    """(T - 1, N, N): P(state i at t, state j at t + 1 | all frames)."""
    log_likelihood: float


class BestPath(NamedTuple):
    """What the Viterbi algorithm finds."""

    log_delta: Floats
    """(T, N): the log probability of the best path that is in state j at t, with its frames."""
    psi: Ints
    """(T, N): the state before j on that path; -1 at the first frame."""
    states: Ints
    """(T,)"""
    log_probability: float


def forward_backward(
    initial: ArrayLike,
    transitions: ArrayLike,
    log_emissions: ArrayLike,
    final: ArrayLike | None = None,
) -> Trellis:
    """The forward-backward algorithm: sum over all paths.

    Parameters
    ----------
    initial : (N,)
        π.
    transitions : (N, N)
        A, from row to column.
    log_emissions : (T, N)
        log b_j(o_t).
    final : (N,), optional
        Each state's probability of leaving. By default any may end.

    Examples
    --------
    >>> trellis = forward_backward([1, 0], [[0.5, 0.5], [0, 1]], np.log([[1, 1], [0.1, 0.3]]))
    >>> trellis.gamma[1].round(2)
    array([0.25, 0.75])
    """
    log_pi, log_a, log_b, log_final = _logs(initial, transitions, log_emissions, final)
    log_alpha, log_beta = np.empty((2, *log_b.shape))

    log_alpha[0] = log_pi + log_b[0]
    for t in range(1, len(log_b)):
        log_alpha[t] = np.logaddexp.reduce(log_alpha[t - 1, :, None] + log_a, axis=0) + log_b[t]
    total = _possible(np.logaddexp.reduce(log_alpha[-1] + log_final))

    log_beta[-1] = log_final
    for t in reversed(range(len(log_b) - 1)):
        log_beta[t] = np.logaddexp.reduce(log_a + log_b[t + 1] + log_beta[t + 1], axis=1)

    gamma = np.exp(log_alpha + log_beta - total)
    xi = np.exp(log_alpha[:-1, :, None] + log_a + (log_b + log_beta)[1:, None, :] - total)
    return Trellis(log_alpha, log_beta, gamma, xi, total)


def viterbi(
    initial: ArrayLike,
    transitions: ArrayLike,
    log_emissions: ArrayLike,
    final: ArrayLike | None = None,
) -> BestPath:
    """The Viterbi algorithm: find the best path. The arguments are those of `forward_backward`.

    Examples
    --------
    >>> viterbi([1, 0], [[0.5, 0.5], [0, 1]], np.log([[1, 1], [0.1, 0.3]])).states
    array([0, 1])
    """
    log_pi, log_a, log_b, log_final = _logs(initial, transitions, log_emissions, final)
    log_delta, psi = np.empty(log_b.shape), np.full(log_b.shape, -1)

    log_delta[0] = log_pi + log_b[0]
    for t in range(1, len(log_b)):
        ways = log_delta[t - 1, :, None] + log_a
        log_delta[t], psi[t] = ways.max(axis=0) + log_b[t], ways.argmax(axis=0)
    best = _possible((log_delta[-1] + log_final).max())

    states = np.full(len(log_b), (log_delta[-1] + log_final).argmax())
    for t in reversed(range(len(log_b) - 1)):
        states[t] = psi[t + 1, states[t + 1]]
    return BestPath(log_delta, psi, states, best)


@dataclass(frozen=True, eq=False)
class Hmm:
    """λ = (π, A, B), with the probabilities of leaving if it has any."""

    initial: ArrayLike
    transitions: ArrayLike
    emissions: Mixtures | ArrayLike
    """A mixture of Gaussians for each state; or the probability of each symbol, (N, symbols)."""
    final: ArrayLike | None = None

    def log_emissions(self, observations: ArrayLike) -> Floats:
        """(T, N), for frames, (T, dimensions); or for symbols, (T,), counted from 0."""
        if isinstance(self.emissions, Mixtures):
            return score_frames(self.emissions.scorer, _frames(observations, self.emissions))
        table, symbols = _log("emissions", self.emissions), np.asarray(observations)
        if table.ndim != 2 or not np.isin(symbols, np.arange(table.shape[1])).all():
            raise SenoneError("emissions must be (states, symbols), with symbols counted from 0")
        return table.T[symbols.astype(int)]


def reestimate(hmm: Hmm, sequences: Sequence[ArrayLike]) -> tuple[Hmm, list[Trellis]]:
    """One step of Baum-Welch: the new HMM, and each sequence's trellis under the old one.

    A state that no path leaves or visits keeps its transitions or its emissions.

    Examples
    --------
    >>> coin = Hmm([1], [[1]], [[0.5, 0.5]])
    >>> reestimate(coin, [[0, 1, 1, 1]])[0].emissions
    array([[0.25, 0.75]])
    """
    if not len(sequences):
        raise SenoneError("there are no sequences to learn from")
    trellises = [
        forward_backward(hmm.initial, hmm.transitions, hmm.log_emissions(x), hmm.final)
        for x in sequences
    ]
    gamma = np.concatenate([trellis.gamma for trellis in trellises])
    observations = np.concatenate([np.asarray(x) for x in sequences])

    initial = np.mean([trellis.gamma[0] for trellis in trellises], axis=0)
    taken = np.sum([trellis.xi.sum(axis=0) for trellis in trellises], axis=0)
    if hmm.final is None:
        transitions, final = _relative(taken, hmm.transitions), None
    else:
        left = np.sum([trellis.gamma[-1] for trellis in trellises], axis=0)
        old = np.column_stack([np.asarray(hmm.transitions), np.asarray(hmm.final)])
        both = _relative(np.column_stack([taken, left]), old)
        transitions, final = both[:, :-1], both[:, -1]

    if isinstance(mixtures := hmm.emissions, Mixtures):
        rows, states = np.nonzero(gamma)
        posteriors = Posteriors.of(rows, states, gamma.shape[1], gamma[rows, states])
        statistics = accumulate(mixtures.scorer, _frames(observations, mixtures), posteriors)
        mixtures = estimation.reestimate(mixtures, statistics, _MAXIMUM_LIKELIHOOD)
        return Hmm(initial, transitions, mixtures, final), trellises
    is_symbol = observations[:, None] == np.arange(np.shape(mixtures)[1])
    return Hmm(initial, transitions, _relative(gamma.T @ is_symbol, mixtures), final), trellises


def _relative(counts: Floats, old: ArrayLike) -> Floats:
    totals = counts.sum(axis=1, keepdims=True)
    return np.divide(counts, totals, out=np.array(old, float), where=totals > 0)


def _frames(observations: ArrayLike, mixtures: Mixtures) -> Floats:
    frames, size = np.ascontiguousarray(observations, np.float32), mixtures.means.shape[1]
    if frames.shape[1:] != (size,) or not np.isfinite(frames).all():
        raise SenoneError(f"frames must be finite, and of shape (T, {size}), not {frames.shape}")
    return frames


def _logs(
    initial: ArrayLike, transitions: ArrayLike, log_emissions: ArrayLike, final: ArrayLike | None
) -> tuple[Floats, Floats, Floats, Floats]:
    log_pi, log_a = _log("initial", initial), _log("transitions", transitions)
    log_b, n = np.asarray(log_emissions, float), log_pi.size
    log_final = np.zeros(n) if final is None else _log("final", final)
    shapes = (log_pi.shape, log_a.shape, log_b.shape[1:], log_final.shape)
    if shapes != ((n,), (n, n), (n,), (n,)) or not log_b.size:
        raise SenoneError(
            f"for {n} states, transitions must be ({n}, {n}), log_emissions (T, {n}) with T above "
            f"0, and final ({n},); they are {log_a.shape}, {log_b.shape} and {log_final.shape}"
        )
    if not (log_b < np.inf).all():
        raise SenoneError("log_emissions has a NaN or plus infinity")
    return log_pi, log_a, log_b, log_final


def _log(name: str, probabilities: ArrayLike) -> Floats:
    values = np.asarray(probabilities, float)
    if not ((values >= 0) & (values < 1 + 1e-6)).all():
        raise SenoneError(f"{name} must be probabilities, from 0 to 1, and not their logarithms")
    with np.errstate(divide="ignore"):
        return np.log(values)


def _possible(log_probability: float) -> float:
    if log_probability == -np.inf:
        raise SenoneError("no path through the HMM can give these observations")
    return float(log_probability)
