"""Files, commands and arrays opened alike, with the reason when one cannot be."""

import io
import os
import re
import stat
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, cast

import numpy as np

from senone.corpus.containers import (
    DAMAGED,
    UNKNOWN_SIZE,
    ArchivedWav,
    Part,
    UnreadableError,
    Window,
    find_parts,
    open_with_libsndfile,
    plain_wav,
)
from senone.corpus.utterance import Audio, Command, Samples
from senone.runtime.arrays import Records, Seconds
from senone.runtime.errors import SenoneError
from senone.runtime.files import with_offset

if TYPE_CHECKING:
    from senone.corpus.parameter_files import ParameterFile

Read = Callable[[int, int], Records]
"""Gives the samples from one frame up to another; shape (frames, channels)."""


class _Member(NamedTuple):
    """A WAV file at a byte of one of Kaldi's archives."""

    archive: Path
    offset: int

    def __str__(self) -> str:
        return f"{self.archive}:{self.offset}"


_Encoded = Path | Command | bytes | _Member

# libsndfile reads what there is of a cut file, and notes the loss in its log.
_CUT_CHUNK = re.compile(r"(?:data|SSND|Data Size|riff|Riff size)\s*: (\d+) \(should be (\d+)\)")
_FEATURE_RATE = 16_000


class AudioError(SenoneError):
    """Audio that cannot be used."""

    def __init__(self, audio: Audio | _Encoded, reason: str) -> None:
        super().__init__(f"{'the open file' if isinstance(audio, bytes) else audio}: {reason}")
        self.reason = reason


class Source(NamedTuple):
    """A recording's format and length, and the way to its samples."""

    rate: int
    channels: int
    frames: int
    open: Callable[[], AbstractContextManager[Read]]
    features: "ParameterFile | None" = None
    """The file, if it holds features and no samples. `rate` and `frames` then only give times."""
    missing: Seconds = 0.0
    """How much more than `frames` the header promises."""
    is_16_bit: bool = False


def source_of(audio: Audio) -> Source:
    """Examine a recording by its content, whatever its name."""
    if isinstance(audio, Samples):
        values = audio.values
        opened = nullcontext(lambda first, last: values[first:last])
        return Source(audio.rate, values.shape[1], len(values), lambda: opened)
    if isinstance(audio, Command):
        return _remembered(audio, hash(_output_of(audio)))
    file, offset = with_offset(audio)
    try:
        status = os.stat(file)  # noqa: PTH116
    except (OSError, ValueError):
        status = None
    if not (status and stat.S_ISREG(status.st_mode)):
        raise AudioError(audio, "no such file")
    version = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return _remembered(audio if offset is None else _Member(Path(file), offset), hash(version))


def samples_of(content: bytes) -> Samples:
    """All the samples of an audio file that is in memory."""
    source = _examine(content, object())
    with source.open() as read:
        return Samples(read(0, source.frames), source.rate)


@lru_cache(maxsize=1 << 18)  # Every job asks for lengths more than once.
def _remembered(audio: Path | Command | _Member, version: int) -> Source:
    return _examine(audio, (audio, version))


def _examine(audio: _Encoded, key: Hashable) -> Source:
    """PCM and FLAC are read in place by libsndfile. All else is decoded as a whole."""
    with _explained(audio), _open(audio) as file:
        size = file.seek(0, io.SEEK_END)
        if isinstance(audio, Path) and (plain := plain_wav(file, size)):
            rate, channels, start = plain
            reader: Any = partial(nullcontext, partial(_read_plain, audio, start, channels))
            return Source(rate, channels, (size - start) // (2 * channels), reader, is_16_bit=True)
        part, *others = parts = find_parts(file)
        if not (others or part.needs_ffmpeg):
            # By name is faster. But given `.mp3`, libsndfile tries its MP3 decoder on anything.
            by_name = isinstance(audio, Path) and not str(audio).lower().endswith(".mp3")
            cut = None if by_name and part.end == size else part
            if sound := open_with_libsndfile(Window(file, cut) if cut else _name(audio)):
                with sound:
                    if _is_seekable(sound):
                        # NumPy converts 16-bit samples faster than libsndfile does.
                        dtype = "int16" if sound.subtype == "PCM_16" else "float32"
                        format = sound.samplerate, sound.channels, sound.frames
                        opened = partial(_in_place, audio, cut, dtype)
                        return Source(
                            *format, opened, None, _missing(sound, file), dtype == "int16"
                        )
            elif isinstance(audio, Path) and (stored := _stored_features(audio)):
                return stored
        from senone.corpus.decoding import decoded

        decode = partial(decoded, key, partial(_open, audio), parts)

        @contextmanager
        def open_decoded() -> Iterator[Read]:
            with _explained(audio):
                read = decode().read
            yield read

        whole = decode()
        return Source(whole.rate, whole.channels, whole.frames, open_decoded, None, whole.missing)


def _open(audio: _Encoded) -> BinaryIO:
    if isinstance(audio, Path):
        return io.FileIO(str(audio))
    if isinstance(audio, _Member):
        return cast(BinaryIO, ArchivedWav(*audio))
    return io.BytesIO(_output_of(audio) if isinstance(audio, Command) else audio)


def _name(path: Any) -> Any:
    return os.fsencode(path) if os.name == "posix" else path


@contextmanager
def _explained(audio: _Encoded) -> Iterator[None]:
    try:
        yield
    except UnreadableError as error:
        raise AudioError(audio, _why_unreadable(audio)) from error
    except SenoneError as error:
        raise AudioError(audio, str(error)) from error
    except OSError as error:
        action = "read" if error.filename == str(audio) else "read, or decoded into TMPDIR"
        raise AudioError(audio, f"cannot be {action}: {error.strerror}") from error


def _is_seekable(sound: Any) -> bool:
    """libsndfile counts only the PCM frames that are there, but believes a FLAC's header."""
    try:
        return bool(sound.seekable() and (sound.format != "FLAC" or sound.seek(-1, 2) >= 0))
    except RuntimeError:
        return False


def _missing(sound: Any, file: BinaryIO) -> Seconds:
    notes = sound.extra_info
    sizes = _CUT_CHUNK.findall(notes) if "should be" in notes else ()
    shares = [int(size) / max(int(held), 1) for size, held in sizes if int(size) < UNKNOWN_SIZE]
    promised = sound.frames * max(shares, default=1)
    if sound.format == "NIST":
        file.seek(0)
        count = re.search(rb"sample_count -i (\d+)", file.read(1024))
        # Some SPHERE files count the samples of all channels together.
        if count and int(count[1]) != sound.frames * sound.channels:
            promised = int(count[1])
    return float((promised - sound.frames) / max(sound.samplerate, 1))


def _read_plain(path: Path, start: int, channels: int, first: int, last: int) -> Records:
    block = np.empty((last - first, channels), "<i2")
    with suppress(OSError), io.BufferedReader(io.FileIO(path), 1) as file:
        file.seek(start + 2 * channels * first)
        if file.readinto(block.data) == block.nbytes:
            return block
    raise AudioError(path, DAMAGED)


@contextmanager
def _in_place(audio: _Encoded, cut: Part | None, dtype: Any) -> Iterator[Read]:
    import soundfile

    def read(first: int, last: int) -> Records:
        if sound.tell() != first:
            sound.seek(first)
        block: Records = sound.read(last - first, dtype, always_2d=True)
        if len(block) < last - first:
            raise AudioError(audio, DAMAGED)
        return block

    try:
        with (
            _open(audio) if cut else nullcontext(io.BytesIO()) as file,
            soundfile.SoundFile(Window(file, cut) if cut else _name(audio)) as sound,
        ):
            yield read
    except (soundfile.LibsndfileError, OSError) as error:
        raise AudioError(audio, DAMAGED) from error


def _stored_features(path: Path) -> Source | None:
    from senone.corpus.parameter_files import parameter_file

    def refuse() -> AbstractContextManager[Read]:
        raise AudioError(path, "holds HTK's features, and this needs the sound; give the audio")

    if (file := parameter_file(path)) is None:
        return None
    return Source(_FEATURE_RATE, 1, round(file.frames * file.period * _FEATURE_RATE), refuse, file)


@lru_cache(maxsize=4)  # The segments of a recording follow each other, and share one run.
def _output_of(command: Command) -> bytes:
    import subprocess

    done = subprocess.run(command.line, shell=True, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        message = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise AudioError(command, f"the command failed with status {done.returncode}: {message}")
    return done.stdout


def _why_unreadable(audio: _Encoded) -> str:
    if isinstance(audio, Command):
        return "the command printed no audio file; make it write WAV to standard output"
    with _open(audio) as file:
        header = file.read(1024)
    if not header:
        return "the file is empty"
    if header.startswith(b"NIST_1A") and b"shorten" in header:
        return "this kind of shorten compression cannot be read; convert it with `sph2pipe -f wav`"
    return "not audio in a format that can be read, or damaged; convert it to WAV or FLAC"
