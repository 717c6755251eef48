"""Compare the estimators on the corpus CORPUS/train with CORPUS/lexicon.txt, on one thread.

python benchmarks/estimation.py CORPUS passes     the CPU time of Viterbi and Baum-Welch passes
python benchmarks/estimation.py CORPUS mixtures   variational Bayes on unseen speakers
"""

import argparse
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from measure import print_table

import senone
from senone.search.forward_backward import all_paths
from senone.training import Estimation, Monophones, Recipe, Triphones

ESTIMATORS = {
    "Maximum likelihood": {"variance_prior": 0},
    "With the variance prior (default)": {},
    "Variational Bayes": {"variational": True},
}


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
        states = entries / len(after.aligned.paths.rows)
        figures = (f"{each:.2f}" for each in (hard, soft, soft / hard, states))
        yield name, f"{len(state.acoustic.mixtures.weights):,}", *figures


def mixtures(state):
    """Monophones from six minutes of speech, scored on every eighth speaker, who is held out."""
    state = replace(state, held_out=np.flatnonzero(state.frames.speakers % 8 == 0))

    def cell(stage):
        model = stage.run(state).acoustic
        paths, occupancies = all_paths(state.graph, model, state.frames, state.held_out)
        score = occupancies.scores.sum() / len(paths.rows)
        return f"{score:.2f} ({len(model.mixtures.weights):,})"

    for size in 1, 4, 16, 64:
        stage = Monophones(hours=0.1, mixture_size=size)
        yield size, *(cell(replace(stage, **settings)) for settings in ESTIMATORS.values())


TABLES = {
    passes: ["Model", "Gaussians", "Viterbi, s", "Baum-Welch, s", "Ratio", "States a frame"],
    mixtures: ["mixture_size", *ESTIMATORS],
}


@dataclass(frozen=True)
class Experiment(Monophones):
    """A first stage that prints a table of what can be made from its state."""

    def run(self, state):
        print_table(TABLES[table], table(state))
        raise SystemExit


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    by_name = {each.__name__: each for each in TABLES}
    parser.add_argument("corpus", type=Path)
    parser.add_argument("table", choices=by_name)
    arguments = parser.parse_args()
    corpus, table = arguments.corpus, by_name[arguments.table]
    with senone.using_jobs(1):
        senone.train(
            corpus / "train", lexicon=corpus / "lexicon.txt", recipe=Recipe((Experiment(),))
        )
