import numpy as np
import pytest

from senone.features import (
    Branches,
    Deltas,
    Frames,
    Layer,
    Normalise,
    Project,
    Select,
    Stack,
    Tdnn,
)
from senone.features.online import OnlineChain
from senone.features.source import Source
from senone.features.steps import fit_chain, run_chain

RANDOM = np.random.default_rng(0)
FRAMES = Frames.single(RANDOM.normal(3, 2, (90, 4)).astype(np.float32), RANDOM.random(90) < 0.7)


def pushed(chain, size):
    parts = [
        Frames.single(FRAMES.values[at : at + size], FRAMES.speech[at : at + size])
        for at in range(0, 90, size)
    ]
    return np.vstack([chain.push(part, last=part is parts[-1]).values for part in parts])


@pytest.mark.parametrize("size", [1, 7, 200])
def test_any_chain_gives_in_parts_what_it_gives_whole(size):
    network = Tdnn((Layer(RANDOM.normal(0, 0.1, (5, 3, 56)), np.zeros(5), "rectified", 4),))
    branches = Branches(((Stack(0, 5), Select(2)), (Normalise("corpus", True), Deltas(3))))
    steps = (Stack(3, 1), Project(RANDOM.normal(size=(3, 20))), branches, Deltas(1), network)
    steps = fit_chain(steps, Source.of(FRAMES), levelled=True)
    whole = run_chain(steps, Source.of(FRAMES)).read_all()
    np.testing.assert_allclose(pushed(OnlineChain(steps, 4), size), whole, atol=1e-4)


def test_means_are_those_of_the_speech_so_far_and_outlast_the_utterance():
    chain = OnlineChain((Branches(((Normalise(), Stack(2, 0), Select(8)),)),), 4)
    means = [FRAMES.values[:n][FRAMES.speech[:n]].mean(0) for n in (30, 60, 90)]
    expected = FRAMES.values - np.repeat(means, 30, axis=0)
    np.testing.assert_allclose(pushed(chain, 30), expected, atol=1e-5)
    chain.restart(None)
    np.testing.assert_allclose(pushed(chain, 30), expected, atol=1e-5)
    chain.restart(10)
    louder = chain.push(Frames.single(FRAMES.values + 8, FRAMES.speech)).values
    shift = 8 * 10 / (10 + FRAMES.speech.sum())
    np.testing.assert_allclose(louder, FRAMES.values - means[-1] + shift, atol=1e-5)
