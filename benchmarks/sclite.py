"""Scoring against NIST's sclite: time, memory and counts on large files.

    python benchmarks/sclite.py english.txt.xz

The reference is sentences of the text, and the hypothesis has a fifth of its words wrong.
"""

import argparse
import json
import random
import re
import tempfile
from collections.abc import Iterator
from itertools import islice
from operator import itemgetter
from pathlib import Path

from measure import SENONE, Run, median_run, print_table

from senone.runtime.compression import read_unpacked

SEGMENTS_IN_RECORDING = 100


def write_files(folder: Path, text: str, count: int) -> None:
    rng = random.Random(0)
    lines = (line.split() for line in text.splitlines())
    sentences = list(islice((words for words in lines if 5 <= len(words) <= 40), count))
    tokens = [word for words in sentences for word in words]

    def misheard(word: str) -> list[str]:
        other = rng.choice(tokens)
        return rng.choices([[word], [other], [], [word, other]], [80, 14, 3, 3])[0]

    def with_choice(word: str) -> str:
        return rng.choices([word, f"({word})", f"{{ {word} / {word}s }}"], [98, 1, 1])[0]

    files: dict[str, list[str]] = {n: [] for n in ("r.trn", "c.trn", "h.trn", "r.stm", "h.ctm")}
    for number, said in enumerate(sentences):
        heard = [each for word in said for each in misheard(word)]
        recording, segment = divmod(number, SEGMENTS_IN_RECORDING)
        name, start = f"talk{recording:05}", 30 * segment
        for file, words in (("r.trn", said), ("c.trn", map(with_choice, said)), ("h.trn", heard)):
            files[file].append(f"{' '.join(words)} ({name}_{segment})")
        files["r.stm"].append(f"{name} 1 {name} {start} {start + 25} {' '.join(said)}")
        files["h.ctm"] += (f"{name} 1 {start + 0.3 * n:.2f} 0.30 {w}" for n, w in enumerate(heard))
    for file, content in files.items():
        (folder / file).write_text("\n".join(content) + "\n", "utf-8")


def both_runs(said: Path, heard: Path, times: int) -> list[tuple[Run, list[int]]]:
    """senone's and sclite's, each with its words, substitutions, deletions and insertions."""
    sides = ["-r", said, said.suffix[1:], "-h", heard, heard.suffix[1:]]
    options = ["-i", "spu_id"] * (said.suffix == ".trn") + ["-D", "-f", 0]
    theirs = median_run("sctk", "sclite", *sides, *options, "-o", "rsum", "stdout", times=times)
    ours = median_run(*SENONE, "score", said, heard, "--json", times=times)
    _, words, _, *edits = re.findall(r"\d+", re.search(r"\| Sum .*", theirs.output)[0])[:6]
    counts = itemgetter("words", "substitutions", "deletions", "insertions")
    return [(ours, [*counts(json.loads(ours.output))]), (theirs, [*map(int, (words, *edits))])]


def rows(folder: Path, times: int) -> Iterator[list[object]]:
    cases = {"trn": "r.trn h.trn", "trn, 2% choices": "c.trn h.trn", "STM, CTM": "r.stm h.ctm"}
    for case, names in cases.items():
        (ours, counts), (theirs, truth) = both_runs(*(folder / n for n in names.split()), times)
        runs = (f"{each.seconds:.2f} s, {each.megabytes:.0f} MB" for each in (theirs, ours))
        yield [case, truth[0], *runs, f"{theirs.seconds / ours.seconds:.1f}", counts == truth]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("text")
    parser.add_argument("--utterances", type=int, default=60_000)
    parser.add_argument("--times", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder), read_unpacked(options.text).decode(), options.utterances)
        header = ["Files", "Words", "sclite", "senone", "Ratio", "Same counts"]
        print_table(header, rows(Path(folder), options.times))


if __name__ == "__main__":
    main()
