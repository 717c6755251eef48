"""The user's own text, timed: sentences, speakers' names, headings, and the cues made of them."""

import html
import json
import random
import re
from pathlib import Path

import pysubs2
import pytest
from spoken import audio, joined, quiet, say, write

import senone
from senone.alignment.clips import clips_of
from senone.alignment.sentences import heading_spans, sentence_spans, with_sentences
from senone.corpus import split_words
from senone.corpus.speaker_labels import speaker_labels
from senone.corpus.text import word_spans
from senone.labels import Alignment, Interval, format_alignments, read_alignments, read_textgrid

SENTENCES = ["please move the green box", "take the red cup", "give susan seven yellow chairs"]
TOKENS = [
    *[
        "a",
        "I",
        "the",
        "Window",
        "Mr.",
        "don't",
        "e-mail",
        "3.5",
        "-5",
        "R&D",
        "&amp;",
        "<b>",
        "</i>",
        "<unk>",
        "{\\an8}",
        "C:\\new\\h",
        "12",
    ],
    *[
        "-->",
        "00:00:01,000",
        "WEBVTT",
        "NOTE",
        "ANN:",
        "Q:",
        "A:",
        "♪",
        "*",
        "#",
        "😀",
        "ഇത്",
        "वह",
        "है।",
        "你好。",
        "「再见」",
        "نعم؟",
        "ɛ́",
        "ma:",
    ],
    *[*"..,,?!…\"“”«»'()—-;:", "[door slams]", "((a b))", "x" * 60, "\u200b", "\x1b[0m"],
]
SPACES = [" "] * 12 + ["", "", "\n", "\n\n", "\r\n", "\t", "\xa0", "\u2028", "  "]


def timed(text, pauses=None, is_spoken=lambda: True, **options):
    """As the aligner would give it, with 0.3 s a word and `pauses` after some."""
    labels, words, time = split_words(text), [], 1.0
    for label, span in zip(labels, word_spans(text, labels), strict=True):
        end = time + 0.3 * (spoken := is_spoken())
        words.append(Interval(label, time, end, span=span, probability=1.0, spoken=spoken))
        time = end + spoken * (pauses or {}).get(label, 0)
    spoken, unspoken = (tuple(w for w in words if w.spoken is kind) for kind in (True, False))
    alignment = Alignment("a", spoken, 0, time + 1, unspoken=unspoken, transcript=text)
    return with_sentences(alignment, **options)


def cues(alignment, format="srt"):
    """The times and lines of each, by the formats' own rule that a blank line ends a cue."""
    blocks = format_alignments([alignment], format).removeprefix("WEBVTT\n\n").split("\n\n")[:-1]
    return [(block.split("\n")[1], block.split("\n")[2:]) for block in blocks]


@pytest.mark.parametrize("seed", range(4))
def test_nothing_of_any_text_is_lost(seed):
    rng = random.Random(seed)
    for _ in range(100):
        text = "".join(rng.choice(TOKENS) + rng.choice(SPACES) for _ in range(rng.randrange(60)))
        pauses = {token: rng.choice([0, 0, 0.2, 0.6, 9]) for token in TOKENS}
        alignment = timed(text, pauses, lambda: rng.random() < 0.8, lines=rng.random() < 0.2)
        whole, pairs = "".join(text.split()), list(alignment.words_by_sentence())
        assert "".join("".join(text[slice(*s.span)].split()) for s, _ in pairs) == whole
        assert [word for _, words in pairs for word in words] == [*alignment.all_words]
        assert all(word.span[1] <= s.span[1] for s, words in pairs for word in words)
        for format in ("srt", "vtt", "word-vtt"):
            shown = cues(alignment, format)
            content = "\n".join(line for _, lines in shown for line in lines)
            content = re.sub(r"<\d\d:[\d:.]+>", "", content)
            assert not re.search(r"<|-->|\{\\", content)
            assert "".join(html.unescape(content).split()) == whole
            times = [timing.split(" --> ") for timing, _ in shown]
            assert all(start < end for start, end in times) and max([0, *map(len, shown)]) <= 2
            assert [start for start, _ in times] == sorted(start for start, _ in times)


@pytest.mark.parametrize(
    "sentences",
    [
        ['"Well," said Mr. Brown.', '"It is late.', 'Are you there?" she asked.', "No."],
        ["A line that\nis wrapped.", "(So is\nthis.)", "‘Yes.’", "It costs 3.5 dollars."],
        ["« Il pleut. »", "« Non. »"],
        ["ഇത് ഒരു വാക്യം.", "यह है।", "ሰላም።", "مرحبا؟", "wa ámitúúngá obia.", "bána bo."],
        [
            "Chapter 12. A Visit\n\n",
            "It rained.\n",
            "PART TWO\n",
            "It went on raining.\n\n",
            "* * *",
        ],
        ["no stops here\n", "so lines it is"],
        ["Q: Who\n", "A: Mr. Lee.", "He came.", "- ANN: Yes."],
    ],
)
def test_sentences(sentences):
    text = " ".join(sentences).replace("\n ", "\n")
    spans = sentence_spans(text, word_spans(text, split_words(text)))
    assert [text[start:end] for start, end in spans] == [each.strip() for each in sentences]


def test_abbreviations_are_those_of_the_language():
    assert len(timed("Er kam am 3. Mai. Er ging.", language="de-at").sentences) == 2


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Q: who is it", ["Q"]),
        ("JOHN: Hello. DR. LEE: Good day.", ["JOHN", "DR. LEE"]),
        ("Ann: hi\nBob Lee: hello\nthere\nAnn: so", ["Ann", "Bob Lee", "Ann"]),
        ("SPEAKER 1: HI\nSPEAKER 2: HELLO", ["SPEAKER 1", "SPEAKER 2"]),
        ("张三：你好\n李四：再见", ["张三", "李四"]),
        (
            "[00:01:12] Ann: hi\nBob Lee (01:15): hello\nEve [1:02:03.5]: so",
            ["Ann", "Bob Lee", "Eve"],
        ),
        ("**Ann:** hi\n**Bob Lee**: hello", ["Ann", "Bob Lee"]),
        ("Warning: it is hot.", []),
        ("HE SAID: COME", []),
        ("He said: come at 10:30. See: https://example.org", []),
        ("CHAPTER TWO: The Storm\n\nIt rained.", []),
        ("Ma: ta:ku\nMa: pa:ni", []),
    ],
)
def test_speakers_names(text, names):
    assert [label.name for label in speaker_labels(text)] == names


def test_time_stamps_are_no_words():
    text = "[00:00:12] Ann: Come [1:05.25] at (3:45).\n**Bob** (01:15): Yes."
    assert split_words(text) == ["Come", "at", "3:45", "Yes"]
    assert [s.label for s in timed(text).sentences] == ["Come [1:05.25] at (3:45).", "Yes."]


def test_wrapped_lines_and_short_answers_are_no_headings():
    text = (
        'It was a long line that went on, and\nJohn came\nto the door of the house again.\n\n"No."'
    )
    assert heading_spans(f"{text}\n\nANN: mm\n\nYes.\n\nBOB: so") == []


def test_cues_break_at_sentences_then_clauses_then_pauses():
    first, second = (
        "When the rain had stopped at last in the valley",
        "we all walked down to see it",
    )
    text = f'"Look!" {first}, {second} again and again. {first} {second} again and again.'
    shown = [lines for _, lines in cues(timed(text, {"walked": 0.4}))]
    assert [" ".join(lines) for lines in shown] == [
        *['"Look!"', f"{first},", f"{second} again and again."],
        *[f"{first} we all walked", "down to see it again and again."],
    ]
    assert all(len(lines) <= 2 and max(map(len, lines)) <= 42 for lines in shown)


def test_webvtt_times_each_word():
    assert cues(timed('Well, "a <b>"'), "word-vtt") == [
        ("00:00:01.000 --> 00:00:01.900", ['Well, <00:00:01.300>"a <00:00:01.600>&lt;b&gt;"'])
    ]


@pytest.fixture(scope="module")
def speech():
    return joined(*(part for text in SENTENCES for part in (quiet(0.6), say(text))), quiet(0.5))


def test_a_book_keeps_its_text(cli, model_file, speech):
    text = 'I\n\n"Please move\nthe green box!" Take the red cup.\n\nPART TWO\n\n'
    text += "Give Susan [he points] seven yellow chairs."
    write("book.wav", speech, text.replace("\n", "\r\n"))
    formats = [f"--format={name}" for name in ("json", "textgrid", "vtt")]
    cli("align", "book.wav", "-m", model_file, "-o", "out", *formats)
    (record,) = json.loads(Path("out/book.json").read_text("utf-8"))["utterances"]
    assert record["transcript"] == text
    assert all(text[slice(*word["span"])] == word["label"] for word in record["words"])
    assert [s["text"] for s in record["sentences"] if not s["spoken"]] == ["I", "PART TWO"]
    tier = read_textgrid("out/book.TextGrid")["sentences"]
    assert [s.label for s in tier][:2] == ['"Please move the green box!"', "Take the red cup."]
    for sentence, (first, last) in zip(tier, [(0, 4), (5, 8), (9, 13)], strict=True):
        assert sentence.start == pytest.approx(speech.words[first].start, abs=0.1)
        assert sentence.end == pytest.approx(speech.words[last].end, abs=0.1)
    assert " ".join(cue.plaintext for cue in pysubs2.load("out/book.vtt")).split() == text.split()
    (alignment,) = read_alignments("out/book.json")
    assert format_alignments([alignment], "vtt").count("-->") == len(alignment.sentences) == 5
    cli("align", "book.wav", "-m", model_file, "-o", "out", "--overwrite", "--lines")
    assert read_textgrid("out/book.TextGrid")["sentences"][0].label == '"Please move'


def test_a_heading_that_is_read_is_timed(trained, speech):
    text = "PLEASE MOVE THE GREEN BOX\n\nTake the red cup. Give Susan seven yellow chairs."
    assert [s.spoken for s in trained.align(audio(speech), text).sentences] == [True] * 3


def test_names_take_no_time_and_name_the_tiers(cli, model_file, speech):
    write("talk.wav", speech, "Ann: {}\nBob Lee: {}\nAnn: {}".format(*SENTENCES))
    assert senone.read_corpus("talk.wav").utterances[0].text == " ".join(SENTENCES)
    cli("align", "talk.wav", "-m", model_file, "-o", "out")
    tiers = {name: [i.label for i in t] for name, t in read_textgrid("out/talk.TextGrid").items()}
    assert tiers["Ann - sentences"] == SENTENCES[::2]
    assert tiers["Bob Lee - words"] == SENTENCES[1].split() and len(tiers) == 6


@pytest.mark.parametrize(
    ("text", "speakers", "notes"),
    [
        ("PLEASE: {0}. Take {1}. Give Susan {2}.", ["", "", ""], []),
        ("ANN: Please {0}. Take {1}. GIVE SUSAN: {2}.", ["ANN"] * 3, ["ANN:"]),
        ("Please: {0}\nBob: take {1}\nGive Susan: {2}", ["", "Bob", "Bob"], ["Bob:"]),
    ],
)
def test_a_name_that_is_read_is_words(trained, tmp_path, speech, text, speakers, notes):
    text = text.format("move the green box", "the red cup", "seven yellow chairs")
    results = trained.align_corpus(write(tmp_path / "talk.wav", speech, text))
    alignment = results.only()
    assert alignment.text.lower() == " ".join(SENTENCES) and not alignment.doubts
    assert [text[slice(*word.span)] for word in alignment.words] == alignment.text.split()
    starts = [word.start for word in alignment.words]
    assert starts == pytest.approx([word.start for word in speech.words], abs=0.1)
    assert [s.speaker for s in alignment.sentences] == speakers and [*results.notes] == notes
    spoken = " ".join(clip.spoken for clip in clips_of(alignment))
    assert split_words(spoken) == alignment.text.split()
