"""How well words fit the sound, and what to do where they do not.

A frame's fit is its log likelihood on the path, less that under the garbage model, which stands for
any speech. The right words fit by about 5 a frame, and wrong ones by less than 0.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from senone.acoustic import AcousticModel, Posteriors, score_frames
from senone.features import Frames
from senone.model.aligning.timeline import STATE, states_of
from senone.runtime.arrays import Bools, Floats, Ints, Records
from senone.runtime.parallel import map_shards, split_evenly
from senone.search.graph import LEXICAL_WEIGHT, Graph
from senone.search.transcripts import Transcripts
from senone.search.viterbi import Paths, best_paths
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
_WINDOW = 50  # frames
_SENTENCE = 4_000  # frames, at most
_LENIENT_BEAM = 450.0
_MOST_FRAMES_BY_WORDS = 3_000_000


@dataclass(frozen=True, eq=False)
class Fitted:
    """The alignment of some pieces."""

    states: list[Records]
    """For each piece, a `timeline.STATE` for each state on its path."""
    totals: Floats
    """(pieces, 2): the fit of the transcript as it is written, and the frames that it sums."""
    log_likelihoods: Floats
    """(pieces,): of the frames and transitions on the path of that transcript; NaN without one."""


class _Fits(NamedTuple):
    """For each frame."""

    background: Floats
    """Its log likelihood as garbage."""
    fits: Floats
    counted: Bools
    """Whether it is loud, or in a word."""
    losses: Floats
    """For each piece: the most that any stretch of it falls short of the speaker's usual fit."""
    usual: Floats
    """For each speaker: the fit of their better stretches."""
    handicaps: Floats
    """For each speaker."""


def _fits_of(paths: Paths, model: AcousticModel, frames: Frames) -> _Fits:
    background = _garbage_scores(model, frames)
    fits = np.full(len(background), NO_FIT, np.float32)
    fits[paths.rows] = paths.steps["score"] - background[paths.rows]
    counted = frames.speech.copy()
    counted[paths.rows] |= model.speech_senones[paths.steps["senone"]]
    (usual, handicaps), losses = _standards(model, frames, fits), np.full(len(frames), np.inf)
    for n in paths.utterances:
        own = slice(*frames.offsets[n : n + 2])
        # A long quiet pause hides no speech, even if garbage fits it best, as it can zeros.
        np.maximum(fits[own], 0, out=fits[own], where=_widened(~_widened(counted[own])))
        losses[n] = worst_loss(fits[own] + handicaps[frames.speakers[n]])
    return _Fits(background, fits, counted, losses, usual, handicaps)


def misfits(paths: Paths, model: AcousticModel, frames: Frames) -> Bools:
    """(pieces,): those with no path, or with a stretch that grossly misfits its words."""
    return _fits_of(paths, model, frames).losses >= _GROSS_MISFIT


def sound_speech(paths: Paths, model: AcousticModel, frames: Frames) -> Posteriors:
    """The speech of the pieces that have no gross fault, to which it is safe to adapt."""
    is_sound = ~misfits(paths, model, frames)
    speech = paths.posteriors(model)
    return speech.where(is_sound.repeat(frames.lengths)[speech.rows])


def fitted_paths(
    graph: Graph, transcripts: Transcripts, model: AcousticModel, frames: Frames
) -> Fitted:
    """Align each piece with its words; and again, leniently, if some stretch does not fit them."""
    paths = best_paths(graph, model, frames)
    background, fits, counted, losses, usual, handicaps = _fits_of(paths, model, frames)
    totals = np.column_stack(
        [np.add.reduceat(x, frames.offsets[:-1], dtype=float) for x in (fits * counted, counted)]
    )
    states = dict(zip(paths.utterances.tolist(), states_of(graph, paths, background), strict=True))

    def repaired(n: int) -> Records:
        if losses[n] < MISFIT:
            return states[n]
        own, handicap = fits[slice(*frames.offsets[n : n + 2])], handicaps[frames.speakers[n]]
        words = transcripts.rows[n]
        if len(own) * len(words) <= _MOST_FRAMES_BY_WORDS and (
            found := _lenient(transcripts, words, model, handicap, frames, n, background)
        ):
            if n in states and found[0]["fit"].sum() <= states[n]["fit"].sum():
                return states[n]  # Beside a word that fits very badly, the beam lost the best path.
            # In a sentence, words that all fit badly serve the user better than none at all.
            # Nor is a word taken for unspoken by a model that knows none of the speaker's words.
            kept = found[0][found[0]["place"] != NO_PLACE]
            best = max(usual[frames.speakers[n]], kept["fit"].sum() / max(totals[n, 1], 1))
            is_guess = best < DOUBTFUL_FIT and len(np.unique(kept["place"])) < len(words)
            is_lost = (is_guess or not len(kept)) and len(own) <= _SENTENCE
            return states.get(n, found[0]) if is_lost else found[0]
        if n in states and own.mean() + handicap > 0:
            return states[n]
        found = _lenient(transcripts, words[:0], model, handicap, frames, n, background)
        return found[0] if found else np.zeros(0, STATE)

    shards = map_shards(lambda shard: [*map(repaired, shard)], split_evenly(frames.lengths, 20_000))
    steps, likelihoods = paths.steps, np.full(len(frames), np.nan)
    scores = steps["score"] + model.transitions[steps["senone"], steps["choice"]]
    likelihoods[paths.utterances] = np.add.reduceat(scores, paths.offsets[:-1], dtype=float)
    return Fitted([each for shard in shards for each in shard], totals, likelihoods)


def is_forced(states: Records) -> bool:
    """Whether a long recording has only words that hardly any of its sound bears out."""
    if states["frames"].sum() <= _SENTENCE:
        return False
    spoken = states[states["place"] != NO_PLACE]
    places = np.unique(spoken["place"], return_inverse=True)[1]
    margins = np.bincount(places, spoken["fit"] - NO_FIT * spoken["frames"])
    return bool(np.mean(margins > 0) < _FEW_FITTING)


def worst_loss(fits: Floats) -> float:
    """The most that any stretch of frames loses against the garbage model."""
    running = np.cumsum(fits, dtype=np.float64)
    return float((np.maximum.accumulate(np.maximum(running, 0)) - running).max())


def _widened(marks: Bools) -> Bools:
    """Also true for half a window on each side of each mark."""
    half = _WINDOW // 2
    return np.convolve(marks, np.ones(2 * half + 1, bool))[half:-half]


def _garbage_scores(model: AcousticModel, frames: Frames) -> Floats:
    scorer = model.mixtures.scorer.only([model.garbage_senone])
    parts = np.array_split(frames.values, 1 + len(frames.values) // 100_000)
    return np.concatenate([*map_shards(lambda part: score_frames(scorer, part)[:, 0], parts)])


def _standards(model: AcousticModel, frames: Frames, fits: Floats) -> Floats:
    """(2, speakers): the fit of their better stretches, and as a handicap, how far it is from good.

    Noise or an accent lowers every fit. The garbage model must not win for that alone. So does
    a faulty transcript, which is no excuse: a handicap counts only as far as no senone fits well.
    """
    loud = np.flatnonzero(frames.speech)
    speakers = frames.speakers.repeat(frames.lengths)[loud]
    order = np.argsort(speakers, kind="stable")
    firsts = np.searchsorted(speakers[order], np.arange(1, frames.speakers.max() + 1))

    by_speaker = np.split(loud[order], firsts)
    usual = np.array([_better_fit(fits[rows]) for rows in by_speaker])
    # There may be thousands of speakers who said little, so their samples are scored together.
    samples = [
        rows[:: max(1, -(-len(rows) // _SAMPLE))] if fit < _GOOD_FIT else rows[:0]
        for rows, fit in zip(by_speaker, usual, strict=True)
    ]

    def best_fits(rows: Ints) -> Floats:
        scores = score_frames(model.mixtures.scorer, frames.values[rows])
        return scores.max(1) - scores[:, model.garbage_senone]

    rows, sizes = np.concatenate(samples), np.array([len(each) for each in samples])
    bests = np.concatenate([*map_shards(best_fits, np.array_split(rows, 1 + len(rows) // 1024))])
    best = np.bincount(np.arange(len(sizes)).repeat(sizes), bests, len(sizes)) / sizes.clip(1)
    return np.stack([usual, np.clip(_CLEAR_FIT - best, 0, np.maximum(_GOOD_FIT - usual, 0))])


def _better_fit(fits: Floats) -> float:
    """The upper quartile of the fits of consecutive windows."""
    if not (window := min(len(fits), _WINDOW)):
        return 0.0
    means = np.sort(fits[: len(fits) // window * window].reshape(-1, window).mean(1))
    return float(np.interp(0.75 * (len(means) - 1), np.arange(len(means)), means))


def _lenient(
    transcripts: Transcripts,
    words: Ints,
    model: AcousticModel,
    handicap: float,
    frames: Frames,
    n: int,
    background: Floats,
) -> list[Records]:
    """The states of piece `n`, with room for intrusions and omissions; none if it has no path."""
    word_graph = lenient_graph(words, _INTRUSION / LEXICAL_WEIGHT, _OMISSION / LEXICAL_WEIGHT)
    graph = Graph.of(word_graph, transcripts.table, model.inventory)
    if transcripts.genders is not None:
        graph = graph.with_genders(transcripts.genders[n : n + 1])
    transitions = model.transitions.copy()
    transitions[model.garbage_senone] -= handicap
    alone = replace(frames, offsets=frames.offsets[n : n + 2], speakers=frames.speakers[n : n + 1])
    paths: Paths = best_paths(
        graph, replace(model, transitions=transitions), alone, beam=_LENIENT_BEAM
    )
    return states_of(graph, paths, background)
