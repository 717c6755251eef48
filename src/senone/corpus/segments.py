"""The timed phones and words in label files beside the audio: TIMIT's, or a TextGrid."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, groupby
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from senone.corpus.utterance import Utterance
from senone.labels import Interval
from senone.labels.sets import Tiers, tiers_beside
from senone.runtime.errors import Problem, SenoneError

HOW_TO_LABEL = "put a .phn file, or a TextGrid with a tier `phones`, beside the audio"


class Segments(NamedTuple):
    """The labels of an utterance, with times from its start."""

    phones: list[Interval]
    words: list[Interval]


def read_segments(utterances: Iterable[Utterance]) -> tuple[dict[str, Segments], list[Problem]]:
    """The labels by utterance id, and why other utterances have none."""
    found, problems = {}, []
    for audio, group in groupby(utterances, attrgetter("audio")):
        tiers, reason = Tiers(), f"{audio} has no labels; {HOW_TO_LABEL}"
        try:
            tiers = tiers_beside(audio) if isinstance(audio, Path) else tiers
        except SenoneError as error:
            reason = str(error)
        for each in group:
            segments = Segments(*(_within(each, tiers, level) for level in Segments._fields))
            if segments.phones or segments.words:
                found[each.id] = segments
            else:
                problems.append(Problem(each.id, reason))
    return found, problems


def _within(utterance: Utterance, tiers: Tiers, level: str) -> list[Interval]:
    """The labels whose middles lie in the utterance; of its own speaker, if tiers name them."""
    speakers = tiers.get(level, {})
    own = speakers.get(utterance.speaker) or chain(*speakers.values())
    start, end = utterance.start, float("inf") if utterance.end is None else utterance.end
    return [
        replace(each, label=each.label.strip(), start=each.start - start, end=each.end - start)
        for each in sorted(own, key=attrgetter("start"))
        if each.label.strip() and start <= (each.start + each.end) / 2 < end
    ]
