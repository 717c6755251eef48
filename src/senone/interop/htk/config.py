"""HTK's configuration files, to and from a front end."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from senone.corpus.parameter_files import Kind
from senone.features import FrontEnd, Mfcc, Plp
from senone.features.analysis import MelAnalysis
from senone.features.htk import USER, delta_window, kind_of, steps_for
from senone.features.stored import ANALYSES
from senone.interop.archives import Description
from senone.labels.fields import finite
from senone.labels.htk import UNITS
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, numbered_lines, read_bytes, read_text
from senone.runtime.progress import log

_SETTING = re.compile(r"""(?:\w+\s*:\s*)?(\w+)\s*=\s*("[^"]*"|'[^']*'|[^\s#]+)\s*(?:#.*)?""")
_INCLUDE = re.compile(r"""#include\s*["']([^"']+)["']""")
_MOST_INCLUDED = 30
_USUAL_RATES = (8000, 11025, 16000, 22050, 24000, 32000, 44100, 48000)

DEFAULTS: dict[str, float | bool] = {
    "SOURCERATE": 0.0,
    "TARGETRATE": 0.0,
    "WINDOWSIZE": 256000.0,
    "ZMEANSOURCE": False,
    "PREEMCOEF": 0.97,
    "USEHAMMING": True,
    "USEPOWER": False,
    "NUMCHANS": 20,
    "LOFREQ": -1.0,
    "HIFREQ": -1.0,
    "WARPFREQ": 1.0,
    "WARPLCUTOFF": 0.0,
    "WARPUCUTOFF": 0.0,
    "NUMCEPS": 12,
    "CEPLIFTER": 22,
    "LPCORDER": 12,
    "COMPRESSFACT": 0.33,
    "ENORMALISE": True,
    "ESCALE": 0.1,
    "SILFLOOR": 50.0,
    "RAWENERGY": True,
    "DELTAWINDOW": 2,
    "ACCWINDOW": 2,
    "THIRDWINDOW": 2,
    "SIMPLEDIFFS": False,
    "V1COMPAT": False,
    "DOUBLEFFT": False,
    "CEPSCALE": 1.0,
}
"""The variables that shape the features, with HTK's defaults."""
_FIXED = ("SIMPLEDIFFS", "V1COMPAT", "DOUBLEFFT", "CEPSCALE")
_OUTSIDE_FILES = ("CMEANDIR", "VARSCALEFN", "VARSCALEDIR", "MATTRANFN")


@dataclass(frozen=True)
class Setting:
    """A variable's value, and where it stands."""

    value: Any
    place: str


Config = dict[str, Setting]


def read_config(path: PathLike) -> Config:
    """The variables of a file and of those that it includes, whichever modules they are for."""
    return _of_prosodylab(Path(path)) if is_prosodylab(Path(path)) else _with_included(path, [])


def is_prosodylab(path: Path) -> bool:
    """Whether a configuration is Prosodylab-Aligner's, in which `HCopy` has the variables."""
    return path.suffix == ".yaml"


def _of_prosodylab(path: Path) -> Config:
    description, place = Description.of(str(path), read_bytes(path)), f"{path}, HCopy"
    table = description.part("HCopy")
    values = {str(name).upper(): table.get(name, str | int | float, "") for name in table.table}
    if rate := description.get("samplerate", float, 0):
        values["SOURCERATE"] = UNITS / rate
    return {name: Setting(_typed(name, str(v), place), place) for name, v in values.items()}


def _with_included(path: PathLike, opened: list[PathLike]) -> Config:
    config: Config = {}
    for number, line in numbered_lines(read_text(path)):
        place = f"{path}, line {number}"
        if included := _INCLUDE.match(line):
            if len(opened) == _MOST_INCLUDED:
                raise SenoneError(f"{place}: the files include each other too deeply, or too often")
            places = (Path(path).parent / included[1], Path(included[1]))
            if not (file := next(filter(os.path.isfile, places), None)):
                raise SenoneError(f"{place}: there is no file {included[1][:200]!r}; mend its path")
            opened.append(file)
            config |= _with_included(file, opened)
        elif match := _SETTING.fullmatch(line):
            name = match[1].upper()
            config[name] = Setting(_typed(name, match[2].strip("\"'"), place), place)
        elif not line.startswith("#"):
            raise SenoneError(f"{place}: expected NAME = VALUE")
    return config


def target_kind(config: Config) -> Kind | None:
    return config["TARGETKIND"].value if "TARGETKIND" in config else None


def front_end_of(config: Config, kind: Kind | None = None) -> FrontEnd:
    """The front end that computes what HCopy does, for `kind` or else for TARGETKIND."""
    if (kind := kind or target_kind(config)) is None:
        raise SenoneError("the configuration has no TARGETKIND; add it")
    _check(config, kind)
    value: dict[str, Any] = DEFAULTS | {name: setting.value for name, setting in config.items()}
    rate, settings = _rate(value["SOURCERATE"]), {}
    if kind.base != "FBANK":
        settings = {
            "cepstra": value["NUMCEPS"] + 1,
            "lifter": value["CEPLIFTER"],
            "c0": "0" in kind,
        }
    if kind.base == "PLP":
        settings |= {"order": value["LPCORDER"], "compression": value["COMPRESSFACT"]}
    if value["WARPFREQ"] != 1:
        settings |= {"warp_low": value["WARPLCUTOFF"], "warp_high": value["WARPUCUTOFF"]}
    try:
        analysis = ANALYSES[kind.base](
            convention="htk",
            noise_floor=None,
            hop=value["TARGETRATE"] / UNITS,
            window=value["WINDOWSIZE"] / UNITS,
            remove_dc=value["ZMEANSOURCE"],
            preemphasis=value["PREEMCOEF"],
            taper="hamming" if value["USEHAMMING"] else "rectangular",
            power=value["USEPOWER"],
            filters=value["NUMCHANS"],
            low=max(value["LOFREQ"], 0.0),
            high=None if value["HIFREQ"] < 0 else value["HIFREQ"],
            warp=value["WARPFREQ"],
            energy="E" in kind,
            energy_scale=value["ESCALE"] if value["ENORMALISE"] and "E" in kind else None,
            energy_range=value["SILFLOOR"],
            **settings,
        )
        return FrontEnd(analysis, steps_for(kind, analysis.dimensions, value["DELTAWINDOW"]), rate)
    except SenoneError as error:
        file = config["TARGETRATE"].place.rpartition(",")[0]
        raise SenoneError(f"{file} describes no usable front end: {error}") from error


def format_config(front_end: FrontEnd) -> str:
    """A configuration that gives the vectors of `front_end`: from audio, or if USER from files."""
    kind, analysis = kind_of(front_end), front_end.analysis
    values: dict[str, Any] = {"TARGETKIND": kind}
    if kind != USER:
        assert front_end.rate and isinstance(analysis, MelAnalysis)
        details = analysis.details
        values |= {
            "SOURCERATE": UNITS / front_end.rate,
            "TARGETRATE": analysis.hop * UNITS,
            "WINDOWSIZE": analysis.window * UNITS,
            "ZMEANSOURCE": details.remove_dc,
            "PREEMCOEF": analysis.preemphasis,
            "USEHAMMING": details.taper == "hamming",
            "USEPOWER": details.power,
            "NUMCHANS": details.filters,
            "LOFREQ": details.low or -1,
            "HIFREQ": analysis.high or -1,
            "ENORMALISE": analysis.energy_scale is not None,
        }
        values |= dict.fromkeys(
            ["DELTAWINDOW", "ACCWINDOW", "THIRDWINDOW"], delta_window(front_end)
        )
        if analysis.energy_scale:
            values |= {"ESCALE": analysis.energy_scale, "SILFLOOR": analysis.energy_range}
        if analysis.warp != 1:
            upper = analysis.warp_high or (analysis.high or front_end.rate / 2) - 500
            values |= {"WARPFREQ": analysis.warp, "WARPLCUTOFF": analysis.warp_low}
            values |= {"WARPUCUTOFF": upper}
        if isinstance(analysis, Mfcc | Plp):
            values |= {"NUMCEPS": analysis.cepstra - 1, "CEPLIFTER": analysis.lifter}
        if isinstance(analysis, Plp):
            values |= {"LPCORDER": analysis.order, "COMPRESSFACT": analysis.compression}
    return "".join(f"{name} = {_shown(value)}\n" for name, value in values.items())


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "FT"[value]
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _typed(name: str, text: str, place: str) -> Any:
    default = DEFAULTS.get(name, False if name == "ALLOWXWRDEXP" else None)
    try:
        if name == "TARGETKIND":
            return Kind.parse(text)
        if isinstance(default, bool):
            return {"T": True, "TRUE": True, "F": False, "FALSE": False}[text.upper()]
        return text if default is None else type(default)(finite(text))
    except (KeyError, ValueError):
        wanted = "T or F" if isinstance(default, bool) else "a number such as 0.97"
        raise SenoneError(f"{place}: {name} must be {wanted}, not {text}") from None


def _check(config: Config, kind: Kind) -> None:
    """Refuse what cannot be computed."""
    if kind.base not in ANALYSES or "V" in kind or (kind.base == "FBANK" and "0" in kind):
        raise SenoneError(
            f"features of the kind {kind} cannot be computed; MFCC, FBANK and PLP can"
        )
    needed = {name: DEFAULTS[name] for name in (*_FIXED, *["RAWENERGY"] * ("E" in kind))}
    for name, setting in config.items():
        if name in _OUTSIDE_FILES or setting.value != needed.get(name, setting.value):
            shown = _shown(setting.value)
            raise SenoneError(f"{setting.place}: features with {name} = {shown} cannot be computed")
    windows = ("DELTAWINDOW", "ACCWINDOW", "THIRDWINDOW")[: kind.order]
    if len({config[name].value if name in config else DEFAULTS[name] for name in windows}) > 1:
        raise SenoneError(f"features cannot be computed where {' and '.join(windows)} differ")
    if "TARGETRATE" not in config:
        raise SenoneError(
            f"no configuration with TARGETRATE says how the {kind.base} features were made; "
            "give the one that HCopy used"
        )


def _rate(period: float) -> int:
    """In Hz. Periods are written rounded, such as 227 for 44,100 Hz."""
    if not 0 < period <= UNITS / 1000:  # A longer one is that of the features, as a source.
        log.warning(
            "No SOURCERATE is configured, so the features are taken to be of audio at 16,000 Hz. "
            "If they are not, add it: 1250 for 8,000 Hz, 208.333 for 48,000 Hz."
        )
        return 16_000
    exact = UNITS / period
    return next((rate for rate in _USUAL_RATES if abs(rate / exact - 1) < 0.005), round(exact))
