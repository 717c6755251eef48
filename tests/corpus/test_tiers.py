"""Telling transcripts from other tiers, by structure and by sound; and speakers' microphones."""

import numpy as np
import pytest
from elan_files import dialogue, french, save, spans_of, write_eaf
from praatio import textgrid
from spoken import RATE, TEXT, joined, quiet, say

from senone import Alignment, SenoneError, read_corpus, write_annotations
from senone.corpus.microphones import on_own_microphones
from senone.corpus.utterance import Fit


@pytest.fixture(scope="module")
def talk():
    return dialogue()


def write_grid(path, tiers, end=60):
    grid = textgrid.Textgrid()
    for name, spans in tiers.items():
        grid.addTier(textgrid.IntervalTier(name, spans, 0, end))
    grid.save(str(path), "long_textgrid", includeBlankSpaces=True)


def read(path, **options):
    corpus = read_corpus(path, **options)
    return [(u.speaker, u.start, u.end, u.text) for u in corpus.utterances], corpus.problems


@pytest.mark.parametrize("order", [1, -1])
def test_the_sound_tells_a_translation_whatever_its_name(talk, tmp_path, order, caplog):
    save(tmp_path / "a.wav", talk[0])
    tiers = [(who, spans_of(talk[1], who)) for who in ("Ann", "Bo")]
    tiers += [("text", spans_of(talk[1], "Ann", french)), ("Cy", spans_of(talk[1], "Bo", french))]
    write_grid(tmp_path / "a.TextGrid", dict(tiers[::order]))
    with caplog.at_level("INFO", "senone"):
        assert read(tmp_path) == (talk[1], ())
    used, unused = caplog.text.split("Not used")
    assert "Ann" in used and "Cy" in unused


@pytest.mark.parametrize(
    "layout",
    [
        {"ref": "id", "tx": "speech", "ft": "french"},
        {"phrase-segnum": "id", "word-txt": "speech", "phrase-txt": "speech"},
        {"one": "french", "two": "speech"},
        {"one": "", "two": "french", "three": "speech"},
        {"one": "speech", "tx": "french"},
    ],
)
def test_the_transcript_may_be_anywhere_in_a_tree(talk, tmp_path, layout):
    texts = {"id": lambda n, _: f"a.{n:03}", "french": french, "": lambda *_: ""}
    texts["speech"], tiers, root = lambda _, text: text, {}, next(iter(layout))
    for who in ("Ann", "Bo"):
        for name, kind in layout.items():
            parent = None if name == root else f"{root}.{who}"
            tiers[f"{name}.{who}"] = who, parent, spans_of(talk[1], who, texts[kind])
    save(tmp_path / "a.wav", talk[0])
    write_eaf(tmp_path / "a.eaf", tiers)
    assert read(tmp_path) == (talk[1], ())
    assert read(tmp_path, tiers=["*.Bo"])[0][0][0] == "Bo"


def test_without_sound_the_names_decide(talk, tmp_path):
    save(tmp_path / "a.wav", np.zeros(len(talk[0])))
    tiers = {"ft@MB": spans_of(talk[1], "Ann", french), "tx@MB": spans_of(talk[1], "Ann")}
    write_grid(tmp_path / "a.TextGrid", tiers)
    assert read(tmp_path) == ([("MB", *turn[1:]) for turn in talk[1][::2]], ())


@pytest.mark.parametrize("text", [french, lambda _, text: text.upper()])
def test_it_asks_if_both_or_neither_fit(talk, tmp_path, text):
    save(tmp_path / "a.wav", talk[0])
    write_grid(tmp_path / "a.TextGrid", {name: spans_of(talk[1], "Ann", text) for name in "xy"})
    with pytest.raises(SenoneError, match=r"unclear whether `x`.*`y`.*--tier"):
        read_corpus(tmp_path)
    assert len(read(tmp_path, tiers=["y"])[0]) == 4


def test_a_tier_that_does_not_fit_is_listed_unless_another_has_its_speech(talk, tmp_path):
    save(tmp_path / "a.wav", talk[0])
    tiers = {"Ann": spans_of(talk[1], "Ann"), "Bo": spans_of(talk[1], "Bo", french)}
    write_grid(tmp_path / "a.TextGrid", tiers)
    turns, (problem,) = read(tmp_path)
    assert turns == talk[1][::2] and "`Bo` does not fit" in problem.reason


@pytest.mark.parametrize(("other", "is_short"), [("ft", True), ("text", False)])
def test_listening_stops_once_a_tier_with_no_equal_fits(tmp_path, other, is_short):
    class Judge:
        def fit_of(self, utterances):
            seconds.append(sum(u.end - u.start for u in utterances))
            return Fit(seconds[-1] * (1 if utterances[0].text == "yes" else -1), 1.0)

    save(tmp_path / "a.wav", np.zeros(120 * RATE))
    texts, seconds = {"tx": "yes", other: "oui"}, []
    tiers = {name: [(n, n + 1, text) for n in range(120)] for name, text in texts.items()}
    write_grid(tmp_path / "a.TextGrid", tiers, end=120)
    assert {turn[3] for turn in read(tmp_path, judge=Judge())[0]} == {"yes"}
    assert seconds == ([20] if is_short else [90, 90])


def test_utterances_win_over_their_words(tmp_path):
    speech = say()
    save(tmp_path / "a.wav", speech.samples)
    words = [(word.start, word.end, word.label) for word in speech.words]
    write_grid(tmp_path / "a.TextGrid", {"Wort": words, "Ken": [(0, words[-1][1], TEXT)]})
    assert [turn[3] for turn in read(tmp_path)[0]] == [TEXT]


@pytest.mark.parametrize(
    ("gains", "channels"),
    [
        ({"Ann": (0.2, 1), "Bo": (1, 0.2)}, {"Ann": 1, "Bo": 0}),
        ({"Ann": (1, 0.02), "Bo": (0.3, 0.1)}, {"Ann": 0, "Bo": 1}),  # One is turned down.
        ({"Ann": (1, 0.9), "Bo": (0.18, 0.2)}, {"Ann": None, "Bo": None}),
        ({"Ann": (1, 0), "Bo": (0.1, 0)}, {"Ann": None, "Bo": None}),  # One is dead.
    ],
)
def test_a_microphone_for_each_speaker_is_found(talk, tmp_path, gains, channels):
    stereo = np.random.default_rng(0).normal(0, 1e-4, (len(talk[0]), 2))
    for who, start, end, _ in talk[1]:
        part = slice(round(start * RATE), round(end * RATE))
        stereo[part] += np.outer(talk[0][part], gains[who])
    save(tmp_path / "a.wav", stereo)
    write_eaf(tmp_path / "a.eaf", {f"tx@{w}": (w, None, spans_of(talk[1], w)) for w in gains})
    mixed = read_corpus(tmp_path, channel="mix").utterances
    assert {u.channel for u in mixed} == {None}
    for utterances in read_corpus(tmp_path).utterances, on_own_microphones(mixed):
        assert {u.speaker: u.channel for u in utterances} == channels


def test_speakers_who_talk_at_once_get_their_microphones_by_fit(tmp_path):
    texts = {"Ann": "give susan seven yellow chairs and a lamp", "Bo": TEXT}
    channels = [joined(say(text), quiet(4)).samples[: 4 * RATE] for text in texts.values()]
    save(tmp_path / "a.wav", np.column_stack(channels[::-1]))
    write_grid(tmp_path / "a.TextGrid", {who: [(0, 4, text)] for who, text in texts.items()})
    assert [(u.speaker, u.channel) for u in read_corpus(tmp_path).utterances] == [
        ("Ann", 1),
        ("Bo", 0),
    ]


@pytest.mark.parametrize(
    ("participant", "transcript", "other"),
    [
        ("Ga", "Ga", "Ga_ft"),
        (None, "MB", "FT"),
        (None, "PS_tx", "PS_gn"),
        ("A", "A_phrase-txt-gn", "A_phrase-gls-es"),
        (None, "traditional", "traduction"),
    ],
)
def test_a_speaker_or_a_language_in_a_name_is_no_marker(
    talk, tmp_path, participant, transcript, other
):
    empty = spans_of(talk[1], "Ann", lambda *_: "")
    tiers = {transcript: (participant, None, empty), other: (participant, transcript, empty)}
    save(tmp_path / "a.wav", talk[0])
    write_eaf(tmp_path / "a.eaf", tiers | {"Bo": ("Bo", None, spans_of(talk[1], "Bo"))})
    utterances = read_corpus(tmp_path / "a.eaf", need_text=False).utterances
    assert [u.tier for u in utterances if u.text is None] == [0] * 4


@pytest.mark.parametrize("extension", ["eaf", "TextGrid"])
@pytest.mark.parametrize("name", ["phonology", "field notes", "ref_01", "words-2"])
def test_the_name_of_a_recording_rules_out_none_of_its_segments(talk, tmp_path, name, extension):
    save(audio := tmp_path / f"{name}.wav", talk[0])
    id, path = (
        read_corpus(audio, need_text=False).utterances[0].id,
        tmp_path / f"{name}.{extension}",
    )
    turns = [Alignment("", (), a, b, id, f"{id}-{len(who)}") for who, a, b, _ in talk[1]]
    write_annotations(path, turns, audio)
    assert len(read(path, need_text=False)[0]) == len(turns)


def test_a_segment_that_saymore_ignores_is_no_utterance(talk, tmp_path):
    save(tmp_path / "a.wav", talk[0])
    spans = spans_of(talk[1], "Ann", lambda n, text: text if n else "%ignore%")
    write_eaf(tmp_path / "a.wav.annotations.eaf", {"Transcription": (None, None, spans)}, "a.wav")
    assert read(tmp_path) == ([("a", *span) for span in spans[1:]], ())
