"""How well words fit the sound, and what to do where they do not.

A frame's fit is its log likelihood on the path, less that under the garbage model, which stands for
any speech. The right words fit by about 5 a frame, and wrong ones by less than 0.
"""

from itertools import chain
from typing import NamedTuple

import numpy as np

from senone.acoustic import Posteriors
from senone.alignment.timeline import STATE, states_of
from senone.runtime.arrays import Bools, Floats, Ints, Records, Seconds
from senone.runtime.parallel import map_shards, split_evenly
from senone.scorers import SpeakerScores
from senone.search.graph import LEXICAL_WEIGHT, Graph
from senone.search.transcripts import Transcripts
from senone.search.viterbi import Paths
from senone.search.word_graph import NO_PLACE, lenient_graph

NO_FIT = -10.0
DOUBTFUL_FIT = 2.0
MISFIT = 150.0  # the log likelihood that a stretch must lose before it is doubted
_GROSS_MISFIT = 4 * MISFIT
_INTRUSION, _OMISSION = -200.0, -150.0
_GOOD_FIT = 5.0
_CLEAR_FIT = 10.0  # of the best senone of each frame, in speech that suits the model
_SAMPLE = 128  # frames of a speaker that are scored by all senones
_FEW_FITTING = 0.25  # a share of the words
_WINDOW: Seconds = 0.5
_SENTENCE: Seconds = 40.0  # at most
_LENIENT_BEAM = 450.0
_MOST_FRAMES_BY_WORDS = 3_000_000


class Fitted(NamedTuple):
    """The alignment of a segment."""

    states: Records
    """A `timeline.STATE` for each state on its path."""
    fit: float
    """Of the transcript as it is written, summed over `frames`."""
    frames: float
    log_likelihood: float
    """Of the frames and transitions on the path of that transcript; NaN without one."""


class _Fits(NamedTuple):
    """For each frame."""

    background: Floats
    """Its log likelihood as garbage."""
    fits: Floats
    counted: Bools
    """Whether it is loud, or in a word."""
    losses: Floats
    """For each segment: the most that any stretch of it falls short of the speaker's usual fit."""
    usual: Floats
    """For each speaker: the fit of their better stretches."""
    handicaps: Floats
    """For each speaker."""


def _fits_of(paths: Paths, scores: SpeakerScores) -> _Fits:
    model, frames, background = scores.acoustic, scores.frames, scores.garbage_scores()
    fits = np.full(len(background), NO_FIT, np.float32)
    fits[paths.rows] = paths.steps["score"] - background[paths.rows]
    counted = frames.speech.copy()
    counted[paths.rows] |= model.speech_senones[paths.steps["senone"]]
    (usual, handicaps), losses = _standards(scores, fits, background), np.full(len(frames), np.inf)
    window = frames.count(_WINDOW)
    for n in paths.utterances:
        rows = slice(*frames.offsets[n : n + 2])
        # A long quiet pause hides no speech, even if garbage fits it best, as it can zeros.
        np.maximum(
            fits[rows], 0, out=fits[rows], where=_widened(~_widened(counted[rows], window), window)
        )
        losses[n] = worst_loss(fits[rows] + handicaps[frames.speakers[n]])
    return _Fits(background, fits, counted, losses, usual, handicaps)


def misfits(paths: Paths, scores: SpeakerScores) -> Bools:
    """(segments,): those with no path, or with a stretch that grossly misfits its words."""
    return _fits_of(paths, scores).losses >= _GROSS_MISFIT


def sound_speech(paths: Paths, scores: SpeakerScores) -> Posteriors:
    """The speech of the segments that have no gross fault, to which it is safe to adapt."""
    speech = paths.posteriors(scores.acoustic)
    return speech.where(~misfits(paths, scores).repeat(scores.frames.lengths)[speech.rows])


def fitted_paths(graph: Graph, transcripts: Transcripts, scores: SpeakerScores) -> list[Fitted]:
    """Align each segment with its words; and again, leniently, if some stretch misfits."""
    model, frames, paths = scores.acoustic, scores.frames, scores.best_paths(graph)
    background, fits, counted, losses, usual, handicaps = _fits_of(paths, scores)
    totals = np.column_stack(
        [np.add.reduceat(x, frames.offsets[:-1], dtype=float) for x in (fits * counted, counted)]
    )
    states = dict(zip(paths.utterances.tolist(), states_of(graph, paths, background), strict=True))

    def repaired(n: int) -> Records:
        if losses[n] < MISFIT:
            return states[n]
        segment, handicap = fits[slice(*frames.offsets[n : n + 2])], handicaps[frames.speakers[n]]
        words = transcripts.rows[n]
        if len(segment) * len(words) <= _MOST_FRAMES_BY_WORDS and (
            lenient := _lenient(transcripts, words, scores, handicap, n, background)
        ):
            if n in states and lenient[0]["fit"].sum() <= states[n]["fit"].sum():
                return states[n]  # Beside a word that fits very badly, the beam lost the best path.
            # In a sentence, words that all fit badly serve the user better than none at all.
            # Nor is a word taken for unspoken by a model that knows none of the speaker's words.
            kept = lenient[0][lenient[0]["place"] != NO_PLACE]
            best = max(usual[frames.speakers[n]], kept["fit"].sum() / max(totals[n, 1], 1))
            is_guess = best < DOUBTFUL_FIT and len(np.unique(kept["place"])) < len(words)
            is_lost = (is_guess or not len(kept)) and len(segment) <= frames.count(_SENTENCE)
            return states.get(n, lenient[0]) if is_lost else lenient[0]
        if n in states and segment.mean() + handicap > 0:
            return states[n]
        lenient = _lenient(transcripts, words[:0], scores, handicap, n, background)
        return lenient[0] if lenient else np.zeros(0, STATE)

    shards = map_shards(lambda shard: [*map(repaired, shard)], split_evenly(frames.lengths, 20_000))
    steps, likelihoods = paths.steps, np.full(len(frames), np.nan)
    step_scores = steps["score"] + model.transitions[steps["senone"], steps["choice"]]
    likelihoods[paths.utterances] = np.add.reduceat(step_scores, paths.offsets[:-1], dtype=float)
    return [*map(Fitted, chain.from_iterable(shards), *totals.T, likelihoods)]


def is_forced(states: Records, hop: Seconds) -> bool:
    """Whether a long recording has only words that hardly any of its sound bears out."""
    if states["frames"].sum() * hop <= _SENTENCE:
        return False
    spoken = states[states["place"] != NO_PLACE]
    places = np.unique(spoken["place"], return_inverse=True)[1]
    margins = np.bincount(places, spoken["fit"] - NO_FIT * spoken["frames"])
    return bool(np.mean(margins > 0) < _FEW_FITTING)


def worst_loss(fits: Floats) -> float:
    """The most that any stretch of frames loses against the garbage model."""
    running = np.cumsum(fits, dtype=np.float64)
    return float((np.maximum.accumulate(np.maximum(running, 0)) - running).max())


def _widened(marks: Bools, window: int) -> Bools:
    """Also true for half a window on each side of each mark."""
    half = max(1, window // 2)
    return np.convolve(marks, np.ones(2 * half + 1, bool))[half:-half]


def _standards(scores: SpeakerScores, fits: Floats, background: Floats) -> Floats:
    """(2, speakers): the fit of their better stretches, and as a handicap, how far it is from good.

    Noise or an accent lowers every fit. The garbage model must not win for that alone. So does
    a faulty transcript, which is no excuse: a handicap counts only as far as no senone fits well.
    """
    frames = scores.frames
    loud = np.flatnonzero(frames.speech)
    speakers = frames.speakers.repeat(frames.lengths)[loud]
    order = np.argsort(speakers, kind="stable")
    firsts = np.searchsorted(speakers[order], np.arange(1, frames.speakers.max() + 1))

    by_speaker = np.split(loud[order], firsts)
    usual = np.array([_better_fit(fits[rows], frames.count(_WINDOW)) for rows in by_speaker])
    # There may be thousands of speakers who said little, so their samples are scored together.
    samples = [
        rows[:: max(1, -(-len(rows) // _SAMPLE))] if fit < _GOOD_FIT else rows[:0]
        for rows, fit in zip(by_speaker, usual, strict=True)
    ]
    rows, sizes = np.concatenate(samples), np.array([len(sample) for sample in samples])
    bests = scores.best_scores(rows) - background[rows]
    best = np.bincount(np.arange(len(sizes)).repeat(sizes), bests, len(sizes)) / sizes.clip(1)
    return np.stack([usual, np.clip(_CLEAR_FIT - best, 0, np.maximum(_GOOD_FIT - usual, 0))])


def _better_fit(fits: Floats, window: int) -> float:
    """The upper quartile of the fits of consecutive windows."""
    if not (window := min(len(fits), window)):
        return 0.0
    means = np.sort(fits[: len(fits) // window * window].reshape(-1, window).mean(1))
    return float(np.interp(0.75 * (len(means) - 1), np.arange(len(means)), means))


def _lenient(
    transcripts: Transcripts,
    words: Ints,
    scores: SpeakerScores,
    handicap: float,
    n: int,
    background: Floats,
) -> list[Records]:
    """The states of segment `n`, with room for intrusions and omissions; none if it has no path."""
    word_graph = lenient_graph(words, _INTRUSION / LEXICAL_WEIGHT, _OMISSION / LEXICAL_WEIGHT)
    graph, model = Graph.of(word_graph, transcripts.table, transcripts.inventory), scores.acoustic
    transitions = model.transitions.copy()
    transitions[model.garbage_senone] -= handicap
    paths = scores.only(n, transitions).best_paths(graph, beam=_LENIENT_BEAM)
    return states_of(graph, paths, background)
