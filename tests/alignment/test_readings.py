"""The sound chooses among readings, and among the cuts of a text without spaces."""

import pickle
import shutil

import pytest
from spoken import audio, joined, quiet, say

import senone
from senone.alignment.clips import clips_of
from senone.demo import speak
from senone.labels import read_alignments, write_alignments
from senone.lexicon import Lexicon


@pytest.mark.parametrize(
    ("written", "speech"),
    [
        ("1984", "nineteen eighty four"),
        ("1984", "one nine eight four"),
        ("XIV", "the fourteenth"),
        ("XIV", "X I V"),
        ("$2 million", "two million dollars"),
        ("5kg", "five kilograms"),
        ("news.example.org", "news dot example dot org"),
    ],
)
def test_the_sound_chooses_the_reading(written, speech):
    truth = say(f"they wrote {speech.replace('X I V', 'ex eye vee')} behind the window")
    alignment = senone.align(audio(truth), f"They wrote {written} behind the window.")
    words = alignment.words[2:-3]
    assert " ".join(word.label for word in words) == written
    assert " ".join(word.reading for word in words) == speech
    assert abs(words[0].start - truth.words[2].start) < 0.1
    assert abs(words[-1].end - truth.words[-4].end) < 0.1
    assert not any(word.reading_is_guess for word in words)
    assert not any(word.reading for word in (*alignment.words[:2], *alignment.words[-3:]))


def test_a_pause_inside_a_reading_has_no_phone():
    truth = joined(say("call five five five"), quiet(0.3), say("one two three four now"))
    _, number, _ = senone.align(audio(truth), "Call 555-1234 now").words
    assert number.reading == "five five five one two three four"
    assert [phone.reading for phone in number.phones if phone.reading] == number.reading.split()
    middle = (truth.words[3].end + truth.words[4].start) / 2
    assert not any(phone.start < middle < phone.end for phone in number.phones)


def test_phones_in_braces_are_aligned_as_given():
    word = senone.align(audio(say("we thank the doctor")), "We {TH AE1 NG K} the doctor").words[1]
    assert [phone.label for phone in word.phones] == ["TH", "AE1", "NG", "K"]


@pytest.mark.parametrize("language", [None, "es"])
def test_numbers_in_another_language(language, tmp_path):
    truth = speak("mi hermano tiene treinta y cuatro libros en su casa", "es")
    text = "Mi hermano tiene 34 libros en su casa."
    number = (alignment := senone.align(audio(truth), text, language=language)).words[3]
    write_alignments(tmp_path / "a.json", [alignment])
    for copy in (pickle.loads(pickle.dumps(alignment)), *read_alignments(tmp_path / "a.json")):
        reasons = [reason for clip in clips_of(copy) for reason in clip.reasons]
        assert ("read in a guessed language (give --language): 34" in reasons) == (not language)
    assert number.reading == "treinta y cuatro"
    assert abs(number.start - truth.words[3].start) + abs(number.end - truth.words[5].end) < 0.15


@pytest.mark.parametrize("keep_words", [False, True])
@pytest.mark.parametrize(
    ("speech", "cut"),
    [
        ("move the green box", "动 这 绿色 盒"),
        ("move the yellow chair", "动 这 绿 色盒"),
        ("move the yellow stone box", "动 这 绿 色 盒"),
    ],
)
def test_the_sound_chooses_the_cut(trained, speech, cut, keep_words):
    meanings = {"动": "move", "这": "the", "绿色": "green", "盒": "box"}
    meanings |= {"绿": "yellow", "色盒": "chair", "色": "stone"}
    lexicon = Lexicon({sign: trained.pronounce(word) for sign, word in meanings.items()})
    truth, text = say(speech), "动这绿色盒。"
    words = trained.align(audio(truth), text, lexicon=lexicon, keep_words=keep_words).words
    assert [word.label for word in words] == cut.split() == [text[slice(*w.span)] for w in words]
    assert all(abs(a.end - b.end) < 0.1 for a, b in zip(words, truth.words, strict=True))


def test_training_reads_numbers_and_cuts_text(synthetic, tmp_path):
    """Digits stand for the numerals, and ideographs with no spaces for some other words."""
    signs = {"the": "这", "green": "绿色", "red": "红色", "box": "盒子", "big": "大", "cup": "杯"}
    names = "two three four five six seven eight nine".split()  # noqa: SIM905
    written = signs | {name: str(digit) for digit, name in enumerate(names, 2)}
    shutil.copytree(synthetic / "train", tmp_path / "train")
    for path in (tmp_path / "train").rglob("*.lab"):
        words = [written.get(word, word) for word in path.read_text().split()]
        path.write_text("".join(w if w in signs.values() else f" {w} " for w in words), "utf-8")
    listed = senone.lexicon.load_lexicon(synthetic / "lexicon.txt")
    more = {sign: listed.pronounce(word) for word, sign in signs.items()}
    more |= {"绿": listed.pronounce("blue"), "色": listed.pronounce("toy")}
    senone.train(tmp_path / "train", lexicon=listed.merged(Lexicon(more)), recipe="fast").save(
        tmp_path / "model"
    )
    model, truth = senone.Model.load(tmp_path / "model"), say("give john five cups near the shed")
    assert {"绿色", "盒子", "5"} <= {*model.lm.words}
    assert model.align(audio(truth), "give john 5 cups near这shed").words[2].reading == "five"
    assert model.transcribe(audio(truth)).text == "give john 5 cups near 这 shed"
