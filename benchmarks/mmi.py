"""What the `mmi` stage gains and costs after `standard`, on speakers that neither has heard.

python benchmarks/mmi.py CORPUS          trains on CORPUS/train, and tests on CORPUS/dev
python benchmarks/mmi.py CORPUS FOLDS    tests on each fold of the training speakers in turn

CORPUS also holds `lexicon.txt` and `lm.arpa`.
"""

import sys
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import print_table

import senone
from senone.corpus import Corpus
from senone.lm import read_arpa
from senone.training import Mmi, load_recipe

STAGES = {"`standard`": (), "with `mmi`": (Mmi(),), "with `boost = 0`": (Mmi(boost=0),)}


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


def rows(corpus, folds):
    lm, standard = read_arpa(corpus / "lm.arpa"), load_recipe("standard")
    said, heard, seconds = [], defaultdict(dict), defaultdict(float)
    for train, test in splits(corpus, folds):
        said += test.utterances
        with TemporaryDirectory() as work:  # So the stages of `standard` run once.
            for name, stages in STAGES.items():
                recipe, start = (
                    replace(standard, stages=standard.stages + stages),
                    time.perf_counter(),
                )
                model = senone.train(
                    train, lexicon=corpus / "lexicon.txt", recipe=recipe, work=work
                )
                seconds[name] += (time.perf_counter() - start) / max(folds, 1)
                heard[name] |= {x.id: x.text for x in model.recogniser(lm).transcribe_corpus(test)}
    for name, stages in STAGES.items():
        wer = senone.score(Corpus(tuple(said)), heard[name]).wer
        yield name, f"{wer:.2f}", f"{'+' * len(stages)}{seconds[name]:.1f}"


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    folds = int(sys.argv[2]) if sys.argv[2:] else 0
    print_table(["Recipe", "WER", "Training, s"], rows(Path(sys.argv[1]), folds))
