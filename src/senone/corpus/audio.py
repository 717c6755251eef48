"""The samples of an utterance: one channel, at the rate that the caller wants."""

import io
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeGuard, cast

import numpy as np

from senone.corpus.channels import Polarity, mix_down
from senone.corpus.sources import AudioError, Source, samples_of, source_of
from senone.corpus.utterance import RATES, Utterance, utterance_from_samples
from senone.runtime.arrays import Floats, Records, Seconds
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike

if TYPE_CHECKING:
    from senone.corpus.parameter_files import ParameterFile

AudioLike = PathLike | BinaryIO | tuple[Records, int] | Utterance
"""An audio file by its path or open for reading, or samples and their rate."""

LONGEST_AUDIO: Seconds = 12 * 3600.0
# Kaldi lets a segment end this far after its recording.
_OVERSHOOT: Seconds = 0.5
_SHORTEST_WORD: Seconds = 0.2
_BLOCK_SAMPLES = 1 << 18
_PLAIN_SAMPLES = 1 << 20
_POLARITY_FRAMES = 2048  # of each block
# Floats may pass full scale, and gain means nothing to the features until float32 powers overflow.
LOUDEST = 2.0**32


@dataclass(frozen=True)
class AudioInfo:
    """The format of a recording, and the length of all or a part of it."""

    rate: int
    channels: int
    duration: Seconds
    features: "ParameterFile | None" = None
    """The file, if it holds features and no samples."""
    missing: Seconds = 0.0
    """What the header promises after the end of a file that is cut short, if a word fits in it."""

    @property
    def truncation(self) -> str:
        """What is missing, for a message."""
        return f"the file is cut short by {self.missing:.1f} s"


def as_utterance(audio: AudioLike) -> Utterance:
    """An utterance of the whole recording, with no text. An utterance stays as it is."""
    if isinstance(audio, Utterance):
        return audio
    if path := path_of(audio):
        return Utterance("audio", "audio", path, "audio", name="audio")
    if is_samples_and_rate(audio):
        return utterance_from_samples(*audio)
    if isinstance(audio, np.ndarray):
        raise SenoneError("give samples together with their rate: (samples, 16000)")
    if isinstance(audio, list | tuple):
        raise SenoneError("this takes one recording; use transcribe_corpus or align_corpus")
    if isinstance(audio, io.TextIOBase) or not hasattr(audio, "read"):
        kinds = 'a path, a file opened with "rb", or (samples, rate)'
        raise SenoneError(f"audio must be {kinds}, not {type(audio).__name__}")
    samples = samples_of(cast(BinaryIO, audio).read())
    return utterance_from_samples(samples.values, samples.rate)


def is_samples_and_rate(audio: object) -> TypeGuard[tuple[Records, int]]:
    """Whether this is such a pair, and not two recordings."""
    return isinstance(audio, tuple | list) and len(audio) == 2 and isinstance(audio[1], Real)


def path_of(audio: Any) -> Path | None:
    """The path itself, or that of a plain file that is open at its start."""
    if isinstance(audio, str | os.PathLike):
        return Path(audio)
    # Not every file with a name, as a `GzipFile` has that of other content.
    if isinstance(audio, io.BufferedReader | io.FileIO):
        with suppress(OSError, AttributeError, TypeError):
            path = Path(audio.name)
            if path.is_file() and os.path.samestat(path.stat(), os.fstat(audio.fileno())):
                return None if audio.tell() else path
    return None


def audio_info(audio: AudioLike) -> AudioInfo:
    """The format of a recording, and its exact length or that of an utterance's span.

    Examples
    --------
    >>> audio_info((np.zeros((4000, 2)), 8000))
    AudioInfo(rate=8000, channels=2, duration=0.5, features=None, missing=0.0)
    """
    utterance = as_utterance(audio)
    return info_from(utterance, source_of(utterance.audio))


def info_from(utterance: Utterance, source: Source) -> AudioInfo:
    """`audio_info` from the recording, once it is examined."""
    first, last = _frame_span(utterance, source)
    missing = source.missing if last == source.frames and source.missing > _SHORTEST_WORD else 0.0
    duration = (last - first) / source.rate
    return AudioInfo(source.rate, source.channels, duration, source.features, missing)


def read_audio(audio: AudioLike, rate: int) -> Floats:
    """Read a recording, or an utterance's span and channel of it, as mono samples.

    It is read a block at a time, so memory is that of the result.

    Parameters
    ----------
    audio
        A path, an open binary file, (samples, rate) or an utterance.
    rate
        To resample to, in Hz.

    Returns
    -------
    float32 samples with full scale at 1; shape (samples,).

    Examples
    --------
    >>> read_audio((np.zeros((4000, 2)), 8000), 16000).shape
    (8000,)
    """
    utterance = as_utterance(audio)
    samples = samples_from(utterance, source_of(utterance.audio), rate)
    return samples if samples.dtype == np.float32 else full_scale(samples)


def full_scale(samples: Records, out: Floats | None = None) -> Floats:
    """A float32 copy of floats or of 16-bit integers, with full scale at 1."""
    scale = 2.0**-15 if samples.dtype.kind == "i" else 1
    return np.multiply(samples, scale, out, dtype=np.float32)


def samples_from(utterance: Utterance, source: Source, rate: int) -> Records:
    """`read_audio` from a recording that is examined, but 16-bit samples may await `full_scale`."""
    first, last = _frame_span(utterance, source)
    with source.open() as read:
        is_plain = source.is_16_bit and source.channels == 1 and source.rate == rate
        if is_plain and last - first < _PLAIN_SAMPLES:  # The usual clip needs none of the rest.
            return read(first, last)[:, 0]
        samples = np.empty(-(-(last - first) * rate // source.rate), np.float32)
        channel, step = utterance.channel, _BLOCK_SAMPLES // source.channels
        picked = slice(None) if channel is None else slice(channel, channel + 1)
        polarity = Polarity(source.channels if channel is None else 1)
        for _ in range(2):  # Again only if a channel turns out to be inverted.
            signs, filled, resampler = polarity.signs, 0, None
            if source.rate != rate:
                import soxr

                resampler = soxr.ResampleStream(source.rate, rate, 1)
            for start in range(first, last, step):
                block = read(start, min(start + step, last))[:, picked]
                polarity.observe(block[:: 1 + len(block) // _POLARITY_FRAMES])
                count = len(block)
                mono = np.empty(count, np.float32) if resampler else samples[filled:][:count]
                mix_down(block, signs, mono)
                if resampler:
                    mono = resampler.resample_chunk(mono, last=start + step >= last)
                    mono = mono[: len(samples) - filled]
                    samples[filled : filled + len(mono)] = mono
                filled += len(mono)
            if len(signs) == 1 or polarity.signs.min() > 0:
                break
    samples = samples[:filled]
    if resampler or not source.is_16_bit:
        peak = np.maximum(samples.max(initial=0), -samples.min(initial=0))
        if not np.isfinite(peak):
            raise AudioError(utterance.audio, "some samples are NaN or infinite; export it again")
        if peak > LOUDEST:
            samples /= peak
    return samples


def read_channels(utterance: Utterance) -> Records:
    """Its samples as the source has them, integers or floats; shape (frames, channels)."""
    source, channel = source_of(utterance.audio), utterance.channel
    with source.open() as read:
        samples = read(*_frame_span(utterance, source))
    return samples if channel is None else samples[:, channel : channel + 1]


def _frame_span(utterance: Utterance, source: Source) -> tuple[int, int]:
    """The utterance's first frame in its recording and the one after its last, checked."""
    start, end, channel = utterance.start, utterance.end, utterance.channel
    if source.rate not in RATES:
        reason = f"a rate of {source.rate} Hz is outside {RATES[0]} to {RATES[-1]} Hz"
        raise AudioError(utterance.audio, reason)
    length = source.frames / source.rate
    end = length if end is None else end
    if not source.frames:
        reason = "there are no samples"
    elif channel is not None and not 0 <= channel < source.channels:
        reason = f"there is no channel {channel + 1}; the audio has {source.channels}"
    elif not (0 <= start < min(end, length) and end <= length + _OVERSHOOT):
        reason = f"the span from {start:g} to {end:g} s is not within the {length:g} s of audio"
    elif end - start > LONGEST_AUDIO:
        reason = f"longer than the limit of {LONGEST_AUDIO / 3600:g} hours; cut it into parts"
    else:
        first = min(round(start * source.rate), source.frames - 1)
        return first, max(min(round(end * source.rate), source.frames), first + 1)
    raise AudioError(utterance.audio, reason)


def recording_duration(utterance: Utterance) -> Seconds:
    """The length of the whole recording that an utterance is part of."""
    return audio_info(replace(utterance, start=0.0, end=None)).duration


def is_truncated(utterance: Utterance) -> bool:
    """Whether its file is cut short, so that only an alignment can tell which words it holds."""
    try:
        return bool(audio_info(utterance).missing)
    except SenoneError:  # Whatever reads the samples lists it.
        return False
