"""Train the speaker embedding network that ships as segmentation/embedding.safetensors.

    python models/speakers.py CORPORA OUTPUT

CORPORA holds the `train` parts of libri, learners, malayalam and an4. It takes two CPU minutes.

A scene is twelve speakers of one corpus in one room, each in two sessions. The network learns to
pair the sessions, and to do so at one threshold in all scenes. Each speaker is played at a random
speed, which makes new voices.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from spoiling import RATE, Condition, noise
from torch import nn

import senone
from senone.corpus import read_audio
from senone.segmentation.embedding import LIKELY_SPEECH, front_end, network_inputs

CORPORA = ("libri", "learners", "malayalam", "an4")
SCENES, SPEAKERS, SESSION = 640, 12, 5 * RATE
UPDATES, SCENES_PER_UPDATE, STEPS = 3000, 3, 32  # steps of the network, taken from each session
HIDDEN, DIMENSIONS = 192, 64
ANALYSER = front_end().analyser


def split(corpora, name):
    """Each speaker's clips: of those to train on, and of those held out to tune the clustering."""
    clips = defaultdict(list)
    for utterance in senone.read_corpus(corpora / name / "train", need_text=False).utterances:
        clips[utterance.speaker].append(utterance)
    speakers = sorted(clips)
    if name == "malayalam":  # Most of its speakers say too little for a dialogue.
        held_out = sorted(speakers, key=lambda speaker: -len(clips[speaker]))[1:16:2]
    else:
        held_out = speakers[:: {"libri": 3, "learners": 5, "an4": 6}[name]]
    return [clips[s] for s in speakers if s not in held_out], [clips[s] for s in held_out]


def trimmed(clips, seconds, random):
    """The samples of random clips without the pauses at their ends, up to about `seconds`."""
    parts = []
    for n in random.permutation(len(clips)):
        samples = read_audio(clips[n], RATE)
        speech = np.flatnonzero(ANALYSER.analyse(samples).vad > LIKELY_SPEECH)
        if len(speech) >= 10:
            parts.append(
                samples[max(speech[0] - 5, 0) * ANALYSER.hop : (speech[-1] + 6) * ANALYSER.hop]
            )
        if sum(map(len, parts)) > seconds * RATE:
            break
    return parts


def scene(voices, babble, random):
    """The network's inputs for each session. Those of a speaker follow each other."""
    room = Condition.drawn(random, noise(random), babble) if random.random() < 0.7 else Condition()
    sessions, common_speed = [], random.uniform(0.88, 1.12)
    for n in random.choice(len(voices), SPEAKERS, replace=False):
        voice, speed = voices[n], round(common_speed * random.uniform(0.95, 1.05), 2)
        start, half = random.integers(len(voice)), len(voice) // 2
        for first in start, start + half:
            samples = voice.take(first + np.arange(min(SESSION, half)), mode="wrap")
            condition = replace(room, speed=speed, decibels=room.decibels + random.normal(3, 3))
            frames = ANALYSER.analyse(condition.apply(samples, random))
            sessions.append(network_inputs(frames.values)[frames.vad[1::2] > LIKELY_SPEECH])
    return sessions


def batch(scenes, deviations, random):
    """(scenes, sessions, STEPS, cepstra). A filter adds a constant to the cepstra."""
    chosen = [scenes[n] for n in random.integers(len(scenes), size=SCENES_PER_UPDATE)]
    places = (np.arange(STEPS) + random.random()) / STEPS
    inputs = np.array([[s[(places * len(s)).astype(int)] for s in each] for each in chosen])
    count, sessions, _, width = inputs.shape
    smooth = 1.6 / np.arange(1, width + 1)
    filters = (
        random.normal(0, 2, (count, 1, width)) * smooth
        + random.normal(0, 1.2, (count, sessions, width)) * smooth
        + random.normal(0, 0.1, (count, SPEAKERS, width)).repeat(2, axis=1) * deviations
    )
    return inputs + filters[:, :, None].astype(np.float32)


def loss_of(embeddings):
    """The softmax over a scene's other sessions, and a logistic loss that fixes the threshold."""
    unit = nn.functional.normalize(embeddings, dim=-1)
    cosines, itself = unit @ unit.mT, torch.eye(2 * SPEAKERS)
    same = itself[torch.arange(2 * SPEAKERS) ^ 1]
    others = (1 - same - itself) / (2 * SPEAKERS - 2)
    pairing = -(same * (12 * cosines - 1e4 * itself).log_softmax(-1))
    logits = 10 * (cosines - 0.6)
    deciding = same * nn.functional.softplus(-logits) + others * nn.functional.softplus(logits)
    return (pairing + 2 * deciding).sum(-1).mean()


def train(scenes, random):
    """The arrays of the network, with the standardising of its inputs folded in."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    sample = np.vstack([session[::20] for sessions in scenes for session in sessions])
    mean, deviations = sample.mean(axis=0), sample.std(axis=0)
    layers = nn.Linear(len(mean), HIDDEN), nn.Linear(HIDDEN, HIDDEN), nn.Linear(HIDDEN, DIMENSIONS)
    hidden = nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU())
    optimiser = torch.optim.AdamW(nn.ModuleList(layers).parameters(), weight_decay=0.3, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, UPDATES, pct_start=0.1)
    for _ in range(UPDATES):
        inputs = torch.from_numpy((batch(scenes, deviations, random) - mean) / deviations)
        optimiser.zero_grad()
        loss_of(layers[2](hidden(inputs).mean(dim=2))).backward()
        optimiser.step()
        schedule.step()
    arrays = {}
    for n, layer in enumerate(layers):
        arrays[f"weights.{n}"] = layer.weight.detach().numpy().T.copy()
        arrays[f"offsets.{n}"] = layer.bias.detach().numpy()
    arrays["weights.0"] /= deviations[:, None]
    arrays["offsets.0"] -= mean @ arrays["weights.0"]
    return arrays


def main(corpora, output):
    random, pools = np.random.default_rng(0), []
    for name in CORPORA:
        voices = [np.hstack([[], *trimmed(c, 300, random)]) for c in split(corpora, name)[0]]
        pools.append([voice.astype(np.float32) for voice in voices if len(voice) > 6 * RATE])
    voices = [voice for pool in pools for voice in pool]
    talkers = (voices[n] for n in random.choice(len(voices), 8))
    babble = sum(np.resize(voice / voice.std(), 30 * RATE) for voice in talkers)
    scenes = [scene(pools[n % len(pools)], babble, random) for n in range(SCENES)]
    scenes = [sessions for sessions in scenes if min(map(len, sessions)) > STEPS // 2]
    print(f"{len(voices)} speakers in {len(scenes)} scenes", flush=True)
    safetensors.numpy.save_file(train(scenes, random), output)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with senone.using_jobs(1):
        main(*map(Path, sys.argv[1:]))
