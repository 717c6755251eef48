"""Speakers' names before their turns in a transcript: `ANN:`, `Dr. Lee:`, `Q:` and `A:`."""

import re
from collections import Counter
from typing import NamedTuple

_PART = r"[^\s:：,;!?()\[\]{}<>\"“”]{1,24}+"
_LABEL = re.compile(
    r"(?:(?P<line>^)|(?<=[.?!…。])[\"”’']?[ \t])[-–>* \t]{0,8}+"
    rf"(?P<name>(?=[^\W\d_]){_PART}(?: {_PART}){{0,2}}?) ?(?::(?=\s)|：)",
    re.MULTILINE,
)
_LENGTH_MARK = re.compile(r"[^\W\d]:[^\W\d]")
_ENDS_A_SENTENCE = re.compile(r"[^\n]{0,120}[.?!…]|[^\n]{120}")
_TURNS_BY_LINES = 0.05  # the least, in a dialogue whose turns run over many lines


class SpeakerLabel(NamedTuple):
    """`text[start:end]` is the name with its colon."""

    start: int
    end: int
    name: str


def speaker_labels(text: str) -> list[SpeakerLabel]:
    """The names of up to three capitalised words that open a line or a sentence, with a colon.

    Prose has `Warning:` and `Chapter 2:` there too. So unless the text is a dialogue, a name must
    stand out by its capitals.

    Examples
    --------
    >>> [label.name for label in speaker_labels("Q: Who came? A: Ann. Note: she was late.")]
    ['Q', 'A']
    """
    if ":" not in text and "：" not in text:
        return []
    labels = [m for m in _LABEL.finditer(text) if not any(w[0].islower() for w in m[2].split())]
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

    return [SpeakerLabel(m.start("name"), m.end(), m["name"]) for m in filter(is_name, labels)]


def without_speaker_labels(text: str) -> str:
    """`text` with blanks in their place."""
    parts, done = list[str](), 0
    for start, end, _ in speaker_labels(text):
        parts += text[done:start], " " * (end - start)
        done = end
    return "".join([*parts, text[done:]]) if parts else text
