"""`transcribe` and `align` from and to ELAN's files and TextGrids."""

import json
import re
from pathlib import Path

import numpy as np
import pympi
import pytest
from elan_files import dialogue, elements, french, save, spans_of, write_eaf
from praatio import textgrid
from spoken import contents

import senone


@pytest.fixture(scope="module")
def talk():
    return dialogue()


def half(n, text):
    return text * (n // 2 % 2)


def field_file(talk, text):
    tiers = {}
    for who in ("Ann", "Bo"):
        tiers[f"tx@{who}"] = who, None, spans_of(talk[1], who, text)
        tiers[f"ft@{who}"] = (
            who,
            f"tx@{who}",
            spans_of(talk[1], who, lambda n, _: french(n, _) * (n > 0)),
        )
    save("in/talk.wav", talk[0])
    write_eaf("in/talk.eaf", tiers, "talk.wav")


def errors(talk, texts):
    truth = {str(n): turn[3] for n, turn in enumerate(talk[1])}
    return senone.score(truth, dict(zip(truth, texts, strict=True))).wer


def test_only_the_empty_annotations_of_an_elan_file_change(cli, talk, model_file):
    field_file(talk, half)
    result = cli("transcribe", "in/talk.eaf", "-m", model_file, "-o", "in/draft.eaf")
    assert "tx@Ann, tx@Bo. Not used: ft@Ann" in result.stderr
    pairs = zip(elements("in/talk.eaf"), elements("in/draft.eaf"), strict=True)
    assert [old for old, new in pairs if old != new] == [("ANNOTATION_VALUE", (), "")] * 4
    assert errors(talk, [u.text for u in senone.read_corpus("in/draft.eaf").utterances]) < 10

    def ids(*arguments):
        lines = cli("transcribe", *arguments, "-m", model_file).stdout.splitlines()
        return [int(line.split()[0][-4:]) for line in lines]

    assert ids("in/talk.eaf") == [1, 2, 5, 6]
    assert ids("in/talk.eaf", "--all-annotations") == ids("in/draft.eaf") == [*range(1, 9)]
    assert json.loads(cli("score", "in/draft.eaf", "in/draft.eaf", "--json").stdout)["words"] > 30
    cli("transcribe", "in/draft.eaf", "-m", model_file, "-o", "in/again.eaf", "--format", "eaf")
    assert Path("in/again.eaf").read_bytes() == Path("in/draft.eaf").read_bytes()
    before = contents("in")
    cli("transcribe", "in/talk.eaf", "-m", model_file, "-o", "in/talk.eaf", "--overwrite", status=1)
    cli("transcribe", "in/talk.wav", "-m", model_file, "-o", "in/talk.eaf", "--overwrite", status=1)
    cli("transcribe", "in/talk.eaf", "-m", model_file, "-o", "in/draft.eaf", "--overwrite")
    assert contents("in") == before


@pytest.mark.parametrize("written", [(), (0, 3), (1, 2, 3, 4)])
def test_turns_that_meet_are_told_from_the_pauses_of_the_other_tier(talk, tmp_path, written):
    order = "Ann Ann Bo Ann Bo Bo Ann Bo".split()  # noqa: SIM905
    starts = [0, *(turn[1] for turn in talk[1][1:]), talk[1][-1][2]]
    turns = [
        (who, *starts[n : n + 2], talk[1][n][3] * (n in written)) for n, who in enumerate(order)
    ]
    save(tmp_path / "a.wav", talk[0])
    grid = textgrid.Textgrid()
    for who in ("Bo", "Ann"):
        grid.addTier(textgrid.IntervalTier(who, spans_of(turns, who), 0, starts[-1]))
    grid.save(str(tmp_path / "a.TextGrid"), "long_textgrid", includeBlankSpaces=True)
    utterances = senone.read_corpus(tmp_path / "a.TextGrid", need_text=False).utterances
    assert [(u.speaker, u.start, u.end, u.text or "") for u in utterances] == turns


@pytest.mark.parametrize("text", [half, lambda n, text: text * (n % 2), lambda *_: ""])
def test_the_pauses_of_a_textgrid_stay_empty(cli, talk, model_file, text):
    save("talk.wav", talk[0])
    grid, end = textgrid.Textgrid(), talk[1][-1][2] + 0.123456789
    for who in ("Ann", "Bo"):
        grid.addTier(textgrid.IntervalTier(f"ft@{who}", spans_of(talk[1], who, french), 0, end))
        grid.addTier(textgrid.IntervalTier(who, spans_of(talk[1], who, text), 0, end))
    grid.addTier(textgrid.PointTier("tones", [(1 / 3, 'H"')], 0, end))
    grid.save("talk.TextGrid", "long_textgrid", includeBlankSpaces=True)
    cli("transcribe", "talk.TextGrid", "-m", model_file, "-o", "draft.TextGrid")
    old, new = (textgrid.openTextgrid(f"{n}.TextGrid", True) for n in ("talk", "draft"))
    assert (old.tierNames, old.maxTimestamp) == (new.tierNames, new.maxTimestamp)
    for before, after in zip(old.tiers, new.tiers, strict=True):
        for one, two in zip(before.entries, after.entries, strict=True):
            assert one[:-1] == two[:-1] and one.label in ("", two.label)
    turns = sorted((*e, who) for who in ("Ann", "Bo") for e in new.getTier(who).entries if e.label)
    assert [(who, start, end) for start, end, _, who in turns] == [turn[:3] for turn in talk[1]]
    assert errors(talk, [turn[2] for turn in turns]) < 10


def test_a_noise_in_a_pause_is_no_turn(talk, tmp_path):
    _, start, end, text = talk[1][0]
    clip, pause = talk[0][: round(end * 16000)], np.zeros(16000)
    parts = [clip, pause, clip[round(start * 16000) :][:9600], pause, *[clip, pause] * 12]
    times = np.cumsum([0, *map(len, parts)]) / 16000
    spans = [
        (*times[n : n + 2].tolist(), text * (n != 8)) for n, p in enumerate(parts) if p is clip
    ]
    save(tmp_path / "a.wav", np.concatenate(parts))
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.IntervalTier("Ann", spans, 0, float(times[-1])))
    grid.save(str(tmp_path / "a.TextGrid"), "long_textgrid", includeBlankSpaces=True)
    utterances = senone.read_corpus(tmp_path / "a.TextGrid", need_text=False).utterances
    assert [u.start for u in utterances if u.text is None] == [times[8]]


def test_a_folder_gets_a_file_for_each_recording(cli, talk, model_file):
    field_file(talk, half)
    save("in/new/raw.wav", talk[0][: round(talk[1][0][2] * 16000)])
    arguments = "transcribe", "in", "-m", model_file, "-o"
    assert "one recording" in cli(*arguments, "all.eaf", status=1).stderr
    cli(*arguments, "out", "--format", "eaf")
    assert "exists" in cli(*arguments, "out", "--format", "eaf", status=1).stderr
    raw, *filled = sorted(senone.read_corpus("out").utterances, key=lambda u: u.id)
    assert raw.audio.samefile("in/new/raw.wav") and raw.text and len(filled) == 8


@pytest.mark.parametrize("source", ["eaf", "lab"])
def test_words_and_phones_lie_under_each_utterance(cli, talk, model_file, source):
    field_file(talk, lambda _, text: text)
    if source == "lab":
        Path("in/talk.lab").write_text(" ".join(turn[3] for turn in talk[1]))
    for _ in range(2):
        formats = "--format", "eaf", "--format", "textgrid", "--overwrite"
        cli("align", "in", "-m", model_file, "-o", "out", *formats)
    peer, grid = pympi.Eaf("out/talk.eaf"), textgrid.openTextgrid("out/talk.TextGrid", False)
    assert peer.media_descriptors[0]["RELATIVE_MEDIA_URL"] == "../in/talk.wav"
    parents = {"Ann": "tx@Ann", "Bo": "tx@Bo"} if source == "eaf" else {"talk": "talk"}
    for who, parent in parents.items():
        for level in ("words", "phones"):
            name = f"{who} - {level}"
            assert peer.get_parameters_for_tier(name)["PARENT_REF"] == parent
            above, spans = map(peer.get_annotation_data_for_tier, (parent, name))
            assert all(any(a <= start < end <= b for a, b, _ in above) for start, end, _ in spans)
            same = grid.getTier(name if source == "eaf" else level).entries
            assert [span[0] / 1000 for span in spans] == pytest.approx(
                [e.start for e in same], abs=1e-3
            )
            parent = name
        words = " ".join(word for *_, word in peer.get_annotation_data_for_tier(f"{who} - words"))
        assert words == " ".join(turn[3] for turn in talk[1] if who in (turn[0], "talk"))
    before = contents("in")
    cli("align", "in", "-m", model_file, "-o", "in", *formats, status=1)
    assert contents("in") == before


@pytest.mark.parametrize("source", ["talk.wav", "talk.eaf"])
def test_a_short_dialogue_gets_turns_also_in_a_file_with_no_annotations(
    cli, talk, model_file, source
):
    assert 10 < talk[1][-1][2] < 40
    save("talk.wav", talk[0])
    write_eaf("talk.eaf", {"tx": (None, None, []), "ft": (None, "tx", [])}, "talk.wav")
    cli("transcribe", source, "-m", model_file, "-o", "draft.eaf")
    speakers = ["talk-1", "talk-2"]
    assert [*pympi.Eaf("draft.eaf").tiers] == ["tx", "ft"] * (source == "talk.eaf") + speakers
    assert [u.speaker for u in senone.read_corpus("draft.eaf").utterances] == speakers * 4
    assert len(cli("transcribe", source, "-m", model_file).stdout.splitlines()) == 1


def test_segment_takes_a_divided_recording_whole(cli, talk):
    field_file(talk, half)
    segments = (cli("segment", f"in/talk.{kind}", "--speakers", 2) for kind in ("eaf", "wav"))
    assert len({result.stdout for result in segments}) == 1


@pytest.mark.parametrize("words", [False, True])
def test_a_program_replaces_its_own_draft_and_never_the_users_file(cli, talk, trained, words):
    field_file(talk, half)
    before, results = contents("in"), trained.transcribe_corpus("in/talk.wav")
    with pytest.raises(senone.SenoneError, match="annotations of your own"):
        senone.write_annotations("in/talk.eaf", results, "in/talk.wav", words=words)
    assert contents("in") == before
    for name in ["draft.eaf", "draft.TextGrid"] * 2:
        senone.write_annotations(name, results, "in/talk.wav", words=words)


def test_marks_follow_their_annotations_when_others_are_added(cli, talk, model_file):
    field_file(talk, lambda _, text: text)
    cli("align", "in", "-m", model_file, "-o", "out", "--report", "a.html")
    lines = re.findall(r'"line": ?("talk-000[34][^"]*")', Path("a.html").read_text("utf-8"))
    Path("marks").write_text("\n".join(map(json.loads, lines)))
    field_file((talk[0], [("Ann", 0, 0.2, "so"), *talk[1]]), lambda _, text: text)
    kept = [u.text for u in senone.read_corpus("in", exclude="marks").utterances]
    assert kept == ["so", *(turn[3] for turn in (*talk[1][:2], *talk[1][4:]))]


@pytest.mark.parametrize("joined", [0, 3, 6])
def test_a_draft_that_is_cut_otherwise_is_scored_by_its_words(talk, tmp_path, joined):
    spans = [turn[1:] for turn in talk[1]]
    write_eaf(tmp_path / "ref/a.eaf", {"tx": (None, None, spans)})
    (start, _, one), (_, end, two) = spans[joined : joined + 2]
    spans[joined : joined + 2] = [(start, end, f"{one} extra {two}")]
    write_eaf(tmp_path / "hyp/a.eaf", {"tx": (None, None, spans)})
    score = senone.score(tmp_path / "ref/a.eaf", tmp_path / "hyp/a.eaf")
    assert (score.errors, score.insertions, score.problems) == (1, 1, ())
