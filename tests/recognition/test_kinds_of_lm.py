"""Each of our own kinds of language model, from text to transcript."""

import pytest
from spoken import TEXT, audio, say, streamed, write

from senone import SenoneError, lm, train


@pytest.mark.parametrize(
    "options",
    [
        ["--smoothing", "katz"],
        ["--classes", 4, "--alone"],
        ["--state-space", 8, "--alone"],
        ["--topics", "--classes", 4, "--state-space", 8],
    ],
)
def test_it_serves_both_decoders_and_rescoring(options, trained, synthetic, cli, tmp_path):
    sentences = [" ".join(each) for each in lm.read_sentences(synthetic / "train")]
    (tmp_path / "text").write_text("\n\n".join([*sentences, *[TEXT] * 5]))
    trained.save("m.senone")
    for name in "ab":
        write(f"in/speaker/{name}.wav", say())
    cli("lm", "train", "text", "-o", "lm.bin", *options)
    cli(
        "transcribe",
        "in",
        "-m",
        "m.senone",
        "--lm",
        "lm.bin",
        "-o",
        "tree.txt",
        "--lattices",
        "lat",
    )
    cli("lattice", "lat", "--lm", "lm.bin", "-o", "rescored.txt")
    for name in ("tree.txt", "rescored.txt"):
        assert (tmp_path / name).read_text().splitlines() == [f"a {TEXT}", f"b {TEXT}"]
    assert trained.recogniser("lm.bin", decoder="stack").transcribe(audio(say())).text == TEXT
    assert streamed(trained.recogniser("lm.bin").stream(), say().samples)[0].text == TEXT


def test_a_speech_model_keeps_only_plain_ngrams(synthetic, tmp_path):
    settings = lm.LmSettings(None, classes=lm.Classes(2))
    lm.save_lm(lm.train([TEXT.split()], settings), tmp_path / "lm.bin")
    with pytest.raises(SenoneError, match="no plain n-gram model"):
        train(synthetic / "train", lm=tmp_path / "lm.bin")
