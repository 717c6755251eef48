"""What a grid of 50 weights costs on lattices, and how near its best points are to full decodes.

    python benchmarks/sweeps.py CORPUS MODEL [--near N]

CORPUS holds the corpus `dev` and `lm.arpa`. Times are CPU seconds on one thread, from the files
to the error rates, with kernels loaded. The grid's include its decode and its statistics.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from measure import print_table, timed

import senone
from senone.experiments import Comparison, Experiment

GRID = {"lm_weight": [11, 14, 17, 20, 23], "word_penalty": range(-25, 25, 5)}


def main(corpus, model, near):
    dev, lm = senone.read_corpus(corpus / "dev"), corpus / "lm.arpa"

    def grid(speech):
        experiment = Experiment({"weights": Comparison(GRID)}, {"model": model, "lm": lm})
        return senone.sweep(experiment, test=speech)

    def alone(weights):
        heard = senone.Model.load(model).recogniser(lm, **weights).transcribe_corpus(dev)
        return senone.score(dev, heard).wer

    grid(replace(dev, utterances=dev.utterances[:2]))
    results, seconds = timed(grid, dev)
    best = sorted((each for each in results if not each.decoded), key=lambda each: each.score.wer)
    rows = []
    for each in best[:near]:
        wer, once = timed(alone, each.point.labels)
        figures = each.score.wer, wer, seconds, once, seconds / once
        rows.append((*each.point.labels.values(), *(f"{figure:.2f}" for figure in figures)))
    print_table([*GRID, "WER on lattices", "WER decoded", "Grid, s", "Decode, s", "Ratio"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("--near", type=int, default=3, help="decode so many of the best points")
    with senone.using_jobs(1):
        main(**vars(parser.parse_args()))
