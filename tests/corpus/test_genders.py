import numpy as np
import pytest
import soundfile

from senone.corpus import read_corpus

SPEAKERS = ["ann", "bo b", "cy", "dee"]


@pytest.fixture
def folder(tmp_path):
    for speaker in SPEAKERS:
        (tmp_path / speaker).mkdir()
        soundfile.write(tmp_path / speaker / "one.wav", np.zeros(800), 8000)
    return tmp_path


def genders(folder):
    return [each.gender for each in read_corpus(folder, need_text=False).utterances]


def test_a_folder_may_list_its_speakers_genders(folder):
    assert genders(folder) == [None] * 4
    (folder / "spk2gender").write_bytes(b"\xef\xbb\xbfann F\r\n\r\nbo b\tmale \r\ndee f\r\nzed m")
    assert genders(folder) == ["f", "m", None, "f"]


def test_a_kaldi_directory_lists_them_by_the_speakers_of_utt2spk(folder):
    (folder / "wav.scp").write_text("u1 ann/one.wav\nu2 cy/one.wav\n")
    (folder / "utt2spk").write_text("u1 s1\nu2 s2\n")
    (folder / "spk2gender").write_text("s2 m\ns1 f\n")
    assert genders(folder) == ["f", "m"]


@pytest.mark.parametrize("lines", ["cy m\nann x", "cy m\nann", "ann f\nann m\ncy m\nann f"])
def test_a_faulty_line_is_named_and_leaves_the_gender_unknown(folder, lines, caplog):
    (folder / "spk2gender").write_text(lines)
    assert genders(folder) == [None, None, "m", None]
    assert "spk2gender, line 2" in caplog.text
