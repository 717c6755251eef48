"""A pretrained transformer: from samples to the hidden states of some of its layers."""

import hashlib
import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from senone.features.encoders import cache
from senone.features.encoders.graph import Graph
from senone.features.encoders.wav2vec2 import Wav2Vec2
from senone.features.encoders.whisper import HOP, WINDOW, Whisper
from senone.runtime.arrays import Floats
from senone.runtime.errors import SenoneError
from senone.runtime.parallel import map_shards
from senone.runtime.settings import check_range, saved_as

MOST_LAYERS = 64
# These bound the memory of a window. XLS-R 2B has 16 heads, 7,680 units and 512 channels.
_MOST_HEADS, _MOST_UNITS, _MOST_CHANNELS = 64, 16_384, 4096
_TENSORS = "weight_g", "weight_v", "gru_rel_pos_const"  # Others could broadcast to any size.
# In frames. Attention costs the square of a window, and looks at little beyond a sentence.
_LONGEST, _OVERLAP = 500, 50
LONGEST_WINDOW = _LONGEST + 2 * _OVERLAP + 1

_sessions: WeakKeyDictionary["Transformer", Any] = WeakKeyDictionary()
_lock = threading.Lock()


@saved_as("transformer")
@dataclass(frozen=True, eq=False, repr=False)
class Transformer:
    """The layers of a public encoder, up to the last one that is used."""

    source: str
    """The checkpoint's name, for the record."""
    family: Whisper | Wav2Vec2
    layers: tuple[int, ...]
    """Those whose outputs are used, counted from 1."""
    width: int
    matrices: dict[str, NDArray[np.int8]]
    weights: dict[str, Floats]
    """The small arrays, and the `steps` of each row of the matrices."""

    def __post_init__(self) -> None:
        check_range("the number of layers", len(self.layers), 1, MOST_LAYERS)
        for layer in self.layers:
            check_range("a layer", layer, 1, MOST_LAYERS)
        check_range("the number of heads", self.family.heads, 1, _MOST_HEADS)
        for name, array in (self.matrices | self.weights).items():
            most = _MOST_CHANNELS if name.startswith("feature_extractor.") else _MOST_UNITS
            is_tensor = array.ndim > 2 and not name.endswith(_TENSORS)
            if is_tensor or max(array.shape, default=0) > most:
                raise SenoneError(f"no encoder has an array {name} of the shape {array.shape}")

    def __repr__(self) -> str:
        return f"<Transformer: layers {', '.join(map(str, self.layers))} of {self.source}>"

    @property
    def dimensions(self) -> int:
        """The length of a frame of `states`."""
        return len(self.layers) * self.width

    def states(
        self, samples: Floats, reduce: Callable[[Floats], Floats] = np.asarray, *, keep: bool = True
    ) -> Floats:
        """(frames, dimensions): the layers side by side, each normalised within each frame.

        Samples are at 16 kHz, and frames 20 ms apart. Long audio goes in overlapping windows, and
        `reduce` may shorten the frames of each. They come from the cache, and with `keep` go there.
        """
        count = (len(samples) - WINDOW) // HOP + 1
        windows = max(1, math.ceil((count - 2 * _OVERLAP) / _LONGEST))
        edges = np.linspace(_OVERLAP, count - _OVERLAP, windows + 1).astype(int).tolist()

        def of_window(n: int) -> Floats:
            first, size = edges[n] - _OVERLAP, edges[n + 1] - edges[n] + 2 * _OVERLAP
            window = samples[first * HOP : (first + size - 1) * HOP + WINDOW]
            key = hashlib.sha256(self._digest + window.tobytes()).hexdigest()[:32]
            if (coded := cache.load(key, (size, self.dimensions))) is None:
                coded = cache.Coded.of(self._encoded(window))
                if keep:
                    cache.save(key, coded)
            return reduce(
                coded.decoded(slice(_OVERLAP * (n > 0), size - _OVERLAP * (n < windows - 1)))
            )

        return np.concatenate([*map_shards(of_window, range(windows))])

    def check(self) -> None:
        """Refuse arrays that do not fit the architecture."""
        self._encoded(np.zeros(WINDOW, np.float32))

    def _encoded(self, samples: Floats) -> Floats:
        try:
            outputs = self._session().run(None, self.family.inputs(samples))
            states = np.stack([output[0] for output in outputs], axis=1)
            if not (np.abs(states) < 1e15).all():
                raise ValueError("its states are not finite, so its weights must be damaged")
            states -= states.mean(axis=2, keepdims=True)
            states /= np.sqrt(np.square(states).mean(axis=2, keepdims=True) + 1e-10)
            return states.reshape(len(states), self.dimensions)
        except SenoneError:
            raise
        except Exception as error:  # ONNX Runtime's errors have no base class of their own.
            lacking = "it lacks the array " * isinstance(error, KeyError)
            raise SenoneError(f"cannot run {self.source}: {lacking}{error}") from error

    def _session(self) -> Any:
        with _lock:
            if self not in _sessions:
                graph = Graph(self.matrices | self.weights)
                outputs = [*islice(self.family.layers(graph), max(self.layers))]
                example = self.family.inputs(np.zeros(WINDOW, np.float32))
                _sessions[self] = graph.session(example, [outputs[n - 1] for n in self.layers])
            return _sessions[self]

    @cached_property
    def _digest(self) -> bytes:
        digest = hashlib.sha256(repr((self.family, self.layers)).encode())
        for _, array in sorted((self.matrices | self.weights).items()):
            digest.update(np.ascontiguousarray(array).data)
        return digest.digest()
