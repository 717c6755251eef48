"""Audio that arrives bit by bit: from a pipe, or in chunks of samples."""

import io
import math
import re
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from senone.corpus.audio import LOUDEST
from senone.corpus.channels import Polarity, as_floats, mix_down
from senone.corpus.containers import AFTER_SAMPLES, UNKNOWN_SIZE, WAV_START, WAV_TAG
from senone.corpus.utterance import RATES, Samples, raw_bytes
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
_OTHER_FORMATS += (b"\x1a\x45\xdf\xa3", b"#!AMR")
_LOOK_AHEAD = 16  # bytes: enough to tell a header or a tag
_SEARCH_BYTES = 1024
_STEP: Seconds = 0.02
_AS_WAV = "send plain WAV, as `ffmpeg -i FILE -f wav -` does"


class Inlet:
    """Chunks of any size and type in, mono float32 samples at another rate out."""

    def __init__(self, rate: float, wanted: int) -> None:
        check_range("rate (in Hz)", rate, RATES[0], RATES[-1])
        self._rate, self._count, self._odd_byte, self._resampler = rate, 0, b"", None
        self._unmixed, self._polarity = np.zeros((0, 1), np.float32), Polarity(1)
        if rate != wanted:
            import soxr

            self._resampler = soxr.ResampleStream(rate, wanted, 1)

    @property
    def duration(self) -> Seconds:
        """Of all that has come in."""
        return self._count / self._rate

    def take(self, chunk: Chunk) -> Floats:
        """The samples that a chunk completes. One that is refused changes nothing."""
        if (content := raw_bytes(chunk)) is not None:
            chunk = self._odd_byte + content
            self._odd_byte = chunk[len(chunk) // 2 * 2 :]
        samples = as_floats(Samples.of(chunk, self._rate).values)
        if not np.abs(samples).max(initial=0) <= LOUDEST:
            raise SenoneError(f"after {self.duration:.1f} s, some samples are NaN or far too large")
        self._count += len(samples)
        mixed, channels = [], samples.shape[1]
        if len(samples) and channels != self._unmixed.shape[1]:
            mixed.append(self._mix(len(self._unmixed)))
            self._unmixed, self._polarity = samples[:0], Polarity(channels)
        if len(samples):
            self._unmixed = np.concatenate([self._unmixed, samples])
        # Polarity is judged in fixed steps, so that the size of the chunks changes nothing.
        step = math.ceil(_STEP * self._rate)
        while self._unmixed.shape[1] > 1 and len(self._unmixed) >= step:
            mixed.append(self._mix(step))
        mixed.append(self._mix(len(self._unmixed) if self._unmixed.shape[1] == 1 else 0))
        mono = np.concatenate(mixed)
        return self._resampler.resample_chunk(mono) if self._resampler else mono

    def drain(self) -> Floats:
        """The samples that are still held back. More chunks may follow."""
        rest, self._odd_byte = self._mix(len(self._unmixed)), b""
        if self._resampler:
            rest = self._resampler.resample_chunk(rest, last=True)
            self._resampler.clear()
        return rest

    def _mix(self, frames: int) -> Floats:
        block, self._unmixed = self._unmixed[:frames], self._unmixed[frames:]
        self._polarity.observe(block)
        mix_down(block, self._polarity.signs, mono := np.empty(frames, np.float32))
        return mono


class Pipe:
    """WAV files, or 16-bit little-endian mono samples at `rate`, that are read as they come."""

    def __init__(self, file: BinaryIO, rate: int | None, channel: int | None, name: str) -> None:
        self._file, self._name, self._channel = file, name, channel
        self._ahead, self._size, self._has_warned = b"", math.inf, False
        if not (start := self._peek(12)):
            raise SenoneError(f"{name} is empty")
        self._is_wav = start.startswith(b"RIFF") and start.endswith(b"WAVE")
        if self._is_wav:
            self._read_header()
            if rate not in (None, self._part_rate):
                raise SenoneError(f"{name} is WAV at {self._part_rate} Hz; leave out --rate")
        elif start.startswith(_OTHER_FORMATS) or start[4:8] == b"ftyp":
            raise SenoneError(f"{name} has a format that cannot be read from a pipe; {_AS_WAV}")
        elif rate is None:
            raise SenoneError(
                f"{name} has no WAV header; {_AS_WAV}, or give the --rate of raw 16-bit samples"
            )
        else:
            self._set_format(rate, 1, "PCM_16")
        self.rate = self._part_rate

    def __iter__(self) -> Iterator[Floats]:
        """Chunks of shape (frames, channels) or (frames,), at `rate`, until the pipe closes."""
        yield from self._samples()
        while self._is_wav and self._skip_to_next_file():
            self._read_header()
            inlet = Inlet(self._part_rate, self.rate)
            yield from map(inlet.take, self._samples())
            yield inlet.drain()

    def _samples(self) -> Iterator[Floats]:
        """Those of one file. They end at its tags or the next file, whatever its header says."""
        width = self._channels * _SAMPLE_BYTES[self._subtype]
        left, step = self._size, width * math.ceil(_STEP * self._part_rate)
        while True:
            if left < width:
                if re.match(AFTER_SAMPLES, self._peek(int(left) + _LOOK_AHEAD)[int(left) :]):
                    return
                left = math.inf
            count = int(min(step, left)) // width * width
            ahead = self._peek(count + _LOOK_AHEAD * self._is_wav)
            mark = self._is_wav and re.search(WAV_START + b"|" + WAV_TAG, ahead, re.S)
            block = self._read(min(count, mark.start()) if mark else count)
            left -= len(block)
            if len(block) >= width:
                yield self._decode(block)
            if len(block) < count:
                break
        if left < math.inf and (seconds := round(left / width / self._part_rate, 1)):
            log.warning(f"{self._name} ended {seconds} s early, by its header")

    def _decode(self, block: bytes) -> Floats:
        import soundfile

        samples: Floats = soundfile.read(
            io.BytesIO(block),
            dtype="float32",
            always_2d=True,
            samplerate=self._part_rate,
            channels=self._channels,
            format="RAW",
            subtype=self._subtype,
            endian="LITTLE",
        )[0]
        # Live audio cannot be sent again, so a glitch must not end it.
        if not (is_valid := np.abs(samples) <= LOUDEST).all():
            samples[~is_valid] = 0
            if not self._has_warned:
                log.warning(f"{self._name} has NaN or infinite samples; they count as silence")
            self._has_warned = True
        return samples if self._channel is None else samples[:, self._channel]

    def _skip_to_next_file(self) -> bool:
        while len(ahead := self._peek(_SEARCH_BYTES)) >= _LOOK_AHEAD:
            if header := re.search(WAV_START, ahead, re.S):
                self._read(header.start())
                return True
            self._read(len(ahead) - _LOOK_AHEAD + 1)
        return False

    def _read_header(self) -> None:
        import soundfile

        header = self._read(12)
        damaged = SenoneError(f"{self._name} has a damaged or cut WAV header; {_AS_WAV}")
        while len(heading := self._read(8)) == 8 and not heading.startswith(b"data"):
            size = int.from_bytes(heading[4:], "little")
            if (
                len(header) + size > _LONGEST_HEADER
                or not heading[:4].decode("latin-1").isprintable()
            ):
                raise damaged
            header += heading + self._read(size + size % 2)
        if len(heading) < 8:
            raise damaged
        try:
            info = soundfile.info(io.BytesIO(header + heading))
        except soundfile.LibsndfileError as error:
            raise damaged from error
        if info.subtype not in _SAMPLE_BYTES:
            raise SenoneError(f"{self._name} is compressed as {info.subtype_info}; {_AS_WAV}")
        self._set_format(info.samplerate, info.channels, info.subtype)
        size = int.from_bytes(heading[4:], "little")
        self._size = size if 0 < size < UNKNOWN_SIZE else math.inf

    def _set_format(self, rate: int, channels: int, subtype: str) -> None:
        check_range("rate (in Hz)", rate, RATES[0], RATES[-1])
        if self._channel is not None and self._channel >= channels:
            raise SenoneError(f"{self._name} has no channel {self._channel + 1}, only {channels}")
        self._part_rate, self._channels, self._subtype = rate, channels, subtype

    def _peek(self, count: int) -> bytes:
        if len(self._ahead) < count:
            self._ahead += self._file.read(count - len(self._ahead))
        return self._ahead[:count]

    def _read(self, count: int) -> bytes:
        content = self._peek(count)
        self._ahead = self._ahead[count:]
        return content
