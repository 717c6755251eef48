"""SubRip subtitles (SRT): words grouped into cues that can be read at a glance."""

import html
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from senone.labels.fields import LineError, spanning
from senone.labels.intervals import Alignment, Interval
from senone.runtime.arrays import Seconds
from senone.runtime.files import numbered_lines

_LINE_LETTERS = 42
_LONGEST_CUE: Seconds = 7.0
_PAUSE: Seconds = 0.5
_CLOCK = r"(\d+):(\d\d):(\d\d[,.]\d+)"
_TIMING = re.compile(rf"{_CLOCK}\s*-->\s*{_CLOCK}")
_MARKUP = re.compile(r"</?(?:[biu]|font)\b[^<>]*>|\{\\[^{}]*\}", re.IGNORECASE)


def format_srt(alignments: Sequence[Alignment]) -> str:
    """The subtitles of one recording. A cue never joins two utterances."""
    cues = sorted((cue for a in alignments for cue in _cues(a.words)), key=lambda c: c[0].start)
    return "".join(
        f"{number}\n{_clock(cue[0].start)} --> {_clock(cue[-1].end)}\n{_escape(_wrap(cue))}\n\n"
        for number, cue in enumerate(cues, 1)
    )


def parse_srt(text: str) -> Iterator[tuple[int, Alignment]]:
    """The words of all cues as one nameless recording. Words share their cue's time evenly."""
    lines = list(numbered_lines(text))
    cues: list[tuple[Seconds, Seconds, list[str]]] = []
    for (number, line), (_, following) in pairwise([*lines, (0, "")]):
        if timing := _TIMING.match(line):
            cues.append((_seconds(*timing.groups()[:3]), _seconds(*timing.groups()[3:]), []))
        elif line.isdecimal() and _TIMING.match(following):
            continue
        elif cues and "-->" not in line:
            cues[-1][2].extend(html.unescape(_MARKUP.sub("", line)).split())
        else:
            raise LineError(number, "expected a cue's times, as in 00:00:01,500 --> 00:00:03,000")
    words = []
    for start, end, labels in cues:
        step = (end - start) / max(len(labels), 1)
        words += [
            Interval(w, start + i * step, start + (i + 1) * step) for i, w in enumerate(labels)
        ]
    yield 1, spanning("", words)


def _cues(words: Sequence[Interval]) -> Iterator[Sequence[Interval]]:
    """Cut at every long pause, and where a cue would be too long, at the best place in it."""
    first = 0
    for last in range(1, len(words)):
        if words[last].start - words[last - 1].end >= _PAUSE:
            yield words[first:last]
            first = last
        while first < last and not _fits(words[first : last + 1]):
            later_half = range((first + last) // 2 + 1, last + 1)
            cut = max(later_half, key=lambda i: (round(words[i].start - words[i - 1].end, 2), i))
            yield words[first:cut]
            first = cut
    if words:
        yield words[first:]


def _fits(cue: Sequence[Interval]) -> bool:
    longest_line = max(map(len, _wrap(cue).split("\n")))
    return cue[-1].end - cue[0].start <= _LONGEST_CUE and longest_line <= _LINE_LETTERS


def _wrap(cue: Sequence[Interval]) -> str:
    """One line, or two of about the same length."""
    text = " ".join(" ".join(word.label for word in cue).split())
    if len(text) <= _LINE_LETTERS or " " not in text:
        return text
    middle = len(text) // 2
    spaces = (text.rfind(" ", 0, middle), text.find(" ", middle))
    cut = min((i for i in spaces if i >= 0), key=lambda i: abs(i - middle))
    return f"{text[:cut]}\n{text[cut + 1 :]}"


def _escape(text: str) -> str:
    """Players read HTML tags and `{\\...}` codes. A harmless ampersand is left as it is."""
    if html.unescape(text) != text:
        text = text.replace("&", "&amp;")
    return text.replace("<", "&lt;").replace(">", "&gt;").replace("{\\", "&#123;\\")


def _clock(time: Seconds) -> str:
    seconds, milliseconds = divmod(max(round(time * 1000), 0), 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02},{milliseconds:03}"


def _seconds(hours: str, minutes: str, seconds: str) -> Seconds:
    return 3600 * int(hours) + 60 * int(minutes) + float(seconds.replace(",", "."))
