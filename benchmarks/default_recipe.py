"""Train with default settings on CORPUS/train, and recognise CORPUS/dev, for several seeds.

    python benchmarks/default_recipe.py CORPUS... [--text FILE] [--seeds 0 1 2]

A corpus's `lexicon.txt` and `lm.arpa` are used if it has them. Times are CPU seconds.
"""

import argparse
from functools import partial
from pathlib import Path

from measure import print_table, timed

import senone
from senone.features import Streams
from senone.lm.subword_marks import has_subwords


def row(corpus, text, seed):
    files = {"lexicon": corpus / "lexicon.txt", "lm": corpus / "lm.arpa"}
    given = {name: path for name, path in files.items() if path.exists()}
    train = partial(senone.train, corpus / "train", text=text, seed=seed, **given)
    model, to_train = timed(train)
    results, to_transcribe = timed(model.transcribe_corpus, corpus / "dev")
    score = senone.score(corpus / "dev", {result.id: result.text for result in results})
    return (
        corpus.name,
        seed,
        "yes" if isinstance(model.front_end.analysis, Streams) else "no",
        f"{len(model.lm.words):,} {'subwords' if has_subwords(model.lm.words) else 'words'}",
        f"{model.weights.lm:g}, {model.weights.penalty:g}",
        *(f"{figure:.1f}" for figure in (score.wer, score.ler, to_train, to_transcribe)),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--text", type=Path)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    options = parser.parse_args()
    header = ["Corpus", "Seed", "Pitch", "LM", "Weights", "WER", "Letter errors"]
    rows = (row(corpus, options.text, seed) for corpus in options.corpora for seed in options.seeds)
    print_table([*header, "Train", "Transcribe"], rows)


if __name__ == "__main__":
    main()
