"""Time senone beside Kaldi: whole commands, from WAV to result, on all cores.

    python benchmarks/compare.py DATA WORK --peer COMMAND [--only CORPUS...]

DATA is that of recipes.py, and its `train` and `dev` are Kaldi data directories. The peer is a
command that drives Kaldi and prints one JSON object for each of:

    COMMAND train  WORK DATA LEXICON [options]        total_s
    COMMAND decode WORK sat DATA ARPA                 decode_s, wer
    COMMAND align  WORK sat DATA                      align_s

Where a corpus has no lexicon and no LM, the peer gets letters as phones and a word trigram of the
transcripts. Every run is kept in WORK and used again; a ratio is fair only from a new WORK.
"""

import argparse
import json
import os
from pathlib import Path
from statistics import median

from measure import BLAS_PINS, SENONE, kept, median_run, print_table, run
from recipes import SEEDS, System

# Its own recipe gives so small a corpus a smaller model.
PEER_OPTIONS = {"libri": (), "mboshi": (), "an4": ("--leaves", 1800, "--gaussians", 9000)}
HEADER = ["Corpus", "Job", "senone, s", "Kaldi, s", "Ratio", "Pinned", "MB", "Kaldi's MB"]


def peer_inputs(corpus, folder):
    """The lexicon and the LM."""
    if (corpus / "lexicon.txt").exists():
        return corpus / "lexicon.txt", corpus / "lm.arpa"
    lines = (corpus / "train" / "text").read_text("utf-8").splitlines()
    sentences = [line.split()[1:] for line in lines]
    (text := folder / "text.txt").write_text("\n".join(map(" ".join, sentences)), "utf-8")
    run(*SENONE, "lm", "train", text, "-o", folder / "lm.arpa", "--overwrite")
    words = sorted({word for sentence in sentences for word in sentence})
    entries = (f"{word} {' '.join(word)}\n" for word in words)
    (folder / "lexicon.txt").write_text("".join(entries), "utf-8")
    return folder / "lexicon.txt", folder / "lm.arpa"


def peer_runs(corpus, work, peer):
    """Its figures for each job in turn, so that ours are measured right after them."""
    (folder := work / "peer" / corpus.name).mkdir(parents=True, exist_ok=True)
    lexicon, lm = peer_inputs(corpus, folder)

    def measured(action, field, *words):
        def measure():
            done = run(peer, action, folder, *words)
            figures = json.loads(done.output)
            return figures | {"seconds": figures[field], "megabytes": done.megabytes}

        return kept(folder / f"{action}.json", measure)

    yield measured("train", "total_s", corpus / "train", lexicon, *PEER_OPTIONS[corpus.name])
    yield measured("decode", "decode_s", "sat", corpus / "dev", lm)
    yield measured("align", "align_s", "sat", corpus / "train")


def speed_row(job, runs, peer, command=None, file=None):
    """The medians of `runs`, which are seconds and megabytes; and one pinned run of `command`."""
    seconds, megabytes = map(median, zip(*runs, strict=True))
    pinned = ""
    if command and any(name in os.environ for name in BLAS_PINS):
        pinned = f"{peer['seconds'] / kept(file, lambda: run(*command, pinned=True).seconds):.1f}"
    times = (f"{figure:.1f}" for figure in (seconds, peer["seconds"], peer["seconds"] / seconds))
    return job, *times, pinned, f"{megabytes:,.0f}", f"{peer['megabytes']:,.0f}"


def speed_rows(corpus, work, peer):
    system, peers = System(corpus, work), peer_runs(corpus, work, peer)

    def file(name):
        return work / f"{corpus.name}-{name}.json"

    training, trials = next(peers), [*map(system.trial, range(SEEDS))]
    # The pins change the rounding, and so the model, which must not take the place of seed 0's.
    command, runs = system.training(0, work / "other.senone"), [t["train"] for t in trials]
    yield speed_row("Train", runs, training, command, file("train-pinned"))
    if corpus.name == "libri":
        alone = kept(file("one-thread"), lambda: median_run(*command, "-j", 1)[:2])
        yield speed_row("Train on one thread", [alone], training)
        yield speed_row("Train `best`", [System(corpus, work, "best").trial(0)["train"]], training)
    runs, command = [trial["transcribe"] for trial in trials], system.transcribing(0)
    yield speed_row("Transcribe", runs, next(peers), command, file("transcribe-pinned"))
    aligning = next(peers)
    runs = kept(file("align"), lambda: [run(*system.aligning(0))[:2] for _ in range(3)])
    yield speed_row(
        "Align the training set", runs, aligning, system.aligning(0), file("align-pinned")
    )


def main(options):
    def rows():
        for name in options.only:
            for row in speed_rows(options.data / name, options.work, options.peer):
                yield f"`{name}`", *row

    print_table(HEADER, rows())
    decodes = ([*peer_runs(options.data / n, options.work, options.peer)][1] for n in options.only)
    print()
    header = ["", *(f"`{name}`" for name in options.only)]
    print_table(header, [["Kaldi's WER", *(f"{decode['wer']:.1f}" for decode in decodes)]])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    for name in ("data", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--peer", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=PEER_OPTIONS, default=[*PEER_OPTIONS])
    main(parser.parse_args())
