"""Measure alignment in languages that the built-in model never heard.

    python benchmarks/any_language.py [ROW...] [--russian DEBIAN MODEL_WITHOUT_RUSSIAN]

A ROW is the name of one, or a pattern. Russian and Czech need `--russian`.
griko, mboshi and timit-sample come from SENONE_TEST_DATA. DEBIAN is a folder in which `dpkg -x`
has unpacked festvox-ru, fillets-ng-data and fillets-ng-data-cs. models/universal.py trains a model
without Russian. Boundaries are the starts and ends of words, and those of a missing word are wrong.
Settings were tuned on the first 200 sentences of festvox-ru, and the rest measure.
"""

import argparse
import os
import sys
import time
from collections import defaultdict
from dataclasses import replace
from fnmatch import fnmatch
from functools import cache, partial
from pathlib import Path

import numpy as np
from measure import print_table
from rapidfuzz.distance import LCSseq, Levenshtein

import senone
from senone.corpus import Corpus, Utterance, read_audio, utterance_from_samples
from senone.lexicon import Lexicon
from senone.lexicon.letters import Letters
from senone.training import Monophones
from senone.training.recipe import load_recipe
from senone.training.retraining import retrained
from senone.universal import fit_language

sys.path.append(str(Path(__file__).parents[1] / "models"))
import debian_speech

RATE = 16_000
CORPORA = Path(os.environ.get("SENONE_TEST_DATA", "../shared")) / "corpora"
ALIGN = load_recipe("align")
FLAT_START = replace(ALIGN, stages=(Monophones(), *ALIGN.stages[1:]))
OTHER_ENCODERS = "openai/whisper-tiny", "openai/whisper-base", "facebook/wav2vec2-base-960h"
TOLERANCES = (0.025, 0.05, 0.1)
LETTERS = Lexicon(speller=Letters())
# Russian letters and festvox-ru's phones, in one rough alphabet that matches them to each other.
ROUGH_LETTERS = str.maketrans(
    "абвгдеёжзийклмнопрстуфхцчшщыэюя", "apfktiaSsijklmnaprstufhcCSSiiua", "ьъ"
)
ROUGH_PHONES = {"ch": "C", "sh": "S", "zh": "S", "sch": "S"}
DEVOICED = str.maketrans("bvgdzeyo", "pfktsiia")


def dev_set(name):
    audio = {path.stem: path for path in (CORPORA / name / "audio").iterdir()}
    rows = [
        line.split("\t") for line in (CORPORA / name / "dev.tsv").read_text("utf-8").splitlines()
    ]
    return [Utterance(key, speaker, audio[key], key, text) for key, speaker, _, text in rows[1:]]


def words_of(text):
    return [word.label for word in LETTERS.words_of(text)]


def letters_of(word):
    return "".join(filter(str.isalpha, word.lower()))


def griko():
    """The clips, and for each its words with their start and end."""
    times = defaultdict(list)
    for line in (CORPORA / "griko" / "words.ctm").read_text("utf-8").splitlines():
        key, _, start, length, word = line.split()
        times[key].append((word, float(start), float(start) + float(length)))
    return dev_set("griko"), times


def festvox(debian, sentences):
    """The same, from automatic phone labels that are matched to the letters of the words."""
    clips, times = list(debian_speech.festvox(debian))[sentences], {}
    for clip in clips:
        labels = clip.audio.parents[1] / "lab" / f"{clip.id}.lab"
        rows = [line.split() for line in labels.read_text().splitlines()[1:]]
        starts = [0.0, *(float(row[0]) for row in rows)]
        phones = [(p, starts[n], float(end)) for n, (end, _, p) in enumerate(rows) if p != "pau"]
        words = words_of(clip.text)
        spelled = [word.lower().translate(ROUGH_LETTERS) for word in words]
        owners = np.arange(len(words)).repeat([*map(len, spelled)])
        sounds = "".join(ROUGH_PHONES.get(p) or p[0].translate(DEVOICED) for p, _, _ in phones)
        spans = defaultdict(list)
        for _, first, stop, letter, end in Levenshtein.opcodes(sounds, "".join(spelled)):
            for n in range(first, stop):  # A phone with no letter, as j, opens the next letter.
                spans[owners[min(letter + (n - first) * (end > letter), len(owners) - 1)]].append(n)
        times[clip.id] = [
            (words[w], phones[own[0]][1], phones[own[-1]][2]) for w, own in spans.items()
        ]
    return clips, times


def timit():
    clips, times = [], {}
    for path in sorted((CORPORA / "timit-sample").glob("*/*.wrd")):
        key = f"{path.parent.name}-{path.stem}"
        rows = map(str.split, path.read_text().splitlines())
        times[key] = [(word, int(start) / RATE, int(end) / RATE) for start, end, word in rows]
        text = " ".join(word for word, _, _ in times[key])
        clips.append(Utterance(key, path.parent.name, path.with_suffix(".wav"), key, text))
    return clips, times


def whole_clips(clips):
    """With no times but the clips' own, each word is somewhere inside its clip."""
    lengths = {clip.id: len(read_audio(clip, RATE)) / RATE for clip in clips}
    return clips, {c.id: [(word, 0, lengths[c.id]) for word in words_of(c.text)] for c in clips}


def joined(clips, times):
    """One untimed recording of all clips."""
    samples = [read_audio(clip, RATE) for clip in clips]
    starts = np.cumsum([0, *map(len, samples)]) / RATE
    text = "\n".join(clip.text for clip in clips)
    shifted = [
        (w, at + a, at + b) for c, at in zip(clips, starts, strict=False) for w, a, b in times[c.id]
    ]
    return [utterance_from_samples(np.concatenate(samples), RATE, text, "all")], {"all": shifted}


def together(clips, model):
    """With no option, unless a language must be left out of the built-in model."""
    corpus = Corpus(tuple(clips))
    return list((fit_language(corpus, model=model) if model else senone).align_corpus(corpus))


def alone(clips, model):
    return [each for clip in clips for each in together([clip], model)]


def pretrained(clips, _, encoder=None):
    return list(senone.align_corpus(Corpus(tuple(clips)), recipe="pretrained", encoder=encoder))


def retraining(clips, model):
    corpus = Corpus(tuple(clips))
    return list(retrained(fit_language(corpus, model=model), corpus).align_corpus(corpus))


def universal(clips, _, lexicon=None):
    """English by the model for all languages, which no option asks for."""
    corpus = Corpus(tuple(clips))
    return list(fit_language(corpus, lexicon=lexicon and lexicon()).align_corpus(corpus))


@cache
def ctc_alignments(clips):
    import ctc_alignment

    return [*map(ctc_alignment.align, clips)]


def ctc(clips, _):
    return ctc_alignments(tuple(clips))


def ctc_closed_up(clips, _):
    from ctc_alignment import closed_up

    return [*map(closed_up, ctc(clips, None))]


def matched(alignments, times):
    """(words, 2) twice: the reference's times, and those found, which are NaN for a lost word."""
    by_id, wanted, found = {each.id: each.words for each in alignments}, [], []
    for key, reference in times.items():
        words, own = by_id.get(key, ()), np.full((len(reference), 2), np.nan)
        labels = [letters_of(row[0]) for row in reference], [letters_of(w.label) for w in words]
        for a, b, size in LCSseq.editops(*labels).as_matching_blocks():
            own[a : a + size] = np.reshape([(w.start, w.end) for w in words[b : b + size]], (-1, 2))
        wanted += [row[1:] for row in reference]
        found.append(own)
    return np.array(wanted), np.concatenate(found)


def boundaries(alignments, times):
    wanted, found = matched(alignments, times)
    shares = [np.mean(np.abs(found - wanted) <= limit + 1e-6) for limit in TOLERANCES]
    return *(f"{100 * share:.1f}" for share in shares), "", np.isnan(found[:, 0]).sum(), len(found)


def inside(alignments, times):
    wanted, found = matched(alignments, times)
    share = np.mean((wanted[:, 0] <= found.mean(1)) & (found.mean(1) <= wanted[:, 1]))
    return "", "", "", f"{100 * share:.1f}", np.isnan(found[:, 0]).sum(), len(found)


def czech(debian):
    """Czech has no labels: the reference is a model trained from a flat start on all its speech."""
    clips = list(debian_speech.fillets(debian))
    model = senone.train(Corpus(tuple(clips)), recipe=FLAT_START)
    chosen = {clip.id for clip in clips[::10]}
    reference = [each for each in model.align_corpus(Corpus(tuple(clips))) if each.id in chosen]
    times = {each.id: [(w.label, w.start, w.end) for w in each.words] for each in reference}
    return [clip for clip in clips if clip.id in times], times


def rows(debian, without_russian, chosen):
    russian = partial(festvox, debian, slice(200, None, 4))
    with_cmudict = partial(universal, lexicon=lambda: senone.Model.english().lexicon)
    hour = partial(festvox, debian, slice(200, 600))
    table = {
        "griko, each clip alone": (griko, alone, boundaries),
        "griko, all clips together": (griko, together, boundaries),
        "griko, joined": (griko, together, boundaries),
        "pretrained, griko": (griko, pretrained, boundaries),
        "pretrained, griko, joined": (griko, pretrained, boundaries),
        "pretrained, timit-sample": (timit, pretrained, boundaries),
        **{
            f"pretrained, griko, {name}": (griko, partial(pretrained, encoder=name), boundaries)
            for name in OTHER_ENCODERS
        },
        "mboshi, joined": (lambda: whole_clips(dev_set("mboshi")), together, inside),
        "festvox-ru, each sentence alone": (russian, alone, boundaries),
        "festvox-ru, joined": (russian, together, boundaries),
        "festvox-ru, an hour, adapted": (hour, together, boundaries),
        "festvox-ru, an hour, retrained": (hour, retraining, boundaries),
        "Czech, each line alone": (lambda: czech(debian), alone, boundaries),
        "Czech, joined": (lambda: whole_clips([*debian_speech.fillets(debian)]), together, inside),
        "timit-sample": (timit, together, boundaries),
        "timit-sample, universal model, by letters": (timit, universal, boundaries),
        "timit-sample, universal model, CMUdict": (timit, with_cmudict, boundaries),
        "wav2vec 2.0 on griko": (griko, ctc, boundaries),
        "wav2vec 2.0 on griko, gaps closed": (griko, ctc_closed_up, boundaries),
    }
    for name, (load, align, score) in table.items():
        has_data = debian or not name.startswith(("festvox", "Czech"))
        if has_data and any(fnmatch(name, pattern) for pattern in chosen or "*"):
            clips, times = joined(*load()) if name.endswith("joined") else load()
            started = time.process_time()
            alignments = align(clips, without_russian if load in (russian, hour) else None)
            seconds = time.process_time() - started
            yield name, *score(alignments, times), f"{seconds:.1f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("rows", nargs="*")
    parser.add_argument("--russian", nargs=2, type=Path, default=(None, None))
    options = parser.parse_args()
    debian, model = options.russian
    within = ["% within 25 ms", "50 ms", "100 ms", "% of words inside their clip"]
    header = ["Speech", *within, "Words lost", "Words", "CPU, s"]
    print_table(header, rows(debian, model and senone.load(model), options.rows))
