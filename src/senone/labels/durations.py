"""Phone durations in whole frames, for training speech synthesisers."""

from collections.abc import Sequence
from itertools import pairwise

from senone.labels.fields import one_field
from senone.labels.intervals import Alignment
from senone.labels.timeline import fill, lanes
from senone.runtime.arrays import Seconds

_PAUSE = "sil"


def format_durations(
    alignments: Sequence[Alignment], duration: Seconds, hop: Seconds | None
) -> str:
    """`PHONE<tab>FRAMES` lines, pauses included, that add up to `round(duration / hop)`.

    Boundaries are rounded, not lengths, so errors do not pile up. Every phone gets a frame if
    the recording has enough. A word without phones stands for itself.
    """
    if hop is None or not 1e-6 <= hop < float("inf"):
        raise ValueError("durations need a hop in seconds, such as 0.0125")
    utterances, *overlapping = lanes(alignments)
    if overlapping:
        raise ValueError(
            f"{overlapping[0][0].id} overlaps other speech, which one row of durations cannot "
            "hold; choose another format"
        )
    phones = (phone for a in utterances for word in a.words for phone in word.phones or (word,))
    spans = ((round(p.start / hop), round(p.end / hop), one_field(p.label)) for p in phones)
    boundaries, labels = fill(spans, round(duration / hop), least=1)
    return "".join(
        f"{label or _PAUSE}\t{end - start:.0f}\n"
        for label, (start, end) in zip(labels, pairwise(boundaries), strict=True)
    )
