"""NIST's speaker turns: `SPEAKER RECORDING CHANNEL START DURATION <NA> <NA> NAME <NA> <NA>`."""

from collections.abc import Sequence

from senone.labels.fields import one_field
from senone.labels.intervals import Alignment


def format_rttm(alignments: Sequence[Alignment]) -> str:
    """A line for each utterance, sorted by recording and time. It has no words."""
    lines = []
    for a in sorted(alignments, key=lambda a: (a.recording or a.id, a.start)):
        recording, start = one_field(a.recording or a.id), round(a.start, 3)
        place = f"{recording} {a.channel or 1} {start:.3f} {a.end - start:.3f}"
        lines.append(f"SPEAKER {place} <NA> <NA> {one_field(a.speaker) or recording} <NA> <NA>\n")
    return "".join(lines)
