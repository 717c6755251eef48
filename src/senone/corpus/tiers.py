"""Which tiers of a TextGrid are transcripts, and whose."""

import re
from collections.abc import Container, Sequence
from pathlib import Path
from typing import NamedTuple

from senone.runtime.guard import peeking

_OUTPUT = r"(?s)(.* - )?(words|phones|states|doubts)( \d+)?"
_REMARKS = re.compile(
    r"(.*[\W_])?(notes?|comments?|translations?|gloss(es)?)([\W_].*)?", re.IGNORECASE
)
_NOBODY = re.compile(
    r"text|transcript(ion)?s?|utterances?|sentences?|phrases?|words?|speech|ort(ho?(graphy)?)?",
    re.IGNORECASE,
)


class Turn(NamedTuple):
    """An interval with text."""

    start: float
    end: float
    tier: int
    """Counted among the transcripts."""
    speaker: str
    """Empty if the tier is named for what it holds, which says nothing of who speaks."""
    text: str


@peeking()
def read_turns(path: Path, chosen: Sequence[str] = ()) -> list[Turn]:
    """In time order, those of the `chosen` tiers; by default of all but remarks and our output."""
    from senone.labels import read_textgrid

    tiers = read_textgrid(path)
    names = [name for name in tiers if (name in chosen if chosen else _is_transcript(name, tiers))]
    return sorted(
        Turn(span.start, span.end, number, "" if _NOBODY.fullmatch(name) else name, span.label)
        for number, name in enumerate(names)
        for span in tiers[name]
    )


@peeking()
def has_annotations(path: Path, transcript: Path | None = None) -> bool:
    """Whether a TextGrid has more than the alignment of a `transcript` TextGrid would write."""
    from senone.labels.praat import read_tiers

    tiers = read_tiers(path)
    names = [tier.name for tier in tiers]
    aligned = [tier for tier in tiers if _is_output(tier.name, names) and not tier.has_points]
    if not any("phones" in tier.name for tier in aligned):
        return True
    return len(tiers) - len(aligned) > (len(read_tiers(transcript)) if transcript else 0)


def _is_output(name: str, names: Container[str]) -> bool:
    """Users too have tiers of sentences, but not beside one of phones."""
    if match := re.fullmatch(r"(?s)(.* - )?sentences( \d+)?", name):
        return f"{match[1] or ''}phones{match[2] or ''}" in names
    return re.fullmatch(_OUTPUT, name) is not None


def _is_transcript(name: str, names: Container[str]) -> bool:
    is_output = re.fullmatch(_OUTPUT, name, re.IGNORECASE) or _is_output(name, names)
    return not (is_output or _REMARKS.fullmatch(name))
