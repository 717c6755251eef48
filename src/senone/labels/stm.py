"""NIST's segments: `RECORDING CHANNEL SPEAKER START END [<LABEL,...>] WORD WORD ...`."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from senone.labels.fields import LineError, finite, one_field, untimed
from senone.labels.intervals import Alignment
from senone.labels.transcripts import format_words, parse_words
from senone.runtime.files import numbered_lines

_IGNORED = re.compile("ignore_time_segment_in_scoring|ignoretimesegmentinscoring", re.IGNORECASE)
_LABELS = re.compile(r"<(\S*)>(?!\S)")


def is_ignored(segment: Alignment) -> bool:
    """Whether it marks a span in which nothing is scored. The mark may stand among other text."""
    return any(_IGNORED.search(word.label) for word in segment.words)


def format_stm(alignments: Sequence[Alignment]) -> str:
    """A line for each utterance, sorted by recording, channel and time as sclite needs them."""
    subsets = dict.fromkeys(name for a in alignments for name in a.subsets)
    lines = [f';; LABEL "{name}" "{name}" "{name}"\n' for name in subsets]
    tracks = [(one_field(a.recording or a.id), a.channel or "1") for a in alignments]
    for track, a in sorted(zip(tracks, alignments, strict=True), key=lambda p: (p[0], p[1].start)):
        # Without labels, a first word such as <unk> would be taken for them.
        labels = [f"<{','.join(a.subsets)}>"] if a.subsets or a.text.startswith("<") else []
        times = f"{a.start:.3f} {a.end:.3f}"
        fields = [*track, one_field(a.speaker) or track[0], times, *labels, *format_words(a)]
        lines.append(" ".join(fields) + "\n")
    return "".join(lines)


def parse_stm(text: str) -> Iterator[tuple[int, Alignment]]:
    """Each segment, with the id that sclite gives it: `SPEAKER-000` and so on."""
    counts: Counter[str] = Counter()
    for number, line in numbered_lines(text, ";;"):
        try:
            recording, channel, speaker, first, last, *rest = line.split(maxsplit=5)
            start, end, words = finite(first), finite(last), "".join(rest)
        except ValueError as error:
            form = "RECORDING CHANNEL SPEAKER START END [<LABELS>] WORDS, with seconds like 1.25"
            raise LineError(number, f"expected {form}") from error
        if end < start:
            raise LineError(number, "the segment ends before it starts")
        subsets: tuple[str, ...] = ()
        if match := _LABELS.match(words):
            subsets, words = tuple(filter(None, match[1].split(","))), words[match.end() :]
        name = f"{speaker}-ignored" if _IGNORED.search(words) else speaker
        id, labels = f"{name}-{counts[name]:03d}", untimed(parse_words(words))
        counts[name] += 1
        yield (
            number,
            Alignment(id, labels, start, end, recording, speaker, channel=channel, subsets=subsets),
        )
