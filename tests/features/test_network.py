import numpy as np
import pytest

from senone import SenoneError
from senone.features import Frames, Layer, Tdnn
from senone.features.online import OnlineChain
from senone.features.source import Source
from senone.runtime.arrays import offsets_of


def random_network(random, inputs):
    layers = []
    for function in random.choice(["linear", "rectified", "residual", "log-softmax"], 4):
        outputs = inputs if function == "residual" else int(random.integers(1, 70))
        weights = random.normal(size=(outputs, random.choice([1, 3, 5]), inputs)) / inputs
        layers.append(Layer(weights, random.normal(size=outputs), function, random.integers(1, 4)))
        inputs = outputs
    if random.random() < 0.5:
        outputs = layers[-1].weights.shape[2]
        weights = random.normal(size=(outputs, 3, inputs)) / inputs
        layers.append(Layer(weights, random.normal(size=outputs), "bypassed", 2))
    return Tdnn(tuple(layers))


def by_definition(network, values):
    values = np.pad(values.astype(float), ((network.reach,) * 2, (0, 0)), "edge")
    below = None
    for layer in network.layers:
        times = range(layer.reach, len(values) - layer.reach)
        around = np.arange(-layer.reach, layer.reach + 1, layer.spacing)
        sums = np.array([(layer.weights * values[t + around]).sum((1, 2)) for t in times])
        sums += layer.offset
        if layer.function == "log-softmax":
            sums -= np.logaddexp.reduce(sums, axis=1, keepdims=True)
        elif layer.function != "linear":
            sums = sums.clip(0) + (values[times] if layer.function == "residual" else 0)
        if layer.function == "bypassed":
            sums += below[times]
        below, values = values[times], sums
    return values


def random_frames(random, lengths, dimensions):
    values = random.normal(size=(sum(lengths), dimensions)).astype(np.float32)
    return Frames(
        values, offsets_of(lengths), np.arange(len(lengths)), np.ones(len(values), bool), 0.01
    )


@pytest.mark.parametrize("seed", range(8))
def test_a_network_follows_its_definition_in_any_block_of_any_utterance(seed):
    random = np.random.default_rng(seed)
    frames = random_frames(random, [1, 2040 if seed < 2 else 2, 3, 50, 1, 30], 5)
    network = random_network(random, 5)
    expected = np.vstack([by_definition(network, frames[n]) for n in range(len(frames))])
    assert np.allclose(network.after(Source.of(frames)).read_all(), expected, atol=1e-4)


def test_a_stream_gets_the_same_bits_as_a_whole_utterance():
    random = np.random.default_rng(0)
    frames, network = random_frames(random, [100], 6), random_network(random, 6)
    chain = OnlineChain((network,), 6)
    parts = [
        chain.push(Frames.single(frames.values[at:][:7], frames.speech[at:][:7]), last=at == 98)
        for at in range(0, 100, 7)
    ]
    whole = network.after(Source.of(frames)).read_all()
    assert np.array_equal(np.vstack([each.values for each in parts]), whole)


@pytest.mark.parametrize(
    "make",
    [
        lambda: Layer(np.ones((2, 2, 3)), np.ones(2)),
        lambda: Layer(np.ones((2, 3)), np.ones(2)),
        lambda: Layer(np.ones((2, 1, 3)), np.ones(3)),
        lambda: Layer(np.ones((0, 1, 3)), np.ones(0)),
        lambda: Layer(np.ones((2, 1, 3)), np.ones(2), "residual"),
        lambda: Layer(np.ones((2, 1, 3)), np.ones(2), spacing=0),
        lambda: Layer(np.full((2, 1, 3), np.nan), np.ones(2)),
        lambda: Tdnn(()),
        lambda: Tdnn((Layer(np.ones((2, 1, 2)), np.ones(2), "bypassed"),)),
        lambda: Tdnn(
            tuple(Layer(np.ones((2, 1, 3)), np.ones(2), x) for x in ("linear", "bypassed"))
        ),
        lambda: Tdnn((Layer(np.ones((2, 5, 3)), np.ones(2), spacing=150),)),
        lambda: Tdnn((Layer(np.ones((2, 1, 3)), np.ones(2)),) * 2).dimensions(3),
    ],
)
def test_layers_that_would_send_the_kernel_out_of_bounds_are_refused(make):
    with pytest.raises(SenoneError):
        make()
