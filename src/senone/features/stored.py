"""HTK's feature files in the place of an analysis of the audio."""

import numpy as np

from senone.corpus.parameter_files import Kind, ParameterFile
from senone.corpus.utterance import Utterance
from senone.features.analyser import Analyser, UtteranceFrames
from senone.features.analysis import Fbank, Mfcc, Plp
from senone.features.cepstra import cosine_transform
from senone.features.extractor import FeatureExtractor
from senone.features.vad import speech_level
from senone.features.vad_network import BANDS, speech_probability
from senone.runtime.arrays import Floats
from senone.runtime.errors import SenoneError

ANALYSES: dict[str, type[Mfcc | Fbank | Plp]] = {"MFCC": Mfcc, "FBANK": Fbank, "PLP": Plp}


def stored_analysis(
    analyser: Analyser, utterance: Utterance, file: ParameterFile, *, centres: bool
) -> UtteranceFrames:
    """The vectors and the speech mask that `analyser` would give for the audio behind `file`.

    Derivatives are left to the front end's steps; `centres` is whether those subtract a mean.
    """
    analysis, hop = analyser.extractor, analyser.hop / analyser.rate
    if not isinstance(analysis, Mfcc | Fbank | Plp) or (wanted := static_kind(analysis)) is None:
        raise SenoneError(
            f"{file.path} holds HTK's features, and the front end is not HTK's; give the audio"
        )
    statics, spare = divmod(file.dimensions, file.kind.order + 1)
    extras = [name for name in "0E" if name in file.kind]
    unwanted = [statics - len(extras) + n for n, name in enumerate(extras) if name not in wanted]
    if (
        (file.kind.base, statics - len(unwanted), spare) != (wanted.base, analysis.dimensions, 0)
        or not wanted.qualifiers <= file.kind.qualifiers
        or ("Z" in file.kind and not centres)
        or abs(file.period - hop) > 0.01 * hop
    ):
        raise SenoneError(
            f"{file.path} holds {file.kind} of {file.dimensions} numbers every "
            f"{1000 * file.period:g} ms, and the front end starts from {wanted} of "
            f"{analysis.dimensions} every {1000 * hop:g} ms; give the audio, or code it again"
        )
    first = min(round(utterance.start / file.period), file.frames - 1)
    stop = file.frames if utterance.end is None else round(utterance.end / file.period)
    values = np.delete(file.read(first, min(max(stop, first + 1), file.frames)), unwanted, 1)
    values = values[:, : analysis.dimensions]
    if (outputs := _filter_outputs(analysis, values)) is not None:
        powers, bands = analyser.powers([outputs]), analyser.bands([outputs])
    elif (energies := _energies(analysis, values)) is not None:
        powers, bands = energies, energies[:, None].repeat(BANDS, axis=1)
    else:
        return UtteranceFrames(values, np.ones(len(values), bool), np.ones(len(values), np.float32))
    vad = speech_probability(bands, hop)
    return UtteranceFrames(values, speech_level(powers, vad, hop).speech, vad)


def static_kind(analysis: FeatureExtractor) -> Kind | None:
    """None if HTK has no such analysis."""
    if not isinstance(analysis, Mfcc | Fbank | Plp) or analysis.convention != "htk":
        return None
    if analysis.details.taper not in ("hamming", "rectangular"):
        return None
    if analysis.noise_floor or analysis.centred or analysis.dither or analysis.energy_floor:
        return None
    base = next(name for name, kind in ANALYSES.items() if isinstance(analysis, kind))
    has_c0 = not isinstance(analysis, Fbank) and analysis.has_c0
    return Kind(base).changed("0" * has_c0 + "E" * analysis.energy)


def _filter_outputs(analysis: Mfcc | Fbank | Plp, values: Floats) -> Floats | None:
    """(filters + 1, frames), but for a common factor; None if the vectors do not tell."""
    if isinstance(analysis, Fbank):
        logs = values[:, : analysis.details.filters].T
    elif isinstance(analysis, Mfcc) and analysis.has_c0:
        cepstra = np.roll(values[:, : analysis.cepstra], 1, axis=1)
        logs = np.linalg.pinv(cosine_transform(analysis)) @ cepstra.T
    else:
        return None
    return np.pad(np.exp(logs - logs.max()), ((0, 1), (0, 0)))


def _energies(analysis: Mfcc | Fbank | Plp, values: Floats) -> Floats | None:
    """(frames,): how loud each is, but for a common factor; None if no number tells."""
    if analysis.energy:
        return np.exp((values[:, -1] - values[:, -1].max()) / (analysis.energy_scale or 1))
    if isinstance(analysis, Plp) and analysis.has_c0:
        exponent = (1 if analysis.details.power else 2) / analysis.compression
        return np.exp((values[:, -1] - values[:, -1].max()) * exponent)
    return None
