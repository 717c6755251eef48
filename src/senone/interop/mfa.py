"""Acoustic models of Montreal Forced Aligner: Kaldi's files and a description.

They come in a zip archive, unpacked, or since MFA 3.4 in `acoustic/` beside `dictionary/`.
"""

import reprlib
import unicodedata
from dataclasses import replace
from pathlib import Path

from senone.interop.archives import MB, Description, is_zip, members
from senone.interop.assembly import assembled
from senone.interop.dictionary import dictionary_of
from senone.interop.kaldi.files import File, read_model, read_symbols, read_tree
from senone.interop.kaldi.front_end import Options, PitchOptions, front_end
from senone.interop.kaldi.hmms import convert
from senone.lexicon import Lexicon
from senone.model import Model
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, read_bytes
from senone.runtime.guard import declare_inputs
from senone.runtime.progress import log

# The files that are read, with their largest sizes. 150,000 Gaussians take 50 MB.
_FILES = {
    "final.mdl": 500 * MB,
    "final.alimdl": 500 * MB,
    "tree": 20 * MB,
    "lda.mat": 20 * MB,
    "phones.txt": MB,
    "meta.json": MB,
    "meta.yaml": MB,
}
HUB_FILES = {f"acoustic/{name}": size for name, size in _FILES.items()}
HUB_FILES["dictionary/*.dict"] = 200 * MB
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
    "min_f0": "min-f0",
    "max_f0": "max-f0",
    "delta_pitch": "delta-pitch",
    "penalty_factor": "penalty-factor",
}
_USUAL = {"use-energy": False, "high-freq": 7800.0, "left-context": 3, "right-context": 3}
_USUAL["max-f0"] = 800.0


def recognises(path: Path) -> bool:
    """Whether it is a zip archive, or the folder of a model."""
    if path.is_dir():
        names = ("meta.json", "meta.yaml", "acoustic/meta.json")
        return any((path / name).is_file() for name in names)
    return is_zip(path)


def read(path: Path, lexicon: PathLike | Lexicon | None) -> Model:
    """The model, with the words and pauses of its own dictionary and of `lexicon`."""
    files = _files(path)
    described = files.get("meta.json") or files.get("meta.yaml")
    if not (described and "final.mdl" in files and "tree" in files):
        raise SenoneError(
            f"{path} is no acoustic model of Montreal Forced Aligner, which holds final.mdl, tree "
            "and meta.json; its G2P, language and other models cannot be imported"
        )
    meta = Description.of(*described)
    if (version := meta.get("version", str, "2")).startswith(("0.", "1.")):
        raise SenoneError(f"{path} is of MFA {version[:20]}; only versions 2 and 3 can be imported")
    options, pitch = _options(meta.part("features"), version)
    model = read_model(files["final.mdl"])
    first_pass = read_model(files["final.alimdl"]) if "final.alimdl" in files else None
    pause = unicodedata.normalize("NFC", meta.get("optional_silence_phone", str, "sil"))
    names = _phone_names(meta, files.get("phones.txt"), pause, len(model.topologies))
    acoustic, mixtures = convert(model, first_pass, read_tree(files["tree"]), names, pause)
    if acoustic.inventory.number(oov_phone := meta.get("oov_phone", str, "spn")):
        acoustic = replace(acoustic, inventory=replace(acoustic.inventory, oov_phone=oov_phone))
    dimensions = model.mixtures.means.shape[1]
    features = front_end(options, files.get("lda.mat"), dimensions, str(path), False, pitch)
    usual = meta.get("silence_probability", float, 0.5)
    words, pauses = dictionary_of(_dictionaries(path, meta, lexicon), usual)
    parts = {"pauses": pauses, "unadapted": mixtures}
    return assembled("Montreal Forced Aligner", features, acoustic, words, **parts)


def _files(path: Path) -> dict[str, File]:
    if not path.is_dir():
        return {name: File(f"{path}: {name}", data) for name, data in members(path, _FILES).items()}
    folder = path / "acoustic" if (path / "acoustic/meta.json").is_file() else path
    paths = (folder / name for name in _FILES)
    return {file.name: File(str(file), read_bytes(file)) for file in paths if file.is_file()}


def _dictionaries(
    path: Path, meta: Description, lexicon: PathLike | Lexicon | None
) -> list[PathLike | Lexicon]:
    """One of the model's dictionaries, if it has any, and then the user's. That may name one."""
    given = [] if lexicon is None else [lexicon]
    if not (dialects := {file.stem: file for file in sorted(path.glob("dictionary/*.dict"))}):
        return given
    declare_inputs(*dialects.values())
    if lexicon is not None and not isinstance(lexicon, Lexicon):
        if not (file := Path(lexicon)).exists():
            if (name := str(file).removesuffix(".dict")) not in dialects:
                raise SenoneError(
                    f"{file} is no file, nor a dictionary of the model: {', '.join(dialects)}"
                )
            return [dialects[name]]
        if any(file.samefile(dialect) for dialect in dialects.values()):
            return given
    default = meta.part("dictionaries").get("default", str, "")
    if default not in dialects:
        default = max(dialects, key=lambda name: dialects[name].stat().st_size)
    if others := [name for name in dialects if name != default]:
        log.info("The dictionary is %s; --lexicon can name %s", default, " or ".join(others))
    return [dialects[default], *given]


def _options(features: Description, version: str) -> tuple[Options, PitchOptions | None]:
    kind = features.get("feature_type", str, features.get("type", str, "mfcc"))
    if kind != "mfcc":
        raise SenoneError(f"{features.name}: {reprlib.repr(kind)} features cannot be reproduced")
    options = Options(_USUAL)
    for key, name in _OPTIONS.items():
        if (value := features.get(key, int | float, None)) is not None:
            options = options.having(name, str(value), features.name)
    if not any(features.get(key, bool, False) for key in ("use_pitch", "pitch")):
        return options, None
    # No version writes down whether there is a delta, so the model's dimensions have to tell.
    pitch = "normalised" if features.get("normalize_pitch", bool, True) else "log"
    two = ("voicing", pitch) if features.get("use_voicing", bool, True) else (pitch, "delta")
    choices = ((pitch,), two, ("voicing", pitch, "delta"))
    # Version 2.0 trained on pitch that had been through CMVN with the cepstra.
    return options, PitchOptions(options, choices, has_cmvn=version.startswith("2.0"))


def _phone_names(meta: Description, table: File | None, pause: str, count: int) -> dict[int, str]:
    """The name of each of the model's `count` phones."""
    if (mapping := meta.part("phone_mapping")).table:
        return {mapping.get(name, int, 0): str(name) for name in mapping.table}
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
