"""Train several recipes on one corpus, and print the size, training time and error rate of each.

    python benchmarks/recipes.py CORPUS SET

CORPUS holds the corpora `train` and `dev`, `lexicon.txt` and `lm.arpa`.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from measure import print_table

import senone
from senone.acoustic import parameter_count
from senone.corpus import Corpus
from senone.features import Deltas, Fbank, FrontEnd, Mfcc, Normalise, Plp, Streams
from senone.lm import read_arpa
from senone.training import (
    Genders,
    Hlda,
    Ica,
    Lda,
    Mllt,
    Monophones,
    Pca,
    Pronunciations,
    Recipe,
    Sat,
    Triphones,
    Units,
)

START = (Monophones(), Triphones(size=0.3, passes=6, hours=1.5))
BY_SPEAKER = (Normalise(),)


def triphones(*transforms, analysis=None, normalise=BY_SPEAKER, deltas=2):
    again = [stage for stage in transforms if isinstance(stage, Sat)]
    front_end = FrontEnd(analysis or Mfcc(), (*normalise, Deltas(deltas)))
    return Recipe((*START, *transforms, Triphones(), *again, Pronunciations()), front_end)


def monophones(**settings):
    return Recipe((Monophones(hours=None),), **settings)


def tied(*later, **settings):
    return Recipe((*START, Triphones(**settings), *later))


SETS = {
    "models": {
        "Monophones": monophones(),
        "Monophones of 1 state": monophones(states=1),
        "Monophones of 5 states": monophones(states=5),
        "Monophones of 5 states with skips": monophones(states=5, units=Units(skips=True)),
        "Monophones, 20 function words": monophones(units=Units(function_words=20)),
        "Whole words": monophones(units=Units(whole_words="all")),
        "Whole words of 6 states": monophones(units=Units(whole_words="all", word_states=6)),
        "Tied triphones": tied(),
        "Tied triphones, 20 function words": replace(tied(), units=Units(function_words=20)),
        "Left biphones": tied(context="left"),
        "Right biphones": tied(context="right"),
        "Word-internal triphones": tied(cross_word=False),
        "Untied triphones": tied(tying="untied"),
        "Bottom-up clustering": tied(tying="bottom-up"),
        "Trees over whole HMMs": tied(whole_hmms=True),
        "Phonetic questions, RO 100, TB 350": tied(
            questions="phonetic", least_frames=100, least_gain=350
        ),
        "Roots for vowels and consonants": tied(roots="vowels"),
        "One global tree": tied(roots="global"),
        "One global tree, with look-ahead": tied(roots="global", look_ahead=5),
        "No questions on word position": tied(tags=()),
        "Questions on gender": tied(tags=("position", "gender")),
        "Gender-dependent models": tied(Genders()),
        "Baum-Welch": tied(method="baum-welch"),
        "Baum-Welch on every pass of every stage": Recipe(
            (
                replace(START[0], method="baum-welch"),
                replace(START[1], method="baum-welch", realign_every=1),
                Triphones(method="baum-welch", realign_every=1),
            )
        ),
        "8 Gaussians a senone": tied(mixture_size=8),
        "Variances tied within mixtures": tied(variances="mixture"),
        "Variances tied within units": tied(variances="unit"),
        "Variances tied within broad classes": tied(variances="broad"),
        "One grand variance": tied(variances="grand"),
        "Variational Bayes": tied(variational=True),
    },
    "front-ends": {
        "MFCC, deltas and delta-deltas, speaker's mean": triphones(),
        "PLP": triphones(analysis=Plp()),
        "FBANK": triphones(analysis=Fbank()),
        "MFCC and PLP joined": triphones(analysis=Streams((Mfcc(), Plp()))),
        "HTK's conventions": triphones(analysis=Mfcc(convention="htk")),
        "Magnitude spectrum": triphones(analysis=Mfcc(power=False)),
        "Energy for C0": triphones(analysis=Mfcc(energy=True)),
        "Frequencies warped by 0.9": triphones(analysis=Mfcc(warp=0.9)),
        "No deltas": triphones(deltas=0),
        "Deltas alone": triphones(deltas=1),
        "Three orders of deltas": triphones(deltas=3),
        "Speaker's mean and variance": triphones(normalise=[Normalise(variance=True)]),
        "Utterance's mean": triphones(normalise=[Normalise("utterance")]),
        "No normalisation": triphones(normalise=[]),
        "PCA of 7 frames": triphones(Pca()),
        "ICA of 7 frames": triphones(Ica()),
        "LDA of 7 frames": triphones(Lda()),
        "HLDA of 7 frames": triphones(Hlda()),
        "MLLT of MFCCs and deltas": triphones(Mllt()),
        "LDA and MLLT": triphones(Lda(), Mllt()),
        "LDA, MLLT and speaker adaptation": triphones(Lda(), Mllt(), Sat()),
    },
}


def check_saving(name, model, dev):
    """Stop unless the saved model gives the first speaker the same words, times and scores."""
    speaker = dev.utterances[0].speaker
    some = Corpus(tuple(each for each in dev.utterances if each.speaker == speaker))
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.senone"))
        loaded = senone.Model.load(path)
    if loaded.transcribe_corpus(some) != model.transcribe_corpus(some):
        raise SystemExit(f"{name}: the output differs after saving and loading")


def rows(corpus, recipes):
    train, dev = (senone.read_corpus(corpus / name) for name in ("train", "dev"))
    lm = read_arpa(corpus / "lm.arpa")
    for name, recipe in recipes.items():
        start = time.process_time()
        model = senone.train(train, lexicon=corpus / "lexicon.txt", lm=lm, recipe=recipe)
        seconds, mixtures = time.process_time() - start, model.acoustic.mixtures
        heard = model.transcribe_corpus(dev)
        check_saving(name, model, dev)
        wer = senone.score(dev, {each.id: each.text for each in heard}).wer
        dimensions, gaussians = mixtures.means.shape[::-1]
        sizes = dimensions, len(mixtures.sizes), gaussians, parameter_count(model.acoustic).total
        yield (
            name,
            *(f"{count:,}" for count in sizes),
            f"{seconds:.1f}",
            f"{wer:.1f}",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    parser.add_argument("set", choices=SETS)
    arguments = parser.parse_args()
    header = [
        "Recipe",
        "Dimensions",
        "Senones",
        "Gaussians",
        "Parameters",
        "Training, CPU s",
        "WER",
    ]
    print_table(header, rows(arguments.corpus, SETS[arguments.set]))
