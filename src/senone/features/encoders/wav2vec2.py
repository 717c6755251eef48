"""The encoder of wav2vec 2.0 (Baevski and others, 2020), and of XLS-R, MMS, HuBERT and WavLM."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from senone.features.encoders.graph import Graph, Node
from senone.features.encoders.whisper import HOP, WINDOW
from senone.runtime.arrays import Floats, Ints, Records
from senone.runtime.settings import saved_as

TAPS, STRIDES = (10, 3, 3, 3, 3, 2, 2), (5, 2, 2, 2, 2, 2, 2)


@saved_as("wav2vec2")
@dataclass(frozen=True)
class Wav2Vec2:
    """What a checkpoint's arrays do not say of it."""

    heads: int
    standardises: bool
    """Whether it takes samples of mean 0 and variance 1."""
    pre_norm: bool
    """Whether layer normalisation comes before attention, as in the large models, or after."""
    epsilon: float
    buckets: int = 0
    """WavLM's classes of the distance between two frames."""
    farthest: int = 0
    """The distance from which all are in one class."""

    def inputs(self, samples: Floats) -> dict[str, Records]:
        """The samples, and for WavLM the class of each pair of frames."""
        if self.standardises:
            samples = (samples - samples.mean()) / np.sqrt(samples.var() + np.float32(1e-7))
        inputs = {"samples": samples[None, :, None]}
        times = np.arange((len(samples) - WINDOW) // HOP + 1)
        return inputs | {"pairs": self._classes(times - times[:, None])} if self.buckets else inputs

    def layers(self, graph: Graph) -> Iterator[Node]:
        """The output of each layer in turn, for as long as they are asked for."""
        frames, norm = _convolutions(graph), partial(graph.layer_norm, epsilon=self.epsilon)
        if "feature_projection.layer_norm.weight" in graph.weights:
            frames = norm(frames, "feature_projection.layer_norm")
        frames = _with_positions(graph, graph.linear(frames, "feature_projection.projection"))
        frames = frames if self.pre_norm else norm(frames, "layer_norm")
        for name in map("layers.{}".format, range(1000)):
            for block, prefix in (self._attention, "layer"), (_feed_forward, "final_layer"):
                normal = partial(norm, name=f"{name}.{prefix}_norm")
                if self.pre_norm:
                    frames = graph("Add", frames, block(graph, normal(frames), name))
                else:
                    frames = normal(graph("Add", frames, block(graph, frames, name)))
            if f"{name}.adapter_layer.norm.weight" in graph.weights:
                frames = graph("Add", frames, _adapter(graph, frames, f"{name}.adapter_layer"))
            yield frames

    def _attention(self, graph: Graph, frames: Node, layer: str) -> Node:
        name = f"{layer}.attention"
        bias = self._position_bias(graph, frames, name) if self.buckets else ""
        return graph.attention(frames, name, self.heads, bias)

    def _position_bias(self, graph: Graph, frames: Node, name: str) -> Node:
        """WavLM's gated relative position bias (Chen and others, 2022)."""
        by_head = graph("Reshape", frames, np.array([0, 0, self.heads, -1]))
        terms = graph.linear(
            graph("Transpose", by_head, perm=[0, 2, 1, 3]), f"{name}.gru_rel_pos_linear"
        )
        halves = np.eye(2, dtype=np.float32).repeat(4, axis=0)
        update, reset = (graph("Sigmoid", graph("MatMul", terms, x[:, None])) for x in halves.T)
        scales = graph.weights[f"{name}.gru_rel_pos_const"].reshape(1, self.heads, 1, 1)
        reset = graph("Mul", reset, scales)
        gate = graph("Mul", update, graph("Sub", reset, np.ones(1, np.float32)))
        table = graph.weights["layers.0.attention.rel_attn_embed.weight"].T
        biases = graph("Gather", table, "pairs", axis=1)
        return graph("Mul", graph("Add", gate, np.full(1, 2, np.float32)), biases)

    def _classes(self, distances: Ints) -> Ints:
        """Half are for each direction. Of those, half are exact and the rest widen by ratios."""
        half, exact, lengths = self.buckets // 2, self.buckets // 4, np.abs(distances)
        share = np.log(np.maximum(lengths / exact, 1)) / np.log(self.farthest / exact)
        wide = np.minimum(exact + (share * (half - exact)).astype(np.int64), half - 1)
        return half * (distances > 0) + np.where(lengths < exact, lengths, wide)


def _convolutions(graph: Graph) -> Node:
    """From samples to frames. Either all layers normalise each frame, or the first each channel."""
    frames, names = "samples", [f"feature_extractor.conv_layers.{n}" for n in range(len(TAPS))]
    for name, taps, stride in zip(names, TAPS, STRIDES, strict=True):
        frames = graph.convolution(frames, f"{name}.conv", taps, stride)
        if f"{names[1]}.layer_norm.weight" in graph.weights:
            frames = graph.layer_norm(frames, f"{name}.layer_norm")
        elif name == names[0]:
            affine = (graph.weights[f"{name}.layer_norm.{part}"] for part in ("weight", "bias"))
            frames = _turned(graph, graph("InstanceNormalization", _turned(graph, frames), *affine))
        frames = graph("Gelu", frames)
    return frames


def _with_positions(graph: Graph, frames: Node) -> Node:
    """The frames plus their convolution, whose weights are kept as lengths and directions."""
    parts = (graph.weights[f"pos_conv_embed.conv.{x}"] for x in ("weight_g", "weight_v", "bias"))
    lengths, directions, bias = parts
    width, inputs, taps = directions.shape
    kernel = lengths.reshape(taps) * directions / np.sqrt(np.square(directions).sum(axis=(0, 1)))
    shape = {"group": width // inputs, "pads": [taps // 2, (taps - 1) // 2]}
    positions = _turned(graph, graph("Conv", _turned(graph, frames), kernel, bias, **shape))
    return graph("Add", frames, graph("Gelu", positions))


def _feed_forward(graph: Graph, frames: Node, layer: str) -> Node:
    wide = graph("Gelu", graph.linear(frames, f"{layer}.feed_forward.intermediate_dense"))
    return graph.linear(wide, f"{layer}.feed_forward.output_dense")


def _adapter(graph: Graph, frames: Node, name: str) -> Node:
    """The small layer by which MMS serves one language."""
    narrow = graph.linear(graph.layer_norm(frames, f"{name}.norm"), f"{name}.linear_1")
    return graph.linear(graph("Relu", narrow), f"{name}.linear_2")


def _turned(graph: Graph, frames: Node) -> Node:
    return graph("Transpose", frames, perm=[0, 2, 1])
