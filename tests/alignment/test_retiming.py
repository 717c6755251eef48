"""Subtitles as the transcript: only their times change."""

import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import pysubs2
import pytest
from spoken import contents, joined, new_sentences, quiet, say, write

import senone
from senone.alignment.retiming import retimed
from senone.labels import Alignment, Interval, read_textgrid
from senone.labels.subtitles import Subtitles

FILES = {
    "srt": """7
00:00:05,000 --> 00:00:06,500 X1:10 X2:20
{\\an8}<font color="#ff0000">JOHN: Please move</font>
the <i>green</i> box.

8
00:00:06,600 --> 00:00:06,900
[music] ♪

9
00:00:07,000 --> 00:00:08,000
(sighs) Take the red cup!
""",
    "vtt": """WEBVTT - a film

STYLE
::cue { color: red }

first
00:05.000 --> 00:06.500 line:0 align:start
<v Ann>Please <00:05.500>move</v>
the <i>green</i> box.

NOTE not for reading

00:06.600 --> 00:06.900
[music] ♪

the last one
00:07.000 --> 00:08.000
<c.loud>Take&nbsp;the red cup!</c>
""",
    "ass": """[Script Info]
; by somebody
ScriptType: v4.00+

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Dialogue: 0,0:00:07.00,0:00:08.00,Default,,0,0,0,,{\\pos(1,2)}Take the{a remark} red cup!
Comment: 0,0:00:06.60,0:00:06.90,Default,,0,0,0,,not for reading
Dialogue: 0,0:00:05.00,0:00:06.50,Top,Ann,0,0,0,,Please move\\Nthe {\\i1}green{\\i0} box.
""",
}
CLOCK = re.compile(r"[\d:]+:\d\d[.,]\d+")


@pytest.fixture(scope="module")
def speech():
    return joined(quiet(0.5), say("please move the green box"), quiet(2), say("take the red cup"))


def film(speech, files):
    write("in/film.wav", speech).with_suffix(".lab").unlink()
    for name, content in files.items():
        Path("in", name).write_text(content, "utf-8")


@pytest.mark.parametrize("format", FILES)
def test_only_the_times_change(cli, model_file, speech, format):
    film(speech, {f"film.en.{format}": FILES[format]})
    other = "srt" if format == "vtt" else "vtt"
    options = [f"--format={name}" for name in (format, other, "textgrid")]
    cli("align", "in/film.wav", "-m", model_file, "-o", "out", *options)
    content = Path(f"out/film.{format}").read_text("utf-8")
    assert CLOCK.sub("", content) == CLOCK.sub("", FILES[format])
    converted = Path(f"out/film.{other}").read_text("utf-8")
    assert "Please move\nthe <i>green</i> box.\n" in converted and "reading" not in converted
    for name in (format, other):
        events = sorted(
            pysubs2.SSAFile.from_string(
                re.sub(r"<0[^>]*>", "", Path(f"out/film.{name}").read_text("utf-8")), name
            )
        )
        starts = [events[0].start / 1000, events[-1].start / 1000]
        assert starts == pytest.approx([speech.words[0].start, speech.words[5].start], abs=0.1)
        assert all(a.start < a.end <= b.start for a, b in pairwise(events))
    assert format != "vtt" or re.search(r"Please <00:00:0[01]\.\d+>move", content)


def test_which_file_is_the_transcript(cli, model_file, speech):
    film(speech, {"film.en.srt": FILES["srt"], "film.pt-BR.vtt": FILES["vtt"]})
    assert "several languages" in cli("check", "in", status=3).output
    (chosen,) = senone.read_corpus("in/film.pt-BR.vtt").utterances
    assert (chosen.id, chosen.text) == ("film", "Please move the green box. ♪ Take the red cup!")
    Path("in/film.ass").write_text(FILES["ass"], "utf-8")
    before = contents("in")
    cli("align", "in", "-m", model_file, "-o", "in", "--format=ass", "--overwrite", status=1)
    assert contents("in") == before
    Path("in/film.txt").write_text("something else")
    assert senone.read_corpus("in").utterances[0].text == "something else"
    assert "no ASS" in cli("align", "in", "-o", "out", "--format=ass", status=1).stderr


@pytest.mark.parametrize(
    ("name", "old", "new", "line"),
    [
        ("srt", "06,600 -->", "06,600 ->", 7),
        ("vtt", "00:07.000", "0:7", 17),
        ("ass", "07.00", "x", 7),
    ],
)
def test_a_broken_time_names_its_line(cli, speech, name, old, new, line):
    film(speech, {f"film.{name}": FILES[name].replace(old, new)})
    assert f"film.{name}, line {line}: expected" in cli("check", "in", status=3).output


def test_cues_that_are_only_out_of_place_are_sorted():
    starts = [*range(0, 20, 2), *range(1, 20, 2)]
    content = "".join(f"00:{n:02}.000 --> 00:{n:02}.900\nw{n}\n\n" for n in starts)
    assert Subtitles.parse(content, "vtt").transcript.split() == [f"w{n}" for n in range(20)]


@pytest.mark.parametrize(
    ("format", "cues"),
    [
        ("vtt", ["<v.loud {0}>Please move</v>\n<v bob>the green box.", "Take the red cup!"]),
        (
            "ass",
            ["{0},0,0,0,,Please move", "bob,0,0,0,,the green box.", ",0,0,0,,Take the red cup!"],
        ),
    ],
)
def test_voices_name_the_speakers(cli, model_file, speech, format, cues):
    name, form = "de la Cruz (HR) & co", "00:0{0}.000 --> 00:0{0}.900\n{1}\n\n"
    form = "Dialogue: 0,0:00:0{0}.00,0:00:0{0}.90,Default,{1}\n" if format == "ass" else form
    content = "".join(form.format(n, cue.format(name)) for n, cue in enumerate(cues))
    film(speech, {f"film.{format}": content})
    options = [f"--format={kind}" for kind in (format, "word-vtt", "textgrid")]
    cli("align", "in", "-m", model_file, "-o", "out", *options)
    tiers = {n: [i.label for i in t] for n, t in read_textgrid("out/film.TextGrid").items()}
    assert tiers[f"{name} - sentences"] == ["Please move"]
    assert tiers["bob - words"] == ["the", "green", "box"]
    assert tiers["film - sentences"] == ["Take the red cup!"]
    assert CLOCK.sub("", Path(f"out/film.{format}").read_text("utf-8")) == CLOCK.sub("", content)
    assert "bob" not in Path("out/film.words.vtt").read_text("utf-8")


def test_lines_that_roll_up_are_said_once():
    cues = [(0, 2, "a b"), (2, 2.01, "a b"), (2.01, 4, "a b\nno"), (4, 5, "no"), (4, 5, "no")]
    content = "".join(f"00:{a:06.3f} --> 00:{b:06.3f}\n{text}\n\n" for a, b, text in cues)
    assert Subtitles.parse(content, "vtt").transcript == "a b\nno\nno"


def srt(times, texts):
    events = pysubs2.SSAFile()
    for (start, end), text in zip(times, texts, strict=True):
        events.append(pysubs2.SSAEvent(round(1000 * start), round(1000 * end), text))
    return events.to_string("srt")


@pytest.mark.parametrize("fault", ["late", "slow", "cut", "break", "no times", "two parts"])
def test_cues_come_back(cli, model_file, fault):
    texts = new_sentences(14 if fault == "two parts" else 8)
    parts = [joined(quiet(0.7), say(text)) for text in texts]

    def times(parts):
        starts = np.cumsum([0, *(len(part.samples) / part.rate for part in parts)])
        spans = ((p.words[0].start, p.words[-1].end + 0.2) if p.words else (0, 0) for p in parts)
        return starts[:-1, None] + [*spans]

    old = {"late": times(parts) + 3, "slow": times(parts) * 1.04, "no times": 0 * times(parts)}
    old["two parts"] = np.r_[times(parts[:7]), times(parts[7:])]
    played = {"cut": parts[:3] + parts[5:], "break": [*parts[:4], quiet(20), *parts[4:]]}
    played = played.get(fault, parts)
    film(joined(*played, quiet(1)), {"film.srt": srt(old.get(fault, times(parts)), texts)})
    cli("align", "in", "-m", model_file, "-o", "out", "--format=srt")
    events = pysubs2.load("out/film.srt")
    assert [event.text for event in events] == texts
    new = np.array([(event.start, event.end) for event in events]) / 1000
    assert (np.diff(new.ravel()) >= 0).all()
    true = times(played)[[bool(part.words) for part in played]]
    assert np.abs(np.delete(new, [3, 4] * (fault == "cut"), 0) - true).max() < 0.3


@pytest.mark.parametrize(("probability", "start"), [(0.1, 9.0), (0.9, 9.0), (1.0, 10.0)])
def test_old_times_are_a_hint_and_no_limit(probability, start):
    subtitles = Subtitles.parse(srt([(2 * n + 4, 2 * n + 4.5) for n in range(9)], "a" * 9), "srt")
    starts = [2 * n + 1 + (n == 4) for n in range(9)]
    words = tuple(
        Interval(
            "a", at, at + 0.4, span=(2 * n, 2 * n + 1), probability=probability if n == 4 else 1
        )
        for n, at in enumerate(starts)
    )
    times = retimed(subtitles, Alignment("a", words, 0, 20, transcript=subtitles.transcript))
    assert times[4] == pytest.approx((start, start + 0.5), abs=0.001)


def test_scattered_old_times_are_no_hint():
    starts = 3 * np.arange(40) + 2.0
    old = starts + np.random.default_rng(0).uniform(-1, 1, 40)
    subtitles = Subtitles.parse(srt(zip(old, old + 0.5, strict=True), "a" * 40), "srt")
    words = tuple(
        Interval("a", at, at + 0.4, span=(2 * n, 2 * n + 1), probability=0.7)
        for n, at in enumerate(starts)
    )
    times = retimed(subtitles, Alignment("a", words, 0, 130, transcript=subtitles.transcript))
    assert [start for start, _ in times] == pytest.approx(starts)


@pytest.mark.parametrize("format", FILES)
@pytest.mark.parametrize("ending", ["\r\n", "\r", "\r\r\n"])
def test_line_ends_change_nothing(format, ending):
    saved = Subtitles.parse(FILES[format].replace("\n", ending), format)
    assert saved.content == FILES[format]
