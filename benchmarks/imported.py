"""Compare imported models with the toolkits that made them: whole commands, on all cores.

    python benchmarks/imported.py kaldi CORPUS TRAINED WORK --peer COMMAND --programs FOLDER
    python benchmarks/imported.py mfa FOLDER ARCHIVE DICTIONARY WORK --programs FOLDER

CORPUS and COMMAND are as in compare.py, and TRAINED is where the peer has trained on CORPUS.
FOLDER has recordings with their transcripts. `--programs` holds Kaldi's programs, or `mfa`.
"""

import argparse
import json
import os
import re
import shutil
import time
from pathlib import Path

import numpy as np
from measure import SENONE, cpu_seconds, median_run, print_table, run

import senone
from senone.acoustic import score_frames
from senone.features.ark import read_kaldi_features, write_kaldi_features

SCORED_UTTERANCES = 10
KALDI_NAMES = {
    "sat/mdl": "final.mdl",
    "sat/first": "final.alimdl",
    "sat/tree": "tree",
    "lda/mat": "final.mat",
    "lang/phones.txt": "phones.txt",
}


def kaldi_folder(trained, folder):
    """Copy the SAT system of the peer's driver to `folder`, under the names of Kaldi's recipes."""
    folder.mkdir(exist_ok=True)
    for driver_name, name in KALDI_NAMES.items():
        shutil.copy(trained / driver_name, folder / name)
    command = re.search(r"compute-mfcc-feats((?: --\S+)*)", (trained / "log").read_text("utf-8"))
    (folder / "mfcc.conf").write_text("\n".join(command[1].split()), "utf-8")
    return folder


def likelihood_gaps(arguments, model):
    """The differences from `gmm-compute-likes` on our features."""
    utterances = senone.read_corpus(arguments.corpus / "dev").utterances
    analysed = model.front_end.analyse(utterances[:: len(utterances) // SCORED_UTTERANCES])
    frames = model.front_end.apply(analysed.frames).values
    features, scores = arguments.work / "features.scp", arguments.work / "scores.ark"
    write_kaldi_features(features, [("all", frames)])
    run("gmm-compute-likes", arguments.trained / "sat/mdl", f"scp:{features}", f"ark:{scores}")
    theirs = read_kaldi_features(scores)["all"]
    ours = score_frames(model.acoustic.mixtures.scorer, frames)[:, : theirs.shape[1]]
    return np.abs(ours - theirs)


def kaldi(arguments):
    dev, lexicon, lm = (arguments.corpus / name for name in ("dev", "lexicon.txt", "lm.arpa"))
    model, words = arguments.work / "kaldi.senone", arguments.work / "hyp.txt"
    options = ("--lexicon", lexicon, "--lm", lm, "-o", model, "--overwrite")
    folder = kaldi_folder(arguments.trained, arguments.work / "tri3")
    yield "Import, s", f"{run(*SENONE, 'import', folder, *options).seconds:.1f}", ""
    gaps = likelihood_gaps(arguments, senone.load(model))
    yield f"Largest difference in {gaps.size:,} log likelihoods", f"{gaps.max():.1e}", ""
    ours = median_run(*SENONE, "transcribe", dev, "-m", model, "-o", words, "--overwrite")
    peer = json.loads(run(arguments.peer, "decode", arguments.trained, "sat", dev, lm).output)
    yield "WER", f"{senone.score(dev, words).wer:.1f}", f"{peer['wer']:.1f}"
    yield from speed("Transcribe", ours.seconds, peer["decode_s"])


def run_into(folder, *command):
    """The wall and CPU seconds, with a new `folder` as the last argument."""
    shutil.rmtree(folder, ignore_errors=True)
    start = time.perf_counter()
    cpu = cpu_seconds(*command, folder)
    return time.perf_counter() - start, cpu


def mfa(arguments):
    ours, theirs = arguments.work / "ours", arguments.work / "theirs"
    os.environ["MFA_ROOT_DIR"] = str(arguments.work / "mfa")
    inputs = (arguments.folder, arguments.dictionary, arguments.archive)
    command = ("mfa", "align", "--clean", "-j", os.cpu_count(), *inputs)
    peer = min(run_into(theirs, *command) for _ in range(2))
    options = (arguments.folder, "-m", arguments.archive, "--lexicon", arguments.dictionary)
    for name, flags in (("Two passes", ()), ("One pass", ("--no-adapt",))):
        runs = sorted(run_into(ours, *SENONE, "align", *options, *flags, "-o") for _ in range(3))
        score = senone.score_boundaries(theirs, ours)
        for level, errors in (("word", score.words), ("phone", score.phones)):
            yield f"{name}: {level} boundaries within 20 ms, %", f"{errors.within[20]:.1f}", ""
        yield from speed(name, runs[1][0], peer[0])
        yield from speed(f"{name}, CPU", runs[1][1], peer[1])


def speed(job, ours, theirs):
    yield f"{job}, s", f"{ours:.1f}", f"{theirs:.1f}"
    yield "Times as fast", f"{theirs / ours:.1f}", ""


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    for rows, names in (
        (kaldi, ("corpus", "trained", "work", "--peer", "--programs")),
        (mfa, ("folder", "archive", "dictionary", "work", "--programs")),
    ):
        command = commands.add_parser(rows.__name__)
        command.set_defaults(rows=rows)
        for name in names:
            command.add_argument(name, type=Path, **{"required": True} if "--" in name else {})
    chosen = parser.parse_args()
    chosen.work.mkdir(parents=True, exist_ok=True)
    os.environ["PATH"] = f"{chosen.programs}{os.pathsep}{os.environ['PATH']}"
    print_table(["", "senone", "Peer"], chosen.rows(chosen))
