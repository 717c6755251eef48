"""Fit the classifiers that judge alignments: src/senone/alignment/classifiers.json.

    python models/confidence.py DATA DEBIAN [ROUNDS]

DATA holds the corpora libri (with lexicon.txt), learners and malayalam, of which only `train` is
read. DEBIAN is a folder in which `dpkg -x` has unpacked asterisk-moh-opsound-g722. Spoiled speech
with faulty transcripts is aligned under strong, weak and self-trained models. The classifiers
decide which paths are tried, so each round aligns with those of the round before.
"""

import json
import sys
import warnings
from collections import defaultdict
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import debian_speech
import faulty_speech
import numpy as np
from anyascii import anyascii
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier

import senone
from senone.alignment import classifiers
from senone.alignment.fit import fitted_paths
from senone.corpus import Corpus
from senone.interop.garbage import with_garbage
from senone.lexicon import Lexicon, Pronunciation
from senone.lexicon.texts import Texts
from senone.search.transcripts import Transcripts
from senone.universal import fit_language, universal_model

LEAST_SPEECH = 0.25  # seconds of untranscribed words that make a gap a fault
FAULT_WEIGHT = 0.4  # Users' transcripts have fewer faults than these.
# Right words in loud noise look like a wholly wrong transcript, where losing words is no gain.
SWAPPED_WEIGHT = 0.1
UNITS = {"right_word": 24, "untranscribed_speech": 12, "unspoken_word": 10, "right_segment": 8}
SOUNDS = "AA B CH D EH F G HH IY JH K L M N OW P K R S T UW V W S Y Z"
LETTERS = dict(zip("abcdefghijklmnopqrstuvwxyz", SOUNDS.split(), strict=True))


def some(corpus, speakers, count):
    """The first utterances of a slice of the speakers."""
    utterances = sorted(senone.read_corpus(corpus).utterances, key=lambda u: u.speaker)
    groups = [list(group) for _, group in groupby(utterances, lambda u: u.speaker)]
    return Corpus(tuple(u for group in groups[speakers] for u in group[:count]))


def read_as_english(english, cases):
    """A model that hardly knows the language: one English phone for each romanised letter."""
    words = {word for case in cases for word in case.words} - {"<unk>"}
    ways = {w: [LETTERS[c] for c in anyascii(w).lower() if c in LETTERS] for w in sorted(words)}
    ways = {w: [Pronunciation(tuple(p for p, _ in groupby(way)))] for w, way in ways.items() if way}
    return replace(english, lexicon=Lexicon(ways))


def imported(model):
    """As if from another toolkit: without adaptation, and with a made-up garbage model."""
    acoustic = model.acoustic
    mixtures, count = model.unadapted or acoustic.mixtures, len(acoustic.transitions)
    order = np.where(np.arange(count) == acoustic.garbage_senone, count, np.arange(count))
    mixtures = with_garbage(mixtures, np.flatnonzero(acoustic.speech_senones)).select(order)
    return replace(model, acoustic=acoustic.with_mixtures(mixtures), unadapted=None)


def trials(data, debian):
    """Names, models, and the cases for each to align."""
    random, english, others = np.random.default_rng(0), senone.Model.english(), slice(1, None, 2)
    words = data / "libri" / "lexicon.txt"
    small = senone.train(some(data / "libri/train", others, 12), recipe="fast", lexicon=words)
    letters = senone.train(some(data / "libri/train", others, 12), recipe="align")
    malayalam = senone.train(some(data / "malayalam/train", others, 20), recipe="align")
    clean = {}
    for name, model, speakers, count in (
        ("libri", english, slice(0, None, 2), 20),
        ("learners", english, slice(None), 12),
        ("malayalam", malayalam, slice(0, None, 2), 16),
    ):
        corpus = some(data / name / "train", speakers, count)
        clean[name] = faulty_speech.clean_cases(corpus.utterances, model.align_corpus(corpus))
    music = debian_speech.music(debian, debian_speech.TRAINING_MUSIC)

    def cases(name, part=slice(None), **settings):
        babble = faulty_speech.babble_of(clean[random.choice(["libri", name])], random)
        return list(faulty_speech.sessions(clean[name][part], music, babble, random, **settings))

    yield "English, libri", english, cases("libri")
    yield "English, libri", english, cases("libri")
    yield "English, learners", english, cases("learners")
    yield "English, learners", english, cases("learners", spoiled=0.2)
    yield "small, libri", small, cases("libri")
    yield "letters, libri", letters, cases("libri", slice(0, None, 2))
    yield "imported, libri", imported(english), cases("libri", slice(1, None, 2))
    yield "imported, learners", imported(small), cases("learners", slice(0, None, 3))
    yield "Malayalam", malayalam, cases("malayalam")
    spoiled = cases("malayalam", spoiled=0.5)
    yield "English, Malayalam", read_as_english(english, spoiled), spoiled
    for name, part, is_adapted in (
        ("malayalam", slice(None), True),
        ("learners", slice(0, 250), True),
        ("learners", slice(250, 420), False),
        ("libri", slice(0, None, 3), False),
    ):
        spoiled = cases(name, part, spoiled=0.45)
        model = fit_language(Corpus(tuple(case.utterance for case in spoiled)))
        unadapted = replace(universal_model(), lexicon=model.lexicon)
        yield f"universal, {name}", model if is_adapted else unadapted, spoiled
    for name, part in (
        ("malayalam", slice(0, 60)),
        ("malayalam", slice(60, None)),
        ("learners", slice(0, 300)),
        ("libri", slice(0, 20)),
        ("libri", slice(20, 100)),
    ):
        spoiled = cases(name, part, spoiled=0.3)
        corpus = Corpus(tuple(case.utterance for case in spoiled))
        yield f"trained on its {name}", senone.train(corpus, recipe="align"), spoiled


def aligned(model, cases):
    """Each case, with what alignment makes of it."""
    by_id, system = {case.id: case for case in cases}, model.system()
    analysed = model.front_end.analyse([case.utterance for case in cases], quiet=True)
    sentences = Texts.of(analysed.utterances, model.lexicon).for_utterances(analysed.utterances)
    transcripts = Transcripts.of(sentences, system.inventory, system.pauses)
    frames = model.front_end.apply(analysed.frames)
    fitted = fitted_paths(system, analysed.frames, frames, transcripts)
    for utterance, words, segment in zip(analysed.utterances, sentences, fitted, strict=True):
        if segment.repair and len(words) == len(by_id[utterance.id].words):
            yield by_id[utterance.id], segment.repair


def truth(case, path, front_end):
    """Which words of a path are right, and the seconds of speech in each of its gaps."""
    edges, true = front_end.boundary_times(path.edges), case.times[path.places]
    words, gaps = edges[1:-1].reshape(-1, 2), edges.reshape(-1, 2)
    starts, ends = np.r_[case.times[~np.isnan(case.times[:, 0])], case.untranscribed].T
    overlaps = np.minimum(gaps[:, 1:], ends) - np.maximum(gaps[:, :1], starts)
    return faulty_speech.are_right(words, true), overlaps.clip(0).sum(1)


def examples(case, repair, front_end):
    """The classifier, features, answers and weight of each batch of examples in one case."""
    weight = 1.0 if case.fault == "none" else FAULT_WEIGHT
    rivals = {path.edges.tobytes(): path for path in (*repair.rivals, repair.path)}
    for path in rivals.values():
        is_right, speech = truth(case, path, front_end)
        share = weight * (1 if path is repair.path else 1 / len(rivals))
        yield "right_word", path.words.features, is_right, share
        is_open = np.isfinite(path.gaps.log_odds)
        yield (
            "untranscribed_speech",
            path.gaps.features[is_open],
            speech[is_open] > LEAST_SPEECH,
            share,
        )
        if len(path.places) == len(case.words):
            is_sound = case.fault == "none" and is_right.all()
            yield "right_segment", path.whole.features, np.array([is_sound]), share
    if repair.omissions:
        places, verdicts = repair.omissions
        weight *= SWAPPED_WEIGHT if case.fault == "swapped" else 1
        yield "unspoken_word", verdicts.features, np.isnan(case.times[places, 0]), weight


def fitted(features, answers, weights, units):
    """The arrays of a `Classifier`, into which the standardising of the inputs is folded."""
    lowest, highest = np.quantile(features, [0.002, 0.998], axis=0)
    features = features.clip(lowest, highest)
    mean, deviation = features.mean(0), features.std(0) + 1e-3
    epochs = int(np.clip(2e6 / len(features), 10, 150))
    network = MLPClassifier(
        (units,),
        alpha=100 / len(features) ** 0.7,
        batch_size=256,
        learning_rate_init=0.002,
        max_iter=epochs,
        random_state=0,
    )
    with warnings.catch_warnings(action="ignore"):  # Stopping before it converges is meant.
        network.fit((features - mean) / deviation, answers, sample_weight=weights)
    (hidden, output), (biases, bias) = network.coefs_, network.intercepts_
    hidden = hidden / deviation[:, None]
    return lowest, highest, np.vstack([hidden, biases - mean @ hidden]), np.append(output, bias)


def collect(all_trials):
    rows = defaultdict(list)
    for _, model, cases in all_trials:
        for case, repair in aligned(model, cases):
            for name, features, answers, weight in examples(case, repair, model.front_end):
                rows[name].append((features, answers, np.full(len(answers), weight)))
    return {
        name: [*map(np.concatenate, zip(*batches, strict=True))] for name, batches in rows.items()
    }


def refit(rows):
    stored = {}
    for name, units in UNITS.items():
        features, answers, weights = rows[name]
        arrays = fitted(features, answers, weights, units)
        odds = classifiers.Classifier(*arrays).log_odds(features)
        loss = log_loss(answers, classifiers.probability(odds), sample_weight=weights)
        print(f"{name}: {len(answers):,} examples, {answers.mean():.0%} true, loss {loss:.3f}")
        stored[name] = [np.round(array, 4).tolist() for array in arrays]
    classifiers.FILE.write_text(json.dumps(stored, separators=(",", ":")) + "\n")
    classifiers.classifiers.cache_clear()


def main(data, debian, rounds=2):
    all_trials = list(trials(Path(data), Path(debian)))
    for _ in range(int(rounds)):
        refit(collect(all_trials))


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
