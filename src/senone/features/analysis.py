"""The settings of the mel feature extractors: MFCC, FBANK and PLP."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from senone.features.analyser import analyser_for
from senone.features.extractor import FeatureExtractor
from senone.runtime.arrays import Floats, Seconds
from senone.runtime.settings import check_choice, check_range, saved_as

Taper = Literal["povey", "hamming", "hann", "rectangular"]

MAX_RATE = 192_000


class Details(NamedTuple):
    """The settings whose defaults differ between toolkits."""

    taper: Taper
    remove_dc: bool
    power: bool
    filters: int
    low: float


_CONVENTIONS = {
    "kaldi": Details("povey", remove_dc=True, power=True, filters=23, low=20.0),
    "htk": Details("hamming", remove_dc=False, power=False, filters=20, low=0.0),
}


@dataclass(frozen=True, kw_only=True)
class MelAnalysis:
    """What the mel extractors share: windowed frames, their spectra, and triangular filters."""

    convention: Literal["kaldi", "htk"] = "kaldi"
    """Whose details to follow: the next five defaults, the place and scale of C0, and the floors.
    """
    taper: Taper | None = None
    """The window function. By default Kaldi's is Povey's, and HTK's is Hamming's."""
    remove_dc: bool | None = None
    """Subtract each frame's mean, as Kaldi does and HTK does not."""
    power: bool | None = None
    """Filter the power spectrum, as Kaldi does, or the magnitude, as HTK does."""
    filters: int | None = None
    """The number of mel filters: Kaldi's 23, or HTK's 20."""
    low: float | None = None
    """The lower edge of the filters: Kaldi's 20 Hz, or HTK's 0."""
    high: float | None = None
    """Their upper edge in Hz; by default half the sampling rate."""
    window: Seconds = 0.025
    """The length of a frame in seconds, rounded down to samples."""
    hop: Seconds = 0.01
    """The frame shift, likewise."""
    centred: bool = False
    """Centre each frame on its hop, and mirror the audio at its ends: Kaldi's snip-edges=false."""
    dither: float = 0.0
    """The standard deviation of white noise in 16-bit units, added if there is no `noise_floor`."""
    energy_floor: float = 0.0
    """The least energy of a frame, before its logarithm."""
    preemphasis: float = 0.97
    """The coefficient of pre-emphasis."""
    warp: float = 1.0
    """Vocal tract length normalisation: filters move to their frequency divided by this."""
    warp_low: float = 100.0
    """Where the warp bends to keep the lower end of the range, in Hz."""
    warp_high: float | None = None
    """The same for the upper end; by default 500 Hz under `high`."""
    energy: bool = False
    """Include the frame's log energy, in place of C0 if there is one."""
    energy_scale: float | None = None
    """HTK's ENORMALISE: the energy is 1 less this share of its distance under the highest."""
    energy_range: float = 50.0
    """The most that this distance can be, in dB: HTK's SILFLOOR."""
    noise_floor: float | None = 55.0
    """Bring each utterance's speech to one level, and add fixed pink noise this many dB under it.

    Gain and digital silence then change nothing. Unset it to get Kaldi's or HTK's own numbers.
    """

    def __post_init__(self) -> None:
        check_choice("convention", self.convention, _CONVENTIONS)
        check_choice("taper", self.details.taper, get_args(Taper))
        check_range("filters", self.filters, 2, 256)
        for name in ("low", "high", "warp_low", "warp_high"):
            check_range(f"{name} (in Hz)", getattr(self, name), 0, MAX_RATE / 2)
        check_range("window (in seconds)", self.window, 0.002, 0.25)
        check_range("hop (in seconds)", self.hop, 0.001, 0.25)
        check_range("dither", self.dither, 0, 1000)
        check_range("energy_floor", self.energy_floor, 0, 1e9)
        check_range("preemphasis", self.preemphasis, 0, 1)
        check_range("warp", self.warp, 0.5, 2)
        check_range("energy_scale", self.energy_scale, 1e-3, 1e3)
        check_range("energy_range (in dB)", self.energy_range, 0, 1000)
        check_range("noise_floor (in dB under the speech)", self.noise_floor, 10, 120)

    @property
    def details(self) -> Details:
        """The settings that the convention gives, unless they are set here."""
        chosen = {name: getattr(self, name) for name in Details._fields}
        chosen = {name: value for name, value in chosen.items() if value is not None}
        return _CONVENTIONS[self.convention]._replace(**chosen)

    @property
    def dimensions(self) -> int:
        """The length of a frame's vector."""
        return self.details.filters + self.energy

    @property
    def levelled(self) -> bool:
        """Whether the vectors are the same at any gain."""
        return self.noise_floor is not None

    def extract(self, samples: Floats, rate: int) -> Floats:
        """(frames, dimensions) of one utterance's mono samples."""
        return analyser_for(self, rate).analyse(samples)[0]


@saved_as("fbank", FeatureExtractor)
@dataclass(frozen=True, kw_only=True)
class Fbank(MelAnalysis):
    """Log mel filter bank energies (FBANK).

    Examples
    --------
    >>> Fbank(filters=40).extract(np.zeros(16000), 16000).shape
    (98, 40)
    """


@dataclass(frozen=True, kw_only=True)
class CepstralAnalysis(MelAnalysis):
    """What the analyses that end in cepstra share."""

    cepstra: int = 13
    """The number of cepstra, counting C0 or the energy in its place: HTK's NUMCEPS + 1."""
    lifter: float = 22.0
    """The length of the sine that evens out the sizes of the cepstra; 0 for none."""
    c0: bool | None = None
    """Whether to keep C0. By default it is kept unless there is `energy`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("cepstra (at most one a filter)", self.cepstra, 1, self.details.filters)
        check_range("the number of dimensions", self.dimensions, 1, self.cepstra + 1)
        check_range("lifter", self.lifter, 0, 1000)

    @property
    def dimensions(self) -> int:
        """The length of a frame's vector."""
        return self.cepstra - 1 + self.has_c0 + self.energy

    @property
    def has_c0(self) -> bool:
        return not self.energy if self.c0 is None else self.c0


@saved_as("mfcc", FeatureExtractor)
@dataclass(frozen=True, kw_only=True)
class Mfcc(CepstralAnalysis):
    """Mel-frequency cepstral coefficients (MFCC; Davis and Mermelstein, 1980).

    Examples
    --------
    >>> Mfcc(convention="htk", noise_floor=None).extract(np.zeros(16000), 16000).shape
    (98, 13)
    """


@saved_as("plp", FeatureExtractor)
@dataclass(frozen=True, kw_only=True)
class Plp(CepstralAnalysis):
    """Perceptual linear prediction (PLP; Hermansky, 1990), on mel filters as in HTK and Kaldi.

    Examples
    --------
    >>> Plp(order=14, cepstra=15).dimensions
    15
    """

    order: int = 12
    """The order of the all-pole model."""
    compression: float = 0.33
    """The power that turns intensity into loudness."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("order (at most one a filter)", self.order, 1, self.details.filters)
        check_range("compression", self.compression, 0.01, 1)
