import sys
from itertools import islice, pairwise

import numpy as np
import pytest

from senone.corpus import audio_info, read_corpus, split_words
from senone.demo import TEST_VOICES, TRAIN_VOICES, make_corpus, sentences, speak
from senone.runtime.errors import SenoneError

pytest.importorskip("espeakng_loader")


@pytest.mark.parametrize("voice", (TRAIN_VOICES | TEST_VOICES).values())
def test_the_times_are_where_the_sound_is(voice):
    for text in ["put it in the box, for a while", *islice(sentences(), 3)]:
        speech = speak(text, voice, noise=0)
        assert [word.label for word in speech.words] == split_words(text)
        assert all(a.end <= b.start for a, b in pairwise(speech.words))
        pauses = speech.samples.copy()
        for word in speech.words:
            assert all(a.start < a.end <= b.start for a, b in pairwise(word.phones))
            first, last = (round(time * speech.rate) for time in (word.start, word.end))
            assert speech.samples[first:last].std() > 0.005
            pauses[first - 16 : last + 16] = 0
        assert np.abs(pauses).max() < 0.01 and np.abs(speech.samples).max() < 1


def test_a_comma_is_a_pause_and_a_closure_is_not():
    see, a, cat, go = speak("see a cat, go").words
    assert [phone.label for phone in cat.phones] == ["k", "æ", "t"]
    assert see.end == a.start and a.end == cat.start and go.start - cat.end > 0.1


def test_equal_arguments_give_equal_samples():
    first = speak("one two", seed=1)
    speak("something else", "en-us+f1")
    assert np.array_equal(speak("one two", seed=1).samples, first.samples)
    assert not np.array_equal(speak("one two", seed=2).samples, first.samples)


def test_the_corpus_is_usable(tmp_path):
    make_corpus(tmp_path, utterances=2)
    train, test = (read_corpus(tmp_path / part) for part in ("train", "test"))
    assert (len(train.utterances), len(test.utterances)) == (18, 6)
    assert not train.problems and audio_info(train.utterances[0]).rate == 16000
    utterances = train.utterances + test.utterances
    assert len({u.speaker for u in utterances}) == 12 and len({u.text for u in utterances}) == 24
    known = {line.split()[0] for line in (tmp_path / "lexicon.txt").read_text("utf-8").splitlines()}
    assert known == {word for u in utterances for word in split_words(u.text)}


def test_faults_say_what_to_do(monkeypatch):
    with pytest.raises(SenoneError, match="no voice"):
        speak("hello", "no-such-voice")
    monkeypatch.setitem(sys.modules, "espeakng_loader", None)
    with pytest.raises(SenoneError, match=r"senone\[demo\]"):
        speak("hello")
