"""Praat's TextGrids as labels, and alignments as TextGrids."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from operator import attrgetter
from pathlib import Path

import numpy as np

from senone.labels.intervals import Alignment, Interval, phone_spans
from senone.labels.praat import read_tiers
from senone.labels.timeline import Span, Tier, fill, is_eaf, lanes, unused
from senone.runtime.arrays import Seconds
from senone.runtime.files import PathLike

SPEAKER_MARK = " - "
_SHORTEST: Seconds = 1e-5  # times are written to the microsecond
_INDENT = "\n            "


def read_textgrid(path: PathLike) -> dict[str, tuple[Interval, ...]]:
    """Read the labelled intervals of each interval tier of a TextGrid.

    Parameters
    ----------
    path
        A file in any form that Praat saves.

    Returns
    -------
    dict
        By the tiers' names, in their order. A repeated name becomes `NAME 2`, `NAME 3`.

    Examples
    --------
    >>> from senone.labels import Alignment, write_recording
    >>> word = Interval("hello", 0.25, 0.75)
    >>> write_recording("hello.TextGrid", [Alignment("a", (word,), 0, 1)], 1.0, "textgrid")
    >>> read_textgrid("hello.TextGrid")["words"] == (word,)
    True
    """
    return {
        name: tuple(
            Interval(text.strip(), start, end) for start, end, text in spans if text.strip()
        )
        for name, spans in _interval_tiers(read_tiers(path)).items()
    }


def read_annotations(path: Path, audio: Path | None = None) -> list[Tier]:
    """All tiers of a TextGrid, or of an ELAN file with the times of its recording `audio`."""
    if not is_eaf(path):
        return read_tiers(path)
    from senone.labels.elan import Eaf

    return Eaf(path, audio).tiers()


def _interval_tiers(tiers: Iterable[Tier]) -> dict[str, list[Span]]:
    spans: dict[str, list[Span]] = {}
    for tier in tiers:
        if not tier.has_points:
            spans[unused(tier.name.strip(), spans)] = tier.spans
    return spans


def format_textgrid(
    alignments: Sequence[Alignment],
    duration: Seconds,
    source: PathLike | None = None,
    by_speaker: bool = False,
) -> str:
    """One recording in Praat's long form: tiers for each speaker, then those of `source`.

    Speakers are in the order of their tiers in `source`, or else of `alignments`.
    """
    speakers: dict[str, list[Alignment]] = {}
    for alignment in alignments:
        speakers.setdefault(alignment.speaker, []).append(alignment)
    source_tiers = read_tiers(source) if source else []
    places = {name: place for place, name in enumerate(_interval_tiers(source_tiers))}
    # A speaker who names no tier has spoken in one of the others.
    unnamed = next((place for name, place in places.items() if name not in speakers), 0)
    tiers: dict[str, Tier] = {}
    for speaker in sorted(speakers, key=lambda speaker: places.get(speaker, unnamed)) or [""]:
        prefix = speaker + SPEAKER_MARK if speaker and (by_speaker or len(speakers) > 1) else ""
        for tier in level_tiers(speakers.get(speaker, [])):
            tiers[unused(prefix + tier.name, tiers)] = tier
    ours = set(tiers)
    for tier in source_tiers:
        tiers[unused(f"{tier.name} (source)" if tier.name in ours else tier.name, tiers)] = tier
    return format_tiers([t._replace(name=name, domain=None) for name, t in tiers.items()], duration)


def level_tiers(utterances: Sequence[Alignment]) -> Iterator[Tier]:
    """Of one speaker. Words that overlap others go on further tiers, with their phones."""
    for lane in lanes(utterances):
        words = [word for utterance in lane for word in utterance.words]
        phones, has_states = phone_spans(words)
        yield Tier("words", _spans(words))
        yield Tier("phones", phones)
        if has_states:
            yield Tier("states", _spans(state for word in words for state in word.states))
        if syllables := [syllable for word in words for syllable in word.syllables]:
            yield Tier("syllables", _spans(syllables))
        if any(map(_has_sentences, lane)):
            sentences = (s for utterance in lane for s in utterance.sentences if s.end > s.start)
            yield Tier("sentences", _spans(sentences))
    if doubts := _spans(doubt for utterance in utterances for doubt in utterance.doubts):
        yield Tier("doubts", _join_overlapping(doubts))


def _has_sentences(utterance: Alignment) -> bool:
    """Whether its transcript has several. A turn may have only one of them."""
    spans = [sentence.span for sentence in utterance.sentences if sentence.span]
    return bool(spans) and spans[0][1] - spans[0][0] < len(utterance.transcript.strip())


def _spans(intervals: Iterable[Interval]) -> list[Span]:
    return [*map(attrgetter("start", "end", "label"), intervals)]


def _join_overlapping(spans: Iterable[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end, label in sorted(spans):
        if joined and start < joined[-1][1] - _SHORTEST:
            start, earlier_end, earlier = joined.pop()
            end = max(end, earlier_end)
            label = earlier if label in earlier.split("; ") else f"{earlier}; {label}"
        joined.append((start, end, label))
    return joined


def format_tiers(tiers: Sequence[Tier], duration: Seconds) -> str:
    """In Praat's long form. A tier with a `domain` stays as it is; others are made to fit."""
    domains = [tier.domain for tier in tiers if tier.domain]
    duration = max(float(duration), 1e-4)  # Praat has no empty grids
    first = min((start for start, _ in domains), default=0.0)
    last = max([end for _, end in domains] + [duration] * (len(domains) < len(tiers) or not tiers))
    items = (_format_tier(n, tier, last) for n, tier in enumerate(tiers, 1))
    return (
        f'File type = "ooTextFile"\nObject class = "TextGrid"\n\nxmin = {_time(first)}\n'
        f"xmax = {_time(last)}\ntiers? <exists>\nsize = {len(tiers)}\nitem []:\n"
    ) + "".join(items)


def _format_tier(number: int, tier: Tier, duration: Seconds) -> str:
    first, last = map(_time, tier.domain or (0.0, duration))
    if tier.has_points:
        kind, entry, fields = "TextTier", "points", ["number", "mark"]
        columns = [[_time(time) for time, _, _ in tier.spans]]
    else:
        kind, entry, fields = "IntervalTier", "intervals", ["xmin", "xmax", "text"]
        if tier.domain:
            columns = [[_time(s[0]) for s in tier.spans], [_time(s[1]) for s in tier.spans]]
        else:
            boundaries, labels = fill(tier.spans, duration, _SHORTEST)
            times = [first, *("%.6f " * (len(labels) - 1) % (*boundaries[1:-1],)).split(), last]
            columns = [times[:-1], times[1:]]
    if tier.has_points or tier.domain:
        labels = [label for _, _, label in tier.spans]
    if '"' in "".join(labels):
        labels = [*map(_escape, labels)]
    return (
        f'    item [{number}]:\n        class = "{kind}"\n        name = "{_escape(tier.name)}"\n'
        f"        xmin = {first}\n        xmax = {last}\n        {entry}: size = {len(labels)}\n"
    ) + _format_entries(entry, fields, [*columns, labels])


def _format_entries(entry: str, fields: list[str], columns: list[list[str]]) -> str:
    """The last field is text. To join the pieces is several times as fast as a template."""
    count, row = len(columns[0]), [f"        {entry} [", "", f"]:{_INDENT}{fields[0]} = ", ""]
    for name in fields[1:-1]:
        row += f"{_INDENT}{name} = ", ""
    row += f'{_INDENT}{fields[-1]} = "', "", '"\n'
    pieces = row * count
    for n, column in enumerate([_numerals(count.bit_length())[:count], *columns]):
        pieces[2 * n + 1 :: len(row)] = column
    return "".join(pieces)


@cache
def _numerals(bits: int) -> list[str]:
    return [*map(str, range(1, 1 << bits))]


def _time(time: Seconds) -> str:
    """With all its digits, and no exponent, which some readers lack."""
    text = str(time).removesuffix(".0")
    return np.format_float_positional(time, trim="-") if "e" in text else text


def _escape(text: str) -> str:
    return text.replace('"', '""')
