"""Audio that arrives bit by bit: from a pipe, or in chunks of samples."""

import io
import math
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from senone.corpus.audio import LOUDEST, RATES, mix_down
from senone.corpus.sources import UNKNOWN_SIZE
from senone.corpus.utterance import Samples
from senone.runtime.arrays import Floats, Seconds
from senone.runtime.errors import SenoneError
from senone.runtime.progress import log
from senone.runtime.settings import check_range

Chunk = ArrayLike | bytes
"""Floats or PCM integers, (frames,) or (frames, channels); or bytes of 16-bit mono PCM."""

_LONGEST_HEADER = 1 << 24  # bytes
_SAMPLE_BYTES = {"PCM_U8": 1, "ULAW": 1, "ALAW": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4}
_SAMPLE_BYTES |= {"FLOAT": 4, "DOUBLE": 8}
_OTHER_FORMATS = tuple(b"fLaC OggS ID3 FORM .snd NIST RIFX RF64 riff .SoX caff".split())
_READ: Seconds = 0.02
_AS_WAV = "send plain WAV, as `ffmpeg -i FILE -f wav -` does"


class Inlet:
    """Chunks of any size and type in, mono float32 samples at another rate out."""

    def __init__(self, rate: float, wanted: int) -> None:
        check_range("rate (in Hz)", rate, RATES[0], RATES[-1])
        self._rate, self._count, self._odd_byte, self._resampler = rate, 0, b"", None
        if rate != wanted:
            import soxr

            self._resampler = soxr.ResampleStream(rate, wanted, 1)

    @property
    def duration(self) -> Seconds:
        """Of all that has come in."""
        return self._count / self._rate

    def take(self, chunk: Chunk) -> Floats:
        """The samples that a chunk completes. One that is refused changes nothing."""
        if isinstance(chunk, bytes | bytearray):
            whole = self._odd_byte + chunk
            chunk = np.frombuffer(whole, "<i2", len(whole) // 2)
            self._odd_byte = whole[chunk.nbytes :]
        values = Samples.of(chunk, self._rate).values
        mix_down(values, None, mono := np.empty(len(values), np.float32))
        if not np.abs(mono).max(initial=0) <= LOUDEST:
            raise SenoneError(f"after {self.duration:.1f} s, some samples are NaN or far too large")
        self._count += len(mono)
        return self._resampler.resample_chunk(mono) if self._resampler else mono

    def drain(self) -> Floats:
        """The samples that the resampler still holds. More chunks may follow."""
        rest, self._odd_byte = np.zeros(0, np.float32), b""
        if self._resampler:
            rest = self._resampler.resample_chunk(rest, last=True)
            self._resampler.clear()
        return rest


class Pipe:
    """A WAV stream, or 16-bit little-endian mono samples at `rate`, that is read as it comes."""

    def __init__(self, file: BinaryIO, rate: int | None, channel: int | None, name: str) -> None:
        self._file, self._name, self._channel = file, name, channel
        self._start, self._size, self._is_at_end = file.read(12), math.inf, False
        if not self._start:
            raise SenoneError(f"{name} is empty")
        if self._start.startswith(b"RIFF") and self._start.endswith(b"WAVE"):
            self._read_header(rate)
        elif self._start.startswith(_OTHER_FORMATS):
            raise SenoneError(f"{name} has a format that cannot be read from a pipe; {_AS_WAV}")
        elif rate is None:
            raise SenoneError(
                f"{name} has no WAV header; {_AS_WAV}, or give the --rate of raw 16-bit samples"
            )
        else:
            self.rate, self._channels, self._subtype = rate, 1, "PCM_16"
        check_range("rate (in Hz)", self.rate, RATES[0], RATES[-1])
        if channel is not None and channel >= self._channels:
            raise SenoneError(f"{name} has no channel {channel + 1}, only {self._channels}")

    def __iter__(self) -> Iterator[Floats]:
        """Chunks of (frames, channels), up to the end of the audio."""
        import soundfile

        width = self._channels * _SAMPLE_BYTES[self._subtype]
        layout = {"samplerate": self.rate, "channels": self._channels, "subtype": self._subtype}
        block, left, step = self._start, self._size, width * math.ceil(_READ * self.rate)
        while block := block + self._file.read(int(min(step, left))):
            raw = io.BytesIO(block)
            samples, _ = soundfile.read(
                raw, dtype="float32", always_2d=True, format="RAW", endian="LITTLE", **layout
            )
            yield samples if self._channel is None else samples[:, self._channel]
            block, left = b"", left - len(block)
        self._is_at_end = not left
        if 0 < left < math.inf:
            log.warning(f"{self._name} ended {left / width / self.rate:.1f} s early, by its header")

    def check_rest(self) -> None:
        """Warn if another WAV follows. This waits for the pipe, so give the results first."""
        if self._is_at_end and b"WAVEfmt " in self._file.read(_LONGEST_HEADER):
            log.warning(
                f"{self._name} holds several WAV files, and only the first was read; join them, "
                "as `sox A.wav B.wav -t wav -` does"
            )

    def _read_header(self, rate: int | None) -> None:
        import soundfile

        header, self._start = self._start, b""
        damaged = SenoneError(f"{self._name} has a damaged or cut WAV header; {_AS_WAV}")
        while len(heading := self._file.read(8)) == 8 and not heading.startswith(b"data"):
            size = int.from_bytes(heading[4:], "little")
            if (
                len(header) + size > _LONGEST_HEADER
                or not heading[:4].decode("latin-1").isprintable()
            ):
                raise damaged
            header += heading + self._file.read(size + size % 2)
        if len(heading) < 8:
            raise damaged
        try:
            info = soundfile.info(io.BytesIO(header + heading))
        except soundfile.LibsndfileError as error:
            raise damaged from error
        if info.subtype not in _SAMPLE_BYTES:
            raise SenoneError(f"{self._name} is compressed as {info.subtype_info}; {_AS_WAV}")
        if rate not in (None, info.samplerate):
            raise SenoneError(f"{self._name} is WAV at {info.samplerate} Hz; leave out --rate")
        self.rate, self._channels, self._subtype = info.samplerate, info.channels, info.subtype
        # A program that writes to a pipe cannot know the size, and goes on past the one it gave.
        if 0 < (size := int.from_bytes(heading[4:], "little")) < UNKNOWN_SIZE:
            self._size = size
