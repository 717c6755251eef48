"""Ways to spoil 16 kHz speech as rooms, lines and recorders do."""

from dataclasses import dataclass

import numpy as np
import soxr
from scipy import signal

RATE = 16_000


@dataclass(frozen=True)
class Condition:
    """What one session of recording does to all of its utterances."""

    speed: float = 1.0
    room: np.ndarray | None = None
    """An impulse response."""
    background: np.ndarray | None = None
    decibels: float = 20.0
    """Of the speech over the background."""
    band: tuple[float, float] | None = None
    clipped: float = 0.0
    """The share of the samples."""

    @classmethod
    def drawn(cls, random, music, babble, speeds=(0.9, 1.1)):
        """`music` and `babble` are long recordings to take backgrounds from."""
        kind = random.choice(["none", "noise", "music", "babble"], p=[0.15, 0.45, 0.2, 0.2])
        background = (
            noise(random) if kind == "noise" else {"music": music, "babble": babble}.get(kind)
        )
        telephone = random.uniform(100, 350), random.uniform(3300, 3950)
        muffled = random.uniform(50, 200), random.uniform(4500, 7500)
        return cls(
            speed=round(random.uniform(*speeds), 2),
            room=room(random) if random.random() < 0.45 else None,
            background=background,
            decibels=random.uniform(5, 25),
            band=[None, telephone, muffled][random.choice(3, p=[0.6, 0.25, 0.15])],
            clipped=random.uniform(0.005, 0.08) * (random.random() < 0.2),
        )

    def apply(self, samples, random):
        """The spoiled samples. With a `speed` of 1, every sound keeps its time."""
        if self.speed != 1:
            samples = soxr.resample(samples, RATE * self.speed, RATE, "LQ")
        if self.room is not None:
            samples = signal.oaconvolve(samples, self.room)[: len(samples)]
        if self.background is not None:
            start = random.integers(len(self.background))
            part = self.background.take(start + np.arange(len(samples)), mode="wrap")
            gain = samples.std() / (part.std() + 1e-9) / 10 ** (self.decibels / 20)
            samples = samples + gain * part
        if self.band:
            band = signal.butter(6, self.band, "bandpass", fs=RATE, output="sos")
            samples = signal.sosfilt(band, samples)
        limit = np.quantile(np.abs(samples), 1 - self.clipped) if self.clipped else None
        limit = limit or np.abs(samples).max() + 1e-9
        return (0.9 * samples.clip(-limit, limit) / limit).astype(np.float32)


def noise(random, seconds=8):
    """From white to rumbling, and from steady to gusty."""
    white = random.standard_normal(seconds * RATE)
    coloured = signal.lfilter([1], [1, -random.uniform(0, 0.99)], white)
    gusts = random.normal(0, random.uniform(0, 0.5), 3 * seconds)
    gains = np.interp(np.linspace(0, len(gusts), len(white)), np.arange(len(gusts)), np.exp(gusts))
    return (coloured * gains).astype(np.float32)


def room(random):
    """The direct sound, and then noise that dies away (Polack's model)."""
    decay, direct_decibels = random.uniform(0.15, 0.8), random.uniform(-2, 12)
    times = np.arange(int(0.7 * decay * RATE)) / RATE
    response = random.standard_normal(len(times)) * 10 ** (-3 * times / decay) * (times > 0.003)
    response /= np.linalg.norm(response) * 10 ** (direct_decibels / 20)
    response[0] = 1
    return response.astype(np.float32)
