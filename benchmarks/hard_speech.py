"""Measure alignment in noise and music, and with faulty transcripts.

    python benchmarks/hard_speech.py DATA [DEBIAN]

DATA holds the corpora libri, learners and malayalam, of which only `dev` is read. DEBIAN is a
folder in which `dpkg -x` has unpacked asterisk-moh-opsound-g722, whose music is not that of
models/confidence.py; without it, only faults are measured. The reference is the alignment of the
clean speech with its true transcript.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from measure import print_table
from rapidfuzz.distance import LCSseq

import senone
from senone.corpus import Corpus
from senone.model import doubtful

sys.path.append(str(Path(__file__).parents[1] / "models"))
import debian_speech
import faulty_speech
from spoiling import RATE, Condition, room


def clean(data, name, model):
    corpus = senone.read_corpus(data / name / "dev")
    return faulty_speech.clean_cases(corpus.utterances, model.align_corpus(corpus))


def outcomes(model, cases):
    """For each case: its alignment or None, and each word's start, end and probability or NaN."""
    results = {a.id: a for a in model.align_corpus(Corpus(tuple(c.utterance for c in cases)))}
    for case in cases:
        alignment, found = results.get(case.id), np.full((len(case.words), 3), np.nan)
        words = alignment.words if alignment else ()
        rows = np.array([(w.start, w.end, getattr(w, "probability", np.nan)) for w in words])
        matches = LCSseq.editops(case.words, [word.label for word in words]).as_matching_blocks()
        for first, other, size in matches[:-1]:
            found[first : first + size] = rows[other : other + size]
        yield case, alignment, found


def is_flagged(alignment):
    return alignment is None or bool(doubtful([alignment]))


def percent(marks):
    return f"{100 * np.mean(marks):.1f}" if len(marks) else ""


def joined(cases):
    starts = np.cumsum([0, *(len(case.samples) for case in cases)]) / RATE
    return replace(
        cases[0],
        samples=np.concatenate([case.samples for case in cases]),
        words=[word for case in cases for word in case.words],
        times=np.concatenate([c.times + at for c, at in zip(cases, starts, strict=False)]),
    )


def spoiled_rows(model, cases, music, babble):
    random = np.random.default_rng(0)

    def spoiled(condition, cases=cases, stride=1):
        return [
            case
            if n % stride
            else replace(case, samples=condition.apply(case.samples, random), condition="")
            for n, case in enumerate(cases)
        ]

    def interrupted(case):
        case = faulty_speech.with_interlude(
            case, music, faulty_speech.longest_pause(case), 3, 0, random
        )
        return replace(faulty_speech.with_interlude(case, music, 0, 5, 0, random), condition="")

    under, loud = Condition(background=music, decibels=10), Condition(background=babble, decibels=5)
    few, interludes = cases[::2], [*map(interrupted, cases[::2])]
    for name, make in {
        "Clean": lambda: spoiled(Condition(), few),
        "Babble at 5 dB in every fourth file": lambda: spoiled(loud, stride=4),
        "Babble at 5 dB in all": lambda: spoiled(loud, few),
        "Echo": lambda: spoiled(Condition(room=room(np.random.default_rng(4))), few),
        "A fifth of the samples clipped": lambda: spoiled(Condition(clipped=0.2), few),
        "Music before and between": lambda: interludes,
        "Music 10 dB under": lambda: spoiled(under, few),
        "Music before, between and under": lambda: spoiled(under, interludes),
        "Music under, in one long file": lambda: spoiled(under, [joined(few)]),
        "Music before, between and under, in one long file": lambda: spoiled(
            under, [joined(interludes)]
        ),
    }.items():
        rows = [row for row in outcomes(model, make()) if not row[0].condition]
        errors = np.concatenate([np.abs(found[:, :2] - case.times) for case, _, found in rows])
        flags = [is_flagged(alignment) for _, alignment, _ in rows]
        yield (
            name,
            f"{100 * np.isnan(errors).mean():.2f}",
            percent(errors <= 0.1),
            percent(flags) * (len(flags) > 1),
        )


def with_faults(cases, faults):
    """One of `faults` in each case, by turns."""
    random = np.random.default_rng(0)
    return [
        faulty_speech.with_fault(case, faults[n % len(faults)], cases, random)
        for n, case in enumerate(cases)
    ]


def fault_row(rows):
    """The shares of the utterances that are flagged, and of the words that are treated rightly."""
    flags = {
        fault: percent(
            [is_flagged(alignment) for case, alignment, _ in rows if case.fault == fault]
        )
        for fault in faulty_speech.FAULTS
    }
    unspoken, untranscribed, spoken = [], [], []
    for case, alignment, found in rows:
        is_spoken, is_left_out = ~np.isnan(case.times[:, 0]), np.isnan(found[:, 0])
        spoken += [*is_left_out[is_spoken]]
        unspoken += [*is_left_out[~is_spoken]] * (case.fault == "added")
        if alignment and case.fault == "removed":
            spans = [(d.start, d.end) for d in alignment.doubts if "not in the text" in d.label]
            untranscribed += [any(a < t < b for a, b in spans) for t in case.untranscribed.mean(1)]
    return (
        *flags.values(),
        percent(unspoken),
        percent(untranscribed),
        f"{100 * np.mean(spoken):.2f}",
    )


def fault_rows(model, libri, learners, malayalam):
    tenth, mixed = (
        ["none"] * 9 + ["swapped"],
        ["none", "added", "removed", "swapped", "replaced", "none"],
    )
    for name, cases, is_trained in (
        ("`learners`, a tenth swapped", with_faults(learners, tenth), False),
        ("`learners`", with_faults(learners, mixed), False),
        ("`libri`", with_faults(libri, mixed), False),
        ("`learners`, a tenth swapped, trained on that", with_faults(learners, tenth), True),
        ("`malayalam`, a tenth swapped, trained on that", with_faults(malayalam, tenth), True),
    ):
        corpus = Corpus(tuple(case.utterance for case in cases))
        aligner = senone.train(corpus, recipe="align") if is_trained else model
        yield name, *fault_row([*outcomes(aligner, cases)])


def calibration_rows(model, cases, music, babble):
    """Under random conditions and faults, as in models/confidence.py."""
    spoiled = list(faulty_speech.sessions(cases, music, babble, np.random.default_rng(1)))
    rows = [
        (f[:, 2], faulty_speech.are_right(f[:, :2], c.times))
        for c, _, f in outcomes(model, spoiled)
    ]
    probabilities, is_right = map(np.concatenate, zip(*rows, strict=True))
    for low, high in (0, 0.2), (0.2, 0.5), (0.5, 0.8), (0.8, 0.95), (0.95, 1):
        chosen = (low <= probabilities) & (probabilities < high + (high == 1))
        yield (
            f"{low} to {high}",
            chosen.sum(),
            percent(probabilities[chosen]),
            percent(is_right[chosen]),
        )


def main(data, debian=None):
    data, model = Path(data), senone.Model.english()
    libri, learners = clean(data, "libri", model), clean(data, "learners", model)
    trained = senone.train(data / "malayalam" / "dev", recipe="align")
    header = ["Corpus", *faulty_speech.FAULTS, "Unspoken found", "Untranscribed found", "Lost"]
    print_table(header, fault_rows(model, libri, learners, clean(data, "malayalam", trained)))
    if debian:
        music = debian_speech.music(Path(debian), debian_speech.TEST_MUSIC)
        babble = faulty_speech.babble_of(libri, np.random.default_rng(0))
        header = ["`libri`", "% of words lost", "% within 100 ms", "% flagged"]
        print_table(header, spoiled_rows(model, libri, music, babble))
        header = ["Probability", "Words", "Its mean, %", "% right"]
        print_table(header, calibration_rows(model, libri + learners, music, babble))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
