"""Align Asterisk's prompts with their own transcripts, and count the words that are not read.

    apt-get download asterisk-core-sounds-en asterisk-core-sounds-en-wav
    for package in *.deb; do dpkg -x $package debian; done
    python benchmarks/readings.py debian [LANGUAGE]

A word fails if it has the phone `spn`. So does one for each stretch of unclaimed speech: 0.15 s
between two phones in which the signal is within 20 dB of its peak. The prompts are clean, so their
level tells speech without a model. Those that are tones or silence are left out.
"""

import gzip
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import soundfile

import senone
from senone.corpus import Corpus, Utterance

HOP, LEAST_SPEECH, RANGE_DB = 0.01, 0.15, 20


def prompts(root, language):
    text = root / f"usr/share/doc/asterisk-core-sounds-{language}/core-sounds-{language}.txt.gz"
    voice = next((root / "usr/share/asterisk/sounds").glob(f"{language}_*"))
    lines = gzip.decompress(text.read_bytes()).decode("utf-8-sig").splitlines()
    texts = {name: words.strip() for name, _, words in (line.partition(":") for line in lines)}
    for name, words in texts.items():
        is_note = words[:1] in "[(<" and words[-1:] in "])>"
        if (audio := voice / f"{name}.wav").is_file() and not is_note:
            yield Utterance(id=name, speaker=voice.name, recording=name, audio=audio, text=words)


def unclaimed(alignment, audio):
    samples, rate = soundfile.read(audio)
    size = round(HOP * rate)
    power = (samples[: len(samples) // size * size].reshape(-1, size) ** 2).mean(1)
    is_loud = power > power.max() / 10 ** (RANGE_DB / 10)
    edges = [0, *(t for phone in alignment.phones for t in (phone.start, phone.end)), alignment.end]
    for start, end in list(pairwise(edges))[::2]:
        if np.sum(is_loud[round(start / HOP) : round(end / HOP)]) * HOP >= LEAST_SPEECH:
            yield f"speech from {start:.2f} to {end:.2f} s"


def main(root, language="en"):
    utterances = {utterance.id: utterance for utterance in prompts(Path(root), language)}
    results = senone.align_corpus(Corpus(tuple(utterances.values())))
    words = failures = 0
    for alignment in results:
        words += len(alignment.all_words)
        garbage = [w.label for w in alignment.words if any(p.label == "spn" for p in w.phones)]
        for failure in (*garbage, *unclaimed(alignment, utterances[alignment.id].audio)):
            print(f"{alignment.id}: {failure}")
            failures += 1
    readings = {f"{w.label}={w.reading}": 1 for a in results for w in a.words if w.reading}
    print("Readings:", "; ".join(readings))
    print(f"{len(results)} of {len(utterances)} prompts, {words} words, {failures} failures")


if __name__ == "__main__":
    main(*sys.argv[1:])
