"""Refusing a corpus whose transcripts belong to other recordings, as after a table lost a row.

Lengths are compared first, which costs nothing. Where they raise doubt or cannot tell, a model
judges whether recordings fit their own transcripts better than others. Evidence is a sum of log
likelihood ratios over the run of utterances in which it is largest.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from senone.acoustic import AcousticModel, accumulate
from senone.acoustic.estimation import reestimate
from senone.corpus import Utterance
from senone.features import Analysed, Frames, FrontEnd
from senone.runtime.arrays import Floats, Ints, Seconds
from senone.runtime.errors import SenoneError
from senone.search.transcripts import Transcripts
from senone.search.viterbi import best_paths
from senone.training.flat_start import flat_start
from senone.training.seed_model import Scoring

# The evidence that refuses a corpus. A small model is a rougher judge than its odds assume.
_PROOF_OF_SHIFT, _PROOF_OF_MISFIT = 8.0, 13.0
_SHIFTS, _NEAR_SHIFTS = np.arange(-20, 21), (-3, -2, -1, 1, 2, 3)  # rows
_SPREAD = 0.2  # of the log ratio of two neighbours' speaking rates
_LEAST_SUPPORT = 0.05  # evidence an utterance, with which lengths vouch for a run
_LEAST_SHARE = 0.2  # of the corpus, in a run that is refused with no shift to explain it
_WIN_RATE = 0.8  # of right transcripts against competing ones, in a hard corpus
_AGAINST = np.log([1, 0.5 / _WIN_RATE, 0.5 / (1 - _WIN_RATE)])  # by outcome: tie, win, loss
_SKILL = 0.5  # how often a judge knows the right one of several transcripts, and need not guess
_LEAST_CHANCE = 0.2  # that a guess falls on a given transcript; neighbours may be much alike
_GLANCES, _SCREEN, _HEARING = (4, 16), 30, 150  # utterances
_TRAINING_SAMPLE: Seconds = 600.0
_LEAST_TOKENS = 25  # of each unit on average, without which monophones cannot judge
_PASSES = 6
_FEWEST = 10  # utterances; fewer can prove nothing


class _Run(NamedTuple):
    evidence: float
    rows: slice


def check_transcript_order(
    utterances: Sequence[Utterance],
    analysed: Analysed,
    transcripts: Transcripts,
    front_end: FrontEnd,
    judge: Scoring,
) -> None:
    """Raise `SenoneError` if a long run of `transcripts` is not of the `analysed` recordings.

    `utterances` gives the corpus's order. `judge` need not know the language: it can show that
    other transcripts fit, or that these do, and only monophones of the corpus that none do.
    """
    places = {utterance.id: n for n, utterance in enumerate(utterances)}
    rows = np.argsort([places[utterance.id] for utterance in analysed.utterances])
    frames, lengths = analysed.frames, transcripts.least_frames()
    speech = np.add.reduceat(frames.speech, frames.offsets[:-1], dtype=int)
    rows = rows[(lengths[rows] > 0) & (speech[rows] > 0)]
    if len(rows) < _FEWEST:
        return
    table = _Table([analysed.utterances[n] for n in rows], transcripts.select(rows), judge)
    support = _length_evidence(speech[rows], lengths[rows])
    (evidence, span), shift = _likeliest_shift(support)
    if evidence > _PROOF_OF_SHIFT:
        raise _refusal(shift, table.utterances[span])

    everything, (run, shift) = np.arange(len(rows)), _likeliest_shift(support, caution=0)
    if all(table.outcomes(everything[run.rows], shift, most).sum() <= 0 for most in _GLANCES):
        around = slice(max(run.rows.start - _FEWEST, 0), run.rows.stop + _FEWEST)
        table.check_shifts(everything[around], (*_NEAR_SHIFTS, shift))

    suspects = everything[_best_run(_LEAST_SUPPORT - support[len(_SHIFTS) // 2]).rows]
    if len(suspects) < _FEWEST or all(table.vouches(suspects, shift) for shift in (1, -1)):
        return
    table.check_shifts(suspects, _NEAR_SHIFTS)
    sample = rows[_sample(frames, rows)]
    trained = _monophones(transcripts.select(sample), front_end.apply(frames.select(sample)))
    table = replace(table, judge=Scoring(front_end, trained), is_trained=True)
    table.check_shifts(suspects, _NEAR_SHIFTS)
    if len(suspects) >= (least := max(_LEAST_SHARE * len(rows), _FEWEST)):
        misfits = suspects[_misfits(frames, front_end, transcripts, rows[suspects])]
        if len(misfits) >= least:
            raise _refusal(0, [table.utterances[n] for n in misfits])


def check_durations(utterances: Sequence[Utterance], durations: Mapping[str, Seconds]) -> None:
    """The test of lengths alone, for long recordings: it can name a shift before any is cut."""
    usable = [u for u in utterances if u.text and durations[u.id] > 0]
    if len(usable) >= _FEWEST:
        sizes = np.array([(durations[u.id], len(u.text or "")) for u in usable])
        (evidence, span), shift = _likeliest_shift(_length_evidence(*sizes.T))
        if evidence > _PROOF_OF_SHIFT:
            raise _refusal(shift, usable[span])


def _refusal(shift: int, run: Sequence[Utterance]) -> SenoneError:
    side, distance = ("next", "later") if shift < 0 else ("previous", "earlier")
    which = f"{side} recording" if abs(shift) == 1 else f"recording {abs(shift)} rows {distance}"
    cause = (
        f"the transcripts are shifted: each fits the {which}, and not its own. Look for a missing "
        "or extra row near there"
        if shift
        else "the recordings fit their transcripts no better than other ones. Check that the "
        "transcripts are in the order of the recordings, and are of this speech"
    )
    return SenoneError(f"from about {run[0].id} to {run[-1].id}, {cause}")


def _best_run(evidence: Floats, caution: float = 1.0) -> _Run:
    """The maximum subarray, less the log prior odds against each end that is not the array's."""
    totals = np.append(0, np.cumsum(evidence, dtype=float))
    starts, stops = (totals + side * caution * np.log(len(totals)) for side in (1, -1))
    starts[0], stops[-1] = 0, totals[-1]
    stop = int(np.argmax(stops - np.minimum.accumulate(starts)))
    start = int(np.argmin(starts[: stop + 1]))
    return _Run(float(stops[stop] - starts[start]), slice(start, stop))


def _likeliest_shift(support: Floats, caution: float = 1.0) -> tuple[_Run, int]:
    """Which shift most beats both chance and the given order, and where; small is likelier."""
    unshifted, candidates = support[len(_SHIFTS) // 2], []
    for shift, shifted in zip(_SHIFTS.tolist(), support, strict=True):
        if shift:
            evidence, rows = _best_run(shifted - unshifted / 2, caution)
            evidence -= abs(unshifted[rows].sum()) / 2 + np.log(3.3 * shift**2)
            candidates.append((_Run(evidence, rows), shift))
    return max(candidates, key=lambda candidate: candidate[0].evidence)


def _length_evidence(speech: Ints | Floats, lengths: Ints | Floats) -> Floats:
    """(shifts, utterances): that recording n says transcript n + shift, and not any near one.

    The change in log length from one row to the next does not depend on the speaking rate. Each
    ratio has a mean of 1 if lengths say nothing, so chance gives evidence of x about once in e^x.
    """
    recorded, written = (np.diff(np.log(x), prepend=np.log(x[0])) for x in (speech, lengths))
    padded = np.pad(written.astype(np.float32), len(_SHIFTS) // 2, "wrap")
    shifted = np.lib.stride_tricks.sliding_window_view(padded, len(written))
    densities = (1 + ((recorded.astype(np.float32) - shifted) / _SPREAD) ** 2) ** -2  # Student's t
    return np.log(0.1 + 0.9 * densities / densities.mean(0))


@dataclass(frozen=True)
class _Table:
    """Recordings and their transcripts, in the corpus's order."""

    utterances: list[Utterance]
    transcripts: Transcripts
    judge: Scoring
    is_trained: bool = False
    """Whether the judge knows the corpus. If not, it may mishear a sentence every time."""

    def outcomes(self, rows: Ints, shift: int, most: int) -> Ints:
        """For a sample: 1 where its own transcript fits better, -1 the shifted, 0 for a tie."""
        own, shifted = self._scores(rows, [0, shift], most)[1]
        return np.sign(own - shifted).astype(int)

    def vouches(self, rows: Ints, shift: int) -> bool:
        """Whether all through `rows` their own transcripts fit better than the shifted ones."""
        outcomes = self.outcomes(rows, shift, _SCREEN)
        return bool(outcomes.any()) and _best_run(_AGAINST[outcomes]).evidence <= 0

    def check_shifts(self, rows: Ints, shifts: Sequence[int]) -> None:
        """Refuse a run of `rows` in which one of the `shifts` gives the best transcript."""
        # Each has rivals on both sides, lest a judge that goes by length win in a sorted table.
        rivals = [0, *{shift + step for shift in shifts for step in (-1, 0, 1)} - {0}]
        tested, scores = self._scores(rows, rivals, _HEARING)
        distinct = 1 + np.count_nonzero(np.diff(np.sort(scores, 0), axis=0), 0)
        chance, runs = np.maximum(1 / distinct, _LEAST_CHANCE), {}
        texts = [self.transcripts.rows[n].tobytes() for n in tested]
        weights = 1 if self.is_trained else 1 / np.array([*map(texts.count, texts)])
        for shift in sorted(shifts, key=abs):
            shifted = scores[rivals.index(shift)]
            odds = 1 - _SKILL + _SKILL * (shifted == scores.max(0)) / chance
            runs[shift] = _best_run(weights * np.log(odds) * (shifted != scores[0]))
        shift = max(runs, key=lambda shift: runs[shift].evidence)
        if runs[shift].evidence > _PROOF_OF_SHIFT:
            raise _refusal(shift, [self.utterances[n] for n in tested[runs[shift].rows]])

    def _scores(self, rows: Ints, shifts: Sequence[int], most: int) -> tuple[Ints, Floats]:
        """An even sample of `rows`, and (shifts, sample): the fit of transcript n + shift."""
        words, count = self.transcripts.rows, len(self.utterances)
        # In a table that is sorted by text, most rows fit even after a shift.
        rows = rows[[len({words[(n + k) % count].tobytes() for k in (-1, 0, 1)}) > 1 for n in rows]]
        rows = rows[np.linspace(0, len(rows), min(most, len(rows)), endpoint=False).astype(int)]
        kept, frames = self.judge.frames([self.utterances[n] for n in rows])
        texts = (rows[kept] + np.array(shifts)[:, None]) % count
        return rows[kept], _fits(self.judge.acoustic, frames, self.transcripts, texts)


def _misfits(frames: Frames, front_end: FrontEnd, transcripts: Transcripts, rows: Ints) -> slice:
    """A run of `rows` that fits no better than chance. Each half of a sample judges the other."""
    lengths, words = transcripts.least_frames(), transcripts.rows
    if lengths[rows].sum() < _LEAST_TOKENS * transcripts.inventory.least_frames.sum():
        return slice(0)
    sample = _sample(frames, rows)
    frames, outcomes = front_end.apply(frames.select(rows[sample])), np.zeros(len(rows), int)
    for tested in np.array_split(np.arange(len(sample)), 2):
        others, texts = np.delete(np.arange(len(sample)), tested), rows[sample[tested]]
        model = _monophones(transcripts.select(rows[sample[others]]), frames.select(others))
        competing, waiting = texts.copy(), list[int]()
        # Pairs of about one length swap transcripts, so chance wins exactly half of the time.
        for n in np.argsort(lengths[texts], kind="stable"):
            if waiting and not np.array_equal(words[texts[n]], words[texts[waiting[-1]]]):
                other = waiting.pop()
                competing[n], competing[other] = texts[other], texts[n]
            else:
                waiting.append(n)
        own, rival = _fits(model, frames.select(tested), transcripts, np.array([texts, competing]))
        outcomes[sample[tested]] = np.sign(own - rival)
    sample.sort()
    evidence, run = _best_run(_AGAINST[outcomes[sample]])
    return slice(sample[run][0], sample[run][-1] + 1) if evidence > _PROOF_OF_MISFIT else slice(0)


def _sample(frames: Frames, rows: Ints) -> Ints:
    """Places in `rows` to train monophones on, in a random order."""
    count = int(len(rows) * frames.count(_TRAINING_SAMPLE) / frames.lengths[rows].sum())
    return np.random.default_rng(0).permutation(len(rows))[: max(count, 40)]


def _fits(model: AcousticModel, frames: Frames, transcripts: Transcripts, texts: Ints) -> Floats:
    """The log likelihood of each utterance under each row of `texts`: (rivals, utterances)."""
    scores = np.full(texts.shape, -1e30)
    for row, candidates in zip(scores, texts, strict=True) if len(frames) else ():
        paths = best_paths(transcripts.select(candidates).graph(), model, frames)
        row[paths.utterances] = paths.scores
    return scores


def _monophones(transcripts: Transcripts, frames: Frames) -> AcousticModel:
    """Single Gaussians, by Viterbi training from a flat start."""
    model, graph = flat_start(transcripts, frames, np.arange(len(frames))), transcripts.graph()
    for _ in range(_PASSES):
        posteriors = best_paths(graph, model, frames).posteriors(model)
        statistics = accumulate(model.mixtures.scorer, frames.values, posteriors)
        model = model.with_mixtures(reestimate(model.mixtures, statistics))
    return model
