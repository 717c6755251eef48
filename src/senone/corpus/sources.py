"""Files, commands and arrays opened alike, with the reason when one cannot be."""

import io
import os
import re
import shutil
import stat
import subprocess
import tempfile
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

from senone.corpus.containers import UNKNOWN_SIZE, Part, Window, find_parts
from senone.corpus.decoding import Decoded, UnreadableError, open_with_libsndfile
from senone.corpus.parameter_files import ParameterFile, parameter_file
from senone.corpus.utterance import Audio, Command, Samples
from senone.runtime.arrays import Records, Seconds
from senone.runtime.errors import SenoneError

# libsndfile reads what there is of a cut file, and notes the loss in its log.
_CUT_CHUNK = re.compile(r"(?:data|SSND|Data Size|riff|Riff size)\s*: (\d+) \(should be (\d+)\)")
_FEATURE_RATE = 16_000
_CACHED_FILES = 4096
_CACHED_DECODED_FILES = 64  # Each holds a file descriptor, of which macOS allows 256.
_CACHED_BYTES = 8 << 30


class AudioError(SenoneError):
    """Audio that cannot be used."""

    def __init__(self, audio: Audio | str, reason: str) -> None:
        super().__init__(f"{audio}: {reason}")
        self.reason = reason


@dataclass(frozen=True)
class Source:
    """An open recording."""

    rate: int
    channels: int
    frames: int
    read: Callable[[int, int], Records]
    """The samples from one frame up to another; shape (frames, channels)."""
    features: ParameterFile | None = None
    """The file, if it holds features and no samples. `rate` and `frames` then only give times."""
    missing: Seconds = 0.0
    """How much more than `frames` the header promises."""


@dataclass
class _Examined:
    """What took a pass through a file to learn, kept for its other segments."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    parts: list[Part] | None = None
    is_plain: bool = False
    """libsndfile reads all of it, given its name."""
    missing: Seconds = 0.0
    decoded: Decoded | None = None


@lru_cache(maxsize=_CACHED_FILES)
def _examined(identity: Hashable) -> _Examined:
    return _Examined()


_recently_decoded: OrderedDict[int, _Examined] = OrderedDict()
_cache_lock = threading.Lock()


@contextmanager
def open_source(audio: Audio) -> Iterator[Source]:
    """Open a recording by its content, whatever its name."""
    if isinstance(audio, Samples):
        values = audio.values
        yield Source(audio.rate, values.shape[1], len(values), lambda a, b: values[a:b])
        return
    if isinstance(audio, Command):
        output = _output_of(audio)
        identity: Hashable = audio, hash(output)
    else:
        try:
            status = audio.stat()
        except (OSError, ValueError):
            status = None
        if not (status and stat.S_ISREG(status.st_mode)):
            raise AudioError(audio, "no such file")
        identity = audio, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    with _cache_lock:
        examined = _examined(identity)
    if examined.is_plain and (sound := _by_name(audio)):
        with sound:
            yield _in_place(audio, sound, examined.missing)
        return
    with ExitStack() as stack:
        file: BinaryIO
        try:
            file = io.BytesIO(output) if isinstance(audio, Command) else audio.open("rb", 0)
        except OSError as error:
            raise AudioError(audio, f"cannot be read: {error.strerror}") from error
        stack.callback(file.close)
        yield _open(audio, file, examined, stack)


def samples_of(content: bytes, name: str) -> Samples:
    """All the samples of an audio file that is in memory."""
    with ExitStack() as stack:
        source = _open(name, io.BytesIO(content), _Examined(), stack)
        return Samples(source.read(0, source.frames), source.rate)


def _open(
    audio: Path | Command | str, file: BinaryIO, examined: _Examined, stack: ExitStack
) -> Source:
    """PCM and FLAC are read in place by libsndfile. All else is decoded once, as a whole."""
    try:
        with examined.lock:  # Threads that want one file wait for one pass through it.
            if examined.parts is None:
                examined.parts = find_parts(file)
            parts, decoded = examined.parts, examined.decoded
            if not decoded and len(parts) == 1 and not parts[0].needs_ffmpeg:
                is_all = parts[0] == Part(0, file.seek(0, io.SEEK_END))
                named = _by_name(audio) if is_all else None
                if sound := named or open_with_libsndfile(Window(file, parts[0])):
                    if _is_seekable(stack.enter_context(sound)):
                        examined.missing, examined.is_plain = _missing(sound, file), bool(named)
                        return _in_place(audio, sound, examined.missing)
                elif isinstance(audio, Path) and (features := parameter_file(audio)):
                    return _features_as_source(audio, features)
            decoded = examined.decoded = decoded or Decoded(file, parts, lambda: _by_name(audio))
            if not decoded.frames:
                raise UnreadableError
    except UnreadableError as error:
        raise AudioError(audio, _why_unreadable(audio, file)) from error
    except SenoneError as error:
        raise AudioError(audio, str(error)) from error
    except OSError as error:
        reason = f"cannot be read, or decoded into the temporary folder (TMPDIR): {error.strerror}"
        raise AudioError(audio, reason) from error
    if not isinstance(audio, str):
        _keep_decoded(examined)
    return Source(
        decoded.rate, decoded.channels, decoded.frames, decoded.read, None, decoded.missing
    )


def _by_name(audio: Audio | str) -> Any:
    # Given this extension, libsndfile tries its MP3 decoder on anything.
    if not isinstance(audio, Path) or audio.name.lower().endswith(".mp3"):
        return None
    return open_with_libsndfile(os.fsencode(audio) if os.name == "posix" else audio)


def _keep_decoded(examined: _Examined) -> None:
    """Let the files that were used longest ago go, to leave room on the disk."""
    room = min(_CACHED_BYTES, shutil.disk_usage(tempfile.gettempdir()).free // 2)
    with _cache_lock:
        _recently_decoded[id(examined)] = examined
        _recently_decoded.move_to_end(id(examined))
        sizes = [decoded.size if (decoded := e.decoded) else 0 for e in _recently_decoded.values()]
        # Two stay in any case, as threads may be on either side of the end of a recording.
        while len(sizes) > 2 and (len(sizes) > _CACHED_DECODED_FILES or sum(sizes) > room):
            _recently_decoded.popitem(last=False)[1].decoded = None
            del sizes[0]


def _is_seekable(sound: Any) -> bool:
    import soundfile

    if sound.format != "FLAC":  # For PCM, libsndfile counts only the frames that are there.
        return bool(sound.seekable())
    try:
        sound.seek(sound.frames - 1)
    except soundfile.LibsndfileError:
        return False
    return True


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


def _in_place(audio: Audio | str, sound: Any, missing: Seconds) -> Source:
    import soundfile

    # NumPy converts 16-bit samples faster than libsndfile does.
    dtype = "int16" if sound.subtype == "PCM_16" else "float32"

    def read(first: int, last: int) -> Records:
        try:
            if sound.tell() != first:
                sound.seek(first)
            block: Records = sound.read(last - first, dtype, always_2d=True)
            if len(block) == last - first:
                return block
        except soundfile.LibsndfileError:
            pass
        raise AudioError(audio, "the file is damaged; copy or export it again")

    return Source(sound.samplerate, sound.channels, sound.frames, read, None, missing)


def _features_as_source(path: Path, file: ParameterFile) -> Source:
    def read(first: int, last: int) -> Records:
        raise AudioError(path, "holds HTK's features, and this needs the sound; give the audio")

    return Source(_FEATURE_RATE, 1, round(file.frames * file.period * _FEATURE_RATE), read, file)


@lru_cache(maxsize=4)  # The segments of a recording follow each other, and share one run.
def _output_of(command: Command) -> bytes:
    done = subprocess.run(command.line, shell=True, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        message = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise AudioError(command, f"the command failed with status {done.returncode}: {message}")
    return done.stdout


def _why_unreadable(audio: Audio | str, file: BinaryIO) -> str:
    if isinstance(audio, Command):
        return "the command printed no audio file; make it write WAV to standard output"
    file.seek(0)
    if not (header := file.read(1024)):
        return "the file is empty"
    if header.startswith(b"NIST_1A") and b"shorten" in header:
        return "this kind of shorten compression cannot be read; convert it with `sph2pipe -f wav`"
    return "not audio in a format that can be read, or damaged; convert it to WAV or FLAC"
