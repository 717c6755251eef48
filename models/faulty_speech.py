"""Spoiled speech with faulty transcripts, in which the truth about every word is known."""

from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
from spoiling import RATE, Condition

from senone.corpus import Utterance, read_audio, utterance_from_samples

FAULTS = {"none": 0.6, "swapped": 0.09, "added": 0.14, "removed": 0.12, "replaced": 0.05}


@dataclass(frozen=True)
class Case:
    """An utterance, and what alignment should find in it."""

    samples: np.ndarray
    words: list[str]
    times: np.ndarray
    """(words, 2): the start and end of each, or NaN for one that is not spoken."""
    untranscribed: np.ndarray
    """(words, 2): the same of the spoken words that the transcript lacks."""
    speaker: str
    id: str
    fault: str = "none"
    condition: str = "clean"

    @property
    def utterance(self) -> Utterance:
        whole = utterance_from_samples(self.samples, RATE, " ".join(self.words), self.id)
        return replace(whole, speaker=self.speaker)


def clean_cases(utterances, alignments):
    """The truth is the alignment of the clean speech with its true transcript."""
    by_id = {utterance.id: utterance for utterance in utterances}
    return [
        Case(
            read_audio(by_id[alignment.id], RATE),
            [word.label for word in alignment.words],
            np.array([(word.start, word.end) for word in alignment.words]),
            np.zeros((0, 2)),
            alignment.speaker,
            alignment.id,
        )
        for alignment in alignments
        if not any(doubt.omits_words for doubt in alignment.doubts)
    ]


def are_right(found, true):
    """Words, by their (words, 2) times: the middle within 50 ms of the word, the edges 300 ms."""
    middles = found.mean(1)
    is_near = (true[:, 0] - 0.05 < middles) & (middles < true[:, 1] + 0.05)
    return is_near & (np.abs(found - true).max(1, initial=0) < 0.3)


def babble_of(cases, random, voices=5):
    """Several speakers at once."""
    parts = np.array_split(random.permutation(len(cases))[: 12 * voices], voices)
    streams = [np.concatenate([_level(cases[n].samples) for n in part]) for part in parts]
    return sum(stream[: min(map(len, streams))] for stream in streams)


def with_fault(case, fault, others, random):
    """Wrong words come from the transcripts of `others`."""
    count, other = len(case.words), others[random.integers(len(others))].words
    size = 1 if random.random() < 0.3 else int(random.integers(2, 13))
    lost, new = {
        "none": (0, []),
        "swapped": (count, other),
        "added": (0, other[-size:]),
        "removed": (min(size, count // 2), []),
        "replaced": (min(size, count // 2, 3), other[: min(size, 3)]),
    }[fault]
    first = random.choice([0, count - lost, *random.integers(count - lost + 1, size=2)])
    words = [*case.words[:first], *new, *case.words[first + lost :]]
    if words == case.words:
        return case
    times = np.r_[case.times[:first], np.full((len(new), 2), np.nan), case.times[first + lost :]]
    untranscribed = case.times[first : first + lost]
    return replace(case, words=words, times=times, untranscribed=untranscribed, fault=fault)


def with_interlude(case, music, at, seconds, decibels, random):
    """With music alone from the time `at`, so many `decibels` under the speech."""
    part = music.take(random.integers(len(music)) + np.arange(int(seconds * RATE)), mode="wrap")
    part = _level(part) * case.samples.std() / 10 ** (decibels / 20)
    samples = np.insert(case.samples, int(at * RATE), part)
    return replace(case, samples=samples, times=case.times + len(part) / RATE * (case.times > at))


def longest_pause(case):
    """The time of its middle, or the end if there is only one word."""
    gaps = np.c_[case.times[:-1, 1], case.times[1:, 0]]
    return gaps[np.diff(gaps).argmax()].mean() if len(gaps) else len(case.samples) / RATE


def sessions(cases, music, babble, random, spoiled=0.65):
    """Each speaker's cases in sessions of one to eight, with random conditions and faults.

    A session is clean, or all spoiled in one way, or has some clean and some spoiled files.
    """
    for speaker, group in groupby(cases, lambda case: case.speaker):
        pending = list(group)
        while pending:
            size = random.choice([1, 1, 1, 4, 8])
            session, pending = pending[:size], pending[size:]
            condition = Condition.drawn(random, music, babble, speeds=(1, 1))
            condition = replace(condition, decibels=random.uniform(2, 15))
            if random.random() < 0.25:
                condition = Condition(background=babble, decibels=random.uniform(3, 10))
            share = random.choice([1, 1, 0.3]) * (random.random() < spoiled)
            for case in session:
                case = replace(case, speaker=f"{speaker}-{len(pending)}")
                if random.random() < 0.2 * spoiled:
                    case = replace(_with_interludes(case, music, random), condition="interludes")
                if random.random() < share:
                    name = "babble" if condition.background is babble else "spoiled"
                    name = name if case.condition == "clean" else case.condition
                    samples = condition.apply(case.samples, random)
                    case = replace(case, samples=samples, condition=name)
                if random.random() < 0.05:
                    words = case.words.copy()
                    words[random.integers(len(words))] = "<unk>"
                    case = replace(case, words=words)
                fault = random.choice([*FAULTS], p=[*FAULTS.values()])
                yield with_fault(case, fault, cases, random)


def _with_interludes(case, music, random):
    places = [len(case.samples) / RATE, longest_pause(case), 0]
    for at in sorted(random.choice(places, random.integers(1, 3), replace=False), reverse=True):
        if not ((case.times[:, 0] < at + 0.03) & (at - 0.03 < case.times[:, 1])).any():
            case = with_interlude(case, music, at, *random.uniform((1, -3), (6, 12)), random)
    return case


def _level(samples):
    return samples / (samples.std() + 1e-9)
