"""Alignments cut into clips that a browser can draw and play, with their sound as FLAC."""

from base64 import b64encode
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from itertools import pairwise
from typing import Any

import numpy as np

from senone.corpus import Utterance, audio_info, read_audio
from senone.features import Pitch
from senone.labels import Alignment
from senone.labels.intervals import LEVELS
from senone.runtime.arrays import Floats, Seconds

RATE = 16000
_LONGEST: Seconds = 40.0
_BITS = 11  # Their noise is below what the spectrogram shows, and FLAC stores no unused bits.
_PITCH = Pitch(features=("hertz", "probability"), max_f0=600, centred=True)


def clips_of(whole: Alignment) -> Iterator[Alignment]:
    """A short alignment itself, or the parts of a long one, each with the fit of its own words."""
    if whole.end - whole.start <= _LONGEST:
        yield whole
        return
    starts = [word.start for word in whole.words]
    for start, end in pairwise(_cuts(whole)):
        first = bisect_left(starts, start)
        first -= first > 0 and whole.words[first - 1].end > start
        words = whole.words[first : bisect_left(starts, end)]
        doubts = tuple(doubt for doubt in whole.doubts if doubt.start < end and doubt.end > start)
        seconds = [word.end - word.start for word in words]
        fits = [word.score or 0 for word in words]
        score = float(np.average(fits, weights=seconds)) if sum(seconds) else whole.score
        part = replace(whole, words=words, start=start, end=end, score=score, doubts=doubts)
        if whole.probability is None:
            yield part
            continue
        # Only the worst segment's probability is known, so a part goes by its words and doubts.
        chances = [word.probability for word in words if word.probability is not None]
        yield replace(
            part, probability=min(chances + [whole.probability] * bool(doubts), default=1)
        )


def _cuts(whole: Alignment) -> Iterator[Seconds]:
    """In the longest pause that leaves a clip of fair length, or anywhere if no word ends there."""
    pauses = [(b.start - a.end, (a.end + b.start) / 2) for a, b in pairwise(whole.words)]
    middles, cut = [middle for _, middle in pauses], whole.start
    while whole.end - cut > _LONGEST:
        yield cut
        soonest, latest = cut + _LONGEST / 4, cut + _LONGEST * 3 / 4
        near = pauses[bisect_left(middles, soonest) : bisect_right(middles, latest)]
        cut = max(near)[1] if near else latest
    yield from (cut, whole.end)


def packed(clip: Alignment, utterance: Utterance) -> dict[str, Any]:
    """The tiers, pitch and sound of a clip, for JSON. Times count from the clip's start."""
    import soundfile

    if audio_info(utterance).features:  # Such a file has no sound; its tiers are still shown.
        samples: Floats = np.zeros(round(RATE * (clip.end - clip.start)), np.float32)
    else:
        samples = read_audio(replace(utterance, start=clip.start, end=clip.end), RATE)
    samples -= samples.mean()
    samples *= (2 ** (_BITS - 1) - 1) / max(np.abs(samples).max(), 1e-20)
    sound = BytesIO()
    levels = np.rint(samples).astype(np.int16) << (16 - _BITS)
    soundfile.write(sound, levels, RATE, format="FLAC", compression_level=0.4)
    tiers = {
        name: [
            [
                span.label,
                round(span.start - clip.start, 3),
                round(span.end - clip.start, 3),
                span.score,
                getattr(span, "probability", None),
            ]
            for span in intervals
        ]
        for name in (*LEVELS, "doubts")
        if (intervals := getattr(clip, name))
    }
    hertz, voicing = _PITCH.extract(samples, RATE).T
    pitch = {"hop": _PITCH.hop, "hertz": np.rint(hertz * (voicing > 0.5)).astype(int).tolist()}
    encoded = b64encode(sound.getvalue()).decode()
    return {"rate": RATE, "tiers": tiers, "pitch": pitch, "sound": encoded}
