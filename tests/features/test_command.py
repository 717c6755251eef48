"""`senone features`"""

import numpy as np
import pytest
from click.testing import CliRunner

from senone.cli import main
from senone.features import FrontEnd


def senone_features(*arguments):
    return CliRunner().invoke(main, ["features", *map(str, arguments)])


def test_writes_each_form(voice, record, tmp_path):
    utterance = record(voice(1, 8000), 8000)
    front_end = FrontEnd(rate=8000)
    expected = front_end.apply(front_end.analyse([utterance]).frames).values
    audio = utterance.audio.rename(tmp_path / "file.wav")
    for name in ("out.npz", "out.npy", "out"):
        assert senone_features(audio, "-o", tmp_path / name).exit_code == 0
    assert np.array_equal(np.load(tmp_path / "out.npz")["file"], expected)
    assert np.array_equal(np.load(tmp_path / "out.npy"), expected)
    assert np.array_equal(np.load(tmp_path / "out/file.npy"), expected)


def test_lists_what_it_leaves_out(voice, record, tmp_path):
    record(voice(1))
    short = record(voice(0.01))
    result = senone_features(tmp_path, "-o", tmp_path / "out.npz")
    assert (result.exit_code, list(np.load(tmp_path / "out.npz"))) == (3, ["u0"])
    assert "u1: lasts 10 ms" in result.output
    result = senone_features(short.audio, "-o", tmp_path / "none.npz")
    assert result.exit_code == 1 and "lasts 10 ms" in result.output
    assert not (tmp_path / "none.npz").exists()


@pytest.mark.parametrize(
    ("name", "message"),
    [("out.npy", "can hold one utterance"), ("out.csv", "name a .npz"), (".", "--overwrite")],
)
def test_refuses_a_wrong_output(voice, record, tmp_path, name, message):
    record(voice(1)), record(voice(1))
    (tmp_path / "u1.npy").write_text("mine")
    result = senone_features(tmp_path, "-o", tmp_path / name)
    assert result.exit_code == 1 and message in result.output
    assert (tmp_path / "u1.npy").read_text() == "mine"
    assert not (tmp_path / "u0.npy").exists()


def test_an_id_stays_inside_the_folder(voice, record, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/wav.scp").write_text(f"../a {record(voice(1)).audio}\n")
    assert senone_features(tmp_path / "data", "-o", tmp_path / "out").exit_code == 0
    assert [file.name for file in (tmp_path / "out").iterdir()] == ["..%2Fa.npy"]


def test_uses_a_recipes_front_end(voice, record, tmp_path):
    recipe, audio = tmp_path / "mine.toml", record(voice(1)).audio
    recipe.write_text(
        'stages = [{type = "monophones"}]\n'
        '[front_end]\nanalysis = {type = "fbank", filters = 40}\nsteps = []\n'
    )
    assert senone_features(audio, "--recipe", recipe, "-o", tmp_path / "out.npy").exit_code == 0
    assert np.load(tmp_path / "out.npy").shape == (98, 40)
    assert senone_features(audio, "--recipe", recipe, "-m", "m", "-o", "out.npy").exit_code == 2
