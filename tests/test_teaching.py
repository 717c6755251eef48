from itertools import pairwise, product

import numpy as np
import pytest
from numpy.testing import assert_allclose

from senone import SenoneError
from senone.teaching import Hmm, Mixtures, forward_backward, reestimate, viterbi

ICE_CREAMS = np.array([*map(int, "233232322313311121113121112332322")]) - 1
WEATHER = Hmm([0.5, 0.5], [[0.8, 0.1], [0.1, 0.8]], [[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]], [0.1, 0.1])


def test_the_umbrellas_of_russell_and_norvig():
    hmm = Hmm([0.5, 0.5], [[0.7, 0.3], [0.3, 0.7]], [[0.9, 0.1], [0.2, 0.8]])
    task = hmm.initial, hmm.transitions, hmm.log_emissions([0, 0, 1, 0, 0])
    rain = forward_backward(*task).gamma[:, 0]
    assert_allclose(rain, [0.8673, 0.8204, 0.3075, 0.8204, 0.8673], atol=1e-4)
    assert viterbi(*task).states.tolist() == [0, 0, 1, 0, 0]


def test_the_viterbi_trellis_of_the_fever():
    hmm = Hmm([0.6, 0.4], [[0.7, 0.3], [0.4, 0.6]], [[0.5, 0.4, 0.1], [0.1, 0.3, 0.6]])
    path = viterbi(hmm.initial, hmm.transitions, hmm.log_emissions([0, 1, 2]))
    assert_allclose(np.exp(path.log_delta), [[0.3, 0.04], [0.084, 0.027], [0.00588, 0.01512]])
    assert path.psi.tolist() == [[-1, -1], [0, 0], [0, 0]] and path.states.tolist() == [0, 0, 1]


def test_the_first_step_on_eisners_ice_creams():
    new, (trellis,) = reestimate(WEATHER, [ICE_CREAMS])
    assert np.exp(trellis.log_likelihood) / 1e-19 == pytest.approx(9.13, abs=0.005)
    assert_allclose(new.emissions, [[0.6765, 0.2188, 0.1047], [0.0584, 0.4251, 0.5165]], atol=1e-4)
    assert_allclose(new.transitions, [[0.8757, 0.1090], [0.0925, 0.8652]], atol=1e-4)
    assert_allclose(new.transitions.sum(1) + new.final, 1)


@pytest.mark.parametrize("seed", range(6))
def test_the_recursions_equal_a_sum_and_a_search_over_all_paths(seed):
    random, length = np.random.default_rng(seed), seed + 1
    initial, final, b = random.random(3), random.random(3), random.random((length, 3))
    a = np.triu(random.random((3, 3)))
    paths = np.array(list(product(range(3), repeat=length)))
    joint = initial[paths[:, 0]] * a[paths[:, :-1], paths[:, 1:]].prod(1) * final[paths[:, -1]]
    joint *= b[range(length), paths].prod(1)
    at, shares = np.eye(3)[paths], joint / joint.sum()

    trellis, best = (each(initial, a, np.log(b), final) for each in (forward_backward, viterbi))
    assert trellis.log_likelihood == pytest.approx(np.log(joint.sum()))
    assert_allclose(trellis.gamma, np.einsum("p,pti->ti", shares, at))
    assert_allclose(trellis.xi, np.einsum("p,pti,ptj->tij", shares, at[:, :-1], at[:, 1:]))
    assert best.states.tolist() == paths[joint.argmax()].tolist()
    assert best.log_probability == pytest.approx(np.log(joint.max()))


def random_hmm(random, states, size, dimensions=2):
    weights = random.dirichlet(np.full(size, 5), states).ravel()
    means, variances = random.normal(size=(2, states * size, dimensions))
    mixtures = Mixtures(size * np.arange(states + 1), weights, means, 1 + variances**2)
    rows = random.dirichlet(np.full(states, 3), states + 1)
    return Hmm(rows[0], rows[1:], mixtures)


@pytest.mark.parametrize("size", [1, 3])
def test_one_reestimation_equals_hmmlearns(size):
    peers = pytest.importorskip("hmmlearn.hmm")
    random = np.random.default_rng(size)
    hmm, sequences = random_hmm(random, 4, size), [random.normal(0, 2, (n, 2)) for n in (90, 40, 7)]
    if size == 1:
        peer, shape = peers.GaussianHMM(4, covars_prior=0, n_iter=1, init_params=""), (4, 2)
    else:
        peer, shape = peers.GMMHMM(4, size, n_iter=1, init_params=""), (4, size, 2)
        peer.weights_ = hmm.emissions.weights.reshape(4, size)
    peer.startprob_, peer.transmat_, old = hmm.initial, hmm.transitions, hmm.emissions
    peer.means_, peer.covars_ = old.means.reshape(shape), old.variances.reshape(shape)
    peer.fit(np.concatenate(sequences), [*map(len, sequences)])

    new, trellises = reestimate(hmm, sequences)
    assert sum(each.log_likelihood for each in trellises) == pytest.approx(peer.monitor_.history[0])
    assert_allclose(new.initial, peer.startprob_, atol=1e-5)
    assert_allclose(new.transitions, peer.transmat_, atol=1e-5)
    assert_allclose(new.emissions.means, peer.means_.reshape(-1, 2), atol=1e-4)
    if size == 1:
        assert_allclose(new.emissions.variances, peer.covars_.diagonal(0, 1, 2), 1e-4)
    else:
        # GMMHMM measures the spread about the old means.
        about_old = new.emissions.variances + (new.emissions.means - old.means) ** 2
        assert_allclose(about_old, peer.covars_.reshape(-1, 2), 1e-4)
        assert_allclose(new.emissions.weights, peer.weights_.ravel(), atol=1e-5)


def test_the_likelihood_never_falls():
    random = np.random.default_rng(0)
    frames = random.normal(size=(300, 2)) + 3 * (np.arange(300) // 20 % 3)[:, None]
    for hmm, sequence in (random_hmm(random, 3, 2), frames), (WEATHER, ICE_CREAMS):
        scores = []
        for _ in range(12):
            hmm, (trellis,) = reestimate(hmm, [sequence])
            scores.append(trellis.log_likelihood)
        assert all(b > a - 1e-3 for a, b in pairwise(scores)) and scores[-1] > scores[0] + 2


def test_a_state_that_is_never_visited_stays_as_it_is():
    gaussians = Mixtures.single(np.array([[0.0], [5]]), np.ones((2, 1)))
    new, _ = reestimate(Hmm([1, 0], [[1, 0], [0.3, 0.7]], gaussians), [[[1], [3]]])
    assert_allclose(new.transitions, [[1, 0], [0.3, 0.7]])
    assert_allclose(new.emissions.means, [[2], [5]], 1e-5)


@pytest.mark.parametrize(
    ("hmm", "sequence", "reason"),
    [
        (Hmm([-0.7, -0.7], np.eye(2), np.eye(2)), [0], "not their logarithms"),
        (Hmm([0.5, 0.5], np.eye(3), np.eye(2)), [0], r"must be \(2, 2\)"),
        (Hmm([0.5, 0.5], np.eye(2), np.eye(2)), [0, 1], "no path"),
        (WEATHER, [1, 2, 3], "counted from 0"),
        (WEATHER, [], "above 0"),
        (random_hmm(np.random.default_rng(0), 2, 1), np.zeros((9, 3)), r"\(T, 2\)"),
    ],
)
def test_what_does_not_fit_is_refused_with_its_cause(hmm, sequence, reason):
    with pytest.raises(SenoneError, match=reason):
        reestimate(hmm, [sequence])
