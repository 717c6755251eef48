"""Channels of any sample type mixed down to mono, without letting them cancel each other."""

import numpy as np

from senone.runtime.arrays import Floats, Records

# Unrelated channels correlate far less than this. Below it, a sum loses over 1 dB on a difference.
_INVERTED = -0.2


def as_floats(samples: Records) -> Floats:
    """Floats or PCM integers as float32 with full scale at 1. float32 is not copied."""
    if samples.dtype == np.float32:
        return samples
    floats = np.empty(samples.shape, np.float32)
    mix_down(samples.reshape(-1, 1), np.ones(1, np.float32), floats.reshape(-1))
    return floats


def mix_down(block: Records, signs: Floats, mono: Floats) -> None:
    """Fill `mono` with the mean of the channels of `block` (frames, channels) times their signs."""
    is_pcm = block.dtype.kind != "f" and block.itemsize <= 4
    full_scale = 2.0 ** (8 * block.itemsize - 1) if is_pcm else 1.0
    with np.errstate(invalid="ignore", over="ignore"):  # The caller reports such samples.
        mono[:] = block[:, 0]
        for channel in range(1, len(signs)):
            (np.add if signs[channel] > 0 else np.subtract)(mono, block[:, channel], out=mono)
        mono *= 1 / (full_scale * len(signs))
    if is_pcm and block.dtype.kind == "u":
        mono -= signs.mean()


class Polarity:
    """Which channels are inverted, as by a miswired cable, judged by their covariance so far."""

    def __init__(self, channels: int) -> None:
        self._scatter = np.zeros((channels, channels))

    def observe(self, block: Records) -> None:
        """Take account of samples of shape (frames, channels)."""
        if len(self._scatter) > 1 and len(block):
            centred = np.array(block.T, np.float64, order="C")
            with np.errstate(invalid="ignore", over="ignore"):
                centred -= centred.mean(axis=1, keepdims=True)
                self._scatter += centred @ centred.T

    @property
    def signs(self) -> Floats:
        """-1 for each channel that opposes the mix of those before it, else 1; (channels,)."""
        signs = np.ones(len(self._scatter), np.float32)
        if len(signs) == 1 or self._scatter.min() >= 0:
            return signs
        for channel in range(1, len(signs)):
            earlier, scatter = signs[:channel], self._scatter
            with np.errstate(invalid="ignore", over="ignore"):
                power = earlier @ scatter[:channel, :channel] @ earlier * scatter[channel, channel]
                if earlier @ scatter[:channel, channel] < _INVERTED * np.sqrt(power):
                    signs[channel] = -1
        return signs
