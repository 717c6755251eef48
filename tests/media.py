"""Compressed audio and video for tests, encoded by PyAV."""

import io
from fractions import Fraction

import av
import numpy as np
import soundfile

# Extension: muxer, encoder, and whether there is a picture.
CONTAINERS = {
    "m4a": ("ipod", "aac", False),
    "mp4": ("mp4", "aac", True),
    "mov": ("mov", "pcm_s16le", True),
    "mkv": ("matroska", "flac", True),
    "webm": ("webm", "libopus", False),
    "aac": ("adts", "aac", False),
    "wma": ("asf", "wmav2", False),
    "mp3": ("mp3", "libmp3lame", False),
    "opus": ("ogg", "libopus", False),
    "avi": ("avi", "libmp3lame", True),
}


def encoded(samples, rate=16000, format="WAV", subtype=None):
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, format=format)
    return file.getvalue()


def muxed(extension, *spans, rate=16000, picture_start=0, options=None, title=""):
    """A file in which each of `spans`, (start in seconds, mono samples), has its timestamps."""
    muxer, encoder, has_picture = CONTAINERS[extension]
    with av.open(file := io.BytesIO(), "w", muxer, options=options) as container:
        sound = container.add_stream(encoder, rate, layout="mono")
        if title:
            container.metadata["title"] = sound.metadata["title"] = title
        sound.codec_context.bit_rate = 64_000
        if has_picture:
            picture = container.add_stream("mpeg4", 10, width=32, height=32)
            for number in range(10):
                frame = av.VideoFrame.from_ndarray(np.zeros((48, 32), np.uint8), "yuv420p")
                frame.pts = round(10 * picture_start) + number
                container.mux(picture.encode(frame))
            container.mux(picture.encode())
        for start, samples in spans:
            for first in range(0, len(samples), 1024):
                block = np.float32(samples[None, first : first + 1024])
                frame = av.AudioFrame.from_ndarray(block, "flt", "mono")
                frame.rate, frame.time_base = rate, Fraction(1, rate)
                frame.pts = round(start * rate) + first
                container.mux(sound.encode(frame))
        container.mux(sound.encode())
    return _with_true_delay(file.getvalue()) if extension == "mp3" else file.getvalue()


def _with_true_delay(mp3):
    """FFmpeg 9.1 writes 47 samples into the LAME tag, where LAME's delay is 576."""
    at = mp3.index(b"Info") + 141  # Twelve bits of delay, and twelve of padding.
    padding = int.from_bytes(mp3[at : at + 3]) & 0xFFF
    return mp3[:at] + (576 << 12 | padding).to_bytes(3) + mp3[at + 3 :]
