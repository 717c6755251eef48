"""Run the benchmarks, and write their tables into docs/performance.md and README.md.

    python benchmarks/figures.py DATA WORK [--peer COMMAND] [--mfa PROGRAMS ARCHIVE DICTIONARY]
                                 [--only TABLE...]

DATA holds the unpacked corpora, and SENONE_TEST_DATA the TIMIT sample and the texts. COMMAND drives
Kaldi, as compare.py says, and `--mfa` is for imported.py; without them their tables stay as they
are. WORK should be new. It takes about an hour on two cores, and nothing else should be running.
"""

import argparse
import os
import re
import sys
from pathlib import Path

from measure import run
from recipes import System

ROOT = Path(__file__).resolve().parents[1]
PAGE, README = ROOT / "docs" / "performance.md", ROOT / "README.md"
CORPORA = Path(os.environ.get("SENONE_TEST_DATA", ROOT.parent / "shared")) / "corpora"


def scripts(data, work, peer=None, mfa=None):
    """For each table's name, the script that prints it, and its arguments."""
    libri, timit, texts = data / "libri", CORPORA / "timit-sample", CORPORA / "text"
    english, mboshi = (System(data / name, work).model(0) for name in ("libri", "mboshi"))
    speech = libri / "folders" / "dev"
    peers = libri, timit, data / "digits", texts / "english.txt.xz", "--model", english
    imported = mfa and ("mfa", speech, *mfa[1:], work / "mfa", "--programs", mfa[0])
    return {
        "kaldi": peer and ("compare.py", data, work, "--peer", peer),
        "recipes": ("recipes.py", data, work, "--text", texts / "malayalam.txt.xz"),
        "english": ("alignment.py", timit, libri / "dev"),
        "languages": ("any_language.py", "griko*", "pretrained, griko", "mboshi*", "wav2vec*"),
        "faults": ("hard_speech.py", data),
        "speakers": ("diarisation.py", data, work / "speakers", "errors"),
        "search": ("keyword_search.py", data / "mboshi", mboshi, "accuracy"),
        "sentences": ("sentences.py", "book", libri / "dev"),
        "commands": ("commands.py", data, english, work / "commands"),
        "calls": ("calls.py", data, english, work / "commands"),
        "install": ("install.py", speech),
        "peers": ("peers.py", *peers),
        "mfa": imported and ("imported.py", *imported),
    }


def place_of(name):
    return re.compile(rf"(?<=<!-- figures: {name} -->\n).*?(?=<!-- end of figures -->)", re.DOTALL)


def write(page, name, printed):
    """Put the tables that a script printed in their place, each between empty lines."""
    rows = "".join(line for line in printed.splitlines(keepends=True) if line.startswith("|"))
    tables = re.sub(r"^(?=.*\n\|---)", "\n", rows, flags=re.MULTILINE) + "\n"
    text, places = place_of(name).subn(lambda _: tables, page.read_text("utf-8"), count=1)
    if not places:
        sys.exit(f"{page} has no place for the table {name}")
    page.write_text(text, "utf-8")


def cell(name, row, column):
    """From a table of the page: the first row that begins with the cells of `row`."""
    for table in place_of(name).search(PAGE.read_text("utf-8"))[0].strip().split("\n\n"):
        header, _, *rows = ([*map(str.strip, line.split("|")[1:-1])] for line in table.split("\n"))
        for cells in rows:
            if cells[: len(row)] == [*row] and column in header:
                return cells[header.index(column)]
    raise KeyError((name, row, column))


def headline():
    """The README's table, which only repeats figures of the page."""

    def speed(job):
        return lambda corpus: "{} s, {}× as fast as Kaldi".format(
            *(cell("kaldi", (corpus, job), column) for column in ("senone, s", "Ratio"))
        )

    rows = {
        "Training on four hours": speed("Train"),
        "Transcribing the test set": speed("Transcribe"),
        "Aligning the four hours": speed("Align the training set"),
        "Word error rate, %": lambda corpus: cell("recipes", (corpus, "`standard`"), "WER"),
        "Kaldi's": lambda corpus: cell("kaldi", ("Kaldi's WER",), corpus),
    }
    lines = [
        f"| {name} | {figure('`mboshi`')} | {figure('`libri`')} |" for name, figure in rows.items()
    ]
    neural = cell("recipes", ("`mboshi`", "`pretrained`"), "WER")
    boundaries = (
        cell("languages", ("griko, all clips together",), "100 ms"),
        cell("english", ("As recorded: words",), "25 ms"),
    )
    return "\n".join(
        [
            "| On two cores | Field recordings | Read English |",
            "|---|---|---|",
            "| Corpus | Mboshi, with no dictionary | LibriSpeech |",
            *lines,
            f"| With `--recipe pretrained` | {neural} | |",
            "| Word boundaries, with no training | {}% within 100 ms (Griko) | "
            "{}% within 25 ms (TIMIT) |\n".format(*boundaries),
        ]
    )


def main(options):
    for name, command in scripts(options.data, options.work, options.peer, options.mfa).items():
        if command and name in (options.only or [name]):
            script, *arguments = command
            pinned = name == "kaldi"  # It measures with OpenBLAS's pins as well as without.
            done = run(sys.executable, ROOT / "benchmarks" / script, *arguments, pinned=pinned)
            write(PAGE, name, done.output)
            print(f"{name}, in {done.seconds:.0f} s:\n{done.output}", flush=True)
    write(README, "headline", headline())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    for name in ("data", "work", "--peer"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--mfa", nargs=3, type=Path)
    parser.add_argument("--only", nargs="+", choices=scripts(Path(), Path()), metavar="TABLE")
    main(parser.parse_args())
