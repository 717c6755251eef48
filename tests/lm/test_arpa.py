import gzip
from itertools import product

import numpy as np
import pytest
from lm.reference import LN_10, word_scores, zipf_sentences

from senone.lm import estimate, read_arpa, write_arpa
from senone.lm.files import arpa
from senone.runtime import files
from senone.runtime.errors import SenoneError

CLEAN = """\\data\\
ngram 1=4
ngram 2=3

\\1-grams:
-99.00000\t<s>\t-0.50000
-1.00000\t</s>
-0.25000\tété\t-0.12500
-0.75000\tb\\end\\

\\2-grams:
-0.30000\t<s> été
-0.20000\tété </s>
-0.10000\tété b\\end\\

\\end\\
"""
PROSE = "Data mark: \\data\\\nngram 1=nr  # count\n\n\\1-grams:\np_1 wd_1\n\\end\\\n\n"


def read(tmp_path, text):
    path = tmp_path / "lm.arpa"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_arpa(path)


def swap_lines(text, a, b):
    lines = text.split("\n")
    lines[a], lines[b] = lines[b], lines[a]
    return "\n".join(lines)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\t", "   ").replace("=", " = ").replace("\n", " \n "),
        CLEAN.replace(" ", "\t").replace("\n\n", "\n").rstrip(),
        CLEAN.replace("\n", "\n\n") + "Made by some tool\n",
        *(f"\ufeff{CLEAN}".replace("\n", "\r\n").encode(f"utf-16-{end}") for end in ("le", "be")),
        PROSE + CLEAN,
        b"\xa9 1996\n" + CLEAN.encode(),
        swap_lines(CLEAN, 11, 13),
        CLEAN.replace("-0.25000", "-2.5e-01").replace("-0.50000", "-.05E+1"),
        CLEAN.replace("-99.00000", "-inf").replace("-1.00000\t</s>", "-1 </s> +0"),
        CLEAN.replace("<s> été", "<s> été -0.7"),
    ],
)
def test_files_as_tools_and_users_save_them_read_alike(text, tmp_path, caplog):
    write_arpa(read(tmp_path, text), tmp_path / "out.arpa")
    assert (tmp_path / "out.arpa").read_text("utf-8") == CLEAN
    assert "declares" not in caplog.text


def test_weights_are_log10_in_the_file_and_natural_in_the_model(tmp_path):
    model = read(tmp_path, CLEAN)
    assert (model.order, model.unknown, model.markers) == (2, None, {0, 1})
    expected = np.array([-0.3, -0.125 - 0.25, -0.1, -1]) * LN_10
    assert word_scores(model, ["été", "été", "b\\end\\", "</s>"]) == pytest.approx(expected)


def test_upper_case_markers_keep_their_spelling(tmp_path):
    model = read(tmp_path, CLEAN.replace("s>", "S>").replace("b\\end\\", "<UNK>"))
    assert model.words == ("<S>", "</S>", "été", "<UNK>")
    assert (model.end, model.unknown) == (1, 3)
    assert word_scores(model, ["été"]) == pytest.approx([-0.3 * LN_10])


def test_wrong_counts_and_impossible_probabilities_are_reported(tmp_path, caplog):
    model = read(tmp_path, CLEAN.replace("2=3", "2=999999999999").replace("-0.30000", "0.3"))
    assert model.ngrams.counts == (4, 3)
    assert "declares 999999999999 2-grams but has 3" in caplog.text
    assert "above one" in caplog.text


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-0.25000", "-0,25", "line 8: .*log probability"),
        ("-0.25000", "nan", "line 8: .*log probability"),
        ("-0.25000", "-1e", "line 8: .*log probability"),
        ("-0.12500", "1e999", "line 8: .*more than a 1-gram"),
        ("été </s>", "été", "line 13: .*too few words"),
        ("été </s>", "été </s> été", "line 13: .*more than a 2-gram"),
        ("été </s>", "été </s> 0 0", "line 13: .*more than a 2-gram"),
        ("été </s>", "été ete", "line 13: .*not among the 1-grams"),
        ("été </s>", "<s> été", "line 13: .*repeats an earlier 2-gram"),
        ("0\tb\\end\\", "0\tété", "line 9: .*repeats an earlier 1-gram"),
        ("\\2-grams:", "\\3-grams:", "line 11: .*2-grams: should come next"),
        ("</s>", "end", "</s> is not among"),
        ("\\data\\", "", "not an ARPA"),
    ],
)
def test_a_fault_is_named_with_its_line(old, new, message, tmp_path):
    with pytest.raises(SenoneError, match=f"lm.arpa.*{message}"):
        read(tmp_path, CLEAN.replace(old, new))


def test_another_encoding_is_named_with_its_line(tmp_path):
    with pytest.raises(SenoneError, match="line 8: not UTF-8"):
        read(tmp_path, CLEAN.encode("latin-1"))


def test_a_file_cut_anywhere_is_refused(tmp_path):
    for size in range(len(CLEAN.encode()) - 1):
        with pytest.raises(SenoneError):
            read(tmp_path, CLEAN.encode()[:size])
    (tmp_path / "lm.gz").write_bytes(gzip.compress(CLEAN.encode())[:-20])
    with pytest.raises(SenoneError, match="cut short"):
        read_arpa(tmp_path / "lm.gz")


def test_limits_on_size_and_order(tmp_path, monkeypatch):
    sections = "".join(f"\\{n}-grams:\n" for n in range(3, 34))
    with pytest.raises(SenoneError, match="orders above 32"):
        read(tmp_path, CLEAN.replace("\n\\end\\", f"\n{sections}\\end\\"))
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    (tmp_path / "lm.gz").write_bytes(gzip.compress(bytes(2000)))
    with pytest.raises(SenoneError, match="holds over"):
        read_arpa(tmp_path / "lm.gz")


@pytest.mark.parametrize("name", ["lm.arpa", "lm.arpa.gz", "lm.xz", "lm.bz2"])
def test_a_model_survives_writing_and_reading_in_many_shards(name, tmp_path, monkeypatch):
    monkeypatch.setattr(arpa, "_SHARD_BYTES", 777)
    monkeypatch.setattr(arpa, "_SHARD_ROWS", 200)
    model = estimate(zipf_sentences(1, 200), order=7)
    write_arpa(model, tmp_path / name)
    again = read_arpa(tmp_path / name)
    assert again.words == model.words
    for written, found in zip(model.automaton, again.automaton, strict=True):
        np.testing.assert_allclose(found, written, atol=2e-5)
    assert (tmp_path / name).read_bytes().startswith(b"\\data\\") == (name == "lm.arpa")


def test_a_word_that_would_break_the_format_is_not_written(tmp_path):
    with pytest.raises(SenoneError, match="new york"):
        write_arpa(estimate([["new york"]]), tmp_path / "lm.arpa")


def test_the_sphinx_file_with_a_misleading_preamble(shared):
    model = read_arpa(shared / "formats/sphinx-an4/an4.lm")
    assert model.ngrams.counts == (107, 1)
    assert model.words[model.unknown] == "<UNK>"
    assert model.automaton.log_probs[model.end] == pytest.approx(-2.0253 * LN_10)


def test_words_that_differ_in_any_one_byte_stay_apart(tmp_path):
    """The parser reads eight bytes at a time."""
    words = [
        "!" * n + end + "!" * m for n in range(18) for m in (0, 1, 8) for end in ("a", "b", "¡")
    ]
    lines = [f"-1 {word}" for word in [*words, "</s>"]]
    lines += ["\\2-grams:", *(f"-{n / 100} {word}\t{word}" for n, word in enumerate(words))]
    header = f"\\data\\\nngram 1={len(words) + 1}\nngram 2={len(words)}\n\\1-grams:\n"
    (tmp_path / "lm").write_text(header + "\n".join(lines) + "\n\\end\\", "utf-8")
    model = read_arpa(tmp_path / "lm")
    assert model.words == (*words, "</s>")
    bigrams = model.ngrams.spelled_out(np.arange(len(words)) + len(model.words), 2)
    assert bigrams.tolist() == [[n, n] for n in range(len(words))]


@pytest.mark.parametrize("pruned", [(), ("a b",), ("b a", "a b a")])
def test_irstlms_interpolated_form_gets_the_share_of_the_order_below(tmp_path, pruned):
    shares = {"<s>": 0.1, "</s>": 0.2, "a": 0.3, "b": 0.4, "a b": 0.5, "b a": 0.2, "b b": 0.1}
    shares |= {"a b a": 0.6, "a b b": 0.1, "b a b": 0.3, "b a a": 0.2, "a b a b": 0.7}
    weights = {"a": 0.5, "b": 0.7, "a b": 0.3, "b a": 0.5, "a b a": 0.3}
    listed = [key for key in shares if key not in pruned]
    rows = [[key for key in listed if key.count(" ") == n] for n in range(4)]
    text = "iARPA\n\n\\data\\\n" + "".join(f"ngram {n}={len(r)}\n" for n, r in enumerate(rows, 1))
    for n, keys in enumerate(rows, 1):
        text += f"\n\\{n}-grams:\n"
        text += "".join(f"{np.log10(shares[k])} {k} {np.log10(weights.get(k, 1))}\n" for k in keys)
    model = read(tmp_path, text + "\\end\\\n")

    def probability(*words):
        key, history = " ".join(words), " ".join(words[:-1])
        weight = weights.get(history, 1) if history in listed else 1
        return (shares[key] if key in listed else 0) + (
            (history and weight * probability(*words[1:])) or 0
        )

    for words in product("ab", repeat=4):
        states = np.zeros(1, np.int32)
        for word in words:
            score, states = model.score(states, np.array([model.words.index(word)]))
        assert np.exp(score[0]) == pytest.approx(probability(*words), rel=1e-4)


def test_a_model_of_irstlms_sums_to_one(shared):
    model = read_arpa(shared / "formats/others/irstlm.iarpa.gz")
    symbols = np.arange(len(model.words))
    for state in range(0, 25_000, 500):
        scores = model.score(np.full(len(symbols), state), symbols)[0]
        assert np.exp(scores).sum() == pytest.approx(1, abs=1e-3)


def test_irstlms_quantised_form_is_refused_by_name(tmp_path):
    with pytest.raises(SenoneError, match="quantised"):
        read(tmp_path, "qARPA 2 256 256\n" + CLEAN)
