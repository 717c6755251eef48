"""Train the voice activity detector.

    python models/vad.py CORPORA DEBIAN WORK src/senone/features/vad.safetensors [UPDATES]

CORPORA holds libri/train, learners/train and malayalam/train. DEBIAN is a folder in which `dpkg -x`
has unpacked the packages that src/senone/features/vad.md lists. WORK keeps the prepared sounds.
It needs PyTorch and the extras `demo` and `english`.
"""

import pickle
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import debian_speech
import numpy as np
import safetensors.torch
import soxr
import torch
import vad_sounds
from spoiling import RATE, Condition, noise
from torch.optim import Adam, Muon
from torch.optim.lr_scheduler import LambdaLR

import senone
from senone.features import Fbank, Mfcc
from senone.features.analyser import analyser_for
from senone.features.vad_network import BANDS, SPACINGS, UNITS, network_inputs

HOP = 0.01
UPDATES, BATCH = 3_000, 14_400  # the batch is in frames
SPEECH_SHARES = (5, 4, 5, 4, 1, 1, 1)  # of `speech_clips`
OTHER_SHARES = (13, 4, 2, 1, 1.5)  # of `spoiled_others`
RIPPLES = np.cos(np.pi * np.outer(np.arange(1, 5), np.linspace(0, 1, BANDS)))
ANALYSES = (
    (Mfcc(), 16_000),
    (Mfcc(), 8_000),
    (Mfcc(convention="htk"), 16_000),
    (Fbank(filters=40), 16_000),
    (Fbank(filters=14), 16_000),  # as coarse as 23 filters at 48 kHz
)
# Those of its tracks that are under CC BY-SA.
KART_MUSIC = """alien_signal bay Boom_boom_boom celtic demonhill egypt farm garden hacienda
    landing_in_gran_paradiso Lava lose_theme menutheme overworld race_summary race_win_theme
    ravenbridge_mansion SkyVibe-HighFrequency Snowy subsea valley West win_theme xeon6"""
MUSIC = (
    "games/singularity/music/**/*.ogg",
    "games/fretsonfire/data/songs/*/*/*.ogg",
    "games/megaglest/techs/megapack/factions/[!n]*/music/*.ogg",  # not by an artist of the test
    *(f"games/supertuxkart/data/music/{name}.ogg" for name in KART_MUSIC.split()),
    "hyperrogue/music/*.ogg",
)
EFFECTS = (
    "sonic-pi/samples/*.flac",
    "games/megaglest/tilesets/[dfhms]*/sounds/*.ogg",
    "games/minetest/games/minetest_game/mods/*/sounds/*.ogg",
    "scratch/Media/Sounds/[AEIMP]*/*.*",  # all but Human and Vocals
)


def kept(path, make):
    if not path.exists():
        path.write_bytes(pickle.dumps(make()))
    return pickle.loads(path.read_bytes())


def speech_clips(corpora, debian):
    """A list of clips for each source."""

    def training_part(name):
        return senone.read_corpus(corpora / name / "train").utterances

    english, asterisk = senone.Model.english(), debian_speech.asterisk
    prompts = [list(asterisk(debian, language))[::2] for language in ("es", "fr", "it", "ru")]
    return [
        vad_sounds.aligned(training_part("libri")[::5], english),
        vad_sounds.aligned(training_part("learners"), english),
        vad_sounds.aligned(training_part("malayalam")),
        [clip for utterances in prompts for clip in vad_sounds.aligned(utterances)],
        vad_sounds.aligned(list(debian_speech.festvox(debian))[::8]),
        list(vad_sounds.synthetic_speech(150)),
        [vad_sounds.vowels(np.random.default_rng(seed)) for seed in range(300)],
    ]


def music_tracks(debian):
    on_hold = [debian_speech.music(debian, [name]) for name in debian_speech.TRAINING_MUSIC]
    return [*on_hold, *vad_sounds.recordings(debian / "usr/share", MUSIC)]


def bands_of(samples, random):
    """The VAD's bands, by one of the filter banks that a model may have."""
    analysis, rate = ANALYSES[max(0, random.integers(-len(ANALYSES), len(ANALYSES)))]
    analyser = analyser_for(analysis, rate)
    samples = samples if rate == RATE else soxr.resample(samples, RATE, rate, "LQ")
    bands = analyser.computers[0].bands(analyser.filter(samples)[0])
    return bands / (bands.mean() + np.float32(1e-30))


def spoiled_speech(sources, music, random):
    """For each source, (bands, labels) of its clips as they are and in two other conditions."""
    voices = [np.concatenate([clip.samples for clip in sources[0][n::4][::4]]) for n in range(4)]
    babble = sum(voice[: min(map(len, voices))] / voice.std() for voice in voices)
    music = np.concatenate([track[: 40 * RATE] for track in music])

    def examples(clips):
        for number, clip in enumerate(clips):
            if number % 4 == 0:
                drawn = [Condition.drawn(random, music, babble, (0.8, 1.25)) for _ in range(2)]
                overdriven = random.choice([0, 0.1, 0.4]) * random.random()
                harsh = replace(drawn[1], decibels=random.uniform(0, 15), clipped=overdriven)
            for condition in Condition(), drawn[0], harsh:
                bands = bands_of(condition.apply(clip.samples, random), random)
                yield bands, clip.labels((np.arange(len(bands)) * HOP + 0.0125) * condition.speed)

    return [list(examples(clips)) for clips in sources]


def spoiled_others(music, effects, random):
    """The bands of music, of recorded noises, of jingles, of tones and of synthetic noises."""
    hiss = noise(random)

    def spoiled(samples):
        condition = Condition.drawn(random, hiss, hiss, (0.6, 1.6))
        if random.random() < 0.6:
            condition = Condition(speed=condition.speed)
        return bands_of(condition.apply(samples, random), random)

    parts = [
        part for track in music for part in np.array_split(track, 1 + len(track) // RATE // 10)
    ]
    effects = [np.pad(samples[: 20 * RATE], RATE // 4) for samples in effects]
    synthetic = (vad_sounds.jingle, 600), (vad_sounds.tone, 200), (vad_sounds.machine, 400)
    return [
        [spoiled(samples) for samples in parts * 2],
        [spoiled(samples) for samples in effects * 4],
        *([spoiled(make(random)) for _ in range(count)] for make, count in synthetic),
    ]


class Mixer:
    """Draws scenes of speech beside and over other sounds, by adding the powers in the bands."""

    def __init__(self, speech, others, random):
        self.speech, self.others, self.random = speech, others, random

    def batch(self, frames):
        scenes = [self._scene(frames) for _ in range(BATCH // frames)]
        inputs = np.stack([network_inputs(bands, HOP) for bands, _ in scenes])
        labels = np.stack([labels for _, labels in scenes]).reshape(*inputs.shape[:2], -1)
        return torch.from_numpy(inputs), torch.from_numpy(labels.mean(axis=2))

    def _scene(self, frames):
        random, bands = self.random, np.zeros((frames, BANDS), np.float32)
        labels, start = np.zeros(frames, np.float32), 0
        while start < frames:
            stop = min(frames, start + int(random.uniform(10, 1200)))
            part, kind = bands[start:stop], random.random()
            if kind < 0.5:
                speech, words = self._draw(self.speech, SPEECH_SHARES)
                rows = self._rows(len(speech), len(part), 2 ** random.triangular(-1.2, 0, 0.4))
                part[: len(rows)] = speech[rows] * self._colour()
                labels[start : start + len(rows)] = words[rows]
                stop = min(stop, start + len(rows) + int(random.exponential(30)))
                if random.random() < 0.4:
                    bands[start:stop] += self._other(stop - start) * self._gain(-25, -2)
            elif kind < 0.95:
                part += self._other(len(part)) * self._gain(-15, 15)
            bands[start:stop] *= self._gain(-8, 8)
            start = stop
        if random.random() < 0.4:
            bands += self._other(frames) * self._gain(-50, -12)
        if random.random() < 0.02:  # Stored features may tell no more than the energy.
            bands[:] = bands.mean(axis=1, keepdims=True)
        return bands, labels

    def _other(self, frames):
        parts, left = [], frames
        while left > 0:
            if not parts or self.random.random() < 0.3:
                bands, shift = self._draw(self.others, OTHER_SHARES), self.random.integers(-2, 3)
                bands = bands[:, (np.arange(BANDS) + shift).clip(0, BANDS - 1)] * self._colour()
            parts.append(bands[self._rows(len(bands), left, 2 ** self.random.normal(0, 0.3))])
            left -= len(parts[-1])
        return np.concatenate(parts)

    def _draw(self, groups, shares):
        group = groups[np.searchsorted(np.cumsum(shares), self.random.random() * sum(shares))]
        return group[self.random.integers(len(group))]

    def _rows(self, length, most, tempo):
        rows = np.arange(0, length - 1, tempo).astype(int)
        return rows[self.random.integers(max(1, len(rows) - most)) :][:most]

    def _gain(self, least, most):
        return np.float32(10 ** (self.random.uniform(least, most) / 10))

    def _colour(self):
        """The response of a microphone or a line."""
        gains = np.exp(self.random.normal(0, [1.0, 0.6, 0.4, 0.3]) @ RIPPLES)
        return (gains / gains.mean()).astype(np.float32)


class Tdnn(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.ModuleList(torch.nn.Linear(3 * UNITS, UNITS) for _ in SPACINGS)
        self.output = torch.nn.Linear(UNITS, 1)

    def forward(self, values):
        for layer, spacing in zip(self.layers, SPACINGS, strict=True):
            padded = torch.nn.functional.pad(values, (0, 0, spacing, spacing))
            taps = padded[:, : -2 * spacing], values, padded[:, 2 * spacing :]
            rectified = layer(torch.cat(taps, dim=2)).relu()
            values = rectified if layer is self.layers[0] else values + rectified
        return self.output(values)[..., 0]

    def save(self, path):
        arrays = {
            "weights": torch.cat([layer.weight.T for layer in self.layers]),
            "offsets": torch.stack([layer.bias for layer in self.layers]),
            "output": torch.cat([self.output.weight[0], self.output.bias]),
        }
        safetensors.torch.save_file({name: a.contiguous() for name, a in arrays.items()}, path)


def train(mixer, updates):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    network, losses = Tdnn(), []
    matrices = [layer.weight for layer in network.layers]
    vectors = [*(layer.bias for layer in network.layers), *network.output.parameters()]
    # Muon gets as far as Adam in a third of the updates.
    optimisers = Muon(matrices, 0.02, weight_decay=0.02, momentum=0.9), Adam(vectors, 3e-3)
    schedules = [LambdaLR(each, lambda n: min(n / 50, 1 - n / updates)) for each in optimisers]
    for update in range(1, updates + 1):
        # Short scenes teach the ends of utterances, beyond which each layer sees zeros.
        inputs, labels = mixer.batch(mixer.random.choice([48, 120, 300, 300, 600, 600, 600, 600]))
        loss = torch.nn.functional.binary_cross_entropy_with_logits(network(inputs), labels)
        network.zero_grad()
        loss.backward()
        for stepper in *optimisers, *schedules:
            stepper.step()
        losses.append(loss.item())
        if update % 500 == 0:
            print(f"update {update}: cross-entropy {np.mean(losses[-500:]):.4f}", flush=True)
    return network


def main(corpora, debian, work, output, updates=UPDATES):
    corpora, debian, work = Path(corpora), Path(debian), Path(work)
    work.mkdir(parents=True, exist_ok=True)
    clips = partial(kept, work / "speech.pkl", partial(speech_clips, corpora, debian))
    music = partial(kept, work / "music.pkl", partial(music_tracks, debian))
    effects = vad_sounds.recordings(debian / "usr/share", EFFECTS)
    seeded = np.random.default_rng
    others = kept(work / "other-bands.pkl", lambda: spoiled_others(music(), effects, seeded(1)))
    speech = kept(work / "speech-bands.pkl", lambda: spoiled_speech(clips(), music(), seeded(2)))
    train(Mixer(speech, others, seeded(3)), int(updates)).save(output)


if __name__ == "__main__":
    if len(sys.argv) not in (5, 6):
        sys.exit(__doc__)
    main(*sys.argv[1:])
