"""Whole commands on unusual inputs, each beside the same job on a plain input, or a lower limit.

    python benchmarks/inputs.py CORPUS MODEL TEXT WORK [--only PATTERN]

CORPUS holds the corpus `dev` and `lexicon.txt`, MODEL was trained with that lexicon, and TEXT is a
text in its language, of which 60,000 sentences are used. The inputs are made in WORK, once. All
speech is that of `dev`; `transcribe` gets an eighth of it. Each command runs once, on all cores.
"""

import argparse
import os
import random
import re
import shutil
import sys
from dataclasses import replace
from functools import cache
from itertools import groupby, islice
from pathlib import Path

import soundfile
from measure import SENONE, print_table, run

from senone import Model, lm, read_corpus
from senone.corpus import read_audio
from senone.lexicon import read_lexicon
from senone.lexicon.g2p import with_g2p
from senone.runtime.parallel import run_shards

LARGE_LEXICON = 200_000
WORDS_A_TINY_FILE = 2
PART = 8
SENTENCES = 60_000
DECODE = """import pathlib, sys, soundfile, concurrent.futures as futures
files = [p for p in pathlib.Path(sys.argv[1]).rglob("*.*") if p.suffix != ".lab"]
with futures.ThreadPoolExecutor(int(sys.argv[2])) as pool:
    sum(pool.map(lambda path: len(soundfile.read(path, dtype="float32")[0]), files))"""
KENLM = """import kenlm, sys
model = kenlm.Model(sys.argv[1])
sum(map(model.score, open(sys.argv[2])))"""


def write_corpus(folder, utterances, rate=16000, suffix=".wav"):
    """Both all of the utterances and the first part of each real speaker's."""
    speakers = [list(own) for _, own in groupby(utterances, lambda each: each.audio.parent)]
    part = {each.id for own in speakers for each in own[: len(own) // PART]}

    def write(each):
        path = folder / "all" / each.speaker / f"{each.id}{suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, read_audio(each, rate), rate)
        path.with_suffix(".lab").write_text(each.text)
        if each.id in part:
            (folder / "part" / each.speaker).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder / "part" / each.speaker)

    run_shards(write, utterances)


def tiny_utterances(corpus, model):
    """The same speech, cut between words."""
    by_id = {each.id: each for each in corpus.utterances}
    for alignment in model.align_corpus(corpus):
        words, whole = alignment.words, by_id[alignment.id]
        firsts = range(0, len(words), WORDS_A_TINY_FILE)
        cuts = [0, *((words[n - 1].end + words[n].start) / 2 for n in firsts[1:]), None]
        for n, start, end in zip(firsts, cuts, cuts[1:], strict=False):
            text = " ".join(word.label for word in words[n : n + WORDS_A_TINY_FILE])
            yield replace(whole, id=f"{whole.id}-{n:03d}", text=text, start=start, end=end)


def write_texts(work, lexicon, text):
    """The text in the lexicon's words; and a large lexicon of compounds, strewn over that text."""
    said = {word: " ".join(ways[0].phones) for word, ways in lexicon.items()}
    spelling = cache(lambda word: word if word in lexicon else "<unk>")
    sentences = [
        [*map(spelling, words)]
        for words in islice(filter(None, lm.read_sentences(text)), SENTENCES)
    ]
    (work / "plain.txt").write_text("".join(f"{' '.join(words)}\n" for words in sentences))
    rng, stems = random.Random(0), list(said)
    endings = [word for word in stems if len(word) <= 3]
    while len(said) < LARGE_LEXICON:
        stem, ending, sentence = rng.choice(stems), rng.choice(endings), rng.choice(sentences)
        said.setdefault(stem + ending, f"{said[stem]} {said[ending]}")
        sentence.insert(rng.randrange(len(sentence)), stem + ending)
    (work / "large.txt").write_text("".join(f"{' '.join(words)}\n" for words in sentences))
    (work / "large.dict").write_text("".join(f"{w} {said[w]}\n" for w in sorted(said)))


def make_inputs(options):
    work, corpus, model = (
        options.work,
        read_corpus(options.corpus / "dev"),
        Model.load(options.model),
    )
    utterances, tiny = corpus.utterances, list(tiny_utterances(corpus, model))
    write_corpus(work / "plain", utterances)
    write_corpus(work / "narrow", utterances, rate=8000)
    write_corpus(work / "mp3", utterances, suffix=".mp3")
    write_corpus(work / "alone", [replace(each, speaker="one") for each in utterances])
    write_corpus(work / "tiny", tiny)
    write_corpus(work / "strangers", [replace(each, speaker=each.id) for each in tiny])
    write_texts(work, read_lexicon(options.corpus / "lexicon.txt"), options.text)
    replace(model, lexicon=with_g2p(read_lexicon(work / "large.dict"))).save(work / "large.senone")
    (work / "held-out.txt").write_text("".join(f"{each.text}\n" for each in utterances))
    for text, order, name in [("plain", 3, "plain"), ("plain", 5, "five"), ("large", 3, "large")]:
        words = "lm", "train", work / f"{text}.txt", "--order", order, "--overwrite"
        run(*SENONE, *words, "-o", work / f"{name}.arpa")
    (work / "made").touch()


def cases(options):
    """The input, the job, its command, and the name and command of its reference."""
    work, model, lexicon = options.work, options.model, options.corpus / "lexicon.txt"
    out = work / "out"

    def job(name, speech="plain", words=lexicon, arpa="plain", model=model):
        whole, part = (work / speech / p if speech else short for p in ("all", "part"))
        extra = () if words == lexicon else ("--lexicon", words)
        arguments = {
            "check": (whole, "--lexicon", words),
            "features": (whole, "-o", out / "features.npz"),
            "align": (whole, "-m", model, *extra, "-o", out / "aligned"),
            "adapt": (whole, "-m", model, *extra, "-o", out / "adapted.senone"),
            "train": (whole, "--lexicon", words, "-o", out / "trained.senone"),
            "transcribe": (part, "-m", model, *extra, "--lm", work / f"{arpa}.arpa"),
            "pronounce": ("Dukakis", "-m", model),
            "inspect": (model,),
            "lm train": (work / f"{arpa.replace('five', 'plain')}.txt", "-o", out / "lm.arpa")
            + ("--order", 5) * (arpa == "five"),
            "lm perplexity": (work / f"{arpa}.arpa", work / "held-out.txt"),
        }
        return (*SENONE, *name.split(), *arguments[name])

    def beside_plain(title, names, **changes):
        return [(title, name, job(name, **changes), "plain input", job(name)) for name in names]

    short = min((work / "plain" / "all").rglob("*.wav"), key=lambda p: abs(p.stat().st_size - 16e4))
    start = "importing Numba", (sys.executable, "-c", "import numba, soundfile")
    for name in ("check", "features", "align", "adapt"):
        yield "One file of 5 s", name, job(name, speech=None), *start
    yield "One file of 5 s", "transcribe", (*SENONE, "transcribe", short, "-m", model), *start
    for title, speech in [("MP3", "mp3"), ("Tiny files", "tiny")]:
        decode = sys.executable, "-c", DECODE, work / speech / "all", os.cpu_count()
        for name in ("check", "features"):
            yield title, name, job(name, speech), "decoding the files", decode
    jobs = "align", "transcribe", "train"
    yield from beside_plain("8 kHz", jobs, speech="narrow")
    yield from beside_plain("MP3", ("align",), speech="mp3")
    yield from beside_plain("One speaker", jobs, speech="alone")
    yield from beside_plain("Tiny files", ("align", "transcribe"), speech="tiny")
    yield from beside_plain("Tiny files, a speaker each", (*jobs, "adapt"), speech="strangers")
    yield from beside_plain("5-gram", ("lm train", "transcribe"), arpa="five")
    title = f"{LARGE_LEXICON:,} words"
    jobs = "lm train", "check", *jobs
    yield from beside_plain(title, jobs, words=work / "large.dict", arpa="large")
    yield from beside_plain(title, ("pronounce", "inspect"), model=work / "large.senone")
    for name, arpa in [("5-gram", "five"), (title, "large")]:
        peer = sys.executable, "-c", KENLM, work / f"{arpa}.arpa", work / "held-out.txt"
        yield name, "lm perplexity", job("lm perplexity", arpa=arpa), "KenLM", peer


def rows(options):
    @cache
    def measured(command):
        """Wall and CPU seconds, and megabytes. A run that had to compile does not count."""
        while True:
            shutil.rmtree(options.work / "out", ignore_errors=True)
            before, kernels = sum(os.times()[2:4]), compiled_kernels()
            done = run(*command)
            if compiled_kernels() == kernels:
                return done.seconds, sum(os.times()[2:4]) - before, done.megabytes

    for title, name, command, reference, other in cases(options):
        if re.search(options.only, f"{title} {name}"):
            (wall, cpu, megabytes), (their_wall, their_cpu, _) = measured(command), measured(other)
            figures = f"{wall:.1f}", f"{cpu:.1f}", f"{megabytes:.0f}"
            theirs = f"{their_wall:.1f}", f"{their_cpu:.1f}", f"{wall / their_wall:.1f}"
            yield title, f"`{name}`", *figures, reference, *theirs


def compiled_kernels():
    return sorted(path.stat().st_mtime for path in Path(lm.__file__).parents[1].rglob("*.nbc"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    for name in ("corpus", "model", "text", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--only", default="", help="the rows whose input and command match this")
    options = parser.parse_args()
    if not (options.work / "made").exists():
        make_inputs(options)
    header = ["Input", "Command", "s", "CPU s", "MB", "Reference", "s", "CPU s", "Times as long"]
    print_table(header, rows(options))
