"""The CPU time of Viterbi and Baum-Welch passes, on one thread.

    python benchmarks/estimation.py CORPUS

CORPUS holds the corpus `train` and `lexicon.txt`.
"""

import argparse
import time
from dataclasses import dataclass
from pathlib import Path

from measure import print_table

import senone
from senone.training import Estimation, Monophones, Recipe, Triphones

HEADER = ["Model", "Gaussians", "Viterbi, s", "Baum-Welch, s", "Ratio", "States a frame"]


def passes(state):
    """A pass is an alignment of all the speech and a re-estimation; the quicker of two counts."""

    def timed(method):
        start = time.process_time()
        after = state.using(Estimation(method=method)).realigned(state.usable).reestimated()
        return time.process_time() - start, after

    models = {
        "Monophones after one pass": [Monophones(passes=1, mixture_size=1)],
        "Monophones": [Monophones()],
        "Triphones": [Triphones(size=0.3, passes=6, hours=1.5), Triphones()],
    }
    for name, stages in models.items():
        for stage in stages:
            state = stage.run(state)
        hard, _ = min(timed("viterbi") for _ in range(2))
        soft, after = min(timed("baum-welch") for _ in range(2))
        entries = after.total(lambda shard: len(shard.aligned.occupancies.entries))
        states = entries / after.total(lambda shard: len(shard.aligned.paths.rows))
        figures = (f"{each:.2f}" for each in (hard, soft, soft / hard, states))
        yield name, f"{len(state.acoustic.mixtures.weights):,}", *figures


@dataclass(frozen=True)
class Experiment(Monophones):
    """A first stage that prints a table of what can be made from its state."""

    def run(self, state):
        print_table(HEADER, passes(state))
        raise SystemExit


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    corpus = parser.parse_args().corpus
    with senone.using_jobs(1):
        senone.train(
            corpus / "train", lexicon=corpus / "lexicon.txt", recipe=Recipe((Experiment(),))
        )
