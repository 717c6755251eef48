"""Subtitle files: SubRip (SRT), WebVTT and SubStation Alpha (ASS).

pysubs2 writes them. On reading it would lose WebVTT's identifiers, settings and styles, so cues are
only located in the file's text, where their times can be changed and all else stays.
"""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple, Self

from senone.labels.cues import Piece, cues_of
from senone.labels.fields import LineError, spanning
from senone.labels.intervals import Alignment, Interval
from senone.runtime.arrays import Seconds
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, read_text

Times = tuple[Seconds, Seconds]

_FORMATS = {".srt": "srt", ".vtt": "vtt", ".ass": "ass", ".ssa": "ass"}
_FEW_OVERLAPS = 4  # as of signs and credits that were added at the end of a file
_CLOCK = r"(?:\d{1,4}:)?\d\d?:\d\d?[,.]\d{1,3}"
_TIMING = re.compile(rf"^[ \t]*({_CLOCK})[ \t]*-->[ \t]*({_CLOCK})(?!\d).*", re.MULTILINE)
_EVENT = re.compile(
    rf"^(?:Dialogue|Comment):[^,\n]*, *({_CLOCK}) *, *({_CLOCK}) *,"
    r"[^,\n]*,(?P<name>[^,\n]*),(?:[^,\n]*,){4}(?P<text>.*)",
    re.MULTILINE,
)
_WORD_TIME = re.compile(rf"<({_CLOCK})>")
_MARKUP = re.compile(
    rf"<rt>[^<]*|</?(?:[biuscv]|font|lang|ruby|rt|span)\b[^<>]*>|<{_CLOCK}>|\{{\\[^{{}}]*\}}", re.I
)
_VOICE = re.compile(r"<v(?:\.[^\s<>]*+)?\s([^<>]*+)>")
_EMPHASIS = re.compile(r"(</?[biu]>)")
# As subtitles for the deaf describe sounds. Parentheses within a line may well be spoken.
_SOUND = re.compile(r"\[[^\[\]]*\]|^[-– ]*\([^()]*\)|\((?=[^()]*[A-Z]{2})[^()a-z]*\)", re.MULTILINE)


class Caption(NamedTuple):
    """A cue of a file."""

    start: Seconds
    end: Seconds
    text: str
    """With its markup, as in SRT."""
    timing: re.Match[str]
    """Its groups 1 and 2 are the times in the file."""

    @property
    def plain(self) -> str:
        return _plain(self.text)

    def spoken_lines(self) -> Iterator[tuple[str, str]]:
        """The speaker's name, if there is one, and the line without markup and sounds."""
        parts = ["", *_VOICE.split(self.text)]
        for name, text in zip(parts[::2], parts[1::2], strict=True):
            name = " ".join(re.sub("[<>]", " ", html.unescape(name)).split())
            lines = _SOUND.sub(" ", _plain(text)).split("\n")
            yield from ((name, " ".join(line.split())) for line in lines if line.strip())


@dataclass(frozen=True)
class Subtitles:
    """The content of a file in the format "srt", "vtt" or "ass", and its cues as they are said."""

    content: str
    format: str
    captions: tuple[Caption, ...]

    @classmethod
    def read(cls, path: PathLike) -> Self:
        try:
            return cls.parse(read_text(path), subtitle_format(path) or "srt")
        except LineError as error:
            raise SenoneError(f"{path}, {error}") from error

    @classmethod
    def parse(cls, content: str, format: str) -> Self:
        content = re.sub(r"\r\r?\n|\r", "\n", content)
        captions = [*(_events(content) if format == "ass" else _blocks(content, format))]
        if format == "ass" or not _times_contradict_order(captions):
            captions.sort(key=lambda caption: caption.start)
        return cls(content, format, tuple(captions))

    @cached_property
    def spoken(self) -> list[str]:
        """What is said in each cue, without lines shown before. A new speaker has a `VOICE_TAG`."""
        texts, shown, speaker = [], list[tuple[str, str]](), ""
        for before, caption in zip([None, *self.captions], self.captions, strict=False):
            new = lines = [*caption.spoken_lines()]
            if before and caption.start <= before.end + 0.02:
                # Layers repeat a cue, and captions that roll up begin with the last line again.
                if lines == shown and caption.start == before.start:
                    new = []
                elif lines[:1] == shown[-1:] and (lines[1:] or caption.end - caption.start < 0.05):
                    new = lines[1:]
            turns = []
            for name, turn in groupby(new, itemgetter(0)):
                turns += [f"<v {name}>"] * (name != speaker)
                turns.append(" ".join(line for _, line in turn))
                speaker = name
            texts.append("\n".join(turns))
            shown = lines
        return texts

    @property
    def transcript(self) -> str:
        """A line for each cue in which something is said."""
        return "\n".join(filter(None, self.spoken))

    def format_with(self, times: Sequence[Times], format: str) -> str:
        """The file with new times for its cues. Another format gets their text and emphasis."""
        pairs = list(zip(self.captions, times, strict=True))
        if format != self.format:
            texts = ((*new, _with_emphasis(caption.text, format)) for caption, new in pairs)
            return _formatted((cue for cue in texts if cue[2].strip()), format)
        changes = []
        for caption, (start, end) in pairs:
            changes += [(caption.timing, 1, start), (caption.timing, 2, end)]
            first = caption.timing.end() + 1
            rate = (end - start) / max(caption.end - caption.start, 0.001)
            for word in _WORD_TIME.finditer(self.content, first, first + len(caption.text)):
                time = start + rate * (_seconds(word[1]) - caption.start)
                changes += [(word, 1, min(max(time, start), end))] * (format == "vtt")
        parts, done = list[str](), 0
        for match, group, time in sorted(changes, key=lambda c: c[0].start(c[1])):
            parts += self.content[done : match.start(group)], _clock(time, format)
            done = match.end(group)
        return "".join([*parts, self.content[done:]])


def subtitle_format(path: PathLike | None) -> str | None:
    """That of a file which is named as subtitles are."""
    return _FORMATS.get(Path(path).suffix.lower()) if path else None


def format_subtitles(alignments: Sequence[Alignment], format: str, time_words: bool = False) -> str:
    """The subtitles of one recording, as "srt" or "vtt". WebVTT can time each word."""

    def marked(line: Sequence[Piece], start: Seconds) -> str:
        if not time_words:
            return _escape("".join(piece.text for piece in line), format)
        parts: list[str] = []
        for text, word, _ in line:
            is_timed = word.end > word.start > start + 0.001
            parts += f"<{_clock(word.start, format)}>" * is_timed, _escape(text, format)
        return "".join(parts)

    cues = (
        (start, end, "\n".join(" ".join(marked(line, start).split()) for line in lines))
        for start, end, lines in cues_of(alignments)
    )
    return _formatted(cues, format)


def parse_subtitles(text: str, format: str) -> Iterator[tuple[int, Alignment]]:
    """The words of all cues as one nameless recording. Words share their cue's time evenly."""
    words = []
    for caption in Subtitles.parse(text, format).captions:
        start, labels = caption.start, caption.plain.split()
        step = (caption.end - start) / max(len(labels), 1)
        words += [
            Interval(w, start + i * step, start + (i + 1) * step) for i, w in enumerate(labels)
        ]
    yield 1, spanning("", words)


def _blocks(content: str, format: str) -> Iterator[Caption]:
    """A blank line ends a cue of WebVTT, and the next one's number a cue of SRT."""

    def refuse(offset: int) -> LineError:
        example = f"{_clock(1.5, format)} --> {_clock(3, format)}"
        line = content.count("\n", 0, offset) + 1
        return LineError(line, f"expected a cue's times, as in {example}")

    timings = list(_TIMING.finditer(content))
    head = content[: timings[0].start() if timings else None]
    if "-->" in head or (format == "srt" and head.strip() and not timings):
        raise refuse(head.find("-->") if format == "vtt" else len(head) - len(head.lstrip()))
    for timing, following in zip(timings, [*timings[1:], None], strict=False):
        text = content[timing.end() : following and following.start()]
        if broken := re.search(r"^[^\n]{0,20}\d:\d[^\n]{0,12}->", text, re.MULTILINE):
            raise refuse(timing.end() + broken.start())
        if format == "vtt":
            text = text.partition("\n\n")[0]
        elif following and (parts := text.rstrip().rpartition("\n"))[2].strip().isdecimal():
            text = parts[0]
        yield Caption(_seconds(timing[1]), _seconds(timing[2]), text[1:].rstrip(), timing)


def _times_contradict_order(captions: Sequence[Caption]) -> bool:
    """Whether sorting would pile cues on each other, as where a second part starts again at 0.

    Cues that are only out of place in the file fall into the gaps between the others.
    """
    order = sorted(range(len(captions)), key=lambda n: captions[n].start)
    overlaps = [captions[b].start < captions[a].end for a, b in pairwise(order) if b != a + 1]
    return sum(overlaps) > max(len(overlaps) / 3, _FEW_OVERLAPS)


def _events(content: str) -> Iterator[Caption]:
    """The events of ASS. Comments and drawings have no text."""
    from pysubs2 import SSAEvent, SSAStyle
    from pysubs2.formats.substation import parse_tags

    for line in re.finditer(r"^(?:Dialogue|Comment):", content, re.MULTILINE):
        if not (event := _EVENT.match(content, line.start())):
            form = "Dialogue: 0,0:00:01.50,0:00:03.00,Default,,0,0,0,,TEXT"
            raise LineError(content.count("\n", 0, line.start()) + 1, f"expected {form}")
        parts = [f"<v {html.escape(event['name'])}>"] * bool(event["name"])
        text = event["text"] * (line[0] != "Comment:")
        for fragment, style in parse_tags(text, SSAStyle()):
            if fragment and not style.drawing:
                plain = html.escape(SSAEvent(text=fragment).plaintext, quote=False)
                parts.append(f"<i>{plain}</i>" if style.italic else plain)
        yield Caption(_seconds(event[1]), _seconds(event[2]), "".join(parts), event)


def _formatted(cues: Iterable[tuple[Seconds, Seconds, str]], format: str) -> str:
    from pysubs2 import SSAEvent, SSAFile

    # pysubs2 would take `\n` and `\h` for white space. No escaped text has a NUL.
    file = SSAFile()
    file.events = [
        SSAEvent(_milliseconds(start), _milliseconds(end), text.replace("\\", "\0"))
        for start, end, text in cues
    ]
    return file.to_string(format, keep_ssa_tags=True).replace("\0", "\\")


def _plain(text: str) -> str:
    return html.unescape(_MARKUP.sub("", text))


def _with_emphasis(text: str, format: str) -> str:
    parts = _EMPHASIS.split(text)
    parts[::2] = [_escape(_plain(part), format) for part in parts[::2]]
    return "\n".join(filter(str.strip, "".join(parts).split("\n")))


def _escape(text: str, format: str) -> str:
    """Players read tags and `{\\...}` codes. Some show SRT's entities, so it gets few."""
    if format == "vtt":
        text = html.escape(text, quote=False)
    else:
        text = text.replace("&", "&amp;") if html.unescape(text) != text else text
        text = text.replace("-->", "--&gt;")
        if "<" in text:
            text = text.replace("<", "&lt;").replace(">", "&gt;")
    return text.replace("{\\", "&#123;\\").replace("\0", "\ufffd")


def _milliseconds(time: Seconds) -> int:
    return max(round(time * 1000), 0)


def _clock(time: Seconds, format: str) -> str:
    from pysubs2.formats import get_format_class

    return get_format_class(format).ms_to_timestamp(_milliseconds(time))  # type: ignore[attr-defined]


def _seconds(clock: str) -> Seconds:
    fields = clock.replace(",", ".").split(":")[::-1]
    return sum(float(field) * 60**n for n, field in enumerate(fields))
