"""Measure word confidences in several conditions, and the rejection of speech outside a grammar.

    python benchmarks/confidences.py CORPUS MODEL [TABLE...]

CORPUS has `dev`, and perhaps an `lm.arpa` to use. TABLE is `confidences` or `grammars`.
"""

import logging
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from measure import print_table

import senone
from senone.corpus import Corpus, normalise, read_audio, split_words, utterance_from_samples
from senone.lm import Grammar

sys.path.append(str(Path(__file__).parents[1] / "models"))
import held_out
from spoiling import RATE, Condition, noise, room


def conditions():
    random = np.random.default_rng(0)
    yield "Clean", Condition()
    yield "Noise at 10 dB", Condition(background=noise(random), decibels=10)
    yield "Echo", Condition(room=room(np.random.default_rng(4)))


def spoiled(utterances, condition):
    random = np.random.default_rng(0)
    sounds = (condition.apply(read_audio(u, RATE), random) for u in utterances)
    return [
        replace(utterance_from_samples(sound, RATE, u.text, u.id), speaker=u.speaker)
        for u, sound in zip(utterances, sounds, strict=True)
    ]


def confidence_rows(recogniser, utterances):
    for name, condition in conditions():
        corpus = Corpus(tuple(spoiled(utterances, condition)))
        results = list(recogniser.transcribe_corpus(corpus))
        score = senone.score(corpus, results)
        pairs = (pair for t in results for pair in score.pairs[t.id] if pair.hypothesis)
        is_right = np.array([pair.edit == "C" for pair in pairs])
        scores = np.array([word.score for t in results for word in t.words])
        shares = scores.mean(), is_right.mean(), is_right[scores > 0.9].mean()
        yield name, f"{score.wer:.1f}", f"{score.nce:.2f}", *(f"{100 * x:.0f}" for x in shares)


def in_files(recogniser, utterances):
    return [recogniser.transcribe(utterance).text for utterance in utterances]


def in_a_stream(recogniser, utterances):
    """One after another, a second apart. Each gets the words whose middles lie in it."""
    sounds = [read_audio(u, RATE) for u in utterances]
    sounds = [np.append(sound, np.zeros(RATE, np.float32)) for sound in sounds]
    stream, texts = recogniser.stream(RATE), [[] for _ in sounds]
    ends = np.cumsum([*map(len, sounds)]) / RATE - 0.5
    for result in stream.feed(np.concatenate(sounds)) + stream.finish():
        for word in result.words:
            texts[ends[:-1].searchsorted((word.start + word.end) / 2)].append(word.label)
    return [*map(" ".join, texts)]


def grammar_rows(model, utterances):
    """Grammars of three short phrases of one speaker; each with those, and with three others."""
    random, tasks = np.random.default_rng(0), []
    phrases = held_out.phrases(model, utterances, random)
    phrases = [replace(u, text=normalise(" ".join(split_words(u.text)))) for u in phrases]
    for speaker in random.choice([u.speaker for u in phrases], 20):
        spoken = [*{u.text: u for u in phrases if u.speaker == speaker}.values()]
        spoken = [spoken[n] for n in random.permutation(len(spoken))]
        commands = [u for u in spoken if 1 <= u.text.count(" ") < 5][:3]
        task = [*commands, *[u for u in spoken if u not in commands][:3]]
        grammar = Grammar.from_phrases(u.text for u in commands)
        tasks.append((grammar, [task[n] for n in random.permutation(len(task))]))
    for name, condition in conditions():
        row = [name]
        for hear, reject in (in_files, False), (in_files, True), (in_a_stream, True):
            right, rejected = [], []
            for grammar, task in tasks:
                recogniser = model.recogniser(grammar=grammar, reject=reject)
                for u, text in zip(task, hear(recogniser, spoiled(task, condition)), strict=True):
                    if grammar.allows(u.text.split()):
                        right.append(text == u.text)
                    else:
                        rejected.append(not text)
            row.append(f"{100 * np.mean(right):.0f}; {100 * np.mean(rejected):.0f}")
        yield row


def main(corpus, model, *tables):
    logging.getLogger("senone").setLevel("ERROR")
    corpus, model = Path(corpus), senone.load(model)
    utterances = senone.read_corpus(corpus / "dev").utterances
    if not tables or "confidences" in tables:
        recogniser = model.recogniser(lm if (lm := corpus / "lm.arpa").exists() else None)
        header = ["", "WER", "NCE", "Mean confidence, %", "% right", "% right of those over 0.9"]
        print_table(header, confidence_rows(recogniser, utterances))
    if not tables or "grammars" in tables:
        header = [
            "% of commands right; of other speech rejected",
            "`--no-reject`",
            "Files",
            "Stream",
        ]
        print_table(header, grammar_rows(model, utterances))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
