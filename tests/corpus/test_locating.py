"""One base folder serves a whole list, in every layout."""

import os

import pytest
from corpus_files import fill

from senone.corpus import read_corpus
from senone.runtime.errors import SenoneError


def cut(name):
    source = {"type": "file", "channels": [0], "source": f"{name}.wav"}
    recording = {"id": name, "sources": [source], "duration": 2}
    return {"id": name, "start": 0, "duration": 2, "supervisions": [], "recording": recording}


LISTS = {
    "list.csv": ["audio,text", "a.wav,one", "b.wav,two"],
    "metadata.csv": ["a|one", "b|two"],
    "list.jsonl": [{"audio": "a.wav", "text": "one"}, {"audio": "b.wav", "text": "two"}],
    "cuts.jsonl": [cut("a"), cut("b")],
    "list.fileids": ["a", "b"],
    "list.scp": ["a.wav", "b.wav"],
    "wav.scp": ["a a.wav", "b flac -cds b.wav |"],
}


@pytest.fixture(params=LISTS)
def read(request, tmp_path, monkeypatch):
    """The files that `top/own/LIST` leads to, from the working directory `work`."""

    def read(*recordings):
        name = request.param
        fill(tmp_path, {f"top/own/{name}": LISTS[name], "work/x": ""} | dict.fromkeys(recordings))
        monkeypatch.chdir(tmp_path / "work")
        corpus = read_corpus(tmp_path / "top/own" / name.removesuffix("wav.scp"), need_text=False)
        assert len(corpus.utterances) + len(corpus.problems) == 2
        return [u.audio.resolve().relative_to(tmp_path).as_posix() for u in corpus.utterances]

    return read


@pytest.mark.parametrize("other", ["top", "work"])
def test_a_missing_file_is_not_taken_from_another_folder(read, other):
    assert read("top/own/b.wav", f"{other}/a.wav") == ["top/own/b.wav"]


def test_the_lists_folder_comes_first_and_a_rival_is_named(read, caplog):
    own = ["top/own/a.wav", "top/own/b.wav"]
    assert read(*own, "work/a.wav", "work/b.wav") == own
    assert "work has files of these names too" in caplog.text


def test_the_working_directory_serves_if_the_lists_folder_has_none(read, caplog):
    files = ["work/a.wav", "work/b.wav"]
    assert read(*files) == files
    assert "are taken from" in caplog.text


def test_bare_names_are_never_taken_from_a_folder_above(read):
    with pytest.raises(SenoneError, match=r"own.a(\.wav)?: no such file"):
        read("top/a.wav", "top/b.wav")


def test_two_other_folders_are_ambiguous(tmp_path, monkeypatch):
    fill(tmp_path, {"top/own/wav.scp": "a x/a.wav", "top/x/a.wav": None, "work/x/a.wav": None})
    assert read_corpus(tmp_path / "top/own", need_text=False).utterances
    monkeypatch.chdir(tmp_path / "work")
    with pytest.raises(SenoneError, match=r"could start at .*work or at .*top"):
        read_corpus(tmp_path / "top/own", need_text=False)


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_a_broken_link_is_not_taken_for_an_absent_list(tmp_path):
    fill(tmp_path, {"a.wav": None, "wav.scp": "a a.wav", "text": "a one"})
    (tmp_path / "utt2spk").symlink_to("gone")
    with pytest.raises(SenoneError, match=r"cannot read .*utt2spk"):
        read_corpus(tmp_path)
