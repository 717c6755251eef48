"""Acoustic models of Montreal Forced Aligner: Kaldi's files and a description, in a zip archive.

Members are read into memory by their names. Nothing is ever unpacked onto the disk.
"""

import json
import reprlib
import unicodedata
import zipfile
import zlib
from pathlib import Path, PureWindowsPath
from typing import Any

from senone.interop.assembly import assembled
from senone.interop.dictionary import dictionary_of
from senone.interop.kaldi.files import File, read_model, read_symbols, read_tree
from senone.interop.kaldi.front_end import Options, front_end
from senone.interop.kaldi.hmms import convert
from senone.lexicon import Lexicon
from senone.model import Model
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, read_bytes
from senone.runtime.settings import parse_with

_MB = 1_000_000
# The files that are read, with their largest sizes. 150,000 Gaussians take 50 MB.
_FILES = {
    "final.mdl": 500 * _MB,
    "final.alimdl": 500 * _MB,
    "tree": 20 * _MB,
    "lda.mat": 20 * _MB,
    "phones.txt": _MB,
    "meta.json": _MB,
    "meta.yaml": _MB,
}
_OPTIONS = {
    "sample_frequency": "sample-frequency",
    "frame_length": "frame-length",
    "frame_shift": "frame-shift",
    "snip_edges": "snip-edges",
    "dither": "dither",
    "preemphasis_coefficient": "preemphasis-coefficient",
    "num_mel_bins": "num-mel-bins",
    "low_frequency": "low-freq",
    "high_frequency": "high-freq",
    "num_coefficients": "num-ceps",
    "cepstral_lifter": "cepstral-lifter",
    "use_energy": "use-energy",
    "raw_energy": "raw-energy",
    "energy_floor": "energy-floor",
    "uses_cmvn": "norm-means",
    "splice_left_context": "left-context",
    "splice_right_context": "right-context",
}
_USUAL = {"use-energy": False, "high-freq": 7800.0, "left-context": 3, "right-context": 3}


def recognises(path: Path) -> bool:
    """Whether it is a zip archive, or the folder of an unpacked model."""
    if path.is_dir():
        return any((path / name).is_file() for name in ("meta.json", "meta.yaml"))
    with path.open("rb") as file:
        return file.read(2) == b"PK"


def read(path: Path, lexicon: PathLike | Lexicon | None) -> Model:
    """The model, with the words and pauses of a dictionary."""
    files = _unpacked(path) if path.is_dir() else _members(path)
    described = files.get("meta.json") or files.get("meta.yaml")
    if not (described and "final.mdl" in files and "tree" in files):
        raise SenoneError(
            f"{path} is no acoustic model of Montreal Forced Aligner, which holds final.mdl, tree "
            "and meta.json; its G2P, language and other models cannot be imported"
        )
    meta = _Meta(described.name, _parsed(described))
    if (version := meta.get("version", str, "2")).startswith(("0.", "1.")):
        raise SenoneError(f"{path} is of MFA {version[:20]}; only versions 2 and 3 can be imported")
    options = _options(_Meta(meta.name, meta.get("features", dict, {})))
    model = read_model(files["final.mdl"])
    first_pass = read_model(files["final.alimdl"]) if "final.alimdl" in files else None
    pause = unicodedata.normalize("NFC", meta.get("optional_silence_phone", str, "sil"))
    names = _phone_names(meta, files.get("phones.txt"), pause, len(model.topologies))
    acoustic, mixtures = convert(model, first_pass, read_tree(files["tree"]), names, pause)
    dimensions = model.mixtures.means.shape[1]
    features = front_end(options, files.get("lda.mat"), dimensions, str(path), plp=False)
    usual = meta.get("silence_probability", float, 0.5)
    words, pauses = dictionary_of(lexicon, acoustic.inventory, usual)
    # `mfa align` of version 3.3 makes one pass, with final.alimdl, and users expect its times.
    parts = {"pauses": pauses, "unadapted": mixtures, "adapts_to_align": False}
    return assembled("Montreal Forced Aligner", features, acoustic, words, **parts)


class _Meta:
    """A table of the description, whose values are checked as they are asked for."""

    def __init__(self, name: str, table: dict[Any, Any]) -> None:
        self.name, self.table = name, table

    def get(self, key: str, kind: Any, default: Any) -> Any:
        if (value := self.table.get(key)) is None:
            return default
        if kind is float and type(value) is int and abs(value) < 2**53:
            value = float(value)
        if not isinstance(value, kind) or value != value:
            raise SenoneError(f"{self.name} is damaged: {key} cannot be {reprlib.repr(value)}")
        return value


def _unpacked(folder: Path) -> dict[str, File]:
    paths = (folder / name for name in _FILES)
    return {path.name: File(str(path), read_bytes(path)) for path in paths if path.is_file()}


def _members(path: Path) -> dict[str, File]:
    files = {}
    try:
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                place, shown = PureWindowsPath(member.filename), reprlib.repr(member.filename)
                if place.anchor or ".." in place.parts:
                    raise SenoneError(f"{path} is refused: {shown} points outside the archive")
                if place.name not in _FILES or member.is_dir():
                    continue
                if place.name in files:
                    raise SenoneError(f"{path} holds more than one {place.name}; pack one model")
                if member.file_size > (limit := _FILES[place.name]):
                    raise SenoneError(f"{path} is refused: {shown} is over {limit // _MB} MB")
                # Only for these two methods does zipfile stop unpacking at the size asked for.
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise SenoneError(f"{path} is packed in an unusual way; zip its files again")
                with archive.open(member) as file:
                    files[place.name] = File(f"{path}: {place.name}", file.read(member.file_size))
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise SenoneError(f"{path} is cut short or damaged; download it again ({error})") from error
    return files


def _parsed(file: File) -> dict[Any, Any]:
    try:
        table = parse_with(_yaml if file.name.endswith(".yaml") else json.loads, file.text())
    except SenoneError as error:
        raise SenoneError(
            f"{file.name} is damaged: {' '.join(str(error).split())[:200]}"
        ) from error
    if not isinstance(table, dict):
        raise SenoneError(f"{file.name} is damaged: it is no table of settings")
    return table


def _yaml(text: str) -> Any:
    import yaml

    class Loader(yaml.SafeLoader):
        def flatten_mapping(self, node: Any) -> None:
            """Merged tables, which MFA never writes, could double in size on every line."""

    try:
        return yaml.load(text, Loader)
    except yaml.YAMLError as error:
        raise ValueError(error) from error


def _options(features: _Meta) -> Options:
    if any(features.get(key, bool, False) for key in ("use_pitch", "pitch")):
        raise SenoneError(
            f"{features.name}: the model was trained with pitch features (use_pitch), which "
            "cannot be reproduced; use a model without them"
        )
    kind = features.get("feature_type", str, features.get("type", str, "mfcc"))
    if kind != "mfcc":
        raise SenoneError(f"{features.name}: {reprlib.repr(kind)} features cannot be reproduced")
    options = Options(_USUAL)
    for key, name in _OPTIONS.items():
        if (value := features.get(key, int | float, None)) is not None:
            options = options.having(name, str(value), features.name)
    return options


def _phone_names(meta: _Meta, table: File | None, pause: str, count: int) -> dict[int, str]:
    """The name of each of the model's `count` phones."""
    if mapping := meta.get("phone_mapping", dict, None):
        return {_Meta(meta.name, mapping).get(name, int, 0): str(name) for name in mapping}
    if table:
        return read_symbols(table)
    # Early archives have no table. Silences come first, and each kind is sorted.
    listed = meta.get("phones", list | set, [])
    phones = sorted(phone for phone in listed if isinstance(phone, str))
    for others in ((), (meta.get("other_noise_phone", str, "sp"),)):
        silences = sorted({pause, meta.get("oov_phone", str, "spn"), *others})
        for marks in (("",), ("_B", "_E", "_I", "_S")):
            names = [name + mark for name in silences for mark in dict.fromkeys(("", *marks))]
            names += [name + mark for name in phones if name not in silences for mark in marks]
            if len(names) == count:
                return dict(enumerate(names, 1))
    raise SenoneError(f"{meta.name} does not list the {count} phones of the model")
