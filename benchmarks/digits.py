"""Whole-word HMMs for isolated words, beside hmmlearn's GMMHMM of the same size.

    python benchmarks/digits.py CORPUS

CORPUS holds the corpora `train` and `dev`, with one word an utterance. Both sides get one core and
the same number of passes. senone's time includes reading the audio; hmmlearn is given the features.
"""

import sys
import time
from pathlib import Path

import numpy as np
from hmmlearn.hmm import GMMHMM
from measure import print_table
from threadpoolctl import threadpool_limits

import senone
from senone.training import load_recipe

RECIPE = load_recipe("whole-words")
STAGE = RECIPE.stages[0]


def features(model, corpus):
    analysed = model.front_end.analyse(corpus.utterances)
    frames = model.front_end.apply(analysed.frames)
    return [(each.text, frames[n].astype(float)) for n, each in enumerate(analysed.utterances)]


def peer(examples, states):
    """Left to right, with a prior on the variances, without which they collapse."""
    hmm = GMMHMM(states, STAGE.mixture_size, n_iter=STAGE.passes, tol=-np.inf, random_state=0)
    hmm.set_params(init_params="mcw", params="tmcw", covars_prior=-1.0, covars_weight=0.1)
    hmm.set_params(weights_prior=1.01, means_weight=0.01)
    hmm.startprob_ = np.eye(states)[0]
    arcs = np.eye(states) + np.eye(states, k=1)
    hmm.transmat_ = arcs / arcs.sum(1, keepdims=True)
    return hmm.fit(np.concatenate(examples), [len(each) for each in examples])


def rows(train, dev):
    senone.train(train, recipe=RECIPE)  # Loads the kernels.
    start = time.process_time()
    model = senone.train(train, recipe=RECIPE)
    seconds = time.process_time() - start
    wrong = senone.score(dev, {each.id: each.text for each in model.transcribe_corpus(dev)}).ser
    yield "senone", len(model.acoustic.mixtures.weights), f"{seconds:.2f}", f"{100 - wrong:.1f}"

    inventory, examples = model.acoustic.inventory, features(model, train)
    sizes = dict(zip(inventory.phones[2:], inventory.state_counts[2:].tolist(), strict=True))
    start = time.process_time()
    hmms = {w: peer([x for text, x in examples if text == w], n) for w, n in sizes.items()}
    seconds = time.process_time() - start
    right = [text == max(hmms, key=lambda w: hmms[w].score(x)) for text, x in features(model, dev)]
    gaussians = sum(sizes.values()) * STAGE.mixture_size
    yield "hmmlearn", gaussians, f"{seconds:.2f}", f"{100 * np.mean(right):.1f}"


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    corpora = [senone.read_corpus(Path(sys.argv[1], name)) for name in ("train", "dev")]
    with senone.using_jobs(1), threadpool_limits(1):
        print_table(["Toolkit", "Gaussians", "Training, CPU s", "Correct, %"], rows(*corpora))
