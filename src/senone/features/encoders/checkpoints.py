"""Reading an encoder from a folder in Hugging Face's layout, or by its name there.

Only JSON and safetensors are read, so nothing in a checkpoint can run.
"""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from senone.features.encoders.graph import quantised, require_runtime
from senone.features.encoders.transformer import LONGEST_WINDOW, Transformer
from senone.features.encoders.wav2vec2 import STRIDES, TAPS, Wav2Vec2
from senone.features.encoders.whisper import Whisper
from senone.runtime.arrays import Floats
from senone.runtime.errors import SenoneError
from senone.runtime.files import read_text
from senone.runtime.hub import fetched
from senone.runtime.settings import check_choice, check_range, parse_with

DEFAULT_ENCODER = "openai/whisper-small"

_REVISIONS = {
    "openai/whisper-tiny": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "openai/whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "openai/whisper-small": "973afd24965f72e36ca33b3055d56a652f456b4d",
}
_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@(\w[\w./-]*))?", re.ASCII)
_ARRAYS = "model.safetensors", "model-*-of-*.safetensors"
_FILES = dict.fromkeys(["config.json", "preprocessor_config.json"], 10**7)
_FILES |= dict.fromkeys(_ARRAYS, 2 * 10**10)
_DEPTHS = 1 / 2, 2 / 3, 5 / 6  # Lower layers know little of phones, and the last suit their task.
_LEAST_QUANTISED = 1 << 16  # numbers in a matrix
_PREFIX = re.compile(r"^((model|wav2vec2|hubert|wavlm)\.)?(encoder\.)?")
_USED = "conv", "embed_positions.", "feature_", "pos_conv_embed.", "layer_norm.", "layers."
_FAULTS = SafetensorError, OSError, LookupError, TypeError, ValueError, OverflowError
_WEIGHT_NORM = {
    "parametrizations.weight.original0": "weight_g",
    "parametrizations.weight.original1": "weight_v",
}


def _folder(name: str) -> Path:
    """`name` if that is a folder. Else it is OWNER/MODEL[@REVISION], which is downloaded once."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    # A mistyped path must not go out to the network.
    if not (match := _NAME.fullmatch(name)) or Path(name.partition("/")[0]).is_dir():
        raise SenoneError(f"the encoder {name} is no folder, and no name such as {DEFAULT_ENCODER}")
    return fetched(match[1], match[2] or _REVISIONS.get(match[1]), _FILES)


def read_transformer(name: str = DEFAULT_ENCODER, layers: Sequence[int] = ()) -> Transformer:
    """An encoder up to the last of `layers`: by default, three from its upper half."""
    require_runtime()
    folder = _folder(name)
    try:
        config = _json(folder / "config.json")
        family, depth, width = _family(config, folder)
        layers = sorted({*layers} or {max(1, round(depth * share)) for share in _DEPTHS})
        for layer in layers:
            check_range("a layer", layer, 1, depth)
        matrices, weights = {}, {}
        for key, array in _arrays(folder, layers[-1]):
            if array.ndim == 2 and array.size >= _LEAST_QUANTISED and "embed" not in key:
                matrices[key], weights[key.removesuffix("weight") + "steps"] = quantised(array)
            else:
                weights[key] = array
        source = folder.resolve().name if Path(name).expanduser().is_dir() else name
        transformer = Transformer(source, family, tuple(layers), width, matrices, weights)
        transformer.check()
        return transformer
    except (SenoneError, *_FAULTS) as error:
        lacking = "its config.json lacks " * isinstance(error, KeyError)
        raise SenoneError(f"cannot use the encoder {name}: {lacking}{error}") from error


def _family(config: dict[str, Any], folder: Path) -> tuple[Whisper | Wav2Vec2, int, int]:
    """The architecture, its number of layers, and their width."""
    kind = config["model_type"]
    check_choice("model_type", kind, ("whisper", "wav2vec2", "hubert", "wavlm"))
    usual = dict.fromkeys(["activation_function", "hidden_act", "feat_extract_activation"], "gelu")
    shapes = {"conv_kernel": [*TAPS], "conv_stride": [*STRIDES], "conv_pos_batch_norm": False}
    for setting, value in (usual | shapes).items():
        if config.get(setting, value) != value:
            raise SenoneError(f"its {setting} is {config[setting]}, and only {value} is supported")
    if kind == "whisper":
        whisper = Whisper(config["encoder_attention_heads"], config["num_mel_bins"])
        return whisper, config["encoder_layers"], config["d_model"]
    inputs = _json(path) if (path := folder / "preprocessor_config.json").exists() else {}
    wav2vec2 = Wav2Vec2(
        config["num_attention_heads"],
        inputs.get("do_normalize", True),
        config["do_stable_layer_norm"],
        config["layer_norm_eps"],
        *((config["num_buckets"], config["max_bucket_distance"]) if kind == "wavlm" else ()),
    )
    return wav2vec2, config["num_hidden_layers"], config["hidden_size"]


def _arrays(folder: Path, depth: int) -> Iterator[tuple[str, Floats]]:
    """Those of the encoder up to a layer, by names without the model's and the encoder's."""
    import ml_dtypes  # noqa: F401  (It gives NumPy bfloat16.)

    if not (files := [*folder.glob(_ARRAYS[0])] or sorted(folder.glob(_ARRAYS[1]))):
        raise SenoneError(
            "it has no model.safetensors, and other formats are not read, as they can run code. "
            "Name a revision that has one (NAME@REVISION), or convert it and give the folder"
        )
    for path in files:
        with safe_open(path, "numpy") as file:
            for stored in file.keys():  # noqa: SIM118
                key, layer = _PREFIX.sub("", stored), re.search(r"\blayers\.(\d+)", stored)
                if not key.startswith(_USED) or (layer and int(layer[1]) >= depth):
                    continue
                if not np.isfinite(array := file.get_tensor(stored).astype(np.float32)).all():
                    raise SenoneError(f"its array {stored} is not finite")
                for long, short in _WEIGHT_NORM.items():
                    key = key.replace(long, short)
                if array.ndim == 3 and key.endswith(".weight"):  # as `Graph.convolution` takes it
                    array = array.swapaxes(1, 2).reshape(len(array), -1)
                yield key, array[:LONGEST_WINDOW].copy() if "embed_positions" in key else array


def _json(path: Path) -> dict[str, Any]:
    return dict(parse_with(json.loads, read_text(path)))
