"""Speakers' names before their turns in a transcript: `ANN:`, `Dr. Lee:`, `Q:` and `<v Ann>`."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Container
from typing import NamedTuple

from senone.labels.intervals import VOICE_TAG, Alignment

CLOCK = r"\d\d?(?::\d\d){1,3}(?:[.,]\d{1,3})?"
"""A transcriber's time stamp, without its brackets."""
_STAMP = rf"[\[(]{CLOCK}[\])]"
_PART = r"[^\s:：,;!?()\[\]{}<>\"“”*]{1,24}+"
_LABEL = re.compile(
    r"(?:(?P<line>^)|(?<=[.?!…。])[\"”’']?[ \t])[-–>* \t]{0,8}+"
    rf"(?P<label>(?:{_STAMP}[-–* \t]{{1,8}}+)?(?P<name>(?=[^\W\d_]){_PART}(?: {_PART}){{0,2}}?)"
    rf"\*{{0,2}}(?: ?{_STAMP})? ?(?::\*{{0,2}}(?=\s)|：))",
    re.MULTILINE,
)
_LENGTH_MARK = re.compile(r"[^\W\d]:[^\W\d]")
_ENDS_A_SENTENCE = re.compile(r"[^\n]{0,120}[.?!…]|[^\n]{120}")
_TURNS_BY_LINES = 0.05  # the least, in a dialogue whose turns run over many lines


class SpeakerLabel(NamedTuple):
    """`text[start:end]` is the name with its colon and any time stamp."""

    start: int
    end: int
    name: str
    is_voice_tag: bool = False
    """Whether it is WebVTT's `<v Ann>`, which cannot be anything but a name."""


def speaker_labels(text: str) -> list[SpeakerLabel]:
    """Voice tags, and up to three capitalised words that open a line or a sentence, with a colon.

    Prose has `Warning:` and `Chapter 2:` there too. So unless the text is a dialogue, a name must
    stand out by its capitals.

    Examples
    --------
    >>> [label.name for label in speaker_labels("Q: Who came? A: Ann. Note: she was late.")]
    ['Q', 'A']
    """
    tags = VOICE_TAG.finditer(text) if "<v " in text else ()
    return sorted([*(SpeakerLabel(*m.span(), m[1], True) for m in tags), *_with_colons(text)])


def read_labels(alignment: Alignment) -> set[SpeakerLabel]:
    """Those of its transcript's `speaker_labels` that the sound has shown to be words."""
    labels = speaker_labels(alignment.transcript)
    starts = [word.span[0] for word in alignment.all_words if word.span] if labels else []
    return {x for x in labels if bisect_left(starts, x.start) < bisect_left(starts, x.end)}


def unread_labels(alignment: Alignment) -> list[SpeakerLabel]:
    """The others, which name its speakers."""
    return sorted({*speaker_labels(alignment.transcript)} - read_labels(alignment))


def _with_colons(text: str) -> list[SpeakerLabel]:
    if ":" not in text and "：" not in text:
        return []
    text = VOICE_TAG.sub(lambda tag: " " * len(tag[0]), text)
    matches = _LABEL.finditer(text)
    labels = [m for m in matches if not any(word[0].islower() for word in m["name"].split())]
    if not labels or len(_LENGTH_MARK.findall(text)) >= len(labels):
        return []
    openers = Counter(label["name"] for label in labels if label["line"] is not None)
    lines = sum(bool(line.strip()) for line in text.split("\n"))
    recurring = sum(count for count in openers.values() if count > 1)
    is_dialogue = openers.total() > max(lines / 2, 1) or recurring > _TURNS_BY_LINES * lines
    has_lower_case = text != text.upper()

    def is_name(label: re.Match[str]) -> bool:
        if (name := label["name"]) in ("Q", "A") or (is_dialogue and name in openers):
            return True
        # `CHAPTER TWO: The Storm` is a heading.
        is_speech = " " not in name or bool(_ENDS_A_SENTENCE.match(text, label.end()))
        return name.isupper() and has_lower_case and is_speech

    return [SpeakerLabel(*m.span("label"), m["name"]) for m in filter(is_name, labels)]


def without_speaker_labels(text: str, read: Container[str] = ()) -> str:
    """`text` with blanks in their place. The names that are `read` stay, with a comma."""
    parts, done = list[str](), 0
    for start, end, name, is_tag in speaker_labels(text):
        is_read = name in read and not is_tag
        parts += text[done:start], f"{text[start : end - 1]}," if is_read else " " * (end - start)
        done = end
    return "".join([*parts, text[done:]]) if parts else text
