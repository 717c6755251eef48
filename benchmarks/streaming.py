"""Streams beside batch transcription: errors, delays, chunk sizes and memory.

python benchmarks/streaming.py CORPUS MODEL            a corpus with `dev` and `lm.arpa`
python benchmarks/streaming.py CORPUS MODEL HOURS      memory over hours of silence, then of speech
"""

import resource
import sys
import time
from collections import defaultdict
from itertools import cycle
from pathlib import Path

import numpy as np
from measure import print_table

import senone
from senone.corpus import read_audio

RATE, CHUNK = 16_000, 1600


def timed(stream, recordings, size=CHUNK):
    """The results of each recording, the seconds of each call, and those of each last chunk."""
    results, calls, lasts = [], [], []
    for samples in recordings:
        results.append([])
        for start in range(0, len(samples), size):
            before = time.perf_counter()
            results[-1] += stream.feed(samples[start : start + size])
            calls.append(time.perf_counter() - before)
        results[-1] += stream.finish()
        lasts.append(time.perf_counter() - before)
    return results, calls, lasts


def compare(recogniser, dev):
    speakers = defaultdict(list)
    for each in dev.utterances:
        speakers[each.speaker].append(each)
    audio = {who: [read_audio(each, RATE) for each in own] for who, own in speakers.items()}
    batch = {each.id: each.text for each in recogniser.transcribe_corpus(dev)}
    yield "WER, batch", f"{senone.score(dev, batch).wer:.1f}"

    heard, calls, lasts = {}, [], []
    for who, own in speakers.items():
        results, *times = timed(recogniser.stream(RATE), audio[who])
        heard |= {u.id: " ".join(r.text for r in rs) for u, rs in zip(own, results, strict=True)}
        calls, lasts = calls + times[0], lasts + times[1]
    yield "WER, a stream for each speaker", f"{senone.score(dev, heard).wer:.1f}"
    for name, seconds in (("From the last chunk to the final result", lasts), ("`feed`", calls)):
        yield (
            f"{name}, ms: mean and most",
            f"{1e3 * np.mean(seconds):.0f}, {1e3 * max(seconds):.0f}",
        )
    yield "Share of one core", f"{(sum(calls) + sum(lasts)) / len(calls) * RATE / CHUNK:.1%}"

    whole = {who: [np.concatenate(own)] for who, own in audio.items()}
    results = {who: timed(recogniser.stream(RATE), own)[0] for who, own in whole.items()}
    said = {who: " ".join(each.text for each in own) for who, own in speakers.items()}
    heard = {who: " ".join(each.text for each in own[0]) for who, own in results.items()}
    yield "WER, each speaker's recordings joined", f"{senone.score(said, heard).wer:.1f}"
    who = min(whole, key=lambda who: len(whole[who][0]))
    same = all(
        timed(recogniser.stream(RATE), whole[who], n)[0] == results[who] for n in (97, 10**8)
    )
    yield "The same results from chunks of 6 ms and from one chunk", "yes" if same else "no"


def memory(recogniser, dev, hours):
    stream, noise = recogniser.stream(RATE), np.random.default_rng(0).normal(0, 1e-3, 10 * RATE)
    # Without its soft hundredths of a second, speech has no pause left.
    parts = [read_audio(each, RATE) for each in dev.utterances[:20]]
    parts = [part[: len(part) // 160 * 160].reshape(-1, 160) for part in parts]
    speech = [part[part.std(1) > 0.1 * part.std()].ravel() for part in parts]
    for name, chunks in (("Silence", cycle([noise])), ("Speech with no pause", cycle(speech))):
        fed = 0
        for quarter in range(1, 5):
            while fed < quarter / 4 * hours * 3600 * RATE:
                stream.feed(chunk := next(chunks))
                fed += len(chunk)
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            with Path("/proc/self/statm").open() as sizes:
                now = int(sizes.read().split()[1]) * resource.getpagesize() / 2**20
            yield name, f"{quarter / 4 * hours:g}", f"{now:.0f}", f"{peak:.0f}"


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    corpus = Path(sys.argv[1])
    recogniser = senone.Model.load(sys.argv[2]).recogniser(corpus / "lm.arpa")
    dev = senone.read_corpus(corpus / "dev")
    if len(sys.argv) == 3:
        print_table(["Measure", "Value"], compare(recogniser, dev))
    else:
        rows = memory(recogniser, dev, float(sys.argv[3]))
        print_table(["Audio", "Hours", "Resident MB", "Peak MB"], rows)
