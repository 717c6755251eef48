"""Each kind of fault that fuzzing has found, wherever it can occur."""

import json
import math
import re
from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from fuzzing import seeds
from fuzzing.targets import TARGETS
from kaldi_files import System, write
from model.test_storage import read, rewritten
from spoken import TEXT, audio, say, streamed

from senone import Model, SenoneError, lm
from senone.acoustic import Topology
from senone.features.ark import read_kaldi_features
from senone.interop.htk.config import read_config
from senone.interop.htk.mmf import read_mmf
from senone.interop.kaldi.files import File, read_model

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
ARRAYS, HEADER = read(seeds.FORMATS / "version-2.senone")


def is_refused(folder, **changes):
    try:
        Model.load(rewritten(folder / "model", ARRAYS | changes, HEADER))
    except SenoneError as error:
        return "damaged" in str(error)
    return False


def test_no_array_of_a_model_can_be_of_a_type_that_kernels_lack(tmp_path):
    others = {"f": ["f2", "i4"], "i": ["i1", "u4", "f4"], "b": ["u1"]}
    for name, array in ARRAYS.items():
        for dtype in others.get(array.dtype.kind, []):
            assert is_refused(tmp_path, **{name: array.astype(dtype)}), (name, dtype)


@pytest.mark.parametrize("offset", [1e5, 1e8])
def test_features_far_from_all_gaussians_break_no_search(trained, offset):
    normalise, *rest = trained.front_end.steps
    moments = replace(normalise.training, mean=normalise.training.mean + offset)
    steps = replace(normalise, by="corpus", training=moments), *rest
    model, speech = replace(trained, front_end=replace(trained.front_end, steps=steps)), say()
    assert model.transcribe(audio(speech)).text != TEXT
    assert all(each.text != TEXT for each in streamed(model.stream(), speech.samples))


def test_no_array_of_a_model_can_hold_a_number_that_overflows(tmp_path):
    for name, array in ARRAYS.items():
        for value in (1e20, -1e20) if array.dtype.kind == "f" else ():
            assert is_refused(tmp_path, **{name: np.full_like(array, value)}), (name, value)
    described = json.loads(ARRAYS["description"].tobytes())
    for part in (described["unadapted"], described["boundaries"], described["hybrid"]["mixtures"]):
        assert is_refused(tmp_path, **{part["variances"]: ARRAYS[part["variances"]] * 1e-20})


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'"lm":17.0', b'"lm":1e300'),
        (b'"penalty":0.0', b'"penalty":-1e300'),
        (b'"stages":[', b'"stages":["a",'),
        (b'"stages":[', b'"stages":[{},'),
        (b'"window"', b'"\\ud800"'),
        (b'"PLEASE"', b'"\\uDC00"'),
        (b'"PLEASE"', b'"\xed\xa0\x80"'),
        (b'"PLEASE"', b"[" * 100_000),
    ],
    ids=range(8),
)
def test_a_description_holds_only_what_can_be_used_and_shown(tmp_path, old, new):
    text = ARRAYS["description"].tobytes()
    assert not is_refused(tmp_path)
    assert is_refused(tmp_path, description=np.frombuffer(text.replace(old, new), np.uint8))


@pytest.mark.parametrize("value", ["1e308", "-1e308", "1e-320"])
@pytest.mark.parametrize("name", ["a", "l", "r", "t", "lmscale", "acscale", "tscale", "wdpenalty"])
def test_no_number_of_a_lattice_overflows(tmp_path, name, value):
    text = "lmscale=10 acscale=1 tscale=100 wdpenalty=0 prscale=5 N=2 L=1\nI=0 t=0\nI=1 t=1\n"
    text += "J=0 S=0 E=1 W=a a=-1 l=-1 r=-1\n"
    text = re.sub(rf"\b{name}=\S+", f"{name}={value}", text)
    with suppress(SenoneError):
        TARGETS["slf"].use(write(tmp_path, {"a.slf": text}))


@pytest.mark.parametrize(("mean", "variance"), [(1e20, 1), (1, 1e20), (1, 1e-15), (1e11, 1e11)])
def test_an_imported_gaussian_that_would_overflow_is_refused_by_its_file(tmp_path, mean, variance):
    write(tmp_path, {"hmm": f'~m "a" <MEAN> 1 {mean} <VARIANCE> 1 {variance}'})
    with pytest.raises(SenoneError, match="hmm, line 1: a mean or a variance"):
        read_mmf([tmp_path / "hmm"])
    system = System.random(0, "a", ("",), dimensions=3)
    system.mixtures.means[0, 0], system.mixtures.variances[0, 0] = mean, variance
    with pytest.raises(SenoneError, match="mdl is damaged: a Gaussian"):
        read_model(File("mdl", system.model_file()))


def test_every_arc_of_a_topology_stays_within_it():
    """Also those of a state that only a backward arc reaches, or that names a successor twice."""
    rows = [row for size in range(3) for row in product(range(-1, 5), repeat=size)]
    for first, second in product([(0, 1), (0, 2), (1, 2, 3)], rows):
        with suppress(SenoneError):
            Topology((first, second, (2, 1, 3)))
            assert 0 < len(second) == len(set(second) & {0, 1, 2, 3})


@pytest.mark.parametrize("words", [("a", "b"), ("a+", "+b")])
def test_a_perplexity_can_be_infinite(tmp_path, words):
    text = f"\\data\\\nngram 1=2\n\\1-grams:\n-5000 </s>\n-1 {words[0]}\n-1 {words[1]}\n\\end\\\n"
    model = lm.load_lm(write(tmp_path, {"lm": text}) / "lm")
    assert lm.perplexity(model, [["a", "ab"]]).perplexity_without_unknown == math.inf


@pytest.mark.parametrize("name", ["a" * 5000, "a\0b"], ids=["long", "null"])
def test_a_file_may_name_another_that_no_system_could_have(tmp_path, name):
    write(tmp_path, {"feats.scp": f"u {name}:3\n", "config": f'#include "{name}"\n'})
    for reader, file in ((read_kaldi_features, "feats.scp"), (read_config, "config")):
        with pytest.raises(SenoneError, match="line 1: there is no file"):
            reader(tmp_path / file)
