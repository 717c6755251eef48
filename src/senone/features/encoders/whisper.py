"""The encoder of Whisper (Radford and others, 2022), on audio of any length up to 30 s."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from senone.features.encoders.graph import Graph, Node
from senone.runtime.arrays import Floats, Records
from senone.runtime.settings import check_range, saved_as

RATE, WINDOW, HOP = 16_000, 400, 320
"""In Hz and samples. These are the frames of wav2vec2 too."""

_RANGE = 8.0  # powers of ten, under the loudest band of any frame


@saved_as("whisper")
@dataclass(frozen=True)
class Whisper:
    """What a checkpoint's arrays do not say of it."""

    heads: int
    filters: int

    def __post_init__(self) -> None:
        check_range("the number of filters", self.filters, 1, 256)

    def inputs(self, samples: Floats) -> dict[str, Records]:
        """The log mel spectrum, two frames to a hop. It is not padded to 30 s."""
        windows = sliding_window_view(samples, WINDOW)[:: HOP // 2]
        spectra = np.fft.rfft(windows * np.hanning(WINDOW + 1)[:-1].astype(np.float32))
        logs = np.log10(np.maximum(np.abs(spectra) ** 2 @ _slaney_filters(self.filters), 1e-10))
        logs = np.maximum(logs, logs.max() - _RANGE)
        return {"spectrum": logs[None] / 4 + 1, "times": np.arange((len(logs) + 1) // 2)}

    def layers(self, graph: Graph) -> Iterator[Node]:
        """The output of each layer in turn, for as long as they are asked for."""
        frames = graph("Gelu", graph.convolution("spectrum", "conv1", 3, 1, pad=1))
        frames = graph("Gelu", graph.convolution(frames, "conv2", 3, 2, pad=1))
        positions = graph("Gather", graph.weights["embed_positions.weight"], "times")
        frames = graph("Add", frames, positions)
        for name in map("layers.{}".format, range(1000)):
            normal = graph.layer_norm(frames, f"{name}.self_attn_layer_norm")
            frames = graph("Add", frames, graph.attention(normal, f"{name}.self_attn", self.heads))
            normal = graph.layer_norm(frames, f"{name}.final_layer_norm")
            wide = graph("Gelu", graph.linear(normal, f"{name}.fc1"))
            yield (frames := graph("Add", frames, graph.linear(wide, f"{name}.fc2")))


@cache
def _slaney_filters(count: int) -> Floats:
    """(bins, count): triangles of equal area, evenly spaced up to 1 kHz and by ratios above."""
    ratio = np.log(6.4) / 27  # of one mel, where 1 kHz is 15 mels
    mels = np.linspace(0, 15 + np.log(RATE / 2000) / ratio, count + 2)
    corners = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * ratio))
    left, centre, right = corners[:-2], corners[1:-1], corners[2:]
    hz = np.fft.rfftfreq(WINDOW, 1 / RATE)[:, None]
    triangles = np.minimum((hz - left) / (centre - left), (right - hz) / (right - centre)).clip(0)
    return (triangles * 2 / (right - left)).astype(np.float32)
