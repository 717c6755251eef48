"""Measure the built-in model's alignment: exactness, and long recordings.

    python benchmarks/alignment.py TIMIT CORPUS

TIMIT has a folder for each speaker with .wav, .wrd and .phn files. CORPUS is English speech at
16 kHz, which is joined into one recording.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
import soxr
from measure import SENONE, median_run, print_table, run

import senone
from senone.corpus import read_audio
from senone.labels import read_alignments

RATE = 16_000
RANDOM = np.random.default_rng(0)
CONDITIONS = {
    "As recorded": lambda x: (x, RATE),
    "At 8 kHz": lambda x: (soxr.resample(x, RATE, 8000), 8000),
    "In white noise, 10 dB SNR": lambda x: (x + RANDOM.normal(0, x.std() / 10**0.5, len(x)), RATE),
}


def write(path, samples, rate, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path.with_suffix(".wav"), samples, rate)
    path.with_suffix(".lab").write_text(text, "utf-8")
    return path.with_suffix(".wav")


def exactness(timit, work):
    for n, (name, spoil) in enumerate(CONDITIONS.items()):
        for words in timit.glob("*/*.wrd"):
            text = " ".join(words.read_text().split()[2::3])
            samples = soundfile.read(words.with_suffix(".wav"))[0]
            write(work / f"in{n}" / words.relative_to(timit), *spoil(samples), text)
        run(*SENONE, "align", work / f"in{n}", "-o", work / f"out{n}")
        score = senone.score_boundaries(timit, work / f"out{n}")
        for level, errors in (("words", score.words), ("phones", score.phones)):
            shares = (f"{errors.within[limit]:.1f}" for limit in (10, 20, 25, 50))
            yield f"{name}: {level}", *shares, f"{errors.mean_error:.1f}"


def agreement(wanted, found):
    """The share of words whose start and end are both within 50 ms of their `wanted` times."""
    starts = np.array([word.start for word in found])
    near = 0
    for label, start, end in wanted:
        first, stop = np.searchsorted(starts, [start - 0.05, start + 0.05])
        near += any(w.label == label and abs(w.end - end) <= 0.05 for w in found[first:stop])
    return f"{100 * near / len(wanted):.1f}"


def lengths(corpus, timit, work):
    utterances = senone.read_corpus(corpus).utterances
    pieces = [read_audio(each, RATE) for each in utterances]
    apart = senone.Model.english().align_corpus(corpus).utterances
    other = np.concatenate([soundfile.read(path)[0] for path in sorted(timit.glob("*/*.wav"))[:30]])
    other = other[: 60 * RATE] * pieces[0].std() / other.std()
    paragraph = range(len(pieces) // 2, len(pieces) // 2 + 4)
    for name, front, cut in (
        ("Joined", other[:0], ()),
        (
            "Joined, with a minute of other speech first and four utterances' text cut",
            other,
            paragraph,
        ),
    ):
        starts = np.cumsum([len(front), *map(len, pieces)]) / RATE
        kept = [n for n in range(len(pieces)) if n not in cut]
        wanted = [
            (w.label, starts[n] + w.start, starts[n] + w.end) for n in kept for w in apart[n].words
        ]
        text = "\n".join(utterances[n].text for n in kept)
        audio = write(work / "long", np.concatenate([front, *pieces]), RATE, text)
        done = median_run(
            *SENONE, "align", audio, "-o", work / "long-out", "--format", "json", "--overwrite"
        )
        found = read_alignments(work / "long-out" / "long.json")[0].words
        yield (
            name,
            f"{starts[-1]:.0f}",
            f"{done.seconds:.1f}",
            f"{done.megabytes:.0f}",
            agreement(wanted, found),
        )


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    timit, corpus = map(Path, sys.argv[1:])
    with tempfile.TemporaryDirectory() as folder:
        header = ["Boundaries", "% within 10 ms", "20 ms", "25 ms", "50 ms", "Mean error, ms"]
        print_table(header, exactness(timit, Path(folder)))
        print()
        header = ["Recording", "Audio, s", "Time, s", "MB", "% of words within 50 ms"]
        print_table(header, lengths(corpus, timit, Path(folder)))
