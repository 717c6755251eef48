"""Assigning timed hypothesis words to reference segments."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from operator import attrgetter

import numpy as np

from senone.labels import Alignment, Interval
from senone.runtime.errors import SenoneError
from senone.runtime.progress import log

_SIDES = {"a": "1", "b": "2"}


def channels_apart(
    references: list[Alignment], hypotheses: list[Alignment]
) -> tuple[list[Alignment], list[Alignment]]:
    """Both sides, with `RECORDING-CHANNEL` for each recording that has several channels.

    Where the reference has such a recording without channels, those of the hypothesis are merged.
    """
    several = set()
    for side in (references, hypotheses):
        first: dict[str, str] = {}
        for recording, channel in {(a.recording.lower(), a.channel.lower()) for a in side}:
            if first.setdefault(recording, channel) != channel:
                several.add(recording)
    if not several:
        return references, hypotheses
    # A and 1 are the same side, and are called what the reference calls them.
    sides = {_side(a): a.channel for a in references if a.channel}
    mixed = {(a.recording or a.id).lower() for a in references if not a.channel}

    def renamed(utterances: list[Alignment]) -> list[Alignment]:
        by_id: dict[str, Alignment] = {}
        for a in utterances:
            if a.channel and (key := a.recording.lower()) in several:
                suffix = "" if key in mixed else f"-{sides.get(_side(a), a.channel)}"
                is_whole = a.id in (a.recording, f"{a.recording}-{a.channel}")
                name = a.recording + suffix
                a = replace(a, id=name if is_whole else a.id, recording=name)
            if other := by_id.get(a.id):
                a = replace(a, words=tuple(sorted(other.words + a.words, key=attrgetter("start"))))
            by_id[a.id] = a
        return list(by_id.values())

    return renamed(references), renamed(hypotheses)


def _side(utterance: Alignment) -> str:
    return _SIDES.get(channel := utterance.channel.lower(), channel)


def share_by_time(
    words: Sequence[Interval], segments: Sequence[Alignment], *, as_sclite: bool
) -> dict[str, list[Interval]]:
    """Give each word to the segment that holds its middle, or else to the nearest one.

    sclite goes through both in order, and gives a segment the words whose middles precede its end.
    So a word between segments belongs to the later one.
    """
    segments = sorted(segments, key=attrgetter("start"))
    starts, ends = np.array([(s.start, s.end) for s in segments]).T
    middles = np.array([word.start + word.end for word in words]) / 2
    if as_sclite:
        passed = np.maximum.accumulate(ends[:-1].astype(np.float32))
        owners = np.searchsorted(passed, np.maximum.accumulate(middles), "right").tolist()
    else:
        _check_times(segments)
        owners = [np.maximum(starts - middle, middle - ends).argmin() for middle in middles]
    shared: list[list[Interval]] = [[] for _ in segments]
    for owner, word in zip(owners, words, strict=True):
        shared[owner].append(word)
    return {segment.id: share for segment, share in zip(segments, shared, strict=True)}


def _check_times(segments: Sequence[Alignment]) -> None:
    if len(segments) > 1 and len({(s.start, s.end) for s in segments}) == 1:
        raise SenoneError(
            f"the reference gives no times for the segments of {segments[0].recording}; "
            "score a hypothesis with utterance ids, such as JSON or text"
        )
    if any(later.start < earlier.end - 0.05 for earlier, later in pairwise(segments)):
        log.warning(
            "segments of %s overlap, so times cannot tell whose a word is; score JSON or text",
            segments[0].recording,
        )
