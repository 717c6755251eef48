"""Train whole-word HMMs by Baum-Welch with senone and with hmmlearn's GMMHMM, on one thread.

    python benchmarks/hmmlearn_digits.py CORPUS

CORPUS holds the corpora `train` and `dev`, with one word in each utterance. Both toolkits get the
same features, states, Gaussians and passes. Times are CPU times. senone's runs from the audio
files to a finished model, which also has pauses; hmmlearn's is that of `fit` alone.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from hmmlearn.hmm import GMMHMM
from measure import print_table, timed

import senone
from senone.training import Monophones, Recipe, Units

STATES, GAUSSIANS, PASSES = 8, 4, 20


def train_senone(corpus, passes):
    stage = Monophones(passes, hours=None, method="baum-welch", mixture_size=GAUSSIANS)
    units = Units(whole_words="all", word_states=STATES)
    return senone.train(corpus, recipe=Recipe((stage,), units=units))


def features(model, corpus):
    """Each utterance's word and frames."""
    analysed = model.front_end.analyse(corpus.utterances)
    frames = model.front_end.apply(analysed.frames)
    return [(each.text, frames[n].astype(float)) for n, each in enumerate(analysed.utterances)]


def start_peer(sequences):
    """Left to right, from an even spread of the states: its own start ignores their order."""
    # Weak priors keep a Gaussian that loses its frames from dividing by zero.
    priors = {"weights_prior": 1.01, "means_weight": 0.01, "covars_prior": -1, "covars_weight": 0.1}
    peer = GMMHMM(STATES, GAUSSIANS, n_iter=PASSES, tol=-np.inf, init_params="", **priors)
    peer.startprob_ = np.eye(STATES)[0]
    peer.transmat_ = 0.8 * np.eye(STATES) + 0.2 * np.eye(STATES, k=1)
    peer.transmat_[-1, -1] = 1
    parts = zip(*(np.array_split(each, STATES) for each in sequences), strict=True)
    by_state = [np.concatenate(own) for own in parts]
    means, spreads = (
        np.array([[f(own, 0)] * GAUSSIANS for own in by_state]) for f in (np.mean, np.std)
    )
    peer.means_ = means + 0.2 * spreads * np.random.default_rng(0).normal(size=means.shape)
    peer.covars_, peer.weights_ = spreads**2, np.full((STATES, GAUSSIANS), 1 / GAUSSIANS)
    return peer


def both_trainings(folder, every=1):
    """The seconds and the percent correct, of senone and then of hmmlearn."""
    train, dev = (senone.read_corpus(folder / name) for name in ("train", "dev"))
    train_senone(replace(train, utterances=train.utterances[::50]), 2)  # Compiles the kernels.
    train = replace(train, utterances=train.utterances[::every])
    model, ours = timed(train_senone, train, PASSES)
    said = {each.id: each.text for each in dev.utterances}
    right = sum(each.text == said[each.id] for each in model.transcribe_corpus(dev))
    yield ours, 100 * right / len(said)

    examples, peers, theirs = features(model, train), {}, 0.0
    for word in sorted({word for word, _ in examples}):
        own = [frames for label, frames in examples if label == word]
        peers[word], seconds = timed(start_peer(own).fit, np.concatenate(own), [*map(len, own)])
        theirs += seconds
    right = sum(
        word == max(peers, key=lambda each: peers[each].score(frames))
        for word, frames in features(model, dev)
    )
    yield theirs, 100 * right / len(said)


def rows(folder):
    ours, theirs = both_trainings(folder)
    for name, (seconds, correct) in (("senone", ours), ("hmmlearn", theirs)):
        yield name, f"{seconds:.1f}", f"{seconds / ours[0]:.0f}", f"{correct:.1f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    with senone.using_jobs(1):
        header = ["Toolkit", "Training, s", "Times senone's", "Correct, %"]
        print_table(header, rows(parser.parse_args().corpus))
