"""Refusing a corpus whose transcripts belong to other recordings, as after a table lost a row.

Lengths are compared first, which costs nothing. Where they cannot tell, as among digits, a small
model judges whether recordings fit their own transcripts better than others of the same length.
Evidence is a sum of log likelihood ratios over the run of utterances in which it is largest.
"""

from collections.abc import Sequence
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
_PROOF_BY_LENGTH, _PROOF_BY_SOUND = 8.0, 13.0
_SHIFTS, _ACOUSTIC_SHIFTS = np.arange(-20, 21), (-1, 1, -2, 2, -3, 3)  # rows
_SPREAD = 0.2  # of the log ratio of two neighbours' speaking rates
_LEAST_SUPPORT = 0.05  # evidence an utterance, with which lengths vouch for a run
_LEAST_SHARE = 0.2  # of the corpus, in a run that is refused with no shift to explain it
_WIN_RATE = 0.8  # of right transcripts against their rivals, in a hard corpus; chance has 0.5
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
        first, last = (analysed.utterances[n].id for n in run[[0, -1]])
        return SenoneError(f"from about {first} to {last}, {_cause(shift)}")

    support = _length_evidence(speech[rows], lengths[rows])
    judge = _Judge(frames, front_end, transcripts, lengths, model)
    unshifted = support[len(_SHIFTS) // 2]
    candidates = [
        (_shift_evidence(shift, shifted, unshifted), shift)
        for shift, shifted in zip(_SHIFTS.tolist(), support, strict=True)
        if shift
    ]
    (evidence, span), shift = max(candidates, key=lambda candidate: candidate[0].evidence)
    if 0 < evidence <= _PROOF_BY_LENGTH:
        evidence += min(-judge.against(rows[span], shift), judge.against(rows[span], 0))
    if evidence > _PROOF_BY_LENGTH:
        raise refusal(shift, rows[span])

    least = max(_LEAST_SHARE * len(rows), _FEWEST)
    suspects = rows[_best_run(_LEAST_SUPPORT - unshifted).rows]
    if len(suspects) < least or len(run := judge.misfits(suspects)) < least:
        return
    for shift in _ACOUSTIC_SHIFTS:
        if judge.against(run, shift) < -_PROOF_BY_SOUND:
            raise refusal(shift, run)
    raise refusal(0, run)


def _cause(shift: int) -> str:
    if not shift:
        return (
            "the recordings fit their transcripts no better than other ones. Check that the "
            "transcripts are in the order of the recordings, and are of this speech"
        )
    side, distance = ("next", "later") if shift < 0 else ("previous", "earlier")
    which = f"{side} recording" if abs(shift) == 1 else f"recording {abs(shift)} rows {distance}"
    return (
        f"the transcripts are shifted: each fits the {which}, and not its own. Look for a missing "
        "or extra row near there"
    )


def _best_run(evidence: Floats) -> _Run:
    """The maximum subarray, less the log prior odds against each end that is not the array's."""
    totals = np.append(0, np.cumsum(evidence, dtype=float))
    starts, stops = totals + np.log(len(totals)), totals - np.log(len(totals))
    starts[0], stops[-1] = 0, totals[-1]
    stop = int(np.argmax(stops - np.minimum.accumulate(starts)))
    start = int(np.argmin(starts[: stop + 1]))
    return _Run(float(stops[stop] - starts[start]), slice(start, stop))


def _shift_evidence(shift: int, shifted: Floats, unshifted: Floats) -> _Run:
    """Where a shift most beats both chance and the order as it is. Small shifts are likelier."""
    evidence, rows = _best_run(shifted - unshifted / 2)
    return _Run(evidence - abs(unshifted[rows].sum()) / 2 - np.log(3.3 * shift**2), rows)


def _length_evidence(speech: Ints, lengths: Ints) -> Floats:
    """(shifts, utterances): that recording n says transcript n + shift, and not any near one.

    The change in log length from one row to the next does not depend on the speaking rate. Each
    ratio has a mean of 1 if lengths say nothing, so chance gives evidence of x about once in e^x.
    """
    recorded, written = (np.diff(np.log(x), prepend=np.log(x[0])) for x in (speech, lengths))
    padded = np.pad(written.astype(np.float32), len(_SHIFTS) // 2, "wrap")
    shifted = np.lib.stride_tricks.sliding_window_view(padded, len(written))
    densities = (1 + ((recorded.astype(np.float32) - shifted) / _SPREAD) ** 2) ** -2  # Student's t
    return np.log(0.1 + 0.9 * densities / densities.mean(0))


@dataclass(frozen=True, eq=False)
class _Judge:
    frames: Frames
    front_end: FrontEnd
    transcripts: Transcripts
    lengths: Ints
    model: AcousticModel | None

    def misfits(self, rows: Ints) -> Ints:
        """The run of `rows` whose transcripts are proven no better than chance, if there is one."""
        tokens = self.lengths[rows].sum() / self.transcripts.inventory.least_frames.sum()
        if not self.model and tokens < _LEAST_TOKENS:
            return rows[:0]
        for seconds in _SAMPLES:
            sample, evidence = self._evidence(rows, 0, seconds)
            if (run := _best_run(evidence)).evidence <= 0:
                break
        if run.evidence < _PROOF_BY_SOUND:
            return rows[:0]
        return rows[sample[run.rows][0] : sample[run.rows][-1] + 1]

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
            model = self.model or _monophones(*training)
            outcomes[tested] = self._outcomes(model, frames.select(tested), texts[tested])
        ratios = np.array([1, 0.5 / _WIN_RATE, 0.5 / (1 - _WIN_RATE)])
        return np.sort(sample), np.log(ratios[outcomes])[np.argsort(sample)]

    def _outcomes(self, model: AcousticModel, frames: Frames, texts: Ints) -> Ints:
        """For each transcript, against another of about its length: 1 wins, -1 loses, 0 ties."""
        words, order = self.transcripts.rows, np.argsort(self.lengths[texts], kind="stable")
        rivals, waiting = texts.copy(), list[int]()
        for n in order:  # Pairs swap their transcripts, so chance wins exactly half of the time.
            if waiting and not np.array_equal(words[texts[n]], words[texts[waiting[-1]]]):
                other = waiting.pop()
                rivals[n], rivals[other] = texts[other], texts[n]
            else:
                waiting.append(n)
        scores = np.full((2, len(texts)), -1e30)
        for row, candidates in zip(scores, (texts, rivals), strict=True):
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
