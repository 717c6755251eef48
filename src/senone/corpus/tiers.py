"""Which tiers of a TextGrid are transcripts, and whose."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

_OUTPUT = re.compile(r"(.* - )?(words|phones|states|doubts)( \d+)?", re.IGNORECASE)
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


def read_turns(path: Path, chosen: Sequence[str] = ()) -> list[Turn]:
    """In time order, those of the `chosen` tiers; by default of all but remarks and our output."""
    from senone.labels import read_textgrid

    tiers = read_textgrid(path)
    names = [name for name in tiers if (name in chosen if chosen else _is_transcript(name))]
    return sorted(
        Turn(each.start, each.end, number, "" if _NOBODY.fullmatch(name) else name, each.label)
        for number, name in enumerate(names)
        for each in tiers[name]
    )


def has_own_tiers(path: Path) -> bool:
    """Whether a TextGrid has labels in an interval tier that alignment does not write."""
    from senone.labels import read_textgrid

    return any(each and not _OUTPUT.fullmatch(name) for name, each in read_textgrid(path).items())


def _is_transcript(name: str) -> bool:
    return not (_OUTPUT.fullmatch(name) or _REMARKS.fullmatch(name))
