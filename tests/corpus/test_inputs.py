"""What the Python API takes for recordings and corpora."""

import array
import ctypes
import gzip
import importlib
import inspect
import io
import os
import pickle
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from media import encoded, muxed
from spoken import RATE, TEXT, say, streamed, write

import senone
from senone.corpus import Corpus, Utterance, read_audio, read_corpus, utterance_from_samples
from senone.runtime.errors import SenoneError


def test_utterances_in_memory_each_keep_their_text(trained):
    texts = [TEXT, "move the box", "please move the window"]
    corpus = Corpus([utterance_from_samples(say(text).samples, RATE, text) for text in texts])
    results = trained.align_corpus(corpus)
    assert [result.text for result in results] == texts
    assert [result.id for result in results] == [u.id for u in corpus.utterances]


@pytest.mark.parametrize("seed", range(20))
def test_a_corpus_built_by_hand_has_no_clashes(seed):
    def pick():
        return str(rng.choice(["a", "b", "a-2"]))

    rng = np.random.default_rng(seed)
    given = [Utterance(pick(), "ann", Path(pick()), pick(), str(n), name=pick()) for n in range(6)]
    made = Corpus(given).utterances
    assert [(u.text, u.audio, u.speaker) for u in made] == [(u.text, u.audio, "ann") for u in given]
    assert len({u.id for u in made}) == len(made)
    assert len({(u.recording, u.audio) for u in made}) == len({u.recording for u in made})
    assert len({(u.name, u.recording) for u in made}) == len({u.name for u in made})
    assert Corpus(made).utterances == made


def test_segments_go_on_sharing_their_recording():
    whole = utterance_from_samples(np.zeros(100), RATE)
    segments = Corpus((whole, replace(whole, start=0.001))).utterances
    assert [(u.id, u.recording, u.name) for u in segments] == [
        ("audio", "audio", "audio"),
        ("audio-2", "audio", "audio"),
    ]


def test_a_stream_takes_any_buffer(trained):
    pcm = np.int16(say().samples * 32767)
    content = pcm.tobytes()
    expected = streamed(trained.stream(), pcm)
    assert [result.text for result in expected] == [TEXT]
    buffers = memoryview(content), array.array("B", content), memoryview(pcm), array.array("h", pcm)
    for buffer in buffers:
        assert streamed(trained.stream(), buffer, (777,)) == expected
    stream = trained.stream()
    characters = (ctypes.c_char * len(content)).from_buffer_copy(content)
    assert stream.feed(characters) + stream.finish() == expected
    np.testing.assert_array_equal(read_audio((memoryview(content), RATE), RATE), pcm / 32768)


def test_a_stream_hears_an_inverted_channel_however_it_is_cut(trained):
    sound = say().samples
    both = np.c_[sound, -sound] + np.random.default_rng(0).normal(0, 1e-4, (len(sound), 2))
    results = streamed(trained.stream(), both)
    assert [result.text for result in results] == [TEXT]
    assert streamed(trained.stream(), both, (1, 77, 5000)) == results


def test_open_files_are_read_as_paths_are(trained, tmp_path):
    path = write(tmp_path / "a.wav", say())
    expected = read_audio(path, RATE)
    (tmp_path / "a.gz").write_bytes(gzip.compress(path.read_bytes()))
    with path.open("rb") as plain, gzip.open(tmp_path / "a.gz") as packed:
        for file in (plain, packed, io.BytesIO(path.read_bytes())):
            np.testing.assert_array_equal(read_audio(file, RATE), expected)
        assert trained.align(plain).text == TEXT
    assert trained.transcribe(io.BytesIO(muxed("m4a", (0, expected)))).text == TEXT
    assert trained.align(io.BytesIO(encoded(expected)), TEXT).text == TEXT


@pytest.mark.parametrize(
    ("audio", "message"),
    [
        (io.StringIO("text"), '"rb"'),
        (None, "NoneType"),
        (["a.wav", "b.wav"], "transcribe_corpus"),
        (("a.wav", "b.wav"), "transcribe_corpus"),
        (io.BytesIO(), "empty"),
    ],
)
def test_what_is_no_recording_is_explained(trained, audio, message):
    with pytest.raises(SenoneError, match=message):
        trained.transcribe(audio)


def test_a_list_of_files_is_read_as_their_folder_is(trained, tmp_path):
    for name in ("ann/1", "ann/2", "bob/1", "3"):
        write(tmp_path / f"{name}.wav", say())

    def rows(source):
        utterances = read_corpus(source, need_text=True).utterances
        return sorted((u.name, u.speaker, u.text) for u in utterances)

    assert rows(tmp_path.rglob("*.wav")) == rows(tmp_path)
    results = trained.align_corpus([tmp_path / "ann", str(tmp_path / "3.wav"), tmp_path / "no.wav"])
    assert [result.text for result in results] == [TEXT] * 3
    assert ["no.wav" in problem.subject for problem in results.problems] == [True]
    mixed = [io.BytesIO(encoded(say().samples)), (say().samples, RATE), tmp_path / "3.wav"]
    assert [result.text for result in trained.transcribe_corpus(mixed)] == [TEXT] * 3


def test_a_list_of_files_lists_their_folder_once(tmp_path, monkeypatch):
    paths = [write(tmp_path / f"{name}.wav", say()) for name in ("a", "a.b", "a-b", "ab")]
    listed, listdir = [], os.listdir
    monkeypatch.setattr(os, "listdir", lambda path: listed.append(path) or listdir(path))
    assert len(read_corpus(paths, need_text=True).utterances) == 4
    assert listed.count(tmp_path) == 1


def test_speakers_of_two_corpora_are_not_merged(tmp_path):
    for name in ("one/ann/1", "one/ann/2", "two/ann/1"):
        write(tmp_path / f"{name}.wav", say())
    corpus = read_corpus([tmp_path / "one", tmp_path / "two"], need_text=True)
    assert [u.speaker for u in corpus.utterances] == ["ann", "ann", "ann-2"]


def test_every_error_can_be_pickled():
    root = Path(senone.__file__).parent
    classes = []
    for path in root.rglob("*.py"):
        for name in re.findall(
            r"^class (\w+)\(\w*(?:Error|Exception)\)", path.read_text("utf-8"), re.M
        ):
            module = ".".join(("senone", *path.relative_to(root).with_suffix("").parts))
            classes.append(getattr(importlib.import_module(module), name))
    assert len(classes) > 3
    for kind in classes:
        count = len(inspect.signature(kind.__init__).parameters) - 1
        error = kind(*["text"] * count)
        copy = pickle.loads(pickle.dumps(error))
        assert (type(copy), str(copy), vars(copy)) == (kind, str(error), vars(error))


def test_a_model_is_saved_to_an_open_file_and_loaded_from_one(trained, tmp_path):
    trained.save(file := io.BytesIO())
    trained.save(tmp_path / "model")
    assert file.getvalue() == (tmp_path / "model").read_bytes()
    for load in (senone.load, senone.Model.load):
        assert load(io.BytesIO(file.getvalue())).weights == trained.weights
    with pytest.raises(SenoneError, match="binary mode"):
        senone.load(io.StringIO("text"))


def test_a_list_of_recordings_is_a_reference(tmp_path):
    paths = [tmp_path / "a.wav", tmp_path / "b.wav"]
    for path in paths:
        write(path, say(), "one two")
    assert senone.score(paths, {"a": "one two", "b": "one"}).wer == 25


def test_read_corpus_takes_lists_and_open_files_with_its_options(tmp_path):
    paths = [tmp_path / "a.wav", tmp_path / "b.wav"]
    for path in paths:
        soundfile.write(path, np.tile([0.25, 0.5], (800, 1)), 8000)
    with paths[0].open("rb") as file:
        for source, count in (paths, 2), (file, 1), ([io.BytesIO(paths[0].read_bytes())], 1):
            utterances = read_corpus(source, need_text=False, channel=1).utterances
            assert [read_audio(u, 8000)[0] for u in utterances] == [0.5] * count
