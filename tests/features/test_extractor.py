"""An extractor from outside the package, with a hop of 20 ms, on every path of the front end."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from senone.corpus.audio import read_audio
from senone.features import FeatureExtractor, FrontEnd, Mfcc, Step, Streams, extraction, saved_as
from senone.features.online import FrameBuffer, OnlineChain
from senone.runtime.errors import SenoneError
from senone.runtime.settings import from_data, to_data


@saved_as("bands", FeatureExtractor)
@dataclass(frozen=True)
class Bands:
    """A log spectrum, plus that of the frames `before` and `after` hops away."""

    before: int = 0
    after: int = 0
    dimensions, hop, window = 8, 0.02, 0.03

    @property
    def context(self):
        return max(self.before, self.after) * self.hop

    def extract(self, samples, rate):
        windows = sliding_window_view(samples, int(self.window * rate))[:: int(self.hop * rate)]
        logs = np.log(np.abs(np.fft.rfft(windows)[:, 5:45:5]) + 1e-3)
        padded = np.pad(logs, ((self.before, self.after), (0, 0)))
        return logs + padded[: len(logs)] + padded[-len(logs) :]


def test_frames_times_and_speech(voice, record):
    samples = np.concatenate([np.zeros(16000), voice(2), np.zeros(16000)]).astype(np.float32)
    front_end = FrontEnd(Bands(), rate=16000)
    analysed = front_end.analyse([record(samples + 0.1)]).frames
    np.testing.assert_allclose(analysed[0], Bands().extract(samples, 16000), atol=1e-2)
    assert not analysed.speech[:48].any() and not analysed.speech[151:].any()
    assert analysed.speech[50:150].mean() > 0.5
    assert front_end.boundary_times([0, 50]) == pytest.approx([0.005, 1.005])
    frames = front_end.fitted(analysed).apply(analysed)
    assert frames.values.shape == (199, 24)
    for derived in (frames, frames.select(np.array([0])), frames.lent(range(1))()):
        assert (derived.hop, derived.count(1.5)) == (0.02, 75)


@pytest.mark.parametrize("extractor", [Bands(), Bands(120, 160)])
@pytest.mark.parametrize("span", [{}, {"start": 0.37, "end": 9.2}])
def test_a_long_file_in_pieces(voice, record, monkeypatch, extractor, span):
    utterance = record(voice(10.3), **span)
    monkeypatch.setattr(extraction, "_PIECE", 2)
    monkeypatch.setattr(extraction, "_LONG", 5)
    frames = FrontEnd(extractor, rate=16000).analyse([utterance]).frames
    whole = extractor.extract(read_audio(utterance, 16000), 16000)
    np.testing.assert_allclose(frames[0], whole, atol=1e-4)


@pytest.mark.parametrize("extractor", [Bands(), Bands(before=40)])
def test_a_stream(voice, extractor):
    samples, front_end = voice(3).astype(np.float32), FrontEnd(extractor, rate=16000)
    buffer = FrameBuffer(front_end.analyser)
    for start in range(0, len(samples), 7 * 320):
        buffer.record(samples[start : start + 6 * 320 + 480])
    frames = buffer.frames(0, len(buffer))
    np.testing.assert_allclose(frames[0], extractor.extract(samples, 16000), atol=1e-4)
    assert frames.speech.any()
    assert OnlineChain(front_end.steps, 8).push(frames).hop == 0.02


def test_beside_mfccs_and_through_a_file(voice):
    samples, mfcc = voice(1).astype(np.float32), Mfcc(hop=0.02, window=0.03)
    front_end = FrontEnd(Streams((mfcc, Bands(2))), rate=16000)
    data = to_data(front_end, {})
    assert data["analysis"]["analyses"][1] == {"type": "bands", "before": 2, "after": 0}
    assert from_data(FrontEnd, data) == front_end
    apart = [part.extract(samples, 16000) for part in (mfcc, Bands(2))]
    np.testing.assert_allclose(front_end.analysis.extract(samples, 16000), np.hstack(apart), 1e-5)


def test_a_step_from_outside(voice, record):
    @saved_as("negate", Step)
    @dataclass(frozen=True)
    class Negate:
        def dimensions(self, inputs):
            return inputs

        def after(self, source):
            def fill(start, out):
                out[:] = -source.read(start, start + len(out))

            return source.then(source.dimensions, fill)

    front_end = from_data(FrontEnd, to_data(FrontEnd(Bands(), (Negate(),), 16000), {}))
    frames = front_end.analyse([record(voice(1))]).frames
    assert np.array_equal(front_end.fitted(frames).apply(frames).values, -frames.values)
    assert np.array_equal(OnlineChain(front_end.steps, 8).push(frames).values, -frames.values)


@pytest.mark.parametrize("spoil", [lambda x: x[1:], lambda x: x[:, 1:], lambda x: x + np.inf])
def test_wrong_output_is_refused(voice, record, spoil):
    class Wrong(Bands):
        def extract(self, samples, rate):
            return spoil(super().extract(samples, rate))

    with pytest.raises(SenoneError, match="Wrong must give 49 frames of 8 finite"):
        replace(FrontEnd(), analysis=Wrong()).analyse([record(voice(1))])
