from dataclasses import replace
from itertools import islice, pairwise

import numpy as np
import pytest
from spoken import RATE, audio, joined, quiet, unlabelled, wer, write

import senone
from senone.corpus import Corpus, Utterance, utterance_from_samples
from senone.demo import TRAIN_VOICES, sentences, speak
from senone.labels import Alignment, Interval
from senone.lexicon import load_lexicon
from senone.training import Monophones, Recipe, Triphones
from senone.training.long_recordings import _SEGMENTER, LONG, cut_in_any_language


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


def foreign(text):
    """The sentence in Cyrillic letters."""
    return text.translate(str.maketrans("abdefgiklmnoprstuvz", "абдефгиклмнопрстувз"))


def test_long_recordings_in_a_new_language_are_cut_between_the_right_words(tmp_path):
    random, syllables = np.random.default_rng(0), [c + v for c in "bdkmnpst" for v in "aiu"]
    words = ["".join(random.choice(syllables, 3)) for _ in range(40)]
    texts = [" ".join(random.choice(words, 5)) for _ in range(20)]
    speech = joined(*(part for text in texts for part in (speak(text), quiet(0.3))))
    assert len(speech.samples) > LONG * RATE
    whole = utterance_from_samples(*audio(speech), foreign(" ".join(texts)), "story")
    cut = cut_in_any_language([whole], load_lexicon(None))
    assert " ".join(piece.text for piece in cut.utterances) == whole.text
    middles = np.array([(word.start + word.end) / 2 for word in speech.words])
    for piece in cut.utterances:
        assert ((piece.start < middles) & (middles < piece.end)).sum() == len(piece.text.split())


def test_a_long_recording_with_the_transcript_of_another_is_left_out():
    texts = [*islice(sentences(3), 48)]
    speech = audio(joined(*map(speak, texts[:24])))
    right, wrong = (
        utterance_from_samples(*speech, " ".join(part), id)
        for id, part in (("right", texts[:24]), ("wrong", texts[24:]))
    )
    cut = cut_in_any_language([right, wrong], load_lexicon(None))
    assert {piece.id.partition("@")[0] for piece in cut.utterances} == {"right"}
    assert "wrong" in {problem.subject for problem in cut.problems}
