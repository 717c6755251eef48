"""Files, commands and arrays opened alike, with the reason when one cannot be."""

import io
import os
import re
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from senone.corpus.parameter_files import ParameterFile, parameter_file
from senone.corpus.utterance import Audio, Command, Samples
from senone.runtime.arrays import Records
from senone.runtime.errors import SenoneError

# libsndfile reads what there is of a cut file, and notes the loss in its log.
_CUT_CHUNK = re.compile(
    r"^\s*(?:data|SSND|Data Size|riff|Riff size)\s*: (\d+) \(should be (\d+)\)", re.M
)
# Programs that write to a pipe cannot know the size, and put a number near 2 or 4 GB.
UNKNOWN_SIZE = 0x7F000000
_UNKNOWN_FRAMES = 2**62
_FEATURE_RATE = 16_000
_CUT = "the file is cut short; copy or export it again"


class AudioError(SenoneError):
    """Audio that cannot be used."""

    def __init__(self, audio: Audio, reason: str) -> None:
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


@contextmanager
def open_source(audio: Audio) -> Iterator[Source]:
    """Open a recording by its content, whatever its name."""
    if isinstance(audio, Samples):
        values = audio.values
        yield Source(audio.rate, values.shape[1], len(values), lambda a, b: values[a:b])
        return
    import soundfile

    target: Any
    if isinstance(audio, Command):
        target = io.BytesIO(_output_of(audio))
    elif not os.path.isfile(audio):  # noqa: PTH113 (`Path.is_file` raises on some names)
        raise AudioError(audio, "no such file")
    else:
        target = os.fsencode(audio) if os.name == "posix" else audio
    try:
        file = soundfile.SoundFile(target)
    except (soundfile.LibsndfileError, TypeError) as error:  # TypeError: the name ends in `.raw`
        if isinstance(audio, Command) or (stored := _features_as_source(audio)) is None:
            raise AudioError(audio, _why_unreadable(audio)) from error
        yield stored
        return

    def read(first: int, last: int) -> Records:
        try:
            if file.tell() != first:
                file.seek(first)
            # NumPy converts 16-bit samples faster than libsndfile does.
            dtype = "int16" if file.subtype == "PCM_16" else "float32"
            block: Records = file.read(last - first, dtype, always_2d=True)
        except soundfile.LibsndfileError as error:
            raise AudioError(audio, "the file is damaged or cut short; copy it again") from error
        # The length of an MP3 file may be an estimate.
        if len(block) < last - first and (
            file.format != "MP3" or first + len(block) < 0.95 * file.frames
        ):
            raise AudioError(audio, _CUT)
        return block

    with file:
        if file.frames > _UNKNOWN_FRAMES:
            raise AudioError(audio, "the file is cut short or has no length; convert it to WAV")
        if not isinstance(audio, Command) and _is_cut(audio, file):
            raise AudioError(audio, _CUT)
        yield Source(file.samplerate, file.channels, file.frames, read)


def _features_as_source(path: Path) -> Source | None:
    def read(first: int, last: int) -> Records:
        raise AudioError(path, "holds HTK's features, and this needs the sound; give the audio")

    if not _header(path):
        return None
    try:
        file = parameter_file(path)
    except SenoneError as error:
        raise AudioError(path, str(error)) from error
    if file is None:
        return None
    return Source(_FEATURE_RATE, 1, round(file.frames * file.period * _FEATURE_RATE), read, file)


@lru_cache(maxsize=4)  # The segments of a recording follow each other, and share one run.
def _output_of(command: Command) -> bytes:
    done = subprocess.run(command.line, shell=True, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        message = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise AudioError(command, f"the command failed with status {done.returncode}: {message}")
    return done.stdout


def _header(path: Path) -> bytes:
    try:
        with Path(path).open("rb") as file:
            return file.read(1024)
    except OSError as error:
        raise AudioError(path, f"cannot be read: {error.strerror}") from error


def _is_cut(path: Path, file: Any) -> bool:
    if file.format == "NIST":
        promised = re.search(rb"sample_count -i (\d+)", _header(path))
        # Some SPHERE files count the samples of all channels together.
        return bool(promised and file.frames < int(promised[1]) != file.frames * file.channels)
    if file.format == "OGG":
        return "lacks an end-of-stream" in file.extra_info
    sizes = _CUT_CHUNK.findall(file.extra_info)
    return any(int(found) + 1 < int(promised) < UNKNOWN_SIZE for promised, found in sizes)


def _why_unreadable(audio: Path | Command) -> str:
    if isinstance(audio, Command):
        return "the command printed no audio file; make it write WAV to standard output"
    header = _header(audio)
    if not header:
        return "the file is empty"
    if header.startswith(b"NIST_1A") and b"shorten" in header:
        return "SPHERE compressed with shorten cannot be read; convert it with `sph2pipe -f wav`"
    return "not audio in a format that can be read, or damaged; convert it to WAV or FLAC"
