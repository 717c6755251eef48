import random
import sys
import unicodedata
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from spoken import real_speech

import senone
from senone import SenoneError, default_alignment
from senone.corpus import Corpus, utterance_from_samples
from senone.demo import speak
from senone.lexicon import Lexicon, Pronunciation
from senone.lexicon.espeak import Espeak
from senone.training.retraining import retrained
from senone.universal import fit_language, universal_model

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
    draw, samples, words = np.random.default_rng(0), [], []
    for n in range(22):
        text = " ".join(draw.permutation(SENTENCES["fi"].split())[:6])
        speech = speak(text, "fi", margin=6 if n == 5 else 0.2, seed=n)
        at = sum(map(len, samples)) / RATE
        words += [replace(word, start=at + word.start, end=at + word.end) for word in speech.words]
        samples.append(speech.samples)
    return corpus_of(np.concatenate(samples), " ".join(word.label for word in words)), words


def test_a_long_recording_is_cut_learnt_from_and_joined(long_recording):
    corpus, wanted = long_recording
    fit = fit_language(corpus)
    for model in fit, retrained(fit, corpus):
        alignment = model.align_corpus(corpus).only()
        assert alignment.id == corpus.utterances[0].id
        assert share_near(alignment.words, wanted) >= 0.85


def test_enough_speech_gets_a_model_of_its_own(monkeypatch, tmp_path):
    words, draw = SENTENCES["fi"].split(), np.random.default_rng(0)
    speeches = [speak(" ".join(draw.permutation(words)), "fi", seed=n) for n in range(12)]
    corpus = [utterance_from_samples(s.samples, RATE, text_of(s.words)) for s in speeches]
    monkeypatch.setattr(default_alignment, "_ENOUGH_TO_TRAIN", 20)
    results = senone.align_corpus(corpus, save_model=tmp_path / "own", work=tmp_path / "work")
    assert (
        np.mean([share_near(a.words, s.words) for a, s in zip(results, speeches, strict=True)])
        > 0.85
    )
    own = senone.load(tmp_path / "own")
    assert own.history.hours < 0.1
    assert "".join(phone.label for phone in own.align(corpus[0]).words[0].phones) in words


def text_of(words):
    return " ".join(word.label for word in words)


def audio_of(text, voice):
    return speak(text, voice).samples, RATE


def labels_of(alignment):
    return [phone.label for phone in alignment.phones]


@pytest.mark.parametrize("text", ["koira 25¤ juoksee", "koira <unk> juoksee", "koira ъ juoksee"])
def test_a_word_that_cannot_be_read_is_kept_and_listed(text):
    results = senone.align_corpus(corpus_of(speak("koira 25 juoksee", "fi").samples, text))
    word = results.only().words[1]
    assert results.only().text == text
    assert [p.label for p in word.phones] == (["spn"] if results.unknown_words else [word.label])


def test_every_letter_of_any_script_is_in_a_label_or_listed():
    letters = [chr(n) for n in range(0x1E000) if unicodedata.category(chr(n)) in ("Ll", "Lo", "Mc")]
    draw, samples, corpus = random.Random(0), speak(SENTENCES["fi"], "fi").samples, []
    for n in range(40):
        near = draw.randrange(6000 if n % 4 else len(letters))
        alphabet = [*letters[max(near - 20, 0) : near + 20], *"7'-."]
        words = ["".join(draw.choices(alphabet, k=draw.randint(1, 4))) for _ in range(4)]
        corpus.append(utterance_from_samples(samples, RATE, " ".join(words), f"u{n}"))
    results = senone.align_corpus(corpus, keep_words=True)

    def letters_in(text):
        return [*filter(str.isalpha, unicodedata.normalize("NFKD", text.casefold()))]

    assert len(results) + len(results.problems) == len(corpus) > 2 * len(results.problems)
    for alignment in results:
        text = next(each.text for each in corpus if each.id == alignment.id)
        assert letters_in(alignment.text) == letters_in(text)
        for word in alignment.words:
            spelled = "".join(phone.label for phone in word.phones)
            assert all(phone.label and phone.start < phone.end for phone in word.phones)
            assert word.label in results.unknown_words or letters_in(spelled) == letters_in(
                word.label
            )


def test_each_utterance_of_a_mixed_corpus_gets_its_model():
    texts = {
        "please move the green box behind the window": "en-us",
        "Dukakis met Tchaikovsky in Ljubljana yesterday": "en-us",
        "no me gusta la casa": "es",
        "dat was de winter": "nl",
        SENTENCES["el"]: "el",
    }
    corpus = [utterance_from_samples(*audio_of(t, v), t, t[:3]) for t, v in texts.items()]
    for results in senone.align_corpus(corpus), map(senone.align, corpus):
        assert [labels_of(a)[0].isupper() for a in results] == [True, True, False, False, False]


def test_foreign_text_does_not_load_cmudict(monkeypatch):
    monkeypatch.delattr("senone.lexicon.cmudict.find_spec")
    assert senone.align(audio_of("dame un taco", "es"), "dame un taco").words


def test_an_arpabet_lexicon_adds_to_the_english_model():
    audio, lexicon = (
        audio_of("minun koirani", "fi"),
        Lexicon({"minun": [Pronunciation(("M", "UW1"))]}),
    )
    assert labels_of(senone.align(audio, "minun", lexicon=lexicon)) == ["M", "UW1"]


def test_a_few_entries_in_other_phones_are_refused_for_english():
    text, lexicon = "please move the green box", Lexicon({"box": [Pronunciation(("b", "ɒ", "k"))]})
    with pytest.raises(SenoneError, match="phones that the model lacks"):
        senone.align(audio_of(text, "en-us"), text, lexicon=lexicon)


@pytest.mark.parametrize("options", [{}, {"language": "fi"}, {"rules": "k -> K"}])
def test_a_saved_model_shows_the_users_labels_and_reads_new_words(options, tmp_path):
    if "rules" in options:
        rules = "".join(f"{a} -> {a.replace('ä', 'æ')}ː\n" for a in "aehijklmnoprstuvä")
        (options := {"rules": tmp_path / "rules"})["rules"].write_text(rules, "utf-8")
    corpus, new = corpus_of(speak(SENTENCES["fi"], "fi").samples, SENTENCES["fi"]), "kissa nukkuu"
    first = senone.align_corpus(corpus, save_model=tmp_path / "m", **options).only()
    model = senone.load(tmp_path / "m")
    assert model.align_corpus(corpus).only() == first
    shown = "".join(labels_of(model.align(audio_of(new, "fi"), new)))
    assert shown == "".join(labels_of(senone.align(audio_of(new, "fi"), new, **options)))
    assert set(model.transcribe(corpus.utterances[0]).text.split()) <= {*SENTENCES["fi"].split()}


@pytest.mark.parametrize(
    ("target", "is_read"), [("a.wav", True), ("a.lab", False), ("words.txt", False), (".", False)]
)
def test_a_saved_model_is_refused_an_inputs_place_before_the_work(
    target, is_read, tmp_path, monkeypatch
):
    soundfile.write(tmp_path / "a.wav", speak("minun koirani", "fi").samples, RATE)
    (tmp_path / "a.lab").write_text("minun koirani")
    (tmp_path / "words.txt").write_text("minun m i n u n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.delattr(default_alignment, "fit_language")
    corpus = senone.read_corpus(tmp_path / "a.wav") if is_read else tmp_path / "a.wav"
    with pytest.raises(SenoneError, match=r"is an input|is a folder"):
        senone.align_corpus(corpus, lexicon=tmp_path / "words.txt", save_model=tmp_path / target)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_letters_are_not_bent_to_suit_the_wrong_transcript_of_one_sentence(shared):
    clips = real_speech(shared / "corpora" / "malayalam", "dev", 4).utterances
    others = [(clip, other.text) for clip, other in zip(clips, clips[11:], strict=False)]
    wrong = [senone.align(clip, text) for clip, text in others if text != clip.text]
    assert np.mean([alignment.probability < 0.5 for alignment in wrong]) > 0.85
    assert np.mean([senone.align(clip).probability < 0.5 for clip in clips]) < 0.1


def test_a_saved_model_keeps_the_values_that_it_learnt(tmp_path):
    text = "cala comu " * 6
    senone.align_corpus(
        corpus_of(speak(text.replace("c", "s"), "fi").samples, text), save_model=tmp_path / "m"
    )
    assert universal_model().pronounce("cu")[0].phones[0] == "k"
    assert senone.load(tmp_path / "m").pronounce("cu")[0].phones[0] in ("s", "t")


@pytest.mark.parametrize("language", ["zz", "../fi"])
def test_a_language_that_espeak_lacks_is_refused(language):
    with pytest.raises(SenoneError, match="no language called"):
        senone.align(audio_of("hei", "fi"), "hei", language=language)


def test_a_language_without_espeak_names_the_extra(monkeypatch):
    audio = audio_of("hei", "fi")
    monkeypatch.setitem(sys.modules, "espeakng_loader", None)
    with pytest.raises(SenoneError, match=r"senone\[espeak\]"):
        senone.align(audio, "hei", language="fi")
