"""Compare words, syllables, morphs and letters as the units of a language model.

    python benchmarks/pieces.py speech TEXT MODEL CORPUS    recognise real speech
    python benchmarks/pieces.py text TEXT                   unknown words and perplexity
    python benchmarks/pieces.py synthetic TEXT fi|tr        recognise eSpeak's speech

The last two hold out the last tenth of TEXT. In a .tsv file the text is the last column. Times
are CPU seconds on one thread.
"""

import argparse
import lzma
import re
import tempfile
from dataclasses import replace
from itertools import chain, cycle
from pathlib import Path

import numpy as np
import soundfile
from measure import print_table, timed

import senone
from senone import lm
from senone.corpus import read_corpus, split_words
from senone.demo import TEST_VOICES, TRAIN_VOICES, speak
from senone.lm.pieces import UNITS, in_pieces
from senone.lm.pieces.scoring import score_sentences
from senone.runtime.parallel import using_jobs

ORDERS = {"word": 3, "syllable": 5, "morph": 4, "letter": 6}


def estimate(sentences, unit):
    sentences, vocabulary = (sentences, ()) if unit == "word" else in_pieces(sentences, UNITS[unit])
    return lm.estimate(sentences, ORDERS[unit], vocabulary)


def held_out(path):
    """The sentences of a text, in two parts."""
    lines = (lzma.open if path.suffix == ".xz" else open)(path, "rt", encoding="utf-8")
    texts = (line.split("\t")[-1] for line in lines)
    parts = chain.from_iterable(re.split(r"(?<=[.!?])\s+", text) for text in texts)
    sentences = [words for part in parts if (words := split_words(part))]
    return sentences[: -len(sentences) // 10], sentences[-len(sentences) // 10 :]


def compare_texts(train, test, units):
    models = {unit: estimate(train, unit) for unit in units}
    scores = {unit: score_sentences(model, test) for unit, model in models.items()}
    covered = sum(each.unknown_words for each in scores.values()) == 0
    print(f"{sum(map(len, train)):,} words to train on, and {sum(map(len, test)):,} to test on.")
    print(f"Every model covers {covered.sum():,} of the {len(test):,} test sentences.\n")
    rows = (
        (
            f"{unit}, order {ORDERS[unit]}",
            f"{len(models[unit].words):,}",
            f"{each.unknown_words.sum() / each.words.sum():.1%}",
            f"{np.exp(-each.log_probs[covered].sum() / (each.words[covered] + 1).sum()):,.0f}",
        )
        for unit, each in scores.items()
    )
    print_table(["Unit", "Units", "Unknown words", "Perplexity a word"], rows)


def compare_recognition(sentences, model, folder, units):
    corpus = read_corpus(folder)
    said = [split_words(each.text) for each in corpus.utterances]

    def row(unit):
        ngrams, to_estimate = timed(estimate, sentences, unit)
        recogniser, to_prepare = timed(model.recogniser, ngrams)
        results, to_decode = timed(recogniser.transcribe_corpus, corpus)
        score = senone.score(corpus, {each.id: each.text for each in results})
        speed = sum(each.end - each.start for each in results) / (to_prepare + to_decode)
        unknown = lm.perplexity(ngrams, said)
        return (
            f"{unit}, order {ORDERS[unit]}",
            f"{len(ngrams.words):,}",
            f"{unknown.unknown_words / unknown.words:.1%}",
            *(f"{rate:.1f}%" for rate in (score.wer, score.ler)),
            *(f"{seconds:.1f} s" for seconds in (to_estimate, to_prepare, to_decode)),
            f"{speed:.0f}",
        )

    header = ["Unit", "Units", "Unknown words", "WER", "Letter errors"]
    print_table([*header, "Estimate", "Prepare", "Decode", "× real time"], map(row, units))


def synthesise(folder, sentences, voices, language, count):
    """The first `count` sentences of middling length that have no number or sign."""
    fit = [words for words in sentences if 4 <= len(words) <= 12 and "".join(words).isalpha()]
    for n, (words, name) in enumerate(zip(fit[:count], cycle(voices))):
        voice = replace(voices[name], name=voices[name].name.replace("en-us", language))
        speech, path = speak(" ".join(words), voice, seed=n), folder / name / f"{name}-{n}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, speech.samples, speech.rate)
        path.with_suffix(".lab").write_text(" ".join(words), "utf-8")
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["speech", "text", "synthetic"])
    parser.add_argument("text", type=Path)
    parser.add_argument("rest", nargs="*")
    parser.add_argument("--units", nargs="+", choices=ORDERS, default=list(ORDERS))
    options = parser.parse_args()
    if options.task == "speech":
        model, corpus = options.rest
        sentences = list(lm.read_sentences(options.text))
        compare_recognition(sentences, senone.Model.load(model), corpus, options.units)
    elif options.task == "text":
        compare_texts(*held_out(options.text), options.units)
    else:
        (language,), (train, test) = options.rest, held_out(options.text)
        with tempfile.TemporaryDirectory() as folder:
            speech = synthesise(Path(folder, "train"), train, TRAIN_VOICES, language, 270)
            model = senone.train(speech, recipe="fast")
            speech = synthesise(Path(folder, "test"), test, TEST_VOICES, language, 90)
            compare_recognition(train, model, speech, options.units)


if __name__ == "__main__":
    with using_jobs(1):
        main()
