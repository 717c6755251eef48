"""Measure what the default recipe adds: adaptation, tuned weights, lattices, and spelled words.

python benchmarks/recognition.py CORPUS MODEL      a corpus with `dev` and `lm.arpa`
python benchmarks/recognition.py MALAYALAM         a corpus with `train` and `dev`
"""

import sys
from dataclasses import replace
from pathlib import Path

from measure import print_table

import senone
from senone.corpus import Corpus
from senone.lm import read_arpa
from senone.search import lattice
from senone.search.weights import Weights


def wer(dev, results):
    return f"{senone.score(dev, {each.id: each.text for each in results}).wer:.1f}"


def recognition(corpus, model):
    dev, lm = senone.read_corpus(corpus / "dev"), read_arpa(corpus / "lm.arpa")
    recogniser, unadapted = model.recogniser(lm, lattices=True), model.recogniser(lm, adapt=False)
    results = recogniser.transcribe_corpus(dev)

    def reweighted(weights, words=lattice.minimum_risk):
        found = {each.id: words(each.lattice.with_weights(weights)).text for each in results}
        return senone.score(dev, found).wer

    yield "WER, default settings", wer(dev, results)
    yield "WER, the best path", f"{reweighted(model.weights, lattice.best_path):.1f}"
    grid = [
        Weights(weight, penalty) for weight in range(10, 25, 2) for penalty in (-20, -10, 0, 10)
    ]
    yield "WER, with the best weights for this very set", f"{min(map(reweighted, grid)):.1f}"
    references = {each.id: each.text.split() for each in dev.utterances}
    errors = sum(lattice.oracle_errors(each.lattice, references[each.id]) for each in results)
    yield "Oracle WER of the lattices", f"{100 * errors / sum(map(len, references.values())):.1f}"
    yield "WER, no adaptation", wer(dev, unadapted.transcribe_corpus(dev))
    alone = Corpus(tuple(replace(each, speaker=each.id) for each in dev.utterances))
    yield "WER, each utterance its own speaker", wer(dev, recogniser.transcribe_corpus(alone))
    yield "WER, likewise with no adaptation", wer(dev, unadapted.transcribe_corpus(alone))


def spelling(corpus):
    dev = senone.read_corpus(corpus / "dev")
    for rules in (None, "malayalam"):
        for recipe in ("fast", "standard"):
            model = senone.train(corpus / "train", rules=rules, recipe=recipe)
            score = senone.score(dev, {each.id: each.text for each in model.transcribe_corpus(dev)})
            yield (
                "Rules" if rules else "Letters",
                f"`{recipe}`",
                f"{score.ler:.1f}",
                f"{score.wer:.1f}",
            )


if __name__ == "__main__":
    if len(sys.argv) == 3:
        print_table(
            ["Measure", "Value"], recognition(Path(sys.argv[1]), senone.Model.load(sys.argv[2]))
        )
    elif len(sys.argv) == 2:
        print_table(["Units", "Recipe", "Letter error", "WER"], spelling(Path(sys.argv[1])))
    else:
        sys.exit(__doc__)
