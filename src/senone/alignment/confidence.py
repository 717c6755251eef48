"""The probabilities that a path's words are right, that it lacks speech, and that it is sound."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from senone.alignment import evidence
from senone.alignment.classifiers import classifiers, probability
from senone.alignment.evidence import FIT, FRAMES, GARBAGE, GOP, OVER_PAUSE, RANK, SPEECH, SPREAD
from senone.alignment.timeline import end_to_end
from senone.runtime.arrays import Floats, Ints, Records, Seconds, group_offsets, offsets_of
from senone.runtime.jit import jit
from senone.scorers import SpeakerScores
from senone.search.word_graph import NO_PLACE

_NEAR = 3  # words on each side
_MAIN = 4  # the first measures of a word, which its neighbours also take for evidence
_SURE = 8.0  # log odds, beyond which more counts for nothing


class Verdicts(NamedTuple):
    """A classifier's answers, and the features from which it made them."""

    features: Floats
    log_odds: Floats

    @property
    def probabilities(self) -> Floats:
        return probability(self.log_odds)


class Judged(NamedTuple):
    """A path through one segment."""

    states: Records
    """`timeline.STATE`s."""
    places: Ints
    """(words,): in the transcript, of the words on the path."""
    edges: Ints
    """(2 · words + 2,): the frames, counted within the segment, that bound its gaps and words."""
    words: Verdicts
    """(words,): whether each is spoken there."""
    gaps: Verdicts
    """(words + 1,): whether each holds speech."""
    whole: Verdicts
    """(1,): whether the transcript and all times are right."""
    peers: Floats
    """(evidence.COLUMNS,): sums over the words of the speaker's other segments."""
    probability: float
    """That all is right. The whole is never likelier than a part of it."""
    worst_gap: float
    """The highest probability that a gap holds speech."""

    @property
    def right_words(self) -> float:
        """Their expected number."""
        return float(self.words.probabilities.sum())


def judge(
    scores: SpeakerScores, segments: Ints, paths: Sequence[Records], peers: Floats | None = None
) -> list[Judged]:
    """Judge a path through each of `segments`, beside `peers` or else beside each other."""
    if not len(paths):
        return []
    states, hop, count = end_to_end(paths), scores.frames.hop, len(paths)
    path_of_state = np.arange(count).repeat([*map(len, paths)])
    in_word = states["place"] != NO_PLACE
    opens_word = in_word & (
        np.diff(states["place"], prepend=-1) | np.diff(path_of_state, prepend=-1) != 0
    )
    path_of_word = path_of_state[opens_word]
    firsts = group_offsets(path_of_word, count)
    path_of_gap = np.arange(count).repeat(np.diff(firsts) + 1)
    before = np.arange(len(path_of_word)) + path_of_word  # the gap before each word

    by_state, passed = evidence.state_evidence(scores, states), np.cumsum(opens_word)
    parts = np.where(in_word, passed - 1, len(path_of_word) + passed + path_of_state)
    by_part = _totals(by_state, parts, len(path_of_word) + len(path_of_gap))
    words, gaps = np.split(by_part, [len(path_of_word)])
    wholes = _totals(words, path_of_word, count)
    if peers is None:
        speakers = scores.frames.speakers[segments]
        peers = _totals(wholes, speakers, speakers.max() + 1)[speakers] - wholes
    spreads = (wholes[:, SPREAD] + 0.1) / (wholes[:, FRAMES] + 0.01)
    context = _context(wholes, peers, _totals(gaps, path_of_gap, count), spreads, hop)

    unit_of_state = np.cumsum(states["opens"]) - 1
    units = _totals(by_state, unit_of_state, unit_of_state[-1] + 1)
    phones, path_of_unit = units[in_word[states["opens"]]], path_of_state[states["opens"]]
    first_phones = np.flatnonzero(opens_word[states["opens"] & in_word])
    gap_measures = _gap_measures(gaps, spreads[path_of_gap], hop)
    word_features = np.column_stack(
        [
            _word_features(words, phones, first_phones, spreads[path_of_word], firsts, hop),
            gap_measures[before, :3],
            gap_measures[before + 1, :3],
            context[path_of_word],
        ]
    )
    word_odds = classifiers().right_word.log_odds(word_features)

    odds, beside = word_odds.clip(-_SURE, _SURE), np.zeros((len(gaps), 3))
    beside[before, 0], beside[before + 1, 1] = odds, odds
    beside[:, 2] = np.bincount(np.r_[before, before + 1], minlength=len(gaps))
    summary = _summary(odds, words[:, FRAMES], path_of_word, firsts)
    gap_features = np.column_stack(
        [gap_measures, beside, summary[path_of_gap], context[path_of_gap]]
    )
    gap_odds = classifiers().untranscribed_speech.log_odds(gap_features)
    gap_odds[gaps[:, FRAMES] == 0] = -np.inf

    first_gaps = firsts + np.arange(count + 1)
    worst_gaps = np.maximum.reduceat(gap_odds, first_gaps[:-1])
    worst_units = _worst_losses(units, path_of_unit, wholes) * hop / spreads[:, None]
    whole_features = np.column_stack(
        [summary, worst_gaps.clip(-_SURE, _SURE), context, np.arcsinh(30 * worst_units)]
    )
    whole_odds = classifiers().right_segment.log_odds(whole_features)

    states["probability"] = probability(np.append(word_odds, -gap_odds))[parts]
    least = np.minimum(whole_odds, -worst_gaps)
    np.minimum.at(least, path_of_word, word_odds)
    chances = probability(np.column_stack([least, worst_gaps])).tolist()
    lengths = np.zeros(2 * len(gaps), int)
    lengths[1::2], lengths[2 * before + 2] = gaps[:, FRAMES], words[:, FRAMES]
    edges = lengths.cumsum()
    edges -= edges[2 * first_gaps[path_of_gap]].repeat(2)
    places, judged = states["place"][opens_word], []
    bounds = offsets_of([*map(len, paths)]).tolist()
    for n, (first, stop) in enumerate(pairwise(firsts.tolist())):
        inside, around = slice(first, stop), slice(first + n, stop + n + 1)
        path = Judged(
            states[bounds[n] : bounds[n + 1]],
            places[inside],
            edges[2 * around.start : 2 * around.stop],
            Verdicts(word_features[inside], word_odds[inside]),
            Verdicts(gap_features[around], gap_odds[around]),
            Verdicts(whole_features[n : n + 1], whole_odds[n : n + 1]),
            peers[n],
            *chances[n],
        )
        judged.append(path)
    return judged


def judge_omissions(full: Judged, short: Judged, spread: float) -> tuple[Ints, Verdicts]:
    """The places of the words that `short` leaves out of `full`, and whether each is unspoken.

    `spread` is the unit in which differences of log likelihood are measured.
    """
    count, omitted = len(full.places), np.setdiff1d(full.places, short.places)
    gaps, bounds = np.searchsorted(short.places, omitted), np.r_[-1, short.places, count]
    firsts, stops = bounds[gaps] + 1, bounds[gaps + 1]
    # The paths are compared between the nearest words on whose start they agree.
    starts = full.edges[1:-1:2]
    agreed = np.r_[
        0, np.flatnonzero(starts[short.places] == short.edges[1:-1:2]) + 1, len(bounds) - 1
    ]
    after = np.searchsorted(bounds[agreed], omitted)
    low, high = bounds[agreed[after - 1]], bounds[agreed[after]]
    frames = np.r_[0, starts, full.edges[-1]][[low + 1, high + 1]]
    gain = np.diff(_running_fit(short.states, frames) - _running_fit(full.states, frames), axis=0)[
        0
    ]
    right = np.zeros(count)
    right[short.places] = short.words.probabilities
    mended = np.append(0, np.cumsum(right - full.words.probabilities))
    odds = np.append(0, np.cumsum(full.words.log_odds.clip(-_SURE, _SURE)))
    features = np.column_stack(
        [
            np.log(stops - firsts),
            (omitted == firsts) | (omitted == stops - 1),
            np.arcsinh(gain / spread),
            np.arcsinh(gain / spread / (stops - firsts)),
            np.arcsinh(mended[high] - mended[low.clip(0)]),
            np.diff(odds)[omitted],
            (odds[stops] - odds[firsts]) / (stops - firsts),
            np.full(len(omitted), len(omitted) / count),
            full.words.features[omitted, :12],
            short.gaps.features[gaps],
        ]
    )
    return omitted, Verdicts(features, classifiers().unspoken_word.log_odds(features))


def _running_fit(states: Records, frames: Ints) -> Floats:
    edges, fits = (np.append(0, states[name].cumsum()) for name in ("frames", "fit"))
    return np.interp(frames, edges, fits)


def _totals(rows: Floats, groups: Ints, count: int) -> Floats:
    _add_rows(rows, groups.astype(np.int64, copy=False), totals := np.zeros((count, rows.shape[1])))
    return totals


@jit
def _add_rows(rows: Floats, groups: Ints, totals: Floats) -> None:
    for n in range(len(rows)):
        row, total = rows[n], totals[groups[n]]
        for column in range(len(row)):
            total[column] += row[column]


def _measures(sums: Floats, spreads: Floats, hop: Seconds) -> Floats:
    """(rows, 9), from sums of evidence. Log likelihoods are in units of `spreads`."""
    frames, states = sums[:, FRAMES].clip(1), sums[:, evidence.STATES].clip(1)
    means = sums / frames[:, None]
    return np.column_stack(
        [
            means[:, [FIT, GOP]] / spreads[:, None],
            means[:, RANK],
            np.log(hop * frames / states),
            sums[:, evidence.HURRIED] / states,
            means[:, [SPEECH, GARBAGE]],
            means[:, [OVER_PAUSE, SPREAD]] / spreads[:, None],
        ]
    )


def _context(wholes: Floats, peers: Floats, gaps: Floats, spreads: Floats, hop: Seconds) -> Floats:
    """The local standard: each path's words as a whole, its speaker's other words, and its gaps."""
    speaker = peers + 0.1 * wholes
    usual = (speaker[:, SPREAD] + 0.1) / (speaker[:, FRAMES] + 0.01)
    return np.column_stack(
        [
            _measures(wholes, spreads, hop),
            _measures(speaker, usual, hop)[:, :_MAIN],
            _measures(gaps, spreads, hop)[:, [0, 5, 6, 7]],
            np.log([spreads, usual]).T,
            np.log1p(hop * np.column_stack([wholes[:, FRAMES], peers[:, FRAMES], gaps[:, SPEECH]])),
        ]
    )


def _gap_measures(gaps: Floats, spreads: Floats, hop: Seconds) -> Floats:
    seconds = np.log(0.05 + hop * gaps[:, [FRAMES, SPEECH, GARBAGE]])
    return np.column_stack([seconds, _measures(gaps, spreads, hop)[:, [0, 1, 5, 6, 7, 8]]])


def _word_features(
    words: Floats, phones: Floats, first_phones: Ints, spreads: Floats, firsts: Ints, hop: Seconds
) -> Floats:
    """Each word's measures; its size, worst and longest phone; and its neighbours' measures."""
    measures, numbers = _measures(words, spreads, hop), np.arange(len(words))
    lows, highs = (bound.repeat(np.diff(firsts)) for bound in (firsts[:-1], firsts[1:]))
    running = np.cumsum(np.pad(words, ((1, 0), (0, 0))), 0)
    left, right = np.maximum(numbers - _NEAR, lows), np.minimum(numbers + _NEAR + 1, highs)
    sides = running[numbers + 1] - running[left], running[right] - running[numbers]
    return np.column_stack(
        [
            measures,
            np.log(np.diff(first_phones, append=len(phones))),
            np.arcsinh(np.minimum.reduceat(phones[:, GOP], first_phones) * hop * 10 / spreads),
            np.log(np.maximum.reduceat(phones[:, FRAMES], first_phones) * hop),
            measures[np.maximum(numbers - 1, lows), :_MAIN],
            measures[np.minimum(numbers + 1, highs - 1), :_MAIN],
            *(_measures(side, spreads, hop)[:, :5] for side in sides),
            (numbers == lows) | (numbers == highs - 1),
        ]
    )


def _worst_losses(units: Floats, paths: Ints, wholes: Floats) -> Floats:
    """(paths, 4): the most that one unit, and three in a row, fall short of the path's fit and GOP.

    A short word that the text lacks shows only there.
    """
    usual = wholes[:, [FIT, GOP]] / wholes[:, [FRAMES]].clip(1)
    gains = units[:, [FIT, GOP]] - usual[paths] * units[:, [SPEECH]]
    threes, is_joined = gains.copy(), (np.diff(paths) == 0)[:, None]
    threes[1:] += gains[:-1] * is_joined
    threes[:-1] += gains[1:] * is_joined
    return np.minimum.reduceat(np.hstack([gains, threes]), group_offsets(paths, len(wholes))[:-1])


def _summary(odds: Floats, frames: Floats, paths: Ints, firsts: Ints) -> Floats:
    """(paths, 5): of their words' log odds, the mean, that over time, the least, and the errors."""
    counts, least = np.diff(firsts), np.full(len(firsts) - 1, _SURE)
    np.minimum.at(least, paths, odds)
    rows = np.column_stack([odds, odds * frames, frames, probability(-odds)])
    total, weighted, length, errors = _totals(rows, paths, len(counts)).T
    means = total / counts.clip(1), weighted / length.clip(1)
    return np.column_stack([*means, least, np.log(errors + 0.01), np.log1p(counts)])
