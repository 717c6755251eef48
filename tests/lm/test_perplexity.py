import json
import lzma

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner
from lm.reference import arpa_text, random_table, zipf_sentences

from senone.cli import main
from senone.lm import estimate, match_words, perplexity, read_arpa, read_sentences, write_arpa


def assert_equals_kenlm(path, sentences):
    kenlm = pytest.importorskip("kenlm")
    peer = kenlm.Model(str(path))
    scores = [score for words in sentences for score in peer.full_scores(" ".join(words))]
    log10, _, unknown = np.array(scores).T
    result = perplexity(read_arpa(path), sentences)
    assert result.unknown_words == unknown.sum() > 0
    assert result.perplexity_without_unknown == pytest.approx(
        10 ** -log10[unknown == 0].mean(), rel=1e-5
    )
    return result.perplexity, pytest.approx(10 ** -log10.mean(), rel=1e-5)


@pytest.mark.parametrize("order", range(2, 7))
def test_kenlm_reads_our_files_and_agrees(order, tmp_path):
    write_arpa(estimate(zipf_sentences(5, 400), order), tmp_path / "lm.arpa")
    ours, theirs = assert_equals_kenlm(tmp_path / "lm.arpa", zipf_sentences(6, 100))
    assert ours == theirs


@pytest.mark.parametrize("has_unknown", [True, False])
def test_pruned_models_agree_with_kenlm(has_unknown, tmp_path):
    table = random_table(0, 3, closed=True)
    if not has_unknown:
        del table["<unk>",]
    (tmp_path / "lm.arpa").write_text(arpa_text(table, 3))
    sentences = [list(letters) for letters in ["abxca", "cxxb", "bbacx", "x", "aacbx"]]
    ours, theirs = assert_equals_kenlm(tmp_path / "lm.arpa", sentences)
    assert ours == (theirs if has_unknown else None)


def test_words_match_as_written_before_they_match_by_key(tmp_path):
    table = {(word,): (-1, None) for word in ["<s>", "</s>", "US", "us", "DON'T"]}
    (tmp_path / "lm.arpa").write_text(arpa_text(table, 1))
    model = read_arpa(tmp_path / "lm.arpa")
    assert match_words(model, ["us", "US", "Us", "don’t", "them"]).tolist() == [3, 2, 2, 4, -1]


def test_text_loses_punctuation_but_for_known_words(tmp_path):
    path = tmp_path / "text.txt"
    path.write_bytes('\ufeff"Well," said Mr. X.\r\n\r\n<s> <unk>\tsaid\0 </s>\x1a'.encode())
    assert list(read_sentences(path, known=["MR."])) == [
        ["Well", "said", "Mr.", "X"],
        [],
        ["<s>", "<unk>", "said", "</s>"],
    ]


def run(*arguments):
    return CliRunner().invoke(main, ["lm", *map(str, arguments)])


def test_the_commands_train_and_measure(tmp_path):
    text, output = tmp_path / "text.xz", tmp_path / "lm.arpa.gz"
    text.write_bytes(lzma.compress(b"The cat sat.\nthe dog sat, the end!\n"))
    (tmp_path / "test.txt").write_text("THE CAT ran\n")
    assert run("train", text, "-o", output, "--order", 2).exit_code == 0
    model = estimate([["the", "cat", "sat"], ["the", "dog", "sat", "the", "end"]], 2)
    expected = perplexity(model, [["the", "cat", "ran"]])
    result = json.loads(run("perplexity", output, tmp_path / "test.txt", "--json").stdout)
    assert result == pytest.approx(vars(expected), rel=1e-4)
    assert (result["sentences"], result["words"], result["unknown_words"]) == (1, 3, 1)
    assert "1 (33.33%)" in run("perplexity", output, tmp_path / "test.txt").stdout


def test_training_on_a_corpus_lists_what_it_leaves_out(tmp_path):
    (tmp_path / "corpus").mkdir()
    for name in "ab":
        soundfile.write(tmp_path / f"corpus/{name}.wav", np.zeros(8000), 8000)
    (tmp_path / "corpus/a.lab").write_text("Hello, world")
    result = run("train", tmp_path / "corpus", "-o", tmp_path / "lm.arpa")
    assert result.exit_code == 3
    assert "b.wav" in result.stderr
    assert read_arpa(tmp_path / "lm.arpa").words[3:] == ("Hello", "world")


def test_training_keeps_the_users_files_and_explains_refusals(tmp_path):
    text, other = tmp_path / "text.txt", tmp_path / "other.txt"
    text.write_text("some words\n")
    other.write_text("...\n")
    assert "exists" in run("train", text, "-o", other).stderr
    assert "is an input" in run("train", text, "-o", text, "--overwrite").stderr
    assert "other.txt has no words" in run("train", other, "-o", tmp_path / "lm.arpa").stderr
    assert "cannot read" in run("train", tmp_path / "absent", "-o", tmp_path / "lm.arpa").stderr
    assert (text.read_text(), other.read_text()) == ("some words\n", "...\n")
