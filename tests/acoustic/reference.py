"""Random models, frames drawn from them, and the E step in plain NumPy."""

import numpy as np
from scipy.special import logsumexp
from scipy.stats import norm

from senone.acoustic import Mixtures, Posteriors


def random_mixtures(random, sizes, dimensions, spread=2.0):
    shape = (sum(sizes), dimensions)
    weights = np.concatenate([random.dirichlet(np.full(size, 5.0)) for size in sizes])
    means, variances = random.normal(0, spread, shape), random.uniform(0.3, 2, shape)
    return Mixtures(np.cumsum([0, *sizes]), weights, means, variances)


def draw(random, mixtures, count):
    """Frames of the model, with the senone that each came from as certain posteriors."""
    senones = len(mixtures.sizes)
    gaussians = random.choice(len(mixtures.weights), count, p=mixtures.weights / senones)
    frames = random.normal(mixtures.means[gaussians], np.sqrt(mixtures.variances[gaussians]))
    posteriors = Posteriors.of(np.arange(count), mixtures.senones[gaussians], senones)
    return frames.astype(np.float32), posteriors


def soft_posteriors(random, frames, senones, entries):
    """Weighted entries in which frames repeat, and of which the second senone has none."""
    chosen = random.choice(np.delete(np.arange(senones), 1), entries)
    rows = random.integers(frames, size=entries)
    return Posteriors.of(rows, chosen, senones, random.uniform(0.1, 1, entries))


def expectation(mixtures, frames, posteriors):
    """γ, (entries, gaussians), and the log likelihood."""
    points = frames[posteriors.rows, None].astype(np.float64)
    joint = norm.logpdf(points, mixtures.means, np.sqrt(mixtures.variances)).sum(2)
    own = posteriors.senones[:, None] == mixtures.senones
    joint = np.where(own, joint + np.log(mixtures.weights), -np.inf)
    totals = logsumexp(joint, axis=1)
    shares = np.exp(joint - totals[:, None])
    return shares * posteriors.weights[:, None], totals @ posteriors.weights


def terms(frames):
    """[x, x², 1]"""
    frames = frames.astype(np.float64)
    return np.column_stack([frames, frames**2, np.ones(len(frames))])
