import shlex
import unicodedata
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from corpus_files import SOUND, fill

from senone.corpus import audio_info, read_audio, read_corpus, read_transcripts
from senone.corpus.pipes import decoded_file
from senone.runtime.errors import SenoneError


def rows(corpus, fields):
    return [tuple(getattr(u, field) for field in fields.split()) for u in corpus.utterances]


def assert_problems(corpus, *expected):
    assert len(corpus.problems) == len(expected), corpus.problems
    for subject, reason in expected:
        assert any(subject in p.subject and reason in p.reason for p in corpus.problems), subject


def test_speakers_ids_and_names(tmp_path):
    audio = ["1/a.wav", "13/a.WAV", "13/x/my talk.wav", "1.wav", "b.flac", "b.wav", "c.d.wav"]
    fill(
        tmp_path, dict.fromkeys(audio) | {name.rpartition(".")[0] + ".lab": "hi" for name in audio}
    )
    fill(tmp_path, {"1/._a.wav": "junk", ".git/z.wav": None, "README.txt": "about"})
    (tmp_path / "13/loop").symlink_to(tmp_path)
    corpus = read_corpus(tmp_path)
    assert corpus.problems == ()
    assert rows(corpus, "id speaker name") == [
        ("1_a", "1", "1/a"),
        ("1", "1.wav", "1"),
        ("13_a", "13", "13/a"),
        ("my_talk", "13/x", "13/x/my talk"),
        ("b.flac", "b.flac", "b.flac"),
        ("b.wav", "b.wav", "b.wav"),
        ("c.d", "c.d", "c.d"),
    ]
    assert rows(read_transcripts(tmp_path), "id speaker text") == rows(corpus, "id speaker text")


def test_ids_stay_unique_when_spaces_go(tmp_path):
    corpus = read_corpus(fill(tmp_path, {"a b.wav": None, "a_b.wav": None}), need_text=False)
    assert len(set(rows(corpus, "id"))) == len(set(rows(corpus, "speaker"))) == 2


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffone two\r\n",
        "\none\n\n\ttwo",
        "0 46797 one two\n",
        "0 2500000 one\n2500000 9000000 two\n",
    ],
)
def test_transcripts_as_they_are_saved(tmp_path, text):
    fill(tmp_path, {"é.wav": None, "e\u0301.TXT": text})
    assert rows(read_corpus(tmp_path), "text") == [("one two",)]
    assert rows(read_corpus(tmp_path / "é.wav"), "id name text") == [("é", "é", "one two")]


def test_every_fault_is_listed_and_the_rest_is_read(tmp_path):
    good = ["good", "mute", "empty", "dots", "latin", "cut"]
    fill(tmp_path, {f"{name}.wav": None for name in good} | {"junk.m4a": "junk" * 99})
    fill(tmp_path, {f"{name}.lab": "hi" for name in ["good", "cut", "junk", "orphan"]})
    fill(tmp_path, {"empty.lab": " \n", "dots.lab": "...", "latin.lab": b"caf\xe9"})
    (tmp_path / "cut.wav").write_bytes((tmp_path / "cut.wav").read_bytes()[:9000])
    corpus = read_corpus(tmp_path)
    assert rows(corpus, "id") == [("cut",), ("good",)]
    audio_faults = [("junk", "convert it")]
    assert_problems(
        corpus,
        ("mute.wav", "no transcript"),
        ("empty", "is empty"),
        ("dots", "is empty"),
        ("latin", "line 1: not UTF-8"),
        ("orphan.lab", "no audio"),
        *audio_faults,
    )
    assert_problems(read_corpus(tmp_path, need_text=False), ("cut", "cut short"), *audio_faults)


def test_nothing_usable_is_an_error(tmp_path):
    with pytest.raises(SenoneError, match="No such file"):
        read_corpus(tmp_path / "absent")
    with pytest.raises(SenoneError, match="holds no recordings"):
        read_corpus(tmp_path)
    fill(tmp_path, {"wavs/a.wav": None, "metadata.csv": "a,hi"})
    with pytest.raises(SenoneError, match=r"(?s)a\.wav: no transcript.*metadata\.csv"):
        read_corpus(tmp_path)
    assert len(read_corpus(tmp_path, allow_empty=True).problems) == 1


def test_references_need_no_audio(tmp_path):
    fill(
        tmp_path,
        {"f/s/a.lab": "hi", "f/s/b.lab": "", "k/text": "a hi\nb\n", "k/utt2spk": "a s\nb s"},
    )
    for layout in "fk":
        found = rows(read_transcripts(tmp_path / layout), "id speaker text")
        assert found == [("a", "s", "hi"), ("b", "s", "")]


def test_textgrid_tiers_are_speakers(tmp_path):
    ours = {"words": [(0, 1, "x")], "Ann - phones": [(0, 1, "x")], "words 2": [(0, 1, "x")]}
    talk = {**ours, "Ann": [(1.0, 2.0, "fine")], "Bo Li": [(0.25, 1.5, "how are\nyou")]}
    fill(tmp_path, {"talk.wav": None, "talk.TextGrid": talk, "out/talk.TextGrid": ours})
    corpus = read_corpus(tmp_path, channel="speaker")
    assert corpus.problems == ()
    assert rows(corpus, "id speaker start end channel text") == [
        ("talk-0001", "Bo Li", 0.25, 1.5, 1, "how are you"),
        ("talk-0002", "Ann", 1.0, 2.0, 0, "fine"),
    ]
    assert set(rows(corpus, "name transcript")) == {("talk", tmp_path / "talk.TextGrid")}
    fill(tmp_path, {"talk.txt": "wins"})
    assert rows(read_corpus(tmp_path, channel=1), "text transcript channel") == [("wins", None, 1)]


def test_kaldi_directory_with_segments(tmp_path):
    lists = {
        "wav.scp": "\ufeff../r audio/a b.wav\r\n\r\nlost\tlost.wav\r\nidle audio/a b.wav",
        "segments": "a ../r 0.5 1\nb ../r 1 -1 1\nc ../r 1.5 2.2\nlate ../r 3 4\nbad ../r 1,5 2\n"
        "gone lost 0 1\nstray other 0 1\nmute ../r 0 1\ntwice ../r 0 1\n",
        "text": "a one\nb\ttwo  words\nc c\nlate x\nbad x\ngone x\nstray x\nextra x\n"
        "twice x\ntwice y\n",
        "utt2spk": "a 1\nb 13\n",
    }
    fill(tmp_path, {"audio/a b.wav": None} | {f"data/train/{k}": v for k, v in lists.items()})
    corpus = read_corpus(tmp_path / "data/train")
    assert rows(corpus, "id speaker start end channel text name") == [
        ("a", "1", 0.5, 1.0, None, "one", "_._r"),
        ("b", "13", 1.0, None, 1, "two  words", "_._r"),
        ("c", "../r", 1.5, 2.0, None, "c", "_._r"),
    ]
    np.testing.assert_array_equal(read_audio(corpus.utterances[1], 8000), SOUND[8000:, 1] / 32768)
    assert_problems(
        corpus,
        ("late", "not within"),
        ("bad", "segments, line 5"),
        ("gone", "no such file"),
        ("stray", "not in wav.scp"),
        ("mute", "no transcript"),
        ("twice", "line 10 has the same id"),
        ("extra", "text, line 8: no audio"),
        ("idle", "no segment"),
    )


def test_commands_run_only_when_allowed_and_once_a_recording(tmp_path):
    audio, trace = (shlex.quote(str(tmp_path / name)) for name in ("a.wav", "trace"))
    scp = (
        f"r echo >> {trace}; cat {audio} |\nplain /absent/sph2pipe -f wav -c 2 {audio} |\nf false |"
    )
    segments = "a r 0 1\nb r 1 2\nc plain 0 1\nd f 0 1"
    fill(tmp_path, {"a.wav": None, "wav.scp": scp, "segments": segments})
    corpus = read_corpus(tmp_path, need_text=False)
    assert rows(corpus, "id channel") == [("c", 1)]
    assert_problems(corpus, *[(id, "--run-commands") for id in "abd"])
    assert not (tmp_path / "trace").exists()

    *good, failing = read_corpus(tmp_path, need_text=False, run_commands=True).utterances
    assert [len(read_audio(utterance, 8000)) for utterance in good] == [8000] * 3
    assert (tmp_path / "trace").read_text() == "\n"
    with pytest.raises(SenoneError, match="failed with status 1"):
        read_audio(failing, 8000)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("flac -c -d -s a.flac", ("a.flac", None)),
        ("/tools/sph2pipe -f wav -p -c 1 'a b.sph'", ("a b.sph", 0)),
        ("sox a.mp3 -r 16000 -b 16 -c 1 -t wav -", ("a.mp3", None)),
        ("sox -t wav a.wav -t wav - remix 2 rate 8k", ("a.wav", 1)),
        ("sox a.wav -t wav - speed 0.9", None),
        ("sox a.wav b.wav -t wav -", None),
        ("sox -r 8000 a.wav -t wav -", None),
        ("sph2pipe -t 1:2 a.sph", None),
        ("flac -cd a.flac | sox - -t wav - reverse", None),
        ("flac -cd $HOME/a.flac", None),
        ("cat 'a", None),
        ("", None),
    ],
)
def test_only_plain_decodes_are_read_directly(command, expected):
    assert decoded_file(command) == expected


def test_libritts(tmp_path):
    files = {"SPEAKERS.txt": "19 | F", "19/198/19_198.trans.tsv": "a\tDr. No\tDoctor No"}
    for name in ("19/198/a", "19/198/b", "19/198/c"):
        files |= {f"{name}.wav": None, f"{name}.original.txt": "Dr. No"}
    files |= {"19/198/a.normalized.txt": "Doctor No", "19/198/lost.normalized.txt": "gone"}
    # A recording may have such a name itself, when its loudness was normalised.
    files |= {"19/198/c.normalized.wav": None, "19/198/c.normalized.txt": "louder"}
    corpus = read_corpus(fill(tmp_path, files))
    texts = {"a": "Doctor No", "b": "Dr. No", "c": "Dr. No", "c.normalized": "louder"}
    assert {each.id: each.text for each in corpus.utterances} == texts
    assert ["lost.normalized.txt" in str(problem) for problem in corpus.problems] == [True]
    for id, text in texts.items():
        alone = read_corpus(tmp_path / f"19/198/{id}.wav")
        assert [each.text for each in alone.utterances] == [text] and not alone.problems


def test_a_recording_that_changes_is_measured_anew(tmp_path):
    (utterance,) = read_corpus(fill(tmp_path, {"a.wav": None}), need_text=False).utterances
    assert audio_info(utterance).duration == 2
    assert audio_info(replace(utterance, start=0.5)).duration == 1.5
    soundfile.write(utterance.audio, SOUND[:8000], 8000)
    assert audio_info(utterance).duration == 1
    utterance.audio.unlink()
    with pytest.raises(SenoneError, match="no such file"):
        audio_info(utterance)


def test_output_names_differ_on_systems_that_fold_case_and_accents(tmp_path):
    fill(tmp_path, {"folder/a.wav": None, "folder/A.flac": None})
    ids = ["é", "e\u0301", "É"]
    fill(tmp_path, {"data/wav.scp": [f"{id} {tmp_path}/folder/a.wav" for id in ids]})
    for name, count in [("folder", 2), ("data", 3)]:
        names = [each.name for each in read_corpus(tmp_path / name, need_text=False).utterances]
        assert len({unicodedata.normalize("NFD", each).lower() for each in names}) == count


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("0 1632 960 001", "0 1632 960 001"),
        ("0 20794 is the code", "0 20794 is the code"),
        ("0 1632 960 001\n0 1632 960 002", "0 1632 960 001 0 1632 960 002"),
        ("1914 1918 war\n1939 1945 war", "1914 1918 war 1939 1945 war"),
        ("0 16000 960 001", "960 001"),
        ("0 31990 She had", "She had"),
        ("1200000 9000000 she\n9000000 17000000 had", "she had"),
    ],
)
def test_numbers_before_a_transcript_are_times_only_if_they_fit_the_audio(tmp_path, content, text):
    (utterance,) = read_corpus(fill(tmp_path, {"a.wav": None, "a.lab": content})).utterances
    assert utterance.text == text


def test_a_wav_stands_for_the_video_of_its_name(tmp_path):
    fill(tmp_path, {"a.wav": None, "a.mov": None, "a.lab": "one", "b.mov": None, "b.lab": "two"})
    assert [u.audio.name for u in read_corpus(tmp_path).utterances] == ["a.wav", "b.mov"]
