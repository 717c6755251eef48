"""Refusing a corpus whose transcripts belong to other recordings, as after a table lost a row.

Lengths are compared first, which costs nothing. Where they cannot tell, as among digits, a small
model judges whether recordings fit their own transcripts better than others of the same length.
Evidence is a sum of log likelihood ratios over the run of utterances in which it is largest.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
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

# The evidence that refuses a corpus. A small model is a rougher judge than its odds assume.
_PROOF_OF_SHIFT, _PROOF_OF_MISFIT = 8.0, 13.0
_SHIFTS, _ACOUSTIC_SHIFTS = np.arange(-20, 21), (-1, 1, -2, 2, -3, 3)  # rows
_SPREAD = 0.2  # of the log ratio of two neighbours' speaking rates
_LEAST_SUPPORT = 0.05  # evidence an utterance, with which lengths vouch for a run
_LEAST_SHARE = 0.2  # of the corpus, in a run that is refused with no shift to explain it
_WIN_RATE = 0.8  # of right transcripts against competing ones, in a hard corpus; chance: 0.5
_AGAINST = np.log([1, 0.5 / _WIN_RATE, 0.5 / (1 - _WIN_RATE)])  # by outcome: tie, win, loss
_MOST_NEIGHBOURS = 100
_SAMPLES: tuple[Seconds, ...] = 60.0, 900.0  # the second only if the first leaves doubt
_SHIFT_SAMPLE: Seconds = 300.0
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
    model: AcousticModel | None = None,
) -> None:
    """Raise `SenoneError` if a long run of `transcripts` is not of the `analysed` recordings.

    `utterances` gives the corpus's order. `model`, for the features of `front_end`, is the judge;
    without one, monophones are trained on a sample.
    """
    places = {utterance.id: n for n, utterance in enumerate(utterances)}
    rows = np.argsort([places[utterance.id] for utterance in analysed.utterances])
    frames, lengths = analysed.frames, transcripts.least_frames()
    speech = np.array(
        [np.count_nonzero(part) for part in np.split(frames.speech, frames.offsets[1:-1])]
    )
    rows = rows[(lengths[rows] > 0) & (speech[rows] > 0)]
    if len(rows) < _FEWEST:
        return

    def refusal(shift: int, run: Ints) -> SenoneError:
        return _refusal(shift, [analysed.utterances[n] for n in run])

    support = _length_evidence(speech[rows], lengths[rows])
    judge = _Judge(frames, front_end, transcripts, lengths, model)
    unshifted, ((evidence, span), shift) = support[len(_SHIFTS) // 2], _likeliest_shift(support)
    if 0 < evidence <= _PROOF_OF_SHIFT:
        evidence += min(-judge.against(rows[span], shift), judge.against(rows[span], 0))
    if evidence > _PROOF_OF_SHIFT:
        raise refusal(shift, rows[span])

    least = max(_LEAST_SHARE * len(rows), _FEWEST)
    suspects = rows[_best_run(_LEAST_SUPPORT - unshifted).rows]
    if len(suspects) < least:
        return
    evidence, run = judge.misfits(suspects)
    if evidence > _PROOF_OF_MISFIT and len(run) >= least:
        fitting = (k for k in _ACOUSTIC_SHIFTS if judge.against(run, k) < -_PROOF_OF_MISFIT)
        raise refusal(next(fitting, 0), run)
    if is_doubtful := evidence > 0:
        judge.against(rows, 0)  # The suspects alone may train a judge that knows nothing.
    for shift in -1, 1:
        if len(run := judge.fitting_neighbours(suspects, shift, is_doubtful)):
            raise refusal(shift, run)


def check_durations(utterances: Sequence[Utterance], durations: Mapping[str, Seconds]) -> None:
    """The test of lengths alone, for long recordings: cutting makes any transcript seem to fit."""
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


def _best_run(evidence: Floats) -> _Run:
    """The maximum subarray, less the log prior odds against each end that is not the array's."""
    totals = np.append(0, np.cumsum(evidence, dtype=float))
    starts, stops = totals + np.log(len(totals)), totals - np.log(len(totals))
    starts[0], stops[-1] = 0, totals[-1]
    stop = int(np.argmax(stops - np.minimum.accumulate(starts)))
    start = int(np.argmin(starts[: stop + 1]))
    return _Run(float(stops[stop] - starts[start]), slice(start, stop))


def _likeliest_shift(support: Floats) -> tuple[_Run, int]:
    """Which shift most beats both chance and the given order, and where; small is likelier."""
    unshifted, candidates = support[len(_SHIFTS) // 2], []
    for shift, shifted in zip(_SHIFTS.tolist(), support, strict=True):
        if shift:
            evidence, rows = _best_run(shifted - unshifted / 2)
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


@dataclass
class _Judge:
    frames: Frames
    front_end: FrontEnd
    transcripts: Transcripts
    lengths: Ints
    model: AcousticModel | None
    trained: AcousticModel | None = None
    """The last judge: monophones, or `model`."""

    def misfits(self, rows: Ints) -> tuple[float, Ints]:
        """The most evidence that a run of `rows` fits no better than chance, and that run."""
        tokens = self.lengths[rows].sum() / self.transcripts.inventory.least_frames.sum()
        if not self.model and tokens < _LEAST_TOKENS:
            return 0.0, rows[:0]
        for seconds in _SAMPLES:
            sample, evidence = self._evidence(rows, 0, seconds)
            if (run := _best_run(evidence)).evidence <= 0:
                return 0.0, rows[:0]
        return run.evidence, rows[sample[run.rows][0] : sample[run.rows][-1] + 1]

    def fitting_neighbours(self, rows: Ints, shift: int, is_doubtful: bool) -> Ints:
        """After `misfits`: a run of `rows` that is proven to say the transcripts `shift` later."""
        words, neighbours = self.transcripts.rows, np.roll(rows, -shift)
        pairs = zip(rows, neighbours, strict=True)
        tested = np.flatnonzero([words[a].tobytes() != words[b].tobytes() for a, b in pairs])
        # In a table that is sorted by text, most rows fit even after a shift, and raise no doubt.
        is_sorted = len(tested) < len(rows) / 2
        if not self.trained or len(tested) < _FEWEST or not (is_doubtful or is_sorted):
            return rows[:0]
        tested = tested[:: -(-len(tested) // _MOST_NEIGHBOURS)]
        frames = self.front_end.apply(self.frames.select(rows[tested]))
        outcomes = self._compare(self.trained, frames, neighbours[tested], rows[tested])
        run = _best_run(-_AGAINST[outcomes])
        return rows[tested[run.rows]] if run.evidence > _PROOF_OF_SHIFT else rows[:0]

    def against(self, rows: Ints, shift: int) -> float:
        """The evidence that each recording n of `rows` does not say transcript n + `shift`."""
        return self._evidence(rows, shift, _SHIFT_SAMPLE)[1].sum() if len(rows) >= _FEWEST else 0.0

    def _evidence(self, rows: Ints, shift: int, seconds: Seconds) -> tuple[Ints, Floats]:
        """Some places in `rows`, and for each the evidence against the transcript `shift` later."""
        count = int(len(rows) * self.frames.count(seconds) / self.frames.lengths[rows].sum())
        sample = np.random.default_rng(0).permutation(len(rows))[: max(count, 40)]
        frames = self.front_end.apply(self.frames.select(rows[sample]))
        texts, outcomes = np.roll(rows, -shift)[sample], np.zeros(len(sample), int)
        for tested in np.array_split(np.arange(len(sample)), 2):
            others = np.delete(np.arange(len(sample)), tested)
            training = self.transcripts.select(texts[others]), frames.select(others)
            model = self.trained = self.model or _monophones(*training)
            outcomes[tested] = self._outcomes(model, frames.select(tested), texts[tested])
        return np.sort(sample), _AGAINST[outcomes][np.argsort(sample)]

    def _outcomes(self, model: AcousticModel, frames: Frames, texts: Ints) -> Ints:
        """`_compare` each transcript with another of about its length."""
        words, order = self.transcripts.rows, np.argsort(self.lengths[texts], kind="stable")
        competing, waiting = texts.copy(), list[int]()
        for n in order:  # Pairs swap their transcripts, so chance wins exactly half of the time.
            if waiting and not np.array_equal(words[texts[n]], words[texts[waiting[-1]]]):
                other = waiting.pop()
                competing[n], competing[other] = texts[other], texts[n]
            else:
                waiting.append(n)
        return self._compare(model, frames, texts, competing)

    def _compare(self, model: AcousticModel, frames: Frames, texts: Ints, competing: Ints) -> Ints:
        """1 where an utterance fits the first transcript better, -1 the second, and 0 for a tie."""
        scores = np.full((2, len(texts)), -1e30)
        for row, candidates in zip(scores, (texts, competing), strict=True):
            paths = best_paths(self.transcripts.select(candidates).graph(), model, frames)
            row[paths.utterances] = paths.scores
        return np.sign(scores[0] - scores[1]).astype(int)


def _monophones(transcripts: Transcripts, frames: Frames) -> AcousticModel:
    """Single Gaussians, by Viterbi training from a flat start."""
    model, graph = flat_start(transcripts, frames, np.arange(len(frames))), transcripts.graph()
    for _ in range(_PASSES):
        posteriors = best_paths(graph, model, frames).posteriors(model)
        statistics = accumulate(model.mixtures.scorer, frames.values, posteriors)
        model = model.with_mixtures(reestimate(model.mixtures, statistics))
    return model
