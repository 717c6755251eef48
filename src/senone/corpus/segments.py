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
    labelled, problems = {}, []
    for audio, group in groupby(utterances, attrgetter("audio")):
        tiers, reason = Tiers(), f"{audio} has no labels; {HOW_TO_LABEL}"
        try:
            tiers = tiers_beside(audio) if isinstance(audio, Path) else tiers
        except SenoneError as error:
            reason = str(error)
        for utterance in group:
            segments = Segments(*(_within(utterance, tiers, level) for level in Segments._fields))
            if segments.phones or segments.words:
                labelled[utterance.id] = segments
            else:
                problems.append(Problem(utterance.id, reason))
    return labelled, problems


def _within(utterance: Utterance, tiers: Tiers, level: str) -> list[Interval]:
    """The labels whose middles lie in the utterance; of its own speaker, if tiers name them."""
    speakers = tiers.get(level, {})
    labels = speakers.get(utterance.speaker) or chain(*speakers.values())
    start, end = utterance.start, float("inf") if utterance.end is None else utterance.end
    return [
        replace(span, label=span.label.strip(), start=span.start - start, end=span.end - start)
        for span in sorted(labels, key=attrgetter("start"))
        if span.label.strip() and start <= (span.start + span.end) / 2 < end
    ]
