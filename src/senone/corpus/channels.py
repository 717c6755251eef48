"""Channels of any sample type mixed down to mono, without letting them cancel each other."""

import numpy as np

from senone.runtime.arrays import Floats, Records

# Unrelated channels correlate far less than this. Below it, a sum loses over 1 dB on a difference.
_INVERTED = -0.2


def as_floats(samples: Records) -> Floats:
    """Floats or PCM integers as float32 with full scale at 1. float32 is not copied."""
    with np.errstate(over="ignore"):  # The caller reports samples that are not finite.
        floats: Floats = samples.astype(np.float32, copy=False)
    if samples.dtype.kind != "f" and samples.itemsize <= 4:
        floats *= 2.0 ** (1 - 8 * samples.itemsize)
        if samples.dtype.kind == "u":
            floats -= 1
    return floats


def mix_down(block: Records, signs: Floats) -> Floats:
    """The mean of the channels of `block` (frames, channels), each times its sign; (frames,)."""
    mono = as_floats(block[:, 0])
    if len(signs) == 1:
        return mono
    with np.errstate(invalid="ignore", over="ignore"):
        for column, sign in zip(block.T[1:], signs[1:], strict=True):
            mono = mono + as_floats(column) if sign > 0 else mono - as_floats(column)
        mono *= 1 / len(signs)
    return mono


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
        for channel in range(1, len(signs)):
            earlier, scatter = signs[:channel], self._scatter
            with np.errstate(invalid="ignore", over="ignore"):
                power = earlier @ scatter[:channel, :channel] @ earlier * scatter[channel, channel]
                if earlier @ scatter[:channel, channel] < _INVERTED * np.sqrt(power):
                    signs[channel] = -1
        return signs
