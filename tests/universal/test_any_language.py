from dataclasses import replace

import numpy as np
import pytest

import senone
from senone.corpus import Corpus, utterance_from_samples
from senone.demo import speak
from senone.lexicon import Lexicon, Pronunciation
from senone.lexicon.espeak import Espeak
from senone.training.retraining import retrained
from senone.universal import fit_language

RATE = 16_000
SENTENCES = {
    "fi": "minun koirani juoksee nopeasti metsässä joka aamu",
    "el": "το μικρό παιδί παίζει στον κήπο κάθε μέρα",
    "hi": "मेरा छोटा भाई रोज़ सुबह बाज़ार जाता है",
    "ka": "პატარა ბავშვი ყოველ დილით ბაღში თამაშობს",
}


def corpus_of(samples, text):
    return Corpus((utterance_from_samples(samples, RATE, text),))


def share_near(words, wanted):
    assert [word.label for word in words] == [word.label for word in wanted]
    errors = [(a.start - b.start, a.end - b.end) for a, b in zip(words, wanted, strict=True)]
    return np.mean(np.abs(errors) < 0.06)


@pytest.mark.parametrize("language", SENTENCES)
def test_one_sentence_of_an_unheard_language(language):
    speech = speak(SENTENCES[language], language)
    words = senone.align_corpus(corpus_of(speech.samples, SENTENCES[language])).only().words
    assert share_near(words, speech.words) >= 0.8
    assert all(len("".join(p.label for p in word.phones)) == len(word.label) for word in words)


@pytest.mark.parametrize("listed", [True, False])
def test_the_phones_of_a_lexicon_or_speller_stay_the_labels(listed):
    speech = speak(SENTENCES["fi"], "fi")
    entries = {w.label: [Pronunciation(tuple(p.label for p in w.phones))] for w in speech.words}
    lexicon = Lexicon(entries) if listed else Lexicon(speller=Espeak("fi"))
    words = senone.align_corpus(corpus_of(speech.samples, SENTENCES["fi"]), lexicon=lexicon).only()
    assert share_near(words.words, speech.words) >= 0.8
    for word in words.words:
        assert tuple(p.label for p in word.phones) == lexicon.pronounce(word.label)[0].phones


@pytest.fixture(scope="module")
def long_recording():
    """Over a minute of shuffled Finnish words with a long pause, and their true times."""
    random, samples, words = np.random.default_rng(0), [], []
    for n in range(22):
        text = " ".join(random.permutation(SENTENCES["fi"].split())[:6])
        speech = speak(text, "fi", margin=6 if n == 5 else 0.2, seed=n)
        at = sum(map(len, samples)) / RATE
        words += [replace(word, start=at + word.start, end=at + word.end) for word in speech.words]
        samples.append(speech.samples)
    return corpus_of(np.concatenate(samples), " ".join(word.label for word in words)), words


@pytest.mark.xfail(reason="the anchors of a long recording need a model of its language")
def test_a_long_recording_is_cut_learnt_from_and_joined(long_recording):
    corpus, wanted = long_recording
    fit = fit_language(corpus)
    for model in fit, retrained(fit, corpus):
        alignment = model.align_corpus(corpus).only()
        assert alignment.id == corpus.utterances[0].id
        assert share_near(alignment.words, wanted) >= 0.85


def test_a_word_that_cannot_be_read_is_kept():
    speech = speak("koira 25 juoksee", "fi")
    words = senone.align_corpus(corpus_of(speech.samples, "koira 25 juoksee")).only().words
    assert [word.label for word in words] == ["koira", "25", "juoksee"]
