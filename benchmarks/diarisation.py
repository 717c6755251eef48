"""Measure `senone segment`, and transcribing from raw audio, on recordings joined from clips.

    python benchmarks/diarisation.py CORPORA WORK [errors] [counts] [long] [NAME=MODEL...]

CORPORA holds the unpacked corpora. `errors` gives diarisation errors on the dev sets. `counts`
gives them on short and spoiled dialogues of the training speakers that the network has not seen,
on which the clustering's constants were chosen. `long` times three hours. With a MODEL for the
corpus NAME, `errors` and `long` transcribe too.
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np
from dialogues import RATE, in_random_turns, join
from measure import SENONE, print_table, run
from scipy.optimize import linear_sum_assignment

import senone
from senone.corpus import utterance_from_samples

sys.path.append(str(Path(__file__).parents[1] / "models"))

STEP, COLLAR = 0.01, 0.25
DIALOGUES = [("mboshi", 2), ("mboshi", 3), ("mboshi", 1), ("libri", 4), ("libri", 1)]
DIALOGUES += [("learners", 5), ("malayalam", 3), ("an4", 10)]


def speaker_track(turns, steps):
    """The number of who speaks in each step, or -1."""
    track, numbers = np.full(steps, -1), {}
    for speaker, start, end in turns:
        track[round(start / STEP) : round(end / STEP)] = numbers.setdefault(speaker, len(numbers))
    return track


def errors(reference, found):
    """In percent: turns that mostly get a wrong speaker; confused, missed and false speech.

    The last three add up to NIST's DER, with its collar, under the best one-to-one mapping.
    """
    steps = round(max(turn[2] for turn in (*reference, *found)) / STEP) + 1
    true, guessed = speaker_track(reference, steps), speaker_track(found, steps)
    both = (true >= 0) & (guessed >= 0)
    shared = np.zeros((guessed.max() + 2, true.max() + 1))
    np.add.at(shared, (guessed[both], true[both]), 1)
    rows, columns = linear_sum_assignment(-shared[:-1])
    mapping = np.full(len(shared), -1)
    mapping[rows] = columns
    right = (mapping[guessed] == true) & both
    spans = [slice(round(start / STEP), round(end / STEP)) for _, start, end in reference]
    wrong_turns = np.mean([2 * right[span].sum() <= both[span].sum() for span in spans])
    edges = np.diff(true, prepend=-1) != 0
    scored = np.convolve(edges, np.ones(round(2 * COLLAR / STEP) + 1), "same") < 0.5
    kinds = both & ~right, (true >= 0) & (guessed < 0), (true < 0) & (guessed >= 0)
    speech = (scored & (true >= 0)).sum()
    return 100 * np.array([wrong_turns, *((scored & kind).sum() / speech for kind in kinds)])


def spans_of(corpus):
    return [(u.speaker, u.start, u.end) for u in corpus.utterances]


def dev_row(corpora, work, models, name, speakers):
    """The reference is each clip from its first word to its last, by forced alignment."""
    clips = in_random_turns(senone.read_corpus(corpora / name / "dev").utterances, speakers)
    turns = join(clips, path := work / f"{name}-{speakers}.wav")
    model = senone.load(models[name]) if name in models else None
    aligned = (model or senone).align_corpus(senone.Corpus(tuple(turns)))
    reference = [(a.speaker, a.words[0].start, a.words[-1].end) for a in aligned]
    found = spans_of(senone.segment(path))
    wrong, *parts = errors(reference, found)
    row = [f"{name}, {turns[-1].end / 60:.0f} min", speakers, len({turn[0] for turn in found})]
    row += [f"{figure:.1f}" for figure in (wrong, sum(parts), *parts)]
    if not model:
        return row
    text, files = " ".join(turn.text for turn in turns), senone.Corpus(tuple(clips))
    as_files = senone.score(files, model.transcribe_corpus(files))
    raw = senone.score({"all": text}, {"all": model.transcribe(path).text})
    return [*row, f"{as_files.wer:.1f}", f"{raw.wer:.1f}"]


def dialogue(voices, seconds, quick, random):
    """Samples and turns. `quick` turns last 0.8 to 3.5 s, at one level and with no pause."""
    queues = [[clips[n] for n in random.permutation(len(clips))] for clips in voices]
    shares, parts, turns, time = random.dirichlet([5] * len(voices)), [], [], 0.0
    while time < seconds and any(queues):
        chances = shares * [bool(queue) for queue in queues]
        samples = queues[n := random.choice(len(voices), p=chances / chances.sum())].pop()
        if quick and len(samples) > (size := int(random.uniform(0.8, 3.5) * RATE)) + RATE:
            queues[n].insert(0, samples[size:])
            samples = samples[:size]
        pause = random.normal(0, 1e-4, 0 if quick else int(random.uniform(0.1, 0.7) * RATE))
        parts += [samples / samples.std() * 0.05 if quick else samples, pause]
        turns.append((n, time, time + len(samples) / RATE))
        time += (len(samples) + len(pause)) / RATE
    return np.concatenate(parts), turns


def count_rows(corpora):
    from speakers import CORPORA, split, trimmed
    from spoiling import Condition, noise, room

    random = np.random.default_rng(1)
    groups = [split(corpora, name)[1] for name in CORPORA]
    mboshi = senone.read_corpus(corpora / "mboshi" / "train").utterances
    groups.append(
        [[u for u in mboshi if u.speaker == s] for s in sorted({u.speaker for u in mboshi})]
    )
    pools = [[trimmed(clips, 300, random) for clips in group] for group in groups]
    kinds = {
        "clips": Condition,
        "quick turns": Condition,
        "noise at 10 dB, echo": lambda: Condition(1, room(random), noise(random), 10),
        "telephone": lambda: Condition(1, None, noise(random), 25, (300, 3400)),
    }
    for kind, condition in kinds.items():
        row = [kind]
        for counts in (1, 1), (2, 2), (3, 4):
            figures = []
            for pool, (count, seconds) in product(pools, zip(counts, (60, 300), strict=True)):
                voices = [pool[n] for n in random.permutation(len(pool))[:count]]
                samples, turns = dialogue(voices, seconds, kind == "quick turns", random)
                whole = utterance_from_samples(condition().apply(samples, random), RATE)
                found = spans_of(senone.segment(whole))
                is_right = len({turn[0] for turn in found}) == len({turn[0] for turn in turns})
                figures.append((is_right, errors(turns, found)[1]))
            right, confused = np.transpose(figures)
            row.append(f"{right.sum():.0f} of {len(right)}; {confused.mean():.1f}%")
        yield row


def long_rows(corpora, work, models):
    clips = in_random_turns(senone.read_corpus(corpora / "mboshi" / "train").utterances, 3)
    turns = join(clips[:3200], path := work / "long.wav")
    commands = {"segment": ("-o", work / "long.rttm")}
    if "mboshi" in models:
        commands["transcribe"] = "-o", work / "long.stm", "-m", models["mboshi"]
    for name, arguments in commands.items():
        seconds, megabytes, _ = run(*SENONE, name, path, *arguments, "--overwrite")
        hours, speed = turns[-1].end / 3600, turns[-1].end / seconds
        yield [name, f"{hours:.2f}", f"{seconds:.1f}", f"{speed:.0f}", f"{megabytes:.0f}"]


def main(corpora, work, *words):
    corpora, work = Path(corpora), Path(work)
    models = dict(word.split("=", 1) for word in words if "=" in word)
    work.mkdir(parents=True, exist_ok=True)
    if "errors" in words:
        header = ["Recording", "Speakers", "Found", "Wrong turns", "DER", "Confused", "Missed"]
        rows = (dev_row(corpora, work, models, *pair) for pair in DIALOGUES)
        print_table([*header, "False", *["WER as files", "WER raw"] * bool(models)], rows)
    if "counts" in words:
        print_table(["Right count; confused", "1 speaker", "2", "3 or 4"], count_rows(corpora))
    if "long" in words:
        header = ["Command", "Hours", "Seconds", "Times real time", "MB"]
        print_table(header, long_rows(corpora, work, models))


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    with senone.using_jobs(None):  # which holds BLAS to one thread
        main(*sys.argv[1:])
