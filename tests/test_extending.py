"""A feature extractor, a scorer and a stage from outside the package, with no change to it."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy.fft import dct
from scipy.special import logsumexp
from spoken import TEXT, audio, joined, new_sentences, say, streamed, text_of

import senone
from senone.acoustic import AcousticModel
from senone.alignment.cutting import cut_corpus
from senone.corpus import Corpus, utterance_from_samples
from senone.features import FeatureExtractor, FrontEnd
from senone.runtime.settings import saved_as
from senone.scorers import AcousticScorer, GaussianScorer, ScorerModel
from senone.training import Monophones, Recipe, Stage, Triphones, Tune

CALLS = []


@saved_as("slow_cepstra", FeatureExtractor)
@dataclass(frozen=True)
class SlowCepstra(FeatureExtractor):
    dimensions: int = 13
    hop: float = 0.02
    window: float = 0.032

    def extract(self, samples, rate):
        size, hop = round(self.window * rate), round(self.hop * rate)
        windows = np.lib.stride_tricks.sliding_window_view(samples, size)[::hop]
        power = np.abs(np.fft.rfft(windows * np.hanning(size))) ** 2
        edges = np.unique(np.geomspace(4, size // 2, 28).astype(int))
        bands = np.log(np.add.reduceat(power, edges, axis=1) + 1e-4)
        return dct(bands, norm="ortho")[:, : self.dimensions].astype(np.float32)


@dataclass(frozen=True, eq=False)
class BitScorer(AcousticScorer):
    """The textbook density of a mixture, in units of its own."""

    acoustic: AcousticModel
    unit: float

    @property
    def scale(self):
        return self.unit

    def log_likelihoods(self, frames):
        CALLS.append(len(frames))
        gaussians = self.acoustic.mixtures
        means, variances = gaussians.means.astype(float), gaussians.variances.astype(float)
        constant = np.log(gaussians.weights) - 0.5 * (
            np.log(2 * np.pi * variances) + means**2 / variances
        ).sum(1)
        each = (
            constant
            + frames @ (means / variances).T
            - 0.5 * frames.astype(float) ** 2 @ (1 / variances).T
        )
        mixtures = np.split(each, gaussians.offsets[1:-1], axis=1)
        return np.column_stack([logsumexp(mixture, axis=1) for mixture in mixtures]) / self.unit


@saved_as("bits", ScorerModel)
@dataclass(frozen=True)
class Bits(ScorerModel):
    unit: float

    def scorer(self, gaussians):
        return BitScorer(gaussians.acoustic, self.unit)


@saved_as("use_bits", Stage)
@dataclass(frozen=True)
class UseBits:
    unit: float = 50.0

    def run(self, state):
        return replace(state, scorer_model=Bits(self.unit))


@pytest.fixture(scope="module")
def model(synthetic, tmp_path_factory):
    stages = Monophones(), Triphones(size=0.3), UseBits(), Tune()
    recipe = Recipe(stages, FrontEnd(SlowCepstra()), states=2)
    dev = senone.read_corpus(synthetic / "test")
    dev = replace(dev, utterances=dev.utterances[:3])
    CALLS.clear()
    model = senone.train(
        synthetic / "train", lexicon=synthetic / "lexicon.txt", recipe=recipe, dev=dev
    )
    assert len(CALLS) == 3, "tuning decodes with the scorer"
    model.save(path := tmp_path_factory.mktemp("toy") / "toy.senone")
    return senone.load(path)


def test_the_parts_are_saved(model):
    assert model.front_end.hop == 0.02 and model.scorer_model == Bits(50.0)
    assert model.history.recipe["stages"][2] == {"type": "use_bits", "unit": 50.0}


def test_they_transcribe_as_the_gaussians_do(model):
    CALLS.clear()
    ours = model.transcribe(audio(say()))
    assert CALLS and senone.score({"a": TEXT}, {"a": ours.text}).wer < 30
    theirs = replace(model, scorer_model=None).transcribe(audio(say()))
    assert ours.text == theirs.text
    assert [w.start for w in ours.words] == pytest.approx([w.start for w in theirs.words], abs=1e-4)


def test_they_stream(model):
    CALLS.clear()
    [result] = streamed(model.stream(), say().samples)
    assert CALLS and senone.score({"a": TEXT}, {"a": result.text}).wer < 30


@pytest.mark.parametrize("text", [TEXT, TEXT.replace("green", "green yellow little purple")])
def test_they_align_as_the_fused_gaussians_do(model, text):
    CALLS.clear()
    ours = model.align(audio(say()), text)
    assert CALLS and isinstance(replace(model, scorer_model=None).scorer, GaussianScorer)
    theirs = replace(model, scorer_model=None).align(audio(say()), text)
    assert [(p.label, p.start) for p in ours.phones] == [(p.label, p.start) for p in theirs.phones]
    assert ours.score == pytest.approx(theirs.score, abs=0.02) and ours.doubts == theirs.doubts
    if text == TEXT:
        errors = [a.start - b.start for a, b in zip(ours.words, say().words, strict=True)]
        assert np.abs(errors).mean() < 0.04


def test_they_cut_a_long_recording(model):
    speech = joined(*map(say, new_sentences(25)))
    whole = Corpus((utterance_from_samples(*audio(speech), text_of(speech)),))
    parts = cut_corpus(model.system(), whole).utterances
    assert (
        len(parts) > 2 and " ".join(part.text for part in parts).split() == text_of(speech).split()
    )
    for part in parts:
        inside = [w.label for w in speech.words if part.start < (w.start + w.end) / 2 < part.end]
        assert part.text.split() == inside
