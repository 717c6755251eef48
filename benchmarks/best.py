"""What each part of `best` gains and costs, on speakers that no model has heard.

    python benchmarks/best.py CORPUS WORK [--folds N] [--retrain]

CORPUS holds `train`, `dev`, `lexicon.txt` and `lm.arpa`. With `--folds`, each fold of the training
speakers is the test set in turn. `--retrain` adds the rows that need a network of their own.
WORK keeps the stages that rows share. Times are CPU seconds, of all the stages of a model.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

from measure import print_table

import senone
from senone.corpus import Corpus
from senone.lm import read_arpa
from senone.scorers.hybrid import Shares
from senone.training import Hybrid, Mmi, Units, load_recipe

BEST = load_recipe("best")


def without(*kinds):
    return replace(BEST, stages=tuple(x for x in BEST.stages if not isinstance(x, kinds)))


def changed(kind, **settings):
    stages = (replace(x, **settings) if isinstance(x, kind) else x for x in BEST.stages)
    return replace(BEST, stages=tuple(stages))


def systems(retrain):
    """A name, a recipe, and other shares if any."""
    yield "`standard`", load_recipe("standard"), None
    yield "`best`", BEST, None
    yield "with `mmi` as well", replace(BEST, stages=(*BEST.stages, Mmi())), None
    yield "without the posteriors", BEST, Shares(0.4, 0.35, 0)
    yield "without the bottleneck's Gaussians", BEST, Shares(0.25, 0, 0.9)
    yield "without the first Gaussians", BEST, Shares(0, 0.25, 0.9)
    yield "without `hybrid`", without(Hybrid), None
    if retrain:
        yield "with no sequence training", changed(Hybrid, sequences=0.0), None
        yield "with no HMMs for homophones", replace(BEST, units=Units()), None
        yield "at one speed", changed(Hybrid, speeds=(1.0,)), None
        yield "with no noise", changed(Hybrid, noise=0.0), None
        yield "with no delays, on 15 frames", changed(Hybrid, delay=0, stack=7), None


def splits(corpus, folds):
    train = senone.read_corpus(corpus / "train")
    if not folds:
        yield train, senone.read_corpus(corpus / "dev")
    speakers = sorted({each.speaker for each in train.utterances})
    for fold in range(folds):
        yield tuple(
            Corpus(tuple(u for u in train.utterances if (u.speaker in speakers[fold::folds]) == x))
            for x in (False, True)
        )


def rows(options):
    lm, lexicon = read_arpa(options.corpus / "lm.arpa"), options.corpus / "lexicon.txt"
    pairs = list(splits(options.corpus, options.folds))
    said = Corpus(tuple(each for _, test in pairs for each in test.utterances))
    for name, recipe, shares in systems(options.retrain):
        heard, training, transcribing = {}, 0.0, 0.0
        for train, test in pairs:
            model = senone.train(train, lexicon=lexicon, recipe=recipe, work=options.work)
            model = (
                replace(model, scorer_model=replace(model.scorer_model, shares=shares))
                if shares
                else model
            )
            start = time.process_time()
            heard |= {x.id: x.text for x in model.recogniser(lm).transcribe_corpus(test)}
            transcribing += time.process_time() - start
            training += model.history.seconds / len(pairs)
        yield name, f"{senone.score(said, heard).wer:.1f}", f"{training:.0f}", f"{transcribing:.0f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--folds", type=int, default=0)
    parser.add_argument("--retrain", action="store_true")
    print_table(["System", "WER", "Training, s", "Transcribing, s"], rows(parser.parse_args()))
