"""Recordings with known word times, for tests of the whole product."""

import shutil
from dataclasses import replace
from functools import cache
from itertools import accumulate, cycle, islice, pairwise, takewhile
from pathlib import Path

import numpy as np
import soundfile

import senone
from senone.corpus import Corpus, Utterance
from senone.demo import TEST_VOICES, Speech, sentences, speak

RATE = 16000
TEXT = "please move the green box behind the window"


@cache
def say(text=TEXT, rate=RATE):
    """By a voice that no model is trained on."""
    return speak(text, TEST_VOICES["ken"], rate=rate)


def new_sentences(count):
    return [text.replace(",", "") for text in islice(sentences(1), count)]


def quiet(seconds, noise=0.001):
    return Speech(np.random.default_rng(0).normal(0, noise, round(seconds * RATE)), RATE, ())


def jingle(seconds, rate=RATE):
    """Plucked notes of a major chord, about as loud as the speech."""
    times = np.arange(round(seconds * rate)) / rate
    hz = np.array([262, 330, 392, 523, 392, 330])[(times // 0.3).astype(int) % 6]
    notes = sum(np.sin(2 * np.pi * n * hz * times) / n for n in (1, 2, 3))
    return Speech(0.15 * notes * np.exp(-4 * (times % 0.3)), rate, ())


def joined(*parts):
    starts = np.cumsum([0, *(len(part.samples) for part in parts)]) / RATE
    words = (
        replace(word, start=start + word.start, end=start + word.end, parts=())
        for start, part in zip(starts, parts, strict=False)
        for word in part.words
    )
    return Speech(np.concatenate([part.samples for part in parts]), RATE, tuple(words))


def unlabelled(speech):
    return replace(speech, words=())


def audio(speech):
    return speech.samples, speech.rate


def streamed(stream, samples, sizes=(1600,)):
    """The results for samples that come in chunks of the given sizes, in turn."""
    starts = [*takewhile(lambda at: at < len(samples), accumulate(cycle(sizes), initial=0))]
    chunks = (samples[start:stop] for start, stop in pairwise([*starts, len(samples)]))
    return [result for chunk in chunks for result in stream.feed(chunk)] + stream.finish()


def text_of(speech):
    return " ".join(word.label for word in speech.words)


def write(path, speech, text=None, **settings):
    """The recording, and beside it `text`, by default the true words."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, speech.samples, speech.rate, **settings)
    path.with_suffix(".lab").write_text(text_of(speech) if text is None else text, "utf-8")
    return path


def small_corpus(synthetic, folder, speakers=("ben", "dan", "hal")):
    for speaker in speakers:
        shutil.copytree(synthetic / "train" / speaker, Path(folder, speaker))
    return Path(folder)


def real_speech(folder, part, every=1):
    """Some of `train` or `dev` of one of the shared corpora."""
    files = {path.stem: path for path in (folder / "audio").iterdir()}
    rows = (
        line.split("\t") for line in (folder / f"{part}.tsv").read_text().splitlines()[1::every]
    )
    return Corpus(tuple(Utterance(id, who, files[id], id, text) for id, who, _, text in rows))


def time_errors(found, true):
    """(words, 2): the seconds between the starts, and between the ends, of two lists of words."""
    pairs = zip(found, true, strict=True)
    return np.abs([(one.start - other.start, one.end - other.end) for one, other in pairs])


def assert_on_time(found, true):
    errors = time_errors(found, true)
    assert errors.mean() < 0.03 and np.quantile(errors, 0.98) < 0.12, errors.round(2).tolist()


def wer(reference, results):
    return senone.score(reference, {each.id: each.text for each in results}).wer


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
