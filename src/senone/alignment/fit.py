"""The best path of each segment: forced, adapted to its speaker, and repaired where in doubt.

A frame's fit is its log likelihood on the path, less that under the garbage model, which stands for
any speech.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from senone.acoustic import Posteriors
from senone.alignment.confidence import Judged, judge
from senone.alignment.evidence import COLUMNS
from senone.alignment.repair import Doubtful, Repair, repair
from senone.alignment.stretches import ENOUGH_TO_ADAPT
from senone.alignment.timeline import end_to_end, states_of
from senone.features import Frames
from senone.recognition import System
from senone.runtime.arrays import Bools, Floats, Ints
from senone.runtime.parallel import map_shards, split_evenly
from senone.scorers import AcousticScorer, SpeakerScores, Supervision
from senone.scorers.scorer import by_scorer
from senone.search.graph import Graph
from senone.search.transcripts import Transcripts
from senone.search.viterbi import Paths

NO_FIT = -10.0
_SETTLED = 0.5  # the least probability of a forced path that is taken as it is
_EMPTY_GAP = 0.2  # and the most that its gaps hold speech, which a pause can hide
# On fewer frames, a full transform can bend the speech to fit a wrong transcript.
_FULL_TRANSFORM_FRAMES = 600
_REPAIRED_FRAMES = 2000  # at a time


class Forced(NamedTuple):
    """The path of a segment's transcript exactly as it is written."""

    scores: SpeakerScores
    number: int
    """Of the segment in `scores`."""
    path: Judged | None = None
    fit: float = NO_FIT
    """Summed over `frames`."""
    frames: int = 1
    """Those that are in a word, or that VAD takes for speech."""
    log_likelihood: float = np.nan

    @property
    def is_settled(self) -> bool:
        """Whether it needs no second look."""
        path = self.path
        return path is not None and path.probability >= _SETTLED and path.worst_gap < _EMPTY_GAP


class Fitted(NamedTuple):
    """What became of a segment."""

    forced: Forced
    repair: Repair | None
    """None if it is too short even for a pause."""


def fitted_paths(
    system: System, analysed: Frames, frames: Frames, transcripts: Transcripts
) -> list[Fitted]:
    """Align segments, given their frames before and after the steps of the front end."""
    forced = dict(_forced(system.scorer, frames, transcripts))
    # What was learnt from a speaker's other segments misleads in one with another noise or voice.
    has_peers = np.bincount(frames.speakers)[frames.speakers] > 1
    again = [
        n for n, first in forced.items() if first.path and has_peers[n] and not first.is_settled
    ]
    if again:
        alone = replace(analysed.select(np.array(again)), speakers=np.arange(len(again)))
        peers = np.array([_peers(forced[n]) for n in again])
        texts = transcripts.select(np.array(again))
        for n, second in _forced(system.scorer, system.front_end.apply(alone), texts, peers):
            forced[again[n]] = max(forced[again[n]], second, key=_right_words)

    repairs = _repaired({n: one for n, one in forced.items() if not one.is_settled}, transcripts)
    return [
        Fitted(segment, repairs.get(n, segment.path and Repair(segment.path, [])))
        for n, segment in sorted(forced.items())
    ]


def _repaired(forced: dict[int, Forced], transcripts: Transcripts) -> dict[int, Repair | None]:
    by_scores, groups = defaultdict(list), []
    for n, segment in forced.items():
        by_scores[segment.scores].append(n)
    for scores, segments in by_scores.items():
        lengths = scores.frames.lengths[[forced[n].number for n in segments]]
        groups += [
            segments[run.start : run.stop] for run in split_evenly(lengths, _REPAIRED_FRAMES)
        ]

    def doubtful(n: int) -> Doubtful:
        segment, words = forced[n], transcripts.rows[n]
        return Doubtful(segment.number, words, np.arange(len(words)), segment.path, _peers(segment))

    def repaired(group: list[int]) -> list[Repair | None]:
        return repair(forced[group[0]].scores, transcripts, [*map(doubtful, group)])

    return dict(zip(chain(*groups), chain(*map_shards(repaired, groups)), strict=True))


def misfits(graph: Graph, paths: Paths, scores: SpeakerScores) -> Bools:
    """(segments,): those with no path, or with a gross fault."""
    is_faulty = np.ones(len(scores.frames), bool)
    judged = _judged(graph, paths, scores, _fits(paths, scores))
    is_faulty[paths.utterances] = [path.probability < 0.02 for path in judged]
    return is_faulty


def _forced(
    scorer: AcousticScorer, frames: Frames, transcripts: Transcripts, peers: Floats | None = None
) -> Iterator[tuple[int, Forced]]:
    """By segment, under the scorer that suits its speaker."""
    for chosen, segments, part in by_scorer(scorer.choose(frames), frames):
        graph = transcripts.select(segments).graph()
        scores = _adapted(chosen, part, graph)
        model, paths = scores.acoustic, scores.best_paths(graph)
        fits, (senones, choices) = (
            _fits(paths, scores),
            (paths.steps["senone"], paths.steps["choice"]),
        )
        counted = part.speech[paths.rows] | model.speech_senones[senones]
        columns = (
            fits * counted,
            counted,
            paths.steps["score"] + model.transitions[senones, choices],
        )
        totals = [np.add.reduceat(x, paths.offsets[:-1], dtype=float).tolist() for x in columns]
        known = None if peers is None else peers[segments[paths.utterances]]
        rows = zip(_judged(graph, paths, scores, fits, known), *totals, strict=True)
        aligned = dict(zip(paths.utterances.tolist(), rows, strict=True))
        for n, segment in enumerate(segments.tolist()):
            yield segment, Forced(scores, n, *aligned.get(n, ()))


def _adapted(scorer: AcousticScorer, frames: Frames, graph: Graph) -> SpeakerScores:
    """To the words that are probably right, and the pauses that probably hold no speech."""

    def label(scores: SpeakerScores, segments: Ints) -> Posteriors:
        paths = scores.best_paths(graph, segments)
        judged = _judged(graph, paths, scores, _fits(paths, scores))
        states = end_to_end(path.states for path in judged)
        is_sound = (states["probability"] > 0.5).repeat(states["frames"])
        senones = paths.steps["senone"][is_sound]
        return Posteriors.of(paths.rows[is_sound], senones, len(scores.acoustic.transitions))

    return scorer.adapt(frames, Supervision(label, (ENOUGH_TO_ADAPT,), _FULL_TRANSFORM_FRAMES))


def _fits(paths: Paths, scores: SpeakerScores) -> Floats:
    return paths.steps["score"] - scores.garbage_scores(paths.utterances)


def _judged(
    graph: Graph, paths: Paths, scores: SpeakerScores, fits: Floats, peers: Floats | None = None
) -> list[Judged]:
    return judge(scores, paths.utterances, states_of(graph, paths, fits), peers)


def _peers(segment: Forced) -> Floats:
    return segment.path.peers if segment.path else np.zeros(COLUMNS)


def _right_words(segment: Forced) -> float:
    return segment.path.right_words if segment.path else -1.0
