"""Exported models: what HTK asks of their files, and that importing them changes no score."""

import re
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np
import pytest

import senone
from senone import SenoneError
from senone.acoustic.inventory import GENDER, POSITION, STRESS
from senone.corpus import Corpus
from senone.corpus.parameter_files import parameter_file
from senone.interop import htk
from senone.interop.htk.contexts import read_hmm_list, split_name
from senone.interop.htk.mmf import read_mmf
from senone.lexicon import Lexicon, Pronunciation


def scores(model, corpus):
    aligned = model.align_corpus(corpus)
    return [a.log_likelihood for a in aligned], [[p.label for p in a.phones] for a in aligned]


def with_tree(model, **changes):
    acoustic = replace(model.acoustic, tree=replace(model.acoustic.tree, **changes))
    return replace(model, acoustic=acoustic)


def asking(model, column, members):
    """With its first question changed to one about a tag."""
    columns, answers = model.acoustic.tree.columns.copy(), model.acoustic.tree.members.copy()
    columns[0], answers[0] = column, np.isin(np.arange(answers.shape[1]), members)
    return with_tree(model, columns=columns, members=answers)


@pytest.fixture(scope="module")
def independent(trained):
    acoustic = trained.acoustic.with_mixtures(trained.unadapted or trained.acoustic.mixtures)
    return replace(trained, acoustic=acoustic, unadapted=None, boundaries=None)


@pytest.mark.parametrize("kind", ["positions", "word-internal", "monophones"])
def test_round_trip_of_our_models(independent, synthetic, tmp_path, kind):
    model, tree = independent, independent.acoustic.tree
    if kind == "positions":
        model = asking(model, POSITION, [1, 3])
    elif kind == "word-internal":
        model = with_tree(model, cross_word=False)
    else:
        model = with_tree(model, columns=np.full_like(tree.columns, STRESS))
    senone.export_model(model, tmp_path)
    again = htk.read(tmp_path, None)
    corpus = Corpus(senone.read_corpus(synthetic / "train").utterances[:4])
    (before, phones), (after, same_phones) = scores(model, corpus), scores(again, corpus)
    np.testing.assert_allclose(after, before, atol=0.01)
    assert [*map(len, phones)] == [*map(len, same_phones)]
    assert (again.weights, again.pauses) == (model.weights, model.pauses)
    assert again.lm.order == model.lm.order > 1
    assert again.acoustic.inventory.by_position == model.acoustic.tree.asks(POSITION)
    check_as_htk_would(tmp_path)


def check_as_htk_would(folder):
    """Each triphone of the dictionary is listed, and the trees lead to the listed states."""
    found, names = read_mmf([folder / "hmmdefs"]), read_hmm_list(folder / "tiedlist")
    config, text = ((folder / name).read_text("utf-8") for name in ("config", "trees"))
    for hmm in found.hmms.values():
        np.testing.assert_allclose(hmm.transitions[:-1].sum(1), 1, atol=0.01)
    entries = [line.split() for line in (folder / "dict").read_text("utf-8").splitlines()]
    words = [[p for p in line[1:-1] if not re.match(r"[\d[]", p)] for line in entries]
    words = [word for word in words if word and "spn" not in word]
    for before, word, after in zip(words, words[1:], words[2:], strict=False):
        edges = (before[-1], after[0]) if "ALLOWXWRDEXP" in config else ("", "")
        padded = [edges[0], *word, edges[1]]
        for left, phone, right in zip(padded, word, padded[2:], strict=False):
            assert (f"{left}-{phone}+{right}".strip("-+") if text else phone) in names
    questions = {
        q: p.replace('"', "").split(",") for q, p in re.findall(r"QS (\S+) { (.*) }", text)
    }
    trees = {tree.split()[0]: tree.split("\n")[1:] for tree in text.split("\n\n")[1:]}
    # Where contexts cross words, a name that lacks one is only there for other tools.
    for name in (
        [n for n in names if "+" in n or "ALLOWXWRDEXP" not in config][3::37] if text else ()
    ):
        for number, state in enumerate(found.hmms[names[name]].states, 2):
            lines = [line.split() for line in trees[f"{split_name(name)[1]}[{number}]"]]
            nodes, at = {line[0]: line[1:] for line in lines if line}, lines[0][0].replace("{", "0")
            while not at.startswith('"'):
                at = nodes[at][1 + any(fnmatchcase(name, p) for p in questions[nodes[at][0]])]
            assert found.states[at.strip('"')] is state


def test_names_that_htk_reserves(independent, tmp_path):
    inventory = independent.acoustic.inventory
    odd = ("a-b", "sil", "3:", "AA", "a_2d_b")
    inventory = replace(inventory, units=(*inventory.units[:2], *odd, *inventory.units[7:]))
    words = {"'café": [Pronunciation((*odd[:3], "AA1", odd[4]), 0.5), Pronunciation(("AA0",))]}
    model = replace(independent, acoustic=replace(independent.acoustic, inventory=inventory))
    model = with_tree(
        model,
        columns=np.where(
            model.acoustic.tree.columns == POSITION, STRESS, model.acoustic.tree.columns
        ),
    )
    senone.export_model(replace(asking(model, STRESS, [2]), lexicon=Lexicon(words)), tmp_path)
    assert htk.read(tmp_path, None).pronounce("'café") == (
        Pronunciation(("a_2d_b", "sil_", "p3_3a_", "AA1", "a_2d_b_"), 0.5),
        Pronunciation(("AA0",)),
    )


@pytest.mark.parametrize("name", ["hmm7", "hmm15"])
def test_round_trip_of_htk_models(shared, tmp_path, name):
    run = shared / "formats/htk-voxforge"
    model = htk.read(run / name, None)
    senone.export_model(model, tmp_path)
    (tmp_path / "senone.json").unlink()
    again, text = htk.read(tmp_path, None), "DIAL ONE ONE TWO TWO THREE THREE FOUR FOUR FIVE FIVE"
    before, after = (each.align(run / "audio/sample4.mfc", text) for each in (model, again))
    assert after == before and after.log_likelihood == pytest.approx(
        before.log_likelihood, abs=1e-3
    )
    assert (again.front_end, again.outputs["sent-end"]) == (model.front_end, "")
    ours, theirs = (read_mmf([folder / "hmmdefs"]).hmms for folder in (tmp_path, run / name))
    for filler in ("sil", "sp"):
        np.testing.assert_allclose(ours[filler].transitions, theirs[filler].transitions, atol=1e-6)
    assert ours["sp"].states[0] is ours["sil"].states[1]
    check_as_htk_would(tmp_path)


def test_commands(model_file, synthetic, cli, tmp_path):
    result = cli("export", model_file, "--format", "htk", "-o", "out")
    assert "their kind is USER" in result.output
    assert "exists" in cli("export", model_file, "--format", "htk", "-o", "out", status=1).output
    cli("features", synthetic / "test", "-m", model_file, "--format", "htk-compressed", "-o", "f")
    file, found = parameter_file(min(tmp_path.glob("f/*.htk"))), read_mmf([tmp_path / "out/macros"])
    assert (file.kind, file.dimensions) == (found.kind.changed("CK"), found.dimensions)
    cli("features", synthetic / "test", "-o", "all.mfc", status=1)


def test_genders_are_refused(independent, tmp_path):
    with pytest.raises(SenoneError, match="depend on gender"):
        senone.export_model(asking(independent, GENDER, [1]), tmp_path / "out")
    assert not (tmp_path / "out").exists()
