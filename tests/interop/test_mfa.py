"""Archives of Montreal Forced Aligner, as its versions write them and as they may arrive."""

import io
import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from kaldi_files import CENTRE, MARKS, SILENCE, SPEECH, System, encode, write
from spoken import say
from windows import ENCODINGS, resave

import senone
from senone import SenoneError
from senone.features import Stack
from senone.search.transcripts import Transcripts

PHONES = ["AA0", "AA1", "tʃ", "ã"]
FEATURES = {
    "type": "mfcc",
    "snip_edges": False,
    "dither": 0.0,
    "uses_deltas": True,
    "frame_shift": 10,
}
DICTIONARY = """\
<unk>\t0.99\t0.3\t1.0\t1.0\tspn
chat\t0.99\t0.8\t2.0\t0.5\ttʃ AA1
chat\t0.05\t0.1\t1.0\t1.0\ttʃ AA0
an\t1.0\t0.0\t0.0\t0.0\ta\u0303
ah\tAA1
"""


def members(marks=("",), meta=None, features=None):
    system = System.random(0, PHONES, marks, dimensions=40)
    mapping = {name: n for n, name in enumerate(["<eps>", *system.phones])}
    described = {"version": "3.3.9", "phones": PHONES, "phone_mapping": mapping}
    described |= {"features": FEATURES | (features or {}), "silence_probability": 0.3} | (
        meta or {}
    )
    return system.files() | {
        "final.alimdl": system.model_file(),
        "lda.mat": encode([np.random.default_rng(0).normal(0, 0.03, (40, 91))], True),
        "meta.json": json.dumps(described),
    }


def packed(files, method=zipfile.ZIP_DEFLATED, folder="english/"):
    with zipfile.ZipFile(content := io.BytesIO(), "w", method) as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(folder + name), data, method)
    return content.getvalue()


def load(tmp_path, content):
    write(tmp_path, {"model.zip": content, "words.dict": DICTIONARY})
    return senone.load(tmp_path / "model.zip", lexicon=tmp_path / "words.dict")


def test_the_description_gives_the_front_end_and_the_dictionary_the_pauses(tmp_path):
    model = load(tmp_path, packed(members()))
    analysis, inventory = model.front_end.analysis, model.acoustic.inventory
    assert (analysis.centred, analysis.high, analysis.energy, analysis.dither) == (
        True,
        7800,
        False,
        0,
    )
    assert model.front_end.steps[1] == Stack(3, 3) and model.unadapted is not None
    assert [inventory.units[inventory.number(phone)] for phone in PHONES] == PHONES
    assert [way.probability for way in model.pronounce("Chat")] == [0.99, 0.05]
    assert model.pauses == type(model.pauses)(0.3, {"chat": 0.8}, {"chat": 4.0})

    sentence = model.lexicon.words_of("an chat ah")
    edges = Transcripts.of([sentence], inventory, model.pauses).graph().words.edges
    weights = {(a, b): np.exp(weight) for a, b, weight in zip(*edges, strict=True)}
    # The words are the nodes 2, 4 and 6, each followed by its pause.
    wanted = {(2, 3): 0.3, (3, 4): 4.0, (2, 4): 0.7, (4, 5): 0.8, (5, 6): 1.0, (4, 6): 0.2}
    assert {edge: weights[edge] for edge in wanted} == pytest.approx(wanted)


@pytest.mark.parametrize("marks", [("",), MARKS])
def test_every_way_to_name_the_phones_gives_the_same_model(tmp_path, marks):
    def saved(model):
        model.save(tmp_path / "saved")
        return (tmp_path / "saved").read_bytes()

    files = members(marks, features={"dither": 1})
    wanted = saved(load(tmp_path, packed(files)))
    version_2 = members(marks, {"version": "2.0.0", "phone_mapping": None}, {"dither": None})
    assert saved(load(tmp_path, packed(version_2, folder=""))) == wanted
    del version_2["phones.txt"]
    assert saved(load(tmp_path, packed(version_2, zipfile.ZIP_STORED))) == wanted
    del version_2["meta.json"]
    version_2["meta.yaml"] = (
        "features:\n  snip_edges: false\n  type: mfcc\nsilence_probability: 0.3\nversion: 2.0.0b9\n"
        "phones: !!set\n" + "".join(f"  {phone}: null\n" for phone in reversed(PHONES))
    )
    assert saved(load(tmp_path, packed(version_2))) == wanted
    folder = senone.import_model(
        write(tmp_path / "unpacked", files), lexicon=tmp_path / "words.dict"
    )
    assert saved(replace(folder, lexicon=folder.lexicon.with_speller(None))) == wanted


def test_an_early_archive_has_three_silences(tmp_path):
    phones = dict.fromkeys(("sil", "sp", "spn"), SILENCE) | dict.fromkeys(PHONES, SPEECH)
    system = replace(System.random(0), phones=phones, tree=(CENTRE, {1, 2, 3}, 0, 1))
    files = {"final.mdl": system.model_file(), "tree": system.tree_file()}
    model = load(tmp_path, packed(files | {"meta.json": json.dumps({"phones": PHONES})}))
    assert model.acoustic.inventory.units[2:] == ("sp", "spn", *PHONES)


def test_commands_take_an_archive_as_their_model(cli, tmp_path):
    write(tmp_path, {"m.zip": packed(members()), "d.dict": DICTIONARY, "in/u.lab": "chat an"})
    soundfile.write(
        "in/u.wav", np.random.default_rng(0).normal(0, 0.1, 8000) * np.hanning(8000), 16000
    )
    cli("align", "in", "-m", "m.zip", "--lexicon", "d.dict", "-o", "out")
    assert '"tʃ"' in (tmp_path / "out/u.TextGrid").read_text("utf-8")
    heard = cli("transcribe", "in", "-m", "m.zip", "--lexicon", "d.dict").stdout.split()
    assert heard[0] == "u" and set(heard[1:]) <= {"chat", "an", "ah"}
    assert "Montreal Forced Aligner" in cli("inspect", "m.zip").stdout
    cli("features", "in", "-m", "m.zip", "-o", "u.npy")
    assert np.load("u.npy").shape == (50, 40)
    assert "no words" in cli("import", "m.zip", "-o", "m").stderr
    for model in ("m", "m.zip"):
        for command in (("align", "in", "-o", "again"), ("transcribe", "in")):
            assert "give --lexicon" in cli(*command, "-m", model, status=1).stderr
    assert set(cli("transcribe", "in", "-m", "m", "--lexicon", "d.dict").stdout.split()) == set(
        heard
    )


def test_alignment_uses_the_first_pass_model_alone(tmp_path):
    soundfile.write(audio := tmp_path / "u.wav", say("shut on").samples, 16000)
    model = load(tmp_path, packed(members()))
    moved = replace(model.acoustic.mixtures, means=model.acoustic.mixtures.means[::-1])
    other = replace(model, acoustic=model.acoustic.with_mixtures(moved))
    assert other.align(audio, "chat an") == model.align(audio, "chat an")
    assert replace(other, adapts_to_align=True).align(audio, "chat an") != model.align(
        audio, "chat an"
    )


def _claiming(size):
    """An archive whose directory gives its first member another size."""
    content = bytearray(packed(members()))
    at = content.index(b"PK\1\2") + 24
    content[at : at + 4] = size.to_bytes(4, "little")
    return bytes(content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: packed(members(features={"use_pitch": True})), r"pitch features \(use_pitch\)"),
        (lambda: packed(members(features={"type": "fbank"})), "'fbank' features"),
        (lambda: packed(members(features={"frame_shift": "ten"})), "frame_shift cannot be 'ten'"),
        (lambda: packed(members(features={"sample_frequency": 1e99})), "must be from"),
        (lambda: packed(members(meta={"version": "1.0.0"})), "only versions 2 and 3"),
        (lambda: packed(members(meta={"features": []})), "features cannot be"),
        (lambda: packed(members(meta={"phone_mapping": {"sil": 1}})), "phones does not fit"),
        (lambda: packed(members() | {"meta.json": "[" * 100_000}), "meta.json is damaged"),
        (lambda: packed({"model.fst": "", "meta.json": "{}"}), "G2P, language and other models"),
        (lambda: packed(members() | {"../../escaped": "x"}), "points outside"),
        (lambda: packed(members(), folder="/tmp/"), "points outside"),
        (lambda: packed(members(), folder="C:\\x\\"), "points outside"),
        (lambda: packed(members() | {"other/tree": ""}), "more than one tree"),
        (lambda: packed(members() | {"meta.json": " " * 2_000_000}), "over 1 MB"),
        (lambda: packed(members(), zipfile.ZIP_BZIP2), "packed in an unusual way"),
        (lambda: _claiming(2**31), "over 500 MB"),
        (lambda: _claiming(100), "cut short or damaged"),
    ],
)
def test_refusals_name_the_cause_and_write_nothing(cli, tmp_path, content, message):
    inside = write(tmp_path / "a/b", {"m.zip": content()})
    with pytest.raises(SenoneError, match=message):
        senone.load(inside / "m.zip")
    cli("import", inside / "m.zip", "-o", inside / "m", status=1)
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["m.zip"]


def test_a_description_cannot_run_code(tmp_path):
    files = members()
    del files["meta.json"]
    files["meta.yaml"] = f"!!python/object/apply:os.mkdir ['{tmp_path}/made']"
    with pytest.raises(SenoneError, match=r"meta\.yaml is damaged"):
        load(tmp_path, packed(files))
    assert not (tmp_path / "made").exists()


def test_a_cut_or_damaged_archive_is_refused(tmp_path):
    whole, random = packed(members()), np.random.default_rng(0)
    for length in (4, 30, *random.integers(4, len(whole), 10), len(whole) - 1):
        with pytest.raises(SenoneError, match="cut short or damaged"):
            load(tmp_path, whole[:length])
    for place in (*range(4, 40), *range(whole.index(b"PK\1\2"), len(whole), 7)):
        try:
            load(tmp_path, whole[:place] + b"\xff" + whole[place + 1 :]).check()
        except SenoneError as error:
            assert "model.zip" in str(error)


@pytest.mark.parametrize("name", ["meta.json", "meta.yaml"])
def test_a_description_nested_very_deeply_is_refused(tmp_path, name):
    files = {key: content for key, content in members().items() if key != "meta.json"}
    with pytest.raises(SenoneError, match="nested too deeply"):
        senone.import_model(write(tmp_path, files | {name: "[" * 20_000}))


@ENCODINGS
def test_a_description_saved_on_windows_is_the_same(tmp_path, encoding):
    clean = senone.import_model(write(tmp_path, members()))
    resave(encoding, tmp_path / "meta.json", tmp_path / "phones.txt")
    assert senone.import_model(tmp_path).pauses.usual == clean.pauses.usual == 0.3
