"""Which channel of a recording is each speaker's own microphone, by the levels in their turns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from senone.corpus.audio import LONGEST_AUDIO
from senone.corpus.channels import as_floats
from senone.corpus.sources import AudioError, source_of
from senone.corpus.utterance import Audio, Utterance
from senone.labels.timeline import Span
from senone.runtime.arrays import Bools, Floats, Seconds

STEP: Seconds = 0.05
_SAMPLE = 300  # steps of each speaker
_LEAST_ALONE: Seconds = 0.5
_MARGIN = 3.0  # dB, by which a speaker's channel beats the others once their gains are evened
_UNRELATED = 0.5  # a correlation of channels that one microphone's sound would exceed


def activity(rows: Sequence[Sequence[Span] | Floats], steps: int | None = None) -> Bools:
    """(rows, steps): which steps of time the spans of each row cover."""
    times = (row if isinstance(row, np.ndarray) else [span[:2] for span in row] for row in rows)
    edges = [
        np.rint(np.clip(row, 0, LONGEST_AUDIO) / STEP).astype(int).reshape(-1, 2) for row in times
    ]
    steps = max(row.max(initial=0) for row in edges) if steps is None else steps
    counts = [
        [np.bincount(side.clip(max=steps), minlength=steps + 1) for side in row.T] for row in edges
    ]
    return np.array([(starts - ends).cumsum()[:steps] > 0 for starts, ends in counts])


def channel_count(audio: Audio) -> int:
    """0 if it cannot be read, which is reported elsewhere."""
    try:
        return source_of(audio).channels
    except AudioError:
        return 0


def on_own_microphones(utterances: Sequence[Utterance]) -> list[Utterance]:
    """The turns of one recording, on their speakers' channels if these have a microphone each."""
    turns: dict[str, list[Span]] = {}
    for u in utterances:
        turns.setdefault(u.speaker, []).append((u.start, u.end or LONGEST_AUDIO, ""))
    if len(turns) < 2 or utterances[0].channel is not None:
        return list(utterances)
    others = ~np.eye(len(turns), dtype=bool)
    channels = own_channels(utterances[0].audio, activity([*turns.values()]), others)
    by_speaker = dict(zip(turns, channels, strict=True))
    return [replace(u, channel=by_speaker[u.speaker]) for u in utterances]


def own_channels(audio: Audio, active: Bools, others: Bools) -> list[int | None]:
    """The channel of each speaker, or None for the mix.

    `active` is as from `activity`, and `others` (speakers, speakers) tells who is someone else.
    """
    channels: list[int | None] = [None] * len(active)
    levels = {}
    for n, (own, rest) in enumerate(zip(active, others, strict=True)):
        alone = own & ~active[rest].any(0)
        blocks = _blocks(audio, alone if alone.sum() * STEP >= _LEAST_ALONE else own)
        if len(blocks):
            levels[n] = np.quantile(10 * np.log10(blocks.var(1) + 1e-12), [0.1, 0.9], axis=0)
    if len(levels) < 2:
        return channels
    quiet, loud = np.stack([*levels.values()], 1)
    advantages = loud - loud.mean(1, keepdims=True)
    advantages -= (advantages.max(0) + advantages.min(0)) / 2
    for n, advantage, rise in zip(levels, advantages, loud - quiet, strict=True):
        second, best = advantage.argsort()[-2:].tolist()
        # A dead channel favours the quieter speaker, but does not rise and fall with their speech.
        if advantage[best] - advantage[second] > _MARGIN and rise[best] > rise.max() / 2:
            channels[n] = best
    return channels if len({*channels} - {None}) > 1 else [None] * len(active)


def are_apart(audio: Audio, active: Bools) -> bool:
    """Whether the first two channels hold different sounds while somebody speaks."""
    if not len(blocks := _blocks(audio, active.sum(0) > 0)):
        return False
    scatter = np.cov(blocks[..., :2].reshape(-1, 2).T)
    return bool(scatter[0, 1] ** 2 < _UNRELATED**2 * scatter[0, 0] * scatter[1, 1])


def _blocks(audio: Audio, steps: Bools) -> Floats:
    """(blocks, samples, channels): some of the `steps`; none unless there are several channels."""
    if channel_count(audio) < 2:
        return np.zeros(0, np.float32)
    source = source_of(audio)
    size = max(int(STEP * source.rate), 1)
    starts = (np.flatnonzero(steps) * STEP * source.rate).astype(int)
    starts = starts[starts + size <= source.frames]
    try:
        with source.open() as read:
            firsts = starts[:: 1 + len(starts) // _SAMPLE].tolist()
            return np.array([as_floats(np.array(read(first, first + size))) for first in firsts])
    except AudioError:
        return np.zeros(0, np.float32)
