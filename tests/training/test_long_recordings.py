from dataclasses import replace
from itertools import islice, pairwise

import numpy as np
import pytest
from spoken import RATE, audio, joined, quiet, unlabelled, wer, write

import senone
from senone.corpus import Corpus, Utterance, utterance_from_samples
from senone.demo import TRAIN_VOICES, sentences, speak
from senone.labels import Alignment, Interval
from senone.training import Monophones, Recipe, Triphones
from senone.training.long_recordings import _SEGMENTER, _read_as_latin


def test_training_on_long_recordings_alone_leaves_out_their_preambles(synthetic, tmp_path):
    texts, unheard = sentences(2), []
    for name, voice in islice(TRAIN_VOICES.items(), 3):
        preamble = unlabelled(speak("Chapter nine. Recorded for volunteers everywhere.", voice))
        speech = joined(preamble, quiet(1), *(speak(text, voice) for text in islice(texts, 70)))
        assert len(speech.samples) > 60 * RATE
        write(tmp_path / name / "book.wav", speech)
        for text in islice(texts, 10):
            one = utterance_from_samples(*audio(speak(text, voice)), text, f"u{len(unheard)}")
            unheard.append(replace(one, speaker=name))
    recipe = Recipe((Monophones(), Triphones(passes=6)))
    model = senone.train(tmp_path, lexicon=synthetic / "lexicon.txt", recipe=recipe)
    test = Corpus(tuple(unheard))
    assert wer(test, model.transcribe_corpus(test)) < 5
    preambles = [each for each in model.history.left_out if each.reason.startswith("0.")]
    assert len(preambles) == 3 and all("not in the text" in each.reason for each in preambles)


@pytest.mark.parametrize("seed", range(5))
def test_pieces_are_short_keep_every_word_and_avoid_the_faults(seed):
    random = np.random.default_rng(seed)
    gaps = random.choice([0, 0, 0, 0.3, 1.0], 300)
    faulty = random.choice(300, 4, replace=False)
    gaps[faulty] = 5
    ends = np.cumsum(gaps + 0.4)
    words = tuple(Interval(f"w{n}", end - 0.4, end) for n, end in enumerate(ends.tolist()))
    faults = [Interval("not in the text", words[n].start - 4.8, words[n].start) for n in faulty]
    alignment = Alignment("a", words, 0.0, ends[-1] + 1)
    segments = _SEGMENTER.between_words(alignment, [(f.start + f.end) / 2 for f in faults])
    pieces = [segment.of(Utterance("a", "ann", "a.wav", "a")) for segment in segments]
    assert " ".join(piece.text for piece in pieces) == alignment.text
    assert len({piece.id for piece in pieces}) == len(pieces)
    assert all(piece.end - piece.start < 15.7 for piece in pieces)
    assert all(a.end <= b.start + 1e-9 for a, b in pairwise(pieces))
    assert not any(p.start < f.end - 1e-9 and f.start < p.end for p in pieces for f in faults)


def test_any_script_can_be_read_as_latin_letters():
    assert [way.phones for way in _read_as_latin("Шапка")] == [
        ("SH", "AA", "P", "K", "AA"),
        ("SH", "AA", "P", "AH", "K", "AA"),
    ]
    assert _read_as_latin("123") == []
