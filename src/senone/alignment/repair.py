"""Other paths through a doubtful segment, with room for other sounds and for unspoken words.

Viterbi proposes, with a filler that fits every frame nearly as well as its best senone does. No one
level of that filler suits both clean and noisy speech, so the classifiers choose among several.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from senone.acoustic.inventory import GARBAGE_UNIT, PAUSE_UNIT
from senone.acoustic.tree import LEAF
from senone.alignment.confidence import Judged, Verdicts, judge, judge_omissions
from senone.alignment.timeline import states_of
from senone.runtime.arrays import Bools, Floats, Ints, Records
from senone.scorers import SpeakerScores
from senone.search.graph import LEXICAL_WEIGHT, Graph
from senone.search.transcripts import Transcripts
from senone.search.viterbi import best_paths
from senone.search.word_graph import join_graphs, lenient_graph
from senone.segmentation import Segmenter

# Scores are scaled so that on average a frame's best senone has 0, and its mean one -_SPREAD.
_SPREAD = 30.0
_FILLERS = (-7.0, -12.5)
_WITHOUT_SPEECH = 4.5  # what a phone loses, and the most that a pause does, where VAD hears none
_INTRUSION, _OMISSION, _BEAM = -120.0, -75.0, 300.0

UNSPOKEN = 0.9
"""The probability above which a word is left out. To lose a spoken word is the worse error."""
_SPOKEN = 0.8  # the probability of a word, from which it is no reason to look for an omission
_REACH = 2  # words from a less probable one, within which an omission may begin and end
_MOST_FRAMES_BY_WORDS = 3_000_000  # about 500 MB of scores


class Repair(NamedTuple):
    """The best path of a segment, and how it was chosen."""

    path: Judged
    rivals: list[Judged]
    completeness: float = 1.0
    """The probability that all words of the transcript are spoken, as far as that was in doubt."""
    omissions: tuple[Ints, Verdicts] | None = None
    """The places of the words that might have been left out, and whether each is unspoken."""


class Doubtful(NamedTuple):
    """A segment to repair."""

    number: int
    """In the scores."""
    words: Ints
    """Rows of the word table."""
    places: Ints
    """Of those that may be on its path."""
    forced: Judged | None
    peers: Floats


def repair(
    scores: SpeakerScores, transcripts: Transcripts, segments: Sequence[Doubtful]
) -> list[Repair | None]:
    """None where no path at all fits. Short segments share the cost of making graphs and judging.

    Of `transcripts`, only the word table is used.
    """
    repairs, lengths, tried = dict[int, Repair | None](), scores.frames.lengths, list[Doubtful]()
    for segment in segments:
        if lengths[segment.number] * len(segment.places) <= _MOST_FRAMES_BY_WORDS:
            tried.append(segment)
        elif segment.forced and np.median(segment.forced.words.log_odds) > 0:
            repairs[segment.number] = Repair(segment.forced, [])
        else:
            tried.append(segment._replace(places=segment.places[:0], forced=None))
    if tried:
        search = _LenientSearch(scores, transcripts, tried)
        repairs |= zip((segment.number for segment in tried), _repairs(search), strict=True)
    return [repairs[segment.number] for segment in segments]


def _repairs(search: "_LenientSearch") -> Iterator[Repair | None]:
    """First with all the words; and where some are still doubtful, with leave to omit them."""
    segments, suspects = search.segments, dict[int, Bools]()
    rivals = [
        [*paths, *filter(None, [segment.forced])]
        for segment, paths in zip(segments, search.paths(), strict=True)
    ]
    fulls = [max(paths, key=_merit, default=None) for paths in rivals]
    for n, full in enumerate(fulls):
        if not full or full.words.probabilities.min(initial=1) <= _SPOKEN:
            suspects[n] = _suspects(full) if full else np.ones(len(segments[n].places), bool)
    for n, (full, shorter) in enumerate(zip(fulls, search.paths(suspects), strict=True)):
        short, paths = max(shorter, key=_merit, default=None), rivals[n] + shorter
        if full and n not in suspects:
            yield Repair(full, paths, float(len(segments[n].places) == len(segments[n].words)))
        elif full and short:
            yield _without_unspoken(search, n, Repair(full, paths), short)
        else:
            yield (only := full or short) and Repair(only, paths, float(only is full))


def _without_unspoken(search: "_LenientSearch", n: int, whole: Repair, short: Judged) -> Repair:
    """Of the words that `short` leaves out, those that are probably spoken stay."""
    path, segment, hop = whole.path, search.segments[n], search.scores.frames.hop
    omitted, verdicts = omissions = judge_omissions(path, short, search.spreads[n])
    unspoken = omitted[verdicts.probabilities > UNSPOKEN]
    # In a sentence, words that are all doubtful serve the user better than none at all.
    is_kept = len(unspoken) == len(segment.places) and path.edges[-1] * hop <= Segmenter.longest
    if not is_kept and len(unspoken) == len(omitted) > 0:
        path = short
    elif not is_kept and len(unspoken):
        spoken = segment._replace(places=np.setdiff1d(segment.places, unspoken))
        (paths,) = _LenientSearch(search.scores, search.transcripts, [spoken]).paths()
        path = max(paths, key=_merit, default=short)
    return Repair(path, whole.rivals, 1 - verdicts.probabilities.max(initial=0), omissions)


def _suspects(path: Judged) -> Bools:
    """(words,): those near a doubtful one. To let any be left out keeps most states in the beam."""
    doubts = np.pad(path.words.probabilities <= _SPOKEN, _REACH)
    return np.convolve(doubts, np.ones(2 * _REACH + 1), "valid") > 0


def _merit(path: Judged) -> float:
    """Rounded: of paths with equal words the first wins, whose filler best shows other speech."""
    return round(path.right_words, 1)


class _LenientSearch:
    """Through some segments. It holds the scores of only their senones."""

    def __init__(
        self, scores: SpeakerScores, transcripts: Transcripts, segments: Sequence[Doubtful]
    ) -> None:
        self.scores, self.transcripts, self.segments = scores, transcripts, segments
        self._numbers = np.array([segment.number for segment in segments])
        self._frames = frames = scores.frames.select(self._numbers)
        model, tree = scores.acoustic, scores.acoustic.tree
        # An omission ends in a pause, so it needs no other senones than these.
        self._graph = self._graph_with({})
        used = np.union1d(tree.senones(self._graph.contexts), tree.senones_of_unit(PAUSE_UNIT))
        leaves = np.where(
            tree.questions == LEAF, np.searchsorted(used, tree.children), tree.children
        )
        self._model = replace(
            model, tree=replace(tree, children=leaves), transitions=model.transitions[used]
        )

        chunks = (chunk for segment in segments for chunk in scores.chunks(segment.number))
        parts = [(chunk.take(used, 1), chunk.max(1), chunk.mean(1)) for chunk in chunks]
        self._values, best, means = map(np.concatenate, zip(*parts, strict=True))
        speech, firsts = frames.speech_probability, frames.offsets[:-1]
        leads, weights = np.add.reduceat(
            [(best - means) * (speech + 1e-3), speech + 1e-3], firsts, 1
        )
        self.spreads = (leads / weights).clip(1e-3)
        scales = (_SPREAD / self.spreads).astype(np.float32).repeat(frames.lengths)
        # Adding to all scores of a frame changes no path, so the fillers move, and not the phones.
        self._lenient, self._best = self._values * scales[:, None], best * scales
        pauses = self._model.tree.senones_of_unit(PAUSE_UNIT)
        floor, quiet = -_WITHOUT_SPEECH - _SPREAD * speech, _WITHOUT_SPEECH * (1 - speech)
        paused = np.maximum(self._lenient[:, pauses], (self._best + floor)[:, None])
        self._lenient[:, pauses] = paused + quiet[:, None]

    def paths(self, suspects: Mapping[int, Bools] | None = None) -> list[list[Judged]]:
        """For each segment that is long enough, a path for each level of the filler.

        With `suspects`, only the segments that have some are searched. See `lenient_graph`.
        """
        judged: list[list[Judged]] = [[] for _ in self.segments]
        graph = self._graph_with(suspects) if suspects else self._graph
        pending, found = {*(range(len(judged)) if suspects is None else suspects)}, []
        for level in _FILLERS:
            for n, states in self._best_paths(graph, sorted(pending), level) if pending else ():
                found.append((n, states))
                if GARBAGE_UNIT not in states["unit"]:
                    pending.remove(n)  # A lower filler would give the same path.
        owners, paths = [n for n, _ in found], [states for _, states in found]
        peers = np.array([self.segments[n].peers for n in owners])
        for n, path in zip(
            owners, judge(self.scores, self._numbers[owners], paths, peers), strict=True
        ):
            judged[n].append(path)
        return judged

    def _graph_with(self, suspects: Mapping[int, Bools]) -> Graph:
        intrusion, omission = _INTRUSION / LEXICAL_WEIGHT, _OMISSION / LEXICAL_WEIGHT
        graphs = [
            lenient_graph(segment.words, segment.places, intrusion, omission, suspects.get(n))
            for n, segment in enumerate(self.segments)
        ]
        return self.transcripts.states_of(join_graphs(graphs))

    def _best_paths(
        self, graph: Graph, chosen: list[int], filler: float
    ) -> Iterator[tuple[int, Records]]:
        garbage, frames = self._model.garbage_senone, self._frames
        self._lenient[:, garbage] = self._best + filler
        # In long other speech, words that are put there too early stay ahead for a long time.
        counts = [max(len(self.segments[n].places), 1) for n in chosen]
        beams = _BEAM * (frames.lengths[chosen] * frames.hop / counts).clip(1, 5)
        lenient = frames.with_values(self._lenient).__getitem__
        paths = best_paths(graph, self._model, frames, np.array(chosen), beams, scores=lenient)
        fits = self._values[paths.rows, paths.steps["senone"]] - self._values[paths.rows, garbage]
        rows = self.scores.frames.rows(self._numbers[paths.utterances])
        states = states_of(graph, replace(paths, rows=rows), fits)
        return zip(paths.utterances.tolist(), states, strict=True)
