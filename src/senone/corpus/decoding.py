"""Compressed audio and video, decoded from start to end into a temporary file of samples.

Their headers' lengths are guesses and seeking in them is inexact, so neither is used.
"""

import shutil
import tempfile
import threading
import weakref
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from functools import lru_cache
from itertools import groupby
from typing import IO, Any, BinaryIO, NamedTuple

import av
import numpy as np

from senone.corpus.containers import DAMAGED, Part, UnreadableError, Window, open_with_libsndfile
from senone.corpus.utterance import RATES
from senone.runtime.arrays import Floats, Seconds
from senone.runtime.errors import SenoneError

LONGEST_DECODED: Seconds = 48 * 3600.0
# Only demuxers that hold their sound themselves: no playlists, scripts or devices.
_UNTIMED = "aac,ac3,aiff,amr,ape,au,caf,dss,dts,eac3,flac,gsm,loas,mp3,mpc,mpc8,nistsphere,shn,tta"
_TIMED = "asf,avi,dv,flv,matroska,mov,mpeg,mpegts,mxf,nut,ogg,rm"
_OPTIONS = {
    "format_whitelist": f"{_UNTIMED},voc,w64,wav,wv,{_TIMED}",
    "protocol_whitelist": "none",
}
_WAV_OPTIONS = _OPTIONS | {"ignore_length": "1"}  # Its part ends where its samples do.
_JITTER: Seconds = 0.05  # Timestamps are rounded, and recorders take them from a busy clock.
# A larger step back or ahead is a clock that was reset. FFmpeg allows broadcast streams 10 s.
_LONGEST_OVERLAP: Seconds = 1.0
_LONGEST_GAP: Seconds = 3600.0
_LONGEST_BROADCAST_GAP: Seconds = 10.0
_AMR_FRAME: Seconds = 0.02
_BLOCK_FRAMES = 1 << 15
_NO_SOUND = 1 << 12  # bytes: a joined part that is no longer may be just a header
_SPOOL_BYTES = 4 << 30


class _Spool:
    """A nameless file of decoded recordings. Were each a file, we would run out of descriptors."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        self.room = min(_SPOOL_BYTES, shutil.disk_usage(tempfile.gettempdir()).free // 4)
        self.recordings: dict[Hashable, tuple[Any, ...]] = {}


# Two, as threads may be on either side of the end of a recording that fills one.
_spools: deque[_Spool] = deque(maxlen=2)
_spool_lock = threading.Lock()


class Decoded(NamedTuple):
    """All the parts of a file, at the highest rate and with the most channels that any has."""

    spool: _Spool
    offset: int
    rate: int
    channels: int
    frames: int
    missing: Seconds

    def read(self, first: int, last: int) -> Floats:
        """The samples from one frame up to another; shape (frames, channels)."""
        samples = np.empty((last - first, self.channels), np.float32)
        with _spool_lock:
            self.spool.file.seek(self.offset + 4 * self.channels * first)
            self.spool.file.readinto(samples.data)
        return samples


class _Run(NamedTuple):
    """What the frames have in common that follow each other with no gap and no change."""

    gaps: Seconds
    """The sum of those before it in its part. Overlaps count as negative."""
    rate: int
    """Before encoding. Opus always decodes to 48 kHz."""
    channels: int
    format: Hashable
    promised: Seconds
    """The length of the part by its header, or 0."""


@lru_cache(maxsize=1024)
def _lock_of(key: Hashable) -> threading.Lock:
    return threading.Lock()


def decoded(key: Hashable, open_file: Callable[[], BinaryIO], parts: list[Part]) -> Decoded:
    """The file that `key` stands for. It is decoded unless that was done lately."""
    with _lock_of(key):
        for spool in tuple(_spools):
            if key in spool.recordings:
                return Decoded(spool, *spool.recordings[key])
        with open_file() as file, tempfile.TemporaryFile() as samples:
            facts = _decode(file, parts, samples)
            samples.seek(0)
            with _spool_lock:
                if not _spools or _spools[-1].file.seek(0, 2) > _spools[-1].room:
                    _spools.append(_Spool())
                spool = _spools[-1]
                offset = spool.file.tell()
                shutil.copyfileobj(samples, spool.file)
                spool.file.flush()
                spool.recordings[key] = offset, *facts
        return Decoded(spool, offset, *facts)


def _decode(
    file: BinaryIO, parts: list[Part], samples: IO[bytes], rate: int = 0, channels: int = 0
) -> tuple[int, int, int, Seconds]:
    """Write float32 samples. Returns their rate, channels and frames, and the seconds missing."""
    frames, promised = 0, 0.0
    for part in parts:
        start, gaps = frames, 0.0
        for run, pairs in groupby(_frames(Window(file, part), part), lambda pair: pair[0]):
            if run.rate not in RATES:
                raise UnreadableError
            if run.rate > rate or run.channels > channels:
                rate, channels = max(run.rate, rate), max(run.channels, channels)
                if frames:
                    samples.truncate(0)
                    return _decode(file, parts, samples, rate, channels)
            frames = max(0, frames + round((run.gaps - gaps) * rate))
            gaps, promised = run.gaps, start + run.promised * rate
            samples.seek(4 * channels * frames)  # A hole in a file reads as silence.
            for block in _converted((frame for _, frame in pairs), rate):
                values = block.to_ndarray().reshape(-1, run.channels)
                if run.channels < channels:
                    values = values.take(np.arange(channels) % run.channels, axis=1)
                samples.write(values.data)
                if (frames := frames + len(values)) > LONGEST_DECODED * rate:
                    hours = LONGEST_DECODED / 3600
                    raise SenoneError(f"longer than the limit of {hours:g} hours; cut it in parts")
        is_skipped = frames == start and part.end - part.start > _NO_SOUND
        if is_skipped and Window(file, part).read(3) != b"ID3":  # A tag may hold a picture.
            raise UnreadableError
    if not frames:
        raise UnreadableError
    samples.truncate(4 * channels * frames)
    return rate, channels, frames, (promised - frames) / rate


def _converted(frames: Iterator[Any], rate: int) -> Iterator[Any]:
    """Packed floats, in blocks, as converting each short frame costs more than decoding it."""
    fifo, resampler = av.AudioFifo(), av.AudioResampler("flt", rate=rate)
    for frame in frames:
        if fifo.samples >= _BLOCK_FRAMES:
            yield from resampler.resample(fifo.read())
        fifo.write(frame)
    yield from resampler.resample(fifo.read())
    yield from resampler.resample(None)


def _frames(window: Window, part: Part) -> Iterator[tuple[_Run, Any]]:
    """Those of the track that a player would pick. None if no decoder knows the content."""
    # libsndfile has mono speech codecs that FFmpeg lacks, such as G.721, but cannot seek in them.
    if not part.needs_ffmpeg and (sound := open_with_libsndfile(window)) and not sound.seekable():
        while sound.channels == 1 and len(block := sound.read(_BLOCK_FRAMES, "float32")):
            frame = av.AudioFrame.from_ndarray(block[None], "flt", "mono")
            frame.rate = sound.samplerate
            yield _Run(0, frame.rate, 1, None, 0), frame
        return
    window.seek(8)
    options = _WAV_OPTIONS if window.read(4) == b"WAVE" else _OPTIONS
    window.seek(0)
    try:
        container: Any = av.open(window, "r", container_options=options)
    except (av.FFmpegError, ValueError):
        return
    with container:
        tracks = (container.streams.best("audio"), *container.streams.audio)
        if track := next((t for t in tracks if t and t.codec_context), None):
            yield from _on_time_axis(container, track, _decodable(container, track, window))
        elif container.streams.video and not container.streams.audio:
            raise SenoneError("the file has no sound track")


def _decodable(container: Any, track: Any, window: Window) -> Iterator[Any]:
    """Frames, without those that are damaged, as in a player."""
    try:
        for packet in container.demux(track):
            try:
                yield from packet.decode()
            except av.FFmpegError:
                if track.codec_context.name.startswith("amr"):  # FFmpeg lacks its pauses (DTX).
                    silence = np.zeros((1, round(track.rate * _AMR_FRAME)), np.float32)
                    frame = av.AudioFrame.from_ndarray(silence, "fltp", "mono")
                    frame.rate = track.rate
                    yield frame
    except av.FFmpegError as error:
        if window.tell() < window.size:  # At its end, the file was only cut short.
            raise SenoneError(DAMAGED) from error
    except IndexError:  # PyAV's, at the end of a file in which new streams turned up.
        pass


def _on_time_axis(container: Any, track: Any, frames: Iterator[Any]) -> Iterator[tuple[_Run, Any]]:
    """Time starts with the picture or the sound, whichever is first.

    FFmpeg's `aresample=async` will not do: it drops the sound after a clock that was set back.
    """
    name = container.format.name.split(",")[0]
    head = track.codec_context.extradata or b""
    opus_rate = int.from_bytes(head[12:16], "little")  # RFC 7845, section 5.1
    opus_rate *= head.startswith(b"OpusHead") and 8_000 <= opus_rate <= 48_000
    # Other durations are estimates, or the picture's. An MP3 with a Xing frame starts late.
    is_exact = name in ("flac", "mov") or (name == "mp3" and track.start_time)
    promised = float(track.duration * track.time_base) if is_exact and track.duration else 0.0
    is_timed = name in _TIMED.split(",")
    longest_gap = _LONGEST_BROADCAST_GAP if name.startswith("mpeg") else _LONGEST_GAP
    videos = (video for video in container.streams.video if video.start_time is not None)
    picture_starts = [float(video.start_time * video.time_base) for video in videos]
    gaps, run = 0.0, None
    expected = None  # The timestamp of the next sample.
    for frame in frames:
        if is_timed and (time := frame.time) is not None:
            gap = time - (min([time, *picture_starts]) if expected is None else expected)
            if expected is None or abs(gap) > _JITTER:
                gaps, expected = gaps + gap * (-_LONGEST_OVERLAP < gap < longest_gap), time
        if expected is not None:
            expected += frame.samples / frame.rate
        frame.pts = None  # Or the FIFO would check it.
        format = gaps, frame.rate, frame.format.name, frame.layout.name
        if not run or format != run.format:
            run = _Run(gaps, opus_rate or frame.rate, frame.layout.nb_channels, format, promised)
        yield run, frame
