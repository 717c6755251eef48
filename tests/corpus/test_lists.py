import gzip
import json
import random
import shutil
from pathlib import Path

import pytest
from corpus_files import fill

from senone import score
from senone.corpus import read_corpus, read_transcripts
from senone.runtime.errors import SenoneError

ROWS = [
    ("19-198-0000", "19", 'she said "café", and left'),
    ("19-198-0001", "19", '"yes; go on'),
    ("26-495-0000", "26", "NA"),
]


def recording(id, path, channels=(0,), **more):
    sources = [{"type": "file", "channels": list(channels), "source": path}]
    return {"id": id, "sources": sources, "sampling_rate": 8000, "duration": 2.0} | more


def segment(id, recording, start=0, duration=2.0, **more):
    return {"id": id, "recording_id": recording, "start": start, "duration": duration} | more


def layouts(rows):
    """For each layout: where the audio of an utterance lies, and the lists."""
    quoted = [(id, who, '"{}"'.format(text.replace('"', '""'))) for id, who, text in rows]
    recordings = [recording(id, f"audio/{id}.wav") for id, _, _ in rows]
    segments = [segment(id, id, channel=0, speaker=who, text=text) for id, who, text in rows]
    cuts = [
        {"id": "c", "start": 0, "supervisions": [s], "recording": r, "type": "MonoCut"}
        for s, r in zip(segments, recordings, strict=True)
    ]
    words = [(id, [word.replace('"', r"\"") for word in text.split()]) for id, _, text in rows]
    mlf = ["#!MLF!#", *(x for id, own in words for x in (f'"*/{id}.lab"', *own, "."))]
    chapters = {}
    for id, who, text in rows:
        chapters.setdefault(f"dev/{who}/1/{who}-1.trans.txt", []).append(f"{id} {text}")
    return {
        "folder": ("{who}/{id}.wav", {f"{who}/{id}.lab": [text] for id, who, text in rows}),
        "sphinx": (
            "wav/all/{who}/{id}.sph",
            {
                "etc/x_train.fileids": [f"all/{who}/{id}" for id, who, _ in rows],
                "etc/x_train.transcription": [f"<s> {t} </s> ({id})" for id, _, t in rows[::-1]],
            },
        ),
        "librispeech": ("dev/{who}/1/{id}.flac", chapters),
        "common voice": (
            "clips/{id}.mp3",
            {
                "validated.tsv": ["client_id\tpath\tsentence_id\tsentence\tup_votes\tgender"]
                + [f"{who}\t{id}.mp3\t7\t{text}\t2\t" for id, who, text in rows],
                "clip_durations.tsv": ["clip\tduration[ms]"],
                "validated_sentences.tsv": ["sentence_id\tsentence", "7\tx"],
            },
        ),
        "ljspeech": ("wavs/{id}.wav", {"metadata.csv": [f"{i}|1 {t}|{t}" for i, _, t in rows]}),
        "csv": (
            "{id}.wav",
            {"all.csv": ["file_name,speaker,text"] + [f"{i}.wav,{s},{t}" for i, s, t in quoted]},
        ),
        "spreadsheet": (
            "x/{who}/{id}.wav",
            {
                "ALL.CSV": ["\ufeffMy corpus;;\r", ";;\r", "Transcript; Audio File;\r"]
                + [f"{text};x\\{who}\\{id}.wav;\r" for id, who, text in quoted]
            },
        ),
        "json lines": (
            "audio/{id}.wav",
            {
                "lists/all.json": [
                    {"audio_filepath": f"audio/{id}.wav", "duration": 2, "text": t, "speaker": who}
                    for id, who, t in rows
                ]
            },
        ),
        "lhotse": (
            "audio/{id}.wav",
            {"x_recordings_dev.jsonl.gz": recordings, "x_supervisions_dev.json": [segments]},
        ),
        "cuts": ("audio/{id}.wav", {"cuts.jsonl.gz": cuts}),
        "htk": (
            "{who}/{id}.wav",
            {
                "train.scp": [f"{who}/{id}.wav" for id, who, _ in rows],
                "code.scp": [f"{who}/{id}.wav {id}.mfc" for id, who, _ in rows],
                "words.mlf": mlf,
                "phones.mlf": ["#!MLF!#", '"*"', "sil", "."],
            },
        ),
        "mlf": ("{who}/{id}.wav", {"labels.mlf": mlf}),
    }


def build(folder, layout, rows=ROWS, audio=lambda id: None):
    place, lists = layouts(rows)[layout]
    return fill(folder, lists | {place.format(id=id, who=who): audio(id) for id, who, _ in rows})


def fields(corpus, names="id speaker text"):
    return [tuple(getattr(u, name) for name in names.split()) for u in corpus.utterances]


def reasons(corpus):
    return "\n".join(map(str, corpus.problems))


@pytest.mark.parametrize("layout", layouts(ROWS))
def test_every_layout_gives_the_same_utterances(tmp_path, layout):
    folder = build(tmp_path / "lj", layout)
    expected = [(id, "lj" if layout == "ljspeech" else who, text) for id, who, text in ROWS]
    corpus = read_corpus(folder)
    assert fields(corpus) == expected and not corpus.problems
    assert fields(corpus, "recording start end channel") == [(r[0], 0, None, None) for r in ROWS]
    assert fields(read_corpus(folder, need_text=False), "id speaker") == [r[:2] for r in expected]
    assert score(folder, {id: text for id, _, text in ROWS}).wer == 0

    corpus.utterances[1].audio.unlink()
    corpus = read_corpus(folder)
    assert fields(corpus) == expected[::2] and len(corpus.problems) == (layout != "mlf")
    if layout not in ("folder", "mlf"):
        assert fields(read_transcripts(folder)) == expected


@pytest.mark.parametrize("layout", [name for name in layouts(ROWS) if name != "folder"])
def test_audio_that_no_list_has_is_not_dropped(tmp_path, layout):
    fill(build(tmp_path, layout), {layouts(ROWS)[layout][0].format(id="more", who=19): None})
    assert [problem.subject for problem in read_corpus(tmp_path).problems] == ["more"]
    assert len(read_corpus(tmp_path, need_text=False).utterances) == 4


@pytest.mark.parametrize("layout", layouts(ROWS))
def test_damaged_lists_never_crash(tmp_path, layout):
    rng = random.Random(0)
    files = [tmp_path / name for name in layouts(ROWS)[layout][1]]
    build(tmp_path, layout)
    for path in rng.choices(files, k=25):
        whole = path.read_bytes()
        pack, unpack = (gzip.compress, gzip.decompress) if path.suffix == ".gz" else (bytes, bytes)
        text = unpack(whole)
        at, junk = rng.randrange(len(text)), rng.choice([b"", b'"', b"\0", b"\n", b"\xff", b"[]"])
        path.write_bytes(pack(text[:at] + junk + text[at + rng.choice([0, 1, 4, 999]) :]))
        try:
            ids = [utterance.id for utterance in read_corpus(tmp_path).utterances]
            assert len(set(ids)) == len(ids)
        except SenoneError as error:
            assert str(tmp_path) in str(error)
        path.write_bytes(whole)


@pytest.mark.parametrize(
    ("lists", "names"),
    [
        ({f"{s}.tsv": ["path\tsentence", f"{s}.wav\tx"] for s in ("dev", "train")}, "dev, train"),
        ({f"{s}/metadata.csv": [f"{s}|x"] for s in ("dev", "train")}, "dev, train"),
        ({f"{s}-clean/1/2/1-2.trans.txt": [f"{s} x"] for s in ("dev", "train")}, "dev-clean, "),
        (
            {f"etc/a_{s}.fileids": [s] for s in ("dev", "train")}
            | {f"etc/a_{s}.transcription": [f"x ({s})"] for s in ("dev", "train")},
            "from dev, train,",
        ),
        (
            {f"{s}.scp": [f"{s}.wav"] for s in ("dev", "train")}
            | {f"{s}words.mlf": ["#!MLF!#", f'"*/{s}.lab"', "x", "."] for s in ("dev", "train")},
            "dev, train",
        ),
    ],
)
def test_splits_are_never_mixed_unasked(tmp_path, monkeypatch, lists, names):
    monkeypatch.chdir(fill(tmp_path, lists | {"wav/dev.wav": None, "wav/train.wav": None}) / "wav")
    for read in (read_corpus, read_transcripts, lambda p: read_corpus(p, need_text=False)):
        with pytest.raises(SenoneError, match=f"several splits.*{names}"):
            read(tmp_path)
        assert fields(read(f"{tmp_path}:train"), "id") == [("train",)]
        with pytest.raises(SenoneError, match="no split called test"):
            read(f"{tmp_path}:test")
    for both in ("dev+train", "all", "dev+all"):
        assert fields(read_corpus(f"{tmp_path}:{both}"), "id") == [("dev",), ("train",)]
    assert fields(read_corpus(tmp_path, all_splits=True), "id") == [("dev",), ("train",)]
    first = tmp_path / next(iter(lists))
    assert fields(read_corpus(first), "id") == [("dev",)]
    assert score(first, {"dev": "x"}).wer == score(f"{tmp_path}:dev", {"dev": "x"}).wer == 0


def test_what_holds_no_utterances_itself_says_so(tmp_path):
    fill(tmp_path, {"data/dev/wav.scp": ["a a.wav"], "cv/other.tsv": ["path\tsentence"]})
    for name in ("data", "data:dev"):
        with pytest.raises(SenoneError, match=r"Kaldi data directories.*dev"):
            read_corpus(tmp_path / name)
    with pytest.raises(SenoneError, match=r"other\.tsv lists no recordings"):
        read_corpus(tmp_path / "cv:other")


@pytest.mark.parametrize(
    ("lines", "line"),
    [(["My corpus||", "a|x|x"], 1), (["audio,text,duration", "a.wav,x,2", "Total,,2"], 3)],
)
def test_a_title_or_a_total_is_no_utterance(tmp_path, lines, line):
    fill(tmp_path, {"metadata.csv": lines, "a.wav": None})
    for corpus in (read_corpus(tmp_path), read_transcripts(tmp_path)):
        assert fields(corpus, "id text") == [("a", "x")]
        assert f"line {line}" in reasons(corpus) and "a title or a total" in reasons(corpus)


def test_quoted_pipes_and_decomposed_speakers(tmp_path):
    fill(tmp_path, {"a.csv": ['"a"|"x | y"'], "b.csv": ["id,spk,text", "a,é,x", "b,e\u0301,x"]})
    assert fields(read_transcripts(tmp_path / "a.csv"), "id text") == [("a", "x | y")]
    assert fields(read_transcripts(tmp_path / "b.csv"), "speaker") == [("é",), ("é",)]


def test_transcripts_beside_the_audio_win_over_tables(tmp_path):
    fill(build(tmp_path, "folder"), {"a.csv": ["path,text"], "b.csv": ["path,text"]})
    assert fields(read_corpus(tmp_path)) == ROWS


def test_a_recognisers_output_is_no_transcript(tmp_path):
    fill(tmp_path, {"a.wav": None, "hyp.mlf": ["#!MLF!#", '"*/a.rec"', "x", "."]})
    with pytest.raises(SenoneError, match="no transcript"):
        read_corpus(tmp_path)


def test_segments_and_faults_of_a_table(tmp_path):
    rows = ["a.wav;0;0,5;one;Female", "a.wav;1,25;2;two", "b.wav;;;x", "b.wav;;;y", "c.wav;;;z"]
    rows += ["c.wav;;;z", "d.wav;0:01;2;x", "d.wav;0;1;x;;y", ";;;x", "e.wav;2;1;x", "f.wav"]
    files = {"t.csv": ["audio;start;end;text;sex", *rows], "a.wav": None, "c.wav": None}
    corpus = read_corpus(fill(tmp_path, files) / "t.csv", channel=1)
    assert fields(corpus, "id recording start end text gender channel") == [
        ("a-0001", "a", 0, 0.5, "one", "f", 1),
        ("a-0002", "a", 1.25, 2, "two", None, 1),
        ("c", "c", 0, None, "z", None, 1),
    ]
    for line, cause in [
        (4, "line 5 lists it differently"),
        (5, "line 4 lists it differently"),
        (8, "give seconds"),
        (9, "6 cells"),
        (10, "no audio"),
        (11, "the end after it"),
        (12, "no transcript"),
    ]:
        assert any(f"line {line}: " in p and cause in p for p in map(str, corpus.problems)), cause


@pytest.mark.parametrize(
    ("name", "lines", "message"),
    [
        ("t.csv", ["a.wav,hi"], "line 1: expected a header"),
        ("t.csv", ["path,notes", "a.wav,hi"], "line 1: no column holds transcripts"),
        ("t.csv", ["path,text,text", "a.wav,a,b"], "two columns"),
        ("t.csv", ["path,text", 'a.wav,"hi', "b.wav,ho"], "line 2: .*stray quote"),
        ("t.csv", ["path,text", 'a.wav,"hi', 'b.wav,ho"'], "line 2: .*stray quote"),
        ("t.csv", ["a|good day|ann"], "add a header"),
        ("t.jsonl", [{"audio": "a.wav", "text": "x"}, "", "{'a"], "line 3: not valid JSON"),
        ("t.jsonl", ["[" * 100_000], "line 1: not valid JSON"),
        ("supervisions.jsonl", [segment("a", "a")], "keep its recordings beside it"),
        ("t.fileids", ["a"], "no file t.transcription"),
        ("t.scp", ["a.wav"], "no .mlf file"),
        ("wav.scp", ["a a.wav"], "give its folder"),
    ],
)
def test_lists_that_cannot_be_read(tmp_path, name, lines, message):
    with pytest.raises(SenoneError, match=message):
        read_corpus(fill(tmp_path / "x", {name: lines, "a.wav": None}) / name)


def test_lhotses_channels_cuts_and_sources(tmp_path):
    stereo = recording("r", "a.wav", (0, 1))
    command = {"sources": [{"type": "command", "channels": [0], "source": "touch ran"}]}
    others = [stereo | command, stereo | {"transforms": [{"name": "Speed"}]}, {"id": "r"}]
    inner = segment("u", "r", 0.25, 0.5, channel=1, text="x", gender="M")
    cuts = [{"start": 1, "supervisions": [inner], "recording": stereo}]
    cuts += [{"supervisions": [inner | {"channel": 0}], "recording": each} for each in others]
    corpus = read_corpus(fill(tmp_path, {"cuts.jsonl": [*cuts, {"tracks": []}], "a.wav": None}))
    assert fields(corpus, "id recording start end channel gender") == [
        ("u", "r", 1.25, 1.75, 1, "m")
    ]
    assert all(word in reasons(corpus) for word in ("--run-commands", "Speed", "sources", "mixed"))
    fill(tmp_path, {"cuts.jsonl": cuts[1:2]})
    assert fields(read_transcripts(tmp_path), "text audio")[0] == ("x", tmp_path)


def test_sphinxs_marks_segments_and_shared_names(tmp_path):
    files = {"etc/x.fileids": ["ann/1", "bo/1", "bo/2 50 150 u"]}
    files["etc/x.transcription"] = ["<s> A(2) <sil> B </s> (1)", "C (1)", "D (u)", "E (v)", "F"]
    files |= dict.fromkeys(["wav/ann/1.wav", "wav/bo/1.wav", "wav/bo/2.wav"])
    corpus = read_corpus(fill(tmp_path, files))
    assert fields(corpus, "id speaker text start end") == [
        ("ann_1", "ann", "A B", 0, None),
        ("bo_1", "bo", "C", 0, None),
        ("u", "bo", "D", 0.5, 1.5),
    ]
    assert "line 4: no audio" in reasons(corpus) and "line 5: expected" in reasons(corpus)


def test_librispeechs_genders(tmp_path):
    fill(build(tmp_path, "librispeech"), {"SPEAKERS.TXT": [";ID |SEX", "19 | F | dev | |A|B"]})
    assert fields(read_corpus(tmp_path / "dev"), "gender") == [("f",), ("f",), (None,)]


def test_parts_of_files_in_a_script(tmp_path):
    labels = ["#!MLF!#", '"*/u.lab"', "SENT-START", "x", ".", '"*/a b.lab"', "y", "."]
    files = {"t.scp": ["u.wav=a.wav[4000,7999]", '"a b.wav"'], "t.mlf": labels}
    corpus = read_corpus(fill(tmp_path, files | {"a.wav": None, "a b.wav": None}))
    assert fields(corpus, "id text start end") == [("u", "x", 0.5, 1), ("a_b", "y", 0, None)]


def test_real_lists(shared, tmp_path):
    an4 = shared / "formats/sphinx-an4"
    for split, utterances, speakers in (("train", 948, 74), ("test", 130, 10)):
        corpus = read_transcripts(f"{an4}:{split}")
        assert (len(corpus.utterances), len(set(fields(corpus, "speaker")))) == (
            utterances,
            speakers,
        )
    assert sum(len(u.text.split()) for u in corpus.utterances) == 773

    voxforge = shared / "formats/htk-voxforge"
    script = [f"{voxforge}/audio/sample1.mfc", f"sample2={voxforge}/audio/sample2.mfc[100,199]"]
    corpus = read_corpus(fill(tmp_path, {"train.scp": script, "words.mlf": voxforge / "words.mlf"}))
    assert fields(corpus, "id start end") == [("sample1", 0, None), ("sample2", 1, 2)]
    assert corpus.utterances[0].text.startswith("DIAL ONE TWO")


def test_the_commands_work_on_a_list(cli, synthetic, trained, model_file, tmp_path):
    spoken = {u.id: u for u in read_corpus(synthetic / "test").utterances[:3]}
    rows = [(id, u.speaker, u.text) for id, u in spoken.items()]
    build(tmp_path / "cv", "common voice", rows, lambda id: spoken[id].audio)
    shutil.copy("cv/validated.tsv", "cv/test.tsv")
    assert "cv:test" in cli("train", "cv", "-o", "model", status=1).stderr
    whole = cli("check", "cv")
    assert "cv:test" in whole.stderr and "Utterances     3" in whole.stdout
    assert "Utterances     3" in cli("check", "cv:test").stdout
    cli("transcribe", "cv/test.tsv", "-m", model_file, "-o", "hyp.ctm")
    assert json.loads(cli("score", "cv:test", "hyp.ctm", "--json").stdout)["wer"] < 50
    with pytest.raises(SenoneError, match="is a corpus"):
        trained.transcribe("cv/test.tsv")
    cli("align", "cv", "-m", model_file, "-o", "out")
    assert {path.stem for path in Path("out").iterdir()} == set(spoken)
