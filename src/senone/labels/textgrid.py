"""Praat's TextGrids. praatio reads them; they are written here, which is much faster."""

import codecs
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from senone.labels.fields import finite
from senone.labels.intervals import Alignment, Interval
from senone.labels.timeline import Span, fill, lanes
from senone.runtime.arrays import Seconds
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, decode_text, read_bytes

SPEAKER_MARK = " - "
_SHORTEST: Seconds = 1e-5  # times are written to the microsecond
_TIER_SIZE = re.compile(r'"(?:Interval|Text)Tier"[^"]*"(?:[^"]|"")*"\D+[\d.]+\D+[\d.]+\D+(\d+)')


class _Tier(NamedTuple):
    name: str
    spans: Sequence[Span]
    points: bool = False


def read_textgrid(path: PathLike) -> dict[str, tuple[Interval, ...]]:
    """The labelled intervals of each interval tier. A repeated name becomes `NAME 2`, `NAME 3`."""
    tiers: dict[str, tuple[Interval, ...]] = {}
    for name, spans, points in _read_tiers(path):
        if not points:
            intervals = tuple(Interval(label, start, end) for start, end, label in spans if label)
            tiers[_unused(name, tiers)] = intervals
    return tiers


def format_textgrid(
    alignments: Sequence[Alignment],
    duration: Seconds,
    source: PathLike | None = None,
    by_speaker: bool = False,
) -> str:
    """One recording in Praat's long form: tiers for each speaker, then those of `source`."""
    speakers: dict[str, list[Alignment]] = {}
    for alignment in alignments:
        speakers.setdefault(alignment.speaker, []).append(alignment)
    tiers: dict[str, _Tier] = {}
    for speaker, utterances in (speakers or {"": []}).items():
        prefix = speaker + SPEAKER_MARK if speaker and (by_speaker or len(speakers) > 1) else ""
        for tier in _speaker_tiers(utterances):
            tiers[_unused(prefix + tier.name, tiers)] = tier
    ours = set(tiers)
    for tier in _read_tiers(source) if source else ():
        tiers[_unused(f"{tier.name} (source)" if tier.name in ours else tier.name, tiers)] = tier
    duration = max(float(duration), 1e-4)  # Praat has no empty grids
    items = (_format_tier(i, name, tiers[name], duration) for i, name in enumerate(tiers, 1))
    return (
        'File type = "ooTextFile"\nObject class = "TextGrid"\n\n'
        f"xmin = 0\nxmax = {duration}\ntiers? <exists>\nsize = {len(tiers)}\nitem []:\n"
    ) + "".join(items)


def _speaker_tiers(utterances: Sequence[Alignment]) -> Iterator[_Tier]:
    """Words that overlap others of their speaker go on further tiers, with their phones."""
    for lane in lanes(utterances):
        words = [word for utterance in lane for word in utterance.words]
        phones = [phone for word in words for phone in word.parts]
        states = [state for phone in phones for state in phone.parts]
        yield _Tier("words", _spans(words))
        yield _Tier("phones", _spans(phones))
        if states:
            yield _Tier("states", _spans(states))
    if doubts := _spans(doubt for utterance in utterances for doubt in utterance.doubts):
        yield _Tier("doubts", _join_overlapping(doubts))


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


def _format_tier(number: int, name: str, tier: _Tier, duration: Seconds) -> str:
    if tier.points:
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


def _read_tiers(path: PathLike) -> list[_Tier]:
    from praatio.utilities.errors import PraatioException
    from praatio.utilities.textgrid_io import parseTextgridStr

    content = read_bytes(path, text=True)
    try:
        # Praat itself saves UTF-16, with this mark, whenever a label is not ASCII.
        wide = content.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE))
        text = content.decode("utf-16") if wide else decode_text(content, path)
        # praatio skips a last line without a newline, and stops in silence at a broken entry.
        text = re.sub(r"\r\n?", "\n", text.strip()) + "\n"
        parsed = parseTextgridStr(text, includeEmptyIntervals=True)["tiers"]
        if [len(tier["entries"]) for tier in parsed] != list(map(int, _TIER_SIZE.findall(text))):
            raise ValueError("a tier has more or fewer entries than it declares")
        return [_tier_of(tier, long="item [" in text) for tier in parsed]
    except (PraatioException, ValueError, LookupError, AttributeError, TypeError) as error:
        raise SenoneError(
            f"{path} is not a whole TextGrid in text form; open it in Praat and use "
            '"Save as text file"'
        ) from error


def _tier_of(tier: dict, long: bool) -> _Tier:
    points = tier["class"] == "TextTier"
    spans = [(finite(entry[0]), finite(entry[-2]), entry[-1]) for entry in tier["entries"]]
    if points and long:  # praatio leaves these quotes doubled
        spans = [(start, end, label.replace('""', '"')) for start, end, label in spans]
    return _Tier(tier["name"], sorted(spans), points)
