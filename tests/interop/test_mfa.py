"""Archives of Montreal Forced Aligner, as its versions write them and as they may arrive."""

import json
import lzma
import zipfile
from dataclasses import replace
from unicodedata import normalize

import numpy as np
import pytest
import soundfile
from kaldi_files import CENTRE, MARKS, PDF_CLASS, SILENCE, SPEECH, System, write
from mfa_files import DICTIONARY, PHONES, folder_files, members, packed
from spoken import say
from windows import ENCODINGS, resave

import senone
from senone import SenoneError
from senone.acoustic import Inventory, Topology
from senone.alignment import evidence
from senone.alignment.timeline import STATE
from senone.features import Branches, Frames, Normalise, Pitch, Stack
from senone.search.transcripts import Transcripts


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
    cli("align", "in", "-m", "m.zip", "--lexicon", "d.dict", "-o", "one", "--no-adapt")
    cli("align", "in", "-o", "none", "--no-adapt", status=2)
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


def test_alignment_adapts_unless_it_is_told_not_to(tmp_path):
    soundfile.write(audio := tmp_path / "u.wav", say("shut on").samples, 16000)
    model = load(tmp_path, packed(members()))
    moved = replace(model.acoustic.mixtures, means=model.acoustic.mixtures.means[::-1])
    other = replace(model, acoustic=model.acoustic.with_mixtures(moved))
    assert other.align(audio, "chat an", adapt=False) == model.align(audio, "chat an", adapt=False)
    assert other.align(audio, "chat an") != model.align(audio, "chat an")


@pytest.mark.parametrize(
    ("flags", "features"),
    [
        ({"use_voicing": False}, ("normalised",)),
        ({"use_voicing": True}, ("voicing", "normalised")),
        ({"use_voicing": False}, ("normalised", "delta")),
        ({"normalize_pitch": False}, ("voicing", "log")),
        ({}, ("voicing", "normalised", "delta")),
    ],
)
@pytest.mark.parametrize("version", ["2.0.0rc7", "3.0.0"])
def test_pitch_is_as_each_version_configures_it(tmp_path, flags, features, version):
    described = {"use_pitch": True, "max_f0": 500, "penalty_factor": 0.2} | flags
    files = members(meta={"version": version}, features=described, pitch=len(features))
    front_end = load(tmp_path, packed(files)).front_end
    wanted = Pitch(features=features, max_f0=500, penalty=0.2, level_reach=None, centred=True)
    assert front_end.analysis.analyses[1] == wanted
    assert isinstance(front_end.steps[0], Normalise if version < "2.1" else Branches)


def test_cmvn_leaves_pitch_alone(tmp_path):
    front_end = load(tmp_path, packed(members(features={"use_pitch": True}, pitch=2))).front_end
    frames = front_end.analyse(
        [senone.corpus.utterance_from_samples(say("on").samples, 16000)]
    ).frames
    values = replace(front_end, steps=front_end.steps[:1]).apply(frames).values
    assert abs(values[:, :13].mean(axis=0)).max() < 1e-3
    np.testing.assert_array_equal(values[:, 13:], frames.values[:, 13:])


@pytest.mark.parametrize(("least", "most"), [(1, 3), (2, 3), (1, 5), (2, 5), (3, 5), (4, 5)])
def test_states_that_min_states_strands_are_left_out(tmp_path, least, most):
    first = dict.fromkeys(range(least, most + 1), 1 / most)
    states = [first, *({n: 0.5, n + 1: 0.5} for n in range(1, most - 1)), {most: 1.0}]
    phones = {"sil": SILENCE, "a": states}
    tree = (CENTRE, {1}, 0, (PDF_CLASS, list(range(1, most + 1))))
    system = replace(System.random(0), phones=phones, tree=tree)
    write(tmp_path, system.files() | {"meta.json": "{}"})
    acoustic = senone.load(tmp_path).acoustic
    shape, tree = acoustic.inventory.topologies[2], acoustic.tree
    assert shape.successors[0] == tuple(range(1, most - least + 2)) and shape.states == len(first)
    pdfs = tree.children[tree.roots[2, : shape.states]].tolist()
    assert pdfs == [1, *range(least + 1, most + 1)]


def test_the_topology_of_english_mfa_aligns_with_its_published_dictionary(shared, tmp_path):
    words = lzma.decompress((shared / "formats/mfa/english_us_mfa.dict.xz").read_bytes())
    write(tmp_path, {"words.dict": words})
    archive = shared / "formats/mfa/unreachable-states.zip"
    model = senone.load(archive, lexicon=tmp_path / "words.dict")
    aligned = model.align((say("judge church").samples, 16000), "judge church", keep_words=True)
    assert [word.phones[0].label for word in aligned.words] == ["dʒ", "tʃ"]


@pytest.mark.parametrize(("name", "text"), [("mandarin_china", "中国 人"), ("french", "un été")])
def test_a_published_dictionary_aligns_with_a_model_of_its_phones(shared, tmp_path, name, text):
    lines = lzma.decompress((shared / f"formats/mfa/{name}_mfa.dict.xz").read_bytes()).decode()
    entries = [line.split("\t") for line in lines.splitlines()]
    phones = sorted({phone for entry in entries for phone in entry[-1].split()} - {"spn", "sil"})
    files = members(features={"use_pitch": True}, pitch=2, phones=phones)
    model = senone.load(write(tmp_path, files | {"d": lines}), lexicon=tmp_path / "d")
    aligned = model.align((say("shut on").samples, 16000), text, keep_words=True)
    for word in aligned.words:
        said = " ".join(phone.label for phone in word.phones)
        assert said in {normalize("NFC", entry[-1]) for entry in entries if entry[0] == word.label}


@pytest.mark.parametrize("marks", [("",), MARKS])
def test_unknown_words_go_to_the_models_own_spn(tmp_path, marks):
    model = load(tmp_path, packed(members(marks)))
    inventory, words = model.acoustic.inventory, model.lexicon.words_of("<unk> xyz")
    units = Transcripts.of([words], inventory, model.pauses).table.units
    assert [inventory.phones[unit] for unit in units[2:]] == ["spn", "spn"] and units[1] == 1
    aligned = model.align((say("shut on").samples, 16000), "chat xyz an", keep_words=True)
    assert [phone.label for phone in aligned.words[1].phones] == ["spn"]


@pytest.mark.parametrize("marks", [("",), MARKS])
def test_spn_is_judged_as_garbage(tmp_path, marks):
    model = load(tmp_path, packed(members(marks)))
    inventory, states = model.acoustic.inventory, np.zeros(2, STATE)
    states["unit"] = [inventory.number(phone) + len(marks) - 1 for phone in ("spn", "AA0")]
    states["start"], states["frames"], states["opens"] = [0, 5], 5, True
    scores = model.scorer.adapt(Frames.single(np.zeros((10, 40), np.float32), np.ones(10, bool)))
    assert evidence.state_evidence(scores, states)[:, evidence.GARBAGE].tolist() == [5, 0]


def test_a_folder_of_mfa_3_4_brings_its_dictionaries(cli, tmp_path):
    folder = write(tmp_path / "english", folder_files())
    model = senone.load(folder)
    assert model.pauses.after == {"chat": 0.8} and model.pronounce("chat")
    for choice in ("english_uk_mfa", folder / "dictionary/english_uk_mfa.dict"):
        assert list(senone.load(folder, lexicon=choice).lexicon.spellings) == ["chart"]
    write(tmp_path, {"more.dict": "aha\tAA1 AA0\nchat\tAA0\n"})
    more = senone.load(folder, lexicon="more.dict")
    assert more.pronounce("an") and more.pronounce("aha")
    assert [way.phones for way in more.pronounce("chat")] == [("AA0",)]
    wrong = cli("import", folder, "--lexicon", "uk", "-o", "m", status=1)
    assert "english_india_mfa, english_uk_mfa, english_us_mfa" in wrong.stderr
    assert "english_uk_mfa" in cli("import", folder, "-o", "m").stderr
    assert len(senone.load(write(folder, folder_files("default"))).lexicon) == 30


def _claiming(size):
    """An archive whose directory gives its first member another size."""
    content = bytearray(packed(members()))
    at = content.index(b"PK\1\2") + 24
    content[at : at + 4] = size.to_bytes(4, "little")
    return bytes(content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: packed(members(features={"use_pitch": True})), "98 dimensions where 91"),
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


def test_states_that_cannot_last_are_no_sign_of_haste():
    rigid, usual = Topology(((1, 2, 3), (1, 2), (3,))), Topology.left_to_right(3)
    states = np.zeros(7, STATE)
    states["unit"], states["frames"] = [2, 2, 2, 3, 3, 3, 2], [1, 19, 1, 1, 19, 1, 1]
    states["opens"][[0, 3, 6]] = True
    counts = evidence._state_counts(Inventory.of({"a": rigid, "b": usual}), states)
    np.testing.assert_allclose(np.add.reduceat(counts, [0, 3, 6]), [[3, 0.3], [3, 2], [3, 3]])
