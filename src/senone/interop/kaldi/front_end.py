"""The front end that the options of Kaldi's feature programs describe."""

import re
import reprlib
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from senone.features import (
    Branches,
    Deltas,
    FeatureExtractor,
    FrontEnd,
    Mfcc,
    Normalise,
    Pitch,
    Plp,
    Project,
    Select,
    Stack,
    Step,
    Streams,
)
from senone.interop.kaldi.files import File
from senone.runtime.arrays import Floats
from senone.runtime.errors import SenoneError

_FLAGS = {"true": True, "t": True, "1": True, "": True, "false": False, "f": False, "0": False}
_TAPERS = {"povey": "povey", "hamming": "hamming", "hanning": "hann", "rectangular": "rectangular"}
_DEFAULTS: dict[str, Any] = {
    "sample-frequency": 16_000.0,
    "frame-length": 25.0,
    "frame-shift": 10.0,
    "snip-edges": True,
    "dither": 1.0,
    "remove-dc-offset": True,
    "preemphasis-coefficient": 0.97,
    "window-type": "povey",
    "num-mel-bins": 23,
    "low-freq": 20.0,
    "high-freq": 0.0,
    "num-ceps": 13,
    "cepstral-lifter": 22.0,
    "use-energy": True,
    "raw-energy": True,
    "energy-floor": 0.0,
    "lpc-order": 12,
    "compress-factor": 0.33333,
    "subtract-mean": False,
    "norm-means": True,
    "norm-vars": False,
    "delta-order": 2,
    "delta-window": 2,
    "left-context": 4,
    "right-context": 4,
    "min-f0": 50.0,
    "max-f0": 400.0,
    "soft-min-f0": 10.0,
    "delta-pitch": 0.005,
    "penalty-factor": 0.1,
    "nccf-ballast": 7000.0,
}
# These are reproduced only at their defaults.
_FIXED = {
    "htk-compat": False,
    "round-to-power-of-two": True,
    "vtln-warp": 1.0,
    "cepstral-scale": 1.0,
    "lowpass-cutoff": 1000.0,
    "lowpass-filter-width": 1,
    "resample-frequency": 4000.0,
    "upsample-filter-width": 5,
}
_WITHOUT_EFFECT = re.compile(
    "allow-(up|down)sample|blackman-coeff|channel|debug-mel|max-feature-vectors|min-duration"
    "|output-format|print-args|verbose|vtln-(high|low)|write-utt2dur"
)


@dataclass(frozen=True)
class Options:
    """The options of Kaldi's programs that compute features, normalise them and add context."""

    chosen: dict[str, Any] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Any:
        return self.chosen.get(name, _DEFAULTS[name])

    def having(self, name: str, text: str, where: str) -> Self:
        """With one more option, which was found at `where`."""
        if _WITHOUT_EFFECT.fullmatch(name):
            return self
        shown = reprlib.repr(f"--{name}={text}")
        if (default := (_DEFAULTS | _FIXED).get(name)) is None:
            raise SenoneError(f"{where}: the option {shown} cannot be reproduced")
        try:
            value = _FLAGS[text.lower()] if isinstance(default, bool) else type(default)(text)
            if isinstance(value, float) and not np.isfinite(value):
                raise ValueError(text)
        except (KeyError, ValueError):
            like = str(default).lower()
            raise SenoneError(f"{where}: {shown} needs a value like {like}") from None
        if value != _FIXED.get(name, value) or (name == "window-type" and value not in _TAPERS):
            raise SenoneError(f"{where}: the option {shown} cannot be reproduced")
        return type(self)(self.chosen | {name: value})

    def with_file(self, file: File) -> Self:
        """With the options in a file such as mfcc.conf or splice_opts."""
        for number, line in enumerate(file.text().splitlines(), 1):
            for word in re.sub(r"\s*=\s*(?!\s|--)", "=", line.partition("#")[0]).split():
                name, _, text = word.partition("=")
                where = f"{file.name}, line {number}"
                if not name.startswith("--"):
                    raise SenoneError(f"{where}: expected an option like --use-energy=false")
                self = self.having(name[2:].lower().replace("_", "-"), text, where)
        return self


class PitchOptions(NamedTuple):
    """The pitch features that may stand after the cepstra."""

    options: Options | File
    """A file is read only if the model has pitch."""
    choices: tuple[tuple[str, ...], ...]
    """Lists of features, of which the model's dimensions pick one."""
    has_cmvn: bool


def front_end(
    options: Options,
    lda: File | None,
    dimensions: int,
    name: str,
    plp: bool,
    pitch: PitchOptions | None,
) -> FrontEnd:
    """The features of the model `name`, whose Gaussians have `dimensions`."""
    matrix = np.atleast_2d(lda.stream().array()) if lda else None
    try:
        cepstra = _analysis(options, plp)
        analysis: FeatureExtractor = cepstra
        steps: list[Step] = [Normalise("utterance", pauses=True)] * options["subtract-mean"]
        if options["norm-means"]:
            steps.append(Normalise(variance=options["norm-vars"], pauses=True))
        choices = {len(features): features for features in (pitch.choices if pitch else [()])}
        columns, context = _context(options, matrix, cepstra.dimensions, choices, dimensions)
        if pitch and columns:
            analysis = Streams((cepstra, _pitch(pitch.options, choices[columns], cepstra)))
            if not pitch.has_cmvn:
                edge = cepstra.dimensions
                steps = [Branches(((Select(0, edge), *steps), (Select(edge),)))]
        steps += context
        return FrontEnd(analysis, tuple(steps), round(options["sample-frequency"]))
    except SenoneError as error:
        raise SenoneError(f"the features of {name}: {error}") from error


def _analysis(options: Options, plp: bool) -> Mfcc | Plp:
    if options["use-energy"] and not options["raw-energy"]:
        raise SenoneError("the option --raw-energy=false cannot be reproduced")
    high = options["high-freq"]
    settings: dict[str, Any] = {
        "window": options["frame-length"] / 1000,
        "hop": options["frame-shift"] / 1000,
        "centred": not options["snip-edges"],
        "dither": options["dither"],
        "remove_dc": options["remove-dc-offset"],
        "preemphasis": options["preemphasis-coefficient"],
        "taper": _TAPERS[options["window-type"]],
        "filters": options["num-mel-bins"],
        "low": options["low-freq"],
        "high": high if high > 0 else options["sample-frequency"] / 2 + high,
        "cepstra": options["num-ceps"],
        "lifter": options["cepstral-lifter"],
        "energy": options["use-energy"],
        "energy_floor": options["energy-floor"] * options["use-energy"],
        "noise_floor": None,
    }
    if plp:
        return Plp(order=options["lpc-order"], compression=options["compress-factor"], **settings)
    return Mfcc(**settings)


def _pitch(source: Options | File, features: Any, cepstra: Mfcc | Plp) -> Pitch:
    options = source if isinstance(source, Options) else Options().with_file(source)
    return Pitch(
        features=features,
        min_f0=options["min-f0"],
        max_f0=options["max-f0"],
        soft_min_f0=options["soft-min-f0"],
        resolution=options["delta-pitch"],
        penalty=options["penalty-factor"],
        ballast=options["nccf-ballast"],
        level_reach=None,
        window=options["frame-length"] / 1000,
        hop=cepstra.hop,
        centred=cepstra.centred,
    )


def _context(
    options: Options, matrix: Floats | None, cepstra: int, pitch: Collection[int], dimensions: int
) -> tuple[int, list[Step]]:
    """The one of the numbers of `pitch` features that fits, and the steps that add context.

    They are deltas, or stacked frames and their projection, whose last column may be an offset.
    """
    # Kaldi's delta-deltas repeat the edge frames and ours the edge deltas, so two frames differ.
    context: Deltas | Stack = Deltas(options["delta-order"], options["delta-window"])
    taken, spare = dimensions, 0
    if matrix is not None:
        context = Stack(options["left-context"], options["right-context"])
        taken, spare = matrix.shape[1], 1
        if len(matrix) != dimensions:
            raise SenoneError(f"the LDA matrix has {len(matrix)} rows, for {dimensions} dimensions")
    fitting = (n for n in pitch if 0 <= taken - context.dimensions(cepstra + n) <= spare)
    given = context.dimensions(cepstra + (columns := next(fitting, min(pitch))))
    if not 0 <= taken - given <= spare:
        raise SenoneError(
            f"the options give {given} dimensions where {taken} are needed; put the mfcc.conf, "
            "pitch.conf, splice_opts and final.mat that it was trained with beside it"
        )
    if matrix is None:
        return columns, [context]
    offset = matrix[:, given] if taken > given else None
    return columns, [context, Project(matrix[:, :given], offset)]
