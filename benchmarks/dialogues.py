"""Join the clips of a corpus into one recording in which speakers take random turns."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

from senone.corpus import read_audio

RATE = 16_000


def in_random_turns(utterances, speakers=2, seed=0):
    """The clips of those `speakers` who have most, shuffled. None takes all speakers."""
    counts = Counter(utterance.speaker for utterance in utterances)
    chosen = dict(counts.most_common(speakers))
    clips = [utterance for utterance in utterances if utterance.speaker in chosen]
    return [clips[n] for n in np.random.default_rng(seed).permutation(len(clips))]


def join(clips, path, pauses=(0.0, 0.5), seed=0):
    """Write the clips to one WAV file, with a range of `pauses` (s) of faint noise between them.

    Returns the clips as utterances of that file, with their ids, speakers and texts.
    """
    path, random, turns, written = Path(path), np.random.default_rng(seed), [], 0
    place = {"audio": path, "recording": path.stem, "name": path.stem}
    with soundfile.SoundFile(path, "w", RATE, 1, "PCM_16") as file:
        for clip in clips:
            samples = read_audio(clip, RATE)
            pause = random.normal(0, 1e-4, round(random.uniform(*pauses) * RATE))
            start, end = written / RATE, (written + len(samples)) / RATE
            turns.append(replace(clip, start=start, end=end, **place))
            file.write(np.concatenate([samples, pause]).clip(-1, 1))
            written += len(samples) + len(pause)
    return turns
