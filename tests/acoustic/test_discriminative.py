"""MMI on small lattices, against sums over every path."""

from dataclasses import replace

import numpy as np
import pytest
from acoustic.reference import expectation, random_mixtures, terms
from scipy.special import logsumexp
from scipy.stats import norm

from senone.acoustic import Posteriors, Statistics, accumulate
from senone.acoustic.discriminative import extended_baum_welch
from senone.search.lattice.denominator import DenominatorLattices, MarkedLattice

SIZES, DIMENSIONS, SCALE = [2, 1, 3, 2, 1], 3, 0.3
TIMES = np.array([0, 3, 3, 5, 8, 10])  # of the nodes; two share theirs


class Case:
    """Two utterances. The last senone is on no arc."""

    def __init__(self, seed, boost):
        random, self.boost = np.random.default_rng(seed), boost
        self.mixtures = random_mixtures(random, SIZES, DIMENSIONS, spread=0.5)
        self.frames = random.normal(size=(25, DIMENSIONS)).astype(np.float32)
        self.lattices = [self.lattice(random, first) for first in (0, 15)]
        self.competition = DenominatorLattices.of(self.lattices)

    def lattice(self, random, first):
        sources, targets = np.nonzero(TIMES[:, None] < TIMES)
        starts, stops = first + TIMES[sources], first + TIMES[targets]
        cuts = random.integers(starts + 1, stops)
        senones = random.integers(len(SIZES) - 1, size=(2, len(cuts)))
        segments = np.column_stack([senones[0], starts, cuts, senones[1], cuts, stops])
        is_numerator = (targets - sources <= 2) & (sources != 2)
        return MarkedLattice(
            sources.astype(np.int32),
            targets.astype(np.int32),
            *random.normal(size=(2, len(cuts))),
            random.integers(3, size=len(cuts)) * 1.0 * ~is_numerator,
            is_numerator,
            np.full(len(cuts), 2),
            segments.reshape(-1, 3),
        )

    def outcome(self, mixtures):
        return self.competition.outcome(mixtures.scorer, self.frames, SCALE, self.boost)

    def brute_force(self, mixtures):
        """The objective, the expected errors, and the gaps as (frames, senones)."""
        points = self.frames[:, None].astype(float)
        densities = norm.pdf(points, mixtures.means, mixtures.variances**0.5).prod(2)
        scores = np.log(mixtures.total_by_senone((densities * mixtures.weights).T).T)
        objective, errors, gaps = 0.0, 0.0, np.zeros(scores.shape)
        for arcs in self.lattices:
            cells = np.zeros((len(arcs.sizes), *scores.shape))
            for n, (senone, start, stop) in enumerate(arcs.segments):
                cells[n // 2, start:stop, senone] = 1
            paths = np.array([np.isin(range(len(cells)), path) for path in every_path(arcs)])
            acoustic = arcs.transitions + (cells * scores).sum((1, 2))
            anything = paths @ (arcs.language + SCALE * acoustic + self.boost * arcs.errors)
            said = np.where(paths @ ~arcs.is_numerator, -np.inf, anything)
            numerator, denominator = (np.exp(x - logsumexp(x)) @ paths for x in (said, anything))
            objective += logsumexp(said) - logsumexp(anything)
            errors += denominator @ arcs.errors
            gaps += np.tensordot(numerator - denominator, cells, 1)
        return objective, errors, gaps

    def statistics(self, mixtures):
        gaps = self.outcome(mixtures).gaps
        sides = (replace(gaps, weights=np.maximum(sign * gaps.weights, 0)) for sign in (1, -1))
        return [accumulate(mixtures.scorer, self.frames, side) for side in sides]


def every_path(arcs, node=0):
    if node == len(TIMES) - 1:
        yield []
    for arc in np.flatnonzero(arcs.sources == node):
        yield from ([arc, *rest] for rest in every_path(arcs, arcs.targets[arc]))


@pytest.fixture(params=[(0, 0.0), (1, 0.5), (2, 2.0)])
def case(request):
    return Case(*request.param)


def test_posteriors_are_those_of_a_sum_over_every_path(case):
    objective, errors, gaps = case.brute_force(case.mixtures)
    found, dense = case.outcome(case.mixtures), np.zeros(gaps.shape)
    np.add.at(dense, (found.gaps.rows, found.gaps.senones), found.gaps.weights)
    assert found[:2] == pytest.approx((objective, errors), abs=1e-4)
    assert np.abs(gaps).max() > 0.1 and np.allclose(dense, gaps, atol=1e-5)


def test_the_gradient_matches_finite_differences(case):
    mixtures, step = case.mixtures, 1e-5
    numerator, denominator = case.statistics(mixtures)
    gap = Statistics(SCALE * (numerator.moments - denominator.moments))
    means, variances, counts = mixtures.means, mixtures.variances, gap.counts[:, None]
    spreads = gap.squares - 2 * means * gap.sums + counts * means**2
    gradients = {
        "means": (gap.sums - counts * means) / variances,
        "variances": (spreads / variances - counts) / (2 * variances),
    }
    for name, gradient in gradients.items():
        slopes = []
        for change in step * np.eye(gradient.size).reshape(-1, *gradient.shape):
            sides = (
                replace(mixtures, **{name: getattr(mixtures, name) + x}) for x in (change, -change)
            )
            up, down = (case.brute_force(side)[0] for side in sides)
            slopes.append((up - down) / (2 * step))
        assert np.abs(slopes).max() > 0.05 and np.allclose(gradient.ravel(), slopes, atol=1e-4)


def test_each_update_raises_the_objective(case):
    mixtures, objectives = case.mixtures, []
    for _ in range(8):
        objectives.append(case.brute_force(mixtures)[0])
        mixtures = extended_baum_welch(mixtures, *case.statistics(mixtures), 2.0, mixtures, 30.0)
    assert (np.diff(objectives) > 0).all() and objectives[-1] < 0
    assert np.allclose(mixtures.means[-1], case.mixtures.means[-1])


def test_the_prior_bounds_how_far_the_means_drift(case):
    def drift(anchored):
        mixtures = case.mixtures
        for _ in range(12):
            prior = case.mixtures if anchored else mixtures
            mixtures = extended_baum_welch(mixtures, *case.statistics(mixtures), 2.0, prior, 100.0)
        return np.abs(mixtures.means - case.mixtures.means).max()

    assert 0 < drift(True) < drift(False) / 4


def test_with_no_competitor_and_no_smoothing_it_is_maximum_likelihood():
    random = np.random.default_rng(0)
    mixtures, frames = random_mixtures(random, [1], 2), random.normal(size=(5000, 2))
    certain = Posteriors.of(np.arange(5000), np.zeros(5000, int), 1)
    numerator = Statistics(expectation(mixtures, frames, certain)[0].T @ terms(frames))
    new = extended_baum_welch(
        mixtures, numerator, Statistics(0 * numerator.moments), 2.0, mixtures, 0.0
    )
    assert np.allclose([*new.means, *new.variances], [frames.mean(0), frames.var(0)], atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_variances_stay_positive_whatever_the_competitors(seed):
    random = np.random.default_rng(seed)
    mixtures, rows = random_mixtures(random, [50], 4), terms(random.normal(0, 5, (20, 4)))
    sides = (Statistics(random.exponential(size=(50, 20)) ** 3 @ rows) for _ in range(2))
    assert (extended_baum_welch(mixtures, *sides, 0.0, mixtures, 0.0).variances > 0).all()
