"""NIST's time-marked words: `RECORDING CHANNEL START DURATION WORD [CONFIDENCE]`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from operator import attrgetter

from senone.labels.fields import expecting, finite, numbered_lines, one_field, spanning
from senone.labels.intervals import Alignment, Interval, has_confidences

# A comment, so that a recording in which nothing was heard differs from one that was skipped.
_NO_WORDS = ";; no words in "


def format_ctm(alignments: Sequence[Alignment], level: str = "words") -> str:
    """The words or phones, sorted by recording and time as sclite needs them."""
    recordings: dict[str, list[Interval]] = {}
    for alignment in alignments:
        name = one_field(alignment.recording or alignment.id)
        recordings.setdefault(name, []).extend(getattr(alignment, level))
    confident = has_confidences(label for labels in recordings.values() for label in labels)
    lines = []
    for name, labels in sorted(recordings.items()):
        if not labels:
            lines.append(f"{_NO_WORDS}{name}\n")
        for label in sorted(labels, key=attrgetter("start")):
            start, end = round(label.start, 3), round(label.end, 3)
            line = f"{name} 1 {start:.3f} {end - start:.3f} {one_field(label.label)}"
            lines.append(f"{line} {label.score:.4f}\n" if confident else f"{line}\n")
    return "".join(lines)


def parse_ctm(text: str) -> Iterator[tuple[int, Alignment]]:
    """The words of each recording. One with several channels gives `RECORDING-CHANNEL` for each."""
    channels: dict[tuple[str, str], tuple[int, list[Interval]]] = {}
    for number, line in numbered_lines(text):
        if line.startswith(_NO_WORDS):
            channels.setdefault((line.removeprefix(_NO_WORDS), "1"), (number, []))
        elif not line.startswith(";;"):
            with expecting(number, "RECORDING CHANNEL START DURATION WORD [CONFIDENCE]"):
                name, channel, start, duration, label, *rest = line.split()
                score = finite(rest[0]) if rest and rest[0] != "NA" else None
                word = Interval(label, finite(start), finite(start) + finite(duration), score)
            channels.setdefault((name, channel), (number, []))[1].append(word)
    channel_counts = Counter(name for name, _ in channels)
    for (name, channel), (number, words) in channels.items():
        id = name if channel_counts[name] == 1 else f"{name}-{channel}"
        yield number, spanning(id, sorted(words, key=attrgetter("start")), id)
