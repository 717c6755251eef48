"""Compressed audio and video, decoded from start to end into a temporary file of samples.

Their headers' lengths are guesses and seeking in them is inexact, so neither is used.
"""

import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from itertools import chain, groupby
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from senone.corpus.channels import as_floats
from senone.corpus.containers import XING_FRAME, Part, Window
from senone.corpus.utterance import RATES
from senone.runtime.arrays import Floats, Seconds
from senone.runtime.errors import SenoneError

LONGEST_DECODED: Seconds = 48 * 3600.0
# Only demuxers that hold their sound themselves: no playlists, scripts or devices.
_UNTIMED = "aac ac3 aiff amr ape au caf dss dts eac3 flac loas mp3 mpc mpc8 nistsphere shn tta"
_UNTIMED += " voc w64 wav wv"
_BROADCAST = "mpeg mpegts"
_TIMED = f"asf avi dv flv matroska mov mxf nut ogg rm {_BROADCAST}"
_OPTIONS = {
    "format_whitelist": ",".join(f"{_UNTIMED} {_TIMED}".split()),
    "protocol_whitelist": "none",
    "ignore_length": "1",  # Of a WAV file, whose part ends where its samples do.
}
_JITTER: Seconds = 0.05  # Timestamps are rounded, and recorders take them from a busy clock.
# A larger step back or ahead is a clock that was reset. FFmpeg allows broadcast streams 10 s.
_LONGEST_OVERLAP: Seconds = 1.0
_LONGEST_GAP: Seconds = 3600.0
_LONGEST_BROADCAST_GAP: Seconds = 10.0
_BLOCK_FRAMES = 1 << 15
_NO_SOUND = 1 << 12  # bytes: a joined part that is no longer may be just a header


class UnreadableError(SenoneError):
    """No decoder knows the content."""


class _Block(NamedTuple):
    rate: int
    original_rate: int
    """Before encoding. Opus always decodes to 48 kHz."""
    samples: Floats
    """Shape (frames, channels)."""
    missing: Seconds = 0.0
    """How much more the header promises after this block."""


class Decoded:
    """All the parts of a file, at the highest rate and with the most channels that any has."""

    def __init__(self, file: BinaryIO, parts: list[Part], by_name: Callable[[], Any]) -> None:
        """`by_name` has libsndfile open the whole file: it knows raw GSM only by its extension."""
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self.rate = self.channels = self.frames = 0
        self.missing: Seconds = 0.0
        while not self._fill(_blocks(file, parts, by_name)):
            self._file.seek(0)
            self.frames = self._file.truncate()
        self._file.flush()

    @property
    def size(self) -> int:
        """In bytes."""
        return 4 * self.channels * self.frames

    def read(self, first: int, last: int) -> Floats:
        """The samples from one frame up to another; shape (frames, channels)."""
        samples = np.empty((last - first, self.channels), np.float32)
        with self._lock:
            self._file.seek(4 * self.channels * first)
            self._file.readinto(samples.data)
        return samples

    def _fill(self, blocks: Iterator[_Block]) -> bool:
        """False if a block needs a higher rate or more channels than those already written."""
        formats = groupby(blocks, lambda b: (b.rate, b.original_rate, b.samples.shape[1]))
        for (rate, original_rate, channels), run in formats:
            if original_rate not in RATES:
                raise SenoneError(f"a rate of {rate} Hz is outside {RATES[0]} to {RATES[-1]} Hz")
            if original_rate > self.rate or channels > self.channels:
                self.rate = max(original_rate, self.rate)
                self.channels = max(channels, self.channels)
                if self.frames:
                    return False
            for samples in _resampled(map(self._samples_of, run), rate, self.rate, channels):
                if channels < self.channels:
                    samples = samples.take(np.arange(self.channels) % channels, axis=1)
                self._file.write(samples.data)
                self.frames += len(samples)
                if self.frames > LONGEST_DECODED * self.rate:
                    hours = LONGEST_DECODED / 3600
                    raise SenoneError(f"longer than the limit of {hours:g} hours; cut it in parts")
        return True

    def _samples_of(self, block: _Block) -> Floats:
        self.missing = block.missing
        return np.ascontiguousarray(block.samples)


def _resampled(pieces: Iterator[Floats], rate: int, wanted: int, channels: int) -> Iterator[Floats]:
    if rate == wanted:
        yield from pieces
        return
    import soxr

    resampler = soxr.ResampleStream(rate, wanted, channels)
    yield from map(resampler.resample_chunk, pieces)
    yield resampler.resample_chunk(np.zeros((0, channels), np.float32), last=True)


def _blocks(file: BinaryIO, parts: list[Part], by_name: Callable[[], Any]) -> Iterator[_Block]:
    for part in parts:
        sound = None
        if not part.needs_ffmpeg:
            sound = open_with_libsndfile(Window(file, part)) or (len(parts) == 1 and by_name())
        # libsndfile has speech codecs that FFmpeg lacks, such as G.721, but cannot seek in them.
        if sound and not sound.seekable():
            while len(samples := sound.read(_BLOCK_FRAMES, "float32", always_2d=True)):
                yield _Block(sound.samplerate, sound.samplerate, samples)
            continue
        try:
            yield from _ffmpeg_blocks(Window(file, part))
        except UnreadableError:
            if len(parts) == 1 or part.end - part.start > _NO_SOUND:
                raise


def open_with_libsndfile(target: Any) -> Any:
    """A `SoundFile` for a path or an open file, or None if libsndfile cannot read it."""
    import soundfile

    try:
        return soundfile.SoundFile(target)
    except (soundfile.LibsndfileError, TypeError):  # TypeError: the name ends in `.raw`
        return None


def _ffmpeg_blocks(window: Window) -> Iterator[_Block]:
    """The track that a player would pick, with silence where its timestamps leave a gap."""
    import av

    window.seek(0)
    has_xing_frame = XING_FRAME.match(window.read(64))
    window.seek(0)
    try:
        container = av.open(window, "r", container_options=_OPTIONS, metadata_errors="ignore")
    except (av.FFmpegError, ValueError) as error:
        raise UnreadableError from error
    with container:
        if container.streams.video and not container.streams.audio:
            raise SenoneError("the file has no sound track")
        tracks = (container.streams.best("audio"), *container.streams.audio)
        track: Any = next((t for t in tracks if t and t.codec_context), None)
        frames = _frames(container, track, window) if track else iter(())
        if (first := next(frames, None)) is None:
            raise UnreadableError
        opus_head = track.codec_context.extradata or b""
        original_rate = int.from_bytes(opus_head[12:16], "little")  # RFC 7845, section 5.1
        if not (opus_head.startswith(b"OpusHead") and 8_000 <= original_rate <= 48_000):
            original_rate = 0
        # Other durations are estimates, or those of the picture.
        is_exact = has_xing_frame or container.format.name.split(",")[0] in ("flac", "mov")
        missing = float(track.duration * track.time_base) if is_exact and track.duration else 0.0
        for rate, samples in _gathered(_on_time_axis(container, chain([first], frames))):
            missing -= len(samples) / rate
            yield _Block(rate, original_rate or rate, samples, missing)


def _frames(container: Any, track: Any, window: Window) -> Iterator[tuple[Seconds, Any]]:
    """Each frame that can be decoded, after the duration of those before it that could not."""
    import av

    lost = 0.0
    try:
        for packet in container.demux(track):
            try:
                for frame in packet.decode():
                    yield lost, frame
                    lost = 0.0
            except av.FFmpegError:
                lost += float((packet.duration or 0) * track.time_base)
    except av.FFmpegError as error:
        if window.tell() < window.size:  # At its end, the file was only cut short.
            raise SenoneError("the file is damaged; copy or export it again") from error
    except IndexError:  # PyAV's, at the end of a file in which new streams turned up.
        pass


def _on_time_axis(
    container: Any, frames: Iterator[tuple[Seconds, Any]]
) -> Iterator[tuple[int, Any]]:
    """Each frame, after the number of silent samples before it, or minus those that it overlaps.

    Time starts with the picture or the sound, whichever is first.
    """
    name = container.format.name.split(",")[0]
    is_timed = name in _TIMED.split()
    longest_gap = _LONGEST_BROADCAST_GAP if name in _BROADCAST.split() else _LONGEST_GAP
    videos = (video for video in container.streams.video if video.start_time is not None)
    picture_starts = [float(video.start_time * video.time_base) for video in videos]
    expected = None  # The timestamp of the next sample.
    for gap, frame in frames:
        if is_timed and (time := frame.time) is not None:
            jitter = 0 if expected is None else _JITTER
            expected = min([time, *picture_starts]) if expected is None else expected
            gap = time - expected if abs(time - expected) > jitter else 0
            if not -_LONGEST_OVERLAP < gap < longest_gap:
                gap, expected = 0, time
        shift = max(round(gap * frame.sample_rate), -frame.samples) if gap else 0
        yield shift, frame
        if expected is not None:
            expected += (shift + frame.samples) / frame.sample_rate


def _gathered(frames: Iterator[tuple[int, Any]]) -> Iterator[tuple[int, Floats]]:
    """Rates and samples, in blocks, as converting each short frame costs more than decoding it."""
    import av

    fifo, last_format = av.AudioFifo(), None
    for shift, frame in frames:
        format = frame.sample_rate, frame.format.name, frame.layout.name
        if shift or format != last_format or fifo.samples >= _BLOCK_FRAMES:
            yield from _emptied(fifo)
            fifo, last_format = av.AudioFifo(), format
            for start in range(0, shift, _BLOCK_FRAMES):
                shape = min(_BLOCK_FRAMES, shift - start), len(frame.layout.channels)
                yield frame.sample_rate, np.zeros(shape, np.float32)
        frame.pts = None  # Or the FIFO would check it.
        fifo.write(frame)
        if shift < 0:
            fifo.read(-shift)
    yield from _emptied(fifo)


def _emptied(fifo: Any) -> Iterator[tuple[int, Floats]]:
    import av

    if fifo.samples:
        frame = fifo.read()
        if len(frame.layout.channels) >= 8:  # Before 18.1, PyAV crashes on so many planes.
            [frame] = av.AudioResampler("flt").resample(frame)
        samples = frame.to_ndarray()
        samples = samples.T if frame.format.is_planar else samples.reshape(frame.samples, -1)
        yield frame.sample_rate, as_floats(samples)
