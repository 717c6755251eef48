"""Other paths through a doubtful segment, with room for other sounds and for unspoken words.

Viterbi proposes, with a filler that fits every frame nearly as well as its best senone does. No one
level of that filler suits both clean and noisy speech, so the classifiers choose among several.
"""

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
from senone.search.word_graph import NO_PLACE, lenient_graph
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


def repair(
    scores: SpeakerScores, n: int, transcripts: Transcripts, forced: Judged | None, peers: Floats
) -> Repair | None:
    """Segment `n`, with the one transcript of `transcripts`; None if no path at all fits."""
    places = np.arange(len(transcripts.rows[0]))
    if scores.frames.lengths[n] * len(places) > _MOST_FRAMES_BY_WORDS:
        if forced and np.median(forced.words.log_odds) > 0:
            return Repair(forced, [])
        places, forced = places[:0], None
    search = _LenientSearch(scores, n, transcripts, places, peers)
    rivals = [*search.paths(), *filter(None, [forced])]
    full = max(rivals, key=_merit, default=None)
    if full and full.words.probabilities.min(initial=1) > _SPOKEN:
        return Repair(full, rivals, float(len(places) == len(transcripts.rows[0])))
    shorter = search.paths(_suspects(full) if full else np.ones(len(places), bool))
    short, rivals = max(shorter, key=_merit, default=None), rivals + shorter
    if full is None or short is None:
        return (only := full or short) and Repair(only, rivals, float(only is full))
    omitted, verdicts = omissions = judge_omissions(full, short, search.spread)
    unspoken = omitted[verdicts.probabilities > UNSPOKEN]
    completeness = 1 - verdicts.probabilities.max(initial=0)
    # In a sentence, words that are all doubtful serve the user better than none at all.
    if len(unspoken) == len(places) and full.edges[-1] * scores.frames.hop <= Segmenter.longest:
        return Repair(full, rivals, completeness, omissions)
    if len(unspoken) == len(omitted) > 0:
        full = short
    elif len(unspoken):
        search = _LenientSearch(scores, n, transcripts, np.setdiff1d(places, unspoken), peers)
        full = max(search.paths(), key=_merit, default=short)
    return Repair(full, rivals, completeness, omissions)


def _suspects(path: Judged) -> Bools:
    """(words,): those near a doubtful one. To let any be left out keeps most states in the beam."""
    doubts = np.pad(path.words.probabilities <= _SPOKEN, _REACH)
    return np.convolve(doubts, np.ones(2 * _REACH + 1), "valid") > 0


def _merit(path: Judged) -> float:
    """Rounded: of paths with equal words the first wins, whose filler best shows other speech."""
    return round(path.right_words, 1)


class _LenientSearch:
    """Through segment `n` and the words at `places`. It holds the scores of only their senones."""

    def __init__(
        self, scores: SpeakerScores, n: int, transcripts: Transcripts, places: Ints, peers: Floats
    ) -> None:
        self._scores, self._n, self._peers = scores, n, peers
        self._transcripts, self._places = transcripts, places
        model, frames, tree = scores.acoustic, scores.frames, scores.acoustic.tree
        self._segment = replace(
            frames, offsets=frames.offsets[n : n + 2], speakers=np.zeros(1, int)
        )
        # An omission ends in a pause, so it needs no other senones than these.
        self._graph = self._graph_with(np.zeros(len(places), bool))
        used = np.union1d(tree.senones(self._graph.contexts), tree.senones_of_unit(PAUSE_UNIT))
        leaves = np.where(
            tree.questions == LEAF, np.searchsorted(used, tree.children), tree.children
        )
        self._model = replace(
            model, tree=replace(tree, children=leaves), transitions=model.transitions[used]
        )

        chunks = [(chunk[:, used], chunk.max(1), chunk.mean(1)) for chunk in scores.chunks(n)]
        self._values, best, means = map(np.concatenate, zip(*chunks, strict=True))
        speech = frames.speech_probability[slice(*self._segment.offsets)]
        self.spread = max(float(np.average(best - means, weights=speech + 1e-3)), 1e-3)
        quiet, pauses = _WITHOUT_SPEECH * (1 - speech), self._model.tree.senones_of_unit(PAUSE_UNIT)
        scaled = (self._values - best[:, None]) * np.float32(_SPREAD / self.spread)
        self._lenient = np.ascontiguousarray(scaled - quiet[:, None], np.float32)
        floor = -_WITHOUT_SPEECH - _SPREAD * speech
        self._lenient[:, pauses] = np.maximum(scaled[:, pauses], floor[:, None])
        self._quiet = quiet

    def paths(self, suspects: Bools | None = None) -> list[Judged]:
        """One for each level of the filler, if the segment is long enough. See `lenient_graph`."""
        graph = self._graph if suspects is None else self._graph_with(suspects)
        paths: list[Records] = []
        for level in _FILLERS:
            paths += self._best_path(graph, level)
            if paths and GARBAGE_UNIT not in paths[-1]["unit"]:
                break  # A lower filler would give the same path.
        for states in paths:
            in_word = states["place"] != NO_PLACE
            states["place"][in_word] = self._places[states["place"][in_word]]
        peers = np.tile(self._peers, (len(paths), 1))
        return judge(self._scores, np.full(len(paths), self._n), paths, peers)

    def _graph_with(self, suspects: Bools) -> Graph:
        transcripts = self._transcripts
        words = transcripts.rows[0][self._places]
        intrusion, omission = _INTRUSION / LEXICAL_WEIGHT, _OMISSION / LEXICAL_WEIGHT
        return transcripts.states_of(lenient_graph(words, intrusion, omission, suspects))

    def _best_path(self, graph: Graph, filler: float) -> list[Records]:
        garbage = self._model.garbage_senone
        self._lenient[:, garbage] = filler - self._quiet
        # In long other speech, words that are put there too early stay ahead for a long time.
        seconds_a_word = len(self._quiet) * self._segment.hop / max(len(self._places), 1)
        beam = _BEAM * min(max(seconds_a_word, 1), 5)
        paths = best_paths(
            graph, self._model, self._segment, beam=beam, scores=lambda _: self._lenient
        )
        frames = np.arange(len(paths.rows))
        fits = self._values[frames, paths.steps["senone"]] - self._values[frames, garbage]
        return states_of(graph, paths, fits)
