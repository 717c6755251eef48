"""The perplexity and speed of each kind of language model. Times are seconds on one core.

    python benchmarks/language_models.py irstlm TEXT [HELD_OUT]
    python benchmarks/language_models.py ngrams TEXT HELD_OUT
    python benchmarks/language_models.py topics DOCUMENTS.tsv.xz
    python benchmarks/language_models.py kinds DOCUMENTS.tsv.xz word|morph|letter
    python benchmarks/language_models.py recognition TEXT CORPUS

Without HELD_OUT, `irstlm` gives only the times of the whole commands and their ratio.
A line of DOCUMENTS is a document's name, a genre and a sentence; or a genre and a whole document
with spaces around its punctuation. Every tenth document is held out.
"""

import lzma
import re
import sys
import tempfile
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path

import numpy as np
from measure import SENONE, print_table, run, timed

from senone import Model, lm, read_corpus, score, using_jobs
from senone.corpus import split_words
from senone.lm.text import Text

MOST_SENTENCES = 150  # of a held-out document, so that no one document decides


def known(model, sentences, **options):
    return lm.perplexity(model, sentences, **options).perplexity_without_unknown


def within_vocabulary(model, sentences):
    """The perplexity of the known words, given that they are known.

    A model that saves more for <unk> has less for them, so its share, and that of <s>, is put back.
    """
    others = np.array([model.unknown, model.words.index("<s>")], np.int32)
    symbols = iter(lm.match_words(model, [word for each in sentences for word in each]).tolist())
    log_probs = []
    for sentence in filter(None, sentences):
        state = model.start
        for symbol in [*islice(symbols, len(sentence)), model.end]:
            own = model.unknown if symbol == lm.NO_SYMBOL else symbol
            scores, (state, *_) = model.score(np.full(3, state), np.append(own, others))
            if own != model.unknown:
                log_probs.append(scores[0] - np.log1p(-np.exp(scores[1:]).sum()))
    return np.exp(-np.mean(log_probs))


def irstlm(text, held_out=None):
    sentences = [" ".join(words) for words in lm.read_sentences(text) if words]
    test = list(lm.read_sentences(held_out)) if held_out else None

    def perplexities(model):
        scores = lm.perplexity(model, test)
        return scores.perplexity_without_unknown, within_vocabulary(model, test), scores.perplexity

    with tempfile.TemporaryDirectory() as folder:
        plain, marked, arpa = (Path(folder, name) for name in ("plain", "marked", "lm.arpa"))
        plain.write_text("".join(f"{line}\n" for line in sentences))
        marked.write_text("".join(f"<s> {line} </s>\n" for line in sentences))
        lm.save_lm(lm.estimate([["compile"]]), arpa)
        commands = {
            "senone": [*SENONE, "lm", "train", plain, "-o", arpa, "-j", 1, "--overwrite"],
            "IRSTLM": ["irstlm", "tlm", f"-tr={marked}", "-n=3", "-lm=ikn", "-ps=no", f"-o={arpa}"],
        }
        rows, times = [], []
        for name, command in commands.items():
            seconds, megabytes, _ = run(*command)
            times.append(seconds)
            figures = [
                seconds,
                seconds / times[0],
                *(perplexities(lm.load_lm(arpa)) if test else ()),
            ]
            rows.append([name, f"{megabytes:.0f}", *(f"{figure:.1f}" for figure in figures)])
    more = ["Perplexity", "Within the vocabulary", "With `<unk>`"] if test else []
    print_table(["Trigram", "Memory (MB)", "Time", "Ratio", *more], rows)


def ngrams(text, held_out):
    text, held_out = Text.of(lm.read_sentences(text)), list(lm.read_sentences(held_out))

    def row(smoothing, min_counts=(), prune=0.0):
        settings = lm.NgramSettings(3, smoothing, min_counts, prune)
        model, seconds = timed(settings.estimate, text)
        name = smoothing + f", counts from {min_counts}" * bool(min_counts)
        name += f", pruned at {prune}" * bool(prune)
        return (
            name,
            f"{sum(model.ngrams.counts):,}",
            f"{known(model, held_out):.1f}",
            f"{seconds:.1f}",
        )

    cases = [["kneser-ney"], ["witten-bell"], ["katz"], ["kneser-ney", (2,)]]
    cases += [["kneser-ney", (), 3e-7], ["katz", (), 3e-7]]
    print_table(["Trigram", "N-grams", "Perplexity", "Time"], (row(*case) for case in cases))
    model = lm.NgramSettings().estimate(text)
    with tempfile.TemporaryDirectory() as folder:
        for path in (Path(folder, "lm.arpa"), Path(folder, "lm.bin")):
            lm.save_lm(model, path)
            _, seconds = timed(lambda path: lm.load_ngrams(path).automaton, path)
            print(f"{path.name}: {path.stat().st_size / 1e6:.0f} MB, opens in {seconds:.2f} s")


def read_documents(path):
    with lzma.open(path, "rt", encoding="utf-8") as file:
        rows = [line.rstrip("\n").split("\t") for line in file]
    if len(rows[0]) == 3:
        texts = [[row[2] for row in group] for _, group in groupby(rows, lambda row: row[0])]
    else:
        texts = [re.split(r" [.!?]+ ", row[1]) for row in rows]
    return [[words for line in lines if (words := split_words(line))] for lines in texts]


def split(documents):
    """Sentences to train on and to test on, with an empty one after each document."""
    training = [s for n, each in enumerate(documents) if n % 10 != 9 for s in [*each, []]]
    return training, [s for each in documents[9::10] for s in [*each[:MOST_SENTENCES], []]]


def topics(path):
    training, held_out = split(read_documents(path))
    model, seconds = timed(lm.train, training, lm.LmSettings(topics=lm.Topics()))
    plain = known(model, held_out, focus=False)
    print(f"{model}; trained in {seconds:.1f} s; {sum(map(len, held_out)):,} words held out\n")

    def row(name, settings):
        focused = known(replace(model, settings=settings), held_out)
        return name, f"{plain:.1f}", f"{focused:.1f}", f"{1 - focused / plain:.1%}"

    cases = [("the map alone", lm.Topics(cache=0)), ("the map and the cache", lm.Topics())]
    print_table(["Focusing by", "Unfocused", "Focused", "Cut"], (row(*case) for case in cases))


def kinds(path, unit):
    training, held_out = split(read_documents(path))
    vocabulary = ()
    if unit == "letter":
        training, held_out = (
            [list("_".join(words).lower()) for words in part[::4]] for part in (training, held_out)
        )
    elif unit == "morph":
        from senone.lm.pieces import Morphs, in_pieces

        training, vocabulary = in_pieces(training, Morphs())
    # Weights are fitted on text that no model has seen, and that is not the test's.
    cut = len(training) * 19 // 20
    text, fitting = Text.of(training[:cut], vocabulary), training[cut:]
    print(f"{len(text.symbols):,} symbols of {len(text.words):,} kinds\n")
    settings = {"trigram": lm.NgramSettings(), "5-gram": lm.NgramSettings(5)}
    settings |= {"class trigram": lm.Classes()} if unit != "letter" else {}
    settings |= {"state-space": lm.StateSpace()}
    models = {name: timed(each.estimate, text) for name, each in settings.items()}
    for names in [["class trigram"], ["state-space"], ["class trigram", "state-space"]]:
        names = ["trigram" if unit == "word" else "5-gram", *names]
        if set(names) <= settings.keys():
            mixture = lm.Mixture.of([models[name][0] for name in names]).fitted(fitting)
            models[" + ".join(names)] = mixture, None
    rows = (
        [name, f"{known(m, held_out):.2f}", f"{seconds:.1f}" if seconds else ""]
        for name, (m, seconds) in models.items()
    )
    print_table(["Model", "Perplexity", "Time"], rows)


def recognition(text, corpus):
    """With the built-in English model, whose lattices each kind of model rescores."""
    corpus, english = read_corpus(corpus), Model.english()
    richest = lm.LmSettings(lm.NgramSettings(), lm.Topics(), lm.Classes(), lm.StateSpace(epochs=1))
    mixture = lm.train(lm.read_sentences(text), richest)
    models = {
        "trigram": mixture.first_pass,
        "with topics": mixture.models[0],
        "with topics, classes and a state space": mixture,
    }

    def row(name, model):
        results, seconds = timed(english.recogniser(model).transcribe_corpus, corpus)
        wer = score(corpus, {each.id: each.text for each in results}).wer
        return name, f"{wer:.1f}", f"{seconds:.1f}"

    print_table(["Model", "WER", "Time"], (row(*case) for case in models.items()))


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (irstlm, ngrams, topics, kinds, recognition)}
    if len(sys.argv) < 3 or sys.argv[1] not in jobs:
        sys.exit(__doc__)
    with using_jobs(1):
        jobs[sys.argv[1]](*sys.argv[2:])
