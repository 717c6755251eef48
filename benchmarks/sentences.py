"""Measure sentences, clips and retimed subtitles on a corpus's clips, joined by speaker.

    python benchmarks/sentences.py book CORPUS [--faults] [--model MODEL]
    python benchmarks/sentences.py subtitles CORPUS [--faults] [--model MODEL]
    python benchmarks/sentences.py film CORPUS

The reference is the alignment of each clip alone with its true transcript. A sentence ends with
each clip and at each pause of 0.5 s, and a clause at 0.2 s. With `--faults`, the text of one
sentence in five has a word added, removed or replaced. `film` needs ffmpeg and two hours of speech.
"""

import argparse
import random
import resource
import subprocess
import tempfile
from dataclasses import replace
from itertools import accumulate, groupby, pairwise
from pathlib import Path

import numpy as np
import soundfile
from dialogues import RATE, join
from measure import SENONE, print_table, run

import senone
from senone.alignment.clips import clips_of
from senone.alignment.outputs import AlignmentFolder
from senone.corpus import Corpus, split_words
from senone.labels.subtitles import Subtitles

SLACK = 0.1  # seconds that an edge may lie within the reference's word


def aligned(corpus, model):
    return senone.load(model).align_corpus(corpus) if model else senone.align_corpus(corpus)


def readings(corpus, folder, model, together=False):
    """The path of each speaker's recording, and its sentences as lists of timed words."""
    words = {a.id: a.words for a in aligned(corpus, model) if not a.unspoken}
    clips = sorted((u for u in corpus.utterances if u.id in words), key=lambda u: u.speaker)
    for n, (_, own) in enumerate(groupby(clips, lambda u: together or u.speaker)):
        sentences = []
        for turn in join(list(own), path := folder / f"{n}.wav"):
            sentences.append([])
            for before, word in pairwise([None, *words[turn.id]]):
                if before and word.start - before.end > 0.5:
                    sentences.append([])
                times = {"start": turn.start + word.start, "end": turn.start + word.end}
                sentences[-1].append(replace(word, **times))
        yield path, sentences


def written(words, rng, vocabulary=()):
    """With capitals, commas, a stop and perhaps quotes; given a `vocabulary`, perhaps a fault."""
    labels = [word.label.lower() for word in words]
    for n, (word, following) in enumerate(pairwise(words)):
        labels[n] += "," * (following.start - word.end > 0.2)
    if vocabulary and len(labels) > 2 and rng.random() < 0.2:
        n, (removed, added) = rng.randrange(len(labels)), rng.choice([(1, 0), (0, 1), (1, 1)])
        labels[n : n + removed] = rng.choices(vocabulary, k=added)
    text = " ".join(labels).rstrip(",").capitalize() + rng.choice("......?!")
    return rng.choice(["{}", "{}", "{}", '"{}"', "“{}”"]).format(text)


def heading(rng, vocabulary):
    title, number = " ".join(rng.choices(vocabulary, k=rng.randint(1, 4))), rng.randint(1, 30)
    forms = [
        f"Chapter {number}",
        f"CHAPTER {'I' * (1 + number % 3)}.",
        title.title(),
        title.upper(),
    ]
    return rng.choice([*forms, f"{number}. {title.title()}", "I" * (1 + number % 3)])


def vocabulary_of(sentences):
    return [word.label.lower() for sentence in sentences for word in sentence]


def book(corpus, folder, options):
    rng, truths = random.Random(0), {}
    for path, sentences in readings(corpus, folder, options.model, options.together):
        vocabulary, parts, is_heading = vocabulary_of(sentences), [], []
        for words in sentences:
            if rng.random() < 0.15:
                parts.append(f"\n\n{heading(rng, vocabulary)}\n\n")
                is_heading.append(True)
            parts.append(written(words, rng, vocabulary * options.faults) + rng.choice("   \n"))
            if len(words) < 5 and rng.random() < 0.3:  # A heading that is read.
                parts[-1] = f"\n\n{' '.join(word.label for word in words).title()}\n\n"
            is_heading.append(False)
        path.with_suffix(".txt").write_text("".join(parts), "utf-8")
        spans = pairwise(accumulate(map(len, parts), initial=0))
        truths[path.stem] = sentences, list(zip(spans, is_heading, strict=True))
    counts = {name: [] for name in ("edges", "headings", "kept", "right")}
    for alignment in aligned(senone.read_corpus(folder), options.model):
        sentences, spans = truths[alignment.id]
        inside = [
            ([s for s in alignment.sentences if start <= s.span[0] < end], is_heading, end)
            for (start, end), is_heading in spans
        ]
        counts["headings"] += [not any(s.spoken for s in ours) for ours, h, _ in inside if h]
        ends = [0, *(words[-1].end for words in sentences)]
        starts = [*(words[0].start for words in sentences), alignment.end]
        for n, (ours, _, end) in enumerate(item for item in inside if not item[1]):
            is_closed = bool(ours) and ours[-1].span[1] <= end
            counts["edges"] += [
                bool(ours) and ends[n] - SLACK <= ours[0].start <= starts[n] + SLACK,
                is_closed and ends[n + 1] - SLACK <= ours[-1].end <= starts[n + 1] + SLACK,
            ]
        words = [word for sentence in sentences for word in sentence]
        for clip in clips_of(alignment):
            counts["kept"].append(not clip.reasons)
            heard = [w.label for w in words if clip.start < (w.start + w.end) / 2 < clip.end]
            is_right = letters(heard) == letters(split_words(clip.text))
            counts["right"] += [is_right] * (not clip.reasons)
    names = "Edges in the right pause", "Headings marked unread", "Clips kept", "Of those, right"
    print_table(names, [[f"{sum(marks)} of {len(marks)}" for marks in counts.values()]])


def letters(words):
    return [*filter(str.isalnum, "".join(words).lower().upper())]


def write_srt(path, cues):
    def clock(time):
        return f"{time // 3600:02.0f}:{time // 60 % 60:02.0f}:{time % 60:06.3f}".replace(".", ",")

    blocks = (
        f"{n}\n{clock(a)} --> {clock(b)}\n{text}\n\n" for n, (a, b, text) in enumerate(cues, 1)
    )
    path.write_text("".join(blocks), "utf-8")


def cues_of(sentences, faults):
    """Of up to twelve words. They linger for up to a second, as a subtitler's do."""
    rng, vocabulary = random.Random(0), vocabulary_of(sentences) * faults
    runs = [run for words in sentences for run in np.array_split(words, 1 + len(words) // 13)]
    limits = [*(run[0].start for run in runs[1:]), runs[-1][-1].end]
    return [
        (run[0].start, min(run[-1].end + rng.random(), limit), written(run, rng, vocabulary))
        for run, limit in zip(runs, limits, strict=True)
    ]


def subtitles(corpus, folder, options):
    truths, kinds = {}, ("3 s late", "4% slow", "20 s cut from the audio")
    for path, sentences in readings(corpus, folder, options.model, options.together):
        cues, samples = cues_of(sentences, options.faults), soundfile.read(path, dtype="int16")[0]
        times, cut = np.array([cue[:2] for cue in cues]), len(samples) / RATE / 2
        for kind, (rate, shift) in zip(kinds, [(1, 3), (1.04, 0), (1, 0)], strict=True):
            stem, truth, kept = folder / "films" / f"{path.stem}-{kind[0]}", times, samples
            if "cut" in kind:  # The cues that it touches have no true times.
                kept = np.delete(samples, slice(round(cut * RATE), round((cut + 20) * RATE)))
                truth = times[:] - 20 * (times[:, :1] > cut)
                truth[(times[:, 1] > cut) & (times[:, 0] < cut + 20)] = np.nan
            stem.parent.mkdir(exist_ok=True)
            soundfile.write(stem.with_suffix(".wav"), kept, RATE)
            moved = [(rate * start + shift, rate * end + shift, text) for start, end, text in cues]
            write_srt(stem.with_suffix(".srt"), moved)
            truths[stem.name] = kind, truth
    films = senone.read_corpus(folder / "films")
    AlignmentFolder(films, folder / "out", ["srt"]).write(aligned(films, options.model))
    errors = {kind: [] for kind in kinds}
    for name, (kind, truth) in truths.items():
        errors[kind] += errors_of(folder / "out" / f"{name}.srt", truth)
    rows = (
        [kind, f"{sum(np.less(e, 0.3))} of {len(e)}", f"{max(e):.2f}"] for kind, e in errors.items()
    )
    print_table(["Subtitles", "Cues with both edges within 0.3 s", "Worst (s)"], rows)


def errors_of(path, truth):
    errors = np.abs([caption[:2] for caption in Subtitles.read(path).captions] - truth).max(1)
    return errors[np.isfinite(errors)].tolist()


def film(corpus, folder, options):
    lengths = accumulate(senone.corpus.audio_info(u).duration + 0.25 for u in corpus.utterances)
    corpus = Corpus(corpus.utterances[: sum(length < 7220 for length in lengths)])
    ((path, sentences),) = readings(corpus, folder, None, together=True)
    cues, video = cues_of(sentences, False), folder / "film.mp4"
    write_srt(folder / "film.srt", [(start + 3, end + 3, text) for start, end, text in cues])
    picture = ["-f", "lavfi", "-i", "color=size=64x48:rate=1", "-shortest"]
    sound = ["-ar", "48000", "-ac", "2", "-c:a", "aac", "-aac_coder", "fast", "-b:a", "96k"]
    subprocess.run(["ffmpeg", "-v", "error", "-i", path, *picture, *sound, video], check=True)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = run(*SENONE, "align", video, "-o", folder / "out", "--format", "srt")
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])
    errors = errors_of(folder / "out" / "film.srt", np.array([cue[:2] for cue in cues]))
    figures = (
        f"{done.seconds:.0f}",
        f"{seconds:.0f}",
        f"{done.megabytes:.0f}",
        sum(np.less(errors, 0.3)),
        len(errors),
    )
    print_table(["Seconds", "CPU seconds", "MB", "Cues within 0.3 s", "Cues"], [figures])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["book", "subtitles", "film"])
    parser.add_argument("corpus")
    parser.add_argument("--model")
    parser.add_argument("--faults", action="store_true")
    parser.add_argument("--together", action="store_true", help="one recording of all speakers")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        globals()[options.table](senone.read_corpus(options.corpus), Path(folder), options)
