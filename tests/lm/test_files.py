"""The binary file, and the commands of `senone lm`."""

import json
import mmap
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
from click.testing import CliRunner
from lm.reference import topical_documents

from senone import SenoneError, lm
from senone.cli import main
from senone.lm.files import binary
from senone.runtime import tensor_files

TEXT, HELD_OUT = topical_documents(0, 16), topical_documents(1, 1)


@pytest.fixture(scope="module")
def everything():
    kinds = lm.Topics(side=2), lm.Classes(5), lm.StateSpace(4, epochs=1)
    return lm.train(TEXT, lm.LmSettings(lm.NgramSettings(), *kinds))


def test_every_kind_comes_back_whatever_the_file_is_called(everything, tmp_path):
    for n, model in enumerate([everything, *everything.models, everything.first_pass]):
        lm.save_lm(model, tmp_path / "lm.bin")
        loaded = lm.load_lm((tmp_path / "lm.bin").rename(tmp_path / f"{n}.arpa"))
        assert type(loaded) is type(model)
        assert lm.perplexity(loaded, HELD_OUT) == lm.perplexity(model, HELD_OUT)
    for array in (loaded.automaton.targets, loaded.exact_automaton.log_probs):
        assert isinstance(array.base.base.obj, mmap.mmap)


def test_every_index_and_size_in_a_file_is_checked(everything, tmp_path, monkeypatch):
    path = tmp_path / "lm.bin"
    topics = replace(everything.models[0], regions=everything.models[0].regions[:1])
    lm.save_lm(replace(everything, models=(topics, *everything.models[1:])), path)
    monkeypatch.setattr(binary, "_mapped_arrays", lambda _, m=binary._mapped_arrays: m(path) | bad)
    checksum, bad = tensor_files._checksum(safetensors.numpy.load_file(path)), {}
    monkeypatch.setattr(tensor_files, "_checksum", lambda arrays: checksum)
    lm.load_lm(path)
    for name, array in binary._mapped_arrays(path).items():
        wild = array.copy()
        wild.flat[-1] = {"f": np.nan, "i": -7, "u": 255}[array.dtype.kind]
        for wrong in (wild, array[..., 1:], array.astype(np.int16)):
            bad = {name: wrong}
            if array.dtype != np.uint8 or wrong is wild:
                with pytest.raises(SenoneError, match="is damaged"):
                    lm.load_lm(path)


def test_damaged_and_newer_files_are_refused(everything, tmp_path):
    lm.save_lm(everything, path := tmp_path / "lm.bin")
    content = path.read_bytes()
    for changed, message in [
        (content[:-9], "is damaged"),
        (content[:-9000] + bytes([content[-9000] ^ 1]) + content[-8999:], "checksum"),
        (content.replace(b'version\\": 1', b'version\\": 2'), "upgrade senone"),
    ]:
        path.write_bytes(changed)
        with pytest.raises(SenoneError, match=message):
            lm.load_lm(path)


def test_back_offs_that_go_round_are_refused(tmp_path):
    model = lm.estimate(TEXT)
    model.automaton.backoff_states[1:3] = 2, 1
    lm.save_lm(model, tmp_path / "lm.bin")
    with pytest.raises(SenoneError, match="never end"):
        lm.load_lm(tmp_path / "lm.bin")


@pytest.fixture
def senone_lm(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, sentences in [("text", TEXT), ("held", HELD_OUT), ("small", TEXT[:20])]:
        (tmp_path / name).write_text("\n".join(map(" ".join, sentences)))

    def run(arguments, status=0):
        result = CliRunner().invoke(main, ["lm", *arguments.split()], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output if status else result.stdout

    return run


def test_the_commands_train_mix_prune_and_convert(senone_lm):
    def perplexity(arguments):
        return json.loads(senone_lm(f"perplexity {arguments} held --json"))["perplexity"]

    senone_lm("train text -o all.arpa --order 2 --smoothing katz --min-count 2")
    senone_lm("train small -o small.arpa --smoothing witten-bell --prune 1e-5")
    weights = senone_lm("mix all.arpa small.arpa --held-out held -o both.arpa").split()[::2]
    assert sum(map(float, weights)) == pytest.approx(1, abs=1e-3)
    assert perplexity("both.arpa") < perplexity("all.arpa")
    senone_lm("convert both.arpa -o both.bin")
    assert perplexity("both.bin") == perplexity("both.arpa")
    senone_lm("prune both.bin --size 200 -o pruned.arpa.gz")
    assert sum(lm.load_lm("pruned.arpa.gz").ngrams.counts) == 200
    senone_lm("train text -o rich.bin --topics --classes 5 --state-space 4 --held-out small")
    assert perplexity("rich.bin") < perplexity("rich.bin --no-focus")
    assert len(senone_lm("topics rich.bin").splitlines()) == 4
    senone_lm("train text -o alone.bin --state-space 4 --alone")
    senone_lm("mix alone.bin all.arpa --weight 1 --weight 3 -o two.bin")
    assert lm.load_lm("two.bin").weights.tolist() == [0.25, 0.75]


def test_settings_come_from_a_file_too(senone_lm, tmp_path):
    (tmp_path / "lm.toml").write_text('ngrams = "none"\n[classes]\ncount = 6\norder = 2\n')
    senone_lm("train text -o lm.bin --settings lm.toml")
    assert str(lm.load_lm("lm.bin")) == "2-grams of 6 classes"
    (tmp_path / "lm.toml").write_text("[topics]\nsides = 3\n")
    assert "did you mean 'side'" in senone_lm("train text -o x.bin --settings lm.toml", 1)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("train text -o x.arpa --classes 5", 1, "the extension .bin"),
        ("train text -o x.bin --classes 0", 1, "from 2 to"),
        ("train text -o x.bin --alone", 1, "without word n-grams"),
        ("train text -o x.arpa --held-out held", 2, "serves a mixture"),
        ("train text -o x.arpa --settings lm.toml --order 2", 2, "not both"),
        ("mix a b -o x.arpa", 2, "give either"),
        ("prune a -o x.arpa", 2, "--threshold or --size"),
    ],
)
def test_wrong_usage_is_explained(senone_lm, arguments, status, message):
    assert message in " ".join(senone_lm(arguments, status).split())
