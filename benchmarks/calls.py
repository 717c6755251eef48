"""The main jobs as Python calls, on the three sizes of input of commands.py.

    python benchmarks/calls.py DATA MODEL WORK

Times are wall seconds on all cores, in one process that has done the job once before. Each call
gets a model that was just opened, so it builds its own search space.
"""

import logging
import shutil
import sys
import time
from contextlib import chdir
from pathlib import Path

from commands import SHARES, make_inputs
from measure import print_table

import senone
from senone import lm


def time_a_book(model):
    corpus = senone.read_corpus("book")
    senone.AlignmentFolder(corpus, "out", ["vtt", "clips"]).write(model.align_corpus(corpus))


def fill_in(model):
    empty = "empty/talk.eaf"
    senone.write_annotations("out/draft.eaf", model.transcribe_corpus(empty), empty)


def stream(model):
    samples, live = senone.corpus.read_audio("draft/talk.wav", 16_000), model.stream(16_000)
    for start in range(0, len(samples), 1600):
        live.feed(samples[start : start + 1600])
    live.finish()


CALLS = {
    "`train`, 35 min": lambda model: senone.train("files", lexicon=model.lexicon),
    "`transcribe_corpus`, 35 min": lambda model: model.transcribe_corpus("files"),
    "`align_corpus`, 35 min": lambda model: model.align_corpus("files"),
    "`adapt`, 35 min": lambda model: senone.adapt(model, "files"),
    "`segment`, 35 min": lambda _: senone.segment("talk/talk.wav"),
    "A book to WebVTT and clips, 35 min": time_a_book,
    "Filling in ELAN, 7 min": fill_in,
    "A stream in tenths of a second, 7 min": stream,
    "`search`, 7 min": lambda model: model.search("few", Path("terms.txt"), work="out/index"),
    "`score`, 370,000 words": lambda _: senone.score("reference.txt", "hypothesis.txt"),
    "`lm.train`, 900,000 words": lambda _: lm.train(lm.read_sentences("sentences.txt")),
}


def seconds(call, model_file, folder):
    shutil.rmtree(folder / "out", ignore_errors=True)
    with chdir(folder):
        model, start = senone.load(model_file), time.perf_counter()
        call(model)
        return time.perf_counter() - start


def rows(data, model, work):
    if not (work / "made").exists():
        make_inputs(data / "libri", model, work)
    for name, call in CALLS.items():
        _, *times = (seconds(call, model, work / size) for size in ("small", *SHARES))
        yield name, *(f"{figure:.2f}" for figure in times)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    logging.disable(logging.WARNING)
    paths = (Path(word).resolve() for word in sys.argv[1:])
    print_table(["In Python", "Small, s", "Usual, s", "Ten times, s"], rows(*paths))
