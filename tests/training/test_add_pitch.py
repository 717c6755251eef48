import numpy as np
import pytest
from scipy.signal import lfilter

import senone
from senone.corpus import Corpus, utterance_from_samples
from senone.features import Deltas, FrontEnd, Mfcc, Normalise, Pitch, Stack, Streams
from senone.training import AddPitch, Lda, Monophones, Recipe

RATE = 8000
STAGES = Monophones(passes=6, gaussians=40), AddPitch(), Lda(16)


def syllable(random, pitch):
    """A hiss, and a buzz or a whisper, whose formants vary too much for cepstra to show a pitch."""
    vowel = np.diff(np.floor(np.arange(2001) * pitch / RATE)) + random.normal(0, 0.003, 2000)
    for formant in random.uniform([300, 900], [800, 2500]):
        vowel = lfilter([1], [1, -1.9 * np.cos(2 * np.pi * formant / RATE), 0.9], vowel)
    return np.append(random.normal(0, 0.02, 800), 0.1 * vowel / vowel.std())


def corpus(is_tonal, count=90, seed=0):
    random, utterances = np.random.default_rng(seed), []
    for n in range(count):
        marks = random.integers(2, size=8) * is_tonal
        parts = [syllable(random, (80, 88)[high] * is_tonal) for high in marks]
        samples = np.pad(np.concatenate(parts), 1200) + random.normal(0, 1e-4, 8 * 2800 + 2400)
        text = " ".join(("sa", "sá")[high] for high in marks)
        utterances.append(utterance_from_samples(samples, RATE, text, f"u{n}"))
    return Corpus(tuple(utterances))


def test_pitch_is_added_where_it_tells_letters_apart(tmp_path):
    senone.train(corpus(True), recipe=Recipe(STAGES)).save(tmp_path / "m.senone")
    model, test = senone.load(tmp_path / "m.senone"), corpus(True, 10, seed=1)
    assert isinstance(model.front_end.analysis, Streams)
    assert isinstance(model.front_end.analysis.analyses[1], Pitch)
    hypotheses = {each.id: each.text for each in model.transcribe_corpus(test)}
    assert senone.score(test, hypotheses).wer < 5


@pytest.mark.parametrize(
    ("is_tonal", "count", "last_step"),
    [(False, 90, Deltas()), (True, 20, Deltas()), (True, 90, Stack(1, 1))],
    ids=["whispers", "too little speech", "another front end"],
)
def test_otherwise_the_front_end_stays(is_tonal, count, last_step):
    recipe = Recipe(STAGES[:2], FrontEnd(Mfcc(), (Normalise(), last_step)))
    assert senone.train(corpus(is_tonal, count), recipe=recipe).front_end.analysis == Mfcc()
