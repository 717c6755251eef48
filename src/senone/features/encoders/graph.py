"""The parts of a transformer as an ONNX graph, whose matrix products are in 8 bits.

The graph is built from a checkpoint's arrays whenever it is needed, so no file holds a program.
"""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np

from senone.runtime.arrays import Floats, Records
from senone.runtime.errors import SenoneError

Node = str
"""The name of a value in the graph. Frames are (1, frames, width)."""

_CONTRIB = "com.microsoft"  # the domain of ONNX Runtime's own operators
_LARGEST = 63  # With more, AVX2's sum of two products with bytes could overflow 16 bits.
_GPUS = "CUDAExecutionProvider", "ROCMExecutionProvider", "DmlExecutionProvider"


def require_runtime() -> None:
    """Refuse to go on without the packages that run an encoder."""
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        raise SenoneError('an encoder needs ONNX Runtime: pip install "senone[pretrained]"')


def quantised(matrix: Floats, largest: int = _LARGEST) -> tuple[Records, Floats]:
    """(rows, columns) as whole numbers up to ±`largest`, and the size of a step in each row."""
    steps = np.abs(matrix).max(axis=1, initial=1e-20) / largest
    return np.rint(matrix / steps[:, None]).astype(np.int8), steps


class Graph:
    """Adds operators one by one. A layer's `name` is the prefix of its arrays in `weights`."""

    def __init__(self, weights: Mapping[str, Records]) -> None:
        require_runtime()
        import onnx
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        self.weights, self._onnx, self._runtime = weights, onnx, onnxruntime
        self._gpus = [name for name in _GPUS if name in onnxruntime.get_available_providers()]
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def __call__(self, operator: str, *inputs: Node | Records, **attributes: Any) -> Node:
        """The output of an operator on nodes and arrays."""
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        output = f"node{len(self._nodes)}"
        self._nodes.append(self._onnx.helper.make_node(operator, names, [output], **attributes))
        return output

    def linear(self, frames: Node, name: str) -> Node:
        """A matrix product, and the bias if there is one."""
        matrix, steps = self.weights[f"{name}.weight"].T, self.weights.get(f"{name}.steps")
        if steps is None:
            product = self("MatMul", frames, matrix)
        elif self._gpus:
            product = self("MatMul", frames, self("DequantizeLinear", matrix, steps))
        else:
            # A few frames hold huge values, which must not set the step of all the others.
            high, low = (self(end, frames, np.array([-1])) for end in ("ReduceMax", "ReduceMin"))
            peaks = self("Max", high, self("Neg", low), np.array(1e-9, np.float32))
            scaled = self("Mul", frames, self("Reciprocal", peaks))
            product = self("DynamicQuantizeMatMul", scaled, matrix, steps, domain=_CONTRIB)
            product = self("Mul", product, peaks)
        bias = self.weights.get(f"{name}.bias")
        return product if bias is None else self("Add", product, bias)

    def convolution(self, frames: Node, name: str, taps: int, stride: int, pad: int = 0) -> Node:
        """Over time, as a `linear` layer on `taps` frames side by side."""
        if pad:
            frames = self("Pad", frames, np.array([0, pad, 0] * 2))
        ends = [*range(1 - taps, 0), np.iinfo(np.int64).max]
        shifted = [
            self("Slice", frames, *np.array([[tap], [end], [1], [stride]]))
            for tap, end in enumerate(ends)
        ]
        return self.linear(self("Concat", *shifted, axis=-1), name)

    def layer_norm(self, frames: Node, name: str, epsilon: float = 1e-5) -> Node:
        """Each frame at mean 0 and variance 1, and then scaled and shifted."""
        gain, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return self("LayerNormalization", frames, gain, bias, epsilon=epsilon)

    def attention(self, frames: Node, name: str, heads: int, bias: Node = "") -> Node:
        """Multi-head self-attention. `bias`, (1, heads, frames, frames), adds to its logits."""
        parts = [self.linear(frames, f"{name}.{part}_proj") for part in "qkv"]
        mixed = self("MultiHeadAttention", *parts, "", "", bias, num_heads=heads, domain=_CONTRIB)
        return self.linear(mixed, f"{name}.out_proj")

    def session(self, inputs: Mapping[str, Records], outputs: Sequence[Node]) -> Any:
        """It computes on the caller's thread, or on a GPU. `inputs` are examples, of any size."""
        helper, options = self._onnx.helper, self._runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        options.enable_mem_pattern = False  # Each recording has another length.
        given = [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(example.dtype), [None] * example.ndim
            )
            for name, example in inputs.items()
        ]
        wanted = [*map(helper.make_empty_tensor_value_info, outputs)]
        graph = helper.make_graph(self._nodes, "encoder", given, wanted, self._constants)
        versions = [helper.make_opsetid("", 20), helper.make_opsetid(_CONTRIB, 1)]
        model = helper.make_model(graph, opset_imports=versions, ir_version=9).SerializeToString()
        return self._runtime.InferenceSession(model, options, [*self._gpus, "CPUExecutionProvider"])

    def _constant(self, array: Records) -> Node:
        name = f"constant{len(self._constants)}"
        self._constants.append(self._onnx.numpy_helper.from_array(array, name))
        return name
