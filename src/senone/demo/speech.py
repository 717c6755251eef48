"""Synthetic speech with its true times, and a small English corpus made of it."""

import random
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
import soundfile
import soxr

from senone.corpus import split_words
from senone.demo.espeak import Onset, synthesise
from senone.labels import Interval
from senone.runtime.arrays import Floats, Seconds
from senone.runtime.files import PathLike, atomic_path, write_text
from senone.runtime.progress import progress


@dataclass(frozen=True)
class Voice:
    """One of eSpeak's voices, and how it speaks."""

    name: str = "en-us"
    """A language, and perhaps `+VARIANT`. A variant with an echo blurs the true times."""
    speed: int = 165
    """In words a minute."""
    pitch: int = 50
    """From 0 to 99."""


@dataclass(frozen=True)
class Speech:
    """Float32 samples, and the words in them with their phones. Pauses are the gaps."""

    samples: Floats
    rate: int
    words: tuple[Interval, ...]


TRAIN_VOICES = {
    "ada": Voice("en-us+f1", 160, 50),
    "ben": Voice("en-us+m1", 170, 45),
    "cleo": Voice("en-us+Annie", 175, 45),
    "dan": Voice("en-us+m3", 150, 55),
    "eve": Voice("en-us+steph", 155, 55),
    "finn": Voice("en-us+m4", 180, 40),
    "gail": Voice("en-us+Andrea", 165, 40),
    "hal": Voice("en-us+m7", 160, 65),
    "ivan": Voice("en-us", 145, 35),
}
TEST_VOICES = {
    "jo": Voice("en-us+steph2", 170, 40),
    "ken": Voice("en-us+m6", 155, 50),
    "leo": Voice("en-us+Andy", 175, 60),
}

_ZEROS = 10  # a longer run of zero samples is silence

# A symbol in capitals stands for any one of its alternatives.
_GRAMMAR = {
    "SENTENCE": "COMMAND | please COMMAND | COMMAND, then VERB THING | where is THING",
    "COMMAND": "VERB THING | VERB THING PLACE | give NAME THINGS | VERB THINGS PLACE",
    "VERB": "move | take | put | find | show | bring | push | drop | choose",
    "THING": "the QUALITY NOUN | my QUALITY NOUN | that NOUN",
    "THINGS": "NUMBER NOUNS | NUMBER QUALITY NOUNS",
    "NUMBER": "two | three | four | five | six | seven | eight | nine",
    "QUALITY": "red | green | blue | yellow | white | big | heavy | round",
    "NOUN": "box | cup | key | book | chair | stone | toy | jug",
    "NOUNS": "boxes | cups | keys | books | chairs | stones",
    "PLACE": "WHERE the ROOM",
    "WHERE": "near | under | behind | to",
    "ROOM": "window | door | garden | kitchen | shed",
    "NAME": "mary | john | susan",
}


def speak(
    text: str,
    voice: Voice | str = "en-us",
    *,
    rate: int = 16000,
    margin: Seconds = 0.2,
    noise: float = 0.001,
    seed: int = 0,
) -> Speech:
    """Say `text`, with `margin` of silence on each side and white noise of deviation `noise`.

    Phones are in IPA, without stress. A comma makes a pause. Equal arguments give equal samples.
    """
    voice = Voice(voice) if isinstance(voice, str) else voice
    tokens = text.split()
    # Without the zero-width space, eSpeak takes "of the" and the like for one word.
    spoken = [token + ("\u200b " if token[-1].isalnum() else " ") for token in tokens]
    clean, native_rate, onsets = synthesise("".join(spoken), voice.name, voice.speed, voice.pitch)
    token_ends = list(accumulate(map(len, spoken)))
    lead = round(margin * rate)
    phones: dict[int, list[Interval]] = {}
    for onset, end in _phonemes(clean, onsets):
        times = (lead / rate + sample / native_rate for sample in (onset.sample, end))
        phone = Interval(re.sub("[ˈˌ]", "", onset.phoneme), next(times), next(times))
        phones.setdefault(bisect_right(token_ends, onset.character), []).append(phone)
    words = tuple(
        Interval(
            " ".join(split_words(tokens[i])), parts[0].start, parts[-1].end, None, tuple(parts)
        )
        for i, parts in phones.items()
    )
    samples = np.pad(soxr.resample(clean, native_rate, rate), lead) * np.float32(0.7)  # headroom
    samples += noise * np.random.default_rng(seed).standard_normal(len(samples), np.float32)
    return Speech(samples, rate, words)


def _phonemes(samples: Floats, onsets: Sequence[Onset]) -> list[tuple[Onset, int]]:
    """Each phoneme that takes time, and the sample at which it ends.

    eSpeak marks a stop at its burst; here the silent closure before it is a part of it, unless it
    follows a pause. A nameless glide, and a phoneme that only colours a vowel, join the one before.
    """
    phonemes: list[tuple[Onset, int]] = []
    joined = False
    for onset, following in pairwise([*onsets, Onset("", len(samples), 0)]):
        sounding = np.flatnonzero(samples[onset.sample : following.sample])
        end = onset.sample + (int(sounding[-1]) + 1 if len(sounding) else 0)
        if onset.phoneme and len(sounding):
            phonemes.append((onset._replace(sample=phonemes[-1][1]) if joined else onset, end))
            joined = True
        elif joined:
            before, before_end = phonemes.pop()
            merged = before._replace(phoneme=before.phoneme + onset.phoneme)
            phonemes.append((merged, end if len(sounding) else before_end))
            joined = bool(onset.phoneme) or (len(sounding) > 0 and following.sample - end < _ZEROS)
    return phonemes


def sentences(seed: int = 0) -> Iterator[str]:
    """Random sentences of a small grammar, no two alike."""
    rng = random.Random(seed)

    def expand(text: str) -> str:
        return re.sub("[A-Z]+", lambda s: expand(rng.choice(_GRAMMAR[s[0]].split(" | "))), text)

    seen = set()
    while True:
        if (sentence := expand("SENTENCE")) not in seen:
            seen.add(sentence)
            yield sentence


def make_corpus(folder: PathLike, *, utterances: int = 24, seed: int = 0) -> None:
    """Synthesise `train` and `test`, as `SPEAKER/ID.wav` with `ID.lab`, and `lexicon.txt`.

    Each voice says `utterances` sentences. The two parts share neither voices nor sentences.

    Examples
    --------
    >>> make_corpus("demo", utterances=1)
    >>> len(senone.read_corpus("demo/test").utterances)
    3
    """
    rng, texts = random.Random(seed), sentences(seed)
    voices = {Path(folder, "train", name): voice for name, voice in TRAIN_VOICES.items()}
    voices |= {Path(folder, "test", name): voice for name, voice in TEST_VOICES.items()}
    entries = set()
    with progress("Synthesising speech", len(voices)) as advance:
        for home, voice in voices.items():
            for number in range(utterances):
                text = next(texts)
                speed, pitch = voice.speed + rng.randint(-12, 12), voice.pitch + rng.randint(-6, 6)
                speech = speak(
                    text,
                    replace(voice, speed=speed, pitch=pitch),
                    margin=rng.uniform(0.15, 0.4),
                    noise=rng.uniform(0.001, 0.003),
                    seed=rng.getrandbits(32),
                )
                path = home / f"{home.name}-{number:03}.wav"
                with atomic_path(path) as partial:
                    soundfile.write(partial, speech.samples, speech.rate, format="WAV")
                write_text(path.with_suffix(".lab"), text + "\n")
                entries |= {(w.label, " ".join(p.label for p in w.phones)) for w in speech.words}
            advance(1)
    lines = (f"{word}\t{phones}\n" for word, phones in sorted(entries))
    write_text(Path(folder, "lexicon.txt"), "".join(lines))
