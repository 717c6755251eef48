"""Time senone and a peer on one corpus: whole commands, from WAV to result, on all cores.

    python benchmarks/compare.py CORPUS WORK --peer COMMAND

CORPUS holds the Kaldi data directories `train` and `dev`, `lexicon.txt` and `lm.arpa`. The peer is
a command that drives Kaldi and prints one JSON object for each of:

    COMMAND train  WORK DATA LEXICON [options]        features_s, mono_s, tri_s, total_s
    COMMAND decode WORK STAGE DATA ARPA [options]     decode_s, wer
    COMMAND align  WORK STAGE DATA                    align_s

The peer's figures are kept in WORK and used again, as it takes many minutes; delete WORK/peer to
measure them anew.
"""

import argparse
import json
import os
import shlex
import shutil
from pathlib import Path

from measure import BLAS_PINS, SENONE, median_run, print_table, run

HEADER = [
    "Job",
    "senone, s",
    "Peer, s",
    "Ratio",
    "Ratio, pinned",
    "WER",
    "Peer's WER",
    "MB",
    "Peer's MB",
]


def peer_parser(description):
    """With the arguments that say where the corpus, the peer and its figures are."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--peer", type=Path, required=True)
    return parser


def peer_figures(arguments, name, action, *words):
    kept = arguments.work / "peer" / f"{name}.json"
    if not kept.exists():
        done = run(arguments.peer, action, kept.parent, *words)
        kept.write_text(json.dumps(json.loads(done.output) | {"megabytes": done.megabytes}))
    return json.loads(kept.read_text())


def row(times, job, words, peer, peer_seconds, wer=None):
    """With `times` of 0, a job is too long to run again with the pins."""
    command = (*SENONE, *words, "--overwrite")
    pinned = "-"
    # The pins change the rounding, and so the model. The runs without them must leave theirs.
    if times and any(name in os.environ for name in BLAS_PINS):
        pinned = f"{peer_seconds / run(*command, pinned=True).seconds:.1f}"
    ours = median_run(*command, times=max(times, 1))
    seconds = (
        f"{ours.seconds:.1f}",
        f"{peer_seconds:.1f}",
        f"{peer_seconds / ours.seconds:.1f}",
        pinned,
    )
    errors = (f"{wer():.1f}", f"{peer['wer']:.1f}") if wer else ("", "")
    return job, *seconds, *errors, f"{ours.megabytes:.0f}", f"{peer['megabytes']:.0f}"


def rows(arguments):
    corpus, work, times = arguments.corpus, arguments.work, arguments.times
    train, dev, lexicon, lm = (corpus / name for name in ("train", "dev", "lexicon.txt", "lm.arpa"))
    trained = peer_figures(
        arguments, "train", "train", train, lexicon, *shlex.split(arguments.peer_options)
    )
    decoded = {
        "fast": peer_figures(
            arguments, "tri", "decode", "tri", dev, lm, "--best-path", "--beam", 11
        ),
        "standard": peer_figures(arguments, "sat", "decode", "sat", dev, lm),
    }
    aligned = peer_figures(arguments, "align", "align", "sat", train)
    training = {
        "fast": sum(trained[f"{stage}_s"] for stage in ("features", "mono", "tri")),
        "standard": trained["total_s"],
    }

    if arguments.best:
        decoded["best"], training["best"] = decoded["standard"], training["standard"]

    def wer():
        return json.loads(run(*SENONE, "score", dev, work / "hyp.txt", "--json").output)["wer"]

    for recipe, peer in decoded.items():
        model = work / f"{recipe}.senone"
        words = ("train", train, "--lexicon", lexicon, "--recipe", recipe, "-o", model)
        if is_long := recipe == "best":
            shutil.rmtree(work / "stages", ignore_errors=True)
            words += ("--work", work / "stages")  # best.py can go on from there.
        yield row(0 if is_long else times, f"Train, `{recipe}`", words, trained, training[recipe])
        words = ("transcribe", dev, "-m", model, "--lm", lm, "-o", work / "hyp.txt")
        yield row(times, f"Transcribe, `{recipe}`", words, peer, peer["decode_s"], wer)
    words = ("align", train, "-m", work / "standard.senone", "-o", work / "aligned")
    yield row(times, "Align the training set", words, aligned, aligned["align_s"])


if __name__ == "__main__":
    parser = peer_parser(__doc__)
    parser.add_argument("--peer-options", default="", help="for the peer's `train`")
    parser.add_argument("--best", action="store_true", help="also the recipe `best`")
    parser.add_argument("--times", type=int, default=3, help="runs, of which the median counts")
    print_table(HEADER, rows(parser.parse_args()))
