"""Praat's TextGrids as labels, and alignments as TextGrids."""

from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import count

from senone.labels.intervals import Alignment, Interval
from senone.labels.praat import Tier, read_tiers
from senone.labels.timeline import Span, fill, lanes
from senone.runtime.arrays import Seconds
from senone.runtime.files import PathLike

SPEAKER_MARK = " - "
_SHORTEST: Seconds = 1e-5  # times are written to the microsecond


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


def _interval_tiers(tiers: Iterable[Tier]) -> dict[str, list[Span]]:
    spans: dict[str, list[Span]] = {}
    for tier in tiers:
        if not tier.has_points:
            spans[_unused(tier.name.strip(), spans)] = tier.spans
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
        for tier in _speaker_tiers(speakers.get(speaker, [])):
            tiers[_unused(prefix + tier.name, tiers)] = tier
    ours = set(tiers)
    for tier in source_tiers:
        tiers[_unused(f"{tier.name} (source)" if tier.name in ours else tier.name, tiers)] = tier
    duration = max(float(duration), 1e-4)  # Praat has no empty grids
    items = (_format_tier(i, name, tiers[name], duration) for i, name in enumerate(tiers, 1))
    return (
        'File type = "ooTextFile"\nObject class = "TextGrid"\n\n'
        f"xmin = 0\nxmax = {duration}\ntiers? <exists>\nsize = {len(tiers)}\nitem []:\n"
    ) + "".join(items)


def _speaker_tiers(utterances: Sequence[Alignment]) -> Iterator[Tier]:
    """Words that overlap others of their speaker go on further tiers, with their phones."""
    for lane in lanes(utterances):
        words = [word for utterance in lane for word in utterance.words]
        phones = [phone for word in words for phone in word.parts]
        states = [state for phone in phones for state in phone.parts]
        yield Tier("words", _spans(words))
        yield Tier("phones", _spans(phones))
        if states:
            yield Tier("states", _spans(states))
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
    return [(interval.start, interval.end, interval.label) for interval in intervals]


def _join_overlapping(spans: Iterable[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end, label in sorted(spans):
        if joined and start < joined[-1][1] - _SHORTEST:
            start, earlier_end, earlier = joined.pop()
            end = max(end, earlier_end)
            label = earlier if label in earlier.split("; ") else f"{earlier}; {label}"
        joined.append((start, end, label))
    return joined


def _unused(name: str, taken: Container[str]) -> str:
    if name not in taken:
        return name
    return next(numbered for n in count(2) if (numbered := f"{name} {n}") not in taken)


def _format_tier(number: int, name: str, tier: Tier, duration: Seconds) -> str:
    if tier.has_points:
        kind, entry = "TextTier", "points"
        entries = [
            f"        points [{i}]:\n            number = {time:.9f}\n"
            f'            mark = "{_escape(label)}"\n'
            for i, (time, _, label) in enumerate(tier.spans, 1)
        ]
    else:
        kind, entry = "IntervalTier", "intervals"
        boundaries, labels = fill(tier.spans, duration, _SHORTEST)
        times = ["0", *[f"{time:.6f}" for time in boundaries[1:-1]], str(duration)]
        entries = [
            f"        intervals [{i}]:\n            xmin = {start}\n            xmax = {end}\n"
            f'            text = "{label}"\n'
            for i, start, end, label in zip(count(1), times, times[1:], map(_escape, labels))
        ]
    return (
        f'    item [{number}]:\n        class = "{kind}"\n        name = "{_escape(name)}"\n'
        f"        xmin = 0\n        xmax = {duration}\n        {entry}: size = {len(entries)}\n"
    ) + "".join(entries)


def _escape(text: str) -> str:
    return text.replace('"', '""')
