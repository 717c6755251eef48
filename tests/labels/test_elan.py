"""ELAN's files, against pympi-ling, ELAN's schemas and files that ELAN wrote."""

import lzma
import random
import re
import shutil
from itertools import product
from pathlib import Path
from xml.etree.ElementTree import canonicalize

import pympi
import pytest
from corpus_files import fill
from elan_files import elements, schema_errors, write_eaf

import senone
from senone import Alignment, Interval, SenoneError, read_corpus
from senone.corpus import read_transcripts
from senone.labels import elan
from senone.labels.elan import Eaf
from senone.labels.textgrid import read_annotations
from senone.labels.timeline import Tier

REAL = ["abui/abui_1.eaf", "abui/abui_4.eaf", "na.eaf.xz", "all-tier-types.eaf.xz"]
# Toolbox's layout, with what pympi-ling would drop or refuse, and a word that has no times.
ODD = """<?xml version="1.0" encoding="UTF-8"?>
<!-- before -->
<ANNOTATION_DOCUMENT AUTHOR="a&#10;b" DATE="2020-01-01T00:00:00Z" FORMAT="3.0" VERSION="3.0">
    <HEADER>
        <MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/x/v.mp4" MIME_TYPE="video/mp4" TIME_ORIGIN="900"/>
        <MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/x/a%20b.wav" MIME_TYPE="audio/*" TIME_ORIGIN="100"/>
        <PROPERTY NAME="empty"/>
    </HEADER>
    <TIME_ORDER>
        <TIME_SLOT TIME_SLOT_ID="p" TIME_VALUE="0"/>
        <TIME_SLOT TIME_SLOT_ID="q" TIME_VALUE="500"/>
        <TIME_SLOT TIME_SLOT_ID="r"/>
        <TIME_SLOT TIME_SLOT_ID="ts5" TIME_VALUE="1500"/>
    </TIME_ORDER>
    <TIER LINGUISTIC_TYPE_REF="top" TIER_ID="ref@A"><!-- inside -->{}</TIER>
    <TIER LINGUISTIC_TYPE_REF="part" PARENT_REF="ref@A" TIER_ID="tx@A">{}</TIER>
    <TIER LINGUISTIC_TYPE_REF="timed" PARENT_REF="ref@A" TIER_ID="mb@A">{}</TIER>
    <LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="top"/>
    <LINGUISTIC_TYPE CONSTRAINTS="Symbolic_Subdivision" LINGUISTIC_TYPE_ID="part"/>
    <LINGUISTIC_TYPE CONSTRAINTS="Time_Subdivision" LINGUISTIC_TYPE_ID="timed"/>
    <CONSTRAINT STEREOTYPE="Symbolic_Subdivision"/>
    <CONSTRAINT STEREOTYPE="Time_Subdivision"/>
    <REF_LINK_SET LINK_SET_ID="s"><CROSS_REF_LINK REF1="x" REF2="y" REF_LINK_ID="l"/></REF_LINK_SET>
</ANNOTATION_DOCUMENT>
"""


def annotations(*rows):
    parts = []
    for id, text, *links in rows:
        kind, link = "REF", f'ANNOTATION_REF="{links[0]}"'
        if len(links) == 2:
            kind, link = "ALIGNABLE", 'TIME_SLOT_REF1="{}" TIME_SLOT_REF2="{}"'.format(*links)
        value = f"<ANNOTATION_VALUE>{text}</ANNOTATION_VALUE>"
        parts.append(f'<{kind}_ANNOTATION ANNOTATION_ID="{id}" {link}>{value}</{kind}_ANNOTATION>')
    return "".join(f"<ANNOTATION>{part}</ANNOTATION>" for part in parts)


@pytest.fixture
def odd(tmp_path):
    text = ODD.format(
        annotations(("x", "t.001", "p", "q"), ("y", "t.002", "q", "ts5")),
        annotations(("a7", "ŋa&#13;", "y"), ("w", "&lt;b&gt;", "y")),
        annotations(("m", "ŋ", "q", "r"), ("n", "a", "r", "ts5")),
    )
    return fill(tmp_path, {"t.eaf": text, "a b.wav": None}) / "t.eaf"


def unpacked(shared, name, folder):
    path, content = (
        folder / Path(name).name.removesuffix(".xz"),
        (shared / "formats/elan" / name).read_bytes(),
    )
    path.write_bytes(lzma.decompress(content) if name.endswith(".xz") else content)
    return path


@pytest.mark.parametrize("name", REAL)
def test_a_real_file_is_read_and_written_back_whole(shared, tmp_path, name):
    path = unpacked(shared, name, tmp_path)
    copy = Eaf(path).text(tmp_path / "copy.eaf")
    is_same = canonicalize(copy, with_comments=True) == canonicalize(
        from_file=path, with_comments=True
    )
    assert is_same
    peer = pympi.Eaf(path)
    first = next(iter(peer.tiers))
    expected = sorted(peer.get_annotation_data_for_tier(first))
    rows = [
        (round(1000 * u.start), round(1000 * u.end), u.text)
        for u in read_transcripts(path).utterances
    ]
    assert rows == [(a, b, " ".join(text.split())) for a, b, text in expected if text.strip()]


@pytest.mark.parametrize("name", REAL)
def test_tiers_added_to_a_real_file_are_valid(shared, tmp_path, name):
    document = Eaf(path := unpacked(shared, name, tmp_path))
    parent = document.tiers()[0]
    document.add(Tier(parent.name, [(*span[:2], "x") for span in parent.spans], parent=parent.name))
    (copy := tmp_path / "copy.eaf").write_text(document.text(copy), "utf-8")
    assert set(schema_errors(copy, shared)) == set(schema_errors(path, shared))
    after = iter(elements(copy))
    assert all(item in after for item in elements(path) if "lastUsed" not in str(item[1]))


def test_a_stale_link_is_mended(shared, tmp_path):
    shutil.copytree(shared / "formats/elan/abui", tmp_path / "in", copy_function=shutil.copyfile)
    (tmp_path / "in").chmod(0o700)
    corpus = read_corpus(tmp_path / "in")
    assert [(u.id, u.speaker) for u in corpus.utterances][::2] == [
        ("abui_1-0001", "SL"),
        ("abui_4-0002", "SL"),
    ]
    senone.write_annotations(tmp_path / "out/x.eaf", [], tmp_path / "in/abui_4.eaf")
    (link,) = pympi.Eaf(tmp_path / "out/x.eaf").media_descriptors
    assert link["RELATIVE_MEDIA_URL"] == "../in/abui_4.wav"
    assert read_corpus(tmp_path / "out").utterances[0].audio.samefile(tmp_path / "in/abui_4.wav")


def test_times_are_those_of_the_linked_recording(odd):
    rows = [
        (u.id, u.speaker, u.start, u.end, u.text)
        for u in read_corpus(odd, need_text=False).utterances
    ]
    assert rows == [("a_b-0001", "A", 0.1, 0.6, None), ("a_b-0002", "A", 0.6, 1.6, "ŋa <b>")]
    assert Eaf(odd, odd.with_name("a b.wav")).tiers()[2].spans == [(0.6, 1.6, "ŋ a")]


def test_filling_adds_what_is_missing_and_keeps_the_rest(odd, tmp_path):
    words = (Interval("<&\0>", 0.2, 0.3),)
    results = [Alignment(f"a_b-000{n}", words, start, 0) for n, start in ((1, 0.1), (2, 0.6))]
    senone.write_annotations(copy := tmp_path / "copy.eaf", results, odd)
    assert [u.text for u in read_transcripts(copy).utterances] == ["<&\ufffd>", "ŋa <b>"]
    after, text = iter(elements(copy)), copy.read_text("utf-8")
    assert all(item in after for item in elements(odd) if "a%20b" not in str(item[1]))
    assert "<!-- before -->" in text and "<!-- inside -->" in text
    assert text.index('"a8"') < text.index('"a7"')


@pytest.mark.parametrize("name", ["new.eaf", "new.TextGrid"])
def test_segments_come_back_as_empty_annotations(tmp_path, name):
    spans = [("ann", 0.0, 1.0), ("bo", 0.5, 0.75), ("ann", 0.8, 1.5), ("ann", 1.5, 2.0)]
    segments = [Alignment(str(n), (), a, b, "new", who) for n, (who, a, b) in enumerate(spans)]
    senone.write_annotations(
        tmp_path / name, segments, fill(tmp_path, {"new.wav": None}) / "new.wav"
    )
    utterances = read_corpus(tmp_path / name, need_text=False).utterances
    assert [(u.speaker.split()[0], u.start, u.end, u.text) for u in utterances] == [
        (*s, None) for s in spans
    ]


def test_new_and_extended_files_are_valid(shared, odd, tmp_path):
    word = Interval("a", 0.2, 0.5, parts=(Interval("a", 0.2, 0.2), Interval("b", 0.2, 0.5)))
    for source, id in ((odd, "a_b-0001"), (tmp_path / "a b.wav", "a_b")):
        results = [Alignment(id, (word,), 0.1, 0.6, "a_b", "A")]
        senone.write_annotations(path := tmp_path / f"out/{id}.eaf", results, source, words=True)
        assert schema_errors(path, shared) == []


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("</TIER>", "", "line"),
        ('REF1="p"', 'REF1="gone"', "gone"),
        ('PARENT_REF="ref@A" TIER_ID="tx@A"', 'PARENT_REF="tx@A" TIER_ID="tx@A"', "recursion"),
        ('"500"', '"half"', "half"),
        ('"500"', '"inf"', "inf is no time"),
        ("UTF-8", "no-such-code", "no-such-code"),
        ("ANNOTATION_VALUE", "VALUE", "ANNOTATION_VALUE"),
        ("<HEADER>", '<HEADER TIME_UNITS="PAL-frames">', "PAL-frames"),
    ],
)
def test_a_damaged_file_is_named_with_the_cause(odd, old, new, cause):
    odd.write_text(odd.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(SenoneError, match=f"t.eaf is not a whole ELAN file.*{cause}"):
        read_corpus(odd)


def test_any_damage_is_refused_or_written_back(odd, tmp_path):
    sound, outcomes = odd.read_text("utf-8"), set()
    values = [*re.findall(r'"[^"]*"', sound), '"-7"', '"1e300"', '"1e9"', '""']
    for chance in map(random.Random, range(150)):
        spot = chance.choice([*re.finditer(r'"[^"]*"', sound)])
        odd.write_text(sound[: spot.start()] + chance.choice(values) + sound[spot.end() :], "utf-8")
        try:
            corpus = read_corpus(odd, need_text=False, tiers=["*"])
        except SenoneError:
            outcomes.add("refused")
            continue
        results = [
            Alignment(u.id, (Interval("w", u.start, 2),), u.start, 2) for u in corpus.utterances
        ]
        for name, words in product(("a.eaf", "a.TextGrid"), (False, True)):
            senone.write_annotations(tmp_path / name, results, corpus, words=words)
            outcomes.add(len(read_annotations(tmp_path / name)) >= 3)
            (tmp_path / name).unlink()
    assert outcomes == {"refused", True}


def test_linked_recordings_of_one_name_stay_apart(tmp_path):
    fill(tmp_path, dict.fromkeys(["a/1.wav", "b/1.wav"]))
    for name in "ab":
        write_eaf(
            tmp_path / f"e/{name}.eaf", {"x": (None, None, [(0, 1, name)])}, f"../{name}/1.wav"
        )
    rows = [(u.audio.parent.name, u.text) for u in read_corpus(tmp_path / "e").utterances]
    assert rows == [("a", "a"), ("b", "b")]


def test_which_file_is_a_recordings_transcript(tmp_path):
    fill(tmp_path, dict.fromkeys(["a.wav", "b.wav", "c.wav"]) | {"a.txt": "export", "b.lab": "lab"})
    for name, media in {
        "a": "old.wav",
        "b": None,
        "draft": "c.wav",
        "other": "c.wav",
        "z": "z.wav",
    }.items():
        write_eaf(tmp_path / f"{name}.eaf", {"default": (None, None, [(0, 1, name)])}, media)
    corpus = read_corpus(tmp_path)
    assert [(u.speaker, u.text) for u in corpus.utterances] == [
        ("a", "a"),
        ("b", "lab"),
        ("c", "draft"),
    ]
    assert [Path(problem.subject).name for problem in corpus.problems] == ["other.eaf", "z.eaf"]
    assert [u.end for u in read_corpus(tmp_path, need_text=False).utterances] == [None] * 3


def test_time_slots_are_put_in_order_once_for_all_tiers(monkeypatch):
    document, looks, time = Eaf(), [], elan._time
    monkeypatch.setattr(elan, "_time", lambda slot: looks.append(slot) or time(slot))
    for tier in range(30):
        document.add(Tier(f"t{tier}", [(n + tier / 50, n + 0.9, "a") for n in range(10)]))
    times = [*map(int, re.findall(r'TIME_VALUE="(\d+)"', document.text(Path("a.eaf"))))]
    assert times == sorted(times) and len(times) == 600 <= len(looks) <= 2 * 600
