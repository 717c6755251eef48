"""Compare the prefix-tree and the stack decoder, on one core, for monophones and for `standard`.

    python benchmarks/decoders.py CORPUS [--every N] [--beams 180 400] [--models DIR]

CORPUS holds the corpora `train` and `dev`, `lexicon.txt` and `lm.arpa`. Times are CPU time, from
audio to words. "Same path" counts the utterances whose best path has the words and the score that
the prefix-tree decoder found with the same beam.
"""

import argparse
import math
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from measure import print_table

import senone
from senone.lm import load_lm
from senone.search.lattice import best_path
from senone.training import Monophones, Recipe

RECIPES = {"monophones": Recipe((Monophones(),)), "standard": "standard"}


def trained(corpus, name, folder):
    if not (path := folder / f"{name}.senone").exists():
        model = senone.train(corpus / "train", lexicon=corpus / "lexicon.txt", recipe=RECIPES[name])
        model.save(path)
    return senone.Model.load(path)


def rows(corpus, every, beams, folder):
    dev, lm = senone.read_corpus(corpus / "dev"), load_lm(corpus / "lm.arpa")
    dev = replace(dev, utterances=dev.utterances[::every])
    for name in RECIPES:
        model = trained(corpus, name, folder)
        for beam in beams:
            expected = None
            for decoder in ("tree", "stack"):
                recogniser = model.recogniser(lm, beam=beam, decoder=decoder, lattices=True)
                recogniser.transcribe(dev.utterances[0])  # loads the kernels
                start = time.process_time()
                results = recogniser.transcribe_corpus(dev)
                speed = sum(each.end - each.start for each in results) / (
                    time.process_time() - start
                )
                wer = senone.score(dev, {each.id: each.text for each in results}).wer
                paths = [best_path(each.lattice) for each in results]
                expected = expected or paths
                same = sum(
                    one.text == other.text and math.isclose(one.score, other.score, abs_tol=0.1)
                    for one, other in zip(paths, expected, strict=True)
                )
                agreement = f"{same} of {len(paths)}" * (decoder == "stack")
                yield name, beam or "default", decoder, f"{wer:.1f}", f"{speed:.0f}", agreement


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take every Nth utterance of dev")
    parser.add_argument("--beams", type=int, nargs="*", default=[], help="beside the default")
    parser.add_argument("--models", type=Path, help="where to keep the models between runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, senone.using_jobs(1):
        folder = arguments.models or Path(scratch)
        header = ["Model", "Beam", "Decoder", "WER", "Times real time", "Same path"]
        print_table(
            header, rows(arguments.corpus, arguments.every, [None, *arguments.beams], folder)
        )
