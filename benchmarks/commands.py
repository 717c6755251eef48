"""Every command but the plain ones, on three sizes of input, beside what it cannot do without.

    python benchmarks/commands.py DATA MODEL WORK [--only PATTERN] [--cpu]

DATA holds the unpacked corpus `libri`, and MODEL is a `standard` model of it. The inputs are made
in WORK, once. Times are of whole commands on all cores, from one run each. The baseline, the
ratio and the memory are for the largest input, which a job's name describes; the usual one is a
tenth of it, and the small one a hundredth or a single utterance.
"""

import argparse
import os
import random
import re
import shlex
import shutil
import sys
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import soundfile
from dialogues import RATE, in_random_turns, join
from elan import tiers_of, write
from measure import SENONE, print_table, run
from sentences import cues_of, write_srt, written

import senone
from senone import lm
from senone.corpus import read_audio
from senone.lexicon import Lexicon

HEADER = ["Job", "Small, s", "Usual, s", "Ten times, s", "Baseline, s", "Ratio", "MB"]
SHARES = {"small": 0.01, "usual": 0.1, "large": 1.0}
DECODED = 0.2  # of the speech, for the jobs that search it
TERMS, SENTENCES, SCORED = 1000, 60_000, 10_000

# Each runs in the folder of its inputs. A limit's name is shown.
LIMITS = {
    "start-up": "pronounce THE -m {model}",
    "reading": "-c 'import numba, pathlib, soundfile\n"
    'for file in pathlib.Path("files").rglob("*.wav"): soundfile.read(file, dtype="float32")\'',
    "splitting": """-c 'import numba; set(open("sentences.txt").read().split())'""",
    "printing": """-c 'import senone; gaussians = senone.load("model.senone").acoustic.mixtures
for row in (*gaussians.means, *gaussians.variances): " %.9g" * len(row) % (*row.tolist(),)'""",
    "parsing": """-c 'import numba, pathlib, re
for file in pathlib.Path("htk").iterdir():
    [*map(float, re.findall(rb" (-?\\d+[.]\\d+)", text := file.read_bytes()))], text.split()'""",
    "`features`": "features talk/talk.wav -o out/features.npz",
    "`check`": "check files -m {model}",
    "`train`": "train files --lexicon {libri}/lexicon.txt -o out/model.senone",
    "`align`": "align files -m {model} -o out",
    "`align`, one file": "align plain -m {model} -o out",
    "`align`, spaced": "align spaced -m {model} --lexicon han.dict -o out",
    "`transcribe`": "transcribe files -m {model} -o out/words.txt",
    "`transcribe`, clips": "transcribe few -m {model} -o out/words.txt",
    "`score`": "score reference.txt hypothesis.txt",
}
DRAFT = "transcribe -m {model} -o out/draft.eaf"
SEARCH = "search few -m {model} -o out/hits.csv --words"
JOBS = [
    ("3,000 two-word files over the same speech whole: `train`", "`train`", ("files", "tiny")),
    ("The same: `align`", "`align`", ("files", "tiny")),
    ("The same: `transcribe`", "`transcribe`", ("files", "tiny")),
    ("`segment`, 35 min", "`features`", "segment talk/talk.wav -o out/talk.eaf"),
    ("`transcribe` to ELAN, 7 min", "`transcribe`, clips", f"{DRAFT} draft/talk.wav"),
    ("Filling in ELAN, 7 min", "`transcribe`, clips", f"{DRAFT} empty/talk.eaf"),
    ("`align` ELAN, 35 min", "`align`", "align talk/talk.eaf -m {model} -o out --format eaf"),
    ("`adapt`, 35 min", "`align`", "adapt files -m {model} -o out/model.senone"),
    ("`search`, 7 min", "`transcribe`, clips", f"{SEARCH} terms.txt --work out/index"),
    ("`search` again, 1,000 terms", "start-up", f"{SEARCH} terms.txt --work index"),
    ("A book to WebVTT, 35 min", "`align`, one file", ("plain", "book --format vtt")),
    ("A book to clips", "`align`, one file", ("plain", "book --format clips")),
    ("Retiming subtitles", "`align`, one file", ("plain", "film --format srt")),
    ("`align` with no spaces", "`align`, spaced", ("spaced", "unspaced")),
    ("`align --report`", "`align`", ("files", "files --report out/page.html")),
    ("`check`, 35 min", "reading", "check files --lexicon {libri}/lexicon.txt"),
    ("`check`, 600 numbers and acronyms", "`check`", ("files", "readings")),
    ("`features`, 35 min", "reading", "features files -o out/features.npz"),
    ("`score`, 370,000 words", "splitting", "score reference.txt hypothesis.txt"),
    ("`score --report`", "`score`", ("hypothesis.txt", "hypothesis.txt --report out/page.html")),
    ("`pronounce`, 1,000 new words", "start-up", "pronounce {new_words} -m {model}"),
    ("`lm train`, 900,000 words", "splitting", "lm train sentences.txt -o out/lm.arpa"),
    ("`lm perplexity`, as many", "splitting", "lm perplexity lm.arpa sentences.txt"),
    ("`inspect`, 30,000 words", "start-up", "inspect model.senone"),
    ("`export` to HTK", "printing", "export model.senone -o out/htk"),
    ("`import` of that", "parsing", "import htk -o out/model.senone"),
]
"""Name, limit and command; or for that, what to replace in the limit's."""


def part(items, share):
    return items[: max(round(share * len(items)), 1)]


def write_files(folder, utterances):
    for utterance in utterances:
        path = folder / utterance.speaker / f"{utterance.id}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        if utterance.start or utterance.end:
            soundfile.write(path, read_audio(utterance, RATE), RATE)
        else:
            path.symlink_to(utterance.audio.absolute())
        path.with_suffix(".lab").write_text(utterance.text, "utf-8")


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")


def two_word_utterances(utterances, words):
    """The same speech, cut in the middle of every second gap between words."""
    for whole in utterances:
        pairs = [words[whole.id][n : n + 2] for n in range(0, len(words[whole.id]), 2)]
        cuts = [0, *((one[-1].end + two[0].start) / 2 for one, two in pairwise(pairs)), None]
        for n, (pair, (start, end)) in enumerate(zip(pairs, pairwise(cuts), strict=True)):
            text = " ".join(word.label for word in pair)
            yield replace(whole, id=f"{whole.id}-{n:03d}", text=text, start=start, end=end)


def write_dialogues(folder, utterances):
    """All speech with its transcripts and translations in ELAN; a part raw, and with empty ones."""
    for name, share in ("talk", 1), ("draft", DECODED), ("empty", DECODED):
        (folder / name).mkdir()
        turns = join(in_random_turns(part(utterances, share), None), folder / name / "talk.wav")
        if name != "draft":
            texts = [turn.text * (name == "talk") for turn in turns]
            write(folder / name / "talk.eaf", tiers_of(turns, texts))


def write_books(folder, utterances, words):
    """One recording with its words alone, with punctuation, and with subtitles that are late."""
    for name in ("plain", "book", "film"):
        (folder / name).mkdir()
    turns = join(utterances, audio := folder / "plain/book.wav")
    sentences = [
        [replace(w, start=turn.start + w.start, end=turn.start + w.end) for w in words[turn.id]]
        for turn in turns
    ]
    rng, cues = random.Random(0), cues_of(sentences, faults=False)
    write_lines(folder / "plain/book.txt", [" ".join(turn.text for turn in turns)])
    write_lines(folder / "book/book.txt", (written(sentence, rng) for sentence in sentences))
    write_srt(folder / "film/book.srt", [(start + 3, end + 3, text) for start, end, text in cues])
    for name in ("book", "film"):
        (folder / name / audio.name).symlink_to(audio.absolute())


def write_unspaced(folder, utterances, model):
    """A Han character stands for each three letters, so that there are many ways to cut."""
    characters = {}

    def han(word):
        codes = (characters.setdefault(s, len(characters)) for s in re.findall(".{1,3}", word))
        return "".join(chr(0x4E00 + code) for code in codes)

    words = dict.fromkeys(word for utterance in utterances for word in utterance.text.split())
    entries = (f"{han(w)} {' '.join(way.phones)}" for w in words for way in model.pronounce(w))
    write_lines(folder / "han.dict", entries)
    for name, space in ("spaced", " "), ("unspaced", ""):
        texts = (space.join(map(han, utterance.text.split())) for utterance in utterances)
        write_files(folder / name, (replace(u, text=next(texts)) for u in utterances))


def with_readings(text, rng):
    """Every tenth word becomes a number, an amount, a date or an acronym."""
    words = text.lower().split()
    for n in range(5, len(words), 10):
        number, letters = rng.randrange(3000), "".join(rng.choices("BCDKMNPRSTX", k=3))
        forms = f"{number}", f"${number}.50", f"{number}kg", f"May {1 + number % 28}", letters
        words[n] = rng.choice(forms)
    return " ".join(words)


def write_texts(folder, share, train):
    """Sentences of the training set's words, and a transcription with a fifth of them wrong."""
    rng, words = np.random.default_rng(0), np.array(" ".join(u.text for u in train).split())
    truth = rng.choice(words, (round(share * SCORED), 37))
    errors = np.where(rng.random(truth.shape) < 0.2, rng.choice(words, truth.shape), truth)
    for name, rows in ("reference", truth), ("hypothesis", errors):
        lines = (f"s{n % 50}-{n} {' '.join(row)}" for n, row in enumerate(rows.tolist()))
        write_lines(folder / f"{name}.txt", lines)
    sentences = rng.choice(words, (round(share * SENTENCES), 15)).tolist()
    write_lines(folder / "sentences.txt", map(" ".join, sentences))
    terms = part([*dict.fromkeys(word for word in words.tolist() if len(word) > 5)][:TERMS], share)
    write_lines(folder / "terms.txt", terms)
    write_lines(folder / "new.txt", (one[:4] + two[-4:] for one, two in pairwise(["A", *terms])))


def make_inputs(libri, model_file, work):
    model, train = senone.load(model_file), senone.read_corpus(libri / "train").utterances
    dev = senone.read_corpus(libri / "dev")
    words = {alignment.id: alignment.words for alignment in model.align_corpus(dev)}
    for size, share in SHARES.items():
        shutil.rmtree(folder := work / size, ignore_errors=True)
        utterances, rng = part(dev.utterances, share), random.Random(0)
        write_files(folder / "files", utterances)
        write_files(folder / "few", part(utterances, DECODED))
        write_files(folder / "tiny", two_word_utterances(utterances, words))
        readings = (replace(u, text=with_readings(u.text, rng)) for u in utterances)
        write_files(folder / "readings", readings)
        write_dialogues(folder, utterances)
        write_books(folder, utterances, words)
        write_unspaced(folder, utterances, model)
        write_texts(folder, share, train)
        lm.save_lm(lm.train(lm.read_sentences(folder / "sentences.txt")), folder / "lm.arpa")
        known = {word: model.pronounce(word) for word in part([*model.lexicon.spellings], share)}
        smaller = replace(model, lexicon=Lexicon(known)) if share < 1 else model
        smaller.save(folder / "model.senone")
        senone.export_model(smaller, folder / "htk")
        model.index(folder / "few", work=folder / "index")
    (work / "made").touch()


def rows(data, model, work, only="", cpu=False):
    """The table under `HEADER`: the jobs whose names match `only`, in wall or else `cpu` time."""
    libri, model, work = Path(data, "libri").resolve(), Path(model).resolve(), Path(work).resolve()
    if not (work / "made").exists():
        make_inputs(libri, model, work)

    @cache
    def measured(command, size):
        """Seconds and megabytes. A run that had to compile does not count."""
        paths = {"model": shlex.quote(str(model)), "libri": shlex.quote(str(libri))}
        new_words = (work / size / "new.txt").read_text().replace("'", "")
        words = shlex.split(command.format(**paths, new_words=new_words))
        program = [sys.executable] if words[0] == "-c" else SENONE
        in_folder = "sh", "-c", 'cd "$0" && exec "$@" 2>messages', work / size
        for _ in range(2):
            shutil.rmtree(work / size / "out", ignore_errors=True)
            before, done = sum(os.times()[2:4]), run(*in_folder, *program, *words)
            if "Compiling" not in (work / size / "messages").read_text():
                break
        return sum(os.times()[2:4]) - before if cpu else done.seconds, done.megabytes

    for name, limit, command in JOBS:
        if not re.search(only, name):
            continue
        if not isinstance(command, str):
            command = LIMITS[limit].replace(*command)
        (small, _), (usual, _), (large, megabytes) = (measured(command, size) for size in SHARES)
        least = measured(LIMITS[limit], "large")[0]
        times = (f"{seconds:.1f}" for seconds in (small, usual, large))
        yield name, *times, f"{least:.1f}: {limit}", f"{large / least:.1f}", f"{megabytes:.0f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    for name in ("data", "model", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--only", default="", help="the jobs whose names match this")
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine")
    print_table(HEADER, rows(**vars(parser.parse_args())))
