"""What the decoders cannot tell: where files were joined with `cat`, and where a WAV's sound ends.

Left to itself, FFmpeg stops after the first of joined MP4, AVI, WMA, AIFF or unlike Ogg files, and
plays the headers and tags of the others as sound.
"""

import io
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from senone.runtime.errors import SenoneError

DAMAGED = "the file is damaged; copy or export it again"
# Programs that write to a pipe cannot know the size, and put a number near 2 or 4 GB.
UNKNOWN_SIZE = 0x7F000000
WAV_START = rb"R(?:IFF|F64)....WAVE[\w ]{4}"
WAV_TAG = rb"LIST....(?:INFO|adtl)|(?:id3|ID3) ....ID3|(?:cue |bext|iXML|_PMX|smpl)..\0\0|APETAGEX"
# What may follow where the header is right: any chunk or tag, or nothing.
AFTER_SAMPLES = rb"(?s).?(?:[A-Za-z_][\w ]{3}...\0|RIFF|TAG|ID3|APETAGEX|\Z)"
_ID3_OR_XING = (
    rb"ID3[\x02-\x04]\0[\0\x10 @\x80\xc0][\0-\x7f]{4}",
    rb"\xff[\xe2-\xfb].{2,4}\0{7,32}(?:Xing|Info)\0\0\0",
)
_OGG_START = rb"OggS\0\x02"
_STARTS = [WAV_START, _OGG_START, rb"fLaC[\0\x80]\0\0\x22", rb"FORM....AIF[FC]", rb"NIST_1A\n"]
_STARTS += [rb"\.snd\0\0\0", rb"caff\0\x01\0", rb"riff\x2e\x91\xcf\x11", rb"#!AMR(?:-WB)?\n"]
_STARTS += [rb"\0\0\0[\x10-\x40]ftyp", rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11"]  # MP4, WMA; Matroska
_STARTS += [rb"\x1a\x45\xdf\xa3.{1,8}\x42\x86\x81", rb"RIFF....AVI LIST", rb"FLV\x01.\0\0\0\t"]
_WAV_HEADER = struct.Struct("<4s4x8s4xHHI4xHH4sI")
_BLOCK = 1 << 18  # bytes searched at a time
_LONGEST_START = 64  # bytes
_LONGEST_TAGS = 1 << 22  # bytes before or after the samples of a WAV file


class UnreadableError(SenoneError):
    """No decoder knows the content."""


class Part(NamedTuple):
    """The bytes of one of the files that were joined, or of the only one."""

    start: int
    end: int
    needs_ffmpeg: bool = False
    """libsndfile would misread it, or print its decoder's complaints."""


class Window(io.RawIOBase):
    """A part as a file in itself. It has no name, which a decoder might take for a URL."""

    def __init__(self, file: BinaryIO, part: Part) -> None:
        self._file, self._start, self._position = file, part.start, 0
        self.size = part.end - part.start

    def seekable(self) -> bool:
        return True

    readable = seekable

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self.size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        if (count := min(len(buffer), self.size - self._position)) <= 0:
            return 0
        content = _read_at(self._file, self._start + self._position, count)
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)


class ArchivedWav(Window):
    """The WAV file that starts at a byte of one of Kaldi's archives."""

    def __init__(self, archive: Path, offset: int) -> None:
        self._file = file = archive.open("rb", 0)
        if (header := _read_at(file, offset, 8))[:4] != b"RIFF":
            self.close()
            raise SenoneError("no WAV file starts at that byte; write wav.scp again")
        end = offset + 8 + int.from_bytes(header[4:], "little")
        super().__init__(file, Part(offset, min(end, file.seek(0, io.SEEK_END))))

    def close(self) -> None:
        self._file.close()
        super().close()


def open_with_libsndfile(target: Any) -> Any:
    """A `SoundFile` for a path or an open file, or None if libsndfile cannot read it."""
    import soundfile

    try:
        return soundfile.SoundFile(target)
    except (soundfile.LibsndfileError, TypeError):  # TypeError: the name ends in `.raw`
        return None


def plain_wav(file: BinaryIO, size: int) -> tuple[int, int, int] | None:
    """The rate, channels and first byte of samples of a WAV of 16-bit PCM that ends with those.

    Most files are such, and take far less time to read than libsndfile needs to open them.
    """
    header = _read_at(file, 0, 44).ljust(44)
    riff, wave, code, channels, rate, frame, bits, chunk, length = _WAV_HEADER.unpack(header)
    is_pcm = (riff, wave, code, frame, bits) == (b"RIFF", b"WAVEfmt ", 1, 2 * channels, 16)
    if not (is_pcm and 0 < channels <= 2 and 0 < rate < 1 << 31):
        return None
    first, last, _ = (44, 44 + length, 0) if chunk == b"data" else _wav_samples(file, 0, size)
    return (rate, channels, first) if first < last == size else None


def find_parts(file: BinaryIO) -> list[Part]:
    """The files of one kind that `file` holds end to end: nearly always just one."""
    header, size = _read_at(file, 0, _LONGEST_START), file.seek(0, io.SEEK_END)
    is_mpeg = bool(re.match(rb"\xff[\xe0-\xff]|ID3", header))
    kind = _ID3_OR_XING if is_mpeg else tuple(s for s in _STARTS if re.match(s, header, re.S))
    last = _wav_samples(file, 0, size).end if WAV_START in kind else 0
    first = last if _ends_samples(file, last, size) else 0  # Other files can only come after.
    starts = {0, *(at for pattern in kind for at in _search(file, pattern, first, size))}
    if _OGG_START in kind:  # Streams that play together have their first pages together.
        pages = ((at, _read_at(file, at + 26, 256) + b"\0") for at in starts)
        starts -= {at + 27 + sum(lengths[: lengths[0] + 1]) for at, lengths in pages}
    spans = zip(sorted(starts), [*sorted(starts)[1:], size], strict=True)
    if WAV_START in kind:
        return [_wav_part(file, *span) for span in spans]
    return [Part(*span, is_mpeg or _OGG_START in kind) for span in spans]


def _wav_samples(file: BinaryIO, start: int, end: int) -> Part:
    """Where the header says that they are."""
    position, is_mpeg, long_size = start + 12, False, None
    while position + 8 <= min(end, start + _LONGEST_TAGS):
        heading, position = _read_at(file, position, 24), position + 8
        size = int.from_bytes(heading[4:8], "little")
        if heading.startswith(b"data"):
            return Part(position, position + (size if long_size is None else long_size), is_mpeg)
        if heading.startswith(b"ds64"):  # RF64
            long_size = int.from_bytes(heading[16:], "little")
        is_mpeg |= heading.startswith(b"fmt ") and heading[8:10] in (b"\x50\0", b"\x55\0")
        position += size + size % 2
    return Part(end, end, is_mpeg)


def _wav_part(file: BinaryIO, start: int, end: int) -> Part:
    """The samples go on up to the tags or the end of the file, whatever the header says."""
    first, last, is_mpeg = _wav_samples(file, start, end)
    if _ends_samples(file, last, end):
        return Part(start, last if is_mpeg else end, is_mpeg)
    end = next(_search(file, WAV_TAG, max(first, end - _LONGEST_TAGS), end), end)
    return Part(start, end, is_mpeg or last < end)


def _ends_samples(file: BinaryIO, at: int, end: int) -> bool:
    return at <= end and bool(re.match(AFTER_SAMPLES, _read_at(file, at, min(end - at, 16))))


def _search(file: BinaryIO, pattern: bytes, start: int, end: int) -> Iterator[int]:
    for offset in range(start, end, _BLOCK):
        block = _read_at(file, offset, min(_BLOCK + _LONGEST_START, end - offset))
        yield from (offset + match.start() for match in re.finditer(pattern, block, re.S))


def _read_at(file: BinaryIO, position: int, count: int) -> bytes:
    file.seek(position)
    return file.read(count)
