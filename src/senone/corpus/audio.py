"""The samples of an utterance: one channel, at the rate that the caller wants."""

from dataclasses import dataclass, replace
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

from senone.corpus.parameter_files import ParameterFile
from senone.corpus.sources import AudioError, Source, open_source
from senone.corpus.utterance import Utterance
from senone.runtime.arrays import Floats, Records, Seconds
from senone.runtime.files import stamp

LONGEST_AUDIO: Seconds = 12 * 3600.0
RATES = range(1_000, 768_001)
# Kaldi lets a segment end this far after its recording.
_OVERSHOOT: Seconds = 0.5
_BLOCK_SAMPLES = 1 << 18
# Floats may pass full scale, and gain means nothing to the features until float32 powers overflow.
LOUDEST = 2.0**32


@dataclass(frozen=True)
class AudioInfo:
    """The format of a recording, and the length of all or a part of it."""

    rate: int
    channels: int
    duration: Seconds
    features: ParameterFile | None = None
    """The file, if it holds features and no samples."""


# Every job asks for lengths more than once, and soundfile opens only one file at a time.
_known: WeakKeyDictionary[Utterance, tuple[tuple[int, int], AudioInfo]] = WeakKeyDictionary()


def audio_info(utterance: Utterance) -> AudioInfo:
    """The format and the length of the utterance's span, from the header of its audio."""
    if (known := _known.get(utterance)) and known[0] == _stamp(utterance):
        return known[1]
    with open_source(utterance.audio) as source:
        return info_from(utterance, source)


def info_from(utterance: Utterance, source: Source) -> AudioInfo:
    """`audio_info` from the open recording. It is remembered for as long as the file stays."""
    first, last = _frame_span(utterance, source)
    info = AudioInfo(source.rate, source.channels, (last - first) / source.rate, source.features)
    if state := _stamp(utterance):
        _known[utterance] = state, info
    return info


def _stamp(utterance: Utterance) -> tuple[int, int] | None:
    try:
        return stamp(utterance.audio) if isinstance(utterance.audio, Path) else None
    except OSError:
        return None


def read_audio(utterance: Utterance, rate: int) -> Floats:
    """Mono float32 samples with full scale at 1, at `rate` Hz; shape (samples,).

    Only the utterance's span is decoded, a block at a time, so memory is that of the result.
    """
    with open_source(utterance.audio) as source:
        first, last = _frame_span(utterance, source)
        samples = np.empty(-(-(last - first) * rate // source.rate), np.float32)
        resampler = None
        if source.rate != rate:
            import soxr

            resampler = soxr.ResampleStream(source.rate, rate, 1)
        filled = 0
        step = _BLOCK_SAMPLES // source.channels
        for start in range(first, last, step):
            end = min(start + step, last)
            block = source.read(start, end)
            final = end == last or len(block) < end - start
            mono = np.empty(len(block), np.float32) if resampler else samples[filled:][: len(block)]
            mix_down(block, utterance.channel, mono)
            if resampler:
                mono = resampler.resample_chunk(mono, last=final)[: len(samples) - filled]
                samples[filled : filled + len(mono)] = mono
            filled += len(mono)
            if final:
                break
    samples = samples[:filled]
    if resampler or block.dtype != np.int16:
        peak = np.maximum(samples.max(initial=0), -samples.min(initial=0))
        if not np.isfinite(peak):
            raise AudioError(utterance.audio, "some samples are NaN or infinite; export it again")
        if peak > LOUDEST:
            samples /= peak
    return samples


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


def mix_down(block: Records, channel: int | None, mono: Floats) -> None:
    """Fill `mono` with one channel of `block`, or the mean of all, with full scale at 1."""
    columns = block.T if channel is None else block.T[channel : channel + 1]
    is_pcm = block.dtype.kind != "f" and block.itemsize <= 4
    full_scale = 2.0 ** (8 * block.itemsize - 1) if is_pcm else 1.0
    with np.errstate(invalid="ignore", over="ignore"):  # The caller reports such samples.
        mono[:] = columns[0]
        for column in columns[1:]:
            mono += column
        mono *= 1 / (full_scale * len(columns))
    if is_pcm and block.dtype.kind == "u":
        mono -= 1


def recording_duration(utterance: Utterance) -> Seconds:
    """The length of the whole recording that an utterance is part of."""
    return audio_info(replace(utterance, start=0.0, end=None)).duration
