"""HTK's models, against a real run of HTK and against small sets that are written out here."""

import json
import re
import shutil
import struct
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from windows import ENCODINGS, resave

import senone
from senone import SenoneError
from senone.acoustic.inventory import PAUSE_UNIT
from senone.alignment.boundary_model import BoundaryModel
from senone.corpus.parameter_files import Kind, parameter_file, write_parameters
from senone.features import FrontEnd
from senone.interop import htk
from senone.interop.htk.config import format_config, front_end_of, read_config
from senone.interop.htk.contexts import read_hmm_list, split_name
from senone.interop.htk.mmf import read_mmf
from senone.labels.htk import lowest_level
from senone.labels.mlf import MasterLabels

CONFIG = "TARGETKIND = FBANK\nTARGETRATE = 1e5\nHPARM: NUMCHANS = 2 # few\nSOURCERATE = 625\n"
OPTIONS = "~o <VecSize> 2 <FBANK> <nullD> <DiagC>\n"
MACROS = """~u "zero" <Mean> 2 0 0
~v "unit" <Variance> 2 1 1
~m "far" <Mean> 2 9 9 ~v "unit"
~t "T" <TransP> 3  0 1 0  0 .5 .5  0 0 0
~s "quiet" ~u "zero" ~v "unit"
~s "a1" <Mean> 2 4 0 ~v "unit"
~s "a2" <NumMixes> 3 <Mixture> 1 0.25 ~m "far" <Mixture> 3 0.75 <Mean> 2 5 1 <Variance> 2 2 3
~s "a3" <Mean> 2 3 0 ~v "unit"
"""
HMMS = """~h "sil" <BeginHMM> <NumStates> 3 <State> 2 ~s "quiet" ~t "T" <EndHMM>
~h "sp" <BeginHMM> <NumStates> 3 <State> 2 ~s "quiet" <TransP> 3 0 .3 .7 0 .9 .1 0 0 0 <EndHMM>
~h "\\303\\251" <BeginHMM> <NumStates> 3 <State> 2 <Mean> 2 0 6 ~v "unit" ~t "T" <EndHMM>
~h "a" <BeginHMM> <NumStates> 3 <State> 2 ~s "a1" ~t "T" <EndHMM>
~h "é-a" <BeginHMM> <NumStates> 3 <State> 2 ~s "a2" ~t "T" <EndHMM>
~h "é-a+é" <BeginHMM> <NumStates> 3 <State> 2 ~s "a2" <TransP> 3 0 1 0 0 .8 .2 0 0 0 <EndHMM>
"""
TREES = """QS 'L_E' { "é-*" }
QS 'Any_A' { "a-*", "*+a" }

a[2]
{
   0 'L_E' -1 "a2"
  -1 'Any_A' "a1" "a3"
}
"""
DICTIONARY = "AE [] a \\303\\251 sp\nEA [Éa] 0.5 é+a é-a sp\nSENT-END [] sil\nA a sp\nA a sil\n"


@pytest.fixture
def small(tmp_path):
    (folder := tmp_path / "run/hmm1").mkdir(parents=True)
    files = {
        "macros": OPTIONS + MACROS,
        "hmmdefs": HMMS,
        "../config": CONFIG,
        "../dict": DICTIONARY,
    }
    for name, text in (files | {"../trees": TREES, "../tied": "a\na+é é-a\n"}).items():
        (folder / name).write_text(text, "utf-8")
    return folder


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), "utf-8")


def senones_of(model, name):
    inventory = model.acoustic.inventory
    units = [inventory.number(each) or PAUSE_UNIT for each in split_name(name)]
    return model.acoustic.tree.senones(inventory.state_contexts(np.array([[*units, 0]])))


def state_of(model, name):
    """The first mean of a one-state HMM, and the probability of its loop."""
    (senone,), acoustic = senones_of(model, name), model.acoustic
    mean = acoustic.mixtures.means[acoustic.mixtures.offsets[senone], 0]
    return mean, round(float(np.exp(acoustic.transitions[senone, 0])), 6)


def test_macros_list_and_trees(small):
    model = htk.read(small, None)
    listed = {"a": (4, 0.5), "é-a": (9, 0.5), "é-a+é": (9, 0.8), "a+é": (9, 0.5), "a-é": (0, 0.5)}
    by_trees = {"a-a": (3, 0.5), "a+a": (3, 0.5), "a-a+é": (3, 0.5)}
    assert {name: state_of(model, name) for name in listed | by_trees} == listed | by_trees
    mixture = model.acoustic.mixtures.select(senones_of(model, "é-a"))
    assert (mixture.weights.tolist(), mixture.variances.tolist()) == (
        [0.25, 0.75],
        [[1, 1], [2, 3]],
    )
    assert not model.acoustic.tree.cross_word and model.pauses.usual == pytest.approx(0.3)
    assert model.pronounce("ae")[0].phones == ("a", "é")
    assert [(way.phones, way.probability) for way in model.pronounce("ea")] == [(("é", "a"), 0.5)]


def test_without_trees_fewer_contexts_stand_in(small):
    (small / "../trees").unlink()
    edit(small / "../tied", "\n", "\nsil-a+a é-a+é\n")
    model = htk.read(small / "hmmdefs", None)
    assert model.acoustic.tree.cross_word
    found = [state_of(model, name) for name in ("é-a+a", "a-a+a", "sil-a+a")]
    assert found == [(9, 0.5), (4, 0.5), (9, 0.8)]


def test_the_binary_form(small, tmp_path):
    def keyword(code, *shorts, floats=()):
        return struct.pack(f">cB{len(shorts)}h{len(floats)}f", b":", code, *shorts, *floats)

    # 46.5 begins with the bytes of "B:", so a reader must count, and not search for a colon.
    gaussian = keyword(20, 2, floats=[46.5, 0]) + keyword(21, 2, floats=[1, 2])
    state = keyword(15, 2) + keyword(3, 2) + keyword(17, 2, floats=[1]) + gaussian
    ending = keyword(24, floats=[0]) + keyword(27, 3, floats=[0, 1, 0, 0, 0.75, 0.25, 0, 0, 0])
    hmm = keyword(0) + keyword(4, 3) + state + ending + keyword(2)
    options = b"~o\n" + keyword(5, 1, 2) + keyword(6, 2) + keyword(7) + b"<FBANK>" + keyword(12)
    (tmp_path / "b.mmf").write_bytes(content := options + b'~h "b"\n' + hmm)
    assert state_of(htk.read(small, None, tmp_path / "b.mmf"), "b") == (46.5, 0.75)
    for stop in range(len(options) + 1, len(content)):
        (tmp_path / "b.mmf").write_bytes(content[:stop])
        with pytest.raises(SenoneError):
            read_mmf([tmp_path / "b.mmf"])


def test_words_are_shown_by_their_output_symbols(small, cli, tmp_path):
    cli("import", small, "-o", "m.senone")
    means = np.repeat([[0, 0], [0, 6], [5, 1], [0, 0], [5, 1], [0, 6], [0, 0]], 9, axis=0)
    write_parameters(tmp_path / "u.fbk", means * 1.0, 0.01, Kind("FBANK"))
    (tmp_path / "words").write_text("EA AE\n")
    assert cli("transcribe", "u.fbk", "-m", "m.senone", "--grammar", "words").stdout == "u Éa\n"
    (tmp_path / "u.lab").write_text("EA\nAE\n")
    cli("align", "u.fbk", "-m", "m.senone", "-o", "out", "--format", "mlf")
    labels = MasterLabels(tmp_path / "out/aligned.mlf").find("u.fbk")
    assert [word.label for word in labels] == ["<s>", "EA", "AE", "</s>"]
    assert " ".join(each.label for each in lowest_level(labels)) == "sil é a sp a é sp sil"
    assert "Problems       0" in cli("check", "u.fbk").stdout


def test_a_model_needs_no_import_and_may_get_its_dictionary_later(small, tmp_path):
    whole = senone.import_model(small)
    dictionary = (small.parent / "dict").rename(tmp_path / "words")
    senone.import_model(small).save(tmp_path / "bare")
    for path in (small, small / "hmmdefs", tmp_path / "bare"):
        model = senone.load(path, lexicon=dictionary)
        assert model.outputs == whole.outputs != {} and model.lm.words == whole.lm.words
        assert [*model.lexicon.items()] == [*whole.lexicon.items()]


def test_sp_is_between_words_and_sil_around_them(small, tmp_path):
    edit(small / "hmmdefs", '~s "quiet"', '<Mean> 2 0 -2 ~v "unit"')
    means = np.repeat([[0, -2], [4, 0], [0, -2], [4, 0], [0, -2]], [5, 4, 12, 4, 5], axis=0)
    write_parameters(tmp_path / "u.fbk", means * 1.0, 0.01, Kind("FBANK"))
    # A pass for boundaries would need the sound.
    boundaries = BoundaryModel(FrontEnd(rate=16000), np.zeros((12, 39)), np.ones(39))
    aligned = replace(htk.read(small, None), boundaries=boundaries).align(tmp_path / "u.fbk", "A A")
    short_pause = 12 * -2 + 11 * np.log(0.9) + np.log(0.1)
    expected = -30 * np.log(2 * np.pi) + 18 * np.log(0.5) + short_pause
    assert aligned.log_likelihood == pytest.approx(expected)


def test_normalised_energy_cannot_be_streamed(small):
    edit(small / "macros", "<FBANK>", "<MFCC_E>")
    edit(small / "../config", "FBANK", "MFCC_E\nNUMCEPS = 1")
    with pytest.raises(SenoneError, match="ENORMALISE"):
        htk.read(small, None).stream()


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("macros", "<DiagC>", "<FullC>", r"line 1: full covariances \(<FULLC>\)"),
        ("macros", "<VecSize> 2", "<StreamInfo> 2 1 1", "several streams"),
        ("macros", "<DiagC>", '<InputXform> ~j "x"', "transforms"),
        ("macros", "<Mixture> 1", "<TMix> m", "tied mixtures"),
        ("macros", "<FBANK>", "<LPCEPSTRA>", "the kind LPCEPSTRA cannot be computed"),
        ("macros", "2 1 1", "2 1 0", "a variance is not above 0"),
        ("macros", "2 9 9", "2 9 nan", "line 4: expected 2 finite numbers"),
        ("macros", "2 9 9", "3 9 9 9", "expected vectors of 2, not 3"),
        ("macros", ".5 .5", ".5 .9", "do not add up to 1"),
        ("hmmdefs", '"a1"', '"b1"', 'line 4: ~s "b1" is not defined'),
        ("hmmdefs", '~h "a"', '~h "sp"', "defined twice"),
        ("hmmdefs", "0 1 0 0 .8", "0 .5 .5 0 .8", "the HMM a can be skipped"),
        ("hmmdefs", "0 .8 .2 0 0 0 <EndHMM>", "0 .8 .2 0 0 0", "not the end of the file"),
        ("../config", "NUMCHANS = 2", "NUMCHANS = 3", "for vectors of 2 numbers"),
        ("../config", "NUMCHANS = 2", "NUMCHANS = two", "line 3: NUMCHANS must be a number"),
        ("../config", "TARGETRATE", "#", "no configuration with TARGETRATE"),
        ("../config", "SOURCERATE = 625", "SIMPLEDIFFS = T", "line 4: .* SIMPLEDIFFS = T"),
        ("../config", "SOURCERATE = 625", "CMEANDIR = cmn", "CMEANDIR"),
        ("../trees", "-1 'Any_A'", "-2 'Any_A'", r"the tree a\[2\] lacks a node"),
        ("../trees", '"a1" "a3"', '"a1" -1', "line 7: expected NUMBER QUESTION NO YES"),
        ("../tied", "é-a", "é-b", "lists é-b, which"),
        ("../dict", DICTIONARY, "A b sp", "phones that the model lacks: b"),
    ],
)
def test_refusals_name_the_cause(small, file, old, new, message):
    edit(small / file, old, new)
    with pytest.raises(SenoneError, match=message):
        htk.read(small, None, *[small / file] * (file in ("../tied", "../trees")))


def test_a_dictionary_loses_only_the_lines_with_phones_that_the_model_lacks(small, caplog):
    whole = htk.read(small, None).lexicon
    (words := small.parent / "words").write_text(DICTIONARY + "B b sp\nA x-b+a sp\n", "utf-8")
    (small / "../dict").unlink()
    senone.import_model(small).save(small / "bare")
    for model in (htk.read(small, words), senone.load(small / "bare", lexicon=words)):
        assert dict(model.lexicon.items()) == dict(whole.items())
    assert "are left out, in 2 words: A, B" in caplog.text


def test_prosodylabs_archive_opens_packed_or_not(small, cli, tmp_path):
    wanted = htk.read(small, small / "../dict")
    shutil.copytree(small, folder := tmp_path / "other/eng")
    (folder / "config.yaml").write_text(
        "HCopy: {ENORMALIZE: T, NUMCHANS: 2, TARGETKIND: FBANK, TARGETRATE: 100000.0,\n"
        "  USEHAMMING: T, ZMEANSOURCE: false}\nHERest: {NUMCHANS: 9}\nsamplerate: 16000\n"
    )
    archive = shutil.make_archive("eng", "zip", folder.parent, "eng")
    for path in (folder, archive):
        assert senone.load(path, lexicon=small / "../dict").front_end == wanted.front_end
    edit(folder / "config.yaml", "NUMCHANS: 2", "NUMCHANS: two")
    shutil.make_archive("eng", "zip", folder.parent, "eng")
    assert "eng.zip/config.yaml, HCopy: NUMCHANS" in cli("inspect", "eng.zip", status=1).stderr


def test_configurations_that_disagree(small):
    (small / "../other").write_text(CONFIG.replace("625", "1250"))
    with pytest.raises(SenoneError, match="SOURCERATE differs between"):
        htk.read(small, None)
    (small / "../other").write_text('#include "config"\nSOURCERATE = 227\n')
    assert senone.import_model(small, files=[small / "../other"]).front_end.rate == 44100


@pytest.mark.parametrize(
    ("config", "output"),
    [(f"hcopy{n}", f"fea_htk.{n}") for n in (1, 3, 5, 6)]
    + [("fbank2", "fbank_htk.2"), ("plp1", "plp_htk.1")],
)
def test_features_as_hcopy_writes_them(shared, cli, tmp_path, config, output):
    folder = shared / "formats/htk-features"
    cli("features", folder / "test.wav", "--config", folder / f"{config}.conf", "-o", "a.htk")
    ours, theirs = map(parameter_file, (tmp_path / "a.htk", folder / f"test.wav.{output}"))
    assert (ours.kind, ours.period) == (theirs.kind.changed("K"), theirs.period)
    np.testing.assert_allclose(ours.read(), theirs.read(), atol=1e-2)
    front_end = front_end_of(read_config(folder / f"{config}.conf"))
    (tmp_path / "again").write_text(format_config(front_end))
    assert front_end_of(read_config(tmp_path / "again")) == front_end


@pytest.mark.parametrize("extension", ["mfc", "wav"])
def test_hmm7_aligns_as_hvite_does(shared, cli, tmp_path, extension):
    run = shared / "formats/htk-voxforge"
    shutil.copy(run / "words.mlf", tmp_path)
    (tmp_path / "a.scp").write_text("\n".join(map(str, run.glob(f"audio/*.{extension}"))))
    cli("import", run / "hmm7", "-o", "m.senone")
    cli("align", "a.scp", "-m", "m.senone", "-o", "out", "--format", "json", "--format", "mlf")
    scores = re.findall(r"Ac=(\S+)", (run / "HVite_log").read_text())
    masters = [MasterLabels(folder / "aligned.mlf") for folder in (tmp_path / "out", run)]
    for n, score in enumerate(scores[:4], 1):
        (record,) = json.loads((tmp_path / f"out/sample{n}.json").read_text())["utterances"]
        assert record["log_likelihood"] == pytest.approx(float(score), rel=2e-4)
        ours, theirs = (lowest_level(each.find(f"sample{n}.mfc")) for each in masters)
        assert [label.label for label in ours] == [label.label for label in theirs]


def test_hmm15_has_its_list_and_its_trees(shared, tmp_path):
    run = shared / "formats/htk-voxforge"
    model, found = htk.read(run / "hmm15", None), read_mmf(sorted(run.glob("hmm15/*"))[::-1])
    acoustic, names = model.acoustic, read_hmm_list(run / "tiedlist")
    assert "Front-Start" in acoustic.tree.names
    # With a list of nothing more than the physical HMMs, the trees must give the others.
    (tmp_path / "few").write_text("sil\n")
    by_trees = htk.read(run / "hmm15", None, tmp_path / "few")
    for name, each in product(
        [n for n in names if n not in ("sil", "sp")][::23], (model, by_trees)
    ):
        hmm, senones = found.hmms[names[name]], senones_of(each, name)
        means = each.acoustic.mixtures.select(senones).means
        np.testing.assert_array_equal(means, np.vstack([state.means for state in hmm.states]))
        if each is model:
            loops = np.exp(acoustic.transitions[senones, 0])
            np.testing.assert_allclose(loops, hmm.transitions.diagonal()[1:-1], atol=1e-6)
    heard = model.transcribe(run / "audio/sample2.mfc")
    assert heard.text == "DIAL ONE THREE FIVE SEVEN NINE ZERO TWO FOUR SIX EIGHT OH"


@ENCODINGS
def test_files_saved_on_windows_give_the_same_model(small, tmp_path, encoding):
    senone.import_model(small).save(tmp_path / "clean")
    resave(encoding, *filter(Path.is_file, small.parent.rglob("*")))
    for path in (small, small / "hmmdefs"):
        senone.import_model(path).save(tmp_path / "windows")
        assert (tmp_path / "windows").read_bytes() == (tmp_path / "clean").read_bytes()
