"""Does untranscribed speech help? Train again with what a small model is sure of in it.

    python benchmarks/self_training.py CORPUS [TRANSCRIBED UNTRANSCRIBED TEST]

The corpus is shuffled and split into parts of so many utterances. Every model has the first one's
LM and weights, so only the acoustic model differs.
"""

import sys
from dataclasses import replace
from itertools import groupby

import numpy as np
from measure import print_table

import senone
from senone import Corpus


def confident_runs(utterance, words, least=0.7):
    """Runs of two or more confident words, with the pauses beside them."""
    ends = [0.0, *(word.end for word in words)]
    starts = [*(word.start for word in words), None]
    for is_sure, group in groupby(range(len(words)), lambda n: words[n].score >= least):
        if is_sure and len(run := list(group)) > 1:
            text = " ".join(words[n].label for n in run)
            yield replace(utterance, text=text, start=ends[run[0]], end=starts[run[-1] + 1])


def rows(transcribed, untranscribed, test):
    first = senone.train(Corpus(transcribed))
    words = {t.id: t.words for t in first.transcribe_corpus(Corpus(untranscribed)) if t.words}
    drafts = [
        replace(u, text=" ".join(word.label for word in words[u.id]))
        for u in untranscribed
        if u.id in words
    ]
    drafts.sort(key=lambda u: -np.mean([word.score for word in words[u.id]]))
    additions = {
        "nothing": None,
        "runs of confident words": [run for u in drafts for run in confident_runs(u, words[u.id])],
        "the surer half of the utterances": drafts[: len(drafts) // 2],
        "all utterances": drafts,
    }
    for name, added in additions.items():
        model = senone.train(Corpus((*transcribed, *added)), lm=first.lm) if added else first
        model = replace(model, weights=first.weights)
        score = senone.score(Corpus(test), model.transcribe_corpus(Corpus(test)))
        yield [name, f"{60 * model.history.hours:.0f}", f"{score.wer:.1f}", f"{score.ler:.1f}"]


def main(corpus, *sizes):
    utterances = np.random.default_rng(0).permutation(senone.read_corpus(corpus).utterances)
    parts = np.split(utterances, np.cumsum([*map(int, sizes or (300, 1500, 400))]))
    print_table(["Added", "Minutes", "WER", "LER"], rows(*map(tuple, parts[:3])))


if __name__ == "__main__":
    if len(sys.argv) not in (2, 5):
        sys.exit(__doc__)
    main(*sys.argv[1:])
