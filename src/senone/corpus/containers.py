"""Where the sound lies in a file: files joined with `cat`, and WAV headers with a wrong length."""

import io
import re
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

# Programs that write to a pipe cannot know the size, and put a number near 2 or 4 GB.
UNKNOWN_SIZE = 0x7F000000
WAV_HEADER = re.compile(rb"R(?:IFF|F64)....WAVE[\w ]{4}", re.S)
_ID3_TAG = re.compile(rb"ID3[\x02-\x04]\0[\0\x10\x20\x40\x80\xc0][\0-\x7f]{4}")
_MPEG_START = re.compile(rb"\xff[\xe0-\xff]|ID3")
XING_FRAME = re.compile(rb"\xff[\xe2-\xfb]..(?:..)?\0{7,32}(?:Xing|Info)\0\0\0", re.S)
_OGG_START = re.compile(rb"OggS\0\x02")
# How the files of each other kind begin. Each is too long to occur in sound by chance.
_SIGNATURES = (
    WAV_HEADER,
    _OGG_START,
    re.compile(rb"fLaC[\0\x80]\0\0\x22"),
    re.compile(rb"FORM....AIF[FC]", re.S),
    re.compile(rb"NIST_1A\n"),
    re.compile(rb"#!AMR(?:-WB)?\n"),
    re.compile(rb"\0\0\0[\x10-\x40]ftyp"),
    re.compile(rb"\x1a\x45\xdf\xa3.{1,8}\x42\x86\x81", re.S),
    re.compile(rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11"),
)
WAV_TAGS = re.compile(
    rb"LIST....(?:INFO|adtl)|(?:id3|ID3) ....ID3|(?:cue |bext|iXML|_PMX|smpl)..\0\0|APETAGEX", re.S
)
_CHUNK_NAME = re.compile(rb"[A-Za-z_][\w ]{3}")
_MPEG_IN_WAV = (b"\x50\0", b"\x55\0")
_BLOCK = 1 << 18  # bytes searched at a time
_LONGEST_SIGNATURE = 64  # bytes
_LONGEST_TAGS = 1 << 22  # bytes after the samples of a WAV file


class Part(NamedTuple):
    """One of the files that were joined, or the only one."""

    start: int
    end: int
    """In bytes."""
    needs_ffmpeg: bool = False
    """libsndfile would misread it, or print its decoder's complaints."""


class Window(io.RawIOBase):
    """A part as a file in itself. It has no name, which a decoder might take for a URL."""

    def __init__(self, file: BinaryIO, part: Part) -> None:
        self._file, self._start, self._position = file, part.start, 0
        self.size = part.end - part.start

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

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


def find_parts(file: BinaryIO) -> list[Part]:
    """The files of one kind that `file` holds end to end: nearly always just one."""
    size, first = file.seek(0, io.SEEK_END), _skip_id3(file, 0)
    header = _read_at(file, first, _LONGEST_SIGNATURE)
    signature = next((pattern for pattern in _SIGNATURES if pattern.match(header)), None)
    if signature is None:
        if not (first or _MPEG_START.match(header)):
            return [Part(0, size)]
        return list(_mpeg_parts(file, first, size))
    if signature is WAV_HEADER:
        _, last, is_mpeg = _wav_data(file, first, size)
        if last == size:  # The usual file, which need not be searched.
            return [Part(first, size, is_mpeg)]
    starts = list(_search(file, signature, first, size))
    if signature is _OGG_START:  # Streams that play together have their first pages together.
        neighbours = {_ogg_page_end(file, start) for start in starts}
        starts = [start for start in starts if start not in neighbours]
    spans = zip(starts, [*starts[1:], size], strict=True)
    if signature is WAV_HEADER:
        return [_wav_part(file, *span) for span in spans]
    return [Part(*span, needs_ffmpeg=signature is _OGG_START) for span in spans]


def is_metadata(following: bytes, room: float) -> bool:
    """Whether the 12 bytes after a WAV's declared samples start a tag of at most `room` bytes."""
    if WAV_TAGS.match(following) or _ID3_TAG.match(following):
        return True
    if following.startswith(b"TAG") and room == 128:  # ID3v1
        return True
    return bool(_CHUNK_NAME.match(following)) and int.from_bytes(following[4:8], "little") <= room


def _id3_length(header: bytes) -> int:
    """The size in bytes of the ID3v2 tag that `header` starts, or 0."""
    if not _ID3_TAG.match(header):
        return 0
    body = sum(byte << 7 * (3 - place) for place, byte in enumerate(header[6:10]))
    return body + (20 if header[5] & 0x10 else 10)


def _mpeg_parts(file: BinaryIO, first: int, size: int) -> Iterator[Part]:
    """MP3 and AAC have no header, but a tag or a Xing frame shows where a file began."""
    marks = {*_search(file, _ID3_TAG, first, size), *_search(file, XING_FRAME, first, size)}
    start = first
    for end in [*sorted(marks), size]:
        if end > start:
            yield Part(start, end, needs_ffmpeg=True)
            start = _skip_id3(file, end)


def _wav_data(file: BinaryIO, start: int, end: int) -> tuple[int, int, bool]:
    """Where the header says that the samples start and end, and whether they are MPEG."""
    position, is_mpeg, long_size = start + 12, False, None
    while position + 8 <= min(end, start + _LONGEST_TAGS):
        heading = _read_at(file, position, 24)
        size = int.from_bytes(heading[4:8], "little")
        if heading.startswith(b"data"):
            return position + 8, position + 8 + (size if long_size is None else long_size), is_mpeg
        if heading.startswith(b"ds64"):  # RF64
            long_size = int.from_bytes(heading[16:], "little")
        is_mpeg |= heading.startswith(b"fmt ") and heading[8:10] in _MPEG_IN_WAV
        position += 8 + size + size % 2
    return end, end, is_mpeg


def _wav_part(file: BinaryIO, start: int, end: int) -> Part:
    """The samples go on up to the tags or the end of the file, whatever the header says."""
    first, last, is_mpeg = _wav_data(file, start, end)
    for after in (last, last + (last - first) % 2):  # Not every program writes the padding byte.
        if after == end or (after < end and is_metadata(_read_at(file, after, 12), end - after)):
            return Part(start, last if is_mpeg else end, is_mpeg)
    end = next(_search(file, WAV_TAGS, max(first, end - _LONGEST_TAGS), end), end)
    return Part(start, end, is_mpeg or last < end)


def _ogg_page_end(file: BinaryIO, start: int) -> int:
    header = _read_at(file, start, 27 + 255).ljust(27)
    return start + 27 + header[26] + sum(header[27 : 27 + header[26]])


def _skip_id3(file: BinaryIO, position: int) -> int:
    while length := _id3_length(_read_at(file, position, 10)):
        position += length
    return position


def _search(file: BinaryIO, pattern: re.Pattern[bytes], start: int, end: int) -> Iterator[int]:
    for offset in range(start, end, _BLOCK):
        block = _read_at(file, offset, min(_BLOCK + _LONGEST_SIGNATURE, end - offset))
        yield from (offset + m.start() for m in pattern.finditer(block) if m.start() < _BLOCK)


def _read_at(file: BinaryIO, position: int, count: int) -> bytes:
    file.seek(position)
    return file.read(count)
